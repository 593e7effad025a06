//! False declarations and empty bounds do not pass, and true ones do.

use sa_validate::{
    Case, Experiment, Finding, Refutation, Verdict, VerdictCounts, audit, audit_structure,
    ndarray::{Array1, Array2},
    rand::Rng,
    sa_core::{
        Contraction, Declared, Generator, Noise, NoiseModel, Norm, Operator, Simulator, Stepsize,
        stream,
    },
    sa_operators::{BellmanStructure, ModelSampler, problems},
    sa_theory::{Formula, Guarantee},
};

/// f(x) = x/2 for x below 50, and steeper above. The noise is ±(1 + |x|/10).
fn refutations(noise: Noise) -> Vec<(String, Refutation)> {
    let map = |x: f64| 0.5 * x + 0.3 * (x - 50.0).max(0.0);
    let exact = Contraction::new(Norm::max(1).unwrap(), 0.5, move |x, mut out| {
        out[0] = map(x[0])
    })
    .unwrap();
    let operator = exact.with_sampler(noise, move |x, rng, mut out| {
        out[0] = map(x[0]) + (1.0 + x[0].abs() / 10.0) * if rng.random() { 1.0 } else { -1.0 };
    });
    audit(&operator, &[0.0], 0)
        .unwrap()
        .into_iter()
        .filter_map(|finding| Some((finding.check.claim, finding.refutation?)))
        .collect()
}

#[test]
fn only_the_false_claims_are_refuted_and_at_true_counterexamples() {
    let found = refutations(Noise::multiplicative(1.01));
    let [
        (
            claim,
            Refutation {
                point,
                other: Some(other),
                ..
            },
        ),
    ] = &found[..]
    else {
        panic!("{found:?}")
    };
    assert!(claim == "contraction factor" && point[0].max(other[0]) > 50.0);

    for (noise, claim) in [
        (Noise::additive(2.0), "sure size of the noise"),
        (
            Noise::additive(2.0).only_in_mean(),
            "mean square of the noise",
        ),
    ] {
        assert!(
            refutations(noise)
                .iter()
                .any(|(refuted, at)| refuted == claim && at.point[0].abs() > 10.0)
        );
    }
}

fn sign(rng: &mut Generator) -> f64 {
    if rng.random() { 1.0 } else { -1.0 }
}

/// The claims that did not pass.
fn doubted(findings: &[Finding]) -> Vec<(&str, Verdict)> {
    let checks = findings.iter().map(|finding| &finding.check);
    checks
        .filter(|check| check.verdict != Verdict::Pass)
        .map(|check| (check.claim.as_str(), check.verdict))
        .collect()
}

/// `f(x) = x/2 + shift`, whose fixed point is `2·shift`.
fn halving(shift: f64, declared: f64) -> Contraction {
    let map = move |x: sa_validate::ndarray::ArrayView1<f64>| x[0] / 2.0 + shift;
    Contraction::with_fixed_point(
        Norm::max(1).unwrap(),
        0.5,
        &[declared],
        move |x, mut out| out[0] = map(x),
    )
    .unwrap()
}

fn experiment(operator: &dyn Operator) -> Experiment<'_> {
    Experiment::new("halving", operator, Stepsize::harmonic(4.0, 8.0).unwrap())
        .steps(2000)
        .replicates(32)
}

#[test]
fn a_false_fixed_point_is_refuted() {
    for (shift, declared) in [
        (1.0, 7.0),
        (1.0, 0.0),
        (1.0, 2.05),
        (5e5, 1e6 + 1.0),
        (1e-6, 0.0),
    ] {
        let operator =
            halving(shift, declared).with_noise(NoiseModel::bounded(shift.min(1.0)).unwrap());
        let case = experiment(&operator).start(&[2.0 * shift]).run().unwrap();
        let last = case.checks.last().unwrap();
        assert_eq!(
            (last.claim.as_str(), last.verdict),
            ("fixed point", Verdict::Fail),
            "{declared}"
        );
        assert_eq!(
            doubted(&audit(&operator, &[0.0], 0).unwrap()),
            [("fixed point", Verdict::Fail)]
        );
    }
    let rough = halving(1.0 / 3.0, 0.6667).with_noise(NoiseModel::bounded(1.0).unwrap());
    assert!(experiment(&rough).run().unwrap().passed());
}

#[test]
fn a_bound_that_ends_no_better_than_the_start_is_vacuous() {
    let operator = halving(1.0, 2.0).with_noise(NoiseModel::bounded(0.1).unwrap());
    let run = |start: f64, bound: f64| -> Case {
        experiment(&operator)
            .start(&[start])
            .claim("constant", Formula(Guarantee::MeanSquare, move |_| bound))
            .run()
            .unwrap()
    };
    let empty = run(0.0, 7e38);
    assert_eq!(empty.checks[0].verdict, Verdict::Vacuous);
    assert!(empty.passed());
    assert_eq!(
        VerdictCounts::of(&empty.checks).to_string(),
        "0 passed, 0 failed, 1 vacuous, 0 inconclusive: nothing was shown to hold"
    );
    assert_eq!(run(0.0, 2.0).checks[0].verdict, Verdict::Vacuous);
    assert_eq!(run(0.0, 1.9).checks[0].verdict, Verdict::Pass);
    assert_eq!(run(2.0, 1.0).checks[0].verdict, Verdict::Pass);
    assert_eq!(run(2.0, f64::INFINITY).checks[0].verdict, Verdict::Vacuous);
}

