//! Following each episode through the rows of a log.
//!
//! A *lane* is all the rows with one episode id and one worker. It usually holds one episode, but a
//! log without ids is one lane with many.

mod stretch;

use std::collections::VecDeque;

use foldhash::HashMap;
use sa_mdp::Origin;

use super::{
    Sink,
    autoreset::{Boundaries, Seat, may_be_false},
    order::Sortedness,
    rows::{EndFlag, LogRow},
    shuffle::{Scatter, Successions},
    steps::{Position, StepMaker},
};
use crate::table::codes::MISSING;

/// Closed lanes are forgotten once there are so many more than open ones.
const CLOSED_LANES: usize = 1 << 16;
/// The most workers whose rows are searched for the one that a new episode follows.
const MOST_WORKERS: u64 = 4096;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Phase {
    #[default]
    New,
    /// Its episode goes on.
    Open,
    /// Its last row has a flag.
    Flagged,
    /// Its episode is over, and no false row is to come.
    Closed,
}

#[derive(Default)]
struct LogLane {
    phase: Phase,
    last: LogRow,
    position: Position,
    /// Whether the last row is waiting for its next state.
    is_waiting: bool,
    /// Whether the last row came just after a flagged one.
    follows: Option<Seat>,
    total_reward: f64,
    first_time: f64,
    /// The place of the last row among all rows.
    seen_at: u64,
    /// How far that row was from the lane's row before it, or 0.
    distance: u64,
}

/// The row on this line does not continue the one before.
pub(super) struct OutOfOrder(pub usize);

pub(super) struct EpisodeWalk<'a, 's, S: Sink> {
    pub maker: StepMaker<'a, 's, S>,
    /// The lane of the latest row, and the others.
    lane: Box<LogLane>,
    others: HashMap<u64, Box<LogLane>>,
    forget_at: usize,
    rows: u64,
    /// The most rows from one of a lane to its next. It is 1 unless lanes are interleaved.
    stride: u64,
    /// The latest flagged rows that nothing has followed, each after its place.
    unfollowed: VecDeque<(u64, LogRow)>,
    pub boundaries: Boundaries,
    pub sortedness: Sortedness,
    pub scatter: Scatter,
    pub successions: Successions,
    /// The place and the state of each lane's first row that may follow an episode without a flag.
    first_rows: Vec<(u64, u32)>,
    /// How often the count of steps rose by one, and by more.
    pub unit_steps: u64,
    pub jumps: u64,
    /// Whether that count has started again, and so has shown where episodes begin.
    pub has_restarted: bool,
    /// The line and the step of the first row that is at the time limit and has no `done`.
    pub past_limit: Option<(usize, u64)>,
}

impl<'a, 's, S: Sink> EpisodeWalk<'a, 's, S> {
    pub fn new(maker: StepMaker<'a, 's, S>) -> Self {
        Self {
            maker,
            lane: Box::default(),
            others: HashMap::default(),
            forget_at: CLOSED_LANES,
            rows: 0,
            stride: 1,
            unfollowed: VecDeque::new(),
            boundaries: Boundaries::default(),
            sortedness: Sortedness::default(),
            scatter: Scatter::default(),
            successions: Successions::default(),
            first_rows: vec![],
            unit_steps: 0,
            jumps: 0,
            has_restarted: false,
            past_limit: None,
        }
    }

    pub fn is_interleaved(&self) -> bool {
        self.stride > 1
    }

    /// Takes the next rows.
    pub fn push_all(&mut self, mut rows: &[LogRow]) -> Result<(), OutOfOrder> {
        while let [row, ..] = rows {
            self.push(row)?;
            rows = &rows[1 + self.hasten(rows)..];
        }
        Ok(())
    }

    #[inline]
    fn push(&mut self, row: &LogRow) -> Result<(), OutOfOrder> {
        self.rows += 1;
        self.sortedness.row(row);
        if row.lane() != self.lane.last.lane() {
            self.switch_to(row);
        }
        if self.maker.shape.assumes_order() {
            self.look_for_shuffle(row);
        }
        self.lane.seen_at = self.rows;
        let is_step = if self.lane.phase == Phase::Open && !self.restarts(row) {
            self.go_on(row)?;
            true
        } else {
            self.begin(row)?
        };
        if is_step && row.action != MISSING && !self.maker.ends.contains(row.state) {
            self.take(row);
        } else {
            self.maker.counted.false_rows += 1;
            self.lane.last = *row;
            self.lane.phase = Phase::Closed;
        }
        Ok(())
    }

