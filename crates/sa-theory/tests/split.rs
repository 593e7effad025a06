//! The envelopes' bounds on `ξ` and `z`, and an envelope from a bound on `ξ` that is given.

use sa_theory::{
    Assumptions, Bound, Envelope, FailureProbability, Guarantee, InMean, Noise, Norm, Stepsize,
    TheoryError,
    rand::Rng,
    sa_core::{
        Contraction, Growth, InsteadOfContraction, Operator,
        Quantity::{self, AuxiliaryError, AveragedNoise, Error},
        Replicates,
    },
};

const STEPS: u64 = 2000;

fn stepsize() -> Stepsize {
    Stepsize::harmonic(4.0, 8.0).unwrap()
}

/// `f(x) = x/2` in one dimension, whose noise is `bias ± size(x)`.
fn halving(noise: Noise, bias: f64, size: fn(f64) -> f64) -> impl Operator {
    let exact = Contraction::new(Norm::euclidean(1).unwrap(), 0.5, |x, mut out| {
        out[0] = x[0] / 2.0
    });
    exact.unwrap().with_sampler(noise, move |x, rng, mut out| {
        out[0] = x[0] / 2.0 + bias + size(x[0]) * if rng.random() { 1.0 } else { -1.0 };
    })
}

fn from_three(operator: &impl Operator) -> Assumptions {
    operator.assumptions((&[3.0]).into()).unwrap()
}

fn runs<'a>(quantity: Quantity, count: u64) -> Replicates<'a> {
    Replicates::new(stepsize(), STEPS, count)
        .start(&[3.0])
        .measure(quantity)
}

/// How many of 200 runs ever pass the envelope's bound on a quantity.
fn crossings(
    operator: &impl Operator,
    envelope: &Envelope<FailureProbability>,
    quantity: Quantity,
) -> u64 {
    let part = envelope.part(quantity).unwrap();
    runs(quantity, 200)
        .limit(&part)
        .run(operator)
        .unwrap()
        .crossings()[0]
        .count
}

fn seldom() -> FailureProbability {
    FailureProbability::new(1e-9).unwrap()
}

#[test]
fn a_running_mean_has_its_closed_form() {
    // With s = 1/(k + 1), ξ is the mean of k terms, and a_k = (1 − 1/2k)a_{k−1} + b_{k−1}/2k.
    let assumptions = from_three(&halving(Noise::additive(2.0), 0.0, |_| 2.0));
    let family = Stepsize::harmonic(1.0, 1.0).unwrap();
    let envelope = Envelope::mean_square(&assumptions, &family, 100_000).unwrap();
    let (mut a, mut b) = (assumptions.initial_error, 0.0);
    for step in 1..=100_000 {
        let k = step as f64;
        (a, b) = (a + (b - a) / (2.0 * k), 2.0 / k.sqrt());
        let split = envelope.split(step).unwrap();
        for (found, exact) in [(split.auxiliary, a), (split.averaged_noise, b)] {
            assert!(
                (1.0 - 1e-9..1.02).contains(&(found / exact)),
                "{step}: {found} for {exact}"
            );
        }
        assert!((envelope.error(step) / split.sum() - 1.0).abs() < 1e-9);
    }
    assert_eq!(envelope.split(u64::MAX), None);
    let of_the_mean = envelope.averaged_after(Some(10));
    assert!(of_the_mean.split(100).is_none() && of_the_mean.part(AveragedNoise).is_none());
}

/// It fails wrongly with probability under 10⁻⁶.
#[test]
fn both_parts_stay_within_their_bounds_at_all_steps() {
    let growing = halving(Noise::multiplicative(0.3), 0.0, |x| 0.3 * x.hypot(1.0));
    let envelope = Envelope::all_time(&from_three(&growing), &stepsize(), seldom(), STEPS).unwrap();
    // Thirty times the noise that is declared.
    let understated = halving(Noise::multiplicative(0.3), 0.0, |_| 9.0);
    for quantity in [AveragedNoise, AuxiliaryError, Error] {
        assert_eq!(crossings(&growing, &envelope, quantity), 0);
        assert!(crossings(&understated, &envelope, quantity) > 100);
    }
}

/// The bound on `ξ` is exact here. Over 4,000 runs a root mean square has a relative deviation of at most 1.2%,
/// so the test fails wrongly with probability under 10⁻⁶.
#[test]
fn both_parts_stay_within_their_bounds_in_mean_square() {
    let mut noise = Noise::additive(1.0);
    for is_monotone in [false, true] {
        if is_monotone {
            noise = noise.strongly_monotone(0.5, Growth::linear(1.0, 0.5));
        }
        let operator = halving(noise.clone(), 0.0, |_| 1.0);
        let envelope = Envelope::mean_square(&from_three(&operator), &stepsize(), STEPS).unwrap();
        // Strong monotonicity lowers the envelope, and leaves the parts as they are.
        let sum = envelope.split(STEPS).unwrap().sum();
        assert_eq!(envelope.error(STEPS) < 0.9 * sum, is_monotone);
        for (quantity, least) in [(AveragedNoise, 0.92), (AuxiliaryError, 0.3)] {
            let part = envelope.part(quantity).unwrap();
            let summary = runs(quantity, 4000)
                .checkpoints([10, 100, STEPS])
                .run(&operator)
                .unwrap();
            for (&step, found) in summary.checkpoints().iter().zip(summary.errors()) {
                let ratio = found.root_mean_square() / part.error(step);
                assert!(
                    (least..1.07).contains(&ratio),
                    "{quantity:?} at {step}: {ratio}"
                );
            }
        }
    }
}

