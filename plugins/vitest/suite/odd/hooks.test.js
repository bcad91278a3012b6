import { afterEach, beforeAll, describe, expect, test } from "vitest";

describe("database", () => {
  afterEach(() => {
    throw new Error("teardown failed");
  });
  test("fails twice", () => expect([1]).toEqual([2]));
});
test("hangs", () => new Promise(() => {}), 20);
test("twin", () => {});
test("twin", () => expect(true).toBe(false));
describe("server", () => {
  beforeAll(() => {
    throw new Error("port in use");
  });
  test("answers", () => {});
});
test.each([1, 2])("shares an error %i", () => expect(1).toBe(2));
