//! Splitting CSV text into records and fields, from any position.

use csv_core::{ReadRecordResult, Reader, ReaderBuilder};

use super::error::{Cause, Failure};

/// A cursor over CSV text that ends with a line break. It holds one record at a time.
pub(super) struct Records<'a> {
    text: &'a [u8],
    reader: Reader,
    /// Where the current record starts.
    start: usize,
    /// Where the next one starts.
    position: usize,
    bytes: Vec<u8>,
    /// Field `i` is `bytes[bounds[i]..bounds[i + 1]]`.
    bounds: Vec<usize>,
    fields: usize,
}

impl<'a> Records<'a> {
    pub fn new(text: &'a [u8], delimiter: u8, position: usize) -> Self {
        Self {
            text,
            reader: ReaderBuilder::new().delimiter(delimiter).build(),
            start: position,
            position: after_line_breaks(text, position),
            bytes: vec![0; 256],
            bounds: vec![0; 16],
            fields: 0,
        }
    }

    /// Moves to the next record that is not blank, if one starts before `stop`.
    #[inline]
    pub fn advance(&mut self, stop: usize) -> Result<bool, Failure> {
        while self.position < stop {
            self.read()?;
            if (0..self.fields).any(|index| !self.field(index).is_empty()) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    #[inline]
    fn read(&mut self) -> Result<(), Failure> {
        (self.start, self.fields) = (self.position, 0);
        let mut filled = 0;
        while self.position < self.text.len() {
            let (result, read, written, ended) = self.reader.read_record(
                &self.text[self.position..],
                &mut self.bytes[filled..],
                &mut self.bounds[self.fields + 1..],
            );
            self.position += read;
            filled += written;
            self.fields += ended;
            match result {
                ReadRecordResult::Record => {
                    self.position = after_line_breaks(self.text, self.position);
                    return Ok(());
                }
                ReadRecordResult::OutputFull => self.bytes.resize(2 * self.bytes.len(), 0),
                ReadRecordResult::OutputEndsFull => self.bounds.resize(2 * self.bounds.len(), 0),
                ReadRecordResult::InputEmpty | ReadRecordResult::End => break,
            }
        }
        Err(self.fail(Cause::UnclosedQuote))
    }

    /// A field without the space around it. Empty if the record has no such field.
    #[inline]
    pub fn field(&self, index: usize) -> &[u8] {
        if index >= self.fields {
            return &[];
        }
        let field = &self.bytes[self.bounds[index]..self.bounds[index + 1]];
        let bare = |byte: &u8| (b'#'..=b'~').contains(byte);
        if field.first().is_none_or(bare) && field.last().is_none_or(bare) {
            field
        } else {
            trim(field)
        }
    }

    pub fn field_count(&self) -> usize {
        self.fields
    }

    /// Whether the record's first field was written in quotes.
    pub fn starts_quoted(&self) -> bool {
        self.text[self.start] == b'"'
    }

    /// Where the current record starts.
    pub fn start(&self) -> usize {
        self.start
    }

    /// Where the next record starts.
    pub fn position(&self) -> usize {
        self.position
    }

    /// A failure on the current record's line.
    #[cold]
    pub fn fail(&self, cause: impl Into<Cause>) -> Failure {
        Failure::at(self.text, self.start, cause)
    }
}

#[inline]
fn after_line_breaks(text: &[u8], position: usize) -> usize {
    position + text[position..].iter().take_while(|&&byte| is_line_break(byte)).count()
}

/// The start of the first line after `position` that is not empty, or the end of the text.
pub(super) fn next_line(text: &[u8], position: usize) -> usize {
    let rest = text.get(position..).unwrap_or_default();
    let length = rest.iter().position(|&byte| is_line_break(byte));
    length.map_or(text.len(), |length| after_line_breaks(text, position + length))
}

fn is_line_break(byte: u8) -> bool {
    matches!(byte, b'\r' | b'\n')
}

/// Removes space of every kind, and the quotes that a space after the separator leaves in.
fn trim(field: &[u8]) -> &[u8] {
    let invisible = |c: char| c.is_whitespace() || matches!(c, '\u{200b}' | '\u{feff}');
    match str::from_utf8(field).map_or(field, |text| text.trim_matches(invisible).as_bytes()) {
        [b'"', inner @ .., b'"'] if !inner.contains(&b'"') => inner,
        field => field,
    }
}
