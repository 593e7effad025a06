//! What the suites share.

use std::ops::RangeInclusive;

use sa_core::{Distribution, Operator, ndarray::Array1};
use sa_theory::{Bound, Guarantee};

use sa_validate::{
    CHECK_FALSE_ALARM, Check, Evidence, Problem, Real, Settings, Study, ValidateError,
    report::{Axis, Figure, Series},
    short,
    statistics::proportion_interval,
};

/// Settings from the keys of a study file, with `; ` between them.
pub fn settings(keys: &str) -> Result<Settings, ValidateError> {
    Ok(Study::parse(&keys.replace("; ", "\n"), "suite".as_ref())?
        .cases
        .remove(0))
}

/// The operator and the start that these keys describe.
pub fn operator(keys: &str) -> Result<(Box<dyn Operator>, Array1<f64>), ValidateError> {
    Ok(Problem::load(&settings(keys)?)?.operator()?)
}

/// A bound from a function of the step.
pub struct Curve<F>(pub Guarantee, pub F);

impl<F: Fn(u64) -> f64 + Send + Sync> Bound for Curve<F> {
    fn error(&self, step: u64) -> f64 {
        self.1(step)
    }

    fn least_error(&self, steps: RangeInclusive<u64>) -> f64 {
        sa_core::Limit::least(&self.1, steps)
    }

    fn guarantee(&self) -> Guarantee {
        self.0
    }
}

/// An estimate with a confidence interval.
#[derive(Clone, Copy)]
pub struct Estimate {
    pub low: f64,
    pub value: f64,
    pub high: f64,
}

/// The upper edge of a histogram's bin is at most this times its lower edge.
pub const BIN_RATIO: f64 = 1.0 + 1.0 / 64.0;

impl Estimate {
    pub fn exact(value: f64) -> Self {
        Self {
            low: value,
            value,
            high: value,
        }
    }

    /// A quantile, from order statistics. Two of these together use up one check's false-alarm rate.
    pub fn quantile(values: &Distribution, level: f64) -> Self {
        let (mut estimate, mut below) = (
            Self {
                low: 0.0,
                value: values.quantile(level),
                high: f64::INFINITY,
            },
            0,
        );
        let share = |count| proportion_interval(count, values.count(), CHECK_FALSE_ALARM / 4.0);
        for (edge, count) in values.histogram() {
            if share(below)[1] < level {
                estimate.low = edge;
            }
            below += count;
            if share(below)[0] > level {
                return Self {
                    high: edge * BIN_RATIO,
                    ..estimate
                };
            }
        }
        estimate
    }

    /// An increasing function of `self / other`.
    pub fn over(self, other: Self, map: impl Fn(f64) -> f64) -> Self {
        Self {
            low: map(self.low / other.high),
            value: map(self.value / other.value),
            high: map(self.high / other.low),
        }
    }

    /// The claim that the true value is in `range`.
    pub fn within(self, range: RangeInclusive<f64>, claim: &str, problem: &str) -> Check {
        let (low, high) = (*range.start(), *range.end());
        let random = self.low < self.high;
        let interval = if random {
            format!(
                "; the interval is {} to {}",
                short(self.low),
                short(self.high)
            )
        } else {
            String::new()
        };
        Check {
            claim: claim.into(),
            problem: problem.into(),
            bound: Real(if high.is_finite() { high } else { low }),
            measured: Real(self.value),
            verdict: Evidence {
                refuted: !(self.high >= low && self.low <= high),
                beyond: !range.contains(&self.value),
                vacuous: false,
            }
            .verdict(),
            detail: format!("claimed from {} to {}{interval}", short(low), short(high)),
            false_alarm: if random { CHECK_FALSE_ALARM } else { 0.0 },
        }
    }
}

pub fn series(label: &str, measured: bool, points: impl IntoIterator<Item = (f64, f64)>) -> Series {
    Series {
        label: label.into(),
        measured,
        points: points.into_iter().collect(),
    }
}

/// A figure on log-log axes.
pub fn figure(name: &str, caption: &str, [x, y]: [&str; 2], series: Vec<Series>) -> Figure {
    let axis = |label: &str| Axis {
        label: label.into(),
        log: true,
    };
    Figure {
        name: name.into(),
        caption: caption.into(),
        x: axis(x),
        y: axis(y),
        series,
    }
}
