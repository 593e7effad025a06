//! Reading a table's rows on every core, with the result of reading them in order.

use std::{
    collections::BTreeMap,
    sync::{Mutex, MutexGuard, PoisonError},
};

use rayon::prelude::*;

use crate::{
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
pub(crate) fn for_each<T: Default + Send>(
    start: &[u8],
    first_line: usize,
    text: Text,
    parse: impl Fn(&[u8], &mut T) -> Found + Sync,
    mut merge: impl FnMut(&T, usize) -> Result<(), Failure> + Send,
) -> Result<(), Failure> {
    let parse = |piece: &mut Piece<T>| parse(&piece.text, &mut piece.parsed);
    let (mut open, mut line) = (vec![], first_line);
    let mut merge = |piece: &mut Piece<T>, mut found: Found| {
        if !open.is_empty() {
            piece.text.splice(..0, open.drain(..));
            found = parse(piece);
        }
        let extent = found.map_err(|failure| failure.moved_down(line))?;
        merge(&piece.parsed, line)?;
        line += extent.lines;
        open.extend_from_slice(&piece.text[piece.text.len() - extent.open_bytes..]);
        if open.len() > MAX_OPEN_BYTES {
            Err(Failure::on_line(line, Cause::UnclosedQuote))
        } else {
            Ok(())
        }
    };
    let mut first = Piece {
        text: start.to_vec(),
        ..Piece::default()
    };
    let found = parse(&mut first);
    merge(&mut first, found)?;

    // Each thread reads, parses and mostly merges its own chunk, which so stays in its cache.
    let more = !text.is_finished();
    let reader = Mutex::new((text, 0));
    let merger = Mutex::new(Merger {
        merge,
        next: 0,
        early: BTreeMap::new(),
        spare: vec![],
        failure: None,
    });
    let work = |_| {
        let mut piece = Piece::default();
        loop {
            let (read, index) = {
                let (text, count) = &mut *lock(&reader);
                (
                    text.read_chunk(&mut piece.text),
                    std::mem::replace(count, *count + 1),
                )
            };
            let parsed = match read {
                Ok(false) => return,
                Ok(true) => {
                    let found = parse(&mut piece);
                    Ok((piece, found))
                }
                Err(cause) => Err(cause),
            };
            let Some(spare) = lock(&merger).hand_in(index, parsed) else {
                return;
            };
            piece = spare;
        }
    };
    if more {
        (0..rayon::current_num_threads())
            .into_par_iter()
            .for_each(work);
    }
    let failure = lock(&merger).failure.take();
    drop(merger);
    match failure {
        None if !open.is_empty() => Err(Failure::on_line(line, Cause::UnclosedQuote)),
        failure => failure.map_or(Ok(()), Err),
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    // The usual wait is shorter than the time that a sleeping thread takes to wake.
    for _ in 0..500 {
        if let Ok(guard) = mutex.try_lock() {
            return guard;
        }
        std::thread::yield_now();
    }
    // Rayon passes the panic that poisoned it on to the caller.
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Merges chunks in order, whatever order they come in.
struct Merger<T, M> {
    merge: M,
    next: usize,
    early: BTreeMap<usize, Result<(Piece<T>, Found), Cause>>,
    spare: Vec<Piece<T>>,
    failure: Option<Failure>,
}

impl<T: Default, M: FnMut(&mut Piece<T>, Found) -> Result<(), Failure>> Merger<T, M> {
    /// Returns a piece to fill next, unless the reading has failed. A thread that gets far ahead of a stalled
    /// one also stops, which bounds the memory.
    fn hand_in(
        &mut self,
        index: usize,
        piece: Result<(Piece<T>, Found), Cause>,
    ) -> Option<Piece<T>> {
        let was_read = piece.is_ok();
        self.early.insert(index, piece);
        while self.failure.is_none()
            && let Some(piece) = self.early.remove(&self.next)
        {
            self.next += 1;
            match piece {
                Ok((mut piece, found)) => {
                    self.failure = (self.merge)(&mut piece, found).err();
                    self.spare.push(piece);
                }
                Err(cause) => self.failure = Some(cause.into()),
            }
        }
        let in_step = self.early.len() < 64 + 4 * rayon::current_num_threads();
        (was_read && in_step && self.failure.is_none())
            .then(|| self.spare.pop().unwrap_or_default())
    }
}

/// A chunk and what it holds. Its buffers serve for many chunks in turn.
#[derive(Default)]
struct Piece<T> {
    text: Vec<u8>,
    parsed: T,
}

/// What parsing a chunk found.
type Found = Result<Extent, Failure>;

/// How much of a chunk its whole rows take.
pub(crate) struct Extent {
    pub lines: usize,
    /// How many bytes are left after them.
    pub open_bytes: usize,
}
