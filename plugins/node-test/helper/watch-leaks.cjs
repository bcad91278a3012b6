// Loaded through NODE_OPTIONS: tells the watcher of leaks when each test begins.

// The runner starts a process for each file. One that a test starts in turn is no part of the suite.
if (process.env.NODE_TEST_CONTEXT && !process.env.FLAKEHOST_WATCHES_LEAKS) {
  process.env.FLAKEHOST_WATCHES_LEAKS = "1";
  const leaks = require(`${__dirname}/leaks.cjs`);
  leaks.start();
  require("node:test").beforeEach((test) => leaks.beginTest(test.name, true));
}
