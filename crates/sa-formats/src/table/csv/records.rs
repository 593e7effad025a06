//! Splitting CSV text into records and fields, without copying it.
//!
//! `csv-core` copies every byte through a state machine. Here a field is a slice.

use std::borrow::Cow;

use fearless_simd::{prelude::*, u8x64};

use crate::error::{Cause, Failure};

pub(crate) const BLOCK: usize = 64;

/// How fields are set apart.
#[derive(Clone, Copy, Debug)]
pub(super) struct Syntax {
    pub delimiter: u8,
    /// Whether `\"` stands for a quotation mark inside quotes, as `""` always does.
    pub backslash: bool,
}

/// A cursor over CSV text that ends with a line break. It holds one record at a time.
pub(super) struct Records<'a> {
    text: &'a [u8],
    syntax: Syntax,
    /// The current record, with its quotes and spaces.
    fields: Vec<&'a [u8]>,
    /// Where it starts, and on which line.
    start: usize,
    line: usize,
    /// Where the next record starts, and on which line.
    position: usize,
    next_line: usize,
}

impl<'a> Records<'a> {
    /// A cursor before the first record of `text`, which starts on the given line.
    pub fn new(text: &'a [u8], syntax: Syntax, line: usize) -> Self {
        Self {
            text,
            syntax,
            start: 0,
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
        let mut start = self.position;
        let mut lines = 1;
        loop {
            let mut end = start;
            if *self.text.get(start)? == b'"' {
                end += quoted_length(&self.text[start..], self.syntax.backslash)?;
                lines += line_breaks(&self.text[start..end]);
            }
            let is_separator = |byte| [self.syntax.delimiter, b'\n', b'\r'].contains(byte);
            end += self.text[end..].iter().position(is_separator)?;
            self.fields.push(&self.text[start..end]);
            start = end + 1;
            match self.text[end] {
                b'\r' if self.text.get(start) == Some(&b'\n') => start += 1,
                b'\r' | b'\n' => {}
                _ => continue,
            }
            self.start = self.position;
            self.position = start;
            self.line = self.next_line;
            self.next_line += lines;
            return Some(());
        }
    }

    /// A field without the quotes and space around it. Empty if the record has no such field.
    #[inline]
    pub fn field(&self, index: usize) -> &'a [u8] {
        self.fields.get(index).map_or(&[], |field| content(field))
    }

    /// A field as text, if it is UTF-8, with its escaped quotation marks made plain.
    #[inline]
    pub fn text(&self, index: usize) -> Option<Cow<'a, str>> {
        let text = str::from_utf8(self.field(index)).ok()?;
        let escaped = self.is_quoted(index) && text.contains('"');
        Some(if escaped {
            text.replace(
                if self.syntax.backslash {
                    "\\\""
                } else {
                    "\"\""
                },
                "\"",
            )
            .into()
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

    /// Whether the record is on one line, and has quotation marks only in fields that they enclose.
    pub fn is_well_quoted(&self) -> bool {
        let is_enclosed = |field: &[u8]| {
            field.starts_with(b"\"")
                && quoted_length(field, self.syntax.backslash) == Some(field.len())
        };
        let mut with_marks = self.fields.iter().filter(|field| field.contains(&b'"'));
        self.line_count() == 1 && with_marks.all(|field| is_enclosed(field.trim_ascii()))
    }

    /// The current record as it is written.
    pub fn whole(&self) -> &'a [u8] {
        &self.text[self.start..self.position]
    }

    /// How many lines the current record takes.
    pub fn line_count(&self) -> usize {
        self.next_line - self.line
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

/// From the quotation mark that starts `text` to past the one that closes it.
#[inline]
fn quoted_length(text: &[u8], backslash: bool) -> Option<usize> {
    let mut end = 0;
    loop {
        end += 1 + text[end + 1..].iter().position(|&byte| byte == b'"')?;
        if backslash && text[end - 1] == b'\\' {
            continue;
        }
        end += 1;
        if text.get(end) != Some(&b'"') {
            return Some(end);
        }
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

/// A field without the quotes and space around it.
#[inline]
pub(super) fn content(field: &[u8]) -> &[u8] {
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
