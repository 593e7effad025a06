#![doc = include_str!("../README.md")]

mod audit;
mod claims;
mod error;
mod experiment;
mod judge;
pub mod report;
mod results;
pub mod statistics;
mod store;
mod study;

pub use audit::{Finding, Refutation, audit, audit_structure};
pub use error::ValidateError;
pub use experiment::{CHECK_FALSE_ALARM, Experiment, RUN_FALSE_ALARM};
pub use judge::Evidence;
pub use results::{BoundResult, Case, Check, Coverage, Quantiles, Verdict, VerdictCounts};
pub use sa_answers::{
    self, Algorithm, Count, Learner, Learnt, NoiseKind, Problem, Progress, Real, Settings, Solved,
    Start, StepsizeRule, as_cell, facts, short, short_up, write_atomically,
};
pub use store::{Results, Shard, check_table, merge};
pub use study::{Study, StudyRun};
pub use {sa_core, sa_core::ndarray, sa_core::rand, sa_operators, sa_theory};
