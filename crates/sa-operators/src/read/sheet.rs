//! A CSV table: its separator, its header, and the cells of its rows.

use std::ops::Range;

use super::{
    columns::Column,
    error::{Cause, Failure},
    number::{self, Notation},
    records::{Records, next_line},
};

/// In order of preference, when several split the header equally well.
const DELIMITERS: &[u8] = b",;\t| ";
/// How many rows may come before the header.
const TITLE_ROWS: usize = 100;
/// How many rows are searched for the decimal mark.
const SAMPLE_ROWS: usize = 1000;

/// A table whose header has been found.
pub(super) struct Sheet<'a> {
    pub text: &'a [u8],
    /// The headings, up to the last that is not empty.
    pub header: Vec<String>,
    /// Where the header's line starts.
    header_start: usize,
    /// Where the rows start.
    pub body: usize,
    delimiter: u8,
    notation: Notation,
}

impl<'a> Sheet<'a> {
    /// Takes as the header the first row, under any separator, that names most of `required`.
    pub fn new(text: &'a [u8], required: &[&Column]) -> Result<Self, Failure> {
        let (delimiters, top) = match text {
            [b's' | b'S', b'e' | b'E', b'p' | b'P', b'=', delimiter, ..] => {
                (std::slice::from_ref(delimiter), next_line(text, 0))
            }
            _ => (DELIMITERS, 0),
        };
        let mut best = (0, None);
        let mut header_start = top;
        // Line by line, so that a stray quotation mark in a title cannot swallow the header.
        for _ in 0..=TITLE_ROWS {
            for &delimiter in delimiters {
                let Some((header, body)) = headings(text, delimiter, header_start) else {
                    continue;
                };
                let named = required.iter().filter(|c| !c.matches(&header).is_empty()).count();
                // Any title splits at spaces, and may well hold the word "state".
                let score = 2 * named - usize::from(named > 0 && delimiter == b' ');
                if score > best.0 {
                    let notation = Notation::new(delimiter);
                    best = (
                        score,
                        Some(Self { text, header, header_start, body, delimiter, notation }),
                    );
                }
            }
            header_start = next_line(text, header_start);
            if best.0 == 2 * required.len() {
                break;
            }
        }
        let names: Vec<_> = required.iter().map(|column| column.name).collect();
        let mut sheet = best.1.ok_or_else(|| Cause::NoHeader { expected: names.join(", ") })?;
        sheet.align_header();
        Ok(sheet)
    }

    /// R's `write.table` gives row names no heading, and NumPy's `savetxt` puts `#` before the first.
    fn align_header(&mut self) {
        if self.delimiter == b' ' && self.header[0] == "#" {
            self.header.remove(0);
        }
        let columns = self.header.len();
        let mut records = Records::new(self.text, self.delimiter, self.body);
        let mut row_names = vec![];
        while row_names.len() < SAMPLE_ROWS && matches!(records.advance(self.text.len()), Ok(true))
        {
            // Between commas, one field more could also be a decimal comma.
            let marked = records.starts_quoted() || self.delimiter != b',';
            if !marked || records.field(columns).is_empty() {
                return;
            }
            row_names.push(records.field(0).to_vec());
        }
        row_names.sort_unstable();
        if row_names.len() > 1 && row_names.windows(2).all(|pair| pair[0] != pair[1]) {
            self.header.insert(0, String::new());
        }
    }

    /// The position of a column that may be absent.
    pub fn optional(&self, column: &Column) -> Result<Option<usize>, Failure> {
        match column.matches(&self.header)[..] {
            [first, second, ..] => Err(self.fail(Cause::RepeatedColumn {
                column: column.name,
                first: self.header[first].clone(),
                second: self.header[second].clone(),
            })),
            ref found => Ok(found.first().copied()),
        }
    }

    /// The position of a column that must be there.
    pub fn required(&self, column: &Column) -> Result<usize, Failure> {
        let missing = || Cause::MissingColumn { column: column.name, found: self.header.clone() };
        self.optional(column)?.ok_or_else(|| self.fail(missing()))
    }

    /// Learns the decimal mark from the first cells of the columns that hold numbers.
    pub fn expect_numbers(&mut self, columns: &[usize]) {
        let mut records = Records::new(self.text, self.delimiter, self.body);
        for _ in 0..SAMPLE_ROWS {
            if matches!(records.advance(self.text.len()), Ok(true)) {
                columns.iter().for_each(|&column| self.notation.observe(records.field(column)));
            }
        }
    }

    /// All the rows.
    pub fn rows(&self) -> Cursor<'_> {
        self.rows_in(self.body..self.text.len())
    }

    /// The rows that start in a range of bytes. The last may run past it.
    pub fn rows_in(&self, range: Range<usize>) -> Cursor<'_> {
        let records = Records::new(self.text, self.delimiter, range.start);
        Cursor { sheet: self, records, stop: range.end }
    }

    /// A failure on the header's line.
    pub fn fail(&self, cause: Cause) -> Failure {
        Failure::at(self.text, self.header_start, cause)
    }
}

/// The fields of the record that starts at `start`, and where the next starts.
fn headings(text: &[u8], delimiter: u8, start: usize) -> Option<(Vec<String>, usize)> {
    const LONGEST: usize = 1 << 20;
    let near = &text[..text.len().min(start + LONGEST)];
    let mut records = Records::new(near, delimiter, start);
    records.advance(near.len().min(start + 1)).ok().filter(|&found| found)?;
    let last = (0..records.field_count()).rfind(|&index| !records.field(index).is_empty())?;
    let header = (0..=last).map(|index| String::from_utf8_lossy(records.field(index)).into());
    Some((header.collect(), records.position()))
}

/// A position among a sheet's rows. Columns are given by their place in the header.
pub(super) struct Cursor<'a> {
    sheet: &'a Sheet<'a>,
    records: Records<'a>,
    stop: usize,
}

impl Cursor<'_> {
    /// Moves to the next row, if there is one.
    #[inline]
    pub fn advance(&mut self) -> Result<bool, Failure> {
        if !self.records.advance(self.stop)? {
            return Ok(false);
        }
        let (columns, fields) = (self.sheet.header.len(), self.records.field_count());
        match (columns..fields).rfind(|&index| !self.cell(index).is_empty()) {
            Some(last) => Err(self.fail(Cause::ExtraField { fields: last + 1, columns })),
            None => Ok(true),
        }
    }

    /// A cell as it is written, without space around it.
    #[inline]
    pub fn cell(&self, column: usize) -> &[u8] {
        self.records.field(column)
    }

    /// A cell that holds an id.
    pub fn id(&self, column: usize) -> Result<&str, Failure> {
        let id = str::from_utf8(self.cell(column)).ok().filter(|id| !id.is_empty());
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
        if value < 0.0 { Err(self.refuse(column, "is negative")) } else { Ok(value) }
    }

    /// A cell that holds true or false.
    pub fn flag(&self, column: usize) -> Result<bool, Failure> {
        number::flag(self.cell(column)).map_err(|problem| self.refuse(column, problem))
    }

    /// Where this row starts.
    pub fn start(&self) -> usize {
        self.records.start()
    }

    /// Where the next row starts.
    pub fn position(&self) -> usize {
        self.records.position()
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
            text => Cause::BadValue { column, text: String::from_utf8_lossy(text).into(), problem },
        })
    }
}
