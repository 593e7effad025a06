//! From the cells of a table to the rows of a log.

use super::{
    Detail, LogFault, Vocabulary,
    columns::{Columns, EndFlag, LogShape},
    copies::{Copies, Ties},
    keys::{Sampler, mix},
    layout::RowKind,
    rows::{LogRow, Place},
    shuffle_signs::RowNumbers,
    track_ids::TrackIds,
    unfilled::ZeroRows,
};
use crate::{
    error::Failure,
    labels::Resolver,
    table::{
        Batch, Field, Table,
        codes::{MISSING, SPELT},
        companions::Companions,
    },
};

/// Turns batches into rows.
pub(super) struct Decoder {
    pub shape: LogShape,
    columns: Columns,
    state: Option<Resolver>,
    action: Option<Resolver>,
    next: Option<Resolver>,
    final_state: Option<Resolver>,
    pub episodes: TrackIds,
    workers: TrackIds,
    /// The discount of the steps that go on, once one has been seen.
    usual_discount: Option<f64>,
    companions: Option<Companions>,
    row_numbers: RowNumbers,
    copies: Copies,
    pub ties: Ties,
    zero_rows: ZeroRows,
    pub sampler: Option<Sampler>,
}

impl Decoder {
    pub fn new(table: &mut Table<'_>, columns: Columns, shape: LogShape) -> Result<Self, Failure> {
        let states = |field| Resolver::new(field, "states");
        let companions = |(state, next)| Companions::select(table, state, next);
        Ok(Self {
            state: columns.state.map(states),
            action: columns.action.map(|field| Resolver::new(field, "actions")),
            next: columns.next.map(states),
            final_state: columns.final_state.map(states),
            episodes: TrackIds::new(columns.episode),
            workers: TrackIds::new(columns.worker),
            usual_discount: None,
            companions: columns
                .state
                .zip(columns.next)
                .map(companions)
                .transpose()?,
            row_numbers: RowNumbers::default(),
            copies: Copies::default(),
            ties: Ties::default(),
            zero_rows: ZeroRows::default(),
            sampler: None,
            columns,
            shape,
        })
    }

    /// Refuses what only shows once every row has been decoded.
    pub fn check_whole(&self) -> Result<(), Failure> {
        self.copies.check(false)?;
        self.ties.check()?;
        self.row_numbers.check()?;
        self.zero_rows.check()
    }

    /// Sets `rows` to those of a batch.
    pub fn decode(
        &mut self,
        batch: &Batch,
        vocabulary: &mut Vocabulary,
        rows: &mut Vec<LogRow>,
    ) -> Result<(), Failure> {
        if let Some(companions) = &mut self.companions {
            companions.check(batch)?;
        }
        self.sketch(batch, vocabulary, rows);
        self.mark_places(batch, rows)?;
        self.read_discounts(batch, rows)?;
        let (has_next, has_final) = (self.shape.has_next, self.shape.has_final);
        for (at, row) in rows.iter_mut().enumerate() {
            let has_named_track = (row.episode | row.worker) >= SPELT;
            if has_gap(row, has_next) | has_named_track | (has_final & row.is_flagged()) {
                self.complete(batch, at, row, vocabulary)?;
            }
        }
        self.sample(batch, rows, vocabulary);
        if self.state.is_some() {
            self.zero_rows.add(rows, vocabulary);
        }
        if self.shape.has_time && !self.shape.counts_steps {
            self.ties.add(rows);
        }
        if let Some(field) = self.columns.row_number {
            let numbers = &batch.ids(field).codes;
            for (row, &number) in rows.iter().zip(numbers).filter(|(_, n)| **n < SPELT) {
                self.copies.add(number.into(), row);
            }
            if self.shape.assumes_order() {
                self.row_numbers.add(rows, numbers);
            }
        }
        Ok(())
    }

    /// A row without a number has that of its place.
    fn sample(&mut self, batch: &Batch, rows: &[LogRow], vocabulary: &Vocabulary) {
        let Some(sampler) = &mut self.sampler else {
            return;
        };
        let (shape, numbers) = (&self.shape, self.columns.row_number);
        let numbers = numbers.map_or(&[][..], |field| &batch.ids(field).codes);
        let needs_episodes = shape.has_episode && !(shape.has_time && shape.has_next);
        for (at, row) in rows.iter().enumerate() {
            let number = numbers.get(at).filter(|&&number| number < SPELT);
            let worker = self.workers.hash(row.worker).rotate_left(32);
            let track = mix(worker, self.episodes.hash(row.episode));
            let keys = [
                Some(number.map_or(sampler.rows, |&number| number.into())),
                shape.has_time.then(|| mix(track, row.time.to_bits())),
                needs_episodes.then_some(track),
            ];
            sampler.add(keys, row, vocabulary);
        }
    }

