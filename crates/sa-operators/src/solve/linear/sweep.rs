//! Summing the series `b + γPb + (γP)²b + …`, for as long as it converges quickly.

use super::Chain;
use crate::solve::blocks::{BLOCK, fold_row, larger, map_blocks, max_norm};

/// The rate of convergence is measured over this many sweeps.
const WINDOW: u32 = 4;

/// Adds terms of the series to `solution` until `residual` is within `accuracy`, and returns
/// `true`; or gives up when that looks like taking over `patience` sweeps.
///
/// If the chain never ends, a constant `c` in the residual sums to `c/(1 − γ)`. Taking it out at
/// each sweep leaves a series that shrinks as fast as the chain mixes, whatever the discount.
pub(super) fn sweep(
    chain: &Chain,
    solution: &mut [f64],
    residual: &mut Vec<f64>,
    scratch: &mut Vec<f64>,
    accuracy: f64,
    patience: u32,
) -> bool {
    let centring = chain.discount < 1.0 && chain.blocks.iter().all(|rows| !rows.ends);
    let (mut centre, mut centres) = (0.0, 0.0);
    let mut earlier = max_norm(residual);
    let mut sweeps = 0;
    let converged = loop {
        let (low, high) = step(chain, centre, residual, scratch, solution);
        std::mem::swap(residual, scratch);
        centre = if centring && low <= high { low / 2.0 + high / 2.0 } else { 0.0 };
        centres += centre;
        let size = larger(high - centre, centre - low);
        sweeps += 1;
        if size <= accuracy {
            break true;
        }
        if sweeps % WINDOW == 0 {
            let rate = size / earlier;
            let outlook = (0..patience / WINDOW).fold(size, |size, _| size * rate);
            if outlook.is_nan() || outlook > accuracy || sweeps > 4 * patience {
                break false;
            }
            earlier = size;
        }
    };
    if centring {
        let constant = centres / (1.0 - chain.discount);
        for (rows, solution) in chain.blocks.iter().zip(solution.chunks_mut(BLOCK)) {
            for (_, entry) in rows.iter().zip(solution).filter(|(row, _)| !row.0.is_empty()) {
                *entry += constant;
            }
        }
    }
    converged
}

/// Adds `term − centre` to the solution, and returns the range of the term that follows it.
fn step(
    chain: &Chain,
    centre: f64,
    term: &[f64],
    following: &mut [f64],
    solution: &mut [f64],
) -> (f64, f64) {
    const EMPTY: (f64, f64) = (f64::NEG_INFINITY, f64::NEG_INFINITY);
    let outputs = following.chunks_mut(BLOCK).zip(solution.chunks_mut(BLOCK));
    let blocks = chain.blocks.iter().zip(outputs);
    let ranges = map_blocks(chain.outcomes, blocks, |first, (rows, (following, solution))| {
        let (mut depth, mut height) = EMPTY;
        let entries = following.iter_mut().zip(solution).zip(&term[first..]);
        for (row, ((following, solution), here)) in rows.iter().zip(entries) {
            if !row.0.is_empty() {
                let mean = fold_row(row, 0.0, |sum, next, p| sum + p * term[next]);
                *solution += here - centre;
                *following = chain.discount * (mean - centre);
                (depth, height) = (larger(depth, -*following), larger(height, *following));
            }
        }
        (depth, height)
    });
    let (depth, height) =
        ranges.into_iter().fold(EMPTY, |a, b| (larger(a.0, b.0), larger(a.1, b.1)));
    (-depth, height)
}
