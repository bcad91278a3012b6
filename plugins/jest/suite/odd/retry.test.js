jest.retryTimes(2, { logErrorsBeforeRetry: true });
let calls = 0;

test("second time", () => expect(++calls).toBe(2));
test("never", () => {
  throw new TypeError("always wrong");
});
