// Scores by label, the confusion matrix and the dialogue browser. Users' text becomes text nodes.
"use strict";

const MOST_LISTED = 200;

function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

const forPlotly = (text) => make("i", {}, text).innerHTML;
const same = (one, other) => JSON.stringify(one) === JSON.stringify(other);
const answer = (turn, system) => turn.given[system] || turn.wanted;

function showLabels(pane, scoresA, scoresB) {
  const f1OfB = new Map(scoresB.rows.map((row) => [row[0], row[4]]));
  pane.querySelector("tbody").replaceChildren(...scoresA.rows.map(([name, count, ...scores]) =>
    make("tr", {}, make("th", {}, name), make("td", {}, count),
      ...[...scores, f1OfB.get(name)].map((score) => make("td", {}, score?.toFixed(1) ?? "")))));
  filterRows(pane.querySelector(".filter"));
  const { rows, columns, counts } = scoresA.matrix;
  const shares = counts.map((row) => row.map((n) => 100 * n / (row.reduce((sum, count) => sum + count) || 1)));
  draw(pane.querySelector(".matrix"), [{
    type: "heatmap", x: columns.map(forPlotly), y: rows.map(forPlotly), z: shares, customdata: counts,
    zmin: 0, zmax: 100, xgap: 1, ygap: 1, colorscale: [[0, "#f7f9fb"], [0.15, "#b5d6ea"], [1, "#004d7a"]],
    colorbar: { ticksuffix: "%", thickness: 10, outlinewidth: 0 },
    hovertemplate: "%{y} as %{x}: %{customdata}, or %{z:.0f}% of the row<extra></extra>",
  }], {
    xaxis: { title: { text: "model A" }, type: "category", dtick: 1, showgrid: false, tickangle: -50 },
    yaxis: { title: { text: "reference" }, type: "category", dtick: 1, showgrid: false, autorange: "reversed" },
  });
}

// A row for each stretch between boundaries that the reference and both models share.
function alignedSegments(sides) {
  const ends = sides[0].map((segment) => segment[2]).filter((end) => sides.every((side) => side.some((other) => other[2] === end)));
  return [...ends, Infinity]
    .map((end, n) => sides.map((side) => side.filter((other) => other[2] <= end && other[2] > (ends[n - 1] ?? 0))))
    .filter((row) => row.some((side) => side.length));
}

function cell(task, turn, items, wanted) {
  const letters = [...turn.text]; // Offsets count characters, and JavaScript's strings don't.
  const lines = items.map((item) => {
    const mark = wanted.some((expected) => same(expected, item)) ? "" : " wrong";
    if (task === "response") return make("div", { className: mark && "worse" }, item[0]);
    if (task === "concepts") return make("div", {}, make("span", { className: "chip" + mark }, item[1] ? item.join(" = ") : item[0]));
    return make("div", {}, letters.slice(item[1], item[2]).join(""), " ", make("span", { className: "chip" + mark }, item[0]));
  });
  const lacking = task === "concepts" ? wanted.filter(([name]) => !items.some((item) => item[0] === name)) : [];
  return make("td", {}, ...lines, ...lacking.map(([name]) => make("div", {}, make("span", { className: "chip wrong" }, `no ${name}`))));
}

function* turnRows(task, turn, a, b, onlyWrong) {
  const sides = turn.wanted && [turn.wanted, answer(turn, a), answer(turn, b)];
  const isWrong = (row) => row.some((side) => !same([...side].sort(), [...row[0]].sort()));
  if (onlyWrong && !(sides && isWrong(sides))) return;
  let who = turn.who;
  if (task !== "acts" || !sides) {
    const heard = "heard" in turn ? [make("div", { className: "heard" }, `heard as: ${turn.heard || "nothing"}`)] : [];
    yield make("tr", { className: "said" }, make("th", {}, who), make("td", { colSpan: 3 }, turn.text, ...heard));
    who = "";
  }
  for (const row of !sides ? [] : task === "acts" ? alignedSegments(sides) : [sides]) {
    if (onlyWrong && !isWrong(row)) continue;
    yield make("tr", {}, make("th", {}, who), ...row.map((items) => cell(task, turn, items, row[0])));
    who = "";
  }
}

