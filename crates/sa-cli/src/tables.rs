//! Tables for the terminal.

use std::io::{self, Write};

use sa_validate::{BoundResult, Check, Real, short, short_up};

use crate::output::printable;

/// Writes rows in aligned columns. There may be millions, so the first rows set the widths.
pub fn table<R: AsRef<[String]>>(
    out: &mut dyn Write,
    rows: impl Iterator<Item = R> + Clone,
) -> io::Result<()> {
    const MEASURED_ROWS: usize = 2000;
    let mut widths = Vec::new();
    for row in rows.clone().take(MEASURED_ROWS) {
        widths.resize(widths.len().max(row.as_ref().len()), 0);
        widths
            .iter_mut()
            .zip(row.as_ref())
            .for_each(|(width, cell)| *width = printable(cell).chars().count().max(*width));
    }
    let mut line = String::new();
    for row in rows {
        line.clear();
        for (cell, width) in row.as_ref().iter().map(|cell| printable(cell)).zip(&widths) {
            line.push_str(&cell);
            line.extend(std::iter::repeat_n(
                ' ',
                2 + width.saturating_sub(cell.chars().count()),
            ));
        }
        writeln!(out, "{}", line.trim_end())?;
    }
    Ok(())
}

pub fn fact_table(out: &mut dyn Write, facts: &[(String, String)]) -> io::Result<()> {
    table(
        out,
        facts
            .iter()
            .map(|(label, value)| [label.clone(), value.clone()]),
    )
}

/// Claim, problem, bound, measured, slack and verdict.
pub fn check_table<'a>(
    out: &mut dyn Write,
    checks: impl Iterator<Item = &'a Check> + Clone,
) -> io::Result<()> {
    let header = ["claim", "problem", "bound", "measured", "slack", "verdict"].map(String::from);
    let row = |c: &Check| {
        [
            c.claim.clone(),
            c.problem.clone(),
            short_up(c.bound.0),
            short(c.measured.0),
            short(c.slack()),
            c.verdict.to_string(),
        ]
    };
    table(out, [header].into_iter().chain(checks.map(row)))
}

/// A row for each step and a column for each bound that applies, after any measured columns; then the
/// reason for each bound that does not.
pub fn bound_table(
    out: &mut dyn Write,
    at: &[u64],
    measured: &[(&str, &[Real])],
    bounds: &[BoundResult],
) -> io::Result<()> {
    let mut columns = vec![(
        "step",
        String::new(),
        at.iter().map(u64::to_string).collect::<Vec<_>>(),
    )];
    columns.extend(measured.iter().map(|(name, values)| {
        (
            *name,
            "measured".into(),
            values.iter().map(|x| short(x.0)).collect(),
        )
    }));
    for bound in bounds.iter().filter(|bound| bound.applies) {
        let sense = if bound.delta.is_some() {
            "all steps"
        } else {
            "rms"
        };
        let source = if bound.from_paper { "paper" } else { "sharper" };
        columns.push((
            &bound.name,
            format!("{source}, {sense}"),
            bound.error.iter().map(|x| short_up(x.0)).collect(),
        ));
    }
    let headers = [
        columns.iter().map(|c| c.0.to_owned()).collect::<Vec<_>>(),
        columns.iter().map(|c| c.1.clone()).collect(),
    ];
    table(
        out,
        headers
            .into_iter()
            .chain((0..at.len()).map(|i| columns.iter().map(|c| c.2[i].clone()).collect())),
    )?;
    writeln!(out)?;
    for bound in bounds {
        bound
            .reason
            .iter()
            .try_for_each(|reason| writeln!(out, "{} does not apply: {reason}", bound.name))?;
    }
    Ok(())
}
