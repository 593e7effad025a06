//! Sorting a log by time, and noticing one that was sorted by something else.
//!
//! Rows that each continue the one before are nearly always in time order. But that says nothing
//! about the order of whole episodes, nor about a log whose episodes have one step or stay in one state.

use std::cmp::Ordering;

use foldhash::HashSet;
use rayon::slice::ParallelSliceMut;

use super::{
    LogFault,
    rows::{LogRow, LogShape},
    states::StateSet,
};
use crate::{error::Failure, table::codes::SPELT};

/// Fewer rows or episodes may well look sorted by chance.
const ENOUGH: u64 = 20;

/// Sorts rows by time, or by episode and then time if each episode has its own clock. Ties keep
/// the order of their lines.
///
/// Returns what the count of each episode's steps starts from, if there is such a count.
pub(super) fn sort(rows: &mut [LogRow], shape: &LogShape) -> Result<Option<f64>, Failure> {
    let earliest = rows
        .iter()
        .map(|row| row.time)
        .fold(f64::INFINITY, f64::min);
    let restarts = rows.iter().filter(|row| row.time == earliest).count() > 1;
    if shape.has_episode && restarts {
        rows.par_sort_unstable_by(|a, b| {
            (a.episode, a.worker)
                .cmp(&(b.episode, b.worker))
                .then_with(|| a.time.total_cmp(&b.time).then(a.line.cmp(&b.line)))
        });
    } else {
        rows.par_sort_unstable_by(|a, b| {
            a.time
                .total_cmp(&b.time)
                .then_with(|| (a.lane(), a.line).cmp(&(b.lane(), b.line)))
        });
    }
    let is_tie = |pair: &&[LogRow]| {
        shape.has_time && pair[0].lane() == pair[1].lane() && pair[0].time == pair[1].time
    };
    let is_copy = |pair: &[LogRow]| {
        pair[0]
            == LogRow {
                line: pair[0].line,
                ..pair[1]
            }
    };
    let mut ties = rows.windows(2).filter(is_tie);
    if let Some([first, second]) = ties.clone().next() {
        // Without episodes, a step is known by its number only if the numbers run through the whole log.
        let is_one_count = rows
            .last()
            .is_some_and(|last| last.time - earliest > rows.len() as f64 / 4.0);
        if shape.counts_steps && (shape.has_episode || is_one_count) && ties.all(is_copy) {
            return Err(Failure::on_line(
                second.line,
                LogFault::RepeatedStep { first: first.line },
            ));
        }
        if !shape.has_next {
            return Err(Failure::on_line(second.line, LogFault::Unordered));
        }
    }
    Ok(
        (shape.counts_steps && restarts && (earliest == 0.0 || earliest == 1.0))
            .then_some(earliest),
    )
}

/// How often a sequence has gone up and down.
#[derive(Default)]
struct Trend {
    last: f64,
    length: u64,
    ups: u64,
    downs: u64,
    /// How many values came before the first change, and up to the latest.
    changes_at: (u64, u64),
}

impl Trend {
    /// One that has gone both ways can show nothing more.
    #[inline]
    fn is_settled(&self) -> bool {
        self.ups > 0 && self.downs > 0
    }

    fn extend(&mut self, values: impl Iterator<Item = f64>) {
        if !self.is_settled() {
            for value in values {
                self.push(value);
            }
        }
    }

    #[inline]
    fn push(&mut self, value: f64) {
        if self.is_settled() {
            return;
        }
        if self.length > 0 && value != self.last {
            let is_first = self.ups + self.downs == 0;
            self.changes_at = (
                if is_first {
                    self.length
                } else {
                    self.changes_at.0
                },
                self.length,
            );
            self.ups += u64::from(value > self.last);
            self.downs += u64::from(value < self.last);
        }
        self.last = value;
        self.length += 1;
    }

    fn rises(&self) -> bool {
        self.ups > 0 && self.downs == 0
    }

    fn is_sorted(&self) -> bool {
        self.length >= ENOUGH && (self.ups == 0) != (self.downs == 0)
    }

    /// Whether it is sorted, and not merely by a few odd values at one end, such as a final reward.
    fn is_plainly_sorted(&self) -> bool {
        const FEW: u64 = 5;
        self.is_sorted() && self.changes_at.1 >= FEW && self.length - self.changes_at.0 >= FEW
    }
}

/// Whether a sequence of states ever comes back to one that it has left.
#[derive(Default)]
struct Runs {
    last: Option<u32>,
    seen: StateSet,
    length: u64,
    runs: u64,
    comes_back: bool,
}

impl Runs {
    #[inline]
    fn push(&mut self, state: u32) {
        if self.comes_back {
            return;
        }
        self.length += 1;
        if self.last.replace(state) != Some(state) {
            self.comes_back = self.seen.contains(state);
            self.seen.insert(state);
            self.runs += 1;
        }
    }

