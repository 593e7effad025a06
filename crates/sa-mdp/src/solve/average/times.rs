//! Bounds on the expected time from any state to an anchor.

use super::classes::by_state;
use crate::Criterion;
use crate::solve::{
    blocks::max_norm,
    decisions::{Decisions, NONE},
    distribution::SCOUTING_DISCOUNT,
    linear::Evaluator,
};
use itertools::Itertools;

/// An anchor is the likeliest state after this many steps from an even start: a few at first, and if that state
/// proves to be rare, many more.
const STEPS_TO_ANCHOR: [usize; 2] = [2, 24];

/// A state that every other leads to, and a bound on the time that this takes, if they can be found quickly.
///
/// With a cost of 1 at the anchor, `u − Pu` is the anchor's share of the time everywhere else.
pub(super) fn by_sweeps(
    model: &Decisions,
    policy: &[u32],
    evaluator: &mut Evaluator,
) -> Option<(usize, f64)> {
    if evaluator.follow(policy).may_end() || policy.iter().all(|&pair| pair == NONE) {
        return None;
    }
    let mut weights = vec![1.0; model.end() + 1];
    for steps in STEPS_TO_ANCHOR {
        weights = evaluator.carry(policy, weights, steps);
        let anchor = heaviest(&weights)?;
        let u = evaluator.relative(policy, cost_at(anchor), accuracy(model))?;
        if let Some(time) = time_from(model, policy, anchor, u.values) {
            return Some((anchor, time));
        }
        if model.afterstates.is_some() {
            return by_factors(model, policy, evaluator);
        }
    }
    None
}

/// The same from one elimination at a discount just below 1, which gives both a common state and its `u`. For the small
/// chain of some afterstates, that is cheaper than the sweeps that cross it.
fn by_factors(model: &Decisions, policy: &[u32], evaluator: &Evaluator) -> Option<(usize, f64)> {
    let mut evaluator = evaluator.factoring(Criterion::Discounted(SCOUTING_DISCOUNT));
    let (visits, _) = evaluator.visits(policy, &vec![1.0; model.end() + 1], 0.01);
    let anchor = heaviest(&visits)?;
    let u = evaluator.correction(policy, cost_at(anchor), accuracy(model));
    Some((anchor, time_from(model, policy, anchor, u)?))
}

fn heaviest(weights: &[f64]) -> Option<usize> {
    weights.iter().position_min_by(|a, b| b.total_cmp(a))
}

fn cost_at(anchor: usize) -> impl Fn(usize, usize) -> f64 {
    move |state, _| -f64::from(state == anchor)
}

/// The anchor's share is seldom below the average one.
fn accuracy(model: &Decisions) -> f64 {
    0.2 / model.end() as f64
}

/// The finite bound that `u` proves, if it does.
fn time_from(model: &Decisions, policy: &[u32], anchor: usize, u: &[f64]) -> Option<f64> {
    let time = |(entry, &pair)| if pair == NONE { 0.0 } else { entry - u[anchor] };
    let times: Vec<_> = u.iter().zip(policy).map(time).chain([0.0]).collect();
    Some(proved(model, policy, &times, |state| state == anchor)).filter(|time| time.is_finite())
}

/// If `times` is 0 at the anchors and falls by `m > 0` a step elsewhere, `times/m` is a bound.
pub(super) fn proved(
    model: &Decisions,
    policy: &[u32],
    times: &[f64],
    is_anchor: impl Fn(usize) -> bool,
) -> f64 {
    let drifts = by_state(model, policy, times, |state, pair, times| {
        times.drift(state, pair)
    });
    let mut least_fall = f64::INFINITY;
    for state in model.states() {
        if policy[state] != NONE && !is_anchor(state) {
            least_fall = least_fall.min(-drifts[state].value - drifts[state].slack);
        }
    }
    let longest = max_norm(times);
    if least_fall > 0.0 && longest.is_finite() {
        longest / least_fall
    } else {
        f64::INFINITY
    }
}
