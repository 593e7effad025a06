#![doc = include_str!("../README.md")]

mod bellman;
mod draw;
mod error;
mod linear;

pub use bellman::{
    AsyncQLearning, AverageQLearning, BellmanStructure, Decision, ModelSampler, PairSampler,
    QLearning,
};

pub use error::OperatorError;
pub use linear::{LinearTd, affine};
pub use sa_core::{self, Operator, Sampler, Source, Visits, ndarray, rand};
#[cfg(feature = "read")]
pub use sa_formats as read;
pub use sa_mdp::{self as mdp, Criterion, Mdp, MdpError, Objective, Transition, problems, solve};
