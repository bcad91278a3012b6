import { expect, it } from "vitest";

globalThis.cart = { total: 0 };

it("victim", () => {
  expect(globalThis.cart.total++).toBe(0);
});
