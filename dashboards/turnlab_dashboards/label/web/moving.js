// Opens calls, moves the cursor, and decides what comes next.

import { isPartlyCoded } from "./codes.js";
import { dialog, say } from "./dom.js";
import { allSaved, fetchCall, isUnsaved, recall, remember } from "./saving.js";
import { get, post, Refusal } from "./server.js";
import {
  actOf,
  changed,
  currentTurn,
  cursorPlace,
  isDone,
  isOpen,
  refreshStatus,
  state,
} from "./state.js";

const CALLS_ABOVE = 20;
const offered = new Set(); // The turns that a queue has shown, so that one can be skipped.
const QUEUE_LENGTH = 10;
let skipped = 0; // How many of those the queue still had when it was last asked.

// Each [turn, segment] of the open call, by their indices.
export const places = () =>
  state.call.turns.flatMap((turn, t) => turn.segments.map((_, s) => [t, s]));
export const segmentAt = ([turn, segment]) => state.call.turns[turn].segments[segment];
export const placesFromCursor = () =>
  places().filter(([t, s]) => t > state.turn || (t === state.turn && s >= state.segment));

const unchecked = (place) => isOpen(segmentAt(place), state.call.turns[place[0]]);

// The offset at which a segment starts. The server counts characters, and not UTF-16 units.
export const startOf = (segments, position) =>
  segments.slice(0, position).reduce((sum, { text }) => sum + [...text].length, 0);

export function moveTo([turn, segment]) {
  Object.assign(state, { turn, segment, caret: null, explained: null, stays: false });
}

export function step(by) {
  const all = places();
  const place = all[all.length - placesFromCursor().length + by];
  if (place) moveTo(place);
}

export async function openCall(id) {
  if (!id || id < 1 || id > state.status.last_call) return say("There is no further call.");
  const call = await fetchCall(id);
  if (id !== state.call?.id) state.jumps += 1;
  state.call = Object.assign(call, { wasDone: call.turns.every(isDone) });
  moveTo(places().find(unchecked) ?? places()[0] ?? [0, 0]);
  post("focus", { call: id }).catch(() => {}); // Only a hint, for the drafts and the next start.
  // Nothing waits for the list, so that `goTo` moves the cursor before the call is drawn.
  if (!state.calls.some((call) => call.id === id)) refreshCalls().catch(() => {});
}

// The turn may have been cut or reworded since the place was found, so its text and start count first.
function segmentFor({ segment, text, start }, segments) {
  if (text === undefined || segments[segment]?.text === text)
    return Math.min(segment, segments.length - 1);
  const same = segments.findIndex((each) => each.text === text);
  if (same >= 0) return same;
  let end = 0;
  const holding = segments.findIndex((each) => {
    end += [...each.text].length;
    return end > start;
  });
  return holding < 0 ? segments.length - 1 : holding;
}

export async function goTo(place) {
  if (place.call !== state.call.id) await openCall(place.call);
  const turn = state.call.turns.findIndex(({ id }) => id === place.turn);
  if (turn < 0) throw new Refusal("That turn has been deleted, or joined to the one before.");
  const segment = segmentFor(place, state.call.turns[turn].segments);
  if (turn !== state.turn || segment !== state.segment) state.jumps += 1;
  moveTo([turn, segment]);
  state.view = "label";
}

// The server refuses a call that has been removed.
function unlessRefused(error) {
  if (!(error instanceof Refusal)) throw error;
}

// Opens the page where this tab was before a reload, or else where the coder last was.
export async function resume() {
  const { mode = "calls", place, shown = [] } = recall("position") ?? {};
  if (place) await openCall(place.call).catch(unlessRefused);
  if (state.call) await goTo(place).catch(unlessRefused);
  else await openCall(state.status.focus);
  state.mode = mode === "doubtful" && state.status.blind ? "random" : mode;
  for (const turn of shown) offered.add(turn);
}

addEventListener("pagehide", () => {
  if (!state.call || !currentTurn()?.segments.length) return;
  remember("position", { mode: state.mode, place: cursorPlace(), shown: [...offered] });
});

// After a label: on to what is unchecked, in this call or in the queue.
export async function advance() {
  state.dimension = null;
  if (state.isListening) return;
  if (state.stays) {
    const isOpenPart = (segment) => segment.isPart && isOpen(segment, currentTurn());
    const index = currentTurn().segments.findIndex(isOpenPart);
    if (index >= 0) Object.assign(state, { segment: index, caret: null });
    return;
  }
  // A call that was finished when it was opened is being corrected, and only N leaves it.
  if (state.call.wasDone) {
    const place = placesFromCursor().find(unchecked) ?? placesFromCursor()[1];
    return place ? moveTo(place) : say("That was the last segment. Press N for the next call.");
  }
  if (state.mode === "calls") {
    const place = placesFromCursor().find(unchecked) ?? places().find(unchecked);
    if (place) return moveTo(place);
    if (state.status.assigned) {
      changed();
      await allSaved();
      const id = await get("unfinished", { call: state.call.id });
      return id ? openCall(id) : say("You have finished all your calls.");
    }
    if (!state.call.next) return say("That was the last call.");
  } else {
    // All of an audited turn is asked for, and both parts of a cut.
    const { audit, segments } = currentTurn();
    const index = segments.findIndex(
      (segment) => isOpen(segment, currentTurn()) && (audit || segment.isPart),
    );
    if (index >= 0) return moveTo([state.turn, index]);
  }
  changed(); // The label shows while the server is asked for what comes next.
  await next();
}

