//! The values of options, as files, keywords and the command line spell them.

use std::str::FromStr;

use serde::{Deserialize, Deserializer, Serialize, de::Error};
use serde_json::Value;

use crate::AnswerError;

/// A whole number, which may be written as `1e6` or `1_000_000`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct Count(pub u64);

impl FromStr for Count {
    type Err = AnswerError;

    fn from_str(text: &str) -> Result<Self, AnswerError> {
        let digits = text.trim().replace('_', "");
        let float = digits
            .parse()
            .ok()
            .filter(|x: &f64| x.fract() == 0.0 && (0.0..u64::MAX as f64).contains(x));
        let message = || format!("`{text}` is not a whole number from 0 to 1.8e19");
        digits
            .parse()
            .ok()
            .or(float.map(|x| x as u64))
            .map(Self)
            .ok_or_else(|| AnswerError::Settings { message: message() })
    }
}

/// A number or a text, as text.
pub fn as_text<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<String>, D::Error> {
    match Value::deserialize(deserializer)? {
        Value::Null => Ok(None),
        Value::String(text) => Ok(Some(text)),
        Value::Number(number) => Ok(Some(number.to_string())),
        other => Err(D::Error::custom(format!(
            "expected a number or a text, not {other}"
        ))),
    }
}

/// One text, or a list of them.
pub fn as_texts<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<Vec<String>>, D::Error> {
    match Value::deserialize(deserializer)? {
        Value::String(text) => Ok(Some(vec![text])),
        other => serde_json::from_value(other).map_err(D::Error::custom),
    }
}

impl<'de> Deserialize<'de> for Count {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        as_text(deserializer)?
            .unwrap_or_default()
            .parse()
            .map_err(D::Error::custom)
    }
}