function matches(dialogue, a, b, query) {
  const items = (turn) => turn.wanted ? [turn.wanted, answer(turn, a), answer(turn, b)].flat(2) : [];
  const texts = dialogue.turns.flatMap((turn) => [turn.text, turn.heard, ...items(turn)]);
  return [dialogue.id, ...texts].some((text) => typeof text === "string" && text.toLowerCase().includes(query));
}

function showDialogues(pane, board, a, b) {
  const query = pane.querySelector("[name=search]").value.trim().toLowerCase();
  const onlyWrong = pane.querySelector("[name=wrong]");
  const rate = (dialogue) => dialogue.errors[a] / Math.max(dialogue.size, 1);
  const found = board.dialogues.filter((dialogue) => !query || matches(dialogue, a, b, query))
    .sort((one, other) => rate(other) - rate(one) || other.errors[a] - one.errors[a]);
  const held = board.dialogues.length;
  pane.querySelector(".count").textContent = (query ? `${found.length} found in ` : "")
    + (held < board.total ? `the worst ${held} of ${board.total}` : `all ${held}`)
    + (found.length > MOST_LISTED ? `; the first ${MOST_LISTED} are listed` : "");
  const body = pane.querySelector("tbody");
  const buttons = found.slice(0, MOST_LISTED).map((dialogue) => make("button", {
    title: dialogue.id,
    onclick() {
      for (const button of buttons) button.ariaCurrent = button === this;
      body.replaceChildren(...dialogue.turns.flatMap((turn) => [...turnRows(board.task, turn, a, b, onlyWrong.checked)]));
      body.closest(".scroll").scrollTop = 0;
      onlyWrong.onchange = () => this.click();
    },
  }, dialogue.id, make("small", {}, `errors in ${dialogue.size}: A ${dialogue.errors[a]}, B ${dialogue.errors[b]}`)));
  pane.querySelector("ol").replaceChildren(...buttons.map((button) => make("li", {}, button)));
  body.replaceChildren();
  onlyWrong.onchange = null;
  buttons[0]?.click();
}

function nameActs(board) {
  const names = new Map(Object.entries(board.act_names));
  const named = (act) => names.get(act) ?? act;
  const turns = board.dialogues.flatMap((dialogue) => dialogue.turns).filter((turn) => turn.wanted);
  const segments = turns.flatMap((turn) => [turn.wanted, ...turn.given.filter(Boolean)].flat());
  for (const item of [...segments, ...board.labels.flatMap((scores) => scores.rows)]) item[0] = named(item[0]);
  for (const { matrix } of board.labels) [matrix.rows, matrix.columns] = [matrix.rows.map(named), matrix.columns.map(named)];
}

for (const card of document.querySelectorAll(".errors")) {
  const boards = JSON.parse(card.querySelector("script").textContent);
  boards.forEach(nameActs);
  const [test, a, b] = card.querySelectorAll("select");
  const [labels, browser] = [".labels", ".browser"].map((name) => card.querySelector(name));
  const offer = (select, names) => select.replaceChildren(...names.map((name) => new Option(name)));
  const browse = () => showDialogues(browser, boards[test.selectedIndex], a.selectedIndex, b.selectedIndex);
  const show = () => {
    const board = boards[test.selectedIndex];
    labels.hidden = !board.labels.length;
    browser.hidden = !board.dialogues.length;
    if (!labels.hidden) showLabels(labels, board.labels[a.selectedIndex], board.labels[b.selectedIndex]);
    browse();
  };
  test.onchange = () => {
    const { systems, baseline } = boards[test.selectedIndex];
    for (const select of [a, b]) offer(select, systems);
    b.selectedIndex = baseline || systems.length - 1;
    show();
  };
  a.onchange = b.onchange = show;
  browser.querySelector("[name=search]").oninput = browse;
  offer(test, boards.map((board) => board.title));
  test.onchange();
}
