//! Claim M6: the two noiseless iterations that hold `y`, over a block of any length.

use libm::{exp, log, log1p};
use sa_core::norms::largest;

use super::dynamics::Dynamics;

/// Some steps in a row. Their *paces* `t` are their stepsizes times the largest `μ`.
#[derive(Clone, Copy, Debug)]
pub(super) struct Block {
    pub steps: u64,
    /// The first pace, which is the largest.
    pub fastest: f64,
    /// The last, which is the least.
    pub slowest: f64,
}

impl Block {
    /// At most the sum of the paces.
    pub fn least_time(self) -> f64 {
        self.steps as f64 * self.slowest
    }
}

/// Gives `P(N > 0)`, `P(N > 1)`, … for a binomial `N`, each to within [`Self::ROUNDING`].
struct BinomialTail {
    trials: f64,
    log_odds: f64,
    count: f64,
    log_mass: f64,
    tail: f64,
}

impl BinomialTail {
    /// Enough for [`MOST_PASSES`] terms.
    const ROUNDING: f64 = 1e-7;

    fn new(trials: u64, chance: f64) -> Self {
        Self {
            trials: trials as f64,
            log_odds: log(chance) - log1p(-chance),
            count: 0.0,
            log_mass: trials as f64 * log1p(-chance),
            tail: 1.0,
        }
    }

    fn next(&mut self) -> f64 {
        if self.count >= self.trials {
            return 0.0;
        }
        self.tail -= exp(self.log_mass);
        self.log_mass += self.log_odds + log((self.trials - self.count) / (self.count + 1.0));
        self.count += 1.0;
        self.tail
    }
}

/// The most passes over the model for one side of one block.
const MOST_PASSES: usize = 20_000;

/// The passes stop once all the later ones could change the result by only this share of its size.
const TOLERANCE: f64 = 2e-4;

/// Bounds on one side of `y`, by pair.
pub(super) struct Drift {
    /// At every step of the block, from its first iterate to its last.
    pub throughout: Vec<f64>,
    /// At its last.
    pub at_the_end: Vec<f64>,
    /// The passes that it took.
    pub passes: usize,
}

impl Dynamics {
    /// How far `y` can be above `x̂`, while each `Δ` is within its `lead`.
    pub fn drift_above(&self, from: &[f64], leads: &[f64], block: Block, most: usize) -> Drift {
        self.drift(from, block, most, self.highest_with_leads(leads))
    }

    /// How far it can be below. A state's value is at least that of `π`, under which the mean of `Δ` is 0.
    pub fn drift_below(&self, from: &[f64], block: Block, most: usize) -> Drift {
        self.drift(from, block, most, |errors| self.policy_errors(errors))
    }

    /// Follows `w ← w + D(ρ + P next_values(w) − w)`, and weighs each change by the probability that the
    /// block makes it.
    fn drift(
        &self,
        from: &[f64],
        block: Block,
        most_passes: usize,
        next_values: impl Fn(&[f64]) -> Vec<f64>,
    ) -> Drift {
        let mut at_most = BinomialTail::new(block.steps, block.fastest);
        let mut at_least = BinomialTail::new(block.steps, block.slowest);
        let mut drift = Drift {
            throughout: from.to_vec(),
            at_the_end: from.to_vec(),
            passes: 0,
        };
        let mut now = from.to_vec();
        let mut pulls = vec![0.0; now.len()];
        loop {
            drift.passes += 1;
            let values = next_values(&now);
            for (q, pull) in pulls.iter_mut().enumerate() {
                *pull = self.residuals[q] + self.mean_next(q, &values) - now[q];
            }
            let likely = (at_most.next() + BinomialTail::ROUNDING).min(1.0);
            let surely = (at_least.next() - BinomialTail::ROUNDING).max(0.0);
            let weight_of_the_rest = likely * self.table.horizon;
            let rest = weight_of_the_rest * largest(pulls.iter().copied());
            let is_settled = rest <= TOLERANCE * largest(drift.at_the_end.iter().copied());
            let is_unlikely = likely <= 2.0 * BinomialTail::ROUNDING;
            if is_settled || is_unlikely || drift.passes >= most_passes.min(MOST_PASSES) {
                let rise = weight_of_the_rest * pulls.iter().fold(0f64, |a, &b| a.max(b));
                for bound in drift.throughout.iter_mut().chain(&mut drift.at_the_end) {
                    *bound += rise;
                }
                return drift;
            }
            for (q, now) in now.iter_mut().enumerate() {
                let change = self.rates[q] * pulls[q];
                *now += change;
                drift.throughout[q] += likely * change.max(0.0);
                drift.at_the_end[q] += (likely * change).max(surely * change);
            }
        }
    }
}
