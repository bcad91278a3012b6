import { expect, test } from "vitest";

let calls = 0;

test("second time", { retry: 2 }, () => expect(++calls).toBe(2));
test("never", { retry: 2 }, () => {
  throw new TypeError("always wrong");
});
