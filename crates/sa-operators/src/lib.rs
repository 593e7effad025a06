#![doc = include_str!("../README.md")]

mod bellman;
mod draw;
mod error;
mod linear;
pub mod mdp;
mod memory;
pub mod problems;
#[cfg(feature = "read")]
pub mod read;
pub mod solve;

pub use bellman::{
    AsyncQLearning, BellmanStructure, Decision, ModelSampler, PairSampler, QLearning,
};
pub use draw::Visits;
pub use error::OperatorError;
pub use linear::{LinearTd, affine};
pub use mdp::{Mdp, MdpError, Objective, Transition};
pub use sa_core::{self, Operator, Sampler, ndarray, rand};
