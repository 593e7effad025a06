//! Walker's alias method: any distribution in constant time.

use sa_core::kernel::{Vector, fearless_simd::prelude::*};

use super::locate_in;

/// For each of `n` equally likely cells: the share kept for its own item, and the item that takes the rest.
pub(super) fn cells(probabilities: impl ExactSizeIterator<Item = f64>) -> Vec<(f64, usize)> {
    let n = probabilities.len();
    let mut cells: Vec<_> = probabilities
        .enumerate()
        .map(|(i, p)| (p * n as f64, i))
        .collect();
    let (mut light, mut heavy): (Vec<_>, Vec<_>) = (0..n).partition(|&i| cells[i].0 < 1.0);
    while let (Some(&donor), Some(taker)) = (heavy.last(), light.pop()) {
        cells[taker].1 = donor;
        cells[donor].0 -= 1.0 - cells[taker].0;
        if cells[donor].0 < 1.0 {
            light.extend(heavy.pop());
        }
    }
    // What rounding leaves over is its own alias, so it is drawn whatever share it keeps.
    cells
}

/// Which of so many cells a word falls in, and how far into it, as a share of 2⁶⁴.
#[inline(always)]
pub(crate) fn locate(word: u64, cells: usize) -> (usize, u64) {
    let scaled = u128::from(word) * cells as u128;
    ((scaled >> 64) as usize, scaled as u64)
}

/// A distribution over items, drawn with 64 bits.
#[derive(Clone, Debug)]
pub(crate) struct Alias<T> {
    /// Each is the share of 2⁶⁴ that it keeps for its own item, but for the bits of `mask`, which hold the
    /// index of the other.
    cells: Vec<u64>,
    mask: u64,
    items: Vec<T>,
}

impl<T: Copy> Alias<T> {
    /// There must be at least one item, and the probabilities must sum to 1.
    pub fn new(items: &[(f64, T)]) -> Self {
        let mask = items.len().next_power_of_two() as u64 - 1;
        let pack =
            |(share, other): (f64, usize)| (share * 2f64.powi(64)) as u64 & !mask | other as u64;
        let cells = cells(items.iter().map(|item| item.0))
            .into_iter()
            .map(pack)
            .collect();
        Self {
            cells,
            mask,
            items: items.iter().map(|item| item.1).collect(),
        }
    }

    /// The same distribution over other items.
    pub fn map(self, map: impl Fn(T) -> T) -> Self {
        Self {
            items: self.items.into_iter().map(map).collect(),
            ..self
        }
    }

    /// For each cell: the remainder below which a word picks its own item, that item, and the other.
    pub fn cells(&self) -> impl Iterator<Item = (u64, [T; 2])> {
        let cells = self.cells.iter().zip(&self.items);
        cells.map(|(&cut, &own)| (cut, [own, self.items[(cut & self.mask) as usize]]))
    }

    /// A bound on the total variation between the draws and the probabilities given.
    ///
    /// The word's 64 bits and the mask account for under `4n/2⁶⁴` of it.
    pub fn rounding(&self) -> f64 {
        Self::rounding_of(self.cells.len())
    }

    /// The [`rounding`](Self::rounding) of any table with so many cells.
    pub fn rounding_of(cells: usize) -> f64 {
        4.0 * f64::EPSILON * cells as f64
    }

    #[inline(always)]
    pub fn draw(&self, word: u64) -> &T {
        &self.items[self.picker()(word)]
    }

    /// Gives the index of the item that a word draws. It keeps what it needs in registers.
    #[inline(always)]
    pub fn picker(&self) -> impl Fn(u64) -> usize {
        let (cells, mask) = (&self.cells[..], self.mask);
        move |word| {
            let (own, remainder) = locate(word, cells.len());
            let other = (cells[own] & mask) as usize;
            std::hint::select_unpredictable(remainder < cells[own], own, other)
        }
    }

    pub fn items(&self) -> &[T] {
        &self.items
    }

    /// Replaces each word by the index of the item that it [draws](Self::draw). There must be a whole
    /// number of vectors of them, and `own` must be as long.
    #[inline(always)]
    pub fn draw_each<S: Simd>(&self, simd: S, words: &mut [u64], own: &mut [u64]) {
        let lanes = S::u64s::LEN;
        let (cells, mask) = (&self.cells[..], self.mask);
        let count = S::u64s::splat(simd, cells.len() as u64);
        for (words, own) in words
            .chunks_exact_mut(lanes)
            .zip(own.chunks_exact_mut(lanes))
        {
            let (indices, remainders) =
                locate_in(Vector(simd), S::u64s::from_slice(simd, words), count);
            indices.store_slice(own);
            remainders.store_slice(words);
        }
        // In a pass of their own, the indices are loaded one by one, which is quicker than extracting them.
        for (words, own) in words.chunks_exact_mut(lanes).zip(own.chunks_exact(lanes)) {
            let cuts = S::u64s::from_fn(simd, |lane| cells[own[lane] as usize]);
            let is_own = S::u64s::from_slice(simd, words).simd_lt(cuts);
            is_own
                .select(S::u64s::from_slice(simd, own), cuts & mask)
                .store_slice(words);
        }
    }
}
