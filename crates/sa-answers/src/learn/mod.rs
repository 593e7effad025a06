//! Can I stop now?
//!
//! Each value of a certified run is the middle of its own interval. The range of returns that is taken from a model
//! is the tightest that its paths allow. Along episodes the start is `--start-states`, the model's own, or its first
//! state. From a start, the action in a state that was never drawn is arbitrary.
//!
//! # Where counts do not apply
//!
//! The residual certificate then takes their place, and `method` in the JSON says which ran. With a moment of the
//! rewards it takes only a plain number for ε. In some cases it takes more from the exact model:
//!
//! | Case | Also taken as declared |
//! |---|---|
//! | A `--start`, or an ε below 1e-8 of the range of returns | nothing |
//! | Discount 1, if a loop earns or costs | each pair's longest expected time to the end, found by solving the model |
//! | One pair at each step | the probability of drawing each pair |
//! | Features | the scale, the norm, the contraction factor, and bounds on a sample and its noise |
//!
//! # Limits
//!
//! At discount 1 every policy must end, unless `--episodes` has a budget. A long run forecasts its samples and its
//! time. A run that spends `--max-samples`, is interrupted, or is asked for an ε that rounding forbids gives the best
//! certificate that it reached, and exits with 1.
//!
//! The middle of a wide interval is a poor guess. So a run by counts that stops early gives the counted model's
//! values and policy beside the intervals, and `radius` and `policy_loss` are bounds for those. The text, the saved
//! table and `counted_values` have them all. In `values` and `q_values`, one that is no estimate is null. A run by
//! the residual that stops early gives no values while its radius is more than half the largest of them, as the
//! iterate has not left its start behind. Along episodes the values are always the counted model's. There, unless the
//! start is given, the bounds cover the true start, and `start`, `start_from` and `uncovered` are as in `certify`.

mod learner;
mod moment;
mod stand_in;

use moment::HeavyRewards;
use sa_certify::{
    learn::{Cost, LearnAnswer, LearnMethod, Pace, Simulator, SimulatorRequest},
    options::{Given, When},
};
use sa_experience::Goal;
use sa_mdp::Criterion;
use sa_theory::{FailureProbability, Moment};

use crate::{
    Algorithm, AnswerError, ModelSpec, OwnedInput, ProblemSpec, Real, Resolved, StateValues, Watch,
    outlier::outlying_reward,
    present::{Accuracy, Choices},
    problem::{Loaded, Method},
};

pub use learner::{Learner, Learnt};

/// Asks for a model's values to be learnt from samples, until they are provably within `ε`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct LearnRequest {
    /// The model, which stands in for a simulator.
    pub model: ModelSpec,
    /// The error to certify in every value and Q-value or, along episodes, the loss from the start. If the model
    /// has start states, it bounds the loss from there, and the error of the value from there.
    pub epsilon: Goal,
    /// The failure probability.
    pub delta: FailureProbability,
    /// The seed.
    pub seed: u64,
    /// The most samples that any pair may draw or, along episodes, the most steps in all.
    pub max_samples: Option<u64>,
    /// How to learn. [`LearnMethod::Counts`] gives way to the residual where it cannot apply.
    pub method: LearnMethod,
    /// A Q-table to audit. The answer's policy is then its greedy one.
    pub q: Option<OwnedInput>,
    /// A moment of every pair's rewards, which the residual certificate then takes in place of their range.
    /// It is checked against the model. A model with noise in its rewards gets one by default.
    pub reward_moment: Option<Moment>,
}

impl LearnRequest {
    /// The request that settings stand for: by counts, and with no limit on the samples.
    ///
    /// # Errors
    ///
    /// If they give no model.
    pub fn new(mut settings: Resolved, epsilon: impl Into<Goal>) -> Result<Self, AnswerError> {
        // Of the questions that need a model, only this one takes noise in its rewards.
        let reward_noise = match &mut settings.problem {
            ProblemSpec::Model(model) => model.reward_noise.take(),
            ProblemSpec::Constants(_) => None,
        };
        Ok(Self {
            model: ModelSpec {
                reward_noise,
                ..settings.problem.into_model()?
            },
            epsilon: epsilon.into(),
            delta: settings.delta,
            seed: settings.seed,
            max_samples: None,
            method: LearnMethod::default(),
            q: None,
            reward_moment: None,
        })
    }

    /// The keys of the options that it has, of those that can have no use.
    fn given(&self) -> Given {
        let has_algorithm = self
            .model
            .algorithm
            .is_some_and(|it| it != Algorithm::QLearning);
        (self.model.given())
            .with("algorithm", has_algorithm)
            .with("q", self.q.is_some())
            .with("residual", self.method == LearnMethod::Residual)
            .with("reward-moment", self.reward_moment.is_some())
    }

