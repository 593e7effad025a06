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
        blocks
            .collect::<Vec<_>>()
            .into_par_iter()
            .enumerate()
            .map(run)
            .collect()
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
    // Separate lanes let this be vectorised. A NaN, which `larger` ignores, stays in the sums.
    let (groups, rest) = vector.as_chunks::<8>();
    let (mut most, mut sums) = ([0.0; 8], [0.0; 8]);
    let mut absorb = |group: &[f64]| {
        for ((most, sum), entry) in most.iter_mut().zip(&mut sums).zip(group) {
            (*most, *sum) = (larger(*most, entry.abs()), *sum + entry.abs());
        }
    };
    groups.iter().for_each(|group| absorb(group));
    absorb(rest);
    if sums.iter().any(|sum| sum.is_nan()) {
        f64::NAN
    } else {
        most.into_iter().fold(0.0, larger)
    }
}

/// The larger of two numbers, in one instruction. A NaN in `new` is ignored.
#[inline]
pub(super) fn larger(old: f64, new: f64) -> f64 {
    if new > old { new } else { old }
}

/// Next states and their probabilities.
pub(super) type Row<'a> = (&'a [u32], &'a [f64]);

/// Folds the outcomes of a row in order. Short rows, where a loop would be most of the work, are
/// unrolled.
#[inline(always)]
pub(super) fn fold_row<T>(
    (next, probability): Row,
    start: T,
    step: impl Fn(T, usize, f64) -> T,
) -> T {
    #[inline(always)]
    fn fold<T>(next: &[u32], weights: &[f64], start: T, step: impl Fn(T, usize, f64) -> T) -> T {
        next.iter()
            .zip(&weights[..next.len()])
            .fold(start, |sum, (&s, &p)| step(sum, s as usize, p))
    }
    match next.len() {
        1 => fold(&next[..1], probability, start, step),
        2 => fold(&next[..2], probability, start, step),
        3 => fold(&next[..3], probability, start, step),
        4 => fold(&next[..4], probability, start, step),
        5 => fold(&next[..5], probability, start, step),
        _ => fold(next, probability, start, step),
    }
}

/// The sums of `N` terms for each outcome of a long row. Four interleaved sums are quicker than one, and round no more.
#[inline(always)]
pub(super) fn sum_long_row<const N: usize>(
    (next, probability): Row,
    terms: impl Fn(usize, f64) -> [f64; N],
) -> [f64; N] {
    let plus = |a: [f64; N], b: [f64; N]| std::array::from_fn(|index| a[index] + b[index]);
    let (next, next_rest) = next.as_chunks::<4>();
    let (probability, probability_rest) = probability.as_chunks::<4>();
    let mut lanes = [[0.0; N]; 4];
    for (next, p) in next.iter().zip(probability) {
        for lane in 0..4 {
            lanes[lane] = plus(lanes[lane], terms(next[lane] as usize, p[lane]));
        }
    }
    let sums = lanes.into_iter().fold([0.0; N], plus);
    fold_row((next_rest, probability_rest), sums, |sums, next, p| {
        plus(sums, terms(next, p))
    })
}

/// Adds `factor` times `vector` to `target`.
pub(super) fn add(target: &mut [f64], factor: f64, vector: &[f64]) {
    for (target, entry) in target.iter_mut().zip(vector) {
        *target += factor * entry;
    }
}
