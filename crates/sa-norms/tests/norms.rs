//! Norms and their constants, against closed forms and exact enumeration.

use proptest::{prelude::*, test_runner::RngSeed};
use sa_norms::{Equivalence, Norm, NormError, ndarray::array};

fn close(a: f64, b: f64) -> bool {
    (a / b - 1.0).abs() < 1e-12
}

fn norms() -> Vec<Norm> {
    let form = array![[4.0, 1.0, 0.0], [1.0, 3.0, -1.0], [0.0, -1.0, 2.0]];
    let plain = [1.0, 1.5, 2.0, 3.0, 7.5, f64::INFINITY].map(|p| Norm::lp(p, 3).unwrap());
    let weighted = plain
        .clone()
        .map(|norm| norm.weighted(&[0.5, 2.0, 30.0]).unwrap());
    plain
        .into_iter()
        .chain(weighted)
        .chain([Norm::quadratic(form.view()).unwrap()])
        .collect()
}

#[test]
fn values_survive_overflow_and_underflow() {
    for scale in [1e-300, 1.0, 1e300] {
        assert!(close(
            Norm::euclidean(2).unwrap().of(&[3.0 * scale, -4.0 * scale]),
            5.0 * scale
        ));
        // 3³ + 4³ + 5³ = 6³.
        assert!(close(
            Norm::lp(3.0, 3)
                .unwrap()
                .of(&[3.0, 4.0, -5.0].map(|x| x * scale)),
            6.0 * scale
        ));
    }
    let form = array![[2.0, 1.0], [1.0, 3.0]];
    assert!(close(
        Norm::quadratic(form.view()).unwrap().of(&[1.0, 2.0]),
        18f64.sqrt()
    ));
}

#[test]
fn nan_and_wrong_lengths_give_nan() {
    for norm in norms() {
        assert!(norm.of(&[f64::NAN, 1.0, 2.0]).is_nan(), "{norm}");
        assert!(
            norm.distance(&[1.0, 1.0, f64::NAN], &[0.0; 3]).is_nan(),
            "{norm}"
        );
        assert!(norm.of(&[1.0]).is_nan());
    }
}

#[test]
fn constants_match_closed_forms() {
    let zeta = |p, d| Norm::lp(p, d).unwrap().martingale_constant();
    assert!(close(zeta(2.0, 1000), 1.0) && close(zeta(4.0, 16), 3.0) && close(zeta(1.0, 9), 9.0));
    assert!(close(zeta(f64::INFINITY, 1), 1.0) && close(zeta(f64::INFINITY, 3), 3.0));
    // No p on a fine grid does better, and the best comes within the grid's resolution.
    for d in [2, 8, 12, 20, 100, 1_000_000] {
        let grid = (2000..60_000).map(|i| f64::from(i) / 1000.0);
        let best = grid
            .map(|p| (p - 1.0) * (d as f64).powf(2.0 / p))
            .fold(f64::MAX, f64::min);
        assert!(
            (1.0 - 1e-6..=1.0 + 1e-12).contains(&(zeta(f64::INFINITY, d) / best)),
            "{d}"
        );
    }
    assert!(close(
        Norm::lp(3.0, 8).unwrap().concentration_constant(),
        4.0
    ));
}

#[test]
fn bad_parameters_are_refused() {
    assert!(Norm::lp(f64::NAN, 2).is_err() && Norm::lp(0.5, 2).is_err() && Norm::max(0).is_err());
    assert!(Norm::max(2).unwrap().weighted(&[1.0, 0.0]).is_err());
    let indefinite = Norm::quadratic(array![[1.0, 2.0], [2.0, 1.0]].view());
    assert!(matches!(
        indefinite,
        Err(NormError::NotPositiveDefinite { row: 1, .. })
    ));
    let skew = Norm::quadratic(array![[1.0, 0.5], [0.0, 1.0]].view());
    assert!(matches!(skew, Err(NormError::NotSymmetric { .. })));
    let one = Equivalence::new(1.0, 1.0).unwrap();
    let wrong = Norm::custom(3, one, one, |x| x.iter().map(|x| x.abs()).sum());
    assert!(matches!(wrong, Err(NormError::NotEquivalent { .. })));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn equivalences_hold_and_coordinates_invert(x in prop::array::uniform3(-1e3..1e3f64)) {
        for norm in norms() {
            let mut y = x;
            norm.to_coordinates(&mut y);
            let references = [(norm.against_max(), f64::INFINITY), (norm.against_euclidean(), 2.0)];
            for (constants, p) in references {
                let ratio = norm.of(&x) / Norm::lp(p, 3).unwrap().of(&y);
                prop_assert!(constants.lower() <= ratio * (1.0 + 1e-12) && ratio <= constants.upper() * (1.0 + 1e-12));
            }
            norm.from_coordinates(&mut y);
            prop_assert!(norm.distance(&x, &y) <= 1e-12 * norm.of(&x));
        }
    }

    /// The exact mean over all signs of a sum of ±vᵢ.
    #[test]
    fn the_martingale_inequality_holds(terms in prop::collection::vec(prop::array::uniform3(-1.0..1.0f64), 1..6)) {
        for norm in norms() {
            let patterns = 1 << terms.len();
            let sum = |signs: u32| [0, 1, 2].map(|j| {
                terms.iter().enumerate().map(|(i, v)| if signs >> i & 1 == 1 { v[j] } else { -v[j] }).sum()
            });
            let mean = (0..patterns).map(|signs| norm.of(&sum(signs)).powi(2)).sum::<f64>() / f64::from(patterns);
            let parts: f64 = terms.iter().map(|v| norm.of(v).powi(2)).sum();
            prop_assert!(mean <= norm.martingale_constant() * parts * (1.0 + 1e-12));
        }
    }
}
