//! From the codes of a model's ids to indices.

use foldhash::HashMap;
use itertools::Itertools;
use rayon::prelude::*;
use sa_mdp::build::{END, Names};

use crate::{
    key::{self, Key},
    table::codes::{IdColumn, SPELT, plain, spelling},
};

/// The ids of the states, or of the actions, of a whole file.
#[derive(Default)]
pub(crate) struct Ids {
    spelt: HashMap<Box<str>, u32>,
}

/// What [`Ids::number`] found.
pub(crate) struct Numbering {
    pub count: usize,
    pub names: Names,
    /// Whether any id is other than a plain number.
    pub any_spelt: bool,
}

/// Two spellings of one number that may be meant as two ids, each after its code.
pub(crate) struct Clash(pub [(u32, String); 2]);

/// One spelling in use.
struct Spelling {
    code: u32,
    text: String,
    key: Key,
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

    /// Appends a batch's column of codes to the file's.
    pub fn append(&mut self, all: &mut Vec<u32>, column: &IdColumn) {
        let global: Vec<u32> = column.spellings().map(|id| self.code(id)).collect();
        if global.is_empty() {
            return all.extend_from_slice(&column.codes);
        }
        all.extend(
            column
                .codes
                .iter()
                .map(|&code| spelling(code).map_or(code, |i| global[i])),
        );
    }

    /// Replaces the codes in `columns` by indices: numbers by value, then names as they come,
    /// column after column.
    pub fn number(self, columns: &mut [&mut [u32]], exact: bool) -> Result<Numbering, Clash> {
        let plain = Plain::among(columns);
        let count = plain.sorted.len();
        if self.spelt.is_empty() {
            let is_dense = plain
                .sorted
                .last()
                .is_none_or(|&last| last as usize + 1 == count);
            let mut names = Names::default();
            if !is_dense {
                names = plain.sorted.iter().map(u32::to_string).collect_vec().into();
                replace(columns, |code| plain.rank(code) as u32);
            }
            return Ok(Numbering {
                count,
                names,
                any_spelt: false,
            });
        }
        let place = |code: u32| spelling(code).map_or_else(|| plain.rank(code), |i| count + i);
        let mut index = vec![0; count + self.spelt.len()];
        let numbers = plain.sorted.iter().map(|&code| (code, code.to_string()));
        let mut spellings: Vec<_> = numbers
            .chain(self.in_order_of_use(columns))
            .map(|(code, text)| Spelling {
                code,
                key: Key::new(&text),
                text,
            })
            .collect();
        spellings.sort_by(|a, b| a.key.order(&b.key));
        if !exact {
            check_spellings(&spellings, columns, index.len(), place)?;
        }

        let mut names: Vec<String> = vec![];
        let mut known: HashMap<Key, u32> = HashMap::default();
        known.reserve(spellings.len());
        for Spelling { code, text, key } in spellings {
            let key = if exact { Key::exact(&text) } else { key };
            index[place(code)] = *known.entry(key).or_insert_with(|| {
                names.push(text);
                names.len() as u32 - 1
            });
        }
        replace(columns, |code| index[place(code)]);
        Ok(Numbering {
            count: names.len(),
            names: names.into(),
            any_spelt: true,
        })
    }

    /// Each spelling after its code, in the order in which `columns` use them.
    fn in_order_of_use(self, columns: &[&mut [u32]]) -> impl Iterator<Item = (u32, String)> {
        let mut unused = vec![None; self.spelt.len()];
        for (id, code) in self.spelt {
            unused[(code - SPELT) as usize] = Some(id);
        }
        let codes = columns.iter().flat_map(|column| column.iter());
        codes.filter_map(move |&code| Some((code, unused[spelling(code)?].take()?.into())))
    }
}

fn replace(columns: &mut [&mut [u32]], index: impl Fn(u32) -> u32) {
    for code in columns.iter_mut().flat_map(|column| column.iter_mut()) {
        if *code != END {
            *code = index(*code);
        }
    }
}

/// Refuses two spellings of one number that may be meant as two ids. `spellings` are in order.
fn check_spellings(
    spellings: &[Spelling],
    columns: &[&mut [u32]],
    places: usize,
    place: impl Fn(u32) -> usize,
) -> Result<(), Clash> {
    // A bit for each column that uses a spelling. Most files never need it.
    let used_in = std::cell::LazyCell::new(|| {
        let mut used_in = vec![0_u8; places];
        for (bit, column) in columns.iter().enumerate() {
            for &code in column.iter().filter(|&&code| code != END) {
                used_in[place(code)] |= 1 << bit;
            }
        }
        used_in
    });
    for same in spellings.chunk_by(|a, b| matches!(a.key, Key::Number(_)) && a.key == b.key) {
        for (later, a) in same.iter().enumerate() {
            for b in same[..later]
                .iter()
                .filter(|b| key::may_differ(&a.text, &b.text, true))
            {
                let in_one_column = used_in[place(a.code)] & used_in[place(b.code)] != 0;
                if key::may_differ(&a.text, &b.text, in_one_column) {
                    return Err(Clash([a, b].map(|id| (id.code, id.text.clone()))));
                }
            }
        }
    }
    Ok(())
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
            let sorted = codes().dedup().sorted_unstable().dedup().collect();
            return Self {
                sorted,
                ranks: None,
            };
        }
        let mut ranks = vec![END; bound as usize];
        for code in codes() {
            ranks[code as usize] = 0;
        }
        let sorted: Vec<u32> = (0..bound)
            .filter(|&code| ranks[code as usize] == 0)
            .collect();
        for (&code, rank) in sorted.iter().zip(0..) {
            ranks[code as usize] = rank;
        }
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
