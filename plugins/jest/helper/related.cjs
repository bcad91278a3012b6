// A sequencer for `--listTests` that follows imports with the resolver behind `--findRelatedTests`. That flag alone
// would overlook setup files, and cannot say which changed file no test imports.
const path = require("path");
const { writeGraph } = require(path.join(__dirname, "imports.cjs"));

const loaded = Object.keys(require.cache).find((file) => /jest-resolve-dependencies[\\/]build[\\/]index\.js$/.test(file));
const core = Object.keys(require.cache).find((file) => /@jest[\\/]core[\\/]/.test(file));
const { DependencyResolver } = require(loaded ?? require.resolve("jest-resolve-dependencies", { paths: [core ?? "."] }));

/** The files that Jest loads for every test of a project. @param {any} context */
function setupOf({ config, hasteFS }) {
  const lists = [config.setupFiles, config.setupFilesAfterEnv, config.snapshotSerializers];
  const hooks = [config.globalSetup, config.globalTeardown, config.testEnvironment, config.resolver, config.testRunner];
  const transformers = config.transform.map((/** @type {string[]} */ entry) => entry[1]);
  // A package's manual mock takes its place without being asked for.
  const mocks = hasteFS.getAllFiles().filter((/** @type {string} */ file) => /[\\/]__mocks__[\\/]/.test(file));
  return [...lists.flat(), ...hooks, ...transformers, config.snapshotResolver, ...mocks];
}

/** @param {any} context */
function projectOf(context) {
  const resolver = new DependencyResolver(context.resolver, context.hasteFS);
  // Which of a package's `exports` a test gets depends on its environment.
  const conditions = [undefined, ["node", "require", "default"], ["node", "import", "default"], ["browser", "require", "default"]];
  /** @type {Map<string, string[] | null>} */
  const found = new Map();
  /** @param {string} file */
  const importsOf = (file) => {
    if (!found.has(file)) {
      const isKnown = context.hasteFS.exists(file) || !/\.([cm]?[jt]sx?|vue|svelte)$/.test(file);
      found.set(file, isKnown ? conditions.flatMap((conditions) => resolver.resolve(file, { conditions })) : null);
    }
    return found.get(file) ?? null;
  };
  return { setup: setupOf(context), importsOf };
}

module.exports = class Sequencer {
  /** @param {{path: string, context: any}[]} files */
  sort(files) {
    const projects = new Map([...new Set(files.map((file) => file.context))].map((context) => [context, projectOf(context)]));
    const idOf = (/** @type {string} */ file) => path.relative(process.cwd(), file).replace(/\\/g, "/");
    writeGraph(files.map((file) => ({ id: idOf(file.path), file: file.path, ...projects.get(file.context) })));
    return files;
  }

  cacheResults() {}
};
