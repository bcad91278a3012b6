//! One run of one package's test binary, in any output format, and how it becomes results.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use flakehost_plugin::{Attempt, Ending, Outcome, Parsed, Results, patterns};

use crate::message::{crash_outcome, failure, is_crash};

patterns! {
    /// `\t\tTestSlow/case (10m0s)`, under `running tests:`
    STILL_RUNNING = r"^\t+(\S+) \([\d.hmsµ]+\)$";
    /// `TestAdd`, as `-list` prints it
    LISTED = r"^(?:Test|Example|Fuzz)\w*$";
    /// `goleak: Errors on successful test run` or `FAIL: 2 connections left open`, printed by a check in `TestMain`
    FAILED_CHECK = r"(?i)leak|\bfail|\berror|^exit status (?:[2-9]|\d\d)";
}

/// The results of every package so far.
#[derive(Default)]
pub struct Run {
    pub results: Results,
    pub stopped_early: bool,
    pub cut_off: bool,
    /// The packages whose results `go test` printed from its cache.
    cached: HashSet<String>,
    /// The `-shuffle` seed of each package that failed.
    seeds: Vec<String>,
}

impl Run {
    pub fn add(&mut self, package: &str, name: &str, attempt: Attempt) {
        self.results.attempt(id(package, name), attempt).named(leaf(name));
    }

    pub fn finish(self) -> Parsed {
        let orderly = if self.stopped_early { Ending::StoppedEarly } else { Ending::Finished };
        let mut parsed = self.results.finish(if self.cut_off { Ending::CutOff } else { orderly });
        let mut group: Option<Arc<str>> = None;
        for test in &mut parsed.tests {
            let Some((package, _)) = test.id.as_str().split_once("::") else { continue };
            if group.as_deref() != Some(package) {
                group = Some(package.into());
            }
            test.cached = self.cached.contains(package);
            test.group.clone_from(&group);
        }
        // Without `-v`, a cached package names no tests to mark.
        parsed.cached = !self.cached.is_empty() && !parsed.tests.iter().any(|test| test.cached);
        self.seeds.iter().for_each(|seed| parsed.add_seed(seed));
        parsed
    }
}

/// A log that is cut before the package's last line does not name the package.
pub fn id(package: &str, name: &str) -> String {
    if package.is_empty() { name.to_owned() } else { format!("{package}::{name}") }
}

fn leaf(name: &str) -> &str {
    name.rsplit('/').find(|part| !part.is_empty()).unwrap_or(name)
}

/// Every test that encloses one of these.
pub fn parents<'a>(names: impl IntoIterator<Item = &'a str>) -> HashSet<&'a str> {
    names.into_iter().flat_map(|name| name.match_indices('/').map(|(at, _)| &name[..at])).collect()
}

#[derive(Default, PartialEq)]
enum Scheduling {
    #[default]
    Serial,
    Paused,
    Resumed,
}

#[derive(Default)]
struct Case {
    name: String,
    outcome: Option<Outcome>,
    output: String,
    announced: bool,
    scheduling: Scheduling,
}

impl Case {
    fn failed(&self) -> bool {
        self.outcome.is_some_and(Outcome::is_failure)
    }
}

/// What the `go` command said of a package.
#[derive(Clone, Copy, PartialEq)]
pub enum Status {
    Passed,
    Failed,
    Missing,
}

#[derive(Default)]
pub struct Package {
    cases: Vec<Case>,
    latest: HashMap<String, usize>,
    /// The case that output belongs to.
    current: Option<usize>,
    /// The `PASS` or `FAIL` that the binary prints after its tests. One that died has none.
    verdict: Option<Outcome>,
    crash: Option<String>,
    /// The failed test that a recovered panic followed.
    panicked: Option<usize>,
    still_running: Vec<String>,
    listed: Vec<String>,
    /// The first line after the verdict, which tells why a package of passing tests failed.
    trailing_line: Option<String>,
    /// Whether a line after the verdict reads as a failed check.
    check_failed: bool,
    /// A panic or signal after the verdict.
    late_crash: Option<String>,
    seed: Option<String>,
    pub cached: bool,
    raced_outside: bool,
    parent_aborted: bool,
}

