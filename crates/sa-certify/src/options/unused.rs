//! Which options have no use together. An option is obeyed or refused, and never ignored.

use super::groups::{CONSTANTS, MODEL, STEPSIZE, TRAJECTORY};
use crate::AnswerError;

/// When some options have no use. [`Given::check`] finds those of `With`, and whoever learns of any
/// other case calls [`Given::refuse`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the table says each in words")]
pub enum When {
    With(&'static str),
    NoOut,
    Model,
    NoModel,
    OwnOperator,
    NoModelFile,
    NoTable,
    NoTrajectory,
    NotEpsilonGreedy,
    NoSimulation,
    Control,
    ControlByDraws,
    Prediction,
    PolicyQValues,
    StateValue,
    OnPolicy,
    TwoTables,
    AverageAlgorithm,
    EveryPair,
    OneAtATime,
    Features,
    Episodes,
    Residual,
    LearningTheAverage,
    LearningFromAMoment,
    LearningByDraws,
    LearningFromAStart,
    UnboundedReturns,
    Comparing,
    NoFixedPolicy,
    ModelWithHorizon,
    LearningFromStartStates,
    ModelFromStartStates,
}

/// When, which options or groups of them, and how "… has no use" goes on.
#[rustfmt::skip]
const UNUSED: &[(When, &[&str], &str)] = &[
    (When::With("average"), &["discount"], "with `average` or an algorithm for it"),
    (When::With("average"), &["horizon", "return-range", "q", "features", "trajectory", "reward-noise"], "with `average`"),
    (When::With("reward-moment"), &["reward-range", "pair-ranges"], "with a moment of the rewards"),
    (When::With("policy"), &["fixed-policy", "q"], "with `policy`"),
    (When::With("fixed-policy"), &["q"], "with a fixed policy"),
    (When::With("trajectory"), &["sampling"], "along a trajectory"),
    (When::With("sampling"), &["start-states"], "when `sampling` is given"),
    (When::With("visit-power"), &[STEPSIZE], "with `visit-power`, which sets the learning rate"),
    (When::With("stepsize"), &["beta", "h", "power", "constant"], "with a `stepsize` rule"),
    (When::With("constant"), &["beta", "h", "power"], "with a constant stepsize"),
    (When::With("epsilon"), &["steps"], "with `epsilon`: give one of the two"),
    (When::With("mean-square"), &["delta", "effort"], "with `mean-square`"),
    (When::With("loss"), &["epsilon", "steps", "mean-square"], "with `loss`"),
    (When::With("worst-case"), &["effort"], "with `worst-case`, which simulates nothing"),
    (When::With("lambda"), &["effort"], "with constants, which cannot be simulated"),
    (When::With("episodes"), &["residual"], "with `episodes`"),
    (When::With("average"), &["propensities"], "with `average`, which has no episodes"),
    (When::With("reward-moment"), &["propensities"], "without a range of rewards"),
    (When::With("start-states"), &["propensities"], "with `start-states`, as the log's episodes began where they did"),
    (When::NoFixedPolicy, &["propensities"], "without a `fixed-policy` table"),
    (When::Comparing, &["epsilon"], "in a comparison of logs, which says what would decide it"),
    (When::Comparing, &["all"], "in a comparison, whose JSON has the whole policy"),
    (When::NoOut, &["force", "shard"], "without `out`"),
    (When::Model, &[CONSTANTS], "with a model, whose constants are derived"),
    (When::NoModel, &[MODEL, TRAJECTORY, "start", "reward-noise"], "without a model"),
    (When::OwnOperator, &[MODEL, TRAJECTORY, CONSTANTS, "start", "reward-noise", "order"], "with an operator of your own"),
    (When::NoModelFile, &["outcome", "layout", "transitions", "rewards"], "unless the model is a file"),
    (When::NoTable, &["column"], "unless a table is read"),
    (When::NoTrajectory, &[TRAJECTORY], "without `trajectory`"),
    (When::NotEpsilonGreedy, &["ties"], "unless the `behaviour` is epsilon-greedy"),
    (When::NoSimulation, &["trajectory", "reward-noise", "temperature", "trace", "algorithm"], "here: it is for a simulated iteration"),
    (When::Control, &["policy", "features"], "when the best actions are learnt: choose the algorithm td0"),
    (When::ControlByDraws, &["start-states"], "with Q-learning: choose the algorithm td0"),
    (When::Prediction, &["behaviour"], "with TD(0) or TD(λ), which follow its `policy`"),
    (When::Prediction, &["q"], "when a policy is evaluated"),
    (When::PolicyQValues, &["features"], "with expected-sarsa: choose the algorithm td0"),
    (When::StateValue, &["trajectory"], "with this algorithm, which draws every pair at each step"),
    (When::OnPolicy, &["policy"], "along a trajectory, where expected-sarsa takes the mean over its `behaviour`"),
    (When::TwoTables, &["reward-noise"], "with double-q-learning"),
    (When::AverageAlgorithm, &["sampling", "start-states"], "with rvi-q-learning or ssp-q-learning"),
    (When::EveryPair, &["sampling"], "when every pair is drawn at each step: choose async-q-learning or td0"),
    (When::OneAtATime, &["reward-noise", "reward-moment"], "with one pair or state at a step"),
    (When::OneAtATime, &["average"], "with one pair or state at a step: choose rvi-q-learning or ssp-q-learning"),
    (When::Features, &["visit-power", "q"], "with features"),
    (When::Episodes, &["reward-noise", "reward-moment", "q", "policy"], "along episodes"),
    (When::Episodes, &["features", "sampling", "start", "algorithm"], "along episodes"),
    (When::Residual, &["q", "average"], "with the residual certificate"),
    (When::LearningTheAverage, &["reward-moment"], "in learning the average reward of a model"),
    (When::LearningFromAMoment, &["q"], "with a moment of the rewards"),
    (When::LearningByDraws, &["q"], "when pairs are drawn at random"),
    (When::LearningFromAStart, &["q"], "with a `start`"),
    (When::ModelWithHorizon, &["features", "sampling", "start", "residual", "reward-noise", "reward-moment"], "with a model and a `horizon`"),
    (When::LearningFromStartStates, &["q", "average"], "in learning from `start-states`"),
    (When::ModelFromStartStates, &["reward-noise", "reward-moment"], "in learning a model from `start-states`"),
    (When::UnboundedReturns, &["q"], "where the model's paths put no bound on its returns"),
];

/// The options that were given: each one's key, and its group if that is known.
#[derive(Clone, Debug, Default)]
pub struct Given(Vec<(String, Option<String>)>);

impl Given {
    /// These keys.
    pub fn new(keys: impl IntoIterator<Item: Into<String>>) -> Self {
        Self(keys.into_iter().map(|key| (key.into(), None)).collect())
    }

