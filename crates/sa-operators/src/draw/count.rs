//! How many of one pair's draws pick each outcome.

use sa_core::kernel::{
    Vectors,
    fearless_simd::{i32x16, prelude::*},
};

use super::row::{Choice, Row};

/// The most draws that are counted at once.
pub(crate) const MOST_COUNTED: u64 = 512;

/// The draws in a vector.
const LANES: usize = 16;

/// Room for draws, by vector, and the length that it needs.
pub(crate) type Room = [[i32; LANES]];
pub(crate) const ROOM: usize = MOST_COUNTED as usize / LANES;

/// By cut: how many draws pass it.
type Passed = [i32; 32];

/// How many vectors of the stream so many draws of one pair take. They are taken two at a time.
#[inline(always)]
pub(crate) fn vectors_for(draws: u64) -> u64 {
    2 * draws.div_ceil(2 * LANES as u64)
}

impl Row<'_> {
    /// Whether [`count`](Self::count) stores its draws.
    pub fn needs_room(self) -> bool {
        !matches!(self.choice, Choice::Compared { cuts, .. } if cuts.len() < LANES)
    }

    /// Calls `add(reward, next, times)` for what the next `size` draws pick, up to [`MOST_COUNTED`].
    #[inline(always)]
    pub fn count<S: Simd>(
        self,
        simd: S,
        vectors: &mut Vectors<S>,
        size: usize,
        room: &mut Room,
        mut add: impl FnMut(f64, usize, f64),
    ) {
        let Choice::Compared {
            cuts,
            next,
            outcomes,
        } = self.choice
        else {
            for &draw in &stored(simd, vectors, size, room)[..size] {
                let (reward, next) = self.pick(simd, draw);
                add(reward, next, 1.0);
            }
            return;
        };
        // The vector runs along the cuts if they fill it, or else along the draws.
        let passed = if cuts.len() >= LANES {
            along_cuts(simd, stored(simd, vectors, size, room), cuts)
        } else {
            along_draws(simd, vectors, size, &cuts[..cuts.len() - 1])
        };
        let mut reached = size as i32;
        for (index, (&next, &passed)) in next[..outcomes].iter().zip(&passed).enumerate() {
            add(
                self.reward(index),
                next as usize,
                f64::from(reached - passed),
            );
            reached = passed;
        }
    }
}

/// Shows `visit` the next `size` draws, padded with the least draw, which passes no cut.
#[inline(always)]
fn for_each_vector<S: Simd>(
    simd: S,
    vectors: &mut Vectors<S>,
    size: usize,
    mut visit: impl FnMut(i32x16<S>),
) {
    for index in 0..vectors_for(size as u64) as usize {
        let mut draws = vectors.draw();
        let wanted = size as i32 - (index * LANES) as i32;
        if wanted < LANES as i32 {
            std::hint::cold_path();
            let places = i32x16::load_array(simd, std::array::from_fn(|place| place as i32));
            let padding = i32x16::splat(simd, i32::MIN);
            draws = places.simd_lt(wanted).select(draws, padding);
        }
        visit(draws);
    }
}

/// The next `size` draws, with their padding.
#[inline(always)]
fn stored<'a, S: Simd>(
    simd: S,
    vectors: &mut Vectors<S>,
    size: usize,
    room: &'a mut Room,
) -> &'a [i32] {
    let mut filled = 0;
    for_each_vector(
        simd,
        vectors,
        size,
        #[inline(always)]
        |draws| {
            room[filled] = draws.to_array();
            filled += 1;
        },
    );
    room[..filled].as_flattened()
}

/// For one or two vectors of cuts.
#[inline(always)]
fn along_cuts<S: Simd>(simd: S, draws: &[i32], cuts: &[i32]) -> Passed {
    // AVX-512 adds under a mask twice as fast as it adds the mask itself, which is what a known 1 becomes.
    let has_masks = S::i32s::LEN == LANES;
    let one = if has_masks {
        std::hint::black_box(1)
    } else {
        1
    };
    let one = i32x16::splat(simd, one);
    let mut passed: Passed = [0; _];
    for (passed, &cuts) in passed.as_chunks_mut().0.iter_mut().zip(cuts.as_chunks().0) {
        let cuts = i32x16::load_array(simd, cuts);
        let mut counts = [i32x16::splat(simd, 0); 4];
        for draws in draws.as_chunks::<4>().0 {
            for (count, &draw) in counts.iter_mut().zip(draws) {
                *count = cuts.simd_lt(draw).select(*count + one, *count);
            }
        }
        let [a, b, c, d] = counts;
        *passed = (a + b + c + d).to_array();
    }
    passed
}

/// For a few cuts, whose counts stay in ordinary registers.
#[inline(always)]
fn along_draws<S: Simd>(simd: S, vectors: &mut Vectors<S>, size: usize, cuts: &[i32]) -> Passed {
    let mut passed: Passed = [0; _];
    for_each_vector(
        simd,
        vectors,
        size,
        #[inline(always)]
        |draws| {
            for (passed, &cut) in passed.iter_mut().zip(cuts) {
                *passed += draws.simd_gt(cut).to_bitmask().count_ones() as i32;
            }
        },
    );
    passed
}
