#![doc = include_str!("../README.md")]

mod number;
pub mod report;
mod results;

pub use number::{Real, short, short_up};
pub use results::{BoundResult, Case, Check, Coverage, Quantiles, Verdict};