    fn is_grouped(&self) -> bool {
        !self.comes_back && self.runs > 1 && self.length >= ENOUGH.max(2 * self.runs)
    }
}

/// Evidence that a log was sorted by its states or its outcomes.
#[derive(Default)]
pub(super) struct Sortedness {
    times: Trend,
    episode_ids: Trend,
    rewards: Trend,
    states: Runs,
    /// How many rows continue an episode, and whether one does so in another state, or at an earlier time.
    continuations: u64,
    moves: bool,
    time_falls: bool,
    /// The ways in which the outcome changed between consecutive rows of one pair, while nothing has moved.
    changes: HashSet<(u64, u64)>,
    changes_back: bool,
    previous: Option<LogRow>,
    returns: Trend,
    lengths: Trend,
    last_rewards: Trend,
    last_states: Runs,
}

/// What a log seems to be sorted by.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum SortedBy {
    /// The values in single rows.
    Rows,
    /// What whole episodes came to.
    Episodes,
}

impl Sortedness {
    #[inline]
    pub fn row(&mut self, row: &LogRow) {
        self.times.push(row.time);
        self.rewards.push(row.reward);
        self.states.push(row.state);
        if !self.moves && !self.changes_back {
            self.compare_outcomes(row);
        }
    }

    /// In a log that is sorted by pair and then by outcome, an outcome that has changed never changes back.
    fn compare_outcomes(&mut self, row: &LogRow) {
        const REMEMBERED: usize = 1 << 16;
        let outcome = |row: &LogRow| {
            (
                row.reward.to_bits(),
                u64::from(row.next) << 1 | u64::from(row.ended),
            )
        };
        let Some(last) = self.previous.replace(*row) else {
            return;
        };
        if (last.state, last.action) != (row.state, row.action) || outcome(&last) == outcome(row) {
            return;
        }
        let way = match row.reward.total_cmp(&last.reward) {
            Ordering::Less => (0, 1),
            Ordering::Greater => (1, 0),
            Ordering::Equal => (2 + outcome(&last).1, 2 + outcome(row).1),
        };
        self.changes_back = self.changes.contains(&(way.1, way.0));
        if self.changes.len() < REMEMBERED {
            self.changes.insert(way);
        }
    }

    #[inline]
    pub fn continuation(&mut self, last: &LogRow, row: &LogRow) {
        self.continuations += 1;
        self.moves |= last.state != row.state;
        self.time_falls |= row.time < last.time;
    }

    /// [`row`](Self::row) and [`continuation`](Self::continuation) for each row after the first, in
    /// a stretch of an episode whose time does not fall.
    pub fn stretch(&mut self, stretch: &[LogRow], shape: &LogShape) {
        let rows = &stretch[1..];
        if !(self.moves && self.states.comes_back) {
            for (last, row) in stretch.iter().zip(rows) {
                self.row(row);
                self.continuation(last, row);
            }
            return;
        }
        self.continuations += rows.len() as u64;
        self.rewards.extend(rows.iter().map(|row| row.reward));
        if shape.has_time {
            self.times.extend(rows.iter().map(|row| row.time));
        }
    }

    pub fn new_lane(&mut self, row: &LogRow) {
        // Ids that are not plain numbers were numbered as they came, so they would always rise.
        self.episode_ids.push(if row.episode < SPELT {
            row.episode.into()
        } else {
            -1.0
        });
    }

    pub fn episode(&mut self, last: &LogRow, steps: u64, total: f64) {
        self.returns.push(total);
        self.lengths.push(steps as f64);
        self.last_rewards.push(last.reward);
        self.last_states.push(if last.next < SPELT {
            last.next
        } else {
            last.state
        });
    }

    /// What the log seems to be sorted by, unless its times or its episode numbers vouch for its order.
    pub fn verdict(&self, shape: &LogShape) -> Option<SortedBy> {
        let is_vouched_for = self.times.rises() || self.episode_ids.rises();
        let has_timed_steps = shape.has_time && !self.time_falls && (self.times.ups > 0);
        let stays = !self.moves && self.previous.is_some();
        let by_rows = self.states.is_grouped()
            || !shape.has_next && self.rewards.is_plainly_sorted()
            || stays && self.rewards.is_sorted()
            || stays
                && self.rewards.length >= ENOUGH
                && !self.changes.is_empty()
                && !self.changes_back;
        let trends = [&self.returns, &self.lengths, &self.last_rewards];
        let by_episodes =
            trends.iter().any(|trend| trend.is_sorted()) || self.last_states.is_grouped();
        if by_rows && self.continuations > 0 && !has_timed_steps {
            Some(SortedBy::Rows)
        } else {
            ((by_episodes || by_rows && self.continuations == 0) && !is_vouched_for)
                .then_some(SortedBy::Episodes)
        }
    }
}
