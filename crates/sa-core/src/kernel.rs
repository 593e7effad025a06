//! What an operator needs to run on vector lanes. A sampler gives the engine its kernel through
//! [`Sampler::block`](crate::Sampler::block); one without a kernel needs nothing from here.
//!
//! An update is written once, over a [`Lane`] type and a number `N` of them side by side. Every
//! function on the way must be `#[inline(always)]`, so that it is compiled for the instruction set.

use std::ops::{Add, BitAnd, BitOr, BitXor, Mul, Shl, Shr, Sub};

pub use fearless_simd;
use fearless_simd::{Level, dispatch, prelude::*, u64x4, u64x8};
use sa_norms::Norm;

use crate::random::stream_state;

/// The most lanes that a [`Block`] may have.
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
pub struct Layout {
    /// The most replicates in a block.
    pub width: usize,
    /// Fewer replicates than this are quicker one at a time.
    pub least_width: usize,
    /// Whether threads can share one block.
    pub divisible: bool,
}

impl Layout {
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
    /// Starts again with as many other replicates, in the same memory. Returns whether it can.
    fn restart(&mut self, _first_replicate: u64) -> bool {
        false
    }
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
#[derive(Clone, Copy, Debug)]
pub struct Xoshiro<U>([U; 4]);

impl<U: Word> Xoshiro<U> {
    /// The streams of `chunk` for the replicates from `first` on.
    #[inline(always)]
    pub fn new<L: Lane<Word = U>>(lane: L, seed: u64, first: u64, chunk: u64) -> Self {
        let words =
            seed_lanes::<8>((0..L::WIDTH as u64).map(|i| (seed, first.wrapping_add(i), chunk)));
        Self(words.map(|word| lane.load_words(&word[..L::WIDTH])))
    }

    /// The next word of each stream.
    #[inline(always)]
    pub fn next_word<L: Lane<Word = U>>(&mut self) -> U {
        self.next_with(L::wrapping_add)
    }

