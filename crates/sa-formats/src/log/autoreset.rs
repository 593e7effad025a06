//! Telling whether the row after an episode is a step.
//!
//! After an episode, a vector environment makes a false step from the final state to the next start,
//! and Minari pads the final state with a false action. Both have the reward 0 and no flag. Other
//! environments give the next start in place of the final state.

use super::{
    Autoreset, Ends, LogFault, LogOptions,
    rows::{EndFlag, LogRow, LogShape},
    states::StateSet,
};
use crate::table::codes::MISSING;

/// Fewer rows may look alike by chance.
const SEVERAL: u64 = 3;

/// Where the row after an episode is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Seat {
    /// Under the same episode id, or there are no ids.
    OwnLane,
    /// Under a new id.
    NewLane,
}

/// The rows that came just after a flagged one.
#[derive(Default)]
struct Followers {
    count: u64,
    /// How many are in the flagged row's next state, and whether one of those rows was an ending.
    joined: u64,
    joins_an_ending: bool,
    /// How many have all the marks of a false row, and how many lack an action too.
    idle: u64,
    blank: u64,
    states: StateSet,
    /// Those of their states that came after an ending.
    final_states: StateSet,
    next_states: StateSet,
}

/// What the rows around the ends of episodes show.
#[derive(Default)]
pub(super) struct Boundaries {
    followers: [Followers; 2],
    /// The states of first rows that follow no other, which are surely starts.
    starts: StateSet,
    /// Whether one of those rows is unlike a false one.
    starts_briskly: bool,
    pub last_row_follows: bool,
    /// How many episodes stopped without a flag, and how many of them where the following one starts.
    unflagged: u64,
    unflagged_joined: u64,
}

/// Refuses an `autoreset` that could not be heeded, as no column marks the rows that it is about.
pub(super) fn check_given(shape: &LogShape, options: &LogOptions) -> Result<(), LogFault> {
    let needs_flags = match options.autoreset {
        Some(Autoreset::SameStep) => true,
        Some(Autoreset::NextStep) => options.ends == Ends::Flagged,
        Some(Autoreset::None) | None => false,
    };
    if needs_flags && shape.has_next && shape.end_flag == EndFlag::Absent && !shape.has_cut {
        return Err(LogFault::UnflaggedResets);
    }
    Ok(())
}

/// Whether `row`, which comes after `flagged`, has all the marks of a false row.
pub(super) fn may_be_false(flagged: &LogRow, row: &LogRow) -> bool {
    row.is_idle() && (flagged.next == row.state || flagged.next == MISSING)
}

impl Boundaries {
    pub fn first_row(&mut self, row: &LogRow) {
        self.starts.insert(row.state);
        self.starts_briskly |= !row.is_idle();
    }

    pub fn follower(&mut self, seat: Seat, flagged: &LogRow, row: &LogRow) {
        let followers = &mut self.followers[seat as usize];
        let is_joined = flagged.next == row.state;
        followers.count += 1;
        followers.joined += u64::from(is_joined);
        followers.joins_an_ending |= is_joined && flagged.ended;
        followers.idle += u64::from(may_be_false(flagged, row));
        followers.blank += u64::from(row.action == MISSING);
        followers.states.insert(row.state);
        followers.next_states.insert(row.next);
        if flagged.ended && !flagged.cut {
            followers.final_states.insert(row.state);
        }
    }

    /// Notes an episode whose last row has no flag, and the state in which the following one starts.
    pub fn unflagged_stop(&mut self, last: &LogRow, start: u32) {
        self.unflagged += 1;
        self.unflagged_joined += u64::from(last.next == start);
    }

    /// Whether every episode that stopped without a flag seems to name the following start as its next state.
    pub fn hides_resets(&self, given: Option<Autoreset>, acted: &StateSet) -> bool {
        let enough = match given {
            Some(Autoreset::SameStep) => 1,
            None if acted.iter().count() > 1 => 2 * SEVERAL,
            _ => return false,
        };
        self.unflagged >= enough && self.unflagged_joined == self.unflagged
    }

    /// Notes the state of the row after a follower.
    pub fn after_follower(&mut self, seat: Seat, state: u32) {
        self.followers[seat as usize].next_states.insert(state);
    }

    /// Where the rows after an episode are.
    pub fn seat(&self) -> Seat {
        if self.followers[Seat::OwnLane as usize].count > 0 {
            Seat::OwnLane
        } else {
            Seat::NewLane
        }
    }

    /// What happens after an episode. `continued` are the states that an episode has gone on from.
    pub fn judge(&self, shape: &LogShape, continued: &StateSet) -> Result<Autoreset, LogFault> {
        let followers = &self.followers[self.seat() as usize];
        let Followers {
            count,
            states,
            final_states,
            next_states,
            ..
        } = followers;
        // Where episodes are interleaved, a worker's first row can be taken for a follower.
        let is_all = |part: u64| {
            part > 0 && (part == *count || shape.has_next && part >= count - count / 10)
        };
        let has_one_state = continued
            .iter()
            .chain(states.iter())
            .all(|state| states.iter().next() == Some(state));
        let is_same_step = is_all(followers.joined)
            && !has_one_state
            && (followers.joins_an_ending || *count >= SEVERAL);
        let all_are_steps = if is_same_step {
            Autoreset::SameStep
        } else {
            Autoreset::None
        };
        if followers.blank > 0 {
            return Ok(Autoreset::NextStep);
        }
        if !is_all(followers.idle) {
            return Ok(all_are_steps);
        }

        let is_last_of_its_episode =
            shape.has_episode && self.seat() == Seat::OwnLane && next_states.is_empty();
        let is_minari =
            !shape.has_next && shape.end_heading == "terminations" && self.last_row_follows;
        // True first steps would sometimes have a reward or a flag, as the log's own first has.
        let is_odd = self.starts_briskly && *count >= 2 * SEVERAL;
        let leads_to_starts = next_states.meets(&self.starts);
        let begins_like_starts = states.is_within(&self.starts) || final_states.meets(&self.starts);
        let are_ordinary_states = match shape.end_flag {
            // A hidden time limit stops in an ordinary state, but a true ending does not.
            EndFlag::Done if !shape.has_cut => {
                final_states.is_within(continued) && !final_states.is_empty()
            }
            _ => final_states.meets(continued),
        };
        let are_ends = !final_states.is_empty() && !are_ordinary_states;
        let only_lead_to_starts =
            next_states.is_within(&self.starts) && !next_states.is_empty() && *count >= SEVERAL;
        let are_elsewhere = final_states
            .iter()
            .any(|s| !self.starts.contains(s) && !continued.contains(s));
        if is_last_of_its_episode
            || is_minari
            || are_ends && !begins_like_starts && (leads_to_starts || is_odd)
            || only_lead_to_starts
                && !states.is_within(&self.starts)
                && (shape.has_next || are_elsewhere)
        {
            Ok(Autoreset::NextStep)
        } else if !is_odd
            && (begins_like_starts || !shape.has_next && (are_ordinary_states || *count < SEVERAL))
        {
            Ok(all_are_steps)
        } else if shape.has_next && followers.joined == 0 && !is_odd {
            // The flagged rows name no next state, and nothing else speaks for false rows.
            Ok(Autoreset::None)
        } else {
            Err(LogFault::UnclearAutoreset)
        }
    }
}
