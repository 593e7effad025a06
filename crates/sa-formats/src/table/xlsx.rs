//! The sheet of an Excel workbook that holds the table.
//!
//! It is written out as CSV, so that titles, empty rows and numbers typed as text follow one set of rules.

use std::{
    collections::BTreeMap,
    io::{Read, Seek},
};

use calamine::{DataRef, Dimensions, Reader, SheetType, SheetVisible, Xlsx, XlsxError};
use zip::ZipArchive;

use super::{csv, header::Search};
use crate::{
    MAX_TEXT_BYTES,
    error::{Cause, Failure, list},
    key,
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

/// The text of the sheet whose header names most of the usual columns. A hidden sheet is read only if
/// no other has a header.
pub(super) fn sheet(
    mut bytes: impl Read + Seek,
    search: Search<'_>,
    notes: &mut Vec<String>,
) -> Result<Vec<u8>, Failure> {
    let is_uncalculated = asks_for_calculation(&mut bytes);
    let mut workbook = Xlsx::new(bytes).map_err(|error: XlsxError| damaged(error))?;
    let mut best = vec![];
    let mut best_rank = (false, 0);
    let mut tied = vec![];
    let mut with_headers = vec![];
    for sheet in workbook.sheets_metadata().to_vec() {
        if sheet.typ != SheetType::WorkSheet {
            continue;
        }
        let text = as_csv(&mut workbook, &sheet.name, is_uncalculated)?;
        let score = csv::header_score(&text, search);
        let rank = (score > 0 && sheet.visible == SheetVisible::Visible, score);
        if score > 0 {
            with_headers.push(sheet.name.clone());
        }
        if rank > best_rank || tied.is_empty() {
            best = text;
            best_rank = rank;
            tied = vec![sheet.name];
        } else if rank == best_rank && score > 0 {
            tied.push(sheet.name);
        }
    }
    if tied.len() > 1 {
        return Err(Cause::SeveralSheets { found: tied }.into());
    }
    with_headers.retain(|name| !tied.contains(name));
    if !with_headers.is_empty() {
        let (read, others) = (list(&tied), list(&with_headers));
        notes.push(format!("the sheet {read} is read, and not {others}"));
    }
    Ok(best)
}

/// Whether the program that wrote a workbook left its formulas for a spreadsheet to work out.
fn asks_for_calculation(bytes: impl Read + Seek) -> bool {
    let settings = || {
        let mut archive = ZipArchive::new(bytes).ok()?;
        let entry = archive.by_name("xl/workbook.xml").ok()?;
        std::io::read_to_string(entry.take(1 << 24)).ok()
    };
    settings().is_some_and(|xml| xml.replace('\'', "\"").contains("fullCalcOnLoad=\"1\""))
}

/// The text of each cell of a row that has any, by column.
type Row = BTreeMap<u32, String>;

fn as_csv(
    workbook: &mut Xlsx<impl Read + Seek>,
    name: &str,
    is_uncalculated: bool,
) -> Result<Vec<u8>, Cause> {
    let mut sheet = SheetText::new(workbook.merge_cells_by_sheet_name(name).map_err(damaged)?);
    let mut cells = workbook.worksheet_cells_reader(name).map_err(damaged)?;
    let mut row = Row::new();
    let mut last = None;
    while let Some(cell) = cells.next_cell_with_formula_metadata().map_err(damaged)? {
        let is_formula = cell.formula.is_some();
        let value = match &cell.value {
            // openpyxl gives a formula no value, and XlsxWriter the value 0.
            DataRef::Empty if is_formula => key::UNCALCULATED.into(),
            DataRef::Float(0.0) if is_formula && is_uncalculated => key::UNCALCULATED.into(),
            DataRef::Empty => continue,
            DataRef::Int(x) => x.to_string(),
            DataRef::Float(x) => key::spell_float(*x),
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
        let (number, column) = cell.pos;
        if number >= MAX_ROWS || column >= MAX_COLUMNS || Some(cell.pos) <= last {
            return Err(damaged("a cell is out of place"));
        }
        if let Some((finished, _)) = last.filter(|last| last.0 < number) {
            sheet.write(finished, std::mem::take(&mut row))?;
        }
        row.insert(column, value);
        last = Some(cell.pos);
    }
    sheet.write(last.map_or(0, |last| last.0), row)?;
    sheet.text.push(b'\n');
    Ok(sheet.text)
}

/// A sheet's rows so far, as CSV.
struct SheetText {
    text: Vec<u8>,
    last_row: u32,
    /// The merged regions that are still to come, the lowest first.
    merges_ahead: Vec<Dimensions>,
    /// Those that have begun, each with its value.
    merges: Vec<(Dimensions, String)>,
}

impl SheetText {
    fn new(mut merges: Vec<Dimensions>) -> Self {
        merges.sort_by_key(|region| std::cmp::Reverse(region.start));
        Self {
            text: vec![],
            last_row: 0,
            merges_ahead: merges,
            merges: vec![],
        }
    }

    fn write(&mut self, number: u32, mut row: Row) -> Result<(), Cause> {
        self.fill_merged(number, &mut row);
        let breaks = (number - std::mem::replace(&mut self.last_row, number)) as usize;
        self.text.extend(std::iter::repeat_n(b'\n', breaks));
        let mut at = 0;
        for (column, value) in row {
            let commas = (column - std::mem::replace(&mut at, column)) as usize;
            self.text.extend(std::iter::repeat_n(b',', commas));
            self.text.extend(value.bytes());
            if self.text.len() as u64 > MAX_TEXT_BYTES {
                return Err(Cause::TextTooLarge);
            }
        }
        Ok(())
    }

    /// A merged value holds for each of its rows. Which of its columns it is meant for is unclear.
    fn fill_merged(&mut self, number: u32, row: &mut Row) {
        while let Some(region) = self.merges_ahead.pop_if(|region| region.start.0 <= number) {
            let value = row
                .get(&region.start.1)
                .filter(|_| region.start.0 == number);
            self.merges
                .extend(value.map(|value| (region, value.clone())));
        }
        self.merges.retain(|(region, _)| region.end.0 >= number);
        for (region, value) in &self.merges {
            row.insert(region.start.1, value.clone());
            for column in region.start.1 + 1..=region.end.1.min(MAX_COLUMNS - 1) {
                row.insert(column, key::MERGED.into());
            }
        }
    }
}

/// A line break becomes a space, so that a line of the text is a row of the sheet.
fn quoted(text: &str) -> String {
    format!(
        "\"{}\"",
        text.replace('"', "\"\"").replace(['\r', '\n'], " ")
    )
}
