//! The weight `θ` of each sample, chosen from the past alone.
//!
//! None of this bears on validity. A pair's weights should add up to its visits under the policy, and
//! are scaled so that each weighted sample has a variance of about 1.

use super::{
    likeliest::reach,
    replay::{Outlook, Replay},
};
use crate::{counted::Counted, counts::Sums, policy::Shares};

/// A pair gets no weight until it has this many samples.
const FEWEST_SAMPLES: f64 = 3.0;

/// After `n` samples of variance 1, the best rate is about `√(USUAL_LEVEL/n)`.
pub(super) const USUAL_LEVEL: f64 = 12.0;

/// A weight is kept so low that, at the likely rate, no outcome could lose more than this share of the stake.
const MOST_AT_RISK: f64 = 0.9;

/// Of what a pair's weights have fallen behind, an epoch makes up this share, as its visits are only foreseen.
const PAYBACK: f64 = 0.7;

/// To make up for that, a weight may rise to this multiple of the usual.
const MOST_RISE: f64 = 2.5;

/// The weighted sums of one martingale.
pub(crate) struct Pool {
    /// By edge: the sums of its rewards with the weights `θ`, and with `θ²`.
    pub(super) linear: Vec<Sums>,
    pub(super) square: Vec<Sums>,
    /// By pair: the largest weight of any of its samples.
    pub(super) largest: Vec<f64>,
    /// The steps before the first that could have a weight.
    pub(super) skipped: f64,
}

impl Pool {
    pub fn new(model: &Counted, skipped: f64) -> Self {
        Self {
            linear: vec![Sums::default(); model.edges.len()],
            square: vec![Sums::default(); model.edges.len()],
            largest: vec![0.0; model.pairs.len()],
            skipped,
        }
    }

    /// By pair: the sum of its weights. By state: how much more weight went there than the counted
    /// model's probabilities would send.
    pub(super) fn totals(&self, model: &Counted) -> (Vec<f64>, Vec<f64>) {
        surplus(model, |edge| self.linear[edge].count)
    }

    /// Chooses the next epoch's weights, by pair.
    pub fn choose(
        &self,
        replay: &Replay,
        policy: &Shares,
        start: &[f64],
        next: &Outlook,
    ) -> Vec<f64> {
        let past = &replay.past;
        let returns = past.known.returns;
        let mut chain = policy.chain(past);
        let values = chain.values(
            &policy.rewards(past, returns.middle()),
            1e-9 * returns.width(),
        );
        let visits = chain.visits(start, 1e-7 * start.iter().sum::<f64>());
        let reach = reach(past, &values);
        let (totals, surplus) = self.totals(past);
        let carried = chain.visits(&surplus, 1e-7 * totals.iter().sum::<f64>());

        let mut wants = Vec::new();
        let mut variance = 0.0;
        // How much weight there is so far for each visit, where a mismatch would cost the most.
        let (mut held_total, mut visits_total) = (0.0, 0.0);
        for (index, pair) in past.pairs.iter().enumerate() {
            let (state, share) = (pair.state as usize, next.shares[index]);
            let wanted = visits[state] * policy.by_pair[index];
            if wanted <= 0.0 || pair.samples < FEWEST_SAMPLES || share <= 0.0 {
                continue;
            }
            let mean = past.mean_target(index, &values);
            let own = past.target_variance(index, &values, mean) + reach * reach / pair.samples;
            let held = totals[index] - past.known.discount * carried[state] * policy.by_pair[index];
            let cost = (own / pair.samples).sqrt();
            variance += wanted * wanted * own / share;
            held_total += cost * held;
            visits_total += cost * wanted;
            wants.push((index, wanted, held));
        }

        // A pool that began late is of use only once it has run for as long again.
        let rate = (USUAL_LEVEL / (replay.steps + next.steps + self.skipped)).sqrt();
        let most = MOST_AT_RISK / (rate * reach);
        let payback = if next.designed { 1.0 } else { PAYBACK };
        let mut weights = vec![0.0; past.pairs.len()];
        for (index, wanted, held) in wants {
            let share = next.shares[index];
            let fair = wanted / (share * variance.sqrt());
            let owed = (held_total / visits_total * wanted - held) / (share * next.steps);
            let weight = (fair + payback * owed).min(MOST_RISE * fair).min(most);
            weights[index] = if weight > 0.0 && weight.is_finite() {
                weight
            } else {
                0.0
            };
        }
        weights
    }

    /// Takes in an epoch's sums by edge, with its weights by pair.
    pub fn absorb(&mut self, model: &Counted, weights: &[f64], added: &[Sums]) {
        for (pair, &weight) in weights.iter().enumerate() {
            for edge in model
                .edge_range(pair)
                .filter(|&edge| added[edge].count > 0.0)
            {
                self.linear[edge].add(added[edge], weight);
                self.square[edge].add(added[edge], weight * weight);
                self.largest[pair] = self.largest[pair].max(weight);
            }
        }
    }
}

/// For some amounts by edge: each pair's total, and by state what flows there beyond the edges' shares of
/// those totals. So `Σ amount·(D(s') − P̂D)` is the second times `D`.
pub(super) fn surplus(model: &Counted, amount: impl Fn(usize) -> f64) -> (Vec<f64>, Vec<f64>) {
    let mut totals = vec![0.0; model.pairs.len()];
    let mut surplus = vec![0.0; model.end() + 1];
    for (pair, total) in totals.iter_mut().enumerate() {
        *total = model.edge_range(pair).map(&amount).sum();
        for index in model.edge_range(pair) {
            let edge = &model.edges[index];
            surplus[edge.next as usize] += amount(index) - *total * edge.share;
        }
    }
    (totals, surplus)
}
