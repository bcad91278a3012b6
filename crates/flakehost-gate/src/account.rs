//! The gate's account of what was excused and why.

use std::cell::LazyCell;

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use flakehost_blame::compare::Comparison;
use flakehost_core::package;
use flakehost_core::rules::Quarantine;
use flakehost_host::suite::Suite;
use flakehost_plugin::{Outcome, Test, TestId};
use flakehost_report::actions::{Level, annotation};
use flakehost_report::json::Json;
use flakehost_report::words::count;
use flakehost_report::{Document, Line, Page, Tone, json_document, junit};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Serialize;

use crate::sources::Sources;
use crate::{Decision, Finding};

/// How many tests of each list are shown as text. GitHub keeps ten annotations of a level.
const SHOWN: usize = 30;
const ANNOTATIONS: usize = 10;

#[derive(Default)]
#[non_exhaustive]
pub struct Account {
    pub findings: Vec<Finding>,
    /// Why the gate fails, whatever becomes of the tests.
    pub refusals: Vec<String>,
    /// Why no failed test was retried.
    pub mass_failure: Option<String>,
    pub notes: Vec<String>,
    /// The tests that never failed, each with its harness.
    pub others: Vec<(String, Test)>,
    /// How many times the command was started.
    pub runs: u32,
    /// How many new tests had a burn-in.
    pub burnt_in: usize,
    /// Whether the first run had no tests.
    pub empty: bool,
    pub interrupted: bool,
    /// Whether the exit code fails the build although every failure was excused.
    pub strict: bool,
    /// What the user can do next.
    pub next: Page,
    /// For each test that a rerun excused, which rerun that was.
    pub(crate) excuses: HashMap<TestId, String>,
    /// The tests whose every failure was a known flake of committed code. They need no comparison with a base.
    pub(crate) known_flakes: HashSet<TestId>,
    /// When the first run began, and how long it took.
    pub(crate) first_run: Option<(Timestamp, Duration)>,
    /// The commit that failures were compared with, and what that showed.
    pub(crate) base: Option<String>,
    pub(crate) comparisons: HashMap<TestId, Comparison>,
}

/// What `gate` decided.
#[derive(Serialize, JsonSchema)]
struct Body<'a> {
    /// Whether every failure was excused.
    passed: bool,
    /// How many times the command was started.
    runs: u32,
    /// The tests that failed at least once.
    tests: Vec<TestBody<'a>>,
    /// Why the gate fails, whatever becomes of the tests.
    refusals: Vec<&'a str>,
    notes: &'a [String],
    /// How many new tests had a burn-in.
    burnt_in: usize,
    /// The commit that failures were compared with. Null when none was compared.
    base: Option<&'a str>,
}

json_document!(Body<'_>, "gate");

#[derive(Serialize, JsonSchema)]
struct TestBody<'a> {
    id: &'a str,
    harness: &'a str,
    attempts: Vec<&'static str>,
    /// `retried` and `quarantined` are excused; `new-flake` and `failed` are not.
    decision: &'static str,
    reason: String,
    message: Option<&'a str>,
    /// Whether it has failed in the suite and passed alone more than once in a row.
    likely_order_dependent: bool,
    /// What `--base` showed.
    comparison: Option<&'a Comparison>,
}

fn terms(entry: &Quarantine) -> String {
    let until = entry.expires.map(|day| format!(" until {day}")).unwrap_or_default();
    let owner = entry.owner.as_ref().map(|owner| format!(" ({owner})")).unwrap_or_default();
    format!("quarantined{until}{owner}{}{}", if entry.reason.is_empty() { "" } else { ": " }, entry.reason)
}

