//! The martingale's bound, as one linear constraint on the errors of all pairs.

use rayon::prelude::*;

use super::{
    expansion::{Expansion, moved_squares},
    martingale::{Prior, Terms},
    pool::{Pool, surplus},
    starts::DrawnStart,
};
use crate::{Interval, LIGHT_ITEMS, proof::start::Start};

/// An unknown that adds `share` times itself to the `η` of a state, and `pooled` times itself to the sum. The
/// start's `ε` has the number of the end for its state.
pub(super) struct Unknown {
    state: u32,
    share: f64,
    pub pooled: f64,
    pub range: Interval,
}

/// Each unknown lies in its own range, and their pooled sum in another.
pub(crate) struct Constraint {
    pub(super) unknowns: Vec<Unknown>,
    pub(super) sum: Interval,
}

/// The probabilities with which a pooled lower bound and a pooled upper bound may fail.
#[derive(Clone, Copy)]
pub(crate) struct Risks {
    pub lower: f64,
    pub upper: Option<f64>,
}

impl Risks {
    /// Half of a probability for each.
    pub fn two_sided(both: f64) -> Self {
        Self {
            lower: both / 2.0,
            upper: Some(both / 2.0),
        }
    }
}

impl Constraint {
    /// Claims P8 and P10: `ΣθY` is within `τ` on each side that has a risk.
    pub fn new(
        expansion: &mut Expansion,
        pool: &Pool,
        start: Start,
        prior: Prior,
        risks: Risks,
    ) -> Self {
        let drawn = DrawnStart::new(expansion, start);
        let terms = terms(expansion, pool, start, drawn.as_ref());
        let martingale = Interval::new(
            risks
                .upper
                .map_or(f64::NEG_INFINITY, |share| -terms.bound(-1.0, prior, share)),
            terms.bound(1.0, prior, risks.lower),
        );
        Self::of_sum(expansion, pool, start, drawn.as_ref(), martingale)
    }

    /// Claim P10, given the range of `ΣθY`. It has `ε₀` of claim P12 and `Σθh` of claim P13.
    pub(super) fn of_sum(
        expansion: &mut Expansion,
        pool: &Pool,
        start: Start,
        drawn: Option<&DrawnStart>,
        martingale: Interval,
    ) -> Self {
        let model = expansion.model;
        let (totals, surplus) = pool.totals(model, start.shares);
        let (carried, error) = expansion.visits(&surplus);
        let mut counted_sum = Interval::around(0.0, error);
        let mut unknowns = Vec::new();
        for (index, pair) in model.pairs.iter().enumerate() {
            for edge in model.edge_range(index) {
                let shift = model.edges[edge].base + expansion.counted_offset(index, edge);
                counted_sum += Interval::point(pool.linear[edge].shifted(shift).first);
                if pool.linear[edge].count > 0.0 {
                    counted_sum += expansion.hidden(index, edge) * pool.linear[edge].count;
                }
            }
            let rounding = 4.0 * pool.largest[index] * pair.samples * expansion.rounding_of(index);
            counted_sum += Interval::around(0.0, rounding);
            let share = expansion.policy.by_pair[index];
            let pooled = totals[index] - carried[pair.state as usize] * share;
            if share != 0.0 || pooled != 0.0 {
                let range = expansion.sampling_errors[index];
                unknowns.push(Unknown {
                    state: pair.state,
                    share,
                    pooled,
                    range,
                });
            }
        }
        for state in model.states() {
            unknowns.push(Unknown {
                state: state as u32,
                share: 1.0,
                pooled: -carried[state],
                range: expansion.rests[state],
            });
        }
        if let Some(drawn) = drawn {
            counted_sum += drawn.counted_sum(pool);
            unknowns.push(Unknown {
                state: model.end() as u32,
                share: 1.0,
                pooled: totals[model.pairs.len()],
                range: drawn.error,
            });
        }
        Self {
            unknowns,
            sum: counted_sum - martingale,
        }
    }

    /// No unknowns yet, whose pooled sum is to lie in `sum`.
    pub(super) fn on(sum: Interval) -> Self {
        Self {
            unknowns: Vec::new(),
            sum,
        }
    }

