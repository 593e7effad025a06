//! Empty cells among truth values.
//!
//! A column may mark only what is true, and leave the rest empty. In one that also spells out what
//! is false, an empty cell is a value that was lost.

use super::{
    Batch, Kind, Selected,
    codes::MISSING,
    headings::{is_known_as, normalise},
};
use crate::{
    Role,
    error::{Cause, Failure},
};

/// What one column of flags has held so far.
struct FlagColumn {
    field: usize,
    spells_false: bool,
    first_empty_line: Option<usize>,
}

/// Refuses a column of flags that has both empty cells and false ones.
pub(super) struct EmptyFlags {
    columns: Vec<FlagColumn>,
    actions: Option<usize>,
}

impl EmptyFlags {
    pub fn new(selected: &[Selected]) -> Self {
        let name = |field: usize| normalise(&selected[field].heading);
        let fields = || 0..selected.len();
        // Gym's info has `TimeLimit.truncated`, true or false, only at the limit.
        let is_checked = |&field: &usize| {
            selected[field].kind == Kind::Flag && !name(field).contains("timelimit")
        };
        let columns = fields().filter(is_checked).map(|field| FlagColumn {
            field,
            spells_false: false,
            first_empty_line: None,
        });
        Self {
            columns: columns.collect(),
            actions: fields().find(|&field| is_known_as(Role::Action, &name(field))),
        }
    }

    pub fn check(&mut self, batch: &Batch) -> Result<(), Failure> {
        // A row that only holds a state has no outcome to flag.
        let is_a_step = |&&row: &&usize| {
            let code = |field: usize| batch.values[field].ids.codes.get(row);
            let mut fields = batch.selected.iter().zip(&batch.values);
            let lacks_a_number = fields
                .any(|(it, values)| it.kind == Kind::Optional && values.numbers[row].is_nan());
            !lacks_a_number && self.actions.and_then(code) != Some(&MISSING)
        };
        for column in &mut self.columns {
            let values = &batch.values[column.field];
            if !column.spells_false {
                let not_true = values.flags[..batch.rows].iter().filter(|&&flag| !flag);
                column.spells_false = not_true.count() > values.empty_flags.len();
            }
            if column.first_empty_line.is_none() {
                let row = values.empty_flags.iter().find(is_a_step);
                column.first_empty_line = row.map(|&row| batch.line(row));
            }
            if let Some(line) = column.first_empty_line.filter(|_| column.spells_false) {
                let column = batch.selected[column.field].heading.clone();
                return Err(Failure::on_line(line, Cause::MissingFlag { column }));
            }
        }
        Ok(())
    }
}
