//! Telling an ending from a time limit.

use foldhash::HashSet;

use super::{
    Detail, LogFault, TimeLimit,
    columns::{EndFlag, LogShape},
    lengths::Lengths,
    outcomes::{FALSE_ALARM, Outcome, Outcomes},
    rows::LogRow,
    states::StateSet,
};
use crate::{error::Failure, table::codes::MISSING};

/// Which flagged rows are endings, where their flags do not say. A row at a time limit that was given counts
/// as flagged `truncated`.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct EndingRules {
    /// Unless this is `None`, a row with both flags is an ending only if it leads to one of these states.
    pub true_ends: Option<HashSet<u32>>,
    /// Whether the same goes for the log's first episode, which may have begun before the log did.
    pub doubts_first: bool,
    /// Whether it goes for every flagged row, as the steps cannot be counted.
    pub doubts_all: bool,
    /// A step at which every row is left out, as only some outcomes are known there. To count only those
    /// would favour them.
    pub skipped_step: Option<u64>,
}

impl EndingRules {
    /// Whether a row is an ending.
    pub fn ends(&self, row: &LogRow, is_first_episode: bool) -> bool {
        let is_doubtful = row.cut || self.doubts_all || self.doubts_first && is_first_episode;
        match &self.true_ends {
            Some(true_ends) if is_doubtful => row.ended && true_ends.contains(&row.next),
            _ => row.ended,
        }
    }
}

/// Some rows that were each the last of an episode.
#[derive(Default)]
struct LastRows {
    count: u64,
    /// The first few.
    rows: Vec<LogRow>,
    /// The states that they all lead to, which may be [`MISSING`].
    nexts: HashSet<u32>,
}

impl LastRows {
    const KEPT: usize = 256;

    fn add(&mut self, row: &LogRow) {
        self.count += 1;
        self.nexts.insert(row.next);
        if self.rows.len() < Self::KEPT {
            self.rows.push(*row);
        }
    }
}

/// What the rows show about how episodes stop. A step of 0 is one that is not known.
#[derive(Default)]
pub(super) struct Endings {
    /// The latest step of any row without a flag.
    pub latest_unflagged: u64,
    /// The latest step at which a row is flagged as ended, those rows, and the earlier ones.
    latest_end: u64,
    latest: LastRows,
    earlier: LastRows,
    /// The rows with both flags, and the next states of those that are only flagged as ended.
    both: LastRows,
    plain_ends: HashSet<u32>,
    /// The flagged row of the log's first episode, if it is not at a time limit.
    first: Option<LogRow>,
    is_cut_without_end: bool,
    /// The earliest and the latest step at which a row is flagged as cut short.
    cut_steps: Option<(u64, u64)>,
    /// The latest step whose next state is not known, and whether that is so by rule and not just once.
    latest_loss: u64,
    is_loss_regular: bool,
}

/// What else is known when the endings are judged.
pub(super) struct Context<'a> {
    pub shape: &'a LogShape,
    pub limit: TimeLimit,
    /// Whether the states that end an episode were given.
    pub has_ends: bool,
    pub outcomes: &'a Outcomes,
    /// The states that some row goes on to, or acts in.
    pub ordinary: &'a StateSet,
    pub has_longer_episodes: bool,
    /// Whether each row's step could be counted, and if so the lengths of the episodes.
    pub lengths: Option<&'a Lengths>,
}

impl Context<'_> {
    fn count_ordinary<'s>(&self, nexts: impl IntoIterator<Item = &'s u32>) -> usize {
        let nexts = nexts.into_iter();
        nexts.filter(|&&next| self.ordinary.contains(next)).count()
    }

    /// Whether so many rows would hardly all end by chance, given their states or their next states.
    fn are_piled_up(&self, rows: &[LogRow]) -> bool {
        self.outcomes.chance_of_endings(rows, |it| it.state) < FALSE_ALARM
            || self.outcomes.chance_of_endings(rows, |it| it.next) < FALSE_ALARM
    }
}

