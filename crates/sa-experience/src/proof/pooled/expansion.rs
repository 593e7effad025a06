//! The true values, written as a policy's counted values plus the errors of single pairs.
//!
//! With `D` the true values less the counted ones, `D = γP̂D + η` (claim P1). Bounds on `D` bound `Δ` (P2), hence
//! each pair's targets (P3), its `ε` (P4) and its lead (P5), hence `η` (P6), hence `D` again (P7).

use rayon::prelude::*;
use sa_mdp::solve::Chain;
use sa_theory::mean::{MeanBatch, excess};

use super::visits::{MOST_STATES, Ranges, VisitTable};
use crate::{
    HEAVY_ITEMS, Interval,
    policy::Shares,
    proof::{bracket::Bracket, counted::Counted, levels::Levels},
};

const MOST_ROUNDS: usize = 40;

/// Rounds stop when they take less than this share off the errors.
const LEAST_GAIN: f64 = 0.005;

/// About how many entries of the table of visits one round may read.
const ROUND_WORK: usize = 30_000_000;

/// The true values and the centred ones, each with its hull.
pub(super) type Views = [(Vec<Interval>, Interval); 2];

/// Whose true values are meant.
#[derive(Clone, Copy)]
pub(crate) enum Truth<'a> {
    /// The policy's own.
    Policy,
    /// The best. The policy must then take one pair in every state that has any.
    Best,
    /// The policy's own, with the leads of the pairs that this other policy takes.
    Baseline(&'a Shares),
    /// `Λ` of claim P16: the policy's, if each state pays something from its interval of these advantages.
    Difference(&'a [Interval]),
}

impl Truth<'_> {
    /// What a state pays beside the rewards.
    fn advantage(self, state: usize) -> Interval {
        match self {
            Self::Difference(advantages) => advantages[state],
            _ => Interval::default(),
        }
    }
}

/// What claim P3 says of a pair's targets at the true values.
pub(super) struct Targets {
    /// Their counted mean, and a bound on the variance of those drawn.
    pub mean: Interval,
    pub variance: f64,
    /// The range of those drawn, less their own mean.
    pub seen: Interval,
    /// The range of any that could be drawn, less the counted mean.
    pub possible: Interval,
}

/// Intervals for the quantities of claim P1. Each holds on the event that it was made with.
pub(crate) struct Expansion<'a> {
    /// The model as it was counted, and the same without cut-offs.
    pub counted: &'a Counted,
    pub model: &'a Counted,
    pub policy: &'a Shares,
    pub levels: &'a Levels,
    pub bracket: &'a Bracket,
    truth: Truth<'a>,
    chain: Chain,
    pub(super) table: Option<VisitTable>,
    /// `V̂` by state, and each pair's mean target at `V̂`.
    pub values: Vec<f64>,
    pub targets: Vec<f64>,
    /// By pair, if any was cut off: `H`, before it is discounted.
    pub after_cut_offs: Vec<Interval>,
    /// By state: `D`, and `D` less a number that is the same for all states.
    pub value_errors: Vec<Interval>,
    pub centred_errors: Vec<Interval>,
    /// By edge: `Δ = D(s') − P̂D`.
    pub deviations: Vec<Interval>,
    /// By pair: `ε`, and the last [`Targets::possible`].
    pub sampling_errors: Vec<Interval>,
    pub possible_targets: Vec<Interval>,
    /// By pair, for the best values or a baseline: its Q-value less the mean target of the policy's pair.
    pub leads: Vec<Interval>,
    /// By state: `η`, and the part of it that is not the `ε` of the policy's pairs.
    pub local_errors: Vec<Interval>,
    pub rests: Vec<Interval>,
    pub rounding: f64,
}

