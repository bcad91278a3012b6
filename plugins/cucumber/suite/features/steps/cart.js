const assert = require("assert");
const fs = require("fs");
const { Given } = require("@cucumber/cucumber");

Given("a price of {int}", (price) => assert.ok(price === 2, `${price} is not 2`));
Given("a shaky network", () => {
  const flag = `${process.env.STATE}/flaky`;
  if (fs.existsSync(flag)) return;
  fs.writeFileSync(flag, "");
  throw new Error("connection refused");
});
Given("unfinished work", () => "pending");
Given("no carrier", () => "skipped");
