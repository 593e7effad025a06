//! Taking each next state from the next row, in a log that has no column for it.

use foldhash::HashMap;

use super::{
    LogFault,
    columns::LogShape,
    layout::RowKind,
    reading::{Reading, Resets},
    rows::{LogRow, Place},
};
use crate::table::codes::MISSING;

/// Holds each row back until the next of its track has come, and then gives it with its next state.
///
/// Whatever the layout, the rows that come out are steps, but for those in the place [`Place::Final`].
pub(super) struct Pairing<'a> {
    shape: &'a LogShape,
    reading: &'a Reading,
    /// The row that waits last, and those of the other workers or, if they are interleaved, episodes.
    waiting: Option<LogRow>,
    others: HashMap<u64, LogRow>,
    out: Vec<LogRow>,
    pub found: PairingEvidence,
}

/// What the rows show about how they belong together.
#[derive(Default)]
pub(super) struct PairingEvidence {
    pub intervals: Intervals,
    /// The line of the first row that holds a final state, and has a reward all the same.
    pub final_reward: Option<usize>,
    pub actions: ArrivalActions,
    pub orphans: Orphans,
}

/// The rows that follow no other of their episode, though they are not marked as its first.
#[derive(Default)]
pub(super) struct Orphans {
    /// How many rows are so marked.
    firsts: u64,
    middles: u64,
    finals: u64,
    /// The line of the first that only holds a final state.
    final_line: usize,
}

impl Orphans {
    fn add(&mut self, row: &LogRow) {
        if row.place != Place::Final {
            self.middles += 1;
        } else if self.finals == 0 {
            (self.finals, self.final_line) = (1, row.line);
        } else {
            self.finals += 1;
        }
    }

    /// Whether there are too many to be the episodes that were under way when the log began.
    pub fn show_disorder(&self) -> bool {
        self.firsts >= 5 && 4 * self.middles > self.firsts + 20
    }

    /// The line of one of many final states that no step leads to.
    pub fn empty_episode(&self) -> Option<usize> {
        (self.finals >= 5).then_some(self.final_line)
    }
}

impl<'a> Pairing<'a> {
    pub fn new(shape: &'a LogShape, reading: &'a Reading) -> Self {
        Self {
            shape,
            reading,
            waiting: None,
            others: HashMap::default(),
            out: vec![],
            found: PairingEvidence::default(),
        }
    }

    /// The rows that `rows` complete, which are those very rows if they have their next states.
    pub fn steps<'r>(&'r mut self, rows: &'r [LogRow]) -> &'r [LogRow] {
        if self.shape.has_next {
            return rows;
        }
        self.out.clear();
        for row in rows {
            let mut row = *row;
            if let Some(last) = self.take_waiting(&row) {
                self.join(last, &mut row);
            } else if row.place != Place::First {
                self.found.orphans.add(&row);
            }
            self.found.orphans.firsts += u64::from(row.place == Place::First);
            if self.shape.rows == RowKind::Arrivals {
                self.found.actions.add(&row);
            } else if row.place == Place::Final && row.reward != 0.0 {
                self.found.final_reward.get_or_insert(row.line);
            }
            if row.place == Place::Final || self.is_last_of_its_id(&row) {
                self.out.push(row);
            } else {
                self.waiting = Some(row);
            }
        }
        &self.out
    }

    /// The rows that nothing followed.
    pub fn finish(&mut self) -> &[LogRow] {
        let others = self.others.drain().map(|(_, row)| row);
        let mut rows: Vec<_> = others.chain(self.waiting.take()).collect();
        rows.sort_by_key(|row| row.line);
        // The log may stop at any step, which has its reward.
        let final_reward = self.found.final_reward;
        self.out.clear();
        for row in rows {
            self.give_up(row);
        }
        self.found.final_reward = final_reward;
        &self.out
    }

    /// Among interleaved episodes, a flagged row would wait for ever.
    fn is_last_of_its_id(&self, row: &LogRow) -> bool {
        self.reading.is_interleaved
            && row.is_flagged()
            && self.shape.rows == RowKind::Steps
            && self.reading.resets != (Resets::FalseRows { own_id: true })
    }

    #[inline]
    fn take_waiting(&mut self, row: &LogRow) -> Option<LogRow> {
        let key = |row: &LogRow| self.reading.key(row);
        match self.waiting.take() {
            Some(last) if key(&last) == key(row) => return Some(last),
            Some(other) => _ = self.others.insert(key(&other), other),
            None => {}
        }
        self.others.remove(&key(row))
    }

