//! Optimal Q-values with a proved bound on their error. The proofs are in `docs/solver.md`.

use super::{
    SolveError,
    blocks::{larger, max_norm},
    decisions::Decisions,
    improve::Residuals,
    iterate::{PolicyIteration, Target},
    own_scale,
    solution::OwnErrors,
    watch::Watch,
};
use crate::Criterion;

/// Covers the few roundings made in adding up a bound.
pub(super) const ROUND_UP: f64 = 1.0 + 8.0 * f64::EPSILON;

/// At discount 1, the first attempt supposes that episodes last no longer than this.
const HORIZON_GUESS: f64 = 1e4;

/// The margins of a first and of a last attempt at an enclosure, as shares of the residual, in the
/// order tried. A small one costs more digits and may drown in rounding, but proves more.
const QUICK_MARGINS: &[f64] = &[0.1];
const TIGHT_MARGINS: &[f64] = &[1e-11, 1e-6, 0.1];

/// A number is drowned if it is less than this many residuals.
const DROWNING: f64 = 1e3;

/// A discount at which episodes of ordinary length keep their best policy.
const NEARLY_ONE: f64 = 1.0 - 1e-6;

/// Values with no bound and a residual above this share of the largest are not worth returning.
const UNSETTLED: f64 = 1e-9;

/// The solution of a [`Decisions`].
pub(super) struct Optimum {
    pub q_values: Vec<f64>,
    /// The pair chosen in each state, if it has any.
    pub policy: Vec<u32>,
    pub error_bound: f64,
    pub own_errors: Option<OwnErrors>,
}

/// An optimum with one bound for all its numbers, and the values that it was made from.
pub(super) struct Candidate {
    pub optimum: Optimum,
    pub values: Vec<f64>,
    /// Both `V*` and the value of the policy are within this of `values`.
    pub radius: f64,
}

/// Solves a model to `tolerance`, or as closely as can be proved.
///
/// At discount 1, some policy must end surely, and any that may not must lose without limit.
pub(super) fn optimise(
    model: &Decisions,
    tolerance: f64,
    watch: &mut Watch,
) -> Result<Optimum, SolveError> {
    let mut run = PolicyIteration::new(model);
    let found = run.run(Target::Relative(tolerance / horizon(model) / 2.0), watch)?;
    if !model.is_discounted() && drowns_a_reward(&run, found) {
        // A common margin would turn losing loops into gaining ones, and prove nothing, slowly.
        let unproved = warm_candidate(&run, tolerance, watch)?;
        let optimum = own_scale::sharpen(model, unproved, tolerance, watch)?;
        if optimum.error_bound.is_finite() {
            return Ok(optimum);
        }
    }
    let candidate = with_common_bound(run, found, tolerance, watch)?;
    own_scale::sharpen(model, candidate, tolerance, watch)
}

/// How many times the residual the error can be, or at discount 1 is first taken to be.
fn horizon(model: &Decisions) -> f64 {
    match model.criterion {
        // A discount that was written as a decimal may be this much nearer to 1.
        Criterion::Discounted(discount) => 1.0 / (1.0 - discount - f64::EPSILON / 4.0),
        Criterion::Total | Criterion::Average => HORIZON_GUESS,
    }
}

/// Whether the residual of the largest values comes near the whole Q-value of a pair that pays.
fn drowns_a_reward(run: &PolicyIteration, found: Residuals) -> bool {
    let noise = DROWNING * larger(found.above, found.below);
    let model = run.model;
    (0..model.pair_count()).any(|pair| {
        model.reward[pair].abs() < noise
            && !model.pays_nothing(pair)
            && model.backup(pair, &run.values).size < noise
    })
}

/// A start at discount 1 from the solution at a discount just below. The small states of `run`
/// chose their actions by noise, and such a policy can take astronomically long to end.
fn warm_candidate(
    run: &PolicyIteration,
    tolerance: f64,
    watch: &mut Watch,
) -> Result<Candidate, SolveError> {
    let model = run.model;
    let warm = optimise(&model.discounted_by(NEARLY_ONE), tolerance, watch)?;
    let mut start = run.snapshot();
    for state in model.states() {
        start.values[state] = warm.value(model, state).unwrap_or(0.0);
    }
    start.adopt(warm.policy);
    let found = start.improve(f64::INFINITY);
    Candidate::new(start, f64::INFINITY, found)
}

