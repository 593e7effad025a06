//! The logarithm and the exponential on vectors.
//!
//! They use only sums, products and quotients in a fixed order, so every instruction set gives the same
//! bits. Each is within a few roundings of the truth.

use std::f64::consts::{FRAC_1_SQRT_2, LN_2, LOG2_E};

use sa_core::kernel::fearless_simd::{f64x8, prelude::*};

/// The bits of a double below its exponent.
const FRACTION_BITS: u32 = 52;

/// The exponent field of 1.
const BIAS: u64 = 1023;

/// Added to a small whole number, this leaves it in the last bits.
const WHOLE: f64 = (1u64 << FRACTION_BITS) as f64;

/// `ln 2` in two parts. The first has few digits, so that its multiples are exact.
const LN_2_HEAD: f64 = 2_977_044_471.0 / 4_294_967_296.0;
const LN_2_TAIL: f64 = 1.908_214_929_270_587_7e-10;

/// The exponential of less is as good as 0, and would soon be subnormal.
const LEAST_EXPONENT: f64 = -700.0;

/// The larger number in each lane. It is `old` if `new` is not a number.
#[inline(always)]
pub(super) fn larger<S: Simd>(old: f64x8<S>, new: f64x8<S>) -> f64x8<S> {
    new.simd_gt(old).select(new, old)
}

/// `ln x`, for a normal `x > 0`.
#[inline(always)]
pub(super) fn ln<S: Simd>(x: f64x8<S>) -> f64x8<S> {
    // Write `x` as a power of 2 times a number from √½ to √2.
    let least = FRAC_1_SQRT_2.to_bits();
    let shifted = x.to_bits() + (1f64.to_bits() - least);
    let field = f64x8::from_bits((shifted >> FRACTION_BITS) | WHOLE.to_bits());
    let power = field - (WHOLE + BIAS as f64);
    let rest = f64x8::from_bits((shifted & ((1u64 << FRACTION_BITS) - 1)) + least);

    // `ln rest = 2(s + s³/3 + s⁵/5 + …)`, where `s² < 0.03`.
    let s = (rest - 1.0) / (rest + 1.0);
    let square = s * s;
    let terms = [
        3.0, 5.0, 7.0, 9.0, 11.0, 13.0, 15.0, 17.0, 19.0, 21.0, 23.0, 25.0,
    ];
    let twice = s + s;
    power * LN_2 + (twice + twice * square * series(square, terms))
}

/// `ln(1 + x)`, given `1/(1 + x)`, which restores the digits that the sum loses.
#[inline(always)]
pub(super) fn ln_1p<S: Simd>(x: f64x8<S>, inverse: f64x8<S>) -> f64x8<S> {
    let sum = x + 1.0;
    ln(sum) + (x - (sum - 1.0)) * inverse
}

/// `eˣ − 1`, for `x` up to 700. It is −1 if `x` is not a number.
#[inline(always)]
pub(super) fn exp_m1<S: Simd>(x: f64x8<S>) -> f64x8<S> {
    // Write `x` as a multiple of `ln 2` and a rest below 0.35 in size.
    let x = larger(f64x8::splat(x.simd, LEAST_EXPONENT), x);
    let field = x * LOG2_E + (WHOLE + BIAS as f64);
    let power = field - (WHOLE + BIAS as f64);
    let rest = x - power * LN_2_HEAD - power * LN_2_TAIL;
    let scale = f64x8::from_bits(field.to_bits() << FRACTION_BITS);

    let factorials = [
        2.0,
        6.0,
        24.0,
        120.0,
        720.0,
        5_040.0,
        40_320.0,
        362_880.0,
        3_628_800.0,
        39_916_800.0,
        479_001_600.0,
        6_227_020_800.0,
    ];
    scale * (rest + rest * rest * series(rest, factorials)) + (scale - 1.0)
}

/// `Σ xⁱ/divisors[i]`, in groups that do not wait for each other.
#[inline(always)]
fn series<S: Simd>(x: f64x8<S>, divisors: [f64; 12]) -> f64x8<S> {
    let square = x * x;
    let fourth = square * square;
    let mut groups = [x; 3];
    for (group, [a, b, c, d]) in groups.iter_mut().zip(divisors.as_chunks::<4>().0) {
        *group = (x * b.recip() + a.recip()) + (x * d.recip() + c.recip()) * square;
    }
    groups[0] + groups[1] * fourth + groups[2] * (fourth * fourth)
}

#[cfg(test)]
mod tests {
    use sa_core::kernel::fearless_simd::{Level, dispatch};

    use super::*;

    #[test]
    fn they_are_within_four_roundings_of_libm() {
        for step in -30_000..3_000 {
            let size = libm::pow(1.0021, f64::from(step));
            for x in [size, -size] {
                let (logarithm, exponential) = dispatch!(Level::new(), simd => {
                    let lanes = f64x8::splat(simd, x);
                    (ln_1p(lanes, (lanes + 1.0).recip())[0], exp_m1(lanes)[0])
                });
                let is_near = |found: f64, truth: f64| {
                    (found - truth).abs() <= 4.0 * f64::EPSILON * truth.abs()
                };
                assert!(x <= -1.0 || is_near(logarithm, libm::log1p(x)), "{x}");
                assert!(is_near(exponential, libm::expm1(x)), "{x}");
            }
        }
    }
}
