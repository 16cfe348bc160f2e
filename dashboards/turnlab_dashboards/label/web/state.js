// What the page shows. Whoever changes it calls `changed`, and the views draw it anew.

import { get, identity } from "./server.js";

export const state = {
  view: "label",
  mode: "calls",
  about: null,
  status: null,
  calls: [],
  call: null,
  turn: 0,
  segment: 0,
  caret: null, // The offset in the segment at which it would be cut.
  typedAhead: null, // After Space, what is typed before the list of acts has opened.
  trouble: null, // Why the server can't be used just now.
};

const listeners = [];
export const onChange = (listener) => listeners.push(listener);

export function changed() {
  for (const listener of listeners) listener();
}

export const currentTurn = () => state.call?.turns[state.turn];
export const currentSegment = () => currentTurn()?.segments[state.segment];
export const actOf = (id) => state.status.acts.find((act) => act.id === id);
export const isDone = (turn) => turn.segments.every((segment) => segment.checked);

export async function refreshStatus() {
  state.status = await get("status");
  Object.assign(identity, { coder: state.status.coder, work: state.status.work });
  changed();
}

// The acts that the segment at the cursor may have, the likeliest first.
export function rankedActs() {
  const segment = currentSegment();
  const speakersTurn = state.call.turns.find(({ speaker }) => speaker === segment.speaker);
  const role = segment.speaker ? speakersTurn?.role : currentTurn().role;
  const likely = [segment.act, ...(segment.next_acts ?? []).map(([act]) => act)];
  const rank = (act) => (likely.includes(act.id) ? likely.indexOf(act.id) : likely.length);
  const isAllowed = (act) => !role || !act.roles.length || act.roles.includes(role);
  return state.status.acts.filter(isAllowed).sort((a, b) => rank(a) - rank(b));
}
