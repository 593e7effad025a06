//! What one pass learns of a log, besides its steps.

use foldhash::{HashMap, HashSet};

use super::{
    columns::LogShape,
    lengths::Lengths,
    order::EpisodeOrder,
    outcomes::Outcomes,
    reading::Reading,
    resets::{Seam, Seams},
    rows::{LogRow, Place},
    shuffle_signs::{Blocks, Scatter},
    states::StateSet,
    steps::Position,
};
use crate::table::codes::MISSING;

/// The outcomes of so many rows are always counted, and of so many while a reset is suspected.
const FIRST_ROWS: u64 = 1 << 15;
const MOST_ROWS: u64 = 1 << 22;

/// So many tracks are searched for copies.
const RECURRING_TRACKS: usize = 1 << 12;

#[derive(Default)]
pub(super) struct Evidence {
    pub outcomes: Outcomes,
    /// How often each state began an episode after another, among the first rows.
    pub later_starts: HashMap<u32, f64>,
    starts: StateSet,
    pub seams: Seams,
    pub stops: UnflaggedStops,
    pub lengths: Lengths,
    pub order: EpisodeOrder,
    pub scatter: Scatter,
    pub blocks: Blocks,
    /// Whether rows are missing within an episode.
    pub has_gaps: bool,
    /// The tracks whose id, or whose count of steps, began again.
    pub recurring: HashSet<u64>,
    /// The line of the first row that follows a flag under the same episode id.
    pub reused_on: Option<usize>,
    /// The line of the first row that is at the given time limit and has no flag.
    pub unflagged_at_limit: Option<usize>,
    /// The line of the first row without a reward that its episode goes on after.
    pub blank_midway: Option<usize>,
    is_past_suspicion: bool,
}

impl Evidence {
    pub fn new(reading: &Reading) -> Self {
        let mut evidence = Self::default();
        evidence.seams.is_guessed = reading.is_interleaved;
        evidence
    }

    /// Notes some rows that have been followed.
    pub fn add_rows(&mut self, rows: &[LogRow], shape: &LogShape) {
        let steps = || rows.iter().filter(|row| row.place != Place::Final);
        let seen = self.outcomes.rows;
        if seen < FIRST_ROWS {
            self.outcomes.add(steps());
        } else if seen < MOST_ROWS && !self.is_past_suspicion {
            match self.seams.are_suspect() {
                true => self.outcomes.add(steps()),
                false => self.is_past_suspicion = self.seams.are_many(),
            }
        }
        self.order.add_rows(steps());
        if !shape.has_next {
            self.blocks.add(rows);
        }
    }

    pub fn new_episode(&mut self, row: &LogRow, follows_another: bool) {
        self.order.begin(row);
        self.starts.insert(row.state);
        if follows_another && self.outcomes.rows < FIRST_ROWS {
            *self.later_starts.entry(row.state).or_default() += 1.0;
        }
    }

    pub fn recurs(&mut self, row: &LogRow) {
        if self.recurring.len() < RECURRING_TRACKS {
            self.recurring.insert(row.track());
        }
    }

    /// Notes an episode whose last row has no flag, and no row after it that is known to be its worker's.
    pub fn unfollowed(&mut self, last: &LogRow, position: Position, is_running: bool) {
        self.stops.longest = self.stops.longest.max(position.step);
        if is_running {
            return;
        }
        self.stops.add(last, position);
        if self.seams.is_guessed {
            // Some episode that began in its next state stands in for the one that followed it.
            let state = Some(last.next).filter(|&next| self.starts.contains(next));
            let follower = LogRow {
                state: state.unwrap_or(MISSING - 1),
                ..*last
            };
            let last = *last;
            self.seams.add(Seam { last, follower });
        }
    }
}

/// The lengths of the episodes that stopped without a flag.
#[derive(Default)]
pub(super) struct UnflaggedStops {
    /// By the state that they led to: the least length, and a line on which it was reached.
    shortest: HashMap<u32, (u64, usize)>,
    longest: u64,
}

impl UnflaggedStops {
    pub fn add(&mut self, last: &LogRow, position: Position) {
        self.longest = self.longest.max(position.step);
        // The first may have begun before the log did.
        if !position.is_first_episode {
            self.add_length(last.next, position.step, last.line);
        }
    }

    pub fn add_length(&mut self, next: u32, steps: u64, line: usize) {
        self.longest = self.longest.max(steps);
        let shortest = self.shortest.entry(next).or_insert((steps, line));
        *shortest = (*shortest).min((steps, line));
    }

    /// The line of one that stopped early, in a state that others go on from. Nothing is claimed of any other state.
    pub fn early_stop(&self, acted: &StateSet) -> Option<usize> {
        let stops = self.shortest.iter();
        let early = stops.filter(|&(&next, stop)| acted.contains(next) && stop.0 < self.longest);
        early.map(|(_, stop)| stop.1).min()
    }
}
