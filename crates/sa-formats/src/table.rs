//! CSV tables with one transition a row.

use std::collections::HashSet;

use crate::{
    Options,
    columns::{self, ACTION, NEXT, OUTCOME, PROBABILITY, REWARD, STATE, TERMINATED},
    cursor::Cursor,
    draft::Draft,
    error::{Cause, Failure},
    grid::Grid,
    ids::IdColumn,
    key::Key,
    pieces::{self, Extent},
    records::line_breaks,
    sheet::Sheet,
    text::Text,
};
use sa_mdp::{
    Model, Objective,
    build::{Rows, check_size},
};

/// The most rows that room is made for on a guess.
const MOST_RESERVED: usize = 1 << 24;

pub(crate) fn model(top: &[u8], rest: Text, options: &Options) -> Result<Model, Failure> {
    let mut sheet = Sheet::new(top, &[&STATE, &ACTION, &NEXT, &PROBABILITY, &REWARD])?;
    let plan = Plan::new(&sheet, options)?;
    sheet.expect_numbers(&[plan.probability, plan.reward]);

    // Rows mostly grow longer with their ids, so this is seldom too few. Unused room costs nothing.
    let expected = rest.file_length as f64 * line_breaks(&top[..top.len().min(1 << 14)]) as f64
        / top.len().min(1 << 14) as f64;
    let room = if options.outcome.is_some() {
        0
    } else {
        ((1.1 * expected) as usize).min(MOST_RESERVED)
    };
    let mut draft = Draft {
        rows: Rows::with_capacity(room),
        ..Draft::default()
    };
    let mut outcomes = Outcomes::default();
    let mut lines = Lines::default();
    let merge = |piece: &Piece, first_line: usize| {
        piece.outcomes.found.iter().for_each(|id| outcomes.note(id));
        for &(row, line) in &piece.lines.jumps {
            lines.note(draft.rows.reward.len() + row, first_line + line);
        }
        piece.append_to(&mut draft)
    };
    pieces::for_each(
        sheet.body,
        sheet.body_line,
        rest,
        |text, piece| plan.parse(&sheet, text, piece),
        merge,
    )?;
    let found = outcomes.found;
    match options.outcome.clone() {
        None if found.len() > 1 => return Err(Cause::SeveralOutcomes { found }.into()),
        Some(wanted) if draft.rows.state.is_empty() => {
            return Err(Cause::UnknownOutcome { wanted, found }.into());
        }
        _ => {}
    }

    let mdp = draft.finish(|row, cause| Failure::on_line(lines.of(row), cause))?;
    let costs = columns::names_costs(&sheet.header[plan.reward]);
    Ok(mdp
        .with_objective(if costs {
            Objective::Costs
        } else {
            options.objective
        })
        .into())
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

    fn parse(&self, sheet: &Sheet<'_>, text: &[u8], piece: &mut Piece) -> Result<Extent, Failure> {
        piece.clear_notes();
        if self.parse_grid(sheet, text, piece).is_some() {
            piece.lines.note(0, 0);
            return Ok(Extent {
                lines: piece.grid.lines,
                open_bytes: 0,
            });
        }
        piece.clear();
        let rows = &mut sheet.rows_of(text);

        while self.advance(rows, &mut piece.outcomes)? {
            piece.lines.note(piece.reward.len(), rows.line());
            piece.state.push(rows, self.state)?;
            piece.action.push(rows, self.action)?;
            let terminated = self
                .terminated
                .map_or(Ok(false), |column| rows.flag(column))?;
            if terminated {
                piece.terminated.push(piece.reward.len());
            }
            if terminated && matches!(rows.cell(self.next), b"" | b"NA") {
                piece.next.push_end();
            } else {
                piece.next.push(rows, self.next)?;
            }
            piece.probability.push(rows.number(self.probability)?);
            piece.reward.push(rows.number(self.reward)?);
        }
        let (open, lines) = rows.rest();
        Ok(Extent {
            lines,
            open_bytes: open.len(),
        })
    }

    /// Takes a chunk that is a grid of plain ids and numbers.
    fn parse_grid(&self, sheet: &Sheet<'_>, text: &[u8], piece: &mut Piece) -> Option<()> {
        let (grid, simple) = (
            &mut piece.grid,
            self.terminated.is_none() && self.outcome.is_none(),
        );
        (simple && grid.split(text, sheet.delimiter, sheet.header.len())).then_some(())?;
        piece.state.fill(grid, text, self.state)?;
        piece.action.fill(grid, text, self.action)?;
        piece.next.fill(grid, text, self.next)?;

        grid.numbers(
            text,
            self.probability,
            sheet.notation,
            &mut piece.probability,
        )?;
        grid.numbers(text, self.reward, sheet.notation, &mut piece.reward)
    }

    /// Moves to the next row of the chosen model.
    #[inline]
    fn advance(&self, rows: &mut Cursor<'_>, outcomes: &mut Outcomes) -> Result<bool, Failure> {
        while rows.advance()? {
            let Some(column) = self.outcome else {
                return Ok(true);
            };
            outcomes.note(&rows.id(column)?);
            if self.wanted.is_none() || self.wanted == outcomes.latest_key {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

/// The line of each row. Only rows that are not on the line after the previous row are stored.
#[derive(Default)]
struct Lines {
    jumps: Vec<(usize, usize)>,
}

impl Lines {
    #[inline]
    fn note(&mut self, row: usize, line: usize) {
        if self
            .jumps
            .last()
            .is_none_or(|&(first, its_line)| its_line + (row - first) != line)
        {
            self.jumps.push((row, line));
        }
    }

    fn of(&self, row: usize) -> usize {
        let (first, line) = self.jumps[self.jumps.partition_point(|&(first, _)| first <= row) - 1];
        line + (row - first)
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
    lines: Lines,
    grid: Grid,
}

impl Piece {
    fn clear(&mut self) {
        for column in [&mut self.state, &mut self.action, &mut self.next] {
            column.clear();
        }
        self.probability.clear();
        self.reward.clear();
    }

    /// Clears all but the columns, which a grid writes over.
    fn clear_notes(&mut self) {
        self.terminated.clear();
        self.lines.jumps.clear();
        self.outcomes = Outcomes::default();
    }

    fn append_to(&self, draft: &mut Draft) -> Result<(), Failure> {
        let Draft {
            rows,
            states,
            actions,
            terminated,
            ..
        } = draft;
        check_size("transitions", rows.reward.len() + self.reward.len())?;
        terminated.extend(self.terminated.iter().map(|row| rows.reward.len() + row));
        states.append(&mut rows.state, &self.state);
        states.append(&mut rows.next, &self.next);
        actions.append(&mut rows.action, &self.action);
        rows.probability.extend_from_slice(&self.probability);
        rows.reward.extend_from_slice(&self.reward);
        Ok(())
    }
}
