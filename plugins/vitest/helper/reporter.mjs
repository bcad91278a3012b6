// A reporter that writes flakehost's side report, brings back the reporters that `--reporter` displaced, and installs
// the plan when there is one.
import fs from "node:fs";
import { createRequire } from "node:module";
import path from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";

const scratch = path.dirname(fileURLToPath(import.meta.url));
const require = createRequire(import.meta.url);

/** @param {string | undefined} project @param {string} file */
const fileId = (project, file) => (project ? `[${project}] ` : "") + file.replace(/\\/g, "/");

/** @param {any} error */
const describe = (error) => `${error.nameStr || error.name || "Unknown Error"}: ${error.message}\n\n${error.diff ?? ""}`;

/** The reporters that Vitest would have used without ours. @param {any} vitest */
async function displacedReporters(vitest) {
  const configured = [(vitest.vite ?? vitest.server).config.test?.reporters ?? []].flat();
  if (!configured.length) configured.push("default", ...(process.env.GITHUB_ACTIONS === "true" ? ["github-actions"] : []));
  const resolve = createRequire(fs.realpathSync(process.argv[1])).resolve;
  /** @param {string} name */
  const load = (name) => import(pathToFileURL(path.join(resolve("vitest/package.json"), "../dist", name)).href);
  const builtIn = (await load("node.js")).ReportersMap ?? (await load("reporters.js")).ReportersMap;
  /** @param {any} entry */
  const create = async (entry) => {
    const [name, options = {}] = Array.isArray(entry) ? entry : [entry];
    if (typeof name !== "string") return name;
    const module = name === "html" ? "@vitest/ui/reporter" : name;
    return new (builtIn[name] ?? (await (vitest.import?.(module) ?? vitest.runner.executeId(module))).default)(options);
  };
  return Promise.all(configured.map(create));
}

/** @param {any} vitest @param {(files: any[], idOf: (file: any) => string) => any[]} sortFiles */
function installSequencer(vitest, sortFiles) {
  const Usual = vitest.config.sequence.sequencer;
  vitest.config.sequence.sequencer = class extends Usual {
    /** @param {any[]} files */
    sort(files) {
      return sortFiles(files, (/** @type {any} */ file) => {
        const [project, module] = file.moduleId ? [file.project, file.moduleId] : file;
        return fileId(project.config.name, path.relative(project.config.root, module));
      });
    }
  };
}

/** Whether a project runs several files with the same modules or globals. @param {any} project */
function sharesModules({ config }) {
  const pool = config.poolOptions?.[config.pool] ?? {};
  return config.isolate === false || pool.isolate === false || Boolean(pool.singleFork || pool.singleThread);
}

/** Whether a file failed in one of its own hooks, and not while it was loaded. @param {any} file */
const hookFailed = (file) => Object.values(file.result?.hooks ?? {}).includes("run");

/** @param {any} vitest */
function installPlan(vitest) {
  const { arrangeFiles, onlySelects } = require(path.join(scratch, "arrange.cjs"));
  installSequencer(vitest, arrangeFiles);
  for (const { config } of vitest.projects) {
    // The setup file needs Node.
    if (!config.browser?.enabled) config.setupFiles = [path.join(scratch, "setup.mjs"), ...config.setupFiles];
    else if (!onlySelects) throw new Error("flakehost cannot arrange tests in browser mode");
  }
}

/** Every attempt at a test. Vitest keeps one list of errors for them all. @param {any} test */
function attempts(test) {
  const { state, retryCount = 0, errors = [] } = test.result ?? {};
  /** @param {any} error */
  const failed = (error) => ({ outcome: "failed", message: error && describe(error) });
  if (state === "run") return [{ outcome: "crashed" }];
  if (state !== "pass" && state !== "fail") return [{ outcome: "skipped" }];
  /** @type {number[] | undefined} */
  const counts = test.meta?.flakehostErrorCounts;
  if (counts && !test.fails && (counts.at(-1) ?? 0) === errors.length) {
    return counts.map((count, at) => (count > (counts[at - 1] ?? 0) ? failed(errors[counts[at - 1] ?? 0]) : { outcome: "passed" }));
  }
  const failures = retryCount + Number(state === "fail");
  const all = Array.from({ length: failures }, (_, at) => failed(errors[Math.floor((at * errors.length) / failures)]));
  return state === "pass" ? [...all, { outcome: "passed" }] : all;
}

