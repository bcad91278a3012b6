it("saves", require("./race.cjs"));
