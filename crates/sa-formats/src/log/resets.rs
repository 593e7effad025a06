//! Telling what lies between an episode and the next.
//!
//! After an episode, a vector environment makes a false step from the final state to the next start, and Minari
//! pads the final state with a false action. Other environments give the next start in place of the final
//! state. Either way the next row continues the flagged one, just as in a run that was merely cut into pieces.
//! So those rows are true steps unless they are unlike the other rows of their pairs.

use foldhash::{HashMap, HashSet};

use super::{
    Autoreset, Detail, LogFault,
    columns::LogShape,
    outcomes::{FALSE_ALARM, Outcome, Outcomes},
    reading::Resets,
    rows::LogRow,
    sample::SEVERAL,
    states::StateSet,
};
use crate::table::codes::MISSING;

/// So many seams of each kind are kept.
const KEPT: usize = 1 << 12;

/// An episode's last row, and the same worker's row after it.
#[derive(Clone, Copy)]
pub(super) struct Seam {
    pub last: LogRow,
    pub follower: LogRow,
}

impl Seam {
    fn is_joined(&self) -> bool {
        self.last.next == self.follower.state
    }

    fn keeps_id(&self) -> bool {
        self.last.track() == self.follower.track()
    }
}

/// What the rows around the ends of episodes show.
#[derive(Default)]
pub(super) struct Seams {
    /// After a row that is flagged only as ended, one that is flagged as cut short, and one without a flag.
    ended: Vec<Seam>,
    cut: Vec<Seam>,
    unflagged: Vec<Seam>,
    /// The rows that are flagged as cut short, where no order tells what followed them.
    pub lone_cuts: Vec<LogRow>,
    /// The states of the first rows that follow no other, which are surely starts.
    starts: StateSet,
    has_busy_start: bool,
    /// Whether episodes are interleaved, so that a follower may be matched with the wrong row.
    pub is_guessed: bool,
    /// Whether a row that followed a flag under the same id was continued.
    pub id_goes_on: bool,
    /// Whether a row that only holds a final state came too late to complete the step before it.
    pub missed_final_state: bool,
    /// Whether the log's last row follows a flagged one.
    pub last_row_follows: bool,
}

impl Seams {
    pub fn first_row(&mut self, row: &LogRow) {
        self.starts.insert(row.state);
        self.has_busy_start |= !row.is_idle();
    }

    pub fn add(&mut self, seam: Seam) {
        let kept = match seam.last {
            LogRow { cut: true, .. } => &mut self.cut,
            LogRow { ended: true, .. } => &mut self.ended,
            _ => &mut self.unflagged,
        };
        if kept.len() < KEPT {
            kept.push(seam);
        }
    }

    pub fn add_lone_cut(&mut self, row: &LogRow) {
        if self.lone_cuts.len() < KEPT && row.next != MISSING {
            self.lone_cuts.push(*row);
        }
    }

    /// Whether the seams so far leave room for resets, so that more outcomes are worth counting.
    pub fn are_suspect(&self) -> bool {
        let followed = self.after_flags();
        hold(&self.cut, Seam::is_joined)
            || hold(&self.unflagged, Seam::is_joined)
            || hold(&followed, |seam| {
                may_be_false(seam, followed[0].follower.reward)
            })
            || !self.lone_cuts.is_empty()
    }

    /// Whether there are so many that later ones would hardly change the picture.
    pub fn are_many(&self) -> bool {
        self.ended.len() + self.cut.len() + self.unflagged.len() >= KEPT / 4
    }

    /// Whether rows follow a flag under its own id, so that any false row is there.
    fn keep_ids(&self) -> bool {
        self.ended.iter().chain(&self.cut).any(Seam::keeps_id)
    }

    fn after_flags(&self) -> Vec<Seam> {
        let keep_ids = self.keep_ids();
        let seams = self.ended.iter().chain(&self.cut).copied();
        seams.filter(|seam| seam.keeps_id() == keep_ids).collect()
    }

    /// Whether many episodes were cut short, each in the state where the next one starts.
    pub fn cuts_are_joined(&self) -> bool {
        let cuts = self.plain_cuts();
        cuts.len() > SEVERAL && hold(&cuts, Seam::is_joined)
    }

    /// Whether the episodes that were cut short all go on under their own ids.
    pub fn cuts_keep_ids(&self) -> bool {
        hold(&self.plain_cuts(), Seam::keeps_id)
    }

