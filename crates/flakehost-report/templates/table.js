// The ranked table: sorting, filtering and each test's story. The heat map shows the same rows.

const PAGE = 25;
const LATEST_COLUMNS = 30;
const VERDICTS = ["broken", "flaky", "suspect", "fixed"];

const stories = document.querySelectorAll("template");
/** @type {Test[]} */
const tests = data.rows.map((row, at) => ({ ...row, rank: at + 1, story: stories[at] }));

/** @param {string} words */
const tag = (words) => make("span", { className: `tag ${words.replace(" ", "-")}` }, words);

/** An id that wraps between its parts. @param {string} id */
const breakable = (id) => id.split(/(?<=::|[/#])/).flatMap((piece) => [piece, make("wbr", {})]);

/** @type {Field[]} */
const FIELDS = [
  { name: "rank", title: "#", numeric: true, key: (test) => test.rank, show: (test) => [String(test.rank)] },
  {
    name: "test",
    title: "Test",
    key: (test) => test.id,
    show: (test) => [
      make("button", { type: "button", className: "bare", ariaExpanded: "false" }, ...breakable(test.id)),
      test.activity ? tag(test.activity) : "",
      test.rule ? tag(test.rule) : "",
    ],
  },
  { name: "verdict", title: "Verdict", key: (test) => VERDICTS.indexOf(test.verdict), show: (test) => [tag(test.verdict)] },
  {
    name: "failures",
    title: "Fails",
    numeric: true,
    falling: true,
    key: (test) => test.failures,
    show: (test) => [test.runs === null ? String(test.failures) : `${test.failures}/${test.runs}`],
  },
  {
    name: "rate",
    title: "Rate",
    falling: true,
    key: (test) => test.rate,
    show: (test) => [test.rateText, make("small", { title: "95% interval" }, test.interval ? `(${test.interval})` : "")],
  },
  { name: "flips", title: "Flips", numeric: true, falling: true, key: (test) => test.flips, show: (test) => [String(test.flips)] },
  { name: "history", title: "Latest runs", show: (test) => [strip(cellsOf(test).slice(-LATEST_COLUMNS))] },
  {
    name: "cause",
    title: "Cause",
    key: (test) => test.cause,
    show: ({ cause, confirmed }) => {
      if (!cause) return [];
      return confirmed
        ? [make("span", { className: "confirmed", title: "Confirmed by experiment" }, `✓ ${cause}`)]
        : [make("span", { title: "A hypothesis, read from the messages" }, `${cause}?`)];
    },
  },
  { name: "owner", title: "Owner", key: (test) => test.owner, show: ({ owner }) => (owner ? [make("div", { title: owner }, owner)] : []) },
];
const fields = FIELDS.filter(({ name, key }) => !["cause", "owner"].includes(name) || tests.some((test) => key?.(test)));

const view = { field: fields[0], falling: false, verdict: "all", words: [""], limit: PAGE };
/** @type {Set<Test>} */
const opened = new Set(data.only ? tests : []);
/** @type {Map<Test, HTMLTableRowElement>} */
const rows = new Map();
const filter = /** @type {HTMLInputElement} */ (part("#filter"));
const collator = new Intl.Collator("en", { numeric: true });

/** @param {Test} test */
function matches(test) {
  if (view.verdict !== "all" && view.verdict !== test.verdict) return false;
  test.words ??= [test.id, test.verdict, test.activity, test.cause, test.owner, test.rule].join(" ").toLowerCase();
  return view.words.every((word) => test.words?.includes(word));
}

/** @param {Test} a @param {Test} b */
function compare(a, b) {
  const [x, y] = [view.field.key?.(a) ?? null, view.field.key?.(b) ?? null];
  if (x === null || y === null) return Number(x === null) - Number(y === null);
  const order = typeof x === "number" && typeof y === "number" ? x - y : collator.compare(String(x), String(y));
  return view.falling ? -order : order;
}

/** @param {Field} field */
const classOf = ({ name, numeric }) => (numeric ? `${name} number` : name);

/** Shows or hides a test's story under its row. @param {Test} test @param {HTMLElement} row */
function unfold(test, row) {
  row.querySelector("button")?.setAttribute("aria-expanded", String(opened.has(test)));
  if (row.nextElementSibling?.className === "open") row.nextElementSibling.remove();
  if (!opened.has(test)) return;
  const story = make("div", {}, test.story.content.cloneNode(true));
  story.querySelector(".record")?.append(strip(cellsOf(test)));
  addCopyButtons(story);
  row.after(make("tr", { className: "open" }, make("td", { colSpan: fields.length }, story)));
}

/** @param {Test} test */
function tableRow(test) {
  const cells = fields.map((field) => make("td", { className: classOf(field) }, ...field.show(test)));
  const row = make("tr", { className: "row" }, ...cells);
  row.onclick = (event) => {
    const selectsText = event.detail > 0 && row.contains(getSelection()?.anchorNode ?? null) && !getSelection()?.isCollapsed;
    if (selectsText) return;
    if (!opened.delete(test)) opened.add(test);
    unfold(test, row);
  };
  return row;
}

/** @param {Test} test */
function reveal(test) {
  const row = rows.get(test);
  if (!row) return;
  opened.add(test);
  unfold(test, row);
  row.querySelector("button")?.focus({ preventScroll: true });
  row.scrollIntoView({ block: "center" });
}

function draw() {
  const matching = tests.filter(matches).sort(compare);
  const shown = matching.slice(0, view.limit);
  rows.clear();
  shown.forEach((test) => rows.set(test, tableRow(test)));
  part("#tests tbody").replaceChildren(...rows.values());
  rows.forEach((row, test) => opened.has(test) && unfold(test, row));
  drawHeat(shown, reveal);

  part("#shown").textContent = shown.length ? `Showing ${shown.length} of ${matching.length}` : "No test matches.";
  part("#more").hidden = part("#all").hidden = shown.length === matching.length;
  headers.forEach((header, at) => {
    header.ariaSort = fields[at] === view.field ? (view.falling ? "descending" : "ascending") : null;
  });
  choices.forEach((choice) => (choice.ariaPressed = String(choice.value === view.verdict)));
}

/** @param {Partial<typeof view>} changes */
function change(changes) {
  Object.assign(view, changes);
  draw();
}

/** Shows more rows, and moves to the first new one. @param {number} limit */
function extend(limit) {
  const first = rows.size;
  change({ limit });
  [...rows.values()][first]?.querySelector("button")?.focus();
}

const headers = fields.map((field) => {
  const onclick = () => change({ field, falling: field === view.field ? !view.falling : Boolean(field.falling) });
  const title = field.key ? make("button", { type: "button", className: "bare", onclick }, field.title) : field.title;
  return make("th", { scope: "col", className: classOf(field) }, title);
});

const choices = ["all", ...VERDICTS].flatMap((verdict) => {
  const count = tests.filter((test) => verdict === "all" || test.verdict === verdict).length;
  const onclick = () => change({ verdict, limit: PAGE });
  return count ? [make("button", { type: "button", value: verdict, onclick }, verdict, make("span", {}, String(count)))] : [];
});

part("#tests thead tr").append(...headers);
part("#key").hidden = !tests.some((test) => test.cause);
part("#verdicts").append(...choices);
part("#more").onclick = () => extend(view.limit + 4 * PAGE);
part("#all").onclick = () => extend(tests.length);
filter.oninput = () => change({ words: filter.value.toLowerCase().split(/\s+/), limit: PAGE });
filter.onkeydown = (event) => {
  if (event.key !== "ArrowDown" && event.key !== "Enter") return;
  event.preventDefault();
  rows.values().next().value?.querySelector("button")?.focus();
};
document.onkeydown = (event) => {
  if (event.key !== "/" || event.target === filter || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  filter.focus();
  filter.select();
};
walkable(part("#tests tbody"), ".row button");

draw();
part("#plain").remove();
part("#ranking").hidden = tests.length === 0;
document.querySelectorAll(".scripted").forEach((element) => element.removeAttribute("hidden"));
addCopyButtons(part("div.prose") ?? make("div", {}));
