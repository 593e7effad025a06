//! What follows from the noise that is stated: the theorems that apply, and the refined envelopes.

use sa_theory::{
    Assumptions, Bound, BoundName, Envelope, FailureProbability, Guarantee, InMean, Noise, Norm,
    Planner, Stepsize, TheoryError,
    rand::Rng,
    sa_core::{
        Asynchrony, Dependence, Growth, NoiseAssumption::*, Profile, StrongMonotonicity, stream,
    },
};

fn with_noise(noise: Noise) -> Assumptions {
    Assumptions {
        norm: Norm::max(4).unwrap(),
        contraction_factor: 0.5,
        initial_error: 1.0,
        fixed_point_norm: 1.0,
        noise,
        sure_range: None,
    }
}

fn applies(assumptions: &Assumptions) -> Vec<bool> {
    let stepsize = Stepsize::harmonic(8.0, 1e9).unwrap();
    BoundName::all(false)
        .map(|name| {
            name.build(assumptions, &stepsize, FailureProbability::default(), 10)
                .is_ok()
        })
        .collect()
}

#[test]
fn a_theorem_applies_whenever_the_noise_implies_its_assumption() {
    let profile = |slope| {
        let size = Growth::linear(1.0, slope);
        with_noise(Noise {
            profile: Some(Profile {
                deviation: size.times(0.25),
                size,
                noisy_coordinates: 4,
            }),
            ..Noise::default()
        })
    };
    let in_mean = |slope| {
        with_noise(Noise {
            root_mean_square: Some(Growth::linear(1.0, slope)),
            ..Noise::default()
        })
    };
    // Theorems 1, 2.5, C.16 and C.18, then the mean-square and all-time envelopes.
    assert_eq!(applies(&profile(0.0)), [true; 6]);
    assert_eq!(
        applies(&profile(3.0)),
        [true, true, false, false, true, true]
    );
    assert_eq!(
        applies(&in_mean(0.0)),
        [true, false, true, false, true, false]
    );
    assert_eq!(
        applies(&in_mean(3.0)),
        [true, false, false, false, true, false]
    );

    // 1 + 3‖x − x*‖ ≤ 4 + 3‖x‖ ≤ 5√(1 + ‖x‖²), and four deviations of a quarter add up to a half.
    assert_eq!(profile(3.0).sigma(Multiplicative), Some(5.0));
    assert_eq!(profile(3.0).sigma(MultiplicativeInMean), Some(2.5));
    let confined = Assumptions {
        sure_range: Some(2.0),
        ..profile(3.0)
    };
    assert_eq!(
        (confined.sigma(Additive), confined.sigma(AdditiveInMean)),
        (Some(7.0), Some(3.5))
    );
}

#[test]
fn markov_noise_gets_no_martingale_bound() {
    let noise = Noise {
        dependence: Dependence::Markov,
        ..Noise::additive(1.0)
    };
    for assumptions in [with_noise(noise.clone()), with_noise(noise.only_in_mean())] {
        assert_eq!(applies(&assumptions), [false; 6]);
        let planner = Planner::new(&assumptions, Guarantee::MeanSquare);
        assert_eq!(
            planner.for_error(0.1).unwrap_err(),
            TheoryError::MarkovNoise
        );
        assert!(planner.by_paper(0.1).is_none());
    }
}

/// Four coordinates, each of whose draws has a deviation and a size of about `1 + slope·r`.
fn one_at_a_time(least_rate: f64, greatest_rate: f64, factor: f64, slope: f64) -> Assumptions {
    let deviation = Growth::linear(1.0, slope);
    let least_gap = least_rate * (1.0 - factor);
    let mut noise = Noise {
        profile: Some(Profile {
            deviation: deviation.times(greatest_rate.sqrt()),
            size: deviation,
            noisy_coordinates: 4,
        }),
        ..Noise::default()
    };
    noise.refinements.asynchrony = Some(Asynchrony {
        least_rate,
        greatest_rate,
        contraction_factor: factor,
        least_gap,
        deviation,
    });
    Assumptions {
        contraction_factor: 1.0 - least_gap,
        ..with_noise(noise)
    }
}

