//! What holds when the pairs take turns. The manual's page on noise has the proofs.

use sa_core::Turns;

use super::{
    noise::{Constants, PairNoise, worst},
    synchronous,
};
use crate::chain::Wait;

impl Constants {
    /// States the turns, unless a pair is so rare that rounding leaves its wait unbounded. `waits` is by pair,
    /// `factor` is the Bellman operator's, and `doubt` is the error of the fixed point.
    pub fn state_turns(&mut self, pairs: &[PairNoise], waits: &[Wait], factor: f64, doubt: f64) {
        let gap = |noise: &PairNoise| 1.0 - noise.mean_weight.min(factor);
        let least = |of: &dyn Fn(&PairNoise) -> f64| pairs.iter().map(of).fold(1.0, f64::min);
        let least_rate = least(&|n| waits[n.pair].rate);
        let least_gap = least(&|n| waits[n.pair].rate * gap(n));
        // A common pair is given no higher a rate than it needs, so that its waits count for less.
        let rate = |noise: &PairNoise| least_rate.max(least_gap / gap(noise));
        let delay = worst(pairs, |n| (rate(n) * waits[n.pair].longest - 1.0).max(0.0));

        // The sample of the pair whose turn it is has the noise of synchronous Q-learning.
        let of_one = synchronous::constants(pairs, factor, doubt);
        if let Some(noise) = of_one.noise.profile.filter(|_| least_gap.is_normal()) {
            self.noise.refinements.turns = Some(Turns {
                contraction_factor: factor,
                least_rate,
                least_gap,
                delay,
                noise,
            });
        }
    }
}
