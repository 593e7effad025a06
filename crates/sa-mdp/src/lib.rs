#![doc = include_str!("../README.md")]

mod criterion;
pub mod graph;
mod mdp;
mod memory;
mod option_key;
pub mod problems;
pub mod solve;
mod step;

pub use criterion::Criterion;
pub use mdp::{
    Layout, MAX_REWARD, MAX_SIZE, Mdp, MdpError, Model, Objective, Outcome, Transition,
    UnknownLayout,
};
pub use ndarray;
pub use option_key::{OptionKey, Spelling, keyed};
pub use step::{Origin, Step};

/// What a reader needs to build a large model column by column, without a copy.
pub mod build {
    pub use crate::mdp::{
        Names,
        arrays::{DensePair, from_dense_pairs},
        build::{END, RowError, SUM_TOLERANCE, TransitionColumns, check_size},
        error::rounded,
    };
}
