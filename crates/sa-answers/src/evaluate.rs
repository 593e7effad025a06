//! How good is this policy? A model stands in for the simulator.

use sa_certify::evaluate::{EvaluateAnswer, EvaluateRequest, Evaluation};
use sa_core::{Generator, stream};
use sa_experience::{ExperienceError, Goal, Interval, StandIn};
use sa_mdp::{Mdp, Transition};
use sa_theory::{
    FailureProbability,
    rand::{Rng, distr::weighted::WeightedIndex},
};

use crate::{
    AnswerError, Data, ModelSource, ModelSpec, Policy, Resolved, Watch, keyed, problem::Followed,
};

/// Progress is shown, and cancelling heeded, after every so many steps.
const STEPS_BETWEEN_REPORTS: u64 = 1 << 16;

/// Asks for a policy's value from the start, proved from simulated episodes. The model is used only to draw them, and
/// for the range of returns that its paths allow.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct EvaluateModelRequest {
    /// The model, with the policy, the start and any horizon.
    pub model: ModelSpec,
    /// Half the width at which to stop.
    pub epsilon: Option<Goal>,
    /// The failure probability.
    pub delta: FailureProbability,
    /// The seed.
    pub seed: u64,
    /// The most steps.
    pub max_samples: Option<u64>,
    /// The most episodes.
    pub max_episodes: Option<u64>,
}

impl EvaluateModelRequest {
    /// The request that settings stand for. It still needs an `epsilon` or a cap.
    ///
    /// # Errors
    ///
    /// If they give no model or no policy.
    pub fn new(settings: Resolved) -> Result<Self, AnswerError> {
        let model = settings.problem.into_model()?;
        if model.policy.is_none() {
            let why = "as a file, uniform or optimal";
            return Err(AnswerError::Missing {
                key: "fixed-policy",
                why,
            });
        }
        Ok(Self {
            model,
            epsilon: None,
            delta: settings.delta,
            seed: settings.seed,
            max_samples: None,
            max_episodes: None,
        })
    }

    /// Plays episodes until the run stops or is cancelled.
    ///
    /// # Errors
    ///
    /// If an input cannot be read, or the policy's returns have no bound.
    pub fn answer(&self, watch: &Watch) -> Result<EvaluateAnswer, AnswerError> {
        let mut spec = self.model.clone();
        (spec.start_states, spec.starts_uniformly) = (None, false);
        let mut followed = Followed::new(&spec, watch)?;
        if followed.shares.is_empty() {
            followed.shares.push(followed.loaded.mdp.uniform_policy());
        }
        let (mdp, criterion) = (&followed.loaded.mdp, followed.loaded.criterion);
        let (start, whence) = self.model.start_weights(&followed.loaded, mdp, watch)?;
        let starts = WeightedIndex::new(&start).map_err(|_| ExperienceError::BadStart)?;

        watch.stage("finding the range of returns")?;
        // This chain has every step that the policy may take at any time.
        let steps = followed.shares.len() as f64;
        let mean = |pair| {
            followed
                .shares
                .iter()
                .map(|it: &Vec<_>| it[pair] / steps)
                .sum()
        };
        let chain = mdp.under_policy(&Vec::from_iter((0..mdp.pair_count()).map(mean)))?;
        let first_states = || (0..start.len()).filter(|&state| start[state] > 0.0);
        let matters = earning_states(&chain, first_states());
        let mut returns = Interval::EMPTY;
        if first_states().any(|state| !matters[state]) {
            returns = Interval::point(0.0);
        }
        if matters.contains(&true) {
            let paths = StandIn::new(&within(&chain, &matters)?);
            let declared = paths.declaration_within(criterion, spec.horizon);
            returns = returns.hull(
                declared
                    .and_then(|it| it.return_range())
                    .map_err(unbounded)?,
            );
        }

        let mut request = EvaluateRequest::new(returns);
        (request.discount, request.horizon) = (criterion.discount(), spec.horizon);
        (request.epsilon, request.delta) = (self.epsilon, self.delta);
        (request.max_samples, request.max_episodes) = (self.max_samples, self.max_episodes);
        request.objective = mdp.objective();
        (request.names.policy, request.names.data) = self.names();
        let mut evaluation = request.evaluate(1)?;
        let mut walk = Walk {
            followed: &followed,
            matters: &matters,
            generator: stream(self.seed, 0, 0),
        };
        walk.play(&mut evaluation, &starts, watch)?;
        let mut answer = evaluation.answer();
        answer.assumes.push(format!("episodes start {whence}"));
        Ok(answer)
    }

