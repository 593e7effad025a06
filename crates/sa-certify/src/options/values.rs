//! The values of options, as files, keywords and the command line spell them.

use std::str::FromStr;

use clap::{
    ValueEnum,
    builder::{PossibleValuesParser, TypedValueParser},
};
use sa_experience::{Goal, Interval, Moment};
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
        let count = digits.parse().ok().or(float.map(|x| x as u64));
        let message = || format!("`{text}` is not a whole number from 0 to 1.8e19");
        count
            .map(Self)
            .ok_or_else(|| AnswerError::setting(message()))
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

/// Numbers as a text, or else as JSON spells their list.
pub fn as_numbers<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<String>, D::Error> {
    Ok(match Value::deserialize(deserializer)? {
        Value::Null => None,
        Value::String(text) => Some(text),
        other => Some(other.to_string()),
    })
}

/// Parses a number that is neither infinite nor NaN.
pub fn finite(text: &str) -> Result<f64, &'static str> {
    let number = text.trim().parse().ok().filter(|x: &f64| x.is_finite());
    number.ok_or("expected a finite number, such as 0.9 or 1e-3")
}

/// Parses the name of a variant. The help lists the names, without their documentation.
pub fn choices<T: ValueEnum + Send + Sync + 'static>() -> impl TypedValueParser<Value = T> {
    let values = T::value_variants().iter().filter_map(T::to_possible_value);
    PossibleValuesParser::new(values.map(|value| value.help(None)))
        .try_map(|name| T::from_str(&name, false))
}

/// Parses the text of the option `key`, if it is given.
pub(crate) fn parsed<T>(
    key: &'static str,
    expected: &'static str,
    text: &Option<String>,
    parse: impl Fn(&str) -> Option<T>,
) -> Result<Option<T>, AnswerError> {
    let parse = |text| parse(text).ok_or_else(|| AnswerError::value(key, expected, text));
    text.as_deref().map(parse).transpose()
}

/// The value of `epsilon`.
pub fn goal(text: &Option<String>) -> Result<Option<Goal>, AnswerError> {
    let expected = "a finite number, or a percentage such as 1%";
    let is_finite = |&(Goal::Absolute(error) | Goal::Relative(error)): &Goal| error.is_finite();
    parsed("epsilon", expected, text, |text| {
        text.parse().ok().filter(is_finite)
    })
}

/// The value of `reward-moment`.
pub fn moment(text: &Option<String>) -> Result<Option<Moment>, AnswerError> {
    let expected = "an order above 1, a positive size and perhaps a centre, such as 2,10,50";
    parsed("reward-moment", expected, text, |text| {
        let (order, size, centre) = match numbers(text)?[..] {
            [order, size] => (order, size, 0.0),
            [order, size, centre] => (order, size, centre),
            _ => return None,
        };
        Moment {
            order,
            size,
            centre,
        }
        .checked()
        .ok()
    })
}

/// Two finite numbers in order.
pub(crate) fn range(
    key: &'static str,
    text: &Option<String>,
) -> Result<Option<Interval>, AnswerError> {
    let expected = "two finite numbers, the lower first, such as -1,10";
    parsed(key, expected, text, |text| {
        let [low, high] = numbers(text)?.try_into().ok()?;
        let range = Interval::new(low, high);
        (low <= high && range.magnitude().is_finite()).then_some(range)
    })
}

/// Numbers with commas between them, and perhaps brackets around them.
fn numbers(text: &str) -> Option<Vec<f64>> {
    let text = text.replace('−', "-");
    let inside = text.trim().trim_matches(['[', ']', '(', ')']);
    inside
        .split(',')
        .map(|number| number.trim().parse().ok())
        .collect()
}

/// The option `horizon`.
pub fn horizon(given: Option<Count>) -> Result<Option<u32>, AnswerError> {
    let checked = |Count(steps)| match u32::try_from(steps) {
        Ok(steps @ 1..) => Ok(steps),
        _ => Err(AnswerError::value(
            "horizon",
            "a number of steps from 1 to 4e9",
            steps.to_string(),
        )),
    };
    given.map(checked).transpose()
}
