//! A set of numbers, for the tests of a run and the runs of a test.
//!
//! It is a bit set whose empty words are left out and whose equal neighbouring words are stored once. So a set costs
//! no more than its members do, however high their numbers, and a long stretch of members costs next to nothing.

use std::ops::Range;

/// A growable bit set.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Bits(Vec<Span>);

/// The words `start..end`, which all have one value. A set's spans are in order, are not zero, and cannot be joined.
#[derive(Debug, Clone, Copy, PartialEq)]
struct Span {
    start: usize,
    end: usize,
    word: u64,
}

impl Span {
    fn single(index: usize, word: u64) -> Self {
        Self { start: index, end: index + 1, word }
    }
}

impl Bits {
    pub fn insert(&mut self, at: usize) {
        self.set_word(at / 64, self.word(at / 64) | 1 << (at % 64));
    }

    pub fn remove(&mut self, at: usize) {
        self.set_word(at / 64, self.word(at / 64) & !(1 << (at % 64)));
    }

    pub fn contains(&self, at: usize) -> bool {
        self.word(at / 64) >> (at % 64) & 1 == 1
    }

    pub fn len(&self) -> usize {
        self.0.iter().map(|span| span.word.count_ones() as usize * (span.end - span.start)).sum()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The members, in rising order.
    pub fn iter(&self) -> impl Iterator<Item = usize> + '_ {
        self.words().flat_map(|(index, word)| {
            let rest = std::iter::successors(Some(word), |word| Some(word & word.wrapping_sub(1)));
            rest.take_while(|&word| word != 0).map(move |word| index * 64 + word.trailing_zeros() as usize)
        })
    }

    /// The members that `other` lacks.
    pub fn without(&self, other: &Self) -> Self {
        other.combine(self.0.iter().copied(), |own, other| own & !other)
    }

    /// Adds every member of `other`. To join many sets, [`union`](Self::union) is much quicker.
    pub fn add_all(&mut self, other: &Self) {
        if !other.is_empty() {
            *self = other.combine(self.cover(0..usize::MAX), |own, other| own | other);
        }
    }

    /// The members of any of the sets.
    pub fn union<'a>(sets: impl IntoIterator<Item = &'a Self>) -> Self {
        fn by_halves(sets: &[&Bits]) -> Bits {
            let [_, _, ..] = sets else { return sets.first().map(|&only| only.clone()).unwrap_or_default() };
            let (left, right) = sets.split_at(sets.len() / 2);
            let mut all = by_halves(left);
            all.add_all(&by_halves(right));
            all
        }
        let mut sets: Vec<&Self> = sets.into_iter().filter(|set| !set.is_empty()).collect();
        sets.dedup_by(|a, b| std::ptr::eq(*a, *b));
        by_halves(&sets)
    }

    /// The members that `other` has too.
    pub(crate) fn within(&self, other: &Self) -> Self {
        let (small, large) = if self.0.len() <= other.0.len() { (self, other) } else { (other, self) };
        large.combine(small.0.iter().copied(), |a, b| a & b)
    }

    /// The members from `least` on.
    pub(crate) fn not_below(&self, least: usize) -> Self {
        let (first, rest) = (least / 64, Span { start: least / 64 + 1, end: usize::MAX, word: u64::MAX });
        self.combine([Span::single(first, u64::MAX << (least % 64)), rest].into_iter(), |a, b| a & b)
    }

    /// The members, in falling order.
    pub(crate) fn falling(&self) -> impl Iterator<Item = usize> + '_ {
        self.words().rev().flat_map(|(index, word)| {
            (0..64).rev().filter(move |bit| word >> bit & 1 == 1).map(move |bit| index * 64 + bit)
        })
    }

    pub(crate) fn count_in(&self, range: Range<usize>) -> usize {
        if range.is_empty() {
            return 0;
        }
        let (first, last) = (range.start / 64, (range.end - 1) / 64);
        let whole = self.cover(first..last + 1).map(|span| span.word.count_ones() as usize * (span.end - span.start));
        let below = self.word(first) & ((1 << (range.start % 64)) - 1);
        let above = self.word(last) >> ((range.end - 1) % 64) >> 1;
        whole.sum::<usize>() - (below.count_ones() + above.count_ones()) as usize
    }

    /// The position of the first span that does not end before a word.
    fn position(&self, index: usize) -> usize {
        self.0.partition_point(|span| span.end <= index)
    }

    fn word(&self, index: usize) -> u64 {
        self.0.get(self.position(index)).filter(|span| span.start <= index).map_or(0, |span| span.word)
    }

    /// The words that are not zero, each with its index.
    fn words(&self) -> impl DoubleEndedIterator<Item = (usize, u64)> {
        self.0.iter().flat_map(|span| (span.start..span.end).map(|index| (index, span.word)))
    }

    /// Spans that cover exactly these words, the empty ones included.
    fn cover(&self, Range { mut start, end }: Range<usize>) -> impl Iterator<Item = Span> {
        let mut spans = self.0[self.position(start)..].iter().peekable();
        std::iter::from_fn(move || {
            let (until, word) = match spans.next_if(|span| span.start <= start) {
                Some(span) => (span.end, span.word),
                None => (spans.peek().map_or(end, |next| next.start), 0),
            };
            let span = Span { start, end: until.min(end), word };
            start = span.end;
            (span.start < end).then_some(span)
        })
    }

    /// The set of `join(theirs, ours)` over the words of some spans.
    fn combine(&self, theirs: impl Iterator<Item = Span>, join: impl Fn(u64, u64) -> u64) -> Self {
        let mut joined = Self::default();
        for their in theirs {
            self.cover(their.start..their.end)
                .for_each(|our| joined.push(Span { word: join(their.word, our.word), ..our }));
        }
        joined.0.shrink_to_fit();
        joined
    }

    /// Adds a span that lies after all others.
    fn push(&mut self, span: Span) {
        match self.0.last_mut() {
            _ if span.word == 0 || span.start >= span.end => {}
            Some(last) if last.end == span.start && last.word == span.word => last.end = span.end,
            _ => self.0.push(span),
        }
    }

    fn set_word(&mut self, index: usize, word: u64) {
        let at = self.position(index);
        // The word may split its own span, and join the one before and the one after.
        let near = at.saturating_sub(1)..self.0.len().min(at + 2);
        let (spans, mut new) = (&self.0[near.clone()], Self::default());
        spans.iter().for_each(|&span| new.push(Span { end: span.end.min(index), ..span }));
        new.push(Span::single(index, word));
        spans.iter().for_each(|&span| new.push(Span { start: span.start.max(index + 1), ..span }));
        self.0.splice(near, new.0);
    }
}

