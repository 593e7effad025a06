//! One NumPy array: as `f64` for a model, and as exact cells for a log.

use std::io::{self, BufReader, Read};

use ndarray::CowArray;
use ndarray::{ArrayD, IxDyn, ShapeBuilder};
use npyz::{DType, Deserialize, NpyFile, Order, TypeChar, half::f16};

use crate::{MAX_ARRAY_ENTRIES, cells::Cells, error::Cause};

/// An array's numbers.
pub(crate) struct Array<'a> {
    pub values: CowArray<'a, f64, IxDyn>,
    /// Whether they were stored with 16 bits.
    pub half_precision: bool,
}

/// NumPy itself refuses a longer header.
const MAX_HEADER_BYTES: usize = 10_000;

/// npyz allocates the declared length of a text unchecked.
const MAX_TEXT_LENGTH: u64 = 1 << 16;

/// Reads an array of numbers.
pub(crate) fn read<'a>(entry: impl Read, key: &str) -> Result<Array<'a>, Cause> {
    let array = open(entry, key)?;
    let half_precision = array.kind() == Some((TypeChar::Float, 2));
    Ok(Array {
        values: array.floats()?.into(),
        half_precision,
    })
}

/// Reads an array's entries, with the last axis changing fastest.
pub(crate) fn cells(entry: impl Read, key: &str) -> Result<Cells, Cause> {
    fn flat<T: Clone>(array: ArrayD<T>) -> Vec<T> {
        if array.is_standard_layout() {
            array.into_raw_vec_and_offset().0
        } else {
            array.iter().cloned().collect()
        }
    }
    let array = open(entry, key)?;
    Ok(match array.kind() {
        Some((TypeChar::Int, 8)) => Cells::Integers(flat(array.values(|x: i64| x)?)),
        Some((TypeChar::Uint, 8)) => {
            let values = flat(array.values(|x: u64| x)?);
            match values.iter().map(|&x| i64::try_from(x)).collect() {
                Ok(values) => Cells::Integers(values),
                Err(_) => Cells::Text(values.iter().map(u64::to_string).collect()),
            }
        }
        Some((TypeChar::DateTime | TypeChar::TimeDelta, 8)) => {
            // The least number is NumPy's missing time.
            let ticks = |x: i64| if x == i64::MIN { f64::NAN } else { x as f64 };
            Cells::Floats(flat(array.values(ticks)?))
        }
        Some((TypeChar::UnicodeStr | TypeChar::ByteStr, 1..=MAX_TEXT_LENGTH)) => {
            Cells::Text(flat(array.values(|x: String| x)?))
        }
        // Every narrower whole number is a float too.
        _ => Cells::Floats(flat(array.floats()?)),
    })
}

/// An array whose header has been read.
pub(crate) struct OpenArray<'k, R: Read> {
    file: NpyFile<R>,
    pub shape: Vec<usize>,
    key: &'k str,
}

impl<R: Read> OpenArray<'_, R> {
    fn kind(&self) -> Option<(TypeChar, u64)> {
        match self.file.dtype() {
            DType::Plain(plain) => Some((plain.type_char(), plain.size_field())),
            _ => None,
        }
    }

    fn floats(self) -> Result<ArrayD<f64>, Cause> {
        let key = self.key.into();
        match self.kind() {
            _ if self.file.uses_pickled_array() => Err(Cause::Pickled { key }),
            Some((TypeChar::Float, 8)) => self.values(|x: f64| x),
            Some((TypeChar::Float, 4)) => self.values::<f32, _>(f64::from),
            Some((TypeChar::Float, 2)) => self.values::<f16, _>(f64::from),
            Some((TypeChar::Int, 8)) => self.values(|x: i64| x as f64),
            Some((TypeChar::Int, 4)) => self.values::<i32, _>(f64::from),
            Some((TypeChar::Int, 2)) => self.values::<i16, _>(f64::from),
            Some((TypeChar::Int, 1)) => self.values::<i8, _>(f64::from),
            Some((TypeChar::Uint, 8)) => self.values(|x: u64| x as f64),
            Some((TypeChar::Uint, 4)) => self.values::<u32, _>(f64::from),
            Some((TypeChar::Uint, 2)) => self.values::<u16, _>(f64::from),
            Some((TypeChar::Uint, 1)) => self.values::<u8, _>(f64::from),
            Some((TypeChar::Bool, 1)) => self.values::<bool, _>(f64::from),
            _ => Err(Cause::ArrayType {
                key,
                dtype: self.file.dtype().descr(),
            }),
        }
    }

    /// Reads the entries, and checks them against the archive's checksum.
    fn values<T: Deserialize, U>(self, convert: impl Fn(T) -> U) -> Result<ArrayD<U>, Cause> {
        let Self { file, shape, key } = self;
        let layout = IxDyn(&shape).set_f(file.order() == Order::Fortran);
        let mut values = vec![];
        let too_large = || Cause::ArrayTooLarge {
            key: key.into(),
            shape: format!("{shape:?}").replace(['[', ']'], ""),
        };
        values
            .try_reserve_exact(file.len() as usize)
            .map_err(|_| too_large())?;

        let header = file.header().clone();
        let mut data = file.into_inner();
        let read = || {
            let file = NpyFile::with_header(header, &mut data);
            for value in file.data().map_err(io::Error::other)? {
                values.push(convert(value?));
            }
            // The checksum is compared only once the end of the entry is read.
            _ = data.read(&mut [0])?;
            ArrayD::from_shape_vec(layout, values).map_err(io::Error::other)
        };
        read().map_err(|error| Cause::damaged_array(key, error))
    }
}

/// Reads an array's header, and refuses one that is past the limits.
pub(crate) fn open(mut entry: impl Read, key: &str) -> Result<OpenArray<'_, impl Read>, Cause> {
    let mut start = vec![];
    let read = entry
        .by_ref()
        .take(MAX_HEADER_BYTES as u64)
        .read_to_end(&mut start);
    read.map_err(|error| Cause::damaged_array(key, error))?;
    check_header(&start, key)?;
    let file = NpyFile::new(BufReader::with_capacity(
        1 << 16,
        io::Cursor::new(start).chain(entry),
    ));
    let file = file.map_err(|error| Cause::damaged_array(key, error))?;
    let shape = file.shape().iter().map(|&size| size as usize).collect();
    Ok(OpenArray { file, shape, key })
}

/// npyz allocates the header's declared length and multiplies out its shape, both unchecked.
fn check_header(start: &[u8], key: &str) -> Result<(), Cause> {
    let header = match *start {
        [_, _, _, _, _, _, 1, _, a, b, ref rest @ ..] => {
            rest.get(..u16::from_le_bytes([a, b]).into())
        }
        [_, _, _, _, _, _, _, _, a, b, c, d, ref rest @ ..] => {
            rest.get(..u32::from_le_bytes([a, b, c, d]) as usize)
        }
        _ => None,
    };
    let header = String::from_utf8_lossy(header.unwrap_or_default());
    let shape = header
        .rsplit_once("shape")
        .and_then(|(_, rest)| rest.split(['(', ')']).nth(1));
    let shape = shape
        .ok_or_else(|| Cause::damaged_array(key, io::Error::other("it has no .npy header")))?;
    let sizes = shape
        .split(|c: char| !c.is_ascii_digit())
        .filter_map(|size| size.parse().ok());
    if sizes.map(|size: f64| size.max(1.0)).product::<f64>() > MAX_ARRAY_ENTRIES as f64 {
        return Err(Cause::ArrayTooLarge {
            key: key.into(),
            shape: shape.into(),
        });
    }
    Ok(())
}
