//! The true values, written as a policy's counted values plus the errors of single pairs.
//!
//! With `D` the true values less the counted ones, `D = γP̂D + η`. A state's `η` is the mean error `ε` of
//! the policy's pairs there, and a rest: what untried actions pay and, for the best values, what the
//! policy's action gives away. Bounds on `D` bound each pair's variance, hence `ε`, hence `η`, hence `D`
//! again. Only differences of `D` matter, and those are much smaller than `D` itself.
//!
//! In `P̂` a step that was cut off goes on as the others of its pair did, and what that misses is part of `ε`.

use rayon::prelude::*;
use sa_theory::mean::MeanBatch;

use super::visits::{MOST_STATES, Ranges, VisitTable};
use crate::{
    HEAVY_ITEMS, Interval, bracket::Bracket, chain::Chain, counted::Counted, levels::Levels,
    policy::Shares,
};

const MOST_ROUNDS: usize = 40;

/// Rounds stop when they take less than this share off the errors.
const LEAST_GAIN: f64 = 0.005;

/// About how many entries of the table of visits one round may read.
const ROUND_WORK: usize = 30_000_000;

/// The true values and the centred ones, each with its hull.
pub(super) type Views = [(Vec<Interval>, Interval); 2];

/// Whose true values are meant.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Truth {
    /// The policy's own.
    Policy,
    /// The best. The policy must then take one pair in every state that has any.
    Best,
}

pub(crate) struct Expansion<'a> {
    /// The model as it was counted, and the same without cut-offs.
    pub counted: &'a Counted,
    pub(super) model: &'a Counted,
    pub(super) policy: &'a Shares,
    pub levels: &'a Levels,
    pub bracket: &'a Bracket,
    truth: Truth,
    chain: Chain<'a>,
    pub(super) table: Option<VisitTable>,
    /// `V̂` by state, and each pair's mean target at `V̂`.
    pub(super) values: Vec<f64>,
    pub(super) targets: Vec<f64>,
    /// By pair, if any was cut off: the range of the value that follows each such step, less the mean of those
    /// that follow its other steps that went on.
    pub(super) after_cut_offs: Vec<Interval>,
    /// By state: `D`, and `D` less a number that is the same for all states.
    pub(super) errors: Vec<Interval>,
    pub(super) centred: Vec<Interval>,
    /// By edge: `D(s') − P̂D`.
    pub(super) spread: Vec<Interval>,
    /// By pair: `ε`, and the range of any target less the mean of those seen, both at the true values.
    pub(super) noise: Vec<Interval>,
    pub(super) room: Vec<Interval>,
    /// By pair, for the best values: its Q-value less the mean target of the policy's pair.
    lead: Vec<Interval>,
    /// By state: `η`, and the part of it that is not the noise of the policy's pairs.
    pub(super) total: Vec<Interval>,
    pub(super) rest: Vec<Interval>,
    rounding: f64,
}

