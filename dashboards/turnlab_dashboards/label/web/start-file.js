// Shows one waiting file beside its reading, with the controls that correct it.

import { button, byId, counted, make } from "./dom.js";
import { get, post } from "./server.js";
import { attempt, table } from "./start-frame.js";
import { columnsOf, linesOf } from "./start-pointing.js";
import { page } from "./start-state.js";
import { directionOf } from "./words.js";

const ENCODINGS = {
  "": "UTF-8",
  "utf-16": "UTF-16",
  cp1252: "Western (Windows)",
  mac_roman: "Western (Mac)",
  cp1250: "Central European",
  cp1251: "Cyrillic",
  cp1253: "Greek",
  cp1254: "Turkish",
  cp1255: "Hebrew",
  cp1256: "Arabic",
  gb18030: "Chinese, simplified",
  big5: "Chinese, traditional",
  cp932: "Japanese",
  cp949: "Korean",
};
const AUTOMATIC = { "": "Automatic" };
const TAKES = { ...AUTOMATIC, one: "One", optional: "One or none", several: "Several" };
const BLANKS = { ...AUTOMATIC, skip: "Not yet coded", none: "No code applies" };

let file; // The open file, with its `choices` as they were last sent.
let shown; // What the list said of it when it was drawn.
let asked = 0;
let earlier = []; // Its choices before each change.
let sending = Promise.resolve();
let unsent = 0;

// Resolves once the server has all choices that were made so far.
export const allSent = () => sending;

export async function openFile(name, takesFocus = true) {
  await sending;
  [page.open, earlier, shown] = [name, [], null];
  page.drawFiles();
  await followFile();
  if (takesFocus) byId("file-name")?.focus();
}

// Draws the open file anew if its entry in the list has changed.
export async function followFile() {
  const listed = page.files.find(({ name }) => name === page.open);
  if (!listed) {
    [page.open, file] = [null, null];
    byId("file").hidden = true;
    return;
  }
  const summary = (entry) =>
    JSON.stringify(Object.keys(listed).map((key) => key === "percent" || entry[key]));
  const now = summary(listed);
  const waits = listed.state === "reading" && !listed.is_recording && file?.name === listed.name;
  if (now === shown || waits || unsent) return;
  shown = now;
  const mine = ++asked;
  const answer = await get("start/file", { name: listed.name });
  if (mine !== asked || answer.name !== page.open) return;
  [file, shown] = [answer, summary(answer)];
  draw();
}

function send(choices, names = [file.name]) {
  file.choices = choices;
  asked += 1;
  unsent += 1;
  byId("file").ariaBusy = true;
  sending = sending.then(() =>
    attempt(async () => {
      try {
        await post("start/choose", { names, choices });
      } finally {
        unsent -= 1;
        shown = null;
        await page.refresh();
      }
    }),
  );
}

function change(changes) {
  earlier.push(file.choices);
  send({ ...file.choices, ...changes });
}

// Takes a reader's advice, which names options. A layout holds the columns.
function follow({ columns, recode, layout, ...others }) {
  const own = file.choices.layout;
  const base = typeof layout === "string" ? { ...own, template: [layout] } : (layout ?? own);
  change({
    ...others,
    recode: { ...file.choices.recode, ...recode },
    layout: columns ? { ...base, columns: { ...base.columns, ...columns } } : base,
  });
}

const remedies = (offered) =>
  offered.length > 0 &&
  make(
    "p",
    { className: "row" },
    ...offered.map(({ label, choices }) => button(label, () => follow(choices))),
  );

function select(label, options, value, onChoice) {
  const list = make("select", { id: `choice ${label}`, onchange: () => onChoice(list.value) });
  const entries = Object.entries(options).sort(([a], [b]) => Boolean(a) - Boolean(b));
  if (value && !(value in options)) entries.push([value, value]);
  list.append(...entries.map(([key, text]) => make("option", { value: key }, text)));
  list.value = value ?? "";
  return make("label", {}, `${label} `, list);
}

const choice = (label, name, options) =>
  select(label, options, file.choices[name], (value) => change({ [name]: value || null }));

function input(id, value, onValue, properties) {
  const onchange = ({ target }) => onValue(target.value.trim());
  return make("input", {
    id,
    value: value ?? "",
    onchange,
    dir: "auto",
    autocomplete: "off",
    ...properties,
  });
}

function tick(label, name) {
  const box = make("input", { type: "checkbox", id: name, checked: file.choices[name] });
  box.onchange = () => change({ [name]: box.checked });
  return make("label", {}, box, ` ${label}`);
}

// A field for names as in `text=Words, speaker=Name`.
function pairs(label, given, onPairs, placeholder) {
  const value = Object.entries(given ?? {})
    .map((pair) => pair.join("="))
    .join(", ");
  const parsed = (typed) =>
    [...typed.matchAll(/([^,=]+)=([^,]*)/g)].map(([, key, name]) => [key.trim(), name.trim()]);
  const onValue = (typed) => onPairs(Object.fromEntries(parsed(typed)));
  return make(
    "label",
    {},
    `${label} `,
    input(`pairs ${label}`, value, onValue, { placeholder, size: placeholder.length + 2 }),
  );
}

