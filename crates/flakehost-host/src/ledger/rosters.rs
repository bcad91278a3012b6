//! Rosters: the sets of tests that runs refer to, each stored once as a change to another.

use std::collections::BTreeMap;
use std::sync::Arc;

use flakehost_core::{Bits, History, digest};
use foldhash::HashMap;

use super::wire::{Line, Roster, Text};

/// How many of the latest rosters are tried as the base of a new one. Runs of several suites or shards alternate, so
/// the very latest is often not the nearest.
const BASES: usize = 64;

/// The rosters of one ledger, over the keys of one [`History`].
#[derive(Default)]
pub struct Rosters {
    known: HashMap<String, Arc<Bits>>,
    latest: Vec<String>,
    /// Rosters that were read before their base, by that base: a union merge reorders lines.
    waiting: HashMap<String, Vec<Delta>>,
}

struct Delta {
    id: String,
    add: Bits,
    remove: Vec<String>,
}

impl Rosters {
    pub fn get(&self, id: &str) -> Option<&Arc<Bits>> {
        self.known.get(id)
    }

    /// Takes in a roster's line.
    pub fn read(&mut self, roster: Roster, history: &mut History) {
        let ids = roster.add.iter().flat_map(|(harness, ids)| ids.iter().map(move |id| (harness, id)));
        let add = ids.map(|(harness, id)| history.intern(&id.0, harness)).collect();
        let delta =
            Delta { id: roster.id, add, remove: roster.remove.into_iter().map(|id| id.0.into_owned()).collect() };
        let base = match roster.base {
            Some(base) if !self.known.contains_key(&base) => return self.waiting.entry(base).or_default().push(delta),
            base => base.map(|base| Arc::clone(&self.known[&base])).unwrap_or_default(),
        };
        let mut ready = vec![(base, delta)];
        while let Some((base, Delta { id, add, remove })) = ready.pop() {
            let mut bits = base.without(&remove.iter().filter_map(|id| history.key(id)).collect());
            bits.add_all(&add);
            let bits = Arc::new(bits);
            ready.extend(self.waiting.remove(&id).into_iter().flatten().map(|delta| (Arc::clone(&bits), delta)));
            self.remember(id, bits);
        }
    }

    /// Takes a roster as known, and as the latest.
    pub fn remember(&mut self, id: String, bits: Arc<Bits>) {
        self.latest.retain(|known| *known != id);
        self.latest.insert(0, id.clone());
        self.latest.truncate(BASES);
        self.known.entry(id).or_insert(bits);
    }

    /// The id of a set of tests, or none for an empty one. A new set's line is added to `out`.
    pub fn name(&mut self, bits: &Arc<Bits>, history: &History, out: &mut Vec<u8>) -> Option<String> {
        if bits.is_empty() {
            return None;
        }
        let unchanged = self.latest.iter().find(|id| self.known[*id] == *bits).cloned();
        let id = unchanged.unwrap_or_else(|| digest(sorted_tests(bits, history).into_iter().map(|(id, _)| id)));
        self.define(&id, bits, history, out);
        Some(id)
    }

    /// Adds the line of the set with this id to `out`, unless it is known.
    pub fn define(&mut self, id: &str, bits: &Arc<Bits>, history: &History, out: &mut Vec<u8>) {
        if !self.known.contains_key(id) {
            Line { roster: Some(self.line(id, bits, history)), ..Line::new() }.write_to(out);
        }
        self.remember(id.to_owned(), Arc::clone(bits));
    }

    fn line<'a>(&self, id: &str, bits: &Bits, history: &'a History) -> Roster<'a> {
        let size = bits.len();
        // The tests to add, and those to remove: the base's own, less those that the two share.
        let distance = |base: &Bits| {
            let added = bits.without(base).len();
            added + base.len() - (size - added)
        };
        let nearest =
            self.latest.iter().map(|id| (id, distance(&self.known[id]))).min_by_key(|&(_, distance)| distance);
        let base = nearest.filter(|&(_, distance)| distance < size).map(|(id, _)| id);
        let before = base.map(|id| Arc::clone(&self.known[id])).unwrap_or_default();
        let mut add = BTreeMap::<String, Vec<Text>>::new();
        for (id, harness) in sorted_tests(&bits.without(&before), history) {
            add.entry(harness.into()).or_default().push(Text(id.into()));
        }
        let remove = sorted_tests(&before.without(bits), history).into_iter().map(|(id, _)| Text(id.into())).collect();
        Roster { id: id.to_owned(), base: base.cloned(), add, remove }
    }
}

/// The id and harness of each test in a set, by id, so that equal sets give equal bytes however they are numbered.
pub fn sorted_tests<'a>(bits: &Bits, history: &'a History) -> Vec<(&'a str, &'a str)> {
    let mut tests: Vec<_> =
        bits.iter().map(|key| history.test(key)).map(|(id, known)| (id.as_str(), &*known.harness)).collect();
    tests.sort_by_key(|&(id, _)| id);
    tests
}
