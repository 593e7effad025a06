//! Textbook control problems on chains.

use super::{ProblemError, names, require, require_probability, require_room, step};
use crate::mdp::{Mdp, Objective};

/// RiverSwim, which customarily has 6 states.
///
/// Swimming `down` is sure, and pays 5 at the bottom. Swimming `up` advances with probability 0.3
/// and slips back with 0.1. At the top it stays and pays 10,000 with 0.3, and otherwise slips back.
///
/// # Errors
///
/// If an argument is out of range, or the model would be past the size limit.
pub fn river_swim(states: usize) -> Result<Mdp, ProblemError> {
    require("states", states, 2.., "at least 2")?;
    require_room(&[states, 4])?;
    let top = states - 1;
    let bottom = [
        step(0, 0, 0, 1.0, 5.0),
        step(0, 1, 0, 0.7, 0.0),
        step(0, 1, 1, 0.3, 0.0),
    ];
    let middle = (1..top).flat_map(|s| {
        [
            (0, s - 1, 1.0),
            (1, s, 0.6),
            (1, s + 1, 0.3),
            (1, s - 1, 0.1),
        ]
        .map(|(action, next, probability)| step(s, action, next, probability, 0.0))
    });
    let source = [
        step(top, 0, top - 1, 1.0, 0.0),
        step(top, 1, top, 0.3, 10_000.0),
        step(top, 1, top - 1, 0.7, 0.0),
    ];
    let mdp = Mdp::from_transitions(bottom.into_iter().chain(middle).chain(source))?;
    Ok(Mdp {
        action_names: names(["down", "up"]),
        ..mdp
    })
}

/// Forest management, customarily with 3 states and `fire = 0.1`. The state is the forest's age.
///
/// To `wait` ages it, unless a fire takes it back to 0, and pays 4 at the oldest age. To `cut` takes
/// it back to 0, and pays 0 at age 0, 2 at the oldest age, and 1 between.
///
/// # Errors
///
/// If an argument is out of range, or the model would be past the size limit.
pub fn forest(states: usize, fire: f64) -> Result<Mdp, ProblemError> {
    require("states", states, 2.., "at least 2")?;
    require_probability("fire", fire)?;
    require_room(&[states, 3])?;
    let oldest = states - 1;
    let mdp = Mdp::from_transitions((0..states).flat_map(|age| {
        let (wait, cut) = if age == oldest {
            (4.0, 2.0)
        } else {
            (0.0, f64::from(age > 0))
        };
        [
            step(age, 0, 0, fire, wait),
            step(age, 0, oldest.min(age + 1), 1.0 - fire, wait),
            step(age, 1, 0, 1.0, cut),
        ]
    }))?;
    Ok(Mdp {
        action_names: names(["wait", "cut"]),
        ..mdp
    })
}

/// Bertsekas's spider and fly, at a cost of 1 a step. The state is their distance, and 0 is the end.
///
/// Distance `i ≥ 2` goes to `i`, `i − 1`, `i − 2` with probabilities `p`, `1 − 2p`, `p`. At 1, to
/// `move` captures with `1 − 2p` and otherwise stays; to `wait` goes to 2, 1, 0 with `p`, `1 − 2p`, `p`.
///
/// # Errors
///
/// If an argument is out of range, or the model would be past the size limit.
pub fn spider_and_fly(p: f64, distance: usize) -> Result<Mdp, ProblemError> {
    require("p", p, 0.0..=0.5, "from 0 to 0.5")?;
    require("distance", distance, 2.., "at least 2")?;
    require_room(&[distance, 3])?;
    let still = 1.0 - 2.0 * p;
    let spread = |state, action, furthest: usize| {
        [(0, p), (1, still), (2, p)].map(|(gain, p)| step(state, action, furthest - gain, p, 1.0))
    };
    let pounce = [step(1, 0, 1, 2.0 * p, 1.0), step(1, 0, 0, still, 1.0)];
    let chase = (2..=distance).flat_map(|state| spread(state, 0, state));
    let mdp = Mdp::from_transitions(pounce.into_iter().chain(spread(1, 1, 2)).chain(chase))?;
    Ok(Mdp {
        action_names: names(["move", "wait"]),
        objective: Objective::Costs,
        ..mdp
    })
}

/// Wainwright's hard MDP for a discount `γ` in `[1/4, 1)`. Its states are named 1 to 5.
///
/// State 1's two actions lead to 2 and 3. These pay 1 and stay with probability `(4γ − 1)/(3γ)`, or
/// else fall into the absorbing states 4 and 5. So `Q* = 3/(4(1 − γ))` at 2 and 3.
///
/// # Errors
///
/// If the discount is below 0.25, or not below 1.
pub fn wainwright(discount: f64) -> Result<Mdp, ProblemError> {
    let expected = "at least 0.25 and below 1 for Wainwright's problem";
    require("discount", discount, 0.25..1.0, expected)?;
    let stay = (4.0 * discount - 1.0) / (3.0 * discount);
    let mut rows = vec![];
    for action in 0..2 {
        rows.push(step(0, action, 1 + action, 1.0, 0.0));
        for (state, sink) in [(1, 3), (2, 4)] {
            rows.push(step(state, action, state, stay, 1.0));
            rows.push(step(state, action, sink, 1.0 - stay, 1.0));
            rows.push(step(sink, action, sink, 1.0, 0.0));
        }
    }
    let mdp = Mdp::from_transitions(rows)?;
    Ok(Mdp {
        state_names: names(1..=5),
        action_names: names(["left", "right"]),
        ..mdp
    })
}
