// The heat map: a row of cells for each test, oldest run first.

const SVG = "http://www.w3.org/2000/svg";

/** @param {Row} test @returns {Cell[]} */
function cellsOf(test) {
  return test.cells.flatMap(([times, cell]) => Array(times).fill(cell));
}

/** @param {Cell} cell */
function shade([ran, failed, retried]) {
  if (failed > 0) return failed * 2 < ran ? "some" : "failed";
  if (retried > 0) return "retried";
  return ran > 0 ? "passed" : "absent";
}

/** @param {Cell} cell */
function outcome([ran, failed, retried]) {
  if (ran === 0) return "no result";
  if (ran === 1) return failed ? "failed" : retried ? "passed on retry" : "passed";
  return `failed in ${failed} of ${ran}` + (retried ? `, passed on retry in ${retried}` : "");
}

/** One path for each shade, so that a thousand rows stay quick. @param {Cell[]} cells */
function strip(cells) {
  /** @type {Record<string, string>} */
  const outlines = {};
  cells.forEach((cell, at) => (outlines[shade(cell)] = `${outlines[shade(cell)] ?? ""}M${at} 0h.86v1H${at}z`));
  const svg = document.createElementNS(SVG, "svg");
  svg.setAttribute("viewBox", `0 0 ${cells.length} 1`);
  svg.setAttribute("preserveAspectRatio", "none");
  svg.role = "img";
  const total = (/** @type {number} */ index) => cells.reduce((sum, cell) => sum + cell[index], 0);
  svg.ariaLabel = outcome([total(0), total(1), total(2)]);
  for (const [name, outline] of Object.entries(outlines)) {
    const path = svg.appendChild(document.createElementNS(SVG, "path"));
    path.setAttribute("class", name);
    path.setAttribute("d", outline);
  }
  return svg;
}

const cursor = { column: data.columns.length - 1, box: document.createElementNS(SVG, "rect") };

/** @param {Test} test @param {(test: Test) => void} open */
function heatRow(test, open) {
  const cells = cellsOf(test);
  const svg = strip(cells);
  const name = make("button", { type: "button", className: "bare", title: test.id }, make("bdi", { dir: "ltr" }, test.id));
  /** @param {number} at */
  const read = (at) => {
    cursor.column = at;
    const box = { x: at, width: 0.86, height: 1 };
    Object.entries(box).forEach(([key, value]) => cursor.box.setAttribute(key, String(value)));
    if (cursor.box.parentNode !== svg) svg.append(cursor.box);
    const { name, time, about } = data.columns[at];
    const facts = [name, time, ...about].filter(Boolean).join(" · ");
    part("#cell").replaceChildren(make("b", {}, outcome(cells[at])), ` · ${facts} · `, make("code", {}, test.id));
  };
  name.onfocus = () => read(cursor.column);
  name.onkeydown = (event) => {
    if (event.key !== "ArrowLeft" && event.key !== "ArrowRight") return;
    read(stepped(event, cursor.column, cells.length, ["ArrowLeft", "ArrowRight"]) ?? cursor.column);
  };
  svg.onpointermove = (event) => {
    const { left, width } = svg.getBoundingClientRect();
    read(Math.max(0, Math.min(cells.length - 1, Math.floor(((event.clientX - left) / width) * cells.length))));
  };
  return make("div", { onclick: () => open(test) }, name, svg);
}

/** @param {Test[]} tests @param {(test: Test) => void} open */
function drawHeat(tests, open) {
  part("#map").hidden = tests.length === 0;
  part("#heat").replaceChildren(...tests.map((test) => heatRow(test, open)));
}

const ends = data.columns.filter((_, at) => at === 0 || at === data.columns.length - 1);
part("#heat-axis").append(...ends.map(({ name, time }) => make("span", {}, time ?? name)));
part("#map").style.setProperty("--columns", String(data.columns.length));
part(".shares").hidden = !data.columns[0]?.name.startsWith("Runs");
walkable(part("#heat"), "button");
