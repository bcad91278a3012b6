//! Turns a run into ledger lines.

use flakehost_core::{Entry, History};
use flakehost_plugin::{Attempt, text};

use super::rosters::Rosters;
use super::wire::{Line, ResultLine, RunLine};

/// The most bytes of a message that are stored.
const STORED_MESSAGE: usize = 2000;

/// Appends the run's line to `out`, after the lines of any rosters that are new.
pub fn entry(entry: &Entry, history: &History, rosters: &mut Rosters, out: &mut Vec<u8>) {
    let results = entry.results.iter().map(|result| {
        let (id, known) = history.test(result.test);
        let short = |attempt: &Attempt| {
            let mut short =
                Attempt::new(attempt.outcome, text::cut(attempt.message.as_deref().unwrap_or(""), STORED_MESSAGE));
            short.duration_ms = attempt.duration_ms;
            short
        };
        let attempts = result.attempts.iter().map(short).collect();
        ResultLine { id: id.as_str().into(), harness: (*known.harness).into(), file: known.file.clone(), attempts }
    });
    let run = RunLine {
        roster: rosters.name(&entry.roster, history, out),
        skipped: rosters.name(&entry.skipped, history, out),
        results: results.collect(),
        ..RunLine::of(entry.run.clone())
    };
    Line { run: Some(run.into()), pulled: entry.run.pulled, ..Line::new() }.write_to(out);
}
