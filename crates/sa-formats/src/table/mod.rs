//! The one reader of columns. Models, side files and logs are all read through it.
//!
//! A [`Table`] is opened from CSV text, an `.xlsx` sheet, Parquet or columns in memory. The caller
//! finds columns by their [`Role`], says what [`Kind`] of value each holds, and is handed the rows in
//! order, a [`Batch`] at a time.
//!
//! ```
//! use std::ops::ControlFlow;
//! use sa_formats::{Input, Reader, Role, table::{Expected, Kind}};
//!
//! let input = Input::Bytes { name: "pay", bytes: b"State;Reward\nlow;1,5\nhigh;2\n" };
//! let expected = Expected { usual: &[Role::State, Role::Reward], ..Expected::default() };
//! let mut table = Reader::default().table(input, expected)?;
//! let reward = table.select(Role::Reward, Kind::Number)?;
//! let mut total = 0.0;
//! table.read(|batch| {
//!     total += batch.numbers(reward).iter().sum::<f64>();
//!     ControlFlow::Continue(())
//! })?;
//! assert_eq!(total, 3.5);
//! # Ok::<(), sa_formats::ReadError>(())
//! ```
//!
//! # Headings and ids
//!
//! A unit in brackets does not matter in a heading. A side file that lacks a heading chosen by `--column` is read by
//! its usual ones. An id in several columns is named as a tuple is, such as `(2, sun)`.
//!
//! Ids are numbers or names, and come back as written. Numbers are compared exactly and by value, at any size, so `1`
//! and `1.0` are one state. They are ordered by value, and names follow in the order of their rows. Names are
//! compared letter for letter, but accents may be composed or not.
//!
//! # What is refused as ambiguous
//!
//! | The file has | Example | To settle it |
//! |---|---|---|
//! | A next state without rows that is a typo away from a state with rows | `wron`, `worn` | `--exact-names` |
//! | A state that no other leads to, a typo away from one that begins alike and has none of its actions | `wron,service` and `worn,run` | `--exact-names` |
//! | Two states, or two actions of one state, that differ only in case or spacing | `Worn`, `worn` | `--exact-names` |
//! | Two spellings of a number in one column, or padded decimals anywhere | `7`, `07`; `1.1`, `1.10` | `--exact-names` |
//! | A mark of a missing value as an id | `NA`, `NaN`, `NULL`, `#N/A` | `--exact-names` |
//! | An id written as a float of 2⁵³ or more, which may have lost digits | `1.152921504606847e+18` | `--exact-names` |
//! | A heading that is nearly that of an absent column | `terminatd` | `--column` |
//! | A pair of ignored columns that the state does not determine | `weather`, `next_weather` | `--column` |
//! | A feature that looks like row numbers | R's `X` | `--column` |
//! | Quotation marks that join two lines which each look like a row | ditto marks | Edit the file. |
//! | Two sheets that fit equally well | | Save one by itself. |
//!
//! The first six hold for JSON too, and the third to the sixth for logs. In a log, boards such as
//! `X  O X` and `X O  X`, whose spaces are only in other places, are two states.
//! With `--exact-names`, every spelling is its own id, `1`
//! and `1.0` included.
//!
//! A typo is one letter added, dropped or changed, or two swapped. So is a digit after a word that no other name
//! numbers (`worn2`), and a word's letters jumbled by two edits (`borkne`). These are no typos:
//!
//! - another number or label: `s3` beside `s2`, `C` beside `B`, `stage III` beside `stage II`;
//! - a usual name for an end, such as `end`, `goal` or `dead`;
//! - a code that at least three states spell in the same four letters, such as a game's board.
//!
//! Any other name that is two typos away is not noticed, and is the end. A misspelt state that shares an action with
//! the right one may be a start, so it only gets a note, if no row leads to it.
//!
//! # Dialects
//!
//! | | Accepted |
//! |---|---|
//! | Encoding | UTF-8; UTF-16 with a byte-order mark |
//! | Separator | comma, semicolon, tab, bar or one space; any other after a `sep=` line |
//! | Layout | up to 100 title lines, an index or row names, empty rows and columns, any line ending |
//! | Quotes | `""` or R's `\"` for a quotation mark, and line breaks inside quotes |
//! | Numbers | `0.25`, `0,25`, `2.5e-1`, `25%`, `1/4`, `1,234.5`, `1.234,5`, `$5`, `(5)` for −5 |
//!
//! The first number in the top 1,000 rows that can be read in only one way sets the decimal mark. If there is none,
//! `1,234` is a decimal between semicolons and `1.234` is one between other separators; the opposite cases are
//! refused as ambiguous. Row numbers without a heading are refused only if every row could instead hold a decimal
//! comma.
//!
//! # Flags
//!
//! A flag is `true` or `false`, `1` or `0`, or `yes` or `no`. A column may mark only what is true, and leave the rest
//! empty. If it also spells out what is false, an empty cell or a null is a missing value, and is refused. The
//! exceptions are a row that has no action or no reward, and Gym's `TimeLimit.truncated`.
//!
//! # Dates
//!
//! A time is a number, or a date with an optional time of day.
//!
//! | Form | Examples |
//! |---|---|
//! | Year first | `2000-05-30`, `2000/5/30 21:15`, `2000-05-30T21:15:00+02:00` |
//! | A named month | `30-May-2000`, `May 30, 2000` |
//! | Year last, in four digits | `30-05-2000`, `30.5.2000 21:15`, `5/30/2000 9:15 PM` |
//!
//! With the year last, any date of the column that has only one reading settles whether the day or the month comes
//! first. If none does, the column is refused, unless both readings put the rows in the same order. Rows are held in
//! memory until it is settled.
//!
//! # Workbooks
//!
//! | Case | What happens |
//! |---|---|
//! | Several sheets | The one that names most of the columns is read, and a note names the others that have a header. |
//! | A hidden sheet | It is read only if no other has a header. |
//! | Cells merged down a column | Each row has the value. |
//! | Cells merged along a row | Those after the first are refused, if their column is used. |
//! | A formula | Its saved value is read. openpyxl and XlsxWriter save none, so it is refused if its column is used. |
//!
//! # Folders of Parquet files
//!
//! Parquet may be uncompressed or use Snappy, Zstandard or gzip. A list in it is an id in several parts, and a field
//! of a structure has the heading `structure.field`.
//!
//! A file in folders such as `action=1/` gets those columns, if it lacks them and they spell out a role or are chosen
//! by `--column`. A note names other such folders. A CSV file that would need one is refused.
//!
//! A log may be a folder. Each of its files is then a log of its own, and their order is unknown. If the files are
//! split by anything but the episode or the worker, a file's next row is not the next step, so each row that does not
//! end its episode needs a next state.
//!
//! # Archives of logs
//!
//! Each array is a column, under its key. It may hold numbers, text or times, and whole numbers of 64 bits stay
//! exact.
//!
//! | Shape | Meaning |
//! |---|---|
//! | `(steps,)` | a cell for each step |
//! | `(steps, …)` | an id in parts, such as `(2, 0)` |
//! | `(steps, environments, …)`, if the rewards have that shape | Stable-Baselines3's buffer: a row for each step of each environment, with a column `worker` |
//! | `(environments, steps, …)`, if the rewards are `next.reward` | TorchRL's batch, likewise |
//!
//! With the numbers `pos` and `full`, only the steps that were written are read, oldest first. Several environments
//! need next states or the keys of Stable-Baselines3, as nothing else tells which axis is time. An array that does
//! not fit is refused if it is a part of a step, and is otherwise named in a note.
//!
//! # Memory
//!
//! An archive's declared shape and a file's length are checked before anything is allocated for them. A CSV table is
//! read in chunks on every core, and is never held whole. A sheet is, and so is an archive or a Parquet file that
//! comes through a pipe or gzip.

