#![doc = include_str!("../README.md")]

mod assumptions;
mod average;
mod bracket;
mod certify;
mod chain;
mod clipping;
mod counted;
mod counts;
mod declaration;
mod error;
mod forecast;
mod interval;
mod learn;
mod levels;
mod policy;
mod pooled;
mod sources;
mod start;
mod totals;

pub use assumptions::{Disagreement, FALSE_ALARM, Split, Violation, test_assumptions};
pub use certify::{
    BestValues, Conclusions, PairBounds, QTable, Question, StateBounds, Subject, TableError,
    bound_best_values, certify,
};
pub use counts::{Counts, MOST_STEPS, Seen};
pub use declaration::{ActionSets, DEFAULT_STATES, Declaration};
pub use error::ExperienceError;
pub use forecast::{Forecast, ForecastPoint};
pub use interval::Interval;
pub use learn::{
    Drawn, Environment, Explorer, Goal, Moved, Request, StandIn, StandInEpisodes, Survey,
};
pub use policy::Policy;
pub use sa_mdp::{self, Criterion, Objective, Origin, Step};
pub use sa_theory::{self, FailureProbability, Moment, sa_core::Cancel};
pub use start::StartFrom;

/// A thread takes at least this many items that cost a few nanoseconds each, or that cost a bound on a
/// mean each. With fewer, waking it costs more than it saves.
const LIGHT_ITEMS: usize = 8_192;
const HEAVY_ITEMS: usize = 1_024;

/// Does two jobs on a model with so many edges, side by side if that is worth waking a thread.
fn both<A: Send, B: Send>(
    edges: usize,
    first: impl FnOnce() -> A + Send,
    second: impl FnOnce() -> B + Send,
) -> (A, B) {
    if edges < HEAVY_ITEMS {
        (first(), second())
    } else {
        rayon::join(first, second)
    }
}

fn heed(cancel: &Cancel) -> Result<(), ExperienceError> {
    if cancel.is_cancelled() {
        Err(ExperienceError::Cancelled)
    } else {
        Ok(())
    }
}