impl<'a> Expansion<'a> {
    /// `bracket` bounds the true values, and `levels` is the event on which it does. The second model is the
    /// first [without cut-offs](Counted::without_cut_offs).
    pub fn new(
        (counted, model): (&'a Counted, &'a Counted),
        policy: &'a Shares,
        truth: Truth,
        levels: &'a Levels,
        bracket: &'a Bracket,
    ) -> Self {
        let known = &model.known;
        let mut chain = policy.chain(model);
        let rewards = policy.rewards(model, known.returns.middle());
        let mut values = chain.values(&rewards, 1e-12 * known.returns.width());
        for value in &mut values[..model.end()] {
            *value = known.returns.nearest(*value);
        }
        let errors: Vec<_> = bracket
            .states
            .iter()
            .zip(&values)
            .map(|(&v, &at)| v + -at)
            .collect();
        let pairs = 0..model.pairs.len();
        let longest = pairs
            .clone()
            .map(|pair| model.edge_range(pair).len())
            .max()
            .unwrap_or(0);
        let size = known.returns.magnitude() + known.rewards.magnitude();
        let mut expansion = Self {
            counted,
            model,
            policy,
            levels,
            bracket,
            truth,
            chain,
            table: Self::narrows_states(model).then(|| VisitTable::new(model, policy)),
            targets: pairs
                .clone()
                .map(|pair| model.mean_target(pair, &values))
                .collect(),
            values,
            after_cut_offs: vec![Interval::ALL; if model.has_cut_offs { pairs.len() } else { 0 }],
            centred: errors.clone(),
            errors,
            spread: vec![Interval::ALL; model.edges.len()],
            noise: vec![Interval::ALL; pairs.len()],
            room: vec![Interval::ALL; pairs.len()],
            lead: vec![Interval::ALL; pairs.len()],
            total: vec![Interval::ALL; model.end()],
            rest: vec![Interval::ALL; model.end()],
            rounding: (64 + 8 * longest) as f64 * f64::EPSILON * size,
        };
        expansion.round(true);
        for _ in 0..MOST_ROUNDS {
            let before = expansion.size();
            if !expansion.pass_on() {
                break;
            }
            expansion.round(false);
            if expansion.size() >= (1.0 - LEAST_GAIN) * before {
                break;
            }
        }
        expansion.pass_on();
        expansion
    }

    /// Whether it can narrow the intervals of single states, which it does only in a small model.
    pub fn narrows_states(model: &Counted) -> bool {
        model.end() <= MOST_STATES
    }

    /// Intervals for the true values.
    pub fn states(&self) -> Vec<Interval> {
        self.errors
            .iter()
            .zip(&self.values)
            .map(|(&error, &value)| error + value)
            .collect()
    }

    /// By pair, for the best values: its Q-value less a number that is the same throughout its state.
    pub fn leads(&self) -> &[Interval] {
        &self.lead
    }

    /// Weights on `η` whose sum is `weights·D`, and the most by which that sum can be off.
    pub(super) fn visits(&mut self, weights: &[f64]) -> (Vec<f64>, f64) {
        let model = self.model;
        let largest = weights
            .iter()
            .fold(0.0, |most: f64, weight| most.max(weight.abs()));
        let visits = self.chain.visits(weights, 1e-10 * largest);
        let mut residual = weights[..model.end()].to_vec();
        residual.push(0.0);
        let mut size = 0.0;
        for state in model.states() {
            residual[state] -= visits[state];
            size += visits[state].abs();
            for (pair, share) in self.policy.taken(model, state) {
                for edge in model.edges_of(pair) {
                    residual[edge.next as usize] +=
                        model.known.discount * share * edge.share * visits[state];
                }
            }
        }
        let rounding = 4.0 * (model.end() + 8) as f64 * f64::EPSILON * size;
        let error = Interval::dot(&residual, &self.errors).magnitude()
            + rounding * (magnitude(&self.errors) + magnitude(&self.total));
        (visits, if error.is_nan() { f64::INFINITY } else { error })
    }

    /// The most by which a row of the table, times `η`, is off from `D`.
    pub(super) fn table_error(&self) -> f64 {
        let defect = self
            .table
            .as_ref()
            .map_or(f64::INFINITY, |table| table.defect);
        defect * (magnitude(&self.errors) + magnitude(&self.total)) + self.rounding
    }

    /// The most by which rounding has moved one of a pair's targets, or their mean.
    pub(super) fn rounding_of(&self, pair: usize) -> f64 {
        self.rounding + self.model.pairs[pair].rounding
    }

    fn size(&self) -> f64 {
        let acting = self
            .model
            .states()
            .filter(|&state| !self.policy.is_blind(self.model, state));
        acting.map(|state| self.total[state].width()).sum()
    }

