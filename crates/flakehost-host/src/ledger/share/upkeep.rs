//! Keeps a store small: merges the packs of many pushes into one, and drops the oldest runs.
//!
//! The result depends only on the packs, so jobs that tidy the same store at once mostly write the same files.

use std::path::Path;

use anyhow::Result;
use foldhash::{HashMap, HashSet};
use jiff::Timestamp;

use super::pack::{Header, Kind, Name, Pack};
use super::pull::is_before;
use super::record::{self, Key, Record};
use crate::ledger::decode::Decoder;
use crate::ledger::rosters::Rosters;

/// Sizes are without compression.
pub struct Limits {
    /// So many small parts are merged, or fewer if they fill a pack.
    pub parts: usize,
    /// A merged pack of this size is never written again, and neither is a part of a quarter of it.
    pub pack_bytes: u64,
    /// Above this, the oldest packs are dropped.
    pub all_bytes: u64,
    pub keep_since: Option<Timestamp>,
}

impl Default for Limits {
    fn default() -> Self {
        Self { parts: 32, pack_bytes: 2 << 20, all_bytes: 64 << 20, keep_since: None }
    }
}

pub fn horizon(packs: &[Pack]) -> Option<Timestamp> {
    packs.iter().filter_map(|pack| pack.header.horizon).max()
}

/// The packs that a store should hold, given those that it has and the new ones, and how many runs that drops.
pub fn tidy(mut packs: Vec<Pack>, fresh: &[Pack], limits: &Limits) -> Result<(Vec<Pack>, usize)> {
    let stored: HashSet<Name> = packs.iter().map(|pack| pack.name.clone()).collect();
    while merge(&mut packs, &stored, limits) {}
    packs.extend_from_slice(fresh);
    packs.sort_by(|a, b| a.name.cmp(&b.name));
    let dropped = drop_old(&mut packs, &stored, limits)?;
    Ok((packs, dropped))
}

/// Merges the oldest small parts, and any packs that two jobs made from the same ones. Returns false if none was due.
fn merge(packs: &mut Vec<Pack>, stored: &HashSet<Name>, limits: &Limits) -> bool {
    let is_small_part = |pack: &Pack| pack.name.kind == Kind::Part && pack.name.bytes < limits.pack_bytes / 4;
    let is_open = |pack: &Pack| pack.name.kind == Kind::Merged && pack.name.bytes < limits.pack_bytes;
    let mut bytes = 0;
    let fills = |(pack, count): (&Pack, usize)| {
        bytes += pack.name.bytes;
        (count == limits.parts || bytes >= limits.pack_bytes).then_some(count)
    };
    let mut parts = packs.iter().filter(|pack| is_small_part(pack)).zip(1..).find_map(fills).unwrap_or(0);
    let mut uses = HashMap::<Name, usize>::default();
    let merged = packs.iter().filter(|pack| pack.name.kind == Kind::Merged);
    merged
        .flat_map(|pack| HashSet::from_iter(&pack.header.replaces))
        .for_each(|name| *uses.entry(name.clone()).or_default() += 1);
    let overlaps =
        |pack: &Pack| pack.name.kind == Kind::Merged && pack.header.replaces.iter().any(|name| uses[name] > 1);
    if parts == 0 && !packs.iter().any(overlaps) {
        return false;
    }
    let is_taken = |pack: &mut Pack| {
        let is_old_part = parts > 0 && is_small_part(pack);
        parts -= usize::from(is_old_part);
        is_old_part || is_open(pack) || overlaps(pack)
    };
    let taken: Vec<Pack> = packs.extract_if(.., is_taken).collect();
    let texts: Vec<Vec<u8>> = taken.iter().map(Pack::text).collect();
    let header = Header { replaces: replaced(&taken, stored), horizon: None };
    packs.push(Pack::new(
        Kind::Merged,
        newest(&taken),
        header,
        &joined(texts.iter().flat_map(|text| record::lines(text))),
    ));
    true
}

/// What a pack replaces that is made from these. One that was made just now will never be stored to say that itself.
fn replaced(packs: &[Pack], stored: &HashSet<Name>) -> Vec<Name> {
    let of =
        |pack: &Pack| if stored.contains(&pack.name) { vec![pack.name.clone()] } else { pack.header.replaces.clone() };
    packs.iter().flat_map(of).collect()
}

