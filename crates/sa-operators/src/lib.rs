#![doc = include_str!("../README.md")]

mod bellman;
mod draw;
mod error;
mod linear;

pub use bellman::{
    AsyncQLearning, BellmanStructure, Decision, ModelSampler, PairSampler, QLearning,
};
pub use draw::Visits;
pub use error::OperatorError;
pub use linear::{LinearTd, affine};
pub use sa_core::{self, Operator, Sampler, ndarray, rand};
#[cfg(feature = "read")]
pub use sa_formats as read;
pub use sa_mdp::{self as mdp, Mdp, MdpError, Objective, Transition, problems, solve};
