//! Finds what is wrong with a ledger, and sets damaged lines aside.

use std::fs::OpenOptions;
use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use flakehost_core::{digest, redact};
use foldhash::{HashMap, HashSet};
use jiff::Timestamp;

use super::Ledger;
use super::lines::{Lines, Shape};
use super::rosters::sorted_tests;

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
    /// Runs of which there are differing lines. The first is the one that is read.
    pub retold_runs: usize,
    /// Lines that are no record.
    pub damaged_lines: Vec<usize>,
    /// Lines of runs whose list of tests is missing.
    pub orphaned_lines: Vec<usize>,
    /// Lines of rosters whose tests are not the ones that their id was made from.
    pub altered_lines: Vec<usize>,
}

impl Health {
    /// Whether no line is damaged, orphaned or altered.
    pub fn is_sound(&self) -> bool {
        self.damaged_lines.is_empty() && self.orphaned_lines.is_empty() && self.altered_lines.is_empty()
    }
}

impl Ledger {
    /// Looks at every line, and changes nothing.
    pub fn check(&self) -> Result<Health> {
        let (bytes, mut lines) = (self.read_between_writes()?, Lines::default());
        lines.read(&self.path, &bytes)?;
        let decoder = lines.decode(&self.path)?;
        let history = &decoder.history;
        let mut health = Health {
            bytes: bytes.len(),
            tests: history.tests().len(),
            notes: history.notes().len(),
            ..Health::default()
        };
        let (mut first_lines, mut differing) = (HashMap::default(), HashSet::default());
        for record in &lines.records {
            match &record.shape {
                Shape::Run { at, id, rosters, .. } => {
                    (health.oldest, health.newest) =
                        (health.oldest.into_iter().chain(*at).min(), health.newest.max(*at));
                    differing.extend((*first_lines.entry(id).or_insert(record.text) != record.text).then_some(id));
                    let is_orphan = rosters.iter().flatten().any(|id| decoder.rosters.get(id).is_none());
                    health.orphaned_lines.extend(is_orphan.then_some(record.number));
                }
                Shape::Roster { id, .. } => {
                    let Some(set) = decoder.rosters.get(id) else { continue };
                    let ids: Vec<&str> = sorted_tests(set, history).into_iter().map(|(id, _)| id).collect();
                    // An old ledger may hold a secret that is masked as it is read, and its roster was named with it.
                    let is_altered = digest(&ids) != *id && !ids.iter().any(|id| redact::is_masked(id));
                    health.altered_lines.extend(is_altered.then_some(record.number));
                }
                Shape::Note => {}
                Shape::Unknown => health.unknown_records += 1,
                Shape::Damaged => health.damaged_lines.push(record.number),
            }
        }
        Ok(Health { runs: first_lines.len(), retold_runs: differing.len(), ..health })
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
            let path = self.damaged_path();
            ensure!(!path.is_symlink(), "{} is a link, so the ledger is unchanged. Remove the link", path.display());
            let aside = OpenOptions::new().append(true).create(true).open(&path);
            let saved = aside.and_then(|mut file| file.write_all(&damaged).and_then(|()| file.sync_all()));
            saved.with_context(|| format!("cannot write {}, so the ledger is unchanged", path.display()))?;
            self.replace(&bytes, &sound)?;
        }
        Ok(moved)
    }
}
