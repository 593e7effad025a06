//! The samples that each way of learning takes.

use std::ops::ControlFlow;

use anyhow::{Context, Result};
use sa_core::{Declared, Streams, Structure, stream};
use sa_experience::{Criterion, Declaration, Explorer, Goal, Question, StandIn, Survey};
use sa_operators::ModelSampler;
use sa_theory::{Certifier, FailureProbability};
use sa_validate::{sa_answers::Learnt, short};

use super::{Subject, by_discount, capped, rough, table};

const SUBJECTS: [Subject; 6] = [
    Subject::new("frozen-lake", 0.05),
    Subject::new("frozen-lake-8x8", 0.05),
    Subject::new("river-swim", 0.05),
    Subject::new("forest", 0.05),
    Subject::new("garnet:50,4,3", 0.01),
    Subject::new("garnet:250,4,3", 0.01),
];

/// The most calls of the residual certificate.
const MOST_CALLS: u64 = 6_000_000_000;

/// The most steps along episodes.
const MOST_STEPS: u64 = 5_000_000;

pub fn stand_in(subject: Subject) -> Result<(StandIn, Declaration)> {
    let model = StandIn::new(&subject.problem()?.solve()?.mdp);
    let declared = model.declaration(Criterion::from_discount(subject.discount)?)?;
    Ok((model, declared))
}

fn by_residual(subject: Subject, epsilon: f64, seed: u64) -> Result<Learnt> {
    let learner = subject.problem()?.learner()?;
    let budget = MOST_CALLS / learner.mdp().pair_count() as u64;
    let go_on = |_, _, _: &_| ControlFlow::Continue(());
    Ok(learner.learn(epsilon, seed, Some(budget), go_on)?)
}

pub fn by_counts() -> Result<String> {
    let headings = ["ε", "By the residual", "By counts", "Gain"];
    by_discount(&SUBJECTS, &headings, |subject| {
        let epsilon = subject.epsilon()?;
        let (model, declared) = stand_in(subject)?;
        let goal = Goal::Absolute(epsilon);
        let mut survey = Survey::new(declared, goal, FailureProbability::default())?;
        let mut generator = stream(0, 0, 0);
        while let requests @ [_, ..] = &survey.ask(u64::MAX)[..] {
            survey.tell(&model.draw(requests, &mut generator)?)?;
        }
        let counted = survey.counts().steps() as f64;
        let residual = by_residual(subject, epsilon, 0)?;
        Ok(vec![
            short(epsilon),
            capped(residual.samples as f64, residual.certified),
            capped(counted, survey.is_certified()),
            capped(residual.samples as f64 / counted, residual.certified),
        ])
    })
}

pub fn along_episodes() -> Result<String> {
    let headings = ["Loss asked", "Steps", "Loss proved"];
    by_discount(&SUBJECTS, &headings, |subject| {
        let loss = 2.0 * subject.epsilon()?;
        let (model, declared) = stand_in(subject)?;
        let mut environment = model.episodes(&[1.0], stream(0, 1, 0))?;
        let mut explorer = Explorer::new(declared, Question::default(), Goal::Absolute(loss), 0)?
            .with_limit(MOST_STEPS);
        while !explorer.is_done() {
            explorer.round(&mut environment)?;
        }
        let proved = explorer.conclusions().context("no round was finished")?;
        Ok(vec![
            short(loss),
            capped(explorer.counts().steps() as f64, explorer.is_certified()),
            rough(proved.policy_loss),
        ])
    })
}

pub fn over_the_ideal() -> Result<String> {
    /// The samples for each pair of a test that knows `Q*` and the variance.
    const IDEAL: f64 = 1e5;
    const SEEDS: u64 = 5;
    let delta = FailureProbability::default();
    let mut rows = Vec::new();
    for model in ["frozen-lake", "river-swim", "forest", "garnet", "witness"] {
        let subject = Subject::new(model, 0.0);
        let facts = subject.problem()?.assumptions()?;
        let deviation = facts.noise.profile.context("no profile")?.deviation.at_zero;
        let level = libm::log(2.0 * facts.norm.dim() as f64 / delta.get());
        let epsilon = deviation * (2.0 * level / IDEAL).sqrt() / (1.0 - subject.discount);
        let sampler = ModelSampler::new(subject.problem()?.solve()?.mdp, subject.discount)?;
        let (mut as_mdp, mut hidden) = (0, 0);
        for seed in 0..SEEDS {
            as_mdp = as_mdp.max(by_residual(subject, epsilon, seed)?.samples_per_pair);
            let known = sampler.structure().clone();
            let start = known.zeros();
            let range = move |q: sa_core::ndarray::ArrayView1<f64>| known.sample_bound(q);
            let unknown = Declared::new(facts.norm.clone(), subject.discount, range)?;
            let mut certifier = Certifier::new(unknown, &start, epsilon, delta)?;
            certifier.run(&sampler, &mut Streams::new(seed), None)?;
            hidden = hidden.max(certifier.samples());
        }
        rows.push(vec![
            format!("`{model}`"),
            format!("{:.2}", as_mdp as f64 / IDEAL),
            format!("{:.1}", hidden as f64 / IDEAL),
        ]);
    }
    Ok(table(
        &["Problem", "As an MDP", "Of unknown structure"],
        rows,
    ))
}
