// Sorts and searches the annotator table, and opens a row's confusion matrix.
// Users' text reaches the page only through textContent.
"use strict";

const table = document.getElementById("annotator-table");
const body = table.tBodies[0];
const rows = [...body.rows];
const headings = [...table.tHead.rows[0].cells];
const grids = JSON.parse(document.getElementById("grids")?.textContent ?? "[]");
const collator = new Intl.Collator(undefined, { numeric: true });

function add(parent, tag, text = "", className = "") {
  return parent.appendChild(
    Object.assign(document.createElement(tag), { textContent: text, className }),
  );
}

function drawGrid(parent, grid) {
  const upright = grid.classes.some((name) => name.length > 4);
  const drawn = add(add(parent, "div", "", "scroll"), "table", "", upright ? "grid upright" : "grid");
  const top = drawn.insertRow();
  top.insertCell();
  for (const name of grid.classes) {
    add(Object.assign(add(top, "th"), { scope: "col" }), "span", name);
  }
  grid.rows.forEach((shares, down) => {
    if (!shares) return;
    const line = drawn.insertRow();
    add(line, "th", grid.classes[down]).scope = "row";
    shares.forEach((share, across) => {
      const kind = (across === down ? "hit" : "miss") + (share > 60 ? " dark" : "");
      add(line, "td", share || "", kind).style.setProperty("--share", share / 100);
    });
    add(line, "td", `of ${grid.totals[down].toLocaleString("en")}`, "soft");
  });
}

function closeDetails() {
  body.querySelector(".detail")?.remove();
  body.querySelector("[aria-expanded=true]")?.setAttribute("aria-expanded", "false");
}

function toggleDetails(row) {
  const wasOpen = row.querySelector("[aria-expanded=true]");
  closeDetails();
  if (wasOpen) return;
  row.querySelector("button").setAttribute("aria-expanded", "true");
  const detail = Object.assign(body.insertRow(row.sectionRowIndex + 1), { className: "detail" });
  const cell = detail.insertCell();
  cell.colSpan = headings.filter((heading) => heading.offsetWidth).length;
  const grid = grids[row.dataset.grid];
  add(cell, "p", row.querySelector(".reason").textContent, "narrow");
  drawGrid(cell, grid);
  const omitted = grid.omitted ? " Only their commonest classes are shown." : "";
  add(cell, "p", `Rows are estimated true classes; cells are percentages of their labels.${omitted}`, "note");
}

function sortBy(heading) {
  const cell = (row) => row.cells[heading.cellIndex];
  const numeric = "value" in cell(rows[0]).dataset;
  const compare = numeric
    ? (a, b) => cell(a).dataset.value - cell(b).dataset.value
    : (a, b) => collator.compare(cell(a).textContent, cell(b).textContent);
  const descending = heading.getAttribute("aria-sort") === "ascending";
  closeDetails();
  headings.forEach((other) => other.removeAttribute("aria-sort"));
  heading.setAttribute("aria-sort", descending ? "descending" : "ascending");
  body.append(...[...rows].sort((a, b) => (descending ? compare(b, a) : compare(a, b))));
}

function search(query) {
  const holds = (cell) => cell.textContent.toLowerCase().includes(query);
  closeDetails();
  for (const row of rows) {
    row.hidden = ![...row.querySelectorAll(".id, .verdict")].some(holds);
  }
  const shown = rows.filter((row) => !row.hidden).length;
  document.getElementById("matches").textContent = query ? `${shown} of ${rows.length}` : "";
}

for (const heading of headings.filter((cell) => cell.querySelector("button"))) {
  heading.addEventListener("click", () => sortBy(heading));
}
for (const row of rows.filter((each) => "grid" in each.dataset)) {
  row.addEventListener("click", () => toggleDetails(row));
}
document.getElementById("search").addEventListener("input", (event) => {
  search(event.target.value.trim().toLowerCase());
});
