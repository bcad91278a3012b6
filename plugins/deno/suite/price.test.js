Deno.test("rounds", () => {});
