// The view in which the codebook is edited, imported and exported.

import { run } from "./commands.js";
import { ask, button, byId, counted, field, fillSelect, make, say } from "./dom.js";
import { TAKES } from "./inspector.js";
import { keyLabel } from "./keys.js";
import { refreshCall } from "./moving.js";
import { explain } from "./picker.js";
import { download, get, post } from "./server.js";
import { actOf, dimensionOf, onChange, refreshStatus, scheme, state } from "./state.js";

const BLANK = { name: "", title: "", definition: "", examples: [], roles: [], parent: "", key: "" };
const LARGEST_FILE = 2_500_000; // As text, it must fit into one request.
const FORMATS = {
  xlsx: "Excel",
  csv: "CSV",
  yaml: "YAML",
  qdc: "REFI-QDA, for MAXQDA, NVivo and ATLAS.ti",
};

const noun = () => (scheme.isSimple ? "act" : "code");
const lines = (text) => text.split("\n").filter((line) => line.trim());
const line = (name, value, properties) =>
  make("input", { name, value, dir: "auto", maxLength: 200, ...properties });
const area = (name, value, properties) =>
  make("textarea", { name, value, dir: "auto", rows: 3, ...properties });
const box = (label, properties) =>
  make("label", {}, make("input", { type: "checkbox", ...properties }), ` ${label}`);

function select(name, options, chosen) {
  const element = make("select", { name, required: true });
  fillSelect(element, options);
  return Object.assign(element, chosen ? { value: chosen } : {});
}

// Saves only the fields that the coder has changed, and never over a value that they haven't seen.
// `current` looks up the act or the dimension, whose new values a refusal has then shown.
function saver(name, original, current) {
  let seen = original;
  return async (values) => {
    const isChanged = ([key, value]) => !original.id || String(value) !== String(original[key]);
    const change = Object.fromEntries(Object.entries(values).filter(isChanged));
    const replaced = Object.fromEntries(Object.keys(change).map((key) => [key, seen[key]]));
    try {
      return await post(name, { change: { ...change, id: original.id, seen: replaced } });
    } catch (error) {
      if (error.isConflict) {
        await refreshStatus();
        seen = current(original.id) ?? seen;
      }
      throw error;
    }
  };
}

function editAct(act = BLANK) {
  const roles = [...new Set([...state.about.roles, ...act.roles])];
  const role = (value) => box(value, { name: "roles", value, checked: act.roles.includes(value) });
  const dimensions = scheme.dimensions.map(({ id, name }) => [id, name]);
  const further = [
    field("Examples, one on each line", area("examples", act.examples.join("\n"))),
    make(
      "div",
      { className: "columns" },
      field("Long name", line("title", act.title, { maxLength: 1000 })),
      field("Counts towards", line("parent", act.parent)),
      field("Key", line("key", act.key)),
    ),
  ];
  const fields = [
    field("Name", line("name", act.name, { required: true })),
    dimensions.length > 1 && field("Dimension", select("dimension", dimensions, act.dimension)),
    field("Definition", area("definition", act.definition, { maxLength: 50_000 })),
    (roles.length > 1 || act.roles.length > 0) &&
      make("p", { className: "row" }, "Only for", ...roles.map(role)),
    ...(scheme.isSimple ? [make("details", {}, make("summary", {}, "More"), ...further)] : further),
  ];
  const save = saver("act", act, actOf);
  return ask(act.id ? act.name : `A new ${noun()}`, fields, "Save", (values) => {
    const lists = { roles: values.getAll("roles"), examples: lines(values.get("examples")) };
    return save({ ...Object.fromEntries(values), ...lists });
  });
}

function editDimension(dimension = {}, takes = dimension.takes ?? "one") {
  const { id, name = "" } = dimension;
  const save = saver("dimension", dimension, dimensionOf);
  const kinds = Object.entries(TAKES).map(([value, words]) => [value, `${words} of its codes`]);
  const note =
    "Segments that you have checked keep their codes, and are not yet coded in this dimension.";
  const fields = [
    field("Name", line("name", name, { required: true })),
    field("A segment has", select("takes", kinds, takes)),
    field(
      `${id ? "Further codes" : "Its codes"}, one on each line`,
      area("codes", "", { required: !id }),
    ),
    !id && make("p", { className: "quiet" }, note),
  ];
  return ask(id ? name : "A new dimension", fields, "Save", (values) =>
    save({ ...Object.fromEntries(values), codes: lines(values.get("codes")) }),
  );
}

function mergeAct(act) {
  const others = dimensionOf(act.dimension).acts.filter(({ id }) => id !== act.id);
  const into = select(
    "into",
    others.map(({ id, name }) => [id, name]),
  );
  const warning = `All coders' segments with this ${noun()} get the other one. You can undo this until one of their turns is edited.`;
  return ask(
    `Merge ${act.name}`,
    [field("Into", into), make("p", {}, warning)],
    "Merge",
    (values) => post("merge", { act: act.id, into: Number(values.get("into")) }),
  );
}

