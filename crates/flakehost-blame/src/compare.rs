//! Runs a test that failed in the checkout on the change's base too, to see whose failure it is.

use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use flakehost_core::Signature;
use flakehost_host::command::CommandLine;
use flakehost_host::repository::Repository;
use flakehost_host::suite::Suite;
use flakehost_plugin::Test;
use schemars::JsonSchema;
use serde::Serialize;

use crate::paired_test::{Counts, PairedTest};
use crate::probe::{Probe, Setting};
use crate::run_result::{self, RunResult};
use crate::worktree::{Worktree, without_ending};

/// In a slower suite the test is run alone, if it flakes so.
const QUICK_SUITE: Duration = Duration::from_secs(3);
/// How often a test that failed every attempt is tried on the base.
const TRIES_OF_A_FAILURE: u32 = 3;
/// After this many runs in a row that show nothing, there is no telling.
const MOST_BLANKS: u32 = 4;
const SETUP_HINT: &str = "If the base must be installed or built first, give --setup";

/// The revision that a change is compared with.
pub struct Base {
    repository: Repository,
    name: String,
}

impl Base {
    /// Checks that the revision exists. It is fetched if need be.
    pub fn find(dir: &Path, name: &str) -> Result<Self> {
        let repository = crate::open_repository(dir)?;
        Ok(Self { name: crate::find_commit(&repository, "--base", name)?, repository })
    }

    /// The commit at which the change left it. What the base has gained since is no part of the change.
    pub fn fork_point(&self) -> Result<String> {
        let fork = self.repository.fork_point(&self.name, &self.repository.head);
        fork.with_context(|| format!("HEAD has no history in common with {:.8}", self.name))
    }
}

/// What runs on both sides showed.
#[derive(Debug, Clone, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Comparison {
    pub verdict: Verdict,
    /// The test's runs with the change.
    pub change: Counts,
    pub base: Counts,
    /// The verdict in words, with both counts.
    pub reason: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Verdict {
    /// The change brought the flake or the failure.
    Brought,
    AlsoOnBase,
    /// It fails every time on the base too.
    BrokenOnBase,
    Unclear,
}

impl Comparison {
    /// No comparison could be made, for this reason.
    pub fn impossible(why: &str) -> Self {
        let reason = format!("there is no telling whether this change brought it: {why}");
        Self { verdict: Verdict::Unclear, change: Counts::default(), base: Counts::default(), reason }
    }
}

/// A build, and the base that its failures are compared with.
pub struct Sides<'a, 's> {
    pub suite: &'a Suite<'s>,
    /// Every test of the build.
    pub tests: &'a [&'a Test],
    /// How long a run of the whole suite took.
    pub suite_time: Duration,
    pub base: &'a Base,
    /// The base's fork point.
    pub commit: &'a str,
    pub setup: Option<&'a CommandLine>,
    pub state_dir: &'a Path,
}

/// Compares tests one after another, in one worktree.
pub struct Comparer<'a, 's> {
    sides: Sides<'a, 's>,
    probe: Probe<'a, 's>,
    starts_in_checkout: u32,
}

impl<'a, 's> Comparer<'a, 's> {
    pub fn new(sides: Sides<'a, 's>) -> Result<Self> {
        let worktree = Worktree::create(sides.suite, &sides.base.repository.top, sides.setup)?;
        let probe = Probe::new(worktree, "".into(), sides.state_dir, Instant::now());
        Ok(Self { sides, probe, starts_in_checkout: 0 })
    }

    /// How many times the command has been started, on both sides.
    pub fn starts(&self) -> u32 {
        self.probe.starts + self.starts_in_checkout
    }

    /// Compares a test that failed, given all its attempts in the build. The base must be built by `deadline`, and the
    /// test then gets one of `shares` equal parts of the time that is left.
    pub fn compare(&mut self, test: &Test, deadline: Instant, shares: u32) -> Result<Comparison> {
        self.probe.follow(test, self.sides.tests.iter().copied(), &self.sides.suite.spec.dir);
        self.probe.deadline = deadline;
        let failures = test.attempts.iter().filter(|attempt| attempt.outcome.is_failure());
        let signatures: Vec<Signature> = failures.map(Signature::of).collect();
        let in_build = Counts { failures: signatures.len() as u32, runs: test.attempts.len() as u32 };
        let quickest = if self.sides.suite_time > QUICK_SUITE { Setting::Alone } else { Setting::Suite };

        let first = match self.probe.run(self.sides.commit, quickest)? {
            None => return Ok(Comparison::impossible("the budget ran out before the test had run on the base")),
            Some(RunResult::Nothing(why) | RunResult::NoTrigger(why)) => {
                let why = without_ending(&why);
                return Ok(Comparison::impossible(&format!("on the base, {why}. {SETUP_HINT}")));
            }
            Some(RunResult::Absent) => {
                let reason =
                    format!("this change brought it: it failed {in_build} here, and the base has no such test");
                return Ok(Comparison { verdict: Verdict::Brought, change: in_build, base: Counts::default(), reason });
            }
            Some(result) => result,
        };
        self.probe.deadline = Instant::now() + deadline.saturating_duration_since(Instant::now()) / shares.max(1);
        if in_build.failures == in_build.runs {
            self.compare_failure(&signatures, in_build, first, quickest)
        } else {
            self.compare_flake(&signatures, &first, quickest)
        }
    }

