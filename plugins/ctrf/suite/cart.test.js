/* global describe, expect, jest, test */

jest.retryTimes(1);
let calls = 0;

describe("cart", () => {
  test("adds", () => {});
  test("settles", () => expect(++calls).toBe(2));
  test("totals", () => expect(3).toBe(4));
  test.skip("ships", () => {});
});