pub(crate) mod archive;
mod batch;
pub(crate) mod codes;
pub(crate) mod companions;
pub(crate) mod csv;
mod date_order;
mod flags;
mod header;
pub(crate) mod headings;
mod memo;
mod memory;
#[cfg(feature = "parquet")]
mod parquet;
pub(crate) mod partition;
mod relay;
#[cfg(feature = "xlsx")]
mod xlsx;

use std::{ops::ControlFlow, path::Path, sync::Arc};

pub use crate::cells::Cells;
pub use archive::{LogArray, log_columns};
pub use batch::{Batch, Field, Kind};
pub(crate) use batch::{Lines, Selected};
use date_order::DateOrder;
use flags::EmptyFlags;
pub(crate) use header::Header;
use itertools::Itertools;
use partition::Partition;

use crate::{
    Column, Input, Noted, ReadError, Reader, Role,
    error::{Cause, Failure},
    source::{Opened, SAVE_AS_CSV},
};

/// The columns that a caller knows of.
#[derive(Clone, Copy, Debug, Default)]
pub struct Expected<'a> {
    /// The roles by which the header is told from the titles above it.
    pub usual: &'a [Role],
    /// Other roles that the caller may ask for.
    pub other: &'a [Role],
    /// Whether a column that the user chose may be absent, as it may be meant for another table.
    pub lenient: bool,
}

