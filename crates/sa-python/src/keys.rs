//! Keywords, which arrive as one JSON object whose keys are the command line's options.

use pyo3::PyResult;
use sa_answers::AnswerError;
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Map, Value};

use crate::error::{bad_setting, exception, keyword};

#[derive(Clone, Serialize)]
pub struct Keys(Map<String, Value>);

fn bad(key: &str, error: &serde_json::Error) -> AnswerError {
    bad_setting(format!("`{}`: {error}", keyword(key)))
}

impl Keys {
    pub fn parse(json: &str) -> PyResult<Self> {
        let keys = serde_json::from_str(json).map_err(|error| bad_setting(error.to_string()));
        keys.map(Self).map_err(exception)
    }

    pub fn has(&self, key: &str) -> bool {
        self.0.contains_key(key)
    }

    pub fn set(&mut self, key: &str, value: impl Into<Value>) {
        self.0.insert(key.into(), value.into());
    }

    /// Removes a key that is the command's own, and not among its settings.
    pub fn take<T: DeserializeOwned>(&mut self, key: &str) -> Result<Option<T>, AnswerError> {
        let value = self.0.remove(key).map(serde_json::from_value);
        value.transpose().map_err(|error| bad(key, &error))
    }

    pub fn take_flag(&mut self, key: &str) -> Result<bool, AnswerError> {
        Ok(self.take(key)? == Some(true))
    }

    /// The remaining keys as settings.
    pub fn settings<T: DeserializeOwned>(&self) -> Result<T, AnswerError> {
        // Serde does not say which key has a value of the wrong type, so each is first tried alone.
        for (key, value) in &self.0 {
            let alone = Map::from_iter([(key.clone(), value.clone())]);
            serde_json::from_value::<T>(alone.into()).map_err(|error| bad(key, &error))?;
        }
        serde_json::from_value(self.0.clone().into())
            .map_err(|error| bad_setting(error.to_string()))
    }
}
