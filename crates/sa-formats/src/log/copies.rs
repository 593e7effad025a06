//! Noticing rows that are copies, as in a sample from a replay buffer or a log that was appended twice.
//!
//! Steps can be equal by chance, so only a key can show that a row is a copy: its number, or its episode and
//! step. Where the logs of several runs were joined, keys recur too, but on rows that differ.

use foldhash::HashMap;

use super::{LogFault, rows::LogRow};
use crate::error::Failure;

/// So many rows are remembered at most, each in the slot that its key chooses.
const SLOTS: usize = 1 << 14;

/// A fresh draw repeats an outcome that is not its pair's commonest at most half of the time. So to repeat this
/// many, and nine for each that differs, has a chance of less than 1 in 4,000.
const SURPRISES: u64 = 12;

/// So many copies are enough by themselves, if the key names the step.
const NAMED_COPIES: u64 = 20;

struct Original {
    row: LogRow,
    /// How many later rows with its key are equal to it and differ from it, and the line of the first equal one.
    equal: u64,
    different: u64,
    copied_on: Option<usize>,
}

#[derive(Default)]
pub(super) struct Copies {
    /// By slot: a key, and the place of its first row among the originals.
    slots: Vec<Option<(u64, u32)>>,
    originals: Vec<Original>,
    /// How many rows had the key of an earlier one, and how many of them differed from it.
    recurrences: u64,
    differences: u64,
}

fn outcome(row: &LogRow) -> (u32, u64, bool) {
    (row.next, row.reward.to_bits(), row.ended)
}

fn is_copy(a: &LogRow, b: &LogRow) -> bool {
    let place = |row: &LogRow| (row.pair(), row.track(), row.time.to_bits());
    place(a) == place(b) && outcome(a) == outcome(b)
}

impl Copies {
    #[inline]
    pub fn add(&mut self, key: u64, row: &LogRow) {
        if self.slots.is_empty() {
            self.slots = vec![None; SLOTS];
        }
        match &mut self.slots[key as usize % SLOTS] {
            Some((kept, place)) if *kept == key => {
                let original = &mut self.originals[*place as usize];
                self.recurrences += 1;
                if is_copy(&original.row, row) {
                    original.equal += 1;
                    original.copied_on.get_or_insert(row.line);
                } else {
                    original.different += 1;
                    self.differences += 1;
                }
            }
            Some(_) => {}
            empty => {
                *empty = Some((key, self.originals.len() as u32));
                self.originals.push(Original {
                    row: *row,
                    equal: 0,
                    different: 0,
                    copied_on: None,
                });
            }
        }
    }

    /// Whether keys recur on so many other rows that they are plainly reused.
    pub fn often_differ(&self) -> bool {
        self.differences > 1000 && 5 * self.differences > self.recurrences
    }

    /// Refuses copies. Runs without chance in them repeat by themselves, so they count only if the keys
    /// `name_steps`.
    pub fn check(&self, name_steps: bool) -> Result<(), Failure> {
        let copied = |it: &Original| Some((it.copied_on?, it.row.line));
        let Some((line, first)) = self.originals.iter().filter_map(copied).min() else {
            return Ok(());
        };
        let are_named = name_steps && self.recurrences >= NAMED_COPIES && self.differences == 0;
        let add = |sum: (u64, u64), it: &Original| (sum.0 + it.equal, sum.1 + it.different);
        let (equal, different) = self.surprising().fold((0, 0), add);
        if are_named || equal >= SURPRISES && equal > 9 * different {
            return Err(Failure::on_line(line, LogFault::RepeatedStep { first }));
        }
        Ok(())
    }

    /// The originals whose outcome is not their pair's commonest.
    fn surprising(&self) -> impl Iterator<Item = &Original> {
        let mut counts: HashMap<_, u64> = HashMap::default();
        let mut commonest = HashMap::default();
        for Original { row, .. } in &self.originals {
            let count = counts.entry((row.pair(), outcome(row))).or_default();
            *count += 1;
            let leader = commonest.entry(row.pair()).or_insert((0, outcome(row)));
            if *count > leader.0 {
                *leader = (*count, outcome(row));
            }
        }
        let originals = self.originals.iter();
        originals.filter(move |it| commonest[&it.row.pair()].1 != outcome(&it.row))
    }
}
