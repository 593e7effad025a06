//! A folder of results, in which nothing is replaced that was edited or came from elsewhere.

use std::{
    fs,
    path::{Path, PathBuf},
};

use sa_report::{Page, SaveError, StableHash, check_output, write_atomically};

use crate::AnswerError;

pub(crate) const REPORT: &str = "report.html";

#[derive(Clone, Debug)]
pub(crate) struct Folder {
    pub path: PathBuf,
    pub force: bool,
    /// The file that lists a hash of each that was saved, by which an edited one is known.
    record: &'static str,
    names: &'static [&'static str],
}

impl Folder {
    /// Checks `path` for files with these `names`, from a run that reads `inputs`. It changes nothing.
    pub fn check(
        path: &Path,
        force: bool,
        inputs: &[PathBuf],
        record: &'static str,
        names: &'static [&'static str],
    ) -> Result<Self, AnswerError> {
        if path == Path::new("-") {
            return Err(AnswerError::value("out", "a folder", "standard output"));
        }
        for file in names.iter().chain([&record]).map(|name| path.join(name)) {
            check_output(&file, inputs)?;
        }
        let folder = Self {
            path: path.into(),
            force,
            record,
            names,
        };
        folder.own_files()?;
        Ok(folder)
    }

    /// Saves some files and a report, and returns where that is.
    pub fn save(
        &self,
        mut files: Vec<(&str, Vec<u8>)>,
        report: &Page,
    ) -> Result<PathBuf, AnswerError> {
        files.push((REPORT, report.html().into()));
        // With both the old and the new on record, a run that is killed leaves nothing that seems edited.
        let mut record = self.own_files()?;
        record.extend(
            files
                .iter()
                .map(|(_, content)| StableHash::of_words(content)),
        );
        write_atomically(&self.path.join(self.record), record.join("\n") + "\n")?;
        for (name, content) in files {
            write_atomically(&self.path.join(name), content)?;
        }
        Ok(self.path.join(REPORT))
    }

    pub fn content(&self, name: &str) -> Result<Option<Vec<u8>>, AnswerError> {
        let path = self.path.join(name);
        if !path.is_file() {
            return Ok(None);
        }
        let content = fs::read(&path).map_err(AnswerError::io(path))?;
        Ok(Some(content).filter(|content| !content.is_empty()))
    }

    /// The hashes of the files that are as they were saved. Any other is an error, unless forced.
    fn own_files(&self) -> Result<Vec<String>, AnswerError> {
        let record = self.content(self.record)?.unwrap_or_default();
        let record = String::from_utf8_lossy(&record);
        let mut own = Vec::new();
        for name in self.names {
            let Some(content) = self.content(name)? else {
                continue;
            };
            // A record that version 0.1 wrote has hashes by the byte.
            let mut hashes = [StableHash::of_words, StableHash::of]
                .into_iter()
                .map(|of| of(&content));
            if let Some(hash) = hashes.find(|hash| record.lines().any(|line| line == hash)) {
                own.push(hash);
            } else if !self.force {
                return Err(self.occupied(name, "something else, or was edited"));
            }
        }
        Ok(own)
    }

    pub fn occupied(&self, name: &str, what: &'static str) -> AnswerError {
        let path = self.path.join(name);
        SaveError::Occupied { path, what }.into()
    }
}
