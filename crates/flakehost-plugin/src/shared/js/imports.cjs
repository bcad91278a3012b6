// Writes graph.json: what each test file can import, and the signs that a resolver cannot see all of it.
const fs = require("fs");
const path = require("path");

/** @type {string[]} */
const changed = require(path.join(__dirname, "changed.json"));

/** @type {[RegExp, string][]} */
const OPAQUE = [
  // require("node:child_process")
  [/["'](node:)?(child_process|worker_threads|cluster|execa|cross-spawn|shelljs|tinyexec|zx)["']/, "starts another process"],
  // import(`./locales/${name}.js`)
  [/(?<![.\w$])(require|import|jest\.requireActual)\((?!\s*(\/\*.*?\*\/\s*)?("[^"]*"|'[^']*'|`[^`$]*`)\s*[,)])/, "computes an import"],
  // require.context("./pages")
  [/\b(require\.context|createRequire)\(/, "computes an import"],
];
// import { readFile } from "node:fs/promises"
const FILE_SYSTEM = /["'](node:)?(fs|fs\/promises|fs-extra|graceful-fs|glob|fast-glob|globby)["']/;

/** @param {string} file */
const isInstalled = (file) => file.split(/[\\/]/).includes("node_modules");

/** @typedef {{opaque?: string, reads: boolean, names: string[]}} Signs */
/** @type {Map<string, Signs>} */
const known = new Map();

/** @param {string} file @param {string[]} imports What the resolver found for it. @returns {Signs} */
function signsIn(file, imports) {
  const cached = known.get(file);
  if (cached) return cached;
  const text = /\.([cm]?[jt]sx?|vue|svelte)$/.test(file) ? fs.readFileSync(file, "utf8") : "";
  const why = OPAQUE.find(([pattern]) => pattern.test(text))?.[1];
  /** A string that ends in the file's name, and is not the import of a namesake. @param {string} other */
  const isNamed = (other) => {
    const name = path.basename(other);
    const stem = name.replace(/\.[cm]?[jt]sx?$/, "");
    const isResolved = imports.some((found) => path.basename(found) === name);
    return !isResolved && [name, `/${stem}`].some((end) => ['"', "'", "`"].some((quote) => text.includes(end + quote)));
  };
  const shown = path.relative(process.cwd(), file).replace(/\\/g, "/");
  const signs = { opaque: why && `${shown} ${why}`, reads: FILE_SYSTEM.test(text), names: changed.filter(isNamed) };
  known.set(file, signs);
  return signs;
}

/**
 * @typedef {object} TestFile
 * @property {string} id
 * @property {string} file
 * @property {(string | null | undefined)[]} setup The files that the runner loads for it.
 * @property {(file: string) => string[] | null} importsOf Null for a file that the resolver cannot read.
 */

/** @param {TestFile} test */
function describe({ id, file, setup, importsOf }) {
  const own = (/** @type {any} */ other) => typeof other === "string" && !isInstalled(other) && fs.existsSync(other);
  const imports = new Set(/** @type {string[]} */ ([file, ...setup].filter(own)));
  /** @type {string | undefined} */
  let opaque;
  let reads = false;
  const names = new Set();
  for (const next of imports) {
    const found = importsOf(next);
    const signs = signsIn(next, found ?? []);
    opaque ??= found ? signs.opaque : `the imports of ${path.basename(next)} cannot be followed`;
    reads ||= signs.reads;
    signs.names.forEach((name) => names.add(name));
    found?.filter(own).forEach((other) => imports.add(other));
  }
  return { id, file, imports: [...imports], opaque, reads, names: [...names] };
}

/** @param {TestFile[]} tests */
function writeGraph(tests) {
  fs.writeFileSync(path.join(__dirname, "graph.json"), JSON.stringify({ tests: tests.map(describe) }));
}

module.exports = { writeGraph, isInstalled };
