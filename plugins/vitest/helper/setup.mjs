// Runs before each test file, and rearranges its tasks once it has declared them.
import { existsSync } from "node:fs";
import { createRequire } from "node:module";
import { beforeAll, beforeEach } from "vitest";

const load = createRequire(import.meta.url);
const { plan, arrange, seedRandom } = load("./arrange.cjs");
const leaksFile = load.resolve("./arrange.cjs").replace(/arrange\.cjs$/, "leaks.cjs");
const leaks = existsSync(leaksFile) ? load(leaksFile) : undefined;
const worker = Reflect.get(globalThis, "__vitest_worker__");

/** @param {any} task @returns {string} */
function id(task) {
  if (task.filepath) return (task.projectName ? `[${task.projectName}] ` : "") + task.name;
  return `${id(task.suite?.id ? task.suite : task.file)} > ${task.name}`;
}

/** @param {any} task */
function prepare(task) {
  task.shuffle = false;
  if (plan.in_sequence) task.concurrent = false;
  if (plan.no_retries) task.retry = 0;
  if (plan.repeat !== null) task.repeats = plan.repeat - 1;
  task.tasks?.forEach(prepare);
  // A group with nothing left to run must not run its hooks.
  if (task.tasks && !task.filepath && task.tasks.every((/** @type {any} */ child) => child.mode !== "run")) task.mode = "skip";
}

seedRandom(worker.filepath.split("/").at(-1));

beforeAll(() => {
  const file = worker.current.file ?? worker.current;
  arrange(file, {
    children: (/** @type {any} */ task) => task.tasks,
    id,
    skip: (/** @type {any} */ test) => Object.assign(test, { mode: "skip", result: { state: "skip" } }),
  });
  prepare(file);
  file.tasks.forEach(function number(/** @type {any} */ task, /** @type {number} */ at) {
    task.meta.flakehostPlace = at;
    task.tasks?.forEach(number);
  });
  leaks?.start();
});

beforeEach(({ task, onTestFinished }) => {
  leaks?.beginTest(id(task));
  seedRandom(id(task));
  if (plan.repeat === null) return;
  // Vitest keeps one list of errors for all repeats; its length after each tells them apart.
  const meta = /** @type {{flakehostErrorCounts?: number[]}} */ (task.meta);
  onTestFinished(() => void (meta.flakehostErrorCounts ??= []).push(task.result?.errors?.length ?? 0));
});
