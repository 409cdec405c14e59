// The annotator table: searches, filters and sorts the data, and draws a hundred rows at a time.

const ROWS_AT_A_TIME = 100;
const whole = (number) => number.toLocaleString("en");
const textAt = (coded, at) => coded?.texts[coded.codes[at]] ?? "";

function drawGrid(parent, { classes, rows, totals }) {
  const upright = classes.some((name) => name.length > 4);
  const grid = add(add(parent, "div", "", "scroll"), "table", "", upright ? "grid upright" : "grid");
  const [axis, top] = [grid.insertRow(), grid.insertRow()];
  axis.insertCell();
  add(axis, "th", "Label given", "axis-name").colSpan = classes.length;
  add(top, "th", "True class", "axis-name");
  for (const name of classes) add(Object.assign(add(top, "th"), { scope: "col" }), "span", name);
  rows.forEach((shares, down) => {
    if (!shares) return;
    const line = grid.insertRow();
    add(line, "th", classes[down]).scope = "row";
    shares.forEach((share, across) => {
      const kind = (across === down ? "hit" : "miss") + (share > 60 ? " dark" : "");
      add(line, "td", share || "", kind).style.setProperty("--share", share / 100);
    });
    add(line, "td", `of ${whole(totals[down])}`, "soft");
  });
  parent.append(byId("confusion-scale").content.cloneNode(true));
}

function drawThumbnail(parent, { rows }) {
  const box = add(parent, "span", "", "thumbnail");
  box.style.setProperty("--size", rows.length);
  rows.forEach((shares, down) => shares?.forEach((share, across) => {
    if (share < 10) return;
    const square = add(box, "i", "", across === down ? "hit" : "miss");
    Object.assign(square.style, { gridArea: `${down + 1} / ${across + 1}`, opacity: share / 100 });
  }));
}

function figureColumn({ title, cells, aside, interval, verdicts }) {
  return {
    title,
    style: verdicts ? "" : interval ? "accuracy" : "number",
    key: (at) => (cells.codes[at] < 0 ? null : cells.codes[at]),
    draw(cell, at) {
      const text = textAt(cells, at);
      cell.append(verdicts && text ? element("span", text, `verdict ${text}`) : text);
      if (aside) add(cell, "span", ` ${textAt(aside, at)}`, verdicts ? "excerpt" : "soft");
      if (!interval || cells.codes[at] < 0) return;
      const [low, middle, high] = interval.map((ends) => ends[at]);
      const bar = add(cell, "span", "", "interval");
      Object.assign(add(bar, "i").style, { left: `${low}%`, width: `${high - low}%` });
      add(bar, "b").style.left = `${middle}%`;
    },
  };
}

