//! The table of each test's counts on each day. They add up to those of `analyze`.

use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;

use flakehost_core::{Entry, Kind, Score, Verdict};
use jiff::civil::Date;
use jiff::tz::TimeZone;

use super::{Export, Rows};

pub const DAILY: [&str; 9] =
    ["repository", "day", "suite", "test", "harness", "verdict", "runs", "failures", "ci_failures"];

#[derive(Clone, Copy, Default)]
struct Tally {
    runs: u64,
    failures: u64,
    ci_failures: u64,
}

pub fn daily(export: &Export, mut rows: Rows<{ DAILY.len() }>) -> io::Result<u64> {
    let mut days = BTreeMap::<(Option<Date>, Option<&str>), Vec<(usize, &Entry)>>::new();
    for (at, entry) in export.runs() {
        let day = entry.run.started.map(|started| TimeZone::UTC.to_datetime(started).date());
        days.entry((day, entry.run.environment.suite.as_deref())).or_default().push((at, entry));
    }
    let mut tests: Vec<_> = export.history.tests().enumerate().collect();
    tests.sort_unstable_by_key(|&(_, (id, _))| id);
    let mut verdicts = vec![Verdict::Stable; tests.len()];
    export.analysis.tests.iter().for_each(|score| verdicts[score.key] = score.verdict);
    let inferred: Vec<&Score> =
        export.analysis.tests.iter().filter(|score| !score.inferred_passes.is_empty()).collect();

    for ((day, suite), runs) in days {
        let (day, tallies) = (day.map(|day| day.to_string()), tally(runs, &inferred, tests.len()));
        for &(key, (id, known)) in &tests {
            let Tally { runs, failures, ci_failures } = tallies[key];
            if runs + ci_failures > 0 {
                rows.row([
                    export.repository.into(),
                    day.as_deref().into(),
                    suite.into(),
                    id.as_str().into(),
                    (*known.harness).into(),
                    verdicts[key].as_str().into(),
                    runs.into(),
                    failures.into(),
                    ci_failures.into(),
                ])?;
            }
        }
    }
    rows.finish()
}

/// Each test's counts over some runs, by its key.
fn tally(runs: Vec<(usize, &Entry)>, inferred: &[&Score], tests: usize) -> Vec<Tally> {
    let mut tallies = vec![Tally::default(); tests];
    // A CI job that was read because it failed gives no denominator.
    let (picked, mut runs): (Vec<_>, Vec<_>) = runs.into_iter().partition(|(_, entry)| entry.run.kind == Kind::Ci);
    for result in picked.iter().flat_map(|(_, entry)| &entry.results) {
        tallies[result.test].ci_failures += result.failures().count() as u64;
    }
    runs.sort_unstable_by_key(|(_, entry)| Arc::as_ptr(&entry.roster));
    for alike in runs.chunk_by(|(_, a), (_, b)| Arc::ptr_eq(&a.roster, &b.roster)) {
        alike[0].1.roster.iter().for_each(|key| tallies[key].runs += alike.len() as u64);
    }
    for (_, entry) in &runs {
        for result in &entry.results {
            let tally = &mut tallies[result.test];
            // Its first attempt was counted with the roster.
            tally.runs = tally.runs + result.attempts.len() as u64 - u64::from(entry.roster.contains(result.test));
            tally.failures += result.failures().count() as u64;
        }
    }
    for score in inferred {
        tallies[score.key].runs += runs.iter().filter(|&&(at, _)| score.inferred_passes.contains(at)).count() as u64;
    }
    tallies
}