/// A table whose header has been read.
#[derive(derive_more::Debug)]
#[debug("Table({name:?}, {:?})", header.headings)]
pub struct Table<'a> {
    name: &'a Path,
    pub(crate) header: Header,
    selected: Vec<Selected>,
    body: Body<'a>,
    /// Whether a column in memory may lack the last row.
    pub(crate) may_be_ragged: bool,
    /// On the parts of the input that are not in the table.
    notes: Vec<String>,
}

enum Body<'a> {
    Csv(csv::CsvBody<'a>),
    Columns(&'a [(String, Column<'a>)]),
    #[cfg(feature = "parquet")]
    Parquet(parquet::ParquetBody),
}

/// Whether to read on.
pub(crate) type Flow = Result<ControlFlow<()>, Failure>;

/// Takes each batch in turn.
type Consumer<'c> = &'c mut (dyn FnMut(&Batch) -> Flow + Send);

impl Reader {
    /// Opens a table, and reads its header.
    ///
    /// # Errors
    /// If the input cannot be read, is no table, or has no header that names the usual columns.
    pub fn table<'a>(
        &self,
        input: Input<'a>,
        expected: Expected<'_>,
    ) -> Result<Table<'a>, ReadError> {
        let table = Opened::open(input).and_then(|s| Table::new(input.name(), s, self, expected));
        table.map_err(|failure| failure.in_file(input.name()))
    }
}

