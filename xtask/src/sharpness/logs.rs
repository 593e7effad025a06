//! The interval for a fixed policy's value from a log, against the normal approximation.

use anyhow::{Context, Result};
use rayon::prelude::*;
use sa_core::{Generator, rand::Rng, stream};
use sa_experience::{
    Conclusions, Counts, Environment, Episodes, Origin, Policy, Question, StandInEpisodes, Step,
    certify, certify_with_episodes,
    sa_mdp::{Mdp, solve::Solution, solve::solve},
};
use sa_operators::solve::Chain;

use super::{Subject, by_discount, learning::stand_in, rough, table};

const LENGTHS: [u64; 3] = [100_000, 1_000_000, 10_000_000];

/// Problems of the size that logs have, each with its discount and the steps of its log.
const SPARSE: [(&str, f64, u64); 4] = [
    ("garnet:700,4,10", 0.9, 170_000),
    ("garnet:360,3,9", 0.97, 130_000),
    ("access-control:100", 0.95, 300_000),
    ("frozen-lake-8x8", 0.99, 20_000),
];

/// The steps after which an episode of the log is cut short.
const TIME_LIMIT: u64 = 200;

/// How often the log's behaviour takes a random action, in place of the best.
const EXPLORATION: f64 = 0.3;

pub fn widths() -> Result<String> {
    let subjects = [
        Subject::new("frozen-lake", 0.0),
        Subject::new("garnet:20,2,5", 0.0),
    ];
    let headings = [
        "1e5, pooled",
        "Not",
        "1e6, pooled",
        "Not",
        "1e7, pooled",
        "Not",
    ];
    by_discount(&subjects, &headings, |subject| {
        let (model, declared) = stand_in(subject)?;
        let best = Best::new(model.mdp(), subject.discount)?;
        let question = best.question();
        let mut environment = model.episodes(&[1.0], stream(0, 0, 0))?;
        let mut generator = stream(0, 1, 0);
        let mut counts = Counts::new();
        let mut cells = Vec::new();
        for length in LENGTHS {
            while counts.steps() < length {
                let most = TIME_LIMIT.min(length - counts.steps());
                counts.add_batch(&best.episode(&mut environment, most, &mut generator)?)?;
            }
            let mut shuffled = counts.clone();
            shuffled.forget_order();
            for counts in [&counts, &shuffled] {
                let proved = certify(counts, &declared, &question)?;
                cells.push(rough(proved.start.width() / best.normal_width(&proved)));
            }
        }
        Ok(cells)
    })
}

/// The same with hundreds of states, and tens of samples for each pair.
pub fn sparse_widths() -> Result<String> {
    let row = |&(model, discount, steps): &(&'static str, f64, u64)| {
        let subject = Subject {
            discount,
            ..Subject::new(model, 0.0)
        };
        let (model, declared) = stand_in(subject)?;
        let best = Best::new(model.mdp(), discount)?;
        let mut environment = model.episodes(&[1.0], stream(0, 0, 0))?;
        let mut generator = stream(0, 1, 0);
        let mut counts = Counts::new();
        let mut episodes = Episodes::new(&declared).context("returns have no range")?;
        while counts.steps() < steps {
            let episode = best.episode(&mut environment, TIME_LIMIT, &mut generator)?;
            counts.add_batch(&episode)?;
            episode.iter().for_each(|step| episodes.add(0, step, 1.0));
        }
        // Saved counts are not replayed.
        let saved = serde_json::from_value(serde_json::to_value(&counts)?)?;
        let mut cells = subject.cells();
        cells.push(rough(steps as f64));
        for question in [
            Question::about(sa_experience::Subject::Logged),
            best.question(),
        ] {
            let proved = certify_with_episodes(&counts, Some(&episodes), &declared, &question)?;
            let by_counts = certify(&saved, &declared, &question)?;
            cells.extend([by_counts.start.width(), proved.start.width()].map(rough));
            cells.push(
                proved
                    .standard_error
                    .map_or("-".into(), |error| rough(2.0 * 1.96 * error)),
            );
        }
        Ok(cells)
    };
    let headings = [
        "Problem",
        "Discount",
        "Steps",
        "Logged: counts",
        "With episodes",
        "Normal",
        "Fixed: counts",
        "With replay",
        "Normal",
    ];
    Ok(table(
        &headings,
        SPARSE.par_iter().map(row).collect::<Result<_>>()?,
    ))
}

/// A model's best policy.
struct Best<'a> {
    mdp: &'a Mdp,
    discount: f64,
    solution: Solution,
}

impl<'a> Best<'a> {
    fn new(mdp: &'a Mdp, discount: f64) -> Result<Self> {
        let solution = solve(mdp, discount)?;
        Ok(Self {
            mdp,
            discount,
            solution,
        })
    }

    /// Asks about it as a fixed policy.
    fn question(&self) -> Question {
        let states = 0..self.mdp.state_count() as u32;
        let policy = Policy::deterministic(states.filter_map(|it| Some((it, self.action(it)?))));
        Question::about(sa_experience::Subject::FixedPolicy(policy))
    }

    fn action(&self, state: u32) -> Option<u32> {
        let state = state as usize;
        Some((self.solution.policy[state]? - self.mdp.pairs(state).start) as u32)
    }

    fn episode(
        &self,
        environment: &mut StandInEpisodes,
        most: u64,
        generator: &mut Generator,
    ) -> Result<Vec<Step>> {
        let mut state = environment.reset()?;
        let mut origin = Origin::Start;
        let mut steps = Vec::new();
        for _ in 0..most {
            let mut action = self.action(state).context("a state has no action")?;
            if generator.random_bool(EXPLORATION) {
                action = generator.random_range(0..self.mdp.pairs(state as usize).len() as u32);
            }
            let moved = environment.step(action)?;
            steps.push(Step {
                state,
                action,
                reward: moved.reward,
                next: moved.next,
                origin,
            });
            let Some(next) = moved.next else { break };
            (origin, state) = (Origin::After(state), next);
        }
        Ok(steps)
    }

    /// The discounted visits to each state, from state 0.
    fn visits(&self) -> Vec<f64> {
        let moves = |state: usize, moves: &mut Vec<_>| {
            let outcomes = self.solution.policy[state]
                .into_iter()
                .flat_map(|pair| self.mdp.outcomes(pair));
            moves.extend(outcomes.map(|outcome| (outcome.next as u32, outcome.probability)));
        };
        Chain::new(self.mdp.state_count(), self.discount, moves).visits(&[1.0], 0.0)
    }

    fn pairs(&self) -> impl Iterator<Item = (usize, usize)> {
        let policy = self.solution.policy.iter().enumerate();
        policy.filter_map(|(state, &pair)| Some((state, pair?)))
    }

    /// The width of the 95% interval whose variance sums, over the states, the visits squared times the
    /// variance of a sample, over the samples.
    fn normal_width(&self, proved: &Conclusions) -> f64 {
        let value = |state: usize| self.solution.values.get(state).copied().unwrap_or(0.0);
        let visits = self.visits();
        let mut variance = 0.0;
        for (state, pair) in self.pairs().filter(|&(state, _)| visits[state] > 0.0) {
            for outcome in self.mdp.outcomes(pair) {
                let noise = outcome.reward + self.discount * value(outcome.next) - value(state);
                let spread = visits[state] * noise;
                variance +=
                    outcome.probability * spread * spread / proved.pairs[pair].samples as f64;
            }
        }
        2.0 * 1.96 * variance.sqrt()
    }
}