    fn plain_cuts(&self) -> Vec<Seam> {
        self.cut
            .iter()
            .filter(|it| !it.last.ended)
            .copied()
            .collect()
    }

    /// The line of a row that only pads its episode, if most endings are followed by such rows: they stay in the final
    /// state, with the flag and no reward.
    pub fn padding(&self, shape: &LogShape) -> Option<usize> {
        let is_padding = |seam: &&Seam| {
            let row = &seam.follower;
            let stays = match shape.has_next {
                true => seam.is_joined() && row.next == row.state,
                false => shape.has_episode && seam.keeps_id(),
            };
            stays && row.ended && row.reward == 0.0
        };
        let is_true = |seam: &&Seam| seam.last.state != seam.follower.state;
        let endings = self.ended.iter().filter(is_true);
        let padded: Vec<_> = endings.clone().filter(is_padding).collect();
        let are_most = padded.len() >= SEVERAL && 3 * padded.len() > endings.count();
        are_most.then(|| padded[0].follower.line)
    }

    /// Whether every flag is on a row in a state that is known to be a start, and the rows after them are elsewhere.
    pub fn flags_mark_starts(&self) -> bool {
        let is_start = |row: &LogRow| self.starts.contains(row.state);
        let restarts = self.ended.iter().filter(|seam| is_start(&seam.follower));
        self.ended.len() >= 4 * SEVERAL
            && self.starts.iter().count() == 1
            && self.ended.iter().all(|seam| is_start(&seam.last))
            && self
                .ended
                .iter()
                .all(|seam| seam.last.leads_to(&seam.follower))
            && 2 * restarts.count() < self.ended.len()
    }

    /// What lies between the episodes, or the question that they raise. `continued` are the states that rows
    /// without a flag lead to.
    pub fn judge(
        &self,
        shape: &LogShape,
        given: Option<Autoreset>,
        outcomes: &Outcomes,
        continued: &StateSet,
    ) -> Result<Resets, LogFault> {
        let false_rows = Resets::FalseRows {
            own_id: self.is_guessed && self.keep_ids(),
        };
        match given {
            Some(Autoreset::NextStep) => {
                let seams = self.after_flags();
                let is_obeyed =
                    seams.is_empty() || hold(&seams, |it| it.last.leads_to(&it.follower));
                return is_obeyed.then_some(false_rows).ok_or(LogFault::NoReset);
            }
            Some(Autoreset::SameStep) if hold(&self.unflagged, Seam::is_joined) => {
                return Err(LogFault::UnflaggedResets);
            }
            Some(Autoreset::SameStep) => return Ok(Resets::FalseNextStates),
            Some(Autoreset::None) => {}
            None if self.missed_final_state => return Ok(false_rows),
            None if self.followers_are_false(shape, outcomes, continued)? => return Ok(false_rows),
            None if self.cuts_lead_to_starts(shape, outcomes)? => {
                return Ok(Resets::FalseNextStates);
            }
            None if self.lead_elsewhere(&self.unflagged, outcomes) => {
                return Err(LogFault::UnflaggedResets);
            }
            None => {}
        }
        // Where a run goes on, the first states of its pieces are no fresh starts.
        let halts = [&self.cut[..], &self.unflagged].concat();
        let starts_vary = halts
            .windows(2)
            .any(|two| two[0].last.next != two[1].last.next);
        let is_one_run = halts.len() >= 2 * SEVERAL && hold(&halts, Seam::is_joined);
        Ok(if is_one_run && starts_vary && !self.is_guessed {
            Resets::Pieces
        } else {
            Resets::None
        })
    }

    /// Whether the last rows of some seams all lead to the following start, unlike other rows of their pairs.
    fn lead_elsewhere(&self, seams: &[Seam], outcomes: &Outcomes) -> bool {
        let lasts: Vec<_> = seams.iter().map(|seam| seam.last).collect();
        hold(seams, Seam::is_joined) && stops_are_unlike(&lasts, outcomes)
    }

