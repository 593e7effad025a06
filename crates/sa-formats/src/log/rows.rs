//! One row of a log, as it is written.

use crate::table::codes::MISSING;

/// What the log says of a row's place in its episode.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Place {
    #[default]
    Unmarked,
    First,
    /// Rows before it are missing, or came from another table.
    AfterGap,
    /// It is no step, and only holds the state in which its episode stopped.
    Final,
}

/// One row. An id that it lacks is [`MISSING`].
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct LogRow {
    pub state: u32,
    pub action: u32,
    pub next: u32,
    pub episode: u32,
    pub worker: u32,
    /// Whether it is flagged as ended, which a flag `done` may also be at a time limit.
    pub ended: bool,
    /// Whether it is flagged as cut short.
    pub cut: bool,
    pub place: Place,
    pub reward: f64,
    pub propensity: f64,
    pub time: f64,
    pub line: usize,
}

impl LogRow {
    /// Its *track*: the rows with one worker and one episode id, which follow each other in time. A log without
    /// ids is one track of many episodes.
    #[inline]
    pub fn track(&self) -> u64 {
        u64::from(self.worker) << 32 | u64::from(self.episode)
    }

    #[inline]
    pub fn pair(&self) -> (u32, u32) {
        (self.state, self.action)
    }

    #[inline]
    pub fn outcome(&self) -> (u32, u64, bool) {
        (self.next, self.reward.to_bits(), self.ended)
    }

    /// Whether two rows are the same but for their lines.
    #[inline]
    pub fn is_copy_of(&self, other: &Self) -> bool {
        let place = |row: &Self| (row.pair(), row.track(), row.time.to_bits());
        place(self) == place(other) && self.outcome() == other.outcome()
    }

    #[inline]
    pub fn is_flagged(&self) -> bool {
        self.ended | self.cut
    }

    /// Whether `row` is in the state that this one led to, for all that the log shows.
    #[inline]
    pub fn leads_to(&self, row: &Self) -> bool {
        self.next == row.state || self.next == MISSING
    }

    /// Whether it goes on to another state, so that the row after it shows their order.
    #[inline]
    pub fn moves(&self) -> bool {
        !self.is_flagged() && self.next != self.state && self.next != MISSING
    }

    /// Whether it has what a false step has: no reward and no flag.
    #[inline]
    pub fn is_idle(&self) -> bool {
        self.reward == 0.0 && !self.is_flagged()
    }
}
