#![doc = include_str!("../README.md")]

pub mod any_float;
mod assumptions;
mod cancel;
mod certified;
mod digits;
mod engine;
mod error;
mod iteration;
pub mod kernel;
mod operator;
mod random;
mod stateful;
mod stepsize;

pub use any_float::Real;
pub use assumptions::*;
pub use cancel::Cancel;
pub use certified::*;
pub use digits::significant;
pub use engine::{
    Crossings, Distribution, Divergence, InstructionSet, Iterates, Limit, Monitor, Quantity,
    Replicates, Score, Summary,
};
pub use error::{CoreError, Requirement};
pub use iteration::{Decomposition, Iteration, Observer, Stop};
pub use operator::*;
pub use random::{Generator, Streams, stream};
pub use sa_norms::{self as norms, Norm};
pub use stateful::{Iterate, OwnState, OwnSteps, Stateful, UpdateRule};
pub use stepsize::{Family, Stepsize};
pub use {ndarray, ndarray_rand::rand_distr, rand};
