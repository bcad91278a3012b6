//! Joins ledgers. The result is the union of their lines, so neither the order nor a repeat makes a difference.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use foldhash::HashSet;

use super::Ledger;
use super::lines::{Lines, Shape, run_ids};
use super::rewrite::rebuilt;
use crate::files::find;

/// The ledgers in a folder of artifacts or of checkouts.
const IN_FOLDER: &str = "**/{*.jsonl,.flake/*.jsonl}";

/// What a merge did.
#[derive(Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Merged {
    /// Runs that were new.
    pub added: usize,
    /// Runs of the others that the ledger had already.
    pub known: usize,
    /// Runs that it has now.
    pub runs: usize,
    /// One for each line that could not be read. Those are kept as they are.
    pub warnings: Vec<String>,
}

impl Ledger {
    /// The ledgers that some paths, globs or folders name, from `dir`. Each must name at least one.
    pub fn find_all(dir: &Path, patterns: &[String]) -> Result<Vec<Self>> {
        let mut paths = Vec::new();
        for other in patterns {
            let folder = dir.join(other);
            let found = if folder.is_dir() { find(&folder, IN_FOLDER)? } else { find(dir, other)? };
            // The job whose ledger is missing may be the one that failed.
            ensure!(!found.is_empty(), "no ledger matches `{other}`, so nothing was merged. Check the path");
            paths.extend(found);
        }
        paths.sort();
        paths.dedup();
        Ok(paths.into_iter().map(Self::at).collect())
    }

    /// Adds every line of the others. If one of them cannot be read, nothing is added.
    pub fn merge(&self, others: &[Self]) -> Result<Merged> {
        // One lock at a time, so that two merges in opposite directions cannot wait for each other.
        let texts = others.iter().map(Self::read_between_writes).collect::<Result<Vec<_>>>()?;
        let (mut lines, mut warnings) = (Lines::default(), Vec::new());
        for (other, text) in others.iter().zip(&texts) {
            let first = lines.records.len();
            lines.read(&other.path, text)?;
            let damaged = lines.records[first..].iter().filter(|record| record.shape == Shape::Damaged);
            warnings.extend(damaged.map(|record| {
                format!("{}, line {}: not a ledger record; it is kept as it is", other.path.display(), record.number)
            }));
        }
        let _lock = self.lock().with_context(|| self.cannot_rewrite())?;
        let (own, theirs) = (self.bytes()?, lines.records.len());
        lines.read(&self.path, &own)?;

        let (theirs, ours) = lines.records.split_at(theirs);
        let [theirs, ours] = [theirs, ours].map(|records| run_ids(records).collect::<HashSet<_>>());
        let added = theirs.difference(&ours).count();
        let merged = Merged { added, known: theirs.len() - added, runs: ours.len() + added, warnings };
        self.replace(&own, &rebuilt(&self.path, lines, |_| {})?)?;
        Ok(merged)
    }
}
