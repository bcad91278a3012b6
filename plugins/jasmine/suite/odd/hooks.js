describe("stock", () => {
  beforeAll(() => {
    throw new Error("no database");
  });
  it("reads", () => {});
});
describe("till", () => {
  afterAll(() => {
    throw new Error("cannot close");
  });
  it("opens", () => {});
});
afterAll(() => {
  throw new Error("cannot clean up");
});
