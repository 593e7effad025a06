//! Taking many rows of an episode at once.
//!
//! Most rows only carry their episode on, from one familiar state to another. A stretch of those has the
//! effect that its rows would have one by one, at a fraction of the cost.

use sa_mdp::Origin;

use super::{EpisodeWalk, Phase, Position};
use crate::{
    log::{Sink, rows::LogRow},
    table::codes::MISSING,
};

impl<S: Sink> EpisodeWalk<'_, '_, S> {
    /// Takes the ordinary rows that follow the first of `rows`, which has just been taken, and counts them.
    #[inline]
    pub(super) fn hasten(&mut self, rows: &[LogRow]) -> usize {
        let [first, second, ..] = rows else {
            return 0;
        };
        if self.lane.phase != Phase::Open || second.lane() != first.lane() {
            return 0;
        }
        self.maker.review(first.state);
        let count = self.count_ordinary(rows);
        if count > 0 {
            self.take_stretch(&rows[..=count]);
        }
        count
    }

    fn count_ordinary(&self, rows: &[LogRow]) -> usize {
        let (shape, familiar) = (self.maker.shape, &self.maker.familiar);
        let counts_steps = shape.counts_steps;
        let most = self.maker.steps_before_limit(self.lane.position.step);
        let pairs = rows.iter().zip(&rows[1..]).take(most);
        let is_in_step = |last: &LogRow, row: &LogRow| {
            row.lane() == last.lane()
                && !row.is_flagged()
                && row.time >= last.time
                && (!counts_steps || row.time - last.time == 1.0)
        };
        if shape.has_next && familiar.contains(rows[0].next) {
            let is_ordinary = |&(last, row): &(&LogRow, &LogRow)| {
                is_in_step(last, row) && row.state == last.next && familiar.contains(row.next)
            };
            pairs.take_while(is_ordinary).count()
        } else if !shape.has_next && familiar.contains(rows[0].state) && self.lane.follows.is_none()
        {
            let is_ordinary = |&(last, row): &(&LogRow, &LogRow)| {
                is_in_step(last, row) && row.action != MISSING && familiar.contains(row.state)
            };
            pairs.take_while(is_ordinary).count()
        } else {
            0
        }
    }

    /// Takes all but the first row of `stretch`.
    fn take_stretch(&mut self, stretch: &[LogRow]) {
        let shape = self.maker.shape;
        let (before, rows) = (&stretch[..stretch.len() - 1], &stretch[1..]);
        let count = rows.len() as u64;
        let after = |row: &LogRow, steps: u64| Position {
            step: self.lane.position.step + steps,
            origin: Origin::After(row.state),
            ..self.lane.position
        };
        let (second, last) = (after(&before[0], 1), after(&before[rows.len() - 1], count));
        if shape.has_next {
            let next_states = rows.iter().map(|row| row.next);
            self.maker.make_ordinary(rows, next_states, second);
        } else {
            // Each row waits for the state in the next one.
            let next_states = rows.iter().map(|row| row.state);
            self.maker
                .make_ordinary(before, next_states, self.lane.position);
            self.unit_steps += if shape.counts_steps { count } else { 0 };
        }
        self.sortedness.stretch(stretch, shape);
        self.boundaries.last_row_follows = false;
        self.rows += count;

        let lane = &mut *self.lane;
        if shape.assumes_order() {
            for (last, row) in before.iter().zip(rows) {
                if shape.has_episode {
                    self.scatter.later_row(last, row, 1, lane.distance);
                    lane.distance = 1;
                } else {
                    self.successions.add(last, row);
                }
            }
        }
        lane.total_reward = rows
            .iter()
            .fold(lane.total_reward, |sum, row| sum + row.reward);
        lane.last = rows[rows.len() - 1];
        lane.position = last;
        lane.follows = None;
        lane.seen_at = self.rows;
    }
}
