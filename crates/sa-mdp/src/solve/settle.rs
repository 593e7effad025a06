//! Policy iteration until each state's residual is only its own rounding.
//!
//! One run is accurate relative to the largest value. But `V* − V` is the value of the model whose
//! rewards are the advantages. Once those that are mere rounding are set to 0, the large states
//! drop out of that model, and solving it corrects the small ones. Each pass so moves down the
//! scales by several digits.

use super::{
    SolveError,
    blocks::{fold_row, larger, max_norm},
    decisions::{Decisions, NONE},
    iterate::{PolicyIteration, Target},
    watch::Watch,
};

/// A pass aims to leave this share of the largest residual that counts.
const SHARE_LEFT: f64 = 1e-8;

/// Passes that may fail to halve that residual, before rounding is taken to have won.
const IDLE_PASSES: u32 = 4;

/// An action that loses more than this many residuals is out of the running. Capping its loss
/// prevents overflow.
const HOPELESS: f64 = 1e20;

/// Where the advantages are to come to rest.
#[derive(Clone, Copy)]
pub(super) enum Rest {
    /// The best is 0, give or take its allowance: the values are optimal.
    AtZero,
    /// All are below 0 by more than their rounding: the values are above the optimal ones.
    BelowZero,
}

/// Corrects `values` and `policy` until every state's residual is within its allowance: its own
/// rounding, plus `margin(state)`. At discount 1, `policy` must end, and still does afterwards.
///
/// Nothing is proved here. It may stop short, where rounding prevents all progress.
pub(super) fn settle(
    model: &Decisions,
    values: &mut [f64],
    policy: &mut Vec<u32>,
    rest: Rest,
    margin: impl Fn(usize) -> f64,
    watch: &mut Watch,
) -> Result<(), SolveError> {
    let mut least = f64::INFINITY;
    let mut idle_passes = 0;
    while idle_passes < IDLE_PASSES {
        let mut gains = gains_that_count(model, values, rest, &margin);
        let residual = largest_residual(model, &gains, policy);
        if residual == 0.0 {
            break;
        }
        if residual < least / 2.0 {
            least = residual;
        } else {
            idle_passes += 1;
        }
        for gain in &mut gains {
            *gain = larger(-HOPELESS, *gain / residual);
        }
        let corrections = model.with_rewards(gains);
        let mut run = PolicyIteration::from_policy(&corrections, policy.clone());
        run.run(Target::Absolute(SHARE_LEFT), watch)?;
        for (value, correction) in values.iter_mut().zip(&run.values) {
            *value += residual * correction;
        }
        *policy = run.policy;
        if !max_norm(values).is_finite() {
            return Err(SolveError::Overflow);
        }
    }
    Ok(())
}

/// By pair: how far its advantage is above where it is to rest, or 0 if within its allowance.
fn gains_that_count(
    model: &Decisions,
    values: &[f64],
    rest: Rest,
    margin: impl Fn(usize) -> f64,
) -> Vec<f64> {
    let gain = |(state, pair): (usize, usize)| {
        let here = values[state];
        let advantage = model.advantage(pair, here, values);
        let onward = fold_row(model.row(pair), 0.0, |sum, next, p| {
            sum + p * values[next].abs()
        });
        // No doubles can do better than to be the nearest to the true values.
        let graininess = f64::EPSILON * (here.abs() + onward);
        let allowance = advantage.slack + graininess + margin(state);
        let gain = match rest {
            Rest::AtZero => advantage.value,
            // One allowance for missing the target, one for rounding, and one to spare.
            Rest::BelowZero => advantage.value + 3.0 * allowance,
        };
        if gain.abs() <= allowance { 0.0 } else { gain }
    };
    model.all_pairs().map(gain).collect()
}

/// The most that any pair gains, or that the policy loses.
fn largest_residual(model: &Decisions, gains: &[f64], policy: &[u32]) -> f64 {
    let chosen = model.states().map(|state| policy[state]);
    let losses = chosen
        .filter(|&pair| pair != NONE)
        .map(|pair| -gains[pair as usize]);
    gains.iter().copied().chain(losses).fold(0.0, larger)
}
