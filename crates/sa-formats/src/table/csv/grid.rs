//! A chunk of a table as programs write it: one row a line, each with the same number of fields.
//!
//! Its cells can be found in one pass and then read column by column, several times faster than row by
//! row. Nothing here reports an error: a chunk with anything unusual is read row by row.

use std::ops::Range;

use fearless_simd::{Level, dispatch, prelude::*};

use super::records::{BLOCK, Marks, Syntax, content, marks};
use crate::{
    number::{self, Notation},
    table::{
        Kind, Selected,
        batch::Values,
        codes::{self, IdColumn, MISSING},
        memo::Memo,
    },
};

#[derive(Default)]
pub(super) struct Grid {
    /// Where each cell starts, and then where the text ends. There may be more, of no meaning.
    starts: Vec<u32>,
    /// The cells in a line. CRLF counts as an empty one between two separators.
    stride: usize,
    pub lines: usize,
}

impl Grid {
    /// Finds the cells of `text`, and says whether it is a grid of so many columns.
    pub fn split(&mut self, text: &[u8], syntax: Syntax, columns: usize) -> bool {
        if u32::try_from(text.len()).is_err() {
            return false;
        }
        let Some((cells, breaks)) = dispatch!(Level::new(), simd => self.find(simd, text, syntax))
        else {
            return false;
        };
        let ending: &[u8] = if text.ends_with(b"\r\n") {
            b"\r\n"
        } else {
            b"\n"
        };
        self.stride = columns + ending.len() - 1;
        self.lines = cells / self.stride;
        // If every line ends where it should, and there are no other breaks, each has all its columns.
        let is_row = |line: usize| {
            let starts = &self.starts[line * self.stride..][..=self.stride];
            let (first, end) = (text[starts[0] as usize], starts[self.stride] as usize);
            let is_filled =
                |cell: &[u32]| !content(&text[cell[0] as usize..cell[1] as usize - 1]).is_empty();
            text[end - 1] == b'\n'
                && text[end - ending.len()] == ending[0]
                && (first.is_ascii_digit() && first != syntax.delimiter
                    || starts.windows(2).any(is_filled))
        };
        self.lines > 0
            && cells == self.lines * self.stride
            && breaks == self.lines * ending.len()
            && self.starts[cells] as usize == text.len()
            && (0..self.lines).all(is_row)
    }

    /// Counts the separators, and the line breaks among them, unless some quotation marks are unusual.
    #[inline(always)]
    fn find<S: Simd>(&mut self, simd: S, text: &[u8], syntax: Syntax) -> Option<(usize, usize)> {
        let delimiter = syntax.delimiter;
        let (blocks, rest) = text.as_chunks();
        // The padding is no separator.
        let mut last = [u8::from(delimiter == 0); BLOCK];
        last[..rest.len()].copy_from_slice(rest);
        let mut cells = 0;
        let mut breaks = 0;
        let mut most = 0;
        let mut quotes = Quotes::default();
        for (index, block) in blocks.iter().chain([&last]).enumerate() {
            let found = marks(simd, block, delimiter);
            if syntax.backslash && found.quotes != 0 {
                return None;
            }
            let mut mask = quotes.separators(&found)?;
            if self.starts.len() <= cells + BLOCK {
                self.starts.resize(2 * (cells + BLOCK), 0);
            }
            let base = (index * BLOCK) as u32;
            let count = mask.count_ones() as usize;
            // Taking as many as any block has had, whether there are so many or not, leaves no branch to mispredict.
            most = count.next_multiple_of(4).max(most);
            for starts in self.starts[cells + 1..][..most].as_chunks_mut::<4>().0 {
                for start in starts {
                    *start = base.wrapping_add(mask.trailing_zeros() + 1);
                    mask &= mask.wrapping_sub(1);
                }
            }
            cells += count;
            breaks += found.breaks.count_ones() as usize;
        }
        Some((cells, breaks))
    }

