//! An output folder, which belongs to one study.

use std::{
    fs,
    io::{self, Write},
    path::{Path, PathBuf},
};

use super::{Results, Saved};
use crate::{ValidateError, report::Report};

const RESULTS: &str = "results.json";
const TABLE: &str = "results.csv";

/// Writes a file so that it is either whole or as it was before, even if the disk fills or the
/// process is killed.
pub fn write_atomically(path: &Path, content: impl AsRef<[u8]>) -> Result<(), ValidateError> {
    let write = || {
        // Renaming over a device or a pipe would replace it.
        if fs::metadata(path).is_ok_and(|meta| !meta.is_file()) {
            return fs::write(path, content);
        }
        let folder = path
            .parent()
            .filter(|folder| !folder.as_os_str().is_empty())
            .unwrap_or(Path::new("."));
        fs::create_dir_all(folder)?;
        // Made as any new file is, so that the umask decides who may read it.
        let mut file = tempfile::Builder::new()
            .prefix(".partial-")
            .make_in(folder, |path| fs::File::create_new(path))?;
        file.as_file_mut().write_all(content.as_ref())?;
        file.as_file().sync_all()?;
        file.persist(path).map(drop).map_err(io::Error::from)
    };
    write().map_err(ValidateError::io(path))
}

impl Report {
    /// Writes `report.html` and the plots into a folder, replacing any that are there.
    pub fn save(&self, folder: &Path) -> Result<(), ValidateError> {
        self.files()
            .into_iter()
            .try_for_each(|(name, text)| write_atomically(&folder.join(name), text))
    }
}

/// The files of `folder` whose names are wanted, in order.
fn files_in(folder: &Path, wanted: impl Fn(&str) -> bool) -> Result<Vec<PathBuf>, ValidateError> {
    let entries = fs::read_dir(folder)
        .and_then(Iterator::collect::<io::Result<Vec<_>>>)
        .map_err(ValidateError::io(folder))?;
    let mut paths: Vec<_> = entries
        .iter()
        .filter(|entry| entry.file_name().to_str().is_some_and(&wanted))
        .map(fs::DirEntry::path)
        .collect();
    paths.sort();
    Ok(paths)
}

pub(super) fn shard_files(folder: &Path) -> Result<Vec<PathBuf>, ValidateError> {
    files_in(folder, |name| {
        name.starts_with("shard-") && name.ends_with(".json")
    })
}

pub(crate) struct Folder(PathBuf);

impl Folder {
    /// Checks that the folder holds nothing of another study, and loads what it holds of `saved`'s shard.
    pub fn claim(path: &Path, saved: &mut Saved, force: bool) -> Result<Self, ValidateError> {
        let mut foreign = Vec::new();
        let shards = if path.exists() {
            shard_files(path)?
        } else {
            Vec::new()
        };
        for file in shards {
            match Saved::read(&file) {
                Ok(other) if other.fingerprint != saved.fingerprint => foreign.push(file),
                Ok(other) if other.shard == saved.shard && saved.cases.is_empty() => {
                    saved.cases = other.cases
                }
                Ok(_) => {}
                // Another shard's damage is for its own command, or for a merge, to report.
                Err(_) if !file.ends_with(saved.shard.file_name()) => {}
                Err(_) if force => foreign.push(file),
                Err(error) => return Err(error),
            }
        }
        let published: Vec<_> = [RESULTS, TABLE, "report.html"]
            .map(|name| path.join(name))
            .into_iter()
            .filter(|file| file.exists())
            .collect();
        if !published.is_empty()
            && !Results::read(&path.join(RESULTS))
                .is_ok_and(|results| results.fingerprint == saved.fingerprint)
        {
            foreign.extend(published);
            foreign.extend(
                files_in(&path.join("plots"), |name| {
                    name.ends_with("-error.svg") || name.ends_with("-slack.svg")
                })
                .unwrap_or_default(),
            );
        }
        match foreign.first() {
            Some(file) if !force => return Err(ValidateError::Occupied { path: file.clone() }),
            _ => foreign
                .iter()
                .try_for_each(|file| fs::remove_file(file).map_err(ValidateError::io(file)))?,
        }
        Ok(Self(path.into()))
    }

    /// Saves a shard, unless nothing of it has begun.
    pub fn save(&self, saved: &Saved) -> Result<(), ValidateError> {
        let path = self.0.join(saved.shard.file_name());
        if saved.cases.is_empty() {
            return Ok(());
        }
        write_atomically(
            &path,
            saved
                .to_text()
                .map_err(|error| ValidateError::io(&path)(error.into()))?,
        )
    }

    /// The JSON goes first, as it marks the other files as this study's.
    pub fn publish(&self, results: &Results) -> Result<(), ValidateError> {
        write_atomically(&self.0.join(RESULTS), format!("{:#}\n", results.to_json()))?;
        write_atomically(
            &self.0.join(TABLE),
            results
                .to_csv()
                .map_err(ValidateError::io(self.0.join(TABLE)))?,
        )?;
        results.report().save(&self.0)
    }
}
