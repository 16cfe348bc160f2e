// The edits of the segment at the cursor.

import { DOUBTFUL } from "./chips.js";
import { accepted, hasDraft, joinedDraft, reopened, withSpeaker } from "./codes.js";
import { acceptCodes, give } from "./coding.js";
import { ask, field, make, say } from "./dom.js";
import { commandKey } from "./keys.js";
import { advance, placesFromCursor, segmentAt } from "./moving.js";
import { pickAct } from "./picker.js";
import { edit } from "./saving.js";
import { actOf, currentSegment, currentTurn, isOpen, scheme, state } from "./state.js";
import { directionOf, followsPunctuation, gaps } from "./words.js";

function replace(first, count, ...segments) {
  edit([[currentTurn(), currentTurn().segments.toSpliced(first, count, ...segments)]]);
}

const change = (values) => replace(state.segment, 1, { ...currentSegment(), ...values });

export async function label(act) {
  change({ act, checked: true });
  await advance();
}

export async function relabel() {
  const act = await pickAct();
  if (act) await choose(actOf(act));
}

export const choose = (act) => (scheme.isSimple ? label(act.id) : give(act));

export function accept() {
  if (!scheme.isSimple) return acceptCodes();
  return currentSegment().act ? label(currentSegment().act) : relabel();
}

// A segment without a draft stays unchecked, as all of an audit's do.
async function acceptAt(places) {
  const drafts = places.filter((place) => hasDraft(segmentAt(place)) && !segmentAt(place).checked);
  const chosen = new Set(drafts.map(segmentAt));
  const check = (segment, turn) => (chosen.has(segment) ? accepted(segment, turn) : segment);
  const turns = [...new Set(drafts.map(([turn]) => state.call.turns[turn]))];
  edit(turns.map((turn) => [turn, turn.segments.map((segment) => check(segment, turn))]));
  state.stays = false;
  await advance();
}

export const acceptTurn = () =>
  acceptAt(placesFromCursor().filter(([turn]) => turn === state.turn));
export const acceptCall = () => acceptAt(placesFromCursor());

export function acceptToDoubt() {
  const places = placesFromCursor();
  const isDoubtful = (place) =>
    isOpen(segmentAt(place), state.call.turns[place[0]]) &&
    !(segmentAt(place).confidence >= DOUBTFUL);
  const stop = places.findIndex((place, n) => n > 0 && isDoubtful(place));
  return acceptAt(stop < 0 ? places : places.slice(0, stop));
}

// Moves the mark for cutting by a word, or to the next punctuation. It goes round at either end.
export function moveCaret(forwards, toPunctuation = false) {
  const { text } = currentSegment();
  const all = gaps(text).filter((gap) => !toPunctuation || followsPunctuation(text, gap));
  const { caret } = state;
  const found = forwards
    ? all.find((gap) => gap > (caret ?? 0))
    : all.findLast((gap) => gap < (caret ?? Infinity));
  state.caret = found ?? all.at(forwards ? 0 : -1) ?? caret;
}

export function cut(at = state.caret) {
  const { text, note, ...rest } = currentSegment();
  const offset = at ?? gaps(text).find((gap) => followsPunctuation(text, gap));
  if (!offset)
    return say("Choose the word to cut before, with ← and →, or click between two words.");
  const parts = [{ text: text.slice(0, offset), note }, { text: text.slice(offset) }];
  replace(state.segment, 1, ...parts.map((part) => ({ ...reopened(rest), ...part, isPart: true })));
}

export function merge(withNext) {
  const first = withNext ? state.segment : state.segment - 1;
  const [one, other] = [first, first + 1].map((index) => currentTurn().segments[index]);
  if (!one || !other)
    return say(
      `Only segments of one turn can be merged. ${commandKey("Shift+J")} joins two turns.`,
    );
  if (one.speaker !== other.speaker)
    return say("These segments have different speakers. Give them the same one first, with S.");
  const kept = one.text.length >= other.text.length ? one : other;
  const flagged = one.flagged || other.flagged;
  const note = [one.note, other.note].filter(Boolean).join("\n") || undefined;
  const merged = { ...reopened(kept), text: one.text + other.text, flagged, note };
  if (!scheme.isSimple) merged.draft = joinedDraft(kept, kept === one ? other : one);
  replace(first, 2, merged);
  Object.assign(state, { segment: first, explained: null });
}

export const flag = () => change({ flagged: !currentSegment().flagged });

export async function editNote() {
  const { note = "", text } = currentSegment();
  const input = make("textarea", {
    name: "note",
    value: note,
    dir: "auto",
    rows: 4,
    maxLength: 5000,
  });
  input.onkeydown = (event) => {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    event.stopPropagation();
    input.form.requestSubmit();
  };
  const help = "Enter saves it, and Shift+Enter starts a new line. Exports include it.";
  const fields = [field("Your note", input), make("p", { className: "quiet" }, help)];
  const values = await ask(text.slice(0, 200), fields, "Save");
  const typed = values?.get("note").replaceAll("\r\n", "\n").trim();
  if (values && typed !== note) change({ note: typed || undefined });
}

export async function editText() {
  const [, before, words, after] = currentSegment().text.match(/^(\s*)(.*?)(\s*)$/s);
  const input = make("input", {
    name: "text",
    value: words.replace(/\s/g, " "),
    dir: directionOf(words),
    required: true,
    pattern: ".*\\S.*",
  });
  const values = await ask("Edit text", [field("For all coders", input)], "Save");
  if (values) change({ text: before + values.get("text").trim() + after });
}

export async function changeSpeaker() {
  const turn = currentTurn();
  const speakers = state.call.turns.flatMap((t) => [
    t.speaker,
    ...t.segments.map((s) => s.speaker),
  ]);
  const others = [...new Set(speakers)].filter(
    (name) => name && name !== (currentSegment().speaker ?? turn.speaker),
  );
  const input = make("input", {
    name: "speaker",
    value: others[0] ?? "",
    dir: "auto",
    required: true,
    maxLength: 200,
    pattern: ".*\\S.*",
  });
  input.setAttribute("list", "speakers");
  input.onfocus = () => input.select();
  const list = make(
    "datalist",
    { id: "speakers" },
    ...others.map((value) => make("option", { value })),
  );
  const whole = make(
    "label",
    {},
    make("input", { type: "checkbox", name: "whole" }),
    " The whole turn",
  );
  const values = await ask("Who said this?", [field("Speaker", input), list, whole], "Save");
  if (!values) return;
  const typed = values.get("speaker").trim();
  const name =
    speakers.find((known) => known === typed) ??
    speakers.find((known) => known?.toLowerCase() === typed.toLowerCase()) ??
    typed;
  const speaker = name === turn.speaker ? undefined : name;
  const isMoved = (n) => values.get("whole") || n === state.segment;
  const before = turn.segments;
  const after = before.map((each, n) => (isMoved(n) ? withSpeaker(each, turn, speaker) : each));
  edit([[turn, after]]);
  if (after.some((each, n) => before[n].checked && !each.checked))
    say(`The label doesn't fit the role of ${name}, so it needs coding again.`);
}
