//! From the ids of a file to indices.
//!
//! While a file is read, an id is a *code*: a small whole number in its plain spelling is its own
//! code, and any other id is [`SPELT`] plus its place in a list of spellings.

use std::collections::HashMap;

use super::{error::Cause, key::Key};
use crate::mdp::{
    Names,
    build::{END, check_size},
};

const SPELT: u32 = 1 << 31;

/// The code of an id of at most nine digits, without sign or leading zero.
#[inline]
pub(super) fn plain(id: &[u8]) -> Option<u32> {
    if !matches!(id, [b'0'] | [b'1'..=b'9', ..]) || id.len() > 9 {
        return None;
    }
    id.iter().try_fold(0, |n, &byte| byte.is_ascii_digit().then(|| 10 * n + u32::from(byte - b'0')))
}

/// Spellings met in one column of one piece of a file. They may repeat.
#[derive(Default)]
pub(super) struct Spellings {
    text: String,
    ends: Vec<usize>,
    /// Where the latest starts in `text`.
    latest: usize,
}

impl Spellings {
    /// A code that only [`Ids::append`] understands.
    pub fn code(&mut self, id: &str) -> u32 {
        if self.ends.is_empty() || self.text[self.latest..] != *id {
            self.latest = self.text.len();
            self.text.push_str(id);
            self.ends.push(self.text.len());
        }
        SPELT + self.ends.len() as u32 - 1
    }

    fn get(&self, index: usize) -> &str {
        let start = index.checked_sub(1).map_or(0, |previous| self.ends[previous]);
        &self.text[start..self.ends[index]]
    }

    pub fn is_empty(&self) -> bool {
        self.ends.is_empty()
    }
}

/// The ids of the states, or of the actions, of a whole file.
#[derive(Default)]
pub(super) struct Ids {
    spelt: HashMap<Box<str>, u32>,
}

/// What [`Ids::number`] found.
pub(super) struct Numbering {
    pub count: usize,
    pub names: Names,
    /// The index of a marker such as `NA`, if it is the only id that is not a number.
    pub missing: Option<u32>,
}

impl Ids {
    pub fn code(&mut self, id: &str) -> u32 {
        plain(id.as_bytes()).or_else(|| self.spelt.get(id).copied()).unwrap_or_else(|| {
            let code = SPELT + self.spelt.len() as u32;
            self.spelt.insert(id.into(), code);
            code
        })
    }

    /// Appends a piece's columns of codes to the file's.
    ///
    /// It goes row by row, so that the order of names does not depend on where pieces are cut.
    pub fn append<const N: usize>(
        &mut self,
        mut columns: [(&mut Vec<u32>, &[u32], &Spellings); N],
    ) {
        if columns.iter().all(|(.., spellings)| spellings.is_empty()) {
            return columns.iter_mut().for_each(|(all, codes, _)| all.extend_from_slice(codes));
        }
        let mut latest = [(END, END); N];
        for row in 0..columns[0].1.len() {
            for ((all, codes, spellings), (local, global)) in columns.iter_mut().zip(&mut latest) {
                if codes[row] != *local {
                    *local = codes[row];
                    *global = match *local {
                        END => END,
                        SPELT.. => self.code(spellings.get((*local - SPELT) as usize)),
                        code => code,
                    };
                }
                all.push(*global);
            }
        }
    }

    /// Replaces the codes in `columns` by indices: numbers by value, then names as they came.
    pub fn number(
        self,
        what: &'static str,
        columns: &mut [&mut [u32]],
    ) -> Result<Numbering, Cause> {
        let plain = Plain::among(columns);
        let mut spellings: Vec<_> = self.spelt.into_iter().collect();
        spellings.sort_unstable_by_key(|&(_, code)| code);
        let ids = plain.sorted.iter().map(u32::to_string);
        let ids = ids.chain(spellings.iter().map(|(id, _)| id.to_string()));

        let (numbering, index) = if !spellings.is_empty() {
            let (numbering, index) = merge(ids);
            (numbering, Some(index))
        } else if plain.sorted.last().is_none_or(|&last| last as usize + 1 == plain.sorted.len()) {
            let count = plain.sorted.len();
            check_size(what, count)?;
            return Ok(Numbering { count, names: Names::default(), missing: None });
        } else {
            let names = Names(Some(ids.collect()));
            (Numbering { count: plain.sorted.len(), names, missing: None }, None)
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
}

/// Orders distinct spellings and joins those of one value. Also gives each spelling's index.
fn merge(spellings: impl Iterator<Item = String>) -> (Numbering, Vec<u32>) {
    let mut ids: Vec<_> =
        spellings.enumerate().map(|(place, id)| (Key::new(&id), place, id)).collect();
    ids.sort_by(|a, b| a.0.order(&b.0));
    let mut index = vec![0; ids.len()];
    let mut names = vec![];
    for same in ids.chunk_by_mut(|a, b| a.0 == b.0) {
        same.iter().for_each(|&(_, place, _)| index[place] = names.len() as u32);
        names.push(std::mem::take(&mut same[0].2));
    }
    let missing =
        matches!(&ids[..], [.., (Key::Number(_), ..), (last, ..)] if last.marks_missing());
    let missing = missing.then(|| names.len() as u32 - 1);
    (Numbering { count: names.len(), names: Names(Some(names)), missing }, index)
}

/// The plain codes in use.
struct Plain {
    sorted: Vec<u32>,
    /// By code, unless the codes are so spread out that a table would outgrow the file.
    ranks: Option<Vec<u32>>,
}

impl Plain {
    fn among(columns: &[&mut [u32]]) -> Self {
        let codes = || columns.iter().flat_map(|c| c.iter().copied()).filter(|&code| code < SPELT);
        let bound = codes().fold(0, |bound, code| bound.max(code + 1));
        if bound as usize > 4 * columns[0].len() {
            let mut sorted: Vec<u32> = codes().collect();
            sorted.dedup();
            sorted.sort_unstable();
            sorted.dedup();
            return Self { sorted, ranks: None };
        }
        let mut ranks = vec![END; bound as usize];
        codes().for_each(|code| ranks[code as usize] = 0);
        let sorted: Vec<u32> = (0..bound).filter(|&code| ranks[code as usize] == 0).collect();
        sorted.iter().zip(0..).for_each(|(&code, rank)| ranks[code as usize] = rank);
        Self { sorted, ranks: Some(ranks) }
    }

    #[inline]
    fn rank(&self, code: u32) -> usize {
        match &self.ranks {
            Some(ranks) => ranks[code as usize] as usize,
            None => self.sorted.partition_point(|&other| other < code),
        }
    }
}
