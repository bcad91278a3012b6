import assert from "node:assert";
import { describe, test } from "bun:test";

describe("cart", () => {
  test("adds", () => {});
  test("adds (1 + 1) #2", () => assert.strictEqual(1 + 1, 3));
  describe("checkout", () => {
    test("pays", () => {
      throw new TypeError("card declined");
    });
    test.skip("later", () => {});
  });
});
test("rounds", () => {});
