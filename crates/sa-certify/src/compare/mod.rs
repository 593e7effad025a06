//! Is the new policy better? A log and a live environment give the same kind of answer.

mod answer;
mod folder;
mod logs;
mod text;

pub use answer::{CompareAnswer, Compared, Methods, Verdict};
pub use folder::CompareFolder;
pub use logs::{Accept, Baseline, CompareRequest, CompareSettings};
