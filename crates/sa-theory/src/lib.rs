#![doc = include_str!("../README.md")]

pub mod audit;
mod bound;
mod catalogue;
mod certificate;
mod envelope;
mod error;
pub mod mean;
mod model;
mod moment;
pub mod paper;
mod plan;

pub use bound::{Bound, FailureProbability, Formula, Guarantee, InMean, Split};
pub use catalogue::BoundName;
pub use certificate::{Budget, Certificate, Certifier, Clipped, Ending, SavedRun};
pub use envelope::Envelope;
pub use error::TheoryError;
pub use model::{Candidate, KnownModel, ModelEnvelope, ModelPlanner, Restart, Target};
pub use moment::Moment;
pub use plan::{PaperPlan, Plan, Planner};
pub use sa_core::{
    self, Assumptions, Declared, Noise, Norm, Simulator, Stepsize, Streams, ndarray, rand,
};
