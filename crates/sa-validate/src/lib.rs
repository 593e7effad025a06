#![doc = include_str!("../README.md")]

mod claims;
mod error;
mod experiment;
mod judge;
mod race;
pub mod report;
mod results;
pub mod statistics;
mod store;
mod study;

pub use error::ValidateError;
pub use experiment::Experiment;
pub use race::{Entrant, Race, race};
pub use results::{BoundResult, Case, Coverage, Quantiles, VerdictCounts};
pub use sa_answers::{self, Problem, Real, Settings, short, short_up, write_atomically};
pub use sa_theory::audit::{
    CHECK_FALSE_ALARM, Check, Evidence, Finding, RUN_FALSE_ALARM, Refutation, Verdict, audit,
    audit_structure,
};
pub use store::{Results, Shard, check_table, merge};
pub use study::{Study, StudyRun};
pub use {sa_core, sa_core::ndarray, sa_core::rand, sa_operators, sa_theory};
