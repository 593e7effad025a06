//! A chunk of a table as programs write it: no quotes, and the same number of fields in every line.
//!
//! Its cells can be found in one pass and then read column by column, several times faster than row by
//! row. Nothing here reports an error: a chunk with anything unusual is read row by row.

use std::ops::Range;

use fearless_simd::{Level, dispatch, prelude::*};

use super::records::{BLOCK, content, marks};
use crate::{
    number::{self, Notation},
    table::{
        Kind, Selected,
        batch::Values,
        codes::{self, IdColumn},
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
    pub fn split(&mut self, text: &[u8], delimiter: u8, columns: usize) -> bool {
        if u32::try_from(text.len()).is_err() {
            return false;
        }
        let Some((cells, breaks)) =
            dispatch!(Level::new(), simd => self.find(simd, text, delimiter))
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
        let mut ends = self.starts[1..=cells]
            .chunks_exact(self.stride)
            .map(|line| line[self.stride - 1] as usize);
        self.lines > 0
            && cells == self.lines * self.stride
            && breaks == self.lines * ending.len()
            && self.starts[cells] as usize == text.len()
            && ends.all(|end| text[end - 1] == b'\n' && text[end - ending.len()] == ending[0])
    }

    /// Counts the separators, and the line breaks among them, unless there is a quotation mark.
    #[inline(always)]
    fn find<S: Simd>(&mut self, simd: S, text: &[u8], delimiter: u8) -> Option<(usize, usize)> {
        let (blocks, rest) = text.as_chunks();
        // The padding is no separator.
        let mut last = [u8::from(delimiter == 0); BLOCK];
        last[..rest.len()].copy_from_slice(rest);
        let mut cells = 0;
        let mut breaks = 0;
        for (index, block) in blocks.iter().chain([&last]).enumerate() {
            let found = marks(simd, block, delimiter);
            if found.quotes != 0 {
                return None;
            }
            if self.starts.len() <= cells + BLOCK {
                self.starts.resize(2 * (cells + BLOCK), 0);
            }
            let mut mask = found.separators;
            let base = (index * BLOCK) as u32;
            let count = mask.count_ones() as usize;
            // Eight at a time, whether there are so many or not, leaves few branches to mispredict.
            for starts in self.starts[cells + 1..][..count.next_multiple_of(8)]
                .as_chunks_mut::<8>()
                .0
            {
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

    /// Where each cell of a column is.
    #[inline(always)]
    fn cells(&self, column: usize) -> impl ExactSizeIterator<Item = Range<usize>> {
        let (starts, stride) = (&self.starts[column..], self.stride);
        (0..self.lines)
            .map(move |line| starts[line * stride] as usize..starts[line * stride + 1] as usize - 1)
    }

    /// Sets `values` to a field, if all its cells are in their plain spelling. None may be empty, as
    /// its whole row might be.
    pub fn read(
        &self,
        text: &[u8],
        field: &Selected,
        notation: Notation,
        values: &mut Values,
    ) -> Option<()> {
        match (field.kind, &field.columns[..]) {
            (Kind::Id, &[column]) => self.ids(text, column, &mut values.ids),
            (Kind::Id, columns) => self.tuples(text, columns, &mut values.ids),
            (Kind::Flag, columns) => self.flags(text, columns[0], &mut values.flags),
            (_, columns) => self.numbers(text, columns[0], notation, &mut values.numbers),
        }
    }

    fn ids(&self, text: &[u8], column: usize, ids: &mut IdColumn) -> Option<()> {
        let mut out = std::mem::take(&mut ids.codes);
        ids.clear();
        out.resize(self.lines, 0);
        for (cell, code) in self.cells(column).zip(&mut out) {
            let short = match text[cell.start..].first_chunk() {
                Some(&bytes) if (1..=8).contains(&cell.len()) => {
                    codes::short_plain(bytes, cell.len())
                }
                _ => None,
            };
            *code = match short {
                Some(code) => code,
                None => ids.code(name(&text[cell])?),
            };
        }
        ids.codes = out;
        Some(())
    }

    fn tuples(&self, text: &[u8], columns: &[usize], ids: &mut IdColumn) -> Option<()> {
        ids.clear();
        let mut cells: Vec<_> = columns.iter().map(|&column| self.cells(column)).collect();
        let mut parts = vec![""; columns.len()];
        for _ in 0..self.lines {
            for (part, cells) in parts.iter_mut().zip(&mut cells) {
                *part = name(&text[cells.next()?])?;
            }
            ids.push_tuple(&parts);
        }
        Some(())
    }

    fn flags(&self, text: &[u8], column: usize, out: &mut Vec<bool>) -> Option<()> {
        out.resize(self.lines, false);
        for (cell, out) in self.cells(column).zip(out) {
            *out = match &text[cell] {
                b"0" | b"False" | b"false" => false,
                b"" => return None,
                cell => number::flag(cell).ok()?,
            };
        }
        Some(())
    }

    fn numbers(
        &self,
        text: &[u8],
        column: usize,
        notation: Notation,
        out: &mut Vec<f64>,
    ) -> Option<()> {
        let mut above = None;
        let mut value = 0.0;
        out.resize(self.lines, 0.0);
        for (cell, out) in self.cells(column).zip(out) {
            let cell = &text[cell];
            // Many cells repeat the one above.
            if !above.is_some_and(|above| same(above, cell)) {
                above = Some(cell);
                value = notation.parse_plain(cell).filter(|x| x.is_finite())?;
            }
            *out = value;
        }
        Some(())
    }
}

/// A cell as text, unless it is empty or not UTF-8.
fn name(cell: &[u8]) -> Option<&str> {
    str::from_utf8(content(cell))
        .ok()
        .filter(|name| !name.is_empty())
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
