#![doc = include_str!("../README.md")]

mod assumptions;
mod cancel;
mod closure;
mod digits;
mod engine;
mod error;
mod iteration;
mod noise;
mod operator;
mod random;
mod stepsize;
mod structure;

#[doc(hidden)]
pub mod kernel;

pub use assumptions::{Assumptions, Growth, Noise, Profile};
pub use cancel::Cancel;
pub use closure::{Contraction, Noisy, Simulator};
#[doc(hidden)]
pub use digits::significant;
pub use engine::{
    Crossings, Distribution, Divergence, InstructionSet, Limit, Monitor, Quantity, Replicates,
    Summary,
};
pub use error::{CoreError, Requirement};
pub use iteration::{Decomposition, Iteration, Observer, Stop};
pub use noise::NoiseModel;
pub use operator::{Operator, Sampler};
pub use random::{Generator, Streams, stream};
pub use sa_norms::{self as norms, Norm};
pub use stepsize::{Family, Stepsize};
pub use structure::{Declared, Structure, Tally};
pub use {ndarray, ndarray_rand::rand_distr, rand};
