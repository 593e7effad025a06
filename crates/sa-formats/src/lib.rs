#![doc = include_str!("../README.md")]

mod columns;
mod cursor;
mod draft;
mod error;
mod grid;
mod gym;
mod ids;
mod input;
mod key;
mod lookup;
mod npy;
mod npz;
mod number;
mod pieces;
mod reader;
mod records;
mod role;
mod sheet;
mod side;
mod source;
mod table;
mod text;

use std::path::Path;

pub use error::{Cause, ReadError};
pub use input::{Column, Input};
pub use npy::MAX_ARRAY_ENTRIES;
pub use reader::{Noted, Reader};
pub use role::{BadColumnChoice, ColumnChoice, Role};
pub use side::{features, pair_distribution, policy, state_distribution};
pub use text::MAX_TEXT_BYTES;

use error::Failure;
pub use sa_mdp::{self, Layout, Mdp, Model, Objective};
use source::Source;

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

/// Reads a model from a CSV table, a NumPy archive or Gymnasium's JSON. The content tells which.
///
/// Ids that are numbers are compared and ordered by value. Names follow, in the order of their rows.
pub fn model(path: &Path, options: &Options) -> Result<Model, ReadError> {
    Ok(Reader::default().model(Input::Path(path), options)?.value)
}

impl Reader {
    /// Reads a model, as [`model`] does.
    pub fn model(&self, input: Input<'_>, options: &Options) -> Result<Noted<Model>, ReadError> {
        let read = || {
            let source = Source::open(input)?;
            options.suit(&source)?;
            match source {
                Source::Archive(archive) => npz::model(archive, options),
                Source::Json(text) => gym::model(&text, options),
                Source::Table(top, rest) => table::model(&top, rest, options),
            }
        };
        let value = read().map_err(|failure| failure.in_file(input.name()))?;
        Ok(Noted {
            value,
            notes: vec![],
        })
    }
}

impl Options {
    fn suit(&self, source: &Source) -> Result<(), Failure> {
        let archive = matches!(source, Source::Archive(_));
        let table = matches!(source, Source::Table(..));
        let unused = [
            (self.outcome.is_some() && !table, "--outcome", "a table"),
            (
                self.layout.is_some() && !archive,
                "--layout",
                "an .npz archive",
            ),
            (
                self.transitions.is_some() && !archive,
                "--transitions",
                "an .npz archive",
            ),
            (
                self.rewards.is_some() && !archive,
                "--rewards",
                "an .npz archive",
            ),
        ];
        match unused.into_iter().find(|&(unused, ..)| unused) {
            Some((_, option, format)) => Err(Cause::UnusedOption { option, format }.into()),
            None => Ok(()),
        }
    }
}
