//! The audit refutes a map that is not continuous, and does not take rounding for a jump.

use sa_theory::{
    Norm,
    audit::{Finding, Verdict, audit, audit_before_a_bound},
    ndarray::{Array1, ArrayView1},
    sa_core::{Contraction, Noise, NoiseModel, Operator, rand::Rng},
};

/// Each pair of two states and two actions: its reward, and its chance of leading to state 1.
const PAIRS: [(f64, f64); 4] = [(0.0, 0.1), (0.3, 0.8), (1.0, 0.5), (0.2, 0.9)];

/// Double Q-learning's mean target: each table picks the action, and the other values it.
fn double_q(x: ArrayView1<f64>) -> Array1<f64> {
    Array1::from_shape_fn(8, |entry| {
        let (own, other) = if entry < 4 { (0, 4) } else { (4, 0) };
        let value = |state: usize| {
            let action = usize::from(x[own + 2 * state + 1] > x[own + 2 * state]);
            x[other + 2 * state + action]
        };
        let (reward, chance) = PAIRS[entry % 4];
        reward + 0.9 * ((1.0 - chance) * value(0) + chance * value(1))
    })
}

fn operator(
    dim: usize,
    factor: f64,
    map: impl Fn(ArrayView1<f64>) -> Array1<f64> + Send + Sync + 'static,
) -> impl Operator {
    let norm = Norm::max(dim).unwrap();
    let exact = Contraction::new(norm, factor, move |x, mut out| out.assign(&map(x)));
    exact.unwrap().with_sampler(Noise::default(), |_, _, _| {})
}

fn of_the_factor(operator: &dyn Operator, seed: u64) -> Finding {
    let findings = audit(operator, &vec![0.0; operator.dim()], seed).unwrap();
    let mut findings = findings.into_iter();
    (findings.find(|it| it.check.claim == "contraction factor")).unwrap()
}

/// The stretch between the two points that refute the factor, worked out afresh.
fn stretch(finding: Finding, map: impl Fn(ArrayView1<f64>) -> Array1<f64>) -> f64 {
    let refutation = finding.refutation.expect("no jump was found");
    let (x, y) = (refutation.point, refutation.other.unwrap());
    let size = |z: Array1<f64>| z.fold(0.0, |most, entry| entry.abs().max(most));
    size(map(x.view()) - map(y.view())) / size(x - y)
}

#[test]
fn double_q_learning_is_refuted_across_a_tie() {
    for seed in 0..10 {
        let finding = of_the_factor(&operator(8, 0.9, double_q), seed);
        assert!(stretch(finding, double_q) > 1e4);
    }
}

/// The jump runs against the slope, so that no long segment is stretched.
#[test]
fn a_small_jump_under_a_slope_is_found() {
    let map = |x: ArrayView1<f64>| x.mapv(|x| 0.5 * x - if x > 0.737 { 2e-4 } else { 0.0 });
    for (dim, seed) in [1, 5].into_iter().zip(0..) {
        assert!(stretch(of_the_factor(&operator(dim, 0.9, map), seed), map) > 100.0);
    }
}

#[test]
fn kinks_large_values_and_single_precision_pass() {
    let q_learning = |x: ArrayView1<f64>| {
        let both: Array1<f64> = x.iter().chain(&x).copied().collect();
        double_q(both.view()).into_iter().take(4).collect()
    };
    let large = |x: ArrayView1<f64>| x.mapv(|x| 0.9 * x + 1e12);
    let single = |x: ArrayView1<f64>| x.mapv(|x| f64::from(0.9 * x as f32 + 0.3));
    let single =
        Contraction::with_fixed_point(Norm::max(3).unwrap(), 0.9, &[3.0; 3], move |x, mut out| {
            out.assign(&single(x))
        });
    let operators: [&dyn Operator; 3] = [
        &operator(4, 0.9, q_learning),
        &operator(3, 0.9, large),
        &single.unwrap().with_sampler(Noise::default(), |_, _, _| {}),
    ];
    for (index, operator) in operators.into_iter().enumerate() {
        for seed in 0..10 {
            let check = of_the_factor(operator, seed).check;
            assert_eq!(check.verdict, Verdict::Pass, "{index}: {check:?}");
        }
    }
}

#[test]
fn an_overflow_far_out_is_inconclusive() {
    let soft = |x: ArrayView1<f64>| Array1::from_elem(2, 2.0 + 0.9 * x.mapv(f64::exp).sum().ln());
    let check = of_the_factor(&operator(2, 0.9, soft), 0).check;
    assert_eq!(check.verdict, Verdict::Inconclusive);
}

#[test]
fn a_map_that_is_not_finite_at_the_start_is_refused() {
    let partial = operator(1, 0.5, |x| {
        x.mapv(|x| if x < -1.0 { f64::NAN } else { x / 2.0 })
    });
    let refusal = audit_before_a_bound(&partial, &[-2.0], None).unwrap_err();
    assert!(refusal.to_string().contains("not finite"), "{refusal}");
}

/// Each factor is the least true one, so that any rounding takes a measured stretch beyond it.
#[test]
fn rounding_does_not_stop_a_bound_but_a_hundredth_too_little_does() {
    type Map = fn(f64) -> f64;
    let maps: [(&str, Map); 5] = [
        ("terms cancel", |x| 0.9 * (x + 1e4) - 9e3),
        ("single precision", |x| f64::from(0.9 * x as f32 + 0.3)),
        ("single gradient", |x| x - 0.1 * f64::from(x as f32 - 7.0)),
        ("inner tolerance", |x| (0.9e8 * x).round() / 1e8 + 1.0),
        ("overflow nearby", |x| {
            0.5 + 0.009 * (100.0 * x).exp().ln_1p()
        }),
    ];
    for (name, map) in maps {
        let found = operator(2, 0.9, move |x| x.mapv(map));
        let is_refused = |factor| {
            let norm = Norm::max(2).unwrap();
            let exact = Contraction::with_fixed_point(
                norm,
                factor,
                found.fixed_point(),
                move |x, mut out| {
                    out.assign(&x.mapv(map));
                },
            );
            let operator =
                exact
                    .unwrap()
                    .with_sampler(Noise::additive(0.1), move |x, rng, mut out| {
                        out.assign(&x.mapv(|x| {
                            map(x) + f64::from(if rng.random() { 0.1_f32 } else { -0.1 })
                        }));
                    });
            audit_before_a_bound(&operator, &[0.0; 2], None).is_err()
        };
        assert_eq!([0.9, 0.89].map(is_refused), [false, true], "{name}");
    }
}

/// A true claim fails with probability at most 1e-9.
#[test]
fn a_sub_gaussian_sigma_below_the_deviation_is_refuted() {
    let fails = |sigma| {
        let exact = Contraction::new(Norm::max(1).unwrap(), 0.5, |x, mut out| out[0] = x[0] / 2.0);
        let signs = exact.unwrap().with_noise(NoiseModel::bounded(1.0).unwrap());
        let findings = audit(&signs.declaring(Noise::sub_gaussian(sigma)), &[0.0], 0).unwrap();
        findings.iter().any(|it| it.refutation.is_some())
    };
    assert_eq!([fails(1.0), fails(0.5)], [false, true]);
}
