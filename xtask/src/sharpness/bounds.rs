//! What `sa bound` gives for a model, beside the error of fresh runs.

use anyhow::{Context, Result};
use sa_core::Replicates;
use sa_validate::sa_answers::{BoundRequest, Watch};

use super::{Subject, by_subject, rough};
use crate::suites::{
    models::answer,
    tools::{operator, settings},
};

/// Each with the fresh runs that find the real quantile, at the first two steps of [`AT`].
const SUBJECTS: [(Subject, u64); 3] = [
    (Subject::new("frozen-lake").at(0.95), 256),
    (Subject::new("frozen-lake-8x8"), 64),
    (Subject::new("river-swim"), 256),
];

const AT: [u64; 5] = [10_000, 1_000_000, 10_000_000, 100_000_000, 10_000_000_000];

/// The place in [`AT`] of the step at which the other bounds are shown.
const COMPARED: usize = 3;

pub fn table() -> Result<String> {
    let headings = ["1e4", "1e6", "1e7", "1e8", "1e10", "Proved", "Envelope"];
    by_subject(&SUBJECTS, &headings, |subject, runs| {
        let keys = subject.keys();
        let (answer, stepsize) = answer(&keys, AT.into())?;
        let summary = Replicates::new(stepsize, AT[1], runs)
            .checkpoints([AT[0], AT[1]])
            .run(&*operator(&keys)?.0)?;
        let measured = |place: usize| summary.errors()[place].quantile(0.95);
        let quantile = |place: usize| match place {
            0 => measured(0),
            _ => measured(1) * (AT[1] as f64 / AT[place] as f64).sqrt(),
        };

        let mut request = BoundRequest::new(settings(&keys)?.resolve()?, AT.into());
        request.worst_case = true;
        let proved = request.answer(&Watch::default())?.best.error;
        let envelope = (answer.bounds.iter())
            .find(|bound| bound.name == "all-time-envelope")
            .context("no envelope")?;

        let best = answer.best.error.iter().enumerate();
        let others = [&proved, &envelope.error].map(|errors| (COMPARED, &errors[COMPARED]));
        let ratios = best.chain(others);
        Ok(ratios
            .map(|(place, error)| rough(error.0 / quantile(place)))
            .collect())
    })
}
