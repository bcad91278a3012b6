// Flaky, broken and stable tests with awkward names.
const fs = require("fs");
const test = require("ava");

test.serial("adds", (t) => t.pass());
test.serial("adds tax", (t) => t.is(19, 20));
test.serial("!syncs (it's [1] + a*b),\tnow", (t) => {
  const flag = `${process.env.STATE}/flaky`;
  if (fs.existsSync(flag)) return t.pass();
  fs.writeFileSync(flag, "");
  throw new Error("connection refused");
});
test.skip("ships", (t) => t.pass());
test.todo("refunds");
test.failing("rounds", (t) => t.fail());
