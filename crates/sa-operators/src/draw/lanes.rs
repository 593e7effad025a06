//! Vectors whose lanes each need their own entry of a table.
//!
//! Processors gather slowly, or not at all. So four numbers that are needed together are kept together,
//! loaded at once for each lane, and then transposed.

use std::ops::Range;

use sa_core::kernel::{
    BlockSpec,
    fearless_simd::{Level, SimdElement, prelude::*},
    level_for, vector_width,
};

/// The most lanes that a vector of doubles has.
pub(crate) const MOST_LANES: usize = 8;

/// The fewest replicates in a block.
pub(crate) const QUAD: usize = 4;

/// How a block's replicates lie in vectors.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Lanes {
    pub level: Level,
    /// A whole number of vectors, and of quads.
    pub width: usize,
}

impl Lanes {
    pub fn of(spec: &BlockSpec) -> Self {
        let level = level_for(spec.level, spec.count);
        let unit = vector_width(level).max(QUAD);
        Self {
            level,
            width: spec.count.max(1).next_multiple_of(unit),
        }
    }

    /// The lanes of each vector.
    #[inline(always)]
    pub fn vectors<S: Simd>(self, _: S) -> impl Iterator<Item = Range<usize>> {
        // The limit changes nothing, but spares checks of the index.
        let count = self.width.min(sa_core::kernel::WIDEST) / S::f64s::LEN;
        (0..count).map(|vector| vector * S::f64s::LEN..(vector + 1) * S::f64s::LEN)
    }
}

/// The vectors of the first, second, third and fourth entries of `row(lane)`.
#[inline(always)]
pub(crate) fn columns<'a, S: Simd, T: SimdElement + Default + 'a, V: SimdBase<S, Element = T>>(
    simd: S,
    row: impl Fn(usize) -> &'a [T],
) -> [V; 4] {
    let piece = V::LEN.min(4);
    let mut rows = [V::splat(simd, T::default()); 4];
    for at in (0..4 * V::LEN / piece).map(|index| index * piece) {
        let place = &mut rows[at / V::LEN].as_mut_slice()[at % V::LEN..][..piece];
        place.copy_from_slice(&row(at / 4)[at % 4..][..piece]);
    }
    let (even, odd) = rows[0].deinterleave(rows[1]);
    let (later_even, later_odd) = rows[2].deinterleave(rows[3]);
    let (first, third) = even.deinterleave(later_even);
    let (second, fourth) = odd.deinterleave(later_odd);
    [first, second, third, fourth]
}

/// The lanes whose bit is set.
#[inline(always)]
pub(crate) fn set_bits(mut bits: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lane = (bits != 0).then(|| bits.trailing_zeros() as usize);
        bits &= bits.wrapping_sub(1);
        lane
    })
}
