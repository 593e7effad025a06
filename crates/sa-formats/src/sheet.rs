//! A CSV table: its separator, its header and its decimal mark.

use crate::{
    columns::Column,
    cursor::Cursor,
    error::{Cause, Failure},
    number::Notation,
    records::Records,
};

/// In order of preference, when several split the header equally well.
const DELIMITERS: &[u8] = b",;\t| ";
/// How many lines may come before the header.
const TITLE_LINES: usize = 100;
/// How many rows are searched for row names and for the decimal mark.
const SAMPLE_ROWS: usize = 1000;

/// A table whose header has been found.
pub(crate) struct Sheet<'a> {
    /// The headings, up to the last that is not empty.
    pub header: Vec<String>,
    header_line: usize,
    /// The text after the header, as far as it has been read.
    pub body: &'a [u8],
    pub body_line: usize,
    pub delimiter: u8,
    pub notation: Notation,
}

impl<'a> Sheet<'a> {
    /// Takes as the header the first row, under any separator, that names most of `required`.
    pub fn new(mut text: &'a [u8], required: &[&Column]) -> Result<Self, Failure> {
        let delimiters = match text {
            [b's' | b'S', b'e' | b'E', b'p' | b'P', b'=', delimiter, ..] => {
                std::slice::from_ref(delimiter)
            }
            _ => DELIMITERS,
        };
        // To name one column of five is more likely an accident than a header.
        let (mut best, mut best_score) = (None, 2 * (required.len() / 4));
        // Line by line, so that a stray quotation mark in a title cannot swallow the header.
        for line in 1..=TITLE_LINES + 1 {
            for sheet in delimiters
                .iter()
                .filter_map(|&delimiter| Self::headed(text, delimiter, line))
            {
                let named = required
                    .iter()
                    .filter(|c| !c.matches(&sheet.header).is_empty())
                    .count();
                // Any title splits at spaces, and may well hold the word "state".
                let score = (2 * named).saturating_sub(usize::from(sheet.delimiter == b' '));
                if score > best_score {
                    (best, best_score) = (Some(sheet), score);
                }
            }
            match text.iter().position(|byte| matches!(byte, b'\r' | b'\n')) {
                Some(end) if best_score < 2 * required.len() => {
                    text = text[end..]
                        .strip_prefix(b"\r\n")
                        .unwrap_or(&text[end + 1..]);
                }
                _ => break,
            }
        }
        let names: Vec<_> = required.iter().map(|column| column.name).collect();
        let mut sheet = best.ok_or_else(|| Cause::NoHeader {
            expected: names.join(", "),
        })?;
        sheet.align_header();
        Ok(sheet)
    }

    /// The table whose header is the first record of `text`, which starts on the given line.
    fn headed(text: &'a [u8], delimiter: u8, line: usize) -> Option<Self> {
        let mut records = Records::new(text, delimiter, line);
        records.advance().then_some(())?;
        let last = (0..records.field_count()).rfind(|&index| !records.field(index).is_empty())?;
        let header = (0..=last)
            .map(|i| String::from_utf8_lossy(records.field(i)).into())
            .collect();
        let ((body, body_line), notation) = (records.rest(), Notation::new(delimiter));
        Some(Self {
            header,
            header_line: records.line(),
            body,
            body_line,
            delimiter,
            notation,
        })
    }

    /// R's `write.table` gives row names no heading, and NumPy's `savetxt` puts `#` before the first.
    fn align_header(&mut self) {
        if self.delimiter == b' ' && self.header[0] == "#" {
            self.header.remove(0);
        }
        let columns = self.header.len();
        let mut records = self.records();
        let mut row_names = vec![];
        while row_names.len() < SAMPLE_ROWS && records.advance() {
            // Between commas, one field more could also be a decimal comma.
            let marked = records.is_quoted(0) || self.delimiter != b',';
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
        let missing = || Cause::MissingColumn {
            column: column.name,
            found: self.header.clone(),
        };
        self.optional(column)?.ok_or_else(|| self.fail(missing()))
    }

    /// Learns the decimal mark from the first cells of the columns that hold numbers.
    pub fn expect_numbers(&mut self, columns: &[usize]) {
        let mut records = self.records();
        for _ in 0..SAMPLE_ROWS {
            if records.advance() {
                columns
                    .iter()
                    .for_each(|&column| self.notation.observe(records.field(column)));
            }
        }
    }

    /// The rows of a table that was read whole.
    pub fn rows(&self) -> Cursor<'_> {
        Cursor::new(self, self.records(), true)
    }

    /// The rows of one chunk of the table, with lines counted from 0.
    pub fn rows_of<'b>(&'b self, chunk: &'b [u8]) -> Cursor<'b> {
        Cursor::new(self, Records::new(chunk, self.delimiter, 0), false)
    }

    fn records(&self) -> Records<'a> {
        Records::new(self.body, self.delimiter, self.body_line)
    }

    /// A failure on the header's line.
    pub fn fail(&self, cause: Cause) -> Failure {
        Failure::on_line(self.header_line, cause)
    }
}
