//! An output folder, which belongs to one study.
//!
//! Nothing is removed until its replacement exists, and then only what a study wrote.

use std::{
    collections::HashSet,
    fs,
    io::{self, Read},
    path::{Path, PathBuf},
};

use itertools::Itertools;
use sa_answers::{is_same_file, write_atomically};
use serde_json::{Map, Value};

use super::{Results, Saved, lock::Lock};
use crate::{ValidateError, report::Report};

const RESULTS: &str = "results.json";
const TABLE: &str = "results.csv";
const REPORT: &str = "report.html";

impl Report {
    /// Writes `report.html` and the plots into a folder, replacing any that are there.
    ///
    /// # Errors
    ///
    /// If a file cannot be written.
    pub fn save(&self, folder: &Path) -> Result<(), ValidateError> {
        for (name, text) in self.files() {
            write_atomically(&folder.join(name), text)?;
        }
        Ok(())
    }
}

/// The shards of `folder`, in order.
pub(super) fn shard_files(folder: &Path) -> Result<Vec<PathBuf>, ValidateError> {
    let entries = fs::read_dir(folder).and_then(Iterator::collect::<io::Result<Vec<_>>>);
    let mut entries = entries.map_err(ValidateError::io(folder))?;
    let is_shard = |name: &str| name.starts_with("shard-") && name.ends_with(".json");
    entries.retain(|entry| entry.file_name().to_str().is_some_and(is_shard));
    Ok(entries.iter().map(fs::DirEntry::path).sorted().collect())
}

/// The settings that `folder` has on record for the study with this fingerprint, if it holds any of it.
pub(crate) fn recorded_study(folder: &Path, fingerprint: &str) -> Option<Vec<Map<String, Value>>> {
    let shards = shard_files(folder).ok()?;
    let shards = shards.iter().filter_map(|file| Saved::read(file).ok());
    let mut own = shards.filter(|saved| saved.fingerprint == fingerprint);
    own.next().map(|saved| saved.study).or_else(|| {
        let results = Results::read(&folder.join(RESULTS)).ok()?;
        (results.fingerprint == fingerprint).then_some(results.study)
    })
}

/// Whether a file begins as a study's file of its type does. An empty one has nothing to lose.
fn is_from_a_study(path: &Path) -> bool {
    let mut start = Vec::new();
    let read = fs::File::open(path).and_then(|file| file.take(512).read_to_end(&mut start));
    let start = String::from_utf8_lossy(&start);
    let marks: &[&str] = match path.extension().and_then(|extension| extension.to_str()) {
        Some("json") => &["{\n  \"format\": ", "\"passed\": "],
        Some("csv") => &["format,study,case,"],
        Some("html") => &[
            "<!DOCTYPE html><html lang=\"en\"><head>",
            "default-src 'none'",
        ],
        _ => &["<svg xmlns=", "role=\"img\""],
    };
    read.is_ok() && (start.is_empty() || marks.iter().all(|mark| start.contains(mark)))
}

pub(crate) struct Folder {
    path: PathBuf,
    inputs: Vec<PathBuf>,
    /// What another study left, to be removed once this one has finished.
    superseded: Vec<PathBuf>,
    /// The plots that go with the results in the folder.
    plots: Vec<PathBuf>,
    _lock: Lock,
}

impl Folder {
    /// Checks that the folder is free, and loads what it holds of `saved`'s shard. It changes no file.
    pub fn claim(
        path: &Path,
        saved: &mut Saved,
        force: bool,
        inputs: &[PathBuf],
    ) -> Result<Self, ValidateError> {
        let mut folder = Self {
            _lock: Lock::take(path, &saved.fingerprint)?,
            path: path.into(),
            inputs: inputs.into(),
            superseded: Vec::new(),
            plots: Vec::new(),
        };
        folder.spare_inputs(&path.join(saved.shard.file_name()))?;
        folder.survey_shards(saved, force)?;
        folder.survey_results(&saved.fingerprint)?;
        match folder.superseded.first() {
            Some(file) if !force => Err(ValidateError::Occupied { path: file.clone() }),
            _ => Ok(folder),
        }
    }

