//! Batches from a Parquet file.

use std::{
    panic::{self, AssertUnwindSafe},
    sync::Arc,
};

use itertools::Itertools;
use parquet::data_type::Int96;
use parquet::schema::types::SchemaDescriptor;
use parquet::{
    basic::ConvertedType,
    column::reader::{ColumnReader, ColumnReaderImpl},
    data_type::{AsBytes, DataType},
    errors::ParquetError,
    file::reader::{FileReader, SerializedFileReader},
    schema::types::ColumnDescriptor,
};

use super::{
    Batch, Cells, Consumer, Selected,
    memo::Memo,
    memory::{self, BATCH_ROWS},
    relay,
};
use crate::{
    Column, cells,
    error::{Cause, Failure},
    source::Stored,
};

pub(super) struct ParquetBody {
    file: Box<dyn FileReader>,
    /// Columns that follow the file's own, each with the value that it has in every row.
    pub constants: Vec<(String, String)>,
}

fn damaged(reason: impl ToString) -> Cause {
    Cause::Damaged {
        format: "Parquet file",
        reason: reason.to_string(),
    }
}

impl ParquetBody {
    pub fn open(stored: Stored<'_>) -> Result<Self, Cause> {
        let file: Box<dyn FileReader> = match stored {
            Stored::File(file) => Box::new(SerializedFileReader::new(file).map_err(damaged)?),
            Stored::Memory(bytes) => {
                let bytes = bytes::Bytes::from(bytes.into_owned());
                Box::new(SerializedFileReader::new(bytes).map_err(damaged)?)
            }
        };
        let constants = vec![];
        Ok(Self { file, constants })
    }

    fn schema(&self) -> &SchemaDescriptor {
        self.file.metadata().file_metadata().schema_descr()
    }

    /// A list has its own name, and a field of a structure has `structure.field`.
    pub fn headings(&self) -> Vec<String> {
        let columns = self.schema().columns().iter();
        let heading = |column: &ColumnDescriptor| match column.path().parts() {
            [list, ..] if column.max_rep_level() > 0 => list.clone(),
            parts => parts.join("."),
        };
        let constants = self.constants.iter().map(|(key, _)| key.clone());
        columns
            .map(|column| heading(column))
            .chain(constants)
            .collect()
    }

    pub fn rows(&self) -> usize {
        let rows = self.file.metadata().file_metadata().num_rows();
        rows.try_into().unwrap_or(0)
    }

    /// The columns are decoded on one thread at a time, and turned into batches on any.
    pub fn scan(self, selected: &Arc<[Selected]>, consume: Consumer<'_>) -> Result<(), Failure> {
        let own = self.schema().num_columns();
        let wanted = selected.iter().flat_map(|field| &field.columns).copied();
        let used = wanted.filter(|&c| c < own).sorted().dedup().collect_vec();
        let first_name = vec![0; BATCH_ROWS];
        let mut cursor = Cursor {
            file: &*self.file,
            used: &used,
            next_group: 0,
            readers: vec![],
            rows_left: 0,
            next_line: 1,
        };
        let fetch = |part: &mut Portion| {
            // The library panics on some damaged pages.
            let read = panic::catch_unwind(AssertUnwindSafe(|| cursor.read(part)));
            read.unwrap_or_else(|_| Err(damaged("a page is invalid")))
        };
        let prepare = |part: &mut Portion| {
            let column = |c: usize| match c.checked_sub(own) {
                None => part.cells[used.partition_point(|&other| other < c)].view(),
                Some(constant) => Column::Categories {
                    codes: &first_name[..part.rows],
                    names: std::slice::from_ref(&self.constants[constant].1),
                },
            };
            memory::fill(
                &mut part.batch,
                selected,
                column,
                0..part.rows,
                part.first_line,
            )
        };
        relay::in_order(fetch, prepare, |part, filled| {
            filled.and_then(|()| consume(&part.batch))
        })
    }
}

/// Some rows: the cells of each column in use, and then their batch.
#[derive(Default)]
struct Portion {
    cells: Vec<Cells>,
    rows: usize,
    first_line: usize,
    batch: Batch,
}