impl Package {
    pub fn is_empty(&self) -> bool {
        self.cases.is_empty()
    }

    pub fn knows(&self, name: &str) -> bool {
        self.latest.contains_key(name)
    }

    fn push(&mut self, name: &str) -> &mut Case {
        let at = self.cases.len();
        self.latest.insert(name.to_owned(), at);
        self.cases.push(Case { name: name.to_owned(), ..Case::default() });
        (self.current, self.verdict, self.crash, self.trailing_line) = (Some(at), None, None, None);
        (self.panicked, self.late_crash, self.check_failed) = (None, None, false);
        &mut self.cases[at]
    }

    pub fn start(&mut self, name: &str) {
        self.push(name).announced = true;
    }

    pub fn switch_to(&mut self, name: &str) {
        self.current = self.latest.get(name).copied();
    }

    pub fn pause(&mut self, name: &str) {
        self.set_scheduling(name, Scheduling::Paused);
    }

    pub fn resume(&mut self, name: &str) {
        self.set_scheduling(name, Scheduling::Resumed);
    }

    fn set_scheduling(&mut self, name: &str, scheduling: Scheduling) {
        self.switch_to(name);
        if let Some(at) = self
            .current
            .filter(|&at| scheduling == Scheduling::Paused || self.cases[at].scheduling == Scheduling::Paused)
        {
            self.cases[at].scheduling = scheduling;
        }
    }

    pub fn end(&mut self, name: &str, outcome: Outcome) {
        self.switch_to(name);
        match self.current.map(|at| &mut self.cases[at]).filter(|case| case.announced) {
            // A second result for one start is the test's own output, so keep the worse one.
            Some(case) => case.outcome = case.outcome.max(Some(outcome)),
            None => self.push(name).outcome = Some(outcome),
        }
    }

    pub fn output(&mut self, line: &str) {
        match line {
            "PASS" => self.verdict = Some(Outcome::Passed),
            "FAIL" => self.verdict = Some(Outcome::Failed),
            "testing: race detected outside of test execution" => self.raced_outside = true,
            _ if line.starts_with("ok  \t") && line.contains("\t(cached)") => self.cached = true,
            _ if let Some(seed) = line.strip_prefix("-test.shuffle ") => self.seed = Some(seed.into()),
            _ if self.verdict.is_some() => {
                self.check_failed |= FAILED_CHECK.is_match(line);
                if self.late_crash.is_none() && (is_crash(line) || line.starts_with("signal: ")) {
                    self.late_crash = Some(line.into());
                }
                if self.trailing_line.is_none() && !line.is_empty() && !line.starts_with("coverage: ") {
                    self.trailing_line = Some(line.to_owned());
                }
            }
            _ if is_crash(line) && (self.crash.is_none() || line.starts_with("panic: test timed out")) => {
                self.crash = Some(line.to_owned());
                self.panicked = self.current.filter(|_| line.contains(" [recovered"));
            }
            _ if self.crash.is_some() => {
                self.still_running.extend(STILL_RUNNING.captures(line).map(|found| found[1].to_owned()));
            }
            _ if self.cases.is_empty() && line.starts_with(['T', 'E', 'F']) && LISTED.is_match(line) => {
                self.listed.push(line.to_owned());
            }
            _ => {
                self.parent_aborted |= line.ends_with("subtest may have called FailNow on a parent test");
                if let Some(at) = self.current {
                    self.cases[at].output.extend([line, "\n"]);
                }
            }
        }
    }

    /// The tests that were running when the binary died.
    fn running_at_crash(&mut self) -> Vec<usize> {
        if let Some(at) = self.panicked {
            // An event stream gives the panic to the outermost test, so look for the innermost that failed with it.
            let name = &self.cases[at].name;
            let inside = |case: &Case| case.name.strip_prefix(name).is_some_and(|rest| rest.starts_with('/'));
            return vec![self.cases.iter().rposition(|case| case.failed() && inside(case)).unwrap_or(at).max(at)];
        }
        let mut running = Vec::new();
        for name in std::mem::take(&mut self.still_running) {
            if self.latest.get(&name).is_none_or(|&at| self.cases[at].outcome.is_some()) {
                self.cases.push(Case { name: name.clone(), ..Case::default() });
                self.latest.insert(name.clone(), self.cases.len() - 1);
            }
            running.extend(self.latest.get(&name));
        }
        if running.is_empty() {
            // Subtests that ended are reported only with their parent, so of the serial ones only the last was running.
            let open = |at: &usize| self.cases[*at].outcome.is_none();
            let all = || (0..self.cases.len()).filter(open);
            running.extend(all().filter(|&at| self.cases[at].scheduling == Scheduling::Resumed));
            running.extend(all().rfind(|&at| self.cases[at].scheduling == Scheduling::Serial));
        }
        let parents = parents(running.iter().map(|&at| self.cases[at].name.as_str()));
        running.iter().copied().filter(|&at| !parents.contains(self.cases[at].name.as_str())).collect()
    }

