//! Side files that go with a log. They may name states and actions that it never shows.

use foldhash::HashSet;
use ndarray::Ix2;

use super::rows::{self, Ids, PairValue, RESULT_COLUMNS, Seen, expecting, optional_probabilities};
use crate::{
    Input, Noted, ReadError, Reader, Role,
    error::{Cause, Failure},
    key,
    labels::{Labels, Resolver, Vocabulary},
    npy,
    source::Opened,
    table::{Batch, Field, Kind, Table, codes::MISSING},
};

/// The range of the rewards of one action of one state.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct PairRange {
    /// The state.
    pub state: u32,
    /// The action.
    pub action: u32,
    /// The least reward.
    pub low: f64,
    /// The greatest.
    pub high: f64,
}

/// A policy's row, after its step if it has one.
type StepChoice = (Option<u32>, PairValue);

const PAIR: &[Role] = &[Role::State, Role::Action];

impl Reader {
    /// Reads a policy from the columns `state`, `action` and, unless each state has one row,
    /// `probability`. Actions of probability 0, and rows without an action, are left out.
    ///
    /// # Errors
    /// If the table cannot be read, repeats a row, or is not a distribution in some state.
    pub fn named_policy(
        &self,
        input: Input<'_>,
        vocabulary: &mut Vocabulary,
    ) -> Result<Noted<Vec<PairValue>>, ReadError> {
        self.table(input, expecting(PAIR, &[Role::Probability]))?
            .reading(|mut table, notes| {
                let mut ids = Interner::select(&mut table, vocabulary, true)?;
                let rows = rows::policy(table, &mut ids, false, notes)?;
                Ok(rows.into_iter().map(|(_, choice)| choice).collect())
            })
    }

    /// As [`named_policy`](Self::named_policy), and with each row its step, if there is a column `step`. Steps come
    /// back counted from 0: if the least that is listed is 1, they are taken to count from 1.
    ///
    /// # Errors
    /// As for that function, at any step, and if a step is not a whole number.
    pub fn named_policy_by_step(
        &self,
        input: Input<'_>,
        vocabulary: &mut Vocabulary,
    ) -> Result<Noted<Vec<StepChoice>>, ReadError> {
        self.table(input, expecting(PAIR, &[Role::Probability, Role::Step]))?
            .reading(|mut table, notes| {
                let mut ids = Interner::select(&mut table, vocabulary, true)?;
                rows::policy(table, &mut ids, true, notes)
            })
    }

    /// Reads Q-values from the columns `state`, `action` and `value`, or from a NumPy array of states by
    /// actions, whose ids count from 0. A value of `−∞` marks an action that is not available, and is left out.
    ///
    /// # Errors
    /// If the input cannot be read, repeats a pair, lacks a value, or has one of `+∞`.
    pub fn q_table(
        &self,
        input: Input<'_>,
        vocabulary: &mut Vocabulary,
    ) -> Result<Noted<Vec<PairValue>>, ReadError> {
        let name = input.name();
        let in_file = |failure: Failure| failure.in_file(name);
        let array = match Opened::open(input).map_err(in_file)? {
            Opened::Npy(bytes) => npy::read(bytes, "Q"),
            Opened::Arrays(mut arrays) => {
                let is_q = |key: &&String| arrays.keys.len() == 1 || key.eq_ignore_ascii_case("q");
                let key = arrays
                    .keys
                    .iter()
                    .find(is_q)
                    .map_or("Q".into(), String::clone);
                arrays.read(&key)
            }
            source => {
                let expected = expecting(&[Role::State, Role::Action, Role::Value], &[]);
                let table = Table::new(name, source, self, expected).map_err(in_file)?;
                return table.reading(|table, notes| {
                    let values = q_rows(table, vocabulary, notes)?;
                    Ok(available(values, vocabulary, notes)?)
                });
            }
        };
        let mut notes = vec![];
        let values = array.and_then(|array| {
            available(
                q_array(array.values.view(), vocabulary)?,
                vocabulary,
                &mut notes,
            )
        });
        Ok(Noted::about(
            name,
            values.map_err(|cause| in_file(cause.into()))?,
            notes,
        ))
    }

