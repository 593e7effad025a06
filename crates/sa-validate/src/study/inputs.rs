//! The files of a study, read once, so that the bytes which name it are the bytes that it runs on.

use std::{
    collections::{BTreeMap, btree_map::Entry},
    fs::File,
    io::{self, Read},
    path::{Path, PathBuf},
    sync::Arc,
};

use sa_answers::{
    OwnedInput, ProblemSpec,
    sa_formats::{Input, MAX_TEXT_BYTES},
};
use sha2::{Digest, Sha256};

use crate::ValidateError;

/// Beyond this many bytes in all, a regular file is read again for its case, and must not have changed.
const MOST_KEPT: usize = 1 << 30;

struct Content {
    bytes: Option<Arc<Vec<u8>>>,
    /// Worked out only where the bytes are not kept, or a fingerprint is wanted.
    hash: Option<String>,
}

pub(super) struct Inputs(BTreeMap<PathBuf, Content>);

fn hash(bytes: &[u8]) -> String {
    format!("{:x}", Sha256::digest(bytes))
}

fn read(path: &Path) -> Result<Vec<u8>, ValidateError> {
    let too_large = || ValidateError::TooLarge {
        path: path.into(),
        most: MAX_TEXT_BYTES,
    };
    if path.metadata().is_ok_and(|it| it.len() > MAX_TEXT_BYTES) {
        return Err(too_large());
    }
    let mut bytes = Vec::new();
    let mut read_all = |from: &mut dyn Read| from.take(MAX_TEXT_BYTES + 1).read_to_end(&mut bytes);
    let length = match Input::from_argument(path) {
        Input::Stdin => read_all(&mut io::stdin()),
        _ => File::open(path).and_then(|mut file| read_all(&mut file)),
    };
    if length.map_err(ValidateError::io(path))? as u64 > MAX_TEXT_BYTES {
        return Err(too_large());
    }
    Ok(bytes)
}

impl Inputs {
    pub fn read(paths: impl IntoIterator<Item = PathBuf>) -> Result<Self, ValidateError> {
        Self::read_keeping(paths, MOST_KEPT)
    }

    fn read_keeping(
        paths: impl IntoIterator<Item = PathBuf>,
        mut room: usize,
    ) -> Result<Self, ValidateError> {
        let mut files = BTreeMap::new();
        for path in paths {
            let Entry::Vacant(entry) = files.entry(path) else {
                continue;
            };
            let path = entry.key();
            let bytes = read(path)?;
            let can_be_read_again = path.is_file() && path != Path::new("-");
            let keep = bytes.len() <= room || !can_be_read_again;
            if keep {
                room = room.saturating_sub(bytes.len());
            }
            entry.insert(Content {
                hash: (!keep).then(|| hash(&bytes)),
                bytes: keep.then(|| Arc::new(bytes)),
            });
        }
        Ok(Self(files))
    }

    pub fn paths(&self) -> Vec<PathBuf> {
        self.0.keys().cloned().collect()
    }

    /// The hash of what was read from `path`.
    pub fn hash(&mut self, path: &Path) -> Option<String> {
        let content = self.0.get_mut(path)?;
        if content.hash.is_none() {
            content.hash = content.bytes.as_ref().map(|bytes| hash(bytes));
        }
        content.hash.clone()
    }

    /// Puts the bytes that were read in place of each of a problem's files.
    pub fn supply(&self, problem: &mut ProblemSpec) -> Result<(), ValidateError> {
        let ProblemSpec::Model(model) = problem else {
            return Ok(());
        };
        for file in model.files_mut() {
            let path = match &*file {
                OwnedInput::Path(path) => path,
                OwnedInput::Stdin => Path::new("-"),
                OwnedInput::Bytes { .. } => continue,
            };
            *file = OwnedInput::Bytes {
                name: file.as_input().name().display().to_string(),
                bytes: self.bytes(path)?,
            };
        }
        Ok(())
    }

    fn bytes(&self, path: &Path) -> Result<Arc<Vec<u8>>, ValidateError> {
        let content = self.0.get(path);
        if let Some(bytes) = content.and_then(|content| content.bytes.clone()) {
            return Ok(bytes);
        }
        let bytes = read(path)?;
        if content.and_then(|content| content.hash.clone()) != Some(hash(&bytes)) {
            return Err(ValidateError::Changed { path: path.into() });
        }
        Ok(Arc::new(bytes))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_that_is_not_kept_must_not_change() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("model.csv");
        std::fs::write(&path, "before").unwrap();
        let inputs = Inputs::read_keeping([path.clone()], 0).unwrap();
        assert_eq!(*inputs.bytes(&path).unwrap(), b"before");
        std::fs::write(&path, "after").unwrap();
        assert!(matches!(
            inputs.bytes(&path),
            Err(ValidateError::Changed { .. })
        ));
    }
}
