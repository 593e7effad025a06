//! From settings to an operator, an exact answer or a learner.

mod constants;
mod learn;
mod model;

use std::path::Path;

pub use learn::{Learner, Learnt};
use model::Loaded;
pub use model::Solved;
use sa_core::{Assumptions, Operator, ndarray::Array1};

use crate::{Settings, Start, ValidateError};

const CONSTANTS: [&str; 7] = [
    "lambda",
    "sigma",
    "noise",
    "norm",
    "dim",
    "initial-error",
    "fixed-point-norm",
];
const MODEL_OPTIONS: [&str; 12] = [
    "discount",
    "costs",
    "algorithm",
    "policy",
    "features",
    "sampling",
    "start-states",
    "outcome",
    "layout",
    "transitions",
    "rewards",
    "start",
];

/// Whether a model's name can only be that of a file.
pub(crate) fn is_file_name(model: &str) -> bool {
    model.contains(std::path::is_separator)
        || !model.contains(':') && Path::new(model).extension().is_some()
}

/// A model with its algorithm, or a problem given by its constants.
pub struct Problem<'a> {
    settings: &'a Settings,
    loaded: Option<Loaded>,
}

impl<'a> Problem<'a> {
    /// Reads the model and its side files. A setting that would have no effect is an error.
    pub fn load(settings: &'a Settings) -> Result<Self, ValidateError> {
        let loaded = match &settings.model {
            Some(model) => {
                settings.forbid(&CONSTANTS, "with a model, whose constants are derived")?;
                Some(Loaded::new(model, settings)?)
            }
            None if settings.lambda.is_none() => {
                return Err(ValidateError::Missing {
                    key: "model",
                    why: "unless `lambda` and the other constants are given",
                });
            }
            None => settings
                .forbid(&MODEL_OPTIONS, "without a model")
                .map(|()| None)?,
        };
        Ok(Self { settings, loaded })
    }

    /// What the user should know of how the model was read.
    pub fn notes(&self) -> &[String] {
        self.loaded.as_ref().map_or(&[], |loaded| &loaded.notes)
    }

    /// The operator and the start. Constants become an affine map that has them, with synthetic noise.
    pub fn operator(self) -> Result<(Box<dyn Operator>, Array1<f64>), ValidateError> {
        let Some(loaded) = self.loaded else {
            return constants::operator(self.settings);
        };
        let operator = loaded.operator()?;
        let start = start(
            self.settings,
            operator.dim(),
            Some(operator.fixed_point().to_owned()),
        )?;
        Ok((operator, start))
    }

    /// What the bounds are made from.
    pub fn assumptions(self) -> Result<Assumptions, ValidateError> {
        if self.loaded.is_none() {
            return constants::assumptions(self.settings);
        }
        let (operator, start) = self.operator()?;
        Ok(operator.assumptions(start.view())?)
    }

    /// The exact answer.
    pub fn solve(self) -> Result<Solved, ValidateError> {
        let linear = self.settings.features.is_some() || self.settings.algorithm.is_some();
        self.model()?.solve(linear)
    }

    /// The model as a source of samples, for a certified run.
    pub fn learner(self) -> Result<Learner, ValidateError> {
        let settings = self.settings;
        Learner::new(self.model()?, settings)
    }

    fn model(self) -> Result<Loaded, ValidateError> {
        self.loaded.ok_or(ValidateError::Missing {
            key: "model",
            why: "here: constants alone will not do",
        })
    }
}

fn start(
    settings: &Settings,
    dim: usize,
    fixed_point: Option<Array1<f64>>,
) -> Result<Array1<f64>, ValidateError> {
    match settings.start.clone().unwrap_or(Start::Level(0.0)) {
        Start::Level(level) => Ok(Array1::from_elem(dim, level)),
        Start::Point(point) => Ok(point.into()),
        Start::Named(name) => {
            fixed_point
                .filter(|_| name == "fixed-point")
                .ok_or(ValidateError::Value {
                    key: "start",
                    expected: "a number, a list of numbers or, but for learning, `fixed-point`",
                    value: name,
                })
        }
    }
}