impl Account {
    fn reason(&self, finding: &Finding) -> String {
        let mut reason = match &finding.decision {
            Decision::Retried => {
                let rerun = self.excuses.get(&finding.test.id).map_or("", String::as_str);
                let passed = finding.test.attempts.iter().rposition(|attempt| attempt.outcome == Outcome::Passed);
                format!("it passed on attempt {}{rerun}", passed.unwrap_or(0) + 1)
            }
            Decision::Quarantined(entry) => terms(entry),
            Decision::NewFlake(reason) | Decision::Failed(reason) => reason.clone(),
        };
        if let Some(comparison) = self.comparisons.get(&finding.test.id) {
            reason += &format!("; {}", comparison.reason);
        }
        if let Some(day) = finding.expired.as_ref().and_then(|entry| entry.expires) {
            reason += &format!("; its quarantine expired on {day}, and excuses nothing");
        }
        if finding.is_likely_order_dependent() {
            let times = finding.passed_only_alone;
            reason += &format!(". It is likely order-dependent: {times} times in a row it failed among its neighbours");
        }
        reason
    }

    /// Takes in the account of one of several suites. Its sentences get the suite's name.
    pub fn add(&mut self, suite: &str, other: Self) {
        let named = |text: String| format!("{suite}: {text}");
        let failed = other.findings.iter().filter(|finding| !finding.is_excused()).count();
        self.notes.extend((failed > 0).then(|| named(format!("{} not excused.", count(failed, "test")))));
        self.notes.extend(other.notes.into_iter().map(named));
        self.refusals.extend(other.refusals.into_iter().map(named));
        self.mass_failure = self.mass_failure.take().or(other.mass_failure.map(named));
        self.findings.extend(other.findings);
        self.others.extend(other.others);
        self.excuses.extend(other.excuses);
        self.comparisons.extend(other.comparisons);
        self.base = self.base.take().or(other.base);
        (self.runs, self.burnt_in) = (self.runs + other.runs, self.burnt_in + other.burnt_in);
        (self.empty, self.interrupted) = (self.empty || other.empty, self.interrupted || other.interrupted);
    }

    /// Whether every failure was excused.
    pub fn passed(&self) -> bool {
        self.refusals.is_empty() && !self.interrupted && self.findings.iter().all(Finding::is_excused)
    }

    /// The test to diagnose next: one that is polluted, or else one that flaked.
    pub fn worth_diagnosing(&self) -> Option<&Finding> {
        let has_flaked = |finding: &&Finding| matches!(finding.decision, Decision::Retried | Decision::NewFlake(_));
        let polluted =
            self.findings.iter().find(|finding| finding.is_likely_order_dependent() && !finding.is_excused());
        polluted.or_else(|| self.findings.iter().find(has_flaked))
    }

    /// The lines that annotate a GitHub Actions job, with each file as its runner names it.
    pub fn annotations(&self) -> Vec<String> {
        self.annotate(&|test| test.file.clone())
    }

    /// The same, with each file named from the root of the suite's repository, as GitHub reads it.
    pub fn annotations_from_root(&self, suite: &Suite) -> Vec<String> {
        let sources = LazyCell::new(|| Sources::of(suite));
        self.annotate(&|test| {
            let in_package = package::split(test.id.as_str()).0.zip(suite.reader.root());
            let file = test.file.as_deref()?;
            in_package
                .and_then(|(package, root)| sources.existing(&root.join(package), file))
                .or_else(|| sources.locate(file))
        })
    }

    fn annotate(&self, locate: &dyn Fn(&Test) -> Option<String>) -> Vec<String> {
        let of = |level, title: &'static str, excused: bool| {
            let findings =
                self.findings.iter().filter(move |finding| finding.is_excused() == excused).take(ANNOTATIONS);
            findings.map(move |finding| {
                let message =
                    format!("{}: {}\n{}", finding.test.id, self.reason(finding), finding.test.message().unwrap_or(""));
                annotation(level, locate(&finding.test).as_deref(), title, message.trim_end())
            })
        };
        let refusals = self.refusals.iter().map(|refusal| annotation(Level::Error, None, "Gate failed", refusal));
        refusals
            .chain(of(Level::Error, "Test failed", false))
            .chain(of(Level::Warning, "Excused failure", true))
            .collect()
    }

    fn headline(&self) -> Line {
        let excused = self.findings.iter().filter(|finding| finding.is_excused()).count();
        let passed = self.others.iter().filter(|(_, test)| test.outcome() == Outcome::Passed).count();
        // Some runners name only their failures.
        let passed = if passed > 0 { format!(" {passed} passed,") } else { String::new() };
        let (tone, word) = match self.passed() {
            _ if self.interrupted => (Tone::Bad, "Gate interrupted"),
            true if !self.strict => (Tone::Good, "Gate passed"),
            _ => (Tone::Bad, "Gate failed"),
        };
        let tally = format!(
            ": {} failed, {excused} excused,{passed} in {}",
            self.findings.len() - excused,
            count(self.runs, "run")
        );
        Line::new().toned(tone, word).text(tally)
    }
}

