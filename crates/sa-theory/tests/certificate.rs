//! The certificate. With δ = 1e-9, each assertion that a radius covers the error has that false-alarm rate.

use sa_theory::{
    Certifier, Declared, FailureProbability, Norm, Simulator, Streams, TheoryError,
    ndarray::{Array1, array},
    rand::Rng,
    sa_core::Sampler,
};

fn sure() -> FailureProbability {
    FailureProbability::new(1e-9).unwrap()
}

/// f(x) = (x₁/2 + 1/2, x₀/2), whose fixed point is (2/3, 1/3), with noise in ±1/2.
fn swap() -> impl Sampler {
    Simulator::new(2, |x, rng, mut out| {
        out[0] = x[1].clamp(-2.0, 2.0) / 2.0 + rng.random::<f64>();
        out[1] = x[0].clamp(-2.0, 2.0) / 2.0 + rng.random::<f64>() - 0.5;
    })
}

fn declared(norm: Norm) -> Declared {
    Declared::samples_within(norm, 0.5, -1.5..=2.0).unwrap()
}

#[test]
fn runs_reach_epsilon_and_go_on_to_a_smaller_one() {
    let norms = [
        Norm::max(2),
        Norm::lp(1.0, 2),
        Norm::quadratic(array![[2.0, 1.0], [1.0, 2.0]].view()),
    ]
    .map(Result::unwrap);
    for (norm, affine) in norms
        .into_iter()
        .flat_map(|norm| [(norm.clone(), false), (norm, true)])
    {
        let structure = if affine {
            declared(norm.clone()).affine()
        } else {
            declared(norm.clone())
        };
        let (mut certifier, mut streams) = (
            Certifier::new(structure, &[0.0; 2], 0.2, sure()).unwrap(),
            Streams::new(1),
        );
        for epsilon in [0.2, 0.02] {
            certifier.aim(epsilon).unwrap();
            let certificate = certifier
                .run(&swap(), &mut streams, Some(20_000_000))
                .unwrap();
            assert!(
                norm.distance(&certificate.estimate, &[2.0 / 3.0, 1.0 / 3.0]) <= certificate.radius
            );
            assert!(
                certificate.radius <= epsilon && certificate.radius > epsilon / 2.0,
                "{norm} {affine}"
            );
        }
    }
}

/// Signs that cancel exactly leave only the noise term, which may not be below the least that Fan's
/// inequality gives at any rate with the whole of δ, nor far above it.
#[test]
fn the_noise_term_matches_its_formula() {
    let structure = Declared::samples_within(Norm::max(1).unwrap(), 0.5, -1.0..=1.0).unwrap();
    let mut certifier =
        Certifier::audit(structure, &[0.0], 0.05, FailureProbability::default()).unwrap();
    while !certifier.is_certified() {
        [1.0, -1.0]
            .iter()
            .for_each(|y| certifier.tell(&[*y]).unwrap());
    }
    // The first 256 samples only aim the window.
    let n = certifier.samples() as f64 - 256.0;
    let at = |t: f64| (40f64.ln() / n - (1.0 - t).ln() - t) / t;
    let least = 2.0
        * (1..1000)
            .map(|i| at(f64::from(i) / 1000.0))
            .fold(f64::MAX, f64::min);
    assert!((1.05..1.35).contains(&(certifier.certificate().radius / least)));
}

#[test]
fn an_audit_bounds_a_wrong_estimate_and_never_certifies_it() {
    let estimate = Array1::from(vec![2.0 / 3.0 + 0.2, 1.0 / 3.0 + 0.2]);
    let mut audit =
        Certifier::audit(declared(Norm::max(2).unwrap()), &estimate, 0.19, sure()).unwrap();
    let certificate = audit
        .run(&swap(), &mut Streams::new(0), Some(300_000))
        .unwrap()
        .clone();
    assert!((0.2..0.215).contains(&certificate.radius) && certificate.estimate == estimate);
    assert_eq!((audit.is_certified(), audit.samples()), (false, 300_000));
}

#[test]
fn a_spent_budget_gives_the_best_so_far() {
    for structure in [
        declared(Norm::max(2).unwrap()),
        declared(Norm::max(2).unwrap()).affine(),
    ] {
        let mut certifier = Certifier::new(structure, &[0.0; 2], 1e-6, sure()).unwrap();
        assert_eq!(
            certifier
                .run(&swap(), &mut Streams::new(0), Some(5))
                .unwrap()
                .radius,
            f64::INFINITY
        );
        assert!(
            (0.001..0.2).contains(
                &certifier
                    .run(&swap(), &mut Streams::new(1), Some(100_000))
                    .unwrap()
                    .radius
            )
        );
    }
}

#[test]
fn a_sample_out_of_range_withdraws_every_certificate() {
    for bad in [5.0, f64::NAN] {
        let mut certifier =
            Certifier::new(declared(Norm::max(2).unwrap()), &[0.0; 2], 0.5, sure()).unwrap();
        certifier.run(&swap(), &mut Streams::new(0), None).unwrap();
        assert!(matches!(
            certifier.tell(&[0.0, bad]),
            Err(TheoryError::SampleOutOfRange { .. })
        ));
        assert!(!certifier.is_certified() && certifier.tell(&[0.0, 0.0]).is_err());
    }
}

#[test]
fn an_error_below_the_arithmetic_is_refused() {
    let mut certifier =
        Certifier::new(declared(Norm::max(2).unwrap()), &[0.0; 2], 1e-17, sure()).unwrap();
    assert!(matches!(
        certifier.run(&swap(), &mut Streams::new(0), None),
        Err(TheoryError::OutOfReach { .. })
    ));
}
