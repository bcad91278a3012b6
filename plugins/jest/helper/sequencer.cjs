// Orders Jest's files, and adds setup.cjs to each project: `--setupFilesAfterEnv` would replace the user's own.
const path = require("path");
const { plan, arrangeFiles } = require(path.join(__dirname, "arrange.cjs"));

/** @typedef {{path: string, context: {config: {cwd: string, setupFilesAfterEnv: string[]}}}} TestFile */

module.exports = class Sequencer {
  /** @param {TestFile[]} files */
  sort(files) {
    for (const context of new Set(files.map((file) => file.context))) {
      const setupFilesAfterEnv = [path.join(__dirname, "setup.cjs"), ...context.config.setupFilesAfterEnv];
      context.config = { ...context.config, setupFilesAfterEnv };
    }
    return arrangeFiles(files, (/** @type {TestFile} */ file) => path.relative(process.cwd(), file.path).replace(/\\/g, "/"));
  }

  /** Whatever is added to the results reaches the JSON report. @param {TestFile[]} _ @param {{repeated?: boolean}} results */
  cacheResults(_, results) {
    results.repeated = plan.repeat !== null;
  }
};
