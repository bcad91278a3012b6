// Selects, orders and seeds tests as plan.json says. Each harness's helper hands it that harness's tree of tests.
/* istanbul ignore file */

/**
 * @typedef {object} Plan
 * @property {string[] | null} chosen
 * @property {boolean} in_sequence
 * @property {boolean} reversed
 * @property {number | null} shuffle
 * @property {number | null} repeat
 * @property {number | null} random_seed
 * @property {boolean} list
 * @property {boolean} no_retries
 */
/** @type {Plan} */
const plan = require(`${__dirname}/plan.json`);

const ranks = new Map((plan.chosen || []).map((id, rank) => [id, rank]));
const fileRanks = new Map((plan.chosen || []).map((id, rank) => [id.split(" > ")[0], rank]));
const wildcards = (plan.chosen || []).filter((id) => id.includes(" > *"));

/** An id as flakehost spells it. @param {string} id */
const clean = (id) => id.replace(/\p{Cc}/gu, " ").trim();

/** A test's place among those chosen, or -1. A file's id chooses all in it, and `*` any titles. @param {string} id */
function rankOf(id) {
  if (!plan.chosen) return 0;
  /** @param {string} pattern */
  const fits = (pattern) => {
    const at = pattern.indexOf(" > *") + 3;
    return id.startsWith(pattern.slice(0, at)) && id.endsWith(pattern.slice(at + 1));
  };
  return ranks.get(id) ?? ranks.get(id.split(" > ")[0]) ?? ranks.get(wildcards.find(fits) ?? "") ?? -1;
}

/** Numbers in [0, 1) that depend only on the seed and the name. @param {number} seed @param {string} name */
function generator(seed, name) {
  let state = seed;
  for (let at = 0; at < name.length; at++) state = Math.imul(state ^ name.charCodeAt(at), 0x01000193);
  return () => {
    state = (state + 0x9e3779b9) | 0;
    let bits = Math.imul(state ^ (state >>> 16), 0x85ebca6b);
    bits = Math.imul(bits ^ (bits >>> 13), 0xc2b2ae35);
    return ((bits ^ (bits >>> 16)) >>> 0) / 2 ** 32;
  };
}

let draw = Math.random;
if (plan.random_seed !== null) Math.random = () => draw();

/** Restarts Math.random for a file or a test, so that its numbers do not depend on what ran before. @param {string} id */
function seedRandom(id) {
  if (plan.random_seed !== null) draw = generator(plan.random_seed, id);
}

/**
 * @template T
 * @param {{item: T, id: string, rank: number}[]} entries
 * @returns {T[]}
 */
function order(entries) {
  const seed = plan.shuffle;
  if (seed !== null) entries.forEach((entry) => (entry.rank = generator(seed, entry.id)()));
  if (seed !== null || plan.in_sequence) entries.sort((a, b) => a.rank - b.rank);
  if (plan.reversed) entries.reverse();
  return entries.map((entry) => entry.item);
}

/**
 * The files to run, in order.
 * @template T
 * @param {T[]} files
 * @param {(file: T) => string} idOf
 */
function arrangeFiles(files, idOf) {
  const entries = files.map((item) => ({ item, id: idOf(item), rank: fileRanks.get(idOf(item)) ?? -1 }));
  entries.sort((a, b) => Number(a.id > b.id) - Number(a.id < b.id));
  return order(entries.filter((entry) => !plan.chosen || entry.rank >= 0));
}

/**
 * Orders a tree in place, and returns the rank of its last chosen test. A group stays together, since its hooks run
 * once, and takes the place of its last test.
 * @template T
 * @param {T} node
 * @param {{children(node: T): T[] | undefined, id(node: T): string, skip(test: T): void}} tree
 * @returns {number}
 */
function arrange(node, tree) {
  const children = tree.children(node);
  if (!children) {
    const rank = rankOf(clean(tree.id(node)));
    if (rank < 0 || plan.list) tree.skip(node);
    return rank;
  }
  const entries = children.map((item) => ({ item, id: tree.id(item), rank: arrange(item, tree) }));
  const last = entries.reduce((most, entry) => Math.max(most, entry.rank), -1);
  order(entries).forEach((item, at) => (children[at] = item));
  return last;
}

/** Whether the runner's flags already do what is needed, if less exactly. */
const onlySelects =
  !plan.in_sequence && !plan.reversed && !plan.list && (plan.shuffle ?? plan.repeat ?? plan.random_seed) === null;

module.exports = { plan, onlySelects, arrange, arrangeFiles, seedRandom };