/// How far a file has been decoded.
struct Cursor<'a> {
    file: &'a dyn FileReader,
    used: &'a [usize],
    next_group: usize,
    /// Of the present group of rows: a reader for each column in use, and the rows that they have left.
    readers: Vec<ColumnReader>,
    rows_left: usize,
    next_line: usize,
}

impl Cursor<'_> {
    /// Decodes the next rows into `part`, and says whether there were any.
    fn read(&mut self, part: &mut Portion) -> Result<bool, Cause> {
        while self.rows_left == 0 {
            if self.next_group == self.file.num_row_groups() {
                return Ok(false);
            }
            let group = self.file.get_row_group(self.next_group).map_err(damaged)?;
            let readers = self.used.iter().map(|&c| group.get_column_reader(c));
            self.readers = readers.collect::<Result<_, _>>().map_err(damaged)?;
            self.rows_left = usize::try_from(group.metadata().num_rows()).map_err(damaged)?;
            self.next_group += 1;
        }
        part.rows = self.rows_left.min(BATCH_ROWS);
        part.first_line = self.next_line;
        part.cells.clear();
        let schema = self.file.metadata().file_metadata().schema_descr();
        for (&column, reader) in self.used.iter().zip(&mut self.readers) {
            let cells = Cells::read(reader, &schema.column(column), part.rows);
            part.cells.push(cells.map_err(damaged)?);
        }
        self.rows_left -= part.rows;
        self.next_line += part.rows;
        Ok(true)
    }
}

/// Where a column's values go among its rows, if it has missing values or lists.
#[derive(Default)]
struct Nesting {
    definition: Vec<i16>,
    repetition: Vec<i16>,
}

impl Nesting {
    /// The values that are present in the next rows.
    fn read<T: DataType>(
        &mut self,
        reader: &mut ColumnReaderImpl<T>,
        rows: usize,
    ) -> Result<Vec<T::T>, ParquetError> {
        let mut values = Vec::with_capacity(rows);
        let (read, ..) = reader.read_records(
            rows,
            Some(&mut self.definition),
            Some(&mut self.repetition),
            &mut values,
        )?;
        if read < rows {
            return Err(ParquetError::EOF("a column has too few rows".into()));
        }
        Ok(values)
    }

    /// A value for each row of a column without lists, with `gap` where it is missing.
    fn with_gaps<T: Copy>(
        &self,
        values: impl IntoIterator<Item = T>,
        defined: i16,
        gap: T,
    ) -> Vec<T> {
        let mut values = values.into_iter();
        let cell = |&level: &i16| (level == defined).then(|| values.next())?;
        let cells = self.definition.iter().map(cell);
        cells.map(|cell| cell.unwrap_or(gap)).collect()
    }
}

impl Cells {
    /// Texts that may repeat. `text` spells one.
    fn categories(
        values: &[impl AsBytes],
        text: impl Fn(&[u8]) -> Option<String>,
    ) -> Result<Self, ParquetError> {
        let mut memo = Memo::new();
        let mut codes = Vec::with_capacity(values.len());
        let mut names = vec![];
        for bytes in values.iter().map(AsBytes::as_bytes) {
            let code = memo.get(bytes, || {
                names.push(text(bytes)?);
                Some(names.len() as i64 - 1)
            });
            codes.push(code.ok_or_else(|| ParquetError::General("a text is not UTF-8".into()))?);
        }
        Ok(Self::Categories { codes, names })
    }

