//! Problems made to strain the bounds and the certificate.

use super::{ProblemError, exit, fixed, names, require, require_probability, require_room, step};
use crate::mdp::Mdp;

/// One state, whose actions all pay ±1 evenly and return to it. `Q* = 0`.
///
/// The maximum over actions turns noise into bias, so the error comes near the envelopes.
///
/// # Errors
///
/// If an argument is out of range, or the model would be past the size limit.
pub fn witness(actions: usize) -> Result<Mdp, ProblemError> {
    require("actions", actions, 1.., "at least 1")?;
    require_room(&[actions, 2])?;
    let rows = (0..actions).flat_map(|action| [-1.0, 1.0].map(|r| step(0, action, 0, 0.5, r)));
    Ok(Mdp::from_transitions(rows)?)
}

/// A rare long detour, without rewards.
///
/// `A` goes to `B` with probability 0.01, `B` stays with 0.99, and otherwise both end. The expected
/// times to the end are 2 and 100.
pub fn detour() -> Mdp {
    let rows = [(0, 0.01, 0.99), (1, 0.99, 0.01)]
        .map(|(state, on, off)| [step(state, 0, 1, on, 0.0), exit(state, 0, off, 0.0)]);
    Mdp {
        state_names: names(["A", "B"]),
        ..fixed(rows.concat())
    }
}

/// One state and one action, which pays 0 or 1 evenly and returns.
pub fn coin() -> Mdp {
    fixed([0.0, 1.0].map(|reward| step(0, 0, 0, 0.5, reward)))
}

/// One state that pays `reward` with the given probability, and otherwise 0.
pub(super) fn rare_reward(probability: f64, reward: f64) -> Result<Mdp, ProblemError> {
    require_probability("probability", probability)?;
    let rows = [
        step(0, 0, 0, 1.0 - probability, 0.0),
        step(0, 0, 0, probability, reward),
    ];
    Ok(Mdp::from_transitions(rows)?)
}

/// One state that pays 1 a step, and ends with the given probability.
pub(super) fn rare_termination(probability: f64) -> Result<Mdp, ProblemError> {
    require_probability("probability", probability)?;
    let rows = [
        step(0, 0, 0, 1.0 - probability, 1.0),
        exit(0, 0, probability, 1.0),
    ];
    Ok(Mdp::from_transitions(rows)?)
}

/// A ring in which action `a` stays and pays `1 − d`, or moves `a + 1` ahead and pays `1 + d`,
/// evenly, with `d = (a + 1)/actions`. Every Q-value is `1/(1 − γ)`.
pub(super) fn tied_actions(states: usize, actions: usize) -> Result<Mdp, ProblemError> {
    require("states", states, 1.., "at least 1")?;
    require("actions", actions, 1.., "at least 1")?;
    require_room(&[states, actions, 2])?;
    let rows = ndarray::indices((states, actions))
        .into_iter()
        .flat_map(|(state, action)| {
            let spread = (action + 1) as f64 / actions as f64;
            let ahead = (state + action + 1) % states;
            [
                step(state, action, state, 0.5, 1.0 - spread),
                step(state, action, ahead, 0.5, 1.0 + spread),
            ]
        });
    Ok(Mdp::from_transitions(rows)?)
}
