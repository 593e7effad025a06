//! Single runs, checked by hand.

use std::ops::ControlFlow;

use sa_core::{
    Cancel, Contraction, CoreError, Decomposition, Iteration, Noise,
    NoiseAssumption::*,
    NoiseModel, Norm, Operator, Sampler, Simulator, Stepsize, Stop,
    ndarray::{Array1, ArrayView1},
    rand::RngCore,
    stream,
};

fn halving(norm: Norm) -> Contraction {
    Contraction::new(norm, 0.5, |x, mut out| out.assign(&(&x / 2.0 + 1.0))).unwrap()
}

#[test]
fn two_steps_by_hand() {
    // The "noise" is always 1, so x: 0 → 1 → 1 + (2.5 − 1)/4, and ξ: 0 → 1/2 → 1/2 + (1 − 1/2)/4.
    let operator = halving(Norm::max(1).unwrap())
        .with_sampler(Noise::additive(1.0), |x, _, mut out| {
            out[0] = x[0] / 2.0 + 2.0
        });
    let mut run = Decomposition::new(
        &operator,
        Stepsize::custom(|k| 0.5 / (k + 1) as f64),
        &[0.0],
        0,
    )
    .unwrap();
    run.step().unwrap();
    run.step().unwrap();
    assert_eq!(
        [
            run.iteration().iterate()[0],
            run.averaged_noise()[0],
            run.auxiliary()[0]
        ],
        [1.375, 0.625, 0.75]
    );
    assert!((operator.fixed_point()[0] - 2.0).abs() <= operator.fixed_point_error());
}

#[test]
fn stepsizes_follow_their_formulas_and_refuse_bad_parameters() {
    assert_eq!(Stepsize::harmonic(20.0, 40.0).unwrap().at(60), 0.2);
    assert_eq!(Stepsize::polynomial(2.0, 1.0, 0.5).unwrap().at(15), 0.5);
    assert_eq!(Stepsize::constant(0.1).unwrap().at(u64::MAX), 0.1);
    assert!(Stepsize::harmonic(f64::NAN, 1.0).is_err() && Stepsize::harmonic(1.0, 0.0).is_err());
    assert!(Stepsize::polynomial(1.0, 1.0, 1.5).is_err() && Stepsize::constant(-0.1).is_err());
    let simulator = Simulator::new(1, |_, _, mut out| out[0] = 0.0);
    let mut run = Iteration::new(
        &simulator,
        Stepsize::custom(|k| 0.5 - k as f64 / 4.0),
        &[0.0],
        0,
    )
    .unwrap();
    assert_eq!(
        run.run(5),
        Err(CoreError::Stepsize {
            step: 2,
            value: 0.0
        })
    );
}

#[test]
fn divergence_names_its_step() {
    // x doubles from 1, and 2¹⁰²⁴ is the first power that overflows.
    let doubling = Simulator::new(1, |x, _, mut out| out[0] = 2.0 * x[0]);
    let mut run = Iteration::new(&doubling, Stepsize::constant(1.0).unwrap(), &[1.0], 0).unwrap();
    assert_eq!(run.run(2000), Err(CoreError::Diverged { step: 1024 }));
}

#[test]
fn observers_and_cancellation_stop_a_run() {
    let halving = Simulator::new(1, |x, _, mut out| out[0] = x[0] / 2.0);
    let mut run = Iteration::new(&halving, Stepsize::constant(1.0).unwrap(), &[1.0], 0).unwrap();
    let small = |_, x: ArrayView1<f64>| {
        if x[0] < 0.01 {
            ControlFlow::Break(())
        } else {
            ControlFlow::Continue(())
        }
    };
    let cancel = Cancel::default();
    assert_eq!(
        (run.run_with(100, (small, cancel.clone())), run.steps()),
        (Ok(Stop::Observer), 7)
    );
    assert_eq!(
        (run.run_with(3, cancel.clone()), run.steps()),
        (Ok(Stop::Finished), 10)
    );
    cancel.cancel();
    assert_eq!(
        (run.run_with(100, cancel), run.steps()),
        (Ok(Stop::Observer), 11)
    );
}

#[test]
fn a_false_contraction_is_refused() {
    let slow = Contraction::new(Norm::max(1).unwrap(), 0.5, |x, mut out| {
        out[0] = 0.9 * x[0] + 1.0
    });
    assert!(
        matches!(slow, Err(CoreError::NotContracting { ratio, .. }) if (ratio - 0.9).abs() < 1e-12)
    );
}

/// The Gaussian mean of 40,000 terms has a relative deviation under 0.4%, so 3% is 7 deviations: a
/// false alarm has probability below 1e-10.
#[test]
fn noise_models_have_the_size_and_the_assumptions_that_they_state() {
    let norm = Norm::euclidean(4)
        .unwrap()
        .weighted(&[1.0, 2.0, 3.0, 4.0])
        .unwrap();
    let x = Array1::from(vec![1.0, 2.0, 3.0, 0.0]);
    let [bounded, gaussian] =
        [NoiseModel::bounded(0.5), NoiseModel::gaussian(0.5)].map(Result::unwrap);
    // Each model, √(E‖M‖²) at x where 1 + ‖x‖² = 4, and whether it meets Assumptions 2, 3, 4 and 5.
    let models = [
        (bounded, 0.5, [true; 4]),
        (bounded.multiplicative(), 1.0, [true, true, false, false]),
        (gaussian, 0.5, [true, false, true, false]),
        (gaussian.multiplicative(), 1.0, [true, false, false, false]),
    ];
    for (model, size, meets) in models {
        let operator = halving(norm.clone()).with_noise(model);
        let noise = operator.assumptions(x.view()).unwrap().noise;
        let stated = [
            MultiplicativeInMean,
            Multiplicative,
            AdditiveInMean,
            Additive,
        ]
        .map(|assumption| noise.stated(assumption));
        assert_eq!(stated, meets.map(|met| met.then_some(0.5)));
        let (mut rng, mut sample, mean) = (stream(0, 0, 0), x.clone(), &x / 2.0 + 1.0);
        let mut square = || {
            operator.sample(x.view(), &mut rng, sample.view_mut());
            (norm.distance(&sample, &mean) / size).powi(2)
        };
        let average = (0..40_000).map(|_| square()).sum::<f64>() / 40_000.0;
        assert!(
            (average - 1.0).abs() < if meets[1] { 1e-9 } else { 0.03 },
            "{model:?}: {average}"
        );
    }
}

/// Saved shards are resumed with these streams, so they may not change. The words come from a separate
/// implementation of SplitMix64 and xoshiro256++.
#[test]
fn streams_are_pinned() {
    assert_eq!(
        [stream(0, 0, 0).next_u64(), stream(7, 11, 2).next_u64()],
        [13455478169099370058, 6442730754909738774]
    );
}
