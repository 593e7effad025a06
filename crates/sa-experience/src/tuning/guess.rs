//! Best guesses at the values, and whether the data support them.
//!
//! A guess is the counted model's value, in which whatever was never shown is worth as much as a typical state.
//! It is no estimate if it rests much on that, on a single step, or on a choice of actions that may have been luck.

use super::estimate::{Solved, best_values, confined};
use crate::{ExperienceError, Interval, by_pair, policy::Shares, proof::counted::Counted};

/// A value has no estimate if it comes to something never shown with a greater discounted chance than this.
const MOST_MISSING: f64 = 0.05;

/// Nor has it if more than this share of its size, or of half the range of the targets, may be owed to luck.
const MOST_LUCK: f64 = 0.05;

/// Nor if the squared weights of the pairs that were tried only once sum to more than this, as half of one does.
const MOST_LONE: f64 = 0.25;

/// A guess at one value.
#[derive(Clone, Copy)]
pub(crate) struct Guess {
    pub value: f64,
    pub is_supported: bool,
}

/// Each vector is by state, with a 0 for the end.
pub(crate) struct Guesses<'a> {
    model: &'a Counted,
    pub values: Vec<f64>,
    /// What something never shown is taken to be worth, and the discounted chance of coming to it.
    unknown: f64,
    missing: Vec<f64>,
    /// About how much of the value comes from having preferred actions for their luck.
    luck: Vec<f64>,
    /// How far the declared rewards of untried pairs may take the value from the guess.
    declared: Vec<f64>,
    /// The sum of the squared weights of the pairs that were tried only once.
    lone: Vec<f64>,
    /// The width of the range of the counted targets.
    reach: f64,
}

impl<'a> Guesses<'a> {
    /// For a policy, which `is_fitted` if it may have been chosen by these steps.
    pub fn of_policy(model: &'a Counted, policy: &Shares, is_fitted: bool) -> Self {
        let missing = chance_of_missing(model, policy);
        let shown = policy.chain(model).values(&policy.rewards(model, 0.0), 0.0);
        let unknown = typical(model, |state| shown[state], &missing);
        let values = shown
            .iter()
            .zip(&missing)
            .map(|(shown, missing)| shown + missing * unknown);
        let values = confined(model, values.collect());
        let mut guesses = Self::new(model, values, unknown, missing, policy, false);
        if is_fitted {
            guesses.luck = guesses.luck_of(policy);
        }
        guesses
    }

    /// For the best values, from those of a `first` solution, which stands if the log `is_sparse`. It returns the
    /// best pairs too.
    pub fn of_best(
        model: &'a Counted,
        first: &Solved,
        is_sparse: bool,
    ) -> Result<(Self, Vec<Option<u32>>), ExperienceError> {
        let mut solved = first.clone();
        let mut policy = Shares::of_choices(model, &solved.choices);
        let mut missing = chance_of_missing(model, &policy);
        let shown = |state: usize| first.values[state] - missing[state] * first.unknown;
        let unknown = match is_sparse {
            true => first.unknown,
            false => typical(model, shown, &missing),
        };
        let is_blank = |state: usize| model.seen[state] && model.pairs_of(state).is_empty();
        let is_stranded = |pair| stranded(model, pair) > 0.0;
        let has_gaps = || model.states().any(is_blank) || (0..model.pairs.len()).any(is_stranded);
        if !is_sparse && has_gaps() {
            solved = best_values(model, unknown)?;
            policy = Shares::of_choices(model, &solved.choices);
            missing = chance_of_missing(model, &policy);
        }
        for state in model.states().filter(|&state| !model.seen[state]) {
            solved.values[state] = unknown;
        }
        let mut guesses = Self::new(model, solved.values, unknown, missing, &policy, true);
        guesses.luck = guesses.luck_of(&policy);
        Ok((guesses, solved.choices))
    }

    fn new(
        model: &'a Counted,
        values: Vec<f64>,
        unknown: f64,
        missing: Vec<f64>,
        policy: &Shares,
        is_best: bool,
    ) -> Self {
        let edges = model.edges.iter().filter(|edge| !edge.is_cut_off);
        let targets =
            edges.map(|edge| edge.seen + model.known.discount * values[edge.next as usize]);
        Self {
            model,
            reach: targets
                .fold(Interval::EMPTY, Interval::hull)
                .width()
                .max(0.0),
            luck: vec![0.0; values.len()],
            declared: declared_gaps(model, policy, is_best),
            lone: lone_weights(model, policy),
            values,
            unknown,
            missing,
        }
    }

