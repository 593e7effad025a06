//! Bounds on the expected time from any state to an anchor.

use super::classes::by_state;
use crate::solve::{
    blocks::max_norm,
    decisions::{Decisions, NONE},
    linear::Evaluator,
};
use itertools::Itertools;

/// An anchor is the likeliest state after this many steps from an even start: a few at first, and if that state
/// proves to be rare, many more.
const STEPS_TO_ANCHOR: [usize; 2] = [2, 24];

/// A state that every other leads to, and a bound on the time that this takes, if sweeps find them quickly.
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
        let chain = evaluator.follow(policy);
        for _ in 0..steps {
            weights = chain.carry(&weights);
        }
        let anchor = weights.iter().position_min_by(|a, b| b.total_cmp(a))?;
        let cost = |state: usize, _| -f64::from(state == anchor);
        // The anchor's share is seldom below the average one.
        let accuracy = 0.2 / model.end() as f64;
        let u = evaluator.relative(policy, cost, accuracy)?.values;
        let times: Vec<_> = u.iter().map(|entry| entry - u[anchor]).collect();
        let time = proved(model, policy, &times, |state| state == anchor);
        if time.is_finite() {
            return Some((anchor, time));
        }
    }
    None
}

/// If `times` is 0 at the anchors and falls by `m > 0` a step elsewhere, `times/m` is a bound.
pub(super) fn proved(
    model: &Decisions,
    policy: &[u32],
    times: &[f64],
    is_anchor: impl Fn(usize) -> bool,
) -> f64 {
    let drifts = by_state(model, policy, |state, pair| {
        model.drift(pair, times[state], times)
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
