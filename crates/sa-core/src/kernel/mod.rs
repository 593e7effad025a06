//! What an operator needs to run on vector lanes. A sampler gives the engine its kernel through
//! [`Sampler::block`](crate::Sampler::block); one without a kernel needs nothing from here.
//!
//! **Unstable:** any release may change this module, and the methods elsewhere that take or give its types.
//!
//! An update is written once, over a [`Lane`] type and a number `N` of them side by side. Every
//! function on the way must be `#[inline(always)]`, so that it is compiled for the instruction set.
//!
//! # How the built-in kernels run
//!
//! - **One replicate to a lane.** A block of up to four vectors of replicates goes through the model together,
//!   so the model is read once for all of them. The instruction set is picked at run time.
//! - **One stream for each replicate and chunk** of about 4,096 pairs, from xoshiro256++. A block has 32 replicates
//!   while its values take half of the core's cache, and 16 beyond. Threads take whole blocks, which are narrowed until
//!   each has one. They share the chunks of a block only if they would otherwise be idle a third of the time.
//! - **A certified run** has one stream, in which each thread jumps ahead to its part of a round.
//! - **Outcomes** are picked by comparing a draw with cumulative thresholds and blending, or from an alias table
//!   when there are many. A pair with one outcome draws nothing. Each tile of 64 pairs is stored in groups of one
//!   length, so that its loops are unrolled and have no branch to mispredict.
//! - **With one pair or state at each step,** every replicate needs its own table entries. So moves are drawn ahead,
//!   and numbers that are needed together are loaded at once for each lane. ε-greedy moves are drawn a step at a time.
//! - **Errors** go to a small buffer, and are compared with each bound's least value on a stretch of steps.
//!   Only an error above that is compared with the bound itself, so the check is exact but nearly free.

mod lane;
pub mod share;

use std::{
    ops::{BitAnd, BitOr, BitXor, Shl, Shr},
    sync::LazyLock,
};

pub use fearless_simd;
use fearless_simd::{Level, prelude::*};
pub use lane::{Lane, Scalar, Vector};
use sa_norms::Norm;

use crate::random::stream_state;
pub use crate::{
    certified::section::{Offsets, TallySection},
    random::Vectors,
};

/// The most lanes in a vector kernel's [`Block`]. The engine follows a wider one more slowly.
pub const WIDEST: usize = 32;

/// The replicates that one [`Block`] is to hold.
#[derive(Clone, Copy, Debug)]
pub struct BlockSpec<'a> {
    /// Where every replicate starts.
    pub start: &'a [f64],
    /// Errors are distances from here.
    pub target: &'a [f64],
    /// The norm of the errors.
    pub norm: &'a Norm,
    /// The run's seed.
    pub seed: u64,
    /// The number of the replicate in the first lane.
    pub first_replicate: u64,
    /// How many replicates are wanted.
    pub count: usize,
    /// The instruction set.
    pub level: Level,
    /// Whether there are idle threads to share the block with.
    pub share: bool,
}

/// How an operator likes its replicates grouped.
#[derive(Clone, Copy, Debug)]
pub struct BlockLayout {
    /// The most replicates in a block.
    pub width: usize,
    /// Fewer replicates than this are quicker one at a time.
    pub least_width: usize,
    /// Whether threads can share one block.
    pub divisible: bool,
}

impl BlockLayout {
    /// Blocks of up to `width` replicates, each for one thread.
    pub fn of_width(width: usize) -> Self {
        Self {
            width,
            least_width: 1,
            divisible: false,
        }
    }
}

/// Replicates that advance together.
pub trait Block {
    /// The lanes in use, which may be more than the replicates asked for.
    fn width(&self) -> usize;
    /// Takes a step for each stepsize. The error of `lane` after step `i` goes to
    /// `errors[i * width + lane]`, and is not finite at the step where the iterate first is not.
    fn advance(&mut self, stepsizes: &[f64], errors: &mut [f64]);
    /// Writes the iterate of `lane` to `out`, which has the dimension's length.
    fn read(&self, lane: usize, out: &mut [f64]);
}

