const test = require("ava");

test("forgets a promise", (t) => {
  Promise.reject(new Error("nobody waits"));
  t.pass();
});
