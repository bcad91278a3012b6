//! Reads ledger lines into a history. The lines are a set: their order and repeats make no difference.

use std::io::BufRead;
use std::path::Path;

use anyhow::{Context, Result, bail};
use flakehost_core::{Bits, Entry, History, Run, TestResult};
use flakehost_plugin::Outcome;
use serde::Deserialize;

use super::rosters::Rosters;
use super::wire::{Line, RunLine, VERSION};

/// How many bad lines are named one by one.
const NAMED_WARNINGS: usize = 5;

/// What a ledger holds.
#[derive(Default)]
#[non_exhaustive]
pub struct Loaded {
    pub history: History,
    /// Lines that could not be read, and runs that lack their roster.
    pub warnings: Vec<String>,
}

#[derive(Default)]
pub struct Decoder {
    pub history: History,
    pub rosters: Rosters,
    /// Runs whose rosters may be on a later line.
    pending: Vec<(Run, [Option<String>; 2], Vec<TestResult>)>,
    bad_lines: Vec<String>,
}

impl Decoder {
    /// Reads every line that `wanted` accepts.
    pub fn read(&mut self, path: &Path, mut input: impl BufRead, wanted: fn(&[u8]) -> bool) -> Result<()> {
        let mut buffer = Vec::new();
        for number in 1.. {
            buffer.clear();
            if input.read_until(b'\n', &mut buffer).with_context(|| format!("cannot read {}", path.display()))? == 0 {
                break;
            }
            let line = buffer.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&buffer).trim_ascii();
            if line.is_empty() || !wanted(line) {
                continue;
            }
            match serde_json::from_slice::<Line>(line) {
                Ok(line) if line.v == VERSION && line.run.as_ref().is_none_or(|run| !run.id.is_empty()) => {
                    self.take(line)
                }
                _ => {
                    refuse_newer(path, line)?;
                    self.bad_lines
                        .push(format!("{}, line {number}: not a ledger record, so it is skipped", path.display()));
                }
            }
        }
        Ok(())
    }

    fn take(&mut self, mut line: Line) {
        if let Some(note) = line.take_note() {
            self.history.add_note(note);
        }
        if let Some(roster) = line.roster {
            self.rosters.read(roster, &mut self.history);
        }
        if let Some(run) = line.run {
            self.take_run(*run, line.pulled);
        }
    }

    fn take_run(&mut self, mut line: RunLine, pulled: bool) {
        let mut results = Vec::with_capacity(line.results.len());
        for mut result in std::mem::take(&mut line.results) {
            let test = self.history.intern(&result.id, &result.harness);
            self.history.set_file(test, result.file.as_deref());
            result.attempts.retain(|attempt| attempt.outcome != Outcome::Skipped);
            result.attempts.shrink_to_fit();
            results.extend((!result.attempts.is_empty()).then_some(TestResult { test, attempts: result.attempts }));
        }
        let rosters = [line.roster.take(), line.skipped.take()];
        let mut run = line.into_run();
        run.pulled = pulled;
        self.pending.push((run, rosters, results));
    }

    pub fn finish(mut self) -> Loaded {
        let mut orphans = 0;
        for (mut run, rosters, results) in self.pending {
            let [roster, skipped] =
                rosters.map(|id| id.map_or(Some(Default::default()), |id| self.rosters.get(&id).cloned()));
            if roster.is_none() || skipped.is_none() {
                // Without its lists of tests, nothing may be concluded from a test's absence.
                run.counts.iter_mut().for_each(|counts| counts.finished = false);
                orphans += 1;
            }
            let roster = roster.unwrap_or_else(|| results.iter().map(|result| result.test).collect::<Bits>().into());
            self.history.insert(Entry { run, roster, skipped: skipped.unwrap_or_default(), results });
        }
        let mut warnings = self.bad_lines;
        if warnings.len() > NAMED_WARNINGS {
            let more = warnings.len() - NAMED_WARNINGS;
            warnings.splice(NAMED_WARNINGS.., [format!("{more} more lines of the ledger are skipped too")]);
        }
        if orphans > 0 {
            warnings.push(format!(
                "the list of tests of {orphans} of the ledger's runs is lost, so only their failures count"
            ));
        }
        Loaded { history: self.history, warnings }
    }
}

pub fn refuse_newer(path: &Path, line: &[u8]) -> Result<()> {
    #[derive(Deserialize)]
    struct Versioned {
        v: u64,
    }
    match serde_json::from_slice(line) {
        Ok(Versioned { v }) if v > VERSION.into() => bail!(
            "{} is in ledger format {v}, and this flakehost reads up to {VERSION}. Upgrade flakehost; the file is unchanged",
            path.display()
        ),
        _ => Ok(()),
    }
}
