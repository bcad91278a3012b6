// Loaded through NODE_OPTIONS: traces the timers and I/O that the project's code starts, and makes those late that
// flakehost_pauses.json names. A site is the line that started the wait.
const { createHash } = require("crypto");
const fs = require("fs");
const { syncBuiltinESMExports } = require("module");
const path = require("path");
const { fileURLToPath } = require("url");

/** @typedef {{thread: string, file: string, line: number, wake: boolean}} Site */
/** @typedef {{site: Site, micros: number, times: number}} Pause */
/** @typedef {(...args: any[]) => any} Callable */

/** @type {{trace: boolean, at: Pause[], scatter: number | null, scatter_micros: number, root: string, log: boolean}} */
const plan = JSON.parse(fs.readFileSync(path.join(__dirname, "flakehost_pauses.json"), "utf8"));
const root = fs.realpathSync(plan.root || ".") + path.sep;
const log = plan.log ? fs.openSync(path.join(__dirname, `${process.pid}.pauses`), "a") : null;
// Tests mock these, so the real ones are kept.
const { writeSync } = fs;
const { setTimeout: later, clearTimeout: cancel } = globalThis;

const TIMER = "a timer";
const IO = "an I/O callback";
// A line that waits again and again can be paused at each of its first few waits.
const TURNS = ["", ", the second time", ", the third time"];
const FRAMES = 30;
const SCATTER_ODDS = 3;
// `    at async load (file:///shop/cart.js:12:5)`
const FRAME = /^\s*at (?:async )?(?:(.*?) \()?(.+?):(\d+):\d+\)?$/;
// A function that only wraps a timer says less than the line that calls it.
const SLEEPER = /(^|\.)(sleep|delay|wait|pause|timeout)(Ms)?( \[as \w+\])?$/;

const scatterLength = plan.scatter === null ? 0 : plan.scatter_micros;
const lengths = [...new Set([scatterLength, ...plan.at.map(({ micros }) => micros)])].filter(Boolean);
/** @type {Map<string, number>} */
const arrivals = new Map();
let [pausing, depth, hasScattered] = [0, 0, false];

/** @param {unknown} event */
function emit(event) {
  if (log !== null) writeSync(log, `${JSON.stringify(event)}\n`);
}

/** The caller's stack. It is read only once the wait is over, since reading source maps takes time. */
function capture() {
  const limit = Error.stackTraceLimit;
  Error.stackTraceLimit = FRAMES;
  const origin = new Error();
  Error.stackTraceLimit = limit;
  return origin;
}

/** The innermost line of the project in a stack. @param {Error} origin */
function place(origin) {
  const frames = String(origin.stack).split("\n").flatMap((text) => {
    const [, name = "", where = "", line] = FRAME.exec(text) ?? [];
    const file = path.normalize(where.startsWith("file://") ? fileURLToPath(where) : where);
    const parts = file.slice(root.length).split(path.sep);
    const isOwn = file.startsWith(root) && !parts.includes("node_modules") && path.dirname(file) !== __dirname;
    return isOwn ? [{ name, file: parts.join("/"), line: Number(line) }] : [];
  });
  const sleeper = frames.slice(0, 2).findIndex(({ name }) => SLEEPER.test(name));
  return frames[sleeper + 1] ?? frames[0];
}

/** Notes that a wait is over. Returns how many microseconds late its end is to be. @param {string} kind @param {Error} origin */
function arrive(kind, origin) {
  const found = place(origin);
  if (!found) return 0;
  const { file, line } = found;
  const key = `${kind} ${file}:${line}`;
  const count = arrivals.get(key) ?? 0;
  arrivals.set(key, count + 1);
  if (count >= TURNS.length) return 0;
  const site = { thread: kind + TURNS[count], file, line, wake: true };
  if (plan.trace) emit({ reached: site });
  if (pausing) emit({ meanwhile: site });
  const pause = plan.at.find(({ site: at }) => at.thread === site.thread && at.file === file && at.line === line);
  if (pause) emit({ paused: site });
  return pause?.micros ?? scattered(kind, `${key} ${count}`);
}

