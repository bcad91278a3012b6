const test = require("ava");

test.beforeEach(() => {
  throw new Error("no database");
});
test("reads", (t) => t.pass());
