//! The envelopes for a trajectory, for unbounded noise and for long-range noise.

use anyhow::Context;
use rayon::prelude::*;
use sa_core::{
    Assumptions, Dependence, Noise, Operator, Replicates, Stepsize, Turns, ndarray::Array1,
};
use sa_operators::{Mdp, TrajectoryQLearning, Transition};
use sa_theory::{FailureProbability, Guarantee, Planner};
use sa_validate::{Check, Experiment, report::Section};

use super::tools::{Estimate, caught, operator};

const MEAN: &str = "mean-square-envelope";
const ALL_TIME: &str = "all-time-envelope";
const MOMENT: &str = "moment-envelope";

/// One coordinate that contracts by a half, from its fixed point.
const HALVING: &str = "lambda = 0.5; norm = 'max'; dim = 1; initial-error = 0; sigma = 1";

/// An operator with all that a run of it needs.
struct Trial {
    name: &'static str,
    operator: Box<dyn Operator>,
    start: Array1<f64>,
    stepsize: Stepsize,
    steps: u64,
    replicates: u64,
}

impl Trial {
    fn new(name: &'static str, keys: &str, steps: u64, replicates: u64) -> anyhow::Result<Self> {
        let (operator, start) = operator(keys)?;
        let stepsize = Stepsize::harmonic(4.0, 8.0)?;
        Ok(Self {
            name,
            operator,
            start,
            stepsize,
            steps,
            replicates,
        })
    }

    fn assumptions(&self) -> anyhow::Result<Assumptions> {
        Ok(self.operator.assumptions(self.start.view())?)
    }

    /// The same with the planned stepsize.
    fn planned(self, guarantee: Guarantee) -> anyhow::Result<Self> {
        let plan = Planner::new(&self.assumptions()?, guarantee).for_budget(self.steps)?;
        Ok(Self {
            stepsize: plan.stepsize,
            ..self
        })
    }

    /// The checks of these claims, once `change` has had its way with the assumptions.
    fn checks(
        &self,
        claims: &[&str],
        change: impl FnOnce(&mut Noise),
    ) -> anyhow::Result<Vec<Check>> {
        let mut assumptions = self.assumptions()?;
        change(&mut assumptions.noise);
        let case = Experiment::new(self.name, &*self.operator, self.stepsize.clone())
            .start(&self.start)
            .steps(self.steps)
            .replicates(self.replicates)
            .assuming(assumptions)
            .run()?;
        let find = |claim: &&str| {
            let check = case.checks.iter().find(|check| check.claim == *claim);
            check
                .cloned()
                .with_context(|| format!("{claim} was not checked on {}", self.name))
        };
        claims.iter().map(find).collect()
    }

    /// The true claims, and then the same ones with a planted fault.
    fn both(
        &self,
        claims: &[&str],
        fault: &str,
        plant: impl FnOnce(&mut Noise),
    ) -> anyhow::Result<Vec<Check>> {
        let mut checks = self.checks(claims, |_| ())?;
        checks.extend(
            self.checks(claims, plant)?
                .into_iter()
                .map(|check| caught(fault, check)),
        );
        Ok(checks)
    }

    /// That the median error falls as `k^−rate`, to within 0.1, over the last factor of 100 in the steps.
    fn rate(&self, rate: f64) -> anyhow::Result<Check> {
        let summary = Replicates::new(self.stepsize.clone(), self.steps, 2 * self.replicates)
            .checkpoints([self.steps / 100, self.steps])
            .start(&self.start)
            .run(&*self.operator)?;
        let [.., early, late] = summary.errors() else {
            anyhow::bail!("a checkpoint is missing");
        };
        let measured = Estimate::quantile(early, 0.5)
            .over(Estimate::quantile(late, 0.5), |ratio| {
                ratio.ln() / 100f64.ln()
            });
        Ok(measured.within(
            rate - 0.1..=rate + 0.1,
            "rate of the median error",
            self.name,
        ))
    }
}

