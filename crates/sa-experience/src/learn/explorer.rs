//! Exploring an environment that can only be reset and stepped, until a policy is proved good.

use sa_mdp::{Criterion, Origin, Step};
use sa_theory::{
    rand::Rng,
    sa_core::{Cancel, Generator, stream},
};

use super::{Goal, growth, seems_split};
use crate::{
    ActionSets, Conclusions, Counts, Declaration, ExperienceError, Question, certify,
    proof::{average::FADING, budget::Focus, contradictions::checked_model},
};

/// The fewest steps in a round.
const SHORTEST_ROUND: f64 = 200.0;

/// The least and the most that a round adds to the steps so far, as a share.
const LEAST_GROWTH: f64 = 0.04;
const MOST_GROWTH: f64 = 0.2;

/// An episode is cut off after this many horizons `1/(1 − γ)`.
const HORIZONS: f64 = 3.0;

/// Actions nearly tie if they are within this share of their state's width, over the root of the horizon.
const NEAR_TIE: f64 = 0.1;

/// What came of an action.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Moved {
    /// The reward, or the cost.
    pub reward: f64,
    /// The next state, or `None` if the episode ended.
    pub next: Option<u32>,
    /// Whether the episode was cut off, as by a time limit, so that it must be reset.
    pub truncated: bool,
}

/// A process that can only be started afresh and stepped.
pub trait Environment {
    /// Why it can fail. The explorer's own errors are given in the same type.
    type Error: From<ExperienceError>;

    /// Begins an episode, and returns its first state.
    ///
    /// # Errors
    ///
    /// Whatever stops the environment. It ends the round at once.
    fn reset(&mut self) -> Result<u32, Self::Error>;

    /// Takes an action in the present state.
    ///
    /// # Errors
    ///
    /// As [`reset`](Self::reset). The step is then not counted, so a failure must not depend on its outcome.
    fn step(&mut self, action: u32) -> Result<Moved, Self::Error>;

    /// The actions of a state that has been met, if it has only some: see [`Declaration::masks`].
    fn mask(&self, _state: u32) -> Option<&[u32]> {
        None
    }

    /// Runs the work that ends a round. An environment that is tied to its thread may run it on another,
    /// and heed interruptions meanwhile.
    ///
    /// # Errors
    ///
    /// Whatever interrupted the wait.
    fn wait_for(&mut self, work: &mut (dyn FnMut() + Send)) -> Result<(), Self::Error> {
        work();
        Ok(())
    }
}

/// Explores by itself, round by round, until its policy provably loses little from the start.
///
/// Each round follows the policy that is best if all doubts turn out well, and prefers the less tried of
/// actions that nearly tie.
#[derive(Clone, Debug)]
pub struct Explorer {
    declared: Declaration,
    question: Question,
    goal: Goal,
    limit: u64,
    counts: Counts,
    generator: Generator,
    /// By state, and with a horizon by step first: the actions to choose from, each with its cumulative weight.
    behaviour: Vec<Vec<(u32, f64)>>,
    /// The episode under way.
    episode: Option<Episode>,
    latest: Option<Conclusions>,
    refuted: Option<ExperienceError>,
}

#[derive(Clone, Copy, Debug)]
struct Episode {
    state: u32,
    origin: Origin,
    steps: f64,
}

impl Explorer {
    /// Begins to explore. The question gives `δ`, the start if it is known, and the means to cancel.
    ///
    /// # Errors
    ///
    /// If the declaration is malformed or lacks the actions, or the goal is not positive.
    pub fn new(
        declared: Declaration,
        question: Question,
        goal: Goal,
        seed: u64,
    ) -> Result<Self, ExperienceError> {
        declared.return_range()?;
        if matches!(declared.actions, ActionSets::Tried | ActionSets::Each(0)) {
            return Err(ExperienceError::UndeclaredPairs);
        }
        Ok(Self {
            declared,
            question: Question {
                subject: crate::Subject::Best,
                ..question
            },
            goal: goal.checked()?,
            limit: crate::MOST_STEPS,
            counts: Counts::new(),
            // The environment may draw from the same seed, with the first stream.
            generator: stream(seed, 1, 0),
            behaviour: Vec::new(),
            episode: None,
            latest: None,
            refuted: None,
        })
    }

