//! Several algorithms on equal numbers of samples.

use std::collections::BTreeMap;

use itertools::Itertools;
use sa_answers::AnswerError;
use sa_core::{Operator, Replicates};
use serde::{Deserialize, Serialize};

use crate::{Experiment, Results, Shard, ValidateError, store::Saved, study::MOST_STEPS};

/// What makes the cases of some [`Results`] a race.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Race {
    /// The numbers of samples at which errors are compared. The last is what each replicate may draw.
    pub samples: Vec<u64>,
    /// One for each case.
    pub entrants: Vec<Entrant>,
}

/// One algorithm of a [`Race`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Entrant {
    /// Its case's name.
    pub name: String,
    /// What its errors are measured from.
    pub error_from: String,
    /// The norm that they are in.
    pub norm: String,
    /// The step after which its iterates are averaged, if they are.
    pub averaged_after: Option<u64>,
    /// Its checkpoints: the most steps that it can take within each of the race's numbers of samples.
    pub steps: Vec<u64>,
    /// The samples that it has drawn by each.
    pub samples: Vec<u64>,
}

/// Runs each experiment for as many steps as `samples` samples allow, in place of its own steps.
///
/// An operator counts its own [samples](sa_core::Sampler::samples). The results have the race as
/// [text](sa_answers::Answer::to_text), a [tidy table](sa_answers::Answer::table) and a
/// [figure](Results::race_svg). Every bound that applies is tested, too.
///
/// # Errors
///
/// As [`Experiment::run`], and if there is no experiment, two have the same name, or one cannot take a step
/// within `samples`.
pub fn race<'a>(
    title: &str,
    samples: u64,
    experiments: impl IntoIterator<Item = Experiment<'a>>,
) -> Result<Results, ValidateError> {
    let experiments = experiments.into_iter().collect_vec();
    let mut race = Race::new(samples, experiments.iter().map(Experiment::operator))?;
    for experiment in &experiments {
        experiment.enter(&mut race)?;
    }
    let mut saved = Saved {
        fingerprint: String::new(),
        title: title.into(),
        description: String::new(),
        study: Vec::new(),
        shard: Shard::WHOLE,
        cases: Vec::new(),
        setups: BTreeMap::new(),
        race: None,
    };
    for (experiment, entrant) in experiments.into_iter().zip(&race.entrants) {
        let experiment = experiment.checkpoints(&entrant.steps);
        let operator = experiment.operator();
        saved.study.push(experiment.keys());
        saved
            .cases
            .push(experiment.run_with(|_, engine| Ok(engine.run(operator)?))?);
    }
    saved.race = Some(race);
    Ok(Results::judge(&saved))
}

/// The most steps that draw no more than `samples`, or else just over [`MOST_STEPS`].
pub(crate) fn steps_within(operator: &dyn Operator, samples: u64) -> u64 {
    let fits = |steps| steps <= MOST_STEPS + 1 && operator.samples(steps) <= samples;
    // Doubling first, so that no operator is asked about far more steps than it will take.
    let mut too_many = 1;
    while fits(too_many) {
        too_many *= 2;
    }
    let mut steps = too_many / 2;
    while too_many - steps > 1 {
        match steps.midpoint(too_many) {
            middle if fits(middle) => steps = middle,
            middle => too_many = middle,
        }
    }
    steps
}

impl Race {
    /// A race that none of `operators` has entered yet. Errors are compared at 1, 2, 5, 10, … times the most
    /// that a first step draws, and at the end.
    pub(crate) fn new<'a>(
        samples: u64,
        operators: impl Iterator<Item = &'a dyn Operator>,
    ) -> Result<Self, AnswerError> {
        let first_steps = operators.map(|operator| operator.samples(1).max(1));
        let unit = first_steps.max().ok_or(AnswerError::Missing {
            key: "algorithm",
            why: "for a race",
        })?;
        if samples < unit {
            let expected = "enough for a step of every algorithm";
            let value = format!("{samples}, as one takes {unit}");
            return Err(AnswerError::value("samples", expected, value));
        }
        let mut at = Replicates::checkpoints_to(samples / unit);
        at.pop();
        Ok(Self {
            samples: at.iter().map(|n| n * unit).chain([samples]).collect(),
            entrants: Vec::new(),
        })
    }

    pub(crate) fn enter(
        &mut self,
        name: &str,
        operator: &dyn Operator,
        error_from: &str,
        norm: String,
        averaged_after: Option<u64>,
    ) -> Result<(), AnswerError> {
        if self.entrants.iter().any(|other| other.name == name) {
            let value = format!("{name} twice");
            return Err(AnswerError::value("algorithm", "named once", value));
        }
        let within = |&samples: &u64| steps_within(operator, samples);
        let steps = self.samples.iter().map(within).dedup().collect_vec();
        if steps.last() > Some(&MOST_STEPS) {
            let (expected, value) = ("at most 1e15 for each", format!("as many as {name} needs"));
            return Err(AnswerError::value("steps", expected, value));
        }
        self.entrants.push(Entrant {
            name: name.into(),
            error_from: error_from.into(),
            norm,
            averaged_after,
            samples: steps.iter().map(|&step| operator.samples(step)).collect(),
            steps,
        });
        Ok(())
    }

    /// The norm of every error, if there is just one.
    pub(crate) fn common_norm(&self) -> Option<&str> {
        let norms = self.entrants.iter().map(|entrant| entrant.norm.as_str());
        norms.dedup().exactly_one().ok()
    }
}
