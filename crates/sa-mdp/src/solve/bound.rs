//! Optimal Q-values with a proved bound on their error. The proofs are in `docs/solver.md`.

use super::{
    SolveError,
    blocks::{larger, max_norm},
    decisions::Decisions,
    improve::Residuals,
    iterate::{PolicyIteration, Target},
    watch::Watch,
};

/// Covers the few roundings made in adding up a bound.
const ROUND_UP: f64 = 1.0 + 8.0 * f64::EPSILON;

/// At discount 1, the first attempt supposes that episodes last no longer than this.
const HORIZON_GUESS: f64 = 1e4;

/// The margins of a first and of a last attempt at an enclosure, as shares of the residual, in the
/// order tried. A small one costs more digits and may drown in rounding, but proves more.
const QUICK_MARGINS: &[f64] = &[0.1];
const TIGHT_MARGINS: &[f64] = &[1e-11, 1e-6, 0.1];

/// Values with no bound and a residual above this share of the largest are not worth returning.
const UNSETTLED: f64 = 1e-9;

/// The solution of a [`Decisions`].
pub(super) struct Optimum {
    pub q_values: Vec<f64>,
    /// The pair chosen in each state, if it has any.
    pub policy: Vec<u32>,
    pub error_bound: f64,
}

/// Solves a model to `tolerance` times its largest value, or as closely as can be proved.
///
/// At discount 1, some policy must end surely, and any that may not must lose without limit.
pub(super) fn optimise(
    model: &Decisions,
    tolerance: f64,
    watch: &mut Watch,
) -> Result<Optimum, SolveError> {
    let mut run = PolicyIteration::new(model);
    let discounted = model.is_discounted();
    // A discount that was written as a decimal may be this much nearer to 1.
    let horizon = if discounted {
        1.0 / (1.0 - model.criterion.discount() - f64::EPSILON / 4.0)
    } else {
        HORIZON_GUESS
    };
    let contraction_bound = |found: Residuals| {
        if discounted {
            larger(found.above, found.below) * horizon
        } else {
            f64::INFINITY
        }
    };
    let mut found = run.run(Target::Relative(tolerance / horizon / 2.0), watch)?;
    let mut error = contraction_bound(found);
    if !discounted {
        error = enclose(&mut run, &mut found, error, QUICK_MARGINS, watch);
    }
    if error <= tolerance * max_norm(&run.values) || max_norm(&model.reward) == 0.0 {
        return Optimum::new(
            model,
            &run.values,
            run.advantages,
            run.policy,
            error + found.slack,
        );
    }
    let (advantages, policy) = (run.advantages.clone(), run.policy.clone());
    let first = Optimum::new(model, &run.values, advantages, policy, error + found.slack)?;

    if !discounted && error > max_norm(&run.values) {
        run.restart(watch)?;
    }
    let mut found = run.run(Target::Relative(0.0), watch)?;
    let relative_error = found.computed / max_norm(&run.values);
    let known = contraction_bound(found);
    let error = enclose(&mut run, &mut found, known, TIGHT_MARGINS, watch);
    let last = Optimum::new(
        model,
        &run.values,
        run.advantages,
        run.policy,
        error + found.slack,
    )?;
    if first.error_bound.min(last.error_bound) == f64::INFINITY && relative_error > UNSETTLED {
        return Err(SolveError::IllConditioned { relative_error });
    }
    Ok(if first.error_bound < last.error_bound {
        first
    } else {
        last
    })
}

impl Optimum {
    /// Adds the values to their advantages. `error` is that of the exact sums.
    fn new(
        model: &Decisions,
        values: &[f64],
        advantages: Vec<f64>,
        policy: Vec<u32>,
        error: f64,
    ) -> Result<Self, SolveError> {
        let mut q_values = advantages;
        for state in model.states() {
            q_values[model.pairs(state)]
                .iter_mut()
                .for_each(|q| *q += values[state]);
        }
        let largest = max_norm(&q_values);
        if !largest.is_finite() {
            return Err(SolveError::Overflow);
        }
        Ok(Self {
            q_values,
            policy,
            error_bound: (error + f64::EPSILON * largest) * ROUND_UP,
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
