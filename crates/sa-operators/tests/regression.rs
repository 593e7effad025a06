//! SGD for regression, against closed forms, the audit and plain loops.

use sa_operators::{
    Loss, Operator, OperatorError, Regression, RegressionError, Sampler,
    ndarray::{Array1, Array2, array},
    rand::Rng,
    sa_core::{InstructionSet, Iteration, Replicates, stream},
};
use sa_theory::{
    Bound, Envelope, FailureProbability, Guarantee, Planner,
    audit::{Verdict, audit},
};

const CASES: [(Loss, f64); 3] = [
    (Loss::Squared, 0.0),
    (Loss::Squared, 0.3),
    (Loss::Logistic, 0.1),
];

fn random(rows: usize, dim: usize, (loss, ridge): (Loss, f64)) -> Regression {
    let mut rng = stream(3, 0, 0);
    let features = Array2::from_shape_fn((rows, dim), |_| rng.random_range(-1.0..1.0));
    let targets = features.column(0).mapv(|a: f64| {
        let y = 2.0 * a + rng.random_range(-1.0..1.0);
        if loss == Loss::Logistic {
            y.signum()
        } else {
            y
        }
    });
    Regression::new(&features, &targets, loss, ridge).unwrap()
}

#[test]
fn the_minimiser_and_the_curvatures_have_their_closed_forms() {
    // The mean of aaᵀ is diag(2, 1/2), and the mean of ya is (3, 1).
    let sgd = Regression::new(
        &array![[2.0, 0.0], [0.0, 1.0]],
        &[3.0, 2.0],
        Loss::Squared,
        0.5,
    )
    .unwrap();
    let off = &sgd.fixed_point() - array![1.2, 1.0];
    assert!(off.dot(&off).sqrt() <= sgd.fixed_point_error() && sgd.fixed_point_error() < 1e-12);
    assert!((1.0 - 1e-9..=1.0).contains(&sgd.strong_convexity()));
    assert!((2.5..2.5 + 1e-9).contains(&sgd.smoothness()));

    // At w = ln 2 the prediction is 2/3, and three labels in four are the greater: 2/3 − 3/4 + ρw = 0.
    let ridge = 1.0 / (12.0 * 2f64.ln());
    let sgd = Regression::new(
        &Array2::ones((4, 1)),
        &[7.0, 7.0, -2.0, 7.0],
        Loss::Logistic,
        ridge,
    )
    .unwrap();
    assert!((sgd.fixed_point()[0] - 2f64.ln()).abs() <= sgd.fixed_point_error());
    assert!(sgd.fixed_point_error() < 1e-12 && sgd.strong_convexity() == ridge);
}

#[test]
fn the_audit_refutes_nothing() {
    for case in CASES {
        let findings = audit(&random(40, 3, case), &[0.0; 3], 0).unwrap();
        assert!(findings.len() >= 7);
        for finding in findings {
            assert_eq!(
                finding.check.verdict,
                Verdict::Pass,
                "{case:?}: {:?}",
                finding.check
            );
        }
    }
}

#[test]
fn the_kernel_is_the_plain_loop_on_every_instruction_set() {
    for (case, dim) in CASES.into_iter().zip([1, 7, 21]) {
        let sgd = random(50, dim, case);
        let runs = || Replicates::new(sgd.stepsize(), 300, 19).seed(5);
        let mut plain = Iteration::new(&sgd, sgd.stepsize(), &Array1::zeros(dim), 5).unwrap();
        plain.run(300).unwrap();
        let found = runs().iterates(&sgd, 0).unwrap().last;
        assert!(
            (&found.row(0) - &plain.iterate())
                .iter()
                .all(|it| it.abs() < 1e-12)
        );
        for set in InstructionSet::available() {
            assert_eq!(
                runs().instructions(set).iterates(&sgd, 0).unwrap().last,
                found
            );
        }
    }
}

