//! What the options of every command are made of.

pub mod groups;
mod unused;
mod values;

use sa_formats::Reader;
use serde::{Serialize, de::DeserializeOwned};
use serde_json::Map;

use crate::AnswerError;
pub use unused::{Given, When};
pub use values::{Count, as_numbers, as_text, as_texts, choices, finite, goal, horizon, moment};
pub(crate) use values::{parsed, range};

/// Any kind of settings from keys and values. Nulls are left out.
pub fn from_keys<T: DeserializeOwned>(keys: &impl Serialize) -> Result<T, AnswerError> {
    let parse = |keys| {
        let mut keys: Map<_, _> = serde_json::from_value(serde_json::to_value(keys)?)?;
        keys.retain(|_, value| !value.is_null());
        serde_json::from_value(keys.into())
    };
    parse(keys).map_err(|error: serde_json::Error| AnswerError::setting(error))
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