impl Endings {
    /// Notes a row that has a flag, or no next state.
    pub fn add(&mut self, row: &LogRow, step: u64, is_first_episode: bool) {
        if row.next == MISSING && (row.cut || !row.ended) && step >= self.latest_loss {
            self.is_loss_regular = row.cut || step == self.latest_loss;
            self.latest_loss = step;
        }
        if row.cut {
            let (earliest, latest) = self.cut_steps.unwrap_or((step, step));
            self.cut_steps = Some((earliest.min(step), latest.max(step)));
            self.is_cut_without_end |= !row.ended;
        }
        if !row.ended {
            return;
        }
        if row.cut {
            self.both.add(row);
        } else if is_first_episode {
            self.first = Some(*row);
        } else {
            self.plain_ends.insert(row.next);
        }
        if step > self.latest_end {
            let outlasted = std::mem::take(&mut self.latest);
            self.earlier.count += outlasted.count;
            self.earlier.nexts.extend(outlasted.nexts);
            self.latest_end = step;
        }
        if step == self.latest_end {
            self.latest.add(row);
        } else {
            self.earlier.add(row);
        }
    }

    /// The latest step of any row.
    pub fn longest(&self) -> u64 {
        let latest_cut = self.cut_steps.map_or(0, |(_, latest)| latest);
        self.latest_unflagged.max(self.latest_end).max(latest_cut)
    }

    /// The rules for this log, or the question that it raises.
    pub fn judge(&self, context: &Context) -> Result<EndingRules, Failure> {
        let shape = context.shape;
        let is_done = shape.end_flag == EndFlag::Done;
        let has_limit = matches!(context.limit, TimeLimit::Steps(_));
        let mut rules = EndingRules::default();
        if self.is_loss_regular && self.latest_loss == self.longest() && self.latest_loss > 1 {
            rules.skipped_step = Some(self.latest_loss);
        }
        // A flag that is not set at some time limit marks only true endings.
        if self.is_cut_without_end || self.latest.count == 0 {
            return Ok(rules);
        }
        // Without states nothing can test `terminated`, and a column for time limits shows that it means what it says.
        let is_untestable = shape.detail != Detail::States && shape.has_cut && !is_done;
        let is_limit_misplaced = has_limit && !shape.has_cut && context.lengths.is_none();
        if self.both.count > 0 && is_done && shape.marks_timeouts {
            rules.true_ends = Some(HashSet::default());
        } else if self.both.count > 0 && (is_done || has_limit) && !is_limit_misplaced {
            self.settle_both_flags(context, &mut rules)?;
        } else if context.limit == TimeLimit::None || !context.has_longer_episodes || is_untestable
        {
            // Every flag is an ending.
        } else if let Some(lengths) = context.lengths {
            self.refuse_hidden_limit(context)?;
            lengths.refuse_pile(context.outcomes, &shape.end_heading)?;
        } else if self.may_hide_limit_anywhere(context) {
            if !(has_limit && context.has_ends) {
                let heading = shape.end_heading.clone();
                return Err(LogFault::StepsUnknown { heading }.into());
            }
            (rules.true_ends, rules.doubts_all) = (Some(HashSet::default()), true);
        }
        Ok(rules)
    }

    /// Every time limit is flagged as an ending too, so only its next state can show a true one.
    fn settle_both_flags(&self, context: &Context, rules: &mut EndingRules) -> Result<(), Failure> {
        let is_ordinary = |next: u32| context.ordinary.contains(next);
        let mut ends = self.plain_ends.clone();
        let ends_anywhere = ends.iter().any(|&next| is_ordinary(next));
        if let Some(first) = self.first {
            rules.doubts_first =
                !context.shape.has_cut && is_ordinary(first.next) && !ends_anywhere;
            ends.extend((!rules.doubts_first).then_some(first.next));
        }
        let may_be_either = |next: &u32| {
            *next == MISSING && !ends.is_empty() || ends.contains(next) && is_ordinary(*next)
        };
        // A logger may write one and the same filler for the next state of every flagged row.
        let are_fillers = context.count_ordinary(&self.both.nexts) == 0
            && !self.both.nexts.contains(&MISSING)
            && context
                .outcomes
                .chance_of_endings(&self.both.rows, |it| it.state)
                < FALSE_ALARM;
        if self.both.nexts.iter().any(may_be_either) || are_fillers {
            match self.cut_steps {
                Some((step @ 2.., latest)) if step == latest => rules.skipped_step = Some(step),
                _ => {
                    let heading = context.shape.end_heading.clone();
                    let fault = LogFault::BothFlags { heading };
                    return Err(Failure::on_line(self.both.rows[0].line, fault));
                }
            }
        }
        ends.retain(|&next| next != MISSING && !is_ordinary(next));
        rules.true_ends = Some(ends);
        Ok(())
    }