    fn read(
        reader: &mut ColumnReader,
        column: &ColumnDescriptor,
        rows: usize,
    ) -> Result<Self, ParquetError> {
        let mut levels = Nesting::default();
        let is = |converted| column.converted_type() == converted;
        let decimal = |units: i128| match column.type_scale() {
            scale @ 1.. => format!("{units}e-{scale}"),
            _ => units.to_string(),
        };
        let whole = |values: Vec<i64>| {
            if is(ConvertedType::DECIMAL) {
                Self::Text(values.into_iter().map(|x| decimal(x.into())).collect())
            } else if is(ConvertedType::UINT_64) && values.iter().any(|&x| x < 0) {
                Self::Text(values.into_iter().map(|x| (x as u64).to_string()).collect())
            } else {
                Self::Integers(values)
            }
        };
        let text = |bytes: &[u8]| match bytes {
            [first, ..] if is(ConvertedType::DECIMAL) && bytes.len() <= 16 => {
                let sign = -i128::from(first >> 7);
                Some(decimal(
                    bytes
                        .iter()
                        .fold(sign, |n, &byte| n << 8 | i128::from(byte)),
                ))
            }
            _ => str::from_utf8(bytes).ok().map(String::from),
        };
        let present = match reader {
            ColumnReader::BoolColumnReader(r) => Self::Booleans(levels.read(r, rows)?),
            ColumnReader::Int64ColumnReader(r) => whole(levels.read(r, rows)?),
            ColumnReader::Int32ColumnReader(r) => {
                let unsigned = is(ConvertedType::UINT_32);
                let widen = |x: i32| {
                    if unsigned {
                        i64::from(x as u32)
                    } else {
                        i64::from(x)
                    }
                };
                whole(levels.read(r, rows)?.into_iter().map(widen).collect())
            }
            ColumnReader::Int96ColumnReader(r) => {
                Self::Integers(levels.read(r, rows)?.iter().map(Int96::to_nanos).collect())
            }
            ColumnReader::DoubleColumnReader(r) => Self::Floats(levels.read(r, rows)?),
            ColumnReader::FloatColumnReader(r) => {
                Self::Floats(levels.read(r, rows)?.into_iter().map(f64::from).collect())
            }
            ColumnReader::ByteArrayColumnReader(r) => {
                Self::categories(&levels.read(r, rows)?, text)?
            }
            ColumnReader::FixedLenByteArrayColumnReader(r) if is(ConvertedType::DECIMAL) => {
                Self::categories(&levels.read(r, rows)?, text)?
            }
            ColumnReader::FixedLenByteArrayColumnReader(_) => {
                let reason = format!(
                    "the type of `{}`: save it as text or as 64-bit numbers",
                    column.name()
                );
                return Err(ParquetError::NYI(reason));
            }
        };
        if present.view().len() == rows && levels.definition.len() <= rows {
            return Ok(present);
        }
        let defined = column.max_def_level();
        let is_exact_as_float = |x: &i64| x.unsigned_abs() < 1 << f64::MANTISSA_DIGITS;
        Ok(match present {
            _ if levels.definition.len() > rows => present.spread(&levels, defined),
            Self::Floats(values) => Self::Floats(levels.with_gaps(values, defined, f64::NAN)),
            Self::Integers(values) if values.iter().all(is_exact_as_float) => {
                let values = values.into_iter().map(|x| x as f64);
                Self::Floats(levels.with_gaps(values, defined, f64::NAN))
            }
            Self::Categories { codes, names } => Self::Categories {
                codes: levels.with_gaps(codes, defined, -1),
                names,
            },
            _ => present.spread(&levels, defined),
        })
    }

    /// A text for each row: empty for a missing value, and a tuple for a list of several.
    fn spread(&self, levels: &Nesting, defined: i16) -> Self {
        let mut rows: Vec<Vec<_>> = vec![];
        let mut next = 0;
        for (index, &level) in levels.definition.iter().enumerate() {
            if levels
                .repetition
                .get(index)
                .is_none_or(|&repeated| repeated == 0)
            {
                rows.push(vec![]);
            }
            if let Some(row) = rows.last_mut() {
                row.push(if level == defined {
                    cells::part(self.view(), next)
                } else {
                    "".into()
                });
            }
            next += usize::from(level == defined);
        }
        let join = |parts: Vec<std::borrow::Cow<'_, str>>| match &parts[..] {
            [one] => one.to_string(),
            _ => {
                let mut id = String::new();
                cells::write_tuple(&mut id, parts.iter());
                id
            }
        };
        Self::Text(rows.into_iter().map(join).collect())
    }
}
