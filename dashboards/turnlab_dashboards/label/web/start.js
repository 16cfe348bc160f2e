// A study's start page: it lists the waiting files, and adds those that are ready.

import { button, byId, counted, isFresh, make } from "./dom.js";
import { get, identity, post } from "./server.js";
import { showContents } from "./start-contents.js";
import { allSent, followFile, openFile } from "./start-file.js";
import { attempt, showTrouble } from "./start-frame.js";
import { isModelPicked, showModels, usePickedModel } from "./start-model.js";
import { page } from "./start-state.js";
import "./start-upload.js";

const POLL_MILLISECONDS = 400;
const MARKS = { ready: "✓", refused: "✗", reading: "…" };
let timer;
let asked = 0;
let answered = 0;

function callsOf(file) {
  if (file.settles) return "settlements of disagreements";
  if (file.joined.length)
    return `One speaker's side of the call ${file.side_of}. It is joined with ${file.joined.join(", ")} if their times fit.`;
  const parts = [
    file.side_of
      ? "one speaker's side of a call"
      : counted(file.new + file.known + file.changed, "call"),
    counted(file.turns, "turn"),
  ];
  if (file.labels) parts.push(counted(file.labels, "label"));
  if (file.known) parts.push(`${file.known} in the study already`);
  if (file.known && file.labels) parts.push("where the study takes only new labels");
  if (file.changed) parts.push(`${file.changed} in the study with a different text`);
  return parts.join(", ");
}

function readingOf(file) {
  if (file.state === "sound") return [`It is the recording of ${file.reason}.`];
  if (file.state === "refused") return [make("span", { className: "problem" }, file.error)];
  if (file.state === "reading") {
    if (!file.is_recording) return ["Reading…"];
    const bar = make("progress", { max: 100, ariaLabel: `Transcribing ${file.name}` });
    if (file.percent === null)
      return [bar, " Waiting for the speech model, which is downloaded on first use."];
    return [Object.assign(bar, { value: file.percent }), ` Transcribing: ${file.percent}%`];
  }
  if (file.state !== "ready") return [file.reason];
  if (file.sound_for) return [`It becomes the recording of the call ${file.sound_for}.`];
  if (file.is_codebook) return [`A codebook of ${counted(file.codes, "code")}`];
  if (file.is_table) return [file.reason];
  return [
    callsOf(file),
    file.joined.length ? "" : make("small", { dir: "auto" }, ` ${file.speakers.join(", ")}`),
    file.reason && make("span", { className: "problem" }, ` ⚠ ${file.reason}`),
    file.warnings
      ? make("span", { className: "problem" }, ` ⚠ ${counted(file.warnings, "note")}`)
      : "",
  ];
}

const withdraw = (names) =>
  attempt(async () => {
    await post("start/withdraw", { names });
    await page.refresh();
    byId("pick-files").focus();
  });

// A row stays while its file is read, so that it keeps the keyboard's focus.
const rows = new Map();

function rowOf(file) {
  const { name } = file;
  if (!rows.has(name)) {
    const open = button(make("bdi", {}, name), () => attempt(() => openFile(name)));
    const away = button("Take away", () => withdraw([name]), { ariaLabel: `Take away ${name}` });
    const cells = [
      make("th", { scope: "row" }, open),
      make("td", {}),
      make("td", { className: "actions" }, away),
    ];
    rows.set(name, { element: make("tr", {}, ...cells), open });
  }
  const row = rows.get(name);
  row.element.ariaCurrent = row.open.ariaExpanded = name === page.open;
  if (row.shows !== JSON.stringify(file)) {
    row.shows = JSON.stringify(file);
    const mark = make("span", { className: "mark", ariaHidden: true }, MARKS[file.state] ?? "–");
    row.element.cells[1].replaceChildren(mark, ...readingOf(file));
  }
  return row.element;
}

const wasRead = new Set();
// After a change of its choices, unless that starts a new transcription.
const isReadAgain = ({ name, state, percent }) =>
  state === "reading" && wasRead.has(name) && percent === null;
const readyFiles = () => page.files.filter(({ state }) => state === "ready");

