require("./planted.cjs")(test, "last", "last");
