//! The table of algorithms. Each has a name, a row, and a file that makes its operator.

pub(crate) mod average;
mod double_q;
mod expected_sarsa;
mod q_learning;
mod sarsa;
mod soft;
mod td0;
mod td_lambda;

use clap::ValueEnum;
use sa_certify::options::Given;
use sa_core::Operator;
use serde::{Deserialize, Serialize};

use crate::{AnswerError, Update, problem::Loaded};

/// The learning algorithm.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ValueEnum)]
#[non_exhaustive]
#[serde(rename_all = "kebab-case")]
pub enum Algorithm {
    /// Every pair at each step.
    QLearning,
    /// One pair at each step.
    AsyncQLearning,
    /// Policy evaluation, tabular or with features.
    Td0,
    /// For the average reward: every pair at each step, less the value of one state.
    RviQLearning,
    /// For the average reward: every pair at each step, less a gain that is learnt more slowly.
    SspQLearning,
    /// Every pair at each step, with a log-sum-exp in place of the maximum.
    SoftQLearning,
    /// A policy's mean in place of the maximum: a fixed policy's, or along a trajectory its behaviour's.
    ExpectedSarsa,
    /// Along a trajectory, with the value of the action that is taken next.
    Sarsa,
    /// Two tables, each of which values the other's best action.
    DoubleQLearning,
    /// Policy evaluation with traces, along a trajectory, tabular or with features.
    TdLambda,
}

/// What an algorithm learns, and from which draws.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Task {
    /// The best values, from every pair at each step.
    Control,
    /// The same, from one pair at each step.
    ControlByOnePair,
    /// The same, from one pair if `sampling` is given, and otherwise from every pair.
    ControlEitherWay,
    /// The values of a policy.
    Prediction,
    /// The Q-values of a policy.
    PolicyQValues,
    /// The average reward: the best one, or that of a policy if one is given.
    Average,
}

/// An operator, and what one of its steps is to a user.
pub(crate) type Built = Result<(Box<dyn Operator>, Update), AnswerError>;

pub(crate) struct Row {
    pub task: Task,
    /// The keys of the options that are refused unless the algorithm's row lists them.
    pub own_options: &'static [&'static str],
    pub operator: fn(Loaded) -> Built,
    /// Says what its errors are measured from. An algorithm that has this is only ever simulated. The others
    /// converge to what `solve` gives.
    pub converges_to: Option<fn(&Loaded) -> String>,
    /// Whether it only runs along a trajectory, which naming it then implies.
    pub needs_trajectory: bool,
    /// Along a trajectory: the `ε` of its default behaviour, if that is ε-greedy and not uniform.
    pub epsilon: Option<f64>,
}

impl Row {
    const fn new(task: Task, operator: fn(Loaded) -> Built) -> Self {
        Self {
            task,
            own_options: &[],
            operator,
            converges_to: None,
            needs_trajectory: false,
            epsilon: None,
        }
    }
}

impl Algorithm {
    /// The refusal of `average` by an algorithm that has no form for it.
    pub(crate) fn not_for_average() -> AnswerError {
        let why = "with this algorithm: choose rvi-q-learning or ssp-q-learning";
        AnswerError::unused("average", why)
    }

    pub(crate) fn row(self) -> Row {
        match self {
            Self::QLearning => Row::new(Task::Control, q_learning::operator),
            Self::AsyncQLearning => Row::new(Task::ControlByOnePair, q_learning::operator),
            Self::Td0 => Row::new(Task::Prediction, td0::operator),
            Self::RviQLearning => Row::new(Task::Average, average::operator),
            Self::SspQLearning => Row {
                own_options: &["reference", "gain-ratio"],
                ..Self::RviQLearning.row()
            },
            Self::SoftQLearning => soft::ROW,
            Self::ExpectedSarsa => expected_sarsa::ROW,
            Self::Sarsa => sarsa::ROW,
            Self::DoubleQLearning => double_q::ROW,
            Self::TdLambda => td_lambda::ROW,
        }
    }

    /// Whether choosing it implies the average reward.
    pub fn is_for_average(self) -> bool {
        self.row().task == Task::Average
    }

    /// Whether only `bound`, `plan` and `validate` take it.
    pub(crate) fn is_only_simulated(self) -> bool {
        self.row().converges_to.is_some()
    }

    /// An error for an option that only another algorithm takes.
    pub(crate) fn refuse_options_of_others(self, given: &Given) -> Result<(), AnswerError> {
        let is_unused = |key: &&&str| given.has(key) && !self.row().own_options.contains(key);
        for other in Self::value_variants() {
            let unused = other.row().own_options.iter().find(is_unused);
            if let Some((key, name)) = unused.zip(other.to_possible_value()) {
                let why = format!("unless the algorithm is {}", name.get_name());
                return Err(AnswerError::unused(key, &why));
            }
        }
        Ok(())
    }
}
