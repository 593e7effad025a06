//! How far the weighted sum of the noise can stray from 0.

use libm::{exp, exp2, log, log2};

use crate::{
    Interval,
    tuning::weights::{USUAL_LEVEL, level},
};

/// There are this many rates for each doubling of the steps that they suit.
const RATES_PER_DOUBLING: f64 = 2.0;

/// The rates this far on either side of the best one are used. Leaving out the others is safe.
const RATES_USED: i32 = 12;

/// Twice the sum of `4/(k + 2)²` over `k ≥ 1` is less than this.
const TAILS: f64 = 3.16;

/// Weights on the rates, fixed before the data: even on those that suit some numbers of steps, and
/// falling off beyond them.
#[derive(Clone, Copy)]
pub(crate) struct Prior {
    first: i32,
    last: i32,
    /// `κ` of claim P15: every weight is multiplied by `e^(−κ)`.
    surprise: f64,
}

impl Prior {
    pub fn for_steps(fewest: f64, most: f64, surprise: f64) -> Self {
        Self {
            first: index_of(fewest * USUAL_LEVEL / level(surprise)),
            last: index_of(most * USUAL_LEVEL / level(surprise)),
            surprise,
        }
    }

    /// `p_j` of claim P8.
    fn weight(self, index: i32) -> f64 {
        let beyond = f64::from((self.first - index).max(index - self.last).max(0)) + 2.0;
        4.0 / (beyond * beyond) / (f64::from(self.last - self.first + 1) + TAILS)
    }
}

fn index_of(steps: f64) -> i32 {
    (RATES_PER_DOUBLING * log2(steps))
        .round()
        .clamp(-1000.0, 1000.0) as i32
}

/// `t_j` of claim P8.
fn rate_of(index: i32) -> f64 {
    (USUAL_LEVEL / exp2(f64::from(index) / RATES_PER_DOUBLING)).sqrt()
}

/// Bounds on the terms `θY` of a martingale.
pub(super) struct Terms {
    /// On the sum of their squares.
    pub squares: f64,
    /// For each group of them: a bound on the sum of its squares, and the range that it showed.
    pub groups: Vec<(f64, Interval)>,
    /// The range that any could have had.
    pub possible: Interval,
}

impl Terms {
    /// Claim P8, `τ`. A bound on `sign` times their sum, which fails with probability at most `share`.
    pub fn bound(&self, sign: f64, prior: Prior, share: f64) -> f64 {
        if !(self.squares.is_finite() && self.possible.magnitude().is_finite()) {
            return f64::INFINITY;
        }
        // A bet at a higher rate could have lost more than its stake.
        let highest = 1.0 / (self.possible * -sign).high.max(0.0);
        let steps = self.squares * USUAL_LEVEL / level(prior.surprise);
        let best = index_of(steps.max(USUAL_LEVEL / (highest * highest)));
        // Each rate, with the logarithm of its weight less what the squares cost it.
        let mut bets = Vec::new();
        for index in best - RATES_USED..=best + RATES_USED {
            let rate = rate_of(index);
            if rate * (1.0 + 1e-9) > highest {
                continue;
            }
            let mut squares = self.squares / 2.0;
            for &(own, seen) in &self.groups {
                let loss = (rate * (seen * -sign).high).clamp(0.0, rate / highest);
                squares += own * loss / (3.0 * (1.0 - loss));
            }
            bets.push((
                rate,
                log(prior.weight(index) * share) - prior.surprise - rate * rate * squares,
            ));
        }
        let alone = bets.iter().map(|&(rate, offset)| -offset / rate);
        let mut above = alone.fold(f64::INFINITY, f64::min);
        if !above.is_finite() {
            return f64::INFINITY;
        }
        // The mixture of the bets would have won too much at `above`, and not yet at `below`.
        let mut below = 0.0;
        for _ in 0..30 {
            let middle = (below + above) / 2.0;
            let wealth: f64 = bets
                .iter()
                .map(|&(rate, offset)| exp(rate * middle + offset))
                .sum();
            if wealth >= 1.0 {
                above = middle;
            } else {
                below = middle;
            }
        }
        above * (1.0 + 1e-9)
    }
}
