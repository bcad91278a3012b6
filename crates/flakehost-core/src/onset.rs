//! Between which two commits a test began to fail, as far as its stored runs show.

use foldhash::HashSet;

use crate::timeline::{Runs, Timeline};
use crate::{Run, Signature, SignatureGroup, TestResult};

/// The commits on either side of a test's first failure. Runs with uncommitted edits are of no commit.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Onset {
    /// The last commit before that failure on which it passed, in the same environment, and has never failed so.
    pub last_clean: Option<String>,
    pub first_failing: Option<String>,
}

impl Onset {
    /// For a test that has flaked, only the failures that it flakes with count.
    pub(crate) fn of(runs: &Runs, timeline: &Timeline, signatures: &[SignatureGroup]) -> Self {
        let flaky: Vec<&Signature> =
            signatures.iter().filter(|group| group.flaky_failures > 0).map(|group| &group.signature).collect();
        let all_count = flaky.is_empty() || flaky.len() == signatures.len();
        let counts = |result: &TestResult| {
            result.failures().any(|failure| all_count || flaky.contains(&&Signature::of(failure)))
        };
        let run = |at: usize| &runs.entries[at].run;
        let with_commit = timeline.results.iter().filter_map(|&(at, result)| Some((at, commit(run(at))?, result)));
        let mut failed = with_commit.filter(|(.., result)| counts(result));
        let Some((first, first_failing, _)) = failed.next() else { return Self::default() };

        let failing: HashSet<&str> = failed.map(|(_, commit, _)| commit).chain([first_failing]).collect();
        let is_comparable = |&at: &usize| runs.environment_of[at] == runs.environment_of[first] && !run(at).alone;
        let passes = (0..first).rev().filter(|&at| timeline.passes.contains(at)).filter(is_comparable);
        let last_clean = passes.filter_map(|at| commit(run(at))).find(|commit| !failing.contains(commit));
        Self { last_clean: last_clean.map(str::to_owned), first_failing: Some(first_failing.to_owned()) }
    }
}

fn commit(run: &Run) -> Option<&str> {
    let revision = run.revision.as_ref().filter(|revision| revision.edits.is_none() && !revision.commit.is_empty());
    revision.map(|revision| revision.commit.as_str())
}
