//! Finds what is wrong with a ledger, and sets damaged lines aside.

use std::fs::OpenOptions;
use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Result};
use flakehost_core::digest;
use foldhash::{HashMap, HashSet};
use jiff::Timestamp;

use super::Ledger;
use super::lines::{Lines, Shape};

/// What a ledger holds, and what is wrong with it. Lines are numbered from 1.
#[derive(Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Health {
    pub bytes: usize,
    pub runs: usize,
    pub tests: usize,
    pub notes: usize,
    pub oldest: Option<Timestamp>,
    pub newest: Option<Timestamp>,
    /// Records of a kind that a later release wrote.
    pub unknown_records: usize,
    /// Runs of which there are differing accounts. The first is the one that is read.
    pub retold_runs: usize,
    /// Lines that are no record.
    pub damaged_lines: Vec<usize>,
    /// Lines of runs whose list of tests is missing.
    pub orphaned_lines: Vec<usize>,
    /// Lines of rosters whose tests are not the ones that their id was made from.
    pub altered_lines: Vec<usize>,
}

impl Ledger {
    /// Looks at every line, and changes nothing.
    pub fn check(&self) -> Result<Health> {
        let (bytes, mut lines) = (self.snapshot()?, Lines::default());
        lines.read(&self.path, &bytes)?;
        let decoder = lines.decode(&self.path)?;
        let history = &decoder.history;
        let mut health = Health {
            bytes: bytes.len(),
            tests: history.tests().len(),
            notes: history.notes().len(),
            ..Health::default()
        };
        let (mut accounts, mut retold) = (HashMap::default(), HashSet::default());
        for record in &lines.records {
            match &record.shape {
                Shape::Run { at, id, rosters, .. } => {
                    (health.oldest, health.newest) =
                        (health.oldest.into_iter().chain(*at).min(), health.newest.max(*at));
                    retold.extend((*accounts.entry(id).or_insert(record.text) != record.text).then_some(id));
                    let is_orphan = rosters.iter().flatten().any(|id| decoder.rosters.get(id).is_none());
                    health.orphaned_lines.extend(is_orphan.then_some(record.number));
                }
                Shape::Roster { id, .. } => {
                    // Keys are in the order of the tests' ids, which is the order that a roster's id is made in.
                    let name =
                        decoder.rosters.get(id).map(|set| digest(set.iter().map(|key| history.test(key).0.as_str())));
                    health.altered_lines.extend(name.is_some_and(|name| name != *id).then_some(record.number));
                }
                Shape::Note => {}
                Shape::Unknown => health.unknown_records += 1,
                Shape::Damaged => health.damaged_lines.push(record.number),
            }
        }
        Ok(Health { runs: accounts.len(), retold_runs: retold.len(), ..health })
    }

    /// The file that [`repair`](Self::repair) moves damaged lines to.
    pub fn damaged_path(&self) -> PathBuf {
        self.path.with_added_extension("damaged")
    }

    /// Moves the lines that are no record to a file beside the ledger, and says how many there were.
    pub fn repair(&self) -> Result<usize> {
        let _lock = self.lock().with_context(|| self.cannot_rewrite())?;
        let (bytes, mut lines) = (self.bytes()?, Lines::default());
        lines.read(&self.path, &bytes)?;
        // The first line end closes a line that a killed repair may have left open.
        let (mut sound, mut damaged, mut moved) = (Vec::new(), vec![b'\n'], 0);
        for record in &lines.records {
            moved += usize::from(record.shape == Shape::Damaged);
            record.write(if record.shape == Shape::Damaged { &mut damaged } else { &mut sound });
        }
        if moved > 0 {
            let aside = OpenOptions::new().append(true).create(true).open(self.damaged_path());
            let saved = aside.and_then(|mut file| file.write_all(&damaged).and_then(|()| file.sync_all()));
            saved.with_context(|| {
                format!("cannot write {}, so the ledger is unchanged", self.damaged_path().display())
            })?;
            self.replace(&bytes, &sound)?;
        }
        Ok(moved)
    }
}
