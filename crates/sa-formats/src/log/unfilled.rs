//! Noticing the rows of zeros that end a buffer which was saved before it was full.

use super::{LogFault, Vocabulary, rows::LogRow};
use crate::{error::Failure, table::codes::MISSING};

/// A shorter run of zeros may well be true steps, unless it is the log's only break.
const SHORTEST_RUN: u64 = 5;

/// The runs of *blank* rows, which hold nothing but zeros.
#[derive(Default)]
pub(super) struct ZeroRows {
    /// By state: whether its id is a zero.
    zero_states: Vec<bool>,
    /// The last other row, and whether one of those does not continue the one before.
    before: Option<LogRow>,
    has_breaks: bool,
    /// Whether one of them goes on to a zero state.
    is_entered: bool,
    /// How many earlier visits to a zero state were blank, and how many did something else.
    blanks: u64,
    others: u64,
    /// The present run, with its first row.
    run: u64,
    first: LogRow,
}

/// Whether an id is `0`, or is like `0.0` or `(0, 0)`.
fn is_zero(id: &str) -> bool {
    id.bytes().all(|byte| b"0.,() ".contains(&byte)) && id.contains('0')
}

/// Whether a row in a zero state holds nothing else but zeros.
fn is_blank(row: &LogRow, names: &Vocabulary) -> bool {
    row.leads_to(row)
        && row.time == 0.0
        && row.episode == 0
        && row.is_idle()
        && row.action != MISSING
        && is_zero(names.actions.name(row.action))
}

#[inline]
fn is_break(last: &LogRow, row: &LogRow) -> bool {
    !last.leads_to(row) && !last.is_flagged()
}

impl ZeroRows {
    pub fn add(&mut self, rows: &[LogRow], names: &Vocabulary) {
        let new_states = &names.states.names()[self.zero_states.len()..];
        self.zero_states
            .extend(new_states.iter().map(|id| is_zero(id)));
        let is_zero_state = |state: u32| self.zero_states.get(state as usize) == Some(&true);
        let mut before = self.before.as_ref();
        for row in rows {
            if is_zero_state(row.state) {
                if is_blank(row, names) {
                    if self.run == 0 {
                        self.first = *row;
                    }
                    self.run += 1;
                    continue;
                }
                self.others += 1;
            } else if self.run > 0 && row.next == MISSING && row.track() == self.first.track() {
                // The run's last row left the state.
                self.others += 1;
            }
            if !self.is_entered {
                self.is_entered = is_zero_state(row.next) && !row.is_flagged();
            }
            self.has_breaks |= before.is_some_and(|last| is_break(last, row));
            self.blanks += std::mem::take(&mut self.run);
            before = Some(row);
        }
        self.before = before.copied();
    }

    /// Refuses a last run that does not continue the log, or is too long to be chance.
    pub fn check(&self) -> Result<(), Failure> {
        let Some(before) = self.before.filter(|_| self.run > 0) else {
            return Ok(());
        };
        let is_only_break = is_break(&before, &self.first) && !self.has_breaks;
        let is_unlikely = if self.others + self.blanks > 0 {
            self.others > 0 && self.chance_of_run() < 1e-4
        } else {
            // A state that is entered once and never left, such as ruin, is no padding.
            !self.is_entered && before.next != MISSING
        };
        if is_only_break || is_unlikely && self.run >= SHORTEST_RUN {
            let fault = LogFault::Unfilled { rows: self.run };
            return Err(Failure::on_line(self.first.line, fault));
        }
        Ok(())
    }

    /// The chance of so many blanks in a row, given the earlier visits, by Laplace's rule of succession.
    fn chance_of_run(&self) -> f64 {
        let visits = (self.blanks + self.others) as f64;
        let blank = |k: u64| (self.blanks + k + 1) as f64 / (visits + k as f64 + 2.0);
        (0..self.run).map(blank).product()
    }
}
