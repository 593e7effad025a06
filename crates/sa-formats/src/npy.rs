//! One NumPy array, as `f64`.

use std::io::{self, BufReader, Read};

use ndarray::{ArrayD, IxDyn, ShapeBuilder};
use npyz::{DType, Deserialize, NpyFile, Order, TypeChar, half::f16};

use crate::{arrays::Array, error::Cause};

/// The most entries that an array in an archive, or a table of features, may have: 4 GB of `f64`.
pub const MAX_ARRAY_ENTRIES: usize = 500_000_000;

/// NumPy itself refuses a longer header.
const MAX_HEADER_BYTES: usize = 10_000;

/// The shape of an array, without reading its numbers.
pub(crate) fn shape(entry: impl Read, key: &str) -> Result<Vec<usize>, Cause> {
    open(entry, key).map(|(_, shape)| shape)
}

/// Reads an array, and checks it against the archive's checksum.
pub(crate) fn read<'a>(entry: impl Read, key: &str) -> Result<Array<'a>, Cause> {
    let (file, shape) = open(entry, key)?;
    if file.uses_pickled_array() {
        return Err(Cause::Pickled { key: key.into() });
    }
    let dtype = file.dtype();
    let kind = match &dtype {
        DType::Plain(plain) => Some((plain.type_char(), plain.size_field())),
        _ => None,
    };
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
    let file = NpyFile::with_header(header, &mut data);
    let out = &mut values;
    let converted = match kind {
        Some((TypeChar::Float, 8)) => convert(file, out, |x: f64| x),
        Some((TypeChar::Float, 4)) => convert::<f32>(file, out, f64::from),
        Some((TypeChar::Float, 2)) => convert::<f16>(file, out, f64::from),
        Some((TypeChar::Int, 8)) => convert(file, out, |x: i64| x as f64),
        Some((TypeChar::Int, 4)) => convert::<i32>(file, out, f64::from),
        Some((TypeChar::Int, 2)) => convert::<i16>(file, out, f64::from),
        Some((TypeChar::Int, 1)) => convert::<i8>(file, out, f64::from),
        Some((TypeChar::Uint, 8)) => convert(file, out, |x: u64| x as f64),
        Some((TypeChar::Uint, 4)) => convert::<u32>(file, out, f64::from),
        Some((TypeChar::Uint, 2)) => convert::<u16>(file, out, f64::from),
        Some((TypeChar::Uint, 1)) => convert::<u8>(file, out, f64::from),
        Some((TypeChar::Bool, 1)) => convert::<bool>(file, out, f64::from),
        _ => {
            return Err(Cause::ArrayType {
                key: key.into(),
                dtype: dtype.descr(),
            });
        }
    };
    // The checksum is compared only once the end of the entry is read.
    converted
        .and_then(|()| data.read(&mut [0]))
        .map_err(|error| damaged(key, error))?;
    let values = ArrayD::from_shape_vec(layout, values);
    let values = values.map_err(|error| damaged(key, io::Error::other(error)))?;
    Ok(Array {
        values: values.into(),
        half_precision: kind == Some((TypeChar::Float, 2)),
    })
}

fn convert<T: Deserialize>(
    file: NpyFile<impl Read>,
    values: &mut Vec<f64>,
    to_f64: impl Fn(T) -> f64,
) -> io::Result<()> {
    for value in file.data().map_err(io::Error::other)? {
        values.push(to_f64(value?));
    }
    Ok(())
}

/// Reads an array's header, and refuses one that is past the limits.
fn open(mut entry: impl Read, key: &str) -> Result<(NpyFile<impl Read>, Vec<usize>), Cause> {
    let mut start = vec![];
    let read = entry
        .by_ref()
        .take(MAX_HEADER_BYTES as u64)
        .read_to_end(&mut start);
    read.map_err(|error| damaged(key, error))?;
    check_header(&start, key)?;
    let file = NpyFile::new(BufReader::with_capacity(
        1 << 16,
        io::Cursor::new(start).chain(entry),
    ));
    let file = file.map_err(|error| damaged(key, error))?;
    let shape = file.shape().iter().map(|&size| size as usize).collect();
    Ok((file, shape))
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
    let shape = shape.ok_or_else(|| damaged(key, io::Error::other("it has no .npy header")))?;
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

fn damaged(key: &str, error: io::Error) -> Cause {
    Cause::Array {
        key: key.into(),
        error,
    }
}
