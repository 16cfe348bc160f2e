// Draws the labelling view: the list of calls, the open call, and the choices for the cursor.

import { chips, spaced } from "./chips.js";
import { dimensionsOf } from "./codes.js";
import { onClick, run } from "./commands.js";
import { button, byId, counted, drawn, isFresh, make } from "./dom.js";
import { cut, relabel } from "./editing.js";
import { drawInspector } from "./inspector.js";
import { moveTo, openCall, refreshCalls, setBlind, setMode } from "./moving.js";
import { auditStanding } from "./progress.js";
import { isUnsaved } from "./saving.js";
import { currentTurn, isDone, onChange, roleOf, scheme, state } from "./state.js";
import { directionOf, gaps } from "./words.js";

function cuttableWords(text) {
  const edges = [0, ...gaps(text), text.length];
  return edges.slice(0, -1).flatMap((start, n) => {
    const gap = make("span", {
      className: start === state.caret ? "gap marked" : "gap",
      title: "Cut here",
      onclick: onClick(() => cut(start)),
    });
    return [start > 0 && gap, text.slice(start, edges[n + 1])];
  });
}

// A turn is headed by who speaks first in it, after any correction.
const speakerOf = (turn, segment = turn.segments[0]) => segment?.speaker ?? turn.speaker;

function drawSegment(segment, place) {
  const turn = state.call.turns[place[0]];
  const speaker = speakerOf(turn, segment);
  const takesOver = place[1] > 0 && speaker !== speakerOf(turn, turn.segments[place[1] - 1]);
  const text = segment.text.trimEnd(); // So that its act stays beside its last word.
  const isCurrent = place[0] === state.turn && place[1] === state.segment;
  const words = make(
    "span",
    { className: "words", dir: directionOf(text) },
    ...(isCurrent ? cuttableWords(text) : [text]),
  );
  const dimensions = scheme.isSimple ? [] : dimensionsOf(segment, turn);
  const label = chips(segment, dimensions);
  for (const chip of label) {
    chip.onclick = onClick(() => {
      moveTo(place);
      if (scheme.isSimple) return relabel();
      state.dimension = Number(chip.dataset.dimension);
    });
  }
  const className = `segment ${segment.checked ? "is-checked" : ""} ${isCurrent ? "current" : ""}`;
  return make(
    "span",
    { className, onclick: onClick(() => moveTo(place)), ariaCurrent: isCurrent || null },
    takesOver && make("bdi", { className: "tag" }, `${speaker}:`),
    words,
    ...spaced(label),
    segment.flagged && make("span", { className: "tag flag" }, "⚑ flagged"),
    segment.note && make("bdi", { className: "note" }, segment.note),
  );
}

// A label of such a turn is not blind, although its draft is hidden now.
const isSeen = (turn) => state.call.blind && turn.draft_seen;

function drawTurn(turn, index) {
  const [name, role] = [speakerOf(turn), roleOf(turn.segments[0] ?? {}, turn)];
  const speaker = make(
    "div",
    { className: "speaker" },
    make("bdi", {}, name),
    role && role !== name.toLowerCase() && make("small", {}, role),
    name !== turn.speaker && make("small", {}, "was ", make("bdi", {}, turn.speaker)),
    turn.audit && make("small", { className: "tag" }, "audit"),
    isSeen(turn) && make("small", { className: "tag flag" }, "draft seen"),
    isUnsaved(turn) && make("small", { className: "unsaved" }, "not saved yet"),
  );
  const segments = turn.segments.flatMap((segment, n) => [drawSegment(segment, [index, n]), " "]);
  const className = name === state.call.turns[0].speaker ? "turn" : "turn second";
  const dir = directionOf(turn.segments.map(({ text }) => text).join(""));
  return make("div", { className }, speaker, make("p", { dir }, ...segments));
}