    /// Those of the policy and the model.
    fn names(&self) -> (String, String) {
        let policy = match &self.model.policy {
            Some(Policy::Given(Data::File(file))) => file.as_input().name().display().to_string(),
            Some(Policy::Uniform) => "the uniform policy".into(),
            Some(Policy::Optimal) => "the optimal policy".into(),
            _ => "the policy".into(),
        };
        let model = match &self.model.source {
            ModelSource::BuiltIn(name) => name.clone(),
            ModelSource::File(file) => file.as_input().name().display().to_string(),
            ModelSource::Memory(_) => "the model".into(),
        };
        (policy, format!("episodes of {model}"))
    }
}

fn unbounded(error: ExperienceError) -> AnswerError {
    if error != ExperienceError::NoReturnRange && error != ExperienceError::EndlessTotal {
        return error.into();
    }
    let reason = "the policy's paths put no bound on its returns: give `horizon` a number of steps, or give `discount` \
                  a value below 1";
    AnswerError::NoBound {
        reason: keyed(reason),
    }
}

/// By state, and then for the end: whether it is reached, and can lead to a reward other than 0. An episode that is in
/// any other is as good as over, though it might go on for ever.
fn earning_states(chain: &Mdp, starts: impl Iterator<Item = usize>) -> Vec<bool> {
    let states = 0..chain.state_count();
    let pays = |&state: &usize| chain.outcomes_from(state).any(|it| it.reward != 0.0);
    let earning = chain
        .predecessors()
        .distances(states.clone().filter(pays), |_, _| true);
    let is_reached = chain.reachable(starts);
    states
        .map(|state| is_reached[state] && earning.reaches(state))
        .chain([false])
        .collect()
}

/// The chain that ends wherever it leaves some states.
fn within(chain: &Mdp, is_kept: &[bool]) -> Result<Mdp, AnswerError> {
    let kept = (0..chain.state_count()).filter(|&state| is_kept[state]);
    let rows = kept.flat_map(|state| {
        chain.outcomes_from(state).map(move |outcome| Transition {
            state,
            action: 0,
            next: is_kept[outcome.next].then_some(outcome.next),
            probability: outcome.probability,
            reward: outcome.reward,
        })
    });
    Ok(Mdp::from_transitions(rows)?)
}

struct Walk<'a> {
    followed: &'a Followed,
    matters: &'a [bool],
    generator: Generator,
}

impl Walk<'_> {
    fn play(
        &mut self,
        evaluation: &mut Evaluation,
        starts: &WeightedIndex<f64>,
        watch: &Watch,
    ) -> Result<(), AnswerError> {
        let (mut pace, mut state) = (evaluation.pace(), 0);
        for steps in 1u64.. {
            if evaluation.running(0).is_none() && evaluation.ask(0)?.is_some() {
                state = self.generator.sample(starts);
            }
            let Some((_, step)) = evaluation.running(0).filter(|_| evaluation.may_step(1)) else {
                break;
            };
            let reward;
            (reward, state) = self.step(state, step);
            evaluation.step(0, reward, !self.matters[state])?;
            if steps.is_multiple_of(STEPS_BETWEEN_REPORTS) {
                evaluation.show_progress(&mut pace, watch);
                if watch.flow().is_break() {
                    break;
                }
            }
        }
        Ok(())
    }

    /// A reward and a next state.
    fn step(&mut self, state: usize, step: u64) -> (f64, usize) {
        let (mdp, shares) = (
            &self.followed.loaded.mdp,
            self.followed.shares_at(step as usize),
        );
        let mut draw = self.generator.random::<f64>();
        // Where the probabilities fall short of 1 by rounding, the last outcome has the rest.
        let mut drawn = (0.0, mdp.end());
        for pair in mdp.pairs(state).filter(|&pair| shares[pair] > 0.0) {
            for outcome in mdp.outcomes(pair) {
                drawn = (outcome.reward, outcome.next);
                draw -= shares[pair] * outcome.probability;
                if draw < 0.0 {
                    return drawn;
                }
            }
        }
        drawn
    }
}
