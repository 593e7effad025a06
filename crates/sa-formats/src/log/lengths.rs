//! The lengths at which episodes stop, in one log or in several together.

use foldhash::{HashMap, HashSet};

use super::{
    LogFault,
    outcomes::{FALSE_ALARM, Outcome, Outcomes},
    rows::LogRow,
};
use crate::error::Failure;

/// The episodes of one length.
#[derive(Default)]
struct Pile {
    /// How many are flagged as ended, with the last rows of the first few, and how many stop otherwise.
    ended: u64,
    rows: Vec<LogRow>,
    stopped: u64,
}

const KEPT_ROWS: usize = 32;

#[derive(Default)]
pub(super) struct Lengths(HashMap<u64, Pile>);

impl Lengths {
    /// Notes an episode's last row.
    pub fn add(&mut self, last: &LogRow, steps: u64) {
        let pile = self.0.entry(steps).or_default();
        pile.ended += u64::from(last.ended);
        pile.stopped += u64::from(!last.ended);
        if last.ended && pile.rows.len() < KEPT_ROWS {
            pile.rows.push(*last);
        }
    }

    /// Asks if a quarter or more of the episodes that reach some length end there, though their pairs seldom do.
    pub fn refuse_pile(&self, outcomes: &Outcomes, heading: &str) -> Result<(), Failure> {
        let mut piles: Vec<_> = self.0.iter().filter(|(step, _)| **step > 1).collect();
        piles.sort_by_key(|(step, _)| std::cmp::Reverse(**step));
        let hazards = outcomes.hazards(Outcome::pair);
        let mut reached = 0;
        for (&step, pile) in piles {
            reached += pile.ended + pile.stopped;
            if pile.ended < 2 || 4 * pile.ended < reached {
                continue;
            }
            let log_hazards = pile.rows.iter().map(|row| hazards(row).ln());
            let mean = log_hazards.sum::<f64>() / pile.rows.len() as f64;
            let choices = (0..pile.ended).map(|k| ((reached - k) as f64 / (k + 1) as f64).ln());
            let log_chance = choices.sum::<f64>() + mean * (pile.ended - 1) as f64;
            if log_chance < (FALSE_ALARM / self.0.len() as f64).ln() {
                let fault = LogFault::HiddenTimeLimit {
                    heading: heading.into(),
                    step,
                    episodes: pile.ended,
                };
                return Err(Failure::on_line(pile.rows[0].line, fault));
            }
        }
        Ok(())
    }
}

/// What logs show of their endings that may be too little to judge each by itself, as when each is one episode.
#[derive(Default)]
pub(super) struct JointEndings {
    /// Of the logs with a lone flag, whose heading this is.
    heading: String,
    lengths: Lengths,
    outcomes: Outcomes,
    /// Of the logs that are one episode and have no flag: their number, and their lengths.
    unflagged: usize,
    unflagged_lengths: HashSet<u64>,
}

impl JointEndings {
    pub fn with_lone_flag(heading: String, lengths: Lengths, outcomes: Outcomes) -> Self {
        Self {
            heading,
            lengths,
            outcomes,
            ..Self::default()
        }
    }

    pub fn unflagged(steps: u64) -> Self {
        Self {
            unflagged: 1,
            unflagged_lengths: HashSet::from_iter([steps]),
            ..Self::default()
        }
    }

    pub fn merge(&mut self, other: Self) {
        const MOST_ROWS: u64 = 1 << 17;
        self.unflagged += other.unflagged;
        self.unflagged_lengths.extend(other.unflagged_lengths);
        if self.outcomes.rows >= MOST_ROWS || other.heading.is_empty() {
            return;
        }
        self.heading = other.heading;
        self.outcomes.merge(&other.outcomes);
        for (steps, more) in other.lengths.0 {
            let pile = self.lengths.0.entry(steps).or_default();
            pile.ended += more.ended;
            pile.stopped += more.stopped;
            pile.rows.extend(more.rows);
            pile.rows.truncate(KEPT_ROWS);
        }
    }

    /// Asks what one log with all these episodes would. With `all_states_act`, none stopped in an unseen state.
    pub fn check(&self, all_states_act: bool) -> Result<(), Failure> {
        if self.unflagged >= 10 && self.unflagged_lengths.len() > 2 && all_states_act {
            return Err(LogFault::UnflaggedStops.into());
        }
        let refusal = self.lengths.refuse_pile(&self.outcomes, &self.heading);
        refusal.map_err(Failure::without_line)
    }
}
