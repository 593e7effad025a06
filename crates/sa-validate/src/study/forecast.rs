//! Telling early how long a study will take, in words: a log file shows no progress bar.

use std::{
    sync::{Mutex, PoisonError},
    time::Instant,
};

use sa_answers::{Progress, sa_certify::learn::time_in_words, short};

use crate::Race;

/// The seconds after which the pace is known well enough, and that must be left for it to be news.
const PATIENCE: f64 = 2.0;

/// A forecast is made again once this many times the time has passed.
const AGAIN: f64 = 10.0;

/// Passes progress on, and adds forecasts to it.
pub(super) struct Forecaster<'a> {
    progress: &'a dyn Progress,
    race: Option<&'a Race>,
    pace: Mutex<Pace>,
}

struct Pace {
    begun: Option<Instant>,
    /// What work is counted in, and how much of it a step of the current case is.
    unit: &'static str,
    per_step: f64,
    total: f64,
    done: f64,
    /// The seconds at which the next forecast is due.
    due: f64,
}

impl<'a> Forecaster<'a> {
    /// For a study with these steps to take in each named case, over all its replicates. A race is forecast by its
    /// samples, as a step of one algorithm may draw thousands of times as many as a step of another.
    pub fn new<'n>(
        progress: &'a dyn Progress,
        cases: impl Iterator<Item = (&'n str, f64)>,
        race: Option<&'a Race>,
    ) -> Self {
        let total = cases.map(|(name, steps)| steps * work_per_step(race, name));
        let unit = race.map_or("steps", |_| "samples");
        Self {
            progress,
            race,
            pace: Mutex::new(Pace::new(total.sum(), unit)),
        }
    }
}

fn work_per_step(race: Option<&Race>, case: &str) -> f64 {
    let samples_per_step = |race: &Race| {
        let entrant = race.entrants.iter().find(|it| it.name == case)?;
        Some(*entrant.samples.last()? as f64 / *entrant.steps.last()? as f64)
    };
    race.and_then(samples_per_step).unwrap_or(1.0)
}

impl Pace {
    fn new(total: f64, unit: &'static str) -> Self {
        Self {
            begun: None,
            unit,
            per_step: 1.0,
            total,
            done: 0.0,
            due: PATIENCE,
        }
    }

    fn advance(&mut self, steps: u64, seconds: f64) -> Option<String> {
        self.done += steps as f64 * self.per_step;
        let left = seconds * (self.total / self.done - 1.0);
        if seconds < self.due || left < PATIENCE {
            return None;
        }
        self.due = AGAIN * seconds;
        Some(format!(
            "forecast: {} {} in all, and about {} more at this pace",
            short(self.total),
            self.unit,
            time_in_words(left)
        ))
    }
}

impl Progress for Forecaster<'_> {
    fn begin(&self, case: &str, steps: u64) {
        let mut pace = self.pace.lock().unwrap_or_else(PoisonError::into_inner);
        pace.begun.get_or_insert_with(Instant::now);
        pace.per_step = work_per_step(self.race, case);
        self.progress.begin(case, steps);
    }

    fn advance(&self, steps: u64) {
        self.progress.advance(steps);
        let mut pace = self.pace.lock().unwrap_or_else(PoisonError::into_inner);
        let seconds = pace.begun.map_or(0.0, |at| at.elapsed().as_secs_f64());
        if let Some(forecast) = pace.advance(steps, seconds) {
            self.progress.forecast(&forecast);
        }
    }

    sa_core::delegate! { self => self.progress;
        fn status(message: &str);
        fn note(message: &str);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_long_run_is_forecast_and_seldom() {
        let mut long = Pace::new(1e6, "steps");
        assert_eq!(long.advance(1000, 1.0), None);
        let forecast = long.advance(2000, 3.0).unwrap();
        assert!(forecast.contains("about 17 minutes"), "{forecast}");
        assert_eq!(long.advance(1000, 4.0), None);
        assert!(long.advance(26_000, 30.0).is_some());
        assert_eq!(Pace::new(100.0, "steps").advance(90, 3.0), None);
    }

    #[test]
    fn a_race_is_forecast_by_its_samples() {
        let entrant = |name: &str, steps| crate::Entrant {
            name: name.into(),
            error_from: String::new(),
            norm: String::new(),
            averaged_after: None,
            steps: vec![steps],
            samples: vec![1000],
        };
        let race = Race {
            samples: vec![1000],
            entrants: vec![entrant("every pair", 10), entrant("one pair", 1000)],
        };
        let cases = [("every pair", 10.0), ("one pair", 1000.0)];
        let forecaster = Forecaster::new(&(), cases.into_iter(), Some(&race));
        forecaster.begin("every pair", 10);
        // Five of its steps are a quarter of all the samples.
        let forecast = forecaster.pace.lock().unwrap().advance(5, 10.0).unwrap();
        assert!(forecast.contains("2000 samples in all, and about 30 seconds"));
    }
}