    /// Runs until `ε` is reached or cannot be, the samples are spent, or the call is cancelled.
    ///
    /// # Errors
    ///
    /// If the model cannot be read or no certificate covers it, or the call is cancelled before the
    /// first sample.
    pub fn answer(&self, watch: &Watch) -> Result<LearnAnswer, AnswerError> {
        self.epsilon.checked()?;
        let given = self.given();
        if self.model.horizon.is_some() {
            given.refuse(When::ModelWithHorizon)?;
        }
        if self.method == LearnMethod::Episodes {
            given.refuse(When::Episodes)?;
            return self.starting_somewhere(watch);
        }
        // With any of these, the start says how often TD(0) draws each state.
        let of_iterations = [
            "policy",
            "features",
            "sampling",
            "algorithm",
            "residual",
            "start",
        ];
        if self.model.chooses_the_start() && !of_iterations.iter().any(|key| given.has(key)) {
            given.refuse(When::LearningFromStartStates)?;
            given.refuse(When::ModelFromStartStates)?;
            return self.starting_somewhere(watch);
        }
        let loaded = Loaded::new(&self.model, watch)?;
        let has_moment = self.model.reward_noise.is_some() || self.reward_moment.is_some();
        if !has_moment {
            self.point_out_an_outlier(&loaded, watch);
        }
        if loaded.criterion == Criterion::Average {
            given.refuse(When::LearningTheAverage)?;
        }
        if has_moment && !matches!(loaded.method, Method::EveryPair) {
            given.refuse(When::OneAtATime)?;
        }
        let why_not_counts = match loaded.method {
            _ if self.method == LearnMethod::Residual => Some(When::Residual),
            _ if has_moment => Some(When::LearningFromAMoment),
            Method::Linear(..) => Some(When::Features),
            Method::OnePair(_) => Some(When::LearningByDraws),
            Method::EveryPair => given.has("start").then_some(When::LearningFromAStart),
        };
        if why_not_counts.is_none()
            && let Some(answer) = self.by_counts(&loaded, watch)?
        {
            return Ok(answer);
        }
        if self.model.horizon.is_some() {
            let reason =
                "only counts take a horizon, and they draw every pair of a model that has some"
                    .into();
            return Err(AnswerError::NoBound { reason });
        }
        given.refuse(why_not_counts.unwrap_or(When::UnboundedReturns))?;
        self.by_residual(loaded, watch)
    }

    fn point_out_an_outlier(&self, loaded: &Loaded, watch: &Watch) {
        let epsilon = match self.epsilon {
            Goal::Absolute(error) => Some(error),
            Goal::Relative(_) => None,
        };
        if let Some(note) = outlying_reward(&loaded.mdp, epsilon) {
            watch.progress.note(&note);
        }
    }

    fn by_residual(&self, loaded: Loaded, watch: &Watch) -> Result<LearnAnswer, AnswerError> {
        let heavy = HeavyRewards::new(&loaded.mdp, loaded.reward_noise, self.reward_moment)?;
        let learner = Learner::new(loaded, self.delta)?.with_heavy_rewards(heavy);
        watch.stage("learning")?;
        let mut pace = Pace::new(Cost::BySample, "samples a pair", self.max_samples);
        let observer = |samples, radius, certificate: &_| {
            watch.progress.proved(radius, samples);
            let target = learner.target(self.epsilon, certificate, radius);
            pace.observe(samples, radius, target, watch);
            watch.flow()
        };
        let mut learnt = learner.learn(self.epsilon, self.seed, self.max_samples, observer)?;
        let size = sa_core::norms::largest(learnt.values.iter().copied());
        let is_early = matches!(
            learnt.stopped,
            crate::Stopped::Budget | crate::Stopped::Interrupted
        );
        if is_early && learnt.radius > size / 2.0 {
            watch.progress.note(
                "no values are given, as the iterate may still be nearer to where it began than to the truth",
            );
            learnt.values.fill(f64::NAN);
            learnt.estimate.fill(f64::NAN);
        }
        let estimate = learnt.estimate.to_vec();
        let weights = (learner.is_linear() && !estimate[0].is_nan()).then(|| estimate.clone());
        let policy_loss = learnt.decision.as_ref().map(|it| Real(it.policy_loss));
        let by_state = StateValues {
            mdp: learner.mdp().clone(),
            values: learnt.values,
            choices: learnt.decision.map(|decision| Choices {
                q_values: estimate,
                pairs: decision.policy,
                proved_optimal: Some(decision.proved_optimal),
            }),
            accuracy: Accuracy::Radius(learnt.radius),
        };
        let mut answer = LearnAnswer::new(by_state, self.epsilon, self.delta);
        answer.certified = learnt.certified;
        answer.stopped = learnt.stopped;
        answer.radius = Real(learnt.radius);
        answer.epsilon = learnt.epsilon;
        answer.samples = learnt.samples;
        answer.samples_per_pair = learnt.samples_per_pair;
        answer.policy_loss = policy_loss;
        answer.weights = weights;
        answer.method = LearnMethod::Residual;
        answer.is_of_a_model = true;
        answer.declared = learner.declared();
        Ok(answer.noting_shortfall(watch))
    }
}
