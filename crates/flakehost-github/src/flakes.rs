//! The failures in a history that are proven flakes: the same code passed in the same place.

use std::collections::HashSet;

use flakehost_core::{Analysis, Entry, Environment, Revision, Score, TestResult, Verdict};

/// A run in which a test failed for no fault of the code.
pub(crate) struct Flake<'a> {
    pub entry: &'a Entry,
    pub result: &'a TestResult,
}

/// Two CI runs of one commit may have tested different merges, so only the attempts of one run are compared.
fn cell(entry: &Entry) -> (&Environment, Option<&Revision>, Option<u64>) {
    (&entry.run.environment, entry.run.revision.as_ref(), entry.run.ci.as_ref().map(|job| job.run_id))
}

/// A test's flakes, oldest first.
pub(crate) fn of<'a>(analysis: &Analysis<'a>, score: &Score) -> Vec<Flake<'a>> {
    let result_in = |entry: &'a Entry| entry.results.iter().find(|result| result.test == score.key);
    let passed = |&(at, entry): &(usize, &'a Entry)| {
        let named = entry.roster.contains(score.key) && result_in(entry).is_none_or(|result| !result.ended_failed());
        named || score.inferred_passes.contains(at)
    };
    let passes: HashSet<_> =
        analysis.runs.iter().copied().enumerate().filter(passed).map(|(_, entry)| cell(entry)).collect();
    let failed = score.failed_runs.iter().filter_map(|&at| analysis.runs.get(at).copied());
    // Runs that name no revision may span a regression, which scoring tells from a flake.
    let proven = failed.filter(|entry| {
        passes.contains(&cell(entry)) && (entry.run.revision.is_some() || score.verdict == Verdict::Flaky)
    });
    proven.filter_map(|entry| Some(Flake { entry, result: result_in(entry)? })).collect()
}
