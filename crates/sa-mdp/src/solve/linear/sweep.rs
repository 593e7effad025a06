//! Summing the series `b + γPb + (γP)²b + …`, for as long as it converges quickly.

use super::{Chain, Matrix, matrix::Rows};
use crate::Criterion;
use crate::solve::{
    blocks::{BLOCK, fold_row, larger, map_blocks, max_norm},
    bound::ROUND_UP,
};

/// The rate of convergence is measured over this many sweeps.
const WINDOW: u32 = 4;

/// The extremes of no numbers.
const EMPTY: (f64, f64) = (f64::NEG_INFINITY, f64::NEG_INFINITY);

/// Every entry of a term of the series is within `size` of `centre`, which is what is taken out of it.
#[derive(Clone, Copy)]
pub(super) struct Term {
    centre: f64,
    size: f64,
}

impl Term {
    /// A term from which nothing is taken out.
    pub(super) fn whole(entries: &[f64]) -> Self {
        Self {
            centre: 0.0,
            size: max_norm(entries),
        }
    }
}

/// The long-run average of the sum of a series for the average, and a bound on the error in that.
///
/// `terms` ends with the first that was not added. `rounding` bounds that of a product with a row, as a share
/// of the magnitudes. `docs/average.md` has the proof.
pub(super) fn long_run_average(terms: &[Term], rounding: f64) -> (f64, f64) {
    let added = terms.len().saturating_sub(1) as f64;
    let mut average = 0.0;
    let mut error = added * terms.last().map_or(0.0, |term| term.size);
    for (k, &Term { centre, size }) in (0_u32..).zip(terms) {
        let k = f64::from(k);
        average += k * centre;
        let in_product = rounding * (size + 2.0 * centre.abs()) + f64::MIN_POSITIVE;
        let in_sums = (added + 2.0) * f64::EPSILON * (size + k * centre.abs());
        error += (k + 1.0) * in_product + in_sums;
    }
    (average, error * (ROUND_UP + added * f64::EPSILON))
}

impl Chain {
    /// Sums the series of the residual into the solution until what is left is within `accuracy`, and returns
    /// `true`; or gives up when that looks like taking over `patience` sweeps.
    ///
    /// If the chain never ends, a constant `c` in the residual sums to `c/(1 − γ)`. Taking it out at
    /// each sweep leaves a series that shrinks as fast as the chain mixes, whatever the discount. For
    /// the average the constant is the gain, and is left out.
    pub(super) fn sweep(&mut self, accuracy: f64, patience: u32) -> bool {
        let Self {
            matrix: chain,
            solution,
            residual,
            scratch,
            terms,
            ..
        } = self;
        solution.fill(0.0);
        let centring = chain.criterion != Criterion::Total && !chain.may_end();
        let (mut centre, mut centres) = (0.0, 0.0);
        let mut earlier = max_norm(residual);
        let mut sweeps = 0;
        terms.clear();
        terms.push(Term {
            centre,
            size: earlier,
        });
        let converged = loop {
            let (low, high) = step(chain, centre, residual, scratch, solution);
            std::mem::swap(residual, scratch);
            centre = if centring && low <= high {
                low / 2.0 + high / 2.0
            } else {
                0.0
            };
            centres += centre;
            let size = larger(high - centre, centre - low);
            terms.push(Term { centre, size });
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
        if centring && chain.criterion != Criterion::Average {
            let constant = centres / (1.0 - chain.criterion.discount());
            for (rows, solution) in chain.blocks.iter().zip(solution.chunks_mut(BLOCK)) {
                for (_, entry) in rows
                    .iter()
                    .zip(solution)
                    .filter(|(row, _)| !row.0.is_empty())
                {
                    *entry += constant;
                }
            }
        }
        converged
    }
}

/// Adds `term − centre` to the solution, and returns the range of the term that follows it.
fn step(
    chain: &Matrix,
    centre: f64,
    term: &[f64],
    following: &mut [f64],
    solution: &mut [f64],
) -> (f64, f64) {
    let outputs = following.chunks_mut(BLOCK).zip(solution.chunks_mut(BLOCK));
    let blocks = chain.blocks.iter().zip(outputs);
    let ranges = map_blocks(
        chain.outcomes,
        blocks,
        |first, (rows, (following, solution))| {
            step_rows(
                rows,
                chain.criterion.discount(),
                centre,
                term,
                &term[first..],
                following,
                solution,
            )
        },
    );
    let (depth, height) = ranges
        .into_iter()
        .fold(EMPTY, |a, b| (larger(a.0, b.0), larger(a.1, b.1)));
    (-depth, height)
}

/// [`step`] for one block, whose part of `term` is `own`. Returns how far the following term goes
/// below and above 0.
// As a function of its own, it is known not to write to what it reads.
#[inline(never)]
fn step_rows(
    rows: &Rows,
    discount: f64,
    centre: f64,
    term: &[f64],
    own: &[f64],
    following: &mut [f64],
    solution: &mut [f64],
) -> (f64, f64) {
    let (mut depth, mut height) = EMPTY;
    let (solution, own) = (&mut solution[..following.len()], &own[..following.len()]);
    rows.for_each(
        #[inline(always)]
        |place, row| {
            if !row.0.is_empty() {
                let mean = fold_row(row, -centre, |sum, next, p| sum + p * term[next]);
                let term = discount * mean;
                solution[place] += own[place] - centre;
                following[place] = term;
                (depth, height) = (larger(depth, -term), larger(height, term));
            }
        },
    );
    (depth, height)
}
