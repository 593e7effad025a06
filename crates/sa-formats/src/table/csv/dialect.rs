//! Every guess about how a CSV table is written: its separator, its header, how it escapes
//! quotation marks, whether its rows have names, and its decimal mark.

use super::records::{Records, Syntax};
use crate::{
    Role,
    error::{Cause, Failure},
    number::Notation,
    table::{Kind, Selected, header::Search, headings},
};
use itertools::Itertools;

/// In order of preference, when several split the header equally well.
const DELIMITERS: &[u8] = b",;\t| ";
/// How many lines may come before the header.
const TITLE_LINES: usize = 100;
/// How many rows the guesses are made from.
const SAMPLE_ROWS: usize = 1000;

/// A message shows so much of a table without a header.
const SHOWN_BYTES: usize = 80;

/// No role has a longer heading, in bytes. Under a wrong separator, a whole line is one cell.
const LONGEST_HEADING: usize = 256;

/// The top of a table whose header has been found.
pub(super) struct Dialect<'a> {
    /// The headings, up to the last that is not empty.
    pub headings: Vec<String>,
    pub header_line: usize,
    /// The text after the header, as far as it has been read.
    pub body: &'a [u8],
    pub body_line: usize,
    pub syntax: Syntax,
    /// How well the header fits: twice the columns that it names.
    pub score: usize,
}

impl<'a> Dialect<'a> {
    /// Takes as the header the first row, under any separator, that names most of the usual columns.
    pub fn guess(mut text: &'a [u8], search: Search<'_>) -> Result<Self, Failure> {
        let usual = search.expected.usual;
        let delimiters = match text {
            [b's' | b'S', b'e' | b'E', b'p' | b'P', b'=', delimiter, ..] => {
                std::slice::from_ref(delimiter)
            }
            _ => DELIMITERS,
        };
        let top = String::from_utf8_lossy(&text[..text.len().min(SHOWN_BYTES)]);
        let first = top.lines().next().unwrap_or_default().to_owned();
        let mut best = None;
        // To name one column of five is more likely an accident than a header.
        let mut best_score = 2 * (usual.len() / 4);
        // Line by line, so that a stray quotation mark in a title cannot swallow the header.
        for line in 1..=TITLE_LINES + 1 {
            for found in delimiters
                .iter()
                .filter_map(|&d| Self::headed(text, d, line, search))
            {
                if found.score > best_score {
                    best_score = found.score;
                    best = Some(found);
                }
            }
            match text.iter().position(|byte| matches!(byte, b'\r' | b'\n')) {
                Some(end) if best_score < 2 * usual.len() => {
                    text = text[end..]
                        .strip_prefix(b"\r\n")
                        .unwrap_or(&text[end + 1..]);
                }
                _ => break,
            }
        }
        let expected = usual.iter().join(", ");
        let mut dialect = best.ok_or(Cause::NoHeader { expected, first })?;
        // NumPy's `savetxt` puts `#` before the first heading.
        if dialect.syntax.delimiter == b' ' && dialect.headings[0] == "#" {
            dialect.headings.remove(0);
        }
        dialect.guess_row_names_and_escapes();
        Ok(dialect)
    }

    /// The table whose header is the first record of `text`, which starts on the given line.
    fn headed(text: &'a [u8], delimiter: u8, line: usize, search: Search<'_>) -> Option<Self> {
        let syntax = Syntax {
            delimiter,
            backslash: false,
        };
        let mut records = Records::new(text, syntax, line);
        records.advance().then_some(())?;
        let last = (0..records.field_count()).rfind(|&index| !records.field(index).is_empty())?;
        let headings: Vec<String> = (0..=last)
            .map(|i| String::from_utf8_lossy(records.field(i)).into())
            .collect();
        let (body, body_line) = records.rest();
        let may_have_a_role = |heading: &&String| {
            let is_chosen = || {
                search
                    .choices
                    .iter()
                    .any(|it| it.headings.contains(heading))
            };
            heading.len() <= LONGEST_HEADING && heading.contains(char::is_alphabetic) || is_chosen()
        };
        // Under a wrong separator, `episode;return` would pass for the one heading `episode_return`.
        let is_separator = |byte| byte != b' ' && DELIMITERS.contains(&byte);
        if matches!(&headings[..], [only] if only.bytes().any(is_separator)) {
            return None;
        }
        let names: Vec<_> = headings.iter().filter(may_have_a_role).cloned().collect();
        // Any title splits at spaces, and may well hold the word "state".
        let score = (2 * search.score(&names)).saturating_sub(usize::from(delimiter == b' '));
        Some(Self {
            headings,
            header_line: records.line(),
            body,
            body_line,
            syntax,
            score,
        })
    }

