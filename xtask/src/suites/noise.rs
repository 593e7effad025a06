//! The envelopes for a trajectory, for unbounded noise and for long-range noise.

use super::trial::{ALL_TIME, BOTH, Trial};
use anyhow::Result;
use rayon::prelude::*;
use sa_core::{
    Assumptions, Dependence, Noise, Operator, Replicates, Stepsize, Turns, ndarray::Array1,
};
use sa_operators::{Mdp, TrajectoryQLearning, Transition};
use sa_theory::{FailureProbability, Guarantee, Planner};
use sa_validate::{Check, report::Section};

use super::tools::{Estimate, operator};

const MOMENT: &str = "moment-envelope";

/// One coordinate that contracts by a half, from its fixed point.
const HALVING: &str = "lambda = 0.5; norm = 'max'; dim = 1; initial-error = 0; sigma = 1";

/// That the median error falls as `k^−rate`, to within 0.1, over the last factor of 100 in the steps.
fn rate(trial: &Trial, rate: f64) -> Result<Check> {
    let summary = Replicates::new(trial.stepsize.clone(), trial.steps, 2 * trial.replicates)
        .checkpoints([trial.steps / 100, trial.steps])
        .start(&trial.start)
        .run(&*trial.operator)?;
    let [early, late] = [0, 1].map(|index| Estimate::quantile(&summary.errors()[index], 0.5));
    let measured = early.over(late, |ratio| ratio.ln() / 100f64.ln());
    let claim = "rate of the median error";
    Ok(measured.within(rate - 0.1..=rate + 0.1, claim, trial.name))
}

/// Two states that swap with this probability. Only the first pays.
fn swapping(probability: f64) -> Result<Mdp> {
    let row = |state, next, p| Transition::new(state, 0, next, p, f64::from(state == 0));
    let rows = [0, 1].map(|state| {
        [
            row(state, state, 1.0 - probability),
            row(state, 1 - state, probability),
        ]
    });
    Ok(Mdp::from_transitions(rows.concat())?)
}

/// Tabular TD(0) along their trajectory.
fn tabular(name: &'static str, probability: f64, steps: u64, replicates: u64) -> Result<Trial> {
    let operator = TrajectoryQLearning::new(swapping(probability)?, 0.0, None, None)?;
    Trial::new(name, operator, steps, replicates)
}

/// What would hold if each step were drawn afresh from the stationary distribution.
fn as_independent(Assumptions { noise, .. }: &mut Assumptions) {
    (noise.dependence, noise.mixing) = (Dependence::Martingale, None);
    noise.refinements.turns = None;
    if let Some(other) = &mut noise.refinements.other_norm {
        as_independent(&mut other.assumptions);
    }
}

fn trajectories(times: u64) -> Result<Vec<Check>> {
    const FAULT: &str = "the envelope for independent draws";
    // With one feature for both states, the reward looks like noise that keeps its sign for a long time.
    let feature = sa_core::ndarray::Array2::ones((2, 1));
    let td = sa_operators::TrajectoryTd::new(&swapping(0.005)?, 0.0, feature.view(), None)?;
    let start = td.fixed_point().to_owned();
    let sticky = Trial::new("two sticky states, one feature", td, 100_000, 128 * times)?;
    let sticky = sticky.from(start)?.harmonic(2.0, 2000.0)?;
    let mut checks = sticky.both(BOTH, FAULT, as_independent)?;
    // A state's value stands still while the chain is away, which independent draws never do for so long.
    let sticky = tabular("two sticky states, tabular", 0.02, 100_000, 128 * times)?;
    let sticky = sticky
        .from(Array1::from_elem(2, 0.5))?
        .harmonic(10.0, 5000.0)?;
    checks.extend(sticky.both(BOTH, FAULT, as_independent)?);
    for (name, model) in [
        ("garnet along a trajectory", "garnet:5,2,3"),
        ("random walk along a trajectory", "random-walk-5"),
        ("Boyan's chain along a trajectory", "boyan"),
    ] {
        checks.extend(planned(name, model, 100_000, times)?.checks(BOTH)?);
    }
    Ok(checks)
}

/// Along a trajectory of a built-in problem, with the planned stepsize.
fn planned(name: &'static str, model: &str, steps: u64, times: u64) -> Result<Trial> {
    let keys = format!("model = '{model}'; discount = 0.5; trajectory = true");
    Trial::of(name, &keys, steps, 64 * times)?.planned(FailureProbability::default().into())
}

