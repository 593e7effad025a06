//! The weights `θ` and `θ′` of each sample in the martingale of a difference, chosen from the past alone.
//!
//! A pair's `θ` should add up to the policy's visits less the baseline's, and its `θ′` to the policy's. They are
//! scaled together, and make up what they have fallen behind, as [one policy's](super::weights) do.

use std::array::from_fn;

use super::{
    likeliest::reach,
    weights::{FEWEST_SAMPLES, MOST_AT_RISK, MOST_RISE, USUAL_LEVEL, start_variance},
};
use crate::{
    policy::Shares,
    proof::{
        counted::Counted,
        pooled::{
            difference::joint::{Joint, Policies},
            past::{Outlook, Past},
        },
    },
};

/// To make up for earlier weights, any weight may add so many standard deviations to a term. A pair that both
/// policies visit alike could otherwise never give back what it was once given.
const SPARE: f64 = 0.3;

/// A pair or the start. Each array has an entry for `θ`, and one for `θ′`.
struct Want {
    index: usize,
    /// What its weights should add up to, but for a common factor, and what they have added up to.
    wanted: [f64; 2],
    held: [f64; 2],
    /// The covariance of `Y` and `Y′`.
    covariance: [[f64; 2]; 2],
    samples: f64,
    /// Its expected share of the steps.
    share: f64,
}

impl Joint {
    /// Chooses the next epoch's weights: by pair, and last for the start if that `is_drawn`.
    pub fn choose(
        &self,
        past: &Past,
        policies: Policies,
        (start, is_drawn): (&[f64], bool),
        next: &Outlook,
    ) -> Vec<[f64; 2]> {
        let model = &past.model;
        let values = counted_values(model, policies.baseline);
        let own = counted_values(model, policies.policy);
        let differences: Vec<_> = own.iter().zip(&values).map(|(a, b)| a - b).collect();
        let reach = [
            reach(model, || &values),
            reach(&model.unpaid(), || &differences),
        ];

        let [(totals, surplus), (primed_totals, primed_surplus)] = self.totals(model, start);
        let wanted = on_pairs(model, policies, vec![0.0; model.end() + 1], start);
        let carried = on_pairs(model, policies, surplus, &primed_surplus);
        let mut wants = Vec::new();
        for (index, pair) in model.pairs.iter().enumerate() {
            let is_taken = policies.policy.by_pair[index] + policies.baseline.by_pair[index] > 0.0;
            if is_taken && pair.samples >= FEWEST_SAMPLES && next.shares[index] > 0.0 {
                let totals = [totals[index], primed_totals[index]];
                wants.push(Want {
                    index,
                    wanted: wanted[index],
                    held: from_fn(|part| totals[part] - carried[index][part]),
                    covariance: covariance(model, index, &values, &differences),
                    samples: pair.samples,
                    share: next.shares[index],
                });
            }
        }
        if let Some(variance) = start_variance(start, &differences).filter(|_| is_drawn) {
            let (index, episodes) = (model.pairs.len(), start.iter().sum());
            wants.push(Want {
                index,
                wanted: [0.0, episodes],
                held: [0.0, primed_totals[index]],
                covariance: [[0.0; 2], [0.0, variance]],
                samples: episodes,
                share: episodes / past.steps,
            });
        }
        let rate = (USUAL_LEVEL / (past.steps + next.steps)).sqrt();
        let mut weights = vec![[0.0; 2]; model.pairs.len() + 1];
        for (index, [signed, primed]) in scaled(&mut wants, reach, next) {
            let signed = if index < model.pairs.len() {
                signed
            } else {
                0.0
            };
            let at_risk = rate * (signed.abs() * reach[0] + primed.max(0.0) * reach[1]);
            weights[index] = [signed, primed].map(|it| it * (MOST_AT_RISK / at_risk).min(1.0));
        }
        weights
    }
}

/// The weights of each want, under which a term has a variance of about 1.
fn scaled(wants: &mut [Want], reach: [f64; 2], next: &Outlook) -> Vec<(usize, [f64; 2])> {
    let mut variance = 0.0;
    // How much weight there is so far for each visit, where a mismatch would cost the most.
    let (mut held_total, mut wanted_total) = (0.0, 0.0);
    for want in &mut *wants {
        for (part, row) in want.covariance.iter_mut().enumerate() {
            row[part] += reach[part] * reach[part] / want.samples;
            let ([signed, primed], wanted) = (want.wanted, want.wanted[part]);
            variance += wanted * (row[0] * signed + row[1] * primed) / want.share;
            let cost = wanted * row[part] / want.samples;
            held_total += cost * want.held[part];
            wanted_total += cost * wanted;
        }
    }
    let weight = |want: &Want, part: usize| {
        let fair = want.wanted[part] / (want.share * variance.sqrt());
        let owed = held_total / wanted_total * want.wanted[part] - want.held[part];
        let most = MOST_RISE * fair.abs() + SPARE / want.covariance[part][part].sqrt();
        (fair + next.payback() * owed / (want.share * next.steps))
            .min(most)
            .max(-most)
    };
    let weights = wants.iter().filter(|_| variance > 0.0);
    weights
        .map(|want| (want.index, from_fn(|part| weight(want, part))))
        .collect()
}

fn counted_values(model: &Counted, policy: &Shares) -> Vec<f64> {
    let returns = model.known.returns;
    let rewards = policy.rewards(model, returns.middle());
    policy.chain(model).values(&rewards, 1e-9 * returns.width())
}

/// By pair: the weights of `ε` and `ε′` in `on_errors·D + on_differences·D′`.
fn on_pairs(
    model: &Counted,
    policies: Policies,
    mut on_errors: Vec<f64>,
    on_differences: &[f64],
) -> Vec<[f64; 2]> {
    let visits = |policy: &Shares, from: &[f64]| {
        let size: f64 = from.iter().map(|weight| weight.abs()).sum();
        policy.chain(model).visits(from, 1e-8 * size)
    };
    let own = visits(policies.policy, on_differences);
    let on_q_values = policies.on_q_values(model, &own, &mut on_errors);
    let carried = visits(policies.baseline, &on_errors);
    let of_pair = |(pair, weight): (usize, f64)| {
        let state = model.pairs[pair].state as usize;
        [
            weight + carried[state] * policies.baseline.by_pair[pair],
            own[state] * policies.policy.by_pair[pair],
        ]
    };
    on_q_values.into_iter().enumerate().map(of_pair).collect()
}

/// Of a pair's targets at some `values`, and of the discounted `differences` that follow it.
fn covariance(model: &Counted, pair: usize, values: &[f64], differences: &[f64]) -> [[f64; 2]; 2] {
    let (edges, discount) = (model.edges_of(pair), model.known.discount);
    let mean = model.mean_target(pair, values);
    let later: f64 = edges
        .iter()
        .map(|it| it.share * differences[it.next as usize])
        .sum();
    let (mut cross, mut primed) = (0.0, 0.0);
    for edge in edges {
        let offset = discount * (differences[edge.next as usize] - later);
        cross += edge.share * offset * (edge.mean + discount * values[edge.next as usize] - mean);
        primed += edge.share * offset * offset;
    }
    [
        [model.target_variance(pair, values, mean), cross],
        [cross, primed],
    ]
}
