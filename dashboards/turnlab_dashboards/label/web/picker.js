// Chooses an act from a list that typing narrows, and shows an act's definition and examples.

import { button, closeDialog, make, say, showDialog } from "./dom.js";
import { get, post } from "./server.js";
import { actOf, currentSegment, rankedActs, refreshStatus, state } from "./state.js";

const EXAMPLES = 5;

async function explanation(act) {
  const { found } = await get("search", { act: act.id, only: "checked" });
  const texts = [...new Set(found.map(({ text }) => text.trim()))].slice(0, EXAMPLES);
  return [
    make("p", { dir: "auto" }, act.definition || "It has no definition yet. Give one under Acts."),
    make(
      "ul",
      { className: "examples" },
      ...texts.map((text) => make("li", { dir: "auto" }, text)),
    ),
    make(
      "p",
      { className: "quiet" },
      texts.length ? "" : "You have checked no segment with it yet.",
    ),
  ];
}

export async function explain(act = actOf(currentSegment().act)) {
  if (!act) return say("This segment has no act yet. Space lists all acts with their definitions.");
  await showDialog(
    act.name,
    ...(await explanation(act)),
    button("Close", () => closeDialog()),
  );
}

// Resolves with the act's number, or with null. A name that no act has becomes a new act.
export async function pickAct() {
  const input = make("input", {
    placeholder: "Type to search, or to add an act",
    ariaLabel: "Act",
    dir: "auto",
    maxLength: 200,
  });
  const [list, about] = [
    make("div", { className: "options", role: "listbox" }),
    make("div", { className: "about" }),
  ];
  let [options, active] = [[], 0];

  function highlight(index) {
    active = Math.max(0, Math.min(index, options.length - 1));
    [...list.children].forEach((option, n) => {
      option.ariaSelected = n === active;
    });
    list.children[active]?.scrollIntoView({ block: "nearest" });
    const act = options[active];
    about.replaceChildren();
    if (act?.id)
      explanation(act).then(
        (parts) => options[active] === act && about.replaceChildren(...parts),
        () => {},
      );
  }

  function narrow() {
    const [typed, ranked] = [input.value.trim().toLowerCase(), rankedActs()];
    const tests = [
      (act) => act.name.toLowerCase() === typed,
      (act) => act.name.toLowerCase().startsWith(typed),
      (act) => act.name.toLowerCase().includes(typed),
      (act) => act.definition.toLowerCase().includes(typed),
    ];
    options = [...new Set(tests.flatMap((test) => ranked.filter(test)))];
    // An act of another role is offered only by its whole name.
    const namesake = state.status.acts.find(tests[0]);
    if (typed && !options.includes(namesake))
      options.push(namesake ?? { name: input.value.trim() });
    const row = (act) => [
      make("bdi", {}, act.id ? act.name : `Add the act “${act.name}”`),
      make("small", { dir: "auto" }, act.definition),
    ];
    list.replaceChildren(
      ...options.map((act) =>
        button(row(act), () => closeDialog(act), { role: "option", tabIndex: -1 }),
      ),
    );
    highlight(0);
  }

  input.oninput = narrow;
  [input.value, state.typedAhead] = [state.typedAhead ?? "", null];
  input.onkeydown = (event) => {
    if (event.isComposing || !["ArrowDown", "ArrowUp", "Enter"].includes(event.key)) return;
    event.preventDefault();
    event.stopPropagation();
    if (event.key !== "Enter") highlight(active + (event.key === "ArrowDown" ? 1 : -1));
    else if (options[active]) closeDialog(options[active]);
  };
  narrow();
  const act = await showDialog(currentSegment().text.slice(0, 200), input, list, about);
  if (!act || act.id) return act?.id;
  const { id } = await post("act", { change: act });
  await refreshStatus();
  return id;
}