async function removeUnused() {
  await refreshStatus();
  const names = (await get("spare")).map((id) => actOf(id)?.name);
  const staying = `Any that are used on a checked segment are kept, as are any that a person has described here or in a codebook.`;
  if (!names.length) return say(`No ${noun()} can go. ${staying}`);
  const fields = [
    make("p", {}, `This removes ${counted(names.length, noun())}, and the drafts with them:`),
    make("p", { className: "entries", dir: "auto" }, names.join(", ")),
    make("p", { className: "quiet" }, staying),
  ];
  return ask(`Remove all unused ${noun()}s`, fields, "Remove", () => post("remove", {}));
}

function importCodebook() {
  const accept = ".csv,.tsv,.txt,.xlsx,.xlsm,.yaml,.yml,.json,.qdc,.qdpx";
  const fields = [
    field(
      "A codebook in Excel, CSV, YAML or REFI-QDA",
      make("input", { type: "file", name: "file", accept, required: true }),
    ),
    make(
      "p",
      {},
      "Its new codes are added, and your existing codes get its definitions and rules. No label is lost.",
    ),
    box("Also remove the codes that it doesn't list", { name: "removes" }),
  ];
  return ask("Import a codebook", fields, "Import", async (values) => {
    const file = values.get("file");
    if (file.size > LARGEST_FILE)
      throw new Error("This file is too large for a codebook. Save the codes alone.");
    const bytes = new Uint8Array(await file.arrayBuffer());
    const content = btoa(Array.from(bytes, (byte) => String.fromCharCode(byte)).join(""));
    const { summary } = await post("codebook", {
      name: file.name,
      content,
      removes_others: values.has("removes"),
    });
    say(summary);
  });
}

const exportCodebook = () =>
  ask(
    "Export the codebook",
    [field("Format", select("format", Object.entries(FORMATS)))],
    "Download",
    (values) => download("codebook", { format: values.get("format") }),
  );

const changing = (change) => () =>
  run(async () => {
    await change();
    await refreshStatus();
    await refreshCall(true);
    await showScheme();
  });

function actRow(act, uses) {
  const hints = [act.title, act.parent && `counts towards ${act.parent}`].filter(Boolean);
  return make(
    "tr",
    {},
    make(
      "th",
      { dir: "auto" },
      act.name,
      act.fixed_key && keyLabel(act.fixed_key),
      hints.length > 0 && make("small", {}, hints.join(" · ")),
    ),
    make("td", { dir: "auto" }, act.definition),
    make("td", {}, act.roles.join(", ") || "all"),
    make("td", { className: "number" }, (uses[act.id] ?? 0).toLocaleString("en")),
    make(
      "td",
      { className: "actions" },
      button("Examples", () => run(() => explain(act))),
      button(
        "Edit",
        changing(() => editAct(act)),
      ),
      button(
        "Merge",
        changing(() => mergeAct(act)),
      ),
      button(
        "Remove",
        changing(() => post("remove", { act: act.id })),
        { disabled: act.id in uses },
      ),
    ),
  );
}

function dimensionRow(dimension) {
  const { name, takes, acts } = dimension;
  return make(
    "tr",
    { className: "dimension" },
    make(
      "th",
      { colSpan: 4 },
      make("bdi", {}, name),
      make("small", {}, `A segment has ${TAKES[takes]} of ${counted(acts.length, "code")}.`),
    ),
    make(
      "td",
      { className: "actions" },
      button(
        "Edit the dimension",
        changing(() => editDimension(dimension)),
      ),
    ),
  );
}

let drawnRevision;

async function drawScheme() {
  drawnRevision = scheme.revision;
  const [uses, step] = await Promise.all([get("uses"), get("undo")]);
  Object.assign(byId("undo-scheme"), {
    disabled: !step,
    textContent: step ? `Undo ${step.what}` : "Nothing to undo",
    onclick: changing(() => post("undo", { step: step.id })),
  });
  const rows = (dimension) => [
    ...(scheme.isSimple ? [] : [dimensionRow(dimension)]),
    ...dimension.acts.map((act) => actRow(act, uses)),
  ];
  byId("acts").replaceChildren(...scheme.dimensions.flatMap(rows));
  byId("several").hidden = !(scheme.isSimple && scheme.acts.size);
}

export async function showScheme() {
  await drawScheme();
  byId("add-act").focus({ preventScroll: true });
}

// Another tab's changes show too.
onChange(() => {
  if (state.view === "scheme" && drawnRevision && drawnRevision !== scheme.revision)
    drawScheme().catch((error) => say(error.message));
});

byId("add-act").onclick = changing(() => editAct());
byId("remove-unused").onclick = changing(removeUnused);
byId("add-dimension").onclick = changing(() => editDimension());
byId("several").onclick = changing(() => editDimension(scheme.dimensions[0], "several"));
byId("import-codebook").onclick = changing(importCodebook);
byId("export-codebook").onclick = () => run(exportCodebook);
