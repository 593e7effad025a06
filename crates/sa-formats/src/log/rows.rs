//! The columns of a log, and its rows as they are written.

use foldhash::HashMap;

use super::{LogFault, Vocabulary, labels::Resolver, shuffle::RowNumbers, unfilled::ZeroRows};
use crate::{
    Role,
    error::{Cause, Failure},
    key::Key,
    table::{
        Batch, Expected, Field, Kind, Table,
        codes::{MISSING, SPELT, spelling},
        companions::Companions,
        headings::{self, normalise},
    },
};

pub(super) const EXPECTED: Expected<'_> = Expected {
    usual: &[Role::State, Role::Action, Role::Reward, Role::NextState],
    other: &[
        Role::Cost,
        Role::Terminated,
        Role::Truncated,
        Role::Done,
        Role::Episode,
        Role::Worker,
        Role::Time,
        Role::FinalState,
    ],
    lenient: false,
};

/// Headings of a column that says how often its row occurred, once normalised.
const COUNTS: [&str; 5] = ["count", "counts", "freq", "frequency", "occurrences"];

/// Headings of a column that is 1 while an episode goes on.
const MASKS: [&str; 4] = ["mask", "masks", "continue", "continues"];

/// One row. An id that it lacks is [`MISSING`].
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct LogRow {
    pub state: u32,
    /// Missing only in a row that holds nothing but an episode's final state.
    pub action: u32,
    pub next: u32,
    pub episode: u32,
    pub worker: u32,
    /// Whether `terminated`, or else `done`, is true.
    pub ended: bool,
    /// Whether `truncated` is true.
    pub cut: bool,
    pub reward: f64,
    pub time: f64,
    pub line: usize,
}

impl LogRow {
    /// The same for all the rows that follow each other in time.
    #[inline]
    pub fn lane(&self) -> u64 {
        u64::from(self.worker) << 32 | u64::from(self.episode)
    }

    #[inline]
    pub fn is_flagged(&self) -> bool {
        self.ended | self.cut
    }

    /// Whether it lacks a value that a step needs.
    #[inline]
    fn has_gap(&self, needs_next: bool) -> bool {
        let lacks_next = needs_next & (self.next == MISSING);
        (self.state == MISSING) | (self.action == MISSING) | lacks_next | !self.reward.is_finite()
    }

    /// Whether it has what a false step has: no reward and no flag.
    #[inline]
    pub fn is_idle(&self) -> bool {
        self.reward == 0.0 && !self.is_flagged()
    }
}

/// What [`LogRow::ended`] was read from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum EndFlag {
    Absent,
    /// A column that is meant to mark true endings only.
    Terminated,
    /// One that may mark time limits too.
    Done,
}

/// Which columns a log has.
#[derive(Clone, Debug)]
pub(super) struct LogShape {
    pub has_actions: bool,
    pub has_next: bool,
    pub has_final: bool,
    pub has_cut: bool,
    pub has_episode: bool,
    pub has_time: bool,
    /// Whether the time is a count of steps.
    pub counts_steps: bool,
    pub end_flag: EndFlag,
    pub end_heading: String,
    /// Whether a time limit is marked as Stable-Baselines3 does: only where the episode did not end.
    pub marks_timeouts: bool,
    pub names_costs: bool,
    /// An ignored column that may tell whose row is whose, where the next state depends on it.
    pub unit_heading: Option<String>,
}

impl LogShape {
    /// Whether each next state is read from the next row, and no time confirms their order.
    #[inline]
    pub fn assumes_order(&self) -> bool {
        !self.has_next && !self.has_time
    }

    /// Whether one flag marks the endings, and nothing marks a time limit, so that it may mark both.
    pub fn has_lone_flag(&self) -> bool {
        self.end_flag != EndFlag::Absent && !self.has_cut
    }
}

