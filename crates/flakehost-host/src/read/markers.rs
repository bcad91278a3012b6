//! Finds which parsers' markers a text holds, in one pass that looks at only every fourth place.
//!
//! A gram is four bytes. Any seven bytes of a marker hold four grams, and wherever the marker is in the text, one of
//! those starts at a multiple of four.

use foldhash::HashMap;
use rayon::prelude::*;

use crate::registry::{Entry, Registry};

const GRAM: usize = 4;
const LONG: usize = 2 * GRAM - 1;
/// The bytes that one thread searches at a time: few enough to stay in its cache for each short marker.
const CHUNK: usize = 256 << 10;

pub(super) struct Markers {
    /// Each marker, after the name of the parser that listed it.
    listed: Vec<(String, String)>,
}

impl Markers {
    pub fn new(registry: &Registry) -> Self {
        let entries = registry.entries().iter();
        Self { listed: entries.flat_map(|e| e.info.markers.iter().map(|m| (e.info.name.clone(), m.clone()))).collect() }
    }

    /// The parsers that have a marker in the text, or list none.
    pub fn filter<'a>(&self, parsers: impl Iterator<Item = &'a Entry>, text: &str) -> Vec<&'a Entry> {
        let mut parsers: Vec<&Entry> = parsers.collect();
        let is_asked = |owner: &String| parsers.iter().any(|entry| entry.info.name == *owner);
        let (owners, markers): (Vec<&str>, Vec<&[u8]>) = self
            .listed
            .iter()
            .filter(|(owner, _)| is_asked(owner))
            .map(|(owner, marker)| (&**owner, marker.as_bytes()))
            .unzip();
        let hits = find(&markers, text.as_bytes());
        let found = |entry: &Entry| owners.iter().zip(&hits).any(|(owner, &hit)| hit && *owner == entry.info.name);
        parsers.retain(|entry| entry.info.markers.is_empty() || found(entry));
        parsers
    }
}

/// Whether each marker is in the text.
fn find(markers: &[&[u8]], text: &[u8]) -> Vec<bool> {
    let none = || vec![false; markers.len()];
    let Some(overlap) = markers.iter().map(|marker| marker.len()).max() else { return none() };
    let grams = Grams::new(markers, &text[..text.len().min(16 << 10)]);
    let search = |mut hits: Vec<bool>, start: usize| {
        grams.search(markers, &text[start..text.len().min(start + CHUNK + overlap)], &mut hits);
        hits
    };
    if text.len() <= CHUNK {
        return search(none(), 0);
    }
    let either = |a: Vec<bool>, b: Vec<bool>| a.iter().zip(b).map(|(a, b)| a | b).collect();
    (0..text.len()).into_par_iter().step_by(CHUNK).fold(none, search).reduce(none, either)
}

struct Grams {
    /// A quick filter: for each hash, whether some gram in `places` has it.
    used: Box<[bool; 1 << 16]>,
    /// For each gram, the markers that hold it and where.
    places: HashMap<[u8; GRAM], Vec<(usize, usize)>>,
}

impl Grams {
    /// Takes from each long marker the four neighbouring grams that are rarest in a sample of the text.
    fn new(markers: &[&[u8]], sample: &[u8]) -> Self {
        let mut counts = vec![0_u16; 1 << 16];
        sample.array_windows().for_each(|gram| counts[hash(gram)] += 1);
        let mut grams = Self { used: Box::new([false; 1 << 16]), places: HashMap::default() };
        for (index, marker) in markers.iter().enumerate() {
            let cost =
                |window: &[u8]| window.array_windows().map(|gram| usize::from(counts[hash(gram)])).sum::<usize>();
            let Some((start, window)) = marker.windows(LONG).enumerate().min_by_key(|(_, window)| cost(window)) else {
                continue;
            };
            for (offset, gram) in window.array_windows().enumerate() {
                grams.used[hash(gram)] = true;
                grams.places.entry(*gram).or_default().push((index, start + offset));
            }
        }
        grams
    }

    fn search(&self, markers: &[&[u8]], text: &[u8], hits: &mut [bool]) {
        for (marker, hit) in markers.iter().zip(&mut *hits).filter(|(marker, _)| marker.len() < LONG) {
            *hit = *hit || memchr::memmem::find(text, marker).is_some();
        }
        for (count, gram) in text.as_chunks().0.iter().enumerate().filter(|(_, gram)| self.used[hash(gram)]) {
            for &(index, offset) in self.places.get(gram).into_iter().flatten() {
                let start = (count * GRAM).checked_sub(offset);
                hits[index] = hits[index] || start.is_some_and(|start| text[start..].starts_with(markers[index]));
            }
        }
    }
}

fn hash(gram: &[u8; GRAM]) -> usize {
    (u32::from_le_bytes(*gram).wrapping_mul(0x9e37_79b1) >> 16) as usize
}

#[test]
fn a_marker_is_found_wherever_it_stands() {
    let markers = ["ok ", "passed ", "test session starts", "test session ends"].map(str::as_bytes);
    for at in (0..9).chain(CHUNK - 20..CHUNK + 2) {
        for (index, marker) in markers.iter().enumerate() {
            let text = [&vec![b'.'; at], *marker].concat();
            assert_eq!(find(&markers, &text), (0..4).map(|other| other == index).collect::<Vec<_>>(), "{at}");
        }
    }
}
