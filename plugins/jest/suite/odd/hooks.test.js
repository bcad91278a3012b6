describe("database", () => {
  afterEach(() => {
    throw new Error("teardown failed");
  });
  test("fails twice", () => expect([1]).toEqual([2]));
});
test("hangs", () => new Promise(() => {}), 20);
test("twin", () => {});
test("twin", () => expect(true).toBe(false));
