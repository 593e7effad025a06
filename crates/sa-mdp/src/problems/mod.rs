//! Built-in problems: textbook examples, random models, and models that strain the bounds.
//!
//! [`by_name`] builds any problem of the [`catalogue`], with its customary discount.
//!
//! ```
//! use sa_mdp::problems;
//!
//! let model = problems::by_name("garnet:50,4,3", None)?;
//! assert_eq!(model.mdp, problems::garnet(50, 4, 3, 0)?);
//! assert_eq!(model.discount, Some(0.9));
//! # Ok::<(), problems::ProblemError>(())
//! ```

mod catalogue;
mod control;
mod garnet;
mod grids;
mod prediction;
mod queues;
mod spec;
mod synthetic;

pub use catalogue::{Entry, catalogue};
pub use control::{forest, river_swim, spider_and_fly, wainwright};
pub use garnet::garnet;
pub use grids::{frozen_lake, frozen_lake_8x8};
pub use queues::{Inventory, access_control, two_queues};
pub use spec::by_name;
pub use synthetic::{coin, detour, witness};

use std::ops::RangeBounds;

use crate::build::check_size;
use crate::mdp::{Mdp, MdpError, Names, Transition};
/// Why a built-in problem cannot be made.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message documents its variant and fields")]
pub enum ProblemError {
    #[error(
        "there is no built-in problem `{name}`{}",
        suggestion.map(|near| format!("; did you mean `{near}`?")).unwrap_or_default()
    )]
    Unknown {
        name: String,
        suggestion: Option<&'static str>,
    },
    #[error(
        "too many arguments for `{name}`: it takes {}, and was given {given}",
        if parameters.is_empty() { "none" } else { parameters }
    )]
    TooManyArguments {
        name: &'static str,
        parameters: &'static str,
        given: usize,
    },
    #[error("`{parameter}` must be {expected}, not `{value}`")]
    BadArgument {
        parameter: &'static str,
        value: String,
        expected: &'static str,
    },
    #[error(transparent)]
    Mdp(#[from] MdpError),
}

/// Refuses an argument outside a `range`.
fn require<T: PartialOrd + ToString>(
    parameter: &'static str,
    value: T,
    range: impl RangeBounds<T>,
    expected: &'static str,
) -> Result<(), ProblemError> {
    if range.contains(&value) {
        return Ok(());
    }
    Err(ProblemError::BadArgument {
        parameter,
        value: value.to_string(),
        expected,
    })
}

/// Refuses a model whose number of transitions, the product of `factors`, is past the limit.
fn require_room(factors: &[usize]) -> Result<(), ProblemError> {
    let count = factors
        .iter()
        .fold(1, |product: usize, &factor| product.saturating_mul(factor));
    Ok(check_size("transitions", count)?)
}

fn require_probability(parameter: &'static str, value: f64) -> Result<(), ProblemError> {
    require(parameter, value, 0.0..=1.0, "a probability, from 0 to 1")
}

fn step(state: usize, action: usize, next: usize, probability: f64, reward: f64) -> Transition {
    Transition::new(state, action, next, probability, reward)
}

fn exit(state: usize, action: usize, probability: f64, reward: f64) -> Transition {
    Transition {
        next: None,
        ..Transition::new(state, action, 0, probability, reward)
    }
}

/// Builds a problem that takes no arguments, and so cannot be wrong at run time.
fn fixed(rows: impl IntoIterator<Item = Transition>) -> Mdp {
    Mdp::from_transitions(rows).expect("the tests build every problem without parameters")
}

fn names<T: ToString>(names: impl IntoIterator<Item = T>) -> Names {
    let names = names.into_iter().map(|name| name.to_string());
    Names(Some(names.collect()))
}
