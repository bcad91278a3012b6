import { test } from "vitest";

test("leaks a rejection", async () => {
  Promise.reject(new Error("nobody waits"));
  await new Promise((resolve) => setTimeout(resolve, 5));
});
