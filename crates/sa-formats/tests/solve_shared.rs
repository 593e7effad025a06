//! The model files of `../shared`, against their reference values.

#[path = "../../sa-mdp/tests/solve_support/mod.rs"]
mod solve_support;

use std::path::PathBuf;

use sa_formats as read;
use sa_mdp::{
    Mdp,
    solve::{SolveError, termination_weights},
};
use solve_support::{assert_values, assert_within, largest, solved};

fn shared(name: &str) -> PathBuf {
    [env!("CARGO_MANIFEST_DIR"), "../../../shared", name]
        .iter()
        .collect()
}

fn file(name: &str) -> Mdp {
    read::model(&shared("data").join(name), &read::Options::default())
        .unwrap()
        .mdp
}

fn value_of(mdp: &Mdp, values: &[f64], id: &str) -> f64 {
    values[(0..mdp.state_count())
        .find(|&state| mdp.state_name(state) == id)
        .unwrap()]
}

#[test]
fn every_file_has_its_reference_values() {
    let reference = std::fs::read(shared("reference.json")).unwrap();
    let reference: serde_json::Value = serde_json::from_slice(&reference).unwrap();
    for (name, expected) in reference["optimal values at discount 0.9"]
        .as_object()
        .unwrap()
    {
        let mdp = file(name);
        let values = solved(&mdp, 0.9).values;
        // The reference has ten digits or more.
        let tolerance = 1e-9 * largest(&values);
        for (id, expected) in expected.as_object().unwrap() {
            assert_within(
                &[value_of(&mdp, &values, id)],
                &[expected.as_f64().unwrap()],
                tolerance,
            );
        }
    }
}

#[test]
fn pymdptoolbox_examples() {
    assert_values(
        &file("pymdptoolbox_forest.npz"),
        0.9,
        &[26.244, 29.484, 33.484],
    );
    let small = solved(&file("pymdptoolbox_small.npz"), 0.99);
    assert_within(&small.values, &[392.299_107, 386.160_714], 1e-6);
}

#[test]
fn gymnasium_at_discount_one_is_solved_but_has_no_weights() {
    // The taxi of state 0 picks up, and drops off for 20.
    let cases = [
        ("gym_cliffwalking.json", "36", -13.0),
        ("gym_taxi.json", "0", 19.0),
        ("gym_frozenlake4x4.json", "0", 14.0 / 17.0),
    ];
    for (name, id, expected) in cases {
        let mdp = file(name);
        let solution = solved(&mdp, 1.0);
        assert_within(
            &[value_of(&mdp, &solution.values, id)],
            &[expected],
            solution.error_bound,
        );
        let weights = termination_weights(&mdp.episodic());
        assert!(matches!(weights, Err(SolveError::CanAvoidEnd { .. })));
    }
}