#[test]
fn a_given_bound_is_exact_for_a_steady_bias() {
    // With M = 0.1, ξ_k = 0.1(1 − Π(1 − s)), and x_k = 0.2 + 2.8·Π(1 − s/2). Both products telescope.
    let product = |beta: u64, k: u64| {
        (0..beta)
            .map(|j| (7 - j) as f64 / (k + 7 - j) as f64)
            .product::<f64>()
    };
    let assumptions = from_three(&halving(Noise::default(), 0.1, |_| 0.0));
    let mut calls = Vec::new();
    let envelope =
        Envelope::from_averaged_noise(&assumptions, &stepsize(), InMean, 50_000, |k, radius| {
            calls.push((k, radius));
            0.1 * (1.0 - product(4, k))
        });
    let envelope = envelope.unwrap();
    let exact = |k| 0.2 + 2.8 * product(2, k);
    assert!(calls.iter().map(|call| call.0).eq(1..=50_000));
    for (k, radius) in calls {
        assert!((radius / exact(k - 1) - 1.0).abs() < 1e-9);
        assert!((1.0 - 1e-9..1.001).contains(&(envelope.error(k) / exact(k))));
    }
    assert_eq!(envelope.error(50_001), f64::INFINITY);
}

/// It fails wrongly with probability under 10⁻⁶.
#[test]
fn a_given_bound_holds_and_one_that_is_too_small_is_caught() {
    let operator = halving(Noise::default(), 0.2, |_| 1.0);
    // Hoeffding's inequality at each step, and the bias.
    let envelope = |bias: f64, share: f64| {
        let (mut squares, level) = (0.0, (2.0 * STEPS as f64 / seldom().get()).ln());
        let given = |k: u64, _| {
            let s = stepsize().at(k - 1);
            squares = (1.0 - s).powi(2) * squares + s * s;
            bias + share * (2.0 * level * squares).sqrt()
        };
        Envelope::from_averaged_noise(&from_three(&operator), &stepsize(), seldom(), STEPS, given)
            .unwrap()
    };
    for quantity in [AveragedNoise, AuxiliaryError, Error] {
        assert_eq!(crossings(&operator, &envelope(0.2, 1.0), quantity), 0);
        assert!(crossings(&operator, &envelope(0.0, 0.25), quantity) > 100);
    }
    assert!(crossings(&operator, &envelope(0.2, 0.2), AveragedNoise) > 100);
}

#[test]
fn a_sure_range_cuts_a_given_bound() {
    let assumptions = Assumptions {
        sure_range: Some(4.0),
        ..from_three(&halving(Noise::default(), 0.0, |_| 1.0))
    };
    let envelope =
        Envelope::from_averaged_noise(&assumptions, &stepsize(), InMean, 100, |_, _| 50.0).unwrap();
    assert_eq!(envelope.error(100), 4.0);
    assert!(envelope.split(100).unwrap().auxiliary <= 54.0);
}

#[test]
fn bad_input_is_refused() {
    let good = from_three(&halving(Noise::default(), 0.0, |_| 1.0));
    let refusal =
        |assumptions: &Assumptions, stepsize: &Stepsize, guarantee: Guarantee, steps, b: f64| {
            Envelope::from_averaged_noise(assumptions, stepsize, guarantee, steps, |_, _| b)
                .unwrap_err()
        };
    let (usual, in_mean) = (stepsize(), Guarantee::MeanSquare);
    for b in [-1.0, f64::NAN, f64::INFINITY] {
        assert!(matches!(
            refusal(&good, &usual, in_mean, 9, b),
            TheoryError::AveragedNoise { step: 1, .. }
        ));
    }
    assert!(matches!(
        refusal(&good, &usual, in_mean, 9, f64::MAX),
        TheoryError::Overflow { .. }
    ));
    assert!(matches!(
        refusal(&good, &usual, in_mean, u64::MAX, 1.0),
        TheoryError::TooManyGivenSteps { .. }
    ));
    assert!(
        refusal(&good, &usual, Guarantee::Moment(0.5), 9, 1.0)
            .to_string()
            .contains("order")
    );
    let large = Stepsize::harmonic(4.0, 1.0).unwrap();
    assert!(matches!(
        refusal(&good, &large, in_mean, 9, 1.0),
        TheoryError::LargeStepsize { .. }
    ));
    let mut none = good;
    let needs = "a contraction".into();
    none.noise.refinements.instead_of_contraction = Some(InsteadOfContraction::Nothing { needs });
    assert!(matches!(
        refusal(&none, &usual, in_mean, 9, 1.0),
        TheoryError::NoContraction { .. }
    ));
}
