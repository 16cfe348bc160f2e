// The view in which an audit is drawn, and which shows the drafts' score on it.

import { run } from "./commands.js";
import { ask, byId, counted, fillSelect, make } from "./dom.js";
import { refreshCall, setMode } from "./moving.js";
import { post } from "./server.js";
import { actOf, dimensionOf, onChange, refreshStatus, scheme, state } from "./state.js";

const form = byId("audit-form");
const [WIDTH, HEIGHT, MARGIN] = [720, 240, 40];

export function offerColumns(select) {
  const columns = [...state.about.columns, "speaker"].map((name) => [name, `by ${name}`]);
  fillSelect(select, [["", "only the roles"], ...columns]);
}

export function showProgress() {
  offerColumns(form.by);
  form.rows.focus();
}

function svg(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

function chart(points) {
  const [least, most] = [points[0], points.at(-1)].map(({ labels }) => Math.log(labels));
  const x = ({ labels }) =>
    2 * MARGIN + (WIDTH - 3 * MARGIN) * ((Math.log(labels) - least) / (most - least || 1));
  const y = (score) => HEIGHT - MARGIN - ((HEIGHT - 1.6 * MARGIN) * score) / 100;
  const grid = [0, 50, 100].flatMap((score) => [
    svg("line", { x1: MARGIN, x2: WIDTH, y1: y(score), y2: y(score) }),
    svg("text", { x: 18, y: y(score) + 4 }, `${score}%`),
  ]);
  const marks = points.flatMap((point) => [
    svg("circle", { cx: x(point), cy: y(point.right), r: 4 }),
    svg(
      "text",
      { x: x(point), y: y(point.right) - 10, class: "value" },
      `${point.right.toFixed(0)}%`,
    ),
    svg("text", { x: x(point), y: HEIGHT - 22 }, point.labels.toLocaleString("en")),
  ]);
  const line = svg("polyline", {
    points: points.map((point) => `${x(point)},${y(point.right)}`).join(" "),
  });
  const title = svg(
    "text",
    { x: WIDTH / 2, y: HEIGHT - 3 },
    "your labels, in the order that you made them",
  );
  return svg(
    "svg",
    {
      viewBox: `0 0 ${WIDTH} ${HEIGHT}`,
      role: "img",
      "aria-label": "The score by the number of labels",
    },
    ...grid,
    line,
    ...marks,
    title,
  );
}

const fullName = (act) =>
  act && scheme.dimensions.length > 1
    ? `${dimensionOf(act.dimension).name}: ${act.name}`
    : act?.name;

function tableByAct(points) {
  const cell = (tag, text) => make(tag, { className: "number" }, text);
  const acts = Object.entries(points.at(-1).by_act).sort(([, a], [, b]) => b.segments - a.segments);
  const row = ([act, { segments }]) =>
    make(
      "tr",
      {},
      make("th", { dir: "auto" }, fullName(actOf(Number(act)))),
      cell("td", `${segments}`),
      ...points.map((point) => cell("td", point.by_act[act].f1.toFixed(0))),
    );
  const head = make(
    "tr",
    {},
    make("th", {}, scheme.isSimple ? "Act" : "Code"),
    cell("th", "In the audit"),
    ...points.map(({ labels }) => cell("th", `F1 at ${labels}`)),
  );
  return make("table", {}, make("thead", {}, head), make("tbody", {}, ...acts.map(row)));
}

// Answers after a skipped turn don't count yet, since the skipped ones would be the hard ones.
export function auditStanding({ turns, done, count }) {
  const standing = `${done} of ${counted(turns, "audit turn")} done`;
  return count < done
    ? `${standing}, but only ${count} count until those that were skipped are labelled`
    : standing;
}

let shownCurve;
let isSwitching = false;

onChange(() => {
  if (state.view !== "progress") return;
  const { audit, learner } = state.status;
  byId("audit-standing").textContent = audit.turns
    ? `${auditStanding(audit)}. A larger number below enlarges it.`
    : "No audit has been drawn yet.";
  byId("audit-standing").classList.toggle("problem", audit.count < audit.done);
  byId("withdraw-audit").hidden = audit.done === audit.turns;
  byId("check-audit").hidden = !audit.turns || (audit.done === audit.turns && !audit.double_codes);
  byId("double-code").parentElement.hidden = !audit.turns;
  if (!isSwitching) byId("double-code").checked = audit.double_codes;
  byId("verdict").textContent =
    learner.verdict ??
    "This shows once 30 segments of the audit are labelled, and you have labelled some others.";
  if (!learner.curve || shownCurve === JSON.stringify(learner.curve)) return;
  shownCurve = JSON.stringify(learner.curve);
  const { points, rows } = learner.curve;
  const note = `On ${counted(rows, "audited segment")}, for the fast model that learns as you work. ${scheme.isSimple ? "An act" : "A code"}'s F1 is 100 if the model never misses it and never gives it wrongly.`;
  byId("curve").replaceChildren(
    chart(points),
    tableByAct(points),
    make("p", { className: "quiet" }, note),
  );
});

form.onsubmit = (event) => {
  event.preventDefault();
  run(async () => {
    await post("audit", { rows: Number(form.rows.value), by: form.by.value });
    await Promise.all([refreshStatus(), refreshCall()]);
  });
};
byId("double-code").onchange = ({ target }) => {
  const wanted = target.checked;
  isSwitching = true;
  run(async () => {
    try {
      await post("audit/double-code", { is_on: wanted });
      await refreshStatus();
    } finally {
      isSwitching = false;
    }
  });
};
byId("withdraw-audit").onclick = () =>
  run(async () => {
    const note = make(
      "p",
      {},
      "This removes the first unlabelled turn and all later ones from the audit, for all coders, and shows their drafts again. No label is deleted. Once an audit is begun, it keeps at least two turns of each role and group, and a later draw continues in the same random order.",
    );
    if (await ask("Withdraw the rest?", [note], "Withdraw", () => post("audit/withdraw", {})))
      await Promise.all([refreshStatus(), refreshCall()]);
  });
byId("check-audit").onclick = () => run(() => setMode("audit"));
