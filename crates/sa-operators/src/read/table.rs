//! CSV tables with one transition a row.

use std::collections::HashSet;

use super::{
    Options,
    columns::{self, ACTION, NEXT, OUTCOME, PROBABILITY, REWARD, STATE, TERMINATED},
    draft::Draft,
    error::{Cause, Failure},
    ids::{self, Spellings},
    key::Key,
    pieces,
    sheet::{Cursor, Sheet},
};
use crate::mdp::{
    Model, Objective,
    build::{END, check_size},
};

pub(super) fn model(text: &[u8], options: &Options) -> Result<Model, Failure> {
    let mut sheet = Sheet::new(text, &[&STATE, &ACTION, &NEXT, &PROBABILITY, &REWARD])?;
    let plan = Plan::new(&sheet, options)?;
    sheet.expect_numbers(&[plan.probability, plan.reward]);

    let mut draft = Draft::default();
    let mut outcomes = Outcomes::default();
    pieces::for_each(
        &sheet,
        |rows| plan.parse(rows),
        |piece| {
            piece.outcomes.found.iter().for_each(|id| outcomes.note(id));
            piece.append_to(&mut draft)
        },
    )?;
    let found = outcomes.found;
    match options.outcome.clone() {
        None if found.len() > 1 => return Err(Cause::SeveralOutcomes { found }.into()),
        Some(wanted) if draft.rows.state.is_empty() => {
            return Err(Cause::UnknownOutcome { wanted, found }.into());
        }
        _ => {}
    }

    let mdp = draft.finish(|row, cause| plan.locate(&sheet, row, cause))?;
    let costs = columns::names_costs(&sheet.header[plan.reward]);
    Ok(mdp.with_objective(if costs { Objective::Costs } else { options.objective }).into())
}

/// Where the columns are, and which rows to take.
struct Plan {
    state: usize,
    action: usize,
    next: usize,
    probability: usize,
    reward: usize,
    terminated: Option<usize>,
    outcome: Option<usize>,
    wanted: Option<Key>,
}

impl Plan {
    fn new(sheet: &Sheet<'_>, options: &Options) -> Result<Self, Failure> {
        Ok(Self {
            state: sheet.required(&STATE)?,
            action: sheet.required(&ACTION)?,
            next: sheet.required(&NEXT)?,
            probability: sheet.required(&PROBABILITY)?,
            reward: sheet.required(&REWARD)?,
            terminated: sheet.optional(&TERMINATED)?,
            outcome: match options.outcome {
                Some(_) => Some(sheet.required(&OUTCOME)?),
                None => sheet.optional(&OUTCOME)?,
            },
            wanted: options.outcome.as_deref().map(|id| Key::new(id.trim())),
        })
    }

    fn parse(&self, rows: &mut Cursor<'_>) -> Result<Piece, Failure> {
        let mut piece = Piece::default();
        while self.advance(rows, &mut piece.outcomes)? {
            piece.state.push(rows, self.state)?;
            piece.action.push(rows, self.action)?;
            let terminated = self.terminated.map_or(Ok(false), |column| rows.flag(column))?;
            if terminated {
                piece.terminated.push(piece.reward.len());
            }
            if terminated && matches!(rows.cell(self.next), b"" | b"NA") {
                piece.next.codes.push(END);
            } else {
                piece.next.push(rows, self.next)?;
            }
            piece.probability.push(rows.number(self.probability)?);
            piece.reward.push(rows.number(self.reward)?);
        }
        Ok(piece)
    }

    /// Moves to the next row of the chosen model.
    #[inline]
    fn advance(&self, rows: &mut Cursor<'_>, outcomes: &mut Outcomes) -> Result<bool, Failure> {
        while rows.advance()? {
            let Some(column) = self.outcome else { return Ok(true) };
            outcomes.note(rows.id(column)?);
            if self.wanted.is_none() || self.wanted == outcomes.latest_key {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Finds a row's line by reading up to it again, which saves keeping the line of every row.
    fn locate(&self, sheet: &Sheet<'_>, row: usize, cause: Cause) -> Failure {
        let (mut rows, mut outcomes) = (sheet.rows(), Outcomes::default());
        let failure = (0..=row).find_map(|_| self.advance(&mut rows, &mut outcomes).err());
        failure.unwrap_or_else(|| rows.fail(cause))
    }
}

/// The values met in the column `idoutcome`.
#[derive(Default)]
struct Outcomes {
    found: Vec<String>,
    keys: HashSet<Key>,
    latest: String,
    latest_key: Option<Key>,
}

impl Outcomes {
    fn note(&mut self, id: &str) {
        if id != self.latest {
            id.clone_into(&mut self.latest);
            let key = self.latest_key.insert(Key::new(id));
            if !self.keys.contains(key) {
                self.keys.insert(key.clone());
                self.found.push(id.into());
            }
        }
    }
}

/// Some consecutive rows, by column.
#[derive(Default)]
struct Piece {
    state: IdColumn,
    action: IdColumn,
    next: IdColumn,
    probability: Vec<f64>,
    reward: Vec<f64>,
    terminated: Vec<usize>,
    outcomes: Outcomes,
}

impl Piece {
    fn append_to(&self, draft: &mut Draft) -> Result<(), Failure> {
        let Draft { rows, states, actions, terminated, .. } = draft;
        check_size("transitions", rows.reward.len() + self.reward.len())?;
        terminated.extend(self.terminated.iter().map(|row| rows.reward.len() + row));
        states.append([
            (&mut rows.state, &self.state.codes, &self.state.spellings),
            (&mut rows.next, &self.next.codes, &self.next.spellings),
        ]);
        actions.append([(&mut rows.action, &self.action.codes, &self.action.spellings)]);
        rows.probability.extend_from_slice(&self.probability);
        rows.reward.extend_from_slice(&self.reward);
        Ok(())
    }
}

#[derive(Default)]
struct IdColumn {
    codes: Vec<u32>,
    spellings: Spellings,
}

impl IdColumn {
    #[inline]
    fn push(&mut self, row: &Cursor<'_>, column: usize) -> Result<(), Failure> {
        self.codes.push(match ids::plain(row.cell(column)) {
            Some(code) => code,
            None => self.spellings.code(row.id(column)?),
        });
        Ok(())
    }
}
