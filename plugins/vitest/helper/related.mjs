// A reporter that runs no test: it follows imports through Vite, as `vitest related` does. That command alone would
// overlook setup files, and cannot say which changed file no test imports.
import fs from "node:fs";
import { createRequire } from "node:module";
import path from "node:path";
import { fileURLToPath } from "node:url";

const { writeGraph, isInstalled } = createRequire(import.meta.url)(fileURLToPath(new URL("imports.cjs", import.meta.url)));

/** Adds a file's imports to `found`, and theirs. @param {any} project @param {string} file @param {Map<string, string[] | null>} found */
async function follow(project, file, found) {
  if (found.has(file) || isInstalled(file)) return;
  found.set(file, null);
  const server = project.vite ?? project.server;
  const result = await server.transformRequest(file, { ssr: true }).catch(() => null);
  if (!result) return;
  /** @param {string} url */
  const fileOf = (url) => {
    const plain = url.replace(/\?.*/, "");
    return plain.startsWith("/@fs/") ? path.resolve(plain.slice(process.platform === "win32" ? 5 : 4)) : path.join(project.config.root, plain);
  };
  /** @type {string[]} */
  const urls = [...(result.deps ?? []), ...(result.dynamicDeps ?? [])];
  const isFile = (/** @type {string} */ url) => fs.statSync(fileOf(url), { throwIfNoEntry: false })?.isFile();
  // A plugin's virtual module can stand for any file.
  if (urls.some((url) => url.startsWith("/@id/__x00__") && !/vite\/|plugin-vue:/.test(url))) return;
  const imports = urls.filter(isFile).map(fileOf);
  const mocks = imports.map((other) => path.join(path.dirname(other), "__mocks__", path.basename(other))).filter(fs.existsSync);
  found.set(file, [...imports, ...mocks]);
  await Promise.all([...imports, ...mocks].map((other) => follow(project, other, found)));
}

/** The files that Vitest loads for every test of a project. @param {any} vitest @param {any} project @returns {string[]} */
function setupOf(vitest, { config }) {
  const mocks = path.join(config.root, "__mocks__");
  const mocked = fs.existsSync(mocks) ? fs.readdirSync(mocks, { recursive: true }).map((name) => path.join(mocks, String(name))) : [];
  const named = [config.setupFiles, config.globalSetup, vitest.config.globalSetup, config.snapshotSerializers, config.environment];
  const files = [...named.flat(), ...mocked].filter((file) => typeof file === "string").map((file) => path.resolve(config.root, file));
  return files.filter((file) => fs.statSync(file, { throwIfNoEntry: false })?.isFile());
}

export default class Reporter {
  /** @param {any} vitest */
  async onInit(vitest) {
    // The filters are known only once the run has begun, and no test may start.
    const pick = vitest.specifications.getRelevantTestSpecifications.bind(vitest.specifications);
    vitest.specifications.getRelevantTestSpecifications = async (/** @type {string[]} */ filters) => {
      const [tests, graphs] = [/** @type {object[]} */ ([]), new Map()];
      for (const { project, moduleId } of await pick(filters)) {
        if (!graphs.has(project)) graphs.set(project, new Map());
        const [found, setup, file] = [graphs.get(project), setupOf(vitest, project), path.resolve(moduleId)];
        for (const start of [file, ...setup]) await follow(project, start, found);
        // What the configuration imports is in place for every test.
        const configured = [vitest.vite, project.vite].flatMap((server) => server.config.configFileDependencies);
        const name = path.relative(project.config.root, file).replace(/\\/g, "/");
        const id = (project.config.name ? `[${project.config.name}] ` : "") + name;
        const importsOf = (/** @type {string} */ other) => (found.has(other) ? found.get(other) : []);
        tests.push({ id, file, setup: [...setup, ...configured], importsOf });
      }
      writeGraph(tests);
      process.exit(0);
    };
  }
}
