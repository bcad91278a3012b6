// Finds what earlier tests changed in process.env, the working directory, the globals and the project's CommonJS
// exports, and puts back what flakehost_leaks.json names. Each object is remembered one level deep, under its shortest name.
/* istanbul ignore file */
const fs = require("fs");
const path = require("path");
const { isMap, isProxy, isSet } = require("util").types;

/** @typedef {{name: string, kind: string, depth: number, within: string[]}} Place */
/**
 * Some slots, each with a value.
 * @typedef {object} Holder
 * @property {() => Map<any, any>} read
 * @property {(slot: any, value: any) => void} write
 * @property {(slot: any) => string} suffix What follows the holder's name to name a slot.
 * @property {(value: any) => string} show
 */
/** @typedef {{holder: Holder, place: Place, slots: Map<any, any>}} Watched */

/** @type {{test: string, attempt: number, put_back: string[], root: string}} */
const plan = JSON.parse(fs.readFileSync(path.join(__dirname, "flakehost_leaks.json"), "utf8"));
const root = fs.realpathSync(plan.root || ".") + path.sep;
// Tests mock these, so the real ones are kept.
const { writeFileSync } = fs;
const { stringify } = JSON;

const ABSENT = Symbol("absent");
const DEPTH = 6;
const MOST_HOLDERS = 50_000;
const SHOWN_ITEMS = 20;
const SHOWN_LENGTH = 10_000;
// The runners' own globals change with every test, and `process` is watched in its parts.
const UNWATCHED = /^(__vitest|__VITEST|__coverage__|expect$|jest$|process$)/;
const RUNNER_VARIABLES = /^(VITEST_|JEST_WORKER_ID$)/;

/** @param {any} value @returns {boolean} */
const isObject = (value) => (typeof value === "object" && value !== null) || typeof value === "function";

/** @param {any} value @param {number} depth @returns {string} */
function show(value, depth = 3) {
  if (typeof value === "string") return stringify(value.slice(0, SHOWN_LENGTH));
  if (!isObject(value)) return String(value);
  if (typeof value === "function") return `<function ${value.name}>`.replace(" >", ">");
  if (!depth || isProxy(value)) return "<object>";
  const inner = (/** @type {any} */ item) => show(item, depth - 1);
  if (Array.isArray(value)) return `[${value.slice(0, SHOWN_ITEMS).map(inner).join(", ")}]`;
  if (value.constructor && value.constructor.name !== "Object") return `<${value.constructor.name}>`;
  const fields = Object.entries(Object.getOwnPropertyDescriptors(value)).slice(0, SHOWN_ITEMS);
  return `{${fields.map(([key, field]) => `${key}: ${inner(field.value)}`).join(", ")}}`;
}

/** An accessor, or a copy of a list: the same as another with the same parts. */
class Parts {
  /** @param {any[]} parts @param {PropertyDescriptor} [descriptor] */
  constructor(parts, descriptor) {
    this.parts = parts;
    this.descriptor = descriptor;
  }
}

/** @param {any} one @param {any} other */
function isSame(one, other) {
  if (Object.is(one, other)) return true;
  if (isProxy(one) || isProxy(other) || !(one instanceof Parts && other instanceof Parts)) return false;
  return one.parts.length === other.parts.length && one.parts.every((part, at) => Object.is(part, other.parts[at]));
}

/** No getter is called. @param {any} target @returns {Holder} */
function properties(target) {
  const isWatched = (/** @type {string} */ key) => target !== globalThis || !UNWATCHED.test(key);
  /** @param {string} key @returns {[string, any]} */
  const entry = (key) => {
    const field = Object.getOwnPropertyDescriptor(target, key) ?? {};
    return [key, "value" in field ? field.value : new Parts([field.get, field.set], field)];
  };
  return {
    read: () => new Map(Object.getOwnPropertyNames(target).filter(isWatched).map(entry)),
    write(key, value) {
      if (value === ABSENT) return void delete target[key];
      const plain = key in target ? { value } : { value, writable: true, enumerable: true, configurable: true };
      Object.defineProperty(target, key, value instanceof Parts ? (value.descriptor ?? {}) : plain);
    },
    suffix: (key) => (/^[A-Za-z_$][\w$]*$/.test(key) ? `.${key}` : `[${stringify(key)}]`),
    show: (value) => (value instanceof Parts ? "<getter>" : show(value)),
  };
}

/** @param {() => any[]} get @param {(items: any[]) => void} put @returns {Holder} */
const list = (get, put) => ({
  read: () => new Map([[null, new Parts(get())]]),
  write: (_, value) => put(value.parts),
  suffix: () => "",
  show: (value) => show(value.parts),
});

/** @param {any} value @returns {Holder} */
function holderOf(value) {
  if (Array.isArray(value)) return list(() => Array.from(value), (items) => value.splice(0, value.length, ...items));
  if (isSet(value)) return list(() => [...value], (items) => (value.clear(), items.forEach((item) => value.add(item))));
  if (!isMap(value)) return properties(value);
  const map = /** @type {Map<any, any>} */ (value);
  return {
    read: () => new Map(map),
    write: (key, item) => void (item === ABSENT ? map.delete(key) : map.set(key, item)),
    suffix: (key) => `.get(${show(key)})`,
    show,
  };
}