impl<'a> Expansion<'a> {
    /// Claims P2 to P7, for as long as they help. `bracket` bounds the true values, and `levels` is the event on
    /// which it does. The second model is the first [without cut-offs](Counted::without_cut_offs).
    pub fn new(
        (counted, model): (&'a Counted, &'a Counted),
        policy: &'a Shares,
        truth: Truth<'a>,
        levels: &'a Levels,
        bracket: &'a Bracket,
    ) -> Self {
        let known = &model.known;
        let mut chain = policy.chain(model);
        let mut rewards = policy.rewards(model, known.returns.middle());
        for (state, reward) in rewards.iter_mut().enumerate() {
            *reward += truth.advantage(state).middle();
        }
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
            centred_errors: errors.clone(),
            value_errors: errors,
            deviations: vec![Interval::ALL; model.edges.len()],
            sampling_errors: vec![Interval::ALL; pairs.len()],
            possible_targets: vec![Interval::ALL; pairs.len()],
            leads: vec![Interval::ALL; pairs.len()],
            local_errors: vec![Interval::ALL; model.end()],
            rests: vec![Interval::ALL; model.end()],
            rounding: (64 + 8 * longest) as f64 * f64::EPSILON * size,
        };
        expansion.round(true);
        for _ in 0..MOST_ROUNDS {
            let before = expansion.size();
            if !expansion.bound_value_errors() {
                break;
            }
            expansion.round(false);
            if expansion.size() >= (1.0 - LEAST_GAIN) * before {
                break;
            }
        }
        expansion.bound_value_errors();
        expansion
    }

    /// Whether it can narrow the intervals of single states, which it does only in a small model.
    pub fn narrows_states(model: &Counted) -> bool {
        model.end() <= MOST_STATES
    }

    /// Intervals for the true values.
    pub fn states(&self) -> Vec<Interval> {
        self.plus_values(&self.value_errors)
    }

    /// `V̂` plus some errors by state.
    pub fn plus_values(&self, errors: &[Interval]) -> Vec<Interval> {
        let states = errors.iter().zip(&self.values);
        states.map(|(&error, &value)| error + value).collect()
    }

    pub(super) fn views(&self) -> Views {
        [&self.value_errors, &self.centred_errors].map(|errors| {
            let values = self.plus_values(errors);
            let hull = self.model.hull(&values);
            (values, hull)
        })
    }

    /// Claim P7, `w` and `e·D`. Weights on `η` whose sum is `weights·D`, and the most by which that sum can be off.
    pub fn visits(&mut self, weights: &[f64]) -> (Vec<f64>, f64) {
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
        let error = Interval::dot(&residual, &self.value_errors).magnitude()
            + rounding * (magnitude(&self.value_errors) + magnitude(&self.local_errors));
        (visits, if error.is_nan() { f64::INFINITY } else { error })
    }

    /// Claim P7, `e·D`. The most by which a row of the table, times `η`, is off from `D`.
    pub fn table_error(&self) -> f64 {
        let defect = self
            .table
            .as_ref()
            .map_or(f64::INFINITY, |table| table.defect);
        defect * (magnitude(&self.value_errors) + magnitude(&self.local_errors)) + self.rounding
    }

    /// The most by which rounding has moved one of a pair's targets, or their mean.
    pub fn rounding_of(&self, pair: usize) -> f64 {
        self.rounding + self.model.pairs[pair].rounding
    }

    fn size(&self) -> f64 {
        let acting = self
            .model
            .states()
            .filter(|&state| !self.policy.is_blind(self.model, state));
        acting.map(|state| self.local_errors[state].width()).sum()
    }

    /// Claim P7: `D = Rη`. It returns whether there is a table to do that with.
    fn bound_value_errors(&mut self) -> bool {
        let slack = Interval::around(0.0, self.table_error());
        let Some(table) = self.table.as_ref().filter(|_| slack.high.is_finite()) else {
            return false;
        };
        let end = self.model.end();
        let ranges = Ranges::new(&self.local_errors);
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
            self.value_errors[state] = self.value_errors[state].intersect(error);
            self.centred_errors[state] = ranges.difference(table.row(state), &usual) + slack;
        }
        true
    }

    /// From `D` to `η`. The first round bounds every pair, and the others those that still matter.
    fn round(&mut self, first: bool) {
        let model = self.model;
        let views = self.views();
        let local_errors = (!first).then(|| Ranges::new(&self.local_errors));
        let slack = Interval::around(0.0, 2.0 * self.table_error());
        let (mut pairs, mut differences) = (Vec::new(), Vec::new());
        for state in model.states() {
            let begin = pairs.len();
            self.list_pairs(state, first, &mut pairs);
            for &pair in &pairs[begin..] {
                self.bound_deviations(pair);
            }
            if let Some(local_errors) = &local_errors {
                self.narrow_by_table(&pairs[begin..], local_errors, slack, &mut differences);
            }
            differences.resize(pairs.len(), Interval::ALL);
        }
        for &pair in &pairs {
            self.bound_cut_offs(pair, &views);
        }
        self.bound_sampling_errors(&pairs, &views);
        if matches!(self.truth, Truth::Best | Truth::Baseline(_)) {
            for (&pair, difference) in pairs.iter().zip(differences) {
                self.bound_lead(pair, difference);
            }
        }
        for state in model.states() {
            self.bound_local_error(state);
        }
    }

    /// Adds a state's pairs to a list: the policy's, and then the rivals that may lead, the likeliest first.
    fn list_pairs(&self, state: usize, first: bool, pairs: &mut Vec<usize>) {
        pairs.extend(self.policy.taken(self.model, state).map(|(pair, _)| pair));
        let is_rival = |&pair: &usize| self.policy.by_pair[pair] == 0.0;
        if let Truth::Baseline(other) = self.truth {
            pairs.extend(
                other
                    .taken(self.model, state)
                    .map(|(pair, _)| pair)
                    .filter(is_rival),
            );
        } else if let Truth::Best = self.truth {
            let begin = pairs.len();
            let may_lead =
                |&pair: &usize| first || self.leads[pair].high > self.local_errors[state].low;
            pairs.extend(self.model.pairs_of(state).filter(is_rival).filter(may_lead));
            pairs[begin..].sort_by(|&a, &b| self.leads[b].high.total_cmp(&self.leads[a].high));
        }
    }

    /// Claim P2: `Δ = D(s') − P̂D` for each of a pair's edges, from the intervals for `D`.
    fn bound_deviations(&mut self, pair: usize) {
        let model = self.model;
        let rounding = Interval::around(0.0, self.rounding);
        for errors in [&self.value_errors, &self.centred_errors] {
            let mean = model.mean_next(pair, errors);
            for index in model.edge_range(pair) {
                let edge = &model.edges[index];
                let deviation = less_mean(errors[edge.next as usize], edge.share, mean) + rounding;
                self.deviations[index] = self.deviations[index].intersect(deviation);
            }
        }
    }

    /// Claim P7: `Δ` and `(P̂_q − P̂_π)D` as rows of `R` times `η`, for as many of a state's listed `pairs` as its
    /// share of the work allows. It adds the second to `differences`.
    fn narrow_by_table(
        &mut self,
        pairs: &[usize],
        local_errors: &Ranges,
        slack: Interval,
        differences: &mut Vec<Interval>,
    ) {
        let (model, Some(table)) = (self.model, &self.table) else {
            return;
        };
        let mut policy_row = None;
        let mut rows_read = 0;
        for &pair in pairs {
            let edges = model.edges_of(pair);
            rows_read += 2 * edges.len();
            if rows_read > ROUND_WORK / (model.end() * model.end()) {
                return;
            }
            let mean = table.mix(edges.iter().map(|edge| (edge.next as usize, edge.share)));
            for (deviation, edge) in self.deviations[model.edge_range(pair)]
                .iter_mut()
                .zip(edges)
            {
                let sharp = local_errors.difference(table.row(edge.next as usize), &mean);
                *deviation = deviation.intersect(sharp + slack);
            }
            let policy_row: &Vec<f64> = policy_row.get_or_insert_with(|| mean.clone());
            differences.push(local_errors.difference(&mean, policy_row) + slack);
        }
    }

    /// Claim P3: a target less its pair's mean is `Ŷ + γΔ`, and `h` of claim P13 if it was cut off.
    pub(super) fn bound_targets(&self, pair: usize, views: &Views) -> Targets {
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
        let mut possible = model.pairs[pair].rewards + -reward + later * known.discount;
        if self.levels.targets_are_returns {
            possible =
                possible.intersect(model.returns_from(model.pairs[pair].state as usize) - mean);
        }
        Targets {
            mean,
            variance,
            seen,
            possible: self.possible_targets[pair].intersect(possible + rounding),
        }
    }

    /// Claim P4: `ε = Q − mean X(V)` for some pairs, from their targets and from the bracket on `Q`.
    fn bound_sampling_errors(&mut self, pairs: &[usize], views: &Views) {
        let mut found = vec![(Interval::ALL, Interval::ALL); pairs.len()];
        // A pair takes a place in the batch for each side.
        const GROUP: usize = MeanBatch::CAPACITY / 2;
        let groups = found.par_chunks_mut(GROUP).zip(pairs.par_chunks(GROUP));
        let groups = groups.with_min_len(HEAVY_ITEMS / GROUP);
        groups.for_each_init(MeanBatch::default, |batch, (found, pairs)| {
            for (found, &pair) in found.iter_mut().zip(pairs) {
                let targets = self.bound_targets(pair, views);
                let reach = targets.possible - self.hidden_mean(pair);
                let distance = self.levels.distances[pair];
                batch.push_excess(targets.variance, -targets.seen.low, -reach.low, distance);
                batch.push_excess(targets.variance, targets.seen.high, reach.high, distance);
                *found = (self.bracket.pairs[pair] - targets.mean, targets.possible);
            }
            let bounds = batch.bound().as_chunks().0;
            for (((error, _), &pair), [below, above]) in found.iter_mut().zip(pairs).zip(bounds) {
                let bias =
                    Interval::around(0.0, self.model.pairs[pair].bias) + self.hidden_mean(pair);
                *error = error.intersect(Interval::new(-below.bound, above.bound) + bias);
            }
        });
        for (&pair, (error, possible)) in pairs.iter().zip(found) {
            let rounding = Interval::around(0.0, self.rounding_of(pair));
            self.sampling_errors[pair] = self.sampling_errors[pair].intersect(error + rounding);
            self.possible_targets[pair] = possible;
        }
    }

    /// Claim P3. The range of an edge's true target, without its reward, less the mean of the pair's.
    pub fn offset(&self, pair: usize, edge: usize) -> Interval {
        self.deviations[edge] * self.model.known.discount + self.counted_offset(pair, edge)
    }

    /// The same at the counted values.
    pub fn counted_offset(&self, pair: usize, edge: usize) -> f64 {
        let edge = &self.model.edges[edge];
        let next = if edge.is_cut_off {
            let onward = self.model.onward(pair);
            onward.map(|(next, share)| share * self.values[next]).sum()
        } else {
            self.values[edge.next as usize]
        };
        self.model.known.discount * next - self.targets[pair]
    }

    /// Claim P5: the lead is the counted difference plus `γ(P̂_q − P̂_π)D + ε`.
    fn bound_lead(&mut self, pair: usize, known_difference: Interval) {
        let state = self.model.pairs[pair].state as usize;
        let Some((chosen, _)) = self.policy.taken(self.model, state).next() else {
            return;
        };
        let mut difference = known_difference;
        for errors in [&self.value_errors, &self.centred_errors] {
            difference = difference.intersect(next_difference(self.model, pair, chosen, errors));
        }
        let counted = Interval::around(self.targets[pair] - self.targets[chosen], self.rounding);
        let lead = counted + difference * self.model.known.discount + self.sampling_errors[pair];
        self.leads[pair] = self.leads[pair].intersect(lead);
    }

    /// Claim P5. The lead of any action that was never tried, in the state of the policy's `chosen` pair.
    pub fn lead_of_untried(&self, chosen: usize) -> Interval {
        let later = self.model.mean_next(chosen, &self.value_errors) * self.model.known.discount;
        self.bracket.untried - (later + self.targets[chosen])
    }

    /// Claim P6: `η = Σπε + rest`, and also `η = D − γP̂D`.
    fn bound_local_error(&mut self, state: usize) {
        let model = self.model;
        let Some((chosen, _)) = self.policy.taken(model, state).next() else {
            self.rests[state] = self.value_errors[state];
            self.local_errors[state] = self.value_errors[state];
            return;
        };
        let mut sampling = Interval::default();
        let mut residual = Interval::around(-self.values[state], self.rounding);
        let mut later = Interval::default();
        for (pair, share) in self.policy.taken(model, state) {
            sampling += self.sampling_errors[pair] * share;
            residual += Interval::point(share * self.targets[pair]);
            later += model.mean_next(pair, &self.value_errors) * (share * model.known.discount);
        }
        let (rest, total) = if !matches!(self.truth, Truth::Best) {
            let rest =
                self.bracket.untried * self.policy.untried[state] + self.truth.advantage(state);
            (rest, sampling + rest)
        } else {
            let untried = self.lead_of_untried(chosen);
            let rivals = model.pairs_of(state).filter(|&pair| pair != chosen);
            let rivals = rivals.map(|pair| self.leads[pair]);
            let best = rivals
                .chain(model.has_untried[state].then_some(untried))
                .reduce(Interval::max);
            match best {
                Some(best) => (
                    (best - sampling).max(Interval::default()),
                    best.max(sampling),
                ),
                None => (Interval::default(), sampling),
            }
        };
        let by_values = self.value_errors[state] - later + Interval::around(0.0, self.rounding);
        self.local_errors[state] = self.local_errors[state]
            .intersect(total + residual)
            .intersect(by_values);
        self.rests[state] = (rest + residual).intersect(self.local_errors[state] - sampling);
    }
}

/// Claim P2: the range of a number less a `mean` in which it has a `share`. Its own part of the mean cancels.
#[inline]
pub(super) fn less_mean(own: Interval, share: f64, mean: Interval) -> Interval {
    let cancelled = share * own.width();
    own - mean + Interval::new(cancelled, -cancelled)
}

/// Claim P4 for one mean: the true less the counted, given what [`Targets`] holds and `β/n`.
pub(super) fn error_of_mean(
    variance: f64,
    seen: Interval,
    possible: Interval,
    distance: f64,
) -> Interval {
    let below = excess(variance, -seen.low, -possible.low, distance);
    Interval::new(-below, excess(variance, seen.high, possible.high, distance))
}

/// Claim P13. A bound on a weighted sum of `squares` once each term has moved by at most `radius`, by Minkowski's
/// inequality.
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

/// Claim P5, `(P̂_q − P̂_π)D`. The range of the mean of `f(s')` for one pair less that for another. What they share
/// cancels.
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
