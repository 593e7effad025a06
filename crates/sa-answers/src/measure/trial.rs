//! The binomial test of a plan, and how δ is shared. The proof is on the manual's page on plans.

use libm::{exp, log, log1p};
use sa_core::Distribution;

/// The share of δ with which a plan that passes may miss. The rest is for passing a worse one.
pub(super) const RUN_SHARE: f64 = 0.8;

/// The most of δ that the simulator's distance from the model may take. It comes out of [`RUN_SHARE`].
pub(super) const SIMULATOR_SHARE: f64 = 0.2;

/// One test of the claim that a run misses with probability at most `δ₀`.
#[derive(Clone, Copy, Debug)]
pub(super) struct Trial {
    /// `δ₀`.
    miss: f64,
    /// `η`: the most probability with which a false claim passes.
    level: f64,
}

impl Trial {
    /// The test that follows `earlier` others. Levels halve, so that they sum to the rest of δ.
    pub fn new(delta: f64, earlier: u32) -> Self {
        Self {
            miss: RUN_SHARE * delta,
            level: (1.0 - RUN_SHARE) * delta / f64::from(2u32 << earlier),
        }
    }

    /// The test of simulated runs, in which an event's probability may be off by `distance`.
    pub fn allowing_for(self, distance: f64) -> Self {
        Self {
            miss: self.miss - distance,
            ..self
        }
    }

    /// The fewest runs with which a plan can pass.
    pub fn least_runs(self) -> u64 {
        ((log(self.level) / log1p(-self.miss)) as u64).saturating_add(1)
    }

    /// More runs than this would make a plan only a few per cent shorter.
    pub fn ample_runs(self) -> u64 {
        ((160.0 / self.miss) as u64).max(self.least_runs())
    }

    /// The largest `m` with `P(Binomial(runs, δ₀) ≤ m) ≤ η`, if there is one.
    fn allowed_misses(self, runs: u64) -> Option<u64> {
        let log_odds = log(self.miss) - log1p(-self.miss);
        let mut log_term = runs as f64 * log1p(-self.miss);
        let mut tail = 0.0;
        for misses in 0..runs {
            tail += exp(log_term);
            if tail > self.level {
                return misses.checked_sub(1);
            }
            log_term += log_odds + log((runs - misses) as f64 / (misses + 1) as f64);
        }
        runs.checked_sub(1)
    }

    /// The least error for which these runs pass the test, rounded up.
    pub fn passing_error(self, errors: &Distribution) -> f64 {
        /// A quantile is the middle of its bin, and this reaches the top.
        const HALF_A_BIN: f64 = 1.0 + 1.0 / 128.0;
        let runs = errors.count();
        let Some(allowed) = self.allowed_misses(runs) else {
            return f64::INFINITY;
        };
        let rank = (runs - allowed) as f64;
        (errors.quantile((rank - 0.5) / runs as f64) * HALF_A_BIN).min(errors.largest())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Expected counts are from binomial sums in exact fractions.
    #[test]
    fn allowed_misses_match_exact_sums() {
        let first = Trial::new(0.05, 0);
        assert_eq!(first.least_runs(), 130);
        let allowed = [129, 130, 256, 1000, 4000].map(|runs| first.allowed_misses(runs));
        assert_eq!(allowed, [None, Some(0), Some(2), Some(24), Some(128)]);
    }

    /// 0.97¹⁷³ is above 0.005, and 0.97¹⁷⁴ is below it.
    #[test]
    fn the_simulators_distance_comes_out_of_the_misses() {
        assert_eq!(Trial::new(0.05, 0).allowing_for(0.01).least_runs(), 174);
    }

    #[test]
    fn all_tries_together_stay_within_delta() {
        let levels: f64 = (0..20).map(|earlier| Trial::new(0.05, earlier).level).sum();
        assert!(Trial::new(0.05, 0).miss + levels <= 0.05);
    }

    #[test]
    fn the_passing_error_is_never_below_its_order_statistic() {
        let trial = Trial::new(0.05, 0);
        let rank = 1000 - trial.allowed_misses(1000).unwrap();
        for unit in (0..200).map(|i| 1.0 + f64::from(i) / 200.0) {
            let mut errors = Distribution::default();
            for i in 1..=1000 {
                errors.record(unit * f64::from(i));
            }
            let ratio = trial.passing_error(&errors) / (unit * rank as f64);
            assert!((1.0..1.016).contains(&ratio), "{ratio}");
        }
    }
}
