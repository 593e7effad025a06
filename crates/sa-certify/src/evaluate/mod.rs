//! How good is this policy, and is it better than that one? Both are answered from live episodes.
//!
//! No state is used, so the process and the policies may be anything. The manual's page on `evaluate` has the proof.

mod answer;
mod episode;
mod evaluation;
mod means;
mod request;
mod simulate;

pub use answer::EvaluateAnswer;
pub use evaluation::{Evaluation, Turn};
pub use request::{EvaluateKeys, EvaluateRequest};
pub use simulate::Player;