    /// What a policy earns beyond one that spreads itself over all the actions that the data cannot tell from its
    /// own. An action's weight there is its samples, times the likelihood of its being as good.
    fn luck_of(&self, policy: &Shares) -> Vec<f64> {
        let model = self.model;
        let means = by_pair(model, |pair| self.of_pair(pair).value);
        let errors = self.squared_errors();
        let mut spread = policy.clone();
        let mut leads = vec![0.0; model.end()];
        for state in model
            .states()
            .filter(|&state| model.pairs_of(state).len() > 1)
        {
            let tried = 1.0 - policy.untried[state];
            let mean_of = |numbers: &[f64]| -> f64 {
                let taken = policy.taken(model, state);
                taken
                    .map(|(pair, share)| share / tried * numbers[pair])
                    .sum()
            };
            let (mean, error) = (mean_of(&means), mean_of(&errors));
            let weight = |pair: usize| {
                let squared_distance = (means[pair] - mean).powi(2) / (errors[pair] + error);
                model.pairs[pair].samples * libm::exp(-squared_distance / 2.0)
            };
            let total: f64 = model.pairs_of(state).map(weight).sum();
            if !total.is_normal() {
                continue;
            }
            let (mut lead, mut variance, mut rarity) = (0.0, 0.0, 0.0);
            for pair in model.pairs_of(state) {
                let (share, samples) = (weight(pair) / total, model.pairs[pair].samples);
                spread.by_pair[pair] = tried * share;
                lead += share * (mean - means[pair]);
                variance += share * errors[pair] * samples;
                rarity += policy.by_pair[pair] / tried / samples;
            }
            // Actions that were tried often cannot have been very lucky, however little is known of their rivals.
            let actions = model.pairs_of(state).len() as f64;
            let most = (2.0 * libm::log(actions) * error.max(variance * rarity)).sqrt();
            leads[state] = tried * f64::min(lead, most);
        }
        let accuracy = accuracy(model) * self.reach;
        spread.chain(model).values(&leads, accuracy)
    }

    /// By pair: the square of its mean target's standard error. A few samples that agree show little, so the
    /// variance of a typical pair, and at first the widest, count as one more.
    fn squared_errors(&self) -> Vec<f64> {
        let model = self.model;
        let variance = |pair| {
            let mean = model.mean_target(pair, &self.values);
            model.target_variance(pair, &self.values, mean)
        };
        let variances = by_pair(model, variance);
        let pairs = model.pairs.iter().map(|pair| pair.samples).zip(&variances);
        let squares: f64 = pairs.clone().map(|(samples, own)| samples * own).sum();
        let freedom: f64 = pairs.clone().map(|(samples, _)| samples - 1.0).sum();
        let typical = squares / freedom.max(1.0);
        let widest = self.reach.powi(2);
        let error = |(samples, own): (f64, &f64)| {
            (own + (typical + widest / (samples * samples)) / samples) / samples
        };
        pairs.map(error).collect()
    }

    pub fn of_state(&self, state: usize) -> Guess {
        let of_state = |numbers: &[f64]| numbers[state];
        self.judged(self.values[state], of_state, 0.0, self.lone[state])
    }

    pub fn of_start(&self, shares: &[f64]) -> Guess {
        let mean = |numbers: &[f64]| shares.iter().zip(numbers).map(|(share, x)| share * x).sum();
        let lone = shares.iter().zip(&self.lone);
        let lone = lone.map(|(share, lone)| share * share * lone).sum();
        self.judged(mean(&self.values), mean, 0.0, lone)
    }

    pub fn of_pair(&self, pair: usize) -> Guess {
        let (model, stranded) = (self.model, stranded(self.model, pair));
        let later = |numbers: &[f64]| {
            let edges = model.edges_of(pair).iter();
            let mean: f64 = edges
                .map(|edge| edge.share * numbers[edge.next as usize])
                .sum();
            model.known.discount * mean
        };
        let value = model.mean_target(pair, &self.values) + stranded * self.unknown;
        self.judged(value, later, stranded, lone_weight(model, pair, &self.lone))
    }

    /// `weigh` takes numbers by state to the guess's own.
    fn judged(&self, value: f64, weigh: impl Fn(&[f64]) -> f64, stranded: f64, lone: f64) -> Guess {
        let size = value.abs().max(self.reach / 2.0);
        let doubt = weigh(&self.luck) + weigh(&self.declared);
        let is_shown = weigh(&self.missing) + stranded <= MOST_MISSING && lone <= MOST_LONE;
        Guess {
            value,
            is_supported: is_shown && doubt <= MOST_LUCK * size,
        }
    }
}