/// The envelope by turns, where it is the only one that says anything.
fn turns(times: u64) -> Result<Vec<Check>> {
    let name = "two very sticky states, tabular";
    let mut slow = tabular(name, 0.001, 600_000, 64 * times)?;
    slow.stepsize = Stepsize::constant(0.01)?;
    let mut checks = slow.checks(BOTH)?;
    // A short run, as the false envelope falls so fast that a long one would catch it by rounding alone.
    let name = "two states that hardly ever swap, tabular";
    let mut short = tabular(name, 1e-5, 10_000, 64 * times)?;
    short.stepsize = slow.stepsize;
    checks.extend(short.catching(BOTH, "no delay of a turn", |facts| {
        if let Some(turns) = &mut facts.noise.refinements.turns {
            turns.delay = 0.0;
        }
    })?);
    let name = "20 states along a trajectory";
    let quick = planned(name, "garnet:20,2,20", 500_000, times)?;
    checks.extend(
        quick.both(&[ALL_TIME], "a fiftieth of a turn's noise", |facts| {
            if let Some(Turns { noise, .. }) = &mut facts.noise.refinements.turns {
                (noise.deviation, noise.size) =
                    (noise.deviation.times(0.02), noise.size.times(0.02));
            }
        })?,
    );
    Ok(checks)
}

/// The largest ratio of a trajectory's planned bound to that for independent draws with the same shares.
fn cost_of_a_trajectory(model: &'static str) -> Result<Check> {
    let all_time = Guarantee::AllTime(FailureProbability::default());
    let mut worst: f64 = 0.0;
    for discount in [0.5, 0.9, 0.99] {
        let keys = format!("model = '{model}'; discount = {discount}; trajectory = true");
        let (operator, start) = operator(&keys)?;
        let along = operator.assumptions(start.view())?;
        let mut independent = along.clone();
        as_independent(&mut independent);
        for power in [6, 8, 10] {
            let planned =
                |assumptions| Planner::new(assumptions, all_time).for_budget(10u64.pow(power));
            worst = worst.max(planned(&along)?.error / planned(&independent)?.error);
        }
    }
    let claim = "planned bound along a trajectory, over that for independent draws";
    Ok(Estimate::exact(worst).within(0.0..=3.0, claim, model))
}

fn unbounded(times: u64) -> Result<Vec<Check>> {
    let keys = format!("{HALVING}; noise = 'sub-gaussian'");
    let gaussian = Trial::of("Gaussian noise", &keys, 5000, 128 * times)?;
    let mut checks = gaussian.both(&[ALL_TIME], "σ = 0.1 for 1", |facts| {
        facts.noise = Noise::sub_gaussian(0.1)
    })?;
    let pareto = format!("{HALVING}; noise = 'heavy-tailed'; order = 1.5");
    let rewards = "model = 'witness:2'; discount = 0.5; reward-noise = 10; order = 1.5";
    for (name, keys) in [
        ("Pareto noise", &*pareto),
        ("Q-learning with Pareto rewards", rewards),
    ] {
        let trial = Trial::of(name, keys, 5000, 256 * times)?;
        let fault = "a tenth of the size, as a root mean square";
        checks.extend(trial.both(&[MOMENT], fault, |facts| {
            if let Some(tail) = &mut facts.noise.heavy_tail {
                (tail.order, tail.size) = (2.0, tail.size.times(0.1));
            }
        })?);
        checks.push(rate(
            &trial,
            1.0 - 1.0 / sa_core::Pareto::new(1.5)?.tail_index(),
        )?);
    }
    Ok(checks)
}

fn long_range(times: u64) -> Result<Vec<Check>> {
    let fractional = |name, hurst: f64| {
        let keys = format!("{HALVING}; noise = 'long-range'; hurst = {hurst}");
        Trial::of(name, &keys, 2000, 128 * times)
    };
    let strong = fractional("fractional noise, H = 0.9", 0.9)?;
    let mut checks = strong.both(BOTH, "the envelope for a martingale", |facts| {
        facts.noise = Noise::sub_gaussian(1.0)
    })?;
    checks.push(rate(&strong, 0.1)?);
    checks.push(rate(
        &fractional("fractional noise, H = 0.65", 0.65)?,
        0.35,
    )?);
    Ok(checks)
}

pub fn run(times: u64) -> Result<Section> {
    let costs = ["garnet:20,2,20", "garnet:5,2,3", "random-walk-5", "boyan"]
        .into_par_iter()
        .map(cost_of_a_trajectory)
        .collect::<Result<_>>()?;
    let checks = [
        trajectories(times)?,
        turns(times)?,
        costs,
        unbounded(times)?,
        long_range(times)?,
    ]
    .concat();
    Ok(checks.into())
}
