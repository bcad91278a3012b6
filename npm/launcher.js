#!/usr/bin/env node
// The `flakehost` command of the npm package: runs this platform's binary, and ends as that does.
"use strict";

const { spawn } = require("node:child_process");
const { constants } = require("node:os");

/** flakehost's exit code for a fault of its own. */
const ERROR = 2;
const IS_WINDOWS = process.platform === "win32";
/** @type {NodeJS.Signals[]} */
const SIGNALS = IS_WINDOWS ? ["SIGINT", "SIGBREAK"] : ["SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT"];

/**
 * @param {string} message
 * @returns {never}
 */
function fail(message) {
  console.error(`error: ${message}`);
  process.exit(ERROR);
}

/** @returns {string} */
function findBinary() {
  const platform = `${process.platform}-${process.arch}`;
  const name = `@flakehost/${platform}`;
  const { version, optionalDependencies } = require(`${__dirname}/package.json`);
  if (!(name in optionalDependencies)) fail(`flakehost has no binary for ${platform}. Build it with Cargo.`);
  try {
    return require.resolve(`${name}/flakehost${IS_WINDOWS ? ".exe" : ""}`);
  } catch {
    const libc = process.platform === "linux" ? " It needs glibc, so on Alpine build flakehost with Cargo." : "";
    return fail(
      `${name}@${version}, which holds flakehost's binary, is not installed. Install again without --omit=optional, ` +
        `and do not copy node_modules from another platform.${libc}`,
    );
  }
}

const binary = findBinary();
// Listen first, so that no signal ends the launcher and leaves the binary running. Windows gives Ctrl-C to the binary
// too, and `kill` there would end it before it could report.
for (const signal of SIGNALS) process.on(signal, () => IS_WINDOWS || child.kill(signal));
const child = spawn(binary, process.argv.slice(2), { stdio: "inherit" });

child.on("error", (error) => fail(`cannot run ${binary}: ${error.message}. Install flakehost again.`));
child.on("exit", (code, signal) => {
  process.exitCode = signal ? 128 + (constants.signals[signal] ?? 0) : (code ?? ERROR);
  // A shell stops its script only for a command that died of the signal. Node has its own uses for some others.
  if (signal && SIGNALS.includes(signal)) {
    process.removeAllListeners(signal);
    process.kill(process.pid, signal);
  }
});
