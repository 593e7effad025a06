//! The results of a study, as JSON and as a report.

use std::{fs, path::Path};

use sa_answers::Setup;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::{FORMAT, Saved};
use crate::{
    CHECK_FALSE_ALARM, Case, RUN_FALSE_ALARM, Race, ValidateError, Verdict,
    report::{Report, Section, sweep},
};

/// A judged study.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Results {
    /// The version of the format.
    pub format: u64,
    /// Identifies the study and the content of its files. It is empty if nothing was saved.
    pub fingerprint: String,
    /// The study's heading.
    pub title: String,
    /// What it tests.
    pub description: String,
    /// The settings of each case, with its seed.
    pub study: Vec<Map<String, Value>>,
    /// The results of each case.
    pub cases: Vec<Case>,
    /// The stepsize of each case, with its scale, and the norm. Saved results need not have them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub setups: Vec<Option<Setup>>,
    /// The samples that each case drew, if they ran on equal numbers of them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub race: Option<Race>,
}

impl Results {
    pub(crate) fn judge(saved: &Saved) -> Self {
        let checks: usize = saved.cases.iter().map(|case| case.0.bounds.len()).sum();
        let false_alarm = CHECK_FALSE_ALARM.min(RUN_FALSE_ALARM / checks as f64);
        Self {
            format: FORMAT,
            fingerprint: saved.fingerprint.clone(),
            title: saved.title.clone(),
            description: saved.description.clone(),
            study: saved.study.clone(),
            race: saved.race.clone(),
            setups: (0..saved.cases.len())
                .map(|case| saved.setups.get(&case).cloned())
                .collect(),
            cases: saved
                .cases
                .iter()
                .map(|(claims, summary)| claims.judge(summary, false_alarm))
                .collect(),
        }
    }

    /// Reads a `results.json`.
    ///
    /// # Errors
    ///
    /// If it cannot be read, is damaged, or has a newer format.
    pub fn read(path: &Path) -> Result<Self, ValidateError> {
        let damaged = |error: serde_json::Error| ValidateError::Damaged {
            path: path.into(),
            reason: error.to_string(),
        };
        let value: Value =
            serde_json::from_slice(&fs::read(path).map_err(ValidateError::io(path))?)
                .map_err(damaged)?;
        match value.get("format").and_then(Value::as_u64) {
            Some(format) if format > FORMAT => Err(ValidateError::NewerFormat {
                path: path.into(),
                format,
            }),
            _ => serde_json::from_value(value).map_err(damaged),
        }
    }

    /// Whether no check failed.
    pub fn passed(&self) -> bool {
        self.cases.iter().all(Case::passed)
    }

    /// Whether there are checks, and none could have failed. They have [`passed`](Self::passed), but
    /// show nothing.
    pub fn only_vacuous(&self) -> bool {
        let mut checks = self.cases.iter().flat_map(|case| &case.checks).peekable();
        checks.peek().is_some() && checks.all(|check| check.verdict == Verdict::Vacuous)
    }

    /// The results, with `passed` and `only_vacuous`. On top are the first case's `seed`, `at`,
    /// `rms_error` and `bounds`, and the keys of its [`Setup`].
    pub fn to_json(&self) -> Value {
        let mut all = json!({
            "format": self.format,
            "passed": self.passed(),
            "only_vacuous": self.only_vacuous(),
        });
        if let (Some(case), Some(settings)) = (self.cases.first(), self.study.first()) {
            all["seed"] = json!(settings.get("seed"));
            all["at"] = json!(case.at);
            all["rms_error"] = json!(case.rms_error);
            let by_name = case.bounds.iter().map(|it| (it.name.clone(), json!(it)));
            all["bounds"] = by_name.collect();
        }
        for part in [json!(self.setup(0)), json!(self)] {
            if let (Some(all), Value::Object(part)) = (all.as_object_mut(), part) {
                all.extend(part);
            }
        }
        all
    }

    /// A case's stepsize and norm, if they were saved.
    pub fn setup(&self, case: usize) -> Option<&Setup> {
        self.setups.get(case)?.as_ref()
    }

    /// The results as one section of a report.
    pub fn section(&self) -> Section {
        Section {
            name: self.title.clone(),
            description: self.description.clone(),
            cases: self.cases.clone(),
            race: self.race.clone(),
            ..Section::default()
        }
    }

    /// The figure of a race, as the text of an SVG file: each algorithm's error against its samples.
    pub fn race_svg(&self) -> Option<String> {
        Some(self.race.as_ref()?.plot(&self.cases).file(Race::CAPTION))
    }

    /// The report. With several cases, it begins with one plot of them all.
    pub fn report(&self) -> Report {
        let command = self
            .cases
            .first()
            .filter(|_| self.cases.len() == 1)
            .and_then(|case| case.command.clone());
        let by_step = sweep(&self.cases).filter(|_| self.race.is_none());
        Report {
            title: self.title.clone(),
            command,
            sections: vec![Section {
                figures: by_step.into_iter().collect(),
                ..self.section()
            }],
        }
    }
}
