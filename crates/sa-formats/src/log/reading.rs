//! How a log is to be read.

use super::{Autoreset, LogOptions, TimeLimit, endings::EndingRules, rows::LogRow};

/// How a log is to be read.
///
/// A pass gathers evidence, from which [`revise`](super::revise) either lets the reading stand or gives the next
/// one to try. The parts are settled from the top down, and none goes back to an earlier value, so a log takes
/// a few passes at most, and usually one.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Reading {
    pub order: RowOrder,
    /// While the rows are sorted: the line of their first break as they are written.
    pub first_break: Option<usize>,
    /// Whether a column of times is read in place of the count of steps.
    pub uses_clock: bool,
    /// Whether one worker's rows may go back and forth between episodes.
    pub is_interleaved: bool,
    /// Whether a row of arrivals holds the action that led to its state.
    pub has_previous_action: bool,
    /// Rows are missing where the time rises by more than this.
    pub longest_interval: Option<f64>,
    pub resets: Resets,
    /// What a column that counts the steps of each episode starts from, where some rows cannot be counted off.
    pub first_step: Option<f64>,
    /// Whether the horizon is the time limit.
    pub stops_at_horizon: bool,
    pub endings: EndingRules,
}

impl Reading {
    /// The plainest reading that the options allow.
    pub fn first(options: &LogOptions) -> Self {
        Self {
            resets: match options.autoreset {
                Some(Autoreset::NextStep) => Resets::FalseRows { own_id: false },
                Some(Autoreset::SameStep) => Resets::FalseNextStates,
                Some(Autoreset::None) | None => Resets::None,
            },
            ..Self::default()
        }
    }

    /// The time limit that was given, or else the horizon if the episodes stop there.
    pub fn time_limit(&self, options: &LogOptions) -> TimeLimit {
        let horizon = options.horizon.filter(|_| self.stops_at_horizon);
        horizon.map_or(options.time_limit, TimeLimit::Steps)
    }

    /// The same for the rows that are followed as one sequence: a worker's or, if episodes are interleaved, a track's.
    #[inline]
    pub fn key(&self, row: &LogRow) -> u64 {
        match self.is_interleaved {
            true => row.track(),
            false => row.worker.into(),
        }
    }
}

/// The order in which rows are taken.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) enum RowOrder {
    #[default]
    AsWritten,
    /// By episode and time, as they did not continue one another.
    Sorted,
    /// By time, to put whole episodes in order.
    ByClock,
    /// As written, whatever their times say.
    Untimed,
    /// As written, by so many workers in turn.
    Turns(u32),
    /// As written, with each episode cut short at this step.
    Limited(u64),
    /// As written, though a few do not continue the one before.
    Broken,
    /// Each by itself.
    Shuffled,
}

impl RowOrder {
    /// Whether every row must continue the one before, or have the break explained.
    pub fn is_whole(self) -> bool {
        !matches!(self, Self::Broken | Self::Shuffled)
    }

    /// Whether time must not run backwards.
    pub fn heeds_time(self) -> bool {
        !matches!(self, Self::Untimed | Self::Broken | Self::Shuffled)
    }
}

/// What lies between an episode and the next.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) enum Resets {
    /// Nothing that the log shows.
    #[default]
    None,
    /// Nothing at all: it is one run, which was cut into pieces.
    Pieces,
    /// A row that is no step, under the episode's own id or that of the next.
    FalseRows { own_id: bool },
    /// The next state of a flagged row is the following start.
    FalseNextStates,
}
