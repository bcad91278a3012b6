import { beforeAll, describe, expect, test } from "bun:test";

let calls = 0;
test("second time", () => expect(++calls).toBe(2), { retry: 2 });
test("hangs", () => new Promise(() => {}), 20);
test.todo("refunds");
describe("database", () => {
  beforeAll(() => Promise.reject(new Error("no connection")));
  test("reads", () => {});
});
