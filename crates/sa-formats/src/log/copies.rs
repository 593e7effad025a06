//! Noticing rows that are copies, as in a sample from a replay buffer or a log that was appended twice.
//!
//! Steps can be equal by chance, so only a key can show that a row is a copy: its number, its time, or its episode
//! and step. Where the logs of several runs were joined, keys recur too, but on rows that differ.

use foldhash::HashMap;

use super::{LogFault, rows::LogRow};
use crate::error::Failure;

/// So many rows are remembered at most, each in the slot that its key chooses.
const SLOTS: usize = 1 << 14;

/// A *surprise* is a row whose outcome is not that of its pair's last. A fresh draw repeats at most about every
/// other one. So it is no chance if so many are repeated while no row differs, or in one stretch.
const SURPRISES: u64 = 24;
const SURPRISES_IN_A_STRETCH: u64 = 80;

/// So many copies are enough by themselves, if the key names the step.
const NAMED_COPIES: u64 = 20;

#[derive(Default)]
pub(super) struct Copies {
    /// By slot: a key, and the place of its latest row among `rows`.
    slots: Vec<Option<(u64, u32)>>,
    rows: Vec<LogRow>,
    /// How many rows had the key of an earlier one, and how many of them differed from it.
    recurrences: u64,
    differences: u64,
    /// By pair: the outcome of its last copy.
    outcomes: HashMap<(u32, u32), (u32, u64, bool)>,
    /// The surprises since a row last differed, and the lines of the first copy since then and of its original.
    surprises: u64,
    lines: Option<(usize, usize)>,
}

impl Copies {
    #[inline]
    pub fn add(&mut self, key: u64, row: &LogRow) {
        if self.slots.is_empty() {
            self.slots = vec![None; SLOTS];
        }
        match &mut self.slots[key as usize % SLOTS] {
            Some((kept, place)) if *kept == key => {
                let earlier = std::mem::replace(&mut self.rows[*place as usize], *row);
                self.compare(&earlier, row);
            }
            Some(_) => {}
            empty => {
                *empty = Some((key, self.rows.len() as u32));
                self.rows.push(*row);
            }
        }
    }

    fn compare(&mut self, earlier: &LogRow, row: &LogRow) {
        self.recurrences += 1;
        if row.is_copy_of(earlier) {
            self.lines.get_or_insert((row.line, earlier.line));
            // A row that was cut short may lack the next state that the others have.
            if !row.cut {
                let last = self.outcomes.insert(row.pair(), row.outcome());
                self.surprises += u64::from(last.is_some_and(|last| last != row.outcome()));
            }
        } else if self.surprises < SURPRISES_IN_A_STRETCH {
            self.differences += 1;
            (self.surprises, self.lines) = (0, None);
        }
    }

    /// Refuses copies. Runs without chance in them repeat by themselves, so they count only if the keys
    /// `name_steps`.
    pub fn check(&self, name_steps: bool) -> Result<(), Failure> {
        let are_many =
            self.surprises >= SURPRISES || name_steps && self.recurrences >= NAMED_COPIES;
        let are_copies =
            self.differences == 0 && are_many || self.surprises >= SURPRISES_IN_A_STRETCH;
        refusal(self.lines.filter(|_| are_copies))
    }

    /// Whether keys recur on so many other rows that they are plainly reused.
    pub fn often_differ(&self) -> bool {
        self.differences > 10_000 && 5 * self.differences > self.recurrences
    }
}

/// Rows that have the track and the time of the row above.
#[derive(Default)]
pub(super) struct Ties {
    last: Option<LogRow>,
    /// How many rows have the track of the row above, how many of them its time, and how many are copies of it.
    rows: u64,
    ties: u64,
    copies: u64,
    lines: Option<(usize, usize)>,
    /// How many have a later time and differ otherwise too.
    changes: u64,
}

impl Ties {
    pub fn add(&mut self, rows: &[LogRow]) {
        let above = self.last.iter().chain(rows);
        for (above, row) in above.zip(&rows[usize::from(self.last.is_none()).min(rows.len())..]) {
            let is_alike = above.pair() == row.pair() && above.outcome() == row.outcome();
            let in_track = above.track() == row.track();
            let is_tie = in_track && above.time == row.time;
            self.rows += u64::from(in_track);
            self.ties += u64::from(is_tie);
            self.changes += u64::from(in_track && !is_tie && !is_alike);
            if is_tie && is_alike {
                self.copies += 1;
                self.lines.get_or_insert((row.line, above.line));
            }
        }
        self.last = rows.last().copied().or(self.last);
    }

    /// Whether so many rows share their time that it does not confirm their order.
    pub fn are_common(&self) -> bool {
        10 * self.ties > self.rows
    }

    /// Refuses ties that are all copies, as a join makes, where other rows often differ from the row above.
    pub fn check(&self) -> Result<(), Failure> {
        let alike = 1.0 - self.changes as f64 / (self.rows - self.ties + 1) as f64;
        let is_beyond_chance =
            self.changes >= NAMED_COPIES && alike.powf(self.copies as f64) < 1e-9;
        refusal(
            self.lines
                .filter(|_| self.copies == self.ties && is_beyond_chance),
        )
    }
}

/// The refusal of a copy, given its line and that of its original.
fn refusal(lines: Option<(usize, usize)>) -> Result<(), Failure> {
    lines.map_or(Ok(()), |(line, first)| {
        Err(Failure::on_line(line, LogFault::RepeatedStep { first }))
    })
}
