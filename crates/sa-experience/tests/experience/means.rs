//! The bounds on one mean.

use sa_experience::sa_theory::{
    mean::{Atom, MeanBatch, excess, fixed_level, regret, uniform_level, upper_mean},
    rand::Rng,
    sa_core::{kernel::fearless_simd::Level, stream},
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

/// The least bound of any `ν`, with the standard library's logarithm. The bound is convex in `ν`.
fn by_ternary_search(atoms: &[Atom], mean: f64, top: f64, distance: f64) -> f64 {
    if top <= mean {
        return top;
    }
    let at = |log_height: f64| {
        let height = (top - mean) * log_height.exp();
        let log = |atom: &Atom| atom.weight * ((mean - atom.value) / height).max(-1.0).ln_1p();
        let logs: f64 = atoms.iter().filter(|atom| atom.weight > 0.0).map(log).sum();
        mean - height * (logs - distance).exp_m1()
    };
    let (mut low, mut high) = (0.0, 40.0);
    for _ in 0..110 {
        let third = (high - low) / 3.0;
        if at(low + third) < at(high - third) {
            high -= third
        } else {
            low += third
        }
    }
    at(low).min(at(high)).min(top)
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

/// Atoms, a top, a distance and a hint, over many scales. Some have an atom at the top, or a tiny weight.
fn varied_means(count: usize) -> Vec<(Vec<Atom>, f64, f64, Option<f64>)> {
    let mut generator = stream(2, 0, 0);
    let mut uniform = move || generator.random::<f64>();
    let one = |case: usize| {
        let scale = 10f64.powf(60.0 * uniform() - 30.0);
        let shift = [0.0, 1e3, -1.0][case % 3] * scale;
        let atom = |_| Atom {
            value: shift + scale * uniform().powi(1 + case as i32 % 5),
            weight: uniform().powi([1, 12][case % 2]),
        };
        let mut atoms: Vec<_> = (0..1 + case % 7).map(atom).collect();
        let total: f64 = atoms.iter().map(|atom| atom.weight).sum();
        for atom in &mut atoms {
            atom.weight /= total;
        }
        let most = atoms.iter().map(|atom| atom.value).fold(f64::MIN, f64::max);
        let top = most + [0.0, 1e-6, 0.3, 100.0][case % 4] * scale;
        let distance = 10f64.powf(16.0 * uniform() - 14.0);
        let hint = (case % 11 < 4).then(|| scale * 10f64.powf(16.0 * uniform() - 8.0));
        (atoms, top, distance, hint)
    };
    (0..count).map(one).collect()
}

#[test]
fn a_batch_gives_each_mean_its_own_bound_on_any_instruction_set() {
    let means = varied_means(20_000);
    let bounds = |level: Level, size: usize| {
        let mut batch = MeanBatch::on(level);
        let mut found = Vec::new();
        for group in means.chunks(size) {
            for (atoms, top, distance, hint) in group {
                let mut added = batch.push(*top, *distance, *hint);
                for &atom in atoms {
                    added.push(atom);
                }
            }
            found.extend_from_slice(batch.bound());
        }
        found
    };
    let found = bounds(Level::new(), MeanBatch::CAPACITY);
    assert!(found == bounds(Level::baseline(), 11));
    for (found, (atoms, top, distance, _)) in found.iter().zip(&means) {
        let mean: f64 = atoms.iter().map(|atom| atom.weight * atom.value).sum();
        let spread: f64 = atoms
            .iter()
            .map(|atom| atom.weight * (atom.value - mean).powi(2))
            .sum();
        let size = top.abs() + mean.abs() + spread.sqrt();
        let rounding = (80 + 4 * atoms.len()) as f64 * f64::EPSILON * size;
        let least = by_ternary_search(atoms, mean, *top, *distance);
        let allowed = least - 16.0 * f64::EPSILON * size
            ..=least + 1e-5 * (least - mean).abs() + 2.0 * rounding;
        assert!(
            allowed.contains(&found.bound),
            "{found:?} for {least} from {atoms:?}, {top}, {distance}"
        );
    }
}

#[test]
fn an_excess_from_a_missing_number_is_infinite() {
    let mut batch = MeanBatch::default();
    batch.push_excess(f64::NAN, 1.0, 1.0, 0.1);
    assert_eq!(batch.bound()[0].bound, f64::INFINITY);
    assert_eq!(excess(f64::NAN, 1.0, 1.0, 0.1), f64::INFINITY);
}
