// Sends edits to the server in their order, keeps them until it has them, and undoes them.

import { say } from "./dom.js";
import { get, post, Refusal } from "./server.js";
import { changed, currentTurn, state } from "./state.js";

const outbox = []; // Lists of edits. The server takes each list whole or not at all.
const versions = new Map(); // Of each turn, as this tab last knew it.
const history = { undo: [], redo: [] };
let saves = 0;
let failure = null;

export const unsaved = () => outbox.length;
export const savingFailure = () => failure;
export const isUnsaved = (turn) => outbox.flat().some((edit) => edit.turn === turn.id);

addEventListener("beforeunload", (event) => outbox.length && event.preventDefault());

// Gives turns of the open call new segments, as one step to undo.
export function edit(segmentsByTurn) {
  if (!segmentsByTurn.length) return;
  const edits = segmentsByTurn.map(([turn, segments]) => ({
    turn: turn.id,
    segments,
    touched: true,
  }));
  history.undo.push(apply(edits));
  history.redo = [];
}

// Undoes or redoes a step. `goTo` opens the place where it was made.
export async function travel(direction, goTo) {
  const step = history[direction].at(-1);
  if (!step) return say(`There is nothing to ${direction}.`);
  await goTo(step.place);
  if (history[direction].at(-1) !== step) return say("That turn was changed in another tab.");
  history[direction].pop();
  history[direction === "undo" ? "redo" : "undo"].push({ ...apply(step.edits), place: step.place });
  state.segment = Math.min(step.place.segment, currentTurn().segments.length - 1);
}

// A call as the server has it, with the edits that are yet to be saved. It is null if it is no
// longer wanted by then, and no later edit is taken to be made on its turns.
export async function fetchCall(id, isWanted = () => true) {
  const before = saves;
  const call = await get("call", { call: id });
  if (!isWanted()) return null;
  if (saves !== before) return fetchCall(id, isWanted); // It may lack the edit that was saved meanwhile.
  for (const turn of call.turns) {
    const waiting = outbox.flat().findLast((edit) => edit.turn === turn.id);
    if (waiting) {
      Object.assign(turn, { segments: waiting.segments, touched: waiting.touched });
    } else if (versions.get(turn.id) !== turn.version) {
      turn.isNew = true;
      forget([turn.id]);
      versions.set(turn.id, turn.version);
    }
  }
  return call;
}

// Returns the step that takes these edits back.
function apply(edits) {
  const place = { call: state.call.id, turn: currentTurn().id, segment: state.segment };
  const reverse = edits.map(({ turn: id, segments, touched }) => {
    const turn = state.call.turns.find((turn) => turn.id === id);
    const earlier = { turn: id, segments: turn.segments, touched: turn.touched };
    Object.assign(turn, { segments, touched });
    return earlier;
  });
  state.caret = null;
  if (outbox.push(edits) === 1) send();
  return { edits: reverse, place };
}

function forget(turns) {
  for (const direction of ["undo", "redo"]) {
    history[direction] = history[direction].filter((step) => !touches(step.edits, turns));
  }
}

const touches = (edits, turns) => edits.some((edit) => turns.includes(edit.turn));

async function send() {
  while (outbox.length) {
    const edits = outbox[0].map((edit) => ({ ...edit, version: versions.get(edit.turn) }));
    try {
      const saved = await post("save", { edits }, AbortSignal.timeout(40_000));
      for (const [turn, version] of Object.entries(saved)) versions.set(Number(turn), version);
      outbox.shift();
      failure = null;
    } catch (error) {
      failure = error instanceof Refusal ? null : error.message;
      if (error instanceof Refusal)
        drop(
          edits.map((edit) => edit.turn),
          error.message,
        );
    }
    saves += 1;
    changed();
    if (failure) await new Promise((resume) => setTimeout(resume, 1000));
  }
}

// Later edits of these turns build on the refused one, so they go too.
function drop(turns, reason) {
  for (const edits of outbox.splice(0)) {
    if (touches(edits, turns)) turns.push(...edits.map((edit) => edit.turn));
    else outbox.push(edits);
  }
  for (const turn of turns) versions.delete(turn);
  forget(turns);
  say(reason);
  dispatchEvent(new Event("refused"));
}
