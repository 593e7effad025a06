//! A chunk of a table as programs write it: one row a line, each with the same number of fields.
//!
//! Its cells can be found in one pass and then read column by column, several times faster than row by
//! row. Nothing here reports an error: a chunk with anything unusual is read row by row.

mod columns;
mod words;

use fearless_simd::{Level, dispatch, prelude::*};

use super::records::{BLOCK, Marks, Syntax, content, marks};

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
