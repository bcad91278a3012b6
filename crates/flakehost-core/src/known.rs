//! Which failures are known flakes: those that a gate excuses after one short retry, and `why` calls no fault of a change.

use std::collections::BTreeSet;

use crate::{Analysis, Entry, Environment, History, Kind, Run, Score, Signature, TestResult, recency};

/// After this many builds in a row in which it passed only alone, a known flake is treated as new.
const BUILDS_PASSED_ONLY_ALONE: usize = 2;

/// The branch under which the builds of a merge queue are recorded. Each holds changes that have a branch of their own.
pub const MERGE_QUEUE: &str = "(merge queue)";

/// Whose flakes are asked about.
#[derive(Debug, Clone, Default, PartialEq)]
#[non_exhaustive]
pub struct Scope {
    /// The branch under test. It cannot make its own flake known, unless it is the default branch.
    pub branch: Option<String>,
    /// With none, it is `main` or `master`.
    pub default_branch: Option<String>,
    /// Where the test runs. Only flakes of the same suite and folder count; with none, those of every suite do.
    pub environment: Option<Environment>,
}

impl Scope {
    pub fn is_default_branch(&self, branch: &str) -> bool {
        self.default_branch.as_ref().map_or(["main", "master"].contains(&branch), |default| default == branch)
    }

    /// Whether a run is of the default branch, of the one under test, or of none that is known.
    pub fn is_about(&self, run: &Run) -> bool {
        run.branch == self.branch || run.branch.as_deref().is_none_or(|branch| self.is_default_branch(branch))
    }

    /// The name under which the runs of a proposed change are recorded. A fork's branch can have the default's name.
    pub fn name_of_change(&self, branch: String) -> String {
        if self.is_default_branch(&branch) { format!("{branch} (pull request)") } else { branch }
    }

    fn has_suite_of(&self, Run { environment: there, command, .. }: &Run) -> bool {
        // A run that was read from a file does not say in which folder it was made.
        self.environment
            .as_ref()
            .is_none_or(|here| here.suite == there.suite && (command.is_none() || here.dir == there.dir))
    }
}

/// What the history says of a test that failed with some signature.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum FlakeStatus {
    Known,
    NeverFlaked,
    /// It has not flaked since a fix was verified.
    VerifiedFixed,
    /// It has flaked, but never with this signature.
    OtherSignature,
    /// It has flaked so only on the branch under test.
    OnlyOnThisBranch,
    /// It has flaked so on one other branch, which may have brought the flake itself.
    OnOneOtherBranch,
    /// It has been clean for long enough to rule out its old rate.
    AgedOut,
    /// In its latest builds it failed among its neighbours and passed only alone, as a polluted test does.
    PassesOnlyAlone,
}

/// A run in which a test failed and, on the same code and in the same way, also passed.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub struct Flake<'a> {
    pub entry: &'a Entry,
    pub result: &'a TestResult,
}

impl Flake<'_> {
    fn has_signature(&self, signature: &Signature) -> bool {
        self.result.failures().any(|failure| Signature::of(failure).matches(signature))
    }
}

impl<'a> Analysis<'a> {
    /// A test's flakes, oldest first.
    pub fn flakes(&self, score: &Score) -> Vec<Flake<'a>> {
        let entries = score.flaked_runs.iter().map(|&at| self.runs[at]);
        entries.filter_map(|entry| Some(Flake { entry, result: entry.result(score.key)? })).collect()
    }
}

/// Answers whether failures are known flakes.
pub struct KnownFlakes<'a> {
    history: &'a History,
    analysis: Analysis<'a>,
    scope: Scope,
}

impl<'a> KnownFlakes<'a> {
    pub fn new(history: &'a History, scope: Scope) -> Self {
        Self { history, analysis: crate::analyze(history, &crate::Policy::default()), scope }
    }

    fn score(&self, test: &str) -> Option<&Score> {
        self.analysis.score(self.history.current_id(test))
    }

    pub fn status(&self, test: &str, signature: &Signature) -> FlakeStatus {
        let Some(score) = self.score(test) else { return FlakeStatus::NeverFlaked };
        let mut flakes = self.flakes(test);
        if flakes.is_empty() {
            let has_flaked = self.analysis.flakes(score).iter().any(|flake| self.is_evidence(&flake.entry.run));
            return if has_flaked { FlakeStatus::VerifiedFixed } else { FlakeStatus::NeverFlaked };
        }
        flakes.retain(|flake| flake.has_signature(signature));
        let Some(latest) = flakes.last() else { return FlakeStatus::OtherSignature };
        let branches: BTreeSet<Option<&str>> = flakes.iter().map(|flake| flake.entry.run.branch.as_deref()).collect();
        let on_default = branches.iter().any(|branch| branch.is_none_or(|name| self.scope.is_default_branch(name)));
        let is_other = |branch: &&Option<&str>| ![self.scope.branch.as_deref(), Some(MERGE_QUEUE)].contains(branch);
        match branches.iter().filter(is_other).count() {
            0 if !on_default => FlakeStatus::OnlyOnThisBranch,
            1 if !on_default => FlakeStatus::OnOneOtherBranch,
            _ if self.has_aged_out(score, latest.entry) => FlakeStatus::AgedOut,
            _ if self.builds_passed_only_alone(test) >= BUILDS_PASSED_ONLY_ALONE => FlakeStatus::PassesOnlyAlone,
            _ => FlakeStatus::Known,
        }
    }