/** @param {string} kind @param {string} key */
function scattered(kind, key) {
  if (plan.scatter === null || hasScattered) return 0;
  if (createHash("sha256").update(`${plan.scatter} ${key}`).digest()[0] % SCATTER_ODDS !== 0) return 0;
  // The ends of tests cannot be seen from here, so the allowance comes back after a while.
  hasScattered = true;
  later(() => (hasScattered = false), (10 * plan.scatter_micros) / 1000).unref();
  if (kind !== TIMER) return plan.scatter_micros;
  // A busy machine makes timers late together, and keeps their order.
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, plan.scatter_micros / 1000);
  return 0;
}

/** The timers that stand in for those that are late. @type {WeakMap<object, NodeJS.Timeout>} */
const standIns = new WeakMap();

/** @param {string} kind @param {Callable} callback @returns {Callable} */
function deferring(kind, callback) {
  const origin = capture();
  /** @this {any} */
  return function (...args) {
    const resume = () => {
      pausing -= 1;
      callback.apply(this, args);
    };
    // Finding the site takes time, which must not add to the pause. So each length that it may have is begun first.
    const begun = new Map(lengths.map((micros) => [micros, later(resume, micros / 1000)]));
    const standIn = begun.get(arrive(kind, origin));
    for (const timer of begun.values()) if (timer !== standIn) cancel(timer);
    if (!standIn) return callback.apply(this, args);
    pausing += 1;
    if (kind === TIMER && this) standIns.set(this, standIn);
  };
}

/** Replaces a function, and keeps its properties. @param {any} owner @param {string} name @param {(call: Callable, args: any[]) => any} around */
function wrap(owner, name, around) {
  if (typeof owner[name] !== "function") return;
  const apply = (/** @type {Callable} */ original, /** @type {unknown} */ self, /** @type {any[]} */ args) => {
    // Node's functions call each other, and one wait is to be paused once.
    if (depth) return original.apply(self, args);
    depth += 1;
    try {
      return around((...given) => original.apply(self, given), args);
    } finally {
      depth -= 1;
    }
  };
  Reflect.set(owner, name, new Proxy(owner[name], { apply }));
}

/** @param {string} kind @param {any} result */
function latePromise(kind, result) {
  if (typeof result?.then !== "function") return result;
  const settle = deferring(kind, (finish, value) => finish(value));
  return new Promise((resolve, reject) => {
    result.then(
      (/** @type {unknown} */ value) => settle(resolve, value),
      (/** @type {unknown} */ error) => settle(reject, error),
    );
  });
}

// A timer of no length only yields, and sound tests rely on its order.
const isWait = (/** @type {unknown} */ milliseconds) => Number(milliseconds) > 1;

for (const owner of [globalThis, require("timers")]) {
  for (const name of ["setTimeout", "setInterval"]) {
    wrap(owner, name, (call, [callback, ...rest]) =>
      call(typeof callback === "function" && isWait(rest[0]) ? deferring(TIMER, callback) : callback, ...rest),
    );
  }
  for (const name of ["clearTimeout", "clearInterval"]) {
    wrap(owner, name, (call, [timer]) => (cancel(standIns.get(timer)), call(timer)));
  }
}
wrap(require("timers/promises"), "setTimeout", (call, args) =>
  isWait(args[0]) ? latePromise(TIMER, call(...args)) : call(...args),
);

/** @param {any} owner @param {string[]} names */
function wrapCallbacks(owner, names) {
  for (const name of names) {
    wrap(owner, name, (call, args) =>
      typeof args.at(-1) === "function" ? call(...args.slice(0, -1), deferring(IO, args.at(-1))) : call(...args),
    );
  }
}

for (const owner of [fs, require("zlib"), require("crypto"), require("child_process")]) {
  wrapCallbacks(owner, Object.keys(owner).filter((name) => `${name}Sync` in owner));
}
wrapCallbacks(require("dns"), ["lookup"]);
wrapCallbacks(require("net").Server.prototype, ["listen"]);
for (const name of Object.keys(fs.promises)) wrap(fs.promises, name, (call, args) => latePromise(IO, call(...args)));
wrap(globalThis, "fetch", (call, args) => latePromise(IO, call(...args)));
syncBuiltinESMExports();
emit("ready");
