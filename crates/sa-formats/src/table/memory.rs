//! Batches from columns that are in memory.

use std::{borrow::Cow, ops::Range, sync::Arc};

use super::{Batch, Consumer, Kind, Selected, batch::Values, codes::PLAIN_BOUND};
use crate::{
    Column,
    error::{Cause, Failure},
    number::Notation,
};

/// Few enough for a batch to stay in the cache.
pub(super) const BATCH_ROWS: usize = 8192;

pub(super) fn scan(
    columns: &[(String, Column<'_>)],
    may_be_ragged: bool,
    selected: &Arc<[Selected]>,
    consume: Consumer<'_>,
) -> Result<(), Failure> {
    let used = || {
        selected
            .iter()
            .flat_map(|field| &field.columns)
            .map(|&c| &columns[c])
    };
    let rows = used().map(|(_, column)| column.len()).max().unwrap_or(0);
    if let Some((heading, short)) =
        used().find(|(_, c)| c.len() + usize::from(may_be_ragged) < rows)
    {
        return Err(Cause::ShortColumn {
            column: heading.clone(),
            rows: short.len(),
            longest: rows,
        }
        .into());
    }
    let mut batch = Batch::default();
    for first in (0..rows).step_by(BATCH_ROWS) {
        let range = first..rows.min(first + BATCH_ROWS);
        fill(&mut batch, selected, |c| columns[c].1, range, first + 1)?;
        if consume(&batch)?.is_break() {
            break;
        }
    }
    Ok(())
}

/// Sets `batch` to some rows of the columns. The first of them has the number `first_line`.
pub(super) fn fill<'a>(
    batch: &mut Batch,
    selected: &Arc<[Selected]>,
    column: impl Fn(usize) -> Column<'a>,
    rows: Range<usize>,
    first_line: usize,
) -> Result<(), Failure> {
    batch.prepare(selected);
    batch.rows = rows.len();
    batch.first_line = first_line;
    batch.lines.note(0, 0);
    for (field, values) in selected.iter().zip(&mut batch.values) {
        values.clear();
        let first = column(field.columns[0]);
        if field.columns.len() > 1 {
            let mut parts = vec![];
            for row in rows.clone() {
                parts.clear();
                parts.extend(field.columns.iter().map(|&c| text(column(c), row)));
                values.ids.push_tuple(&parts);
            }
        } else if copy(values, field.kind, first, rows.clone()).is_none() {
            for row in rows.clone() {
                let cell = text(first, row);
                if field.kind == Kind::Id {
                    values.ids.push(&cell);
                } else if let Err(problem) =
                    values.push(field.kind, cell.as_bytes(), Notation::new(b','))
                {
                    let line = first_line + row - rows.start;
                    return Err(Failure::on_line(
                        line,
                        field.refuse(cell.as_bytes(), problem),
                    ));
                }
            }
        }
    }
    Ok(())
}

/// Takes the cells without writing them as text, if they all have the type and the range to allow it.
fn copy(values: &mut Values, kind: Kind, column: Column<'_>, rows: Range<usize>) -> Option<()> {
    let is_plain = |x: i64| (0..PLAIN_BOUND).contains(&x);
    match (kind, column) {
        (Kind::Id, Column::Integers(cells)) => convert(
            cells.get(rows)?,
            is_plain,
            |x| x as u32,
            &mut values.ids.codes,
        ),
        (Kind::Id, Column::Floats(cells)) => {
            let is_plain = |x: f64| x as i64 as f64 == x && is_plain(x as i64);
            convert(
                cells.get(rows)?,
                is_plain,
                |x| x as u32,
                &mut values.ids.codes,
            )
        }
        (Kind::Flag, Column::Booleans(cells)) => {
            convert(cells.get(rows)?, |_| true, |x| x, &mut values.flags)
        }
        (Kind::Flag, Column::Integers(cells)) => convert(
            cells.get(rows)?,
            |x| x == 0 || x == 1,
            |x| x == 1,
            &mut values.flags,
        ),
        (Kind::Flag, Column::Floats(cells)) => convert(
            cells.get(rows)?,
            |x| x == 0.0 || x == 1.0,
            |x| x == 1.0,
            &mut values.flags,
        ),
        (Kind::Id | Kind::Flag, _) => None,
        (_, Column::Floats(cells)) => convert(
            cells.get(rows)?,
            |x| kind.admits(x),
            |x| x,
            &mut values.numbers,
        ),
        (_, Column::Integers(cells)) => convert(
            cells.get(rows)?,
            |_| true,
            |x| x as f64,
            &mut values.numbers,
        ),
        (_, Column::Booleans(cells)) => {
            convert(cells.get(rows)?, |_| true, f64::from, &mut values.numbers)
        }
        _ => None,
    }
}

fn convert<T: Copy, U>(
    cells: &[T],
    fits: impl Fn(T) -> bool,
    to: impl Fn(T) -> U,
    out: &mut Vec<U>,
) -> Option<()> {
    let all_fit = cells.iter().fold(true, |all, &cell| all & fits(cell));
    all_fit.then(|| out.extend(cells.iter().map(|&cell| to(cell))))
}

/// A cell as a CSV file would hold it. It is empty if it is missing.
pub(super) fn text(column: Column<'_>, row: usize) -> Cow<'_, str> {
    let cell = match column {
        Column::Integers(cells) => cells.get(row).map(|x| x.to_string().into()),
        Column::Floats(cells) => cells
            .get(row)
            .filter(|x| !x.is_nan())
            .map(|x| x.to_string().into()),
        Column::Booleans(cells) => cells
            .get(row)
            .map(|&x| if x { "True" } else { "False" }.into()),
        Column::Text(cells) => cells.get(row).map(|cell| cell.trim().into()),
        Column::Categories { codes, names } => {
            let name = codes
                .get(row)
                .and_then(|&code| names.get(usize::try_from(code).ok()?));
            name.map(|name| name.trim().into())
        }
    };
    cell.unwrap_or_default()
}
