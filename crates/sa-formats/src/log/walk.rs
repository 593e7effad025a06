//! Following each episode through the rows of a log.
//!
//! Each row continues the one before it in its [track](LogRow::track), or something explains the break: a flag, a
//! new id, a count of steps that starts again or skips, or the layout. The first row that does neither halts the pass.

use foldhash::HashMap;
use sa_mdp::Origin;

use super::{
    LogOptions, Sink, TimeLimit,
    columns::{EndFlag, LogShape},
    evidence::Evidence,
    layout::RowKind,
    reading::{Reading, Resets, RowOrder},
    resets::Seam,
    rows::{LogRow, Place},
    sink::Outlet,
    states::StateSet,
    steps::{Position, StepMaker},
    track_ids::{TrackSet, Unfollowed},
};
use crate::table::codes::MISSING;

/// Closed tracks are forgotten once there are so many more than open ones.
const CLOSED_TRACKS: usize = 1 << 16;

/// Why a pass stopped before the end of its log.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Halt {
    /// The row on this line does not continue the one before, and nothing explains that.
    Break(usize),
    /// A worker went back to an earlier episode.
    Interleaved,
}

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
    /// It is closed only by a row without values, and no flag.
    Blank,
}

/// Where a worker has got to or, if episodes are interleaved, a track.
#[derive(Default)]
struct Progress {
    phase: Phase,
    last: LogRow,
    position: Position,
    total_reward: f64,
    /// Whether its episode began after a flag under the same id.
    is_reused: bool,
    /// How many lines its last row was below the row before, or 0.
    distance: usize,
}

pub(super) struct Walk<'a, 's, S: Sink> {
    shape: &'a LogShape,
    reading: &'a Reading,
    ends: &'a StateSet,
    /// The time limit that was given, or that the breaks show.
    limit: Option<u64>,
    /// Whether the user said what comes after each episode.
    is_reset_given: bool,
    pub maker: StepMaker<'a, 's, S>,
    pub evidence: Evidence,
    /// The progress that the latest row belongs to, and all others by their [`Reading::key`].
    current: Progress,
    others: HashMap<u64, Progress>,
    forget_at: usize,
    /// The tracks that have begun, and those that were left without a flag.
    begun: TrackSet,
    left_open: TrackSet,
    unfollowed: Unfollowed,
    /// The latest line, and the most lines from one row of an episode to its next.
    line: usize,
    stride: usize,
    /// In a shuffled log that may hide its endings: by track, or else by step, one of its rows and their number.
    lengths: Option<HashMap<u64, (LogRow, u64)>>,
}

impl<'a, 's, S: Sink> Walk<'a, 's, S> {
    pub fn new(
        shape: &'a LogShape,
        reading: &'a Reading,
        options: &LogOptions,
        ends: &'a StateSet,
        outlet: &'a mut Outlet<'s, S>,
    ) -> Self {
        let may_hide_endings = (shape.has_episode || reading.first_step.is_some())
            && shape.end_flag == EndFlag::Absent;
        Self {
            shape,
            reading,
            ends,
            limit: match (reading.time_limit(options), reading.order) {
                (TimeLimit::Steps(steps), _) | (_, RowOrder::Limited(steps)) => Some(steps),
                _ => None,
            },
            is_reset_given: options.autoreset.is_some(),
            maker: StepMaker::new(reading, shape, ends, outlet),
            evidence: Evidence::new(reading),
            current: Progress::default(),
            others: HashMap::default(),
            forget_at: CLOSED_TRACKS,
            begun: TrackSet::default(),
            left_open: TrackSet::default(),
            unfollowed: Unfollowed::default(),
            line: 0,
            stride: 1,
            lengths: (may_hide_endings && !options.never_ends).then(HashMap::default),
        }
    }

    /// Takes the next rows.
    pub fn push_all(&mut self, rows: &[LogRow]) -> Result<(), Halt> {
        let mut rest = rows;
        let mut walked = Ok(());
        while let ([row, later @ ..], Ok(())) = (rest, walked) {
            rest = later;
            if self.reading.order == RowOrder::Shuffled {
                self.push_alone(row);
            } else {
                walked = self.push(row);
                rest = &later[walked.map_or(0, |()| self.push_ordinary(later))..];
            }
        }
        let taken = &rows[..rows.len() - rest.len()];
        self.evidence.add_rows(taken, self.shape);
        walked
    }

