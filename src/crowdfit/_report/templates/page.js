// What every page does: the theme, and tables that open, suit a phone and can be skipped.
// Users' text reaches the page only through textContent.
"use strict";

const byId = (id) => document.getElementById(id);

function element(tag, text = "", className = "") {
  return Object.assign(document.createElement(tag), { textContent: text, className });
}

function add(parent, ...described) {
  return parent.appendChild(element(...described));
}

function offerTheme(button) {
  const system = matchMedia("(prefers-color-scheme: dark)");
  const root = document.documentElement.style;
  const isDark = () => (root.colorScheme ? root.colorScheme === "dark" : system.matches);
  const show = () => button.setAttribute("aria-pressed", isDark());
  system.addEventListener("change", show);
  button.addEventListener("click", () => {
    root.colorScheme = isDark() ? "light" : "dark";
    show();
  });
  button.hidden = false;
  show();
}

// On a phone a row becomes a card, where each cell shows its own heading.
function titleCells(table) {
  const titles = [...table.tHead.rows[0].cells].map((cell) => cell.textContent);
  for (const row of table.querySelectorAll(":scope > tbody > tr:not(.detail)")) {
    for (const cell of row.cells) cell.dataset.title = titles[cell.cellIndex];
  }
  table.classList.add("cards");
}

// Shows or hides the row of details that follows a row.
function toggleRow(row) {
  const detail = row.nextElementSibling;
  detail.hidden = !detail.hidden;
  detail.cells[0].colSpan = row.cells.length;
  row.querySelector("[aria-expanded]").setAttribute("aria-expanded", !detail.hidden);
}

function offerSkip(box, number) {
  const end = Object.assign(element("div"), { id: `after-table-${number}`, tabIndex: -1 });
  box.before(Object.assign(element("a", "Skip this table", "skip"), { href: `#${end.id}` }));
  box.after(end);
}

offerTheme(byId("theme"));
document.querySelectorAll("table.list:has(thead)").forEach(titleCells);
document.querySelectorAll(".scroll:has(button, a)").forEach(offerSkip);
for (const row of document.querySelectorAll("tr.opens")) {
  row.addEventListener("click", () => toggleRow(row));
}
