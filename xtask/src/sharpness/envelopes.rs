//! The envelopes against simulation, against measured plans, and without their refinements.

use anyhow::Result;
use sa_core::{Refinements, Replicates, Stepsize};
use sa_theory::{BoundName, FailureProbability, Guarantee, Planner};
use sa_validate::{
    sa_answers::{Goal, PlanRequest, Watch},
    short, short_up,
};

use super::{Subject, by_discount, rough, table};
use crate::suites::{
    plans::last_errors,
    tools::{operator, settings},
};

const NONE: &str = "none";

pub fn plans() -> Result<String> {
    /// The fresh runs that find the real quantile.
    const RUNS: u64 = 1000;
    let subjects = [
        Subject::new("frozen-lake-8x8", 0.05),
        Subject::new("frozen-lake", 0.1).by_one_pair(),
        Subject::new("river-swim", 0.05),
        Subject::new("garnet:50,4,3", 0.01),
        Subject::new("boyan", 0.05),
    ];
    let headings = [
        "ε",
        "Measured stepsize",
        "Measured steps",
        "ε over the real quantile",
        "Worst-case steps",
        "The paper's best",
    ];
    by_discount(&subjects, &headings, |subject| {
        let (keys, epsilon) = (subject.keys(), subject.epsilon()?);
        let request = PlanRequest::new(settings(&keys)?.resolve()?, Goal::Error(epsilon));
        let plan = request.answer(&Watch::default())?;
        let mut cells = vec![short(epsilon)];
        if plan.measured {
            let quantile = last_errors(&keys, &plan, RUNS)?.quantile(0.95);
            let ratio = format!("{:.2}", plan.error / quantile);
            cells.extend([plan.stepsize.to_string(), plan.steps.to_string(), ratio]);
        } else {
            cells.extend([NONE, "", ""].map(String::from));
        }
        let worst = plan.worst_case.map(|plan| plan.steps as f64);
        cells.extend([worst, plan.paper_steps].map(|steps| steps.map_or(NONE.into(), rough)));
        Ok(cells)
    })
}

pub fn refinements() -> Result<String> {
    let subjects = [
        Subject::new("frozen-lake", 0.1).by_one_pair(),
        Subject::new("random-walk-5", 0.1),
        Subject::new("boyan", 0.05),
    ];
    let headings = [
        "ε",
        "All-time, plain",
        "Refined",
        "Mean square, plain",
        "Refined",
    ];
    by_discount(&subjects, &headings, |subject| {
        let epsilon = subject.epsilon()?;
        let refined = subject.problem()?.assumptions()?;
        let mut plain = refined.clone();
        plain.noise.refinements = Refinements::default();
        let mut cells = vec![short(epsilon)];
        for guarantee in [FailureProbability::default().into(), Guarantee::MeanSquare] {
            for assumptions in [&plain, &refined] {
                let plan = Planner::new(assumptions, guarantee).for_error(epsilon);
                cells.push(plan.map_or(NONE.into(), |plan| rough(plan.steps as f64)));
            }
        }
        Ok(cells)
    })
}

pub fn witness() -> Result<String> {
    const AT: [u64; 4] = [1000, 10_000, 100_000, 1_000_000];
    const BOUNDS: [BoundName; 4] = [
        BoundName::MeanSquareEnvelope,
        BoundName::AllTimeEnvelope,
        BoundName::TheoremC16,
        BoundName::TheoremC18,
    ];
    let (witness, start) = operator("model = 'witness'")?;
    let assumptions = witness.assumptions(start.view())?;
    let stepsize = Stepsize::harmonic(20.0, 40.0)?;
    let summary = Replicates::new(stepsize.clone(), AT[3], 64)
        .checkpoints(AT)
        .run(&*witness)?;
    let mut rows = Vec::new();
    for (step, errors) in AT.into_iter().zip(summary.errors()) {
        let mut row = vec![step.to_string(), short(errors.root_mean_square())];
        for name in BOUNDS {
            let bound = name.build(&assumptions, &stepsize, FailureProbability::default(), step)?;
            row.push(short_up(bound.error(step)));
        }
        rows.push(row);
    }
    let headings = [
        "Step",
        "Measured rms",
        "Mean-square envelope",
        "All-time envelope",
        "Theorem C.16",
        "Theorem C.18",
    ];
    Ok(table(&headings, rows))
}