    pub fn finish(mut self, package: &str, status: Status, run: &mut Run) {
        let died = self.verdict.is_none() && status != Status::Passed;
        let label = if package.is_empty() { "the test binary" } else { package };
        if died {
            let running_at_crash = self.running_at_crash();
            let crash = self.crash.as_deref().unwrap_or("the test began and never ended");
            for &at in &running_at_crash {
                self.cases[at].outcome = Some(crash_outcome(crash));
                self.cases[at].output.push_str(if self.crash.is_some() { crash } else { "" });
            }
            if running_at_crash.is_empty() && status == Status::Failed {
                let why = self.crash.as_deref().unwrap_or("it exited before its tests were over");
                run.results.error(format!("{label}: {why}"));
            }
            run.stopped_early = true;
            run.cut_off |= status == Status::Missing;
        } else if self.raced_outside {
            run.results.error(format!("{label}: race detected outside of test execution"));
        } else if status == Status::Failed && !self.cases.iter().any(Case::failed) {
            let why = self.trailing_line.as_deref().unwrap_or("no test is named");
            run.results.error(format!("{label} failed outside its tests: {why}"));
        } else if let Some(crash) = self.late_crash.as_ref().filter(|_| status == Status::Failed) {
            run.results.error(format!("{label} crashed after its tests: {crash}"));
        } else {
            // It may be a check that failed, or only a teardown's log. A run in which the tests pass will tell.
            run.stopped_early |= self.check_failed && status == Status::Failed;
        }
        run.stopped_early |= self.parent_aborted;
        run.seeds.extend(self.seed.take().filter(|_| status != Status::Passed));
        run.cached.extend(self.cached.then(|| package.to_owned()));
        if status == Status::Passed {
            // A package that passed had no failure: such lines are a test's own output.
            self.cases.retain(|case| !case.failed());
            if self.verdict.is_none() && self.cases.is_empty() {
                self.listed.iter().for_each(|name| run.add(package, name, Outcome::Skipped.into()));
            }
        }
        self.record(package, run);
    }

    fn record(&self, package: &str, run: &mut Run) {
        // `-count` repeats every test. A name that repeats alone is two tests, in `package x` and `package x_test`.
        let mut times = HashMap::<&str, usize>::new();
        let outermost = || self.cases.iter().filter(|case| case.announced && !case.name.contains('/'));
        outermost().for_each(|case| *times.entry(&case.name).or_default() += 1);
        let namesakes = self.verdict.is_some() && times.values().any(|&n| n == 1) && times.values().any(|&n| n > 1);

        let mut seen = HashSet::new();
        let rounds = self.cases.chunk_by(|before, case| {
            seen.insert(before.name.clone());
            let repeats = seen.contains(&case.name);
            if repeats {
                seen.clear();
            }
            !repeats
        });
        for round in rounds {
            let parents = parents(round.iter().filter(|case| case.failed()).map(|case| case.name.as_str()));
            for case in round.iter().filter(|case| !parents.contains(case.name.as_str())) {
                let attempt = match case.outcome {
                    Some(outcome) if outcome.is_failure() => {
                        Attempt::new(outcome, &failure(&case.output).message.unwrap_or_default())
                    }
                    Some(outcome) => outcome.into(),
                    None => continue,
                };
                if namesakes {
                    run.results.record(id(package, &case.name), attempt).named(leaf(&case.name));
                } else {
                    run.add(package, &case.name, attempt);
                }
            }
        }
    }
}
