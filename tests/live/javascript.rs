//! The JavaScript harnesses, run for real: through `flakehost run`, and steered by each plugin's `drive`.

#![cfg(unix)]

use std::fs;

use flakehost_plugin::drive::{Command, Request, Want};
use flakehost_plugin::{Ending, Input, Outcome, Parsed, Plugin, TestId};
use flakehost_plugin_bun::Bun;
use flakehost_plugin_deno::Deno;
use flakehost_plugin_jest::Jest;
use flakehost_plugin_mocha::Mocha;
use flakehost_plugin_node_test::NodeTest;
use flakehost_plugin_playwright::Playwright;
use flakehost_plugin_tap::Tap;
use flakehost_plugin_vitest::Vitest;

use crate::support::{Done, Project};

/// Tests with awkward names. Each notes in `$STATE/ran` that it ran; `draws` notes a random number instead.
const AWKWARD: &str = r#"
const ran = (name) => fs.appendFileSync(`${process.env.STATE}/ran`, `${name}\n`);
let calls = 0;
describe("cart", () => {
  it("adds", () => ran("1"));
  it("adds \"more\" (1 + 1) [x] > $y", () => ran("2"));
});
it("once", () => {
  ran("3");
  if (++calls === 2) throw new Error("called twice");
});
it("draws", () => fs.writeFileSync(`${process.env.STATE}/drawn`, String(Math.random())));
"#;

/// A second file, with a namesake of a test in the first.
const NAMESAKE: &str = r#"
const ran = (name) => fs.appendFileSync(`${process.env.STATE}/ran`, `${name}\n`);
it("once", () => ran("4"));
it("last", () => ran("5"));
"#;

const VITEST_IMPORTS: &str = "import fs from 'node:fs'; import { describe, it, beforeAll } from 'vitest';";
const REQUIRE_FS: &str = "const fs = require('node:fs');";
const NODE_IMPORTS: &str = "const fs = require('node:fs'); const { describe, it } = require('node:test');";
const BUN_IMPORTS: &str = "import fs from 'node:fs'; import { describe, it } from 'bun:test';";
const DENO_IMPORTS: &str = "import fs from 'node:fs'; const it = Deno.test, describe = (_, body) => body();";
const PLAYWRIGHT_IMPORTS: &str =
    "const fs = require('node:fs'); const it = require('@playwright/test').test, describe = it.describe;";

/// One test of each verdict. `flaky` fails in every other run.
const PLANTED: &str = r#"
it("stable", () => {});
it("broken", () => { throw new Error("always"); });
it("flaky", () => {
  fs.appendFileSync(`${process.env.STATE}/count`, ".");
  if (fs.statSync(`${process.env.STATE}/count`).size % 2) throw new Error("sometimes");
});
"#;

/// A project and the plugin that steers its runner.
struct Steered {
    project: Project,
    plugin: &'static dyn Plugin,
    command: &'static str,
}

impl Steered {
    fn new(plugin: &'static dyn Plugin, command: &'static str, imports: &str) -> Self {
        let project = Project::new();
        project.link_node_modules().write("package.json", "{}");
        project.write("a.test.js", [imports, AWKWARD].concat()).write("b.test.js", [imports, NAMESAKE].concat());
        Self { project, plugin, command }
    }

    fn request(&self, wants: Vec<Want>) -> Request {
        Request::new(Command::new(self.command.split(' ')), wants)
    }

    /// Does as the host does. Returns the results, the tests that noted a run, and the output.
    fn run(&self, mut request: Request) -> (Parsed, String, Done) {
        let scratch = tempfile::tempdir_in(self.project.outside("")).unwrap();
        request.scratch = scratch.path().to_str().unwrap().into();
        request.project.dir = self.project.dir().to_str().unwrap().into();
        let invocation = self.plugin.drive(&request).unwrap();
        for (name, text) in &invocation.files {
            fs::write(scratch.path().join(name), text).unwrap();
        }
        let ran = self.project.outside("state/ran");
        fs::write(&ran, "").unwrap();
        let mut command = self.project.command(&invocation.argv[0]);
        let done =
            Done::of(command.args(&invocation.argv[1..]).envs(invocation.env.iter().map(|e| (&e.name, &e.value))));

        let text = match invocation.reports.first() {
            Some(glob) => {
                let glob = globset::Glob::new(glob).unwrap().compile_matcher();
                let report = fs::read_dir(&scratch).unwrap().flatten().find(|file| glob.is_match(file.file_name()));
                fs::read_to_string(report.unwrap_or_else(|| panic!("no report: {done:?}")).path()).unwrap()
            }
            None => [&*done.stdout, &done.stderr]
                .concat()
                .lines()
                .map(|line| flakehost_plugin::text::strip_escapes(line) + "\n")
                .collect(),
        };
        let mut input = Input::new(&text);
        input.dir = Some(request.project.dir);
        (self.plugin.parse(&input), fs::read_to_string(ran).unwrap().replace('\n', ""), done)
    }

