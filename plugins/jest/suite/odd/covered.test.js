test("covers half", () => expect(require("./sign")(1)).toBe(1));
