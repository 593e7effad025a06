//! What is counted, row by row, that may show a [shuffle](super::shuffle).

use super::{
    LogFault,
    order::{Groups, Trend},
    rows::{LogRow, Place},
};
use crate::{error::Failure, table::codes::SPELT};

/// Fewer rows or episodes may look disordered by chance.
pub(super) const ENOUGH: u64 = 20;

/// A column of row numbers, which keep their rows' first places.
#[derive(Default)]
pub(super) struct RowNumbers {
    /// The track and the number of the last row.
    last: Option<(u64, u32)>,
    compared: u64,
    falls: u64,
}

impl RowNumbers {
    /// Where tables were joined, the numbers start again, and the row is marked as not following the one before.
    pub fn add(&mut self, rows: &mut [LogRow], numbers: &[u32]) {
        for (row, &number) in rows.iter_mut().zip(numbers) {
            let now = (number < SPELT).then_some((row.track(), number));
            let last = std::mem::replace(&mut self.last, now);
            if let Some((_, before)) = last.filter(|last| now.is_some() && last.0 == row.track()) {
                self.compared += 1;
                self.falls += u64::from(number < before && number > 1);
                if number < before && row.place == Place::Unmarked {
                    row.place = Place::AfterGap;
                }
            }
        }
    }

    /// Refuses a shuffle, in which every other number falls.
    pub fn check(&self) -> Result<(), Failure> {
        if self.falls >= 3 && 4 * self.falls > self.compared {
            let sign = "the row numbers are out of order";
            return Err(LogFault::Shuffled { sign }.into());
        }
        Ok(())
    }
}

/// Where the rows of each episode id lie.
#[derive(Default)]
pub(super) struct Scatter {
    /// The rows that are far enough into their episodes to tell, and how many are at another distance from the row
    /// before than that one was. Workers in turn keep theirs.
    pub later_rows: u64,
    pub uneven: u64,
    pub flags: u64,
    /// The rows that come after a flag under the same id, and after a flag in that id's first row.
    pub after_flag: u64,
    after_first_flag: u64,
}

impl Scatter {
    /// `earlier` is the distance that the row before had, or 0.
    #[inline]
    pub fn later_row(&mut self, distance: usize, earlier: usize) {
        self.later_rows += u64::from(earlier > 0);
        self.uneven += u64::from(earlier > 0 && distance != earlier);
    }

    /// Whether most flags are in the first row of an id, or of a count of steps, that then goes on.
    pub fn flags_come_first(&self) -> bool {
        self.after_first_flag >= ENOUGH && 2 * self.after_first_flag > self.flags
    }

    pub fn after_flag(&mut self, was_first_row: bool) {
        self.after_flag += 1;
        self.after_first_flag += u64::from(was_first_row);
    }
}

/// Whether the states, or the rewards, come in blocks.
#[derive(Default)]
pub(super) struct Blocks {
    states: Groups,
    rewards: Trend,
}

impl Blocks {
    pub fn add(&mut self, rows: &[LogRow]) {
        if self.states.trend.is_settled() && self.rewards.is_settled() {
            return;
        }
        for row in rows {
            self.states.push(row.state);
            self.rewards.push(row.reward);
        }
    }

    /// A process that is absorbed looks sorted too, but seldom takes so many rows and such a share of them to get there.
    pub fn are_sorted(&self) -> bool {
        const SLOW: u64 = 300;
        [&self.states.trend, &self.rewards].iter().any(|trend| {
            let before_last_block = trend.length - trend.tied;
            let is_slow = before_last_block >= SLOW && 50 * before_last_block >= trend.length;
            trend.is_sorted() && is_slow && trend.tied >= ENOUGH.min(trend.length / 100)
        })
    }
}
