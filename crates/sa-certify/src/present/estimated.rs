//! An interval with its estimate, and how much more data would narrow it.

use std::fmt;

use crate::certify::start_json;
use sa_experience::Interval;
use sa_report::{Column, Table};
use serde::{Serialize, Serializer};

use super::{Outward, span};

/// A proved interval and a guess. It serialises to `estimate`, `lower` and `upper`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Estimated {
    /// The guess, if the data give one. It is no guarantee.
    pub estimate: Option<f64>,
    /// What is proved.
    pub value: Interval,
}

impl From<Interval> for Estimated {
    /// With no estimate.
    fn from(value: Interval) -> Self {
        let estimate = None;
        Self { estimate, value }
    }
}

impl Estimated {
    /// Its row in a picture of intervals.
    pub fn row(&self, label: &str) -> sa_report::Interval {
        sa_report::Interval {
            label: label.into(),
            low: self.value.low,
            high: self.value.high,
            estimate: self.estimate,
        }
    }

    /// A table with a row for each of some quantities.
    pub(crate) fn table(rows: &[(&str, Self)]) -> Table {
        let names = rows.iter().map(|row| Some(row.0.into()));
        let column = |number: fn(&Self) -> Option<f64>| {
            Column::Number(rows.iter().map(|row| number(&row.1)).collect())
        };
        Table::default()
            .with("quantity", Column::Text(names.collect()))
            .with("estimate", column(|it| it.estimate))
            .with("lower", column(|it| Some(it.value.low)))
            .with("upper", column(|it| Some(it.value.high)))
    }
}

impl fmt::Display for Estimated {
    /// As `[0.41, 0.62], about 0.50`.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&span(self.value))?;
        match self.estimate {
            Some(estimate) => write!(f, ", about {}", Outward::of(self.value).near(estimate)),
            None => Ok(()),
        }
    }
}

impl Serialize for Estimated {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        start_json(self.estimate, self.value).serialize(serializer)
    }
}

/// About how much more data would settle a question, if it looked like the data so far. It is no guarantee.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, derive_more::Display)]
#[display("about {more} more {unit}")]
pub struct MoreData {
    /// How many more.
    pub more: u64,
    /// Of what: `episodes` or `steps`.
    pub unit: &'static str,
}

impl MoreData {
    /// Rounds an amount up to two significant digits. `None` if it is not finite.
    pub fn about(more: f64, unit: &'static str) -> Option<Self> {
        let place = 10f64.powi(more.max(10.0).log10() as i32 - 1);
        let rounded = ((more / place).ceil() * place).max(1.0) as u64;
        more.is_finite().then_some(Self {
            more: rounded,
            unit,
        })
    }
}

/// Whether an interval of this `width` leaves so much of a `range` open that it says no more than was declared.
pub(crate) fn is_vacuous(width: f64, range: Interval) -> bool {
    width > 0.0 && width >= 0.99 * range.width()
}