/// By state: how much a policy's value may differ from the guess, as untried pairs were declared to have rewards
/// unlike a typical step's. For the best values, a pair also counts if it must pay more than the chosen one.
fn declared_gaps(model: &Counted, policy: &Shares, is_best: bool) -> Vec<f64> {
    let mut gaps = vec![0.0; model.end() + 1];
    if model.untried_rewards.is_empty() {
        return gaps;
    }
    let reward = |pair: usize| -> f64 {
        model
            .edges_of(pair)
            .iter()
            .map(|it| it.share * it.mean)
            .sum()
    };
    let samples = model.pairs.iter().map(|pair| pair.samples);
    let total: f64 = samples
        .clone()
        .enumerate()
        .map(|(pair, samples)| samples * reward(pair))
        .sum();
    let usual = total / samples.sum::<f64>();
    for &(state, range) in &model.untried_rewards {
        let rivals = policy
            .taken(model, state)
            .filter(|_| is_best && model.has_untried[state]);
        let leads = rivals.map(|(pair, _)| range.low - reward(pair));
        let own = policy.untried[state] * (range.nearest(usual) - usual).abs();
        gaps[state] = leads.fold(own, f64::max).max(gaps[state]);
    }
    let accuracy = accuracy(model) * model.known.rewards.width();
    policy.chain(model).values(&gaps[..model.end()], accuracy)
}

/// By state: about the sum of the squared weights, in a policy's value, of the pairs that were tried only once.
/// Ways that lead to the same pair are taken apart, and long ones may be missed.
fn lone_weights(model: &Counted, policy: &Shares) -> Vec<f64> {
    let mut lone = vec![0.0; model.end() + 1];
    if model.pairs.iter().any(|pair| pair.samples < 2.0) {
        let both_ways = model.states().rev().chain(model.states());
        for state in both_ways.clone().chain(both_ways) {
            let taken = policy.taken(model, state);
            let squared =
                |(pair, share): (usize, f64)| share * share * lone_weight(model, pair, &lone);
            lone[state] = taken.map(squared).sum();
        }
    }
    lone
}

fn lone_weight(model: &Counted, pair: usize, lone: &[f64]) -> f64 {
    let edges = model.edges_of(pair).iter();
    let later =
        edges.map(|edge| (model.known.discount * edge.share).powi(2) * lone[edge.next as usize]);
    f64::from(model.pairs[pair].samples < 2.0) + later.sum::<f64>()
}

/// The share of a policy's discounted visits from the start that are to something never shown. The counted model
/// stops at the first, so later ones are not counted.
pub(crate) fn uncovered(model: &Counted, policy: &Shares, start: &[f64]) -> f64 {
    let blanks = blanks(model, policy);
    if blanks.iter().all(|&blank| blank == 0.0) {
        return 0.0;
    }
    let visits = policy.chain(model).visits(start, 1e-9);
    let (mut shown, mut blank) = (0.0, 0.0);
    for state in model.states() {
        shown += visits[state].max(0.0) * (1.0 - policy.untried[state]);
        blank += visits[state].max(0.0) * blanks[state];
    }
    blank / (shown + blank)
}

/// The discounted share of a pair's steps that went on, if none of them shows where.
fn stranded(model: &Counted, pair: usize) -> f64 {
    model
        .cut_off_edge(pair)
        .map_or(0.0, |edge| model.known.discount * edge.share)
}

/// By state: the discounted chance that a policy's step there leaves what the counts show.
fn blanks(model: &Counted, policy: &Shares) -> Vec<f64> {
    let blank = |state| {
        let taken = policy.taken(model, state);
        policy.untried[state]
            + taken
                .map(|(pair, share)| share * stranded(model, pair))
                .sum::<f64>()
    };
    model.states().map(blank).collect()
}

fn chance_of_missing(model: &Counted, policy: &Shares) -> Vec<f64> {
    policy
        .chain(model)
        .values(&blanks(model, policy), 1e-4 * accuracy(model))
}

/// The residual that leaves a sum over the horizon within about 10⁻⁴ of its unit.
fn accuracy(model: &Counted) -> f64 {
    1e-4 * (1.0 - model.known.discount).max(1e-4)
}

/// The mean value of the steps' states, if all that is `missing` is worth as much. `shown` is a value without that.
fn typical(model: &Counted, shown: impl Fn(usize) -> f64, missing: &[f64]) -> f64 {
    let (mut total, mut weight) = (0.0, 0.0);
    for state in model.states() {
        total += model.visits_to(state) * shown(state);
        weight += model.visits_to(state) * (1.0 - missing[state]);
    }
    let returns = model.known.returns;
    if weight > 1e-6 {
        returns.nearest(total / weight)
    } else {
        returns.middle()
    }
}
