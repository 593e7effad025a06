#![doc = include_str!("../README.md")]

mod bound;
mod catalogue;
pub mod certify;
mod error;
mod explain;
mod facts;
mod learn;
mod measure;
mod number;
mod outlier;
mod plan;
pub mod present;
mod problem;
mod run;
mod save;
mod settings;
mod setup;
mod solve;
mod stall;
mod stepsize;
mod watch;

pub use bound::{BoundAnswer, BoundCurve, BoundRequest, PlannedBounds, bounds_at, require_a_bound};
pub use catalogue::Catalogue;
pub use certify::{CertifyAnswer, CertifyRequest, CertifySettings, NamedCounts};
pub use error::{AnswerError, ErrorKind, respell};
pub use explain::Naming;
pub use facts::facts;
pub use learn::{
    FromStart, LearnAnswer, LearnMethod, LearnRequest, Learner, Learnt, Simulator,
    SimulatorRequest, Stopped,
};
pub use measure::{Comparison, Effort};
pub use number::{short, short_up};
pub use plan::{EpsilonIn, Goal, PlanAnswer, PlanRequest, Schedule};
pub use present::{Answer, Column, StateValues, Table, as_cell};
pub use problem::{
    Behaviour, Constants, Data, ModelSource, ModelSpec, NormKind, OwnedInput, Policy, Problem,
    ProblemSpec, RewardNoise, Solved, StartPoint, Trajectory,
};
pub use run::{Draws, Run};
pub use sa_core::Real;
pub use save::{CurveFiles, Destination, is_same_file, write_atomically};
pub use settings::{
    Algorithm, Count, InMemory, NoiseKind, Resolved, Settings, Start, StepsizeRule, Ties,
};
pub use setup::{Setup, Units, Update};
pub use solve::{SolveAnswer, SolveRequest};
pub use stall::Stall;
pub use stepsize::StepsizeChoice;
pub use watch::{Progress, Watch};
pub use {sa_core, sa_core::ndarray, sa_experience, sa_formats, sa_mdp, sa_operators, sa_theory};