impl FromIterator<usize> for Bits {
    fn from_iter<I: IntoIterator<Item = usize>>(members: I) -> Self {
        let mut words: Vec<(usize, u64)> = Vec::new();
        for at in members {
            match words.last_mut() {
                Some((index, word)) if *index == at / 64 => *word |= 1 << (at % 64),
                _ => words.push((at / 64, 1 << (at % 64))),
            }
        }
        words.sort_unstable();
        let mut bits = Self::default();
        for parts in words.chunk_by(|a, b| a.0 == b.0) {
            bits.push(Span::single(parts[0].0, parts.iter().fold(0, |word, part| word | part.1)));
        }
        bits.0.shrink_to_fit();
        bits
    }
}

/// Sets in a row, such as the tests of each run, to be read the other way: the runs of each test.
///
/// Turning 64 by 64 bits at a time is what keeps scoring fast at tens of thousands of tests and runs.
pub(crate) struct Matrix<'a> {
    rows: Vec<&'a Bits>,
    /// The blocks of 64 members that can be asked for, in order, each with the groups of 64 rows that hold any of it.
    blocks: Vec<(usize, Vec<usize>)>,
}

impl<'a> Matrix<'a> {
    /// Prepares for the columns of these blocks, which are in rising order.
    pub fn new(rows: Vec<&'a Bits>, blocks: impl Iterator<Item = usize>) -> Self {
        let mut blocks: Vec<(usize, Vec<usize>)> = blocks.map(|block| (block, Vec::new())).collect();
        for (group, rows) in rows.chunks(64).enumerate() {
            for span in Bits::union(rows.iter().copied()).0 {
                let first = blocks.partition_point(|&(block, _)| block < span.start);
                let held = blocks[first..].iter_mut().take_while(|(block, _)| *block < span.end);
                held.for_each(|(_, groups)| groups.push(group));
            }
        }
        Self { rows, blocks }
    }

