//! The Bellman operator, and the Q-learning algorithms that sample it.

mod asynchronous;
mod average;
mod exact;
mod noise;
mod one_pair;
mod paths;
mod range;
mod sampler;
mod structure;
mod sweep;
mod synchronous;
mod times;

pub use asynchronous::{AsyncQLearning, PairSampler};
pub use average::AverageQLearning;
pub use sampler::ModelSampler;
pub use structure::{BellmanStructure, Decision};
pub use synchronous::QLearning;