impl<'a> Table<'a> {
    pub(crate) fn new(
        name: &'a Path,
        source: Opened<'a>,
        reader: &Reader,
        expected: Expected<'_>,
    ) -> Result<Self, Failure> {
        let search = header::Search {
            choices: &reader.columns,
            expected,
        };
        let no_table = |found| Cause::unknown_format(found, SAVE_AS_CSV).into();
        let from_text = |top, rest| -> Result<_, Failure> {
            let (header, body) = csv::CsvBody::open(top, rest, search)?;
            let partition = Partition::of(name, &header.headings, search)?;
            match partition.columns.into_iter().next() {
                Some((column, _)) => Err(Cause::PartitionedText { column }.into()),
                None => Ok((header, Body::Csv(body))),
            }
        };
        #[allow(unused_mut, reason = "only the optional formats have notes")]
        let mut notes = vec![];
        let (header, body) = match source {
            Opened::Text(top, rest) => from_text(top, rest)?,
            #[cfg(feature = "xlsx")]
            Opened::Workbook(bytes) => {
                let sheet = xlsx::sheet(bytes, search, &mut notes)?;
                let mut rest = crate::text::Text::new(std::io::Cursor::new(sheet), 0);
                let mut top = vec![];
                rest.read_chunk(&mut top)?;
                from_text(top, rest)?
            }
            #[cfg(feature = "parquet")]
            Opened::Parquet(stored) => {
                let mut body = parquet::ParquetBody::open(stored)?;
                let partition = Partition::of(name, &body.headings(), search)?;
                body.constants = partition.columns;
                if !partition.ignored.is_empty() {
                    let keys = crate::error::list(&partition.ignored);
                    notes.push(format!("ignored in the names of its folders: {keys}"));
                }
                (
                    Header::new(body.headings(), None, search)?,
                    Body::Parquet(body),
                )
            }
            Opened::Columns(columns) => {
                let headings = columns.iter().map(|(heading, _)| heading.clone()).collect();
                (Header::new(headings, None, search)?, Body::Columns(columns))
            }
            Opened::Json(_) => return Err(no_table("JSON")),
            Opened::Arrays(_) => return Err(no_table("an archive of arrays")),
            Opened::Npy(_) => return Err(no_table("a single .npy array")),
        };
        Ok(Self {
            name,
            header,
            selected: vec![],
            body,
            may_be_ragged: false,
            notes,
        })
    }

    /// Adds notes, which come first among those of its reading.
    pub(crate) fn with_notes(mut self, notes: Vec<String>) -> Self {
        self.notes.extend(notes);
        self
    }

    /// The headings, from left to right.
    pub fn headings(&self) -> &[String] {
        &self.header.headings
    }

    /// Asks for the column that has a role.
    ///
    /// # Errors
    /// If no column has the role, or two could.
    pub fn select(&mut self, role: Role, kind: Kind) -> Result<Field, ReadError> {
        self.required(role, kind)
            .map_err(|failure| failure.in_file(self.name))
    }

    /// Hands the rows to `consume` in order, until it breaks off. It may be called on any thread.
    ///
    /// # Errors
    /// If the table is damaged, or a cell does not hold the kind of value that was asked for.
    pub fn read(
        self,
        mut consume: impl FnMut(&Batch) -> ControlFlow<()> + Send,
    ) -> Result<(), ReadError> {
        self.reading(|table, _| table.scan(|batch| Ok(consume(batch))))
            .map(|noted| noted.value)
    }

    pub(crate) fn required(&mut self, role: Role, kind: Kind) -> Result<Field, Failure> {
        self.optional(role, kind)?
            .ok_or_else(|| self.header.missing(role))
    }

    pub(crate) fn optional(&mut self, role: Role, kind: Kind) -> Result<Option<Field>, Failure> {
        let columns = self.header.find(role)?;
        Ok(columns.map(|columns| self.field(columns, kind)))
    }

    /// The column of rewards or of costs, and whether it is named as costs.
    pub(crate) fn rewards(&mut self, kind: Kind) -> Result<(Field, bool), Failure> {
        if let Some(field) = self.optional(Role::Cost, kind)? {
            return Ok((field, true));
        }
        let field = self.required(Role::Reward, kind)?;
        Ok((field, headings::names_costs(self.heading(field))))
    }

    /// The column of endings, which a table may do without, but not misspell.
    pub(crate) fn endings(&mut self) -> Result<Option<Field>, Failure> {
        for role in [Role::Terminated, Role::Done] {
            if let Some(field) = self.optional(role, Kind::Flag)? {
                return Ok(Some(field));
            }
        }
        self.header
            .refuse_near(&[Role::Terminated, Role::Done])
            .map(|()| None)
    }

