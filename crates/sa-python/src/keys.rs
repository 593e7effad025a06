//! Keywords, which arrive as one JSON object whose keys are the command line's options.

use std::path::{Path, PathBuf};

use pyo3::PyResult;
use sa_answers::{AnswerError, sa_certify::options::Given};
use sa_cli::{Command, Save};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Map, Value, json};

use crate::error::{exception, keyword};
use crate::source::PySource;

#[derive(Clone, Serialize)]
pub struct Keys(Map<String, Value>);

impl Keys {
    /// Refuses keys that have no use together.
    pub fn parse(json: &str) -> PyResult<Self> {
        let keys = serde_json::from_str(json).map_err(AnswerError::setting);
        let keys = keys.map(Self).map_err(exception)?;
        let given = keys.0.iter().filter(|(_, value)| **value != false);
        let given = Given::new(given.map(|(key, _)| key));
        given.check_command().map_err(exception)?;
        Ok(keys)
    }

    pub fn set(&mut self, key: &str, value: impl Into<Value>) {
        self.0.insert(key.into(), value.into());
    }

    /// Removes some keys, and gives them.
    pub fn take(&mut self, keys: &[&str]) -> Self {
        let taken = keys.iter().filter_map(|&key| self.0.remove_entry(key));
        Self(taken.collect())
    }

    /// Takes out `out` and `force`, and gives the place that they name once it passes `check`.
    pub fn place<'a, T, E: Into<AnswerError>>(
        &mut self,
        inputs: impl IntoIterator<Item = &'a PySource>,
        check: fn(&Path, bool, &[PathBuf]) -> Result<T, E>,
    ) -> Result<Option<T>, AnswerError> {
        let save: Save = self.take(&["out", "force"]).settings()?;
        let files = inputs.into_iter().flat_map(PySource::files);
        save.place(&files.cloned().collect::<Vec<_>>(), check)
    }

    /// The keys as settings.
    pub fn settings<T: DeserializeOwned>(&self) -> Result<T, AnswerError> {
        self.read(|keys| serde_json::from_value(keys.into()))
    }

    /// The keys as the options of a command.
    pub fn command(&self, name: &str) -> PyResult<Command> {
        let command = self.read(|keys| serde_json::from_value(json!({ name: keys })));
        command.map_err(exception)
    }

    fn read<T>(
        &self,
        parse: impl Fn(Map<String, Value>) -> serde_json::Result<T>,
    ) -> Result<T, AnswerError> {
        // Serde does not say which key has a value of the wrong type, so each is first tried alone.
        for (key, value) in &self.0 {
            let alone = parse(Map::from_iter([(key.clone(), value.clone())]));
            alone.map_err(|error| AnswerError::setting(format!("`{}`: {error}", keyword(key))))?;
        }
        parse(self.0.clone()).map_err(AnswerError::setting)
    }
}
