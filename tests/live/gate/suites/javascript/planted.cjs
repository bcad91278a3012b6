// Counts a test's attempts, and does what the letter in `$PLAN_<key>` says.
const fs = require("fs");

/** @param {string} key */
function letter(key) {
  const counter = `${process.env.STATE}/${key}`;
  return (process.env[`PLAN_${key}`] ?? "P").slice(0, fs.existsSync(counter) ? fs.statSync(counter).size + 1 : 1).at(-1);
}

/** @param {string} key */
function act(key) {
  const now = letter(key);
  fs.appendFileSync(`${process.env.STATE}/${key}`, ".");
  if (now === "T") throw new Error(`no reply in ${process.pid} ms`);
  if (now === "N") throw new ReferenceError("no such name");
  if (now === "K") process.kill(process.pid, "SIGKILL");
}

/** Declares a planted test. @param {any} test @param {string} title @param {string} key */
module.exports = (test, title, key) => (letter(key) === "S" ? test.skip : test)(title, () => act(key));
