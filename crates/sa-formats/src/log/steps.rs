//! From a row, and its place in its episode, to a step.

use sa_mdp::{Origin, Step};

use super::{
    FollowedStep, Sink,
    columns::LogShape,
    endings::Endings,
    reading::{Reading, Resets},
    rows::LogRow,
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
    /// Rows that were left out for being at the step of a time limit.
    pub at_limit: u64,
    /// Rows that are no steps: they only hold a final state.
    pub false_rows: u64,
    pub acted: StateSet,
    /// The next states of the steps that go on, and of those that end.
    pub reached: StateSet,
    pub ended: StateSet,
}

/// Decides what each row's outcome was, sends it, and keeps the evidence.
pub(super) struct StepMaker<'a, 's, S: Sink> {
    reading: &'a Reading,
    ends: &'a StateSet,
    hides_final_states: bool,
    is_followed: bool,
    pub outlet: &'a mut Outlet<'s, S>,
    pub endings: Endings,
    pub counted: RowCounts,
    /// The states that rows without a flag lead to.
    pub continued: StateSet,
    /// States that are all of `acted`, `reached` and `continued`, and are added to those at the end.
    passed: StateSet,
}

impl<'a, 's, S: Sink> StepMaker<'a, 's, S> {
    pub fn new(
        reading: &'a Reading,
        shape: &LogShape,
        ends: &'a StateSet,
        outlet: &'a mut Outlet<'s, S>,
    ) -> Self {
        outlet.detail = shape.detail;
        Self {
            reading,
            ends,
            hides_final_states: reading.resets == Resets::FalseNextStates && !shape.has_final,
            is_followed: shape.is_followed,
            outlet,
            endings: Endings::default(),
            counted: RowCounts::default(),
            continued: StateSet::default(),
            passed: StateSet::default(),
        }
    }

    /// Takes a row that is a step.
    #[inline]
    pub fn make(&mut self, row: &LogRow, position: Position) {
        let mut row = *row;
        if !row.is_flagged() {
            self.continued.insert(row.next);
            self.endings.latest_unflagged = self.endings.latest_unflagged.max(position.step);
        } else if self.hides_final_states {
            row.next = MISSING;
        }
        if row.is_flagged() || row.next == MISSING {
            self.endings
                .add(&row, position.step, position.is_first_episode);
        }
        let rules = &self.reading.endings;
        let is_skipped = rules.skipped_step == Some(position.step);
        let ends = rules.ends(&row, position.is_first_episode) || self.ends.contains(row.next);
        let shown = Some(row.next).filter(|&next| next != MISSING);
        let step = Step {
            state: row.state,
            action: row.action,
            reward: row.reward,
            next: (!ends).then_some(shown.unwrap_or(Step::UNKNOWN_STATE)),
            origin: position.origin,
        };
        if self.is_followed {
            let may_have_ended = row.ended && !ends;
            let next = if may_have_ended {
                Some(Step::UNKNOWN_STATE)
            } else {
                step.next
            };
            self.follow(&row, Step { next, ..step });
        }
        if is_skipped {
            self.counted.at_limit += 1;
            return;
        }
        self.counted.steps += 1;
        self.counted.acted.insert(row.state);
        if ends {
            self.counted.ended.insert(row.next);
        } else if let Some(next) = shown {
            self.counted.reached.insert(next);
        }
        self.outlet.push(step, row.line);
    }

    #[inline]
    fn follow(&mut self, row: &LogRow, step: Step) {
        self.outlet.followed.push(FollowedStep {
            step,
            lane: self.reading.key(row),
            is_last: self.reading.is_interleaved && row.is_flagged(),
            propensity: row.propensity,
            line: row.line,
        });
    }

    /// [`make`](Self::make) for rows without flags that each continue the one before, the first of them a row
    /// in the state `after`. The last is at `last_step`, before any time limit.
    #[inline]
    pub fn make_ordinary(&mut self, mut after: u32, rows: &[LogRow], last_step: u64) {
        self.endings.latest_unflagged = self.endings.latest_unflagged.max(last_step);
        self.counted.steps += rows.len() as u64;
        for row in rows {
            self.passed.insert(row.state);
        }
        if let Some(last) = rows.last() {
            self.continued.insert(last.next);
            self.counted.reached.insert(last.next);
        }
        let steps = rows.iter().map(move |row| Step {
            state: row.state,
            action: row.action,
            reward: row.reward,
            next: Some(row.next),
            origin: Origin::After(std::mem::replace(&mut after, row.state)),
        });
        if self.is_followed {
            for (row, step) in rows.iter().zip(steps.clone()) {
                self.follow(row, step);
            }
        }
        self.outlet.extend(steps, rows.iter().map(|row| row.line));
    }

    pub fn finish(&mut self) {
        let RowCounts { acted, reached, .. } = &mut self.counted;
        for states in [acted, reached, &mut self.continued] {
            states.extend(self.passed.iter());
        }
    }
}
