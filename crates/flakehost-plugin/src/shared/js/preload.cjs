// Loaded through NODE_OPTIONS: adds arguments to a runner that is started out of flakehost's reach.
const fs = require("fs");
const path = require("path");
/** @type {{program: string, args: string[], unless: string[]}} */
const { program, args, unless } = JSON.parse(fs.readFileSync(path.join(__dirname, "preload.json"), "utf8"));

const started = path.basename(process.argv[1] || "").replace(/\.[cm]?js$/, "");
const given = process.argv.slice(2).map((word) => word.split("=")[0]);

// A runner that one of the tests starts is no part of the suite.
if (started === program && !process.env.FLAKEHOST_IN_RUNNER) {
  process.env.FLAKEHOST_IN_RUNNER = "1";
  if (!given.some((flag) => flag === "--" || unless.includes(flag))) {
    process.argv.push(...args.map((word) => word.replace("{pid}", String(process.pid))));
    const cwd = JSON.stringify(process.cwd());
    const report = path.join(__dirname, `${process.pid}.json`);
    process.on("exit", () => {
      if (fs.existsSync(report)) fs.writeFileSync(report, `{"cwd":${cwd},${fs.readFileSync(report, "utf8").slice(1)}`);
    });
    // In a workspace, this tells whose report is whose.
    for (const name of [`${process.pid}.json`, `${program}-${process.pid}.json`]) {
      fs.writeFileSync(path.join(__dirname, `${name}.cwd`), process.cwd());
    }
  }
}
