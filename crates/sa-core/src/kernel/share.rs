//! Sharing one short step of a run among the threads of the current rayon pool.
//!
//! A step may last only tens of microseconds, and its caller may be outside the pool. So the calling thread
//! works too, and does not go to sleep while it waits. How the work is cut must never change a result.
//!
//! In the benchmark `certified`, two cores are then 1.2 times as fast as one on 20,000 pairs, and 1.7 times on
//! 400,000, where the passes over the vectors are shared too.

use std::{
    sync::{
        Mutex, PoisonError,
        atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use fearless_simd::Level;
use sa_norms::largest;

use crate::with_simd;

/// About the nanoseconds that each piece adds to a step, for handing it over and fetching its results.
const HANDING_OVER: u64 = 4000;

/// Work of fewer nanoseconds gains less than a tenth from a second thread.
const LEAST_SHARED: u64 = 64_000;

/// A vector is cut only into stretches of at least this length. Shorter ones are quicker to go through than
/// to move to another core's cache.
const LEAST_STRETCH: usize = 1 << 17;

/// Below this length, the vector unit saves less than it takes to start.
const SHORT_VECTOR: usize = 32;

/// How long the caller stays awake for the other threads. Waking it would take about as long.
const PATIENCE: Duration = Duration::from_micros(100);

/// `wanted`, or as many threads as there are. Work for one thread leaves the pool unstarted.
#[inline]
fn threads_for(wanted: usize) -> usize {
    if wanted <= 1 {
        1
    } else {
        wanted.min(rayon::current_num_threads())
    }
}

/// Into how many pieces to cut work that would take one thread about so many nanoseconds.
#[inline]
pub fn piece_count(nanoseconds: u64) -> usize {
    if nanoseconds < LEAST_SHARED {
        return 1;
    }
    // With `n` pieces a step takes about `nanoseconds/n + n·HANDING_OVER`, which is least here.
    threads_for((nanoseconds / HANDING_OVER).isqrt() as usize)
}

/// How many entries of a vector to give to each thread, for a few operations on each. It is at least 1.
#[inline]
pub fn stretch_len(len: usize) -> usize {
    match threads_for(len / LEAST_STRETCH) {
        1 => len.max(1),
        threads => len.div_ceil(threads),
    }
}

/// Does `job` on every piece, at once if there are several, and gives the results to `take` in order.
#[inline]
pub fn each<P: Send, R: Send>(
    pieces: impl ExactSizeIterator<Item = P>,
    job: impl Fn(P) -> R + Sync,
    mut take: impl FnMut(R),
) {
    if pieces.len() <= 1 {
        pieces.map(job).for_each(take);
        return;
    }
    let slots: Vec<_> = pieces
        .map(|piece| Mutex::new((Some(piece), None)))
        .collect();
    each_index(slots.len(), &|index| {
        let mut slot = slots[index].lock().unwrap_or_else(PoisonError::into_inner);
        let (piece, result) = &mut *slot;
        *result = piece.take().map(&job);
    });
    for slot in slots {
        if let Ok((_, Some(result))) = slot.into_inner() {
            take(result);
        }
    }
}

/// Calls `job` once with each index below `count`.
fn each_index(count: usize, job: &(dyn Fn(usize) + Sync)) {
    let taken: Vec<_> = (0..count).map(|_| AtomicBool::new(false)).collect();
    // A thread begins at the same piece in every step, whose data is then still in its cache.
    let work = || {
        let own = rayon::current_thread_index().map_or(0, |index| index + 1);
        for index in (own..own + count).map(|index| index % count) {
            if !taken[index].load(Relaxed) && !taken[index].swap(true, Relaxed) {
                job(index);
            }
        }
    };
    let busy = AtomicUsize::new(0);
    rayon::in_place_scope(|scope| {
        for _ in 1..count {
            scope.spawn(|_| {
                busy.fetch_add(1, Relaxed);
                work();
                busy.fetch_sub(1, Relaxed);
            });
        }
        work();
        let finished = Instant::now();
        while busy.load(Relaxed) > 0 && finished.elapsed() < PATIENCE {
            std::hint::spin_loop();
        }
    });
}

/// Calls `job(first, stretch)` on stretches that make up `vector`, where `first` is the stretch's place.
#[inline]
pub fn each_stretch(vector: &mut [f64], job: impl Fn(usize, &mut [f64]) + Sync) {
    let len = stretch_len(vector.len());
    if len >= vector.len() {
        return job(0, vector);
    }
    let stretches = vector.chunks_mut(len).enumerate();
    each(
        stretches,
        |(index, stretch)| job(index * len, stretch),
        drop,
    );
}

/// Copies one vector to another.
///
/// # Panics
///
/// If their lengths differ.
#[inline]
pub fn copy(to: &mut [f64], from: &[f64]) {
    assert_eq!(to.len(), from.len(), "the vectors differ in length");
    each_stretch(to, |first, to| {
        to.copy_from_slice(&from[first..first + to.len()]);
    });
}

/// The least and the greatest entry, or `(∞, −∞)` if there is none. If any entry is NaN, so is one of them.
#[inline]
pub fn range(vector: &[f64]) -> (f64, f64) {
    let (least, greatest) = if vector.len() < SHORT_VECTOR {
        extreme_ranks(vector)
    } else {
        shared_extreme_ranks(vector)
    };
    let unrank = |rank: i64| f64::from_bits(flip(rank).cast_unsigned());
    (unrank(least), unrank(greatest))
}

/// Maps the bits of a float to its *rank*, an integer in the same order, and back. Integers can be compared in
/// any order, and so by the vector unit.
#[inline(always)]
fn flip(bits: i64) -> i64 {
    bits ^ ((bits >> 63) & i64::MAX)
}

#[inline(always)]
fn extreme_ranks(vector: &[f64]) -> (i64, i64) {
    let rank = |x: f64| flip(x.to_bits().cast_signed());
    let mut least = rank(f64::INFINITY);
    let mut greatest = rank(f64::NEG_INFINITY);
    for &x in vector {
        least = least.min(rank(x));
        greatest = greatest.max(rank(x));
    }
    (least, greatest)
}

fn shared_extreme_ranks(vector: &[f64]) -> (i64, i64) {
    let mut all = extreme_ranks(&[]);
    each(
        vector.chunks(stretch_len(vector.len())),
        |stretch| with_simd!(Level::new(), _ => extreme_ranks(stretch)),
        |(least, greatest)| all = (all.0.min(least), all.1.max(greatest)),
    );
    all
}

/// As [`largest`], and quicker on a long vector.
#[inline]
pub fn largest_in(vector: &[f64]) -> f64 {
    if vector.len() < SHORT_VECTOR {
        return largest(vector.iter().copied());
    }
    let (least, greatest) = range(vector);
    largest([least, greatest])
}

/// The lesser, in one instruction. A NaN in `new` is ignored.
#[inline(always)]
pub(crate) fn lower(old: f64, new: f64) -> f64 {
    if new < old { new } else { old }
}

/// The greater, in the same way.
#[inline(always)]
pub(crate) fn higher(old: f64, new: f64) -> f64 {
    if new > old { new } else { old }
}