/**
 * The tests under a task. Those in a group whose hook threw share its error, so that a retry can answer for it.
 * @param {any} task @param {string} id @param {any} [hookError]
 * @returns {{id: string, name: string, attempts: {outcome: string, message?: string}[]}[]}
 */
function tests(task, id, hookError) {
  if (task.tasks) {
    const error = hookError ?? (task.filepath && !hookFailed(task) ? undefined : task.result?.errors?.[0]);
    const children = [...task.tasks].sort((a, b) => (a.meta?.flakehostPlace ?? 0) - (b.meta?.flakehostPlace ?? 0));
    const found = children.flatMap((/** @type {any} */ child) => tests(child, `${id} > ${child.name}`, error));
    const blamed = found.some((/** @type {any} */ test) => test.attempts.at(-1).outcome !== "skipped");
    const own = { id: `${id} > *`, name: task.name, attempts: [{ outcome: "errored", message: error && describe(error) }] };
    return error && !hookError && !blamed ? [...found, own] : found;
  }
  const takesHookError = hookError && task.result?.state !== "fail" && !leftOut.has(task.id);
  return [{ id, name: task.name, attempts: takesHookError ? [{ outcome: "errored", message: describe(hookError) }] : attempts(task) }];
}

/** The tests that were skipped from the start. A failing hook marks the others as skipped too. */
const leftOut = new Set();

/** @param {any} task */
function noteLeftOut(task) {
  if (task.mode === "skip" || task.mode === "todo") leftOut.add(task.id);
  task.tasks?.forEach(noteLeftOut);
}

export default class Reporter {
  /** @param {any} vitest */
  async onInit(vitest) {
    this.vitest = vitest;
    if (fs.existsSync(path.join(scratch, "plan.json"))) installPlan(vitest);
    const earlierOrder = path.join(scratch, "earlier-order.cjs");
    if (fs.existsSync(earlierOrder)) installSequencer(vitest, require(earlierOrder));
    // Otherwise a failed test, which may yet be excused, switches off the coverage thresholds.
    if (process.env.FLAKEHOST_GATING && vitest.config.coverage?.enabled) vitest.config.coverage.reportOnFailure = true;
    if (vitest.reporters.length > 1) return;
    for (const reporter of await displacedReporters(vitest)) {
      vitest.reporters.push(reporter);
      await reporter.onInit?.(vitest);
    }
  }

  /** @param {any[]} files */
  onCollected(files = []) {
    files.forEach(noteLeftOut);
  }

  /** @param {any} module */
  onTestModuleCollected(module) {
    noteLeftOut(module.task);
  }

  onFinished() {
    this.onTestRunEnd();
  }

  onTestRunEnd() {
    const { state, config, projects } = this.vitest;
    const startedAt = (/** @type {any} */ file) => file.result?.startTime ?? Infinity;
    const files = [...state.getFiles()].sort((a, b) => startedAt(a) - startedAt(b)).map((file) => ({
      id: fileId(file.projectName, file.name),
      path: path.relative(process.cwd(), file.filepath),
      ended: ["pass", "fail", "skip", "todo"].includes(file.result?.state ?? file.mode),
      error: hookFailed(file) ? undefined : file.result?.errors?.map(describe)[0],
      tests: tests(file, fileId(file.projectName, file.name)),
    }));
    const failures = files.flatMap((file) => file.tests).filter((test) => test.attempts.at(-1)?.outcome === "failed");
    const stopped = (config.bail > 0 && failures.length >= config.bail) || files.some((file) => !file.ended);
    const parallel = config.fileParallelism !== false && config.maxWorkers !== 1;
    const ordering = { isolated: !projects.some(sharesModules), parallel, seed: config.sequence.seed?.toString() };
    const report = { flakehost: "vitest", stopped, ...ordering, unhandled: state.getUnhandledErrors().map(describe), files };
    fs.writeFileSync(path.join(scratch, `vitest-${process.pid}.json`), JSON.stringify(report));
  }
}
