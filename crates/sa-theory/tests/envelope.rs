//! The envelopes and the planner.

mod common;

use common::{delta, witness};
use proptest::{prelude::*, test_runner::RngSeed};
use sa_theory::{
    Assumptions, Bound, BoundName, Envelope, Guarantee, InMean, Noise, Norm, Planner, Stepsize,
    TheoryError,
    sa_core::{Growth, Profile},
};

const FAR: u64 = 1_000_000_000_000_000_000;

fn scalar(noise: Noise, initial_error: f64) -> Assumptions {
    Assumptions {
        norm: Norm::max(1).unwrap(),
        noise,
        initial_error,
        fixed_point_norm: initial_error,
        ..witness()
    }
}

#[test]
fn the_mean_square_envelope_is_its_recursion() {
    let assumptions = Assumptions {
        norm: Norm::lp(3.0, 1000).unwrap(),
        ..scalar(Noise::multiplicative(0.1), 2.0)
    };
    let envelope = Envelope::step_by_step(
        &assumptions,
        &Stepsize::harmonic(20.0, 100.0).unwrap(),
        InMean,
        500,
    )
    .unwrap();
    let (mut a, mut v) = (2.0, 0f64);
    for k in 0..=500 {
        let (s, u) = (20.0 / (k as f64 + 100.0), (2.0 * v).sqrt());
        assert!((envelope.error(k) / (a + u) - 1.0).abs() < 1e-12);
        (a, v) = (
            (1.0 - 0.1 * s) * a + 0.9 * s * u,
            (1.0 - s).powi(2) * v + s * s * 0.01 * (1.0 + (2.0 + a + u).powi(2)),
        );
    }
}

/// Far out, V = β²/((2β − 1)k), and a is λβ/(λ'β − 1/2) times u.
#[test]
fn the_far_future_matches_the_closed_form_at_any_scale() {
    for scale in [1e-180, 1.0, 1e180] {
        let envelope = Envelope::mean_square(
            &scalar(Noise::additive(scale), 0.0),
            &Stepsize::harmonic(20.0, 40.0).unwrap(),
            FAR,
        )
        .unwrap();
        let ratio = envelope.error(FAR) / scale / (13.0 * (400.0 / 39.0 / 1e18f64).sqrt());
        assert!((1.0..1.01).contains(&ratio), "{ratio}");
    }
}

/// With λ = 0 and signs for noise, x_k is a scaled random walk, whose crossings can be counted exactly.
#[test]
fn the_all_time_envelope_covers_an_exact_random_walk_and_is_not_far_off() {
    let assumptions = Assumptions {
        contraction_factor: 0.0,
        ..scalar(Noise::additive(1.0), 0.0)
    };
    let envelope = Envelope::all_time(
        &assumptions,
        &Stepsize::harmonic(1.0, 1.0).unwrap(),
        delta(),
        3000,
    )
    .unwrap();
    let crossing = |scale: f64| {
        let mut alive = vec![1.0];
        for k in 1..=3000usize {
            let (limit, get) = (scale * envelope.error(k as u64) * k as f64, |i: usize| {
                alive.get(i).unwrap_or(&0.0) / 2.0
            });
            let within = |ups: usize| (2.0 * ups as f64 - k as f64).abs() <= limit + 1e-9;
            alive = (0..=k)
                .map(|ups| {
                    if within(ups) {
                        get(ups) + get(ups.wrapping_sub(1))
                    } else {
                        0.0
                    }
                })
                .collect();
        }
        1.0 - alive.iter().sum::<f64>()
    };
    assert!(crossing(1.0) <= 0.05 && crossing(0.7) > 0.05);
}

