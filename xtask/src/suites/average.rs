//! RVI and SSP Q-learning against their envelopes, and with constants that are planted wrong.

use super::trial::{BOTH, Trial};
use anyhow::Result;
use sa_core::Noise;
use sa_operators::{AverageQLearning, Mdp, Transition, problems};
use sa_theory::FailureProbability;
use sa_validate::report::Section;

const REPLICATES: u64 = 128;

/// Two states. State `s` moves to state 0 with probability `to_first[s]`, and pays `pays[s]` ± 1.
/// A second action does the same for 1 less.
fn two_states(to_first: [f64; 2], pays: [f64; 2]) -> Result<Mdp> {
    let mut rows = Vec::new();
    for (state, action) in [(0, 0), (0, 1), (1, 0), (1, 1)] {
        for (next, chance) in [(0, to_first[state]), (1, 1.0 - to_first[state])] {
            let reward = |luck: f64| pays[state] + luck - action as f64;
            let row = |luck| Transition::new(state, action, next, chance / 2.0, reward(luck));
            rows.extend([-1.0, 1.0].map(row));
        }
    }
    Ok(Mdp::from_transitions(rows)?)
}

pub fn run(effort: u64) -> Result<Section> {
    let rvi = AverageQLearning::rvi;
    let ssp = |mdp| AverageQLearning::ssp(mdp, 0, None);
    let planned = |name, method, steps| {
        Trial::new(name, method, steps, REPLICATES)?.planned(FailureProbability::default().into())
    };
    // It starts at its fixed point, from which the planner would rather not move.
    let witness = planned("RVI on the witness", rvi(problems::witness(100)?)?, 2000)?;
    let witness = witness.harmonic(2.0, 4.0)?;
    let sticky = rvi(two_states([0.9, 0.1], [10.0, 0.0])?)?;
    let sticky = planned("RVI on two sticky states", sticky, 20_000)?;
    let forest = rvi(problems::forest(3, 0.3)?)?;
    let forest = planned("RVI on forest:3,0.3", forest, 20_000)?;
    let ring = ssp(two_states([0.0, 1.0], [100.0, 60.0])?)?;
    let ring = planned("SSP on a ring of period 2", ring, 20_000)?;
    let homing = ssp(two_states([0.9, 0.8], [20.0, 10.0])?)?;
    let homing = planned("SSP on two states with random moves", homing, 200_000)?;

    let mut checks = Vec::new();
    for mut trial in [&witness, &sticky, &forest, &ring, &homing].map(Trial::clone) {
        trial.replicates *= effort;
        checks.extend(trial.checks(BOTH)?);
    }
    checks.extend(witness.catching(BOTH, "a tenth of the noise", |facts| {
        facts.noise = Noise::additive(0.1);
    })?);
    checks.extend(sticky.catching(BOTH, "an overlap of 0.6 for 0.2", |facts| {
        facts.contraction_factor = 0.4;
    })?);
    checks.extend(ring.catching(BOTH, "the slow timescale left out", |facts| {
        facts.noise.refinements.instead_of_contraction = None;
        facts.contraction_factor = 0.5;
    })?);
    Ok(checks.into())
}
