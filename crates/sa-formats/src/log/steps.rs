//! From a row, and its place in its episode, to a step.

use sa_mdp::{Origin, Step};

use super::{
    Sink, TimeLimit,
    endings::{Endings, Landing},
    plan::LogPlan,
    rows::{EndFlag, LogRow, LogShape},
    sink::Outlet,
    states::StateSet,
};
use crate::table::codes::MISSING;

/// Where a row is in its episode.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Position {
    /// From 1, or 0 if it is not known.
    pub step: u64,
    pub origin: Origin,
    pub is_first_episode: bool,
}

/// What became of the rows.
#[derive(Default)]
pub(super) struct RowCounts {
    pub steps: u64,
    /// Rows that were left out because their next state is not known.
    pub without_outcome: u64,
    /// Rows that are no steps: they only hold a final state.
    pub false_rows: u64,
    pub acted: StateSet,
    /// The next states of the steps that go on, and of those that end.
    pub reached: StateSet,
    pub ended: StateSet,
}

/// Decides what each row's outcome was, sends it, and keeps the evidence.
pub(super) struct StepMaker<'a, 's, S: Sink> {
    pub shape: &'a LogShape,
    pub plan: &'a LogPlan,
    pub ends: &'a StateSet,
    /// The time limit, if it was given and no column marks it.
    pub limit: Option<u64>,
    outlet: &'a mut Outlet<'s, S>,
    keeps_pairs: bool,
    /// States that a counted step went on to, and one went on from. Another such step tells nothing new of them.
    pub familiar: StateSet,
    pub endings: Endings,
    pub counted: RowCounts,
    /// Whether an episode was flagged as cut short without its next state.
    pub is_cut_blindly: bool,
}

impl<'a, 's, S: Sink> StepMaker<'a, 's, S> {
    pub fn new(
        shape: &'a LogShape,
        plan: &'a LogPlan,
        ends: &'a StateSet,
        limit: TimeLimit,
        outlet: &'a mut Outlet<'s, S>,
    ) -> Self {
        Self {
            shape,
            plan,
            ends,
            limit: match limit {
                TimeLimit::Steps(steps) if !shape.has_cut => Some(steps),
                _ => None,
            },
            outlet,
            keeps_pairs: shape.has_lone_flag() && (plan.is_blind || !shape.has_next),
            familiar: StateSet::default(),
            endings: Endings::default(),
            counted: RowCounts::default(),
            is_cut_blindly: false,
        }
    }

    /// Reports more rows, and says whether to go on.
    pub fn advance(&mut self, rows: usize) -> bool {
        self.outlet.advance(rows)
    }

    /// Takes a row whose next state is `next`, which may be missing.
    #[inline]
    pub fn make(&mut self, row: &LogRow, next: u32, position: Position) {
        self.endings.longest = self.endings.longest.max(position.step);
        self.endings.acted.insert(row.state);
        if !row.is_flagged() {
            self.endings.latest_unflagged = self.endings.latest_unflagged.max(position.step);
        }
        if row.is_flagged() || next == MISSING {
            return self.make_last(row, next, position);
        }
        self.endings.continued.insert(next);
        if self.keeps_pairs {
            self.endings
                .continued_pairs
                .insert(Landing::Pair(row.state, row.action));
        }
        self.send(row, next, self.ends.contains(next), position);
    }

    /// Notes the state of the latest row as familiar, if it has become so.
    #[inline]
    pub fn review(&mut self, state: u32) {
        let (counted, endings) = (&self.counted, &self.endings);
        if !self.familiar.contains(state)
            && counted.acted.contains(state)
            && counted.reached.contains(state)
            && endings.continued.contains(state)
        {
            self.familiar.insert(state);
        }
    }

    /// How many steps after this one come before any that the time limit may single out.
    pub fn steps_before_limit(&self, step: u64) -> usize {
        let skipped = self.plan.endings.skipped_step.filter(|&at| at >= step);
        let limit = self
            .limit
            .unwrap_or(u64::MAX)
            .min(skipped.unwrap_or(u64::MAX));
        usize::try_from(limit.saturating_sub(step).saturating_sub(1)).unwrap_or(usize::MAX)
    }

    /// [`make`](Self::make) for consecutive rows without flags, between familiar states and before the limit.
    /// The first is at `position`.
    #[inline]
    pub fn make_ordinary(
        &mut self,
        rows: &[LogRow],
        next_states: impl Iterator<Item = u32>,
        position: Position,
    ) {
        let last_step = position.step + rows.len() as u64 - 1;
        self.endings.longest = self.endings.longest.max(last_step);
        self.endings.latest_unflagged = self.endings.latest_unflagged.max(last_step);
        if self.keeps_pairs {
            for row in rows {
                let pair = Landing::Pair(row.state, row.action);
                self.endings.continued_pairs.insert(pair);
            }
        }
        self.counted.steps += rows.len() as u64;
        let mut origin = position.origin;
        let steps = rows.iter().zip(next_states).map(move |(row, next)| Step {
            state: row.state,
            action: row.action,
            reward: row.reward,
            next: Some(next),
            origin: std::mem::replace(&mut origin, Origin::After(row.state)),
        });
        self.outlet.extend(steps, rows.iter().map(|row| row.line));
    }

    /// Takes the last row of an episode.
    fn make_last(&mut self, row: &LogRow, next: u32, position: Position) {
        let next = if self.plan.is_blind && !self.shape.has_final {
            MISSING
        } else {
            next
        };
        let landing = match next {
            MISSING => Landing::Pair(row.state, row.action),
            state => Landing::State(state),
        };
        if row.is_flagged() {
            self.endings
                .flagged(row, landing, position.step, position.is_first_episode);
        }
        if next == MISSING && (row.cut || !row.ended) {
            self.is_cut_blindly |= row.cut;
            self.endings.latest_loss = self.endings.latest_loss.max(position.step);
        }
        let is_ending = self.is_ending(row, landing, position) || self.ends.contains(next);
        // If the rows that were cut short have no next state, those of them that ended must go too.
        if self.plan.is_blind && row.cut || next == MISSING && !is_ending {
            self.counted.without_outcome += 1;
        } else {
            self.send(row, next, is_ending, position);
        }
    }

    fn is_ending(&self, row: &LogRow, landing: Landing, position: Position) -> bool {
        let rules = &self.plan.endings;
        let is_terminated = self.shape.end_flag == EndFlag::Terminated;
        match self.limit {
            _ if !row.ended => false,
            _ if row.cut => {
                is_terminated || rules.done_is_ending || rules.true_ends.contains(&landing)
            }
            None => true,
            Some(_) if position.step == 0 => is_terminated && !rules.doubts_flag,
            Some(limit) if position.step == limit => rules.true_ends.contains(&landing),
            Some(_) => !(position.is_first_episode && rules.first_is_cut),
        }
    }

    #[inline(always)]
    fn send(&mut self, row: &LogRow, next: u32, is_ending: bool, position: Position) {
        if self.plan.endings.skipped_step == Some(position.step) {
            self.counted.without_outcome += 1;
            return;
        }
        self.counted.steps += 1;
        self.counted.acted.insert(row.state);
        if is_ending {
            self.counted.ended.insert(next);
        } else {
            self.counted.reached.insert(next);
        }
        let next = (!is_ending).then_some(next);
        let step = Step {
            state: row.state,
            action: row.action,
            reward: row.reward,
            next,
            origin: position.origin,
        };
        self.outlet.push(step, row.line);
    }
}