#[test]
fn a_constant_stepsize_levels_off_and_a_small_error_is_out_of_reach() {
    // Rewards of 0 or 1 at discount 0.9. The iterate's deviation tends to 0.3544.
    let (coin, stepsize) = (
        scalar(Noise::additive(0.5), 5.0),
        Stepsize::constant(0.1).unwrap(),
    );
    let envelope = Envelope::mean_square(&coin, &stepsize, FAR).unwrap();
    let level = 10.0 * 0.5 * (0.1f64 / 1.9).sqrt();
    assert!(
        [10_000, FAR]
            .iter()
            .all(|&k| (1.0..1.01).contains(&(envelope.error(k) / level * (1.0 + 1e-12))))
            && level > 0.3544
    );
    for guarantee in [Guarantee::MeanSquare, Guarantee::AllTime(delta())] {
        let plan = Planner::new(&coin, guarantee)
            .with_stepsize(stepsize.clone())
            .for_error(0.1);
        assert!(
            matches!(plan, Err(TheoryError::OutOfReach { best, .. }) if best >= level * (1.0 - 1e-12))
        );
    }
}

#[test]
fn one_over_k_is_as_slow_as_the_envelope_says() {
    let envelope = Envelope::all_time(
        &scalar(Noise::additive(0.0), 10.0),
        &Stepsize::harmonic(1.0, 1.0).unwrap(),
        delta(),
        1_000_000,
    );
    let exact = (1..=1_000_000).fold(10.0, |error, k| error * (1.0 - 0.1 / f64::from(k)));
    assert!(
        (exact - 2.3506f64).abs() < 1e-4
            && (1.0..1.002).contains(&(envelope.unwrap().error(1_000_000) / exact))
    );
}

#[test]
fn overflow_is_no_bound_and_rounding_sets_a_floor() {
    let wild = Assumptions {
        noise: Noise::multiplicative(50.0),
        ..witness()
    };
    assert!(matches!(
        Envelope::mean_square(&wild, &Stepsize::harmonic(20.0, 40.0).unwrap(), FAR),
        Err(TheoryError::Overflow { .. })
    ));
    // Here the noise's square overflows long before its sums do, and the walk must still end.
    let slow = Assumptions {
        contraction_factor: 0.9999,
        ..wild
    };
    let overflowed = Envelope::all_time(&slow, &Stepsize::constant(1e-8).unwrap(), delta(), FAR);
    assert!(matches!(overflowed, Err(TheoryError::Overflow { .. })));
    let exact = Envelope::mean_square(
        &scalar(Noise::additive(0.0), 10.0),
        &Stepsize::constant(0.5).unwrap(),
        FAR,
    )
    .unwrap();
    assert!((1e-14..1e-12).contains(&exact.error(FAR)));
}

#[test]
fn a_custom_stepsize_gets_the_same_mean_square_envelope() {
    let [own, built_in] = [
        Stepsize::custom(|k| 20.0 / (k as f64 + 40.0)),
        Stepsize::harmonic(20.0, 40.0).unwrap(),
    ]
    .map(|stepsize| {
        Envelope::mean_square(&witness(), &stepsize, 50_000)
            .unwrap()
            .error(50_000)
    });
    assert!((own / built_in - 1.0).abs() < 0.005);
    assert!(matches!(
        Envelope::mean_square(&witness(), &Stepsize::custom(|_| 0.1), FAR),
        Err(TheoryError::TooManySteps { .. })
    ));
}

#[test]
fn a_plan_is_the_first_step_within_epsilon_and_beats_a_grid() {
    let assumptions = Assumptions {
        noise: Noise::multiplicative(1.0),
        initial_error: 3.0,
        fixed_point_norm: 3.0,
        ..witness()
    };
    for (guarantee, name) in [
        (Guarantee::MeanSquare, BoundName::MeanSquareEnvelope),
        (Guarantee::AllTime(delta()), BoundName::AllTimeEnvelope),
    ] {
        let planner = Planner::new(&assumptions, guarantee);
        let plan = planner.for_error(0.3).unwrap();
        let envelope = name
            .build(&assumptions, &plan.stepsize, delta(), plan.steps)
            .unwrap();
        assert!(envelope.error(plan.steps) <= 0.3 && envelope.error(plan.steps - 1) > 0.3);
        for (beta, h) in [12.0, 20.0, 35.0]
            .into_iter()
            .flat_map(|beta| [1e4, 1e5, 1e6].map(|h| (beta, h)))
        {
            let other = planner
                .clone()
                .with_stepsize(Stepsize::harmonic(beta, h).unwrap())
                .for_error(0.3);
            assert!(other.is_ok_and(|other| plan.steps as f64 <= 1.02 * other.steps as f64));
        }
        assert!((planner.for_budget(plan.steps).unwrap().error / 0.3 - 1.0).abs() < 0.02);
        assert!(planner.by_paper(0.3).unwrap().steps > 100.0 * plan.steps as f64);
    }
}