    /// Takes a row whose neighbours say nothing about it.
    fn push_alone(&mut self, row: &LogRow) {
        if self.ends.contains(row.state) {
            self.maker.counted.false_rows += 1;
            return;
        }
        if let Some(lengths) = &mut self.lengths {
            let key = if self.shape.has_episode {
                row.track()
            } else {
                row.time as u64
            };
            lengths.entry(key).or_insert((*row, 0)).1 += 1;
        }
        let position = self.position_after(row, 0, Origin::Unknown);
        let row = self.with_limit(row, position);
        if row.cut {
            self.evidence.seams.add_lone_cut(&row);
        }
        self.maker.make(&row, position);
    }

    #[inline]
    fn push(&mut self, row: &LogRow) -> Result<(), Halt> {
        self.line = self.line.max(row.line);
        self.switch_to(row);
        let current = &self.current;
        let is_new_id = current.phase == Phase::New || current.last.track() != row.track();
        if is_new_id {
            self.begin_id(row)?;
        }
        if row.place == Place::Final || self.ends.contains(row.state) {
            self.pass_over(row);
            return Ok(());
        }
        let last = &self.current.last;
        let restarts = !is_new_id && self.shape.restarts(last.time, row.time);
        if restarts {
            self.evidence.recurs(row);
        }
        let is_first = is_new_id || restarts || row.place == Place::First;
        if self.current.phase == Phase::Open && !is_first {
            return self.go_on(row);
        }
        let follows_blank = self.current.phase == Phase::Blank && !is_first;
        if follows_blank && !self.shape.has_actions {
            self.evidence
                .blank_midway
                .get_or_insert(self.current.last.line);
        }
        self.begin_episode(row, is_new_id);
        Ok(())
    }

    /// Takes the rows that merely carry the current episode on, as most do, and counts them. That has the effect
    /// that they would have one by one, at a fraction of the cost.
    #[inline]
    fn push_ordinary(&mut self, rows: &[LogRow]) -> usize {
        let current = &mut self.current;
        if current.phase != Phase::Open || !self.reading.order.is_whole() {
            return 0;
        }
        let singled_out = [self.limit, self.reading.endings.skipped_step];
        let next_special = singled_out.into_iter().flatten().min().unwrap_or(u64::MAX);
        let most = next_special.saturating_sub(current.position.step + 1);
        let counts_steps = self.shape.counts_steps;
        let mut last = &current.last;
        let mut count = 0;
        for row in &rows[..rows.len().min(most.try_into().unwrap_or(usize::MAX))] {
            let elapsed = row.time - last.time;
            let is_in_step = if counts_steps {
                elapsed == 1.0
            } else {
                elapsed >= 0.0
            };
            let continues = row.state == last.next && row.track() == last.track() && is_in_step;
            let goes_on = row.next != MISSING && !row.is_flagged() && !self.ends.contains(row.next);
            if !(continues && goes_on && row.place == Place::Unmarked) {
                break;
            }
            current.total_reward += row.reward;
            (last, count) = (row, count + 1);
        }
        if count > 0 {
            let (after, last) = (current.last.state, *last);
            current.position.step += count as u64;
            current.last = last;
            self.maker
                .make_ordinary(after, &rows[..count], current.position.step);
            self.evidence.seams.id_goes_on |= current.is_reused;
            self.evidence.seams.last_row_follows = false;
            self.line = self.line.max(last.line);
        }
        count
    }

    /// Makes the progress that a row belongs to the current one.
    #[inline]
    fn switch_to(&mut self, row: &LogRow) {
        let (left, entered) = (self.reading.key(&self.current.last), self.reading.key(row));
        if left == entered {
            return;
        }
        let entered = self.others.remove(&entered).unwrap_or_default();
        self.evidence.order.is_mixed |= entered.phase != Phase::New;
        let before = std::mem::replace(&mut self.current, entered);
        if before.phase != Phase::New {
            self.others.insert(left, before);
        }
        if self.reading.is_interleaved && self.others.len() > self.forget_at {
            let recent = self.line.saturating_sub(self.stride);
            self.others
                .retain(|_, it| it.phase == Phase::Open || it.last.line >= recent);
            self.forget_at = 2 * self.others.len() + CLOSED_TRACKS;
        }
    }

