//! Writing a file whole or not at all, and otherwise as a shell's `>` would.

use std::{
    fs::{self, File, OpenOptions},
    io::{self, ErrorKind, Write},
    path::{Path, PathBuf},
    time::Duration,
};

use same_file::Handle;
use tempfile::NamedTempFile;

use crate::{SaveError, StableHash};

/// The most links in a row that Linux follows.
const MOST_LINKS: usize = 40;

/// Far longer than it takes to lock a file that has just been made.
const TIME_TO_LOCK: Duration = Duration::from_secs(10);

/// Whether an input and an output are one regular file, under any names. The input `-` is standard input.
pub fn is_same_file(input: &Path, output: &Path) -> bool {
    // Opening a pipe, to compare it, could block or end it.
    if input == Path::new("-") {
        is_open_as(output, Handle::stdin())
    } else {
        input.is_file() && is_open_as(output, Handle::from_path(input))
    }
}

fn is_open_as(path: &Path, handle: io::Result<Handle>) -> bool {
    path.is_file() && handle.is_ok_and(|open| Handle::from_path(path).is_ok_and(|it| it == open))
}

fn is_stdout(path: &Path) -> bool {
    path == Path::new("-") || is_open_as(path, Handle::stdout())
}

/// Whether `path` is this process's own output, which is written to in turn and never replaced.
pub fn is_stream(path: &Path) -> bool {
    is_stdout(path) || is_open_as(path, Handle::stderr())
}

/// Writes a file so that it is either whole or as it was before, even if the disk fills or the
/// process is killed. Missing folders are made, a link is followed, and a file keeps its permissions.
///
/// What a new file cannot stand in for is written in place: a device, a pipe, an open descriptor, a
/// file with several names or another owner, and one whose folder takes no new files.
///
/// # Errors
///
/// If it cannot be written.
pub fn write_atomically(path: &Path, content: impl AsRef<[u8]>) -> Result<(), SaveError> {
    write(path, content.as_ref()).map_err(SaveError::io(path))
}

fn write(path: &Path, content: &[u8]) -> io::Result<()> {
    if is_stdout(path) {
        return io::stdout()
            .write_all(content)
            .and_then(|()| io::stdout().flush());
    }
    if is_stream(path) {
        return io::stderr().write_all(content);
    }
    let old = fs::metadata(path).ok();
    let target = followed(path);
    if is_descriptor(&target) || old.as_ref().is_some_and(|old| !old.is_file()) {
        return fs::write(path, content);
    }
    remove_abandoned(&target);
    let mut new = match old {
        None => {
            fs::create_dir_all(folder_of(&target))?;
            temporary_for(&target)?
        }
        Some(old) => {
            // Renaming would pass over a file's own protection.
            OpenOptions::new().write(true).open(path)?;
            match stand_in(&old, &target) {
                Ok(Some(new)) => new,
                Ok(None) => return fs::write(path, content),
                Err(error) if error.kind() == ErrorKind::PermissionDenied => {
                    return fs::write(path, content);
                }
                Err(error) => return Err(error),
            }
        }
    };
    new.write_all(content)?;
    new.as_file().sync_all()?;
    new.persist(target)?;
    Ok(())
}

/// An empty file with the owner and permissions of `old`, if it can take its place.
fn stand_in(old: &fs::Metadata, target: &Path) -> io::Result<Option<NamedTempFile>> {
    let new = temporary_for(target)?;
    #[cfg(unix)]
    {
        use std::os::unix::fs::{MetadataExt, fchown};
        if old.nlink() > 1 {
            return Ok(None);
        }
        let made = new.as_file().metadata()?;
        if (made.uid(), made.gid()) != (old.uid(), old.gid()) {
            fchown(new.as_file(), Some(old.uid()), Some(old.gid()))?;
        }
    }
    new.as_file().set_permissions(old.permissions())?;
    Ok(Some(new))
}

/// Checks that [`write_atomically`] could write `path`, for a run that reads `inputs`. It changes nothing.
///
/// # Errors
///
/// If it cannot be written, or is an input.
pub fn check_output(path: &Path, inputs: &[PathBuf]) -> Result<(), SaveError> {
    if inputs.iter().any(|input| is_same_file(input, path)) {
        return Err(SaveError::IsInput { path: path.into() });
    }
    check_writable(path).map_err(SaveError::io(path))
}

