//! The built-in problems against published and closed-form answers.

mod mdp_support;

use mdp_support::{assert_close, assert_refused, values};
use ndarray::{Array1, Array2, array};
use proptest::{prelude::*, test_runner::RngSeed};
use sa_mdp::problems::{self, ProblemError, by_name};

fn optimal(spec: &str, discount: Option<f64>) -> Vec<f64> {
    let model = by_name(spec, discount).unwrap();
    values(&model.mdp, model.discount.unwrap())
}

fn uniform(spec: &str) -> Vec<f64> {
    let model = by_name(spec, None).unwrap();
    values(
        &model.mdp.under_policy(&model.mdp.uniform_policy()).unwrap(),
        model.discount.unwrap(),
    )
}

#[test]
fn every_problem_builds_and_is_documented() {
    let page = std::fs::read_to_string(concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/../../docs/problems.md"
    ));
    let page = page.unwrap();
    for entry in problems::catalogue() {
        let model = by_name(entry.name, None).unwrap();
        assert_eq!(
            by_name(&entry.name.to_uppercase().replace('-', "_"), None),
            Ok(model.clone())
        );
        let states = model.mdp.state_count();
        assert!(
            model
                .features
                .is_none_or(|features| features.nrows() == states)
        );
        for shares in [model.sampling, model.start_states].into_iter().flatten() {
            assert_eq!(shares.len(), states);
            assert_close(&[shares.iter().sum()], &[1.0], 1e-12);
        }
        let spec = format!("`{}:{}`", entry.name, entry.parameters).replace(":`", "`");
        assert!(
            page.contains(&format!("| {spec} | {} |", entry.discount)),
            "{spec}"
        );
    }
}

#[test]
fn random_walks() {
    let sixths: Vec<_> = (1..=5).map(|i| f64::from(i) / 6.0).collect();
    assert_close(&optimal("random-walk-5", None)[1..6], &sixths, 1e-10);
    let tenths: Vec<_> = (1..=19).map(|i| f64::from(i - 10) / 10.0).collect();
    assert_close(&optimal("random-walk-19", None)[1..20], &tenths, 1e-10);
}

#[test]
fn grids() {
    assert_close(&uniform("grid-4x4")[..4], &[0.0, -14.0, -20.0, -22.0], 1e-9);
    assert_close(&uniform("grid-5x5")[..5], &[3.3, 8.8, 4.4, 5.3, 1.5], 0.05);
    assert_close(
        &optimal("grid-5x5", None)[..5],
        &[22.0, 24.4, 22.0, 19.4, 17.5],
        0.05,
    );
}

#[test]
fn frozen_lakes() {
    assert_close(
        &optimal("FrozenLake", Some(1.0))[..1],
        &[14.0 / 17.0],
        1e-10,
    );
    // The shortest safe paths take 6 and 14 moves, and the last one pays.
    assert_close(
        &optimal("frozen-lake-no-slip", None)[..1],
        &[0.9_f64.powi(5)],
        1e-12,
    );
    assert_close(
        &optimal("frozen-lake-8x8-no-slip", None)[..1],
        &[0.9_f64.powi(13)],
        1e-12,
    );
    assert_eq!(problems::frozen_lake_8x8().pair_count(), 4 * (64 - 10 - 1));
}

#[test]
fn boyans_features_fit_its_values() {
    let features = by_name("boyan", None).unwrap().features.unwrap();
    let fitted = features.dot(&array![-24.0, -16.0, -8.0, 0.0]);
    assert_close(&optimal("boyan", None), &fitted.to_vec(), 1e-12);
}

/// `A = Φᵀ diag(μ) (I − γP) Φ`, which has an eigenvalue of negative real part if its trace is negative.
fn td_matrix(spec: &str) -> Array2<f64> {
    let model = by_name(spec, None).unwrap();
    let (mdp, phi, mu) = (model.mdp, model.features.unwrap(), model.sampling.unwrap());
    let mut difference = phi.clone();
    for state in 0..mdp.state_count() {
        for o in mdp.outcomes(state).filter(|o| o.next != mdp.end()) {
            let share = model.discount.unwrap() * o.probability;
            difference
                .row_mut(state)
                .scaled_add(-share, &phi.row(o.next));
        }
    }
    (&phi.t() * &Array1::from(mu)).dot(&difference)
}

#[test]
fn the_counterexamples_diverge() {
    let expected = 0.5 * (1.0 - 0.99 * 2.0) + 0.5 * 4.0 * (1.0 - 0.99 * 0.99);
    assert_close(&[td_matrix("divergent-td")[[0, 0]]], &[expected], 1e-12);
    let (a, mut weights) = (
        td_matrix("baird"),
        array![1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 10.0, 1.0],
    );
    for _ in 0..10_000 {
        weights = &weights - 0.01 * a.dot(&weights);
    }
    assert!(weights.dot(&weights) > 1e12);
}

