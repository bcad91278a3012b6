//! What `cargo test` prints: one run for each test binary, with cargo's own lines between them.

use std::collections::HashMap;
use std::sync::Arc;

use flakehost_plugin::{Confidence, Ending, Input, Outcome, Parsed, Test, Totals, text};

use crate::binary::{self, Binary};
use crate::target;

pub const MARKERS: [&str; 7] = [
    "test result: ",
    "\nrunning ",
    " test\ntest ",
    " tests\ntest ",
    " benchmarks\n",
    " benchmark\n",
    "could not compile `",
];

flakehost_plugin::patterns! {
    /// `test result: FAILED. 2 passed; 2 failed; 0 ignored; 0 measured; 0 filtered out`
    RESULT = r"^test result: (ok|FAILED)\. \d+ passed; \d+ failed; ";
    /// `3 tests, 0 benchmarks`
    LIST_END = r"^\d+ tests?, \d+ benchmarks?$";
    /// `error: could not compile `shop` (lib test) due to 1 previous error`
    TEST_BUILD_ERROR = r#"^error: could not compile `[^`]+` \((test "|.* test\))"#;
    /// `Running unittests src/lib.rs (target/debug/deps/shop-8348ca7a80742723)`, `Doc-tests shop`
    NEXT_BINARY = r"^ +(Running .*[/\\]deps[/\\]|Doc-tests \S+$)";
    /// `running 3 tests (shuffle seed: 1234)`
    SEED = r" \(shuffle seed: ([0-9]+)\)";
}

/// The count in `running 3 tests`, which `(shuffle seed: 1)` may follow.
fn announced(line: &str) -> Option<u64> {
    let (count, unit) = line.strip_prefix("running ")?.split(" (shuffle seed").next()?.split_once(' ')?;
    count.parse().ok().filter(|_| unit == "test" || unit == "tests")
}

pub fn detect(log: &str) -> Confidence {
    let any = |literal, test: fn(&str) -> bool| text::lines_with(log, literal).any(|line| test(line.trim_end()));
    let has_results =
        || any(" ...", |line| line.starts_with("test ")) || any("deps", |line| NEXT_BINARY.is_match(line));
    if any("test result: ", |line| RESULT.is_match(line))
        || (any("running ", |line| announced(line).is_some()) && has_results())
        || any(" benchmark", |line| LIST_END.is_match(line))
    {
        return Confidence::Sure;
    }
    Confidence::maybe_if(
        any("could not compile `", |line| TEST_BUILD_ERROR.is_match(line))
            || any("running ", |line| announced(line).is_some()),
    )
}

#[derive(Default)]
struct Reader<'a> {
    current: Binary<'a>,
    /// Binaries that were still running when a later one began.
    outer: Vec<Binary<'a>>,
    runs: Vec<Parsed>,
    listed: Vec<&'a str>,
    errors: Vec<String>,
    compiler_error: Option<&'a str>,
    /// The arguments that cargo suggested after a failure, until it shows that it carried on.
    stopped_at: Option<&'a str>,
    stops: Vec<&'a str>,
    /// Whether the log shows the beginning of its first run.
    starts_whole: bool,
    /// The group that cargo's latest heading announced.
    group: Option<Arc<str>>,
    /// How many runs came before that heading.
    heading_at: Option<usize>,
}

impl<'a> Reader<'a> {
    fn read(&mut self, line: &'a str) {
        if line.starts_with("test result: ") && RESULT.is_match(line) {
            self.end_binary(line);
        } else if self.current.in_details {
            self.current.quoted += usize::from(announced(line).is_some());
            self.current.read(line);
        } else if let Some(count) = announced(line) {
            let outer = std::mem::replace(&mut self.current, Binary::of(Some(count)));
            self.outer.extend(outer.announced.is_some().then_some(outer));
        } else if !self.read_cargo(line) {
            // A log may be cut at the top, but other tools print `failures:` too.
            let is_ours = self.current.announced.is_some() || (self.runs.is_empty() && !self.starts_whole);
            if is_ours {
                self.current.read(line);
            }
        }
    }

    fn end_binary(&mut self, line: &str) {
        let count = |word| text::count_before(line, word);
        let totals = Totals::new(count("passed").saturating_add(count("measured")), count("failed"), count("ignored"));
        if self.current.quoted > 0 && self.current.announced != Some(totals.all()) {
            self.current.quoted -= 1;
            return;
        }
        let binary = std::mem::replace(&mut self.current, self.outer.pop().unwrap_or_default());
        let runs = if self.current.announced.is_some() { &mut self.current.inner } else { &mut self.runs };
        let mut run = binary.finish(totals, count("filtered"));
        run.tests.iter_mut().for_each(|test| test.group.clone_from(&self.group));
        runs.push(run);
    }