    /// From `η` to `D`. It returns whether there is a table to do that with.
    fn pass_on(&mut self) -> bool {
        let slack = Interval::around(0.0, self.table_error());
        let Some(table) = self.table.as_ref().filter(|_| slack.high.is_finite()) else {
            return false;
        };
        let end = self.model.end();
        let ranges = Ranges::new(&self.total);
        let acting: Vec<_> = (0..end)
            .filter(|&s| !self.policy.is_blind(self.model, s))
            .collect();
        let usual = table.mix(
            acting
                .iter()
                .map(|&state| (state, 1.0 / acting.len() as f64)),
        );
        for state in 0..=end {
            let error = ranges.difference(table.row(state), table.row(end)) + slack;
            self.errors[state] = self.errors[state].intersect(error);
            self.centred[state] = ranges.difference(table.row(state), &usual) + slack;
        }
        true
    }

    /// From `D` to `η`. The first round bounds every pair, and the others those that still matter.
    fn round(&mut self, first: bool) {
        let model = self.model;
        let shifted = |errors: &[Interval]| -> Vec<_> {
            errors
                .iter()
                .zip(&self.values)
                .map(|(&error, &value)| error + value)
                .collect()
        };
        let views = [shifted(&self.errors), shifted(&self.centred)].map(|values| {
            let hull = model.hull(&values);
            (values, hull)
        });
        let ranges = (!first).then(|| Ranges::new(&self.total));
        let slack = Interval::around(0.0, 2.0 * self.table_error());
        // Each state may read as much of the table, and its policy's pairs come first.
        let allowance = ROUND_WORK / (model.end() * model.end()).max(1);
        // The pairs that are bounded, each with what the table knows of its next values against the policy's.
        let mut pairs = Vec::new();
        let mut differences = Vec::new();
        for state in model.states() {
            let first_taken = pairs.len();
            pairs.extend(self.policy.taken(model, state).map(|(pair, _)| pair));
            let first_rival = pairs.len();
            let rivals = model.pairs_of(state).filter(|&pair| {
                let contends = || self.lead[pair].high > self.total[state].low;
                self.policy.by_pair[pair] == 0.0
                    && self.truth == Truth::Best
                    && (first || contends())
            });
            pairs.extend(rivals);
            pairs[first_rival..].sort_by(|&a, &b| self.lead[b].high.total_cmp(&self.lead[a].high));
            let mut own_row = None;
            let mut rows_read = 0;
            for &pair in &pairs[first_taken..] {
                let edges = model.edges_of(pair);
                self.bound_spread(pair);
                rows_read += 2 * edges.len();
                let table = self.table.as_ref().filter(|_| rows_read <= allowance);
                let mut against_policy = Interval::ALL;
                if let (Some(table), Some(ranges)) = (table, &ranges) {
                    let mean = table.mix(edges.iter().map(|edge| (edge.next as usize, edge.share)));
                    for (spread, edge) in self.spread[model.edge_range(pair)].iter_mut().zip(edges)
                    {
                        let sharp = ranges.difference(table.row(edge.next as usize), &mean);
                        *spread = spread.intersect(sharp + slack);
                    }
                    let own_row: &Vec<f64> = own_row.get_or_insert_with(|| mean.clone());
                    against_policy = ranges.difference(&mean, own_row) + slack;
                }
                differences.push(against_policy);
            }
        }
        for &pair in &pairs {
            self.bound_cut_offs(pair, &views);
        }
        self.bound_noises(&pairs, &views);
        if self.truth == Truth::Best {
            for (&pair, difference) in pairs.iter().zip(differences) {
                self.bound_lead(pair, difference);
            }
        }
        let mut taken = Vec::new();
        for state in model.states() {
            taken.clear();
            taken.extend(self.policy.taken(model, state).map(|(pair, _)| pair));
            self.bound_total(state, &taken);
        }
    }