    fn compare_failure(
        &mut self,
        signatures: &[Signature],
        change: Counts,
        first: RunResult,
        setting: Setting,
    ) -> Result<Comparison> {
        let (mut base, mut result) = (Counts::default(), Some(first));
        while let Some(failed) = result.and_then(|result| result.failed_like(signatures)) {
            base.add(failed);
            result = if base.runs < TRIES_OF_A_FAILURE { self.probe.run(self.sides.commit, setting)? } else { None };
        }
        let (verdict, words) = match base {
            Counts { runs: 0, .. } => {
                return Ok(Comparison::impossible(&format!(
                    "it fails on the base too, but in another way. {SETUP_HINT}"
                )));
            }
            Counts { failures: 0, .. } => (Verdict::Unclear, "it did not fail on the base"),
            Counts { failures, runs } if failures == runs => {
                (Verdict::BrokenOnBase, "it fails every time on the base too")
            }
            _ => (Verdict::AlsoOnBase, "it is flaky on the base"),
        };
        Ok(Comparison { verdict, change, base, reason: format!("{words}, where it failed {base}") })
    }

    fn compare_flake(&mut self, signatures: &[Signature], first: &RunResult, quickest: Setting) -> Result<Comparison> {
        let until = Instant::now() + self.probe.deadline.saturating_duration_since(Instant::now()) / 3;
        let is_alone = quickest == Setting::Alone
            && run_result::flakes_alone(signatures, until, || self.run_change(Setting::Alone))?;
        let setting = if is_alone { Setting::Alone } else { Setting::Suite };
        let (mut pairs, mut blanks) = (PairedTest::default(), 0);
        first
            .failed_like(signatures)
            .into_iter()
            .filter(|_| setting == quickest)
            .for_each(|failed| pairs.base.add(failed));
        while !pairs.is_over() && blanks < MOST_BLANKS && !self.probe.must_stop() {
            let mut pair = [None, None];
            for on_base in [pairs.base_goes_first(), !pairs.base_goes_first()] {
                let result =
                    if on_base { self.probe.run(self.sides.commit, setting)? } else { self.run_change(setting)? };
                pair[usize::from(on_base)] = result.and_then(|result| result.failed_like(signatures));
            }
            blanks += 1;
            if let [Some(with_change), Some(on_base)] = pair {
                pairs.add([with_change, on_base]);
                blanks = 0;
            }
        }
        let (change, base) = (pairs.change, pairs.base);
        let (verdict, words) = match base {
            _ if pairs.blames_the_change() => (Verdict::Brought, "this change brought it"),
            Counts { failures: 1.., .. } => (Verdict::AlsoOnBase, "the base has it too"),
            _ if blanks >= MOST_BLANKS => {
                return Ok(Comparison::impossible(&format!(
                    "one side keeps crashing, or failing in another way. {SETUP_HINT}"
                )));
            }
            _ if pairs.is_over() => (Verdict::Unclear, "there is no telling whether this change brought it"),
            _ => (Verdict::Unclear, "there is no telling within the budget whether this change brought it"),
        };
        let alone = if is_alone { "alone, " } else { "" };
        let reason = format!("{words}: {alone}it failed {change} here, and {base} on the base");
        Ok(Comparison { verdict, change, base, reason })
    }

    /// Runs the test in the checkout, which has the change's uncommitted edits too. Gives none if it was stopped.
    fn run_change(&mut self, setting: Setting) -> Result<Option<RunResult>> {
        if self.probe.must_stop() {
            return Ok(None);
        }
        let (test, left) = (&self.probe.test, self.probe.deadline.saturating_duration_since(Instant::now()));
        let result = match run_result::execute(self.sides.suite, (setting == Setting::Alone).then_some(test), left) {
            Ok(run) => RunResult::of(test, &run),
            Err(error) => return Ok(Some(RunResult::Nothing(error.to_string()))),
        };
        self.starts_in_checkout += 1;
        Ok(Some(result).filter(|_| !self.probe.must_stop()))
    }
}
