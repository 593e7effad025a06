//! Saving a certificate, its counts and its report without losing anything.

use std::{
    fs,
    path::{Path, PathBuf},
};

use sa_report::{Answer, SaveError, StableHash, check_output, write_atomically};

use super::{CertifyAnswer, CertifyRequest, NamedCounts, SavedLogs, fingerprint::CountedLog};
use crate::{AnswerError, Watch};

pub(super) const TABLE: &str = "certificate.csv";
pub(super) const COUNTS: &str = "counts.json";
const REPORT: &str = "report.html";

/// Lists a hash of each file that was saved, by which an edited one is known.
const RECORD: &str = ".sa-certify";

/// A folder for `certificate.csv`, `counts.json` and `report.html`, checked before the work is done.
///
/// Without `force` it replaces only what it saved itself and nobody has edited, and counts only with
/// counts that hold all their steps. An input is never replaced.
#[derive(Clone, Debug)]
pub struct CertifyFolder {
    path: PathBuf,
    force: bool,
}

impl CertifyFolder {
    /// Checks `path`, for a run that reads `inputs`. It changes nothing.
    ///
    /// # Errors
    ///
    /// If a file cannot be written, is an input, or holds something that only `force` replaces.
    pub fn check(path: &Path, force: bool, inputs: &[PathBuf]) -> Result<Self, AnswerError> {
        if path == Path::new("-") {
            return Err(AnswerError::Value {
                key: "out",
                expected: "a folder",
                value: "standard output".into(),
            });
        }
        for file in [TABLE, COUNTS, REPORT, RECORD].map(|name| path.join(name)) {
            check_output(&file, inputs)?;
        }
        let folder = Self {
            path: path.into(),
            force,
        };
        folder.own_files()?;
        Ok(folder)
    }

    /// Asks a request for what saving its answer needs: the report's forecast, each log's fingerprint, and
    /// whether a log has grown from one that was saved here.
    pub fn prepare(&self, request: &mut CertifyRequest) {
        (request.forecast, request.discards_counts) = (true, false);
        // Counts that cannot be read are refused when they are to be replaced.
        request.replaces = SavedLogs(self.saved_logs().unwrap_or_default());
    }

    /// Saves an answer with its report, and returns where that is.
    ///
    /// A withdrawn certificate leaves a table without rows. Its counts are saved only if they keep the
    /// order that refutes it.
    ///
    /// # Errors
    ///
    /// If a file cannot be written, or holds something that only `force` replaces.
    pub fn save(&self, answer: &CertifyAnswer) -> Result<PathBuf, AnswerError> {
        let mut record = self.own_files()?;
        let mut files = Vec::new();
        if answer.certificate().is_some() || answer.counted.counts.is_ordered() {
            self.spare_other_counts(&answer.counted)?;
            files.push((COUNTS, answer.counted.to_bytes()));
        }
        let table = answer.table().to_csv();
        files.push((TABLE, table.map_err(AnswerError::io(&self.path))?));
        files.push((REPORT, answer.report().html().into()));

        // With both the old and the new on record, a run that is killed leaves nothing that seems edited.
        record.extend(files.iter().map(|(_, content)| StableHash::of(content)));
        write_atomically(&self.path.join(RECORD), record.join("\n") + "\n")?;
        for (name, content) in files {
            write_atomically(&self.path.join(name), content)?;
        }
        Ok(self.path.join(REPORT))
    }

    fn content(&self, name: &str) -> Result<Option<Vec<u8>>, AnswerError> {
        let path = self.path.join(name);
        if !path.is_file() {
            return Ok(None);
        }
        let content = fs::read(&path).map_err(AnswerError::io(path))?;
        Ok(Some(content).filter(|content| !content.is_empty()))
    }

    /// The hashes of the files that are as they were saved. Any other is an error, unless forced.
    fn own_files(&self) -> Result<Vec<String>, AnswerError> {
        let record = self.content(RECORD)?.unwrap_or_default();
        let record = String::from_utf8_lossy(&record);
        let mut own = Vec::new();
        for name in [TABLE, COUNTS, REPORT] {
            let Some(content) = self.content(name)? else {
                continue;
            };
            let hash = StableHash::of(&content);
            if record.lines().any(|line| line == hash) {
                own.push(hash);
            } else if !self.force {
                return Err(self.occupied(name, "something else, or was edited"));
            }
        }
        Ok(own)
    }

    /// Counts may be all that is left of their logs.
    fn spare_other_counts(&self, new: &NamedCounts) -> Result<(), AnswerError> {
        let kept = [new.origins(), new.past.outgrown.clone()].concat();
        let is_kept =
            |old: &CountedLog| kept.iter().any(|new| new.is(old) && new.steps >= old.steps);
        if self.saved_logs()?.iter().all(is_kept) {
            return Ok(());
        }
        Err(self.occupied(COUNTS, "the counts of other steps"))
    }

    /// What the counts here hold, unless they are to be replaced whatever it is.
    fn saved_logs(&self) -> Result<Vec<CountedLog>, AnswerError> {
        match self.content(COUNTS)?.filter(|_| !self.force) {
            Some(old) => NamedCounts::origins_in(COUNTS, &old),
            None => Ok(Vec::new()),
        }
    }

    fn occupied(&self, name: &str, what: &'static str) -> AnswerError {
        let path = self.path.join(name);
        SaveError::Occupied { path, what }.into()
    }
}

impl CertifyRequest<'_> {
    /// Answers, and saves the certificate, its counts and its report as a [`CertifyFolder`] does without `force`.
    ///
    /// # Errors
    ///
    /// As [`answer`](Self::answer) and [`CertifyFolder::save`].
    pub fn answer_and_save(
        mut self,
        folder: &Path,
        watch: &Watch,
    ) -> Result<CertifyAnswer, AnswerError> {
        let folder = CertifyFolder::check(folder, false, &self.files())?;
        folder.prepare(&mut self);
        let answer = self.answer(watch)?;
        folder.save(&answer)?;
        Ok(answer)
    }
}
