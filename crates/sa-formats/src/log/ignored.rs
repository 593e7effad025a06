//! Columns that have no role, but seem to show something that the steps depend on.

use foldhash::HashSet;

use super::{
    LogFault,
    outcomes::{FALSE_ALARM, Outcomes},
    rows::LogRow,
    sample::{Ignored, SEVERAL, Sample},
};
use crate::{
    Role,
    error::{Cause, Failure},
    table::headings::{may_name_a_unit, normalise},
};

/// Words in the headings of flags that may mark an ending, and of numbers that fall as time goes on.
const ENDINGS: [&str; 10] = [
    "dead", "died", "death", "alive", "churn", "reset", "over", "end", "exit", "stop",
];
const FALLING: [&str; 7] = [
    "epsilon",
    "alpha",
    "rate",
    "temperature",
    "left",
    "remaining",
    "budget",
];

impl Sample {
    /// Refuses a column that seems to mark the endings of a log that has no flag.
    pub fn refuse_unread_endings(&self) -> Result<(), LogFault> {
        for column in self.ignored.iter().filter(|it| it.values.len() == 2) {
            let name = normalise(&column.heading);
            let is_zero = |value: usize| column.values[value].parse() == Ok(0.0);
            let is_discount = name.starts_with("discount") || name == "gamma";
            let word = name.strip_prefix("is").unwrap_or(&name);
            let is_named = ENDINGS
                .iter()
                .any(|it| word.strip_prefix(it).is_some_and(|rest| rest.len() < 3));
            let resets = || {
                column
                    .two_values()
                    .any(|value| self.starts_again_after(column, value))
            };
            let role = if is_discount && column.two_values().any(is_zero) {
                Role::Discount
            } else if is_named || resets() && !self.is_fixed_by_pair(column) {
                Role::Terminated
            } else {
                continue;
            };
            let heading = column.heading.clone();
            return Err(LogFault::UnreadColumn { heading, role });
        }
        Ok(())
    }

    /// Whether every row with a value is followed by the first state, which chance would hardly bring about.
    fn starts_again_after(&self, column: &Ignored, value: usize) -> bool {
        let is_start = |row: &LogRow| row.state == self.rows[0].state;
        let share =
            self.rows.iter().filter(|row| is_start(row)).count() as f64 / self.rows.len() as f64;
        let marked = self.rows[1..].iter().zip(&column.cells);
        let mut after = marked
            .filter(|(_, cell)| **cell == value)
            .map(|(row, _)| row);
        let chance = share.powf(after.clone().count() as f64) * self.ignored.len() as f64;
        chance < FALSE_ALARM / 10.0 && after.all(is_start)
    }

    /// Refuses a column that seems to name the units that a log without episode ids follows: by its heading, by
    /// telling apart the rows of one time, or by coming in blocks whose last rows lead elsewhere than others.
    pub fn refuse_units(&self) -> Result<(), Failure> {
        let steps: Vec<_> = self
            .rows
            .windows(2)
            .map(|two| LogRow {
                next: two[1].state,
                ..two[0]
            })
            .collect();
        let mut outcomes = Outcomes::default();
        outcomes.add(steps.iter());
        for column in self.ignored.iter().filter(|it| it.values.len() > 1) {
            // Values are numbered as they come, so those of blocks never fall.
            let has_blocks = column.cells.is_sorted() && 2 * column.values.len() <= self.rows.len();
            let lead_elsewhere = || {
                // A row after a flag may be padding.
                let is_last = |&at: &usize| {
                    column.cells[at] != column.cells[at + 1] && !steps[at - 1].is_flagged()
                };
                let lasts: Vec<_> = (1..steps.len())
                    .filter(is_last)
                    .map(|at| steps[at])
                    .collect();
                outcomes.are_unlike(&lasts, |it| (!it.is_flagged()).then_some(it.next))
            };
            if may_name_a_unit(&column.heading)
                || self.parts_ties(column)
                || has_blocks && lead_elsewhere()
            {
                let (heading, role) = (column.heading.clone(), Role::Episode);
                return Err(Cause::NearColumn { heading, role }.into());
            }
        }
        Ok(())
    }

    /// Whether many rows share a time, and a column's few values tell them all apart.
    fn parts_ties(&self, column: &Ignored) -> bool {
        let times = || self.rows.iter().map(|row| row.time.to_bits());
        let has_ties = self.shape.has_time
            && !self.shape.counts_steps
            && 2 * times().collect::<HashSet<_>>().len() <= self.rows.len();
        has_ties
            && 2 * column.values.len() <= self.rows.len()
            && times().zip(&column.cells).collect::<HashSet<_>>().len() == self.rows.len()
    }

    /// Refuses a column that counts the steps of each track, and skips some.
    pub fn refuse_skipping_count(&self) -> Result<(), LogFault> {
        let skips = |counts: &[f64]| {
            let pairs = self.rows.windows(2).zip(counts.windows(2));
            let in_episode =
                pairs.filter(|(two, _)| two[0].track() == two[1].track() && !two[0].is_flagged());
            let rises: Vec<_> = in_episode.map(|(_, two)| two[1] - two[0]).collect();
            let ones = rises.iter().filter(|&&rise| rise == 1.0).count();
            let are_whole = rises.iter().all(|&rise| rise >= 1.0 && rise.fract() == 0.0);
            are_whole && 4 * ones > rises.len() && rises.len() >= ones + SEVERAL
        };
        match self.column_whose_numbers(skips) {
            Some(heading) => Err(LogFault::UnreadColumn {
                heading,
                role: Role::Step,
            }),
            None => Ok(()),
        }
    }

    /// A column that only falls from one row of a track to the next, but for rises into a flagged row: that is
    /// where each episode would begin, if the log were upside down.
    pub fn column_falling_by_row(&self) -> Option<String> {
        let is_falling = |times: &[f64]| {
            let mut falls = 0;
            for (rows, times) in self.rows.windows(2).zip(times.windows(2)) {
                if rows[0].track() == rows[1].track() && !rows[1].is_flagged() {
                    if times[1] > times[0] {
                        return false;
                    }
                    falls += usize::from(times[1] < times[0]);
                }
            }
            falls >= SEVERAL
        };
        self.column_whose_numbers(is_falling)
    }

    /// A column that only falls from one episode to the next, and not between rows that show their own order.
    pub fn column_falling_by_episode(&self) -> Option<String> {
        let is_falling = |times: &[f64]| {
            let (mut first, mut falls) = (times[0], 0);
            for (rows, times) in self.rows.windows(2).zip(times.windows(2)) {
                if rows[0].is_flagged() {
                    if times[1] > first {
                        return false;
                    }
                    falls += usize::from(times[1] < std::mem::replace(&mut first, times[1]));
                } else if rows[0].moves() && times[1] < times[0] {
                    return false;
                }
            }
            falls >= 2 * SEVERAL
        };
        self.column_whose_numbers(is_falling)
    }

    fn column_whose_numbers(&self, test: impl Fn(&[f64]) -> bool) -> Option<String> {
        let passes = |column: &&Ignored| {
            let name = normalise(&column.heading);
            let is_meant_to_fall = FALLING.iter().any(|word| name.contains(word)) || name == "lr";
            !is_meant_to_fall
                && column.values.len() > SEVERAL
                && column.numbers().any(|it| test(&it))
        };
        self.ignored
            .iter()
            .find(passes)
            .map(|it| it.heading.clone())
    }
}