    /// R's `write.table` gives row names no heading, and writes `\"` where others write `""`.
    fn guess_row_names_and_escapes(&mut self) {
        let has_escapes = self.body.windows(2).any(|pair| pair == b"\\\"");
        if has_escapes {
            let escaped = Syntax {
                backslash: true,
                ..self.syntax
            };
            self.syntax.backslash =
                well_quoted(self.body, escaped) > well_quoted(self.body, self.syntax);
        }
        if self.has_row_names() {
            self.headings.insert(0, String::new());
            let mut first = Records::new(self.body, self.syntax, 0);
            // The first escape may come after the top of the file.
            self.syntax.backslash |= !has_escapes && first.advance() && first.is_quoted(0);
        }
    }

    /// Whether every row starts with a field of its own that the header does not name.
    fn has_row_names(&self) -> bool {
        let columns = self.headings.len();
        let names: Vec<_> = self
            .headings
            .iter()
            .map(|heading| headings::normalise(heading))
            .collect();
        let mut records = Records::new(self.body, self.syntax, 0);
        let mut row_names = vec![];
        let mut fills_the_last = false;
        let mut may_be_decimal_commas = true;
        while row_names.len() < SAMPLE_ROWS && records.advance() {
            let is_marked = records.is_quoted(0) || self.syntax.delimiter != b',';
            if records.field_count() <= columns || !is_marked && !is_digits(records.field(0)) {
                return false;
            }
            fills_the_last |= !records.field(columns).is_empty();
            may_be_decimal_commas &= !is_marked && may_hold_decimal_comma(&records, &names);
            row_names.push(records.field(0));
        }
        row_names.sort_unstable();
        let are_distinct = match row_names[..] {
            [only] => only == b"0" || only == b"1",
            _ => row_names.windows(2).all(|pair| pair[0] != pair[1]),
        };
        are_distinct && fills_the_last && !may_be_decimal_commas
    }
}

fn is_digits(cell: &[u8]) -> bool {
    !cell.is_empty() && cell.iter().all(u8::is_ascii_digit)
}

/// Whether a row between commas could owe its one field too many to a decimal comma.
fn may_hold_decimal_comma(row: &Records<'_>, names: &[String]) -> bool {
    let has_role = |role, column: usize| headings::is_known_as(role, &names[column]);
    let is_whole = |cell: &[u8]| is_digits(cell.strip_prefix(b"-").unwrap_or(cell));
    let splits = |column: usize| {
        let is_id = [Role::State, Role::Action, Role::NextState]
            .iter()
            .any(|&r| has_role(r, column));
        let fits = |other: usize| {
            let cell = row.field(other + usize::from(other > column));
            if has_role(Role::Probability, other) {
                cell == b"0" || cell == b"1"
            } else {
                !has_role(Role::Reward, other) || is_whole(cell)
            }
        };
        !is_id
            && is_whole(row.field(column))
            && is_digits(row.field(column + 1))
            && (0..names.len()).all(fits)
    };
    let is_decimal =
        |cell: &[u8]| cell.contains(&b'.') && fast_float2::parse::<f64, _>(cell).is_ok();
    !(0..row.field_count()).any(|c| is_decimal(row.field(c))) && (0..names.len()).any(splits)
}

/// How many records have their quotation marks in order.
fn well_quoted(body: &[u8], syntax: Syntax) -> usize {
    let mut records = Records::new(body, syntax, 0);
    let mut count = 0;
    while records.advance() {
        count += usize::from(records.is_well_quoted());
    }
    count
}

/// Learns the decimal mark from the first cells of the columns that hold numbers.
pub(super) fn notation(body: &[u8], syntax: Syntax, selected: &[Selected]) -> Notation {
    let mut notation = Notation::new(syntax.delimiter);
    let mut records = Records::new(body, syntax, 0);
    let is_numeric =
        |field: &&Selected| matches!(field.kind, Kind::Number | Kind::Unbounded | Kind::Optional);
    for _ in 0..SAMPLE_ROWS {
        if records.advance() {
            for field in selected.iter().filter(is_numeric) {
                notation.observe(records.field(field.columns[0]));
            }
        }
    }
    notation
}
