//! A user's closure, against the same loop written by hand.

use std::hint::black_box;

use anyhow::{Result, ensure};
use sa_validate::{
    rand::Rng,
    sa_core::{Contraction, Noise, Norm, Replicates, Stepsize, stream},
};

use crate::harness::{Harness, header, least, time};

const REPLICATES: u64 = 16;

/// The largest last error. It also follows each replicate's worst error, as the engine does.
fn by_hand(dim: usize, steps: u64) -> f64 {
    let (target, mut largest) = (black_box(vec![0.0; dim]), 0f64);
    for replicate in 0..REPLICATES {
        let (mut x, mut y, mut rng) = (vec![0.0; dim], vec![0.0; dim], stream(0, replicate, 0));
        let (mut error, mut worst) = (0f64, 0f64);
        for k in 0..steps {
            y.iter_mut()
                .zip(x.iter().rev())
                .for_each(|(y, x)| *y = 0.5 * x + (rng.random::<f64>() - 0.5));
            let stepsize = 4.0 / (k as f64 + 8.0);
            error = 0.0;
            for ((x, y), target) in x.iter_mut().zip(&y).zip(&target) {
                *x += stepsize * (y - *x);
                error = error.max((*x - target).abs());
            }
            worst = worst.max(error);
        }
        black_box(worst);
        largest = largest.max(error);
    }
    largest
}

pub fn run(_: &mut Harness) -> Result<()> {
    header(&[
        "Dimension",
        "By hand, M/s",
        "One thread, M/s",
        "Ratio",
        "All threads, M/s",
    ]);
    for dim in [2, 8, 32, 1000] {
        let steps = 2_000_000 / dim as u64;
        let exact = Contraction::new(Norm::max(dim)?, 0.5, |x, mut out| {
            out.iter_mut()
                .zip(x.iter().rev())
                .for_each(|(y, x)| *y = 0.5 * x)
        })?;
        let operator = exact.with_sampler(Noise::additive(0.5), |x, rng, mut out| {
            for i in 0..x.len() {
                out[i] = 0.5 * x[x.len() - 1 - i] + (rng.random::<f64>() - 0.5);
            }
        });
        let engine = Replicates::new(Stepsize::harmonic(4.0, 8.0)?, steps, REPLICATES);
        let [hand, one, all] = least(|| {
            let (hand, expected) = time(|| anyhow::Ok(by_hand(black_box(dim), steps)))?;
            let (one, summary) = time(|| engine.clone().threads(1).run(&operator))?;
            ensure!(
                summary
                    .errors()
                    .last()
                    .is_some_and(|errors| errors.largest() == expected),
                "the loops disagree at dimension {dim}"
            );
            Ok([hand, one, time(|| engine.run(&operator))?.0])
        })?;
        let rate = |seconds: f64| (dim as u64 * steps * REPLICATES) as f64 / seconds / 1e6;
        println!(
            "| {dim} | {:.0} | {:.0} | **{:.2}** | {:.0} |",
            rate(hand),
            rate(one),
            hand / one,
            rate(all)
        );
    }
    Ok(())
}
