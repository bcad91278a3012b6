//! Stores reports and logs as runs.

use std::sync::{Mutex, PoisonError};

use anyhow::Result;

use super::Ledger;
use crate::files::Batch;
use crate::read::Reader;

/// What reading some files added to a ledger.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Ingested {
    /// Runs that were new.
    pub stored: u64,
    /// Runs that the ledger had already.
    pub known: u64,
    /// Of the ledger's own lines, and then of the files.
    pub warnings: Vec<String>,
}

impl Ledger {
    /// Appends each run that is not there yet. One that gives no time of its own gets the present.
    pub fn ingest(&self, batch: &Batch, reader: &Reader) -> Result<Ingested> {
        let (before, now) = (self.load()?, jiff::Timestamp::now());
        let state = Mutex::new((self.writer()?, Ingested::default()));
        let warnings = batch.read(reader, |mut run, reading| {
            let (writer, tally) = &mut *state.lock().unwrap_or_else(PoisonError::into_inner);
            if before.history.contains(&run.id) {
                tally.known += 1;
                return Ok(());
            }
            tally.stored += 1;
            run.started.get_or_insert(now);
            writer.append(run, &reading.sections)
        })?;
        let (_, tally) = state.into_inner().unwrap_or_else(PoisonError::into_inner);
        Ok(Ingested { warnings: [before.warnings, warnings].concat(), ..tally })
    }
}