    /// Lets it take no more than so many steps, or than one.
    #[must_use]
    pub fn with_limit(mut self, steps: u64) -> Self {
        self.limit = self.limit.min(steps.max(1));
        self
    }

    /// Takes one round of steps, and sees what all the steps now prove.
    ///
    /// # Errors
    ///
    /// If the environment fails or the work is cancelled, either of which keeps what was proved before; or
    /// if a step contradicts the declaration, after which nothing is proved.
    pub fn round<E: Environment>(&mut self, environment: &mut E) -> Result<(), E::Error> {
        if let Some(error) = &self.refuted {
            return Err(error.clone().into());
        }
        let ratio = self
            .latest
            .as_ref()
            .map_or(f64::INFINITY, |c| c.policy_loss / self.target());
        let so_far = self.counts.steps();
        let round = (growth(ratio, LEAST_GROWTH, MOST_GROWTH) * so_far as f64).max(SHORTEST_ROUND);
        let horizon = self.horizon();
        for _ in 0..(round as u64).min(self.limit - so_far) {
            crate::heed(&self.question.cancel)?;
            let running = self.episode.take().filter(|it| it.steps < horizon);
            let (state, origin, steps) = match running {
                Some(episode) => (episode.state, episode.origin, episode.steps),
                None => (environment.reset()?, Origin::Start, 0.0),
            };
            if let Some(mask) = environment.mask(state) {
                let entry = self.declared.masks.entry(state);
                entry.or_insert_with(|| mask.iter().copied().collect());
            }
            let action = self.choose(state, steps as usize)?;
            let moved = environment.step(action)?;
            let step = Step {
                state,
                action,
                reward: moved.reward,
                next: moved.next,
                origin,
            };
            let counted = self
                .declared
                .check(&step)
                .and_then(|()| self.counts.add(step));
            self.unless_refuted(counted)?;
            let origin = Origin::After(state);
            let next = moved.next.filter(|_| !moved.truncated);
            self.episode = next.map(|state| Episode {
                state,
                origin,
                steps: steps + 1.0,
            });
        }
        let mut proved = Err(ExperienceError::Cancelled);
        environment.wait_for(&mut || proved = self.conclude(&self.question))?;
        let (proved, seen) = self.unless_refuted(proved)?;
        self.plan(&proved);
        self.latest = Some(proved.for_criterion(&self.declared, &seen));
        Ok(())
    }

    /// What the steps prove at the working discount, and which states they have shown.
    fn conclude(&self, question: &Question) -> Result<(Conclusions, Vec<bool>), ExperienceError> {
        let (counts, declared) = (&self.counts, &self.declared);
        let model = checked_model(counts, declared, question)?;
        let proved = certify::conclude(counts, &model, declared, question, Focus::Safest, None)?;
        Ok((proved, model.seen))
    }

    fn unless_refuted<T>(
        &mut self,
        result: Result<T, ExperienceError>,
    ) -> Result<T, ExperienceError> {
        if let Err(error) = &result
            && *error != ExperienceError::Cancelled
        {
            (self.refuted, self.latest) = (Some(error.clone()), None);
        }
        result
    }

    /// The most steps in an episode. Without discounting or a horizon, it grows with the steps.
    fn horizon(&self) -> f64 {
        if let Some(horizon) = self.declared.horizon {
            return horizon.into();
        }
        let discounted = HORIZONS / (1.0 - self.declared.criterion.discount());
        discounted.min(SHORTEST_ROUND.max(self.counts.steps() as f64 / 100.0))
    }

    /// How many copies of each state the behaviour tells apart.
    fn copies(&self) -> usize {
        self.declared.horizon.unwrap_or(1) as usize
    }

