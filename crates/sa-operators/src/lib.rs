#![doc = include_str!("../README.md")]

mod bellman;
mod chain;
mod draw;
mod error;
mod linear;
mod stateful;
mod visits;
mod wrap;

pub use bellman::{
    AdaptiveQLearning, AsyncQLearning, AverageQLearning, BellmanStructure, ClippedRewards,
    Decision, ModelSampler, PairSampler, ParetoQLearning, QLearning, Term, TrajectoryQLearning,
};

pub use draw::ModelDraws;
pub use error::OperatorError;
pub use linear::{LinearTd, Loss, Regression, RegressionError, TrajectoryTd, affine};
pub use sa_core::{
    self, Generator, Iterate, MEASURED_ONLY, Operator, Sampler, Stateful, UpdateRule, ndarray, rand,
};
#[cfg(feature = "read")]
pub use sa_formats as read;
pub use sa_mdp::{self as mdp, Criterion, Mdp, MdpError, Objective, Transition, problems, solve};
pub use stateful::{
    DoubleQLearning, ExpectedSarsa, Exploration, OnPolicy, Sarsa, TdLambda, Traces,
};