    /// Episode ids show a shuffle by where they lie. Without them, only the states can.
    fn look_for_shuffle(&mut self, row: &LogRow) {
        let lane = &mut self.lane;
        match (self.maker.shape.has_episode, lane.phase) {
            (true, Phase::New) => self.scatter.first_row(row),
            (true, _) => {
                let distance = self.rows - lane.seen_at;
                self.scatter
                    .later_row(&lane.last, row, distance, lane.distance);
                lane.distance = distance;
            }
            (false, Phase::New) => {}
            (false, _) => self.successions.add(&lane.last, row),
        }
    }

    /// Whether a lane's last row names a next state, and nothing marks it as its episode's last.
    fn is_unflagged(&self, lane: &LogLane) -> bool {
        let (last, ends) = (&lane.last, self.maker.ends);
        self.maker.shape.has_next
            && lane.phase != Phase::New
            && !last.is_flagged()
            && !ends.contains(last.state)
            && !ends.contains(last.next)
    }

    /// Whether the count of steps starts again, in a log that has no other sign of a new episode.
    #[inline]
    fn restarts(&self, row: &LogRow) -> bool {
        let shape = self.maker.shape;
        shape.counts_steps
            && !shape.has_episode
            && row.time < self.lane.last.time
            && row.time <= 1.0
    }

    /// Moves on to a row that should continue the lane's episode.
    #[inline]
    fn go_on(&mut self, row: &LogRow) -> Result<(), OutOfOrder> {
        let shape = self.maker.shape;
        let lane = &mut self.lane;
        let elapsed = row.time - lane.last.time;
        let continues = if shape.has_next {
            lane.last.next == row.state
        } else {
            elapsed >= 0.0
        };
        if !continues || shape.counts_steps && elapsed == 0.0 {
            return Err(OutOfOrder(row.line));
        }
        self.sortedness.continuation(&lane.last, row);
        let mut origin = Origin::After(lane.last.state);
        if std::mem::take(&mut lane.is_waiting) {
            if let Some(seat) = lane.follows {
                self.boundaries.after_follower(seat, row.state);
            }
            self.unit_steps += u64::from(shape.counts_steps && elapsed == 1.0);
            self.jumps += u64::from(shape.counts_steps && elapsed > 1.0);
            if self.maker.plan.has_gaps && elapsed > 1.0 {
                self.maker.counted.without_outcome += 1;
                lane.position.step = lane.position.step.saturating_add(elapsed as u64 - 1);
                origin = Origin::Unknown;
            } else {
                // A row that only holds the final state may carry the flags of the step before it.
                if row.action == MISSING {
                    lane.last.ended = row.ended;
                    lane.last.cut = row.cut;
                }
                self.maker.make(&lane.last, row.state, lane.position);
            }
        }
        lane.follows = None;
        lane.position.step = lane.position.step.saturating_add(1);
        lane.position.origin = origin;
        self.boundaries.last_row_follows = false;
        Ok(())
    }

    /// Moves on to a row that starts an episode, and says whether it is a step and not a false row.
    fn begin(&mut self, row: &LogRow) -> Result<bool, OutOfOrder> {
        let shape = self.maker.shape;
        if self.lane.phase == Phase::New {
            self.lane.first_time = row.time;
            self.sortedness.new_lane(row);
        } else if shape.has_episode && row.time < self.lane.first_time && shape.counts_steps {
            return Err(OutOfOrder(row.line));
        }
        self.has_restarted |= self.lane.phase != Phase::New && self.restarts(row);
        if self.is_unflagged(&self.lane) {
            self.boundaries.unflagged_stop(&self.lane.last, row.state);
        }
        let after = match self.lane.phase {
            Phase::Flagged => Some((Seat::OwnLane, self.lane.last)),
            Phase::New => self
                .flagged_before(row)
                .map(|flagged| (Seat::NewLane, flagged)),
            Phase::Open | Phase::Closed => None,
        };
        let mut is_false = false;
        match &after {
            Some((seat, flagged)) => {
                self.boundaries.follower(*seat, flagged, row);
                is_false = self.maker.plan.false_rows == Some(*seat) && may_be_false(flagged, row);
            }
            None => self.boundaries.first_row(row),
        }
        self.boundaries.last_row_follows = after.is_some();
        let holds_final_state =
            self.lane.phase == Phase::Flagged && (is_false || row.action == MISSING);
        self.stop_waiting(if holds_final_state {
            row.state
        } else {
            MISSING
        });
        self.lane.follows = after.map(|(seat, _)| seat);
        self.lane.total_reward = 0.0;
        self.lane.position = Position {
            step: 1,
            origin: Origin::Start,
            is_first_episode: self.rows == 1,
        };
        Ok(!is_false)
    }

