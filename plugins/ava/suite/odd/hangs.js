const test = require("ava");

test("waits", () => new Promise((done) => setTimeout(done, 60000)));
