const assert = require("node:assert");

describe("cart", () => {
  it("adds", () => {});
  it("adds (1 + 1) #2", () => assert.strictEqual(1 + 1, 3));
  describe("checkout", () => {
    it("pays", () => {
      throw new TypeError("card declined");
    });
    it.skip("later", () => {});
  });
});
it("rounds", () => {});
