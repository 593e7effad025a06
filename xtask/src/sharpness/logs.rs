//! The interval for a policy's value from a log, against the normal approximation.

use anyhow::{Context, Result};
use sa_core::{Generator, rand::Rng, stream};
use sa_experience::{
    Counts, Environment, Episodes, Origin, Policy, Question, StandInEpisodes, Step, certify,
    certify_with_episodes,
    sa_mdp::{Mdp, solve::Solution, solve::solve},
};

use super::{Subject, by_subject, learning::stand_in, rough};
use crate::suites::experience::world::step;

/// Each with the steps of its log.
const SUBJECTS: [(Subject, u64); 5] = [
    (Subject::new("garnet:20,2,5"), 1_000_000),
    (Subject::new("frozen-lake-8x8"), 20_000),
    (Subject::new("garnet:360,3,9").at(0.97), 130_000),
    (Subject::new("access-control:100").at(0.95), 300_000),
    (Subject::new("garnet:700,4,10").at(0.9), 170_000),
];

/// The steps after which an episode of the log is cut short.
const TIME_LIMIT: u64 = 200;

/// How often the log's behaviour takes a random action, in place of the best.
const EXPLORATION: f64 = 0.3;

pub fn table() -> Result<String> {
    let headings = ["Steps", "Logged", "Fixed", "Shuffled"];
    by_subject(&SUBJECTS, &headings, |subject, steps| {
        let (model, declared) = stand_in(subject)?;
        let best = Best::new(model.mdp(), subject.discount)?;
        let mut environment = model.episodes(&[1.0], stream(0, 0, 0))?;
        let mut generator = stream(0, 1, 0);
        let mut counts = Counts::new();
        let mut episodes = Episodes::new(&declared).context("returns have no range")?;
        while counts.steps() < steps {
            let episode =
                best.episode(&mut environment, TIME_LIMIT, EXPLORATION, &mut generator)?;
            counts.add_batch(&episode)?;
            episode.iter().for_each(|step| episodes.add(0, step, 1.0));
        }
        let in_order = |question: &Question| -> Result<_> {
            let proved = certify_with_episodes(&counts, Some(&episodes), &declared, question)?;
            let error = proved.standard_error.context("no standard error")?;
            Ok((proved.start.width(), 2.0 * 1.96 * error))
        };
        let (logged, logged_normal) = in_order(&Question::about(sa_experience::Subject::Logged))?;
        let (fixed, normal) = in_order(&best.question())?;
        counts.forget_order();
        let shuffled = certify(&counts, &declared, &best.question())?.start.width();
        Ok(vec![
            rough(steps as f64),
            rough(logged / logged_normal),
            rough(fixed / normal),
            rough(shuffled / normal),
        ])
    })
}

/// A model's best policy.
pub struct Best<'a> {
    mdp: &'a Mdp,
    solution: Solution,
}

impl<'a> Best<'a> {
    pub fn new(mdp: &'a Mdp, discount: f64) -> Result<Self> {
        let solution = solve(mdp, discount)?;
        Ok(Self { mdp, solution })
    }

    /// Asks about it as a fixed policy.
    pub fn question(&self) -> Question {
        let states = 0..self.mdp.state_count() as u32;
        let policy = Policy::deterministic(states.filter_map(|it| Some((it, self.action(it)?))));
        Question::about(sa_experience::Subject::FixedPolicy(policy))
    }

    pub fn action(&self, state: u32) -> Option<u32> {
        let state = state as usize;
        Some((self.solution.policy[state]? - self.mdp.pairs(state).start) as u32)
    }

    /// An episode of at most so many steps, with a random action in this share of them.
    pub fn episode(
        &self,
        environment: &mut StandInEpisodes,
        most: u64,
        exploration: f64,
        generator: &mut Generator,
    ) -> Result<Vec<Step>> {
        let mut state = environment.reset()?;
        let mut origin = Origin::Start;
        let mut steps = Vec::new();
        for _ in 0..most {
            let mut action = self.action(state).context("a state has no action")?;
            if generator.random_bool(exploration) {
                action = generator.random_range(0..self.mdp.pairs(state as usize).len() as u32);
            }
            let moved = environment.step(action)?;
            steps.push(step(state, action, moved.reward, moved.next, origin));
            let Some(next) = moved.next else { break };
            (origin, state) = (Origin::After(state), next);
        }
        Ok(steps)
    }
}