    fn bound_spread(&mut self, pair: usize) {
        let model = self.model;
        for errors in [&self.errors, &self.centred] {
            let mean = model.mean_next(pair, errors);
            for index in model.edge_range(pair) {
                let edge = &model.edges[index];
                let own = errors[edge.next as usize];
                // Its own part of the mean cancels.
                let cancelled = edge.share * own.width();
                let spread = own - mean + Interval::new(cancelled, -cancelled);
                let spread = spread + Interval::around(0.0, self.rounding);
                self.spread[index] = self.spread[index].intersect(spread);
            }
        }
    }

    /// Bounds `ε` and the room of some pairs.
    fn bound_noises(&mut self, pairs: &[usize], views: &Views) {
        let mut found = vec![(Interval::ALL, Interval::ALL); pairs.len()];
        // A pair takes a place in the batch for each side.
        const GROUP: usize = MeanBatch::CAPACITY / 2;
        let groups = found.par_chunks_mut(GROUP).zip(pairs.par_chunks(GROUP));
        let groups = groups.with_min_len(HEAVY_ITEMS / GROUP);
        groups.for_each_init(MeanBatch::default, |batch, (found, pairs)| {
            for (found, &pair) in found.iter_mut().zip(pairs) {
                *found = self.queue_noise(pair, views, batch);
            }
            let bounds = batch.bound().as_chunks().0;
            for (((noise, _), &pair), [below, above]) in found.iter_mut().zip(pairs).zip(bounds) {
                let bias =
                    Interval::around(0.0, self.model.pairs[pair].bias) + self.hidden_mean(pair);
                *noise = noise.intersect(Interval::new(-below.bound, above.bound) + bias);
            }
        });
        for (&pair, (noise, room)) in pairs.iter().zip(found) {
            let rounding = Interval::around(0.0, self.rounding_of(pair));
            self.noise[pair] = self.noise[pair].intersect(noise + rounding);
            self.room[pair] = room;
        }
    }

    /// Adds the two sides of a pair's `ε` to a batch. Returns what the bracket alone says of `ε`, and the room.
    fn queue_noise(
        &self,
        pair: usize,
        views: &Views,
        batch: &mut MeanBatch,
    ) -> (Interval, Interval) {
        let model = self.model;
        let known = &model.known;
        let rounding = Interval::around(0.0, self.rounding_of(pair));
        let mut variance = 0.0;
        let mut reward = 0.0;
        let mut seen = Interval::EMPTY;
        let hidden_mean = self.hidden_mean(pair);
        for index in model.edge_range(pair) {
            let edge = &self.counted.edges[index];
            let offset = self.offset(pair, index) + rounding;
            let hidden = self.hidden(pair, index);
            let centre = edge.mean + hidden.middle() - hidden_mean.middle();
            let furthest = (offset + centre).magnitude();
            let square = edge.variance + furthest * furthest;
            variance += edge.share * moved_squares(square, 1.0, hidden.width() / 2.0);
            reward += edge.share * edge.mean;
            seen = seen.hull(offset + edge.seen + hidden - hidden_mean);
        }
        let [(values, hull), (centred, centred_hull)] = views;
        let next = model.mean_next(pair, values);
        let within = (*hull - next).intersect(*centred_hull - model.mean_next(pair, centred));
        let later = within.hull(known.outside - next);
        let mean = next * known.discount + reward;
        let mut room = model.pairs[pair].rewards + -reward + later * known.discount;
        if self.levels.targets_are_returns {
            room = room.intersect(known.returns - mean);
        }
        let room = self.room[pair].intersect(room + rounding);
        let distance = self.levels.distances[pair];
        let reach = room - hidden_mean;
        batch.push_excess(variance, -seen.low, -reach.low, distance);
        batch.push_excess(variance, seen.high, reach.high, distance);
        (self.bracket.pairs[pair] - mean, room)
    }

    /// The range of an edge's true target, without its reward, less the mean of the pair's.
    pub(super) fn offset(&self, pair: usize, edge: usize) -> Interval {
        self.spread[edge] * self.model.known.discount + self.counted_offset(pair, edge)
    }

