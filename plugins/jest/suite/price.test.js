test("rounds", () => expect(Math.round(1.5)).toBe(2));