    /// Sets `rows` as far as the ids that are known already allow, which for most rows is all the way.
    fn sketch(&mut self, batch: &Batch, vocabulary: &mut Vocabulary, rows: &mut Vec<LogRow>) {
        /// A cell, or what stands for it if there is no such column.
        fn cell<T: Copy>(column: &[T], at: usize, absent: T) -> T {
            column.get(at).copied().unwrap_or(absent)
        }
        let columns = &self.columns;
        let only_action = match self.action {
            None => vocabulary.actions.intern("0"),
            Some(_) => MISSING,
        };
        let only_state = match self.state {
            None => vocabulary.states.intern("0"),
            Some(_) => MISSING,
        };
        let is_episode = self.shape.detail == Detail::Returns;
        let no_next = if is_episode { only_state } else { MISSING };
        let propensities = columns
            .propensity
            .map_or(&[][..], |field| batch.numbers(field));
        let [states, actions, nexts] = [&mut self.state, &mut self.action, &mut self.next]
            .map(|ids| ids.as_mut().map_or(&[][..], |ids| ids.recall(batch)));
        let [episodes, workers] =
            [&mut self.episodes, &mut self.workers].map(|ids| ids.codes(batch));
        let times = columns.time.map_or(&[][..], |field| batch.numbers(field));
        let [ended, cut, done] =
            [columns.ended, columns.cut, columns.done].map(|field| flags(batch, field));
        let first_line = if batch.is_empty() { 0 } else { batch.line(0) };
        let rewards = batch.numbers(columns.reward).iter().enumerate();
        rows.clear();
        rows.extend(rewards.map(move |(at, &reward)| LogRow {
            state: cell(states, at, only_state),
            action: cell(actions, at, only_action),
            next: cell(nexts, at, no_next),
            episode: cell(episodes, at, 0),
            worker: cell(workers, at, 0),
            ended: cell(ended, at, is_episode),
            cut: cell(cut, at, false) | (cell(done, at, false) & !cell(ended, at, false)),
            place: Place::Unmarked,
            reward,
            propensity: cell(propensities, at, 1.0),
            time: cell(times, at, 0.0),
            line: first_line + at,
        }));
        if batch.lines.jumps.len() > 1 {
            for (at, row) in rows.iter_mut().enumerate() {
                row.line = batch.line(at);
            }
        }
    }

    /// Reads the columns that mark an episode's first row, and the row of its final state.
    fn mark_places(&self, batch: &Batch, rows: &mut [LogRow]) -> Result<(), Failure> {
        let columns = &self.columns;
        for (field, place) in [(columns.first, Place::First), (columns.last, Place::Final)] {
            let marked = rows.iter_mut().zip(flags(batch, field));
            for (row, _) in marked.filter(|(_, is_marked)| **is_marked) {
                row.place = place;
            }
        }
        if let Some(field) = columns.step_type {
            for (at, row) in rows.iter_mut().enumerate() {
                let name = batch.required_id(field, at)?;
                row.place = place_of(&name).ok_or_else(|| {
                    let text = name.into_owned();
                    batch.fail(at, LogFault::StepType { text })
                })?;
            }
        }
        let is_lone_mark = self.shape.end_flag == EndFlag::Done && columns.ended.is_none();
        if is_lone_mark {
            for row in rows {
                row.ended = row.place == Place::Final;
            }
        }
        Ok(())
    }

    /// A discount of 0 is an ending. Any other must be the same at every step.
    fn read_discounts(&mut self, batch: &Batch, rows: &mut [LogRow]) -> Result<(), Failure> {
        let Some(field) = self.columns.discount else {
            return Ok(());
        };
        let without_discount = match self.shape.rows {
            RowKind::Arrivals => Place::First,
            _ => Place::Final,
        };
        for (at, row) in rows.iter_mut().enumerate() {
            if row.place == without_discount {
                continue;
            }
            let discount = batch.required_number(field, at)?;
            let may_end = self.shape.rows != RowKind::Arrivals || row.place == Place::Final;
            if discount == 0.0 && may_end {
                row.ended = true;
            } else if discount == 0.0 || discount != *self.usual_discount.get_or_insert(discount) {
                return Err(batch.fail(at, LogFault::VaryingDiscount { discount }));
            }
        }
        Ok(())
    }

