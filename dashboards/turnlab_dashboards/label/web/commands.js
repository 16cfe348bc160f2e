// Every command with its key. The buttons and the list of keys are made from this table.

import { activeDimension, dimensionsOf } from "./codes.js";
import { clearDimension, giveNone, stepDimension } from "./coding.js";
import { ask, button, byId, closeDialog, dialog, field, make, say, showDialog } from "./dom.js";
import * as editing from "./editing.js";
import { stepToFlag, stepToHit } from "./hits.js";
import { codesWithKey, commandKey, isTaken, keyLabel, keyName } from "./keys.js";
import { goTo, next, openCall, setMode, step } from "./moving.js";
import { explain } from "./picker.js";
import { travel } from "./saving.js";
import { changeSpeed, play, playOn, rewind } from "./sound.js";
import { allows, changed, currentSegment, roleOf, scheme, state } from "./state.js";
import * as transcript from "./transcript.js";

const MODES = ["calls", "random", "doubtful", "audit"];

const isRightToLeft = () =>
  document.querySelector(".current .words")?.matches(":dir(rtl)") ?? false;
const caret = (toRight, toPunctuation) => () =>
  editing.moveCaret(toRight !== isRightToLeft(), toPunctuation);
const show = (view) => () => {
  state.view = view;
};

const undo = () => travel("undo", goTo, transcript.reveal);
const redo = () => travel("redo", goTo, transcript.reveal);

export const buttons = () => [
  [["Enter"], "Accept", editing.accept],
  [["Shift+Enter"], "Accept rest of turn", editing.acceptTurn],
  [["A"], "Accept up to next doubtful", editing.acceptToDoubt],
  [["Ctrl+Enter"], "Accept rest of call", editing.acceptCall],
  [["Space"], scheme.isSimple ? "Another act…" : "Find a code…", editing.relabel],
  [["C"], "Cut", () => editing.cut()],
  [["M"], "Merge with next", () => editing.merge(true)],
  [["Shift+M"], "Merge with previous", () => editing.merge(false)],
  [["P"], "Play", play],
  [["F"], "Flag", editing.flag],
  [["Shift+E"], "Note", editing.editNote],
  [["D"], "Definition", () => explain()],
  [["E"], "Edit text", editing.editText],
  [["S"], "Change speaker", editing.changeSpeaker],
  [["Shift+S"], "Rename speaker", transcript.renameSpeaker],
  [["Shift+D"], "Delete segment", transcript.deleteSegment],
  [["Shift+J"], "Join with next turn", transcript.joinTurns],
  [["N"], "Next call, or skip", next],
  [["U", "Ctrl+Z"], "Undo", undo],
  [["Shift+U", "Ctrl+Shift+Z", "Ctrl+Y"], "Redo", redo],
  [["Shift+K"], "Earlier changes…", transcript.showChanges],
];

const ON_CODES = [
  [["0"], "No code applies in this dimension", giveNone],
  [["Backspace", "Delete"], "Back to not yet coded", clearDimension],
];

const ON_DIMENSIONS = [
  [["Tab"], "Next dimension", () => stepDimension(1)],
  [["Shift+Tab"], "Previous dimension", () => stepDimension(-1)],
];

const onSegment = () => [
  ...(scheme.isSimple ? [] : ON_CODES),
  ...(scheme.dimensions.length > 1 ? ON_DIMENSIONS : []),
  [["ArrowDown", "J"], "Next segment", () => step(1)],
  [["ArrowUp", "K"], "Previous segment", () => step(-1)],
  [["ArrowRight"], "Move the mark for cutting by a word", caret(true)],
  [["ArrowLeft"], "Move it the other way", caret(false)],
  [["Shift+ArrowRight"], "Move it to the next punctuation", caret(true, true)],
  [["Shift+ArrowLeft"], "Move it to the punctuation before", caret(false, true)],
  [["Shift+Space"], "Play on from here, or pause", playOn],
  [["R"], "Rewind the recording by 5 seconds", rewind],
  [["+", "="], "Play faster", () => changeSpeed(1)],
  [["-"], "Play slower", () => changeSpeed(-1)],
  ...buttons(),
];

const anywhere = () => [
  [["N"], "Next call, from any view", next],
  [["G"], "Go to a call by its number", goToCall],
  [["Shift+N"], "Previous call", () => openCall(state.call.previous)],
  [["Q"], "Change what comes next", nextMode],
  [["/"], "Search", show("search")],
  [["."], "Next hit of the search", () => stepToHit(false)],
  [[","], "Previous hit", () => stepToHit(true)],
  [["Shift+ArrowDown"], "Next flag", () => stepToFlag(false)],
  [["Shift+ArrowUp"], "Previous flag", () => stepToFlag(true)],
  [["Shift+A"], scheme.isSimple ? "Acts" : "Codebook", show("scheme")],
  [["Shift+P"], "Progress", show("progress")],
  [["Shift+F"], "Finish", show("finish")],
  [["Escape"], "Back to the call", show("label")],
  [["?"], "This list", showKeys],
];

function nextMode() {
  const modes = MODES.filter((mode) => !(state.status.blind && mode === "doubtful"));
  return setMode(modes[(modes.indexOf(state.mode) + 1) % modes.length]);
}