fn problems() -> impl Strategy<Value = (Assumptions, Stepsize)> {
    let log = |low: f64, high: f64| (low.ln()..high.ln()).prop_map(f64::exp);
    let noise = (0..3, log(0.01, 3.0), 0.05..1.0f64, 0.0..1.0f64).prop_map(
        |(kind, sigma, share, slope)| match kind {
            0 => Noise::additive(sigma),
            1 => Noise::multiplicative(sigma / 3.0),
            _ => {
                let (deviation, size) = (
                    Growth::linear(share * sigma, slope),
                    Growth::linear(sigma, 2.0 * slope),
                );
                Noise {
                    profile: Some(Profile {
                        deviation,
                        size,
                        noisy_coordinates: 30,
                    }),
                    ..Noise::default()
                }
            }
        },
    );
    let problem = (
        log(0.02, 1.0),
        log(0.01, 100.0),
        noise,
        any::<bool>(),
        prop::sample::select(vec![2.0, f64::INFINITY]),
    );
    let stepsize = (
        log(0.5, 10.0),
        log(1e-4, 0.99),
        prop::sample::select(vec![1.0, 1.0, 0.7, 0.0]),
    );
    (problem, stepsize).prop_map(
        |((gap, initial_error, noise, bounded, p), (rate, first, power))| {
            let (norm, sure_range, h) = (
                Norm::lp(p, 30).unwrap(),
                bounded.then_some(initial_error + 20.0),
                rate / gap / first,
            );
            let assumptions = Assumptions {
                norm,
                contraction_factor: 1.0 - gap,
                initial_error,
                fixed_point_norm: 1.0,
                noise,
                sure_range,
            };
            (
                assumptions,
                Stepsize::polynomial(first * h.powf(power), h, power).unwrap(),
            )
        },
    )
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, cases: 100, max_shrink_iters: 0, ..Default::default() })]

    #[test]
    fn blocks_never_fall_below_the_recursion_and_stay_within_a_tenth_once_it_falls((a, s) in problems()) {
        const STEPS: u64 = 100_000;
        let boxed = |envelope| Box::new(envelope) as Box<dyn Bound>;
        let pairs = [
            (Envelope::step_by_step(&a, &s, InMean, STEPS).map(|e| Box::new(e) as Box<dyn Bound>), BoundName::MeanSquareEnvelope),
            (Envelope::step_by_step(&a, &s, delta(), STEPS).map(boxed), BoundName::AllTimeEnvelope),
        ];
        for (exact, name) in pairs {
            let blocks = name.build(&a, &s, delta(), STEPS);
            let Ok(exact) = exact else {
                prop_assert!(blocks.is_err());
                continue;
            };
            // An envelope on its way to overflow may get there a little sooner in blocks.
            let Ok(blocks) = blocks else {
                prop_assert!(exact.error(STEPS) > 1e100);
                continue;
            };
            for k in (1..STEPS).filter(|k| k < &2000 || k % 37 == 0) {
                let ratio = blocks.error(k) / exact.error(k);
                prop_assert!(ratio >= 1.0 - 1e-11, "{name} is {ratio} of the recursion at step {k}");
                prop_assert!(ratio <= 1.1 || exact.error(k + 1) >= exact.error(k), "{name} is {ratio} of the recursion at step {k}");
            }
        }
    }
}
