import fs from "node:fs";
import { describe, expect, test } from "vitest";

/** Counts calls across runs, in $STATE. */
function count(name) {
  const file = `${process.env.STATE}/${name}`;
  fs.appendFileSync(file, ".");
  return fs.statSync(file).size;
}

describe("cart", () => {
  test("adds", () => console.log("checking out"));
  test("adds (1 + 1) [x]", () => expect(1 + 1).toBe(3));
  describe("checkout", () => {
    test("flaky", () => expect(count("flaky") % 2).toBe(0));
    test.skip("later", () => {});
    test.todo("refunds");
  });
});
