//! Numbers as they are saved and shown.

use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error};

/// A number whose JSON form keeps infinities and NaN, as the strings `"inf"`, `"-inf"` and `"NaN"`.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub struct Real(pub f64);

impl Serialize for Real {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if self.0.is_finite() {
            serializer.serialize_f64(self.0)
        } else {
            serializer.collect_str(&self.0)
        }
    }
}

impl<'de> Deserialize<'de> for Real {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        #[serde(untagged)]
        enum Saved {
            Number(f64),
            Text(String),
        }
        match Saved::deserialize(deserializer)? {
            Saved::Number(x) => Ok(Self(x)),
            Saved::Text(text) => text.parse().map(Self).map_err(D::Error::custom),
        }
    }
}

/// Four significant digits, with an exponent only where it helps.
pub fn short(x: f64) -> String {
    let rounded = sa_core::significant(x, 4);
    if x == 0.0 || (1e-3..1e5).contains(&rounded.abs()) {
        rounded.to_string()
    } else {
        format!("{rounded:e}")
    }
}

/// As [`short`], but never less than `x`: for showing a bound.
pub fn short_up(x: f64) -> String {
    let text = short(x);
    match text.parse::<f64>() {
        Ok(shown) if shown < x - 1e-12 * x.abs() => {
            short(shown + 10f64.powf(shown.abs().log10().floor() - 3.0))
        }
        _ => text,
    }
}

/// Every digit, with an exponent only where it helps: for showing a number that the user gave.
pub(crate) fn in_full(x: f64) -> String {
    if x == 0.0 || (1e-6..1e15).contains(&x.abs()) {
        x.to_string()
    } else {
        format!("{x:e}")
    }
}