/// Proves a bound of `tolerance` times the largest value, or the least that it can.
fn with_common_bound(
    mut run: PolicyIteration,
    mut found: Residuals,
    tolerance: f64,
    watch: &mut Watch,
) -> Result<Candidate, SolveError> {
    let model = run.model;
    let contraction_bound = |found: Residuals| match model.criterion {
        Criterion::Discounted(_) => larger(found.above, found.below) * horizon(model),
        Criterion::Total | Criterion::Average => f64::INFINITY,
    };
    let mut error = contraction_bound(found);
    if !model.is_discounted() {
        error = enclose(&mut run, &mut found, error, QUICK_MARGINS, watch);
    }
    if error <= tolerance * max_norm(&run.values) || max_norm(&model.reward) == 0.0 {
        return Candidate::new(run, error, found);
    }
    let first = Candidate::new(run.snapshot(), error, found)?;

    if !model.is_discounted() && error > max_norm(&run.values) {
        run.restart(watch)?;
    }
    let mut found = run.run(Target::Relative(0.0), watch)?;
    let relative_error = found.computed / max_norm(&run.values);
    let known = contraction_bound(found);
    let error = enclose(&mut run, &mut found, known, TIGHT_MARGINS, watch);
    let last = Candidate::new(run, error, found)?;
    if first.optimum.error_bound < last.optimum.error_bound {
        Ok(first)
    } else if last.optimum.error_bound == f64::INFINITY && relative_error > UNSETTLED {
        Err(SolveError::IllConditioned { relative_error })
    } else {
        Ok(last)
    }
}

impl Optimum {
    /// The best of a state's Q-values, if it has any.
    pub fn value(&self, model: &Decisions, state: usize) -> Option<f64> {
        self.q_values[model.pairs(state)]
            .iter()
            .copied()
            .reduce(f64::max)
    }
}

impl Candidate {
    /// Adds the values of a run to their advantages.
    fn new(run: PolicyIteration, radius: f64, found: Residuals) -> Result<Self, SolveError> {
        let mut q_values = run.advantages;
        for state in run.model.states() {
            for q_value in &mut q_values[run.model.pairs(state)] {
                *q_value += run.values[state];
            }
        }
        let largest = max_norm(&q_values);
        if !largest.is_finite() {
            return Err(SolveError::Overflow);
        }
        let optimum = Optimum {
            q_values,
            policy: run.policy,
            error_bound: (radius + found.slack + f64::EPSILON * largest) * ROUND_UP,
            own_errors: None,
        };
        Ok(Self {
            optimum,
            values: run.values,
            radius: radius * ROUND_UP,
        })
    }
}

/// Traps the optimal values, and those of the run's policy, between two vectors.
///
/// If that beats the `known` error, moves the values to the middle and updates `found`. Returns
/// the error of the values either way.
fn enclose(
    run: &mut PolicyIteration,
    found: &mut Residuals,
    known: f64,
    shares: &[f64],
    watch: &mut Watch,
) -> f64 {
    let model = run.model;
    let advantage = |(state, pair)| model.advantage(pair, run.values[state], &run.values);
    let residual = larger(found.above, found.below);
    let margins: Vec<_> = shares
        .iter()
        .map(|share| larger(share * residual, 16.0 * f64::MIN_POSITIVE))
        .collect();

    // `V* − V` is the value of the model whose rewards are the advantages.
    let gains: Vec<_> = model
        .all_pairs()
        .map(advantage)
        .map(|a| a.value + a.slack)
        .collect();
    let Some(above) = ceiling(model, &gains, Some(&run.policy), &margins, watch) else {
        return known;
    };

    let chosen = |state: usize, pair: usize| run.policy[state] == pair as u32;
    let pairs = model
        .all_pairs()
        .filter(|&(state, pair)| chosen(state, pair));
    let losses: Vec<_> = pairs.map(advantage).map(|a| a.slack - a.value).collect();
    let Some(below) = ceiling(&model.restricted(chosen).0, &losses, None, &margins, watch) else {
        return known;
    };

    let halve = |sign: f64| -> Vec<f64> {
        above
            .iter()
            .zip(&below)
            .map(|(above, below)| (above + sign * below) / 2.0)
            .collect()
    };
    let (middle, radius) = (halve(-1.0), max_norm(&halve(1.0)));
    let error = radius + f64::EPSILON * (max_norm(&run.values) + 2.0 * max_norm(&middle));
    if error < known {
        run.correct(&middle);
        *found = run.improve(f64::INFINITY);
    }
    error.min(known)
}

/// A vector that is proved to be at least the optimal values of `model` under `rewards`.
///
/// It solves the model with every reward raised by a margin. If no advantage is then above that
/// margin, none is above 0 without it.
fn ceiling(
    model: &Decisions,
    rewards: &[f64],
    start: Option<&[u32]>,
    margins: &[f64],
    watch: &mut Watch,
) -> Option<Vec<f64>> {
    margins.iter().find_map(|&margin| {
        let raised = model.with_rewards(rewards.iter().map(|reward| reward + margin).collect());
        let mut run = match start {
            Some(policy) => PolicyIteration::from_policy(&raised, policy.to_vec()),
            None => PolicyIteration::new(&raised),
        };
        let found = run.run(Target::Absolute(margin / 2.0), watch).ok()?;
        (found.above * ROUND_UP <= margin).then_some(run.values)
    })
}
