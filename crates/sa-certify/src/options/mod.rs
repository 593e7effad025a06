//! What the options of every command are made of.

mod values;

use sa_formats::Reader;
use serde::{Serialize, de::DeserializeOwned};
use serde_json::Map;

use crate::AnswerError;
pub use values::{Count, as_text, as_texts};

/// Any kind of settings from keys and values. Nulls are left out.
pub fn from_keys<T: DeserializeOwned>(keys: &impl Serialize) -> Result<T, AnswerError> {
    let parse = |keys| {
        let mut keys: Map<_, _> = serde_json::from_value(serde_json::to_value(keys)?)?;
        keys.retain(|_, value| !value.is_null());
        serde_json::from_value(keys.into())
    };
    parse(keys).map_err(|error: serde_json::Error| AnswerError::Settings {
        message: error.to_string(),
    })
}

/// An error for the first of the settings that is given.
pub fn forbid(given: &[(&'static str, bool)], why: &'static str) -> Result<(), AnswerError> {
    match given.iter().find(|(_, is_given)| *is_given) {
        Some(&(key, _)) => Err(AnswerError::Unused { key, why }),
        None => Ok(()),
    }
}

/// How every table is read, given the options `exact-names` and `column`.
pub fn reader(
    exact_names: Option<bool>,
    column: &Option<Vec<String>>,
) -> Result<Reader, AnswerError> {
    let choice = |text: &String| {
        text.parse().map_err(|error| AnswerError::Value {
            key: "column",
            expected: "ROLE=HEADING[+HEADING…]",
            value: format!("{text} ({error})"),
        })
    };
    Ok(Reader {
        exact_names: exact_names == Some(true),
        columns: column
            .iter()
            .flatten()
            .map(choice)
            .collect::<Result<_, _>>()?,
    })
}