    /// Whether the next state of a row that was cut short is a reset.
    fn cuts_lead_to_starts(&self, shape: &LogShape, outcomes: &Outcomes) -> Result<bool, LogFault> {
        if shape.has_final || !hold(&self.cut, Seam::is_joined) {
            return Ok(false);
        }
        if self.lead_elsewhere(&self.cut, outcomes) {
            return Ok(true);
        }
        // If the state tells the time, no other row shows what those pairs lead to.
        let uncut = outcomes.iter().filter(|(it, _)| !it.cut);
        let uncut: HashSet<_> = uncut.map(|(it, _)| it.pair()).collect();
        let is_untested = self
            .cut
            .iter()
            .all(|seam| !uncut.contains(&seam.last.pair()));
        let may_be_vector = shape.has_worker || hold(&self.ended, Seam::is_joined);
        no_reset_unless(is_untested && may_be_vector && self.cut.len() >= SEVERAL)
    }

    /// Whether the row after each flag is no step.
    fn followers_are_false(
        &self,
        shape: &LogShape,
        outcomes: &Outcomes,
        continued: &StateSet,
    ) -> Result<bool, LogFault> {
        let mut seams = self.after_flags();
        if !shape.has_cut && seams.iter().any(|seam| seam.last.ended) {
            // False rows would have put a time limit that no column marks in the wrong place.
            seams.retain(|seam| seam.last.ended);
        }
        let followers: Vec<_> = seams.iter().map(|seam| seam.follower).collect();
        let are_unlike = || {
            outcomes.are_unlike(&followers, |it| {
                (!it.cut).then_some((it.next, it.pays, it.ended))
            })
        };
        if !hold(&seams, |seam| may_be_false(seam, 0.0)) {
            // A wrapper may add a cost to every row.
            let reward = followers.first().map_or(0.0, |row| row.reward);
            let are_alike = hold(&seams, |seam| may_be_false(seam, reward));
            return no_reset_unless(shape.has_next && are_alike && are_unlike());
        }
        let is_start = |state: u32| self.starts.contains(state);
        let are_starts = followers.iter().all(|row| is_start(row.state));
        let close_their_ids = shape.has_episode && self.keep_ids() && !self.id_goes_on;
        let are_padding = shape.layout.pads && !shape.has_next && self.last_row_follows;
        if close_their_ids
            || are_padding && !are_starts
            || shape.has_next && !are_starts && are_unlike()
        {
            return Ok(true);
        }
        // All that follows goes by the states.
        if shape.detail != Detail::States {
            return no_reset_unless(shape.may_hide_resets && followers.len() >= SEVERAL);
        }

        // A false row after an ending is in a state that no step goes on to, and that is no start.
        let after_endings = seams.iter().filter(|seam| !seam.last.cut);
        let mut telling: Vec<_> = after_endings.map(|seam| seam.follower.state).collect();
        if telling.is_empty() {
            telling = followers.iter().map(|row| row.state).collect();
        }
        let count = telling.len();
        telling.retain(|&state| !continued.contains(state));
        let are_final = 2 * telling.len() > count && !telling.into_iter().any(is_start);
        let lead_to_starts = followers.iter().any(|row| is_start(row.next));
        let is_plain = if shape.has_next {
            lead_to_starts || self.has_busy_start && followers.len() >= SEVERAL
        } else {
            lead_to_starts && followers.len() >= SEVERAL && self.lead_alike(&followers)
        };
        // After a time limit, a state that was never reached before is no surprise.
        let follow_endings = seams.iter().any(|seam| !seam.last.cut);
        if are_final && is_plain && (follow_endings || followers.len() >= SEVERAL) {
            return Ok(true);
        }
        let only_lead_to_starts = lead_to_starts && self.lead_alike(&followers) && !are_starts;
        let are_enough = shape.has_next || followers.len() >= SEVERAL;
        let are_rare =
            shape.has_next && follow_endings && idle_pairs_are_rare(&followers, outcomes);
        let is_odd = are_final || only_lead_to_starts || are_rare || are_unlike();
        no_reset_unless(is_odd && are_enough)
    }

    /// Whether some rows lead only to states that are known to be starts.
    fn lead_alike(&self, rows: &[LogRow]) -> bool {
        let mut nexts = rows.iter().map(|row| row.next);
        nexts.all(|next| next == MISSING || self.starts.contains(next))
    }
}

/// Takes it that there is no reset, or asks the user if that `is_in_doubt`.
fn no_reset_unless(is_in_doubt: bool) -> Result<bool, LogFault> {
    match is_in_doubt {
        true => Err(LogFault::UnclearAutoreset),
        false => Ok(false),
    }
}