/// Two states that swap once in 200 steps. Only the first pays, so with one feature for both, the reward
/// looks like noise that keeps its sign for a long time.
fn sticky(times: u64) -> anyhow::Result<Trial> {
    let td = sa_operators::TrajectoryTd::new(
        &swapping(0.005)?,
        0.0,
        sa_core::ndarray::Array2::ones((2, 1)).view(),
        None,
    )?;
    let trial = Trial {
        name: "two sticky states, one feature",
        start: td.fixed_point().to_owned(),
        operator: Box::new(td),
        stepsize: Stepsize::harmonic(2.0, 2000.0)?,
        steps: 100_000,
        replicates: 128 * times,
    };
    Ok(trial)
}

fn swapping(probability: f64) -> anyhow::Result<Mdp> {
    let row = |state, next, probability| Transition {
        state,
        action: 0,
        next: Some(next),
        probability,
        reward: f64::from(state == 0),
    };
    let rows = [0, 1].map(|state| {
        [
            row(state, state, 1.0 - probability),
            row(state, 1 - state, probability),
        ]
    });
    Ok(Mdp::from_transitions(rows.into_iter().flatten())?)
}

/// What would hold if each step were drawn afresh from the stationary distribution.
fn as_independent(noise: &mut Noise) {
    (noise.dependence, noise.mixing) = (Dependence::Martingale, None);
    noise.refinements.turns = None;
    if let Some(other) = &mut noise.refinements.other_norm {
        as_independent(&mut other.assumptions.noise);
    }
}

fn trajectories(times: u64) -> anyhow::Result<Vec<Check>> {
    let mut checks = sticky(times)?.both(
        &[MEAN, ALL_TIME],
        "the envelope for independent draws",
        as_independent,
    )?;

    // A state's value stands still while the chain is away, which independent draws never do for so long.
    let tabular = Trial {
        name: "two sticky states, tabular",
        operator: Box::new(TrajectoryQLearning::new(swapping(0.02)?, 0.0, None, None)?),
        start: Array1::from_elem(2, 0.5),
        stepsize: Stepsize::harmonic(10.0, 5000.0)?,
        steps: 100_000,
        replicates: 128 * times,
    };
    checks.extend(tabular.both(
        &[MEAN, ALL_TIME],
        "the envelope for independent draws",
        as_independent,
    )?);

    let all_time = Guarantee::AllTime(FailureProbability::default());
    for (name, model) in [
        (
            "garnet along a trajectory",
            "model = 'garnet:5,2,3'; discount = 0.5",
        ),
        (
            "random walk along a trajectory",
            "model = 'random-walk-5'; discount = 0.5",
        ),
        (
            "Boyan's chain along a trajectory",
            "model = 'boyan'; discount = 0.5",
        ),
    ] {
        let trial = Trial::new(
            name,
            &format!("{model}; trajectory = true"),
            100_000,
            64 * times,
        )?
        .planned(all_time)?;
        checks.extend(trial.checks(&[MEAN, ALL_TIME], |_| ())?);
    }
    Ok(checks)
}

/// The envelope by turns, where it is the only one that says anything.
fn turns(times: u64) -> anyhow::Result<Vec<Check>> {
    let slow = Trial {
        name: "two very sticky states, tabular",
        operator: Box::new(TrajectoryQLearning::new(swapping(0.001)?, 0.0, None, None)?),
        start: Array1::zeros(2),
        stepsize: Stepsize::constant(0.01)?,
        steps: 600_000,
        replicates: 64 * times,
    };
    let mut checks = slow.checks(&[MEAN, ALL_TIME], |_| ())?;
    // A short run, as the false envelope falls so fast that a long one would catch it by rounding alone.
    let short = Trial {
        name: "two states that hardly ever swap, tabular",
        operator: Box::new(TrajectoryQLearning::new(swapping(1e-5)?, 0.0, None, None)?),
        steps: 10_000,
        ..slow
    };
    let undelayed = short.checks(&[MEAN, ALL_TIME], |noise| {
        if let Some(turns) = &mut noise.refinements.turns {
            turns.delay = 0.0;
        }
    })?;
    checks.extend(
        undelayed
            .into_iter()
            .map(|check| caught("no delay of a turn", check)),
    );

    let keys = "model = 'garnet:20,2,20'; discount = 0.5; trajectory = true";
    let quick = Trial::new("20 states along a trajectory", keys, 500_000, 64 * times)?
        .planned(Guarantee::AllTime(FailureProbability::default()))?;
    checks.extend(
        quick.both(&[ALL_TIME], "a fiftieth of a turn's noise", |noise| {
            if let Some(Turns { noise, .. }) = &mut noise.refinements.turns {
                (noise.deviation, noise.size) =
                    (noise.deviation.times(0.02), noise.size.times(0.02));
            }
        })?,
    );
    Ok(checks)
}