export const next = () =>
  state.mode === "calls" ? openCall(state.call.next) : nextInQueue(state.mode);

async function nextInQueue(mode) {
  const count = QUEUE_LENGTH + skipped;
  const queue = await get("queue", { order: mode, count });
  // A turn that is skipped or left partly coded stays in the queue, and must not crowd out the others.
  skipped = queue.filter(({ turn }) => offered.has(turn)).length;
  if (skipped === count) return nextInQueue(mode);
  const waiting = queue.filter(({ turn }) => !isUnsaved({ id: turn }));
  const isHandled = ({ turn }) => {
    const shown = state.call.turns.find(({ id }) => id === turn);
    if (!shown || mode === "audit") return shown && isDone(shown);
    return shown.touched && !shown.segments.some(isPartlyCoded);
  };
  const open = waiting.filter((place) => !isHandled(place));
  if (open.every(({ turn }) => offered.has(turn))) offered.clear();
  const place = open.find(({ turn }) => !offered.has(turn));
  if (!place) {
    const audit = state.status.audit.turns ? "The audit is done." : "Draw an audit under Progress.";
    return say(mode === "audit" ? audit : "No draft is waiting.");
  }
  offered.add(place.turn);
  await goTo(place);
  state.call.wasDone = false; // A new dimension or an undo may have reopened it.
}

export async function setMode(mode) {
  offered.clear();
  skipped = 0;
  if (mode !== "calls") await nextInQueue(mode);
  Object.assign(state, { mode, view: "label" });
}

export async function setBlind(blind) {
  await post("blind", { blind });
  if (blind && state.mode === "doubtful") state.mode = "random";
  await refreshStatus();
  await refreshCall();
}

export async function refreshCalls(call, above = call ? 0 : CALLS_ABOVE) {
  state.calls = await get("calls", { call: call ?? state.call.id, above });
  changed();
}

const isLabelled = ({ act, codes, draft }) => act || Object.keys({ ...codes, ...draft }).length;

const hasLostAct = ({ act }) => act && !actOf(act);

// Turns may have been deleted, joined or brought back. The cursor stays on its turn, or near it.
function takeTurnsOf(fresh) {
  const [{ turns }, cursor] = [state.call, currentTurn()?.id];
  if (String(turns.map(({ id }) => id)) === String(fresh.turns.map(({ id }) => id))) return;
  const shown = new Map(turns.map((turn) => [turn.id, turn]));
  state.call.turns = fresh.turns.map((turn) => shown.get(turn.id) ?? turn);
  state.call.name = fresh.name;
  state.turn = fresh.turns.findIndex(({ id }) => id === cursor);
  if (state.turn >= 0) return;
  const isLater = ([turn]) => fresh.turns[turn].id > cursor;
  state.jumps += 1;
  moveTo(places().find(isLater) ?? places().at(-1) ?? [0, 0]);
}

// Takes in new drafts and other tabs' edits. A draft under the cursor stays, unless `showsAll`.
export async function refreshCall(showsAll = false) {
  const { id } = state.call;
  const isWanted = () => id === state.call.id && !dialog.open;
  const fresh = await fetchCall(id, isWanted).catch(unlessRefused);
  if (fresh === undefined && isWanted()) return openCall(state.status.focus);
  if (!fresh) return;
  takeTurnsOf(fresh);
  const { blind, codebook_revision } = fresh;
  const isSwitched =
    showsAll || blind !== state.call.blind || codebook_revision !== state.call.codebook_revision;
  const { double_coded, is_own, previous, next } = fresh;
  Object.assign(state.call, { blind, codebook_revision, double_coded, is_own, previous, next });
  fresh.turns.forEach((turn, index) => {
    const shown = state.call.turns[index];
    const isBlank = !shown.segments.some(isLabelled) && state.caret === null;
    const isHeld = index === state.turn && !isBlank;
    const isSame = JSON.stringify(turn.segments) === JSON.stringify(shown.segments);
    const mustShow =
      turn.isNew ||
      turn.speaker !== shown.speaker ||
      turn.role !== shown.role ||
      isSwitched ||
      turn.audit !== shown.audit ||
      shown.segments.some(hasLostAct);
    if (isUnsaved(shown) || (!mustShow && (isHeld || isSame))) return;
    state.call.turns[index] = turn;
    if (index !== state.turn) return;
    const segment = Math.min(state.segment, turn.segments.length - 1);
    Object.assign(state, { segment, caret: null, explained: null });
  });
  changed();
}
