//! Replaces a ledger as a whole, for the rare change that is not an addition.

use std::fs::{self, File};
use std::io::Write;

use anyhow::{Context, Result};
use flakehost_core::History;

use super::rosters::Rosters;
use super::{Ledger, encode, wire};

impl Ledger {
    /// Writes the history back as `change` leaves it, by rename and with other writers kept out. Lines that could not
    /// be read are dropped.
    pub fn rewrite(&self, change: impl FnOnce(&mut History)) -> Result<()> {
        let cannot = || format!("cannot rewrite the ledger {}", self.path.display());
        let _lock = self.lock().with_context(cannot)?;
        let mut history = self.load()?.history;
        change(&mut history);

        let (mut rosters, mut out) = (Rosters::default(), Vec::new());
        history.ordered().into_iter().for_each(|entry| encode::entry(entry, &history, &mut rosters, &mut out));
        history.notes().iter().for_each(|note| wire::Line::of_note(note.clone()).write_to(&mut out));
        let fresh = self.path.with_added_extension("new");
        let written = File::create(&fresh).and_then(|mut file| file.write_all(&out).and_then(|()| file.sync_all()));
        written.and_then(|()| fs::rename(&fresh, &self.path)).with_context(cannot)
    }
}