async function goToCall() {
  const input = make("input", {
    type: "number",
    name: "call",
    min: 1,
    max: state.status.last_call,
    required: true,
  });
  const values = await ask(
    "Go to a call",
    [field(`From 1 to ${state.status.last_call}. This is ${state.call.id}.`, input)],
    "Go",
  );
  if (values) await openCall(Number(values.get("call")));
}

export function showKeys() {
  const giving = scheme.isSimple ? "Give an act" : "Give a code, or take it away";
  const rows = [[["its key"], giving], ...onSegment(), ...anywhere()];
  const list = rows.map(([keys, what]) => make("p", {}, what, keyLabel(commandKey(keys[0]))));
  showDialog(
    "Keys",
    make("div", { className: "keys" }, ...list),
    button("Close", () => closeDialog()),
  );
}

let last = Promise.resolve();
let running = 0;

// Commands run one after another, so that a quick key meets the segment that it was meant for.
export function run(command) {
  running += 1;
  last = last
    .then(command)
    .catch((error) => say(error.message))
    .then(() => {
      running -= 1;
      changed();
    });
  return last;
}

let ignored = 0;

// A command for the segment in view is dropped if the page has gone elsewhere before its turn comes.
function runInView(command) {
  const { jumps } = state;
  const isWaiting = running > 0;
  if (isWaiting) {
    state.waitingKeys += 1;
    dispatchEvent(new Event("hanging"));
  }
  return run(() => {
    if (isWaiting) state.waitingKeys -= 1;
    ignored = state.jumps === jumps ? 0 : ignored + 1;
    if (!ignored) return command();
    const were = ignored > 1 ? "keys or clicks were" : "key or click was";
    return say(`${ignored} ${were} ignored, as this segment wasn't in view yet.`);
  });
}

// After a click, the keys work on the call again. With `run`, the command holds wherever the cursor is.
export const onClick =
  (command, runner = runInView) =>
  (event) => {
    event.stopPropagation();
    byId("reading").focus({ preventScroll: true });
    runner(command);
  };

// A key that the codebook doesn't name is for the open dimension.
function giveFixed(key) {
  const dimension = scheme.isSimple ? scheme.dimensions[0] : activeDimension();
  const acts = dimension?.acts.filter((act) => act.fixed_key === key) ?? [];
  return acts.length ? giveKeyed(acts) : say(`No code has the key ${key} here.`);
}

// If dimensions share a key, it is for the one that is open, or else for the next that has it.
function giveKeyed(acts) {
  const allowed = acts.filter((act) => allows(act, roleOf()));
  const first = scheme.isSimple ? 0 : scheme.dimensions.indexOf(activeDimension());
  const isAhead = (act) => scheme.dimensions.findIndex(({ id }) => id === act.dimension) >= first;
  const act = allowed.find(isAhead) ?? allowed[0];
  return act ? editing.choose(act) : say(`“${acts[0].name}” is not for this speaker's role.`);
}

function commandFor(event) {
  const name = keyName(event);
  const isLabelling = state.view === "label" && currentSegment();
  const acts = isLabelling && codesWithKey(event);
  if (acts) return () => giveKeyed(acts);
  if (event.altKey && !isTaken(name)) return undefined;
  const isFixed = (act) => act.fixed_key === name && !act.has_own_key;
  if (isLabelling && state.status.acts.some(isFixed)) return () => giveFixed(name);
  const inSearch = buttons().filter(([, , command]) => [undo, redo].includes(command));
  const inView = isLabelling ? onSegment() : state.view === "search" ? inSearch : [];
  return [...inView, ...anywhere()].find(([keys]) => keys.includes(name))?.[2];
}

// Tab keeps its usual meaning outside the call, and so does Shift+Tab in the first dimension.
const isFocusKey = ({ key, shiftKey, target }) =>
  key === "Tab" &&
  (!target.matches("#reading, body") ||
    (shiftKey && currentSegment() && activeDimension() === dimensionsOf()[0]));

export function focusCall() {
  if (state.view === "label" && !dialog.open) byId("reading").focus({ preventScroll: true });
}

let dialogs = 0;
dialog.addEventListener("opened", () => {
  dialogs += 1;
});
dialog.addEventListener("close", focusCall);

document.addEventListener("keydown", (event) => {
  if (dialog.open || !state.call || isFocusKey(event)) return;
  const [name, { target }] = [keyName(event), event];
  const isTyping = target.matches("input:not([type=checkbox]), select, textarea");
  if (name !== "Escape" && (isTyping || (target.matches("input") && /Enter|Space/.test(name))))
    return;
  if (["Enter", "Space"].includes(name) && target.matches("button")) return;
  if (state.typedAhead !== null && !event.altKey) {
    if (event.key.length === 1) state.typedAhead += event.key;
    return event.preventDefault();
  }
  const [command, dialogsBefore] = [commandFor(event), dialogs];
  if (!command) return;
  event.preventDefault();
  if (command === editing.relabel) state.typedAhead = "";
  // These may run ahead of the page: they change no segment unseen, and the list of acts shows its own.
  const mayRunAhead =
    [undo, redo, next, editing.relabel].includes(command) ||
    (!codesWithKey(event) && anywhere().some(([keys]) => keys.includes(name)));
  // A key that waited while a dialog opened was meant for the dialog.
  (mayRunAhead ? run : runInView)(() => (dialogs === dialogsBefore ? command() : undefined)).then(
    () => {
      if (command === editing.relabel) state.typedAhead = null;
      focusCall();
    },
  );
});
