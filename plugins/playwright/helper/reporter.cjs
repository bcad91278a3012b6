// Added through PW_TEST_REPORTER, beside the user's reporters: writes what flakehost reads of Playwright's JSON format.
const fs = require("fs");
const path = require("path");

module.exports = class Reporter {
  /** @type {{message?: string}[]} */
  errors = [];
  /** @type {import("@playwright/test/reporter").TestCase[]} */
  tests = [];

  printsToStdio() {
    return false;
  }

  /** @param {unknown} _ @param {import("@playwright/test/reporter").Suite} suite */
  onBegin(_, suite) {
    this.tests = suite.allTests();
  }

  /** @param {{message?: string, value?: string}} error */
  onError(error) {
    this.errors.push({ message: error.message ?? error.value });
  }

  onEnd() {
    const suites = this.tests.map((test) => {
      const [, projectName, file, ...titles] = test.titlePath();
      const expectedStatus = process.argv.includes("--list") ? "skipped" : test.expectedStatus;
      const results = test.results.map(({ status, errors }) => {
        const messages = errors.map((error) => error.message ?? error.value ?? "");
        // A retry would pass on the snapshot that this attempt wrote, so that error outranks the first.
        return { status, error: { message: messages.find((message) => message.includes(", writing actual")) ?? messages[0] } };
      });
      const spec = {
        title: titles.filter(Boolean).join(" › "),
        path: path.relative(process.cwd(), test.location.file),
        tests: [{ projectName, expectedStatus, results }],
      };
      return { title: file, specs: [spec] };
    });
    const slots = this.tests.flatMap((test) => test.results.map((result) => result.parallelIndex));
    const workers = new Set(slots.filter((slot) => slot >= 0)).size;
    const report = { flakehost: "playwright", suites, errors: this.errors, workers };
    fs.writeFileSync(path.join(__dirname, `playwright-${process.pid}.json`), JSON.stringify(report));
  }
};
