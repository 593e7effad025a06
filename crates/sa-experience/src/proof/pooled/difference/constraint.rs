//! The joint martingale's bound, as one linear constraint on the errors of both expansions.

use super::joint::{Joint, Policies};
use crate::{
    Interval,
    proof::{
        pooled::{
            constraint::{Constraint, Noise},
            expansion::{Expansion, moved_squares},
            martingale::Terms,
            starts::DrawnStart,
        },
        start::Start,
    },
};

/// The expansions of the baseline's values and of `Λ`, with what the second says of the start.
pub(in crate::proof::pooled) struct Expansions<'a> {
    pub baseline: Expansion<'a>,
    pub difference: Expansion<'a>,
    pub start: Start<'a>,
    pub drawn: Option<DrawnStart>,
}

/// A known number plus a weighted sum of the unknowns of claim P17.
struct Sum {
    known: Interval,
    /// The weights on `ε` and `ε′` by pair, and on the two rests by state.
    by_pair: Vec<[f64; 2]>,
    by_state: Vec<[f64; 2]>,
}

impl Expansions<'_> {
    /// Claim P17. Writes `on_errors·D + on_differences·D′` in the unknowns.
    fn expand(&mut self, mut on_errors: Vec<f64>, on_differences: &[f64]) -> Sum {
        let model = self.baseline.model;
        let (policy, baseline) = (self.difference.policy, self.baseline.policy);
        let (visits, first_error) = self.difference.visits(on_differences);
        let on_q_values = Policies { policy, baseline }.on_q_values(model, &visits, &mut on_errors);
        let (carried, second_error) = self.baseline.visits(&on_errors);

        let mut known = Interval::around(0.0, first_error + second_error);
        let mut by_pair = Vec::new();
        for (pair, weight) in on_q_values.into_iter().enumerate() {
            let state = model.pairs[pair].state as usize;
            let rounding = (8 + model.end()) as f64 * self.baseline.rounding;
            let rounding = rounding + self.baseline.rounding_of(pair);
            known += Interval::around(self.baseline.targets[pair], rounding) * weight;
            by_pair.push([
                weight + carried[state] * baseline.by_pair[pair],
                visits[state] * policy.by_pair[pair],
            ]);
        }
        let by_state = model.states().map(|state| [carried[state], visits[state]]);
        Sum {
            known,
            by_pair,
            by_state: by_state.collect(),
        }
    }

    /// Claim P17. What `η′` has beside the `ε′` of the policy's pairs, and the baseline's Q-values of tried actions.
    fn rest_of_difference(&self, state: usize) -> Interval {
        let (baseline, difference) = (&self.baseline, &self.difference);
        let (model, policy) = (difference.model, difference.policy);
        if policy.is_blind(model, state) {
            return difference.rests[state];
        }
        let mut residual = -difference.values[state];
        for (pair, share) in policy.taken(model, state) {
            residual += share * difference.targets[pair];
        }
        let untried = baseline.bracket.untried;
        (untried + difference.bracket.untried) * policy.untried[state]
            - untried * baseline.policy.untried[state]
            + difference.rounding_at(state)
            + residual
    }

    /// The noise of an edge in each expansion. One in which the pair has no weight may know nothing of it.
    fn noise(&self, joint: &Joint, pair: usize, edge: usize) -> [Noise; 2] {
        let of = |expansion: &Expansion, weight: f64| {
            if weight > 0.0 {
                expansion.noise(pair, edge)
            } else {
                Noise::default()
            }
        };
        [
            of(&self.baseline, joint.ranges[pair].magnitude()),
            of(&self.difference, joint.primed.largest[pair]),
        ]
    }

    /// Claim P18. Bounds the terms `θY + θ′Y′`.
    pub fn terms(&self, joint: &Joint) -> Terms {
        let model = self.baseline.model;
        let (mut groups, mut possible) = (Vec::new(), Interval::default());
        for (pair, &Interval { low, high }) in joint.ranges.iter().enumerate() {
            let weighted = |own: Interval, primed: Interval| {
                (own * low).hull(own * high)
                    + primed.hull(Interval::default()) * joint.primed.largest[pair]
            };
            for edge in model.edge_range(pair) {
                let [own, primed] = self.noise(joint, pair, edge);
                possible = possible.hull(weighted(own.possible, primed.possible));
                let squares = squares(joint, edge, &own, &primed);
                groups.push((squares, weighted(own.seen, primed.seen)));
            }
        }
        if let Some(drawn) = &self.drawn {
            possible = possible.hull(drawn.terms(&joint.primed, &mut groups));
        }
        let squares: f64 = groups.iter().map(|&(squares, _)| squares).sum();
        Terms {
            squares,
            groups,
            possible,
        }
    }

    /// Claim P18. The range of `Σ(θY + θ′Y′)`, less its parts in `Δ`, `Δ′` and the errors of the means.
    fn counted_sum(&self, joint: &Joint) -> Interval {
        let counted = self.baseline.counted;
        let mut total = Interval::default();
        for (index, pair) in counted.pairs.iter().enumerate() {
            for edge in counted.edge_range(index) {
                let [own, primed] = self.noise(joint, index, edge);
                // By the Cauchy–Schwarz inequality, this is at least `Σ|θ|`.
                let samples = counted.edges[edge].share * pair.samples;
                let size = (samples * joint.square[edge].count).sqrt();
                let middle = joint.linear[edge].shifted(own.counted + own.hidden.middle());
                total += Interval::around(middle.first, size * own.hidden.width() / 2.0);
                total += (primed.hidden + primed.counted) * joint.primed.linear[edge].count;
            }
            let rounding = joint.ranges[index].magnitude() * self.baseline.rounding_of(index)
                + joint.primed.largest[index] * self.difference.rounding_of(index);
            total += Interval::around(0.0, 4.0 * pair.samples * rounding);
        }
        self.drawn
            .as_ref()
            .map_or(total, |drawn| total + drawn.counted_sum(&joint.primed))
    }

    /// Claim P18, given the range of the `martingale`. `μ·Λ` is what the constraint bounds, plus the second result.
    pub fn constraint(&mut self, joint: &Joint, martingale: Interval) -> (Constraint, Interval) {
        let (model, start) = (self.baseline.model, self.start.shares);
        let [(totals, surplus), (primed_totals, primed_surplus)] = joint.totals(model, start);
        let carried = self.expand(surplus, &primed_surplus);
        let wanted = self.expand(vec![0.0; model.end() + 1], start);

        let mut constraint = Constraint::on(self.counted_sum(joint) + carried.known - martingale);
        let parts = [
            (&self.baseline, &totals),
            (&self.difference, &primed_totals),
        ];
        for (part, (expansion, totals)) in parts.into_iter().enumerate() {
            for (pair, &error) in expansion.sampling_errors.iter().enumerate() {
                let pooled = totals[pair] - carried.by_pair[pair][part];
                constraint.add(wanted.by_pair[pair][part], pooled, error);
            }
        }
        for state in model.states() {
            let rests = [self.baseline.rests[state], self.rest_of_difference(state)];
            for (part, rest) in rests.into_iter().enumerate() {
                constraint.add(
                    wanted.by_state[state][part],
                    -carried.by_state[state][part],
                    rest,
                );
            }
        }
        if let Some(drawn) = &self.drawn {
            constraint.add(1.0, primed_totals[model.pairs.len()], drawn.error);
        }
        let values = self
            .start
            .states()
            .map(|(state, share)| share * self.difference.values[state]);
        let rounding = self.start.states().count() as f64 * self.difference.rounding;
        (
            constraint,
            wanted.known + Interval::around(values.sum(), rounding),
        )
    }
}

/// Claim P18. A bound on the sum of an edge's squared terms. It is convex in the two shifts, so a corner has the most.
fn squares(joint: &Joint, edge: usize, own: &Noise, primed: &Noise) -> f64 {
    let (weight, primed_weight) = (joint.square[edge].count, joint.primed.square[edge].count);
    let (first, second) = (own.shift + own.counted, primed.shift + primed.counted);
    let mut most: f64 = 0.0;
    for first in [first.low, first.high] {
        for second in [second.low, second.high] {
            let outer = joint.square[edge].shifted(first).second + primed_weight * second * second;
            let cross = joint.product[edge].shifted(first).first * second;
            let sum = outer * (1.0 + 1e-6) + 2.0 * cross;
            most = most.max(if sum.is_nan() { f64::INFINITY } else { sum });
        }
    }
    let moved = moved_squares(most, weight, own.hidden.width() / 2.0);
    moved_squares(moved, primed_weight, primed.hidden.width() / 2.0)
}