    /// Asks if the flag falls at the greatest length for no other reason than that length.
    fn refuse_hidden_limit(&self, context: &Context) -> Result<(), Failure> {
        /// A task whose episodes all take fewer steps is more likely just short.
        const USUAL_LIMIT: u64 = 10;
        let (shape, latest, step) = (context.shape, &self.latest, self.latest_end);
        if self.latest_unflagged >= step || step == 1 {
            return Ok(());
        }
        let is_one_length = self.earlier.count == 0;
        let stops_midway = context.count_ordinary(&latest.nexts) > 0;
        let others_stop_at_ends = context.count_ordinary(&self.earlier.nexts) == 0;
        let stands_out = stops_midway && others_stop_at_ends;
        let outcomes = context.outcomes;
        let is_hidden = if shape.end_flag == EndFlag::Done {
            // Where few states recur, a limit shows as many long episodes that stop in states of their own.
            let new_ends = latest.nexts.difference(&self.earlier.nexts).count();
            let is_pile = outcomes.chance_of_endings(&latest.rows, |_| ()) < 10.0 * FALSE_ALARM;
            let is_lone = !shape.has_cut;
            let is_odd = stands_out || is_one_length && latest.count > 1;
            context.are_piled_up(&latest.rows)
                || is_lone && (is_odd || step >= USUAL_LIMIT && new_ends > 1 && is_pile)
        } else {
            // Pairs that always end do so at any length. A column for time limits may show that there were none.
            let always_end = outcomes.chance_of_endings(&latest.rows, Outcome::pair) == 1.0;
            let is_lone = !shape.has_cut || self.both.count > 0;
            let is_odd = if is_one_length {
                latest.count > 2
            } else {
                stands_out
            };
            !always_end && (context.are_piled_up(&latest.rows) || is_lone && is_odd)
        };
        if !is_hidden {
            return Ok(());
        }
        let fault = LogFault::HiddenTimeLimit {
            heading: shape.end_heading.clone(),
            step,
            episodes: latest.count,
        };
        Err(Failure::on_line(latest.rows[0].line, fault))
    }

    /// Whether a lone flag may mark time limits, in a log whose steps cannot be counted.
    fn may_hide_limit_anywhere(&self, context: &Context) -> bool {
        let nexts = || self.latest.nexts.union(&self.earlier.nexts);
        let ordinary_stops = context.count_ordinary(nexts());
        let has_limit = matches!(context.limit, TimeLimit::Steps(_));
        // Where every flagged row has the same next state, or none, only the states that they leave can tell.
        let states = |test: fn(&Outcome) -> bool| -> HashSet<u32> {
            let outcomes = context.outcomes.iter().map(|(it, _)| it);
            outcomes.filter(test).map(|it| it.state).collect()
        };
        let (flagged, going_on) = (states(|it| it.ended), states(|it| !it.ended));
        let are_everywhere =
            nexts().count() == 1 && 2 * flagged.intersection(&going_on).count() > going_on.len();
        match context.shape.end_flag {
            _ if context.shape.has_cut && self.both.count < 2 => false,
            EndFlag::Done => has_limit || ordinary_stops > 0 || are_everywhere,
            // One such state is no evidence: the next state of an ending is often a mere filler.
            _ => ordinary_stops > usize::from(!has_limit) || has_limit && are_everywhere,
        }
    }

    /// Whether a lone `done` was taken as an ending in states that other episodes go on from.
    pub fn ends_in_ordinary_states(&self, context: &Context) -> bool {
        let is_lone_done = context.shape.end_flag == EndFlag::Done && !context.shape.has_cut;
        is_lone_done && context.count_ordinary(&self.earlier.nexts) > 0
    }
}
