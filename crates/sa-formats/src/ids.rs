//! From the ids of a file to indices.
//!
//! While a file is read, an id is a *code*: a small whole number in its plain spelling is its own
//! code, and any other id is [`SPELT`] plus its place in a list of spellings.

use std::ops::Range;

use foldhash::HashMap;
use rayon::prelude::*;

use crate::{
    cursor::Cursor,
    error::{Cause, Failure},
    grid::Grid,
    key::Key,
};
use sa_mdp::build::{END, Names, check_size};

const SPELT: u32 = 1 << 31;

/// The code of an id of at most nine digits, without sign or leading zero.
#[inline]
fn plain(id: &[u8]) -> Option<u32> {
    if !matches!(id, [b'0'] | [b'1'..=b'9', ..]) || id.len() > 9 {
        return None;
    }
    id.iter().try_fold(0, |n, &byte| {
        byte.is_ascii_digit()
            .then(|| 10 * n + u32::from(byte - b'0'))
    })
}

/// [`plain`] of the first `length` bytes, from 1 to 8, with no branch on that length.
#[inline(always)]
fn short_plain(bytes: [u8; 8], length: usize) -> Option<u32> {
    const EACH: u64 = 0x0101_0101_0101_0101;
    // Each byte is a digit's value, the most significant first, after leading zeros.
    let digits = (u64::from_le_bytes(bytes) ^ (u64::from(b'0') * EACH)) << (64 - 8 * length);
    let past_nine = (digits | digits.wrapping_add(0x76 * EACH)) & (0x80 * EACH);
    let twos = (digits.wrapping_mul(10).wrapping_add(digits >> 8)) & 0x00ff_00ff_00ff_00ff;
    let fours = (twos.wrapping_mul(100).wrapping_add(twos >> 16)) & 0x0000_ffff_0000_ffff;
    let eight = fours.wrapping_mul(10_000).wrapping_add(fours >> 32) as u32;
    ((past_nine == 0) & ((bytes[0] != b'0') | (length == 1))).then_some(eight)
}

/// The place in a list of spellings that a code stands for, if it does.
#[inline]
fn spelling(code: u32) -> Option<usize> {
    (SPELT..END)
        .contains(&code)
        .then(|| (code - SPELT) as usize)
}

/// One column of one piece of a table, with its own list of spellings. They may repeat.
#[derive(Default)]
pub(crate) struct IdColumn {
    codes: Vec<u32>,
    /// The spellings, end to end.
    text: String,
    spans: Vec<Range<usize>>,
}

impl IdColumn {
    #[inline]
    pub fn push(&mut self, row: &Cursor<'_>, column: usize) -> Result<(), Failure> {
        let code = plain(row.cell(column)).map_or_else(|| self.spell(row, column), Ok)?;
        self.codes.push(code);
        Ok(())
    }

    /// Becomes a column of a grid, if its ids are all plain.
    pub fn fill(&mut self, grid: &Grid, text: &[u8], column: usize) -> Option<()> {
        self.codes.resize(grid.lines, 0);
        self.spans.clear();
        for (cell, code) in grid.cells(column).zip(&mut self.codes) {
            *code = match text[cell.start..].first_chunk() {
                Some(&bytes) if (1..=8).contains(&cell.len()) => short_plain(bytes, cell.len())?,
                _ => plain(&text[cell])?,
            };
        }
        Some(())
    }

    /// Adds the end of the episode, in place of an id.
    pub fn push_end(&mut self) {
        self.codes.push(END);
    }

    #[inline(never)]
    fn spell(&mut self, row: &Cursor<'_>, column: usize) -> Result<u32, Failure> {
        let id = row.id(column)?;
        if self.spellings().next_back() != Some(&id) {
            self.spans.push(self.text.len()..self.text.len() + id.len());
            self.text.push_str(&id);
        }
        Ok(SPELT + self.spans.len() as u32 - 1)
    }

    fn spellings(&self) -> impl DoubleEndedIterator<Item = &str> {
        self.spans.iter().map(|span| &self.text[span.clone()])
    }

    pub fn clear(&mut self) {
        self.codes.clear();
        self.text.clear();
        self.spans.clear();
    }
}

/// The ids of the states, or of the actions, of a whole file.
#[derive(Default)]
pub(crate) struct Ids {
    spelt: HashMap<Box<str>, u32>,
}

/// What [`Ids::number`] found.
pub(crate) struct Numbering {
    pub count: usize,
    pub names: Names,
    /// The index of a marker such as `NA`, if it is the only id that is not a number.
    pub missing: Option<u32>,
}

impl Ids {
    pub fn code(&mut self, id: &str) -> u32 {
        plain(id.as_bytes())
            .or_else(|| self.spelt.get(id).copied())
            .unwrap_or_else(|| {
                let code = SPELT + self.spelt.len() as u32;
                self.spelt.insert(id.into(), code);
                code
            })
    }