    /// The flagged row of another lane that the first row of a lane comes just after.
    fn flagged_before(&mut self, row: &LogRow) -> Option<LogRow> {
        self.forget_old_flags();
        let is_same_worker = |flagged: &LogRow| flagged.worker == row.worker;
        let place = |wanted: &dyn Fn(&LogRow) -> bool| {
            self.unfollowed
                .iter()
                .position(|(_, flagged)| wanted(flagged))
        };
        let joined = place(&|flagged| is_same_worker(flagged) && flagged.next == row.state);
        let place = joined.or_else(|| place(&is_same_worker))?;
        self.unfollowed.remove(place).map(|(_, flagged)| flagged)
    }

    fn forget_old_flags(&mut self) {
        let oldest = self.rows.saturating_sub(self.stride.min(MOST_WORKERS));
        while self
            .unfollowed
            .pop_front_if(|(place, _)| *place < oldest)
            .is_some()
        {}
    }

    /// Takes a row that is a step.
    #[inline]
    fn take(&mut self, row: &LogRow) {
        let lane = &mut self.lane;
        lane.last = *row;
        lane.total_reward += row.reward;
        lane.phase = Phase::Open;
        if self.maker.shape.has_next {
            self.maker.make(row, row.next, lane.position);
        } else {
            lane.is_waiting = true;
        }
        let is_at_limit = self
            .maker
            .limit
            .is_some_and(|limit| lane.position.step >= limit);
        if row.is_flagged() || is_at_limit || self.maker.ends.contains(row.next) {
            self.close(row, is_at_limit);
        }
    }

    fn close(&mut self, row: &LogRow, is_at_limit: bool) {
        let step = self.lane.position.step;
        if self.maker.shape.end_flag == EndFlag::Done
            && is_at_limit
            && !row.is_flagged()
            && !self.maker.ends.contains(row.next)
        {
            self.past_limit.get_or_insert((row.line, step));
        }
        self.sortedness.episode(row, step, self.lane.total_reward);
        self.lane.phase = if row.is_flagged() {
            Phase::Flagged
        } else {
            Phase::Closed
        };
        if row.is_flagged() && self.maker.shape.has_episode {
            self.forget_old_flags();
            self.unfollowed.push_back((self.rows, *row));
        }
    }

    fn stop_waiting(&mut self, next: u32) {
        let lane = &mut self.lane;
        if std::mem::take(&mut lane.is_waiting) {
            let next = if self.maker.shape.has_final {
                lane.last.next
            } else {
                next
            };
            self.maker.make(&lane.last, next, lane.position);
        }
    }

    fn switch_to(&mut self, row: &LogRow) {
        let awaits_final_state =
            self.lane.phase == Phase::Flagged && self.maker.plan.false_rows == Some(Seat::OwnLane);
        if self.lane.phase != Phase::Open && !awaits_final_state {
            self.stop_waiting(MISSING);
        }
        let entered = self.others.remove(&row.lane()).unwrap_or_default();
        let left = std::mem::replace(&mut self.lane, entered);
        if self.lane.phase == Phase::Open {
            self.stride = self.stride.max(self.rows - self.lane.seen_at);
        } else if left.phase == Phase::Open && !self.is_interleaved() {
            self.sortedness
                .episode(&left.last, left.position.step, left.total_reward);
        }
        let may_follow =
            self.is_unflagged(&left) || self.is_interleaved() && self.maker.shape.has_next;
        if self.lane.phase == Phase::New && may_follow {
            self.first_rows.push((self.rows, row.state));
        }
        if left.phase != Phase::New {
            self.others.insert(left.last.lane(), left);
        }
        if self.others.len() > self.forget_at {
            let recent = self.rows.saturating_sub(self.stride);
            self.others.retain(|_, lane| {
                lane.phase == Phase::Open || lane.is_waiting || lane.seen_at >= recent
            });
            self.forget_at = 2 * self.others.len() + CLOSED_LANES;
        }
    }

    /// Takes the rows that are still waiting, as their episodes have no more.
    pub fn finish(&mut self) {
        for lane in self.others.values() {
            // Workers take turns, so the same worker's next row is one stride later.
            let place = lane.seen_at + self.stride;
            if self.is_unflagged(lane)
                && let Ok(found) = self
                    .first_rows
                    .binary_search_by_key(&place, |first| first.0)
            {
                self.boundaries
                    .unflagged_stop(&lane.last, self.first_rows[found].1);
            }
        }
        // That the log itself stops somewhere shows no time limit.
        if self.lane.is_waiting && self.lane.phase == Phase::Open {
            self.lane.is_waiting = false;
            self.maker.counted.without_outcome += 1;
        }
        self.stop_waiting(MISSING);
        let mut waiting: Vec<_> = std::mem::take(&mut self.others)
            .into_values()
            .filter(|lane| lane.is_waiting)
            .collect();
        waiting.sort_by_key(|lane| lane.seen_at);
        for lane in waiting {
            self.lane = lane;
            self.stop_waiting(MISSING);
        }
    }
}