#[test]
fn chains() {
    assert_close(
        &optimal("spider-and-fly", None)[1..4],
        &[2.0, 2.6667, 3.7778],
        5e-5,
    );
    assert_close(
        &optimal("spider-and-fly:0.4", None)[1..4],
        &[2.5, 2.5, 4.1667],
        5e-5,
    );
    assert_close(&optimal("forest", None), &[26.244, 29.484, 33.484], 1e-9);
    assert_close(
        &optimal("forest", Some(0.96)),
        &[74.6496, 78.1056, 82.1056],
        1e-9,
    );
    assert_close(
        &optimal("river-swim", Some(0.0)),
        &[5.0, 0.0, 0.0, 0.0, 0.0, 3000.0],
        1e-9,
    );
    for gamma in [0.25, 0.6, 0.9, 0.99] {
        let paid = 0.75 / (1.0 - gamma);
        assert_close(
            &optimal("wainwright", Some(gamma)),
            &[gamma * paid, paid, paid, 0.0, 0.0],
            1e-9,
        );
    }
}

#[test]
fn synthetic_problems() {
    assert_eq!(by_name("witness:1e3", None).unwrap().mdp.pair_count(), 1000);
    assert_close(&optimal("witness", None), &[0.0], 0.0);
    assert_close(&optimal("coin", None), &[5.0], 1e-10);
    assert_close(&optimal("rare-reward", None), &[10.0], 1e-10);
    assert_close(
        &optimal("rare-termination", None),
        &[1.0 / (1.0 - 0.9 * 0.999)],
        1e-10,
    );
    assert_close(&optimal("tied-actions", None), &[10.0; 5], 1e-10);
    assert_close(&uniform("tied-actions"), &[10.0; 5], 1e-10);
    let detour = problems::detour();
    let to_b = |pair| {
        detour
            .outcomes(pair)
            .filter(|o| o.next == 1)
            .map(|o| o.probability)
            .sum()
    };
    assert_close(&[to_b(0), to_b(1)], &[0.01, 0.99], 1e-15);
}

#[test]
fn bad_specs_are_explained() {
    let unknown = |name: &str, suggestion| {
        Err(ProblemError::Unknown {
            name: name.into(),
            suggestion,
        })
    };
    assert_eq!(
        by_name("frozen-lak", None),
        unknown("frozen-lak", Some("frozen-lake"))
    );
    assert_eq!(by_name("model.csv", None), unknown("model.csv", None));
    for (spec, part) in [
        ("coin:1", "takes none"),
        ("garnet:1,1,1,1,1", "states=50"),
        ("garnet:2", "`branching`"),
        ("garnet:1e9,1e9", "limit"),
        ("witness:0", "at least 1"),
        ("witness:1.5", "whole number"),
        ("river-swim:18446744073709551615", "limit"),
        ("spider-and-fly:0.6", "0.6"),
        ("forest:3,nan", "`fire`"),
    ] {
        assert_refused(by_name(spec, None), &[part]);
    }
    assert_refused(by_name("wainwright", Some(0.2)), &["discount", "0.2"]);
    assert_refused(by_name("coin", Some(f64::NAN)), &["discount"]);
    assert_eq!(
        by_name("garnet:,,,7", None).unwrap().mdp,
        problems::garnet(50, 4, 3, 7).unwrap()
    );
}

/// The numbers come from xoshiro256++ and the definition, written again in Python.
#[test]
fn a_garnet_is_pinned_by_its_seed() {
    let mdp = problems::garnet(10, 2, 3, 42).unwrap();
    let last: Vec<_> = mdp
        .outcomes(19)
        .map(|o| (o.next, o.probability, o.reward))
        .collect();
    assert_eq!(
        last,
        [
            (0, 0.6381643950368441, 0.2996172957552785),
            (6, 0.3273005995982633, 0.2996172957552785),
            (8, 0.034535005364892624, 0.2996172957552785)
        ]
    );
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(0), cases: 64, failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn garnets_have_their_shape(spare in 0..20_usize, actions in 1..5_usize, branching in 1..8_usize, seed: u64) {
        let mdp = problems::garnet(branching + spare, actions, branching, seed).unwrap();
        prop_assert_eq!(mdp.pair_count(), (branching + spare) * actions);
        for pair in 0..mdp.pair_count() {
            prop_assert_eq!(mdp.outcomes(pair).len(), branching);
            prop_assert!(mdp.outcomes(pair).is_sorted_by(|a, b| a.next < b.next && a.reward == b.reward));
        }
    }
}
