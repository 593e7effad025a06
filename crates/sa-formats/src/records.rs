//! Splitting CSV text into records and fields, without copying it.
//!
//! The `csv` crate copies every byte through a state machine, which took half the time of reading a
//! large table. Here the separators of 64 bytes are found at once, and a field is a slice.

use std::{borrow::Cow, ops::Range};

use fearless_simd::{Level, dispatch, prelude::*, u8x64};

use crate::error::{Cause, Failure};

pub(crate) const BLOCK: usize = 64;

/// A cursor over CSV text that ends with a line break. It holds one record at a time.
pub(crate) struct Records<'a> {
    text: &'a [u8],
    separators: Separators<'a>,
    /// The current record, with its quotes and spaces.
    fields: Vec<&'a [u8]>,
    /// The line on which it starts.
    line: usize,
    /// Where the next record starts, and on which line.
    position: usize,
    next_line: usize,
}

impl<'a> Records<'a> {
    /// A cursor before the first record of `text`, which starts on the given line.
    pub fn new(text: &'a [u8], delimiter: u8, line: usize) -> Self {
        let separators = Separators::new(text, delimiter, 0);
        Self {
            text,
            separators,
            fields: vec![],
            line,
            position: 0,
            next_line: line,
        }
    }

    /// Moves to the next record that is not blank. Stops at the end, or before a record that the
    /// end cuts short, which is then the [`rest`](Self::rest).
    #[inline]
    pub fn advance(&mut self) -> bool {
        while self.read().is_some() {
            if self.fields.iter().any(|field| !content(field).is_empty()) {
                return true;
            }
        }
        false
    }

    #[inline]
    fn read(&mut self) -> Option<()> {
        self.fields.clear();
        let (mut start, mut lines) = (self.position, 1);
        loop {
            if *self.text.get(start)? == b'"' {
                let quoted = self.quoted(start)?;
                lines += line_breaks(&self.text[quoted.clone()]);
                self.separators.skip_to(quoted.end);
            }
            let end = self.separators.next()?;
            self.fields.push(&self.text[start..end]);
            start = end + 1;
            match self.text[end] {
                b'\r' if self.text.get(start) == Some(&b'\n') => {
                    start = self.separators.next()? + 1
                }
                b'\r' | b'\n' => {}
                _ => continue,
            }
            (self.position, self.line) = (start, self.next_line);
            self.next_line += lines;
            return Some(());
        }
    }

    /// From an opening quotation mark to past its closing one.
    fn quoted(&self, start: usize) -> Option<Range<usize>> {
        let mut end = start;
        while self.text.get(end) == Some(&b'"') {
            end += 2 + self.text[end + 1..].iter().position(|&byte| byte == b'"')?;
        }
        Some(start..end)
    }

    /// A field without the quotes and space around it. Empty if the record has no such field.
    #[inline]
    pub fn field(&self, index: usize) -> &'a [u8] {
        self.fields.get(index).map_or(&[], |field| content(field))
    }

    /// A field as text, if it is UTF-8, with its doubled quotation marks made single.
    #[inline]
    pub fn text(&self, index: usize) -> Option<Cow<'a, str>> {
        let text = str::from_utf8(self.field(index)).ok()?;
        let escaped = self.is_quoted(index) && text.contains('"');
        Some(if escaped {
            text.replace("\"\"", "\"").into()
        } else {
            text.into()
        })
    }

    pub fn field_count(&self) -> usize {
        self.fields.len()
    }

    pub fn is_quoted(&self, index: usize) -> bool {
        self.fields
            .get(index)
            .is_some_and(|field| field.starts_with(b"\""))
    }

    /// The line on which the current record starts.
    pub fn line(&self) -> usize {
        self.line
    }

    /// The text after the current record, and the line on which it starts.
    pub fn rest(&self) -> (&'a [u8], usize) {
        (&self.text[self.position..], self.next_line)
    }

    /// A failure on the current record's line.
    #[cold]
    pub fn fail(&self, cause: impl Into<Cause>) -> Failure {
        Failure::on_line(self.line, cause)
    }
}