    /// Where each line has its cells from the column `first` to the column `last`.
    #[inline(always)]
    fn spans(&self, first: usize, last: usize) -> impl Iterator<Item = Range<usize>> {
        let (starts, stride) = (&self.starts[..], self.stride);
        (0..self.lines).map(move |line| {
            starts[line * stride + first] as usize..starts[line * stride + last + 1] as usize - 1
        })
    }

    /// Sets `values` to a field, unless a cell is at fault or holds a quotation mark.
    pub fn read(
        &self,
        text: &[u8],
        field: &Selected,
        notation: Notation,
        values: &mut Values,
    ) -> Option<()> {
        let number = |cell: &[u8]| match notation.parse_plain(cell) {
            Some(value) if value.is_finite() => Some(value),
            _ => field.kind.number(content(cell), notation).ok(),
        };
        match (field.kind, &field.columns[..]) {
            (Kind::Id, &[column]) => self.ids(text, column, &mut values.ids),
            (Kind::Id, columns) => self.tuples(text, columns, &mut values.ids),
            (Kind::Flag, columns) => self.flags(text, columns[0], &mut values.flags),
            (_, columns) => self.numbers(text, columns[0], number, &mut values.numbers),
        }
    }

    #[inline(never)]
    fn ids(&self, text: &[u8], column: usize, ids: &mut IdColumn) -> Option<()> {
        let mut out = std::mem::take(&mut ids.codes);
        let mut memo = Memo::new();
        ids.clear();
        out.resize(self.lines, 0);
        if !dispatch!(Level::new(), _simd => self.short_ids(text, column, &mut out)) {
            for (cell, code) in self.spans(column, column).zip(&mut out) {
                if *code == MISSING {
                    let cell = &text[cell];
                    *code = memo.get(cell, || Some(ids.code(name(cell)?)))?;
                }
            }
        }
        ids.codes = out;
        Some(())
    }

    /// Sets the codes of the short plain numbers, and the others to [`MISSING`]. Says whether all were short.
    #[inline(always)]
    fn short_ids(&self, text: &[u8], column: usize, out: &mut [u32]) -> bool {
        const AT_ONCE: usize = 128;
        let mut words = [0; AT_ONCE];
        let mut lengths = [0; AT_ONCE];
        let mut cell = column;
        let mut largest = 0;
        for codes in out.chunks_mut(AT_ONCE) {
            for (word, length) in words.iter_mut().zip(&mut lengths).take(codes.len()) {
                let (end, start) = (self.starts[cell + 1], self.starts[cell]);
                *word = word_at(text, start as usize).unwrap_or(0);
                *length = end - start - 1;
                cell += self.stride;
            }
            for ((code, &word), &length) in codes.iter_mut().zip(&words).zip(&lengths) {
                *code = codes::short_plain(word, length);
                largest = largest.max(*code);
            }
        }
        largest != MISSING
    }

    fn tuples(&self, text: &[u8], columns: &[usize], ids: &mut IdColumn) -> Option<()> {
        let (&first, &last) = columns.iter().min().zip(columns.iter().max())?;
        let mut memo = Memo::new();
        let mut parts = vec![""; columns.len()];
        ids.clear();
        for (line, span) in self.spans(first, last).enumerate() {
            let code = memo.get(&text[span], || {
                let starts = &self.starts[line * self.stride..];
                for (part, &column) in parts.iter_mut().zip(columns) {
                    *part = name(&text[starts[column] as usize..starts[column + 1] as usize - 1])?;
                }
                Some(ids.tuple_code(&parts))
            })?;
            ids.codes.push(code);
        }
        Some(())
    }

