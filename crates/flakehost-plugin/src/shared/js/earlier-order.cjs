// Sorts test files in the order of an earlier run. Files that it did not reach come last.
/** @type {string[]} */
const earlier = require(`${__dirname}/earlier-order.json`);
const ranks = new Map(earlier.map((id, rank) => [id, rank]));

/**
 * @template T
 * @param {T[]} files
 * @param {(file: T) => string} idOf
 */
module.exports = function sortFiles(files, idOf) {
  const rank = (/** @type {T} */ file) => ranks.get(idOf(file)) ?? ranks.size;
  return [...files].sort((a, b) => rank(a) - rank(b));
};
