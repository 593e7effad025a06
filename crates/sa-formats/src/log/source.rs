//! A log as a source of rows, which may be read several times.

use std::ops::ControlFlow;

use foldhash::{HashMap, HashSet};

use super::{
    Log, LogFault, LogOptions, Vocabulary,
    columns::{Columns, EXPECTED, EXPECTED_WITHOUT_STATES, LogShape},
    copies::Copies,
    decode::Decoder,
    pairing::Pairing,
    reading::{Reading, RowOrder},
    rows::LogRow,
    sample::{Ignored, Sample},
};
use crate::{
    Input, Reader, Role,
    error::Failure,
    source::Opened,
    table::{Batch, Kind, Table, archive::ArchiveColumns},
};

/// A sample has at most so many rows, and so many cells of ignored columns.
const SAMPLE_ROWS: usize = 1 << 15;
const SAMPLE_CELLS: usize = 1 << 18;

/// Opens a log's table and runs `read` on it.
pub(super) fn with_table<T>(
    reader: &Reader,
    log: &Log<'_>,
    read: impl FnOnce(Table<'_>) -> T,
) -> Result<T, Failure> {
    let name = log.input.name();
    let expected = if log.needs_states {
        EXPECTED
    } else {
        EXPECTED_WITHOUT_STATES
    };
    let read = |mut table: Table<'_>| {
        // There may be one more observation than actions.
        table.may_be_ragged = true;
        Ok(read(table))
    };
    let input = log.copy.as_ref().map(|copy| Input::Path(copy.path()));
    match Opened::open(input.unwrap_or(log.input))? {
        Opened::Json(_) => Err(LogFault::Json.into()),
        Opened::Arrays(arrays) => {
            let mut notes = vec![];
            let archive = ArchiveColumns::read(arrays, &mut notes)?;
            let columns = archive.columns();
            let table = Table::new(name, Opened::Columns(&columns), reader, expected)?;
            let has_states = table.state_parts().is_some() || table.header.has(Role::State);
            if !has_states && log.needs_states {
                return Err(LogFault::Model.into());
            }
            read(table.with_notes(notes))
        }
        source => read(Table::new(name, source, reader, expected)?),
    }
}

/// A log's table, with its columns chosen.
pub(super) struct OpenLog<'t> {
    pub table: Table<'t>,
    pub decoder: Decoder,
    /// How many workers give rows in turn, where no column says so.
    turns: Option<u32>,
}

impl<'t> OpenLog<'t> {
    pub fn new(
        mut table: Table<'t>,
        options: &LogOptions,
        reading: &Reading,
    ) -> Result<Self, Failure> {
        let (columns, mut shape) = Columns::select(&mut table, options, reading.uses_clock)?;
        let turns = match reading.order {
            RowOrder::Turns(workers) => Some(workers),
            _ => None,
        };
        shape.has_worker |= turns.is_some();
        let mut decoder = Decoder::new(&mut table, columns, shape)?;
        decoder.sampler = options.samples_rows.then(Default::default);
        Ok(Self {
            table,
            decoder,
            turns,
        })
    }

    pub fn shape(&self) -> &LogShape {
        &self.decoder.shape
    }

    /// Hands the rows to `take` with their batch, some at a time, until it returns false.
    pub fn stream(
        mut self,
        vocabulary: &mut Vocabulary,
        mut take: impl FnMut(&[LogRow], &Batch) -> bool + Send,
    ) -> Result<Decoder, Failure> {
        let mut rows = vec![];
        let mut workers = self.turns.map(|count| (0..count).cycle());
        let mut is_whole = true;
        self.table.scan(|batch| {
            self.decoder.decode(batch, vocabulary, &mut rows)?;
            for (row, worker) in rows.iter_mut().zip(workers.iter_mut().flatten()) {
                row.worker = worker;
            }
            is_whole = take(&rows, batch);
            Ok(match is_whole {
                true => ControlFlow::Continue(()),
                false => ControlFlow::Break(()),
            })
        })?;
        if is_whole {
            self.decoder.check_whole()?;
        }
        Ok(self.decoder)
    }
}

/// A log that has just been read, for the looks at it that only some readings need.
pub(super) struct Source<'a, 'l> {
    pub reader: &'a Reader,
    pub log: &'a Log<'l>,
    pub options: &'a LogOptions,
    pub reading: &'a Reading,
    pub vocabulary: &'a mut Vocabulary,
    /// Reports more rows, and says whether to go on.
    pub advance: &'a mut (dyn FnMut(usize) -> bool + Send),
}

impl Source<'_, '_> {
    /// The rows around a line, as they are written.
    pub fn sample(&mut self, line: usize) -> Result<Sample, Failure> {
        with_table(self.reader, self.log, |table| {
            let mut open = OpenLog::new(table, self.options, self.reading)?;
            let free: Vec<_> = open.table.header.free().collect();
            let size = (SAMPLE_CELLS / free.len().max(1)).clamp(256, SAMPLE_ROWS);
            let mut sample = Sample {
                shape: open.shape().clone(),
                rows: vec![],
                ignored: vec![],
            };
            for column in free {
                let field = open.table.field(vec![column], Kind::Id);
                let heading = open.table.heading(field).into();
                sample.ignored.push(Ignored::new(heading, field));
            }
            open.stream(self.vocabulary, |rows, batch| {
                let near = (0..)
                    .zip(rows)
                    .filter(|(_, row)| row.line + size / 2 >= line);
                for (place, row) in near.take(size - sample.rows.len()) {
                    sample.rows.push(*row);
                    for column in &mut sample.ignored {
                        column.push(batch, place);
                    }
                }
                (self.advance)(rows.len()) && sample.rows.len() < size
            })?;
            Ok(sample)
        })?
    }

    /// Refuses the log if the rows of some tracks that began again are copies of their earlier ones.
    pub fn refuse_copies(&mut self, tracks: &HashSet<u64>) -> Result<(), Failure> {
        with_table(self.reader, self.log, |table| {
            let open = OpenLog::new(table, self.options, self.reading)?;
            let shape = open.shape().clone();
            let mut pairing = Pairing::new(&shape, self.reading);
            let mut copies = Copies::default();
            // By worker or track: the last row, and its place in its episode.
            let mut latest: HashMap<u64, (LogRow, u64)> = HashMap::default();
            open.stream(self.vocabulary, |rows, _| {
                let steps = pairing.steps(rows).iter();
                for row in steps.filter(|row| tracks.contains(&row.track())) {
                    let goes_on = |(last, _): &&(LogRow, u64)| {
                        last.track() == row.track() && !last.is_flagged() && last.next == row.state
                    };
                    let key = self.reading.key(row);
                    let step = latest.get(&key).filter(goes_on).map_or(0, |it| it.1 + 1);
                    latest.insert(key, (*row, step));
                    let time = if shape.has_time {
                        row.time as u64
                    } else {
                        step
                    };
                    let track = row.track().wrapping_mul(0x9e37_79b9_7f4a_7c15);
                    copies.add(track.wrapping_add(time), row);
                }
                (self.advance)(rows.len()) && !copies.often_differ()
            })?;
            copies.check(shape.has_episode && shape.has_time)
        })?
    }
}
