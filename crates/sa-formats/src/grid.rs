//! A chunk of a table as programs write it: no quotes, and the same number of fields in every line.
//!
//! Its cells can be found in one pass and then read column by column, several times faster than row by
//! row. Nothing here reports an error: a chunk with anything unusual is left to the [`Cursor`](super::cursor::Cursor).

use std::ops::Range;

use fearless_simd::{Level, dispatch, prelude::*};

use crate::{
    number::Notation,
    records::{BLOCK, marks},
};

#[derive(Default)]
pub(crate) struct Grid {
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
        let (mut cells, mut breaks) = (0, 0);
        for (index, block) in blocks.iter().chain([&last]).enumerate() {
            let found = marks(simd, block, delimiter);
            if found.quotes != 0 {
                return None;
            }
            if self.starts.len() <= cells + BLOCK {
                self.starts.resize(2 * (cells + BLOCK), 0);
            }
            let (mut mask, base) = (found.separators, (index * BLOCK) as u32);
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
            (cells, breaks) = (cells + count, breaks + found.breaks.count_ones() as usize);
        }
        Some((cells, breaks))
    }

    /// Where each cell of a column is.
    #[inline(always)]
    pub fn cells(&self, column: usize) -> impl ExactSizeIterator<Item = Range<usize>> {
        let (starts, stride) = (&self.starts[column..], self.stride);
        (0..self.lines)
            .map(move |line| starts[line * stride] as usize..starts[line * stride + 1] as usize - 1)
    }

    /// Sets `out` to a column of finite numbers in their plain spelling, if it is one.
    pub fn numbers(
        &self,
        text: &[u8],
        column: usize,
        notation: Notation,
        out: &mut Vec<f64>,
    ) -> Option<()> {
        let (mut above, mut value) = (None, 0.0);
        out.resize(self.lines, 0.0);
        for (cell, out) in self.cells(column).zip(out) {
            let cell = &text[cell];
            // Many cells repeat the one above.
            if !above.is_some_and(|above| same(above, cell)) {
                (above, value) = (
                    Some(cell),
                    notation.parse_plain(cell).filter(|x| x.is_finite())?,
                );
            }
            *out = value;
        }
        Some(())
    }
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
