//! Batches from columns that are in memory.

use std::{
    hash::{Hash, Hasher},
    ops::Range,
    sync::Arc,
};

use super::{
    Batch, Consumer, Kind, Selected,
    batch::Values,
    codes::{IdColumn, MISSING, PLAIN_BOUND},
    memo::Memo,
    relay,
};
use crate::{
    Column,
    cells::text,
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
    let mut firsts = (0..rows).step_by(BATCH_ROWS);
    let fetch = |part: &mut (usize, Batch)| Ok(firsts.next().map(|first| part.0 = first).is_some());
    let prepare = |(first, batch): &mut (usize, Batch)| {
        let range = *first..rows.min(*first + BATCH_ROWS);
        fill(batch, selected, |c| columns[c].1, range, *first + 1)
    };
    relay::in_order(fetch, prepare, |part, filled| {
        filled.and_then(|()| consume(&part.1))
    })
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
        if field.columns.len() == 1 && copy(values, field.kind, first, rows.clone()).is_some() {
            continue;
        }
        if field.kind == Kind::Id {
            let parts: Vec<_> = field.columns.iter().map(|&c| column(c)).collect();
            spell_ids(&mut values.ids, &parts, rows.clone());
            continue;
        }
        for row in rows.clone() {
            let cell = text(first, row);
            if let Err(problem) = values.push(field.kind, cell.as_bytes(), Notation::new(b',')) {
                let line = first_line + row - rows.start;
                return Err(Failure::on_line(
                    line,
                    field.refuse(cell.as_bytes(), problem),
                ));
            }
        }
    }
    Ok(())
}

/// Adds ids that are in one column or in several. One that recurs is seldom spelt again.
fn spell_ids(ids: &mut IdColumn, parts: &[Column<'_>], rows: Range<usize>) {
    let mut memo = Memo::new();
    let mut texts = vec![];
    for row in rows {
        let code = memo.get(IdCells { parts, row }, || {
            texts.clear();
            texts.extend(parts.iter().map(|&part| text(part, row)));
            Some(match &texts[..] {
                [id] => ids.code(id),
                _ => ids.tuple_code(&texts),
            })
        });
        ids.codes.extend(code);
    }
}

/// The cells of one row's id, as a key.
struct IdCells<'a> {
    parts: &'a [Column<'a>],
    row: usize,
}

#[derive(PartialEq)]
enum Cell<'a> {
    Bits(u64),
    Text(&'a str),
}

impl<'a> IdCells<'a> {
    #[inline(always)]
    fn cell(&self, part: Column<'a>) -> Option<Cell<'a>> {
        Some(match part {
            Column::Integers(cells) | Column::Categories { codes: cells, .. } => {
                Cell::Bits(*cells.get(self.row)? as u64)
            }
            Column::Floats(cells) => Cell::Bits(cells.get(self.row)?.to_bits()),
            Column::Booleans(cells) => Cell::Bits((*cells.get(self.row)?).into()),
            Column::Text(cells) => Cell::Text(cells.get(self.row)?),
        })
    }
}

impl Hash for IdCells<'_> {
    #[inline(always)]
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        for &part in self.parts {
            match self.cell(part) {
                Some(Cell::Bits(bits)) => hasher.write_u64(bits),
                Some(Cell::Text(text)) => hasher.write(text.as_bytes()),
                None => {}
            }
        }
    }
}

impl PartialEq for IdCells<'_> {
    #[inline(always)]
    fn eq(&self, other: &Self) -> bool {
        self.parts
            .iter()
            .all(|&part| self.cell(part) == other.cell(part))
    }
}

impl Eq for IdCells<'_> {}

/// Takes the cells without writing them as text, if they all have the type and the range to allow it.
fn copy(values: &mut Values, kind: Kind, column: Column<'_>, rows: Range<usize>) -> Option<()> {
    let is_plain = |x: i64| (0..PLAIN_BOUND).contains(&x);
    let Values {
        ids,
        numbers,
        flags,
        ..
    } = values;
    match (kind, column) {
        (Kind::Id, Column::Integers(cells)) => {
            convert(cells.get(rows)?, is_plain, |x| x as u32, &mut ids.codes)
        }
        (Kind::Id, Column::Floats(cells)) => {
            let fits = |x: f64| x.is_nan() || f64::from(x as u32) == x && x < PLAIN_BOUND as f64;
            let code = |x: f64| if x.is_nan() { MISSING } else { x as u32 };
            convert(cells.get(rows)?, fits, code, &mut ids.codes)
        }
        (Kind::Id, Column::Categories { codes, names }) if names.len() <= rows.len() => {
            let codes = codes.get(rows)?;
            let own: Vec<u32> = names.iter().map(|name| ids.code(name.trim())).collect();
            let known = |x: i64| own.get(usize::try_from(x).ok()?).copied();
            convert(
                codes,
                |_| true,
                |x| known(x).unwrap_or(MISSING),
                &mut ids.codes,
            )
        }
        (Kind::Flag, Column::Booleans(cells)) => convert(cells.get(rows)?, |_| true, |x| x, flags),
        (Kind::Flag, Column::Integers(cells)) => {
            convert(cells.get(rows)?, |x| x >> 1 == 0, |x| x == 1, flags)
        }
        (Kind::Flag, Column::Floats(cells)) => convert(
            cells.get(rows)?,
            |x| x == 0.0 || x == 1.0,
            |x| x == 1.0,
            flags,
        ),
        (Kind::Id | Kind::Flag, _) => None,
        (_, Column::Floats(cells)) => convert(cells.get(rows)?, |x| kind.admits(x), |x| x, numbers),
        (_, Column::Integers(cells)) => convert(cells.get(rows)?, |_| true, |x| x as f64, numbers),
        (_, Column::Booleans(cells)) => convert(cells.get(rows)?, |_| true, f64::from, numbers),
        _ => None,
    }
}

fn convert<T: Copy, U>(
    cells: &[T],
    fits: impl Fn(T) -> bool,
    to: impl Fn(T) -> U,
    out: &mut Vec<U>,
) -> Option<()> {
    let mut all_fit = true;
    out.extend(cells.iter().map(|&cell| {
        all_fit &= fits(cell);
        to(cell)
    }));
    if !all_fit {
        out.clear();
    }
    all_fit.then_some(())
}
