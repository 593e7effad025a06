#![doc = include_str!("../README.md")]

mod audit;
mod claims;
mod error;
mod experiment;
mod judge;
mod number;
mod problem;
pub mod report;
mod results;
pub mod statistics;
mod store;
mod study;

pub use audit::{Finding, Refutation, audit};
pub use claims::{bounds_at, facts};
pub use error::ValidateError;
pub use experiment::{CHECK_FALSE_ALARM, Experiment, RUN_FALSE_ALARM};
pub use judge::Evidence;
pub use number::{Real, short, short_up};
pub use problem::{Learner, Learnt, Problem, Solved};
pub use results::{BoundResult, Case, Check, Coverage, Quantiles, Verdict};
pub use store::{Results, Shard, as_cell, merge, write_atomically};
pub use study::{
    Algorithm, Count, NoiseKind, Progress, Settings, Start, StepsizeRule, Study, StudyRun,
};
pub use {sa_core, sa_core::ndarray, sa_core::rand, sa_operators, sa_theory};
