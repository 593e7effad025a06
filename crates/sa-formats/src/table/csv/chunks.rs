//! Reading a table's rows on every core, with the result of reading them in order.

use std::{
    collections::BTreeMap,
    ops::ControlFlow,
    sync::{Mutex, MutexGuard, PoisonError},
    thread,
};

use super::Text;
use crate::{
    error::{Cause, Failure},
    table::Flow,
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
    text: Text<'_>,
    parse: impl Fn(&[u8], &mut T) -> Found + Sync,
    mut merge: impl FnMut(&mut T, usize) -> Flow + Send,
) -> Result<(), Failure> {
    let parse = |chunk: &mut TextChunk<T>| parse(&chunk.text, &mut chunk.parsed);
    let mut open = vec![];
    let mut line = first_line;
    let mut merge = |chunk: &mut TextChunk<T>, mut found: Found| {
        if !open.is_empty() {
            chunk.text.splice(..0, open.drain(..));
            found = parse(chunk);
        }
        let extent = found.map_err(|failure| failure.moved_down(line))?;
        if merge(&mut chunk.parsed, line)?.is_break() {
            return Ok(ControlFlow::Break(()));
        }
        line += extent.lines;
        open.extend_from_slice(&chunk.text[chunk.text.len() - extent.open_bytes..]);
        if open.len() > MAX_OPEN_BYTES {
            Err(Failure::on_line(line, Cause::UnclosedQuote))
        } else {
            Ok(ControlFlow::Continue(()))
        }
    };
    let mut first = TextChunk {
        text: start,
        ..TextChunk::default()
    };
    let found = parse(&mut first);
    if merge(&mut first, found)?.is_break() {
        return Ok(());
    }

    // Each thread reads, parses and mostly merges its own chunk, which so stays in its cache.
    let more = !text.is_finished();
    let reader = Mutex::new((text, 0));
    let merger = Mutex::new(Merger {
        merge,
        next: 0,
        early: BTreeMap::new(),
        spare: vec![],
        stop: None,
    });
    let work = || {
        let mut chunk = TextChunk::default();
        loop {
            let (read, index) = {
                let (text, count) = &mut *lock(&reader);
                (
                    text.read_chunk(&mut chunk.text),
                    std::mem::replace(count, *count + 1),
                )
            };
            let parsed = match read {
                Ok(false) => return,
                Ok(true) => {
                    let found = parse(&mut chunk);
                    Ok((chunk, found))
                }
                Err(cause) => Err(cause),
            };
            let Some(spare) = lock(&merger).hand_in(index, parsed) else {
                return;
            };
            chunk = spare;
        }
    };
    if more {
        // Threads of their own: in rayon's, a `merge` that used rayon could steal `work` and wait for itself.
        thread::scope(|scope| {
            for _ in 1..rayon::current_num_threads() {
                // If a thread is refused, the others do its share.
                let _ = thread::Builder::new().spawn_scoped(scope, work);
            }
            work();
        });
    }
    let stop = lock(&merger).stop.take();
    drop(merger);
    match stop {
        None if !open.is_empty() => Err(Failure::on_line(line, Cause::UnclosedQuote)),
        stop => stop.unwrap_or(Ok(())),
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    // The usual wait is shorter than the time that a sleeping thread takes to wake.
    for _ in 0..500 {
        if let Ok(guard) = mutex.try_lock() {
            return guard;
        }
        thread::yield_now();
    }
    // The scope passes the panic that poisoned it on to the caller.
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Merges chunks in order, whatever order they come in.
struct Merger<T, M> {
    merge: M,
    next: usize,
    early: BTreeMap<usize, Result<(TextChunk<T>, Found), Cause>>,
    spare: Vec<TextChunk<T>>,
    /// Why no more is merged, if so.
    stop: Option<Result<(), Failure>>,
}

impl<T: Default, M: FnMut(&mut TextChunk<T>, Found) -> Flow> Merger<T, M> {
    /// Returns a chunk to fill next, unless the reading has stopped. A thread that gets far ahead of a stalled
    /// one also stops, which bounds the memory.
    fn hand_in(
        &mut self,
        index: usize,
        chunk: Result<(TextChunk<T>, Found), Cause>,
    ) -> Option<TextChunk<T>> {
        let was_read = chunk.is_ok();
        self.early.insert(index, chunk);
        while self.stop.is_none()
            && let Some(chunk) = self.early.remove(&self.next)
        {
            self.next += 1;
            match chunk {
                Ok((mut chunk, found)) => {
                    self.stop = match (self.merge)(&mut chunk, found) {
                        Ok(flow) => flow.break_value().map(Ok),
                        Err(failure) => Some(Err(failure)),
                    };
                    self.spare.push(chunk);
                }
                Err(cause) => self.stop = Some(Err(cause.into())),
            }
        }
        let in_step = self.early.len() < 64 + 4 * rayon::current_num_threads();
        (was_read && in_step && self.stop.is_none()).then(|| self.spare.pop().unwrap_or_default())
    }
}

/// A chunk and what it holds. Its buffers serve for many chunks in turn.
#[derive(Default)]
struct TextChunk<T> {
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