    /// Notes a row whose id is not that of its worker's last row.
    fn begin_id(&mut self, row: &LogRow) -> Result<(), Halt> {
        if !self.shape.has_episode {
            return Ok(());
        }
        if self.current.phase == Phase::Open {
            self.left_open.insert(self.current.last.track());
        }
        if !self.begun.insert(row.track()) {
            if self.left_open.contains(row.track()) {
                return Err(Halt::Interleaved);
            }
            self.evidence.recurs(row);
        }
        self.evidence.order.new_id(row);
        Ok(())
    }

    /// Moves on past a row that is no step.
    fn pass_over(&mut self, row: &LogRow) {
        let Progress {
            phase,
            last,
            position,
            ..
        } = self.current;
        if phase == Phase::Open {
            self.end_episode();
            self.evidence.stops.add(&last, position);
        }
        let is_blank = row.place == Place::Final
            && self.shape.rows == RowKind::Steps
            && phase != Phase::Flagged
            && !self.ends.contains(row.state);
        let was_needed = phase == Phase::Flagged && last.cut && last.next == MISSING;
        self.evidence.seams.missed_final_state |= was_needed && self.reading.is_interleaved;
        self.maker.counted.false_rows += 1;
        self.current.last = *row;
        self.current.phase = if is_blank {
            Phase::Blank
        } else {
            Phase::Closed
        };
    }

    /// Takes a row that should continue the current episode.
    fn go_on(&mut self, row: &LogRow) -> Result<(), Halt> {
        let (current, order) = (&mut self.current, self.reading.order);
        let (last, counts_steps) = (&current.last, self.shape.counts_steps);
        let elapsed = row.time - last.time;
        let is_later = elapsed > 0.0 || elapsed == 0.0 && !counts_steps || !order.heeds_time();
        let skips = counts_steps && elapsed > 1.0;
        let continues = last.next == row.state && !skips;
        let follows_gap = last.next == MISSING || skips;
        if order.is_whole() && !(is_later && (continues || follows_gap)) {
            return Err(Halt::Break(row.line));
        }
        let origin = match continues {
            true => Origin::After(last.state),
            false => Origin::Unknown,
        };
        let distance = row.line.abs_diff(last.line);
        self.stride = self.stride.max(distance);
        let earlier = std::mem::replace(&mut current.distance, distance);
        self.evidence.scatter.later_row(distance, earlier);
        self.evidence.has_gaps |= !continues;
        self.evidence.seams.id_goes_on |= current.is_reused;
        self.evidence.seams.last_row_follows = false;
        let before = current.position;
        let position = Position {
            is_first_episode: before.is_first_episode,
            ..self.position_after(row, before.step, origin)
        };
        self.take(row, position);
        Ok(())
    }

    /// Takes a row that starts an episode, unless it is the false row after the one before.
    fn begin_episode(&mut self, row: &LogRow, is_new_id: bool) {
        let (phase, before) = (self.current.phase, self.current.position);
        if phase == Phase::Open {
            self.end_episode();
            self.evidence.stops.add(&self.current.last, before);
        }
        let last = match phase {
            Phase::Open | Phase::Flagged => Some(self.current.last),
            Phase::New => self.unfollowed.take_for(row, self.stride),
            Phase::Closed | Phase::Blank => None,
        };
        let seam = last.map(|last| Seam {
            last,
            follower: *row,
        });
        match seam {
            Some(seam) => self.evidence.seams.add(seam),
            None => self.evidence.seams.first_row(row),
        }
        let after_flag = seam.filter(|seam| seam.last.is_flagged());
        self.evidence.seams.last_row_follows = after_flag.is_some();
        if let Some(seam) = after_flag
            && self.is_false_row(&seam, is_new_id)
        {
            self.current.phase = Phase::Closed;
            return self.pass_over(row);
        }

        let is_reused = self.shape.has_episode && !is_new_id && phase == Phase::Flagged;
        if is_reused {
            self.evidence.recurs(row);
            self.evidence.reused_on.get_or_insert(row.line);
        }
        let counts_on = self.shape.counts_steps
            && self.current.last.time <= 1.0
            && row.time > self.current.last.time;
        if is_reused || counts_on && !is_new_id && phase == Phase::Flagged {
            let was_first_row =
                before.step == 1 && !self.current.is_reused || !self.shape.has_episode;
            self.evidence.scatter.after_flag(was_first_row);
        }
        let goes_on = |last: &LogRow| !last.ended && last.next == row.state;
        let origin = match last.filter(goes_on) {
            Some(last) if self.reading.resets == Resets::Pieces => Origin::After(last.state),
            _ if self.reading.order.is_whole() => Origin::Start,
            _ => Origin::Unknown,
        };
        let position = Position {
            is_first_episode: self.evidence.order.episodes == 0,
            ..self.position_after(row, 0, origin)
        };
        self.evidence.new_episode(row, last.is_some());
        (self.current.total_reward, self.current.distance) = (0.0, 0);
        self.current.is_reused = is_reused;
        self.take(row, position);
    }

