//! Named columns, for a CSV file or a data frame.

use std::{borrow::Cow, fmt::Write, io};

use rayon::prelude::*;

/// So many rows are written on one thread.
const BLOCK_ROWS: usize = 1 << 14;

/// Named columns of one length.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Table {
    /// Each column's heading and cells.
    pub columns: Vec<(String, Column)>,
}

/// The cells of a column. `None` is an empty cell.
#[derive(Clone, Debug, PartialEq)]
pub enum Column {
    /// Names and other text.
    Text(Vec<Option<String>>),
    /// Real numbers.
    Number(Vec<Option<f64>>),
    /// Whole numbers.
    Count(Vec<u64>),
    /// Whole numbers that some rows lack.
    OptionalCount(Vec<Option<u64>>),
    /// True or false.
    Flag(Vec<bool>),
}

/// Text as a CSV cell that a spreadsheet will not take for a formula.
pub fn as_cell(text: &str) -> Cow<'_, str> {
    let is_formula = text.trim_start().starts_with(['=', '+', '-', '@'])
        && !text.parse().is_ok_and(f64::is_finite);
    if is_formula {
        format!("'{text}").into()
    } else {
        text.into()
    }
}

impl Column {
    /// A column with a text in every row.
    pub fn texts(cells: impl IntoIterator<Item: Into<String>>) -> Self {
        Self::Text(cells.into_iter().map(|cell| Some(cell.into())).collect())
    }

    fn len(&self) -> usize {
        match self {
            Self::Text(cells) => cells.len(),
            Self::Number(cells) => cells.len(),
            Self::Count(cells) => cells.len(),
            Self::OptionalCount(cells) => cells.len(),
            Self::Flag(cells) => cells.len(),
        }
    }

    fn write_cell(&self, row: usize, cell: &mut String) -> Option<()> {
        match self {
            Self::Text(cells) => cell.write_str(&as_cell(cells.get(row)?.as_ref()?)),
            Self::Number(cells) => write!(cell, "{:?}", (*cells.get(row)?)?),
            Self::Count(cells) => write!(cell, "{}", cells.get(row)?),
            Self::OptionalCount(cells) => write!(cell, "{}", (*cells.get(row)?)?),
            Self::Flag(cells) => write!(cell, "{}", cells.get(row)?),
        }
        .ok()
    }
}

impl Table {
    /// The same table with one more column.
    #[must_use]
    pub fn with(mut self, heading: &str, column: Column) -> Self {
        self.columns.push((heading.into(), column));
        self
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        let lengths = self.columns.iter().map(|(_, column)| column.len());
        lengths.max().unwrap_or(0)
    }

    /// The table as CSV, with every digit of its numbers.
    ///
    /// # Errors
    ///
    /// If the CSV writer fails.
    pub fn to_csv(&self) -> io::Result<Vec<u8>> {
        let mut header = csv::Writer::from_writer(Vec::new());
        header.write_record(self.columns.iter().map(|(heading, _)| heading))?;
        let bytes = |csv: csv::Writer<_>| csv.into_inner().map_err(csv::IntoInnerError::into_error);
        let block = |first: usize| {
            let mut csv = csv::Writer::from_writer(Vec::new());
            let mut cell = String::new();
            for row in first..self.rows().min(first + BLOCK_ROWS) {
                for (_, column) in &self.columns {
                    cell.clear();
                    column.write_cell(row, &mut cell);
                    csv.write_field(&cell)?;
                }
                csv.write_record(None::<&[u8]>)?;
            }
            bytes(csv)
        };
        let firsts = (0..self.rows()).into_par_iter().step_by(BLOCK_ROWS);
        let mut blocks = firsts.map(block).collect::<io::Result<Vec<_>>>()?;
        blocks.insert(0, bytes(header)?);
        Ok(blocks.concat())
    }
}
