//! Preparing the parts of a table on every core, and using them in order on one.
//!
//! The caller's thread uses every part, so that what it builds stays in one cache. When the next part is
//! not ready, it prepares a later one, so no core is idle whichever stage is the slower.

use std::{
    collections::BTreeMap,
    panic::{self, AssertUnwindSafe},
    sync::{
        Mutex, MutexGuard,
        mpsc::{self, Receiver, Sender},
    },
    thread,
};

use super::Flow;
use crate::Cause;
use crate::error::Failure;

/// So many parts go round for each thread, which bounds the memory.
const PARTS_PER_THREAD: usize = 4;

/// How often the caller looks for work before it sleeps. The usual wait is shorter than waking takes.
const LOOKS: usize = 200;

/// A part and what was made of it, after its place in the table. `None` stands for the end.
type Placed<T, R> = (usize, Result<Option<(T, R)>, Cause>);

/// Hands each part to `consume` in order, until it breaks off.
///
/// `fetch` overwrites a `T` with the next part, or says that there is none, on one thread at a time.
/// `prepare` does what needs no order, and `consume` gets its result.
pub(super) fn in_order<T: Default + Send, R: Send>(
    fetch: impl FnMut(&mut T) -> Result<bool, Cause> + Send,
    prepare: impl Fn(&mut T) -> R + Sync,
    mut consume: impl FnMut(&mut T, R) -> Flow,
) -> Result<(), Failure> {
    let threads = rayon::current_num_threads();
    let (to_reuse, spare) = mpsc::channel();
    let relay = Relay {
        source: Mutex::new(Source {
            fetch,
            spare,
            fetched: 0,
            is_over: false,
        }),
        prepare,
    };
    // Threads of their own: in rayon's, a `consume` that used rayon could steal a helper's loop and wait for itself.
    thread::scope(|scope| {
        // The helpers stop when these are dropped.
        let to_reuse = to_reuse;
        let (to_caller, prepared) = mpsc::channel();
        let mut early = BTreeMap::new();
        for place in 0.. {
            // A helper joins with each part, so a short table starts few.
            if place < threads {
                for _ in 0..PARTS_PER_THREAD {
                    let _ = to_reuse.send(T::default());
                }
            }
            if (1..threads).contains(&place) {
                let (relay, to_caller) = (&relay, to_caller.clone());
                // If a thread is refused, the others do its share.
                let _ = thread::Builder::new().spawn_scoped(scope, move || relay.help(&to_caller));
            }
            while !early.contains_key(&place) {
                early.extend(relay.any_part(&prepared));
            }
            let Some((mut part, made)) = early.remove(&place).transpose()?.flatten() else {
                break;
            };
            if consume(&mut part, made)?.is_break() {
                break;
            }
            let _ = to_reuse.send(part);
        }
        Ok(())
    })
}

struct Source<T, F> {
    fetch: F,
    /// Parts to be written over.
    spare: Receiver<T>,
    fetched: usize,
    is_over: bool,
}

struct Relay<T, F, P> {
    source: Mutex<Source<T, F>>,
    prepare: P,
}

impl<T, R, F: FnMut(&mut T) -> Result<bool, Cause>, P: Fn(&mut T) -> R> Relay<T, F, P> {
    fn make(&self, mut source: MutexGuard<'_, Source<T, F>>, mut part: T) -> Placed<T, R> {
        let place = source.fetched;
        source.fetched += 1;
        let fetched = if source.is_over {
            Ok(false)
        } else {
            (source.fetch)(&mut part)
        };
        source.is_over = !matches!(fetched, Ok(true));
        drop(source);
        let made = |is_part: bool| is_part.then(|| (self.prepare)(&mut part));
        (place, fetched.map(made).map(|made| Some(part).zip(made)))
    }

    /// A helper's work. A panic is passed to the caller, which would otherwise wait for the lost part.
    fn help(&self, to_caller: &Sender<thread::Result<Placed<T, R>>>) {
        while let Ok(source) = self.source.lock()
            && let Ok(part) = source.spare.recv()
        {
            let made = panic::catch_unwind(AssertUnwindSafe(|| self.make(source, part)));
            let goes_on = matches!(made, Ok((_, Ok(Some(_)))));
            if to_caller.send(made).is_err() || !goes_on {
                return;
            }
        }
    }

    /// A part that a helper has prepared, or else one that the caller prepares.
    fn any_part(&self, prepared: &Receiver<thread::Result<Placed<T, R>>>) -> Option<Placed<T, R>> {
        let received = |made: thread::Result<_>| made.unwrap_or_else(|p| panic::resume_unwind(p));
        for _ in 0..LOOKS {
            if let Ok(made) = prepared.try_recv() {
                return Some(received(made));
            }
            if let Ok(source) = self.source.try_lock()
                && let Ok(part) = source.spare.try_recv()
            {
                return Some(self.make(source, part));
            }
            thread::yield_now();
        }
        // A helper has the source or the awaited part, and so will send something.
        prepared.recv().ok().map(received)
    }
}

#[cfg(test)]
mod tests {
    use std::ops::ControlFlow;

    use super::*;

    /// The squares of the numbers below `parts`, up to `wanted` of them.
    fn squares(threads: usize, parts: u64, wanted: usize, fatal: Option<u64>) -> Vec<u64> {
        let mut numbers = 0..parts;
        let mut squares = vec![];
        let fetch = |part: &mut u64| Ok(numbers.next().map(|number| *part = number).is_some());
        let prepare = |part: &mut u64| {
            assert!(Some(*part) != fatal, "a fatal part");
            if part.is_multiple_of(7) {
                thread::yield_now();
            }
            *part *= *part;
        };
        let consume = |part: &mut u64, ()| {
            squares.push(*part);
            Ok(if squares.len() == wanted {
                ControlFlow::Break(())
            } else {
                ControlFlow::Continue(())
            })
        };
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads);
        let ended = pool
            .build()
            .unwrap()
            .install(|| in_order(fetch, prepare, consume));
        assert!(ended.is_ok());
        squares
    }

    #[test]
    fn parts_come_in_order_on_any_number_of_threads() {
        for threads in [1, 2, 3, 9] {
            for (parts, wanted) in [(0, 9), (1, 9), (5, 9), (500, 3), (500, 200), (500, 999)] {
                let expected: Vec<_> = (0..parts).map(|n| n * n).take(wanted).collect();
                assert_eq!(squares(threads, parts, wanted, None), expected);
            }
        }
    }

    #[test]
    #[should_panic(expected = "a fatal part")]
    fn a_panic_reaches_the_caller() {
        squares(4, 500, 999, Some(100));
    }
}