    /// Whether the row after a flag is a vector environment's reset, or padding.
    fn is_false_row(&self, seam: &Seam, is_new_id: bool) -> bool {
        let Resets::FalseRows { own_id } = self.reading.resets else {
            return false;
        };
        let Seam { last, follower } = seam;
        // Among interleaved episodes, which row a new id follows is a guess.
        let is_guess = self.reading.is_interleaved && is_new_id;
        let is_sure = self.is_reset_given && !(is_guess && last.next == MISSING);
        last.leads_to(follower) && (is_sure || follower.is_idle()) && !(is_guess && own_id)
    }

    /// The position of the row after a step, which a count of steps may know better.
    fn position_after(&self, row: &LogRow, step: u64, origin: Origin) -> Position {
        let step = match self.reading.first_step {
            Some(first) => ((row.time - first) as u64).saturating_add(1),
            None if self.reading.order.is_whole() => step.saturating_add(1),
            None => 0,
        };
        let origin = match origin {
            Origin::Unknown if step == 1 => Origin::Start,
            Origin::Start if step != 1 => Origin::Unknown,
            origin => origin,
        };
        Position {
            step,
            origin,
            is_first_episode: false,
        }
    }

    /// The row, flagged as cut short if it is at a time limit that no column marks.
    #[inline]
    fn with_limit(&mut self, row: &LogRow, position: Position) -> LogRow {
        let mut row = *row;
        let is_at_limit = self.limit.is_some_and(|limit| position.step >= limit);
        if !is_at_limit || row.cut {
            return row;
        }
        if !row.ended && !self.ends.contains(row.next) {
            self.evidence.unflagged_at_limit.get_or_insert(row.line);
            if !self.shape.has_next {
                row.next = MISSING;
            }
        }
        row.cut |= row.ended || !self.ends.contains(row.next);
        row
    }

    /// Takes a row that is a step.
    #[inline]
    fn take(&mut self, row: &LogRow, position: Position) {
        let row = self.with_limit(row, position);
        self.maker.make(&row, position);
        let current = &mut self.current;
        (current.last, current.position) = (row, position);
        current.total_reward += row.reward;
        current.phase = if row.is_flagged() {
            Phase::Flagged
        } else if self.ends.contains(row.next) {
            Phase::Closed
        } else {
            Phase::Open
        };
        if current.phase != Phase::Open {
            self.end_episode();
        }
        if row.is_flagged() {
            self.evidence.scatter.flags += 1;
            if self.reading.is_interleaved {
                self.unfollowed.push(&row, self.stride);
            }
        }
    }

    fn end_episode(&mut self) {
        let current = &self.current;
        self.evidence
            .lengths
            .add(&current.last, current.position.step);
        self.evidence
            .order
            .episode(&current.last, current.position.step, current.total_reward);
    }

    /// Notes the episodes that no row followed.
    pub fn finish(&mut self) {
        self.maker.finish();
        let all = self.others.values().chain([&self.current]);
        let mut open: Vec<_> = all.filter(|it| it.phase == Phase::Open).collect();
        open.sort_by_key(|it| it.last.line);
        let is_last_of_worker =
            self.shape.has_worker && self.shape.has_episode && !self.reading.is_interleaved;
        for it in open {
            let is_running = is_last_of_worker || it.last.line + self.stride > self.line;
            self.evidence.lengths.add(&it.last, it.position.step);
            self.evidence.unfollowed(&it.last, it.position, is_running);
        }
        let counts = self.lengths.iter().flat_map(HashMap::values);
        let most = counts.clone().map(|(_, rows)| *rows).max().unwrap_or(0);
        for (row, rows) in counts {
            // A few episodes that were still running make the later steps a little rarer.
            let is_short = self.shape.has_episode || 10 * rows + 20 < 9 * most;
            let rows = if is_short { *rows } else { most };
            self.evidence.stops.add_length(row.state, rows, row.line);
        }
    }
}