    /// Appends a piece's column of codes to the file's.
    pub fn append(&mut self, all: &mut Vec<u32>, piece: &IdColumn) {
        let global: Vec<u32> = piece.spellings().map(|id| self.code(id)).collect();
        if global.is_empty() {
            return all.extend_from_slice(&piece.codes);
        }
        all.extend(
            piece
                .codes
                .iter()
                .map(|&code| spelling(code).map_or(code, |i| global[i])),
        );
    }

    /// Replaces the codes in `columns` by indices: numbers by value, then names as they come,
    /// column after column.
    pub fn number(
        self,
        what: &'static str,
        columns: &mut [&mut [u32]],
    ) -> Result<Numbering, Cause> {
        let plain = Plain::among(columns);
        let ids = plain.sorted.iter().map(u32::to_string);
        let (numbering, index) = if !self.spelt.is_empty() {
            let spelt = self
                .in_order_of_use(columns)
                .map(|(i, id)| (plain.sorted.len() + i, id));
            let (numbering, index) = merge(ids.enumerate().chain(spelt));
            (numbering, Some(index))
        } else if plain
            .sorted
            .last()
            .is_none_or(|&last| last as usize + 1 == plain.sorted.len())
        {
            let count = plain.sorted.len();
            check_size(what, count)?;
            return Ok(Numbering {
                count,
                names: Names::default(),
                missing: None,
            });
        } else {
            let names = Names(Some(ids.collect()));
            (
                Numbering {
                    count: plain.sorted.len(),
                    names,
                    missing: None,
                },
                None,
            )
        };
        check_size(what, numbering.count)?;
        for code in columns.iter_mut().flat_map(|column| column.iter_mut()) {
            let place = match *code {
                END => continue,
                SPELT.. => plain.sorted.len() + (*code - SPELT) as usize,
                _ => plain.rank(*code),
            };
            *code = index.as_ref().map_or(place as u32, |index| index[place]);
        }
        Ok(numbering)
    }

    /// Each spelling with its place in the list, in the order in which `columns` use them.
    fn in_order_of_use(self, columns: &[&mut [u32]]) -> impl Iterator<Item = (usize, String)> {
        let mut unused = vec![None; self.spelt.len()];
        for (id, code) in self.spelt {
            unused[(code - SPELT) as usize] = Some(id);
        }
        let places = columns
            .iter()
            .flat_map(|column| column.iter())
            .filter_map(|&c| spelling(c));
        places.filter_map(move |place| Some((place, unused[place].take()?.into())))
    }
}

/// Orders distinct spellings and joins those of one value. Also gives the index for each place.
fn merge(spellings: impl Iterator<Item = (usize, String)>) -> (Numbering, Vec<u32>) {
    let mut ids: Vec<_> = spellings
        .map(|(place, id)| (Key::new(&id), place, id))
        .collect();
    ids.sort_by(|a, b| a.0.order(&b.0));
    let mut index = vec![0; ids.len()];
    let mut names = vec![];
    for same in ids.chunk_by_mut(|a, b| a.0 == b.0) {
        same.iter()
            .for_each(|&(_, place, _)| index[place] = names.len() as u32);
        names.push(std::mem::take(&mut same[0].2));
    }
    let missing =
        matches!(&ids[..], [.., (Key::Number(_), ..), (last, ..)] if last.marks_missing());
    let missing = missing.then(|| names.len() as u32 - 1);
    (
        Numbering {
            count: names.len(),
            names: Names(Some(names)),
            missing,
        },
        index,
    )
}

/// The plain codes in use.
struct Plain {
    sorted: Vec<u32>,
    /// By code, unless the codes are so spread out that a table would outgrow the file.
    ranks: Option<Vec<u32>>,
}

impl Plain {
    fn among(columns: &[&mut [u32]]) -> Self {
        let codes = || {
            columns
                .iter()
                .flat_map(|c| c.iter().copied())
                .filter(|&code| code < SPELT)
        };
        // As signed numbers, the other codes are negative.
        let top = |column: &&mut [u32]| column.iter().fold(-1, |top, &code| top.max(code as i32));
        let bound = (columns.par_iter().map(top).max().unwrap_or(-1) + 1) as u32;
        if bound as usize > 2 * columns.iter().map(|column| column.len()).sum::<usize>() {
            let mut sorted: Vec<u32> = codes().collect();
            sorted.dedup();
            sorted.sort_unstable();
            sorted.dedup();
            return Self {
                sorted,
                ranks: None,
            };
        }
        let mut ranks = vec![END; bound as usize];
        for column in columns {
            // The first column often has them all.
            if ranks.contains(&END) {
                for &code in column.iter() {
                    ranks
                        .get_mut(code as usize)
                        .into_iter()
                        .for_each(|rank| *rank = 0);
                }
            }
        }
        let sorted: Vec<u32> = (0..bound)
            .filter(|&code| ranks[code as usize] == 0)
            .collect();
        sorted
            .iter()
            .zip(0..)
            .for_each(|(&code, rank)| ranks[code as usize] = rank);
        Self {
            sorted,
            ranks: Some(ranks),
        }
    }

    #[inline]
    fn rank(&self, code: u32) -> usize {
        match &self.ranks {
            Some(ranks) => ranks[code as usize] as usize,
            None => self.sorted.partition_point(|&other| other < code),
        }
    }
}
