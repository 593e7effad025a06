//! Opening a file and telling its format.

use std::{
    fs::File,
    io::{BufRead, BufReader, Cursor, Read, Seek},
};

use zip::ZipArchive;

use crate::{
    Input,
    error::{Cause, Failure},
    text::{MAX_TEXT_BYTES, Text},
};

const SAVE_AS_CSV: &str = "it must be saved as CSV";
const ONLY: &str = "only CSV text, NumPy .npz and Gymnasium JSON are read";

/// The first bytes of files that people may try, what they are, and what to do.
const FOREIGN: [(&[u8], &str, &str); 6] = [
    (
        b"\x93NUMPY",
        "a single .npy array",
        "a model needs np.savez(file, P=P, R=R)",
    ),
    (
        b"\x1f\x8b",
        "compressed with gzip",
        "it must be unpacked first",
    ),
    (
        b"\x80",
        "a Python pickle",
        "pickles are never loaded: save it as .npz or JSON",
    ),
    (b"\xd0\xcf\x11\xe0", "an Excel workbook", SAVE_AS_CSV),
    (b"PAR1", "a Parquet table", SAVE_AS_CSV),
    (b"MATLAB ", "a MATLAB file", ONLY),
];

pub(crate) trait Seekable: Read + Seek + Send {}
impl<T: Read + Seek + Send> Seekable for T {}

pub(crate) type Archive = ZipArchive<BufReader<Box<dyn Seekable>>>;

/// An open file.
pub(crate) enum Source {
    Archive(Archive),
    Json(Vec<u8>),
    /// The first chunk, and the rest.
    Table(Vec<u8>, Text),
}

impl Source {
    pub fn open(input: Input<'_>) -> Result<Self, Failure> {
        let path = input.name();
        let (file, length): (Box<dyn Seekable>, u64) = match input {
            Input::Path(path) => (Box::new(File::open(path)?), path.metadata()?.len()),
            Input::Bytes { bytes, .. } => {
                (Box::new(Cursor::new(bytes.to_vec())), bytes.len() as u64)
            }
            Input::Stdin => {
                let mut bytes = vec![];
                std::io::stdin().read_to_end(&mut bytes)?;
                (Box::new(Cursor::new(bytes)), 0)
            }
            _ => {
                return Err(Cause::UnknownFormat {
                    found: "data in memory",
                    expected: ONLY,
                }
                .into());
            }
        };
        let mut reader = BufReader::new(file);
        let start = reader.fill_buf()?;
        let named = |extension| {
            path.extension()
                .is_some_and(|e| e.eq_ignore_ascii_case(extension))
        };
        if let Some(&(_, found, expected)) = FOREIGN.iter().find(|f| start.starts_with(f.0)) {
            return Err(Cause::UnknownFormat { found, expected }.into());
        }
        if start.starts_with(b"PK\x03\x04") || named("npz") {
            return archive(reader).map(Self::Archive);
        }
        if length > MAX_TEXT_BYTES {
            return Err(Cause::TextTooLarge.into());
        }
        let (mut top, mut rest) = (vec![], Text::new(reader, length));
        rest.read_chunk(&mut top)?;
        match top.trim_ascii_start() {
            [] => Err(Cause::Empty.into()),
            start if start.contains(&0) => {
                let found = "binary data, or UTF-16 without a byte-order mark";
                Err(Cause::UnknownFormat {
                    found,
                    expected: ONLY,
                }
                .into())
            }
            [b'{', ..] | [b'[', b'[' | b'{', ..] => Ok(Self::Json(rest.read_all(top)?)),
            _ if named("json") => Ok(Self::Json(rest.read_all(top)?)),
            _ => Ok(Self::Table(top, rest)),
        }
    }

    /// The text of a file that has to be a table.
    pub fn open_table(input: Input<'_>) -> Result<Vec<u8>, Failure> {
        let found = match Self::open(input)? {
            Self::Table(top, rest) => return Ok(rest.read_all(top)?),
            Self::Json(_) => "JSON",
            Self::Archive(_) => "an archive",
        };
        Err(Cause::UnknownFormat {
            found,
            expected: SAVE_AS_CSV,
        }
        .into())
    }
}

fn archive(reader: BufReader<Box<dyn Seekable>>) -> Result<Archive, Failure> {
    let archive = ZipArchive::new(reader).map_err(|error| Cause::Archive(error.into()))?;
    if ["xl/workbook.xml", "content.xml"]
        .iter()
        .any(|name| archive.index_for_name(name).is_some())
    {
        return Err(Cause::UnknownFormat {
            found: "a workbook",
            expected: SAVE_AS_CSV,
        }
        .into());
    }
    Ok(archive)
}