/// Turns batches into rows.
pub(super) struct Decoder {
    pub shape: LogShape,
    state: Resolver,
    action: Option<Resolver>,
    next: Option<Resolver>,
    next_heading: String,
    final_state: Option<Resolver>,
    reward: Field,
    ended: Option<Field>,
    cut: Option<Field>,
    /// `done` beside `terminated`: where they differ, the episode was cut short.
    done: Option<Field>,
    time: Option<Field>,
    pub episodes: LaneIds,
    workers: LaneIds,
    companions: Option<Companions>,
    row_numbers: Option<RowNumbers>,
    zero_rows: ZeroRows,
}

impl Decoder {
    pub fn select(table: &mut Table<'_>, notes: &mut Vec<String>) -> Result<Self, Failure> {
        let (state, next) = select_states(table)?;
        let action = table.optional(Role::Action, Kind::Id)?;
        refuse_other_tables(table)?;
        let (reward, names_costs) = table.rewards(Kind::Optional)?;
        let terminated = table.optional(Role::Terminated, Kind::Flag)?;
        let cut = table.optional(Role::Truncated, Kind::Flag)?;
        let done = table.optional(Role::Done, Kind::Flag)?;
        let final_state = table.optional(Role::FinalState, Kind::Id)?;
        let episode = table.optional(Role::Episode, Kind::Id)?;
        let worker = table.optional(Role::Worker, Kind::Id)?;
        let time = table.optional(Role::Time, Kind::Time)?;
        let ended = terminated.or(done);
        for (field, roles) in [
            (action, &[Role::Action][..]),
            (next, &[Role::NextState]),
            (ended, &[Role::Terminated, Role::Done]),
            (cut, &[Role::Truncated]),
            // With next states, a row that is put in the wrong episode only makes the order unknown.
            (episode.or(next), &[Role::Episode]),
        ] {
            if field.is_none() {
                table.header.refuse_near(roles)?;
            }
        }
        let mask = table
            .header
            .free()
            .map(|column| &table.headings()[column])
            .find(|heading| ended.is_none() && MASKS.contains(&&*normalise(heading)));
        if let Some(heading) = mask.cloned() {
            let role = Role::Done;
            return Err(table.header.fail(Cause::NegatedFlag { heading, role }));
        }
        let row_numbers = RowNumbers::select(table, next.or(time).is_none());
        notes.extend(table.header.note_ignored(&[]));

        let heading =
            |field: Option<Field>| field.map_or("", |field| table.heading(field)).to_string();
        let end_flag = match (terminated, done) {
            (None, None) => EndFlag::Absent,
            // d3rlpy's `terminals` stands beside `timeouts`.
            (None, _) if cut.is_none() || !normalise(&heading(done)).starts_with("terminal") => {
                EndFlag::Done
            }
            _ => EndFlag::Terminated,
        };
        let done = done.filter(|_| terminated.is_some());
        let unit = table
            .header
            .free()
            .map(|c| &table.headings()[c])
            .find(|h| headings::may_name_a_unit(h));
        let shape = LogShape {
            unit_heading: unit.filter(|_| next.or(episode).is_none()).cloned(),
            has_actions: action.is_some(),
            has_next: next.is_some(),
            has_final: final_state.is_some(),
            has_cut: cut.or(done).is_some(),
            has_episode: episode.is_some(),
            has_time: time.is_some(),
            counts_steps: headings::counts_steps(&heading(time)),
            end_flag,
            end_heading: heading(ended),
            marks_timeouts: normalise(&heading(cut)).starts_with("time"),
            names_costs,
        };
        let states = |field| Resolver::new(field, "states");
        Ok(Self {
            shape,
            state: states(state),
            action: action.map(|field| Resolver::new(field, "actions")),
            next: next.map(states),
            next_heading: heading(next),
            final_state: final_state.map(states),
            reward,
            ended,
            cut,
            done,
            time,
            episodes: LaneIds::new(episode),
            workers: LaneIds::new(worker),
            companions: next
                .map(|next| Companions::select(table, state, next))
                .transpose()?,
            row_numbers,
            zero_rows: ZeroRows::default(),
        })
    }

