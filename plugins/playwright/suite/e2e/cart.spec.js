const { expect, test } = require("@playwright/test");

test.describe("cart", () => {
  test("adds", () => {});
  test("adds (1 + 1)", { tag: "@fast" }, () => expect(1 + 1).toBe(3));
  test("flaky", () => expect(test.info().retry).toBe(1));
  test.skip("later", () => {});
});
test("hangs", () => {
  test.setTimeout(200);
  return new Promise(() => {});
});
test("known bug", () => {
  test.fail();
  expect(1).toBe(2);
});
