// Lists the study's speakers and calls. It gives roles, and removes wrongly added calls.

import { ask, byId, counted, make, say } from "./dom.js";
import { get, post } from "./server.js";
import { attempt, sentence, table } from "./start-frame.js";
import { page } from "./start-state.js";

let listed = [];
let asked = 0;

async function showSpeakers() {
  const rows = (await get("start/speakers")).map(({ name, calls, roles }) => {
    const placeholder = roles.length > 1 ? roles.map((role) => role || "none").join(" or ") : "";
    const field = make("input", { value: placeholder ? "" : roles[0], placeholder, dir: "auto" });
    field.ariaLabel = `Role of ${name} in all calls`;
    field.onchange = async () => {
      try {
        await post("start/role", { speaker: name, role: field.value });
        byId("role-state").textContent = `${name} is ${field.value} in ${counted(calls, "call")}.`;
      } catch (error) {
        byId("role-state").textContent = sentence(error.message);
      }
    };
    return [name, calls.toLocaleString("en"), field];
  });
  byId("speakers").replaceChildren(table(["Speaker", "Calls", "Role"], rows));
}

async function showCalls() {
  const mine = ++asked;
  const { total, latest } = await get("start/calls", { part: byId("call-search").value });
  if (mine !== asked) return;
  listed = latest.map((call) => ({ ...call, box: make("input", { type: "checkbox" }) }));
  const rows = listed.map(({ box, name, turns, has_labels: hasLabels, has_sound: hasSound }) => [
    make("label", {}, box, " ", make("bdi", {}, name)),
    turns.toLocaleString("en"),
    hasLabels ? "yes" : "",
    hasSound ? "yes" : "",
  ]);
  byId("study-calls").replaceChildren(table(["Call", "Turns", "Labels", "Recording"], rows));
  byId("calls-found").textContent =
    total > latest.length ? `The latest ${latest.length} of ${counted(total, "call")}` : "";
}

export async function showContents() {
  byId("contents").hidden = !page.study.calls;
  if (byId("speakers-part").open) await showSpeakers();
  if (byId("calls-part").open) await showCalls();
}

async function removeTicked() {
  const ticked = listed.filter(({ box }) => box.checked);
  if (!ticked.length) return say("First tick the calls to remove.");
  const labelled = ticked.filter((call) => call.has_labels).length;
  const loss = labelled ? `All coders' labels of ${counted(labelled, "call")} are deleted. ` : "";
  const warning = make(
    "p",
    {},
    `${loss}A recording that was copied here is deleted too. This can't be undone.`,
  );
  const remove = () => post("start/remove", { calls: ticked.map(({ id }) => id) });
  if (!(await ask(`Remove ${counted(ticked.length, "call")}?`, [warning], "Remove", remove)))
    return;
  byId("added").replaceChildren();
  await page.refreshStudy();
  await page.refresh();
}

byId("speakers-part").ontoggle = ({ target }) => target.open && attempt(showSpeakers);
byId("calls-part").ontoggle = ({ target }) => target.open && attempt(showCalls);
byId("call-search").oninput = () => attempt(showCalls);
byId("remove-calls").onclick = () => attempt(removeTicked);
byId("tick-all").onclick = () => {
  for (const { box } of listed) box.checked = true;
};