    /// Refuses what only shows once every row has been decoded.
    pub fn check_whole(&self) -> Result<(), Failure> {
        if let Some(numbers) = &self.row_numbers {
            numbers.check()?;
        }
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
        let (has_next, has_final) = (self.shape.has_next, self.shape.has_final);
        for (at, row) in rows.iter_mut().enumerate() {
            let has_named_lane = (row.episode | row.worker) >= SPELT;
            if row.has_gap(has_next) | has_named_lane | (has_final & row.is_flagged()) {
                self.complete(batch, at, row, vocabulary)?;
            }
        }
        self.zero_rows.add(rows, vocabulary);
        if let Some(numbers) = &mut self.row_numbers {
            numbers.add(batch, rows);
        }
        Ok(())
    }

    /// Sets `rows` as far as the ids that are known already allow, which for most rows is all the way.
    fn sketch(&mut self, batch: &Batch, vocabulary: &mut Vocabulary, rows: &mut Vec<LogRow>) {
        /// A cell, or what stands for it if there is no such column.
        fn cell<T: Copy>(column: &[T], at: usize, absent: T) -> T {
            column.get(at).copied().unwrap_or(absent)
        }
        let only_action = match self.action {
            None => vocabulary.actions.intern("0"),
            Some(_) => MISSING,
        };
        let states = self.state.recall(batch);
        let [actions, nexts] = [&mut self.action, &mut self.next]
            .map(|ids| ids.as_mut().map_or(&[][..], |ids| ids.recall(batch)));
        let [episodes, workers] =
            [&mut self.episodes, &mut self.workers].map(|ids| ids.codes(batch));
        let times = self.time.map_or(&[][..], |field| batch.numbers(field));
        let [ended, cut, done] =
            [self.ended, self.cut, self.done].map(|f| f.map_or(&[][..], |f| batch.flags(f)));
        let first_line = if batch.is_empty() { 0 } else { batch.line(0) };
        let required = states.iter().zip(batch.numbers(self.reward)).enumerate();
        rows.clear();
        rows.extend(required.map(move |(at, (&state, &reward))| LogRow {
            state,
            action: cell(actions, at, only_action),
            next: cell(nexts, at, MISSING),
            episode: cell(episodes, at, 0),
            worker: cell(workers, at, 0),
            ended: cell(ended, at, false),
            cut: cell(cut, at, false) | (cell(done, at, false) & !cell(ended, at, false)),
            reward,
            time: cell(times, at, 0.0),
            line: first_line + at,
        }));
        if batch.lines.jumps.len() > 1 {
            for (at, row) in rows.iter_mut().enumerate() {
                row.line = batch.line(at);
            }
        }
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
        if row.state == MISSING {
            row.state = self.state.index(batch, at, states)?;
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
        if row.has_gap(self.shape.has_next) {
            self.check_gaps(batch, at, row)?;
        }
        Ok(())
    }

    /// Refuses a row that lacks a value, unless it only holds a final state, or a flag explains the gap.
    fn check_gaps(&self, batch: &Batch, at: usize, row: &mut LogRow) -> Result<(), Failure> {
        if row.state == MISSING {
            return Err(self.state.missing(batch, at));
        }
        let is_blank = match self.action {
            Some(_) => row.action == MISSING && (row.reward.is_nan() || row.reward == 0.0),
            None => row.reward.is_nan(),
        };
        if is_blank && !self.shape.has_next {
            row.action = MISSING;
            row.reward = 0.0;
            return Ok(());
        }
        if let Some(action) = self.action.as_ref().filter(|_| row.action == MISSING) {
            return Err(action.missing(batch, at));
        }
        batch.required_number(self.reward, at)?;
        match &self.next {
            Some(next) if !row.is_flagged() && batch.id(next.field, at).is_some() => {
                Err(next.missing(batch, at))
            }
            Some(_) if !row.is_flagged() => Err(batch.fail(
                at,
                LogFault::NoNextState {
                    heading: self.next_heading.clone(),
                },
            )),
            _ => Ok(()),
        }
    }
}

/// The state and the next state, each in one column or in parts such as `s_x` and `s_y`.
fn select_states(table: &mut Table<'_>) -> Result<(Field, Option<Field>), Failure> {
    let Some(parts) = table.state_parts() else {
        let state = table.required(Role::State, Kind::Id)?;
        return Ok((state, table.optional(Role::NextState, Kind::Id)?));
    };
    let header = &table.header;
    let next_parts = header.parts(Role::NextState);
    let partner = |(part, _): &(String, usize)| {
        next_parts
            .iter()
            .find(|(other, _)| other == part)
            .map(|&(_, c)| c)
    };
    let next = match parts.iter().map(partner).collect::<Option<Vec<_>>>() {
        _ if header.chosen(Role::NextState).is_some() => header.chosen(Role::NextState),
        None if next_parts.is_empty() => None,
        Some(columns) if columns.len() == next_parts.len() => Some(columns),
        _ => return Err(header.missing(Role::NextState)),
    };
    let state = table.field(
        parts.into_iter().map(|(_, column)| column).collect(),
        Kind::Id,
    );
    match next {
        Some(columns) => Ok((state, Some(table.field(columns, Kind::Id)))),
        None if table.header.has(Role::NextState) => Err(table.header.missing(Role::NextState)),
        None => Ok((state, None)),
    }
}

/// Refuses a model, and a table of counts. Their rows are not one draw each.
fn refuse_other_tables(table: &Table<'_>) -> Result<(), Failure> {
    for column in table.header.free() {
        let heading = table.headings()[column].clone();
        let name = normalise(&heading);
        if headings::is_known_as(Role::Probability, &name) {
            return Err(table.header.fail(LogFault::Probabilities { heading }));
        }
        if COUNTS.contains(&&*name) {
            return Err(table.header.fail(LogFault::Counts { heading }));
        }
    }
    Ok(())
}

/// The ids of episodes or of workers. A plain number is its own id, and takes no memory.
pub(super) struct LaneIds {
    field: Option<Field>,
    spelt: HashMap<Box<str>, u32>,
    /// By spelling of the present batch: its id, or [`MISSING`] until a row has asked for it.
    of_batch: Vec<u32>,
}

impl LaneIds {
    fn new(field: Option<Field>) -> Self {
        Self {
            field,
            spelt: HashMap::default(),
            of_batch: vec![],
        }
    }

