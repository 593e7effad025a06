//! Whether a reading stands and, if not, which to try next or what to ask. The [parent module](super) lists the rules.

use super::{
    Autoreset, Ends, LogFault, LogOptions, LogTraits, TimeLimit,
    columns::{EndFlag, LogShape},
    endings::Context,
    findings::Findings,
    layout::RowKind,
    reading::{Reading, Resets, RowOrder},
    resets,
    sample::Arrangement,
    shuffle,
    source::Source,
    states::StateSet,
    walk::Halt,
};
use crate::{
    Role,
    error::{COLUMN, Cause, Failure},
};

/// What becomes of a reading.
pub(super) enum Verdict {
    /// The steps that it gave are right. The notes are on what it took for granted.
    Stands(LogTraits, Vec<String>),
    Try(Reading),
}

/// A reading, with what a pass under it found.
pub(super) struct Trial<'a> {
    pub options: &'a LogOptions,
    pub reading: &'a Reading,
    pub found: &'a Findings,
}

impl Trial<'_> {
    pub fn verdict(&self, source: &mut Source<'_, '_>) -> Result<Verdict, Failure> {
        if let Some(halt) = self.found.halt {
            return self.after_halt(halt, source).map(Verdict::Try);
        }
        // A count of steps that starts again has shown where the episodes begin.
        if self.found.evidence.recurring.is_empty() {
            self.refuse_units(source)?;
        }
        let parts = [
            Self::pairs,
            Self::resets,
            Self::steps,
            Self::horizon,
            Self::endings,
            Self::clock,
        ];
        for settle in parts {
            let mut revised = self.reading.clone();
            settle(self, &mut revised)?;
            if revised != *self.reading {
                return Ok(Verdict::Try(revised));
            }
        }
        self.last_checks(source)
    }

    fn shape(&self) -> &LogShape {
        &self.found.shape
    }

    /// Whether an episode could have ended with nothing to show it.
    pub fn may_hide_endings(&self) -> bool {
        let is_told = self.options.never_ends || self.options.ends != Ends::Flagged;
        self.shape().end_flag == EndFlag::Absent && !is_told
    }

    /// Whether nothing confirms the order of the rows, from which the next states are taken.
    fn assumes_order(&self) -> bool {
        self.shape().assumes_order() || !self.shape().has_next && self.found.are_ties_common
    }

    /// Refuses an ignored column that may name the units, where the next states or the endings depend on them.
    fn refuse_units(&self, source: &mut Source<'_, '_>) -> Result<(), Failure> {
        let shape = self.shape();
        let are_needed = !shape.has_next || self.may_hide_endings();
        match shape.has_ignored && are_needed && !shape.has_episode && !shape.has_first {
            true => source.sample(0)?.refuse_units(),
            false => Ok(()),
        }
    }

    /// The plainest reading of the rows in another order.
    fn in_order(&self, order: RowOrder) -> Reading {
        let first_step = self.found.sorted.first_step.or(self.reading.first_step);
        Reading {
            order,
            first_step: first_step.filter(|_| !order.is_whole()),
            ..Reading::first(self.options)
        }
    }

    /// The next reading to try, as this one does not account for some row.
    fn after_halt(&self, halt: Halt, source: &mut Source<'_, '_>) -> Result<Reading, Failure> {
        let line = match halt {
            Halt::Break(line) => line,
            Halt::Interleaved => {
                let mut revised = self.reading.clone();
                revised.is_interleaved = true;
                return Ok(revised);
            }
        };
        if !self.shape().has_next {
            self.refuse_units(source)?;
        }
        let (shape, order) = (self.shape(), self.reading.order);
        let was_only_for_episodes = self.reading.uses_clock || order == RowOrder::ByClock;
        let order = match order {
            _ if was_only_for_episodes => RowOrder::Untimed,
            RowOrder::AsWritten if shape.has_time => RowOrder::Sorted,
            _ if !shape.has_next => return Err(Failure::on_line(line, LogFault::Unordered)),
            RowOrder::Turns(_) => match self.judge_resets() {
                Ok(Resets::None | Resets::Pieces) => RowOrder::Shuffled,
                _ => return Err(LogFault::FalseStepsUnknown.into()),
            },
            RowOrder::Limited(_) => RowOrder::Broken,
            _ => {
                let line = self.reading.first_break.unwrap_or(line);
                let arrangement = source.sample(line)?.arrangement(self.may_hide_endings());
                match arrangement.map_err(|fault| Failure::on_line(line, fault))? {
                    Arrangement::Whole if order == RowOrder::Sorted => RowOrder::Untimed,
                    Arrangement::Limited(step) if self.options.time_limit == TimeLimit::Unknown => {
                        RowOrder::Limited(step)
                    }
                    Arrangement::Whole | Arrangement::Limited(_) | Arrangement::Broken => {
                        RowOrder::Broken
                    }
                    Arrangement::Turns(workers) => RowOrder::Turns(workers),
                    Arrangement::Shuffled => RowOrder::Shuffled,
                }
            }
        };
        Ok(Reading {
            first_break: Some(line).filter(|_| order == RowOrder::Sorted),
            ..self.in_order(order)
        })
    }

    /// Settles which rows make a step together, in a log without next states.
    fn pairs(&self, revised: &mut Reading) -> Result<(), Failure> {
        let (shape, found) = (self.shape(), &self.found.pairing);
        let evidence = &self.found.evidence;
        if evidence.scatter.flags_come_first() && (evidence.seams.id_goes_on || !shape.has_episode)
            || evidence.seams.flags_mark_starts()
        {
            let heading = shape.end_heading.clone();
            return Err(LogFault::LateFlags { heading }.into());
        }
        if let Some(line) = evidence.blank_midway {
            let column = Role::Reward.name().into();
            return Err(Failure::on_line(line, Cause::MissingValue { column }));
        }
        let marks_order = shape.rows != RowKind::Steps && shape.has_first;
        if self.assumes_order() && !marks_order {
            shuffle::check(evidence)?;
        }
        let has_ids = shape.has_episode || shape.has_worker;
        if !shape.has_next && !has_ids && self.found.are_ties_common && evidence.order.has_moved {
            let sign = "many share a time, and no id says whose each is";
            return Err(LogFault::Shuffled { sign }.into());
        }
        if shape.rows != RowKind::Steps && found.orphans.show_disorder() {
            return Err(LogFault::Unordered.into());
        }
        if shape.rows != RowKind::Steps && self.options.autoreset.is_none() {
            let layout = shape.layout.name.unwrap_or_default();
            if let Some(line) = found.final_reward {
                return Err(Failure::on_line(line, LogFault::FinalReward { layout }));
            }
            if let Some(line) = found.orphans.empty_episode() {
                return Err(Failure::on_line(line, LogFault::EmptyEpisodes { layout }));
            }
        }
        if shape.rows == RowKind::Arrivals && !shape.is_action_chosen {
            revised.has_previous_action = found.actions.are_previous()?;
        }
        if let Some(line) = found.actions.lacking.filter(|_| revised == self.reading) {
            let column = Role::Action.name().into();
            return Err(Failure::on_line(line, Cause::MissingValue { column }));
        }
        revised.longest_interval = found.intervals.gap(shape.counts_steps);
        Ok(())
    }

    fn judge_resets(&self) -> Result<Resets, LogFault> {
        let Findings {
            evidence,
            continued,
            ..
        } = self.found;
        let (given, outcomes) = (self.options.autoreset, &evidence.outcomes);
        evidence
            .seams
            .judge(self.shape(), given, outcomes, continued)
    }

    /// Settles what lies between the episodes.
    fn resets(&self, revised: &mut Reading) -> Result<(), Failure> {
        let (shape, evidence) = (self.shape(), &self.found.evidence);
        let is_settled = self.reading.resets != Reading::first(self.options).resets;
        if shape.rows != RowKind::Steps || is_settled {
            return Ok(());
        }
        if self.reading.order == RowOrder::Shuffled {
            let may_be_cut = shape.has_cut || shape.end_flag == EndFlag::Done;
            let (seams, continued) = (&evidence.seams, &self.found.continued);
            return Ok(match self.options.autoreset {
                None => resets::check_shuffled(seams, &evidence.outcomes, continued, may_be_cut),
                Some(Autoreset::NextStep) => Err(LogFault::FalseStepsUnknown),
                Some(Autoreset::SameStep | Autoreset::None) => Ok(()),
            }?);
        }
        let padding = evidence
            .seams
            .padding(shape)
            .filter(|_| self.found.endings.latest_unflagged > 0);
        if let Some(line) = padding.filter(|_| self.options.autoreset.is_none()) {
            return Err(Failure::on_line(line, LogFault::Padding));
        }
        revised.resets = self.judge_resets()?;
        Ok(())
    }

    /// Settles where each row is in its episode, and refuses a time limit that episodes pass.
    fn steps(&self, revised: &mut Reading) -> Result<(), Failure> {
        let (shape, evidence) = (self.shape(), &self.found.evidence);
        if let Some((first, do_all)) = evidence.order.first_step()
            && shape.counts_steps
            && (!do_all || evidence.has_gaps)
            && revised.first_step.is_none()
        {
            revised.first_step = Some(first);
            return Ok(());
        }
        let (Some(line), TimeLimit::Steps(step)) =
            (evidence.unflagged_at_limit, self.options.time_limit)
        else {
            return Ok(());
        };
        let is_unmarked = shape.end_flag == EndFlag::Done && !shape.has_cut && !shape.has_episode;
        let has_no_resets = matches!(self.reading.resets, Resets::None | Resets::Pieces);
        let goes_on = shape.has_episode && evidence.seams.cuts_keep_ids()
            || shape.end_flag != EndFlag::Absent
                && evidence.order.has_moved
                && evidence.seams.cuts_are_joined();
        if is_unmarked || has_no_resets && goes_on {
            return Err(Failure::on_line(line, LogFault::PastTimeLimit { step }));
        }
        Ok(())
    }

    /// Settles whether a lone `done` at the horizon is the time limit, which it is if no episode goes past it.
    fn horizon(&self, revised: &mut Reading) -> Result<(), Failure> {
        let is_lone_done = self.shape().end_flag == EndFlag::Done && !self.shape().has_cut;
        revised.stops_at_horizon |= is_lone_done
            && self.options.time_limit == TimeLimit::Unknown
            && self.knows_steps()
            && self.options.horizon == Some(self.found.endings.longest());
        Ok(())
    }

    /// Whether each row's step in its episode is known.
    pub fn knows_steps(&self) -> bool {
        let are_counted = self.reading.order.is_whole() && !self.found.evidence.has_gaps;
        are_counted || self.reading.first_step.is_some()
    }

    fn with_context<T>(&self, judge: impl FnOnce(&Context) -> T) -> T {
        let found = self.found;
        let ordinary: StateSet = found
            .continued
            .iter()
            .chain(found.counted.acted.iter())
            .collect();
        judge(&Context {
            shape: self.shape(),
            limit: self.reading.time_limit(self.options),
            has_ends: self.options.ends != Ends::Flagged,
            outcomes: &found.evidence.outcomes,
            ordinary: &ordinary,
            lengths: self.knows_steps().then_some(&found.evidence.lengths),
            has_longer_episodes: found.continued.iter().next().is_some(),
        })
    }

    /// Settles which flags are endings, and asks about episodes that stop without one.
    fn endings(&self, revised: &mut Reading) -> Result<(), Failure> {
        let found = self.found;
        let early_stop = found.evidence.stops.early_stop(&found.counted.acted);
        if let Some(line) = early_stop.filter(|_| self.may_hide_endings()) {
            return Err(Failure::on_line(line, LogFault::UnflaggedStops));
        }
        if revised.endings == Default::default() {
            revised.endings = self.with_context(|context| found.endings.judge(context))?;
        }
        Ok(())
    }

    /// Whether the times run through the whole log, and do not begin again in each episode.
    fn has_clock(&self) -> bool {
        self.shape().has_time && self.found.evidence.order.first_step().is_none()
    }

    /// Why the episodes may not be in the order in which they happened.
    fn doubt_about_order(&self) -> Option<&'static str> {
        let (shape, order) = (self.shape(), &self.found.evidence.order);
        let is_vouched_for = self.has_clock() && order.first_times.only_rises()
            || self.reading.resets == Resets::Pieces;
        let ids_fall = match self.reading.order {
            RowOrder::Sorted => self.found.sorted.has_arbitrary_ids,
            _ => order.id_falls > 0 || self.found.names_fall,
        };
        let has_ids = shape.has_episode || shape.has_worker;
        let times_fall = self.has_clock() && !shape.counts_steps && order.first_times.falls;
        let times_order_rows = shape.has_time && self.found.endings.latest_unflagged > 0;
        let doubts = [
            (ids_fall, "the episode ids are out of order"),
            (
                times_fall && !has_ids,
                "the times of the episodes are out of order",
            ),
            (
                order.are_sorted(),
                "the episodes are sorted by their lengths or outcomes",
            ),
            (
                order.rows_are_sorted() && !times_order_rows,
                "the rows are sorted by reward",
            ),
        ];
        let doubt = doubts
            .into_iter()
            .find(|&(holds, _)| holds && !is_vouched_for);
        doubt.map(|(_, doubt)| doubt)
    }

    /// Turns to a column of times, if that may put the episodes in order.
    fn clock(&self, revised: &mut Reading) -> Result<(), Failure> {
        if self.reading.order != RowOrder::AsWritten || self.doubt_about_order().is_none() {
            return Ok(());
        }
        let needs_count = self.reading.first_step.is_some() || self.found.evidence.has_gaps;
        if self.has_clock() && self.found.evidence.order.first_times.falls {
            *revised = self.in_order(RowOrder::ByClock);
            revised.uses_clock = self.reading.uses_clock;
        } else if self.shape().has_spare_clock && self.shape().has_episode && !needs_count {
            revised.uses_clock = true;
        }
        Ok(())
    }

    /// Looks for copies and at the ignored columns, and says what holds of the log.
    fn last_checks(&self, source: &mut Source<'_, '_>) -> Result<Verdict, Failure> {
        let (shape, evidence) = (self.shape(), &self.found.evidence);
        let order = self.reading.order;
        if !evidence.recurring.is_empty() && order != RowOrder::Sorted {
            source.refuse_copies(&evidence.recurring)?;
        }
        let mut doubt = match order {
            RowOrder::Broken | RowOrder::Shuffled => {
                Some("some rows do not continue the one before")
            }
            // A row with a flag is sent at once, and any other only when its next row comes.
            _ if !shape.has_next && self.reading.is_interleaved && evidence.scatter.flags > 0 => {
                Some("episodes are interleaved, and there is no column of next states")
            }
            _ => self.doubt_about_order(),
        }
        .map(String::from);

        if let Some(line) = evidence.reused_on.filter(|_| shape.has_ignored) {
            let refusal = source.sample(line)?.refuse_rows_after_endings();
            refusal.map_err(|fault| Failure::on_line(line, fault))?;
        }
        let is_order_unconfirmed = doubt.is_none() && !shape.has_episode && !self.has_clock();
        if shape.has_ignored
            && (self.may_hide_endings() || self.assumes_order() || is_order_unconfirmed)
        {
            let sample = source.sample(0)?;
            if self.may_hide_endings() {
                sample.refuse_unread_endings()?;
            }
            let by_row = sample.column_falling_by_row();
            if self.assumes_order() && shape.rows == RowKind::Steps {
                if let Some(heading) = by_row {
                    return Err(LogFault::Backwards { heading }.into());
                }
                sample.refuse_skipping_count()?;
            }
            let falling = by_row.filter(|_| !evidence.order.has_moved);
            let falling = falling.or_else(|| sample.column_falling_by_episode());
            if let Some(heading) = falling.filter(|_| is_order_unconfirmed) {
                doubt = Some(format!(
                    "the column `{heading}` runs backwards (give {COLUMN} time={heading} if it is the time, \
                     or else ignore={heading})"
                ));
            }
        }

        let traits = LogTraits {
            layout: shape.layout.name,
            in_time_order: doubt.is_none(),
            starts_known: order.is_whole() || self.reading.first_step.is_some(),
            order_is_assumed: self.assumes_order(),
            has_actions: shape.has_actions,
            detail: shape.detail,
            has_flags: shape.end_flag != EndFlag::Absent,
        };
        Ok(Verdict::Stands(traits, self.notes(doubt)))
    }

    /// What the user should know of a reading that stands.
    fn notes(&self, doubt: Option<String>) -> Vec<String> {
        let (shape, counted) = (self.shape(), &self.found.counted);
        let mut notes = vec![];
        match self.reading.order {
            RowOrder::Sorted | RowOrder::ByClock => {
                notes.push("the rows are taken in the order of their episodes and times".into());
            }
            RowOrder::Turns(workers) => notes.push(format!(
                "the rows are taken as those of {workers} workers in turn, as they then continue one another"
            )),
            RowOrder::Limited(step) => notes.push(format!(
                "episodes are taken to be cut short at step {step}, as the rows then continue one another"
            )),
            _ => {}
        }
        if let Some(doubt) = doubt {
            let warning = match self.reading.order {
                RowOrder::Shuffled => {
                    ". If they were drawn from a replay buffer, some repeat, and if from a vector environment, some may be resets: the bounds are then false"
                }
                _ => "",
            };
            notes.push(format!(
                "{doubt}, so only the bounds that need no time order are used{warning}"
            ));
        }
        if self.assumes_order() {
            notes.push(
                "each next state is taken from the next row, so the rows must be in time order"
                    .into(),
            );
        }
        if self.reading.longest_interval.is_some() {
            notes.push(
                "the times skip, so rows seem to be missing, and the next state before each gap is unknown. \
                 If none is missing, add a column `step`"
                    .into(),
            );
        }
        if self.reading.resets == Resets::FalseNextStates && shape.has_next && !shape.has_final {
            notes.push(
                "the next state of a flagged row is taken for a reset, and is not used".into(),
            );
        }
        if self.with_context(|context| self.found.endings.ends_in_ordinary_states(context)) {
            notes.push(format!(
                "`{}` is taken as an ending, though other episodes go on from the same states",
                shape.end_heading
            ));
        }
        if counted.false_rows > 0 {
            let rows = counted.false_rows;
            notes.push(format!(
                "rows that only hold the state in which an episode stopped: {rows}"
            ));
        }
        if let Some(step) = self.reading.endings.skipped_step {
            notes.push(format!(
                "rows left out at step {step}, whatever came of them, as the log does not show that of all: {}",
                counted.at_limit
            ));
        }
        notes
    }
}
