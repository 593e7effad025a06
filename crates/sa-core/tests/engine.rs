//! The replicate engine, against plain loops.

use proptest::{prelude::*, test_runner::RngSeed};
use sa_core::{
    Cancel, Contraction, CoreError, Distribution, Divergence, InstructionSet, Monitor, Noise, Norm,
    Operator, Quantity, Replicates, Stepsize, Summary, rand::Rng, stream,
};

fn zero_map() -> Contraction {
    Contraction::new(Norm::max(1).unwrap(), 0.0, |_, mut out| out[0] = 0.0).unwrap()
}

fn averaging() -> impl Operator {
    zero_map().with_sampler(Noise::additive(1.0), |_, rng, mut out| {
        out[0] = rng.random_range(-1.0..1.0)
    })
}

fn limit(step: u64) -> f64 {
    if step < 200 {
        1.0
    } else {
        1.8 / (step as f64).sqrt()
    }
}

fn engine() -> Replicates<'static> {
    Replicates::new(Stepsize::harmonic(2.0, 4.0).unwrap(), 3000, 101)
        .seed(5)
        .limit(&limit)
}

#[test]
fn statistics_and_crossings_equal_those_of_a_plain_loop() {
    let (mut crossed, mut last) = (0, Vec::new());
    for replicate in 0..101 {
        let (mut rng, mut x, mut above) = (stream(5, replicate, 0), 0f64, false);
        for k in 0..3000 {
            x += 2.0 / (k as f64 + 4.0) * (rng.random_range(-1.0..1.0) - x);
            above |= x.abs() > limit(k + 1);
        }
        crossed += u64::from(above);
        last.push(x.abs());
    }
    last.sort_by(f64::total_cmp);
    let summary = engine().run(&averaging()).unwrap();
    let errors = summary.errors().last().unwrap();
    assert!((5..96).contains(&crossed));
    assert_eq!(
        (summary.crossings()[0].count, errors.largest()),
        (crossed, last[100])
    );
    assert!(
        (errors.root_mean_square() / (last.iter().map(|x| x * x).sum::<f64>() / 101.0).sqrt()
            - 1.0)
            .abs()
            < 1e-14
    );
    assert!((errors.quantile(0.5) / last[50] - 1.0).abs() < 0.008);

    // With f = 0 and x₀ = 0, the iterate is the averaged noise, and z stays at 0.
    assert_eq!(
        engine()
            .measure(Quantity::AveragedNoise)
            .run(&averaging())
            .unwrap(),
        summary
    );
    assert_eq!(
        engine()
            .measure(Quantity::AuxiliaryError)
            .run(&averaging())
            .unwrap()
            .errors()[5]
            .largest(),
        0.0
    );
}

#[test]
fn a_single_step_between_checkpoints_is_checked() {
    let notch = |step| if step == 2777 { 0.0 } else { 1.0 };
    assert_eq!(
        engine()
            .limit(&notch)
            .run(&averaging())
            .unwrap()
            .crossings()[1]
            .count,
        101
    );
}

#[test]
fn threads_instruction_sets_shards_and_resuming_give_the_same_bits() {
    let (operator, whole) = (averaging(), engine().threads(1).run(&averaging()).unwrap());
    for (set, threads) in InstructionSet::available().into_iter().zip(2..) {
        assert_eq!(
            engine()
                .instructions(set)
                .threads(threads)
                .run(&operator)
                .unwrap(),
            whole
        );
    }
    let [mut merged, first, second] =
        [70..101, 0..13, 13..70].map(|range| engine().only(range).run(&operator).unwrap());
    merged.merge(&first).unwrap();
    let saved = serde_json::from_str(&serde_json::to_string(&merged).unwrap()).unwrap();
    assert_eq!(engine().resume(saved).run(&operator).unwrap(), whole);
    assert_eq!(
        merged.merge(&first),
        Err(CoreError::Overlap { replicate: 0 })
    );
    merged.merge(&second).unwrap();
    assert_eq!(merged, whole);
    assert_ne!(engine().seed(6).run(&operator).unwrap(), whole);
}

#[test]
fn a_cancelled_run_keeps_what_finished() {
    struct StopEarly(Cancel);
    impl Monitor for StopEarly {
        fn advanced(&self, _: u64) {
            self.0.cancel();
        }
    }
    let monitor = StopEarly(Cancel::default());
    let part: Summary = engine()
        .threads(1)
        .cancel_on(monitor.0.clone())
        .monitor(&monitor)
        .run(&averaging())
        .unwrap();
    assert!((1..101).contains(&part.replicates()));
    assert_eq!(
        engine().resume(part).run(&averaging()).unwrap(),
        engine().run(&averaging()).unwrap()
    );
}

#[test]
fn divergence_and_nan_are_reported_with_the_step() {
    let doubling = zero_map().with_sampler(Noise::default(), |x, _, mut out| {
        out[0] = if x[0] > 1000.0 { f64::NAN } else { 2.0 * x[0] }
    });
    let summary = Replicates::new(Stepsize::constant(1.0).unwrap(), 500, 3)
        .start(&[1.0])
        .limit(&|_| 1e9)
        .run(&doubling)
        .unwrap();
    assert_eq!(
        summary.divergence(),
        Some(Divergence {
            step: 11,
            replicate: 0,
            count: 3
        })
    );
    assert_eq!(
        (summary.crossings()[0].count, summary.errors()[3].largest()),
        (3, 1024.0)
    );
    assert_eq!(summary.errors()[4].root_mean_square(), f64::INFINITY);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, cases: 64, ..Default::default() })]

    #[test]
    fn histograms_merge_in_any_order_at_any_scale(values in prop::collection::vec(0.0..1e3f64, 1..50), cut in 0..50usize, power in -290..290) {
        let gather = |values: &mut dyn Iterator<Item = &f64>| {
            let mut all = Distribution::default();
            values.for_each(|x| all.record(x * 10f64.powi(power)));
            all
        };
        let mut merged = gather(&mut values.iter().skip(cut).rev());
        merged.merge(&gather(&mut values.iter().take(cut)));
        prop_assert_eq!(&merged, &gather(&mut values.iter()));
        let rms = (values.iter().map(|x| x * x).sum::<f64>() / values.len() as f64).sqrt();
        prop_assert!((merged.root_mean_square() / 10f64.powi(power) / rms - 1.0).abs() < 1e-13);
    }
}
