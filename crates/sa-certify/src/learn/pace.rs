//! Forecasting the samples and the time of a long run. None of it is a guarantee.

use std::time::{Duration, Instant};

use sa_report::short;

use crate::Watch;

/// A run is long once it has taken this time.
const FIRST_FORECAST: Duration = Duration::from_secs(2);

/// Each forecast comes at this multiple of the time of the one before.
const SPACING: u32 = 4;

/// The rate of progress is measured since there were this many times fewer samples.
const LOOK_BACK: f64 = 4.0;

/// The clock is read only once the samples have grown by this factor: a round may take hardly longer than that.
const LEAST_GROWTH: f64 = 1.001;

/// What the time of a run goes by.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cost {
    /// Each sample takes the same time.
    BySample,
    /// Each round adds a share to the samples, and all take about as long.
    ByRound,
}

#[derive(Clone, Copy, Debug)]
struct Point {
    samples: f64,
    error: f64,
    seconds: f64,
}

/// Follows a run, and forecasts its end from time to time.
pub struct Pace {
    cost: Cost,
    unit: &'static str,
    limit: f64,
    began: Instant,
    due: Duration,
    /// The samples when the clock was last read.
    timed_at: f64,
    /// The samples grow by a tenth or more from each to the next.
    past: Vec<Point>,
}

impl Pace {
    /// For a run that counts in `unit`, and stops at `limit` of them.
    pub fn new(cost: Cost, unit: &'static str, limit: Option<u64>) -> Self {
        Self {
            cost,
            unit,
            limit: limit.map_or(f64::INFINITY, |limit| limit as f64),
            began: Instant::now(),
            due: FIRST_FORECAST,
            timed_at: 0.0,
            past: Vec::new(),
        }
    }

    /// Hears what so many samples have proved, and gives a forecast if one is due.
    pub fn observe(&mut self, samples: u64, error: f64, target: f64, watch: &Watch) {
        if (samples as f64) < LEAST_GROWTH * self.timed_at {
            return;
        }
        self.timed_at = samples as f64;
        let elapsed = self.began.elapsed();
        let now = Point {
            samples: samples as f64,
            error,
            seconds: elapsed.as_secs_f64(),
        };
        if elapsed >= self.due
            && let Some(forecast) = self.forecast(now, target)
        {
            watch.progress.forecast(&forecast);
            self.due = elapsed * SPACING;
        }
        if self
            .past
            .last()
            .is_none_or(|last| now.samples >= 1.1 * last.samples)
        {
            self.past.push(now);
        }
    }

    fn forecast(&self, now: Point, target: f64) -> Option<String> {
        let is_old = |point: &&Point| point.samples * LOOK_BACK <= now.samples;
        let then = self.past.iter().rfind(is_old).or(self.past.first())?;
        let growth = (now.samples / then.samples).ln();
        if !(now.error > target && growth > 0.0) {
            return None;
        }
        let unit = self.unit;
        let needed = if target > 0.0 {
            // Once it falls at all, an error falls as a power of the samples between ½ and 1.
            let power = (then.error / now.error).ln() / growth;
            now.samples * (now.error / target).powf(power.clamp(0.5, 1.0).recip())
        } else {
            f64::NAN
        };
        if !needed.is_finite() {
            let so_far = rough(now.samples);
            return Some(format!(
                "no forecast yet, after {so_far} {unit}; Ctrl-C keeps the best result so far"
            ));
        }
        let last = needed.min(self.limit);
        let spent = now.seconds - then.seconds;
        let seconds = match self.cost {
            Cost::BySample => spent * (last - now.samples) / (now.samples - then.samples),
            Cost::ByRound => spent * (last / now.samples).ln() / growth,
        };
        let end = if last < needed {
            "the budget will be spent first, in"
        } else {
            "that takes"
        };
        Some(format!(
            "forecast: ε needs about {} {unit}; {end} about {} more; Ctrl-C keeps the best result so far",
            rough(needed),
            time_in_words(seconds)
        ))
    }
}

fn rough(x: f64) -> String {
    short(sa_core::significant(x, 2))
}

/// Some seconds, roughly, in the unit that suits them.
pub fn time_in_words(seconds: f64) -> String {
    const UNITS: [(f64, &str); 4] = [
        (31_557_600.0, "years"),
        (86_400.0, "days"),
        (3_600.0, "hours"),
        (60.0, "minutes"),
    ];
    let unit = UNITS.into_iter().find(|&(size, _)| seconds >= 2.0 * size);
    let (size, name) = unit.unwrap_or((1.0, "seconds"));
    format!("{} {name}", rough((seconds / size).max(2.0)))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Halving the error took four times the samples, and 3 seconds.
    fn forecast(cost: Cost, limit: Option<u64>, target: f64) -> Option<String> {
        let point = |samples, error, seconds| Point {
            samples,
            error,
            seconds,
        };
        let mut pace = Pace::new(cost, "samples", limit);
        pace.past.push(point(1e6, 2.0, 1.0));
        pace.forecast(point(4e6, 1.0, 4.0), target)
    }

    #[test]
    fn a_quarter_of_the_error_needs_sixteen_times_the_samples() {
        let by_sample = forecast(Cost::BySample, None, 0.25).unwrap();
        assert!(by_sample.contains("6.4e7 samples") && by_sample.contains("60 seconds"));
        assert!(
            forecast(Cost::ByRound, None, 0.25)
                .unwrap()
                .contains(" 6 seconds")
        );
        let capped = forecast(Cost::BySample, Some(14_000_000), 0.25).unwrap();
        assert!(capped.contains("budget") && capped.contains("10 seconds"));
        assert_eq!(forecast(Cost::BySample, None, 1.0), None);
    }
}
