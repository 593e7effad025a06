//! The Bellman operator, and the Q-learning algorithms that sample it.

mod adaptive;
mod asynchronous;
mod average;
mod clipped_rewards;
mod exact;
mod greedy;
mod heavy_rewards;
mod noise;
mod one_pair;
mod paths;
mod policy_mean;
mod range;
mod round;
mod sampler;
mod slots;
mod soft;
mod structure;
mod sweep;
mod synchronous;
mod times;
mod trajectory;
mod turns;
mod value;

pub use adaptive::AdaptiveQLearning;
pub use asynchronous::{AsyncQLearning, PairSampler};
pub use average::AverageQLearning;
pub use clipped_rewards::ClippedRewards;
pub use heavy_rewards::ParetoQLearning;
pub use sampler::ModelSampler;
pub use structure::{BellmanStructure, Decision};
pub use synchronous::QLearning;
pub use trajectory::TrajectoryQLearning;
pub use value::Term;