    /// Completes `last` from the row after it.
    #[inline]
    fn join(&mut self, mut last: LogRow, row: &mut LogRow) {
        let shape = self.shape;
        let begins = row.place == Place::First
            || row.track() != last.track()
            || shape.restarts(last.time, row.time) && row.place != Place::Final;
        if begins {
            if row.place != Place::First {
                self.found.orphans.add(row);
            }
            return self.give_up(last);
        }
        if shape.rows == RowKind::UnmarkedStates && last.ended {
            row.place = Place::Final;
        }
        let holds_final_state = row.place == Place::Final;
        if last.is_flagged() {
            let is_false = matches!(self.reading.resets, Resets::FalseRows { .. });
            if (holds_final_state || is_false) && !shape.has_final {
                last.next = row.state;
            }
            return self.out.push(last);
        }

        let interval = row.time - last.time;
        if shape.has_time && !holds_final_state {
            self.found.intervals.add(interval);
        }
        let longest = self.reading.longest_interval;
        if row.place == Place::AfterGap || longest.is_some_and(|longest| interval > longest) {
            if !holds_final_state {
                row.place = Place::AfterGap;
            }
            return self.give_up(last);
        }
        last.next = row.state;
        if shape.rows == RowKind::Arrivals {
            last.reward = row.reward;
            if self.reading.has_previous_action || shape.has_previous_action {
                (last.action, last.propensity) = (row.action, row.propensity);
            }
        }
        if holds_final_state {
            last.ended = row.ended;
            last.cut = row.cut || !row.ended && shape.rows != RowKind::Steps;
        }
        if last.action == MISSING {
            self.found.actions.lacking.get_or_insert(last.line);
        } else {
            self.out.push(last);
        }
    }

    /// Gives a row that no next state will come for.
    fn give_up(&mut self, mut row: LogRow) {
        match self.shape.rows {
            RowKind::Steps | RowKind::States => {}
            RowKind::UnmarkedStates | RowKind::Arrivals => row.place = Place::Final,
        }
        if self.shape.rows == RowKind::UnmarkedStates && row.reward != 0.0 {
            self.found.final_reward.get_or_insert(row.line);
        }
        self.out.push(row);
    }
}

/// The times between the rows of an episode.
#[derive(Default)]
pub(super) struct Intervals {
    count: u64,
    /// The shortest that is not 0, how many are about as long, and the longest.
    shortest: f64,
    usual: u64,
    longest: f64,
    /// How many are not about a multiple of the shortest so far.
    uneven: u64,
}

impl Intervals {
    /// Months differ by less than this factor.
    const ALIKE: f64 = 1.15;

    #[inline]
    fn add(&mut self, interval: f64) {
        self.count += 1;
        if interval <= 0.0 {
            return;
        }
        if self.usual == 0 || interval * Self::ALIKE < self.shortest {
            (self.shortest, self.usual) = (interval, 0);
        }
        self.usual += u64::from(interval <= self.shortest * Self::ALIKE);
        self.longest = self.longest.max(interval);
        if interval > self.shortest * Self::ALIKE {
            let multiple = interval / self.shortest;
            self.uneven += u64::from(1.0 + (multiple / multiple.round() - 1.0).abs() > Self::ALIKE);
        }
    }

    /// The longest interval without a missing row, if the rows come at a regular pace and some are missing.
    pub fn gap(&self, counts_steps: bool) -> Option<f64> {
        let has_pace = 4 * self.usual > self.count && 10 * self.uneven < self.count;
        let is_regular = counts_steps && self.shortest == 1.0 || has_pace;
        let most = 1.5 * self.shortest;
        (is_regular && self.longest > most).then_some(most)
    }
}

/// What rows of arrivals show about whose action they hold.
#[derive(Default)]
pub(super) struct ArrivalActions {
    /// The action of some first row and of some row, and whether others differ from them.
    of_first: Option<u32>,
    firsts_vary: bool,
    of_any: Option<u32>,
    some_vary: bool,
    is_last_blank: bool,
    /// The line of the first step that was left without an action.
    pub lacking: Option<usize>,
}

impl ArrivalActions {
    fn add(&mut self, row: &LogRow) {
        match row.place {
            Place::First => {
                self.firsts_vary |= *self.of_first.get_or_insert(row.action) != row.action
            }
            Place::Final => self.is_last_blank |= row.action == MISSING,
            Place::Unmarked | Place::AfterGap => {}
        }
        self.some_vary |= *self.of_any.get_or_insert(row.action) != row.action;
    }

    /// Whether each row holds the action that led to it. No action leads to a first row, and none is taken in a last.
    pub fn are_previous(&self) -> Result<bool, LogFault> {
        if self.of_first == Some(MISSING) && !self.firsts_vary {
            Ok(true)
        } else if self.firsts_vary || self.is_last_blank || !self.some_vary {
            Ok(false)
        } else {
            Err(LogFault::UnclearAction)
        }
    }
}