function controls() {
  const { choices } = file;
  if (file.is_recording) {
    const voices = { "": "By channel" };
    for (let count = 1; count <= 20; count++) voices[count] = count;
    const onLanguage = (language) => change({ language: language || null });
    const language = input("language", choices.language, onLanguage, {
      placeholder: "such as en or de",
      size: 14,
    });
    return [choice("Speakers", "speakers", voices), make("label", {}, "Language ", language)];
  }
  const uses = { "": "Transcript", yes: "Codebook", table: "Groups and outcomes of calls" };
  const used = choices.is_codebook ? "yes" : file.is_table ? "table" : "";
  const formats = { ...AUTOMATIC, ...Object.fromEntries(page.study.formats.map((n) => [n, n])) };
  const always = [
    select("Use as", uses, used, (use) =>
      change({
        is_codebook: use === "yes",
        is_table: use === "table" || (use || file.is_table ? false : null),
      }),
    ),
    choice("Encoding", "encoding", ENCODINGS),
  ];
  if (used) return always;
  const { remembered } = page.study;
  const layouts = Object.keys(remembered).map((name) => [name, `As for ${name}`]);
  const own = { "": Object.keys(choices.layout).length ? "Your own" : "Automatic" };
  const reuse = (name) => {
    earlier.push(choices);
    send(remembered[name]);
  };
  const { kind } = file.preview ?? {};
  const withLayout = (changes) => change({ layout: { ...choices.layout, ...changes } });
  const template = input(
    "template",
    choices.layout.template?.[0],
    (typed) => withLayout({ template: typed ? [typed] : [] }),
    { placeholder: "[{time}] {speaker}: {text}", size: 26 },
  );
  return [
    ...always,
    layouts.length && select("Layout", { ...own, ...Object.fromEntries(layouts) }, "", reuse),
    choice("Format", "format", formats),
    kind === "lines" && make("label", {}, "Template ", template),
    kind !== "lines" &&
      pairs(
        "Columns",
        choices.layout.columns,
        (columns) => withLayout({ columns }),
        "text=Words, speaker=Name",
      ),
    ...(kind === "lines"
      ? []
      : [
          choice("Codes of a segment", "takes", TAKES),
          choice("Empty cells", "blanks", BLANKS),
          pairs("New names of labels", choices.recode, (recode) => change({ recode }), "old=new"),
        ]),
    tick("Keep each row or cue as one segment", "given_segments"),
  ].filter(Boolean);
}

function speakers() {
  const field = (part, name, value, properties) =>
    input(
      `${part} ${name}`,
      value,
      (typed) => change({ [part]: { ...file.choices[part], [name]: typed } }),
      properties,
    );
  const rows = file.voices.map(({ name, turns, role }) => {
    const roleField = field("roles", name, role, { ariaLabel: `Role of ${name}` });
    roleField.setAttribute("list", "roles");
    const { names } = file.choices;
    const given = Object.hasOwn(names, name) ? names[name] : "";
    const properties = { ariaLabel: `Name of ${name}`, placeholder: name };
    return [name, turns.toLocaleString("en"), field("names", name, given, properties), roleField];
  });
  const roles = new Set([...page.study.roles, ...file.voices.map(({ role }) => role ?? "")]);
  byId("roles").replaceChildren(
    ...[...roles].filter(Boolean).map((value) => make("option", { value })),
  );
  const more = file.all_voices - file.voices.length;
  return make(
    "div",
    {},
    make("h4", {}, "Speakers"),
    make("p", { className: "quiet" }, "Counts are by role, such as therapist or client."),
    make("div", { className: "short" }, table(["In the file", "Turns", "Name", "Role"], rows)),
    more > 0 &&
      make("p", { className: "problem" }, `There are ${more} more. Are these really speakers?`),
  );
}

function labels() {
  const more = file.all_labels - file.found_labels.length;
  const found = file.found_labels.map(
    ([label, count]) => `${label} (${count.toLocaleString("en")})`,
  );
  const whose = file.coders.length
    ? `The coders are ${file.coders.join(", ")}.`
    : `A person's labels become those of ${page.study.coder}.`;
  const drafts = file.drafts ? ` Those of ${counted(file.drafts, "turn")} are drafts.` : "";
  return make(
    "div",
    {},
    make("h4", {}, "Labels"),
    make("p", { className: "quiet" }, found.length ? whose + drafts : "None were found."),
    make(
      "p",
      { dir: "auto", className: "short" },
      found.join(", "),
      more > 0 && ` and ${more} more`,
    ),
  );
}

