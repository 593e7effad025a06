//! RVI and SSP Q-learning against their envelopes, and with constants that are planted wrong.

use anyhow::Result;
use sa_core::{Assumptions, Noise, Operator, Stepsize, ndarray::Array1};
use sa_operators::{AverageQLearning, Mdp, Transition, problems};
use sa_theory::{FailureProbability, Guarantee, Planner};
use sa_validate::{Check, Experiment, report::Section};

use super::tools::caught;

const REPLICATES: u64 = 128;

/// A method on a model, with the planner's stepsize for its number of steps.
struct Run {
    name: &'static str,
    method: AverageQLearning,
    honest: Assumptions,
    stepsize: Stepsize,
    steps: u64,
}

impl Run {
    fn new(name: &'static str, method: AverageQLearning, steps: u64) -> Result<Self> {
        let honest = method.assumptions(Array1::zeros(method.fixed_point().len()).view())?;
        let guarantee = Guarantee::AllTime(FailureProbability::default());
        let stepsize = Planner::new(&honest, guarantee).for_budget(steps)?.stepsize;
        Ok(Self {
            name,
            method,
            honest,
            stepsize,
            steps,
        })
    }

    /// The checks of the two envelopes that these assumptions give.
    fn checks(&self, assumptions: Assumptions, effort: u64) -> Result<Vec<Check>> {
        let mut checks = Experiment::new(self.name, &self.method, self.stepsize.clone())
            .steps(self.steps)
            .replicates(REPLICATES * effort)
            .assuming(assumptions)
            .run()?
            .checks;
        checks.retain(|check| check.claim.ends_with("envelope"));
        anyhow::ensure!(checks.len() == 2, "an envelope is missing on {}", self.name);
        Ok(checks)
    }

    fn planted(&self, fault: &str, plant: impl Fn(&mut Assumptions)) -> Result<Vec<Check>> {
        let mut assumptions = self.honest.clone();
        plant(&mut assumptions);
        let checks = self.checks(assumptions, 1)?.into_iter();
        Ok(checks.map(|check| caught(fault, check)).collect())
    }
}

/// Two states. State `s` moves to state 0 with probability `to_first[s]`, and pays `pays[s]` ± 1.
/// A second action does the same for 1 less.
fn two_states(to_first: [f64; 2], pays: [f64; 2]) -> Result<Mdp> {
    let mut rows = Vec::new();
    for (state, action) in [(0, 0), (0, 1), (1, 0), (1, 1)] {
        for (next, chance) in [(0, to_first[state]), (1, 1.0 - to_first[state])] {
            rows.extend([-1.0, 1.0].map(|luck| Transition {
                state,
                action,
                next: Some(next),
                probability: chance / 2.0,
                reward: pays[state] + luck - action as f64,
            }));
        }
    }
    Ok(Mdp::from_transitions(rows)?)
}

pub fn run(effort: u64) -> Result<Section> {
    let rvi = AverageQLearning::rvi;
    let ssp = |mdp| AverageQLearning::ssp(mdp, 0, None);
    // It starts at its fixed point, from which the planner would rather not move.
    let witness = Run {
        stepsize: Stepsize::harmonic(2.0, 4.0)?,
        ..Run::new("RVI on the witness", rvi(problems::witness(100)?)?, 2000)?
    };
    let sticky = rvi(two_states([0.9, 0.1], [10.0, 0.0])?)?;
    let sticky = Run::new("RVI on two sticky states", sticky, 20_000)?;
    let forest = Run::new(
        "RVI on forest:3,0.3",
        rvi(problems::forest(3, 0.3)?)?,
        20_000,
    )?;
    let ring = ssp(two_states([0.0, 1.0], [100.0, 60.0])?)?;
    let ring = Run::new("SSP on a ring of period 2", ring, 20_000)?;
    let homing = ssp(two_states([0.9, 0.8], [20.0, 10.0])?)?;
    let homing = Run::new("SSP on two states with random moves", homing, 200_000)?;

    let mut checks = Vec::new();
    for run in [&witness, &sticky, &forest, &ring, &homing] {
        checks.extend(run.checks(run.honest.clone(), effort)?);
    }
    checks.extend(witness.planted("a tenth of the noise", |facts| {
        facts.noise = Noise::additive(0.1);
    })?);
    checks.extend(sticky.planted("an overlap of 0.6 for 0.2", |facts| {
        facts.contraction_factor = 0.4;
    })?);
    checks.extend(ring.planted("the slow timescale left out", |facts| {
        facts.noise.refinements.instead_of_contraction = None;
        facts.contraction_factor = 0.5;
    })?);
    Ok(Section {
        checks,
        ..Section::default()
    })
}