    /// The columns of a state that is in parts, such as `s_x` and `s_y`, each after its part's name.
    pub(crate) fn state_parts(&self) -> Option<Vec<(String, usize)>> {
        let header = &self.header;
        let parts = header.parts(Role::State);
        let is_bracketed = |&(_, column): &(String, usize)| header.headings[column].contains('[');
        let is_whole = header.chosen(Role::State).is_some()
            || header.has(Role::State) && !parts.iter().any(is_bracketed);
        // By themselves, `state_1` and `state_2` may as well be a state and the next.
        let may_be_two_states = header.parts(Role::NextState).is_empty()
            && matches!(&parts[..], [(a, _), (b, _)] if ["0", "1", "t"].contains(&&**a) && ["1", "2", "t1"].contains(&&**b))
            && !header.headings[parts[0].1]
                .to_lowercase()
                .starts_with("obs");
        (parts.len() > 1 && !is_whole && !may_be_two_states).then_some(parts)
    }

    /// Asks for columns by their places.
    pub(crate) fn field(&mut self, columns: Vec<usize>, kind: Kind) -> Field {
        let heading = columns.iter().map(|&c| self.header.take(c)).join("+");
        self.selected.push(Selected {
            kind,
            columns,
            heading,
        });
        Field(self.selected.len() - 1)
    }

    /// Asks for the id whose parts are those of [`state_parts`](Self::state_parts).
    pub(crate) fn field_of_parts(&mut self, parts: Vec<(String, usize)>) -> Field {
        self.field(parts.into_iter().map(|part| part.1).collect(), Kind::Id)
    }

    pub(crate) fn heading(&self, field: Field) -> &str {
        &self.selected[field.0].heading
    }

    /// A guess at the number of rows, which is 0 if there is nothing to go by.
    pub(crate) fn expected_rows(&self) -> usize {
        match &self.body {
            Body::Csv(body) => body.expected_rows(),
            Body::Columns(columns) => columns.first().map_or(0, |(_, column)| column.len()),
            #[cfg(feature = "parquet")]
            Body::Parquet(body) => body.rows(),
        }
    }

    /// Runs `read`, and puts the table's name on its notes and its failure.
    pub(crate) fn reading<T>(
        mut self,
        read: impl FnOnce(Self, &mut Vec<String>) -> Result<T, Failure>,
    ) -> Result<Noted<T>, ReadError> {
        let name = self.name;
        let has_lines = matches!(self.body, Body::Csv(_));
        let mut notes = std::mem::take(&mut self.notes);
        match read(self, &mut notes) {
            Ok(value) => Ok(Noted::about(name, value, notes)),
            Err(failure) => Err(ReadError {
                has_lines,
                ..failure.in_file(name)
            }),
        }
    }

    pub(crate) fn scan(
        self,
        mut consume: impl FnMut(&Batch) -> Flow + Send,
    ) -> Result<(), Failure> {
        let selected: Arc<[Selected]> = self.selected.into();
        let mut flags = EmptyFlags::new(&selected);
        let mut dates = DateOrder::default();
        let mut checked = |batch: &Batch| {
            flags.check(batch)?;
            dates.pass(batch, &mut consume)
        };
        match self.body {
            Body::Csv(body) => body.scan(&selected, &mut checked),
            Body::Columns(columns) => {
                memory::scan(columns, self.may_be_ragged, &selected, &mut checked)
            }
            #[cfg(feature = "parquet")]
            Body::Parquet(body) => body.scan(&selected, &mut checked),
        }?;
        dates.finish(&mut consume)
    }

    /// Calls `visit` with each batch and each of its rows.
    pub(crate) fn for_each_row(
        self,
        mut visit: impl FnMut(&Batch, usize) -> Result<(), Failure> + Send,
    ) -> Result<(), Failure> {
        self.scan(|batch| {
            (0..batch.len()).try_for_each(|row| visit(batch, row))?;
            Ok(ControlFlow::Continue(()))
        })
    }
}