    /// The test's flakes in this suite since any fix of it was verified, oldest first.
    pub fn flakes(&self, test: &str) -> Vec<Flake<'a>> {
        let verified = self.history.verification(test).map(|fix| fix.at);
        let mut flakes = self.score(test).map_or(Vec::new(), |score| self.analysis.flakes(score));
        flakes.retain(|Flake { entry: Entry { run, .. }, .. }| {
            self.is_evidence(run) && (verified.is_none() || run.started > verified)
        });
        flakes
    }

    /// Whether some flake of the test cannot be the work of uncommitted edits, which may be the change under test.
    pub fn has_flaked_as_committed(&self, test: &str) -> bool {
        self.flakes(test).iter().any(|flake| !has_own_edits(&flake.entry.run))
    }

    /// Someone's uncommitted edits are of no branch, whichever they had checked out. They may be the change under test.
    fn is_evidence(&self, run: &Run) -> bool {
        self.scope.has_suite_of(run) && !(run.pulled && has_own_edits(run))
    }

    /// In how many of its latest builds the test passed alone, with no pass among its neighbours since.
    ///
    /// A branch's own builds count, and before its first those of the default branch. Later builds of other branches
    /// do not have its changes, and so say nothing of them.
    pub fn builds_passed_only_alone(&self, test: &str) -> usize {
        let Some(score) = self.score(test) else { return 0 };
        let is_here = |run: &Run| self.scope.environment.as_ref().is_none_or(|here| *here == run.environment);
        let is_own = |run: &Run| is_here(run) && run.branch == self.scope.branch;
        let first_own = self.analysis.runs.iter().position(|entry| is_own(&entry.run)).unwrap_or(usize::MAX);
        let is_default = |run: &Run| run.branch.as_deref().is_none_or(|name| self.scope.is_default_branch(name));
        // The runs of builds that went at the same time are mixed.
        let (mut builds, mut passed_alone) = (0, BTreeSet::new());
        for (at, entry @ Entry { run, .. }) in self.analysis.runs.iter().enumerate().rev() {
            let is_inherited = at < first_own && is_here(run) && is_default(run);
            if !is_own(run) && !is_inherited {
                continue;
            }
            match (run.alone, self.analysis.passed_in(score, at)) {
                (false, true) => break,
                (true, passed) => passed_alone.extend(passed.then(|| run.batch())),
                (false, false) if run.kind != Kind::Retry && entry.result(score.key).is_some() => {
                    builds += usize::from(passed_alone.remove(run.batch()));
                }
                (false, false) => {}
            }
        }
        builds
    }

    /// Whether the latest green run that had the test did not skip it. If it is skipped now, a failure may have held it
    /// back.
    pub fn usually_runs(&self, test: &str) -> bool {
        let is_usual = |entry: &&&Entry| {
            let run = &entry.run;
            !run.subset && self.is_evidence(run) && entry.is_green() && (!run.pulled || self.is_like_this_run(run))
        };
        let mut usual = self.analysis.runs.iter().rev().filter(is_usual).peekable();
        let Some(key) = self.history.key(test) else { return usual.peek().is_some() };
        let has_any = usual.peek().is_some();
        // The latest run may be another shard's.
        let having = usual.find(|entry| entry.roster.contains(key) || entry.skipped.contains(key));
        having.map_or(has_any, |entry| entry.roster.contains(key))
    }

    /// What another platform or another pull request skips says nothing of what runs here.
    fn is_like_this_run(&self, run: &Run) -> bool {
        self.scope.is_about(run) && self.scope.environment.as_ref().is_none_or(|here| *here == run.environment)
    }

    /// Judged in the environment of the latest flake alone: passes on one platform say nothing of another.
    fn has_aged_out(&self, score: &Score, latest: &Entry) -> bool {
        let (mut failures, mut runs, mut clean) = (0, 0, 0);
        for (at, Entry { run, .. }) in self.analysis.runs.iter().enumerate() {
            if run.environment != latest.run.environment || run.alone || run.kind == Kind::Ci {
                continue;
            }
            if score.flaked_runs.binary_search(&at).is_ok() {
                (failures, runs, clean) = (failures + 1, runs + clean + 1, 0);
            } else if self.analysis.passed_in(score, at) {
                clean += 1;
            }
        }
        recency::rule_out(failures, runs, clean)
    }
}

/// In CI, what differs from the commit was written by the job.
fn has_own_edits(run: &Run) -> bool {
    run.is_outside_ci() && run.revision.as_ref().is_some_and(|revision| revision.edits.is_some())
}
