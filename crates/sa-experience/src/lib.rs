#![doc = include_str!("../README.md")]

mod certify;
mod compare;
mod conclusions;
mod counts;
mod declaration;
mod error;
mod horizon;
mod interval;
mod learn;
mod methods;
mod policy;
mod proof;
mod question;
mod summary;
mod tuning;

pub use certify::{certify, certify_episodes, certify_with_episodes};
pub use compare::{Comparison, Contender, compare};
pub use conclusions::{Conclusions, PairBounds, StateBounds, TableError};
pub use counts::{Counts, MOST_REPLAYED, MOST_STEPS, Seen};
pub use declaration::{ActionSets, DEFAULT_STATES, Declaration};
pub use error::ExperienceError;
pub use interval::Interval;
pub use learn::{
    Drawn, Environment, Explorer, Goal, Moved, Request, StandIn, StandInEpisodes, Survey,
};
pub use methods::{FromEpisodes, Method};
pub use policy::Policy;
pub use proof::{
    assumptions::{Disagreement, FALSE_ALARM, Split, Violation, test_assumptions},
    episodes::{
        logged::{EpisodeBounds, Episodes},
        replay::NotReplayed,
    },
    live::LiveMean,
    pooled::difference::pooled_difference,
    start::StartFrom,
    values::{BestValues, bound_best_values},
};
pub use question::{QTable, Question, Subject};
pub use sa_mdp::{self, Criterion, Objective, Origin, Step};
pub use sa_theory::{self, FailureProbability, Moment, sa_core::Cancel};
pub use tuning::{
    forecast::{Forecast, ForecastPoint},
    stakes::Aim,
};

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

/// Something of each pair, worked out on every core if there are many.
fn by_pair<T: Send>(
    model: &proof::counted::Counted,
    of: impl Fn(usize) -> T + Send + Sync,
) -> Vec<T> {
    use rayon::prelude::*;
    let pairs = (0..model.pairs.len()).into_par_iter();
    pairs.with_min_len(LIGHT_ITEMS).map(of).collect()
}

fn heed(cancel: &Cancel) -> Result<(), ExperienceError> {
    if cancel.is_cancelled() {
        Err(ExperienceError::Cancelled)
    } else {
        Ok(())
    }
}
