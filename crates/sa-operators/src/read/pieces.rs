//! Reading a table's rows on every core, with the result of reading them in order.

use rayon::prelude::*;

use super::{
    error::{Cause, Failure},
    text::Text,
};

/// A row that is longer than this, and still inside quotes, is taken never to close them.
const MAX_OPEN_BYTES: usize = 1 << 20;

/// Parses a table's chunks, `start` and then those of `text`, in parallel, and merges the results in order.
///
/// `parse` overwrites a `T` with the rows of one chunk, whose lines it counts from 0. `merge` is
/// also given the line on which that chunk starts.
///
/// A chunk ends at a line break, which may be inside quotes. Its last row is then left over, and
/// the next chunk is parsed again with that row in front.
pub(super) fn for_each<T: Default + Send>(
    start: &[u8],
    first_line: usize,
    mut text: Text,
    parse: impl Fn(&[u8], &mut T) -> Result<Extent, Failure> + Sync,
    mut merge: impl FnMut(&T, usize) -> Result<(), Failure> + Send,
) -> Result<(), Failure> {
    let parse = |piece: &mut Piece<T>| match parse(&piece.text, &mut piece.parsed) {
        Ok(extent) => (piece.extent, piece.failure) = (extent, None),
        Err(failure) => piece.failure = Some(failure),
    };
    let (mut open, mut line) = (vec![], first_line);
    let mut merge = |piece: &mut Piece<T>| {
        if !open.is_empty() {
            piece.text.splice(..0, open.drain(..));
            parse(piece);
        }
        if let Some(failure) = piece.failure.take() {
            return Err(failure.moved_down(line));
        }
        merge(&piece.parsed, line)?;
        line += piece.extent.lines;
        open.extend_from_slice(&piece.text[piece.text.len() - piece.extent.open_bytes..]);
        if open.len() > MAX_OPEN_BYTES {
            Err(Failure::on_line(line, Cause::UnclosedQuote))
        } else {
            Ok(())
        }
    };

    // While one batch is parsed, the other is merged and then filled again.
    let mut fresh = vec![Piece { text: start.to_vec(), ..Piece::default() }];
    let mut parsed = vec![];
    while !(fresh.is_empty() && parsed.is_empty()) {
        let recycle = || {
            parsed.iter_mut().try_for_each(&mut merge)?;
            refill(&mut parsed, &mut text)
        };
        rayon::join(recycle, || fresh.par_iter_mut().with_max_len(1).for_each(parse)).0?;
        std::mem::swap(&mut fresh, &mut parsed);
    }
    if open.is_empty() { Ok(()) } else { Err(Failure::on_line(line, Cause::UnclosedQuote)) }
}

/// A chunk and what it holds. Its buffers serve for many chunks in turn.
#[derive(Default)]
struct Piece<T> {
    text: Vec<u8>,
    parsed: T,
    failure: Option<Failure>,
    extent: Extent,
}

/// How much of a chunk its whole rows take.
#[derive(Default)]
pub(super) struct Extent {
    pub lines: usize,
    /// How many bytes are left after them.
    pub open_bytes: usize,
}

fn refill<T: Default>(batch: &mut Vec<Piece<T>>, text: &mut Text) -> Result<(), Failure> {
    batch.resize_with((8 * rayon::current_num_threads()).min(64), Piece::default);
    for index in 0..batch.len() {
        if !text.read_chunk(&mut batch[index].text)? {
            batch.truncate(index);
            break;
        }
    }
    Ok(())
}