    fn choose(&mut self, state: u32, step: usize) -> Result<u32, ExperienceError> {
        let draw = self.generator.random::<f64>();
        let states = self.behaviour.len() / self.copies();
        let at_step = &self.behaviour[step % self.copies() * states..][..states];
        if let Some(options @ [.., (last, total)]) = at_step.get(state as usize).map(Vec::as_slice)
        {
            let chosen = options
                .iter()
                .find(|&&(_, cumulative)| draw * total < cumulative);
            return Ok(chosen.map_or(*last, |&(action, _)| action));
        }
        let actions = self.declared.actions_of(state);
        let chosen = actions.get((draw * actions.len() as f64) as usize).copied();
        chosen.ok_or(ExperienceError::NoActions { state })
    }

    fn plan(&mut self, proved: &Conclusions) {
        let sign = self.declared.objective.sign();
        let nearness = match self.declared.criterion {
            Criterion::Average => FADING,
            criterion => {
                let least = self
                    .declared
                    .horizon
                    .map_or(1e-3, |it| f64::from(it).recip());
                NEAR_TIE * (1.0 - criterion.discount()).max(least).sqrt()
            }
        };
        let states = (proved.states.len() / self.copies()) as u32;
        self.behaviour = vec![Vec::new(); proved.states.len()];
        for pairs in proved.pairs.chunk_by(|a, b| a.state == b.state) {
            let state = pairs[0].state;
            let mut weights = Vec::new();
            let tried = |action: &u32| {
                pairs
                    .binary_search_by_key(action, |pair| pair.action)
                    .is_ok()
            };
            for action in self
                .declared
                .actions_of(state % states)
                .into_iter()
                .filter(|a| !tried(a))
            {
                weights.push((action, 1.0));
            }
            let hope = |pair: &crate::PairBounds| (pair.value * sign).high;
            let best = pairs.iter().map(hope).fold(f64::NEG_INFINITY, f64::max);
            let bounds = &proved.states[state as usize];
            for pair in pairs
                .iter()
                .filter(|pair| hope(pair) >= best - nearness * bounds.value.width())
            {
                weights.push((pair.action, 1.0 / (1.0 + pair.samples as f64).sqrt()));
            }
            let mut cumulative = 0.0;
            for (_, weight) in &mut weights {
                cumulative += *weight;
                *weight = cumulative;
            }
            self.behaviour[state as usize] = weights;
        }
    }

    /// What the steps proved after the last round, if there was one and nothing has refuted it.
    pub fn conclusions(&self) -> Option<&Conclusions> {
        self.latest.as_ref()
    }

    /// What all the steps prove about a table or a policy. It holds together with every other answer.
    ///
    /// # Errors
    ///
    /// If there are no steps, the declaration was refuted, or the subject takes an action that was not declared.
    pub fn conclusions_about(
        &self,
        subject: crate::Subject,
    ) -> Result<Conclusions, ExperienceError> {
        if let Some(error) = &self.refuted {
            return Err(error.clone());
        }
        let (proved, seen) = self.conclude(&Question {
            subject,
            cancel: Cancel::default(),
            ..self.question.clone()
        })?;
        Ok(proved.for_criterion(&self.declared, &seen))
    }

    /// The loss that would meet the goal, as far as is known.
    pub fn target(&self) -> f64 {
        self.goal
            .error(self.latest.as_ref().map(|proved| proved.start))
    }

    /// Whether the goal is met.
    pub fn is_certified(&self) -> bool {
        self.latest
            .as_ref()
            .is_some_and(|proved| proved.policy_loss <= self.target())
    }

    /// Whether the goal is met, the steps are spent, or the gain seems to differ between states.
    pub fn is_done(&self) -> bool {
        let is_split = |proved| seems_split(&self.declared, proved, self.counts.steps());
        self.is_certified()
            || self.counts.steps() >= self.limit
            || self.latest.as_ref().is_some_and(is_split)
    }

    /// What was declared, with the masks that have been met.
    pub fn declared(&self) -> &Declaration {
        &self.declared
    }

    /// All the steps so far.
    pub fn counts(&self) -> &Counts {
        &self.counts
    }
}
