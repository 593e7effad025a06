//! The results of a study, as JSON, as tidy CSV and as a report.

use std::{borrow::Cow, fs, io, path::Path};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::{FORMAT, Saved};
use crate::{
    BoundResult, CHECK_FALSE_ALARM, Case, Quantiles, RUN_FALSE_ALARM, ValidateError,
    report::{Report, Section},
};

/// A judged study.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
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
}

/// Text as a CSV cell that a spreadsheet will not take for a formula.
pub fn as_cell(text: &str) -> Cow<'_, str> {
    let is_formula = text.trim_start().starts_with(['=', '+', '-', '@'])
        && !text.parse().is_ok_and(f64::is_finite);
    if is_formula {
        format!("'{text}").into()
    } else {
        text.into()
    }
}

impl BoundResult {
    /// Bounds as a JSON object, by name.
    pub fn by_name(bounds: &[Self]) -> Value {
        bounds
            .iter()
            .map(|bound| (bound.name.clone(), json!(bound)))
            .collect()
    }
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
            cases: saved
                .cases
                .iter()
                .map(|(claims, summary)| claims.judge(summary, false_alarm))
                .collect(),
        }
    }

    /// Reads a `results.json`.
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

    /// The results, with `passed`, and with the first case's `seed`, `at`, `rms_error` and `bounds` on top.
    pub fn to_json(&self) -> Value {
        let mut all = json!({ "format": self.format, "passed": self.passed() });
        if let (Some(case), Some(settings)) = (self.cases.first(), self.study.first()) {
            all["seed"] = json!(settings.get("seed"));
            all["at"] = json!(case.at);
            all["rms_error"] = json!(case.rms_error);
            all["bounds"] = BoundResult::by_name(&case.bounds);
        }
        json!(self)
            .as_object()
            .into_iter()
            .flatten()
            .for_each(|(key, value)| all[key] = value.clone());
        all
    }

    /// One row for each case, checkpoint and series, with a column for each setting.
    pub fn to_csv(&self) -> io::Result<Vec<u8>> {
        let keys: std::collections::BTreeSet<_> = self
            .study
            .iter()
            .flat_map(Map::keys)
            .map(String::as_str)
            .collect();
        let mut table = csv::Writer::from_writer(Vec::new());
        table.write_record(
            ["format", "study", "case"]
                .into_iter()
                .chain(keys.iter().copied())
                .chain(["step", "series", "value"]),
        )?;
        for (case, settings) in self.cases.iter().zip(&self.study) {
            let values = keys.iter().map(|&key| {
                settings.get(key).map_or_else(String::new, |value| {
                    value.as_str().map_or_else(|| value.to_string(), Into::into)
                })
            });
            let fixed = [
                self.format.to_string(),
                self.title.clone(),
                case.name.clone(),
            ]
            .into_iter()
            .chain(values);
            let fixed: Vec<_> = fixed.map(|text| as_cell(&text).into_owned()).collect();
            let Quantiles {
                q05,
                q25,
                q50,
                q75,
                q95,
                max,
            } = &case.quantiles;
            let measured = [
                ("rms", &case.rms_error),
                ("q05", q05),
                ("q25", q25),
                ("q50", q50),
                ("q75", q75),
                ("q95", q95),
                ("max", max),
            ];
            for (series, values) in measured.into_iter().chain(
                case.bounds
                    .iter()
                    .map(|bound| (bound.name.as_str(), &bound.error)),
            ) {
                for (step, value) in case.at.iter().zip(values) {
                    table.write_record(fixed.iter().chain(&[
                        step.to_string(),
                        series.into(),
                        format!("{:?}", value.0),
                    ]))?;
                }
            }
        }
        table.into_inner().map_err(csv::IntoInnerError::into_error)
    }

    /// The results as one section of a report.
    pub fn section(&self) -> Section {
        Section {
            name: self.title.clone(),
            description: self.description.clone(),
            cases: self.cases.clone(),
            ..Section::default()
        }
    }

    /// The report.
    pub fn report(&self) -> Report {
        let command = self
            .cases
            .first()
            .filter(|_| self.cases.len() == 1)
            .and_then(|case| case.command.clone());
        Report {
            title: self.title.clone(),
            command,
            sections: vec![self.section()],
        }
    }
}