function drawCall() {
  const { id, name, turns } = state.call;
  const list = byId("turns");
  if (isFresh("call", id, name, turns.length, scheme.revision)) {
    for (const part of drawn.keys()) if (typeof part === "number") drawn.delete(part);
    list.replaceChildren(...turns.map(() => make("div", {})));
    byId("call-name").textContent = name;
  }
  turns.forEach((turn, index) => {
    const cursor = index === state.turn && [state.segment, state.caret];
    const shown = [turn.segments, turn.speaker, turn.role, turns[0].speaker, turn.audit];
    if (!isFresh(index, shown, isSeen(turn), cursor, isUnsaved(turn))) return;
    list.children[index].replaceWith(drawTurn(turn, index));
  });
  if (isFresh("cursor", id, state.turn, state.segment)) {
    list
      .querySelector(".current")
      ?.scrollIntoView({ block: state.mode === "calls" ? "nearest" : "center" });
  }
  byId("hint").textContent = hint();
}

function hint() {
  if (!state.status.acts.length)
    return "Your scheme is empty. Press Space, type a name and press Shift+Enter to add its first act.";
  if (currentTurn()?.audit)
    return "This turn is in the audit, so its draft is hidden. Cut and label it as you see it.";
  if (!state.call.is_own) return "This call is not assigned to you. Press N for your next one.";
  if (state.call.blind && currentTurn()?.draft_seen)
    return "You have seen this turn's draft, so your label won't count as blind.";
  if (state.call.double_coded)
    return "Several coders label this call blind, so its drafts are hidden. Cut and label each turn as you see it.";
  if (state.call.blind) return "Drafts are hidden. Cut and label each turn as you see it.";
  if (scheme.dimensions.length > 1)
    return "Dashed codes are drafts. Enter accepts them, a key gives a code, and Tab opens a dimension.";
  if (!scheme.isSimple)
    return "Dashed codes are drafts. Enter accepts them, and a code's key adds or removes it.";
  return "Dashed acts are drafts. Press Enter to accept one, or another act's key to correct it. Click between two words to cut.";
}

function drawCalls() {
  const { calls, call, status } = state;
  const spoken = call.turns.filter((turn) => turn.segments.length);
  const flagged = spoken.some((turn) => turn.segments.some((segment) => segment.flagged));
  Object.assign(calls.find(({ id }) => id === call.id) ?? {}, {
    done: spoken.filter(isDone).length,
    flagged,
  });
  byId("mode").value = state.mode;
  if (isFresh("blind", status.blind)) byId("blind").checked = status.blind;
  byId("mode").querySelector("[value=doubtful]").disabled = status.blind;
  const partly = status.partly_coded
    ? `, ${status.partly_coded.toLocaleString("en")} partly coded`
    : "";
  const assigned = status.assigned ? `. Assigned to you: ${counted(status.assigned, "call")}` : "";
  byId("standing").textContent =
    state.mode === "audit"
      ? auditStanding(status.audit)
      : `${counted(status.checked, "segment")} checked${partly}${assigned}`;
  if (!calls.length || !isFresh("calls", calls, call.id, status.own_range)) return;
  const item = ({ id, name, turns, done, flagged, double_coded: isBlind }) => {
    const standing = make(
      "small",
      {},
      isBlind ? "blind · " : "",
      flagged ? "⚑ " : "",
      done === turns ? "✓" : `${done}/${turns}`,
    );
    return button(
      [make("bdi", {}, name), standing],
      onClick(() => openCall(id), run),
      { ariaCurrent: id === call.id, title: name, tabIndex: -1 },
    );
  };
  const [first, last] = [calls[0].id, calls.at(-1).id];
  const items = [
    first > status.own_range[0] &&
      button(
        "Earlier calls",
        onClick(() => refreshCalls(first, 99)),
      ),
    ...calls.map(item),
    last < status.own_range[1] &&
      button(
        "Later calls",
        onClick(() => refreshCalls(last + 1)),
      ),
  ];
  byId("calls").replaceChildren(...items.filter(Boolean).map((element) => make("li", {}, element)));
  if (isFresh("open call", call.id))
    byId("calls").querySelector("[aria-current=true]")?.scrollIntoView({ block: "nearest" });
}

byId("mode").onchange = (event) => {
  const mode = event.target.value;
  onClick(() => setMode(mode), run)(event);
};
byId("blind").onchange = (event) => onClick(() => setBlind(event.target.checked), run)(event);

onChange(() => {
  if (state.view !== "label" || byId("label").hidden || !state.call) return;
  drawCall();
  drawInspector();
  drawCalls();
});
