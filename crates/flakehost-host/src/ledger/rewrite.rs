//! Replaces a ledger as a whole, for the rare change that is not an addition.
//!
//! A line that the change does not touch is kept byte for byte, whether or not this version understands it. Only
//! rosters are written again, each as a change to the one before, so that many ledgers join into a small one.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result};
use flakehost_core::{Bits, Entry, History};
use foldhash::{HashMap, HashSet};

use super::lines::{Lines, Record, Shape};
use super::rosters::Rosters;
use super::{Ledger, encode, wire};
use crate::shared_file;

impl Ledger {
    /// Writes the history back as `change` leaves it, by rename and with other writers kept out.
    pub fn rewrite(&self, change: impl FnOnce(&mut History)) -> Result<()> {
        let _lock = self.lock().with_context(|| self.cannot_rewrite())?;
        let (bytes, mut lines) = (self.bytes()?, Lines::default());
        lines.read(&self.path, &bytes)?;
        self.replace(&bytes, &rebuilt(&self.path, lines, change)?)
    }

    /// Puts `new` in the place of `old`. Whenever this is killed, the file is wholly the one or the other.
    pub(super) fn replace(&self, old: &[u8], new: &[u8]) -> Result<()> {
        if old == new && self.path.exists() {
            return Ok(());
        }
        // Renaming onto the real file keeps a link a link.
        shared_file::replace(&shared_file::real_path(&self.path), &self.sidecar("new"), new)
            .with_context(|| self.cannot_rewrite())
    }

    pub(super) fn cannot_rewrite(&self) -> String {
        format!("cannot rewrite the ledger {}, so it is unchanged", self.path.display())
    }
}

/// The text of a ledger with these lines, after the change. It does not depend on the order of the lines.
pub(super) fn rebuilt(path: &Path, mut lines: Lines, change: impl FnOnce(&mut History)) -> Result<Vec<u8>> {
    lines.sort_and_dedup();
    let decoder = lines.decode(path)?;
    let mut run_lines = HashMap::<&str, Vec<&Record>>::default();
    let mut sets = BTreeMap::<&str, Arc<Bits>>::new();
    for record in &lines.records {
        match &record.shape {
            Shape::Run { id, .. } => run_lines.entry(id).or_default().push(record),
            Shape::Roster { id, .. } => sets.extend(decoder.rosters.get(id).map(|bits| (&**id, Arc::clone(bits)))),
            _ => {}
        }
    }
    let before = decoder.finish().history;
    let mut after = before.clone();
    change(&mut after);

    let (mut rosters, mut out, mut untouched) = (Rosters::default(), Vec::new(), 0);
    for entry in after.ordered() {
        let id = entry.run.id.as_str();
        let Some(records) = run_lines.get(id).filter(|_| before.get(id).is_some_and(|was| same(was, entry))) else {
            encode::entry(entry, &after, &mut rosters, &mut out);
            continue;
        };
        untouched += 1;
        for record in records {
            let Shape::Run { rosters: named, .. } = &record.shape else { continue };
            let known = named.iter().flatten().filter_map(|id| sets.get_key_value(id.as_str()));
            known.for_each(|(id, bits)| rosters.define(id, bits, &after, &mut out));
            record.write(&mut out);
        }
    }

    let is_copied = |record: &&Record| match &record.shape {
        Shape::Run { .. } => false,
        Shape::Roster { id, plain } => !plain || !sets.contains_key(id.as_str()),
        _ => true,
    };
    let mut copied = Vec::new();
    lines.records.iter().filter(is_copied).for_each(|record| record.write(&mut copied));
    // A roster goes only with the runs that had it, and stays while a line that cannot be read may refer to it.
    let mentioned: HashSet<&[u8]> = copied.split(|byte| b"\"\\\n".contains(byte)).collect();
    let is_needed = |id: &str| untouched == run_lines.len() || mentioned.contains(id.as_bytes());
    for (id, bits) in sets.iter().filter(|(id, _)| is_needed(id)) {
        rosters.define(id, bits, &after, &mut out);
    }
    let added = after.notes().iter().skip(before.notes().len());
    added.for_each(|note| wire::Line::of_note(note.clone()).write_to(&mut out));
    out.append(&mut copied);
    Ok(out)
}

fn same(a: &Entry, b: &Entry) -> bool {
    let same_set = |a: &Arc<Bits>, b| Arc::ptr_eq(a, b) || a == b;
    a.run == b.run && a.results == b.results && same_set(&a.roster, &b.roster) && same_set(&a.skipped, &b.skipped)
}