/// Whether nine in ten of some seams pass a test. A few may be where rows were lost, or logs were joined.
fn hold(seams: &[Seam], test: impl Fn(&Seam) -> bool) -> bool {
    let mut failures = seams.iter().filter(|seam| !test(seam));
    !seams.is_empty() && failures.nth(seams.len() / 10).is_none()
}

/// Whether rows that were cut short lead elsewhere than other rows. Endings are left aside, as their next states
/// may be fillers, unless the flag is `done` at every cut too.
fn stops_are_unlike(stops: &[LogRow], outcomes: &Outcomes) -> bool {
    let are_all_ended = stops.iter().all(|row| row.ended);
    outcomes.are_unlike(stops, |it| (are_all_ended || !it.ended).then_some(it.next))
}

/// Whether most followers are of pairs that no other row has, in a log whose other rows are seldom idle.
fn idle_pairs_are_rare(followers: &[LogRow], outcomes: &Outcomes) -> bool {
    let mut others: HashMap<_, f64> = HashMap::default();
    let mut idle = -(followers.len() as f64);
    for (it, count) in outcomes.iter() {
        *others.entry(it.pair()).or_default() += count;
        idle += if it.pays || it.is_flagged() {
            0.0
        } else {
            count
        };
    }
    for row in followers {
        *others.entry(row.pair()).or_default() -= 1.0;
    }
    let alone = followers
        .iter()
        .filter(|row| others[&row.pair()] <= 0.0)
        .count();
    let share = (idle + 1.0) / (outcomes.rows as f64 - followers.len() as f64 + 1.0);
    let is_one_state = followers.iter().all(|row| row.state == followers[0].state);
    !is_one_state && 4 * alone > followers.len() && share.powf(followers.len() as f64) < FALSE_ALARM
}

/// Whether a follower has the marks of a false row, if those have this reward.
fn may_be_false(seam: &Seam, reward: f64) -> bool {
    let Seam { last, follower } = seam;
    last.leads_to(follower) && !follower.is_flagged() && follower.reward == reward
}

/// Refuses a log without order whose rows seem to hold resets, as nothing can tell which rows those are.
pub(super) fn check_shuffled(
    seams: &Seams,
    outcomes: &Outcomes,
    continued: &StateSet,
    may_be_cut: bool,
) -> Result<(), LogFault> {
    // States that only endings lead to, but that all have rows, and idle ones.
    let states = |test: fn(&Outcome) -> bool| -> StateSet {
        let passing = outcomes.iter().filter(|(it, _)| test(it));
        passing.map(|(it, _)| it.state).collect()
    };
    let (acted, busy) = (states(|_| true), states(|it| it.pays || it.is_flagged()));
    let ended_in = outcomes.iter().filter(|(it, _)| it.ended && !it.cut);
    let finals: StateSet = ended_in.map(|(it, _)| it.next).collect();
    let mut finals = finals
        .iter()
        .filter(|&it| !continued.contains(it))
        .peekable();
    let has_false_rows =
        finals.peek().is_some() && finals.all(|it| acted.contains(it) && !busy.contains(it));
    // Unless episodes were cut short, no step leads to a false row, and so it does no harm.
    let has_false_nexts = stops_are_unlike(&seams.lone_cuts, outcomes);
    match (has_false_rows || idle_rows_match_flags(outcomes)) && may_be_cut || has_false_nexts {
        true => Err(LogFault::FalseStepsUnknown),
        false => Ok(()),
    }
}

/// Whether each state has an idle row for every flagged row that leads to it, and a state that otherwise pays
/// has just about as many.
fn idle_rows_match_flags(outcomes: &Outcomes) -> bool {
    // By state: the flagged rows that lead there, its idle rows, and its rows that pay.
    let mut tallies: HashMap<u32, [f64; 3]> = HashMap::default();
    for (it, count) in outcomes.iter() {
        if it.is_flagged() {
            tallies.entry(it.next).or_default()[0] += count;
        }
        if it.pays || !it.is_flagged() {
            tallies.entry(it.state).or_default()[1 + usize::from(it.pays)] += count;
        }
    }
    let slack = |landed: f64| 0.1 * landed + 2.0 * landed.sqrt();
    let is_covered = |&[landed, idle, _]: &[f64; 3]| idle >= landed - slack(landed);
    let is_matched = |&[landed, idle, paying]: &[f64; 3]| {
        landed >= 20.0 && paying > 0.0 && idle <= landed + slack(landed)
    };
    tallies.values().all(is_covered) && tallies.values().any(is_matched)
}
