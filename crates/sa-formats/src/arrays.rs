//! Named arrays, in a NumPy archive or in memory.

use std::io::{Read, Seek};

use ndarray::ArrayViewD;
use zip::ZipArchive;

use crate::{
    cells::Cells,
    error::Cause,
    npy::{self, Array},
};

/// Bytes that can be read in any order.
pub(crate) trait Seekable: Read + Seek + Send {}
impl<T: Read + Seek + Send> Seekable for T {}

pub(crate) type Archive<'a> = ZipArchive<Box<dyn Seekable + 'a>>;

/// Arrays that are read only when they are asked for.
pub(crate) struct Arrays<'a> {
    pub keys: Vec<String>,
    store: Store<'a>,
}

enum Store<'a> {
    Archive(Archive<'a>),
    Memory(&'a [(String, ArrayViewD<'a, f64>)]),
}

impl<'a> Arrays<'a> {
    pub fn in_archive(archive: Archive<'a>) -> Self {
        let names = archive.file_names().flatten();
        let keys = names
            .filter_map(|name| name.strip_suffix(".npy").map(String::from))
            .collect();
        Self {
            keys,
            store: Store::Archive(archive),
        }
    }

    pub fn in_memory(arrays: &'a [(String, ArrayViewD<'a, f64>)]) -> Self {
        let keys = arrays.iter().map(|(key, _)| key.clone()).collect();
        Self {
            keys,
            store: Store::Memory(arrays),
        }
    }

    /// The shape of an array, without reading its numbers.
    pub fn shape(&mut self, key: &str) -> Result<Vec<usize>, Cause> {
        match &mut self.store {
            Store::Archive(archive) => Ok(npy::open(entry(archive, key)?, key)?.shape),
            Store::Memory(_) => Ok(self.read(key)?.values.shape().into()),
        }
    }

    /// An array's entries with the last axis changing fastest. Whole numbers and text stay exact.
    pub fn cells(&mut self, key: &str) -> Result<Cells, Cause> {
        match &mut self.store {
            Store::Archive(archive) => npy::cells(entry(archive, key)?, key),
            Store::Memory(_) => Ok(Cells::Floats(
                self.read(key)?.values.iter().copied().collect(),
            )),
        }
    }

    pub fn read(&mut self, key: &str) -> Result<Array<'a>, Cause> {
        match &mut self.store {
            Store::Archive(archive) => npy::read(entry(archive, key)?, key),
            Store::Memory(arrays) => match arrays.iter().find(|(name, _)| name == key) {
                Some((_, view)) => Ok(Array {
                    values: view.clone().into(),
                    half_precision: false,
                }),
                None => Err(Cause::MissingArray {
                    key: key.into(),
                    found: self.keys.clone(),
                }),
            },
        }
    }
}

fn entry(archive: &mut Archive<'_>, key: &str) -> Result<impl Read, Cause> {
    let entry = archive.by_name(&format!("{key}.npy"));
    entry.map_err(|error| Cause::damaged_array(key, error))
}