    /// Moves on to a batch, and returns the codes in its column. There are none without a column.
    fn codes<'b>(&mut self, batch: &'b Batch) -> &'b [u32] {
        let Some(ids) = self.field.map(|field| batch.ids(field)) else {
            return &[];
        };
        self.of_batch.clear();
        self.of_batch.resize(ids.spellings().count(), MISSING);
        &ids.codes
    }

    /// The id of a row that has this code.
    #[inline]
    fn id(&mut self, batch: &Batch, row: usize, code: u32) -> Result<u32, Failure> {
        let Some(field) = self.field.filter(|_| code >= SPELT) else {
            return Ok(code);
        };
        let place = spelling(code).ok_or_else(|| batch.missing(field, row))?;
        if self.of_batch[place] == MISSING {
            let text = batch.ids(field).spell(code);
            let new = SPELT + self.spelt.len() as u32;
            self.of_batch[place] = match self.spelt.get(&*text) {
                Some(&id) => id,
                None => *self.spelt.entry(text.into()).or_insert(new),
            };
        }
        Ok(self.of_batch[place])
    }

    /// Renumbers the episodes that are not plain numbers in the order of their ids, which owes
    /// nothing to the order of the rows.
    pub fn rank(&self, rows: &mut [LogRow]) {
        let mut ids: Vec<_> = self
            .spelt
            .iter()
            .map(|(text, &id)| (Key::new(text), text, id))
            .collect();
        // By length first, so that `e9` comes before `e10`.
        ids.sort_by(|a, b| {
            a.0.order(&b.0)
                .then((a.1.len(), a.1).cmp(&(b.1.len(), b.1)))
        });
        let mut ranks = vec![0; ids.len()];
        for (rank, &(_, _, id)) in (SPELT..).zip(&ids) {
            ranks[(id - SPELT) as usize] = rank;
        }
        for row in rows {
            row.episode = spelling(row.episode).map_or(row.episode, |place| ranks[place]);
        }
    }
}