/// The largest ratio of a trajectory's planned bound to that for independent draws with the same shares.
fn cost_of_a_trajectory(model: &'static str) -> anyhow::Result<Check> {
    let all_time = Guarantee::AllTime(FailureProbability::default());
    let mut worst: f64 = 0.0;
    for discount in [0.5, 0.9, 0.99] {
        let keys = format!("model = '{model}'; discount = {discount}; trajectory = true");
        let (operator, start) = operator(&keys)?;
        let along = operator.assumptions(start.view())?;
        let mut independent = along.clone();
        as_independent(&mut independent.noise);
        for power in [6, 8, 10] {
            let planned =
                |assumptions| Planner::new(assumptions, all_time).for_budget(10u64.pow(power));
            worst = worst.max(planned(&along)?.error / planned(&independent)?.error);
        }
    }
    let claim = "planned bound along a trajectory, over that for independent draws";
    Ok(Estimate::exact(worst).within(0.0..=3.0, claim, model))
}

fn unbounded(times: u64) -> anyhow::Result<Vec<Check>> {
    let gaussian = Trial::new(
        "Gaussian noise",
        &format!("{HALVING}; noise = 'sub-gaussian'"),
        5000,
        128 * times,
    )?;
    let mut checks = gaussian.both(&[ALL_TIME], "σ = 0.1 for 1", |noise| {
        *noise = Noise::sub_gaussian(0.1)
    })?;

    let pareto = format!("{HALVING}; noise = 'heavy-tailed'; order = 1.5");
    let rewards = "model = 'witness:2'; discount = 0.5; reward-noise = 10; order = 1.5";
    for (name, keys) in [
        ("Pareto noise", &*pareto),
        ("Q-learning with Pareto rewards", rewards),
    ] {
        let trial = Trial::new(name, keys, 5000, 256 * times)?;
        checks.extend(trial.both(
            &[MOMENT],
            "a tenth of the size, as a root mean square",
            |noise| {
                if let Some(tail) = &mut noise.heavy_tail {
                    (tail.order, tail.size) = (2.0, tail.size.times(0.1));
                }
            },
        )?);
        checks.push(trial.rate(1.0 - 1.0 / sa_core::Pareto::new(1.5)?.tail_index())?);
    }
    Ok(checks)
}

fn long_range(times: u64) -> anyhow::Result<Vec<Check>> {
    let fractional = |name, hurst: f64| {
        Trial::new(
            name,
            &format!("{HALVING}; noise = 'long-range'; hurst = {hurst}"),
            2000,
            128 * times,
        )
    };
    let strong = fractional("fractional noise, H = 0.9", 0.9)?;
    let mut checks = strong.both(
        &[MEAN, ALL_TIME],
        "the envelope for a martingale",
        |noise| *noise = Noise::sub_gaussian(1.0),
    )?;
    checks.push(strong.rate(0.1)?);
    checks.push(fractional("fractional noise, H = 0.65", 0.65)?.rate(0.35)?);
    Ok(checks)
}

pub fn run(times: u64) -> anyhow::Result<Section> {
    let costs = ["garnet:20,2,20", "garnet:5,2,3", "random-walk-5", "boyan"]
        .into_par_iter()
        .map(cost_of_a_trajectory)
        .collect::<anyhow::Result<_>>()?;
    let checks = [
        trajectories(times)?,
        turns(times)?,
        costs,
        unbounded(times)?,
        long_range(times)?,
    ]
    .concat();
    Ok(Section {
        checks,
        ..Section::default()
    })
}
