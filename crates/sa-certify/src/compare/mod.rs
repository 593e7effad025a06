//! Is the new policy better? A log and a live environment give the same kind of answer.

mod answer;
mod text;

pub use answer::{CompareAnswer, Compared, Methods, Verdict};
