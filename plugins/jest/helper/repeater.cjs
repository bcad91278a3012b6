// A sequencer that starts Jest's files in the order of an earlier run.
const path = require("path");
const sortFiles = require(path.join(__dirname, "earlier-order.cjs"));

module.exports = class Repeater {
  /** @param {{path: string}[]} files */
  sort(files) {
    return sortFiles(files, (/** @type {{path: string}} */ file) => path.relative(process.cwd(), file.path).replace(/\\/g, "/"));
  }

  cacheResults() {}
};