#[test]
fn built_in_bounds_that_say_nothing_at_the_end_are_vacuous() {
    for keys in [
        "model = 'boyan'\nsteps = 1000",
        "model = 'witness'\nconstant = 0.5\nsteps = 1000",
    ] {
        let study =
            sa_validate::Study::parse(&format!("{keys}\nreplicates = 16"), "study".as_ref())
                .unwrap();
        let results = sa_validate::StudyRun::default().run(&study).unwrap();
        let counts = VerdictCounts::of(&results.cases[0].checks);
        assert!(
            counts.vacuous > 0 && counts.passed + counts.failed == 0,
            "{keys}: {counts}"
        );
    }
}

/// 0.05⁶ is above the false-alarm rate of 1e-9, and 0.05⁷ is below it.
#[test]
fn too_few_runs_to_fail_are_not_a_pass() {
    let operator = halving(1.0, 2.0).with_noise(NoiseModel::bounded(0.1).unwrap());
    for (replicates, verdict) in [(6, Verdict::Inconclusive), (7, Verdict::Pass)] {
        let case = experiment(&operator).replicates(replicates).run().unwrap();
        let check = case
            .checks
            .iter()
            .find(|check| check.claim == "all-time-envelope");
        assert_eq!(check.unwrap().verdict, verdict);
    }
}

#[test]
fn noise_without_a_variance_is_not_a_pass() {
    for (index, sigma) in [(1.5, 5.0), (1.5, 1e4), (1.2, 50.0), (1.9, 10.0)] {
        for seed in 0..3 {
            let noise = Noise::additive(sigma).only_in_mean();
            let operator = halving(0.0, 0.0).with_sampler(noise, move |x, rng, mut out| {
                out[0] = x[0] / 2.0 + sign(rng) * (1.0 - rng.random::<f64>()).powf(-1.0 / index);
            });
            let findings = audit(&operator, &[0.0], seed).unwrap();
            let found = doubted(&findings);
            assert!(
                found
                    .iter()
                    .any(|(claim, _)| *claim == "mean square of the noise"),
                "{index} {sigma} {seed}"
            );
        }
    }
}

#[test]
fn gaussian_noise_passes_at_its_own_deviation_and_not_below() {
    let run = |declared: f64, seed| {
        let exact = halving(0.0, 0.0);
        let operator = exact.with_sampler(
            Noise::additive(declared).only_in_mean(),
            |x, rng, mut out| {
                let radius = (-2.0 * (1.0 - rng.random::<f64>()).ln()).sqrt();
                out[0] = x[0] / 2.0 + radius * (std::f64::consts::TAU * rng.random::<f64>()).cos();
            },
        );
        audit(&operator, &[0.0], seed).unwrap()
    };
    // A true claim is in doubt only beyond five standard errors: under 1e-6 for each seed.
    for seed in 0..3 {
        assert_eq!(doubted(&run(1.0, seed)), []);
        assert_eq!(
            doubted(&run(0.97, seed)),
            [("mean square of the noise", Verdict::Fail)]
        );
    }
}

#[test]
fn the_worst_direction_is_found_in_every_norm() {
    const DIM: usize = 50;
    let mut rng = stream(1, 0, 0);
    let signs = Array2::from_shape_fn((DIM, DIM), |_| sign(&mut rng) / DIM as f64);
    // `u vᵀ` with `v·u = 0` vanishes when applied twice. Its ℓp norm is ‖u‖_p ‖v‖_q.
    let u = Array1::from_shape_fn(DIM, |_| sign(&mut rng));
    let rank_one = Array2::from_shape_fn((DIM, DIM), |(i, j)| {
        u[i] * u[j] * [1.0, -1.0][j % 2] / DIM as f64
    });
    let weights = Array1::from_shape_fn(DIM, |i| 1.0 + i as f64);
    let weighted =
        Array2::from_shape_fn((DIM, DIM), |(i, j)| signs[[i, j]] * weights[i] / weights[j]);
    // Each matrix has the norm 1.
    let cases = [
        (Norm::max(DIM).unwrap(), signs.clone()),
        (Norm::lp(1.0, DIM).unwrap(), signs),
        (
            Norm::max(DIM).unwrap().weighted(&weights).unwrap(),
            weighted,
        ),
        (Norm::euclidean(DIM).unwrap(), rank_one.clone()),
        (Norm::lp(3.0, DIM).unwrap(), rank_one),
    ];
    for (norm, matrix) in cases {
        for (size, expected) in [
            (0.9, vec![]),
            (0.91, vec![("contraction factor", Verdict::Fail)]),
        ] {
            let matrix = &matrix * size;
            let exact =
                Contraction::with_fixed_point(norm.clone(), 0.9, &[0.0; DIM], move |x, mut out| {
                    out.assign(&matrix.dot(&x));
                });
            let operator = exact.unwrap().with_sampler(Noise::default(), |_, _, _| {});
            let findings = audit(&operator, &[0.0; DIM], 0).unwrap();
            assert_eq!(doubted(&findings), expected, "{norm}");
            assert!((findings[0].check.measured.0 - size).abs() < 1e-6, "{norm}");
        }
    }
}

