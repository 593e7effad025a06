//! The paper's constants and conditions. Expected numbers are worked by hand from its appendices.

mod common;

use common::{delta, witness};
use proptest::{prelude::*, test_runner::RngSeed};
use sa_theory::{
    Assumptions, Bound, BoundName, Envelope, FailureProbability, Noise, Norm, Stepsize,
    paper::{PaperDelta, Theorem1, Theorem2_5, TheoremC16, TheoremC18, lemmas},
};

fn assert_close<const N: usize>(found: [f64; N], expected: [f64; N]) {
    assert!(
        found
            .iter()
            .zip(expected)
            .all(|(a, b)| (a / b - 1.0).abs() < 1e-12),
        "{found:?} is not {expected:?}"
    );
}

/// λ' = 1/2, σ² = 1/64, ζ₁ = 1, ζ₂ = 4, e₀² = 4 and ‖x*‖² = 9. With β = 8, βσ²/λ'² = 1/2.
fn small() -> Assumptions {
    let norm = Norm::euclidean(4).unwrap();
    Assumptions {
        norm,
        contraction_factor: 0.5,
        initial_error: 2.0,
        fixed_point_norm: 3.0,
        noise: Noise::additive(0.125),
        sure_range: None,
    }
}

#[test]
fn constants_and_bounds_by_hand() {
    let (a, s) = (small(), Stepsize::harmonic(8.0, 2e4).unwrap());
    let delta = FailureProbability::from(PaperDelta::new(0.04).unwrap());
    let (log, late, time) = (100f64.ln(), 1e4f64.ln(), 20_099.0);
    let squared = |bound: &dyn Bound| bound.error(99).powi(2) * time;

    let one = Theorem1::new(&a, &s).unwrap();
    assert_close([one.c1, one.gamma2, one.c2], [72.0, 70.0, 160_980.0]);
    assert_close(
        [&one.bound, &one.averaged_noise, &one.auxiliary].map(|b| squared(b)),
        [160_980.0, 17.5, 80_420.0],
    );

    let two = Theorem2_5::new(&a, &s, delta).unwrap();
    assert_close(
        [two.c3, two.gamma3, two.c4],
        [
            17.0 + 1344.0 * 134_400f64.ln(),
            420.0,
            160_000.0 / log + 23_520.0,
        ],
    );
    let events = [
        two.c4 * late,
        80_000.0 + 10_080.0 * late,
        420.0 * late,
        160_000.0 + 23_520.0 * late,
    ];
    assert_close(
        [&two.bound, &two.event_a, &two.event_b, &two.event_c].map(|b| squared(b)),
        events,
    );

    let (c16, c18) = (
        TheoremC16::new(&a, &s).unwrap(),
        TheoremC18::new(&a, &s, delta).unwrap(),
    );
    assert_close([c16.c5, c18.c6, c18.c7], [160_014.0, 160_000.0, 224.0]);
    assert_close(
        [
            squared(&c16.bound),
            squared(&c18.bound),
            squared(&c18.event_g),
        ],
        [160_014.0, 160_000.0 + 224.0 * late, 4.0 * late],
    );

    assert_close(
        [
            lemmas::drift(0.5, 0.5, 2.0, 1.0).unwrap(),
            lemmas::first_failure(PaperDelta::new(0.04).unwrap(), 1),
        ],
        [6f64.sqrt(), 0.02],
    );
    assert_close(
        [lemmas::averaged_noise(&a.norm, [(0.5, 2.0), (0.25, 4.0)]).unwrap()],
        [1.75f64.sqrt()],
    );
}

#[test]
fn a_users_delta_is_the_true_failure_probability() {
    assert_close(
        [PaperDelta::from(delta()).get()],
        [0.015_198_177_546_350_666],
    );
    assert!(PaperDelta::new(0.31).is_err() && FailureProbability::new(1.0).is_err());
}