    /// Fills in a sketched row's new ids and its final state, and checks what is still missing.
    #[inline(never)]
    fn complete(
        &mut self,
        batch: &Batch,
        at: usize,
        row: &mut LogRow,
        vocabulary: &mut Vocabulary,
    ) -> Result<(), Failure> {
        let Vocabulary { states, actions } = vocabulary;
        if let (Some(state), MISSING) = (&mut self.state, row.state) {
            row.state = state.index(batch, at, states)?;
        }
        if let (Some(action), MISSING) = (&mut self.action, row.action) {
            row.action = action.index(batch, at, actions)?;
        }
        if let (Some(next), MISSING) = (&mut self.next, row.next) {
            row.next = next.index(batch, at, states)?;
        }
        row.episode = self.episodes.id(batch, at, row.episode)?;
        row.worker = self.workers.id(batch, at, row.worker)?;
        if let Some(final_state) = self.final_state.as_mut().filter(|_| row.is_flagged()) {
            row.next = final_state.index(batch, at, states)?;
        }
        if has_gap(row, self.shape.has_next) {
            self.check_gaps(batch, at, row)?;
        }
        Ok(())
    }

    /// Refuses a row that lacks a value, unless its place or a flag explains that.
    fn check_gaps(&self, batch: &Batch, at: usize, row: &mut LogRow) -> Result<(), Failure> {
        let is_arrival = self.shape.rows == RowKind::Arrivals;
        let is_end = row.place == Place::Final && row.ended;
        if let Some(state) = self
            .state
            .as_ref()
            .filter(|_| row.state == MISSING && !is_end)
        {
            return Err(state.missing(batch, at));
        }
        let is_blank = match self.action {
            Some(_) => row.action == MISSING && (row.reward.is_nan() || row.reward == 0.0),
            None => row.reward.is_nan(),
        };
        if is_blank && !self.shape.has_next && !is_arrival {
            row.place = Place::Final;
        }
        let has_no_reward = match row.place {
            Place::First => is_arrival,
            Place::Final => !is_arrival,
            Place::Unmarked | Place::AfterGap => false,
        };
        if has_no_reward {
            row.reward = if row.reward.is_nan() { 0.0 } else { row.reward };
            return Ok(());
        }
        let needs_action = row.place != Place::Final && row.action == MISSING;
        if let Some(action) = self.action.as_ref().filter(|_| needs_action) {
            return Err(action.missing(batch, at));
        }
        batch.required_number(self.columns.reward, at)?;
        match &self.next {
            Some(next) if !row.is_flagged() && batch.id(next.field, at).is_some() => {
                Err(next.missing(batch, at))
            }
            Some(_) if !row.is_flagged() => {
                let heading = self.shape.next_heading.clone();
                Err(batch.fail(at, LogFault::NoNextState { heading }))
            }
            _ => Ok(()),
        }
    }
}

/// Whether a row lacks a value that a step needs.
#[inline]
fn has_gap(row: &LogRow, needs_next: bool) -> bool {
    let lacks_next = needs_next & (row.next == MISSING);
    (row.state == MISSING) | (row.action == MISSING) | lacks_next | !row.reward.is_finite()
}

/// The cells of a column of flags. There are none without a column.
fn flags(batch: &Batch, field: Option<Field>) -> &[bool] {
    field.map_or(&[], |field| batch.flags(field))
}

/// The place that one of dm_env's types of step stands for, by its number or a name such as `StepType.LAST`.
fn place_of(step_type: &str) -> Option<Place> {
    let name = step_type.strip_prefix("StepType.").unwrap_or(step_type);
    let number = name.parse::<f64>().ok();
    let is = |value: f64, word: &str| number == Some(value) || name.eq_ignore_ascii_case(word);
    let places = [
        (is(0.0, "first"), Place::First),
        (is(1.0, "mid"), Place::Unmarked),
        (is(2.0, "last"), Place::Final),
    ];
    places.into_iter().find(|it| it.0).map(|it| it.1)
}
