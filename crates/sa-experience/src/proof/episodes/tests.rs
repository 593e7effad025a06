//! The bound on a mean, against the product that it stands for.

use sa_theory::{rand::Rng, sa_core::stream};

use super::mean::{Betting, Prior, Sample};

const ANY_BEGINNING: Betting = Betting {
    prior: Prior::LOGGED,
    fewest: 0.0,
    knows_only_totals: false,
};

fn sample(draws: &[f64]) -> Sample {
    let mut sample = Sample::default();
    for (number, &draw) in draws.iter().enumerate().rev() {
        sample.add(number as u64, [draw, 0.0]);
    }
    sample
}

/// Claim E1 as it is written, draw by draw, for the `n` from `fewest` on.
fn exact_floor(draws: &[f64], fewest: usize, risk: f64) -> f64 {
    let stakes: Vec<_> = (0..18).map(|k| 0.9 * 0.5f64.powi(k)).collect();
    let total: f64 = stakes.iter().map(|stake| stake.min(0.015)).sum();
    let is_refuted = |mean: f64| {
        let mut wealth: Vec<_> = stakes
            .iter()
            .map(|stake| stake.min(0.015) / total)
            .collect();
        (1..).zip(draws).any(|(n, draw)| {
            for (wealth, stake) in wealth.iter_mut().zip(&stakes) {
                *wealth *= 1.0 + stake * (draw / mean - 1.0);
            }
            n >= fewest && wealth.iter().sum::<f64>() >= 1.0 / risk
        })
    };
    let (mut low, mut high) = (0.0, 100.0);
    for _ in 0..45 {
        let middle = (low + high) / 2.0;
        *(if is_refuted(middle) {
            &mut low
        } else {
            &mut high
        }) = middle;
    }
    low
}

#[test]
fn blocks_never_give_more_than_the_draws_and_lose_little() {
    let shapes: [fn(f64) -> f64; 5] = [
        |u| u,
        |u| f64::from(u8::from(u < 0.02)),
        |u| 1.0 - 0.01 * u,
        |u| u.powi(8),
        |u| 0.1 / (u + 0.01),
    ];
    for (seed, shape) in (0..).zip(shapes) {
        for count in [1, 20, 300, 3_000] {
            let mut generator = stream(seed, count, 0);
            let draws: Vec<_> = (0..count).map(|_| shape(generator.random())).collect();
            let mean = draws.iter().sum::<f64>() / count as f64;
            for fewest in [0, count as usize] {
                let betting = Betting {
                    fewest: fewest as f64,
                    ..ANY_BEGINNING
                };
                let (floor, _) = sample(&draws).floor(0, 100.0, betting, 0.025);
                let exact = exact_floor(&draws, fewest, 0.025);
                assert!(
                    floor <= exact + 1e-9,
                    "{seed}, {count}: {floor} is above {exact}"
                );
                assert!(
                    exact - floor <= 0.1 * (mean - exact) + 1e-3,
                    "{seed}, {count}: {floor} is far below {exact}"
                );
            }
        }
    }
}

#[test]
fn a_total_counts_as_wins_and_losses() {
    let totals = Betting {
        knows_only_totals: true,
        fewest: f64::INFINITY,
        ..ANY_BEGINNING
    };
    let (floor, _) = sample(&[0.25; 400]).floor(0, 1.0, totals, 0.025);
    let exact = exact_floor(&[1.0, 0.0, 0.0, 0.0].repeat(100), 400, 0.025);
    assert!((floor - exact).abs() < 1e-5, "{floor} is not {exact}");
}