    fn want(&self, wants: Vec<Want>) -> (Parsed, String) {
        let (parsed, ran, done) = self.run(self.request(wants));
        assert_eq!(parsed.ending, Ending::Finished, "{done:?}");
        assert_eq!(parsed.errors, [""; 0], "{done:?}");
        (parsed, ran)
    }

    /// Checks that each want does what it says, with ids taken from a listing.
    fn does_everything(&self) {
        let (listed, ran) = self.want(vec![Want::List]);
        assert_eq!(ran, "");
        assert!(listed.tests.iter().all(|test| test.outcome() == Outcome::Skipped));
        let ids: Vec<TestId> = listed.tests.into_iter().map(|test| test.id).collect();
        let pick = |places: &[usize]| places.iter().map(|&at| ids[at].clone()).collect::<Vec<_>>();

        let (parsed, ran) = self.want(vec![Want::Only(pick(&[0, 2, 5])), Want::Workers(1)]);
        assert_eq!(passes(&parsed).len(), 3);
        assert_eq!(sorted(&ran), "135");
        let mut request = self.request(vec![Want::Only(pick(&[1]))]);
        request.for_people = true;
        assert_eq!(self.run(request).1, "2");

        let (parsed, ran) = self.want(vec![Want::Sequence(pick(&[5, 2, 1, 0]))]);
        assert_eq!((passes(&parsed), ran.as_str()), (pick(&[5, 2, 1, 0]), "5321"));

        let drawn = || fs::read_to_string(self.project.outside("state/drawn")).unwrap();
        assert_eq!(self.want(vec![Want::Reversed, Want::RandomSeed(7)]).1, "54321");
        let first = drawn();
        let (_, ran) = self.want(vec![Want::Shuffled(1), Want::Workers(1), Want::RandomSeed(7)]);
        assert_eq!((sorted(&ran).as_str(), drawn()), ("12345", first));
        assert_ne!(ran, "12345");

        let (parsed, _) = self.want(vec![Want::Only(pick(&[2])), Want::Repeat(3)]);
        let test = parsed.tests.iter().find(|test| test.id == ids[2]).unwrap();
        let outcomes: Vec<Outcome> = test.attempts.iter().map(|attempt| attempt.outcome).collect();
        assert_eq!(outcomes, [Outcome::Passed, Outcome::Failed, Outcome::Passed]);
    }

    /// Checks that these tests, and no others, run.
    fn selects(&self, ids: &[&str], marks: &str) {
        let mut ids: Vec<TestId> = ids.iter().map(|&id| id.into()).collect();
        let (parsed, ran) = self.want(vec![Want::Only(ids.clone())]);
        let mut passed = passes(&parsed);
        passed.sort();
        ids.sort();
        assert_eq!((passed, sorted(&ran).as_str()), (ids, marks));
    }

    /// Checks that passes are named when a recipe hides the command.
    fn names_passes_when_sealed(&self) {
        self.project.write("Makefile", format!("test:\n\t{}\n", self.command));
        let mut request = Request::new(Command::new(["make", "test"]), vec![]);
        request.command.sealed = true;
        assert_eq!(passes(&self.run(request).0).len(), 6);
    }
}

fn passes(parsed: &Parsed) -> Vec<TestId> {
    parsed.tests.iter().filter(|test| test.outcome() == Outcome::Passed).map(|test| test.id.clone()).collect()
}

fn sorted(ran: &str) -> String {
    let mut marks: Vec<char> = ran.chars().collect();
    marks.sort_unstable();
    marks.into_iter().collect()
}