    fn survey_shards(&mut self, saved: &mut Saved, force: bool) -> Result<(), ValidateError> {
        for file in shard_files(&self.path)? {
            match Saved::read(&file) {
                Ok(other) if other.fingerprint != saved.fingerprint => self.superseded.push(file),
                Ok(other) if other.shard == saved.shard && saved.cases.is_empty() => {
                    saved.cases = other.cases;
                    saved.setups = other.setups;
                }
                Ok(_) => {}
                // Another shard's damage is for its own command, or for a merge, to report.
                Err(_) if !file.ends_with(saved.shard.file_name()) => {}
                Err(_) if force => self.superseded.push(file),
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    fn survey_results(&mut self, fingerprint: &str) -> Result<(), ValidateError> {
        let mut published = Vec::new();
        for file in [RESULTS, TABLE, REPORT].map(|name| self.path.join(name)) {
            self.check_replaceable(&file)?;
            published.extend(file.exists().then_some(file));
        }
        let Ok(earlier) = Results::read(&self.path.join(RESULTS)) else {
            self.superseded.extend(published);
            return Ok(());
        };
        let files = earlier.report().files().into_iter();
        let files = files.filter(|(name, _)| name != REPORT);
        self.plots = files.map(|(name, _)| self.path.join(name)).collect();
        self.plots.retain(|plot| is_from_a_study(plot));
        let table = self.path.join(TABLE);
        if earlier.fingerprint != fingerprint {
            self.superseded.extend(published);
            self.superseded.append(&mut self.plots);
        } else if fs::read(&table).is_ok_and(|text| earlier.to_csv().is_ok_and(|csv| csv != text)) {
            // Somebody has worked on it.
            self.superseded.push(table);
        }
        Ok(())
    }

    fn spare_inputs(&self, file: &Path) -> Result<(), ValidateError> {
        if self.inputs.iter().any(|input| is_same_file(input, file)) {
            return Err(sa_report::SaveError::IsInput { path: file.into() }.into());
        }
        Ok(())
    }

    fn check_replaceable(&self, file: &Path) -> Result<(), ValidateError> {
        self.spare_inputs(file)?;
        if file.is_dir() || file.is_file() && !is_from_a_study(file) {
            return Err(ValidateError::NotAResult { path: file.into() });
        }
        Ok(())
    }

    /// Saves a shard, unless nothing of it has begun.
    pub fn save(&self, saved: &Saved) -> Result<(), ValidateError> {
        if saved.cases.is_empty() {
            return Ok(());
        }
        let path = self.path.join(saved.shard.file_name());
        let text = saved.to_text().map_err(io::Error::from);
        Ok(write_atomically(
            &path,
            text.map_err(ValidateError::io(&path))?,
        )?)
    }

    /// Writes the results and their report, then removes what they replace.
    pub fn publish(mut self, results: &Results) -> Result<(), ValidateError> {
        let table = results
            .to_csv()
            .map_err(ValidateError::io(self.path.join(TABLE)))?;
        // The JSON goes first, as it marks the other files as this study's.
        let mut files = vec![
            (
                RESULTS.into(),
                format!("{:#}\n", results.to_json()).into_bytes(),
            ),
            (TABLE.into(), table),
        ];
        let report = results.report().files().into_iter();
        files.extend(report.map(|(name, text)| (name, text.into_bytes())));
        for (name, _) in &files {
            self.check_replaceable(&self.path.join(name))?;
        }
        self.superseded.append(&mut self.plots);
        let mut written = HashSet::new();
        for (name, content) in files {
            let path = self.path.join(name);
            write_atomically(&path, content)?;
            written.insert(path);
        }
        self.superseded.retain(|file| !written.contains(file));
        self.clear_superseded(&results.fingerprint)
    }

    /// Removes what another study left, but for the files that this one has written over since.
    pub fn clear_superseded(self, fingerprint: &str) -> Result<(), ValidateError> {
        let results = self.path.join(RESULTS);
        let is_republished = self.superseded.contains(&results)
            && Results::read(&results).is_ok_and(|now| now.fingerprint == fingerprint);
        let shards = shard_files(&self.path)?;
        for file in &self.superseded {
            let is_ours = if shards.contains(file) {
                Saved::read(file).is_ok_and(|now| now.fingerprint == fingerprint)
            } else {
                is_republished
            };
            if is_ours || self.spare_inputs(file).is_err() {
                continue;
            }
            match fs::remove_file(file) {
                // Another shard of this study may have been first.
                Err(error) if error.kind() == io::ErrorKind::NotFound => {}
                removed => removed.map_err(ValidateError::io(file))?,
            }
        }
        Ok(())
    }
}