    /// Reads the actions of each state, from the columns `state` and `action`. A pair comes back once.
    ///
    /// # Errors
    /// If the table cannot be read.
    pub fn action_sets(
        &self,
        input: Input<'_>,
        vocabulary: &mut Vocabulary,
    ) -> Result<Noted<Vec<(u32, u32)>>, ReadError> {
        self.table(input, expecting(PAIR, &[]))?
            .reading(|mut table, notes| {
                let mut pairs = Interner::select(&mut table, vocabulary, true)?;
                notes.extend(table.header.note_ignored(RESULT_COLUMNS));
                let mut found = vec![];
                let mut seen = HashSet::default();
                table.for_each_row(|batch, row| {
                    if !pairs.is_end(batch, row, None)? {
                        let pair = pairs.pair(batch, row)?;
                        found.extend(seen.insert(pair).then_some(pair));
                    }
                    Ok(())
                })?;
                Ok(found)
            })
    }

    /// Reads the states that end an episode, from the column `state`. If there is a column
    /// `terminated`, only the rows in which it is true count.
    ///
    /// # Errors
    /// If the table cannot be read.
    pub fn end_states(
        &self,
        input: Input<'_>,
        vocabulary: &mut Vocabulary,
    ) -> Result<Noted<Vec<u32>>, ReadError> {
        let expected = expecting(&[Role::State], &[Role::Terminated, Role::Done]);
        self.table(input, expected)?.reading(|mut table, notes| {
            let mut ids = Interner::select(&mut table, vocabulary, false)?;
            let flags = table.endings()?;
            notes.extend(table.header.note_ignored(&[]));
            let mut states = vec![];
            table.for_each_row(|batch, row| {
                if flags.is_none_or(|flags| batch.flags(flags)[row]) {
                    states.push(ids.state(batch, row)?);
                }
                Ok(())
            })?;
            states.sort_unstable();
            states.dedup();
            Ok(states)
        })
    }

    /// Reads the distribution of an episode's first state, from the columns `state` and `probability`.
    /// Without the second, the states are equally likely. Those of probability 0 are left out.
    ///
    /// # Errors
    /// If the table cannot be read, repeats a state, or is not a distribution.
    pub fn start_states(
        &self,
        input: Input<'_>,
        vocabulary: &mut Vocabulary,
    ) -> Result<Noted<Vec<(u32, f64)>>, ReadError> {
        self.table(input, expecting(&[Role::State], &[Role::Probability]))?
            .reading(|mut table, _| {
                let mut ids = Interner::select(&mut table, vocabulary, false)?;
                let field = optional_probabilities(&mut table)?;
                if field.is_none() && table.header.note_ignored(&[]).is_some() {
                    return Err(table.header.missing(Role::Probability));
                }
                let shares = rows::distribution(table, &mut ids, field, false)?;
                Ok(shares.iter().map(|it| (it.state, it.value)).collect())
            })
    }

    /// Reads a range of rewards for each pair, from the columns `state`, `action`, `low` and `high`.
    ///
    /// # Errors
    /// If the table cannot be read, repeats a pair, or has a range that runs backwards.
    pub fn reward_ranges(
        &self,
        input: Input<'_>,
        vocabulary: &mut Vocabulary,
    ) -> Result<Noted<Vec<PairRange>>, ReadError> {
        let expected = expecting(&[Role::State, Role::Action, Role::Low, Role::High], &[]);
        self.table(input, expected)?.reading(|mut table, notes| {
            let mut pairs = Interner::select(&mut table, vocabulary, true)?;
            let lows = table.required(Role::Low, Kind::Number)?;
            let highs = table.required(Role::High, Kind::Number)?;
            notes.extend(table.header.note_ignored(&[]));
            let mut ranges = vec![];
            table.for_each_row(|batch, row| {
                let (state, action) = pairs.new_pair(batch, row)?;
                let (low, high) = (batch.numbers(lows)[row], batch.numbers(highs)[row]);
                if low > high {
                    return Err(batch.refuse_number(
                        lows,
                        row,
                        "is above the upper end of its range",
                    ));
                }
                ranges.push(PairRange {
                    state,
                    action,
                    low,
                    high,
                });
                Ok(())
            })?;
            Ok(ranges)
        })
    }
}

