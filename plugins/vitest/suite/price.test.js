import { expect, test } from "vitest";

test("rounds", () => expect(Math.round(1.5)).toBe(2));
