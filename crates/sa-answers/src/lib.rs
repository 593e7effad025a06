#![doc = include_str!("../README.md")]

mod algorithms;
mod bound;
mod catalogue;
mod evaluate;
mod facts;
mod learn;
mod measure;
mod outlier;
mod own;
mod plan;
pub mod present;
mod problem;
mod regression;
mod run;
mod settings;
mod setup;
mod solve;
mod stall;
mod stepsize;
mod subject;

pub use algorithms::Algorithm;
pub use bound::files::CurveFiles;
pub use bound::{
    Best, BestFrom, BoundAnswer, BoundCurve, BoundRequest, PlannedBounds, SplitCurve, bounds_at,
    require_a_bound,
};
pub use catalogue::Catalogue;
pub use evaluate::EvaluateModelRequest;
pub use facts::facts;
pub use learn::{LearnRequest, Learner, Learnt};
pub use measure::{BandEffort, Comparison, Effort};
pub use plan::{Alternative, Alternatives, EpsilonIn, Goal, PlanAnswer, PlanRequest, Schedule};
pub use problem::{
    Behaviour, Constants, Data, ModelSource, ModelSpec, NormKind, OwnedInput, Policy, Problem,
    ProblemSpec, RewardNoise, Solved, StartPoint, Trajectory,
};
pub use run::{Draws, Run};
pub use sa_certify::{
    self, AnswerError, CertifyAnswer, CertifyRequest, CertifySettings, Count, ErrorKind, FromStart,
    LearnAnswer, LearnMethod, NamedCounts, Naming, OptionKey, Progress, Simulator,
    SimulatorRequest, StateValues, Stopped, Watch, certify, keyed, respell,
};
pub use sa_core::Real;
pub use sa_report::{
    self, Answer, Column, Destination, Table, as_cell, is_same_file, short, short_up,
    write_atomically,
};
pub use settings::{InMemory, NoiseKind, Resolved, Settings, Start, StepsizeRule, Ties};
pub use setup::{Setup, Units, Update};
pub use solve::{SolveAnswer, SolveRequest};
pub use stall::Stall;
pub use stepsize::StepsizeChoice;
pub use subject::Subject;
pub use {
    sa_core, sa_core::ndarray, sa_core::rand, sa_experience, sa_formats, sa_mdp, sa_operators,
    sa_theory,
};
