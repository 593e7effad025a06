//! Batches from CSV text.
//!
//! CSV is split by the crate's own code, which finds the separators of 64 bytes at once. Reading a log of four
//! million rows and seven columns takes it 0.069 s of CPU time, against 0.114 s for `simd-csv` merely to split it,
//! and 0.128 s with each number parsed by `fast-float2` (AMD EPYC, one thread, best of 5 runs). That is because ids
//! of up to 8 digits and decimals of up to 18 are converted eight cells at a time, each decimal to the nearest
//! double. A chunk of 128 KiB is read row by row, which is a few times slower, if it has a blank line, lines of
//! unequal numbers of cells, or a line break or a quotation mark inside a quoted cell.

mod chunks;
mod dialect;
mod grid;
mod records;

use std::{borrow::Cow, sync::Arc};

pub(crate) use records::line_breaks;

use super::{Batch, Consumer, Header, Kind, Selected, batch::Values, codes, header::Search};
use crate::{
    error::{Cause, Failure},
    number::Notation,
    text::Text,
};
use chunks::Extent;
use dialect::Dialect;
use grid::Grid;
use records::{Records, Syntax};

/// The rows of a CSV table.
pub(super) struct CsvBody<'a> {
    /// Those that have been read already.
    start: Vec<u8>,
    first_line: usize,
    rest: Text<'a>,
    syntax: Syntax,
    columns: usize,
}

/// How well the best header of a text fits, or 0 if there is none.
#[cfg(feature = "xlsx")]
pub(super) fn header_score(text: &[u8], search: Search<'_>) -> usize {
    Dialect::guess(text, search).map_or(0, |dialect| dialect.score)
}

impl<'a> CsvBody<'a> {
    pub fn open(
        top: Vec<u8>,
        rest: Text<'a>,
        search: Search<'_>,
    ) -> Result<(Header, Self), Failure> {
        let dialect = Dialect::guess(&top, search)?;
        let body = Self {
            start: dialect.body.to_vec(),
            first_line: dialect.body_line,
            rest,
            syntax: dialect.syntax,
            columns: dialect.headings.len(),
        };
        Ok((
            Header::new(dialect.headings, Some(dialect.header_line), search)?,
            body,
        ))
    }

    /// Rows mostly grow longer with their ids, so this is seldom too few.
    pub fn expected_rows(&self) -> usize {
        let sample = &self.start[..self.start.len().min(1 << 14)];
        (1.1 * self.rest.file_length as f64 * line_breaks(sample) as f64 / sample.len() as f64)
            as usize
    }

    pub fn scan(self, selected: &Arc<[Selected]>, consume: Consumer<'_>) -> Result<(), Failure> {
        let parser = ChunkParser {
            selected,
            syntax: self.syntax,
            notation: dialect::notation(&self.start, self.syntax, selected),
            columns: self.columns,
        };
        chunks::for_each(
            self.start,
            self.first_line,
            self.rest,
            |text, (batch, grid): &mut (Batch, Grid)| parser.parse(text, batch, grid),
            |(batch, _), first_line| {
                batch.first_line = first_line;
                consume(batch)
            },
        )
    }
}

/// Turns a chunk of text into a batch.
struct ChunkParser<'a> {
    selected: &'a Arc<[Selected]>,
    syntax: Syntax,
    notation: Notation,
    columns: usize,
}

impl ChunkParser<'_> {
    fn parse(&self, text: &[u8], batch: &mut Batch, grid: &mut Grid) -> Result<Extent, Failure> {
        batch.prepare(self.selected);
        let mut fields = self.selected.iter().zip(&mut batch.values);
        if grid.split(text, self.syntax, self.columns)
            && fields.all(|(field, values)| grid.read(text, field, self.notation, values).is_some())
        {
            batch.rows = grid.lines;
            batch.lines.note(0, 0);
            return Ok(Extent {
                lines: grid.lines,
                open_bytes: 0,
            });
        }
        batch.values.iter_mut().for_each(Values::clear);
        let mut row = Records::new(text, self.syntax, 0);
        while row.advance() {
            self.check_shape(&row)?;
            batch.lines.note(batch.rows, row.line());
            batch.rows += 1;
            for (field, values) in self.selected.iter().zip(&mut batch.values) {
                self.push(&row, field, values)
                    .map_err(|cause| row.fail(cause))?;
            }
        }
        let (open, lines) = row.rest();
        Ok(Extent {
            lines,
            open_bytes: open.len(),
        })
    }

    #[inline]
    fn push(&self, row: &Records<'_>, field: &Selected, values: &mut Values) -> Result<(), Cause> {
        let text = |&column: &usize| -> Result<Cow<'_, str>, Cause> {
            let refuse = || {
                field.refuse(
                    row.field(column),
                    "is not UTF-8: save the file as CSV UTF-8",
                )
            };
            row.text(column).ok_or_else(refuse)
        };
        let cell = row.field(field.columns[0]);
        if field.kind != Kind::Id {
            return values
                .push(field.kind, cell, self.notation)
                .map_err(|problem| field.refuse(cell, problem));
        }
        if field.columns.len() > 1 {
            let parts: Result<Vec<_>, _> = field.columns.iter().map(text).collect();
            let code = values.ids.tuple_code(&parts?);
            values.ids.codes.push(code);
        } else if let Some(code) = codes::plain(cell) {
            values.ids.codes.push(code);
        } else {
            values.ids.push(&text(&field.columns[0])?);
        }
        Ok(())
    }

    #[inline]
    fn check_shape(&self, row: &Records<'_>) -> Result<(), Failure> {
        let columns = self.columns;
        if row.line_count() > 1 && self.swallows_a_row(row) {
            return Err(row.fail(Cause::SwallowedRow {
                lines: row.line_count(),
            }));
        }
        match (columns..row.field_count()).rfind(|&index| !row.field(index).is_empty()) {
            Some(last) => Err(row.fail(Cause::ExtraField {
                fields: last + 1,
                columns,
            })),
            None => Ok(()),
        }
    }

    /// Whether two lines of one record would each be a row, but for the quotation marks that join
    /// them. Ditto marks and inch marks do that.
    #[cold]
    fn swallows_a_row(&self, row: &Records<'_>) -> bool {
        let is_row = |line: &&[u8]| {
            let cells: Vec<_> = line.split(|&byte| byte == self.syntax.delimiter).collect();
            let holds = |field: &Selected| {
                cells.get(field.columns[0]).is_some_and(|&cell| {
                    let is_number = || self.notation.parse(records::content(cell)).is_ok();
                    matches!(field.kind, Kind::Id | Kind::Flag | Kind::Time)
                        || cell == b"\""
                        || is_number()
                })
            };
            let has_separators = cells.len() > 1 || self.columns == 1;
            has_separators && self.selected.iter().all(holds)
        };
        row.whole()
            .split(|byte| matches!(byte, b'\n' | b'\r'))
            .filter(is_row)
            .count()
            > 1
    }
}
