//! Reading a table's rows on every core, with the result of reading them in order.

use std::ops::ControlFlow;

use crate::{
    error::{Cause, Failure},
    table::{Flow, relay},
    text::Text,
};

/// A row that is longer than this, and still inside quotes, is taken never to close them.
const MAX_OPEN_BYTES: usize = 1 << 20;

/// Parses a table's chunks, `start` and then those of `text`, in parallel, and merges the results in order.
///
/// `parse` overwrites a `T` with the rows of one chunk, whose lines it counts from 0. `merge` is
/// also given the line on which that chunk starts, and may break off.
///
/// A chunk ends at a line break, which may be inside quotes. Its last row is then left over, and
/// the next chunk is parsed again with that row in front.
pub(crate) fn for_each<T: Default + Send>(
    start: Vec<u8>,
    first_line: usize,
    mut text: Text<'_>,
    parse: impl Fn(&[u8], &mut T) -> Result<Extent, Failure> + Sync,
    mut merge: impl FnMut(&mut T, usize) -> Flow,
) -> Result<(), Failure> {
    let mut start = Some(start);
    let fetch = |(chunk, _): &mut (Vec<u8>, T)| match start.take() {
        Some(start) => {
            *chunk = start;
            Ok(true)
        }
        None => text.read_chunk(chunk),
    };
    let prepare = |(chunk, parsed): &mut (Vec<u8>, T)| parse(chunk, parsed);
    let mut open = vec![];
    let mut line = first_line;
    relay::in_order(fetch, prepare, |(chunk, parsed), mut found| {
        if !open.is_empty() {
            chunk.splice(..0, open.drain(..));
            found = parse(chunk, parsed);
        }
        let extent = found.map_err(|failure| failure.moved_down(line))?;
        if merge(parsed, line)?.is_break() {
            return Ok(ControlFlow::Break(()));
        }
        line += extent.lines;
        open.extend_from_slice(&chunk[chunk.len() - extent.open_bytes..]);
        if open.len() > MAX_OPEN_BYTES {
            return Err(Failure::on_line(line, Cause::UnclosedQuote));
        }
        Ok(ControlFlow::Continue(()))
    })?;
    if open.is_empty() {
        Ok(())
    } else {
        Err(Failure::on_line(line, Cause::UnclosedQuote))
    }
}

/// How much of a chunk its whole rows take.
pub(crate) struct Extent {
    pub lines: usize,
    /// How many bytes are left after them.
    pub open_bytes: usize,
}
