// Runs inside each test file's sandbox, and rearranges jest-circus's tree once the file has declared its tests.
const { beforeAll, beforeEach, expect, jest: runner } = require("@jest/globals");
/** @type {typeof import("path")} */
const path = runner.requireActual("path");
const { plan, onlySelects, arrange, seedRandom } = /** @type {any} */ (runner.requireActual("./arrange.cjs"));

/** @typedef {{name: string, parent?: Node, children?: Node[], mode?: string, errors?: unknown[], retryReasons?: unknown[]}} Node */

const file = path.relative(process.cwd(), expect.getState().testPath ?? "").replace(/\\/g, "/");
const key = Object.getOwnPropertySymbols(globalThis).find((symbol) => symbol.description === "JEST_STATE_SYMBOL");

/** @param {Node} node @returns {string[]} */
const titles = (node) => (node.parent ? [...titles(node.parent), node.name] : []);

/** @param {Node} node @returns {Node[]} */
function repeated(node) {
  if (!node.children) return Array.from({ length: plan.repeat }, () => ({ ...node, errors: [], retryReasons: [] }));
  node.children = node.children.flatMap(repeated);
  return [node];
}

const hasLeaks = /** @type {typeof import("fs")} */ (runner.requireActual("fs")).existsSync(path.join(__dirname, "leaks.cjs"));
/** @type {any} */
const leaks = hasLeaks ? runner.requireActual("./leaks.cjs") : undefined;
if (leaks) beforeEach(() => leaks.beginTest(`${file} > ${expect.getState().currentTestName}`));

seedRandom(file);
if (plan.random_seed !== null) beforeEach(() => seedRandom(`${file} > ${expect.getState().currentTestName}`));

beforeAll(() => {
  if (!key && onlySelects) return;
  if (!key) throw new Error("flakehost can arrange tests only under jest-circus");
  const root = Reflect.get(globalThis, key).rootDescribeBlock;
  arrange(root, {
    children: (/** @type {Node} */ node) => node.children,
    id: (/** @type {Node} */ node) => `${file} > ${titles(node).join(" ").trim()}`,
    skip: (/** @type {Node} */ test) => (test.mode = "skip"),
  });
  if (plan.repeat !== null) repeated(root);
  if (plan.no_retries) runner.retryTimes(0);
  leaks?.start();
});
