//! Work in fixed blocks of states, so that no result depends on the number of threads.

use rayon::prelude::*;

/// The number of states in a block.
pub(super) const BLOCK: usize = 256;

/// Below this many outcomes, waking the threads costs more than it saves.
const PARALLEL_WORK: usize = 100_000;

/// Runs `job` on each block, given with its first state, and returns the results in order.
///
/// `work` is the number of outcomes that the jobs read between them.
pub(super) fn map_blocks<B: Send, R: Send>(
    work: usize,
    blocks: impl Iterator<Item = B>,
    job: impl Fn(usize, B) -> R + Sync,
) -> Vec<R> {
    let run = |(index, block)| job(index * BLOCK, block);
    if work < PARALLEL_WORK || rayon::current_num_threads() == 1 {
        blocks.enumerate().map(run).collect()
    } else {
        blocks.collect::<Vec<_>>().into_par_iter().enumerate().map(run).collect()
    }
}

/// Splits a table by pair into the parts that belong to each block of states.
pub(super) fn pair_blocks<'a, T>(
    first_pair: &'a [u32],
    mut table: &'a mut [T],
) -> impl Iterator<Item = &'a mut [T]> {
    let states = first_pair.len() - 1;
    (0..states).step_by(BLOCK).filter_map(move |first| {
        let pairs = first_pair[states.min(first + BLOCK)] - first_pair[first];
        table.split_off_mut(..pairs as usize)
    })
}

/// The largest magnitude. It is NaN if any entry is.
pub(super) fn max_norm(vector: &[f64]) -> f64 {
    // Without their signs, floats are ordered as their bits are, with NaN on top.
    f64::from_bits(vector.iter().map(|entry| entry.abs().to_bits()).max().unwrap_or(0))
}

/// The larger of two numbers, in one instruction. A NaN in `new` is ignored.
#[inline]
pub(super) fn larger(old: f64, new: f64) -> f64 {
    if new > old { new } else { old }
}