    #[inline(always)]
    fn next_with(&mut self, add: impl Fn(U, U) -> U) -> U {
        let [a, b, c, d] = self.0;
        let sum = add(a, d);
        let c = c ^ a;
        let d = d ^ b;
        self.0 = [a ^ d, b ^ c, c ^ (b << 17), (d << 45) | (d >> 19)];
        add((sum << 23) | (sum >> 41), a)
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

/// Defines a fixed number of streams on any instruction set.
macro_rules! fixed_streams {
    ($($vector:ident $count:literal),*) => {$(
        impl<S: Simd> Xoshiro<$vector<S>> {
            /// Streams with these states, word by word.
            #[inline(always)]
            pub fn load(simd: S, [a, b, c, d]: [[u64; $count]; 4]) -> Self {
                Self([a.simd_into(simd), b.simd_into(simd), c.simd_into(simd), d.simd_into(simd)])
            }

            /// Their states, word by word.
            #[inline(always)]
            pub fn store(self) -> [[u64; $count]; 4] {
                let [a, b, c, d] = self.0;
                [a.to_array(), b.to_array(), c.to_array(), d.to_array()]
            }

            /// The next word of each stream.
            #[inline(always)]
            pub fn next_vector(&mut self) -> $vector<S> {
                self.next_with($vector::add)
            }
        }
    )*};
}
fixed_streams!(u64x4 4, u64x8 8);

/// Runs `work` with the instruction set, as a function that is never merged into its caller.
#[inline(never)]
pub fn apart<S: Simd, R>(simd: S, work: impl FnOnce() -> R) -> R {
    simd.vectorize(work)
}

/// Asks for `table[index]` to be brought into the cache, where the processor can be asked.
#[inline(always)]
#[allow(unused_variables, reason = "only x86-64 uses them")]
pub fn prefetch<T>(table: &[T], index: usize) {
    #[cfg(target_arch = "x86_64")]
    {
        use std::arch::x86_64::{_MM_HINT_T1, _mm_prefetch};
        fearless_simd::kernel!(
            #[inline(always)]
            fn line(token: Sse2, address: usize) {
                _mm_prefetch::<_MM_HINT_T1>(address as *const i8);
            }
        );
        if let Some(token) = Level::baseline().as_sse2() {
            for offset in (0..size_of::<T>()).step_by(64) {
                line(token, table.as_ptr().wrapping_add(index).addr() + offset);
            }
        }
    }
}

/// One register of replicates: a vector, or a single number.
pub trait Lane: Copy + Send + Sync + 'static {
    /// The replicates in one register.
    const WIDTH: usize;
    /// The instruction set.
    type Simd: Simd;
    /// A number for each replicate.
    type Float: Copy
        + Send
        + Sync
        + Add<Output = Self::Float>
        + Sub<Output = Self::Float>
        + Mul<Output = Self::Float>;
    /// 64 bits for each replicate.
    type Word: Word;

    /// The instruction set's token.
    fn simd(self) -> Self::Simd;
    /// `x` for every replicate.
    fn splat(self, x: f64) -> Self::Float;
    /// `x` for every replicate.
    fn splat_word(self, x: u64) -> Self::Word;
    /// `x` in both halves of every word.
    fn splat_halves(self, x: i32) -> Self::Word;
    /// One word for each replicate. It panics on too few.
    fn load_words(self, words: &[u64]) -> Self::Word;
    /// The numbers, by replicate.
    fn floats(x: &Self::Float) -> &[f64];
    /// The numbers, by replicate.
    fn floats_mut(x: &mut Self::Float) -> &mut [f64];
    /// The words, by replicate.
    fn words(x: &Self::Word) -> &[u64];
    /// The sums, modulo 2⁶⁴.
    fn wrapping_add(a: Self::Word, b: Self::Word) -> Self::Word;
    /// The absolute values.
    fn abs(x: Self::Float) -> Self::Float;
    /// Either operand, if one is NaN.
    fn max(a: Self::Float, b: Self::Float) -> Self::Float;
    /// `above` where `word > cut` as signed integers, and `otherwise` elsewhere.
    fn select_above(
        word: Self::Word,
        cut: Self::Word,
        above: Self::Float,
        otherwise: Self::Float,
    ) -> Self::Float;
}

/// The instruction set's own vector.
#[derive(Clone, Copy, Debug)]
pub struct Vector<S>(pub S);

/// One replicate, in ordinary registers.
#[derive(Clone, Copy, Debug)]
pub struct Scalar<S>(pub S);

/// Defines inlined methods from their expressions.
macro_rules! inlined {
    ($(fn $name:ident($($arguments:tt)*) -> $result:ty = $body:expr;)*) => {
        $(#[inline(always)] fn $name($($arguments)*) -> $result { $body })*
    };
}

impl<S: Simd> Lane for Vector<S> {
    const WIDTH: usize = S::f64s::LEN;
    type Simd = S;
    type Float = S::f64s;
    type Word = S::u64s;

    inlined! {
        fn simd(self) -> S = self.0;
        fn splat(self, x: f64) -> S::f64s = S::f64s::splat(self.0, x);
        fn splat_word(self, x: u64) -> S::u64s = S::u64s::splat(self.0, x);
        fn splat_halves(self, x: i32) -> S::u64s = S::i32s::splat(self.0, x).bitcast();
        fn load_words(self, words: &[u64]) -> S::u64s = S::u64s::from_slice(self.0, words);
        fn floats(x: &S::f64s) -> &[f64] = x.as_slice();
        fn floats_mut(x: &mut S::f64s) -> &mut [f64] = x.as_mut_slice();
        fn words(x: &S::u64s) -> &[u64] = x.as_slice();
        fn wrapping_add(a: S::u64s, b: S::u64s) -> S::u64s = a + b;
        fn abs(x: S::f64s) -> S::f64s = x.abs();
        fn max(a: S::f64s, b: S::f64s) -> S::f64s = a.max(b);
        fn select_above(word: S::u64s, cut: S::u64s, above: S::f64s, otherwise: S::f64s) -> S::f64s =
            word.cast_signed().simd_gt(cut.cast_signed()).select(above, otherwise);
    }
}

impl<S: Simd> Lane for Scalar<S> {
    const WIDTH: usize = 1;
    type Simd = S;
    type Float = f64;
    type Word = u64;

    inlined! {
        fn simd(self) -> S = self.0;
        fn splat(self, x: f64) -> f64 = x;
        fn splat_word(self, x: u64) -> u64 = x;
        fn splat_halves(self, x: i32) -> u64 = u64::from(x as u32) * (1 << 32 | 1);
        fn load_words(self, words: &[u64]) -> u64 = words[0];
        fn floats(x: &f64) -> &[f64] = std::slice::from_ref(x);
        fn floats_mut(x: &mut f64) -> &mut [f64] = std::slice::from_mut(x);
        fn words(x: &u64) -> &[u64] = std::slice::from_ref(x);
        fn wrapping_add(a: u64, b: u64) -> u64 = a.wrapping_add(b);
        fn abs(x: f64) -> f64 = x.abs();
        fn max(a: f64, b: f64) -> f64 = if a > b { a } else { b };
        fn select_above(word: u64, cut: u64, above: f64, otherwise: f64) -> f64 =
            if word as i64 > cut as i64 { above } else { otherwise };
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
    dispatch!(level, simd => of(simd))
}

/// The narrowest block that holds the replicates, of which there are at most four vectors.
pub fn narrowest<'a>(spec: &BlockSpec, maker: impl BlockMaker<'a>) -> Box<dyn Block + 'a> {
    let vectors = spec.count.div_ceil(vector_width(spec.level));
    dispatch!(spec.level, simd => match vectors {
        _ if spec.count == 1 => maker.make::<_, 1>(Scalar(simd)),
        1 => maker.make::<_, 1>(Vector(simd)),
        2 => maker.make::<_, 2>(Vector(simd)),
        _ => maker.make::<_, 4>(Vector(simd)),
    })
}
