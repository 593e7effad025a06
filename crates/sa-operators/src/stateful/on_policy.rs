//! The point that SARSA and Expected SARSA converge to.

use std::collections::BTreeMap;

use sa_core::norms::largest;

use super::{Target, actor::Actor};
use crate::{
    Mdp, OperatorError, Transition,
    solve::{solve_to, termination_weights},
};

/// Solves `Q(s, a) = E[r + γV(s')]`, where `V(s) = (1 − ε)·best Q(s, ·) + ε·Σ b(a|s) Q(s, a)`.
///
/// That `V` is the optimal value of the model in which the behaviour `b` overrules each action with
/// probability `ε`: there, action `a` is worth `(1 − ε)Q(s, a) + ε·Σ b(a'|s) Q(s, a')`.
pub(super) fn fixed_point(
    mdp: &Mdp,
    discount: f64,
    actor: &Actor,
) -> Result<Target, OperatorError> {
    let overruled = overruled(mdp, actor)?;
    let horizon = if discount == 1.0 {
        largest(termination_weights(&overruled).map_err(OperatorError::NoTermination)?)
    } else {
        (1.0 - discount).recip()
    };
    let solution = solve_to(&overruled, discount, 1e-12)?;
    let value = |state: usize| solution.values.get(state).copied().unwrap_or(0.0);
    let q_value = |pair| {
        let outcomes = mdp.outcomes(pair);
        outcomes
            .map(|o| o.probability * (o.reward + discount * value(o.next)))
            .sum()
    };
    let point: Vec<f64> = (0..mdp.pair_count()).map(q_value).collect();
    // Each number of that model is a sum over at most one state's outcomes.
    let terms = mdp
        .live_states()
        .map(|state| mdp.outcomes_from(state).count())
        .max();
    let size = largest(point.iter().copied()) + largest(mdp.rewards().iter().copied());
    let rounding = 2.0 * (terms.unwrap_or(0) + 4) as f64 * f64::EPSILON * size;
    Ok(Target {
        point,
        error: solution.error_bound + horizon * rounding,
    })
}

/// Every outcome of a pair pays that pair's mean reward, which leaves the values as they are.
fn overruled(mdp: &Mdp, actor: &Actor) -> Result<Mdp, OperatorError> {
    let add = |(shares, reward): &mut (BTreeMap<usize, f64>, f64), pair, weight: f64| {
        for outcome in mdp.outcomes(pair) {
            *shares.entry(outcome.next).or_default() += weight * outcome.probability;
            *reward += weight * outcome.probability * outcome.reward;
        }
    };
    let mut rows = Vec::new();
    for state in mdp.live_states() {
        let mut explored = (BTreeMap::new(), 0.0);
        for pair in mdp.pairs(state) {
            add(&mut explored, pair, actor.epsilon * actor.behaviour[pair]);
        }
        for (action, pair) in mdp.pairs(state).enumerate() {
            let mut mixed = explored.clone();
            add(&mut mixed, pair, 1.0 - actor.epsilon);
            rows.extend(mixed.0.into_iter().map(|(next, probability)| Transition {
                state,
                action,
                next: (next != mdp.end()).then_some(next),
                probability: probability.min(1.0),
                reward: mixed.1,
            }));
        }
    }
    let states = (0..mdp.state_count()).map(|state| mdp.state_name(state).into());
    let overruled = Mdp::from_transitions(rows)?.with_names(states.collect(), Vec::new());
    Ok(overruled.with_objective(mdp.objective()))
}