function turns() {
  const hasCalls = new Set(file.first_turns.map(({ call }) => call)).size > 1;
  const items = file.first_turns.map(({ call, speaker, role, time, text, labels: found }, n) =>
    make(
      "li",
      {},
      hasCalls &&
        call !== file.first_turns[n - 1]?.call &&
        make("h5", { dir: "auto" }, `Call ${call}`),
      make("bdi", { className: "who" }, speaker),
      make(
        "small",
        {},
        role && role !== speaker ? ` ${role}` : "",
        time === null ? "" : ` at ${time} s`,
      ),
      make("div", { dir: directionOf(text) }, text),
      found.length > 0 && make("small", { className: "found", dir: "auto" }, found.join(" · ")),
    ),
  );
  const title = file.error ? "What could be read" : "The reading";
  const list = make(
    "ol",
    { id: "first-turns", className: "pane", tabIndex: 0, ariaLabel: title },
    ...items,
  );
  return make("div", {}, make("h4", {}, title), list);
}

function notes() {
  const leftOut = file.left_out.map(({ what, count, places }) =>
    make(
      "li",
      {},
      `Left out: ${what} (${places.join(", ")}${count > places.length ? ` and ${count - places.length} more` : ""})`,
    ),
  );
  const said = file.notes.map((note) => make("li", {}, note.text, remedies(note.remedies)));
  return (
    said.length + leftOut.length > 0 && make("ul", { className: "notes" }, ...said, ...leftOut)
  );
}

function actions() {
  const ending = ({ name }) => name.slice(name.lastIndexOf(".")).toLowerCase();
  const isAlike = (other) =>
    file.is_recording
      ? other.is_recording
      : ending(other) === ending(file) && !other.is_codebook && !other.is_table;
  const alike =
    file.is_codebook || file.is_table ? [] : page.files.filter(isAlike).map(({ name }) => name);
  const kind = file.is_recording ? "recordings" : `${ending(file)} files`;
  return make(
    "p",
    { className: "row" },
    button("Undo", () => send(earlier.pop()), { id: "undo-reading", disabled: !earlier.length }),
    button(
      "Start again",
      () => {
        earlier.push(file.choices);
        send({ is_codebook: file.is_codebook });
      },
      { id: "start-again" },
    ),
    alike.length > 1 &&
      button(`Use these choices for all ${alike.length} ${kind}`, () => send(file.choices, alike), {
        id: "for-all",
      }),
  );
}

function draw() {
  const { preview } = file;
  const setLayout = (layout) => change({ layout });
  const original =
    (preview?.kind === "lines" && linesOf(preview, setLayout)) ||
    (preview?.kind === "table" && columnsOf(preview, file.choices, change));
  const codes = file.codebook.map((code) => [
    code.dimension,
    code.code,
    code.definition,
    code.roles.join(", "),
  ]);
  const section = byId("file");
  const isSame = section.dataset.name === file.name;
  const focused = section.contains(document.activeElement) ? document.activeElement : null;
  const scrolled = [...section.querySelectorAll(".pane")].map((pane) => [
    pane.id,
    pane.scrollTop,
    pane.scrollLeft,
  ]);
  const parts = [
    make(
      "h3",
      { id: "file-name", tabIndex: -1 },
      make("bdi", {}, file.name),
      make("small", {}, file.description && ` read as ${file.description}`),
    ),
    file.error && make("p", { className: "problem", role: "alert" }, file.error),
    file.state !== "sound" && file.reason && make("p", {}, file.reason),
    (file.state === "repeated" || file.choices.is_no_copy) &&
      make("p", {}, tick("It is another call, so add it all the same", "is_no_copy")),
    remedies(file.remedies),
    notes(),
    make("div", { className: "row controls" }, ...controls()),
    codes.length > 0 &&
      make(
        "div",
        { className: "pane", id: "codes", tabIndex: 0 },
        table(["Dimension", "Code", "Definition", "Roles"], codes),
      ),
    (original || file.first_turns.length > 0) &&
      make("div", { className: "sides" }, original, turns()),
    file.voices.length > 0 && make("div", { className: "sides" }, speakers(), labels()),
    actions(),
  ];
  // The user may be typing in the next field by now, so that field stays as it is.
  const typing =
    isSame && focused?.matches("input:not([type=checkbox], [readonly])") ? focused : null;
  const typed = typing && {
    value: typing.value,
    onchange: typing.onchange,
    at: typing.selectionStart,
  };
  if (typing) typing.onchange = null;
  section.replaceChildren(...parts.filter(Boolean));
  Object.assign(section, { hidden: false, ariaBusy: false }).dataset.name = file.name;
  if (!isSame) return;
  for (const [id, top, left] of scrolled) byId(id)?.scrollTo(left, top);
  const again = focused && (byId(focused.id) ?? byId(focused.dataset.back) ?? byId("file-name"));
  again?.focus({ preventScroll: true });
  if (typed && again.id === typing.id && again.value !== typed.value) {
    again.value = typed.value;
    again.setSelectionRange(typed.at, typed.at);
    again.onblur = () =>
      again.isConnected && again.value === typed.value && typed.onchange({ target: again });
  }
}
