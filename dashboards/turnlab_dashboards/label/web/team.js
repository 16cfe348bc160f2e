// The view of the coders: who they are, and how far they agree.

import { showAssignments } from "./assignments.js";
import { spaced } from "./chips.js";
import "./disagreements.js";
import { run } from "./commands.js";
import { ask, button, byId, counted, field, fillSelect, make } from "./dom.js";
import { unsaved } from "./saving.js";
import { get, post } from "./server.js";
import { state } from "./state.js";

const number = (text, tag = "td") => make(tag, { className: "number" }, text);
export const quiet = (text) => make("p", { className: "quiet" }, text);
const labelsOf = ({ checked, partly_coded: partly }) => counted(checked + partly, "label");
const nameInput = (value = "") =>
  make("input", { name: "name", value, required: true, maxLength: 60, pattern: ".*\\S.*" });
export const option = (type, name, text, properties) =>
  make("label", { className: "tick" }, make("input", { type, name, ...properties }), ` ${text}`);

export function table([first, ...headings], rows) {
  const head = make("tr", {}, make("th", {}, first), ...headings.map((h) => number(h, "th")));
  const row = ([name, ...cells]) =>
    make("tr", {}, make("th", { dir: "auto" }, name), ...cells.map((cell) => number(cell)));
  return make("table", {}, make("thead", {}, head), make("tbody", {}, ...rows.map(row)));
}

function requireSaved() {
  if (unsaved()) throw new Error("Some edits are not saved yet. Try again once they are.");
}

function goOnAs(coder) {
  const search = `?${new URLSearchParams({ coder })}`;
  if (location.search === search) location.reload();
  else location.search = search;
}

export async function changeCoder() {
  const { coders, is_unnamed: isUnnamed } = await get("team");
  const me = coders.find(({ name }) => name === state.status.coder);
  const names = coders.map(({ name }) => name);
  const input = nameInput();
  const whose = (value, text) => option("radio", "whose", text, { value, required: true });
  // Labels under the login name may be this person's or the last one's, so neither is assumed.
  const question = make(
    "fieldset",
    { hidden: true, disabled: true },
    whose("mine", `The ${labelsOf(me)} of “${me.name}” are mine`),
    whose("other", "I am another coder, and start without labels"),
  );
  input.oninput = () => {
    const isNew = !names.some((name) => name.toLowerCase() === input.value.trim().toLowerCase());
    question.hidden = question.disabled = !(isUnnamed && isNew && me.checked + me.partly_coded);
  };
  const fields = [
    field("Name", input),
    question,
    option("checkbox", "blind", "Hide all drafts from the start, to measure agreement"),
    quiet(`Each coder sees only their own labels. So far: ${names.join(", ")}.`),
  ];
  const coder = await ask("Who is labelling?", fields, "Go on", async (values) => {
    requireSaved();
    const typed = values.get("name").trim();
    const takesOver = values.get("whose") === "mine";
    const { name } = await post(`coders/${takesOver ? "rename" : "join"}`, {
      who: me.name,
      name: typed,
    });
    if (values.get("blind")) await post("blind", { blind: true }, undefined, { coder: name });
    return name;
  });
  if (coder) goOnAs(coder);
}

async function rename({ name: who }) {
  const done = await ask(`Rename ${who}`, [field("Name", nameInput(who))], "Rename", (values) => {
    requireSaved();
    return post("coders/rename", { who, name: values.get("name") });
  });
  if (done && who === state.status.coder) goOnAs(done.name);
  else if (done) await showTeam();
}

async function merge(coder) {
  const select = make("select", { name: "into" });
  const others = Object.keys(coder.shared).map((name) => [name, name]);
  fillSelect(select, others);
  const note = make("p");
  select.onchange = () => {
    const [into, both] = [select.value, coder.shared[select.value]];
    const loss = ` Both have labelled ${counted(both, "turn")}. In each, the more complete labels are kept, or else those of ${into}, and the others are deleted.`;
    note.textContent = `The ${labelsOf(coder)} of ${coder.name} become those of ${into}.${both ? loss : ""} This can't be undone.`;
  };
  select.onchange();
  const fields = [field("Is the same person as", select), note];
  const into = await ask(`Merge ${coder.name}`, fields, "Merge", async () => {
    requireSaved();
    await post("coders/merge", { who: coder.name, into: select.value });
    return select.value;
  });
  if (into && [coder.name, into].includes(state.status.coder)) goOnAs(into);
  else if (into) await showTeam();
}

