//! The weight `θ` of each sample, chosen from the past alone.
//!
//! A pair's weights should add up to its visits under the policy, and
//! are scaled so that each weighted sample has a variance of about 1.

use super::likeliest::reach;
use crate::{
    policy::Shares,
    proof::{
        counted::Pair,
        pooled::{
            past::{Outlook, Past},
            pool::Pool,
        },
    },
};

/// A pair gets no weight until it has this many samples.
pub(super) const FEWEST_SAMPLES: f64 = 3.0;

/// Nor does the start until so many episodes have begun, in more than one state.
const FEWEST_STARTS: f64 = 30.0;

/// After `n` samples of variance 1, the best rate is about `√(USUAL_LEVEL/n)`.
pub(crate) const USUAL_LEVEL: f64 = 12.0;

/// A weight is kept so low that, at the likely rate, no outcome could lose more than this share of the stake.
pub(super) const MOST_AT_RISK: f64 = 0.9;

/// Of what a pair's weights have fallen behind, an epoch makes up this share, as its visits are only foreseen.
const PAYBACK: f64 = 0.7;

/// To make up for that, a weight may rise to this multiple of the usual.
pub(super) const MOST_RISE: f64 = 2.5;

/// What takes the place of [`USUAL_LEVEL`] for a martingale that has `e^(−surprise)` of its part of `δ`.
pub(crate) fn level(surprise: f64) -> f64 {
    USUAL_LEVEL + 2.0 * surprise
}

/// The variance of some values over the episodes' first states, if enough have begun to give the start a weight.
pub(super) fn start_variance(start: &[f64], values: &[f64]) -> Option<f64> {
    let episodes: f64 = start.iter().sum();
    let mean_of = |of: &dyn Fn(f64) -> f64| {
        let states = start.iter().zip(values);
        states.map(|(count, &value)| count * of(value)).sum::<f64>() / episodes
    };
    let mean = mean_of(&|value| value);
    (episodes >= FEWEST_STARTS && !start.contains(&episodes))
        .then(|| mean_of(&|value| (value - mean).powi(2)))
}

impl Outlook {
    /// The share of what a pair's weights have fallen behind that the epoch makes up.
    pub(super) fn payback(&self) -> f64 {
        if self.designed { 1.0 } else { PAYBACK }
    }
}

impl Pool {
    /// Chooses the next epoch's weights: by pair, and last for the start if that `is_drawn`.
    pub fn choose(
        &self,
        past: &Past,
        policy: &Shares,
        (start, is_drawn): (&[f64], bool),
        next: &Outlook,
    ) -> Vec<f64> {
        let model = &past.model;
        let returns = model.known.returns;
        let mut chain = policy.chain(model);
        let values = chain.values(
            &policy.rewards(model, returns.middle()),
            1e-9 * returns.width(),
        );
        let visits = chain.visits(start, 1e-7 * start.iter().sum::<f64>());
        let reach = reach(model, || &values);
        let (totals, surplus) = self.totals(model, start);
        let carried = chain.visits(&surplus, 1e-7 * totals.iter().sum::<f64>());

        let visits_of = |(pair, share): (&Pair, &f64)| visits[pair.state as usize] * share;
        let by_pair: Vec<_> = model
            .pairs
            .iter()
            .zip(&policy.by_pair)
            .map(visits_of)
            .collect();
        // With a horizon, one sample carries the weights of all its pair's copies.
        let wholes = model.over_copies(&by_pair);
        let whole = |index: usize, wanted: f64| match by_pair.get(index) {
            Some(_) => wholes[index % wholes.len()].max(wanted),
            None => wanted,
        };

        let mut wants = Vec::new();
        let mut variance = 0.0;
        // How much weight there is so far for each visit, where a mismatch would cost the most.
        let (mut held_total, mut visits_total) = (0.0, 0.0);
        let mut want = |index: usize, wanted: f64, held: f64, [own, samples, share]: [f64; 3]| {
            let own = own + reach * reach / samples;
            let cost = (own / samples).sqrt();
            variance += wanted * whole(index, wanted) * own / share;
            held_total += cost * held;
            visits_total += cost * wanted;
            wants.push((index, wanted, held, share));
        };
        for (index, pair) in model.pairs.iter().enumerate() {
            let (state, share) = (pair.state as usize, next.shares[index]);
            let wanted = by_pair[index];
            if wanted <= 0.0 || pair.samples < FEWEST_SAMPLES || share <= 0.0 {
                continue;
            }
            let mean = model.mean_target(index, &values);
            let own = model.target_variance(index, &values, mean);
            let held = totals[index] - carried[state] * policy.by_pair[index];
            want(index, wanted, held, [own, pair.samples, share]);
        }
        if let Some(own) = start_variance(start, &values).filter(|_| is_drawn) {
            let (index, episodes) = (model.pairs.len(), start.iter().sum());
            want(
                index,
                episodes,
                totals[index],
                [own, episodes, episodes / past.steps],
            );
        }

        // A pool that began late is of use only once it has run for as long again.
        let rate = (level(self.surprise) / (past.steps + next.steps + self.skipped)).sqrt();
        let most = MOST_AT_RISK / (rate * reach);
        let mut weights = vec![0.0; model.pairs.len() + 1];
        for (index, wanted, held, share) in wants {
            let fair = wanted / (share * variance.sqrt());
            let owed = (held_total / visits_total * wanted - held) / (share * next.steps);
            weights[index] = (fair + next.payback() * owed)
                .min(MOST_RISE * fair)
                .min(most * (wanted / whole(index, wanted)));
        }
        weights
    }
}