/** @type {Holder} */
const environment = {
  read: () => new Map(Object.entries(process.env).filter(([name]) => !RUNNER_VARIABLES.test(name))),
  write: (name, value) => void (value === ABSENT ? delete process.env[name] : (process.env[name] = value)),
  suffix: (name) => name,
  show,
};

/** @type {Holder} */
const directory = {
  read: () => new Map([[null, process.cwd()]]),
  write: (_, folder) => process.chdir(folder),
  suffix: () => "",
  show: (folder) => show((folder + path.sep).startsWith(root) ? folder.slice(root.length) || "." : folder),
};

/** @param {Watched} watched @param {any} slot @returns {Place} */
function placeOf({ holder, place }, slot) {
  const suffix = holder.suffix(slot);
  const within = suffix && place.name ? [place.name, ...place.within] : place.within;
  return { name: place.name + suffix, kind: place.kind, depth: place.depth - 1, within };
}

/** Everything that can be reached now, the likeliest first. @returns {Watched[]} */
function snapshot() {
  /** @type {Watched[]} */
  const all = [];
  const seen = new Set([process, process.env]);
  /** @param {Holder} holder @param {Place} place */
  const watch = (holder, place) => {
    try {
      all.push({ holder, place, slots: holder.read() });
    } catch {
      // Whatever a strange object throws, the tests must go on.
    }
  };
  /** @param {any} value @param {Place} place */
  const visit = (value, place) => {
    if (!isObject(value) || isProxy(value) || ArrayBuffer.isView(value) || seen.has(value) || all.length >= MOST_HOLDERS) return;
    seen.add(value);
    if (value instanceof Parts) {
      if (value.descriptor) return;
      const within = [place.name, ...place.within];
      value.parts.forEach((part, at) => visit(part, { ...place, name: `${place.name}[${at}]`, within }));
    } else watch(holderOf(value), place);
  };
  watch(environment, { name: "", kind: "environment", depth: 0, within: [] });
  watch(directory, { name: "cwd", kind: "directory", depth: 0, within: [] });
  visit(globalThis, { name: "globalThis", kind: "variable", depth: DEPTH, within: [] });
  for (const file of Object.keys(require.cache)) {
    const name = file.slice(root.length).replace(/\\/g, "/");
    if (file.startsWith(root) && !name.split("/").includes("node_modules")) {
      visit(require.cache[file]?.exports, { name: `require("./${name}")`, kind: "variable", depth: DEPTH, within: [] });
    }
  }
  // The list grows as it is walked.
  for (const watched of all) {
    if (watched.place.depth <= 1) continue;
    watched.slots.forEach((value, slot) => isObject(value) && visit(value, placeOf(watched, slot)));
  }
  return all;
}

/** The snapshots at the first test and before all hooks. The later one knows best what a test changed. @type {Watched[][]} */
const snapshots = [];
let [attempts, hasBegun] = [0, false];

function putBack() {
  const changes = new Map();
  for (const watched of snapshots.flat()) {
    const { holder, slots } = watched;
    try {
      const now = holder.read();
      for (const slot of new Set([...slots.keys(), ...now.keys()])) {
        const [before, after] = [slots, now].map((values) => (values.has(slot) ? values.get(slot) : ABSENT));
        if (isSame(before, after)) continue;
        const { name, kind, within } = placeOf(watched, slot);
        const side = (/** @type {any} */ value) => (value === ABSENT ? "absent" : { text: holder.show(value) });
        const leak = { kind, name, within, before: side(before), after: side(after), is_put_back: false };
        if (!changes.has(name)) changes.set(name, { leak, undo: () => holder.write(slot, before) });
      }
    } catch {
      // It can no longer be read.
    }
  }
  for (const { leak, undo } of changes.values()) {
    try {
      if (![leak.name, ...leak.within].some((name) => plan.put_back.includes(name))) continue;
      undo();
      leak.is_put_back = true;
    } catch {
      // It is frozen, and the log says that it was not put back.
    }
  }
  const leaks = [...changes.values()].map(({ leak }) => leak);
  writeFileSync(path.join(__dirname, `${process.pid}.leaks`), stringify(leaks), { mode: 0o600 });
}

/** Call before any hook of the tests. Where files share a process, the first call counts. */
function start() {
  if (!snapshots.length) snapshots.push(snapshot());
}

/** Call before each test and its `beforeEach` hooks. @param {string} id @param {boolean} [isTitle] Whether only the end of the id is known. */
function beginTest(id, isTitle) {
  const clean = id.replace(/\p{Cc}/gu, " ").trim();
  if ((clean === plan.test || (isTitle && plan.test.endsWith(` > ${clean}`))) && ++attempts === plan.attempt) putBack();
  else if (!hasBegun) snapshots.unshift(snapshot());
  hasBegun = true;
}

module.exports = { start, beginTest };
