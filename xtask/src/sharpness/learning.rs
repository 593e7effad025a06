//! The samples that each way of learning takes.

use std::ops::ControlFlow;

use anyhow::{Context, Result, ensure};
use sa_core::{Declared, Streams, Structure, ndarray::ArrayView1, stream};
use sa_experience::{Criterion, Declaration, Explorer, Goal, Question, StandIn};
use sa_operators::ModelSampler;
use sa_theory::{Certifier, FailureProbability};
use sa_validate::{sa_answers::Learnt, short};

use super::{Subject, by_subject, rough};
use crate::suites::experience::survey;

/// Each with its `ε`, as a share of the largest value.
const SUBJECTS: [(Subject, f64); 5] = [
    (Subject::new("river-swim"), 0.05),
    (Subject::new("frozen-lake-8x8"), 0.05),
    (Subject::new("frozen-lake-8x8").at(0.999), 0.05),
    (Subject::new("garnet:50,4,3"), 0.01),
    (Subject::new("garnet:250,4,3"), 0.01),
];

/// The most calls of the residual certificate.
const MOST_CALLS: u64 = 300_000_000;

/// The most steps along episodes.
const MOST_STEPS: u64 = 5_000_000;

pub fn stand_in(subject: Subject) -> Result<(StandIn, Declaration)> {
    let model = StandIn::new(&subject.problem()?.solve()?.mdp);
    let declared = model.declaration(Criterion::from_discount(subject.discount)?)?;
    Ok((model, declared))
}

pub fn table() -> Result<String> {
    let headings = ["ε", "Simulator", "Residual", "Episodes"];
    by_subject(&SUBJECTS, &headings, |subject, share| {
        let epsilon = subject.epsilon(share)?;
        let residual = by_residual(subject, epsilon)?;
        Ok(vec![
            short(epsilon),
            by_counts(subject, epsilon)?,
            capped(residual.samples, residual.certified),
            along_episodes(subject, 2.0 * epsilon)?,
        ])
    })
}

fn by_counts(subject: Subject, epsilon: f64) -> Result<String> {
    let (model, declared) = stand_in(subject)?;
    let survey = survey(&model, declared, epsilon, 0)?;
    ensure!(survey.is_certified(), "{} was not learnt", subject.model);
    Ok(rough(survey.counts().steps() as f64))
}

fn by_residual(subject: Subject, epsilon: f64) -> Result<Learnt> {
    let learner = subject.problem()?.learner()?;
    let budget = MOST_CALLS / learner.mdp().pair_count() as u64;
    let go_on = |_, _, _: &_| ControlFlow::Continue(());
    Ok(learner.learn(epsilon, 0, Some(budget), go_on)?)
}

/// The residual certificate's samples, over those of a test that knows `Q*` and the variance.
pub fn over_the_ideal() -> Result<String> {
    /// That test's samples for each pair.
    const IDEAL: f64 = 1e5;
    let delta = FailureProbability::default();
    let subjects =
        ["frozen-lake", "river-swim", "witness"].map(|it| (Subject::new(it).at(0.9), ()));
    by_subject(&subjects, &["As an MDP", "Hidden"], |subject, ()| {
        let facts = subject.problem()?.assumptions()?;
        let deviation = facts.noise.profile.context("no profile")?.deviation.at_zero;
        let level = libm::log(2.0 * facts.norm.dim() as f64 / delta.get());
        let epsilon = deviation * (2.0 * level / IDEAL).sqrt() / (1.0 - subject.discount);
        let as_mdp = by_residual(subject, epsilon)?;
        ensure!(as_mdp.certified, "{} was not learnt", subject.model);

        let sampler = ModelSampler::new(subject.problem()?.solve()?.mdp, subject.discount)?;
        let known = sampler.structure().clone();
        let start = known.zeros();
        let range = move |q: ArrayView1<f64>| known.sample_bound(q);
        let unknown = Declared::new(facts.norm, subject.discount, range)?;
        let mut hidden = Certifier::new(unknown, &start, epsilon, delta)?;
        hidden.run(&sampler, &mut Streams::new(0), None)?;
        let samples = [as_mdp.samples_per_pair, hidden.samples()];
        Ok(samples.map(|it| rough(it as f64 / IDEAL)).into())
    })
}

fn along_episodes(subject: Subject, loss: f64) -> Result<String> {
    let (model, declared) = stand_in(subject)?;
    let mut environment = model.episodes(&[1.0], stream(0, 1, 0))?;
    let mut explorer = Explorer::new(declared, Question::default(), Goal::Absolute(loss), 0)?
        .with_limit(MOST_STEPS);
    while !explorer.is_done() {
        explorer.round(&mut environment)?;
    }
    Ok(capped(explorer.counts().steps(), explorer.is_certified()))
}

/// The samples of a run that may have been stopped at its cap.
fn capped(samples: u64, has_finished: bool) -> String {
    let prefix = if has_finished { "" } else { "over " };
    format!("{prefix}{}", rough(samples as f64))
}
