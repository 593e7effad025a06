//! Turning random bits into outcomes.

mod alias;
mod count;
pub(crate) mod distance;
mod gather;
mod lanes;
mod model;
pub(crate) mod moves;
mod outcomes;
mod passes;
mod row;
mod streams;
mod words;
mod worst;

pub(crate) use alias::{Alias, locate};
pub(crate) use count::{MOST_COUNTED, vectors_for};
pub(crate) use gather::{Gather, Spans, floats_from, words_from};
pub(crate) use lanes::{Lanes, MOST_LANES, QUAD, columns, set_bits};
pub use model::ModelDraws;
pub(crate) use moves::{Independent, Move, MoveSource, Moves, Update};
pub(crate) use outcomes::{Chunk, Outcomes, TILE, Tile};
pub(crate) use streams::BlockStreams;
pub(crate) use words::{Words, locate_in};
pub(crate) use worst::Worst;

use sa_core::CoreError;

use crate::OperatorError;

/// Checks a sampling distribution over `count` items, and divides it by its sum.
pub(crate) fn normalised(sampling: &[f64], count: usize) -> Result<Vec<f64>, OperatorError> {
    CoreError::check_point("the sampling distribution", sampling.into(), count)?;
    let sum: f64 = sampling.iter().sum();
    if (sum - 1.0).abs() > 1e-5 || sampling.iter().any(|&p| p < 0.0) {
        return Err(OperatorError::BadSampling { sum });
    }
    Ok(sampling.iter().map(|p| p / sum).collect())
}
