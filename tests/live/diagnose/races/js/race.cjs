// A race that a pause at the marked line brings out.
const assert = require("assert");

module.exports = async function race() {
  let saved = false;
  setTimeout(() => (saved = true), 2); // late timer
  await new Promise((resolve) => setTimeout(resolve, 8));
  assert.ok(saved, "nothing was saved");
};
