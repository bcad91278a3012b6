//! A set of small numbers, for the tests of a run and the runs of a test.

use std::ops::Range;

/// A growable bit set.
#[derive(Debug, Clone, Default)]
pub struct Bits(Vec<u64>);

impl Bits {
    pub fn insert(&mut self, at: usize) {
        if self.0.len() <= at / 64 {
            self.0.resize(at / 64 + 1, 0);
        }
        self.0[at / 64] |= 1 << (at % 64);
    }

    pub fn remove(&mut self, at: usize) {
        if let Some(word) = self.0.get_mut(at / 64) {
            *word &= !(1 << (at % 64));
        }
    }

    pub fn contains(&self, at: usize) -> bool {
        self.word(at / 64) >> (at % 64) & 1 == 1
    }

    pub fn len(&self) -> usize {
        self.0.iter().map(|word| word.count_ones() as usize).sum()
    }

    pub fn is_empty(&self) -> bool {
        self.0.iter().all(|&word| word == 0)
    }

    /// The members, in rising order.
    pub fn iter(&self) -> impl Iterator<Item = usize> + '_ {
        self.0.iter().enumerate().flat_map(|(index, &word)| {
            let rest = std::iter::successors(Some(word), |word| Some(word & word.wrapping_sub(1)));
            rest.take_while(|&word| word != 0).map(move |word| index * 64 + word.trailing_zeros() as usize)
        })
    }

    /// The members that `other` lacks.
    pub fn without(&self, other: &Self) -> Self {
        Self(self.0.iter().enumerate().map(|(index, word)| word & !other.word(index)).collect())
    }

    /// Adds every member of `other`.
    pub fn add_all(&mut self, other: &Self) {
        self.0.resize(self.0.len().max(other.0.len()), 0);
        self.0.iter_mut().zip(&other.0).for_each(|(word, more)| *word |= more);
    }

    pub(crate) fn within(&self, other: &Self) -> Self {
        Self(self.0.iter().zip(&other.0).map(|(a, b)| a & b).collect())
    }

    /// The members, in falling order.
    pub(crate) fn falling(&self) -> impl Iterator<Item = usize> + '_ {
        let words = self.0.iter().enumerate().rev().filter(|&(_, &word)| word != 0);
        words.flat_map(|(index, &word)| {
            (0..64).rev().filter(move |bit| word >> bit & 1 == 1).map(move |b| index * 64 + b)
        })
    }

    pub(crate) fn count_in(&self, range: Range<usize>) -> usize {
        let end = range.end.min(self.0.len() * 64);
        if range.start >= end {
            return 0;
        }
        let (first, last) = (range.start / 64, (end - 1) / 64);
        let whole: u32 = self.0[first..=last].iter().map(|word| word.count_ones()).sum();
        let below = self.0[first] & ((1 << (range.start % 64)) - 1);
        let above = self.0[last] >> ((end - 1) % 64) >> 1;
        (whole - below.count_ones() - above.count_ones()) as usize
    }

    fn word(&self, index: usize) -> u64 {
        self.0.get(index).copied().unwrap_or(0)
    }

    /// For each of the members `64 * block..64 * (block + 1)`, the set of the rows that hold it.
    ///
    /// Turning 64 by 64 bits at a time is what keeps scoring fast at tens of thousands of tests and runs.
    pub(crate) fn columns(rows: &[&Self], block: usize) -> Vec<Self> {
        let mut columns = vec![Self(Vec::with_capacity(rows.len().div_ceil(64))); 64];
        for chunk in rows.chunks(64) {
            let mut square = [0; 64];
            square.iter_mut().zip(chunk).for_each(|(word, row)| *word = row.word(block));
            // Neighbouring runs mostly have the same tests.
            match square[0] {
                first if square == [first; 64] => square = std::array::from_fn(|bit| (first >> bit & 1).wrapping_neg()),
                _ => transpose(&mut square),
            }
            columns.iter_mut().zip(square).for_each(|(column, word)| column.0.push(word));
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

impl PartialEq for Bits {
    fn eq(&self, other: &Self) -> bool {
        (0..self.0.len().max(other.0.len())).all(|index| self.word(index) == other.word(index))
    }
}

impl FromIterator<usize> for Bits {
    fn from_iter<I: IntoIterator<Item = usize>>(members: I) -> Self {
        let mut bits = Self::default();
        members.into_iter().for_each(|at| bits.insert(at));
        bits
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn random_sets() -> Vec<Bits> {
        let mut random = fastrand::Rng::with_seed(1);
        (0..150).map(|_| (0..random.usize(..200)).filter(|_| random.bool()).collect()).collect()
    }

    #[test]
    fn columns_agree_with_rows() {
        let sets = random_sets();
        let rows: Vec<&Bits> = std::iter::repeat_n(&sets[1], 70).chain(&sets).collect();
        for member in 0..256 {
            let expected: Bits = (0..rows.len()).filter(|&row| rows[row].contains(member)).collect();
            assert_eq!(Bits::columns(&rows, member / 64)[member % 64], expected);
        }
    }

    #[test]
    fn counts_and_orders_agree_with_the_members() {
        let mut random = fastrand::Rng::with_seed(2);
        for bits in random_sets() {
            let range = random.usize(..130)..random.usize(..260);
            assert_eq!(bits.count_in(range.clone()), bits.iter().filter(|at| range.contains(at)).count());
            assert!(bits.falling().eq(bits.iter().collect::<Vec<_>>().into_iter().rev()));
        }
    }
}