fn pulled(strength: f64, slope: f64) -> Assumptions {
    let mut noise = Noise::default();
    noise.refinements.pull = Some(StrongMonotonicity {
        strength,
        step: Growth::linear(1.0, slope),
    });
    Assumptions {
        norm: Norm::euclidean(4).unwrap(),
        contraction_factor: 0.999,
        ..with_noise(noise)
    }
}

#[test]
fn a_constant_stepsize_settles_where_the_closed_forms_say() {
    let s = 0.01;
    let settled = |assumptions| {
        Envelope::step_by_step(
            &assumptions,
            &Stepsize::constant(s).unwrap(),
            InMean,
            100_000,
        )
        .unwrap()
        .error(100_000)
    };
    // Each coordinate's variance tends to s/(2 − sμ), and the error to b/(1 − λ).
    let expected = 2.0 * (4.0 * s / (2.0 - s / 4.0)).sqrt();
    assert!((settled(one_at_a_time(0.25, 0.25, 0.5, 0.0)) / expected - 1.0).abs() < 1e-9);
    // r² = (1 − sc)²r² + s²(1 + 2r)².
    let expected = s / ((1.0 - (1.0 - s * 0.5f64).powi(2)).sqrt() - 2.0 * s);
    assert!((settled(pulled(0.5, 2.0)) / expected - 1.0).abs() < 1e-9);
}

/// Drawing one of `d` uniformly is the synchronous iteration with the stepsize `s/d` and `d` times the noise.
#[test]
fn even_sampling_is_the_plain_envelope_rescaled() {
    let growth = Growth::linear(1.0, 0.5);
    let profile = Profile {
        deviation: growth.times(2.0),
        size: growth.times(4.0),
        noisy_coordinates: 4,
    };
    let rescaled = with_noise(Noise {
        profile: Some(profile),
        ..Noise::default()
    });
    let error = |assumptions: &Assumptions, beta| {
        let stepsize = Stepsize::harmonic(beta, 4000.0).unwrap();
        Envelope::all_time(
            assumptions,
            &stepsize,
            FailureProbability::default(),
            1 << 20,
        )
        .unwrap()
        .error(1 << 20)
    };
    assert!(
        (error(&one_at_a_time(0.25, 0.25, 0.5, 0.5), 16.0) / error(&rescaled, 4.0) - 1.0).abs()
            < 0.005
    );
}

#[test]
fn blocks_never_fall_below_the_refined_recursions() {
    fn compare<G: Copy + Into<Guarantee> + Send + Sync>(blocks: Envelope<G>, exact: Envelope<G>) {
        for step in (0..=20_000).step_by(7) {
            assert!(
                blocks.error(step) >= exact.error(step) * (1.0 - 1e-9),
                "step {step}"
            );
        }
        assert!(blocks.error(20_000) <= 1.1 * exact.error(20_000));
    }
    let mut rng = stream(0, 0, 0);
    let delta = FailureProbability::default();
    for _ in 0..40 {
        let least = rng.random_range(0.01..0.25);
        let slope = rng.random_range(0.0..0.05);
        let assumptions = one_at_a_time(
            least,
            rng.random_range(least..0.9),
            rng.random_range(0.0..0.9),
            slope,
        );
        let beta = rng.random_range(1.0..100.0);
        let power = [1.0, 0.8][rng.random_range(0..2)];
        let stepsize =
            Stepsize::polynomial(beta, beta * rng.random_range(5.0..100.0), power).unwrap();
        compare(
            Envelope::all_time(&assumptions, &stepsize, delta, 20_000).unwrap(),
            Envelope::step_by_step(&assumptions, &stepsize, delta, 20_000).unwrap(),
        );
        for assumptions in [assumptions, pulled(least, 10.0 * slope)] {
            compare(
                Envelope::mean_square(&assumptions, &stepsize, 20_000).unwrap(),
                Envelope::step_by_step(&assumptions, &stepsize, InMean, 20_000).unwrap(),
            );
        }
    }
}

#[test]
fn a_refinement_in_a_norm_that_its_proof_does_not_cover_is_refused() {
    let euclidean = Assumptions {
        norm: Norm::euclidean(4).unwrap(),
        ..one_at_a_time(0.25, 0.25, 0.5, 0.0)
    };
    let max = Assumptions {
        norm: Norm::max(4).unwrap(),
        ..pulled(0.5, 0.0)
    };
    assert!(euclidean.check().is_err() && max.check().is_err());
}
