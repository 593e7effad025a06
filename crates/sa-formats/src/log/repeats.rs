//! Noticing rows that are copies, as in a sample from a replay buffer.
//!
//! Steps can be equal by chance, so only a row's number can show that it is a copy. Where tables were joined,
//! numbers recur too, but on rows that differ.

use foldhash::HashMap;

use super::{LogFault, rows::LogRow};
use crate::error::Failure;

/// So many rows are remembered at most, each in the slot that its number chooses.
const SLOTS: usize = 1 << 14;

/// So many rows must have a copy, though their pair has other outcomes too.
const ENOUGH: usize = 20;

#[derive(Clone, Copy)]
struct Original {
    row: LogRow,
    /// The line of its first copy.
    copied_on: Option<usize>,
}

pub(super) struct Repeats {
    /// By slot: a row's number, and its place among the originals.
    slots: Vec<Option<(u32, u32)>>,
    originals: Vec<Original>,
    /// Whether two rows with one number have differed.
    numbers_are_reused: bool,
}

fn outcome(row: &LogRow) -> (u32, u64, bool) {
    (row.next, row.reward.to_bits(), row.ended)
}

fn is_copy(a: &LogRow, b: &LogRow) -> bool {
    let place = |row: &LogRow| (row.state, row.action, row.lane(), row.time.to_bits());
    place(a) == place(b) && outcome(a) == outcome(b)
}

impl Repeats {
    pub fn new() -> Self {
        Self {
            slots: vec![None; SLOTS],
            originals: vec![],
            numbers_are_reused: false,
        }
    }

    #[inline]
    pub fn add(&mut self, number: u32, row: &LogRow) {
        match &mut self.slots[number as usize % SLOTS] {
            Some((kept, place)) if *kept == number => {
                let original = &mut self.originals[*place as usize];
                self.numbers_are_reused |= !is_copy(&original.row, row);
                original.copied_on.get_or_insert(row.line);
            }
            Some(_) => {}
            empty => {
                *empty = Some((number, self.originals.len() as u32));
                self.originals.push(Original {
                    row: *row,
                    copied_on: None,
                });
            }
        }
    }

    /// Runs without chance in them repeat by themselves, so only pairs with several outcomes count.
    pub fn check(&self) -> Result<(), Failure> {
        if self.numbers_are_reused {
            return Ok(());
        }
        // By pair: its only outcome, if it has just one.
        let mut outcomes = HashMap::default();
        for Original { row, .. } in &self.originals {
            let only = outcomes
                .entry((row.state, row.action))
                .or_insert(Some(outcome(row)));
            *only = only.filter(|&only| only == outcome(row));
        }
        let copies: Vec<_> = self
            .originals
            .iter()
            .filter(|Original { row, .. }| outcomes[&(row.state, row.action)].is_none())
            .filter_map(|original| Some((original.copied_on?, original.row.line)))
            .collect();
        match copies.iter().min() {
            Some(&(line, first)) if copies.len() >= ENOUGH => {
                Err(Failure::on_line(line, LogFault::RepeatedStep { first }))
            }
            _ => Ok(()),
        }
    }
}
