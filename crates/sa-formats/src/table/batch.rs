//! Some consecutive rows of a table, by column.

use std::{borrow::Cow, sync::Arc};

use super::codes::{IdColumn, MISSING};
use crate::{
    dates,
    error::{Cause, Failure},
    key,
    number::{self, Notation},
};

/// What a column holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Kind {
    /// Names or numbers that identify something. A cell may be empty.
    Id,
    /// Finite numbers.
    Number,
    /// Numbers that may be infinite.
    Unbounded,
    /// Numbers that may be infinite or missing. A missing one comes as NaN.
    Optional,
    /// Finite numbers, or dates and times, which come as seconds.
    Time,
    /// Truth values. An empty cell is false, unless the column also spells out false.
    Flag,
}

/// A column that has been asked for. It is the key to its values in every [`Batch`] of its table.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Field(pub(crate) usize);

/// Where a [`Field`] is read from. Only an id has more than one column.
#[derive(Clone, Debug)]
pub(crate) struct Selected {
    pub kind: Kind,
    pub columns: Vec<usize>,
    pub heading: String,
}

impl Selected {
    #[cold]
    pub fn refuse(&self, cell: &[u8], problem: &'static str) -> Cause {
        let column = self.heading.clone();
        match cell {
            [] => Cause::MissingValue { column },
            _ => Cause::BadValue {
                column,
                text: String::from_utf8_lossy(cell).into(),
                problem: key::why_unread(cell).unwrap_or(problem),
            },
        }
    }
}

/// The values of one field. Only the part for its kind is in use.
#[derive(Clone, Debug, Default)]
pub(super) struct Values {
    pub ids: IdColumn,
    pub numbers: Vec<f64>,
    pub flags: Vec<bool>,
    /// The rows whose flag is an empty cell.
    pub empty_flags: Vec<usize>,
    /// The rows whose date ends with its year, each with its value if the month comes first.
    pub month_first: Vec<(usize, f64)>,
}

impl Values {
    pub fn clear(&mut self) {
        self.ids.clear();
        self.numbers.clear();
        self.flags.clear();
        self.empty_flags.clear();
        self.month_first.clear();
    }

    /// Adds a cell of any kind but an id, or says what is wrong with it.
    #[inline]
    pub fn push(
        &mut self,
        kind: Kind,
        cell: &[u8],
        notation: Notation,
    ) -> Result<(), &'static str> {
        if kind == Kind::Flag {
            if cell.is_empty() {
                self.empty_flags.push(self.flags.len());
            }
            self.flags.push(number::flag(cell)?);
            return Ok(());
        }
        let number = match kind.number(cell, notation) {
            Err(problem) if kind == Kind::Time => {
                let [day_first, month_first] = dates::readings(cell).ok_or(problem)?;
                self.month_first.push((self.numbers.len(), month_first));
                day_first
            }
            number => number?,
        };
        self.numbers.push(number);
        Ok(())
    }
}

impl Kind {
    /// The value of a cell of this kind, which is no id and no flag, or what is wrong with it.
    #[inline]
    pub(super) fn number(self, cell: &[u8], notation: Notation) -> Result<f64, &'static str> {
        let value = match self {
            // No cell is both a date and a number.
            Self::Time => dates::instant(cell).or_else(|fault| notation.parse(cell).or(Err(fault))),
            Self::Optional => notation.parse(cell).or_else(|fault| {
                let is_missing = str::from_utf8(cell).is_ok_and(key::may_be_missing);
                is_missing.then_some(f64::NAN).ok_or(fault)
            }),
            _ => notation.parse(cell),
        }?;
        if !self.admits(value) {
            return Err("is not a finite number");
        }
        Ok(value)
    }

    #[inline]
    pub(super) fn admits(self, value: f64) -> bool {
        match self {
            Self::Optional => true,
            Self::Unbounded => !value.is_nan(),
            _ => value.is_finite(),
        }
    }
}

