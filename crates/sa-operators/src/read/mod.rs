//! Readers for model files.

use std::path::{Path, PathBuf};

use ndarray::Array2;

pub use crate::mdp::Layout;
use crate::mdp::{Mdp, Model, Objective};

/// What a model file may leave open.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Options {
    /// Which model to take from a table whose `idoutcome` column stacks several.
    pub outcome: Option<String>,
    /// The order of the axes in an archive.
    pub layout: Option<Layout>,
    /// The key of an archive's transition probabilities.
    pub transitions: Option<String>,
    /// The key of an archive's rewards or costs.
    pub rewards: Option<String>,
    /// Whether the numbers are rewards or costs.
    pub objective: Objective,
}

/// Why a file cannot be read.
#[derive(Debug, thiserror::Error)]
#[error("{}: there is no reader for this file", path.display())]
pub struct ReadError {
    path: PathBuf,
}

/// Reads a model.
pub fn model(path: &Path, _options: &Options) -> Result<Model, ReadError> {
    Err(ReadError { path: path.into() })
}

/// Reads a policy, as a probability by pair.
pub fn policy(path: &Path, _mdp: &Mdp) -> Result<Vec<f64>, ReadError> {
    Err(ReadError { path: path.into() })
}

/// Reads features, with a row for each state.
pub fn features(path: &Path, _mdp: &Mdp) -> Result<Array2<f64>, ReadError> {
    Err(ReadError { path: path.into() })
}

/// Reads a probability for each pair.
pub fn pair_distribution(path: &Path, _mdp: &Mdp) -> Result<Vec<f64>, ReadError> {
    Err(ReadError { path: path.into() })
}

/// Reads a probability for each state.
pub fn state_distribution(path: &Path, _mdp: &Mdp) -> Result<Vec<f64>, ReadError> {
    Err(ReadError { path: path.into() })
}
