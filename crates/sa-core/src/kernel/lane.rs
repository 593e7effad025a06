//! The operations that an update may use, on a vector of replicates or on a single one.

use std::ops::{Add, Mul, Sub};

use fearless_simd::prelude::*;

use super::Word;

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
    /// The larger of `|x|` and `top`, which is not negative. Either, if one is NaN.
    #[inline(always)]
    fn max_abs(top: Self::Float, x: Self::Float) -> Self::Float {
        Self::max(top, Self::abs(x))
    }
    /// The top and the low half of each word, as [`select_above`](Self::select_above) takes them: each at
    /// the top of a word.
    #[inline(always)]
    fn halves(self, word: Self::Word) -> [Self::Word; 2] {
        [word & self.splat_word(u64::MAX << 32), word << 32]
    }
    /// `above` where `word > cut` as signed integers, and `otherwise` elsewhere. The word must be from
    /// [`halves`](Self::halves), and the cut from [`splat_halves`](Self::splat_halves).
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

impl<S: Simd> Vector<S> {
    /// SSE2 cannot compare whole words, so it has a draw in both halves of one.
    const COMPARES_HALVES: bool = cfg!(target_arch = "x86_64") && S::f64s::LEN == 2;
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
    }

    #[inline(always)]
    fn halves(self, word: S::u64s) -> [S::u64s; 2] {
        let (top, low) = (word & (u64::MAX << 32), word << 32);
        if Self::COMPARES_HALVES {
            [top | (top >> 32), low | (low >> 32)]
        } else {
            [top, low]
        }
    }

    #[inline(always)]
    fn select_above(word: S::u64s, cut: S::u64s, above: S::f64s, otherwise: S::f64s) -> S::f64s {
        if Self::COMPARES_HALVES {
            let is_above = word.bitcast::<S::i32s>().simd_gt(cut.bitcast::<S::i32s>());
            let chosen: S::i32s = is_above.select(above.bitcast(), otherwise.bitcast());
            return chosen.bitcast();
        }
        word.cast_signed()
            .simd_gt(cut.cast_signed())
            .select(above, otherwise)
    }

    /// AVX-512 has one instruction for it.
    #[cfg(target_arch = "x86_64")]
    #[inline(always)]
    fn max_abs(top: S::f64s, x: S::f64s) -> S::f64s {
        use fearless_simd::f64x8;
        use std::arch::x86_64::{__m512d, _mm512_range_pd};
        fearless_simd::kernel!(
            #[inline(always)]
            fn larger(token: Avx512, a: __m512d, b: __m512d) -> __m512d {
                // The larger magnitude, with its sign cleared.
                _mm512_range_pd::<0b1011>(a, b)
            }
        );
        let simd = x.token();
        let Some(token) = simd.level().as_avx512() else {
            return top.max(x.abs());
        };
        let top = f64x8::from_slice(token, top.as_slice());
        let x = f64x8::from_slice(token, x.as_slice());
        let found: f64x8<_> = larger(token, top.into(), x.into()).simd_into(token);
        S::f64s::from_slice(simd, found.as_slice())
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