function annotatorTable(data) {
  const table = byId("annotator-table");
  const body = table.tBodies[0];
  const lowered = data.ids.map((id) => id.toLowerCase());
  const collator = new Intl.Collator(undefined, { numeric: true });
  const rank = (at) => data.ranks?.[at] ?? at + 1;
  let order = [...data.ids.keys()];
  let matches = [];

  function gridOf(at) {
    const [codes, rows, totals] = data.grids.by_rank[rank(at)] ?? [];
    return codes && { classes: codes.map((code) => data.grids.classes[code]), rows, totals };
  }

  function drawVerdict(cell, at) {
    for (const verdict of new Set([textAt(data.verdict, at), textAt(data.quality, at)])) {
      if (verdict) cell.append(element("span", verdict, `verdict ${verdict}`), " ");
    }
    add(cell, "span", textAt(data.reason, at), "reason");
  }

  function drawId(cell, at) {
    if (data.grids) add(cell, "button", data.ids[at]).setAttribute("aria-expanded", false);
    else add(cell, "span", data.ids[at]);
  }

  const counted = (title, key) => (
    { title, style: "number", key, draw: (cell, at) => cell.append(whole(key(at))) }
  );
  const columns = [
    counted("Rank", rank),
    { title: "Annotator", style: "id", key: (at) => data.ids[at], draw: drawId },
    counted("Labels", (at) => data.labels[at]),
    ...data.columns.map(figureColumn),
    { title: "Verdict", key: (at) => textAt(data.verdict, at), draw: drawVerdict },
  ];
  if (data.grids) {
    columns.push({ title: "Confusion", draw: (cell, at) => gridOf(at) && drawThumbnail(cell, gridOf(at)) });
  }

  function addDetail(row, at) {
    const detail = Object.assign(body.insertRow(row.sectionRowIndex + 1), { className: "detail", hidden: true });
    const [cell, grid] = [detail.insertCell(), gridOf(at)];
    if (!grid) {
      add(cell, "p", "Only the busiest annotators' matrices fit in this page. In Python, crowdfit.plots.plot_confusion draws anyone's.", "note");
      return;
    }
    drawGrid(cell, grid);
    const omitted = grid.classes.length < data.grids.n_classes ? " Only their commonest classes are shown." : "";
    add(cell, "p", `The true classes are the model's estimates. Cells are percentages of their labels on that class.${omitted}`, "note");
  }

  function drawMore() {
    const drawn = body.querySelectorAll(":scope > :not(.detail)").length;
    const rows = matches.slice(drawn, drawn + ROWS_AT_A_TIME).map((at) => {
      const row = add(body, "tr", "", data.grids ? "opens" : "");
      for (const column of columns) column.draw(add(row, "td", "", column.style), at);
      if (data.grids) {
        row.addEventListener("click", () => addDetail(row, at), { once: true });
        row.addEventListener("click", () => toggleRow(row));
      }
      return row;
    });
    titleCells(table);
    const left = matches.length - drawn - rows.length;
    Object.assign(byId("more"), { hidden: !left, textContent: `Show more (${whole(left)} left)` });
    return rows;
  }

  // The exact id comes first, then ids that start with the query, then other matches.
  function search(rows, typed) {
    const query = typed.toLowerCase();
    const tests = [
      (at) => data.ids[at] === typed,
      (at) => lowered[at] === query,
      (at) => lowered[at].startsWith(query),
      (at) => lowered[at].includes(query),
      (at) => [data.verdict, data.quality].some((coded) => textAt(coded, at).includes(query)),
    ];
    return [...new Set(tests.flatMap((test) => rows.filter(test)))];
  }

  function redraw() {
    const verdict = byId("verdict-filter").value;
    const [fewest, most] = ["fewest-labels", "most-labels"].map((id) => byId(id).valueAsNumber);
    // An empty box gives NaN, and so keeps every row.
    matches = order.filter((at) => !(data.labels[at] < fewest || data.labels[at] > most)
      && (!verdict || textAt(data.verdict, at) === verdict));
    const typed = byId("search").value.trim();
    if (typed) matches = search(matches, typed);
    byId("matches").textContent = `${whole(matches.length)} of ${whole(order.length)}`;
    body.replaceChildren();
    drawMore();
    table.parentElement.scrollTop = 0;
  }

  // Blanks go last in either direction, and ties keep the order of rank.
  function sortBy(heading, key) {
    const sign = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
    table.querySelector("[aria-sort]").removeAttribute("aria-sort");
    heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
    const keys = data.ids.map((_, at) => key(at));
    const compare = typeof keys[0] === "string" ? collator.compare : (a, b) => a - b;
    order = [...keys.keys()].sort(
      (a, b) => (keys[a] === null) - (keys[b] === null) || sign * compare(keys[a], keys[b]),
    );
    redraw();
  }

  for (const { title, style, key } of columns) {
    const heading = add(table.tHead.rows[0], "th", key ? "" : title, style === "number" ? style : "");
    if (!key) continue;
    add(heading, "button", title);
    heading.addEventListener("click", () => sortBy(heading, key));
  }
  table.tHead.rows[0].cells[0].setAttribute("aria-sort", "ascending");
  const controls = [...byId("annotator-view").querySelectorAll("input, select")];
  for (const control of controls) control.addEventListener("input", redraw);
  byId("more").addEventListener("click", () => drawMore()[0].querySelector("button")?.focus());
  for (const link of document.querySelectorAll("a.voter")) {
    link.addEventListener("click", () => {
      for (const control of controls) control.value = "";
      byId("search").value = link.textContent;
      redraw();
    });
  }
  byId("annotator-view").hidden = false;
  redraw();
}

if (byId("annotator-data")) annotatorTable(JSON.parse(byId("annotator-data").textContent));
