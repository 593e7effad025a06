//! Sharing one short step of a run among the threads of the current rayon pool.
//!
//! How the work is cut must never change a result.

use fearless_simd::Level;
use sa_norms::largest;

use crate::with_simd;

/// About the nanoseconds that each piece adds to a step, for handing it over and fetching its results.
const HANDING_OVER: u64 = 4000;

/// Work of fewer nanoseconds gains less than a tenth from a second thread.
const LEAST_SHARED: u64 = 64_000;

/// How many entries of a long vector a thread takes at once. Fewer are quicker to go through than to hand over.
pub const STRETCH: usize = 1 << 16;

/// Below this length, the vector unit saves less than it takes to start.
const SHORT_VECTOR: usize = 32;

/// Into how many pieces to cut work that would take one thread about so many nanoseconds.
#[inline]
pub fn piece_count(nanoseconds: u64) -> usize {
    if nanoseconds < LEAST_SHARED {
        return 1;
    }
    // With `n` pieces a step takes about `nanoseconds/n + n·HANDING_OVER`, which is least here.
    let quickest = (nanoseconds / HANDING_OVER).isqrt() as usize;
    quickest.min(rayon::current_num_threads())
}

/// The least and the greatest entry, or `(∞, −∞)` if there is none. If any entry is NaN, so is one of them.
#[inline]
pub fn range(vector: &[f64]) -> (f64, f64) {
    let (least, greatest) = if vector.len() < SHORT_VECTOR {
        extreme_ranks(vector)
    } else {
        with_simd!(Level::new(), _ => extreme_ranks(vector))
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
