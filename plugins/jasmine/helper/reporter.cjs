// Loaded by `--require`: writes flakehost's side report from Jasmine's events.
const fs = require("fs");
const path = require("path");

/** @typedef {{fullName: string, description: string, status: string, failedExpectations: {message: string}[]}} Result */

const env = /** @type {any} */ (globalThis).jasmine?.getEnv();
const OUTCOMES = new Map([["passed", "passed"], ["failed", "failed"]]);

/** @type {{id: string, name: string, attempts: {outcome: string, message: string}[]}[]} */
const tests = [];
/** @type {Set<string>} */
const errors = new Set();
let [unfinished, deselected] = [0, 0];

/** @param {Result} result */
const messageOf = (result) => result.failedExpectations.map(({ message }) => message).join("\n");

const reporter = {
  /** @param {{totalSpecsDefined: number}} suite */
  jasmineStarted(suite) {
    unfinished = suite.totalSpecsDefined;
  },
  /** @param {Result} result */
  specDone(result) {
    unfinished--;
    const attempts = [{ outcome: OUTCOMES.get(result.status) ?? "skipped", message: messageOf(result) }];
    if (result.status === "excluded") deselected++;
    else tests.push({ id: result.fullName, name: result.description, attempts });
  },
  /** @param {Result} result */
  suiteDone(result) {
    if (result.failedExpectations.length) errors.add(`${result.fullName ?? "top suite"}: ${messageOf(result)}`);
  },
  /** @param {Result & {order?: {random: boolean, seed: string}}} result */
  jasmineDone(result) {
    reporter.suiteDone(result);
    const ordering = result.order?.random ? { seed: String(result.order.seed) } : {};
    const ending = unfinished > 0 ? "stopped-early" : "finished";
    const report = { flakehost: "jasmine", ending, tests, errors: [...errors], deselected, ordering };
    fs.writeFileSync(path.join(__dirname, `jasmine-${process.pid}.json`), JSON.stringify(report));
  },
};

/** Has `before` called ahead of a method of Jasmine's. @param {string} method @param {() => unknown} before */
function precede(method, before) {
  const original = env[method];
  env[method] = function (/** @type {unknown[]} */ ...details) {
    before();
    return original.apply(this, details);
  };
}

// A worker of a parallel run sees only some of the specs, and may add no reporter.
if (env && !require("cluster").isWorker) {
  // A project's helper may clear the reporters, so this one is added last.
  precede("execute", () => env.addReporter(reporter));
  // Focus fails a run, but Jasmine says so only when no spec has failed.
  for (const method of ["fit", "fdescribe"]) precede(method, () => errors.add("fit() or fdescribe() was found"));
}
