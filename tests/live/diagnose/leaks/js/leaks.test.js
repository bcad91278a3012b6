const assert = require("node:assert");

describe("shop", () => {
  it("polluter", () => {
    globalThis.visits = 1;
    process.env.SHOP_MODE = "debug";
  });
  it("victim", () => assert.ok(!process.env.SHOP_MODE));
});
