//! The weights `w ≥ 1 + γPW` in which the Bellman operator contracts: the longest expected times.

use sa_core::norms::largest;

use super::paths::Paths;
use crate::{
    Criterion, Mdp, OperatorError, Transition,
    solve::{SolveError, solve, termination_weights},
};

/// Times above this share of `1/(1 − γ)` gain too little to be worth a second norm.
const WORTHWHILE_SHARE: f64 = 0.9;

/// `W(s) = max_a w(s, a)`, with 0 for the end.
pub(super) fn state_weights(mdp: &Mdp, by_pair: &[f64]) -> Vec<f64> {
    (0..mdp.state_count())
        .map(|state| largest(by_pair[mdp.pairs(state)].iter().copied()))
        .chain([0.0])
        .collect()
}

/// Scales computed times up by a hair, so that `w ≥ 1 + γPW` in spite of rounding wherever `w` is not 0.
fn made_safe(mdp: &Mdp, discount: f64, mut times: Vec<f64>) -> Result<Vec<f64>, OperatorError> {
    let by_state = state_weights(mdp, &times);
    let margin = |pair: usize| {
        let outcomes = mdp.outcomes(pair);
        let rounding = f64::EPSILON * (outcomes.len() + 2) as f64 * times[pair];
        times[pair]
            - discount
                * outcomes
                    .map(|o| o.probability * by_state[o.next])
                    .sum::<f64>()
            - rounding
    };
    let least = (0..mdp.pair_count())
        .filter(|&pair| times[pair] != 0.0)
        .map(margin)
        .fold(1.0, f64::min);
    if least < 0.5 {
        return Err(OperatorError::NotContracting {
            factor: 1.0 - largest(times).recip(),
        });
    }
    for time in &mut times {
        *time /= least;
    }
    Ok(times)
}

/// By pair: the times to the end, at discount 1.
pub(super) fn to_end(mdp: &Mdp) -> Result<Vec<f64>, OperatorError> {
    let times = termination_weights(mdp).map_err(|error| match error {
        SolveError::CanAvoidEnd { .. } => OperatorError::NoTermination(error),
        error => error.into(),
    })?;
    made_safe(mdp, 1.0, times)
}

/// By pair: the discounted times to a spent state, which are 0 there. Nothing if they say no more than
/// the criterion's own norm does, or cannot be found.
pub(super) fn to_spent(mdp: &Mdp, criterion: Criterion, paths: &Paths) -> Option<Vec<f64>> {
    let live_states = || (0..mdp.state_count()).filter(|&state| !paths.spent[state]);
    let live_pairs = || live_states().flat_map(|state| mdp.pairs(state));
    let may_gain = match criterion {
        Criterion::Discounted(_) => paths.always_end(),
        Criterion::Total => live_pairs().count() < mdp.pair_count(),
        Criterion::Average => false,
    };
    if !may_gain {
        return None;
    }
    let mut steps = Vec::new();
    for state in live_states() {
        for (action, pair) in mdp.pairs(state).enumerate() {
            steps.extend(mdp.outcomes(pair).map(|outcome| Transition {
                state,
                action,
                next: (!paths.spent[outcome.next]).then_some(outcome.next),
                probability: outcome.probability,
                reward: 1.0,
            }));
        }
    }
    let steps = Mdp::from_transitions(steps).ok()?;
    let (found, longest) = match criterion {
        Criterion::Discounted(discount) => (
            solve(&steps, discount).ok()?.q_values,
            WORTHWHILE_SHARE / (1.0 - discount),
        ),
        Criterion::Total | Criterion::Average => (termination_weights(&steps).ok()?, f64::MAX),
    };
    let mut times = vec![0.0; mdp.pair_count()];
    for (pair, time) in live_pairs().zip(found) {
        times[pair] = time.max(1.0);
    }
    let times = made_safe(mdp, criterion.discount(), times).ok()?;
    (1.0..=longest)
        .contains(&largest(times.iter().copied()))
        .then_some(times)
}
