// The card on which a lead assigns calls to coders, and sees how far each has come.

import { run } from "./commands.js";
import { ask, button, byId, counted, field, make } from "./dom.js";
import { openCall, refreshCall, refreshCalls } from "./moving.js";
import { get, post } from "./server.js";
import { refreshStatus, state } from "./state.js";
import { option, quiet, showTeam, table } from "./team.js";

const USUAL_PERCENT = 20;

const ticks = (names, ticked) =>
  make(
    "fieldset",
    {},
    make("legend", {}, "Coders"),
    ...names.map((value) =>
      option("checkbox", "names", value, { value, checked: ticked.includes(value) }),
    ),
  );

async function change(title, fields, action, request) {
  if (!(await ask(title, fields, action, request))) return;
  await refreshStatus();
  await (state.status.focus === state.call.id ? refreshCall() : openCall(state.status.focus));
  await Promise.all([refreshCalls(), showTeam()]);
}

function shareOut(names, found) {
  const number = (name, properties) => make("input", { type: "number", name, ...properties });
  const ticked = found.assigned ? found.coders.map(({ name }) => name) : names;
  const usual = found.assigned ? (100 * found.double_coded) / found.assigned : USUAL_PERCENT;
  const percent = { value: names.length > 1 ? Math.floor(usual) : 0, min: 0, max: 100 };
  const calls = { min: 1, max: found.calls, placeholder: `All ${found.calls}` };
  if (found.assigned && found.assigned < found.calls) calls.value = found.assigned;
  const fields = [
    ticks(names, ticked),
    field("Calls to assign, drawn at random", number("calls", calls)),
    field(
      "Percentage that two coders code blind",
      number("percent", { ...percent, required: true }),
    ),
    quiet(
      "Each coder gets about the same number of turns. A call stays with whoever has begun it.",
    ),
  ];
  return change("Assign calls", fields, "Assign", (values) =>
    post("assignments", {
      names: values.getAll("names"),
      percent: Number(values.get("percent")),
      calls: Number(values.get("calls")) || null,
    }),
  );
}

function assignCall(names, { name = "", coders = [] } = {}) {
  const fields = [
    field("The call's name", make("input", { name: "call", value: name, required: true })),
    ticks(names, coders),
    quiet("With two or more coders, the call's drafts are hidden. With none, it is not assigned."),
  ];
  return change("Assign one call", fields, "Assign", (values) =>
    post("assignments/call", { call: values.get("call"), names: values.getAll("names") }),
  );
}

function clear() {
  const note = make("p", {}, "Every coder is then offered all calls again. No label is deleted.");
  return change("End all assignments?", [note], "End them", () => post("assignments/clear", {}));
}

export async function showAssignments(names) {
  const found = await get("assignments");
  const action = (label, work, properties) => button(label, () => run(work), properties);
  const standing = found.assigned
    ? `${found.assigned.toLocaleString("en")} of ${counted(found.calls, "call")} assigned, of which ${found.double_coded.toLocaleString("en")} are coded blind by two or more coders.`
    : "No call is assigned, so every coder is offered all of them.";
  const progress = found.coders.map((coder) => [
    coder.name,
    `${coder.finished} of ${coder.calls}`,
    `${coder.double_coded}`,
    `${coder.turns_done.toLocaleString("en")} of ${coder.turns.toLocaleString("en")}`,
  ]);
  const listed = found.listed.map((call) => [
    call.name,
    make("bdi", {}, call.coders.join(", ")),
    action("Change", () => assignCall(names, call), { ariaLabel: `Change ${call.name}` }),
  ]);
  const which = listed.length < found.assigned ? `the first ${listed.length} calls` : "each call";
  const details = [
    table(["Coder", "Calls finished", "Calls to code blind", "Turns done"], progress),
    make(
      "details",
      {},
      make("summary", {}, `Who has ${which}`),
      table(["Call", "Coders", ""], listed),
    ),
  ];
  byId("assignments").replaceChildren(
    make("h2", {}, "Assignments"),
    make("p", {}, standing),
    make(
      "p",
      { className: "row" },
      action("Assign calls", () => shareOut(names, found), { className: "primary" }),
      action("Assign one call", () => assignCall(names)),
      action("End all assignments", clear, { hidden: !found.assigned }),
    ),
    ...(found.assigned ? details : []),
  );
}