/// The number of line breaks, in any convention.
pub(crate) fn line_breaks(text: &[u8]) -> usize {
    let ends_line = |&i: &usize| match text[i] {
        b'\r' => text.get(i + 1) != Some(&b'\n'),
        byte => byte == b'\n',
    };
    (0..text.len()).filter(ends_line).count()
}

#[inline]
fn content(field: &[u8]) -> &[u8] {
    if is_bare(field) { field } else { unwrap(field) }
}

/// Whether both ends are ASCII, and neither is a space or a quotation mark.
#[inline]
fn is_bare(field: &[u8]) -> bool {
    let bare = |byte: &u8| (b'#'..=b'~').contains(byte);
    field.first().is_none_or(bare) && field.last().is_none_or(bare)
}

fn unwrap(field: &[u8]) -> &[u8] {
    match trim(field.trim_ascii()) {
        [b'"', inner @ .., b'"'] => trim(inner),
        field => field,
    }
}

/// Removes space of every kind.
fn trim(field: &[u8]) -> &[u8] {
    if field.first().is_none_or(u8::is_ascii_graphic)
        && field.last().is_none_or(u8::is_ascii_graphic)
    {
        return field;
    }
    let invisible = |c: char| c.is_whitespace() || matches!(c, '\u{200b}' | '\u{feff}');
    str::from_utf8(field).map_or(field, |text| text.trim_matches(invisible).as_bytes())
}

/// The positions of the delimiters and line breaks in a text.
struct Separators<'a> {
    text: &'a [u8],
    delimiter: u8,
    /// Bit `i` is set if byte `base + i` is a separator that is still to come.
    mask: u64,
    base: usize,
}

impl<'a> Separators<'a> {
    fn new(text: &'a [u8], delimiter: u8, base: usize) -> Self {
        let rest = &text[base..];
        let mask = rest.first_chunk().map_or_else(
            || {
                let mut padded = [0; BLOCK];
                padded[..rest.len()].copy_from_slice(rest);
                mask(&padded, delimiter) & ((1 << rest.len()) - 1)
            },
            |block| mask(block, delimiter),
        );
        Self {
            text,
            delimiter,
            mask,
            base,
        }
    }

    fn skip_to(&mut self, position: usize) {
        match position - self.base {
            offset @ ..BLOCK => self.mask &= u64::MAX << offset,
            _ => *self = Self::new(self.text, self.delimiter, position),
        }
    }
}

impl Iterator for Separators<'_> {
    type Item = usize;

    #[inline]
    fn next(&mut self) -> Option<usize> {
        while self.mask == 0 {
            let base = Some(self.base + BLOCK).filter(|&base| base < self.text.len())?;
            *self = Self::new(self.text, self.delimiter, base);
        }
        let offset = self.mask.trailing_zeros() as usize;
        self.mask &= self.mask - 1;
        Some(self.base + offset)
    }
}

/// A bit for each separator in a block.
fn mask(block: &[u8; BLOCK], delimiter: u8) -> u64 {
    dispatch!(Level::baseline(), simd => marks(simd, block, delimiter).separators)
}

/// A bit for each byte of a block that is of the kind named.
pub(crate) struct Marks {
    /// Delimiters and line breaks.
    pub separators: u64,
    pub breaks: u64,
    pub quotes: u64,
}

#[inline(always)]
pub(crate) fn marks<S: Simd>(simd: S, block: &[u8; BLOCK], delimiter: u8) -> Marks {
    let bytes = u8x64::load_array(simd, *block);
    let breaks = bytes.simd_eq(b'\n') | bytes.simd_eq(b'\r');
    Marks {
        separators: (bytes.simd_eq(delimiter) | breaks).to_bitmask(),
        breaks: breaks.to_bitmask(),
        quotes: bytes.simd_eq(b'"').to_bitmask(),
    }
}
