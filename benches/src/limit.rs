//! How near the engine is to the rate at which one core can issue vector operations, and how much of
//! its rate it keeps on a large model.

use std::hint::black_box;

use anyhow::Result;
use sa_validate::{
    sa_core::{
        Replicates, Sampler, Stepsize,
        kernel::{
            Lane, Vector,
            fearless_simd::{Level, dispatch},
            vector_width,
        },
    },
    sa_operators::QLearning,
};

use crate::harness::{Harness, built_in, header, least, time};

/// Does independent chains of integer additions, the cheapest vector operation, and counts the lanes added.
#[inline(always)]
fn add<L: Lane>(lane: L) -> f64 {
    const ROUNDS: usize = 5_000_000;
    // As many as the registers hold.
    let chains = if L::WIDTH == 8 { 12 } else { 7 };
    let mut words = black_box([[lane.splat_word(1); 2]; 12]);
    let mut local = words;
    for _ in 0..ROUNDS {
        for [a, b] in &mut local[..chains] {
            *a = L::wrapping_add(*a, *b);
            *b = L::wrapping_add(*b, *a);
        }
    }
    words = local;
    black_box(words);
    (ROUNDS * 2 * chains * L::WIDTH) as f64
}

pub fn run(_: &mut Harness) -> Result<()> {
    against_additions()?;
    println!();
    by_size()
}

/// One core's rate on models that outgrow its caches, against that on a small one.
fn by_size() -> Result<()> {
    const SAMPLES: u64 = 600_000_000;
    const REPLICATES: u64 = 32;
    let names = [
        "garnet:50,4,3",
        "garnet:500,4,3",
        "garnet:5000,4,3",
        "garnet:50000,4,3",
    ];
    let mut operators = Vec::new();
    for name in names {
        operators.push(QLearning::new(built_in(name)?, 0.9)?);
    }
    let seconds_a_sample: [f64; 4] = least(|| {
        let mut times = [0.0; 4];
        for (found, operator) in times.iter_mut().zip(&operators) {
            let a_step = REPLICATES * operator.dim() as u64;
            let steps = SAMPLES / a_step;
            let engine =
                Replicates::new(Stepsize::harmonic(20.0, 40.0)?, steps, REPLICATES).threads(1);
            *found = time(|| engine.run(operator))?.0 / (steps * a_step) as f64;
        }
        Ok(times)
    })?;
    header(&["Model", "One thread, M/s", "Share of the first"]);
    for (name, seconds) in names.iter().zip(seconds_a_sample) {
        let share = 100.0 * seconds_a_sample[0] / seconds;
        println!("| {name} | {:.0} | {share:.0}% |", 1e-6 / seconds);
    }
    Ok(())
}

fn against_additions() -> Result<()> {
    header(&[
        "Model",
        "Vector operations a sample",
        "Limit of one core, M/s",
        "One thread, M/s",
        "Share",
    ]);
    for (name, outcomes) in [("garnet:50,4,3", 3.0), ("garnet:21,11,15", 15.0)] {
        let (operator, mut added) = (QLearning::new(built_in(name)?, 0.9)?, 0.0);
        let engine = Replicates::new(Stepsize::harmonic(20.0, 40.0)?, 20_000, 32).threads(1);
        let [adding, running] = least(|| {
            let adding;
            (adding, added) =
                time(|| anyhow::Ok(dispatch!(Level::new(), simd => add(Vector(simd)))))?;
            Ok([adding, time(|| engine.run(&operator))?.0])
        })?;
        // A comparison and a choice for each outcome but one; one for the reward, three for the update and
        // one for the state's best. The draw and the error take fewer with AVX-512.
        let (draw, error) = if vector_width(Level::new()) == 8 {
            (6.0, 2.0)
        } else {
            (8.0, 3.0)
        };
        let operations = draw + 2.0 * (outcomes - 1.0) + 5.0 + error;
        let (limit, rate) = (
            added / adding / operations / 1e6,
            operator.dim() as f64 * 20_000.0 * 32.0 / running / 1e6,
        );
        println!(
            "| {name} | {operations} | {limit:.0} | {rate:.0} | {:.0}% |",
            100.0 * rate / limit
        );
    }
    Ok(())
}
