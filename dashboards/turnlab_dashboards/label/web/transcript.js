// The corrections that change the transcript for all coders, and the list from which they are undone.

import { ask, button, closeDialog, field, make, say, showDialog } from "./dom.js";
import { commandKey } from "./keys.js";
import { goTo, refreshCall, refreshCalls } from "./moving.js";
import { editOnServer, undoOnServer } from "./saving.js";
import { get } from "./server.js";
import { currentSegment, currentTurn, cursorPlace, refreshStatus, state } from "./state.js";

// Shows what the server has changed, with the cursor at `place` if that is still there.
export async function reveal(place, direction) {
  await refreshStatus();
  if (place && place.call !== state.call.id) await goTo(place).catch(() => {});
  await refreshCall(true);
  await refreshCalls(state.calls[0]?.id);
  if (state.call.turns.some(({ id }) => id === place?.turn)) await goTo(place);
  if (direction) say(direction === "undo" ? "Undone." : "Done again.");
}

export const undoHint = () => `${commandKey("U")} undoes that.`;

async function change(name, body, message) {
  const place = cursorPlace();
  await editOnServer(name, body, place);
  await reveal(place);
  say(`${message} ${undoHint()}`);
}

export function deleteSegment() {
  const { id: turn, segments } = currentTurn();
  const body = { turn, texts: segments.map(({ text }) => text), position: state.segment };
  return change("delete", body, "The segment is deleted for all coders.");
}

export const joinTurns = () =>
  change("join", { turn: currentTurn().id }, "The two turns are joined for all coders.");

export async function renameSpeaker() {
  const [old, place] = [currentSegment().speaker ?? currentTurn().speaker, cursorPlace()];
  const calls = new Map(await get("speakers")).get(old) ?? 0;
  const input = make("input", { name: "name", value: old, dir: "auto", required: true });
  input.onfocus = () => input.select();
  const fields = [
    field("New name, for all coders", input),
    make("p", { className: "quiet" }, "If you enter another speaker's name, the two are merged."),
    calls > 1 &&
      make(
        "label",
        {},
        make("input", { type: "checkbox", name: "everywhere" }),
        ` In all ${calls.toLocaleString("en")} calls with this speaker`,
      ),
  ];
  const save = (values) => {
    const call = values.has("everywhere") ? 0 : place.call;
    return editOnServer("speaker", { old, name: values.get("name"), call }, place);
  };
  if (!(await ask(`Rename ${old}`, fields, "Rename", save))) return;
  await reveal(place);
  say(`The speaker is renamed for all coders. ${undoHint()}`);
}

export async function showChanges() {
  const steps = await get("steps");
  const item = (step) =>
    make(
      "li",
      { className: "row" },
      make("span", { className: step.is_undone ? "undone" : "" }, `${step.coder}: ${step.what}`),
      button(step.is_undone ? "Redo" : "Undo", () => closeDialog(step)),
    );
  const step = await showDialog(
    "Earlier changes",
    make(
      "p",
      { className: "quiet" },
      "Deletions, joins and renamings of all coders, and your recodings.",
    ),
    steps.length
      ? make("ol", { className: "entries changes" }, ...steps.map(item))
      : make("p", {}, "There are none."),
    button("Close", () => closeDialog()),
  );
  if (!step) return;
  await undoOnServer(step.id, Boolean(step.is_undone));
  await reveal(null, step.is_undone ? "redo" : "undo");
}
