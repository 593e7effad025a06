//! The range and the ticks of one axis. A *level* is a value, or on a log axis its logarithm.

use crate::short;
use itertools::Itertools;

/// The share of the range left free at each end.
const PADDING: f64 = 0.04;
/// The least range of a linear axis, as a share of its middle: four digits then tell its ticks apart.
const LEAST_SPAN: f64 = 0.02;
/// The most labelled ticks.
const TICKS: f64 = 8.0;
/// A linear axis leaves out values beyond this, so that its range cannot overflow.
const HUGE: f64 = 1e300;

/// The level of `value`. It is infinite if the value is off either end of any such axis.
pub(super) fn level(value: f64, log: bool) -> f64 {
    if log {
        if value <= 0.0 {
            f64::NEG_INFINITY
        } else {
            value.log10()
        }
    } else if value.abs() > HUGE {
        value * f64::INFINITY
    } else {
        value
    }
}

/// The least and the greatest of the levels that are finite.
pub(super) fn extent(levels: impl IntoIterator<Item = f64>) -> Option<(f64, f64)> {
    let finite = levels.into_iter().filter(|level| level.is_finite());
    finite.minmax().into_option()
}

/// A labelled place on an axis.
pub(super) struct Tick {
    pub level: f64,
    pub text: String,
    /// Raised after the text, unless empty.
    pub exponent: String,
}

/// The levels that an axis spans.
#[derive(Clone, Copy)]
pub(super) struct Scale {
    pub low: f64,
    pub high: f64,
    pub log: bool,
}

impl Scale {
    /// Spans `extent`, widened until its ticks differ in the digits that are shown.
    pub fn new(extent: Option<(f64, f64)>, log: bool) -> Self {
        let (low, high) = extent.unwrap_or((0.0, 1.0));
        let middle = low.midpoint(high);
        let is_all_zero = low.abs().max(high.abs()) < 1.0 / HUGE;
        let least = if log || is_all_zero {
            1.0
        } else {
            LEAST_SPAN * middle.abs()
        };
        let half = (high - low).max(least) * (0.5 + PADDING);
        Self {
            low: middle - half,
            high: middle + half,
            log,
        }
    }

    /// Whether the axis shows `level`.
    pub fn contains(&self, level: f64) -> bool {
        (self.low..=self.high).contains(&level)
    }

    /// Where `level` falls between the positions of the two ends, held within them.
    pub fn place(&self, level: f64, (start, end): (f64, f64)) -> f64 {
        start + (end - start) * ((level - self.low) / (self.high - self.low)).clamp(0.0, 1.0)
    }

    /// Round values, or powers of ten. A short log axis also has their doubles and halves.
    pub fn ticks(&self) -> Vec<Tick> {
        let span = self.high - self.low;
        if self.log && span < 2.0 {
            let round = self
                .digits()
                .filter(|(digit, _)| matches!(digit, 1 | 2 | 5));
            return round
                .map(|(_, level)| tick(level, &short(10f64.powf(level))))
                .collect();
        }
        let step = round_up(if self.log {
            (span / TICKS / 1.25).max(1.0)
        } else {
            span / TICKS
        });
        let multiples = (self.low / step).ceil() as i32..=(self.high / step).floor() as i32;
        let label = |level: f64| {
            if self.log {
                format!("1e{level:.0}")
            } else {
                short(level)
            }
        };
        multiples
            .map(|i| f64::from(i) * step)
            .map(|level| tick(level, &label(level)))
            .collect()
    }

    /// The levels of the small unlabelled ticks, where there is room for them.
    pub fn minor_ticks(&self) -> Vec<f64> {
        let room = self.log && self.high - self.low < TICKS;
        if room {
            self.digits().map(|(_, level)| level).collect()
        } else {
            vec![]
        }
    }

    /// The digit and the level of each `digit × 10^power` on a log axis.
    fn digits(&self) -> impl Iterator<Item = (i32, f64)> {
        (self.low.floor() as i32..=self.high.floor() as i32)
            .flat_map(|p| (1..10).map(move |d| (d, f64::from(p) + f64::from(d).log10())))
            .filter(|&(_, level)| self.contains(level))
    }
}

/// The least of 1, 2 or 5 times a power of ten that is at least `x`.
fn round_up(x: f64) -> f64 {
    let power = 10f64.powf(x.log10().floor());
    [1.0, 2.0, 5.0]
        .map(|d| d * power)
        .into_iter()
        .find(|&r| r >= x)
        .unwrap_or(10.0 * power)
}

/// The tick for a number written as `0.5` or `2e-7`, with a real power of ten for the `e`.
fn tick(level: f64, number: &str) -> Tick {
    let number = number.replace('-', "−");
    let (text, exponent) = match number.split_once('e') {
        Some(("1", exponent)) => ("10".into(), exponent),
        Some((digits, exponent)) => (format!("{digits}×10"), exponent),
        None => (number.clone(), ""),
    };
    Tick {
        level,
        text,
        exponent: exponent.into(),
    }
}
