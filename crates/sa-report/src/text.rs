//! Tables as text.

use std::{
    borrow::Cow,
    io::{self, Write},
};

/// Text with its control characters spelt out, so that a name from a file cannot steer the terminal.
pub fn printable(text: &str) -> Cow<'_, str> {
    let spell = |c: char| {
        if c.is_control() {
            c.escape_default().to_string()
        } else {
            c.into()
        }
    };
    if text.contains(char::is_control) {
        text.chars().map(spell).collect::<String>().into()
    } else {
        text.into()
    }
}

/// Writes rows in aligned columns. There may be millions, so the first rows set the widths.
///
/// # Errors
///
/// If `out` fails.
pub fn aligned<R: AsRef<[String]>>(
    out: &mut dyn Write,
    rows: impl Iterator<Item = R> + Clone,
) -> io::Result<()> {
    const MEASURED_ROWS: usize = 2000;
    let mut widths = Vec::new();
    for row in rows.clone().take(MEASURED_ROWS) {
        widths.resize(widths.len().max(row.as_ref().len()), 0);
        for (width, cell) in widths.iter_mut().zip(row.as_ref()) {
            *width = printable(cell).chars().count().max(*width);
        }
    }
    let mut line = String::new();
    for row in rows {
        line.clear();
        for (cell, width) in row.as_ref().iter().zip(&widths) {
            let cell = printable(cell);
            let padding = 2 + width.saturating_sub(cell.chars().count());
            line.push_str(&cell);
            line.extend(std::iter::repeat_n(' ', padding));
        }
        writeln!(out, "{}", line.trim_end())?;
    }
    Ok(())
}

/// Writes labelled text in two columns.
///
/// # Errors
///
/// If `out` fails.
pub fn fact_table(out: &mut dyn Write, facts: &[(String, String)]) -> io::Result<()> {
    let rows = facts
        .iter()
        .map(|(label, text)| [label.clone(), text.clone()]);
    aligned(out, rows)
}