    /// Adds an unknown, with its weights in what is [`wanted`](Self::wanted) and in the pooled sum.
    pub(super) fn add(&mut self, share: f64, pooled: f64, range: Interval) {
        if share != 0.0 || pooled != 0.0 {
            self.unknowns.push(Unknown {
                state: 0,
                share,
                pooled,
                range,
            });
        }
    }

    /// Claim P11. The range of the weighted sum of the unknowns that were [added](Self::add).
    pub(super) fn wanted(&self) -> Interval {
        self.range(&[1.0])
    }

    /// Claim P11, `μ·V`. An interval for the true value from the start that it was made with.
    pub fn start(&self, expansion: &mut Expansion, start: Start) -> Interval {
        let start = start.shares;
        let (mut visits, error) = expansion.visits(start);
        visits[expansion.model.end()] = 1.0;
        let counted: f64 = start
            .iter()
            .zip(&expansion.values)
            .map(|(share, v)| share * v)
            .sum();
        let rounding = (start.len() + 8) as f64 * f64::EPSILON * counted.abs();
        self.range(&visits) + Interval::around(counted, error + rounding)
    }

    /// Claim P11. Intervals for the true values of all states, which are sharper if the model is small.
    pub fn states(&self, expansion: &Expansion) -> Vec<Interval> {
        let mut states = expansion.states();
        if let Some(table) = &expansion.table {
            let error = expansion.table_error();
            let acting = states[..expansion.model.end()].par_iter_mut().enumerate();
            let per_thread = LIGHT_ITEMS.div_ceil(self.unknowns.len());
            acting.with_min_len(per_thread).for_each(|(state, value)| {
                let counted = Interval::around(expansion.values[state], error);
                *value = value.intersect(self.range(table.row(state)) + counted);
            });
        }
        states
    }

    /// The range of `visits·η`.
    fn range(&self, visits: &[f64]) -> Interval {
        Interval::new(-self.highest(visits, -1.0), self.highest(visits, 1.0))
    }

    /// Claim P11. The largest value of `sign·visits·η`.
    ///
    /// Any multiple `α ≥ 0` of the pooled sum can be taken out and bounded by itself. What that gives is convex in
    /// `α`, and bends wherever an unknown's remaining weight changes sign.
    fn highest(&self, visits: &[f64], sign: f64) -> f64 {
        let weight =
            |unknown: &Unknown| visits.get(unknown.state as usize).unwrap_or(&0.0) * unknown.share;
        let most = (self.sum * sign).high;
        let mut slope = most;
        let mut bends = Vec::new();
        for unknown in &self.unknowns {
            let range = unknown.range * sign;
            let bend = weight(unknown) / unknown.pooled;
            let is_positive = if bend > 0.0 {
                unknown.pooled > 0.0
            } else {
                unknown.pooled < 0.0
            };
            slope -= unknown.pooled * if is_positive { range.high } else { range.low };
            if bend > 0.0 && bend.is_finite() {
                bends.push((bend, unknown.pooled.abs() * range.width()));
            }
        }
        let multiple = lowest_bend(&mut bends, slope);
        let mut total = if multiple > 0.0 { multiple * most } else { 0.0 };
        let mut size = total.abs();
        for unknown in &self.unknowns {
            let taken_out = multiple * unknown.pooled;
            total += (unknown.range * (sign * (weight(unknown) - taken_out))).high;
            size += unknown.range.magnitude() * (weight(unknown).abs() + taken_out.abs());
        }
        total + (self.unknowns.len() + 8) as f64 * f64::EPSILON * size
    }
}

/// Where a convex function is lowest, given its `slope` at 0 and each bend with what that adds to the slope.
/// If the slope never comes up to 0, it is the last bend.
fn lowest_bend(mut bends: &mut [(f64, f64)], mut slope: f64) -> f64 {
    let mut lowest = 0.0;
    // Halving the bends about their median is quicker than sorting them.
    while slope < 0.0 && !bends.is_empty() {
        let middle = bends.len() / 2;
        let (before, &mut (bend, rise), after) =
            bends.select_nth_unstable_by(middle, |a, b| a.0.total_cmp(&b.0));
        let at_bend = slope + before.iter().map(|&(_, rise)| rise).sum::<f64>();
        if at_bend < 0.0 {
            (lowest, slope, bends) = (bend, at_bend + rise, after);
        } else {
            bends = before;
        }
    }
    lowest
}