/// Some consecutive rows of a table.
///
/// Its methods panic on a row that is out of range, and on a [`Field`] of another table or kind.
#[derive(Clone, Debug, Default)]
pub struct Batch {
    pub(super) selected: Arc<[Selected]>,
    pub(super) values: Vec<Values>,
    pub(super) rows: usize,
    /// Counted from `first_line`.
    pub(crate) lines: Lines,
    pub(crate) first_line: usize,
}

impl Batch {
    /// Makes room for the fields, and forgets the lines. The values are left to be written over.
    pub(super) fn prepare(&mut self, selected: &Arc<[Selected]>) {
        self.selected = selected.clone();
        self.values.resize_with(selected.len(), Values::default);
        for values in &mut self.values {
            values.empty_flags.clear();
            values.month_first.clear();
        }
        self.lines.jumps.clear();
        self.rows = 0;
    }

    /// The number of rows.
    pub fn len(&self) -> usize {
        self.rows
    }

    /// Whether there are no rows.
    pub fn is_empty(&self) -> bool {
        self.rows == 0
    }

    /// The line on which a row starts or, in a format without lines, its number. Both count from 1.
    pub fn line(&self, row: usize) -> usize {
        self.first_line + self.lines.of(row)
    }

    /// The values of a field of numbers or times.
    pub fn numbers(&self, field: Field) -> &[f64] {
        &self.values[field.0].numbers[..self.rows]
    }

    /// The values of a field of truth values.
    pub fn flags(&self, field: Field) -> &[bool] {
        &self.values[field.0].flags[..self.rows]
    }

    /// An id as it is written, unless its cell is empty.
    pub fn id(&self, field: Field, row: usize) -> Option<Cow<'_, str>> {
        let ids = self.ids(field);
        (ids.codes[row] != MISSING).then(|| ids.spell(ids.codes[row]))
    }

    pub(crate) fn ids(&self, field: Field) -> &IdColumn {
        &self.values[field.0].ids
    }

    /// An id that must be there.
    pub(crate) fn required_id(&self, field: Field, row: usize) -> Result<Cow<'_, str>, Failure> {
        self.id(field, row).ok_or_else(|| self.missing(field, row))
    }

    /// A number that must be there, and be finite.
    pub(crate) fn required_number(&self, field: Field, row: usize) -> Result<f64, Failure> {
        match self.numbers(field)[row] {
            value if value.is_finite() => Ok(value),
            value if value.is_nan() => Err(self.missing(field, row)),
            _ => Err(self.refuse_number(field, row, "is not a finite number")),
        }
    }

    /// A number that must be there, and not be negative.
    pub(crate) fn probability(&self, field: Field, row: usize) -> Result<f64, Failure> {
        match self.required_number(field, row)? {
            value if value < 0.0 => Err(self.refuse_number(field, row, "is negative")),
            value => Ok(value),
        }
    }

    pub(crate) fn refuse_number(&self, field: Field, row: usize, problem: &'static str) -> Failure {
        let text = self.numbers(field)[row].to_string();
        self.fail(row, self.selected[field.0].refuse(text.as_bytes(), problem))
    }

    pub(crate) fn missing(&self, field: Field, row: usize) -> Failure {
        let column = self.selected[field.0].heading.clone();
        self.fail(row, Cause::MissingValue { column })
    }

    /// A failure on a row's line.
    #[cold]
    pub(crate) fn fail(&self, row: usize, cause: impl Into<Cause>) -> Failure {
        Failure::on_line(self.line(row), cause)
    }
}

/// The line of each row. Only rows that are not on the line after the previous row are stored.
#[derive(Clone, Debug, Default)]
pub(crate) struct Lines {
    /// Each row with its line.
    pub jumps: Vec<(usize, usize)>,
}

impl Lines {
    #[inline]
    pub fn note(&mut self, row: usize, line: usize) {
        if self
            .jumps
            .last()
            .is_none_or(|&(first, its_line)| its_line + (row - first) != line)
        {
            self.jumps.push((row, line));
        }
    }

    #[inline]
    pub fn of(&self, row: usize) -> usize {
        let (first, line) = self.jumps[self.jumps.partition_point(|&(first, _)| first <= row) - 1];
        line + (row - first)
    }
}
