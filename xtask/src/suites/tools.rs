//! What the suites share.

use std::ops::RangeInclusive;

use sa_core::{Distribution, Operator, ndarray::Array1};
use sa_validate::{
    CHECK_FALSE_ALARM, Case, Check, Coverage, Evidence, Problem, Real, Settings, Study,
    ValidateError, Verdict,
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
        let mut estimate = Self {
            low: 0.0,
            value: values.quantile(level),
            high: f64::INFINITY,
        };
        let mut below = 0;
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

    /// An increasing function of it.
    pub fn map(self, map: impl Fn(f64) -> f64) -> Self {
        Self {
            low: map(self.low),
            value: map(self.value),
            high: map(self.high),
        }
    }

    /// The claim that the true value is in `range`, where it may lie so near an end that the
    /// estimate is as likely to be outside.
    pub fn agrees_with(self, range: RangeInclusive<f64>, claim: &str, problem: &str) -> Check {
        let check = self.within(range, claim, problem);
        Check {
            verdict: Verdict::of(check.verdict != Verdict::Fail),
            ..check
        }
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
            bound: Real(if high.is_finite() && self.value >= low {
                high
            } else {
                low
            }),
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

/// The claim that at most a share `delta` of runs go wrong, where `wrong` of `runs` fresh ones did.
pub fn share_of_runs(claim: &str, problem: &str, wrong: u64, runs: u64, delta: f64) -> Check {
    let coverage = Coverage::new(wrong, runs, delta, CHECK_FALSE_ALARM);
    Check {
        claim: claim.into(),
        problem: problem.into(),
        bound: Real(delta),
        measured: Real(wrong as f64 / runs as f64),
        verdict: coverage.evidence().verdict(),
        detail: format!("{wrong} of {runs} fresh runs"),
        false_alarm: CHECK_FALSE_ALARM,
    }
}

/// A row that passes if `check` failed on a planted fault.
pub fn caught(fault: &str, check: Check) -> Check {
    Check {
        verdict: Verdict::of(check.verdict == Verdict::Fail),
        detail: format!(
            "the ordinary check gave {}: {}",
            check.verdict, check.detail
        ),
        claim: format!("{fault}: caught by {}", check.claim),
        // The run is seeded, and its claim is false, so there is no true claim to raise an alarm on.
        false_alarm: 0.0,
        ..check
    }
}

/// Drops the vacuous checks of the bounds that a case is not there to test. One that was crossed has failed, and stays.
pub fn drop_vacuous(case: &mut Case, is_incidental: impl Fn(&str) -> bool) {
    case.checks
        .retain(|check| check.verdict != Verdict::Vacuous || !is_incidental(&check.claim));
}

/// A curve with markers.
pub fn measured_series(label: &str, points: impl IntoIterator<Item = (f64, f64)>) -> Series {
    Series {
        label: label.into(),
        measured: true,
        points: points.into_iter().collect(),
    }
}

/// A dashed curve.
pub fn bound_series(label: &str, points: impl IntoIterator<Item = (f64, f64)>) -> Series {
    Series {
        measured: false,
        ..measured_series(label, points)
    }
}

/// A figure on log-log axes.
pub fn figure(name: &str, caption: &str, [x, y]: [&str; 2], series: Vec<Series>) -> Figure {
    Figure {
        name: name.into(),
        caption: caption.into(),
        x: Axis::logarithmic(x),
        y: Axis::logarithmic(y),
        series,
    }
}