fn check_writable(path: &Path) -> io::Result<()> {
    if is_stream(path) {
        return Ok(());
    }
    match fs::metadata(path) {
        Ok(old) if old.is_file() || old.is_dir() => {
            OpenOptions::new().write(true).open(path).map(drop)
        }
        // Opening a pipe could block or end it.
        Ok(_) => Ok(()),
        Err(error) if error.kind() != ErrorKind::NotFound => Err(error),
        Err(_) if path.to_string_lossy().ends_with(std::path::is_separator) => {
            Err(ErrorKind::IsADirectory.into())
        }
        Err(_) => {
            let target = followed(path);
            let existing = folder_of(&target).ancestors().find(|above| above.exists());
            let tried = temporary_for(&existing.unwrap_or(Path::new(".")).join("trial"));
            // The name of the trial file would only puzzle.
            tried.map(drop).map_err(|error| error.kind().into())
        }
    }
}

/// Where a chain of links leads, whether or not anything is there. It stops at a descriptor's name.
fn followed(path: &Path) -> PathBuf {
    let mut path = path.to_owned();
    for _ in 0..MOST_LINKS {
        if is_descriptor(&path) {
            break;
        }
        match fs::read_link(&path) {
            Ok(next) => path = folder_of(&path).join(next),
            Err(_) => break,
        }
    }
    path
}

fn is_descriptor(path: &Path) -> bool {
    path.starts_with("/dev/fd") || path.starts_with("/proc")
}

fn folder_of(path: &Path) -> &Path {
    let parent = path.parent().filter(|folder| *folder != Path::new(""));
    parent.unwrap_or(Path::new("."))
}

/// A file beside `target`, locked for as long as this process has it open. It is made as any new file is, so that
/// the umask decides who may read it.
fn temporary_for(target: &Path) -> io::Result<NamedTempFile> {
    let new = tempfile::Builder::new()
        .prefix(&temporary_prefix(target))
        .make_in(folder_of(target), |path| File::create_new(path))?;
    // Where there are no locks, no other run can take one either, and so none removes the file.
    let _ = new.as_file().try_lock();
    Ok(new)
}

/// A hash stands for the target's name, which may already be as long as a name can be.
fn temporary_prefix(target: &Path) -> String {
    let name = target.file_name().unwrap_or_default();
    format!(".partial-{}-", StableHash::of(name.as_encoded_bytes()))
}

/// Removes what killed runs had written for `target`. To fail at that does no harm.
fn remove_abandoned(target: &Path) {
    let prefix = temporary_prefix(target);
    for entry in fs::read_dir(folder_of(target))
        .into_iter()
        .flatten()
        .flatten()
    {
        let is_ours = entry
            .file_name()
            .as_encoded_bytes()
            .starts_with(prefix.as_bytes());
        if is_ours && is_abandoned(&entry).unwrap_or(false) {
            let _ = fs::remove_file(entry.path());
        }
    }
}

fn is_abandoned(entry: &fs::DirEntry) -> io::Result<bool> {
    let found = entry.metadata()?;
    // A file is locked just after it is made, and before it is written to.
    let is_old = found
        .modified()?
        .elapsed()
        .is_ok_and(|age| age > TIME_TO_LOCK);
    let was_locked = found.len() > 0 || is_old;
    Ok(found.is_file() && was_locked && File::open(entry.path())?.try_lock().is_ok())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_killed_run_leaves_nothing_for_good_and_a_running_one_is_spared() {
        let folder = tempfile::tempdir().unwrap();
        let target = folder.path().join("table.csv");
        let [mut killed, mut running] = [(); 2].map(|()| temporary_for(&target).unwrap());
        killed.write_all(b"half").unwrap();
        running.write_all(b"half").unwrap();
        let (file, stray) = killed.keep().unwrap();
        drop(file);
        write_atomically(&target, "whole").unwrap();
        assert!(!stray.exists() && running.path().exists());
    }
}
