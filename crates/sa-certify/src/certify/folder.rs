//! Saving a certificate, its counts and its report without losing anything.
//!
//! | File | Holds |
//! |---|---|
//! | `certificate.csv` | a row for each pair; it also serves as a `--policy` |
//! | `counts.json` | the counts with their names, in format 1 (the key `sa_counts`) |
//! | `report.html` | plots of the intervals, the coverage of the pairs, and, up to 20,000 different transitions or with `--epsilon`, the width against the data |
//!
//! The file `.sa-certify` lists what was saved.
//!
//! Saved counts keep the episodes' returns if they were made for `logged`, for the same discount, horizon and ranges.
//! Counts keep the time limit and the ends that their logs were read with. They also keep a fingerprint of each log,
//! so a copy of one, or the same log grown longer, is refused rather than counted twice. So are two saves of one
//! monitor. Other overlaps cannot always be seen.

use std::path::{Path, PathBuf};

use sa_report::Answer;

use super::{CertifyAnswer, CertifyRequest, NamedCounts, SavedLogs, fingerprint::CountedLog};
use crate::{
    AnswerError, Watch,
    folder::{Folder, REPORT},
};

pub(super) const TABLE: &str = "certificate.csv";
pub(super) const COUNTS: &str = "counts.json";

const RECORD: &str = ".sa-certify";

/// A folder for `certificate.csv`, `counts.json` and `report.html`, checked before the work is done.
///
/// Without `force` it replaces only what it saved itself and nobody has edited, and counts only with
/// counts that hold all their steps. An input is never replaced.
#[derive(Clone, Debug)]
pub struct CertifyFolder(Folder);

impl CertifyFolder {
    /// Checks `path`, for a run that reads `inputs`. It changes nothing.
    ///
    /// # Errors
    ///
    /// If a file cannot be written, is an input, or holds something that only `force` replaces.
    pub fn check(path: &Path, force: bool, inputs: &[PathBuf]) -> Result<Self, AnswerError> {
        Folder::check(path, force, inputs, RECORD, &[TABLE, COUNTS, REPORT]).map(Self)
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
        let saves_counts = answer.certificate().is_some() || answer.counted.counts.is_ordered();
        if saves_counts {
            self.spare_other_counts(&answer.counted)?;
        }
        let (counts, (table, report)) = rayon::join(
            || saves_counts.then(|| (COUNTS, answer.counted.to_bytes())),
            || (answer.table().to_csv(), answer.report()),
        );
        let table = (TABLE, table.map_err(AnswerError::io(&self.0.path))?);
        self.0
            .save(counts.into_iter().chain([table]).collect(), &report)
    }

    /// Counts may be all that is left of their logs.
    fn spare_other_counts(&self, new: &NamedCounts) -> Result<(), AnswerError> {
        let kept = [new.origins(), new.past.outgrown.clone()].concat();
        let is_kept =
            |old: &CountedLog| kept.iter().any(|new| new.is(old) && new.steps >= old.steps);
        if self.saved_logs()?.iter().all(is_kept) {
            return Ok(());
        }
        Err(self.0.occupied(COUNTS, "the counts of other steps"))
    }

    /// What the counts here hold, unless they are to be replaced whatever it is.
    fn saved_logs(&self) -> Result<Vec<CountedLog>, AnswerError> {
        match self.0.content(COUNTS)?.filter(|_| !self.0.force) {
            Some(old) => NamedCounts::origins_in(COUNTS, &old),
            None => Ok(Vec::new()),
        }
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
