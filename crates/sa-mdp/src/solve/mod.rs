//! Exact solvers: optimal values or gains with a true bound on their error, the longest expected time to
//! the end, and the linear systems and the long-run distribution of a chain.
//!
//! Every result has the same bits on any number of threads and any instruction set.

mod afterstates;
mod average;
mod blocks;
mod bound;
mod decisions;
mod distribution;
mod end_components;
mod error;
mod horizon;
mod improve;
mod iterate;
mod leap;
mod linear;
mod own_scale;
mod pace;
mod polish;
mod settle;
mod solution;
mod steer;
mod total;
mod watch;

pub use average::{
    AverageSolution, PoissonEquation, solve_average, solve_average_by_pairs, solve_average_with,
};
pub use distribution::visiting_distribution;
pub use error::{SolveError, StateList};
pub use horizon::{HorizonSolution, solve_horizon};
pub use linear::Chain;
pub use solution::Solution;
pub use watch::SolveProgress;

use std::ops::ControlFlow;

use crate::{Criterion, Mdp};
use afterstates::Afterstates;
use decisions::{Decisions, NONE};
use end_components::EndComponents;
use watch::{Watch, carry_on};

/// The error that [`solve`] aims for, as a share of the largest value. No state is left with more
/// than a thousand times this share of its own scale, where double precision can prove that.
pub const DEFAULT_TOLERANCE: f64 = 1e-10;

/// Solves a model to [`DEFAULT_TOLERANCE`].
///
/// At discount 1 a value is the best expected total. Staying for ever where there are no rewards
/// is allowed and worth 0, and a total that grows without limit is `inf` or `-inf`.
///
/// ```
/// use sa_mdp::{Mdp, Transition, solve::solve};
///
/// let stay = Transition { state: 0, action: 0, next: Some(0), probability: 1.0, reward: 1.0 };
/// let solution = solve(&Mdp::from_transitions([stay])?, 0.999)?;
/// assert!((solution.values[0] - 1000.0).abs() <= solution.error_bound);
/// assert!(solution.error_bound <= 1e-7);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// # Errors
///
/// If the discount is outside `[0, 1]`, the values overflow, or at discount 1 some total has no
/// limit or episodes are too long for double precision.
pub fn solve(mdp: &Mdp, discount: f64) -> Result<Solution, SolveError> {
    solve_to(mdp, discount, DEFAULT_TOLERANCE)
}

/// As [`solve`], aiming for an error of `relative_tolerance` times the largest finite value.
///
/// A tolerance of 0 asks for all that the arithmetic can give.
///
/// # Errors
///
/// As [`solve`], and if the tolerance is negative or not finite.
pub fn solve_to(mdp: &Mdp, discount: f64, relative_tolerance: f64) -> Result<Solution, SolveError> {
    solve_with(
        mdp,
        Criterion::from_discount(discount)?,
        relative_tolerance,
        carry_on,
    )
}

/// As [`solve_to`], calling `progress` on this thread after each round of policy iteration.
///
/// For [`Criterion::Average`] it gives the bias, whatever the tolerance; [`solve_average_with`]
/// gives the gain too.
///
/// ```
/// use std::ops::ControlFlow;
/// use sa_mdp::{Criterion, problems, solve::{SolveError, solve_with}};
///
/// let stopped = solve_with(&problems::frozen_lake(), Criterion::Total, 1e-10, |progress| {
///     if progress.rounds < 2 { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
/// });
/// assert_eq!(stopped, Err(SolveError::Cancelled));
/// ```
///
/// # Errors
///
/// As [`solve_to`], and [`SolveError::Cancelled`] if `progress` breaks.
pub fn solve_with(
    mdp: &Mdp,
    criterion: Criterion,
    relative_tolerance: f64,
    mut progress: impl FnMut(SolveProgress) -> ControlFlow<()>,
) -> Result<Solution, SolveError> {
    let watch = &mut Watch::new(&mut progress);
    if let Criterion::Discounted(discount) = criterion
        && !(0.0..1.0).contains(&discount)
    {
        return Err(SolveError::BadDiscount { discount });
    }
    if !(0.0..f64::INFINITY).contains(&relative_tolerance) {
        return Err(SolveError::BadTolerance {
            tolerance: relative_tolerance,
        });
    }
    if criterion == Criterion::Average {
        return Ok(average::optimise(mdp, Afterstates::find, watch)?.bias);
    }
    let model = Decisions::new(mdp, criterion);
    let optimum = if model.is_discounted() {
        bound::optimise(&model, relative_tolerance, watch)
    } else {
        total::optimise(mdp, &model, relative_tolerance, watch)
    };
    // An attempt that was cancelled may have passed for one that failed.
    watch.check()?;
    let optimum = optimum?;
    // Adding 0 turns −0 into 0.
    let signed = |value: f64| mdp.objective().sign() * value + 0.0;
    Ok(Solution {
        values: model
            .states()
            .map(|state| optimum.value(&model, state).map_or(0.0, signed))
            .collect(),
        q_values: optimum.q_values.into_iter().map(signed).collect(),
        policy: optimum
            .policy
            .iter()
            .map(|&pair| (pair != NONE).then_some(pair as _))
            .collect(),
        error_bound: optimum.error_bound,
        own_errors: optimum.own_errors,
    })
}

/// The states that some policy can keep visiting for ever, in rising order.
pub fn lingering_states(mdp: &Mdp) -> Vec<usize> {
    lingering(&Decisions::new(mdp, Criterion::Total))
}

fn lingering(model: &Decisions) -> Vec<usize> {
    let traps = EndComponents::among(model, |_| true);
    let is_trapped = |&state: &usize| traps.of_state[state] != NONE;
    model.states().filter(is_trapped).collect()
}

/// The longest expected number of steps to the end, by pair: `w(s, a) = 1 + Σ p(s'|s, a) W(s')`,
/// where `W(s)` is the largest `w(s, a)`, and 0 at the end.
///
/// Pass [`Mdp::episodic`] if states that only loop at reward 0 are to count as the end.
///
/// # Errors
///
/// [`SolveError::CanAvoidEnd`] if some policy can go on for ever, and
/// [`SolveError::IllConditioned`] if the times are too long to find to six digits.
pub fn termination_weights(mdp: &Mdp) -> Result<Vec<f64>, SolveError> {
    let model = Decisions::new(mdp, Criterion::Total);
    let states = lingering(&model);
    if !states.is_empty() {
        return Err(SolveError::CanAvoidEnd {
            states: StateList::new(mdp, states),
        });
    }
    let steps = model.with_rewards(vec![1.0; model.pair_count()]);
    let times = bound::optimise(&steps, DEFAULT_TOLERANCE, &mut Watch::new(&mut carry_on))?;
    let relative_error = times.error_bound / blocks::max_norm(&times.q_values).max(1.0);
    if relative_error > 1e-6 {
        return Err(SolveError::IllConditioned { relative_error });
    }
    Ok(times
        .q_values
        .into_iter()
        .map(|time| time.max(1.0))
        .collect())
}
