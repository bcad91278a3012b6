import assert from "node:assert";

Deno.test("adds", () => console.log("imitation ... FAILED (1ms)"));
Deno.test("adds (1 + 1)", () => assert.strictEqual(1 + 1, 3));
Deno.test.ignore("later", () => {});
Deno.test("checkout", async (t) => {
  await t.step("opens", () => {});
  await t.step("pays", () => Promise.reject(new TypeError("card declined")));
});
