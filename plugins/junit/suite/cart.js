const assert = require("node:assert");
const { describe, it } = globalThis;

describe("cart", () => {
  it("adds <b> & more", () => {});
  it("totals", () => assert.strictEqual(3, 4));
  it("totals", () => {});
  it.skip("ships", () => {});
});
