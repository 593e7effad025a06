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

/// Nor does the start until so many episodes have begun, in more than one state.
const FEWEST_STARTS: f64 = 30.0;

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
    /// By state: the sums of `θ` and of `θ²` over the episodes that began there.
    pub(super) starts: Vec<[f64; 2]>,
    /// By pair, and last for the start: the largest weight of any of its samples.
    pub(super) largest: Vec<f64>,
    /// The steps before the first that could have a weight.
    pub(super) skipped: f64,
}

impl Pool {
    pub fn new(model: &Counted, skipped: f64) -> Self {
        Self {
            linear: vec![Sums::default(); model.edges.len()],
            square: vec![Sums::default(); model.edges.len()],
            starts: vec![[0.0; 2]; model.end()],
            largest: vec![0.0; model.pairs.len() + 1],
            skipped,
        }
    }

    /// The [`surplus`] of the weights, given the counted weights on the `start`.
    pub(super) fn totals(&self, model: &Counted, start: &[f64]) -> (Vec<f64>, Vec<f64>) {
        let of_start = |state: usize| self.starts[state][0];
        surplus(model, |edge| self.linear[edge].count, start, of_start)
    }

    /// Chooses the next epoch's weights: by pair, and last for the start if that `is_drawn`.
    pub fn choose(
        &self,
        replay: &Replay,
        policy: &Shares,
        (start, is_drawn): (&[f64], bool),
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
        let (totals, surplus) = self.totals(past, start);
        let carried = chain.visits(&surplus, 1e-7 * totals.iter().sum::<f64>());

        let mut wants = Vec::new();
        let mut variance = 0.0;
        // How much weight there is so far for each visit, where a mismatch would cost the most.
        let (mut held_total, mut visits_total) = (0.0, 0.0);
        let mut want = |index: usize, wanted: f64, held: f64, [own, samples, share]: [f64; 3]| {
            let own = own + reach * reach / samples;
            let cost = (own / samples).sqrt();
            variance += wanted * wanted * own / share;
            held_total += cost * held;
            visits_total += cost * wanted;
            wants.push((index, wanted, held, share));
        };
        for (index, pair) in past.pairs.iter().enumerate() {
            let (state, share) = (pair.state as usize, next.shares[index]);
            let wanted = visits[state] * policy.by_pair[index];
            if wanted <= 0.0 || pair.samples < FEWEST_SAMPLES || share <= 0.0 {
                continue;
            }
            let mean = past.mean_target(index, &values);
            let own = past.target_variance(index, &values, mean);
            let held = totals[index] - carried[state] * policy.by_pair[index];
            want(index, wanted, held, [own, pair.samples, share]);
        }
        let episodes: f64 = start.iter().sum();
        if is_drawn && episodes >= FEWEST_STARTS && !start.contains(&episodes) {
            let mean_of = |of: &dyn Fn(f64) -> f64| {
                let states = start.iter().zip(&values);
                states.map(|(count, &value)| count * of(value)).sum::<f64>() / episodes
            };
            let mean = mean_of(&|value| value);
            let own = mean_of(&|value| (value - mean).powi(2));
            let index = past.pairs.len();
            want(
                index,
                episodes,
                totals[index],
                [own, episodes, episodes / replay.steps],
            );
        }

        // A pool that began late is of use only once it has run for as long again.
        let rate = (USUAL_LEVEL / (replay.steps + next.steps + self.skipped)).sqrt();
        let most = MOST_AT_RISK / (rate * reach);
        let payback = if next.designed { 1.0 } else { PAYBACK };
        let mut weights = vec![0.0; past.pairs.len() + 1];
        for (index, wanted, held, share) in wants {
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

    /// Takes in an epoch's sums by edge and its starts by state, with the weights that were chosen for it.
    pub fn absorb(&mut self, model: &Counted, weights: &[f64], added: &[Sums], starts: &[f64]) {
        let last = model.pairs.len();
        for (sums, &count) in self.starts.iter_mut().zip(starts).filter(|it| *it.1 > 0.0) {
            sums[0] += count * weights[last];
            sums[1] += count * weights[last] * weights[last];
            self.largest[last] = self.largest[last].max(weights[last]);
        }
        for (pair, &weight) in weights[..last].iter().enumerate() {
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

/// For some amounts by edge and by first state: the total of each pair and last of the start, and by state what
/// flows there beyond the counted shares of those totals. So `Σ amount·γΔ` is the second times `D`, where the start
/// has no `γ`. The model is that without cut-offs.
pub(super) fn surplus(
    model: &Counted,
    amount: impl Fn(usize) -> f64,
    start: &[f64],
    of_start: impl Fn(usize) -> f64,
) -> (Vec<f64>, Vec<f64>) {
    let mut totals = vec![0.0; model.pairs.len()];
    let mut surplus = vec![0.0; model.end() + 1];
    for (pair, total) in totals.iter_mut().enumerate() {
        *total = model.edge_range(pair).map(&amount).sum();
        for index in model.edge_range(pair) {
            let edge = &model.edges[index];
            let flow = model.known.discount * (amount(index) - *total * edge.share);
            if edge.is_cut_off && edge.share == 0.0 {
                for (next, share) in model.onward(pair) {
                    surplus[next] += flow * share;
                }
            } else {
                surplus[edge.next as usize] += flow;
            }
        }
    }
    let total: f64 = model.states().map(&of_start).sum();
    let episodes: f64 = start.iter().sum();
    for state in model.states() {
        surplus[state] += of_start(state) - total * start[state] / episodes;
    }
    totals.push(total);
    (totals, surplus)
}
