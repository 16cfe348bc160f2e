// The view that counts, trains the full model, and exports.

import { run } from "./commands.js";
import { button, byId, fillSelect, make } from "./dom.js";
import { auditStanding } from "./progress.js";
import { unsaved } from "./saving.js";
import { address, download, get, post } from "./server.js";
import { onChange, refreshStatus, scheme, state } from "./state.js";

const [count, train, exporting] = ["count", "train", "export"].map((name) => byId(`${name}-form`));

const DOWNLOADS = {
  docx: "Word file",
  figures: "Figures (PNG and SVG)",
  replication: "Replication folder",
  csv: "CSV for R or SPSS",
};
const EACH_SPEAKER = "dialogue × speaker";

const named = (names, before = "") => names.map((name) => [name, before + name]);

function offer({ columns, numbers }) {
  fillSelect(count.by, [["", "only the roles"], ...named(columns, "by ")]);
  fillSelect(count.and_by, [["", "nothing"], ...named(columns)]);
  fillSelect(count.unit, [
    ["", "each call"],
    [EACH_SPEAKER, "each speaker of each call"],
    ...named(columns, "each "),
  ]);
  fillSelect(count.outcome, [["", "none"], ...named(numbers)]);
}

export function showFinish() {
  count.by.focus();
  run(async () => offer(await get("counts/columns")));
}

function choices() {
  const { unit, ...others } = Object.fromEntries(new FormData(count));
  return unit === EACH_SPEAKER
    ? { ...others, unit: "dialogue", and_unit: "speaker" }
    : { ...others, unit };
}

const onceSaved = (action) => (event) => {
  event.preventDefault();
  run(() => {
    if (unsaved()) throw new Error("Some edits are not saved yet. Try again once they are.");
    return action();
  });
};

function score({ "test/der": wrong, "test/macro_f1": f1, "test/kappa": kappa }) {
  if (wrong === undefined)
    return "It has no test score. To get one, label an audit or some whole calls.";
  if (scheme.isSimple || f1 === undefined)
    return `It cuts and labels ${(100 - wrong).toFixed(0)}% of the held-out segments correctly.`;
  const agreement = Number.isFinite(kappa) ? `, and its kappa ${kappa.toFixed(2)}` : "";
  return `On segments that it hasn't learned from, its mean F1 over the codes is ${f1.toFixed(0)}${agreement}.`;
}

function outcome({ seconds, error, model, metrics }) {
  if (error) return `Training failed: ${error}`;
  if (!model) return `Training, for ${seconds} seconds so far…`;
  return `Registered as ${model}. ${score(metrics)}`;
}

const choice = (label, name) =>
  make("label", {}, `${label} `, make("select", { name, ariaLabel: label }));
const making = make("p", { className: "quiet", role: "status" });

// This takes seconds, so it doesn't wait among the commands, where it would hold up the keys.
async function downloadCounts(format, pressed) {
  pressed.disabled = true;
  Object.assign(making, { className: "quiet", textContent: "Counting…" });
  try {
    await download("counts", { ...choices(), format });
    making.textContent = "";
  } catch ({ message }) {
    const textContent = message[0].toUpperCase() + message.slice(1);
    Object.assign(making, { className: "problem", textContent });
  } finally {
    pressed.disabled = false;
  }
}

count.className = "";
count.replaceChildren(
  make(
    "p",
    { className: "row" },
    choice("To compare", "by"),
    choice("Crossed with", "and_by"),
    choice("Independent unit", "unit"),
    choice("Outcome", "outcome"),
  ),
  make(
    "p",
    { className: "quiet" },
    "If one person has several calls, choose their column as the unit. An outcome is a number that each unit has, such as a test score. The replication folder has the codes, groups and outcomes, but no words or names.",
  ),
  make(
    "p",
    { className: "row" },
    make("button", { type: "submit", className: "primary" }, "Show the counts"),
    ...Object.entries(DOWNLOADS).map(([format, label]) => {
      const pressed = button(
        label,
        onceSaved(() => void downloadCounts(format, pressed)),
      );
      return pressed;
    }),
  ),
  making,
);
offer({ columns: [], numbers: [] });
count.onsubmit = onceSaved(() => window.open(address("counts", choices())));
for (const [value, label] of [
  ["docx", "Word transcripts to read, with codes as comments"],
  ["vtt", "Subtitles (WebVTT), with codes as notes"],
  ["srt", "Subtitles (SRT), without codes"],
])
  exporting.format.append(make("option", { value }, label));
exporting.onsubmit = onceSaved(() =>
  download("export", { format: exporting.format.value, own: exporting.own.checked }),
);
train.onsubmit = onceSaved(async () => {
  await post("train", { name: new FormData(train).get("name") });
  await refreshStatus();
});

onChange(() => {
  const { audit, training } = state.status ?? {};
  byId("audit-left").textContent = audit?.count < audit?.turns ? `${auditStanding(audit)}.` : "";
  byId("training").textContent = training ? outcome(training) : "";
});
