//! Opening an input and telling its format.

use std::{
    borrow::Cow,
    fs::File,
    io::{self, BufReader, Cursor, Read, Seek},
    path::Path,
};

use flate2::read::MultiGzDecoder;
use zip::ZipArchive;

use crate::{
    Column, Input, MAX_TEXT_BYTES,
    arrays::{Arrays, Seekable},
    error::{Cause, Failure},
    text::Text,
};

pub(crate) const SAVE_AS_CSV: &str = "it must be saved as CSV";
const UNPACK: &str = "it must be unpacked first, as only gzip is read";
const ONLY: &str = "only tables, NumPy .npz and Gymnasium JSON are read";

const GZIP: &[u8] = b"\x1f\x8b";

/// The first bytes of files that people may try, what they are, and what to do.
const FOREIGN: [(&[u8], &str, &str); 9] = [
    (
        b"\x80",
        "a Python pickle",
        "pickles are never loaded: save it as .npz or JSON",
    ),
    (
        b"\xd0\xcf\x11\xe0",
        "an old or encrypted Excel workbook",
        SAVE_AS_CSV,
    ),
    (b"MATLAB ", "a MATLAB file", ONLY),
    (b"\x89HDF", "an HDF5 file", SAVE_AS_CSV),
    (
        b"ARROW1",
        "an Arrow file",
        "it must be saved as Parquet or CSV",
    ),
    (b"\x28\xb5\x2f\xfd", "compressed with Zstandard", UNPACK),
    (b"\xfd7zXZ", "compressed with xz", UNPACK),
    (b"BZh91AY", "compressed with bzip2", UNPACK),
    (GZIP, "compressed twice", UNPACK),
];

