//! Ids as they are read.
//!
//! An id is held as a *code*: a small whole number in its plain spelling is its own code, and any
//! other id is [`SPELT`] plus its place in a list of spellings.

use std::{borrow::Cow, ops::Range};

use crate::cells::write_tuple;

pub(crate) const SPELT: u32 = 1 << 31;

/// The code of an empty cell.
pub(crate) const MISSING: u32 = u32::MAX;

/// One more than the largest id that is its own code.
pub(super) const PLAIN_BOUND: i64 = 1_000_000_000;

/// The code of an id of at most nine digits, without sign or leading zero.
#[inline]
pub(crate) fn plain(id: &[u8]) -> Option<u32> {
    if !matches!(id, [b'0'] | [b'1'..=b'9', ..]) || id.len() > 9 {
        return None;
    }
    id.iter().try_fold(0, |n, &byte| {
        byte.is_ascii_digit()
            .then(|| 10 * n + u32::from(byte - b'0'))
    })
}

/// The place in a list of spellings that a code stands for, if it does.
#[inline]
pub(crate) fn spelling(code: u32) -> Option<usize> {
    (SPELT..MISSING)
        .contains(&code)
        .then(|| (code - SPELT) as usize)
}

/// The ids in one field of a batch, with their own list of spellings. Those may repeat, or be in no row.
#[derive(Clone, Debug, Default)]
pub(crate) struct IdColumn {
    pub codes: Vec<u32>,
    /// The spellings, end to end.
    text: String,
    spans: Vec<Range<usize>>,
}

impl IdColumn {
    #[inline]
    pub fn push(&mut self, id: &str) {
        let code = self.code(id);
        self.codes.push(code);
    }

    /// The code of an id, which joins the list of spellings if it needs to.
    pub fn code(&mut self, id: &str) -> u32 {
        if id.is_empty() {
            return MISSING;
        }
        if let Some(code) = plain(id.as_bytes()) {
            return code;
        }
        if self.spellings().next_back() != Some(id) {
            self.spans.push(self.text.len()..self.text.len() + id.len());
            self.text.push_str(id);
        }
        SPELT + self.spans.len() as u32 - 1
    }

    /// The code of an id in several parts, as `(2, sun)`. It is missing if any part is.
    pub fn tuple_code(&mut self, parts: &[impl AsRef<str>]) -> u32 {
        let start = self.text.len();
        if !write_tuple(&mut self.text, parts.iter()) {
            return MISSING;
        }
        self.spans.push(start..self.text.len());
        SPELT + self.spans.len() as u32 - 1
    }

    /// The id that a code stands for.
    #[inline]
    pub fn spell(&self, code: u32) -> Cow<'_, str> {
        match spelling(code) {
            Some(place) => Cow::Borrowed(&self.text[self.spans[place].clone()]),
            None => Cow::Owned(code.to_string()),
        }
    }

    pub fn spellings(&self) -> impl DoubleEndedIterator<Item = &str> {
        self.spans.iter().map(|span| &self.text[span.clone()])
    }

    pub fn clear(&mut self) {
        self.codes.clear();
        self.text.clear();
        self.spans.clear();
    }
}
