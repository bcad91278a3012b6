// Packs an npm package into FOLDER, with the version and the description that Cargo.toml gives.
//   node npm/pack.js FOLDER                  flakehost, which holds the launcher
//   node npm/pack.js FOLDER TARGET BINARY    the package that holds one platform's binary
"use strict";

const { execFileSync, execSync } = require("node:child_process");
const fs = require("node:fs");
const { tmpdir } = require("node:os");
const path = require("node:path");

/** @typedef {{ os: string, cpu: string, libc?: string }} Platform */
/** @typedef {{ name: string, version: string, description: string, license: string, repository: string, keywords: string[] }} Crate */
/** @typedef {{ manifest: object, program: string, source: string }} Contents */

/** @type {Record<string, Platform>} */
const PLATFORMS = require(`${__dirname}/platforms.json`);
const ROOT = path.dirname(__dirname);

/** @param {Platform} platform */
const packageName = ({ os, cpu }) => `@flakehost/${os}-${cpu}`;

/** @returns {Crate} */
function readCrate() {
  const metadata = execFileSync("cargo", ["metadata", "--no-deps", "--format-version=1"], { cwd: ROOT });
  /** @type {Crate[]} */
  const crates = JSON.parse(metadata.toString()).packages;
  return crates.filter(({ name }) => name === "flakehost")[0];
}

/**
 * @param {Crate} crate
 * @returns {Contents}
 */
function launcher({ name, version, description, keywords }) {
  const optionalDependencies = Object.fromEntries(Object.values(PLATFORMS).map((each) => [packageName(each), version]));
  const program = "launcher.js";
  const manifest = { name, description, keywords, bin: { [name]: program }, engines: { node: ">=16" }, optionalDependencies };
  return { manifest, program, source: path.join(__dirname, program) };
}

/**
 * @param {Platform} platform
 * @param {string} source
 * @returns {Contents}
 */
function binary(platform, source) {
  const { os, cpu, libc } = platform;
  const manifest = {
    name: packageName(platform),
    description: `The flakehost binary for ${os} on ${cpu}`,
    os: [os],
    cpu: [cpu],
    libc: libc && [libc],
    // Yarn cannot run a file that it keeps zipped.
    preferUnplugged: true,
  };
  return { manifest, program: os === "win32" ? "flakehost.exe" : "flakehost", source };
}

/**
 * @param {Crate} crate
 * @param {Contents} contents
 * @param {string} folder
 */
function pack({ version, license, repository }, { manifest, program, source }, folder) {
  const stage = fs.mkdtempSync(path.join(tmpdir(), "flakehost-npm-"));
  try {
    const whole = { ...manifest, version, license, repository: { type: "git", url: `git+${repository}.git` } };
    fs.writeFileSync(path.join(stage, "package.json"), `${JSON.stringify(whole, null, 2)}\n`);
    fs.copyFileSync(path.join(ROOT, "LICENSE"), path.join(stage, "LICENSE"));
    fs.copyFileSync(path.join(ROOT, "crates/flakehost/README.md"), path.join(stage, "README.md"));
    fs.copyFileSync(source, path.join(stage, program));
    fs.chmodSync(path.join(stage, program), 0o755);
    // Through a shell, because npm is a batch file on Windows.
    const packed = execSync("npm pack --loglevel=error --no-update-notifier", { cwd: stage }).toString().trim();
    fs.mkdirSync(folder, { recursive: true });
    fs.copyFileSync(path.join(stage, packed), path.join(folder, packed));
  } finally {
    fs.rmSync(stage, { recursive: true });
  }
}

const [folder, target, source] = process.argv.slice(2);
if (!folder || (target && !(source && target in PLATFORMS))) {
  console.error(`Usage: pack.js FOLDER [TARGET BINARY], where TARGET is one of ${Object.keys(PLATFORMS).join(", ")}`);
  process.exit(2);
}
const crate = readCrate();
pack(crate, target ? binary(PLATFORMS[target], source) : launcher(crate), folder);