async function remove(coder) {
  const note = `This deletes the ${labelsOf(coder)} of ${coder.name}, also those in the audit. It can't be undone.`;
  const action = () => post("coders/remove", { who: coder.name });
  if (await ask(`Remove ${coder.name}`, [make("p", {}, note)], "Delete the labels", action))
    await showTeam();
}

function labelAs({ name }) {
  requireSaved();
  goOnAs(name);
}

async function add() {
  const join = (values) => post("coders/join", { name: values.get("name") });
  if (await ask("Add a coder", [field("Name", nameInput())], "Add", join)) await showTeam();
}

export async function showTeam() {
  const { coders } = await get("team");
  const row = (coder) => {
    const action = (label, change, disabled) =>
      button(label, () => run(() => change(coder)), {
        ariaLabel: `${label} ${coder.name}`,
        disabled,
      });
    const actions = [
      action("Label as", labelAs, coder.name === state.status.coder),
      action("Rename", rename, false),
      action("Merge", merge, coders.length < 2),
      action("Remove", remove, coder.name === state.status.coder),
    ];
    const checked = coder.checked.toLocaleString("en");
    return [coder.name, checked, coder.blind ? "yes" : "no", make("span", {}, ...spaced(actions))];
  };
  byId("agreement").replaceChildren();
  byId("disagreements").replaceChildren();
  byId("coders").replaceChildren(
    table(["Coder", "Checked", "Always blind", ""], coders.map(row)),
    make(
      "p",
      {},
      button("Add a coder", () => run(add)),
    ),
  );
  const isShared = coders.some(({ shared }) => Object.values(shared).some(Boolean));
  for (const id of ["measure", "list-open", "list-settled"]) byId(id).disabled = !isShared;
  byId("unshared").hidden = isShared;
  await showAssignments(coders.map(({ name }) => name).sort());
}

const fixed = (value) => value?.toFixed(2) ?? "–";
const interval = ({ kappa_low: low, kappa_high: high }) =>
  low === null ? "–" : `${fixed(low)} to ${fixed(high)}`;

async function showAgreement() {
  const found = await get("agreement");
  const left = found.rows_not_independent;
  const note = quiet(
    left ? `Left out, as they weren't labelled blind: ${counted(left, "segment")}.` : "",
  );
  if (!found.rows) {
    const none = make("p", {}, "No segment has been labelled blind by two coders.");
    return byId("agreement").replaceChildren(none, note);
  }
  const part =
    found.kappa_rows < found.rows
      ? ` That kappa is over the ${counted(found.kappa_rows, "segment")} with ${found.kappa_coders} coders.`
      : "";
  const summary = `On ${counted(found.rows, "segment")}, the coders agree ${found.agreement.toFixed(0)}% of the time. ${found.is_yes_or_no ? "Pooled over the presence or absence of each code, " : ""}${found.kappa_of}'s kappa is ${fixed(found.kappa)} (95% interval: ${interval(found)}).${part} Krippendorff's alpha over all is ${fixed(found.alpha)}.`;
  const codes = Object.entries(found.by_act).map(([name, code]) => [
    name,
    code.uses.toLocaleString("en"),
    `${code.agreement.toFixed(0)}%`,
    fixed(code.kappa),
    interval(code),
    fixed(code.ac1),
  ]);
  // Telling the roles apart raises a kappa over all of them, so each role has its own line.
  const parts = Object.entries(found.by_dimension).flatMap(([name, whole]) => {
    const roles = Object.entries(whole.by_role).map(([role, one]) => [`${name}, ${role}`, one]);
    return [[name, whole], ...(roles.length > 1 ? roles : [])].map(([title, one]) => [
      title,
      one.rows.toLocaleString("en"),
      one.agreement === null ? "–" : `${one.agreement.toFixed(0)}%`,
      fixed(one.kappa),
      interval(one),
    ]);
  });
  const coders = Object.entries(found.by_coder).map(([name, kappa]) => [name, fixed(kappa)]);
  byId("agreement").replaceChildren(
    make("p", {}, summary),
    note,
    table(["Dimension and role", "Segments", "Agreeing", "Kappa", "95% interval"], parts),
    table(["Code", "Uses", "Others chose it too", "Kappa", "95% interval", "AC1"], codes),
    table(["Coder", "Kappa with the others"], coders),
  );
}

byId("measure").onclick = () => run(showAgreement);
