// Flaky, broken and stable tests with awkward names.
const fs = require("fs");

describe("cart", () => {
  it("adds", () => expect(1).toBe(1));
  it("adds tax", () => {
    expect(19).toBe(20);
    expect([1]).toEqual([2]);
  });
  it("syncs (it's [1] + a=b),\tnow", () => {
    const flag = `${process.env.STATE}/flaky`;
    if (fs.existsSync(flag)) return;
    fs.writeFileSync(flag, "");
    throw new Error("connection refused");
  });
  xit("ships", () => {});
});
