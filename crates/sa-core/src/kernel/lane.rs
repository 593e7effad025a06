//! The operations that an update may use, on a vector of replicates or on a single one.

use std::{
    hint::select_unpredictable,
    ops::{Add, BitAnd, BitOr, Div, Mul, Not, Sub},
};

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
        + Mul<Output = Self::Float>
        + Div<Output = Self::Float>;
    /// 64 bits for each replicate.
    type Word: Word;
    /// A truth value for each replicate.
    type Mask: Copy
        + BitAnd<Output = Self::Mask>
        + BitOr<Output = Self::Mask>
        + Not<Output = Self::Mask>;

    /// The instruction set's token.
    fn simd(self) -> Self::Simd;
    /// `x` for every replicate.
    fn splat(self, x: f64) -> Self::Float;
    /// `x` for every replicate.
    fn splat_word(self, x: u64) -> Self::Word;
    /// `x` in both halves of every word, which a vector can load in one instruction.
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
    /// The products, modulo 2⁶⁴.
    fn wrapping_mul(a: Self::Word, b: Self::Word) -> Self::Word;
    /// The words, by replicate.
    fn words_mut(x: &mut Self::Word) -> &mut [u64];
    /// The square roots.
    fn sqrt(x: Self::Float) -> Self::Float;
    /// `x` for every replicate.
    fn splat_mask(self, x: bool) -> Self::Mask;
    /// Where `a < b`.
    fn less(a: Self::Float, b: Self::Float) -> Self::Mask;
    /// Where `a == b`.
    fn equal(a: Self::Float, b: Self::Float) -> Self::Mask;
    /// Where `a < b`.
    fn less_word(a: Self::Word, b: Self::Word) -> Self::Mask;
    /// Where `a == b`.
    fn equal_word(a: Self::Word, b: Self::Word) -> Self::Mask;
    /// `a` where the mask is true, and `b` elsewhere.
    fn select(mask: Self::Mask, a: Self::Float, b: Self::Float) -> Self::Float;
    /// `a` where the mask is true, and `b` elsewhere.
    fn select_word(mask: Self::Mask, a: Self::Word, b: Self::Word) -> Self::Word;
    /// A bit for each replicate, from the lowest.
    fn bitmask(mask: Self::Mask) -> u64;
    /// The bits of each number.
    fn to_bits(x: Self::Float) -> Self::Word;
    /// The numbers that have these bits.
    fn from_bits(bits: Self::Word) -> Self::Float;
    /// Either operand, if one is NaN.
    fn min(a: Self::Float, b: Self::Float) -> Self::Float;
    /// The absolute values.
    fn abs(x: Self::Float) -> Self::Float;
    /// Either operand, if one is NaN.
    fn max(a: Self::Float, b: Self::Float) -> Self::Float;
    /// The top and the low half of each word, as [`select_above`](Self::select_above) takes them: each at
    /// the top of a word.
    #[inline(always)]
    fn halves(self, word: Self::Word) -> [Self::Word; 2] {
        [word & self.splat_word(u64::MAX << 32), word << 32]
    }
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
    type Mask = S::mask64s;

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
        fn wrapping_mul(a: S::u64s, b: S::u64s) -> S::u64s = a * b;
        fn words_mut(x: &mut S::u64s) -> &mut [u64] = x.as_mut_slice();
        fn sqrt(x: S::f64s) -> S::f64s = x.sqrt();
        fn splat_mask(self, x: bool) -> S::mask64s = S::mask64s::splat(self.0, x);
        fn less(a: S::f64s, b: S::f64s) -> S::mask64s = a.simd_lt(b);
        fn equal(a: S::f64s, b: S::f64s) -> S::mask64s = a.simd_eq(b);
        fn less_word(a: S::u64s, b: S::u64s) -> S::mask64s = a.simd_lt(b);
        fn equal_word(a: S::u64s, b: S::u64s) -> S::mask64s = a.simd_eq(b);
        fn select(mask: S::mask64s, a: S::f64s, b: S::f64s) -> S::f64s = mask.select(a, b);
        fn select_word(mask: S::mask64s, a: S::u64s, b: S::u64s) -> S::u64s = mask.select(a, b);
        fn bitmask(mask: S::mask64s) -> u64 = mask.to_bitmask();
        fn to_bits(x: S::f64s) -> S::u64s = x.to_bits();
        fn from_bits(bits: S::u64s) -> S::f64s = S::f64s::from_bits(bits);
        fn min(a: S::f64s, b: S::f64s) -> S::f64s = a.min(b);
        fn abs(x: S::f64s) -> S::f64s = x.abs();
        fn max(a: S::f64s, b: S::f64s) -> S::f64s = a.max(b);
    }

    #[inline(always)]
    fn select_above(word: S::u64s, cut: S::u64s, above: S::f64s, otherwise: S::f64s) -> S::f64s {
        word.cast_signed()
            .simd_gt(cut.cast_signed())
            .select(above, otherwise)
    }
}

impl<S: Simd> Lane for Scalar<S> {
    const WIDTH: usize = 1;
    type Simd = S;
    type Float = f64;
    type Word = u64;
    type Mask = bool;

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
        fn wrapping_mul(a: u64, b: u64) -> u64 = a.wrapping_mul(b);
        fn words_mut(x: &mut u64) -> &mut [u64] = std::slice::from_mut(x);
        fn sqrt(x: f64) -> f64 = x.sqrt();
        fn splat_mask(self, x: bool) -> bool = x;
        fn less(a: f64, b: f64) -> bool = a < b;
        fn equal(a: f64, b: f64) -> bool = a == b;
        fn less_word(a: u64, b: u64) -> bool = a < b;
        fn equal_word(a: u64, b: u64) -> bool = a == b;
        fn select(mask: bool, a: f64, b: f64) -> f64 = select_unpredictable(mask, a, b);
        fn select_word(mask: bool, a: u64, b: u64) -> u64 = select_unpredictable(mask, a, b);
        fn bitmask(mask: bool) -> u64 = mask.into();
        fn to_bits(x: f64) -> u64 = x.to_bits();
        fn from_bits(bits: u64) -> f64 = f64::from_bits(bits);
        fn min(a: f64, b: f64) -> f64 = if a < b { a } else { b };
        fn abs(x: f64) -> f64 = x.abs();
        fn max(a: f64, b: f64) -> f64 = if a > b { a } else { b };
        fn select_above(word: u64, cut: u64, above: f64, otherwise: f64) -> f64 =
            if word as i64 > cut as i64 { above } else { otherwise };
    }
}