/// An open input.
pub(crate) enum Opened<'a> {
    Arrays(Arrays<'a>),
    /// A single NumPy array.
    Npy(Box<dyn Read + Send + 'a>),
    Json(Vec<u8>),
    /// The first chunk of a CSV table, and the rest.
    Text(Vec<u8>, Text<'a>),
    #[cfg(feature = "xlsx")]
    Workbook(Box<dyn Seekable + 'a>),
    #[cfg(feature = "parquet")]
    Parquet(Stored<'a>),
    Columns(&'a [(String, Column<'a>)]),
}

impl<'a> Opened<'a> {
    pub fn open(input: Input<'a>) -> Result<Self, Failure> {
        let mut raw = match input {
            Input::Columns { columns, .. } => return Ok(Self::Columns(columns)),
            Input::Arrays { arrays, .. } => return Ok(Self::Arrays(Arrays::in_memory(arrays))),
            Input::Bytes { bytes, .. } => Raw::Stored(Stored::Memory(bytes.into())),
            Input::Stdin => Raw::Stream(Box::new(io::stdin())),
            Input::Path(path) => {
                if path.is_dir() {
                    return Err(Cause::unknown_format("a folder", "only a log may be one").into());
                }
                let file = File::open(path)?;
                if file.metadata()?.is_file() {
                    Raw::Stored(Stored::File(file))
                } else {
                    Raw::Stream(Box::new(file))
                }
            }
        };
        if raw.peek()?.starts_with(GZIP) {
            raw = Raw::Stream(Box::new(MultiGzDecoder::new(raw.into_stream())));
        }
        let start = raw.peek()?;
        if let Some(&(_, found, expected)) = FOREIGN.iter().find(|f| start.starts_with(f.0)) {
            Err(Cause::UnknownFormat { found, expected }.into())
        } else if start.starts_with(b"\x93NUMPY") {
            Ok(Self::Npy(raw.into_stream()))
        } else if start.starts_with(b"PAR1") {
            #[cfg(feature = "parquet")]
            return Ok(Self::Parquet(raw.into_stored()?));
            #[cfg(not(feature = "parquet"))]
            return Err(Cause::NotBuiltIn { feature: "parquet" }.into());
        } else if start.starts_with(b"PK\x03\x04") || has_extension(input.name(), "npz") {
            Self::zip(raw.into_stored()?.into_seekable())
        } else {
            Self::text(raw, has_extension(input.name(), "json"))
        }
    }

    fn zip(reader: Box<dyn Seekable + 'a>) -> Result<Self, Failure> {
        let archive = ZipArchive::new(reader).map_err(|error| Cause::Archive(error.into()))?;
        let holds = |name| archive.index_for_name(name).is_some();
        if holds("xl/workbook.xml") {
            #[cfg(feature = "xlsx")]
            return Ok(Self::Workbook(archive.into_inner()));
            #[cfg(not(feature = "xlsx"))]
            return Err(Cause::NotBuiltIn { feature: "xlsx" }.into());
        }
        if holds("content.xml") || holds("xl/workbook.bin") {
            let found = "a workbook other than .xlsx";
            return Err(Cause::unknown_format(found, SAVE_AS_CSV).into());
        }
        Ok(Self::Arrays(Arrays::in_archive(archive)))
    }

    fn text(raw: Raw<'a>, named_json: bool) -> Result<Self, Failure> {
        let length = raw.length()?;
        if length > MAX_TEXT_BYTES {
            return Err(Cause::TextTooLarge.into());
        }
        let mut rest = Text::new(raw.into_stream(), length);
        let mut top = vec![];
        rest.read_chunk(&mut top)?;
        let is_json = match top.trim_ascii_start() {
            [] => return Err(Cause::Empty.into()),
            start if start.contains(&0) => {
                let found = "binary data, or UTF-16 without a byte-order mark";
                return Err(Cause::unknown_format(found, ONLY).into());
            }
            [b'{', ..] => true,
            [b'[', inner @ ..] if matches!(inner.trim_ascii_start(), [b'[' | b'{', ..]) => true,
            _ => named_json,
        };
        Ok(if is_json {
            Self::Json(rest.read_all(top)?)
        } else {
            Self::Text(top, rest)
        })
    }
}

fn has_extension(path: &Path, extension: &str) -> bool {
    path.extension()
        .is_some_and(|found| found.eq_ignore_ascii_case(extension))
}

/// Bytes that stay where they are.
pub(crate) enum Stored<'a> {
    File(File),
    Memory(Cow<'a, [u8]>),
}

impl<'a> Stored<'a> {
    fn into_seekable(self) -> Box<dyn Seekable + 'a> {
        match self {
            Self::File(file) => Box::new(BufReader::new(file)),
            Self::Memory(bytes) => Box::new(Cursor::new(bytes)),
        }
    }
}

/// Bytes whose format is not known yet.
enum Raw<'a> {
    Stored(Stored<'a>),
    Stream(Box<dyn Read + Send + 'a>),
}

impl<'a> Raw<'a> {
    /// The first bytes, which are left to be read again.
    fn peek(&mut self) -> io::Result<Vec<u8>> {
        const LENGTH: u64 = 8;
        let mut start = vec![];
        match self {
            Self::Stored(Stored::Memory(bytes)) => {
                bytes.take(LENGTH).read_to_end(&mut start)?;
            }
            Self::Stored(Stored::File(file)) => {
                file.take(LENGTH).read_to_end(&mut start)?;
                file.seek_relative(-(start.len() as i64))?;
            }
            Self::Stream(stream) => {
                stream.take(LENGTH).read_to_end(&mut start)?;
                let rest = std::mem::replace(stream, Box::new(io::empty()));
                *stream = Box::new(Cursor::new(start.clone()).chain(rest));
            }
        }
        Ok(start)
    }

    /// In bytes, or 0 if it is not known.
    fn length(&self) -> io::Result<u64> {
        Ok(match self {
            Self::Stored(Stored::File(file)) => file.metadata()?.len(),
            Self::Stored(Stored::Memory(bytes)) => bytes.len() as u64,
            Self::Stream(_) => 0,
        })
    }

    fn into_stream(self) -> Box<dyn Read + Send + 'a> {
        match self {
            Self::Stored(stored) => stored.into_seekable(),
            Self::Stream(stream) => stream,
        }
    }

    /// A stream is read whole, for the formats that keep their directory at the end.
    fn into_stored(self) -> Result<Stored<'a>, Cause> {
        match self {
            Self::Stored(stored) => Ok(stored),
            Self::Stream(stream) => {
                let mut bytes = vec![];
                stream.take(MAX_TEXT_BYTES + 1).read_to_end(&mut bytes)?;
                if bytes.len() as u64 > MAX_TEXT_BYTES {
                    return Err(Cause::TextTooLarge);
                }
                Ok(Stored::Memory(bytes.into()))
            }
        }
    }
}
