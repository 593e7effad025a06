//! How good is this policy, and is it better than that one? Both are answered from live episodes.
//!
//! No state is used, so the process and the policies may be anything. `docs/live.md` has the proof.
//!
//! The stakes are tuned to `epsilon` and to the caps, and with a cap no `epsilon` is needed. A discounted episode is
//! cut off once all that it could still earn is a 200th of the interval's width.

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
