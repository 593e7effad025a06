//! Helpers shared by the solver's tests.
#![allow(dead_code)]

use sa_mdp::{
    Mdp, Transition,
    solve::{Solution, solve},
};

/// `(state, action, next, probability, reward)`.
pub type Row = (usize, usize, usize, f64, f64);

pub fn model(rows: impl IntoIterator<Item = Row>) -> Mdp {
    let transition = |(state, action, next, probability, reward)| Transition {
        state,
        action,
        next: Some(next),
        probability,
        reward,
    };
    Mdp::from_transitions(rows.into_iter().map(transition)).unwrap()
}

pub fn uniform_chain(mdp: &Mdp) -> Mdp {
    mdp.under_policy(&mdp.uniform_policy()).unwrap()
}

/// The largest finite magnitude.
pub fn largest(values: &[f64]) -> f64 {
    values
        .iter()
        .filter(|value| value.is_finite())
        .fold(0.0, |most, value| value.abs().max(most))
}

/// Solves a model, and checks that the bound meets the default tolerance.
#[track_caller]
pub fn solved(mdp: &Mdp, discount: f64) -> Solution {
    let solution = solve(mdp, discount).unwrap();
    let allowed = 1.1e-10 * largest(&solution.q_values) + 1e-290;
    assert!(
        solution.error_bound <= allowed,
        "{} > {allowed}",
        solution.error_bound
    );
    solution
}

/// Checks the first entries of `found`. Infinities must match.
#[track_caller]
pub fn assert_within(found: &[f64], expected: &[f64], tolerance: f64) {
    assert!(found.len() >= expected.len());
    for (index, (found, expected)) in found.iter().zip(expected).enumerate() {
        let close = found == expected || (found - expected).abs() <= tolerance;
        assert!(
            close,
            "entry {index}: {found} is not within {tolerance} of {expected}"
        );
    }
}

/// Checks the first values against exact ones, allowing only the solver's own bound.
#[track_caller]
pub fn assert_values(mdp: &Mdp, discount: f64, expected: &[f64]) -> Solution {
    let solution = solved(mdp, discount);
    assert_within(&solution.values, expected, solution.error_bound);
    solution
}
