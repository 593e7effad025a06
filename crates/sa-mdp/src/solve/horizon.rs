//! A finite horizon, by backward induction.

use std::ops::ControlFlow;

use rayon::prelude::*;

use super::{Solution, SolveError, SolveProgress};
use crate::{Criterion, MAX_SIZE, Mdp};

/// A thread takes at least this many pairs or states.
const PER_THREAD: usize = 4_096;

/// The answer with a whole horizon to go, and the choices at every step.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct HorizonSolution {
    /// The values, Q-values and choices of the first step.
    pub first: Solution,
    /// By step and then state: the best pair, or `None` at the end. It is empty if a policy was given.
    pub schedule: Vec<Vec<Option<u32>>>,
}

/// The best expected total of the first `horizon` rewards, or that of a `policy`.
///
/// `policy(step)` gives each pair's probability within its state, at a step counted from 0. Of actions that tie to
/// within rounding, the first is chosen. `watch` hears of each step, and may stop the work.
///
/// # Errors
///
/// If the discount is outside `[0, 1]`, the choices of all the steps would be too many to hold, or `watch` breaks.
///
/// # Panics
///
/// If the policy has fewer probabilities than there are pairs.
pub fn solve_horizon<'a>(
    mdp: &Mdp,
    discount: f64,
    horizon: u32,
    policy: Option<&dyn Fn(usize) -> &'a [f64]>,
    watch: &dyn Fn(SolveProgress) -> ControlFlow<()>,
) -> Result<HorizonSolution, SolveError> {
    Criterion::from_discount(discount)?;
    let most = MAX_SIZE / mdp.state_count().max(1);
    if policy.is_none() && horizon as usize > most {
        return Err(SolveError::HorizonTooLong { horizon, most });
    }
    let sign = mdp.objective().sign();
    let longest = (0..mdp.pair_count()).map(|pair| mdp.outcomes(pair).len());
    let widest = (0..mdp.state_count()).map(|state| mdp.pairs(state).len());
    // Each sum of `n` terms is rounded by at most `n` units, and so are the probabilities that it was stored with.
    let terms = 4 + longest.max().unwrap_or(0) + widest.max().unwrap_or(0);
    let rounding = 2.0 * terms as f64 * f64::EPSILON;
    let largest = |numbers: &[f64]| numbers.iter().fold(0.0, |most: f64, x| most.max(x.abs()));
    let largest_reward = largest(mdp.rewards());

    let mut values = vec![0.0; mdp.state_count()];
    let mut q_values = vec![0.0; mdp.pair_count()];
    let mut schedule = Vec::new();
    let mut error = 0.0;
    for (rounds, step) in (0..horizon as usize).rev().enumerate() {
        let progress = SolveProgress {
            rounds: rounds as u64,
            switches: 0,
        };
        if watch(progress).is_break() {
            return Err(SolveError::Cancelled);
        }
        error = discount * error + rounding * (largest_reward + largest(&values));
        let q_value = |pair| {
            let later = |next: usize| values.get(next).unwrap_or(&0.0);
            let targets = mdp.outcomes(pair);
            targets.fold(0.0, |sum, it| {
                sum + it.probability * (it.reward + discount * later(it.next))
            })
        };
        let pairs = (0..mdp.pair_count()).into_par_iter();
        pairs
            .with_min_len(PER_THREAD)
            .map(q_value)
            .collect_into_vec(&mut q_values);

        let states = (0..mdp.state_count())
            .into_par_iter()
            .with_min_len(PER_THREAD);
        if let Some(shares) = policy.map(|policy| policy(step)) {
            let mean = |state| {
                mdp.pairs(state)
                    .fold(0.0, |sum, q| sum + shares[q] * q_values[q])
            };
            states.map(mean).collect_into_vec(&mut values);
            continue;
        }
        let best = |state| {
            let best = mdp
                .pairs(state)
                .map(|pair| sign * q_values[pair])
                .reduce(f64::max);
            let best = best.unwrap_or(0.0);
            let ties = |&pair: &usize| sign * q_values[pair] >= best - rounding * best.abs();
            (
                sign * best + 0.0,
                mdp.pairs(state).find(ties).map(|pair| pair as u32),
            )
        };
        let mut choices = Vec::new();
        states.map(best).unzip_into_vecs(&mut values, &mut choices);
        schedule.push(choices);
    }
    schedule.reverse();
    let choice = |state: usize| Some(schedule.first()?[state]? as usize);
    let choices = (0..mdp.state_count()).map(choice).collect();
    Ok(HorizonSolution {
        first: Solution::new(values, q_values, choices, error),
        schedule,
    })
}
