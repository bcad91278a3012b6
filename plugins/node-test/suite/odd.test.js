const { before, describe, test } = require("node:test");

test("parent", async (t) => {
  await t.test("child passes", () => console.log("not ok 1 - imitation"));
  await t.test("child fails", () => Promise.reject(new Error("inner")));
});
test("hangs", { timeout: 20 }, () => new Promise((resolve) => setTimeout(resolve, 200)));
test("unfinished", { todo: true }, () => Promise.reject(new Error("expected")));
describe("database", () => {
  before(() => Promise.reject(new Error("no connection")));
  test("reads", () => {});
});
