//! Telling early how long a study will take, as a note: a log file shows no progress bar.

use std::{
    sync::{Mutex, PoisonError},
    time::Instant,
};

use sa_answers::{Progress, short};

/// The seconds after which the pace is known well enough, and that must be left for it to be news.
const PATIENCE: f64 = 2.0;

/// A forecast is made again once this many times the time has passed.
const AGAIN: f64 = 10.0;

/// Passes progress on, and adds forecasts to it.
pub(super) struct Forecaster<'a> {
    progress: &'a dyn Progress,
    pace: Mutex<Pace>,
}

struct Pace {
    begun: Option<Instant>,
    total: f64,
    done: f64,
    /// The seconds at which the next forecast is due.
    due: f64,
}

impl<'a> Forecaster<'a> {
    /// For a study with this many steps to take, over all its cases and replicates.
    pub fn new(progress: &'a dyn Progress, total: f64) -> Self {
        Self {
            progress,
            pace: Mutex::new(Pace::new(total)),
        }
    }
}

impl Pace {
    fn new(total: f64) -> Self {
        Self {
            begun: None,
            total,
            done: 0.0,
            due: PATIENCE,
        }
    }

    fn advance(&mut self, steps: u64, seconds: f64) -> Option<String> {
        self.done += steps as f64;
        let left = seconds * (self.total / self.done - 1.0);
        if seconds < self.due || left < PATIENCE {
            return None;
        }
        self.due = AGAIN * seconds;
        Some(format!(
            "forecast: {} steps in all, and about {} more at this pace",
            short(self.total),
            in_words(left)
        ))
    }
}

fn in_words(seconds: f64) -> String {
    let units = [(86_400.0, "days"), (3600.0, "hours"), (60.0, "minutes")];
    let unit = units.into_iter().find(|(size, _)| seconds >= 2.0 * size);
    let (size, name) = unit.unwrap_or((1.0, "seconds"));
    format!("{} {name}", short((seconds / size).round()))
}

impl Progress for Forecaster<'_> {
    fn begin(&self, case: &str, steps: u64) {
        let mut pace = self.pace.lock().unwrap_or_else(PoisonError::into_inner);
        pace.begun.get_or_insert_with(Instant::now);
        self.progress.begin(case, steps);
    }

    fn advance(&self, steps: u64) {
        self.progress.advance(steps);
        let mut pace = self.pace.lock().unwrap_or_else(PoisonError::into_inner);
        let seconds = pace.begun.map_or(0.0, |at| at.elapsed().as_secs_f64());
        if let Some(forecast) = pace.advance(steps, seconds) {
            self.progress.note(&forecast);
        }
    }

    fn status(&self, message: &str) {
        self.progress.status(message);
    }

    fn note(&self, message: &str) {
        self.progress.note(message);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_long_run_is_forecast_and_seldom() {
        let mut long = Pace::new(1e6);
        assert_eq!(long.advance(1000, 1.0), None);
        let forecast = long.advance(2000, 3.0).unwrap();
        assert!(forecast.contains("about 17 minutes"), "{forecast}");
        assert_eq!(long.advance(1000, 4.0), None);
        assert!(long.advance(26_000, 30.0).is_some());
        assert_eq!(Pace::new(100.0).advance(90, 3.0), None);
    }
}