/// The bit operations of xoshiro.
pub trait Word:
    Copy
    + Send
    + Sync
    + BitXor<Output = Self>
    + BitAnd<Output = Self>
    + BitOr<Output = Self>
    + Shl<u32, Output = Self>
    + Shr<u32, Output = Self>
{
}
impl<T> Word for T where
    T: Copy
        + Send
        + Sync
        + BitXor<Output = T>
        + BitAnd<Output = T>
        + BitOr<Output = T>
        + Shl<u32, Output = T>
        + Shr<u32, Output = T>
{
}

/// xoshiro256++, with one stream in each lane of `U`.
#[derive(Debug)]
pub struct Xoshiro<U>([U; 4]);

impl<U: Copy> Copy for Xoshiro<U> {}

// A derived one is not always inlined, and a kernel's streams then leave the registers.
impl<U: Copy> Clone for Xoshiro<U> {
    #[inline(always)]
    fn clone(&self) -> Self {
        *self
    }
}

impl<U: Word> Xoshiro<U> {
    /// The streams of `chunk` for one register of a block's replicates.
    #[inline(always)]
    pub fn new<L: Lane<Word = U>>(lane: L, spec: &BlockSpec, register: usize, chunk: u64) -> Self {
        let first = (spec.first_replicate).wrapping_add((register * L::WIDTH) as u64);
        let stream = |i| (spec.seed, first.wrapping_add(i), chunk);
        let words = seed_lanes::<8>((0..L::WIDTH as u64).map(stream));
        Self(words.map(|word| lane.load_words(&word[..L::WIDTH])))
    }

    /// Streams with this state.
    #[inline(always)]
    pub fn from_state(state: [U; 4]) -> Self {
        Self(state)
    }

    /// The four words of each stream's state.
    #[inline(always)]
    pub fn state(&self) -> [U; 4] {
        self.0
    }

    /// The next word of each stream.
    #[inline(always)]
    pub fn next_word<L: Lane<Word = U>>(&mut self) -> U {
        self.next_with(L::wrapping_add)
    }

    #[inline(always)]
    pub(crate) fn next_with(&mut self, add: impl Fn(U, U) -> U) -> U {
        let [a, b, c, d] = self.0;
        let sum = add(a, d);
        let c = c ^ a;
        let d = d ^ b;
        self.0 = [a ^ d, b ^ c, c ^ (b << 17), (d << 45) | (d >> 19)];
        add((sum << 23) | (sum >> 41), a)
    }
}

impl Xoshiro<u64> {
    /// The next word of a single stream.
    #[inline]
    pub fn next_u64(&mut self) -> u64 {
        self.next_with(u64::wrapping_add)
    }
}

/// The states of up to `N` streams, word by word. Each is given as a seed, a replicate and a chunk.
#[inline]
pub fn seed_lanes<const N: usize>(streams: impl Iterator<Item = (u64, u64, u64)>) -> [[u64; N]; 4] {
    let mut words = [[0; N]; 4];
    for (lane, (seed, replicate, chunk)) in (0..N).zip(streams) {
        let state = stream_state(seed, replicate, chunk);
        for (words, word) in words.iter_mut().zip(state) {
            words[lane] = word;
        }
    }
    words
}

/// An entry that is furthest from the target, and its distance. NaN is furthest. No branch depends on the numbers.
#[inline(always)]
pub fn worst_entry(values: &[f64], target: &[f64]) -> (usize, f64) {
    let errors = values
        .iter()
        .zip(target)
        .map(|(x, y)| (x - y).abs().to_bits() as i64);
    let (mut top, mut found) = (0, 0);
    for bits in errors.clone() {
        top = top.max(bits);
    }
    for (index, bits) in errors.enumerate() {
        found = found.max(if bits == top { index as i64 } else { 0 });
    }
    (found as usize, f64::from_bits(top as u64))
}

/// Runs `work` with the instruction set, as a function that is never merged into its caller.
#[inline(never)]
pub fn apart<S: Simd, R>(simd: S, work: impl FnOnce() -> R) -> R {
    simd.vectorize(work)
}

