// Builds elements. Users' text only ever becomes text nodes.
"use strict";

function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

const all = (root, selector) => [...root.querySelectorAll(selector)];
const readJson = (script) => JSON.parse(script.textContent);
const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
const fromBase64 = (text) => {
  const letters = atob(text);
  return new Uint8Array(letters.length).map((_, n) => letters.charCodeAt(n));
};

// Fills `list` a page at a time, as a corpus may have more rows than a browser can lay out.
function fillInPages(list, moreButton, items, pageSize, toElements) {
  let shown = 0;
  moreButton.onclick = () => {
    list.append(...items.slice(shown, shown += pageSize).flatMap(toElements));
    moreButton.hidden = shown >= items.length;
    moreButton.textContent = `Show more (${(items.length - shown).toLocaleString("en")} left)`;
  };
  list.replaceChildren();
  moreButton.onclick();
}
