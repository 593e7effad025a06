//! Models, from a table, a NumPy archive or Gymnasium's JSON.
//!
//! In every format:
//!
//! - A pair's probabilities must sum to 1 within 10⁻⁵, and are then divided by their sum. Write a third as `1/3`, not
//!   as `0.333`.
//! - Outcomes of probability 0 are dropped. An action with no other outcome is unavailable.
//! - A reward of `-inf`, or a cost of `inf`, makes the action unavailable. If that leaves out every action of a
//!   state, it is an error.
//! - A state without actions is the end, and is worth 0.
//! - Two outcomes with the same next state stay apart, because their rewards are part of the noise.
//! - The numbers are rewards, unless `--costs` is given or their column or key is named `cost` or `costs`.
//!
//! - An outcome that is `terminated` may have an empty next state. Nothing is earned after it, whatever actions its
//!   next state has.
//! - The size of a reward or a cost may be at most 10¹⁰⁰.
//! - A model of CRAAM's stack must have every pair that another has.
//!
//! In an archive:
//!
//! - The shape tells the layout. With as many states as actions, the keys `P`, `R` or `Q`, `R` tell it; with other
//!   keys, give `--layout`.
//! - The keys `T`, `transitions`, `rewards` and `costs` are found too. Name others with `--transitions` and
//!   `--rewards`.
//! - One number from 0 to 1 under `beta`, `discount` or `gamma` is the discount.
//! - Other arrays are ignored, and named on standard error. One named as a column of endings is, such as `dones`, is
//!   refused unless the states that it marks are worth 0 anyway.
//! - Arrays may hold booleans, integers or floats of up to 64 bits, in either byte order and either memory order.
//!   Only those needed are read. Pickled arrays never are, so save a sparse model as a CSV table.

mod draft;
mod gym;
mod ids;
mod npz;
mod stacked;
mod transitions;
mod typos;

use std::path::Path;

use sa_mdp::{Layout, Model, Objective};

use crate::{
    Input, Noted, ReadError, Reader,
    error::{Cause, Failure},
    source::Opened,
    table::Table,
};

/// What a model file may leave open. An option that the file's format has no use for is an error.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Options {
    /// Which model to take from a table whose `idoutcome` column stacks several.
    pub outcome: Option<String>,
    /// The order of an archive's axes. By default the shape tells, or else the keys.
    pub layout: Option<Layout>,
    /// The key of an archive's transition probabilities.
    pub transitions: Option<String>,
    /// The key of an archive's rewards or costs.
    pub rewards: Option<String>,
    /// Whether the numbers are rewards or costs. A column or key named `cost` always means costs.
    pub objective: Objective,
}

/// Reads a model from a table, a NumPy archive or Gymnasium's JSON. The content tells which.
///
/// Ids that are numbers are compared and ordered by value. Names follow, in the order of their rows.
///
/// # Errors
/// If the file cannot be read, is ambiguous, or does not hold an MDP.
pub fn model(path: &Path, options: &Options) -> Result<Model, ReadError> {
    Ok(Reader::default().model(Input::Path(path), options)?.value)
}

impl Reader {
    /// As [`model`], from any input.
    ///
    /// # Errors
    /// If the input cannot be read, is ambiguous, or does not hold an MDP.
    pub fn model(&self, input: Input<'_>, options: &Options) -> Result<Noted<Model>, ReadError> {
        let name = input.name();
        let in_file = |failure: Failure| failure.in_file(name);
        let source = Opened::open(input).map_err(in_file)?;
        options.suit(&source).map_err(in_file)?;
        let mut notes = vec![];
        let model = match source {
            Opened::Arrays(arrays) => npz::model(arrays, options, self, &mut notes),
            Opened::Json(text) => {
                gym::model(&text, options.objective, self.exact_names, &mut notes)
            }
            Opened::Npy(_) => {
                let expected = "a model needs np.savez(file, P=P, R=R)";
                Err(Cause::unknown_format("a single .npy array", expected).into())
            }
            source => {
                let table =
                    Table::new(name, source, self, transitions::EXPECTED).map_err(in_file)?;
                return table.reading(|table, notes| {
                    transitions::model(table, options, self.exact_names, notes)
                });
            }
        };
        Ok(Noted::about(name, model.map_err(in_file)?, notes))
    }
}

impl Options {
    fn suit(&self, source: &Opened<'_>) -> Result<(), Failure> {
        const ARCHIVE: &str = "an .npz archive";
        let is_archive = matches!(source, Opened::Arrays(_));
        let is_table = !is_archive && !matches!(source, Opened::Json(_));
        let (option, format) = match self {
            _ if self.outcome.is_some() && !is_table => ("outcome", "a table"),
            _ if is_archive => return Ok(()),
            _ if self.layout.is_some() => ("layout", ARCHIVE),
            _ if self.transitions.is_some() => ("transitions", ARCHIVE),
            _ if self.rewards.is_some() => ("rewards", ARCHIVE),
            _ => return Ok(()),
        };
        Err(Cause::UnusedOption { option, format }.into())
    }
}
