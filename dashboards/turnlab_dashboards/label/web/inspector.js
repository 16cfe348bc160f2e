// Draws the choices for the segment at the cursor, and the buttons of the commands.

import { dimensionChips, percent, spaced } from "./chips.js";
import { activeDimension, codesIn, dimensionsOf, IN_VIEW, isGiven, offeredCodes } from "./codes.js";
import { clearDimension, give, giveNone } from "./coding.js";
import { buttons, onClick } from "./commands.js";
import { button, byId, isFresh, make } from "./dom.js";
import { label } from "./editing.js";
import { commandKey, keyLabel } from "./keys.js";
import { description } from "./picker.js";
import { actOf, currentSegment, rankedActs, roleOf, scheme, state } from "./state.js";

export const TAKES = { one: "exactly one", optional: "at most one", several: "any number" };

function choice(key, name, probability, command, properties) {
  const parts = [key ? keyLabel(key) : make("kbd", { className: "keyless" }), name];
  const chance = make("small", {}, probability ? percent(probability) : "");
  return button([...parts, chance], onClick(command), properties);
}

function drawActs(segment) {
  const acts = segment ? rankedActs() : [];
  if (acts.length <= IN_VIEW) acts.sort((a, b) => a.id - b.id);
  const chances = new Map(
    segment?.checked ? [] : [[segment?.act, segment?.confidence], ...(segment?.next_acts ?? [])],
  );
  byId("choices-title").textContent = acts.length > IN_VIEW ? "Acts, the likeliest first" : "Acts";
  byId("choices").replaceChildren(
    ...acts.map((act) =>
      choice(act.fixed_key, make("bdi", {}, act.name), chances.get(act.id), () => label(act.id), {
        title: act.definition,
        ariaPressed: act.id === segment.act,
      }),
    ),
  );
  byId("choices").scrollTop = 0;
}

function openDimension(segment, dimension) {
  const [acts, shown] = [offeredCodes(dimension), codesIn(segment, dimension)];
  const about = make("div", { className: "definition" });
  const explain = (act) =>
    about.replaceChildren(make("strong", { dir: "auto" }, act.name), ...description(act));
  const row = (act) => {
    const parent = act.parent && make("small", {}, ` ‹ ${act.parent}`);
    const name = make("bdi", {}, act.name, act.title && ` · ${act.title}`, parent);
    return choice(act.fixed_key, name, segment.probabilities?.[act.id], () => give(act), {
      ariaPressed: shown?.includes(act.id) ?? false,
      onmousemove: () => explain(act),
    });
  };
  const list = make("div", { className: "codes" }, ...acts.map(row));
  explain(acts.find(({ id }) => id === state.explained) ?? actOf(shown?.[0]) ?? acts[0]);
  const other = (key, text, command, properties) =>
    choice(commandKey(key), make("bdi", {}, text), 0, command, properties);
  return [
    list,
    dimension.takes !== "one" &&
      other("0", "No code applies", giveNone, { ariaPressed: shown?.length === 0 }),
    other("Backspace", "Not yet coded", clearDimension, { disabled: !isGiven(segment, dimension) }),
    about,
  ];
}

function drawDimensions(segment) {
  const [dimensions, active] = segment ? [dimensionsOf(), activeDimension()] : [[]];
  const section = (dimension) => {
    const head = button(
      [
        make("strong", { dir: "auto" }, dimension.name),
        make("span", {}, ...spaced(dimensionChips(segment, dimension))),
      ],
      onClick(() => Object.assign(state, { dimension: dimension.id })),
      {
        className: "head",
        ariaExpanded: dimension === active,
        title: `Takes ${TAKES[dimension.takes]}`,
      },
    );
    const body = dimension === active ? openDimension(segment, dimension) : [];
    return make("section", { className: `dimension ${dimension.takes}` }, head, ...body);
  };
  const before = byId("choices").querySelector(".codes");
  const scrolled = before?.scrollTop;
  byId("choices-title").textContent = "Codes";
  byId("choices").replaceChildren(
    ...dimensions.map(section),
    dimensions.length
      ? ""
      : make("p", { className: "quiet" }, "No code applies to this speaker's role."),
  );
  const list = byId("choices").querySelector(".codes");
  if (isFresh("list of codes", state.call.id, state.turn, state.segment, active?.id))
    list?.parentElement.scrollIntoView({ block: "nearest" });
  else if (list) list.scrollTop = scrolled;
}

export function drawInspector() {
  if (isFresh("commands", scheme.revision, state.call.has_sound)) {
    byId("label").classList.toggle("has-codes", !scheme.isSimple);
    byId("commands").replaceChildren(
      ...buttons().map(([[key], name, command]) =>
        button(
          [name, keyLabel(commandKey(key))],
          onClick(() => currentSegment() && command()),
          { hidden: key === "P" && !state.call.has_sound },
        ),
      ),
    );
  }
  const segment = currentSegment();
  const place = [state.call.id, state.turn, state.segment, state.dimension, state.explained];
  if (isFresh("choices", segment, segment && roleOf(), scheme.revision, !scheme.isSimple && place))
    (scheme.isSimple ? drawActs : drawDimensions)(segment);
}
