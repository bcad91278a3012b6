import { expect, test } from "vitest";

test("starts", () => expect(1).toBe(2));
