//! Keeping a folder to one study while it runs.
//!
//! Every run holds a shared lock on one file, which names the study. Only a run that finds nobody
//! there may write its own name. The system drops the lock of a run that is killed.

use std::{
    fs::{self, File, OpenOptions, TryLockError},
    io::{self, ErrorKind, Read, Seek, Write},
    path::{Path, PathBuf},
};

use same_file::Handle;

use crate::ValidateError;

const NAME: &str = ".sa-running";

/// How often to try again when another run removes the file at the wrong moment.
const MOST_ATTEMPTS: usize = 100;

pub(super) struct Lock {
    folder: PathBuf,
    file: File,
    made_the_folder: bool,
}

impl Lock {
    /// Makes the folder if need be, which also shows that it can be written.
    pub fn take(folder: &Path, fingerprint: &str) -> Result<Self, ValidateError> {
        let made_the_folder = !folder.exists();
        let mut attempts = 1;
        let (file, holder) = loop {
            match join(folder, fingerprint) {
                Err(error) if error.kind() == ErrorKind::NotFound && attempts < MOST_ATTEMPTS => {
                    attempts += 1;
                }
                joined => break joined.map_err(ValidateError::io(folder))?,
            }
        };
        let lock = Self {
            folder: folder.into(),
            file,
            made_the_folder,
        };
        if holder != fingerprint {
            return Err(ValidateError::Busy {
                path: folder.into(),
            });
        }
        Ok(lock)
    }
}

/// The locked file, and the fingerprint of the study that holds it.
fn join(folder: &Path, fingerprint: &str) -> io::Result<(File, String)> {
    fs::create_dir_all(folder)?;
    let path = folder.join(NAME);
    let mut options = OpenOptions::new();
    let mut file = options.read(true).write(true).create(true).open(&path)?;
    match file.try_lock() {
        Ok(()) => {
            // Not emptied first, as on some cluster file systems a lock covers only its own node.
            file.write_all(fingerprint.as_bytes())?;
            file.set_len(fingerprint.len() as u64)?;
            file.unlock()?;
        }
        Err(TryLockError::WouldBlock) => {}
        // A file system without locks can still hold a study.
        Err(TryLockError::Error(_)) => return Ok((file, fingerprint.into())),
    }
    file.lock_shared()?;
    if !is_at(&file, &path)? {
        return Err(ErrorKind::NotFound.into());
    }
    let mut holder = String::new();
    file.rewind()?;
    file.read_to_string(&mut holder)?;
    Ok((file, holder))
}

fn is_at(file: &File, path: &Path) -> io::Result<bool> {
    Ok(Handle::from_file(file.try_clone()?)? == Handle::from_path(path)?)
}

impl Drop for Lock {
    /// The last run to leave tidies up. What it cannot remove does no harm.
    fn drop(&mut self) {
        let path = self.folder.join(NAME);
        let _ = self.file.unlock();
        let is_last = !matches!(self.file.try_lock(), Err(TryLockError::WouldBlock));
        if is_last && is_at(&self.file, &path).unwrap_or(false) {
            let _ = fs::remove_file(path);
            if self.made_the_folder {
                // This fails unless it is empty.
                let _ = fs::remove_dir(&self.folder);
            }
        }
    }
}
