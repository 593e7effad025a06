#![doc = include_str!("../README.md")]

pub mod mdp;
pub mod problems;
#[cfg(feature = "read")]
pub mod read;
pub mod solve;

pub use mdp::{Mdp, MdpError, Objective, Transition};
