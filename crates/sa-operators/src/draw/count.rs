//! How many of one pair's draws pick each outcome.

use sa_core::kernel::{Vectors, fearless_simd::prelude::*};

use super::row::{Choice, Row};

/// The most draws that are counted at once.
pub(crate) const MOST_COUNTED: u64 = 512;

/// The draws in a vector.
const LANES: usize = 16;

/// How many vectors of the stream so many draws of one pair take. They are taken two at a time.
#[inline(always)]
pub(crate) fn vectors_for(draws: u64) -> u64 {
    2 * draws.div_ceil(2 * LANES as u64)
}

impl Row<'_> {
    /// Calls `add(reward, next, times)` for what the next `size` draws pick, up to [`MOST_COUNTED`].
    #[inline(always)]
    pub fn count<S: Simd>(
        self,
        simd: S,
        vectors: &mut Vectors<S>,
        size: usize,
        mut add: impl FnMut(f64, usize, f64),
    ) {
        let vector_count = vectors_for(size as u64) as usize;
        let wanted = |index: usize| size.saturating_sub(index * LANES).min(LANES);
        let Choice::Compared {
            cuts,
            next,
            outcomes,
        } = self.choice
        else {
            for index in 0..vector_count {
                for &draw in &vectors.draw().as_slice()[..wanted(index)] {
                    let (reward, next) = self.pick(simd, draw);
                    add(reward, next, 1.0);
                }
            }
            return;
        };
        // By cut: how many draws pass it.
        let mut passed = [0; 2 * LANES];
        for index in 0..vector_count {
            let draws = vectors.draw();
            let is_wanted = (1 << wanted(index)) - 1;
            for (passed, &cut) in passed.iter_mut().zip(&cuts[..outcomes - 1]) {
                *passed += (draws.simd_gt(cut).to_bitmask() & is_wanted).count_ones();
            }
        }
        let mut reached = size as u32;
        for (index, (&next, &passed)) in next[..outcomes].iter().zip(&passed).enumerate() {
            let times = f64::from(reached - passed);
            add(self.reward(index), next as usize, times);
            reached = passed;
        }
    }
}
