//! Tables that are split among folders such as `action=1/`, as Hive, Spark, pandas and polars write them.

use std::{
    ffi::OsStr,
    io,
    path::{Path, PathBuf},
};

use percent_encoding::percent_decode_str;

use super::{
    Header,
    header::Search,
    headings::{counts_steps, is_known_as, normalise},
};
use crate::{
    ReadError, Role,
    error::{Cause, Failure},
};

/// A file that is split by one of these has only some of the rows of each episode.
const OF_A_STEP: [Role; 7] = [
    Role::State,
    Role::Action,
    Role::NextState,
    Role::Reward,
    Role::Terminated,
    Role::Truncated,
    Role::Done,
];
const OF_AN_EPISODE: [Role; 3] = [Role::Episode, Role::Worker, Role::Outcome];

/// The Parquet files in a folder and its subfolders, in the order of their names. Any other path
/// stands for itself.
///
/// Names that begin with `.` or `_` are passed over, as they hold the writer's own records.
///
/// # Errors
/// If the folder cannot be listed, is empty, or holds another kind of file.
pub fn log_files(path: &Path) -> Result<Vec<PathBuf>, ReadError> {
    if !path.is_dir() {
        return Ok(vec![path.into()]);
    }
    let refuse = |cause: Cause| Failure::from(cause).in_file(path);
    let mut files = vec![];
    list_files(path, &mut files).map_err(|error| refuse(error.into()))?;
    files.sort();
    let is_parquet = |file: &&PathBuf| {
        let extension = file.extension().and_then(OsStr::to_str);
        matches!(extension, Some("parquet" | "parq" | "pq"))
    };
    match files.iter().find(|file| !is_parquet(file)) {
        None if !files.is_empty() => Ok(files),
        other => Err(refuse(Cause::Folder {
            holds: other.map_or("no file".into(), |file| file.display().to_string()),
        })),
    }
}

fn list_files(folder: &Path, files: &mut Vec<PathBuf>) -> io::Result<()> {
    for entry in folder.read_dir()? {
        let entry = entry?;
        if entry.file_name().to_string_lossy().starts_with(['.', '_']) {
            continue;
        }
        // A link is not followed to a folder, so this ends.
        if entry.file_type()?.is_dir() {
            list_files(&entry.path(), files)?;
        } else {
            files.push(entry.path());
        }
    }
    Ok(())
}

/// What the folders around a file say of all its rows.
#[derive(Default)]
pub(super) struct Partition {
    /// The columns that the file lacks, each with its one value.
    pub columns: Vec<(String, String)>,
    /// The keys of the folders that are no such column.
    #[cfg_attr(not(feature = "parquet"), allow(dead_code))]
    pub ignored: Vec<String>,
}

impl Partition {
    /// A folder's key is a column if it is chosen as one, or spells out a role that the file lacks.
    /// Any other may well be a setting of an experiment, as in `seed=1/` or `a=0.5/`.
    pub fn of(file: &Path, headings: &[String], search: Search<'_>) -> Result<Self, Failure> {
        let mut partition = Self::default();
        let folders = folders(file);
        if folders.is_empty() {
            return Ok(partition);
        }
        let unchosen = Search {
            choices: &[],
            ..search
        };
        let own = Header::new(headings.to_vec(), None, unchosen)?;
        let is_chosen = |role| search.choices.iter().any(|choice| choice.role == role);
        let has = |role| own.has(role) || is_chosen(role) || own.parts(role).len() > 1;
        let mut splits_episodes = false;
        for (key, value) in folders {
            let name = normalise(&key);
            let chosen = search.choices.iter().find(|it| it.headings.contains(&key));
            let is_spelt_out = |&role: &Role| name.len() > 3 && is_known_as(role, &name);
            let usual = OF_A_STEP
                .into_iter()
                .chain(OF_AN_EPISODE)
                .find(is_spelt_out);
            let usual = usual.or(counts_steps(&key)
                .then_some(Role::Time)
                .filter(is_spelt_out));
            match chosen
                .map(|it| it.role)
                .or(usual.filter(|&role| !has(role)))
            {
                _ if headings.contains(&key) => {}
                Some(Role::Ignore) => {}
                Some(role) => {
                    splits_episodes |= !OF_AN_EPISODE.contains(&role);
                    partition.columns.push((key, value));
                }
                None => partition.ignored.push(key),
            }
        }
        // The next row is then not the next step.
        let is_next = |(key, _): &(String, String)| is_known_as(Role::NextState, &normalise(key));
        let has_next = has(Role::NextState) || partition.columns.iter().any(is_next);
        let may_be_a_log = search.expected.other.contains(&Role::Episode);
        if may_be_a_log && splits_episodes && !has_next {
            // With a column of missing next states, only rows that end an episode can be read.
            let next = String::from(Role::NextState.name());
            if search.choices.iter().any(|it| it.headings.contains(&next)) {
                return Err(Cause::SplitEpisodes.into());
            }
            partition.columns.push((next, String::new()));
        }
        Ok(partition)
    }
}

/// The key and the value of each folder `key=value` that directly encloses a file, outermost first.
fn folders(file: &Path) -> Vec<(String, String)> {
    let decoded = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
    let file = std::path::absolute(file).unwrap_or_default();
    let mut found = vec![];
    for folder in file.ancestors().skip(1) {
        let name = folder.file_name().and_then(OsStr::to_str);
        match name.and_then(|name| name.split_once('=')) {
            Some((key, "__HIVE_DEFAULT_PARTITION__")) => found.push((decoded(key), String::new())),
            Some((key, value)) if !value.contains('=') => {
                found.push((decoded(key), decoded(value)))
            }
            _ => break,
        }
    }
    found.reverse();
    found
}
