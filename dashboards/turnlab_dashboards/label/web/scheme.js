// The view in which acts are added, described, merged and removed.

import { run } from "./commands.js";
import { ask, button, byId, field, fillSelect, make } from "./dom.js";
import { openCall } from "./moving.js";
import { explain } from "./picker.js";
import { get, post } from "./server.js";
import { refreshStatus, state } from "./state.js";

function editAct(act = { name: "", definition: "", roles: [] }) {
  const role = (value) =>
    make(
      "label",
      {},
      make("input", { type: "checkbox", name: "roles", value, checked: act.roles.includes(value) }),
      ` ${value}`,
    );
  const fields = [
    field(
      "Name",
      make("input", { name: "name", value: act.name, dir: "auto", required: true, maxLength: 200 }),
    ),
    field(
      "Definition",
      make("textarea", {
        name: "definition",
        value: act.definition,
        dir: "auto",
        rows: 3,
        maxLength: 5000,
      }),
    ),
    state.about.roles.length > 1 &&
      make("p", { className: "row" }, "Only for", ...state.about.roles.map(role)),
  ];
  return ask(act.id ? act.name : "A new act", fields, "Save", (values) =>
    post("act", {
      change: { ...Object.fromEntries(values), id: act.id, roles: values.getAll("roles") },
    }),
  );
}

function mergeAct(act) {
  const select = make("select", { name: "into", required: true });
  fillSelect(
    select,
    state.status.acts.filter(({ id }) => id !== act.id).map(({ id, name }) => [id, name]),
  );
  const warning = make(
    "p",
    {},
    "All coders' segments with this act get the other one. This can't be undone.",
  );
  return ask(`Merge ${act.name}`, [field("Into", select), warning], "Merge", (values) =>
    post("merge", { act: act.id, into: Number(values.get("into")) }),
  );
}

function removeUnused() {
  const text =
    "Acts that no checked segment has will go, with their drafts. Use this to start a scheme of your own.";
  return ask("Remove all unused acts", [make("p", {}, text)], "Remove", () => post("remove", {}));
}

const changing = (change) => () =>
  run(async () => {
    await change();
    await refreshStatus();
    await openCall(state.call.id);
    await showScheme();
  });

export async function showScheme() {
  const uses = await get("uses");
  const row = (act) =>
    make(
      "tr",
      {},
      make("th", { dir: "auto" }, act.name),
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
  byId("acts").replaceChildren(...state.status.acts.map(row));
  byId("add-act").focus({ preventScroll: true });
}

byId("add-act").onclick = changing(() => editAct());
byId("remove-unused").onclick = changing(removeUnused);
