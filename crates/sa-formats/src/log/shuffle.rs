//! Noticing a shuffle in a log that has neither next states nor times.
//!
//! Each next state is then read from the next row, so a shuffle would give the steps of another
//! problem. No row can contradict the one before it, and all the evidence is indirect.

use foldhash::HashMap;

use super::{LogFault, repeats::Repeats, rows::LogRow};
use crate::{
    error::Failure,
    table::{
        Batch, Field, Kind, Table,
        codes::SPELT,
        headings::{is_unnamed, normalise},
    },
};

/// Fewer rows or episodes may look disordered by chance.
const ENOUGH: u64 = 20;

/// A column of row numbers, as pandas and R write. They keep their rows' first places.
pub(super) struct RowNumbers {
    field: Field,
    /// Whether a shuffle would change the steps.
    order_matters: bool,
    repeats: Repeats,
    /// The lane and the number of the last row.
    last: Option<(u64, u32)>,
    compared: u64,
    falls: u64,
}

impl RowNumbers {
    pub fn select(table: &mut Table<'_>, order_matters: bool) -> Option<Self> {
        let column = table.header.free().find(|&column| {
            let heading = &table.headings()[column];
            is_unnamed(heading) || ["index", "idx", "row", "rowid"].contains(&&*normalise(heading))
        })?;
        Some(Self {
            field: table.field(vec![column], Kind::Id),
            order_matters,
            repeats: Repeats::new(),
            last: None,
            compared: 0,
            falls: 0,
        })
    }

    pub fn add(&mut self, batch: &Batch, rows: &[LogRow]) {
        for (row, &number) in rows.iter().zip(&batch.ids(self.field).codes) {
            if number < SPELT {
                self.repeats.add(number, row);
            }
            if !self.order_matters {
                continue;
            }
            let now = (number < SPELT).then_some((row.lane(), number));
            let last = std::mem::replace(&mut self.last, now);
            if let Some((_, before)) = last.filter(|last| now.is_some() && last.0 == row.lane()) {
                self.compared += 1;
                // Where tables were joined, the numbers start again.
                self.falls += u64::from(number < before && number > 1);
            }
        }
    }

    /// Refuses copies of rows, and a shuffle, in which every other number falls.
    pub fn check(&self) -> Result<(), Failure> {
        self.repeats.check()?;
        if self.falls >= 3 && 4 * self.falls > self.compared {
            return Err(LogFault::Shuffled {
                sign: "the row numbers are out of order",
            }
            .into());
        }
        Ok(())
    }
}

/// Where the rows of each episode id lie.
#[derive(Default)]
pub(super) struct Scatter {
    lanes: u64,
    /// The rows that are not their lane's first, and the sum of their distances from its last.
    later_rows: u64,
    distances: u64,
    /// How many are at another distance than the row before was. Workers in turn keep theirs.
    uneven: u64,
    flags: u64,
    /// The rows that come after a flag in their lane, and after a flag in its first row.
    after_flag: u64,
    after_first_flag: u64,
}

impl Scatter {
    pub fn first_row(&mut self, row: &LogRow) {
        self.lanes += 1;
        self.flags += u64::from(row.is_flagged());
    }

    /// `earlier` is the distance that `last` had, or 0 if it was its lane's first row.
    #[inline]
    pub fn later_row(&mut self, last: &LogRow, row: &LogRow, distance: u64, earlier: u64) {
        self.later_rows += 1;
        self.distances = self.distances.saturating_add(distance);
        self.uneven += u64::from(earlier > 0 && distance != earlier);
        self.flags += u64::from(row.is_flagged());
        self.after_flag += u64::from(last.is_flagged());
        self.after_first_flag += u64::from(last.is_flagged() && earlier == 0);
    }

    pub fn check(&self) -> Result<(), LogFault> {
        let goes_on = self.later_rows - self.after_flag;
        let flags_come_last = self.flags > 0 && 4 * self.after_flag < self.flags;
        // In a shuffle, an episode's rows are about as far apart as there are episodes.
        let is_scattered = goes_on >= ENOUGH
            && 3 * self.uneven > self.later_rows
            && self.distances / self.later_rows >= self.lanes / 4;
        let sign = if is_scattered && !flags_come_last {
            "the rows of each episode are scattered through the log"
        } else if self.after_first_flag >= ENOUGH
            && 2 * self.after_first_flag > self.flags
            && goes_on > self.after_first_flag
        {
            "most episodes begin with the row that ends them"
        } else {
            return Ok(());
        };
        Err(LogFault::Shuffled { sign })
    }
}

/// How often each state came after each pair, or after a flag, in a log's first rows.
#[derive(Default)]
pub(super) struct Successions {
    counts: HashMap<(Option<(u32, u32)>, u32), f64>,
    total: u64,
    unflagged: u64,
}

impl Successions {
    const MOST: u64 = 200_000;
    /// With fewer steps, a true dependence is easily missed.
    const FEWEST: u64 = 500;
    /// So many rows must be outside the commonest state.
    const FEWEST_ELSEWHERE: f64 = 100.0;

    #[inline]
    pub fn add(&mut self, last: &LogRow, row: &LogRow) {
        if self.total < Self::MOST {
            let pair = (!last.is_flagged()).then_some((last.state, last.action));
            *self.counts.entry((pair, row.state)).or_default() += 1.0;
            self.total += 1;
            self.unflagged += u64::from(pair.is_some());
        }
    }

    /// Refuses a log in which Pearson's test finds no dependence, though it had the steps to.
    pub fn check(&self) -> Result<(), LogFault> {
        let mut by_pair: HashMap<_, f64> = HashMap::default();
        let mut by_state: HashMap<_, f64> = HashMap::default();
        for (&(pair, state), count) in &self.counts {
            *by_pair.entry(pair).or_default() += count;
            *by_state.entry(state).or_default() += count;
        }
        let total = self.total as f64;
        let commonest = by_state.values().copied().fold(0.0, f64::max);
        if self.unflagged < Self::FEWEST || total - commonest < Self::FEWEST_ELSEWHERE {
            return Ok(());
        }
        let shares = self
            .counts
            .iter()
            .map(|((pair, state), count)| count * count / (by_pair[pair] * by_state[state]));
        let statistic = total * (shares.sum::<f64>() - 1.0);
        let freedom = (by_pair.len() - 1) as f64 * (by_state.len() - 1) as f64;
        let deviation = (2.0 * freedom).sqrt();
        if total >= 20.0 * deviation && statistic < freedom + 5.0 * deviation {
            return Err(LogFault::Shuffled {
                sign: "each row's state seems independent of the row before",
            });
        }
        Ok(())
    }
}