    #[inline(never)]
    fn flags(&self, text: &[u8], column: usize, out: &mut Vec<bool>) -> Option<()> {
        let mut memo = Memo::new();
        // Nearly every flag is false, and is spelt as the last false one was, up to its separator.
        let mut usual = 1;
        let mut mask = 0;
        out.clear();
        out.resize(self.lines, false);
        for (cell, out) in self.spans(column, column).zip(out) {
            let word = word_at(text, cell.start);
            if word.is_some_and(|word| word & mask == usual) {
                continue;
            }
            let cell = &text[cell];
            *out = memo.get(cell, || number::flag(content(cell)).ok())?;
            if let Some(word) = word.filter(|_| !*out && cell.len() < 8) {
                mask = u64::MAX >> (56 - 8 * cell.len());
                usual = word & mask;
            }
        }
        Some(())
    }

    #[inline(never)]
    fn numbers(
        &self,
        text: &[u8],
        column: usize,
        number: impl Fn(&[u8]) -> Option<f64>,
        out: &mut Vec<f64>,
    ) -> Option<()> {
        let mut memo = Memo::new();
        let mut above: Option<(&[u8], f64)> = None;
        out.resize(self.lines, 0.0);
        for (cell, out) in self.spans(column, column).zip(out) {
            // Short numbers recur anywhere in a column, and many long ones repeat the one above.
            let key = short_cell(text, &cell);
            let cell = &text[cell];
            *out = match (key, above) {
                (Some(key), _) => memo.get(key, || number(cell))?,
                (None, Some((above, value))) if same(above, cell) => value,
                (None, _) => above.insert((cell, number(cell)?)).1,
            };
        }
        Some(())
    }
}

/// Follows quotation marks from one block to the next.
#[derive(Default)]
struct Quotes {
    /// All ones if the last block ended inside quotes.
    inside: u64,
    /// 1 if no quotes may open at the first byte.
    is_within_cell: u64,
}

impl Quotes {
    /// The separators that are outside quotes, unless quotes open within a cell or hold a line break.
    #[inline(always)]
    fn separators(&mut self, found: &Marks) -> Option<u64> {
        // Quotes open after a separator, or again after a closing mark, as in `"a ""b"""`.
        let ordinary = !(found.separators | found.quotes);
        let within_cell = ordinary << 1 | self.is_within_cell;
        self.is_within_cell = ordinary >> 63;
        if found.quotes | self.inside == 0 {
            return Some(found.separators);
        }
        // A byte is inside quotes if the marks up to it are odd in number.
        let odd = [1, 2, 4, 8, 16, 32]
            .iter()
            .fold(found.quotes, |odd, shift| odd ^ odd << shift);
        let inside = odd ^ self.inside;
        self.inside = (inside >> 63).wrapping_neg();
        (inside & (found.breaks | found.quotes & within_cell) == 0)
            .then_some(found.separators & !inside)
    }
}

/// A cell as text, unless it is not UTF-8 or holds a quotation mark.
fn name(cell: &[u8]) -> Option<&str> {
    let name = content(cell);
    if name.len() < cell.len() && name.contains(&b'"') {
        return None;
    }
    str::from_utf8(name).ok()
}

/// The bytes and the length of a cell of at most seven, in one word.
#[inline(always)]
fn short_cell(text: &[u8], cell: &Range<usize>) -> Option<u64> {
    let length = cell.end.wrapping_sub(cell.start);
    let word = word_at(text, cell.start).filter(|_| length < 8)?;
    Some(word << 8 << (56 - 8 * length) | length as u64)
}

/// The eight bytes from `start` on, unless the text ends sooner.
#[inline(always)]
fn word_at(text: &[u8], start: usize) -> Option<u64> {
    let bytes = text.get(start..start.wrapping_add(8))?;
    Some(u64::from_le_bytes(bytes.try_into().ok()?))
}

/// `a == b`, with no call and one branch for numbers of usual length.
#[inline(always)]
fn same(a: &[u8], b: &[u8]) -> bool {
    let ends = |cell: &[u8]| Some((*cell.first_chunk::<16>()?, *cell.last_chunk::<16>()?));
    match (ends(a), ends(b)) {
        (Some(x), Some(y)) if a.len() <= 32 => (x == y) & (a.len() == b.len()),
        _ => a.last() == b.last() && a == b,
    }
}