impl Document for Account {
    fn page(&self) -> Page {
        let mut page = Page::new();
        page.heading(self.headline())
            .bullets(self.refusals.iter().chain(&self.mass_failure).map(|why| why.as_str().into()));
        for (title, excused) in [("Not excused:", false), ("Excused:", true)] {
            let findings: Vec<&Finding> =
                self.findings.iter().filter(|finding| finding.is_excused() == excused).collect();
            let lines = findings.iter().take(SHOWN).map(|finding| {
                let line = Line::new().code(&finding.test.id).text(format!(": {}.", self.reason(finding)));
                let first = finding.test.message().and_then(|message| message.lines().next());
                first.iter().fold(line, |line, first| line.text(" ").code(flakehost_plugin::text::cut(first, 160)))
            });
            let more = (findings.len() > SHOWN).then(|| format!("and {} more", findings.len() - SHOWN).into());
            if !findings.is_empty() {
                page.text(title).bullets(lines.chain(more));
            }
        }
        let burn_in = (self.burnt_in > 0).then(|| format!("Burn-in covered {}.", count(self.burnt_in, "new test")));
        let strict = (self.strict && self.passed())
            .then(|| "The exit codes in force fail the build on excused failures too.".into());
        let base = self.base.as_ref().map(|commit| format!("The base is {commit:.8}."));
        self.notes.iter().cloned().chain(base).chain(burn_in).chain(strict).for_each(|note| _ = page.text(note));
        page.append(self.next.clone());
        page
    }

    fn json(&self) -> String {
        let tests = self.findings.iter().map(|finding| TestBody {
            id: finding.test.id.as_str(),
            harness: &finding.harness,
            attempts: finding.test.attempts.iter().map(|attempt| attempt.outcome.as_str()).collect(),
            decision: match finding.decision {
                Decision::Retried => "retried",
                Decision::Quarantined(_) => "quarantined",
                Decision::NewFlake(_) => "new-flake",
                Decision::Failed(_) => "failed",
            },
            reason: self.reason(finding),
            message: finding.test.message(),
            likely_order_dependent: finding.is_likely_order_dependent(),
            comparison: self.comparisons.get(&finding.test.id),
        });
        let refusals = self.refusals.iter().chain(&self.mass_failure).map(String::as_str).collect();
        Body {
            passed: self.passed(),
            runs: self.runs,
            tests: tests.collect(),
            refusals,
            notes: &self.notes,
            burnt_in: self.burnt_in,
            base: self.base.as_deref(),
        }
        .to_json()
    }

    fn junit(&self) -> Option<String> {
        let failed = self.findings.iter().map(|finding| {
            let excuse = finding.is_excused().then(|| self.reason(finding));
            junit::Case { harness: &finding.harness, test: &finding.test, excuse }
        });
        let others = self.others.iter().map(|(harness, test)| (harness.as_str(), test).into());
        // A test that fails the gate although it ended as a pass would leave the report looking green.
        let unexcused = self.findings.iter().filter(|finding| !finding.is_excused() && !finding.test.ended_failed());
        let errors = self
            .refusals
            .iter()
            .cloned()
            .chain(self.interrupted.then(|| "The gate was interrupted.".into()))
            .chain(unexcused.map(|finding| format!("{}: {}", finding.test.id, self.reason(finding))));
        Some(junit::write(failed.chain(others), &errors.collect::<Vec<_>>()))
    }
}
