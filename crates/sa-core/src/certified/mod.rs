//! What a certified run draws from, what is declared of it, and the sums of its samples.

pub(crate) mod section;
mod source;
mod structure;
pub(crate) mod tally;

pub use source::{Source, Visits};
pub use structure::{Declared, SampleLimits, Structure};
pub use tally::{Tally, Totals};