/// Evaluates `work` with `simd` as the token of the instruction set that kernels use at this level.
///
/// Unlike [`fearless_simd::dispatch`], it compiles no copy of `work` for SSE4.2, which gains little over
/// SSE2.
#[macro_export]
macro_rules! with_simd {
    ($level:expr, $simd:pat => $work:expr) => {{
        let level: $crate::kernel::fearless_simd::Level = $level;
        #[cfg(target_arch = "x86_64")]
        let result = match (level.as_avx512(), level.as_avx2(), level.as_sse2()) {
            (Some(token), ..) => $crate::with_simd!(@token token, $simd => $work),
            (_, Some(token), _) => $crate::with_simd!(@token token, $simd => $work),
            (.., Some(token)) => $crate::with_simd!(@token token, $simd => $work),
            _ => unreachable!("every x86-64 processor has SSE2"),
        };
        #[cfg(not(target_arch = "x86_64"))]
        let result = $crate::kernel::fearless_simd::dispatch!(level, $simd => $work);
        result
    }};
    (@token $token:ident, $simd:pat => $work:expr) => {{
        let $simd = $token;
        $crate::kernel::apart($token, #[inline(always)] || $work)
    }};
}

/// The bytes of the largest cache that a core has to itself, or a usual size if the system does not say.
pub fn cache_bytes() -> usize {
    const USUAL: usize = 1 << 20;
    static BYTES: LazyLock<usize> = LazyLock::new(|| {
        let size = std::fs::read_to_string("/sys/devices/system/cpu/cpu0/cache/index2/size").ok();
        size.and_then(|size| size.trim().strip_suffix('K')?.parse::<usize>().ok())
            .map_or(USUAL, |kibibytes| kibibytes << 10)
    });
    *BYTES
}

/// Asks for `table[index]` to be brought into the cache, where the processor can be asked.
#[inline(always)]
#[allow(unused_variables, reason = "only x86-64 uses them")]
pub fn prefetch<T>(table: &[T], index: usize) {
    #[cfg(target_arch = "x86_64")]
    {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        fearless_simd::kernel!(
            #[inline(always)]
            fn line(token: Sse2, address: usize) {
                _mm_prefetch::<_MM_HINT_T0>(address as *const i8);
            }
        );
        if let Some(token) = Level::baseline().as_sse2() {
            for offset in (0..size_of::<T>()).step_by(64) {
                line(token, table.as_ptr().wrapping_add(index).addr() + offset);
            }
        }
    }
}

/// Makes a block for any lane type.
pub trait BlockMaker<'a> {
    /// A block of `N` registers of replicates.
    fn make<L: Lane, const N: usize>(self, lane: L) -> Box<dyn Block + 'a>;
}

/// The doubles in one vector register.
pub fn vector_width(level: Level) -> usize {
    fn of<S: Simd>(_: S) -> usize {
        S::f64s::LEN
    }
    with_simd!(level, simd => of(simd))
}

/// The instruction set for a block of `count` replicates. A lane that is not wanted costs as much as one that is,
/// so four or fewer do without AVX-512.
#[allow(unused_variables, reason = "only x86-64 uses the count")]
pub fn level_for(level: Level, count: usize) -> Level {
    #[cfg(target_arch = "x86_64")]
    if let Some(narrower) = level.as_avx2().filter(|_| count <= 4) {
        return narrower.level();
    }
    level
}

/// The narrowest block that holds the replicates, of which there are at most four vectors.
pub fn narrowest<'a>(spec: &BlockSpec, maker: impl BlockMaker<'a>) -> Box<dyn Block + 'a> {
    let vectors = spec.count.div_ceil(vector_width(spec.level));
    with_simd!(spec.level, simd => match vectors {
        _ if spec.count == 1 => maker.make::<_, 1>(Scalar(simd)),
        1 => maker.make::<_, 1>(Vector(simd)),
        2 => maker.make::<_, 2>(Vector(simd)),
        _ => maker.make::<_, 4>(Vector(simd)),
    })
}
