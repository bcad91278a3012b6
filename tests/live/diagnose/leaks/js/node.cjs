const assert = require("node:assert");
const { test } = require("node:test");

test("polluter", () => {
  process.env.SHOP_MODE = "debug";
  globalThis.user = "guest";
});
test("victim", () => assert.ok(!globalThis.user));
