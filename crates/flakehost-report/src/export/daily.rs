//! The table of each test's counts on each day. They add up to those of `analyze`.

use std::collections::{BTreeMap, HashMap};
use std::io;
use std::sync::Arc;

use flakehost_core::{Entry, Kind, Score, TestKey, Verdict};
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
    let verdicts: HashMap<TestKey, Verdict> =
        export.analysis.tests.iter().map(|score| (score.key, score.verdict)).collect();
    let inferred: Vec<&Score> =
        export.analysis.tests.iter().filter(|score| !score.inferred_passes.is_empty()).collect();

    for ((day, suite), runs) in days {
        let day = day.map(|day| day.to_string());
        let mut tests: Vec<_> =
            tally(runs, &inferred).into_iter().map(|(key, tally)| (export.history.test(key), key, tally)).collect();
        tests.sort_unstable_by_key(|&((id, _), ..)| id);
        for ((id, known), key, Tally { runs, failures, ci_failures }) in tests {
            if runs + ci_failures > 0 {
                rows.row([
                    export.repository.into(),
                    day.as_deref().into(),
                    suite.into(),
                    id.as_str().into(),
                    (*known.harness).into(),
                    verdicts.get(&key).unwrap_or(&Verdict::Stable).as_str().into(),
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
fn tally(runs: Vec<(usize, &Entry)>, inferred: &[&Score]) -> HashMap<TestKey, Tally> {
    let mut tallies = HashMap::<TestKey, Tally>::new();
    // A CI job that was read because it failed gives no denominator.
    let (picked, mut runs): (Vec<_>, Vec<_>) = runs.into_iter().partition(|(_, entry)| entry.run.kind == Kind::Ci);
    for result in picked.iter().flat_map(|(_, entry)| &entry.results) {
        tallies.entry(result.test).or_default().ci_failures += result.failures().count() as u64;
    }
    runs.sort_unstable_by_key(|(_, entry)| Arc::as_ptr(&entry.roster));
    for alike in runs.chunk_by(|(_, a), (_, b)| Arc::ptr_eq(&a.roster, &b.roster)) {
        alike[0].1.roster.iter().for_each(|key| tallies.entry(key).or_default().runs += alike.len() as u64);
    }
    for (_, entry) in &runs {
        for result in &entry.results {
            let tally = tallies.entry(result.test).or_default();
            // Its first attempt was counted with the roster.
            tally.runs = tally.runs + result.attempts.len() as u64 - u64::from(entry.roster.contains(result.test));
            tally.failures += result.failures().count() as u64;
        }
    }
    for score in inferred {
        tallies.entry(score.key).or_default().runs +=
            runs.iter().filter(|&&(at, _)| score.inferred_passes.contains(at)).count() as u64;
    }
    tallies
}