/// What claim P9 says of the `Y` of an edge's samples.
#[derive(Default)]
pub(super) struct Noise {
    /// `Ŷ`, less the offset of the sample's reward in the edge's sums.
    pub counted: f64,
    /// `z` plus the middle of `hidden`, which is the range of `h` in claim P13.
    pub shift: Interval,
    pub hidden: Interval,
    /// The range of those drawn, and of any that the pair could have drawn.
    pub seen: Interval,
    pub possible: Interval,
}

impl Expansion<'_> {
    /// Claim P9, `Y = Ŷ + z + h`.
    pub(super) fn noise(&self, pair: usize, index: usize) -> Noise {
        let (edge, error) = (&self.model.edges[index], self.sampling_errors[pair]);
        let rounding = Interval::around(0.0, self.rounding_of(pair));
        let (later, hidden) = (
            self.deviations[index] * self.model.known.discount,
            self.hidden(pair, index),
        );
        Noise {
            counted: edge.base + self.counted_offset(pair, index),
            shift: later - error + rounding + hidden.middle(),
            hidden,
            seen: self.offset(pair, index) + edge.seen + hidden - error + rounding,
            possible: self.possible_targets[pair] - error,
        }
    }
}

/// Claim P9. Bounds the martingale's terms, each of which is a counted deviation plus a shift that is not known.
pub(super) fn terms(
    expansion: &mut Expansion,
    pool: &Pool,
    start: Start,
    drawn: Option<&DrawnStart>,
) -> Terms {
    let model = expansion.model;
    let mut groups = Vec::new();
    let mut possible = Interval::default();
    // The squares are `Σθ²(Ŷ² + 2Ŷz + z²)` for the shift `z`. The middle term is linear in the errors.
    let mut cross = vec![0.0; model.edges.len()];
    let mut outer = 0.0;
    for pair in (0..model.pairs.len()).filter(|&pair| pool.largest[pair] > 0.0) {
        let largest = pool.largest[pair];
        for index in model.edge_range(pair) {
            let noise = expansion.noise(pair, index);
            possible = possible.hull(noise.possible * largest);
            let (counted, shift) = (pool.square[index].shifted(noise.counted), noise.shift);
            let squares = counted
                .shifted(shift.low)
                .second
                .max(counted.shifted(shift.high).second);
            let squares = moved_squares(squares, counted.count, noise.hidden.width() / 2.0);
            groups.push((squares, noise.seen * largest));
            if model.edges[index].is_cut_off {
                // Its samples do not share one shift.
                outer += squares;
                continue;
            }
            cross[index] = counted.first;
            outer += counted.second + counted.count * shift.magnitude() * shift.magnitude();
            outer += 2.0 * counted.first.abs() * expansion.rounding_of(pair);
        }
    }
    let mut start_cross = vec![0.0; model.end()];
    let drawn = drawn.filter(|_| pool.largest[model.pairs.len()] > 0.0);
    if let Some(drawn) = drawn {
        possible = possible.hull(drawn.terms(pool, &mut groups));
        for first in &drawn.firsts {
            let (weight, shift) = (pool.starts[first.state][1], first.deviation - drawn.error);
            start_cross[first.state] = weight * first.counted;
            outer += weight * (first.counted.powi(2) + shift.magnitude().powi(2));
        }
    }
    let (by_pair, by_state) = surplus(
        model,
        |edge| cross[edge],
        start.shares,
        |state| start_cross[state],
    );
    let (visits, error) = expansion.visits(&by_state);
    let mut middle = Interval::dot(&visits, &expansion.local_errors).high + error;
    middle += drawn.map_or(0.0, |drawn| {
        (drawn.error * -by_pair[model.pairs.len()]).high
    });
    for pair in (0..model.pairs.len()).filter(|&pair| by_pair[pair] != 0.0) {
        middle += (expansion.sampling_errors[pair] * -by_pair[pair]).high;
    }
    let one_by_one: f64 = groups.iter().map(|&(squares, _)| squares).sum();
    Terms {
        // Should this not be a number, it gives no bound.
        squares: one_by_one.min(outer + 2.0 * middle).abs() * (1.0 + 1e-6),
        groups,
        possible,
    }
}
