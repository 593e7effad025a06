//! The bounds on one mean.

use sa_experience::sa_theory::{
    mean::{Atom, excess, fixed_level, regret, uniform_level, upper_mean},
    rand::Rng,
    sa_core::stream,
};

use crate::support::{assert_near, coin_limit, regret_of_two};

#[test]
fn levels_match_their_products() {
    for samples in [1, 7, 1_000] {
        assert_near(
            fixed_level(samples as f64, 0.01),
            regret_of_two(samples) + 100f64.ln(),
            1e-9,
        );
    }
    // With three assets the product telescopes to 2n + 1, and ten states have 45 subsets of two.
    assert_near(regret(3.0, 500.0), 1001f64.ln(), 1e-9);
    assert_near(
        uniform_level(500.0, 2.0, 10.0, 0.01),
        (6.0 * 45.0 * 1001.0 * 100f64).ln(),
        1e-9,
    );
    let large = regret(3.0, 1e12) - (2e12 + 1f64).ln();
    assert!((-1e-12..1e-9).contains(&large), "{large}");
}

#[test]
fn a_coin_gets_the_limit_of_its_relative_entropy() {
    for seen in [0.0, 1e-6, 0.01, 0.5, 0.999] {
        for distance in [1e-10, 1e-5, 0.02, 1.0, 30.0] {
            let atoms = [
                Atom {
                    value: 0.0,
                    weight: 1.0 - seen,
                },
                Atom {
                    value: 1.0,
                    weight: seen,
                },
            ];
            let atoms = &atoms[..if seen > 0.0 { 2 } else { 1 }];
            let (found, expected) = (
                upper_mean(atoms, 1.0, distance, None).bound,
                coin_limit(seen, distance),
            );
            let excess = expected - seen;
            assert!(
                found >= expected - 1e-6 * excess,
                "{seen} {distance}: {found} < {expected}"
            );
            assert_near(found, expected, 1e-5 * excess + 1e-12);
        }
    }
}

/// The definition, on a grid of `ν`.
fn by_definition(samples: &[f64], top: f64, distance: f64) -> f64 {
    let at = |nu: f64| {
        let logs: f64 = samples.iter().map(|x| (nu - x.min(top)).ln()).sum();
        nu - (logs / samples.len() as f64 - distance).exp()
    };
    (-4000..1500)
        .map(|power| at(top + 1.005f64.powi(power)))
        .fold(top, f64::min)
}

#[test]
fn two_points_cover_any_samples_with_their_mean_and_variance() {
    let mut generator = stream(1, 0, 0);
    for case in 0..60 {
        let samples: Vec<f64> = (0..12)
            .map(|_| generator.random::<f64>().powi(1 + case % 4))
            .collect();
        // In some cases the top cuts the samples.
        let (top, distance) = ([0.6, 1.0, 5.0][case as usize % 3], 0.5f64.powi(case % 11));
        let expected = by_definition(&samples, top, distance);
        let atoms: Vec<_> = samples
            .iter()
            .map(|x| Atom {
                value: x.min(top),
                weight: 1.0 / 12.0,
            })
            .collect();
        assert_near(
            upper_mean(&atoms, top, distance, None).bound,
            expected,
            1e-5,
        );

        let mean = samples.iter().sum::<f64>() / 12.0;
        let variance = samples.iter().map(|x| (x - mean).powi(2)).sum::<f64>() / 12.0;
        let most = samples.iter().copied().fold(0.0, f64::max);
        assert!(mean + excess(variance, most - mean, top - mean, distance) >= expected - 1e-5);
    }
}
