#![doc = include_str!("../README.md")]

pub mod any_float;
mod assumptions;
mod cancel;
mod closure;
mod digits;
mod engine;
mod error;
mod fractional;
mod instead;
mod iteration;
mod jump;
pub mod kernel;
mod noise;
mod noise_model;
mod operator;
mod other_noise;
mod pointers;
mod random;
mod refinements;
mod sampling_error;
pub mod share;
mod source;
mod stepsize;
mod stretch;
mod structure;
mod tally;

pub use any_float::Real;
pub use assumptions::{Assumptions, sub_gaussian_norm};
pub use cancel::Cancel;
pub use closure::{Contraction, Noisy, Simulator};
pub use digits::significant;
pub use engine::{
    Crossings, Distribution, Divergence, InstructionSet, Iterates, Limit, Monitor, Quantity,
    Replicates, Summary,
};
pub use error::{CoreError, Requirement};
pub use instead::{Coupling, Instead, Relaxation};
pub use iteration::{Decomposition, Iteration, Observer, Stop};
pub use noise::{Dependence, Growth, Noise, NoiseAssumption, Profile};
pub use noise_model::{NoiseModel, Pareto};
pub use operator::{Operator, Sampler};
pub use other_noise::{Covariance, HeavyTail, Mixing};
pub use random::{Generator, Streams, Vectors, stream};
pub use refinements::{Asynchrony, OtherNorm, Pull, Refinements, Turns};
pub use sa_norms::{self as norms, Norm};
pub use sampling_error::SamplingError;
pub use source::{Source, Visits};
pub use stepsize::{Family, Stepsize};
pub use stretch::{Batch, Offsets, Stretch};
pub use structure::{Declared, SampleLimits, Structure};
pub use tally::{Singles, Tally, Totals};
pub use {ndarray, ndarray_rand::rand_distr, rand};
