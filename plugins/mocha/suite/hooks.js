describe("database", () => {
  before(() => {
    throw new Error("no connection");
  });
  it("reads", () => {});
});
describe("server", function () {
  this.timeout(20).retries(1);
  let calls = 0;
  it("hangs", () => new Promise(() => {}));
  it("second time", () => {
    if (++calls < 2) throw new Error("not yet");
  });
});