/// Drops the runs that are too old or too many. The notes among them, and the rosters that other runs need, go into a
/// new base.
fn drop_old(packs: &mut Vec<Pack>, stored: &HashSet<Name>, limits: &Limits) -> Result<usize> {
    let of_runs = || packs.iter().filter(|pack| pack.name.kind != Kind::Base);
    let mut excess = of_runs().map(|pack| pack.name.bytes).sum::<u64>().saturating_sub(limits.all_bytes);
    let mut too_many = HashSet::default();
    // The newest pack stays, however large.
    for pack in of_runs().take(of_runs().count().saturating_sub(1)) {
        too_many.extend((excess > 0).then(|| pack.name.clone()));
        excess = excess.saturating_sub(pack.name.bytes);
    }
    let is_too_old =
        |line: &[u8]| matches!(Key::of(line), Key::Run(_)) && is_before(record::time(line), limits.keep_since);
    let is_touched = |pack: &Pack| {
        too_many.contains(&pack.name) || (limits.keep_since.is_some() && record::lines(&pack.text()).any(is_too_old))
    };
    let mut taken: Vec<Pack> = packs.extract_if(.., |pack| pack.name.kind != Kind::Base && is_touched(pack)).collect();
    if taken.is_empty() {
        return Ok(0);
    }
    taken.extend(packs.extract_if(.., |pack| pack.name.kind == Kind::Base));

    let (mut notes, mut rosters, mut dropped) = (Vec::new(), Vec::new(), 0);
    for pack in &taken {
        let mut survivors = Vec::new();
        for line in record::lines(&pack.text()) {
            match Key::of(line) {
                Key::Run(_) if too_many.contains(&pack.name) || is_too_old(line) => dropped += 1,
                Key::Run(_) => record::add_line(&mut survivors, line),
                Key::Roster(_) => record::add_line(&mut rosters, line),
                Key::Other(_) if Record::of(line).is_some() => record::add_line(&mut notes, line),
                Key::Other(_) => {}
            }
        }
        packs.extend(
            (!survivors.is_empty()).then(|| Pack::new(Kind::Merged, pack.name.newest, Header::default(), &survivors)),
        );
    }
    let text = [joined(record::lines(&notes)), needed_rosters(packs, &rosters)?].concat();
    let by_size = too_many.iter().filter_map(|name| Timestamp::from_second(name.newest.try_into().ok()?).ok()).max();
    let header =
        Header { replaces: replaced(&taken, stored), horizon: horizon(&taken).max(by_size).max(limits.keep_since) };
    packs.push(Pack::new(Kind::Base, newest(&taken), header, &text));
    Ok(dropped)
}

/// The lines that make the rosters of `packs` whole again, once the roster lines `leaving` are gone.
fn needed_rosters(packs: &[Pack], leaving: &[u8]) -> Result<Vec<u8>> {
    let (mut staying, mut named, mut seen) = (Vec::new(), Vec::new(), HashSet::default());
    for pack in packs {
        for line in record::lines(&pack.text()) {
            let ids = match Record::of(line) {
                Some(Record::Run { rosters, .. }) => rosters,
                Some(Record::Roster { base }) => {
                    record::add_line(&mut staying, line);
                    Vec::from_iter(base)
                }
                _ => continue,
            };
            named.extend(ids.into_iter().filter(|id| seen.insert(id.clone())));
        }
    }
    let (mut before, mut after, source) = (Decoder::default(), Decoder::default(), Path::new("the shared ledger"));
    before.read(source, leaving, |line| line.starts_with(record::START))?;
    before.read(source, staying.as_slice(), |_| true)?;
    after.read(source, staying.as_slice(), |_| true)?;
    let (mut written, mut text) = (Rosters::default(), Vec::new());
    for id in &named {
        if let Some(set) = before.rosters.get(id).filter(|_| after.rosters.get(id).is_none()) {
            let start = text.len();
            written.define(id, set, &before.history, &mut text);
            after.read(source, &text[start..], |_| true)?;
        }
    }
    Ok(text)
}

fn newest(packs: &[Pack]) -> u64 {
    packs.iter().map(|pack| pack.name.newest).max().unwrap_or(0)
}

/// The lines, each once.
fn joined<'a>(lines: impl Iterator<Item = &'a [u8]>) -> Vec<u8> {
    let (mut seen, mut text) = (HashSet::default(), Vec::new());
    lines.filter(|line| seen.insert(*line)).for_each(|line| record::add_line(&mut text, line));
    text
}
