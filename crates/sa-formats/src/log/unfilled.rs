//! Noticing the rows of zeros that end a buffer which was saved before it was full.

use super::{LogFault, Vocabulary, rows::LogRow, states::StateSet};
use crate::{error::Failure, table::codes::MISSING};

/// A shorter run of zeros that continues the log may well be true steps.
const LONG_RUN: u64 = 10;

/// The runs of rows that hold nothing but zeros.
#[derive(Default)]
pub(super) struct ZeroRows {
    /// By state: whether its id is a zero.
    zero_states: Vec<bool>,
    /// The last other row, and the zero states of all such rows.
    before: Option<LogRow>,
    states: StateSet,
    /// Whether one of those rows does not continue the one before.
    has_breaks: bool,
    /// The present run, with its first row.
    run: u64,
    first: LogRow,
    longest_earlier: u64,
}

/// Whether an id is `0`, or is like `0.0` or `(0, 0)`.
fn is_zero(id: &str) -> bool {
    id.bytes().all(|byte| b"0.,() ".contains(&byte)) && id.contains('0')
}

/// Whether a row in a zero state holds nothing else but zeros.
fn is_blank(row: &LogRow, names: &Vocabulary) -> bool {
    (row.next == row.state || row.next == MISSING)
        && row.time == 0.0
        && row.lane() == 0
        && row.is_idle()
        && row.action != MISSING
        && is_zero(names.actions.name(row.action))
}

#[inline]
fn is_break(last: &LogRow, row: &LogRow) -> bool {
    last.next != row.state && last.next != MISSING && !last.is_flagged()
}

impl ZeroRows {
    pub fn add(&mut self, rows: &[LogRow], names: &Vocabulary) {
        let new_states = &names.states.names()[self.zero_states.len()..];
        self.zero_states
            .extend(new_states.iter().map(|id| is_zero(id)));
        let mut before = self.before.as_ref();
        for row in rows {
            if self.zero_states[row.state as usize] {
                if is_blank(row, names) {
                    if self.run == 0 {
                        self.first = *row;
                    }
                    self.run += 1;
                    continue;
                }
                self.states.insert(row.state);
            }
            if before.is_some_and(|last| is_break(last, row)) {
                self.has_breaks = true;
            }
            if self.run > 0 {
                self.longest_earlier = self.longest_earlier.max(self.run);
                self.run = 0;
            }
            before = Some(row);
        }
        self.before = before.copied();
    }

    /// Refuses a last run that does not continue the log, or is far longer than any other.
    pub fn check(&self) -> Result<(), Failure> {
        let Some(before) = self.before.filter(|_| self.run > 0) else {
            return Ok(());
        };
        let is_long = self.run > 2 * self.longest_earlier;
        let is_unfilled = if is_break(&before, &self.first) {
            !self.has_breaks || is_long && self.run >= LONG_RUN / 2
        } else {
            // A state that is entered once and never left, such as ruin, is no padding.
            let is_absorbed = before.next == self.first.state
                && !before.is_flagged()
                && !self.states.contains(self.first.state);
            is_long && self.run >= LONG_RUN && !is_absorbed
        };
        if is_unfilled {
            let fault = LogFault::Unfilled { rows: self.run };
            return Err(Failure::on_line(self.first.line, fault));
        }
        Ok(())
    }
}
