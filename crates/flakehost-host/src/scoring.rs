//! Scores a history with the plugins' help: they name each failure's cause, and spell the commands that reproduce it.

use std::path::Path;
use std::sync::OnceLock;

use anyhow::Result;
use flakehost_core::{Activity, Analysis, Bits, History, Policy, Window};
use flakehost_plugin::Failure;

use crate::registry::Registry;
use crate::repro::{self, Configured};

/// How many of the tests that are gone get a guess at their new id, and how like the old it must be, from 0 to 1.
const GUESSES: usize = 25;
const LIKENESS: f64 = 0.7;

/// Scores a history that was narrowed to `window`, in the project at `root`, for a person in the folder `from`.
pub fn analyze<'a>(
    history: &'a History,
    window: &Window,
    registry: &Registry,
    root: &Path,
    from: &Path,
) -> Result<Analysis<'a>> {
    analyze_with(history, window, registry, root, from, &|_| None)
}

/// As [`analyze`], with the project's own commands to stand in for those of pulled runs.
pub fn analyze_with<'a>(
    history: &'a History,
    window: &Window,
    registry: &Registry,
    root: &Path,
    from: &Path,
    configured: &Configured,
) -> Result<Analysis<'a>> {
    let fault = OnceLock::new();
    let classify = |message: &str| registry.classify(&Failure::test(message)).map_err(|found| fault.set(found)).ok()?;
    let mut analysis = flakehost_core::analyze(history, &Policy::new(&classify));
    fault.into_inner().map_or(Ok(()), Err)?;
    window.correct(&mut analysis);
    repro::fill_with(&mut analysis, registry, root, from, configured)?;
    guess_successors(&mut analysis, history);
    Ok(analysis)
}

/// For each test that is gone, finds the test with the most like id among those that came soon after its last run.
fn guess_successors(Analysis { tests, runs, .. }: &mut Analysis, history: &History) {
    const SOON: usize = 200;
    for score in tests.iter_mut().filter(|score| score.activity == Activity::Gone).take(GUESSES) {
        let Some(last) = runs.iter().rposition(|entry| entry.roster.contains(score.key)) else { continue };
        let [before, after] = [last.saturating_sub(SOON)..last + 1, last + 1..runs.len().min(last + SOON)]
            .map(|range| Bits::union(runs[range].iter().map(|entry| &*entry.roster)));
        let (old, new) = (score.id.as_str(), after.without(&before));
        let leaf = |id: &str| id.rsplit([':', '#', '>']).next().unwrap_or(id).trim().to_owned();
        let likeness = |id: &str| {
            // Ids in one file are alike by their start alone.
            let of_leaves = if leaf(id).starts_with(&leaf(old)) {
                1.0
            } else {
                strsim::normalized_levenshtein(&leaf(old), &leaf(id))
            };
            (of_leaves + strsim::normalized_levenshtein(old, id)) / 2.0
        };
        let scored = new.iter().map(|key| history.test(key).0).map(|id| (likeness(id.as_str()), id));
        let best = scored.filter(|&(likeness, _)| likeness >= LIKENESS).max_by(|a, b| a.0.total_cmp(&b.0));
        score.likely_successor = best.map(|(_, id)| id.clone());
    }
}
