//! Tables with one transition a row.

use std::ops::ControlFlow;

use sa_mdp::{
    Model,
    build::{END, TransitionColumns, check_size},
};

use super::{Options, draft::Draft, stacked::Stacked};
use crate::{
    Role,
    error::{Cause, Failure},
    key,
    table::{
        Batch, Expected, Field, Kind, Lines, Table,
        codes::{self, MISSING},
        companions::Companions,
    },
};

pub(super) const EXPECTED: Expected<'_> = Expected {
    usual: &[
        Role::State,
        Role::Action,
        Role::NextState,
        Role::Probability,
        Role::Reward,
    ],
    other: &[Role::Cost, Role::Terminated, Role::Done, Role::Outcome],
    lenient: false,
};

/// The most rows that room is made for on a guess. Unused room costs nothing.
const MOST_RESERVED: usize = 1 << 24;

pub(super) fn model(
    mut table: Table<'_>,
    options: &Options,
    exact_names: bool,
    notes: &mut Vec<String>,
) -> Result<Model, Failure> {
    let (fields, names_costs) = Fields::select(&mut table)?;
    let mut stacked = Stacked::select(&mut table, options.outcome.as_deref())?;
    notes.extend(table.header.note_ignored(&[]));
    let mut companions = Companions::select(&mut table, fields.state, fields.next)?;

    let room = if stacked.is_some() {
        0
    } else {
        table.expected_rows().min(MOST_RESERVED)
    };
    let mut draft = Draft {
        rows: TransitionColumns::with_capacity(room),
        objective: options.objective.or_costs(names_costs),
        exact_names,
        is_chain: fields.action.is_none(),
        ..Draft::default()
    };
    let mut lines = Lines::default();
    table.scan(|batch| {
        companions.check(batch)?;
        fields.require_ids(batch)?;
        let first = draft.rows.len();
        check_size("transitions", first + batch.len())?;
        fields.append(batch, &mut draft);
        if let Some(stacked) = &mut stacked {
            let kept = stacked.choose(batch, fields.state, fields.action)?;
            draft.keep_from(first, &kept);
            for (place, &row) in kept.iter().enumerate() {
                lines.note(first + place, batch.line(row));
            }
        } else {
            for &(row, line) in &batch.lines.jumps {
                lines.note(first + row, batch.first_line + line);
            }
        }
        Ok(ControlFlow::Continue(()))
    })?;
    stacked.map_or(Ok(()), Stacked::finish)?;
    Ok(draft.finish(|row| lines.of(row), notes)?.into())
}

struct Fields {
    state: Field,
    /// A chain has none.
    action: Option<Field>,
    next: Field,
    probability: Field,
    reward: Field,
    terminated: Option<Field>,
}

impl Fields {
    /// Also says whether the rewards are named as costs.
    fn select(table: &mut Table<'_>) -> Result<(Self, bool), Failure> {
        if !table.header.has(Role::Probability) {
            table.header.refuse_near(&[Role::Probability])?;
            return Err(table.header.fail(Cause::LogForModel {
                found: table.headings().into(),
            }));
        }
        let state = table.required(Role::State, Kind::Id)?;
        let action = table.optional(Role::Action, Kind::Id)?;
        let next = table.required(Role::NextState, Kind::Id)?;
        let probability = table.required(Role::Probability, Kind::Number)?;
        let (reward, names_costs) = table.rewards(Kind::Unbounded)?;
        let fields = Self {
            state,
            action,
            next,
            probability,
            reward,
            terminated: table.endings()?,
        };
        if action.is_none() {
            table.header.refuse_near(&[Role::Action])?;
        }
        Ok((fields, names_costs))
    }

    /// Only the next state of a row that ends the episode may be left empty.
    fn require_ids(&self, batch: &Batch) -> Result<(), Failure> {
        for field in [Some(self.state), self.action, Some(self.next)]
            .into_iter()
            .flatten()
        {
            let codes = &batch.ids(field).codes;
            if !codes.contains(&MISSING) {
                continue;
            }
            let ends = |row: usize| self.terminated.is_some_and(|flags| batch.flags(flags)[row]);
            let is_needed = |row: usize| field != self.next || !ends(row);
            if let Some(row) = (0..batch.len()).find(|&row| codes[row] == MISSING && is_needed(row))
            {
                return Err(batch.missing(field, row));
            }
        }
        Ok(())
    }

    fn append(&self, batch: &Batch, draft: &mut Draft) {
        let rows = &mut draft.rows;
        let first = rows.len();
        let next = batch.ids(self.next);
        draft.states.append(&mut rows.state, batch.ids(self.state));
        draft.states.append(&mut rows.next, next);
        match self.action {
            Some(action) => draft.actions.append(&mut rows.action, batch.ids(action)),
            None => rows.action.resize(first + batch.len(), 0),
        }
        rows.probability
            .extend_from_slice(batch.numbers(self.probability));
        rows.reward.extend_from_slice(batch.numbers(self.reward));
        let ends = self.terminated.map_or(&[][..], |field| batch.flags(field));
        for row in (0..ends.len()).filter(|&row| ends[row]) {
            draft.terminated.push(first + row);
            let code = next.codes[row];
            if code == MISSING
                || codes::spelling(code).is_some() && key::may_be_missing(&next.spell(code))
            {
                rows.next[first + row] = END;
            }
        }
    }
}
