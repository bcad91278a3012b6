require("node:test")("saves", require("./race.cjs"));