function drawFiles() {
  const { files } = page;
  const elements = files.map(rowOf);
  if (
    isFresh(
      "names",
      files.map(({ name }) => name),
    )
  )
    byId("waiting").replaceChildren(...elements);
  byId("tray").hidden = !files.length;
  const ready = readyFiles();
  const count = (state) => files.filter((file) => file.state === state).length;
  const changed = ready.reduce((sum, file) => sum + file.changed, 0);
  byId("clashes").hidden = !changed;
  byId("clashes").lastChild.textContent =
    `The study already has ${counted(changed, "call")} of the same name with a different text, which it keeps. ` +
    "Add the new ones beside them, with (2) after their names.";
  for (const file of files) if (file.state !== "reading") wasRead.add(file.name);
  const names = new Set(files.map(({ name }) => name));
  for (const name of wasRead) if (!names.has(name)) wasRead.delete(name);
  const isUnseen = files.some(({ name, is_recording: isSound }) => !isSound && !wasRead.has(name));
  byId("add").disabled = isUnseen || page.isBusy || !(ready.length || files.some(isReadAgain));
  byId("to-add").textContent = [
    `${counted(ready.length, "file")} ready`,
    count("reading") && `${count("reading")} still being read`,
    count("refused") && `${count("refused")} refused`,
  ]
    .filter(Boolean)
    .join(", ");
}

const labellingAddress = () => `./?${new URLSearchParams({ coder: page.study.coder })}`;

async function refreshStudy() {
  const study = await get("start/study");
  page.study = study;
  Object.assign(identity, { coder: study.coder, work: study.work });
  document.title = `Files · ${study.name} · turnlab`;
  byId("study-name").textContent = study.name;
  byId("coder").textContent = `Coder: ${study.coder}`;
  byId("study-size").textContent = study.calls
    ? `${counted(study.calls, "call")}, ${counted(study.turns, "turn")}, ${counted(study.codes, "code")}`
    : "This study has no calls yet.";
  Object.assign(byId("to-labelling"), { hidden: !study.calls, href: labellingAddress() });
  const { document: small, upload, files } = study.limits;
  byId("limits").textContent =
    `Up to ${counted(files, "file")} at a time, each of ${small / 1e6} MB, or ${upload / 1e9} GB ` +
    "for a recording or a zip. They stay on this computer.";
  showModels();
  await showContents();
}

async function refresh() {
  const mine = ++asked;
  const files = await get("start/files");
  if (mine < answered) return;
  [answered, page.files] = [mine, files];
  clearTimeout(timer);
  if (files.some(({ state }) => state === "reading")) {
    timer = setTimeout(() => refresh().catch(showTrouble), POLL_MILLISECONDS + files.length);
  }
  const followed = followFile();
  drawFiles();
  await followed;
}

async function add() {
  const picksModel = isModelPicked();
  page.isBusy = true;
  drawFiles();
  byId("added").replaceChildren(make("p", {}, "Adding…"));
  let done = [];
  try {
    await allSent(); // The click may have ended the typing of a role, which is yet to be read.
    while (page.files.some(isReadAgain)) {
      await new Promise((resolve) => setTimeout(resolve, POLL_MILLISECONDS));
      await refresh();
    }
    done = await post("start/add", {
      names: readyFiles().map(({ name }) => name),
      keeps_both: byId("keeps-both").checked && !byId("clashes").hidden,
      picks_model: picksModel,
    });
    await refreshStudy();
    if (picksModel && page.study.calls) await usePickedModel();
  } finally {
    page.isBusy = false;
    const onward = make("a", { href: labellingAddress(), className: "primary" }, "Start labelling");
    const lines = done.map((line) => make("p", {}, line));
    if (done.length && page.study.calls) lines.push(make("p", {}, onward));
    await refresh();
    byId("added").replaceChildren(...lines);
    onward.focus();
  }
}

Object.assign(page, { refresh, refreshStudy, drawFiles });
byId("add").onclick = () => attempt(add);
byId("withdraw-all").onclick = () => withdraw(page.files.map(({ name }) => name));
byId("all-studies").hidden = !location.pathname.startsWith("/studies/");
attempt(async () => {
  await refreshStudy();
  await refresh();
});
