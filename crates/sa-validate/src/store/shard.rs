//! The share of a study that one run takes.

use std::{ops::Range, str::FromStr};

use sa_answers::AnswerError;
use serde::{Deserialize, Serialize};

use crate::ValidateError;

/// Share `I` of `N`, counted from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, derive_more::Display)]
#[display("{index}/{count}")]
#[serde(try_from = "String", into = "String")]
pub struct Shard {
    index: u64,
    count: u64,
}

impl Shard {
    /// All of a study.
    pub const WHOLE: Self = Self { index: 1, count: 1 };

    /// Share `index` of `count`.
    ///
    /// # Errors
    ///
    /// Unless `1 ≤ index ≤ count`.
    pub fn new(index: u64, count: u64) -> Result<Self, ValidateError> {
        if (1..=count).contains(&index) {
            Ok(Self { index, count })
        } else {
            Err(Self::invalid(format!("{index}/{count}")))
        }
    }

    fn invalid(value: String) -> ValidateError {
        AnswerError::value("shard", "I/N with I from 1 to N", value).into()
    }

    /// `I`.
    pub fn index(self) -> u64 {
        self.index
    }

    /// `N`.
    pub fn count(self) -> u64 {
        self.count
    }

    pub(crate) fn of(self, replicates: u64) -> Range<u64> {
        let edge = |index: u64| {
            (u128::from(replicates) * u128::from(index) / u128::from(self.count)) as u64
        };
        edge(self.index - 1)..edge(self.index)
    }

    pub(super) fn file_name(self) -> String {
        format!("shard-{}-of-{}.json", self.index, self.count)
    }
}

impl FromStr for Shard {
    type Err = ValidateError;

    fn from_str(text: &str) -> Result<Self, ValidateError> {
        let numbers = text
            .split_once('/')
            .and_then(|(index, count)| index.trim().parse().ok().zip(count.trim().parse().ok()));
        numbers.map_or_else(
            || Err(Self::invalid(text.into())),
            |(index, count)| Self::new(index, count),
        )
    }
}

impl TryFrom<String> for Shard {
    type Error = ValidateError;

    fn try_from(text: String) -> Result<Self, ValidateError> {
        text.parse()
    }
}

impl From<Shard> for String {
    fn from(shard: Shard) -> Self {
        shard.to_string()
    }
}
