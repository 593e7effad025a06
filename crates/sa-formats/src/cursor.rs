//! The cells of a table's rows, as ids, numbers and truth values.

use std::borrow::Cow;

use crate::{
    error::{Cause, Failure},
    number,
    records::Records,
    sheet::Sheet,
};

/// A position among a sheet's rows. Columns are given by their place in the header.
pub(crate) struct Cursor<'a> {
    sheet: &'a Sheet<'a>,
    records: Records<'a>,
    /// Whether the records run to the end of the file.
    whole: bool,
}

impl<'a> Cursor<'a> {
    pub fn new(sheet: &'a Sheet<'a>, records: Records<'a>, whole: bool) -> Self {
        Self {
            sheet,
            records,
            whole,
        }
    }

    /// Moves to the next row, if there is one.
    #[inline]
    pub fn advance(&mut self) -> Result<bool, Failure> {
        if !self.records.advance() {
            return match self.rest() {
                ([_, ..], line) if self.whole => Err(Failure::on_line(line, Cause::UnclosedQuote)),
                _ => Ok(false),
            };
        }
        let (columns, fields) = (self.sheet.header.len(), self.records.field_count());
        match (columns..fields).rfind(|&index| !self.cell(index).is_empty()) {
            Some(last) => Err(self.fail(Cause::ExtraField {
                fields: last + 1,
                columns,
            })),
            None => Ok(true),
        }
    }

    /// A cell as it is written, without space around it.
    #[inline]
    pub fn cell(&self, column: usize) -> &[u8] {
        self.records.field(column)
    }

    /// A cell that holds an id.
    pub fn id(&self, column: usize) -> Result<Cow<'a, str>, Failure> {
        let id = self.records.text(column).filter(|id| !id.is_empty());
        id.ok_or_else(|| self.refuse(column, "is not UTF-8: save the file as CSV UTF-8"))
    }

    /// A cell that holds a finite number.
    #[inline]
    pub fn number(&self, column: usize) -> Result<f64, Failure> {
        match self.sheet.notation.parse(self.cell(column)) {
            Ok(value) if value.is_finite() => Ok(value),
            Ok(_) => Err(self.refuse(column, "is not a finite number")),
            Err(problem) => Err(self.refuse(column, problem)),
        }
    }

    /// A cell that holds a number that is not negative.
    pub fn probability(&self, column: usize) -> Result<f64, Failure> {
        let value = self.number(column)?;
        if value < 0.0 {
            Err(self.refuse(column, "is negative"))
        } else {
            Ok(value)
        }
    }

    /// A cell that holds true or false.
    pub fn flag(&self, column: usize) -> Result<bool, Failure> {
        number::flag(self.cell(column)).map_err(|problem| self.refuse(column, problem))
    }

    /// The line on which this row starts.
    pub fn line(&self) -> usize {
        self.records.line()
    }

    /// The text after this row, and the line on which it starts.
    pub fn rest(&self) -> (&'a [u8], usize) {
        self.records.rest()
    }

    /// A failure on this row's line.
    pub fn fail(&self, cause: impl Into<Cause>) -> Failure {
        self.records.fail(cause)
    }

    #[cold]
    fn refuse(&self, index: usize, problem: &'static str) -> Failure {
        let column = self.sheet.header[index].clone();
        self.fail(match self.cell(index) {
            [] => Cause::MissingValue { column },
            text => Cause::BadValue {
                column,
                text: String::from_utf8_lossy(text).into(),
                problem,
            },
        })
    }
}