/// The Q-values without those of `−∞`.
fn available(
    mut values: Vec<PairValue>,
    vocabulary: &Vocabulary,
    notes: &mut Vec<String>,
) -> Result<Vec<PairValue>, Cause> {
    if let Some(pair) = values.iter().find(|pair| pair.value == f64::INFINITY) {
        let state = vocabulary.states.name(pair.state).into();
        return Err(Cause::InfiniteValue {
            state,
            action: vocabulary.actions.name(pair.action).into(),
        });
    }
    let all = values.len();
    values.retain(|pair| pair.value.is_finite());
    if values.len() < all {
        notes.push(format!(
            "actions of value -inf, taken as not available: {}",
            all - values.len()
        ));
    }
    if values.is_empty() {
        Err(Cause::NoValues)
    } else {
        Ok(values)
    }
}

fn q_rows(
    mut table: Table<'_>,
    vocabulary: &mut Vocabulary,
    notes: &mut Vec<String>,
) -> Result<Vec<PairValue>, Failure> {
    let mut pairs = Interner::select(&mut table, vocabulary, true)?;
    let field = table.required(Role::Value, Kind::Optional)?;
    // A saved result has an interval even where it has no estimate.
    let [lower, upper] = ["q_lower", "q_upper"].map(|end| {
        let column = table.headings().iter().position(|heading| heading == end)?;
        Some(table.field(vec![column], Kind::Optional))
    });
    let mut middles = 0;
    notes.extend(table.header.note_ignored(RESULT_COLUMNS));
    let mut values = vec![];
    table.for_each_row(|batch, row| {
        if !pairs.is_end(batch, row, Some(field))? {
            let (state, action) = pairs.new_pair(batch, row)?;
            let mut value = batch.numbers(field)[row];
            if let Some((lower, upper)) = lower.zip(upper).filter(|_| value.is_nan()) {
                value = batch.numbers(lower)[row].midpoint(batch.numbers(upper)[row]);
                middles += 1;
            }
            if value.is_nan() {
                return Err(batch.missing(field, row));
            }
            values.push(PairValue {
                state,
                action,
                value,
            });
        }
        Ok(())
    })?;
    if middles > 0 {
        notes.push(format!(
            "pairs without an estimate, taken at the middle of their intervals: {middles}"
        ));
    }
    Ok(values)
}

fn q_array(
    array: ndarray::ArrayViewD<'_, f64>,
    vocabulary: &mut Vocabulary,
) -> Result<Vec<PairValue>, Cause> {
    let bad_shape = || Cause::bad_shape("Q", array.shape(), "[states, actions]");
    let table = array
        .view()
        .into_dimensionality::<Ix2>()
        .ok()
        .filter(|table| !table.is_empty())
        .ok_or_else(bad_shape)?;
    refuse_shifted_rows(table.nrows(), &vocabulary.states)?;
    let actions: Vec<u32> = (0..table.ncols())
        .map(|a| vocabulary.actions.intern(&a.to_string()))
        .collect();
    let mut values = vec![];
    for (number, row) in table.rows().into_iter().enumerate() {
        let state = vocabulary.states.intern(&number.to_string());
        for (column, (&action, &value)) in actions.iter().zip(&row).enumerate() {
            if value.is_nan() {
                return Err(Cause::MissingValue {
                    column: format!("Q[{number}, {column}]"),
                });
            }
            values.push(PairValue {
                state,
                action,
                value,
            });
        }
    }
    Ok(values)
}

