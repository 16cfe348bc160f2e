// The view that finds segments by their words, their act or their flag.

import { run } from "./commands.js";
import { chip } from "./conversation.js";
import { button, byId, counted, fillSelect, make } from "./dom.js";
import { goTo } from "./moving.js";
import { get } from "./server.js";
import { state } from "./state.js";

const form = byId("search-form");

async function search(asked, after) {
  const page = await get("search", { ...asked, after });
  const item = (place) => {
    const parts = [
      make("small", { dir: "auto" }, place.name),
      make("span", { dir: "auto" }, place.text),
      chip(place),
    ];
    return make(
      "li",
      {},
      button(parts, () => run(() => goTo(place))),
    );
  };
  if (!after) byId("found").replaceChildren();
  byId("found").append(...page.found.map(item));
  byId("found-count").textContent =
    counted(byId("found").children.length, "segment") + (page.after ? " so far" : "");
  Object.assign(byId("more"), {
    hidden: !page.after,
    onclick: () => run(() => search(asked, page.after)),
  });
}

export function showSearch() {
  fillSelect(form.act, [["", "Any act"], ...state.status.acts.map(({ id, name }) => [id, name])]);
  form.words.select();
}

form.onsubmit = (event) => {
  event.preventDefault();
  run(() => search(Object.fromEntries(new FormData(form))));
};
