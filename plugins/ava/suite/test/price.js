const test = require("ava");

test("adds", (t) => {
  t.log("some output");
  t.pass();
});
