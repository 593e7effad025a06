//! Reading one column of a grid.

use std::ops::Range;

use fearless_simd::{Level, dispatch, prelude::*, u64x8};

use super::{
    Grid,
    words::{self, LANES, word_at},
};
use crate::{
    number::{self, Notation},
    table::{
        Kind, Selected,
        batch::Values,
        codes::{IdColumn, MISSING},
        csv::records::content,
        memo::Memo,
    },
};

/// So many cells are gathered, and then converted a vector at a time.
const AT_ONCE: usize = 128;

impl Grid {
    /// Where a line has its cells from the column `first` to the column `last`.
    #[inline(always)]
    fn span(&self, line: usize, first: usize, last: usize) -> Range<usize> {
        let starts = &self.starts[line * self.stride..];
        starts[first] as usize..starts[last + 1] as usize - 1
    }

    /// Where each cell of a column is.
    #[inline(always)]
    fn cells(&self, column: usize) -> impl Iterator<Item = Range<usize>> {
        let (mut rest, stride) = (&self.starts[column..=self.lines * self.stride], self.stride);
        std::iter::from_fn(move || {
            let &[start, next] = rest.first_chunk()?;
            rest = rest.get(stride..).unwrap_or_default();
            Some(start as usize..next as usize - 1)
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
        match (field.kind, &field.columns[..]) {
            (Kind::Id, &[column]) => self.ids(text, column, &mut values.ids),
            (Kind::Id, columns) => self.tuples(text, columns, &mut values.ids),
            (Kind::Flag, columns) => self.flags(text, columns[0], values),
            (_, columns) => {
                self.numbers(text, columns[0], field.kind, notation, &mut values.numbers)
            }
        }
    }

    #[inline(never)]
    fn ids(&self, text: &[u8], column: usize, ids: &mut IdColumn) -> Option<()> {
        let mut out = std::mem::take(&mut ids.codes);
        let mut memo = Memo::new();
        ids.clear();
        out.resize(self.lines, 0);
        dispatch!(Level::new(), simd => self.short_ids(simd, text, column, &mut out));
        self.mend(
            column,
            &mut out,
            |code| code == MISSING,
            |cell| {
                let cell = &text[cell];
                memo.get(cell, || Some(ids.code(name(cell)?)))
            },
        )?;
        ids.codes = out;
        Some(())
    }

    /// Sets the codes of the short plain numbers, and the others to [`MISSING`].
    #[inline(always)]
    fn short_ids<S: Simd>(&self, simd: S, text: &[u8], column: usize, out: &mut [u32]) {
        let mut cells = self.cells(column);
        let mut heads = [0; AT_ONCE];
        let mut lengths = [0; AT_ONCE];
        let mut found = [0; AT_ONCE];
        for codes in out.chunks_mut(AT_ONCE) {
            for (at, cell) in (0..AT_ONCE).zip(&mut cells) {
                heads[at] = word_at(text, cell.start).unwrap_or(0);
                lengths[at] = cell.end.wrapping_sub(cell.start) as u64;
            }
            for at in (0..AT_ONCE).step_by(LANES) {
                let ids = words::plain_ids(load(simd, &heads, at), load(simd, &lengths, at));
                ids.store_slice(&mut found[at..at + LANES]);
            }
            for (code, &id) in codes.iter_mut().zip(&found) {
                *code = id as u32;
            }
        }
    }

    fn tuples(&self, text: &[u8], columns: &[usize], ids: &mut IdColumn) -> Option<()> {
        let (&first, &last) = columns.iter().min().zip(columns.iter().max())?;
        let mut memo = Memo::new();
        let mut parts = vec![""; columns.len()];
        ids.clear();
        for line in 0..self.lines {
            let code = memo.get(&text[self.span(line, first, last)], || {
                for (part, &column) in parts.iter_mut().zip(columns) {
                    *part = name(&text[self.span(line, column, column)])?;
                }
                Some(ids.tuple_code(&parts))
            })?;
            ids.codes.push(code);
        }
        Some(())
    }

    #[inline(never)]
    fn flags(&self, text: &[u8], column: usize, values: &mut Values) -> Option<()> {
        let out = &mut values.flags;
        // The latest spellings of false and of true.
        let [mut no, mut yes] = [u64::MAX; 2];
        out.clear();
        out.resize(self.lines, false);
        for (line, (cell, out)) in self.cells(column).zip(out).enumerate() {
            let word = words::short_cell(text, &cell);
            if let Some(word) = word.filter(|&word| (word == no) | (word == yes)) {
                *out = word == yes;
                continue;
            }
            let cell = content(&text[cell]);
            if cell.is_empty() {
                values.empty_flags.push(line);
                continue;
            }
            *out = number::flag(cell).ok()?;
            *(if *out { &mut yes } else { &mut no }) = word.unwrap_or(u64::MAX);
        }
        Some(())
    }

    #[inline(never)]
    fn numbers(
        &self,
        text: &[u8],
        column: usize,
        kind: Kind,
        notation: Notation,
        out: &mut Vec<f64>,
    ) -> Option<()> {
        out.resize(self.lines, 0.0);
        dispatch!(Level::new(), simd => self.decimals(simd, text, column, notation.mark(), out));
        let mut above: Option<(&[u8], f64)> = None;
        self.mend(column, out, f64::is_nan, |cell| {
            let cell = &text[cell];
            // Many cells repeat the one above.
            if above.is_none_or(|(above, _)| above != cell) {
                above = Some((cell, kind.number(content(cell), notation).ok()?));
            }
            above.map(|(_, value)| value)
        })
    }

    /// Has `read` give the values of a column that were left for it. Most blocks have none.
    #[inline(always)]
    fn mend<T: Copy>(
        &self,
        column: usize,
        values: &mut [T],
        is_left: impl Fn(T) -> bool,
        mut read: impl FnMut(Range<usize>) -> Option<T>,
    ) -> Option<()> {
        for (first, block) in (0..).step_by(AT_ONCE).zip(values.chunks_mut(AT_ONCE)) {
            if block.iter().fold(false, |any, &value| any | is_left(value)) {
                for (line, value) in (first..).zip(block) {
                    if is_left(*value) {
                        *value = read(self.span(line, column, column))?;
                    }
                }
            }
        }
        Some(())
    }

    /// Sets the values of the plain decimals, and the others to NaN.
    #[inline(always)]
    fn decimals<S: Simd>(&self, simd: S, text: &[u8], column: usize, mark: u8, out: &mut [f64]) {
        let mut cells = self.cells(column);
        let mut heads = [0; AT_ONCE];
        let [mut high, mut middle, mut low] = [[0; AT_ONCE]; 3];
        let mut lengths = [0; AT_ONCE];
        let mut parts = Vec::with_capacity(AT_ONCE / LANES);
        let mut found = [0.0; AT_ONCE];
        for values in out.chunks_mut(AT_ONCE) {
            for (at, cell) in (0..AT_ONCE).zip(&mut cells) {
                lengths[at] = 0;
                if let (Some(head), Some(tail)) =
                    (word_at(text, cell.start), words::tail_at(text, cell.end))
                {
                    heads[at] = head;
                    [high[at], middle[at], low[at]] = tail;
                    lengths[at] = cell.end.wrapping_sub(cell.start) as u64;
                }
            }
            // In one loop, the two steps would be too long for the processor to overlap several vectors.
            parts.clear();
            for at in (0..AT_ONCE).step_by(LANES) {
                let tail = [
                    load(simd, &high, at),
                    load(simd, &middle, at),
                    load(simd, &low, at),
                ];
                parts.push(words::decimals(
                    load(simd, &heads, at),
                    tail,
                    load(simd, &lengths, at),
                    mark,
                ));
            }
            for (parts, found) in parts.iter().zip(found.chunks_exact_mut(LANES)) {
                parts.values().store_slice(found);
            }
            values.copy_from_slice(&found[..values.len()]);
        }
    }
}

#[inline(always)]
fn load<S: Simd>(simd: S, words: &[u64; AT_ONCE], at: usize) -> u64x8<S> {
    u64x8::from_slice(simd, &words[at..at + LANES])
}

/// A cell as text, unless it is not UTF-8 or holds a quotation mark.
fn name(cell: &[u8]) -> Option<&str> {
    let name = content(cell);
    if name.len() < cell.len() && name.contains(&b'"') {
        return None;
    }
    str::from_utf8(name).ok()
}
