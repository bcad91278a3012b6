const plant = require("./planted.cjs");

describe("the (shop)", () => {
  plant(test, `pay it's "a+b" [1] $.*`, "pay");
  plant(test, `pay it's "a+b" [1] $.* more`, "more");
});
plant(test, "ship", "ship");
