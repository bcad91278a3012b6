//! Sends to a store what was recorded here and it lacks. What was pulled is never sent on.

use std::fs::File;

use anyhow::{Context, Result};
use flakehost_core::redact::Redacted;
use foldhash::HashSet;
use jiff::Timestamp;

use super::pack::{Header, Kind, Pack, seconds};
use super::pull::is_before;
use super::record::{self, Key, Record};
use super::upkeep::{self, Limits};
use super::{Remote, Shared, Store};
use crate::ledger::Ledger;
use crate::ledger::decode::Decoder;
use crate::ledger::rosters::Rosters;

/// What a push did.
#[derive(Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Pushed {
    pub runs: usize,
    /// Diagnoses, verifications and the like.
    pub notes: usize,
    /// Runs that were not sent, since the store no longer keeps any so old.
    pub too_old: usize,
    /// Old runs that the store dropped.
    pub dropped: usize,
    pub warnings: Vec<String>,
}

/// The lines of a ledger that a push may need.
#[derive(Default)]
struct Own {
    /// The runs and notes that were not pulled.
    lines: Vec<Vec<u8>>,
    rosters: Vec<u8>,
}

impl Ledger {
    /// Sends the runs and notes that are new. With `keep_since`, the shared runs that are older are dropped.
    pub fn push(&self, remote: &Remote, keep_since: Option<Timestamp>) -> Result<Pushed> {
        let limits = Limits { keep_since, ..Limits::default() };
        let pushed = remote.open().and_then(|mut store| self.push_to(&mut *store, &limits));
        pushed.with_context(|| format!("cannot push the ledger to {remote}"))
    }

    pub(super) fn push_to(&self, store: &mut dyn Store, limits: &Limits) -> Result<Pushed> {
        let (Own { mut lines, rosters }, shared, now) = (self.own()?, Shared::open(store)?, Timestamp::now());
        // A pack is named for its newest record, unless that claims to be from the future.
        let oldest = lines.iter().map(|line| record::time(line).filter(|&at| at <= now)).min();
        let (mut known, in_use) = survey(&shared.packs, oldest.map(|at| at.map_or(0, seconds)), limits);
        let horizon = shared.horizon().max(limits.keep_since);
        let mut pushed = Pushed { warnings: shared.warnings, ..Pushed::default() };

        lines.retain(|line| !known.contains(&Key::of(line)));
        let mut records: Vec<_> = lines.iter().filter_map(|line| shareable(line)).collect();
        records.retain(|(line, record)| match record {
            _ if !known.insert(Key::of(line)) => false,
            Record::Run { at, .. } if is_before(*at, horizon) => {
                pushed.too_old += 1;
                false
            }
            _ => true,
        });
        records.sort_by_cached_key(|(line, _)| record::time(line));
        pushed.runs = records.iter().filter(|(_, record)| matches!(record, Record::Run { .. })).count();
        pushed.notes = records.len() - pushed.runs;

        let mut decoder = Decoder::default();
        let named = |record: &Record| matches!(record, Record::Run { rosters, .. } if rosters.iter().any(|id| !in_use.contains(id)));
        if records.iter().any(|(_, record)| named(record)) {
            decoder.read(&self.path, rosters.as_slice(), |_| true)?;
        }
        let fresh = packs_of(&records, &decoder, &in_use, limits, now);
        let (packs, dropped) = upkeep::tidy(shared.packs, &fresh, limits)?;
        match store.write(&packs, &fresh) {
            Ok(is_tidied) => pushed.dropped = if is_tidied { dropped } else { 0 },
            // Tidying can be left to someone who may write.
            Err(_) if fresh.is_empty() && limits.keep_since.is_none() => {}
            Err(error) => return Err(error),
        }
        Ok(pushed)
    }

    fn own(&self) -> Result<Own> {
        let _held = File::open(self.sidecar("lock")).and_then(|sidecar| sidecar.lock_shared().map(|()| sidecar));
        let mut own = Own::default();
        record::each_line(&self.path, |line| {
            match (!record::is_pulled(line)).then(|| Key::of(line)) {
                Some(Key::Roster(_)) => record::add_line(&mut own.rosters, line),
                Some(_) => own.lines.push(line.to_vec()),
                None => {}
            }
            Ok(())
        })?;
        Ok(own)
    }
}

/// The keys of the packs that may hold a record from `oldest` on, and the rosters that the newest runs name, the most
/// recent last. Only those rosters are sure to outlast what another job drops meanwhile.
fn survey(packs: &[Pack], oldest: Option<u64>, limits: &Limits) -> (HashSet<Key>, Vec<String>) {
    let (mut known, mut in_use, mut seen, mut newer_bytes) = (HashSet::default(), Vec::new(), HashSet::default(), 0);
    let Some(oldest) = oldest else { return (known, in_use) };
    for pack in packs.iter().rev() {
        let is_recent = newer_bytes < limits.pack_bytes;
        newer_bytes += if pack.name.kind == Kind::Base { 0 } else { pack.name.bytes };
        if !is_recent && pack.name.newest < oldest && pack.name.kind != Kind::Base {
            continue;
        }
        let text = pack.text();
        known.extend(record::lines(&text).map(Key::of));
        for line in record::lines(&text).filter(|_| is_recent).collect::<Vec<_>>().into_iter().rev() {
            if let Some(Record::Run { rosters, .. }) = Record::of(line) {
                in_use.extend(rosters.into_iter().filter(|id| seen.insert(id.clone())));
            }
        }
    }
    in_use.reverse();
    (known, in_use)
}

/// A line as it is shared: without secrets, which an old ledger may hold, and spelled as this program would.
fn shareable(line: &[u8]) -> Option<(Vec<u8>, Record)> {
    let respelled = || {
        let mut fields: serde_json::Map<_, _> = serde_json::from_slice(line).ok()?;
        let version = fields.shift_remove("v")?;
        fields.shift_insert(0, "v".into(), version);
        serde_json::to_string(&fields).ok()
    };
    let text = if line.starts_with(record::START) { str::from_utf8(line).ok()?.to_owned() } else { respelled()? };
    let line = Redacted::json(&text).as_bytes().to_vec();
    let record = Record::of(&record::as_pulled(&line)?)?;
    Some((line, record))
}

/// The records in packs, each run after those of its rosters that the store lacks.
fn packs_of(
    records: &[(Vec<u8>, Record)],
    Decoder { history, rosters: own, .. }: &Decoder,
    in_use: &[String],
    limits: &Limits,
    now: Timestamp,
) -> Vec<Pack> {
    let mut shared = Rosters::default();
    in_use
        .iter()
        .filter_map(|id| Some((id, own.get(id)?)))
        .for_each(|(id, set)| shared.remember(id.clone(), set.clone()));
    let (mut packs, mut text, mut newest) = (Vec::new(), Vec::new(), None);
    for (at, (line, record)) in records.iter().enumerate() {
        if let Record::Run { rosters, .. } = record {
            for (id, set) in rosters.iter().filter_map(|id| Some((id, own.get(id)?))) {
                shared.define(id, set, history, &mut text);
            }
        }
        record::add_line(&mut text, line);
        newest = newest.max(record::time(line));
        if text.len() as u64 >= limits.pack_bytes || at + 1 == records.len() {
            let newest = seconds(newest.take().unwrap_or(now).min(now));
            packs.push(Pack::new(Kind::Part, newest, Header::default(), &std::mem::take(&mut text)));
        }
    }
    packs
}
