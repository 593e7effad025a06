//! Noticing a shuffle in a log that has neither next states nor times.
//!
//! Each next state is then read from the next row, so a shuffle would give the steps of another
//! problem. No row can contradict the one before it, and all the evidence is indirect.

use foldhash::HashMap;

use super::{
    LogFault,
    evidence::Evidence,
    order::{Groups, Trend},
    rows::{LogRow, Place},
};
use crate::{
    error::Failure,
    table::codes::{MISSING, SPELT},
};

/// Fewer rows or episodes may look disordered by chance.
const ENOUGH: u64 = 20;

/// Refuses a log that shows any of the signs.
pub(super) fn check(evidence: &Evidence) -> Result<(), LogFault> {
    let Evidence { scatter, order, .. } = evidence;
    let flags_come_last = 4 * scatter.after_flag < scatter.flags;
    let is_uneven = scatter.later_rows >= ENOUGH && 3 * scatter.uneven > scatter.later_rows;
    let signs = [
        (
            is_uneven && 4 * order.id_falls > order.id_rises && !flags_come_last,
            "the rows of each episode are scattered through the log",
        ),
        (
            order.id_falls >= ENOUGH / 4 && order.id_rises == 0 && !flags_come_last,
            "the episodes run backwards",
        ),
        (
            evidence.blocks.are_sorted(),
            "they are sorted by state or by reward",
        ),
        (
            are_independent(evidence),
            "each row's state seems independent of the row before",
        ),
    ];
    match signs.into_iter().find(|&(is_shown, _)| is_shown) {
        Some((_, sign)) => Err(LogFault::Shuffled { sign }),
        None => Ok(()),
    }
}

/// Whether Pearson's test finds no dependence of the next state on the pair, though it had the steps to. Episode
/// ids show a shuffle by where they lie, and so spare a process whose states truly are independent.
fn are_independent(evidence: &Evidence) -> bool {
    /// With fewer steps, or fewer outside the commonest state, a true dependence is easily missed.
    const FEWEST: f64 = 500.0;
    const FEWEST_ELSEWHERE: f64 = 100.0;
    let mut counts: HashMap<_, f64> = HashMap::default();
    for (it, count) in evidence.outcomes.iter() {
        if !it.is_flagged() && it.next != MISSING {
            *counts.entry((Some(it.pair()), it.next)).or_default() += count;
        }
    }
    let steps: f64 = counts.values().sum();
    let starts = evidence.later_starts.iter();
    counts.extend(starts.map(|(&state, &count)| ((None, state), count)));

    let mut by_pair: HashMap<_, f64> = HashMap::default();
    let mut by_state: HashMap<_, f64> = HashMap::default();
    for (&(pair, state), count) in &counts {
        *by_pair.entry(pair).or_default() += count;
        *by_state.entry(state).or_default() += count;
    }
    let total: f64 = counts.values().sum();
    let commonest = by_state.values().copied().fold(0.0, f64::max);
    let has_ids = evidence.order.id_rises + evidence.order.id_falls > 0;
    if has_ids || steps < FEWEST || total - commonest < FEWEST_ELSEWHERE {
        return false;
    }
    let shares = counts
        .iter()
        .map(|((pair, state), count)| count * count / (by_pair[pair] * by_state[state]));
    let statistic = total * (shares.sum::<f64>() - 1.0);
    let freedom = (by_pair.len() - 1) as f64 * (by_state.len() - 1) as f64;
    let deviation = (2.0 * freedom).sqrt();
    total >= 20.0 * deviation && statistic < freedom + 5.0 * deviation
}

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
    later_rows: u64,
    uneven: u64,
    pub flags: u64,
    /// The rows that come after a flag under the same id, and after a flag in that id's first row.
    after_flag: u64,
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
    fn are_sorted(&self) -> bool {
        const SLOW: u64 = 300;
        [&self.states.trend, &self.rewards].iter().any(|trend| {
            let before_last_block = trend.length - trend.tied;
            let is_slow = before_last_block >= SLOW && 50 * before_last_block >= trend.length;
            trend.is_sorted() && is_slow && trend.tied >= ENOUGH.min(trend.length / 100)
        })
    }
}