#[test]
fn refusals_name_the_condition_and_both_values() {
    let gaussian = Assumptions {
        noise: Noise::multiplicative(1.0).only_in_mean(),
        ..witness()
    };
    let harmonic = |beta, h| Stepsize::harmonic(beta, h).unwrap();
    let cases = [
        (witness(), harmonic(20.0, 39.0)),
        (witness(), harmonic(40.0, 20.0)),
        (gaussian, Stepsize::constant(0.5).unwrap()),
    ];
    let mut text = String::new();
    for (assumptions, stepsize) in cases {
        text += &format!("{stepsize}\n");
        for name in BoundName::all(false) {
            name.build(&assumptions, &stepsize, delta(), 1000)
                .err()
                .into_iter()
                .for_each(|error| text += &format!("  {name} {error}\n"));
        }
    }
    insta::assert_snapshot!(text);
}

#[test]
fn conditions_allow_for_rounding_and_no_more() {
    let at = |beta: f64| TheoremC16::new(&witness(), &Stepsize::harmonic(beta, 40.0).unwrap());
    assert!(at(20.0).is_ok() && at(19.999_999).is_err());
}

#[test]
fn no_noise_is_a_fair_input_and_nan_is_not() {
    let quiet = Assumptions {
        noise: Noise::additive(0.0),
        ..small()
    };
    assert_eq!(
        Theorem2_5::least_stepsize(&quiet, delta())
            .unwrap()
            .to_string(),
        "8/(k + 17)"
    );
    let bad = [
        Assumptions {
            initial_error: f64::NAN,
            ..small()
        },
        Assumptions {
            noise: Noise::additive(f64::NAN),
            ..small()
        },
    ];
    let stepsize = Stepsize::harmonic(8.0, 2e4).unwrap();
    assert!(
        bad.iter().all(
            |a| BoundName::all(true).all(|name| name.build(a, &stepsize, delta(), 10).is_err())
        )
    );
}

#[test]
fn the_steps_for_an_error_are_the_first_that_stay_within_it() {
    let stepsize = TheoremC18::least_stepsize(&witness()).unwrap();
    let bound = TheoremC18::new(&witness(), &stepsize, delta())
        .unwrap()
        .bound;
    let steps = bound.steps_for(0.5).unwrap() as u64;
    assert!(bound.error(steps) <= 0.5 && bound.error(steps - 1) > 0.5);
    // The bound starts below 225, rises, and falls back.
    assert!(bound.error(0) < 225.0 && bound.steps_for(1e3) == Ok(0.0));
    let steps = bound.steps_for(bound.error(0)).unwrap() as u64;
    assert!(steps > 3 && bound.error(3) > bound.error(0));
}

#[test]
fn a_restart_takes_its_error_from_the_envelope() {
    let (a, stepsize) = (small(), Stepsize::harmonic(8.0, 16.0).unwrap());
    let restarted = Theorem1::restarted(&a, &stepsize).unwrap();
    let there = Envelope::mean_square(&a, &stepsize, 56)
        .unwrap()
        .error(56)
        .powi(2);
    assert_eq!(
        (restarted.first_step(), restarted.error(55)),
        (56, f64::INFINITY)
    );
    assert_close(
        [restarted.error(984).powi(2)],
        [(144.0 * there + 14.0 * (38.0 + 8.0 * there)) / 1000.0],
    );

    // Half of δ = 0.05 is left for the theorem, so the paper's δ is 0.075/π².
    let c3 = 17.0 + 1344.0 * (1344.0 * 4.0 * std::f64::consts::PI.powi(2) / 0.075).ln();
    assert_eq!(
        Theorem2_5::restarted(&a, &stepsize, delta())
            .unwrap()
            .first_step(),
        (c3 - 16.0).ceil() as u64
    );
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn lemmas_d20_and_d22_hold(exponent in 1.01..4.0f64, phi in 1.0..3.0f64, h in 1.0..30.0f64, k in 0..200u64) {
        let phi = phi * (2.0 * (exponent - 1.0)).max(1.0);
        let h = h * phi;
        let product = |from: u64| (from..k).map(|j| 1.0 - phi / (j as f64 + h)).product::<f64>();
        let sum: f64 = (0..k).map(|i| 3.0 / (i as f64 + h).powf(exponent) * product(i + 1)).sum();
        prop_assert!(product(0) <= lemmas::product(phi, h, k).unwrap());
        prop_assert!(sum <= lemmas::weighted_sum(phi, h, 3.0, exponent, k).unwrap());
        prop_assert!(lemmas::product(0.9, h, k).is_err() && lemmas::weighted_sum(exponent - 1.0, h, 3.0, exponent, k).is_err());
    }
}
