// Sorts and filters tables, chooses their columns, and exports them as they then stand.
// A `.table` element holds one table with its controls. Cells carry their values in data attributes.
"use strict";

const valuesOf = (cell) => JSON.parse(cell.dataset.values);
const textOf = (cell) => cell.dataset.text ?? cell.textContent;

function fillCell(cell, text, values, ...content) {
  Object.assign(cell.dataset, { text, values: JSON.stringify(values) });
  cell.replaceChildren(...content.length ? content : [text]);
  return cell;
}

function asShown(card) {
  const table = card.querySelector("table");
  const shown = (elements) => [...elements].filter((element) => !element.hidden);
  const columns = shown(table.tHead.rows[0].cells).map((heading) => ({
    name: heading.textContent,
    headings: heading.dataset.headings ? JSON.parse(heading.dataset.headings) : [heading.textContent],
    isText: heading.classList.contains("left"),
  }));
  const rows = shown(table.tBodies[0].rows)
    .map((row) => shown(row.cells).map((cell) => ({ text: textOf(cell), values: valuesOf(cell) })));
  return { title: card.dataset.title, caption: card.querySelector(".caption").textContent, columns, rows };
}

function sortRows(table) {
  const heading = table.querySelector("[aria-sort]");
  if (!heading) return;
  const sign = heading.ariaSort === "ascending" ? 1 : -1;
  const keyed = [...table.tBodies[0].rows].map((row) => [valuesOf(row.cells[heading.cellIndex])[0] ?? null, row]);
  keyed.sort(([a], [b]) => {
    if (a === null || b === null) return (a === null) - (b === null);
    if (typeof a === "number" && typeof b === "number") return sign * (a - b);
    return sign * String(a).localeCompare(String(b), "en", { numeric: true });
  });
  for (const [, row] of keyed) table.tBodies[0].append(row);
}

// Brings the rows, the columns, their meanings and any open export in line with the controls.
function refresh(card) {
  const table = card.querySelector("table");
  const query = card.querySelector(".filter")?.value.trim().toLowerCase() ?? "";
  sortRows(table);
  for (const row of table.tBodies[0].rows) {
    const names = all(row, "th, .left:not(.verdict)").map(textOf).join(" ");
    row.hidden = "dismissed" in row.dataset || !names.toLowerCase().includes(query);
  }
  const boxes = all(card, "[data-column]");
  for (const { checked, dataset: { column } } of boxes) {
    for (const row of table.rows) row.cells[column].hidden = !checked;
    card.querySelector(`[data-explains="${column}"]`)?.toggleAttribute("hidden", !checked);
  }
  for (const group of all(card, "[data-shows]")) {
    group.checked = boxes.every((box) => box.checked || box.dataset.group !== group.dataset.shows);
  }
  const format = card.querySelector("[data-format][aria-pressed=true]")?.dataset.format;
  const bar = card.querySelector(".exports");
  if (format) offer(bar, TABLE_FORMATS[format](asShown(card)), card.dataset.title, format);
  else bar.querySelector(".offer").replaceChildren();
}

for (const card of all(document, ".table")) {
  const [headings, formats, boxes] = ["thead th", "[data-format]", "[data-column]"].map((selector) => all(card, selector));
  for (const heading of headings) {
    heading.tabIndex = 0;
    heading.onkeydown = (event) => event.key === "Enter" && heading.click();
    heading.onclick = () => {
      const order = heading.ariaSort === "ascending" ? "descending" : "ascending";
      for (const other of headings) other.ariaSort = other === heading ? order : null;
      refresh(card);
    };
  }
  for (const button of formats) {
    button.onclick = () => {
      for (const other of formats) other.ariaPressed = other === button && other.ariaPressed !== "true";
      refresh(card);
    };
  }
  for (const group of all(card, "[data-shows]")) {
    group.oninput = () => {
      for (const box of boxes) if (box.dataset.group === group.dataset.shows) box.checked = group.checked;
      refresh(card);
    };
  }
  for (const input of [...boxes, ...all(card, ".filter")]) input.oninput = () => refresh(card);
}