    /// For each of the members `64 * block..64 * (block + 1)`, the set of the rows that hold it.
    pub fn columns(&self, block: usize) -> Vec<Bits> {
        let mut columns = vec![Bits::default(); 64];
        let at = self.blocks.binary_search_by_key(&block, |&(block, _)| block).expect("the block was prepared");
        for &group in &self.blocks[at].1 {
            let (mut square, mut filled) = ([0; 64], 0);
            let rows = &self.rows[group * 64..self.rows.len().min(group * 64 + 64)];
            // Neighbouring runs mostly have the same tests.
            for alike in rows.chunk_by(|a, b| std::ptr::eq(*a, *b)) {
                square[filled..filled + alike.len()].fill(alike[0].word(block));
                filled += alike.len();
            }
            match square[0] {
                first if square == [first; 64] => square = std::array::from_fn(|bit| (first >> bit & 1).wrapping_neg()),
                _ => transpose(&mut square),
            }
            columns.iter_mut().zip(square).for_each(|(column, word)| column.push(Span::single(group, word)));
        }
        columns
    }
}

/// Swaps the off-diagonal quarters of the square, then of each quarter, and so on down to single bits.
fn transpose(square: &mut [u64; 64]) {
    let mut mask = u64::from(u32::MAX);
    for width in [32, 16, 8, 4, 2, 1] {
        for row in (0..64).filter(|row| row & width == 0) {
            let differing = (square[row] >> width ^ square[row + width]) & mask;
            square[row] ^= differing << width;
            square[row + width] ^= differing;
        }
        mask ^= mask << (width / 2);
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    /// Sets of stretches that are empty, full, striped or random, so that spans meet in every way.
    fn random_sets() -> Vec<BTreeSet<usize>> {
        let mut random = fastrand::Rng::with_seed(1);
        let mut set = || {
            let (mut members, mut start) = (BTreeSet::new(), 0);
            for _ in 0..random.usize(..5) {
                let (end, kind) = (start + random.usize(..260), random.usize(..4));
                members.extend((start..end).filter(|at| [false, true, at % 2 == 0, random.bool()][kind]));
                start = end;
            }
            members
        };
        (0..150).map(|_| set()).collect()
    }

    fn bits<'a>(members: impl IntoIterator<Item = &'a usize>) -> Bits {
        members.into_iter().copied().collect()
    }

    #[test]
    fn columns_agree_with_rows() {
        let sets: Vec<Bits> = random_sets().iter().map(bits).collect();
        let rows: Vec<&Bits> = std::iter::repeat_n(&sets[1], 70).chain(&sets).collect();
        let matrix = Matrix::new(rows.clone(), [0, 2, 3, 9, 40].into_iter());
        for block in [0, 2, 3, 9, 40] {
            let holding = |member| (0..rows.len()).filter(|&row| rows[row].contains(member)).collect::<Bits>();
            assert_eq!(matrix.columns(block), (block * 64..block * 64 + 64).map(holding).collect::<Vec<_>>());
        }
    }

    #[test]
    fn every_operation_agrees_with_a_plain_set() {
        let (mut random, sets) = (fastrand::Rng::with_seed(2), random_sets());
        for [a, b] in sets.array_windows() {
            let (mut ours, theirs) = (bits(a), bits(b.iter().rev()));
            assert!(ours.iter().eq(a.iter().copied()) && ours.falling().eq(a.iter().rev().copied()));
            assert_eq!((ours.len(), ours.count_in(0..usize::MAX)), (a.len(), a.len()));
            let range = random.usize(..300)..random.usize(..700);
            assert_eq!(ours.count_in(range.clone()), a.iter().filter(|at| range.contains(at)).count());
            assert_eq!(ours.not_below(range.start), bits(a.range(range.start..)));
            assert_eq!(ours.without(&theirs), bits(a.difference(b)));
            assert_eq!(ours.within(&theirs), bits(a.intersection(b)));
            assert_eq!(Bits::union([&ours, &theirs, &ours]), bits(a.union(b)));
            b.iter().for_each(|&at| ours.insert(at));
            assert_eq!(ours, bits(a.union(b)));
            a.iter().rev().for_each(|&at| ours.remove(at));
            assert_eq!(ours, bits(b.difference(a)));
        }
    }

    #[test]
    fn a_set_is_small_whether_its_members_are_high_or_many() {
        let high: Bits = (1 << 30..(1 << 30) + 100).collect();
        let many: Bits = (0..100_000).filter(|&at| at != 500).collect();
        assert_eq!((high.0.len(), many.0.len()), (2, 4));
    }
}