#[test]
fn jest_can_be_steered_and_keeps_its_configuration() {
    let jest = Steered::new(&Jest, "jest .test.js", "");
    jest.project.write("package.json", r#"{"jest": {"setupFilesAfterEnv": ["./setup.js"]}}"#);
    jest.project.write("setup.js", "globalThis.fs = require('node:fs');");
    jest.does_everything();
    jest.names_passes_when_sealed();
}

#[test]
fn vitest_can_be_steered() {
    let vitest = Steered::new(&Vitest, "vitest .test.js", VITEST_IMPORTS);
    vitest.does_everything();
    vitest.names_passes_when_sealed();
}

#[test]
fn vitest_keeps_its_reporters_and_tells_projects_apart() {
    let vitest = Steered::new(&Vitest, "vitest run", VITEST_IMPORTS);
    let config = "export default { test: { projects: ['packages/*'], reporters: ['dot', ['junit', { outputFile: 'own.xml' }]] } };";
    let hooked = "describe('db', () => { beforeAll(() => { throw new Error('down'); }); it('reads', () => {}); it.skip('later'); });";
    vitest
        .project
        .write("vitest.config.mjs", config)
        .write("packages/api/b.test.js", [VITEST_IMPORTS, NAMESAKE].concat());
    vitest.project.write("packages/web/b.test.js", [VITEST_IMPORTS, NAMESAKE, hooked].concat());

    let only = ["[api] b.test.js > last", "[web] b.test.js > once", "[web] b.test.js > db > *"];
    let (parsed, ran, done) = vitest.run(vitest.request(vec![Want::Only(only.map(TestId::from).into())]));
    assert_eq!(sorted(&ran), "45", "{done:?}");
    let failed: Vec<&str> =
        parsed.tests.iter().filter(|test| test.ended_failed()).map(|test| test.id.as_str()).collect();
    assert_eq!(failed, ["[web] b.test.js > db > reads"]);
    assert!(vitest.project.read("own.xml").contains("<testcase"));
    done.says("Test Files");
}

#[test]
fn skip_snippets_work_when_pasted() {
    let jest = Steered::new(&Jest, "jest", REQUIRE_FS);
    let snippet = Jest.skip_snippet(&["a.test.js > once".into()]).unwrap();
    jest.project.write(&snippet.file, format!("module.exports = {{ {} }};", snippet.text));
    assert_eq!(jest.want(vec![]).1, "45");

    let vitest = Steered::new(&Vitest, "vitest", VITEST_IMPORTS);
    let snippet = Vitest.skip_snippet(&["a.test.js > cart > adds".into()]).unwrap();
    vitest.project.write(&snippet.file, format!("export default {{ test: {{ {} }} }};", snippet.text));
    assert_eq!(sorted(&vitest.want(vec![]).1), "2345");

    let mocha = Steered::new(&Mocha, "mocha a.test.js", REQUIRE_FS);
    let snippet = Mocha.skip_snippet(&["cart adds".into()]).unwrap();
    mocha.project.write(&snippet.file, format!("{{ {} }}", snippet.text));
    assert_eq!(sorted(&mocha.want(vec![]).1), "23");

    let playwright = Steered::new(&Playwright, "playwright test", PLAYWRIGHT_IMPORTS);
    let snippet = Playwright.skip_snippet(&["a.test.js › cart › adds".into()]).unwrap();
    playwright.project.write(&snippet.file, format!("export default {{ {} }};", snippet.text));
    assert_eq!(sorted(&playwright.want(vec![Want::Shuffled(3), Want::Workers(1)]).1), "2345");
}

#[test]
fn mocha_can_be_steered() {
    let mocha = Steered::new(&Mocha, "mocha a.test.js b.test.js", REQUIRE_FS);
    // Mocha's ids name no file, and it runs a file's top-level tests before its groups.
    mocha.project.write(
        "a.test.js",
        [REQUIRE_FS, &AWKWARD.replace("it(\"once\"", "describe('a', () => { it(\"once\""), "});"].concat(),
    );
    mocha.project.write("b.test.js", [REQUIRE_FS, "describe('b', () => {", NAMESAKE, "});"].concat());
    mocha.does_everything();
    mocha.names_passes_when_sealed();
}

#[test]
fn mocha_shows_its_retries_and_a_bail_from_its_configuration() {
    let mocha = Steered::new(&Mocha, "mocha a.test.js", REQUIRE_FS);
    mocha.project.write(".mocharc.json", r#"{"bail": true, "retries": 1}"#);
    mocha.project.write("a.test.js", [REQUIRE_FS, PLANTED].concat());
    let (parsed, ..) = mocha.run(mocha.request(vec![]));
    assert_eq!((parsed.ending, parsed.tests[1].attempts.len()), (Ending::StoppedEarly, 2));

    let mut request = mocha.request(vec![]);
    request.keep_going = true;
    let (parsed, ..) = mocha.run(request);
    assert_eq!(parsed.ending, Ending::Finished);
    assert!(parsed.tests[2].ever_failed() && !parsed.tests[2].ended_failed());
}

const AWKWARD_TITLE: &str = r#"adds "more" (1 + 1) [x] > $y"#;

#[test]
fn playwright_selects_by_project_and_lists() {
    let playwright = Steered::new(&Playwright, "playwright test", PLAYWRIGHT_IMPORTS);
    playwright
        .project
        .write("playwright.config.js", "module.exports = { projects: [{ name: 'x' }, { name: 'x y' }] };");
    assert_eq!(playwright.want(vec![Want::List]).0.tests.len(), 12);
    let awkward = format!("[x] › a.test.js › cart › {AWKWARD_TITLE}");
    playwright.selects(&["[x y] › a.test.js › cart › adds", &awkward, "[x] › b.test.js › once"], "124");
}

#[test]
fn the_other_runners_can_be_steered() {
    let node = Steered::new(&NodeTest, "node --test", NODE_IMPORTS);
    node.selects(&["last"], "5");
    assert!(node.want(vec![Want::Only(vec![format!("cart > {AWKWARD_TITLE}").into()])]).1.contains('2'));

    let bun = Steered::new(&Bun, "bun test", BUN_IMPORTS);
    bun.selects(&["a.test.js > cart > adds", "a.test.js > once"], "13");
    bun.selects(&[&format!("a.test.js > cart > {AWKWARD_TITLE}")], "2");

    let deno = Steered::new(&Deno, "deno test -A", DENO_IMPORTS);
    deno.selects(&["a.test.js > adds", "a.test.js > once"], "13");
    deno.selects(&[&format!("a.test.js > {AWKWARD_TITLE}")], "2");

    let draw = || {
        assert_eq!(sorted(&deno.want(vec![Want::RandomSeed(7), Want::Shuffled(1), Want::Workers(2)]).1), "12345");
        fs::read_to_string(deno.project.outside("state/drawn")).unwrap()
    };
    assert_eq!(draw(), draw());
    assert_eq!(bun.want(vec![Want::Shuffled(1)]).1, bun.want(vec![Want::Shuffled(1)]).1);

    let bats = Steered::new(&Tap, "bats a.bats", "");
    let test = |name, mark| format!("@test \"{name}\" {{\n  echo {mark} >>\"$STATE/ran\"\n}}\n");
    bats.project.write("a.bats", test("adds (1)", 1) + &test("adds (1) more", 2));
    bats.selects(&["adds (1)"], "1");
}

/// Runs `flakehost run` on the planted tests, whose ids begin with `prefix`.
fn tells_verdicts_apart(command: &str, imports: &str, prefix: &str) {
    let project = Project::new();
    project.link_node_modules().write("package.json", r#"{"scripts": {"test": "jest"}}"#);
    project.write("a.test.js", [imports, PLANTED].concat());
    let done = project.sh(&format!("flakehost run -n 4 --json -- {command}")).expect(1);
    assert_eq!(done.verdicts(), [format!("{prefix}broken broken"), format!("{prefix}flaky flaky")]);
    let report = done.json();
    assert_eq!((&report["summary"]["tests"], &report["summary"]["crashed_runs"]), (&3.into(), &0.into()));
}

#[test]
fn run_jest() {
    tells_verdicts_apart("jest", REQUIRE_FS, "a.test.js > ");
}

#[test]
fn run_jest_behind_npm() {
    tells_verdicts_apart("npm test", REQUIRE_FS, "a.test.js > ");
}

#[test]
fn run_vitest() {
    tells_verdicts_apart("vitest", VITEST_IMPORTS, "a.test.js > ");
}

#[test]
fn run_mocha() {
    tells_verdicts_apart("mocha a.test.js", REQUIRE_FS, "");
}

#[test]
fn run_node_test() {
    tells_verdicts_apart("node --test", NODE_IMPORTS, "");
}

#[test]
fn run_playwright() {
    tells_verdicts_apart("playwright test", PLAYWRIGHT_IMPORTS, "a.test.js › ");
}

#[test]
fn run_bun() {
    tells_verdicts_apart("bun test", BUN_IMPORTS, "a.test.js > ");
}

#[test]
fn run_deno() {
    tells_verdicts_apart("deno test -A", DENO_IMPORTS, "a.test.js > ");
}
