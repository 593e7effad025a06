#![doc = include_str!("../README.md")]

mod assumptions;
mod average;
mod bracket;
mod certify;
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

pub use assumptions::{Disagreement, FALSE_ALARM, Split, Violation, test_assumptions};
pub use certify::{
    Conclusions, PairBounds, QTable, Question, StateBounds, Subject, TableError, certify,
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

fn heed(cancel: &Cancel) -> Result<(), ExperienceError> {
    if cancel.is_cancelled() {
        Err(ExperienceError::Cancelled)
    } else {
        Ok(())
    }
}
