//! The sheet of an Excel workbook that holds the table.
//!
//! It is written out as CSV, so that titles, empty rows and numbers typed as text follow one set of rules.

use std::io::{Read, Seek};

use calamine::{DataRef, Reader, SheetType, Xlsx, XlsxError};

use super::{csv, header::Search};
use crate::{
    MAX_TEXT_BYTES,
    error::{Cause, Failure},
};

/// The size of Excel's grid.
const MAX_ROWS: u32 = 1 << 20;
const MAX_COLUMNS: u32 = 1 << 14;

fn damaged(reason: impl ToString) -> Cause {
    Cause::Damaged {
        format: "workbook",
        reason: reason.to_string(),
    }
}

/// The text of the sheet whose header names most of the usual columns.
pub(super) fn sheet(bytes: impl Read + Seek, search: Search<'_>) -> Result<Vec<u8>, Failure> {
    let mut workbook = Xlsx::new(bytes).map_err(|error: XlsxError| damaged(error))?;
    let mut best = vec![];
    let mut best_score = 0;
    let mut tied = vec![];
    for sheet in workbook.sheets_metadata().to_vec() {
        if sheet.typ != SheetType::WorkSheet {
            continue;
        }
        let text = as_csv(&mut workbook, &sheet.name)?;
        let score = csv::header_score(&text, search);
        if score > best_score || tied.is_empty() {
            best = text;
            best_score = score;
            tied = vec![sheet.name];
        } else if score == best_score && score > 0 {
            tied.push(sheet.name);
        }
    }
    if tied.len() > 1 {
        return Err(Cause::SeveralSheets { found: tied }.into());
    }
    Ok(best)
}

fn as_csv(workbook: &mut Xlsx<impl Read + Seek>, name: &str) -> Result<Vec<u8>, Cause> {
    let mut cells = workbook.worksheet_cells_reader(name).map_err(damaged)?;
    let mut text = vec![];
    let mut at = (0, 0);
    while let Some(cell) = cells.next_cell().map_err(damaged)? {
        let value = match cell.get_value() {
            DataRef::Empty => continue,
            DataRef::Int(x) => x.to_string(),
            DataRef::Float(x) => x.to_string(),
            DataRef::Bool(x) => if *x { "True" } else { "False" }.into(),
            DataRef::Error(error) => error.to_string(),
            // Not as its serial number: a probability typed as 1/3 may have become a date.
            DataRef::DateTime(time) => {
                let (year, month, day, hour, minute, second, milli) = time.to_ymd_hms_milli();
                format!(
                    "{year:04}-{month:02}-{day:02} {hour:02}:{minute:02}:{second:02}.{milli:03}"
                )
            }
            DataRef::SharedString(x) => quoted(x),
            DataRef::String(x) | DataRef::DateTimeIso(x) | DataRef::DurationIso(x) => quoted(x),
        };
        let (row, column) = cell.get_position();
        if row >= MAX_ROWS || column >= MAX_COLUMNS || !text.is_empty() && (row, column) <= at {
            return Err(damaged("a cell is out of place"));
        }
        let commas = if row > at.0 { column } else { column - at.1 };
        text.extend(std::iter::repeat_n(b'\n', (row - at.0) as usize));
        text.extend(std::iter::repeat_n(b',', commas as usize));
        text.extend(value.bytes());
        at = (row, column);
        if text.len() as u64 > MAX_TEXT_BYTES {
            return Err(Cause::TextTooLarge);
        }
    }
    text.push(b'\n');
    Ok(text)
}

/// A line break becomes a space, so that a line of the text is a row of the sheet.
fn quoted(text: &str) -> String {
    format!(
        "\"{}\"",
        text.replace('"', "\"\"").replace(['\r', '\n'], " ")
    )
}
