//! Each kind of plan beside its like: the measured one beside fresh runs, and the worst-case one beside the paper's.

use anyhow::{Context, Result, ensure};
use sa_core::{Refinements, Replicates};
use sa_theory::{FailureProbability, Guarantee, Planner};
use sa_validate::{
    sa_answers::{Goal, PlanRequest, Watch},
    short,
};

use super::{Subject, by_subject, rough};
use crate::suites::{plans::last_errors, tools::settings};

/// Each with its `ε`, as a share of the largest value.
const SUBJECTS: [(Subject, f64); 4] = [
    (Subject::new("river-swim"), 0.05),
    (Subject::new("frozen-lake-8x8"), 0.05),
    (Subject::new("frozen-lake-8x8").at(0.999), 0.05),
    (Subject::new("garnet:50,4,3"), 0.01),
];

/// The fresh runs that find the real quantile.
const RUNS: u64 = 1000;

pub fn table() -> Result<String> {
    let headings = ["ε", "Measured", "Slack", "Worst-case", "Paper"];
    by_subject(&SUBJECTS, &headings, |subject, share| {
        let (keys, epsilon) = (subject.keys(), subject.epsilon(share)?);
        let request = PlanRequest::new(settings(&keys)?.resolve()?, Goal::Error(epsilon));
        let plan = request.answer(&Watch::default())?;
        ensure!(plan.measured, "no plan was measured for {keys}");
        let runs = Replicates::new(plan.stepsize, plan.steps, RUNS);
        let quantile = last_errors(&keys, runs)?.quantile(0.95);
        Ok(vec![
            short(epsilon),
            rough(plan.steps as f64),
            format!("{:.2}", plan.error / quantile),
            rough(plan.worst_case.context("no worst-case plan")?.steps as f64),
            rough(plan.paper_steps.context("no theorem applies")?),
        ])
    })
}

/// Each with its `ε`, as a share of the largest value.
const REFINED: [(Subject, f64); 3] = [
    (Subject::new("frozen-lake").by("async-q-learning"), 0.1),
    (Subject::new("random-walk-5"), 0.1),
    (Subject::new("boyan"), 0.05),
];

/// The steps of the worst-case plan, without the envelopes' refinements and with them.
pub fn refinements() -> Result<String> {
    let headings = ["All-time", "Refined", "Mean square", "Refined"];
    by_subject(&REFINED, &headings, |subject, share| {
        let epsilon = subject.epsilon(share)?;
        let refined = subject.problem()?.assumptions()?;
        let mut plain = refined.clone();
        plain.noise.refinements = Refinements::default();
        let mut cells = Vec::new();
        for guarantee in [FailureProbability::default().into(), Guarantee::MeanSquare] {
            for assumptions in [&plain, &refined] {
                let plan = Planner::new(assumptions, guarantee).for_error(epsilon)?;
                cells.push(rough(plan.steps as f64));
            }
        }
        Ok(cells)
    })
}
