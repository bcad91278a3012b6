// Loaded by `--require`: writes flakehost's side report from Mocha's events, and carries out the plan if there is one.
const fs = require("fs");
const path = require("path");
const { createRequire } = require("module");

const mocha = createRequire(fs.realpathSync(process.argv[1]))("mocha");
const { Runner, Suite } = mocha.Runner ? mocha : mocha.default;
const steering = fs.existsSync(path.join(__dirname, "plan.json")) ? require(path.join(__dirname, "arrange.cjs")) : undefined;
const leaks = fs.existsSync(path.join(__dirname, "leaks.cjs")) ? require(path.join(__dirname, "leaks.cjs")) : undefined;

/** @type {{id: string, name: string, file?: string, attempts: {outcome: string, message?: string}[]}[]} */
const tests = [];
/** The tests whose next result is a further attempt, by title. @type {Map<string, (typeof tests)[0]>} */
const continued = new Map();
let ended = 0;
let hookFailed = false;

/** @param {any} test @param {string} outcome @param {any} [error] */
function note(test, outcome, error) {
  const id = test.fullTitle();
  const file = test.file && path.relative(process.cwd(), test.file);
  const entry = continued.get(id) ?? tests[tests.push({ id, name: test.title, file, attempts: [] }) - 1];
  entry.attempts.push({ outcome, message: error && String(error.stack || error.message) });
  if (steering?.plan.repeat) continued.set(id, entry);
  else continued.delete(id);
  return entry;
}

/**
 * Records a hook's failure against the test that it ran for. A hook is never reported as passing, so a failure under
 * its own title could not be told from a broken one.
 * @param {any} runner @param {any} hook @param {any} error
 */
function noteHook(runner, hook, error) {
  hookFailed = true;
  /** @type {any[]} */
  const group = [];
  hook.parent?.eachTest?.((/** @type {any} */ test) => {
    if (!test.isPending() && runner._grep.test(test.fullTitle()) !== Boolean(runner._invert)) group.push(test);
  });
  const isAfter = hook.title.startsWith('"after');
  const test = /^"\w+ each"/.test(hook.title) ? hook.ctx?.currentTest : group.at(isAfter ? -1 : 0);
  if (!test?.fullTitle) return note(hook, "failed", error);
  const last = isAfter && tests.filter(({ id }) => id === test.fullTitle()).at(-1)?.attempts.at(-1);
  if (!last) return note(test, "errored", error);
  // A test that failed too keeps its own message, and the hook's failure stands beside it.
  if (last.outcome !== "passed") return note(hook, "failed", error);
  return Object.assign(last, { outcome: "errored", message: String(error.stack || error.message) });
}

/** @param {any} runner @param {any} steering */
function applyPlan(runner, { plan, arrange }) {
  const [members, leftOut] = [new Map(), new Set()];
  /** @param {any} node */
  const children = (node) => (node.tests ? members.set(node, [...node.tests, ...node.suites]).get(node) : undefined);
  const skip = (/** @type {any} */ test) => (plan.list ? (test.pending = true) : leftOut.add(test));
  arrange(runner.suite, { children, id: (/** @type {any} */ node) => node.fullTitle(), skip });

  for (const [suite, ordered] of members) {
    suite.pending ||= plan.list;
    suite.tests = [];
    // Mocha runs a suite's tests before its suites, so each test gets a suite of its own to hold its place.
    suite.suites = ordered.filter((/** @type {any} */ node) => !leftOut.has(node)).map((/** @type {any} */ node) => {
      if (node.tests) return node;
      if (plan.no_retries) node.retries(0);
      const repeats = Array.from({ length: node.pending ? 0 : (plan.repeat ?? 1) - 1 }, () => node.clone());
      return Object.assign(new Suite("", suite.ctx), { parent: suite, tests: [node, ...repeats], _bail: suite.bail() });
    });
  }
  runner.total = runner.grepTotal(runner.suite);
}

/** @type {Record<string, (runner: any, test: any, error: any) => unknown>} */
const handlers = {
  start(runner) {
    if (steering) applyPlan(runner, steering);
    leaks?.start();
  },
  test(_, test) {
    leaks?.beginTest(test.fullTitle());
    steering?.seedRandom(test.fullTitle());
  },
  pass: (_, test) => note(test, "passed"),
  pending: (_, test) => note(test, "skipped"),
  fail: (runner, test, error) => (test.type === "hook" ? noteHook(runner, test, error) : note(test, "failed", error)),
  retry: (_, test, error) => continued.set(test.fullTitle(), note(test, "failed", error)),
  "test end": () => ended++,
  end(runner) {
    // In parallel mode the total is not known, so any failure under `--bail` may have stopped the run.
    const stopped = hookFailed || ended < runner.total || (!runner.total && runner.failures > 0 && runner.suite.bail());
    const report = { flakehost: "mocha", ending: stopped ? "stopped-early" : "finished", tests };
    // An error can still arrive after the last test.
    process.on("exit", () => fs.writeFileSync(path.join(__dirname, `mocha-${process.pid}.json`), JSON.stringify(report)));
  },
};

if (!process.env.MOCHA_WORKER_ID) {
  const emit = Runner.prototype.emit;
  /** @type {unknown} */
  let first;
  /** @param {string} event @param {any[]} details */
  Runner.prototype.emit = function (event, ...details) {
    // A later runner is one that a test has started.
    if (event === "start") first ??= this;
    if (this === first) handlers[event]?.(this, details[0], details[1]);
    return emit.call(this, event, ...details);
  };
}
