//! Batches from a Parquet file.

use std::{
    sync::{Arc, mpsc},
    thread,
};

use parquet::{
    basic::ConvertedType,
    column::reader::{ColumnReader, ColumnReaderImpl},
    data_type::{AsBytes, DataType},
    errors::ParquetError,
    file::reader::{FileReader, SerializedFileReader},
    schema::types::ColumnDescriptor,
};

use super::{
    Batch, Consumer, Selected,
    memory::{self, BATCH_ROWS},
};
use crate::{
    Column,
    error::{Cause, Failure},
    source::Stored,
};

/// How many batches may be decoded ahead of the one in use.
const AHEAD: usize = 4;

pub(super) struct ParquetBody(Box<dyn FileReader>);

fn damaged(reason: impl ToString) -> Cause {
    Cause::Damaged {
        format: "Parquet file",
        reason: reason.to_string(),
    }
}

impl ParquetBody {
    pub fn open(stored: Stored<'_>) -> Result<Self, Cause> {
        Ok(Self(match stored {
            Stored::File(file) => Box::new(SerializedFileReader::new(file).map_err(damaged)?),
            Stored::Memory(bytes) => {
                let bytes = bytes::Bytes::from(bytes.into_owned());
                Box::new(SerializedFileReader::new(bytes).map_err(damaged)?)
            }
        }))
    }

    /// A list has its own name, and a field of a structure has `structure.field`.
    pub fn headings(&self) -> Vec<String> {
        let columns = self
            .0
            .metadata()
            .file_metadata()
            .schema_descr()
            .columns()
            .iter();
        let heading = |column: &ColumnDescriptor| match column.path().parts() {
            [list, ..] if column.max_rep_level() > 0 => list.clone(),
            parts => parts.join("."),
        };
        columns.map(|column| heading(column)).collect()
    }

    pub fn rows(&self) -> usize {
        self.0
            .metadata()
            .file_metadata()
            .num_rows()
            .try_into()
            .unwrap_or(0)
    }

    /// One thread decodes while the caller's consumes.
    pub fn scan(self, selected: &Arc<[Selected]>, consume: Consumer<'_>) -> Result<(), Failure> {
        thread::scope(|scope| {
            let (sender, batches) = mpsc::sync_channel(AHEAD);
            let decode = move || self.decode(selected, |batch| sender.send(batch).is_ok());
            let decoder = thread::Builder::new().spawn_scoped(scope, decode)?;
            let mut wanted = Ok(true);
            for batch in batches {
                wanted = consume(&batch).map(|flow| flow.is_continue());
                if !matches!(wanted, Ok(true)) {
                    break;
                }
            }
            // The library panics on some damaged pages.
            let decoded = decoder
                .join()
                .unwrap_or_else(|_| Err(damaged("a page is invalid").into()));
            if wanted? { decoded } else { Ok(()) }
        })
    }

    /// Hands each batch to `send`, until that returns false.
    fn decode(
        &self,
        selected: &Arc<[Selected]>,
        send: impl Fn(Batch) -> bool,
    ) -> Result<(), Failure> {
        let schema = self.0.metadata().file_metadata().schema_descr();
        let mut used: Vec<usize> = selected
            .iter()
            .flat_map(|field| field.columns.clone())
            .collect();
        used.sort_unstable();
        used.dedup();
        let mut cells: Vec<_> = schema
            .columns()
            .iter()
            .map(|_| Cells::Text(vec![]))
            .collect();
        let mut first_line = 1;
        for group in 0..self.0.num_row_groups() {
            let group = self.0.get_row_group(group).map_err(damaged)?;
            let readers: Result<Vec<_>, _> =
                used.iter().map(|&c| group.get_column_reader(c)).collect();
            let mut readers = readers.map_err(damaged)?;
            let mut left = usize::try_from(group.metadata().num_rows()).map_err(damaged)?;
            while left > 0 {
                let rows = left.min(BATCH_ROWS);
                for (&column, reader) in used.iter().zip(&mut readers) {
                    cells[column] =
                        Cells::read(reader, &schema.column(column), rows).map_err(damaged)?;
                }
                let mut batch = Batch::default();
                memory::fill(
                    &mut batch,
                    selected,
                    |c| cells[c].view(),
                    0..rows,
                    first_line,
                )?;
                if !send(batch) {
                    return Ok(());
                }
                left -= rows;
                first_line += rows;
            }
        }
        Ok(())
    }
}

/// Some cells of one column.
enum Cells {
    Integers(Vec<i64>),
    Floats(Vec<f64>),
    Booleans(Vec<bool>),
    Text(Vec<String>),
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
}

impl Cells {
    fn view(&self) -> Column<'_> {
        match self {
            Self::Integers(cells) => Column::Integers(cells),
            Self::Floats(cells) => Column::Floats(cells),
            Self::Booleans(cells) => Column::Booleans(cells),
            Self::Text(cells) => Column::Text(cells),
        }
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
                Ok(decimal(
                    bytes
                        .iter()
                        .fold(sign, |n, &byte| n << 8 | i128::from(byte)),
                ))
            }
            _ => str::from_utf8(bytes).map(String::from),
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
            ColumnReader::Int96ColumnReader(r) => Self::Integers(
                levels
                    .read(r, rows)?
                    .iter()
                    .map(|time| time.to_nanos())
                    .collect(),
            ),
            ColumnReader::DoubleColumnReader(r) => Self::Floats(levels.read(r, rows)?),
            ColumnReader::FloatColumnReader(r) => {
                Self::Floats(levels.read(r, rows)?.into_iter().map(f64::from).collect())
            }
            ColumnReader::ByteArrayColumnReader(r) => Self::Text(
                levels
                    .read(r, rows)?
                    .iter()
                    .map(|x| text(x.as_bytes()))
                    .collect::<Result<_, _>>()?,
            ),
            ColumnReader::FixedLenByteArrayColumnReader(r) if is(ConvertedType::DECIMAL) => {
                Self::Text(
                    levels
                        .read(r, rows)?
                        .iter()
                        .map(|x| text(x.as_bytes()))
                        .collect::<Result<_, _>>()?,
                )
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
        Ok(present.spread(&levels, column.max_def_level()))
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
                    memory::text(self.view(), next)
                } else {
                    "".into()
                });
            }
            next += usize::from(level == defined);
        }
        let join = |parts: Vec<std::borrow::Cow<'_, str>>| match &parts[..] {
            [one] => one.to_string(),
            _ => format!("({})", parts.join(", ")),
        };
        Self::Text(rows.into_iter().map(join).collect())
    }
}