    /// The same at the counted values.
    pub(super) fn counted_offset(&self, pair: usize, edge: usize) -> f64 {
        let edge = &self.model.edges[edge];
        let next = if edge.is_cut_off {
            let onward = self.model.onward(pair);
            onward.map(|(next, share)| share * self.values[next]).sum()
        } else {
            self.values[edge.next as usize]
        };
        self.model.known.discount * next - self.targets[pair]
    }

    fn bound_lead(&mut self, pair: usize, known_difference: Interval) {
        let state = self.model.pairs[pair].state as usize;
        let Some((chosen, _)) = self.policy.taken(self.model, state).next() else {
            return;
        };
        let mut difference = known_difference;
        for errors in [&self.errors, &self.centred] {
            difference = difference.intersect(next_difference(self.model, pair, chosen, errors));
        }
        let counted = Interval::around(self.targets[pair] - self.targets[chosen], self.rounding);
        let lead = counted + difference * self.model.known.discount + self.noise[pair];
        self.lead[pair] = self.lead[pair].intersect(lead);
    }

    fn bound_total(&mut self, state: usize, taken: &[usize]) {
        let model = self.model;
        if taken.is_empty() {
            self.rest[state] = self.errors[state];
            self.total[state] = self.errors[state];
            return;
        }
        let mut noise = Interval::default();
        let mut residual = Interval::around(-self.values[state], self.rounding);
        let mut later = Interval::default();
        for &pair in taken {
            let share = self.policy.by_pair[pair];
            noise += self.noise[pair] * share;
            residual += Interval::point(share * self.targets[pair]);
            later += model.mean_next(pair, &self.errors) * (share * model.known.discount);
        }
        let (rest, total) = if self.truth == Truth::Policy {
            let rest = self.bracket.untried * self.policy.untried[state];
            (rest, noise + rest)
        } else {
            let untried = self.bracket.untried - (later + self.targets[taken[0]]);
            let rivals = model.pairs_of(state).filter(|&pair| pair != taken[0]);
            let rivals = rivals.map(|pair| self.lead[pair]);
            let best = rivals
                .chain(model.has_untried[state].then_some(untried))
                .reduce(Interval::max);
            match best {
                Some(best) => ((best - noise).max(Interval::default()), best.max(noise)),
                None => (Interval::default(), noise),
            }
        };
        let by_values = self.errors[state] - later + Interval::around(0.0, self.rounding);
        self.total[state] = self.total[state]
            .intersect(total + residual)
            .intersect(by_values);
        self.rest[state] = (rest + residual).intersect(self.total[state] - noise);
    }
}

/// A bound on a weighted sum of `squares` once each term has moved by at most `radius`, by Minkowski's inequality.
#[inline]
pub(super) fn moved_squares(squares: f64, weight: f64, radius: f64) -> f64 {
    if radius == 0.0 {
        return squares;
    }
    (squares.abs().sqrt() + radius * weight.sqrt()).powi(2)
}

fn magnitude(intervals: &[Interval]) -> f64 {
    intervals
        .iter()
        .fold(0.0, |most, range| most.max(range.magnitude()))
}

/// The range of the mean of `f(s')` for one pair less that for another. What they share cancels.
fn next_difference(model: &Counted, pair: usize, other: usize, ranges: &[Interval]) -> Interval {
    let mut total = Interval::default();
    let mut others = model.edges_of(other).iter().peekable();
    for edge in model.edges_of(pair) {
        while let Some(earlier) = others.next_if(|other| other.next < edge.next) {
            total += ranges[earlier.next as usize] * -earlier.share;
        }
        let shared = others.next_if(|other| other.next == edge.next);
        total +=
            ranges[edge.next as usize] * (edge.share - shared.map_or(0.0, |other| other.share));
    }
    for later in others {
        total += ranges[later.next as usize] * -later.share;
    }
    total
}
