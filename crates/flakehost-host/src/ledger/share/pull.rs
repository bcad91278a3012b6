//! Adds to a ledger what a store has and it lacks. Each line is checked, and marked as pulled.

use std::fs::OpenOptions;
use std::io::Write;

use anyhow::{Context, Result};
use foldhash::HashSet;
use jiff::Timestamp;

use super::pack::{Kind, MOST_BYTES, Pack};
use super::record::{self, Key, Record};
use super::{Remote, Shared, Store};
use crate::ledger::{Ledger, tail_at};

/// What a pull added.
#[derive(Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Pulled {
    pub runs: usize,
    /// Diagnoses, verifications and the like.
    pub notes: usize,
    /// Whether nobody has pushed there yet.
    pub is_empty: bool,
    pub warnings: Vec<String>,
}

impl Ledger {
    /// Adds the runs and notes that others have pushed.
    pub fn pull(&self, remote: &Remote) -> Result<Pulled> {
        let pulled = remote.open().and_then(|mut store| self.pull_from(&mut *store));
        pulled.with_context(|| format!("cannot pull the ledger from {remote}"))
    }

    pub(super) fn pull_from(&self, store: &mut dyn Store) -> Result<Pulled> {
        let shared = Shared::open(store)?;
        let horizon = shared.horizon();
        let Shared { mut packs, warnings } = shared;
        let mut pulled = Pulled { is_empty: packs.is_empty(), warnings, ..Pulled::default() };
        if keep_within_limit(&mut packs) {
            pulled.warnings.push(format!("only the newest {} MiB of the shared ledger are read", MOST_BYTES >> 20));
        }
        if !packs.is_empty() && self.add_packs(&packs, horizon, &mut pulled)? {
            self.rewrite(|history| history.retain(|run| !run.pulled || !is_before(run.started, horizon)))?;
        }
        Ok(pulled)
    }

    /// Returns whether it is time to drop the pulled runs that the store has dropped.
    fn add_packs(&self, packs: &[Pack], horizon: Option<Timestamp>, pulled: &mut Pulled) -> Result<bool> {
        let _lock = self.lock().with_context(|| self.cannot_write())?;
        let (mut known, mut bytes, mut stale_bytes) = (HashSet::default(), 0, 0);
        record::each_line(&self.path, |line| {
            let key = Key::of(line);
            let is_stale =
                matches!(key, Key::Run(_)) && record::is_pulled(line) && is_before(record::time(line), horizon);
            (bytes, stale_bytes) = (bytes + line.len(), stale_bytes + if is_stale { line.len() } else { 0 });
            // Half a line, from a writer that was killed, must not stand for the whole.
            known.extend(line.ends_with(b"}").then_some(key));
            Ok(())
        })?;

        let mut file = OpenOptions::new()
            .read(true)
            .append(true)
            .create(true)
            .open(&self.path)
            .with_context(|| self.cannot_write())?;
        let end = file.metadata()?.len();
        let mut out =
            if tail_at(&mut file, end)?.last().is_some_and(|&byte| byte != b'\n') { vec![b'\n'] } else { vec![] };
        let mut unreadable = 0;
        for pack in packs {
            for line in record::lines(&pack.text()) {
                let key = Key::of(line);
                if !known.contains(&key) && !add(line, key, horizon, &mut known, &mut out, pulled) {
                    unreadable += 1;
                }
            }
            file.write_all(&out).with_context(|| self.cannot_write())?;
            out.clear();
        }
        if unreadable > 0 {
            pulled.warnings.push(format!(
                "{unreadable} of the shared lines are damaged or from a newer flakehost, so they are left out"
            ));
        }
        Ok(stale_bytes > bytes / 4)
    }
}

/// Adds a line to `out`, unless it is too old. Returns false if it is no record.
fn add(
    line: &[u8],
    key: Key,
    horizon: Option<Timestamp>,
    known: &mut HashSet<Key>,
    out: &mut Vec<u8>,
    pulled: &mut Pulled,
) -> bool {
    if !line.starts_with(record::START) {
        return false;
    }
    if matches!(key, Key::Roster(_)) && matches!(Record::of(line), Some(Record::Roster { .. })) {
        // Its id does not become known: of two ways to spell a roster, only one may lead back to a whole list.
        record::add_line(out, line);
        return true;
    }
    let Some((record, line)) = record::as_pulled(line).and_then(|line| Some((Record::of(&line)?, line))) else {
        return false;
    };
    match record {
        Record::Run { at, .. } if is_before(at, horizon) => return true,
        Record::Run { .. } => pulled.runs += 1,
        _ => pulled.notes += 1,
    }
    known.insert(key);
    record::add_line(out, &line);
    true
}

pub(super) fn is_before(time: Option<Timestamp>, horizon: Option<Timestamp>) -> bool {
    time.is_some() && time < horizon
}

/// Drops the oldest packs of a store that is far larger than any push leaves it, and says whether there were any.
fn keep_within_limit(packs: &mut Vec<Pack>) -> bool {
    packs.sort_by_key(|pack| std::cmp::Reverse((pack.name.kind == Kind::Base, pack.name.clone())));
    let (all, mut bytes) = (packs.len(), 0);
    packs.retain(|pack| {
        bytes += pack.name.bytes;
        bytes <= MOST_BYTES
    });
    packs.sort_by_key(|pack| (pack.name.kind != Kind::Base, pack.name.clone()));
    packs.len() < all
}
