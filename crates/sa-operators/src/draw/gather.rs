//! Looking up a table in each lane, for any lane type.

use std::ops::Range;

use sa_core::kernel::{Lane, Scalar, Vector, fearless_simd::Simd};

use super::columns;

/// Loads of four numbers for each lane, which come out as four registers.
pub(crate) trait Gather: Lane {
    /// The four entries from `first(i)` on, in lane `i`. A vector's table must have them all, and fewer than 2³² in all. A
    /// single run reads zeros past the end, so its table needs no padding.
    fn fours(self, table: &[f64], first: impl Fn(usize) -> u64) -> [Self::Float; 4];

    fn word_columns<'a>(self, row: impl Fn(usize) -> &'a [u64; 4]) -> [Self::Word; 4];
}

impl<S: Simd> Gather for Vector<S> {
    #[inline(always)]
    fn fours(self, table: &[f64], first: impl Fn(usize) -> u64) -> [S::f64s; 4] {
        columns(
            self.0,
            #[inline(always)]
            |i| {
                // The cast spares a check for overflow.
                let first = first(i) as u32 as usize;
                &table[first..first + 4]
            },
        )
    }

    #[inline(always)]
    fn word_columns<'a>(self, row: impl Fn(usize) -> &'a [u64; 4]) -> [S::u64s; 4] {
        columns(
            self.0,
            #[inline(always)]
            |i| &row(i)[..],
        )
    }
}

impl<S: Simd> Gather for Scalar<S> {
    #[inline(always)]
    fn fours(self, table: &[f64], first: impl Fn(usize) -> u64) -> [f64; 4] {
        let rest = &table[first(0) as usize..];
        match rest.first_chunk() {
            Some(&four) => four,
            None => std::array::from_fn(|i| rest.get(i).copied().unwrap_or(0.0)),
        }
    }

    #[inline(always)]
    fn word_columns<'a>(self, row: impl Fn(usize) -> &'a [u64; 4]) -> [u64; 4] {
        *row(0)
    }
}

/// `word(i)` in lane `i`.
#[inline(always)]
pub(crate) fn words_from<L: Lane>(lane: L, mut word: impl FnMut(usize) -> u64) -> L::Word {
    let mut words = lane.splat_word(0);
    for i in 0..L::WIDTH {
        L::words_mut(&mut words)[i] = word(i);
    }
    words
}

/// `number(i)` in lane `i`.
#[inline(always)]
pub(crate) fn floats_from<L: Lane>(lane: L, mut number: impl FnMut(usize) -> f64) -> L::Float {
    let mut numbers = lane.splat(0.0);
    for i in 0..L::WIDTH {
        L::floats_mut(&mut numbers)[i] = number(i);
    }
    numbers
}

/// Ranges that follow each other from 0, such as the pairs of each state.
#[derive(Clone, Debug)]
pub(crate) struct Spans {
    /// The start of each in the low half, and its length in the top half.
    packed: Vec<u64>,
    /// The length, if all have the same. Then nothing need be looked up.
    pub even: Option<u32>,
    pub longest: usize,
}

impl Spans {
    pub fn new(ranges: impl Iterator<Item = Range<usize>> + Clone) -> Self {
        let longest = ranges.clone().map(|range| range.len()).max().unwrap_or(0);
        let is_even = ranges.clone().all(|range| range.len() == longest);
        let pack = |range: Range<usize>| (range.len() as u64) << 32 | range.start as u64;
        Self {
            packed: ranges.map(pack).collect(),
            even: is_even.then_some(longest as u32),
            longest,
        }
    }

    /// The start and the length of one.
    #[inline(always)]
    pub fn get(&self, index: usize) -> (usize, usize) {
        let packed = self.packed[index];
        (packed as u32 as usize, (packed >> 32) as usize)
    }

    /// [`get`](Self::get) in each lane.
    #[inline(always)]
    pub fn gather<L: Lane>(&self, lane: L, indices: &L::Word) -> (L::Word, L::Word) {
        let low_half = lane.splat_word(u32::MAX.into());
        if let Some(length) = self.even {
            let length = lane.splat_word(length.into());
            return (
                L::wrapping_mul(*indices & low_half, length & low_half),
                length,
            );
        }
        let all = &self.packed[..];
        let packed = words_from(
            lane,
            #[inline(always)]
            |i| all[L::words(indices)[i] as usize],
        );
        (packed & low_half, packed >> 32)
    }
}
