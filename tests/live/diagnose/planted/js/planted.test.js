// Jest and Mocha both run these.
const assert = require("node:assert");

const settings = (globalThis.settings = {});

describe("order", () => {
  it("victim", () => assert.ok(!settings.debug));
  it("bystander", () => assert.ok(settings));
  it("polluter", () => {
    settings.debug = true;
  });
});

describe("planted", () => {
  const seen = [];
  it("repeat", () => assert.strictEqual(seen.push(1), 1));
  it("random_seed", () => assert.ok(Math.random() < 0.7));
});
