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