/// Refuses an array that has a row for each state that was met, while their ids are not its rows' numbers.
fn refuse_shifted_rows(rows: usize, states: &Labels) -> Result<(), Cause> {
    let mut has_row = vec![false; states.len()];
    let mut absent = None;
    for row in 0..rows {
        match states.find(&row.to_string()) {
            Some(state) => has_row[state as usize] = true,
            None => absent = absent.or(Some(row)),
        }
    }
    let outside = has_row.iter().position(|&has_row| !has_row);
    match outside.zip(absent) {
        Some((outside, absent)) if states.len() >= rows => Err(Cause::ShiftedRows {
            outside: states.name(outside as u32).into(),
            absent,
        }),
        _ => Ok(()),
    }
}

/// The index of an id that must be there. It may have the apostrophe that a saved result gives it.
fn index(
    ids: &mut Resolver,
    batch: &Batch,
    row: usize,
    labels: &mut Labels,
) -> Result<u32, Failure> {
    let id = batch.required_id(ids.field, row)?;
    if let Some(plain) = key::unescaped(&id).filter(|_| labels.find(&id).is_none()) {
        return Ok(labels.intern(plain));
    }
    match ids.index(batch, row, labels)? {
        MISSING => Err(ids.missing(batch, row)),
        index => Ok(index),
    }
}

/// The columns `state` and perhaps `action`, whose ids join a vocabulary.
struct Interner<'v> {
    state: Resolver,
    action: Option<Resolver>,
    vocabulary: &'v mut Vocabulary,
    seen: Seen,
}

impl<'v> Interner<'v> {
    fn select(
        table: &mut Table<'_>,
        vocabulary: &'v mut Vocabulary,
        has_actions: bool,
    ) -> Result<Self, Failure> {
        let state = match table.state_parts() {
            Some(parts) => table.field_of_parts(parts),
            None => table.required(Role::State, Kind::Id)?,
        };
        let action = has_actions.then(|| table.required(Role::Action, Kind::Id));
        Ok(Self {
            state: Resolver::new(state, "states"),
            action: action
                .transpose()?
                .map(|field| Resolver::new(field, "actions")),
            vocabulary,
            seen: Seen::default(),
        })
    }

    fn pair(&mut self, batch: &Batch, row: usize) -> Result<(u32, u32), Failure> {
        let state = self.state(batch, row)?;
        Ok((state, self.action(batch, row, state)?))
    }

    /// A pair that no earlier row has.
    fn new_pair(&mut self, batch: &Batch, row: usize) -> Result<(u32, u32), Failure> {
        let (state, action) = self.pair(batch, row)?;
        let mut seen = std::mem::take(&mut self.seen);
        seen.once(self, (state, Some(action)), batch.line(row))?;
        self.seen = seen;
        Ok((state, action))
    }
}

impl Ids for Interner<'_> {
    fn state(&mut self, batch: &Batch, row: usize) -> Result<u32, Failure> {
        index(&mut self.state, batch, row, &mut self.vocabulary.states)
    }

    fn action(&mut self, batch: &Batch, row: usize, _: u32) -> Result<u32, Failure> {
        let actions = &mut self.vocabulary.actions;
        self.action
            .as_mut()
            .map_or(Ok(0), |ids| index(ids, batch, row, actions))
    }

    /// In a saved result, such a row has neither an action nor a number.
    fn is_end(
        &mut self,
        batch: &Batch,
        row: usize,
        number: Option<Field>,
    ) -> Result<bool, Failure> {
        let is_blank =
            |field| batch.numbers(field)[row].is_nan() || batch.numbers(field)[row] == 0.0;
        let action = self
            .action
            .as_ref()
            .and_then(|ids| batch.id(ids.field, row));
        Ok(action.is_none() && number.is_none_or(is_blank))
    }

    fn state_name(&self, state: u32) -> String {
        self.vocabulary.states.name(state).into()
    }

    fn action_name(&self, action: u32) -> String {
        self.vocabulary.actions.name(action).into()
    }
}