    /// The same and `key`, if that `is_given`.
    #[must_use]
    pub fn with(mut self, key: &str, is_given: bool) -> Self {
        self.0.extend(is_given.then(|| (key.into(), None)));
        self
    }

    /// The same, each in the group in which it is `declared`.
    #[must_use]
    pub fn grouped(mut self, declared: &[clap::Arg]) -> Self {
        for (key, group) in &mut self.0 {
            let option = declared.iter().find(|it| it.get_long() == Some(key));
            *group = option.and_then(clap::Arg::get_help_heading).map(Into::into);
        }
        self
    }

    /// Whether `key` is among them.
    pub fn has(&self, key: &str) -> bool {
        self.0.iter().any(|(given, _)| given == key)
    }

    /// An error for the first that has no use with another of them.
    pub fn check(&self) -> Result<(), AnswerError> {
        self.refuse_where(|when| matches!(when, When::With(key) if self.has(key)))
    }

    /// As [`check`](Self::check), for all the options of a command.
    pub fn check_command(&self) -> Result<(), AnswerError> {
        if !self.has("out") {
            self.refuse(When::NoOut)?;
        }
        self.check()
    }

    /// An error for the first that has no use in this case.
    pub fn refuse(&self, case: When) -> Result<(), AnswerError> {
        self.refuse_where(|when| when == case)
    }

    fn refuse_where(&self, holds: impl Fn(When) -> bool) -> Result<(), AnswerError> {
        for &(_, names, why) in UNUSED.iter().filter(|row| holds(row.0)) {
            let is_named = |name: &str| names.contains(&name);
            for (key, group) in &self.0 {
                if is_named(key) || group.as_deref().is_some_and(is_named) {
                    return Err(AnswerError::unused(key, why));
                }
            }
        }
        Ok(())
    }
}
