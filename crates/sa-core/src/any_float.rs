//! For `#[serde(with = "sa_core::any_float")]`: an `f64` that need not be finite.
//!
//! JSON has no infinity or NaN, so text formats get them as the strings `inf`, `-inf` and `NaN`.

use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error};

/// A number whose JSON form keeps infinities and NaN, as the strings `"inf"`, `"-inf"` and `"NaN"`.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Real(#[serde(with = "self")] pub f64);

/// Writes the number.
///
/// # Errors
///
/// Those of the serializer.
pub fn serialize<S: Serializer>(x: &f64, serializer: S) -> Result<S::Ok, S::Error> {
    if x.is_finite() || !serializer.is_human_readable() {
        serializer.serialize_f64(*x)
    } else {
        serializer.collect_str(x)
    }
}

/// Reads the number.
///
/// # Errors
///
/// If there is neither a number nor the name of one.
pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<f64, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged)]
    enum Written {
        Number(f64),
        Name(String),
    }
    if !deserializer.is_human_readable() {
        return f64::deserialize(deserializer);
    }
    match Written::deserialize(deserializer)? {
        Written::Number(x) => Ok(x),
        Written::Name(name) => name.parse().map_err(D::Error::custom),
    }
}