    fn read_cargo(&mut self, line: &'a str) -> bool {
        let is_idle = self.current.announced.is_none();
        let words = line.trim_start();
        if let Some((_, hint)) =
            line.strip_prefix("error: ").and_then(|rest| rest.split_once("test failed, to rerun pass "))
        {
            self.cut_off();
            self.stopped_at = Some(hint);
            // A binary with a harness of its own fails without a line that we can read.
            if self.heading_at.is_some_and(|at| self.runs.len() == at) {
                self.errors.push(format!("a test binary failed with no test to blame; to rerun it, pass {hint}"));
            }
        } else if is_idle && line.starts_with(' ') && (words.starts_with("Running ") || words.starts_with("Doc-tests "))
        {
            (self.group, self.heading_at) = (target::group(words).map(Into::into), Some(self.runs.len()));
        } else if line.starts_with("error: ")
            && (line.ends_with(" target failed:") || line.ends_with(" targets failed:"))
        {
            self.stopped_at = None;
        } else if words.starts_with("Finished ") && is_idle {
            self.stops.extend(self.stopped_at.take());
        } else if words.starts_with("process didn't exit successfully") && self.is_second_fault(words) {
            let how = words.rsplit_once("` ").map_or("", |(_, how)| how);
            self.errors.push(format!("a test binary failed with no test to blame {how}"));
        } else if is_idle && line.starts_with("error: could not compile `") {
            self.errors.push(self.compiler_error.take().map_or(line.into(), |first| format!("{line}\n{first}")));
        } else if is_idle && (line.starts_with("error[") || line.starts_with("error: ")) {
            self.compiler_error = self.compiler_error.or(Some(line));
        } else if let Some(name) = line.strip_suffix(": test").filter(|_| is_idle) {
            self.listed.push(name);
        } else if is_idle && line.contains(" benchmark") && LIST_END.is_match(line) {
            let tests = self.listed.drain(..).map(|name| binary::test(name, Outcome::Skipped)).collect();
            self.runs.push(Parsed::new(tests, Ending::Finished));
        } else {
            return false;
        }
        true
    }

    /// Whether the exit that cargo reports in this line is more than the binary's failed tests account for.
    fn is_second_fault(&self, line: &str) -> bool {
        let is_explained = |run: &Parsed| {
            run.tests.iter().any(Test::ended_failed) && (run.ending == Ending::CutOff || line.ends_with(": 101)"))
        };
        self.stopped_at.is_some()
            && self.heading_at != Some(self.runs.len())
            && !self.runs.last().is_some_and(is_explained)
    }

    fn cut_off(&mut self) {
        let open = self.outer.drain(..).chain([std::mem::take(&mut self.current)]);
        self.runs.extend(open.filter(|binary| !binary.is_empty()).flat_map(Binary::cut_off));
    }
}

pub fn parse(input: &Input) -> Parsed {
    let first_result = input.text.find("test result: ").unwrap_or(input.text.len());
    let starts_whole =
        text::lines_with(&input.text[..first_result], "running ").any(|line| announced(line.trim_end()).is_some());
    let mut reader = Reader { starts_whole, ..Reader::default() };
    text::lines(input.text).for_each(|(_, line)| reader.read(line.trim_end()));
    reader.cut_off();
    let mut all = Parsed::new(Vec::new(), reader.runs.iter().map(|run| run.ending).max().unwrap_or_default());
    all.errors = reader.errors;
    for run in reader.runs {
        all.tests.extend(run.tests);
        all.warnings.extend(run.warnings);
        all.deselected = all.deselected.saturating_add(run.deselected);
        if let Some(totals) = run.totals {
            *all.totals.get_or_insert_default() += totals;
        }
    }
    ungroup_namesakes(&mut all.tests);
    // Without `--no-fail-fast`, cargo stops at the first binary that fails, and does not say whether it had others.
    // Only a single package's doctests are known to come last.
    let mut stops =
        reader.stops.into_iter().chain(reader.stopped_at).filter(|hint| hint.trim_matches(['`', '\'']) != "--doc");
    if let Some(hint) = stops.next() {
        if input.dir.is_some() || hint.contains("-p ") {
            all.ending = all.ending.max(Ending::StoppedEarly);
        } else {
            // A saved log is read as far as it goes, and without totals no pass is inferred from it.
            all.totals = None;
            all.warnings.push("cargo stopped at the first test binary that failed; any later one did not run".into());
        }
    }
    all.with_seeds(input.text, &SEED)
}

/// Failures with one name in two binaries become one test, whose group could name only one of them.
fn ungroup_namesakes(tests: &mut [Test]) {
    let mut failures = HashMap::<_, usize>::new();
    tests.iter().filter(|test| test.ended_failed()).for_each(|test| *failures.entry(test.id.clone()).or_default() += 1);
    for test in tests.iter_mut().filter(|test| test.ended_failed() && failures[&test.id] > 1) {
        test.group = None;
    }
}

#[test]
fn a_run_that_cargo_ended_at_a_failed_binary_stopped_early() {
    let mut input = Input::log(include_str!("../fixtures/fail-fast.log"));
    assert_eq!(parse(&input).totals, None);
    input.dir = Some("/home/dev/project".into());
    assert_eq!(parse(&input).ending, Ending::StoppedEarly);
    assert_eq!(parse(&input.with_text(include_str!("../fixtures/plain.log"))).ending, Ending::Finished);
}

#[test]
fn each_test_has_the_group_of_its_binary() {
    let tests = parse(&Input::log(include_str!("../fixtures/plain.log"))).tests;
    let mut groups: Vec<_> = tests.iter().map(|test| test.group.as_deref().unwrap()).collect();
    groups.dedup();
    assert_eq!(groups, ["lib shop", "test till", "doc shop"]);
}
