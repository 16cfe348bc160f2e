// Chooses an act from a list that typing narrows, and shows an act's definition and examples.

import { activeDimension, codesIn, dimensionsOf, offeredCodes } from "./codes.js";
import { button, closeDialog, make, say, showDialog } from "./dom.js";
import { keyLabel } from "./keys.js";
import { get, post } from "./server.js";
import {
  actOf,
  currentSegment,
  dimensionOf,
  rankedActs,
  refreshStatus,
  scheme,
  state,
} from "./state.js";
import { directionOf } from "./words.js";

const EXAMPLES = 5;

const examples = (texts, className) =>
  make("ul", { className }, ...texts.map((text) => make("li", { dir: directionOf(text) }, text)));

// What the codebook says about a code.
export function description(act) {
  const where = scheme.isSimple ? "Acts" : "Codebook";
  return [
    make(
      "p",
      { dir: "auto" },
      act.definition || act.title || `It has no definition yet. Give one under ${where}.`,
    ),
    act.parent &&
      make("p", { dir: "auto", className: "quiet" }, `It counts towards ${act.parent}.`),
    act.examples.length > 0 && examples(act.examples, "examples listed"),
  ].filter(Boolean);
}

async function explanation(act) {
  const { found } = await get("search", { act: act.id, only: "checked" });
  const texts = [...new Set(found.map(({ text }) => text.trim()))].slice(0, EXAMPLES);
  return [
    ...description(act),
    act.examples.length > 0 && texts.length > 0 ? make("p", {}, "From your own labels:") : "",
    examples(texts, "examples"),
    make(
      "p",
      { className: "quiet" },
      texts.length ? "" : "You have checked no segment with it yet.",
    ),
  ];
}

function explainDimension(dimension) {
  if (!dimension) return say("No code applies to this speaker's role.");
  const entry = (act) => [make("h3", { dir: "auto" }, act.name), ...description(act)];
  const entries = make(
    "div",
    { className: "entries", tabIndex: 0 },
    ...offeredCodes(dimension).flatMap(entry),
  );
  return showDialog(
    dimension.name,
    entries,
    button("Close", () => closeDialog()),
  );
}

// The codes of every dimension for the segment at the cursor, the open dimension's first.
const allOffered = () =>
  [...new Set([activeDimension(), ...dimensionsOf()])].filter(Boolean).flatMap(offeredCodes);

function codeRow(act) {
  const dimension = dimensionOf(act.dimension);
  const isShown = codesIn(currentSegment(), dimension)?.includes(act.id);
  const place = [scheme.dimensions.length > 1 && dimension.name, act.parent].filter(Boolean);
  return [
    make("bdi", {}, isShown && "✓ ", act.name),
    make(
      "small",
      { dir: "auto" },
      [place.join(" › "), act.title || act.definition].filter(Boolean).join(" · "),
    ),
  ];
}

export async function explain(given) {
  if (!given && !scheme.isSimple) return explainDimension(activeDimension());
  const act = given ?? actOf(currentSegment().act);
  if (!act) return say("This segment has no act yet. Space lists all acts with their definitions.");
  await showDialog(
    act.name,
    ...(await explanation(act)),
    button("Close", () => closeDialog()),
  );
}

// Resolves with the act's number, or with null. With one act, a name that none has can become a new
// one. Enter alone never does that, as the name may be a typo.
export async function pickAct() {
  const input = make("input", {
    placeholder: scheme.isSimple ? "Type to search, or to add an act" : "Type to search all codes",
    ariaLabel: scheme.isSimple ? "Act" : "Code",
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
    const [typed, ranked] = [
      input.value.trim().toLowerCase(),
      scheme.isSimple ? rankedActs() : allOffered(),
    ];
    const tests = [
      (act) => act.name.toLowerCase() === typed,
      (act) => act.name.toLowerCase().startsWith(typed),
      (act) => act.name.toLowerCase().includes(typed),
      (act) => `${act.title}\n${act.parent}`.toLowerCase().includes(typed),
      (act) => act.definition.toLowerCase().includes(typed),
    ];
    options = [...new Set(tests.flatMap((test) => ranked.filter(test)))];
    // An act of another role is offered only by its whole name.
    const namesake = state.status.acts.find(tests[0]);
    if (scheme.isSimple && typed && !options.includes(namesake))
      options.push(namesake ?? { name: input.value.trim() });
    const row = (act) => [
      make("bdi", {}, act.id ? act.name : `Add the act “${act.name}”`),
      act.fixed_key && keyLabel(act.fixed_key),
      act.id ? make("small", { dir: "auto" }, act.definition) : keyLabel("Shift+Enter"),
    ];
    list.replaceChildren(
      ...options.map((act) =>
        button((scheme.isSimple ? row : codeRow)(act), () => closeDialog(act), {
          role: "option",
          tabIndex: -1,
        }),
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
    if (event.key !== "Enter") return highlight(active + (event.key === "ArrowDown" ? 1 : -1));
    const added = options.find((act) => !act.id);
    if (event.shiftKey && added) return closeDialog(added);
    if (options[active]?.id) return closeDialog(options[active]);
    const how = added ? "Shift+Enter adds an act of that name." : "Add codes under Codebook.";
    about.replaceChildren(make("p", { className: "problem" }, `Nothing was chosen. ${how}`));
  };
  narrow();
  const act = await showDialog(currentSegment().text.slice(0, 200), input, list, about);
  if (!act || act.id) return act?.id;
  const { id } = await post("act", { change: act });
  await refreshStatus();
  return id;
}
