//! Textbook chains for TD. Each has one action.

use ndarray::{Array2, array};

use super::{exit, fixed, names, step};
use crate::mdp::{Mdp, Model};

/// An even walk over states 1 to `states`, from the middle. The right exit pays 1.
pub(super) fn random_walk(states: usize, left_exit: f64) -> Model {
    let mdp = fixed((1..=states).flat_map(|state| {
        let left = if state == 1 { left_exit } else { 0.0 };
        let right = f64::from(state == states);
        [
            step(state, 0, state - 1, 0.5, left),
            step(state, 0, state + 1, 0.5, right),
        ]
    }));
    starting_at(states.div_ceil(2), mdp)
}

/// Boyan's chain from 12 down to 0. The features interpolate between states 12, 8, 4 and 0.
pub(super) fn boyan() -> Model {
    let descents = (2..=12).flat_map(|s| [1, 2].map(|down| step(s, 0, s - down, 0.5, -3.0)));
    let mdp = fixed(descents.chain([step(1, 0, 0, 1.0, -2.0)]));
    let hat = |(state, k): (usize, usize)| (1.0 - state.abs_diff(12 - 4 * k) as f64 / 4.0).max(0.0);
    Model {
        features: Some(Array2::from_shape_fn((13, 4), hat)),
        ..starting_at(12, mdp)
    }
}

/// Baird's seven states, which all move to the last, but are sampled evenly.
pub(super) fn baird() -> Model {
    let mdp = fixed((0..7).map(|state| step(state, 0, 6, 1.0, 0.0)));
    let mut features = Array2::zeros((7, 8));
    for state in 0..7 {
        let (own, shared) = if state < 6 { (2.0, 1.0) } else { (1.0, 2.0) };
        features[[state, state]] = own;
        features[[state, 7]] = shared;
    }
    sampled_evenly(mdp, features)
}

/// State 1 goes to 2, which stays with probability 0.99. The one feature is the state's number.
pub(super) fn divergent_td() -> Model {
    let mdp = fixed([
        step(0, 0, 1, 1.0, 0.0),
        step(1, 0, 1, 0.99, 0.0),
        exit(1, 0, 0.01, 0.0),
    ]);
    sampled_evenly(mdp, array![[1.0], [2.0]])
}

fn starting_at(start: usize, mdp: Mdp) -> Model {
    let start_states = (0..mdp.state_count())
        .map(|state| f64::from(state == start))
        .collect();
    Model {
        start_states: Some(start_states),
        ..mdp.into()
    }
}

/// Also names the states from 1, as the textbooks do.
fn sampled_evenly(mdp: Mdp, features: Array2<f64>) -> Model {
    let states = mdp.state_count();
    Model {
        features: Some(features),
        sampling: Some(vec![1.0 / states as f64; states]),
        ..Mdp {
            state_names: names(1..=states),
            ..mdp
        }
        .into()
    }
}