#[test]
fn each_false_part_of_a_structure_is_refuted() {
    let refuted = |map: fn(f64) -> f64, declared: Declared| -> Vec<String> {
        let simulator = Simulator::new(1, move |x, rng, mut out| out[0] = map(x[0]) + sign(rng));
        let findings = audit_structure(&declared, &simulator, &[0.0], 0).unwrap();
        let doubts = doubted(&findings);
        assert!(
            doubts.iter().all(|doubt| doubt.1 == Verdict::Fail),
            "{doubts:?}"
        );
        doubts.iter().map(|doubt| doubt.0.to_owned()).collect()
    };
    let within = |factor, high: f64| {
        Declared::samples_within(Norm::max(1).unwrap(), factor, -high..=high).unwrap()
    };
    let bent = |x: f64| 0.9 * x.abs().min(5.0);
    assert!(refuted(bent, within(0.9, 5.5)).is_empty());
    assert_eq!(refuted(bent, within(0.9, 5.5).affine()), ["affine"]);
    assert_eq!(
        refuted(|x| 0.5 * x.tanh(), within(0.5, 1.5).affine()),
        ["affine"]
    );
    assert_eq!(
        refuted(bent, within(0.9, 5.0)),
        ["bound on a sample", "range of a sample"]
    );
    assert!(refuted(bent, within(0.85, 5.5)).contains(&"contraction".to_owned()));

    let growing = Declared::new(Norm::max(1).unwrap(), 0.9, |x| 0.1 * x[0].abs() + 1.0);
    assert!(refuted(|x| 0.9 * x, growing.unwrap().affine()).is_empty());
}

#[test]
fn a_shortest_path_that_lasts_longer_than_declared_is_refuted() {
    // The episodes last 10 steps on average.
    let mdp = problems::by_name("rare-termination:0.1", None).unwrap().mdp;
    let sampler = ModelSampler::new(mdp, 1.0).unwrap();
    for (longest, expected) in [(10.0, vec![]), (8.0, vec![("horizon", Verdict::Fail)])] {
        let structure = BellmanStructure::shortest_path(&[1], longest, 0.0..=1.0).unwrap();
        let findings = audit_structure(&structure, &sampler, &[0.0], 0).unwrap();
        assert_eq!(doubted(&findings), expected);
    }
    assert!(audit_structure(sampler.structure(), &sampler, &[0.0, 0.0], 0).is_err());
}

#[test]
fn an_experiment_audits_first_unless_told_not_to() {
    let audit_of = |case: Case| case.facts.into_iter().find(|(label, _)| label == "audit");
    let operator = halving(1.0, 2.0).with_noise(NoiseModel::bounded(1.0).unwrap());
    let (_, text) = audit_of(experiment(&operator).run().unwrap()).unwrap();
    assert!(text.contains("sure size of the noise") && text.contains("not prove"));

    let mut too_fast = operator.assumptions((&[0.0]).into()).unwrap();
    too_fast.contraction_factor = 0.4;
    let too_quiet = operator.clone().declaring(Noise::additive(0.9));
    for (false_one, claim) in [
        (experiment(&operator).assuming(too_fast), "contraction"),
        (experiment(&too_quiet), "size of the noise"),
    ] {
        let refusal = false_one.run().unwrap_err().to_string();
        assert!(refusal.contains(claim), "{refusal}");
        assert_eq!(audit_of(false_one.without_audit().run().unwrap()), None);
    }
}

/// Runs stay within 2 of the fixed point, where the noise is at most 1. Further out it is larger.
#[test]
fn noise_that_no_run_can_meet_does_not_stop_a_bound() {
    let growing = halving(0.0, 0.0).with_sampler(Noise::additive(1.0), |x, rng, mut out| {
        out[0] = x[0] / 2.0 + sign(rng) * (x[0].abs() / 2.0).max(1.0);
    });
    assert!(experiment(&growing).run().is_err());
    let within = growing.clone().with_sure_range(2.0).unwrap();
    assert!(experiment(&within).run().unwrap().passed());
    let too_wide = growing.with_sure_range(3.0).unwrap();
    assert!(experiment(&too_wide).run().is_err());
}
