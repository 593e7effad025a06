//! Intervals as text, rounded so that they only grow.

use sa_experience::Interval;
use sa_mdp::Objective;

/// How many digits of an interval's width are shown.
const DIGITS_OF_WIDTH: i32 = 3;

/// No interval is resolved beyond this share of its size.
const FINEST: f64 = 1e-7;

/// Shows numbers with the digits that one interval deserves.
#[derive(Clone, Copy, Debug)]
pub struct Outward {
    /// The power of ten of the last digit.
    place: i32,
}

impl Outward {
    /// For the ends of this interval, and the numbers in it.
    pub fn of(interval: Interval) -> Self {
        let scale = interval.width().max(FINEST * interval.magnitude());
        let place = if scale.is_normal() {
            scale.log10().floor() as i32 + 1 - DIGITS_OF_WIDTH
        } else {
            0
        };
        Self {
            place: place.max(-300),
        }
    }

    /// Never more than `x`.
    pub fn down(self, x: f64) -> String {
        self.show(x, f64::floor)
    }

    /// Never less than `x`.
    pub fn up(self, x: f64) -> String {
        self.show(x, f64::ceil)
    }

    /// What a policy is guaranteed: the words before a `bound` on its value, and that bound.
    pub(crate) fn guaranteed(self, objective: Objective, bound: f64) -> (&'static str, String) {
        match objective {
            Objective::Rewards => ("earns at least", self.down(bound)),
            Objective::Costs => ("costs at most", self.up(bound)),
        }
    }

    /// As near to `x` as may be.
    pub fn near(self, x: f64) -> String {
        self.show(x, f64::round)
    }

    fn show(self, x: f64, round: fn(f64) -> f64) -> String {
        // Whole numbers are short enough to keep their last digits.
        let place = if x.abs() < 1e9 {
            self.place.min(0)
        } else {
            self.place
        };
        let unit = 10f64.powi(place);
        let units = x / unit;
        // 1/(1 − 0.9) is a hair above 10, and is still shown as 10.
        let is_whole = (units - units.round()).abs() <= 1e-13 * units.abs();
        let units = if is_whole {
            units.round()
        } else {
            round(units)
        } + 0.0;
        if (-10..=0).contains(&place) || !x.is_finite() {
            format!("{:.*}", place.unsigned_abs() as usize, units * unit)
        } else {
            let digits = units.abs().max(1.0).log10() as usize;
            format!("{:.digits$e}", units * unit)
        }
    }
}

/// An interval as `[low, high]`.
///
/// ```
/// use sa_certify::{present::span, sa_experience::Interval};
///
/// assert_eq!(span(Interval::new(-0.12341, 0.45601)), "[-0.124, 0.457]");
/// assert_eq!(span(Interval::new(0.0, 1.0 / (1.0 - 0.9))), "[0.0, 10.0]");
/// assert_eq!(span(Interval::new(1.2349e-20, 3.0001e-20)), "[1.23e-20, 3.01e-20]");
/// ```
pub fn span(interval: Interval) -> String {
    let digits = Outward::of(interval);
    let (low, high) = (digits.down(interval.low), digits.up(interval.high));
    format!("[{low}, {high}]")
}
