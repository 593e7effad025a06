//! Optimal Q-values with a proved bound on their error. The proofs are in `docs/solver.md`.

use super::{
    SolveError,
    blocks::{larger, max_norm},
    improve::Residuals,
    iterate::{Iteration, Target},
    model::Model,
};

/// Covers the few roundings made in adding up a bound.
const ROUND_UP: f64 = 1.0 + 8.0 * f64::EPSILON;

/// At discount 1, the first attempt supposes that episodes last no longer than this.
const HORIZON_GUESS: f64 = 1e4;

/// The solution of a [`Model`].
pub(super) struct Optimum {
    pub q_values: Vec<f64>,
    /// The pair chosen in each state, if it has any.
    pub policy: Vec<u32>,
    pub error_bound: f64,
}

/// Solves a model to `tolerance` times its largest value, or as closely as can be proved.
///
/// At discount 1, some policy must end surely, and any that may not must lose without limit.
pub(super) fn optimise(model: &Model, tolerance: f64) -> Result<Optimum, SolveError> {
    let mut run = Iteration::new(model);
    let discounted = model.discount < 1.0;
    let horizon = if discounted { 1.0 / (1.0 - model.discount) } else { HORIZON_GUESS };
    let mut found = run.run(Target::Relative(tolerance / horizon / 2.0))?;
    let mut error = if discounted {
        larger(found.above, found.below) * horizon
    } else {
        enclose(&mut run, &mut found, f64::INFINITY)
    };
    if error > tolerance * max_norm(&run.values) && max_norm(&model.reward) > 0.0 {
        found = run.run(Target::Relative(0.0))?;
        let known =
            if discounted { larger(found.above, found.below) * horizon } else { f64::INFINITY };
        error = enclose(&mut run, &mut found, known);
    }
    let Iteration { values, policy, advantages: mut q_values, .. } = run;
    for state in model.states() {
        q_values[model.pairs(state)].iter_mut().for_each(|q| *q += values[state]);
    }
    let largest = max_norm(&q_values);
    if !largest.is_finite() {
        return Err(SolveError::Overflow);
    }
    let error_bound = (error + found.slack + f64::EPSILON * largest) * ROUND_UP;
    Ok(Optimum { q_values, policy, error_bound })
}

/// Traps the optimal values, and those of the run's policy, between two vectors.
///
/// If that beats the `known` error, moves the values to the middle and updates `found`. Returns
/// the error of the values either way.
fn enclose(run: &mut Iteration, found: &mut Residuals, known: f64) -> f64 {
    let model = run.model;
    let advantage = |(state, pair)| model.advantage(pair, run.values[state], &run.values);
    let margin = larger(found.policy_slack, 1e-6 * found.computed);

    // `V* − V` is the value of the model whose rewards are the advantages.
    let gains: Vec<_> = model.all_pairs().map(advantage).map(|a| a.value + a.slack).collect();
    let Some(above) = ceiling(model, &gains, Some(&run.policy), margin) else { return known };

    let chosen = |state: usize, pair: usize| run.policy[state] == pair as u32;
    let pairs = model.all_pairs().filter(|&(state, pair)| chosen(state, pair));
    let losses: Vec<_> = pairs.map(advantage).map(|a| a.slack - a.value).collect();
    let Some(below) = ceiling(&model.restricted(chosen).0, &losses, None, margin) else {
        return known;
    };

    let halve = |sign: f64| -> Vec<f64> {
        above.iter().zip(&below).map(|(above, below)| (above + sign * below) / 2.0).collect()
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
fn ceiling(model: &Model, rewards: &[f64], start: Option<&[u32]>, margin: f64) -> Option<Vec<f64>> {
    [1.0, 1e3, 1e6].into_iter().find_map(|widening| {
        let margin = margin * widening;
        let raised = model.with_rewards(rewards.iter().map(|reward| reward + margin).collect());
        let mut run = match start {
            Some(policy) => Iteration::from_policy(&raised, policy.to_vec()),
            None => Iteration::new(&raised),
        };
        let found = run.run(Target::Absolute(margin / 2.0)).ok()?;
        (found.above * ROUND_UP <= margin).then_some(run.values)
    })
}