/// With the rows `±√d·e_j`, each coordinate's mean square obeys a recursion of its own, which is exact.
#[test]
fn the_envelope_in_100_dimensions_is_within_a_tenth_of_the_exact_error() {
    const DIM: usize = 100;
    const STEPS: u64 = 100_000;
    let d = DIM as f64;
    let features = Array2::from_shape_fn((2 * DIM, DIM), |(row, j)| {
        d.sqrt() * f64::from(row / 2 == j)
    });
    // The minimiser is 0.1 in each coordinate, and every residual there is ±1.
    let targets = Array1::from_shape_fn(2 * DIM, |row| [0.0, 2.0][row % 2]);
    let sgd = Regression::new(&features, &targets, Loss::Squared, 0.0).unwrap();
    let assumptions = sgd.assumptions(Array1::zeros(DIM).view()).unwrap();
    let envelope = Envelope::mean_square(&assumptions, &sgd.stepsize(), STEPS).unwrap();
    let (stepsize, mut square) = (sgd.stepsize(), 1.0);
    for step in 0..STEPS {
        let rate = sgd.learning_rate_scale() * stepsize.at(step);
        square = (1.0 - 2.0 * rate + rate * rate * d) * square + rate * rate * d;
        assert!(square.sqrt() <= envelope.error(step + 1));
    }
    assert!(envelope.error(STEPS) < 1.1 * square.sqrt());
    // The error's square is a sum of 100 nearly independent terms, so 10% is over five deviations of 16 runs.
    let summary = Replicates::new(stepsize, STEPS, 16).run(&sgd).unwrap();
    let measured = summary.errors().last().unwrap().root_mean_square();
    assert!((measured / square.sqrt() - 1.0).abs() < 0.1);
}

/// It fails wrongly with probability under 10⁻⁶.
#[test]
fn runs_stay_within_the_all_time_envelope() {
    for case in CASES {
        let sgd = random(40, 2, case);
        let start = Array1::zeros(sgd.dim());
        let assumptions = sgd.assumptions(start.view()).unwrap();
        let delta = FailureProbability::new(1e-9).unwrap();
        let planner = Planner::new(&assumptions, Guarantee::AllTime(delta));
        let stepsize = planner.for_budget(100_000).unwrap().stepsize;
        let envelope = Envelope::all_time(&assumptions, &stepsize, delta, 100_000).unwrap();
        assert!(
            envelope.error(100_000) < assumptions.initial_error,
            "{case:?}"
        );
        let summary = Replicates::new(stepsize, 100_000, 16)
            .limit(&envelope)
            .run(&sgd);
        assert_eq!(summary.unwrap().crossings()[0].count, 0);
    }
}

#[test]
fn bad_data_are_refused() {
    use RegressionError::*;
    let refusal = |features: Array2<f64>, targets: &[f64], loss, ridge| match Regression::new(
        &features, targets, loss, ridge,
    ) {
        Err(OperatorError::Regression(error)) => error,
        other => panic!("{other:?}"),
    };
    let squared = |features, targets: &[f64]| refusal(features, targets, Loss::Squared, 0.0);
    let column = || array![[1.0], [2.0], [3.0]];
    assert!(matches!(squared(Array2::zeros((0, 2)), &[]), Shape { .. }));
    assert!(matches!(
        squared(Array2::zeros((1, 1025)), &[0.0]),
        Shape { .. }
    ));
    assert!(matches!(
        squared(column(), &[1.0]),
        TargetCount {
            rows: 3,
            targets: 1
        }
    ));
    assert!(matches!(
        squared(array![[1.0, f64::NAN]], &[1.0]),
        Feature {
            row: 0,
            column: 1,
            ..
        }
    ));
    assert!(matches!(
        squared(column(), &[0.0, f64::INFINITY, 0.0]),
        Target { row: 1, .. }
    ));
    assert!(matches!(squared(column() * 1e200, &[0.0; 3]), Size { .. }));
    assert!(matches!(
        squared(array![[1.0, 2.0], [2.0, 4.0]], &[1.0, 0.0]),
        Singular { .. }
    ));
    assert!(matches!(
        squared(Array2::zeros((2, 2)), &[1.0, 0.0]),
        Singular { .. }
    ));
    assert_eq!(
        refusal(column(), &[0.0, 1.0, 2.0], Loss::Logistic, 1.0),
        Classes { found: 3 }
    );
    assert_eq!(
        refusal(column(), &[0.0, 1.0, 1.0], Loss::Logistic, 0.0),
        NoRidge
    );
    for ridge in [-1.0, f64::NAN] {
        assert!(Regression::new(&column(), &[0.0; 3], Loss::Squared, ridge).is_err());
    }
}
