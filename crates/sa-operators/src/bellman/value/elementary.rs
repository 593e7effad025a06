//! `exp` and `ln` on lanes, to a few units in the last place. They have the same bits on every instruction
//! set, which those of a platform or of a vector library do not.

use std::f64::consts::{FRAC_1_SQRT_2, LN_2, LOG2_E};

use sa_core::kernel::Lane;

/// The bits below a double's exponent, and the exponent of 1.
const FRACTION_BITS: u32 = 52;
const BIAS: f64 = 1023.0;

/// Adding this rounds a small number to an integer, which is then in the sum's low bits.
const TO_INTEGER: f64 = (3u64 << 51) as f64;

/// `ln 2` in two parts. The first has so few bits that its multiples are exact.
const LN_2_HIGH: f64 = f64::from_bits(LN_2.to_bits() >> 32 << 32);
const LN_2_LOW: f64 = 4.749_325_039_031_672_6e-7;

/// `2 artanh(s)/s`, as a polynomial in `s²`.
const ARTANH: [f64; 10] = {
    let (mut series, mut power) = ([0.0; 10], 0);
    while power < series.len() {
        series[9 - power] = 2.0 / (2 * power + 1) as f64;
        power += 1;
    }
    series
};

/// A polynomial, with the coefficient of its highest power first.
#[inline(always)]
fn polynomial<L: Lane, const N: usize>(lane: L, x: L::Float, coefficients: [f64; N]) -> L::Float {
    let mut sum = lane.splat(coefficients[0]);
    for &coefficient in &coefficients[1..] {
        sum = sum * x + lane.splat(coefficient);
    }
    sum
}

/// `2ᵏ·eʳ`, with `|r| ≤ ln 2/2` and the Padé approximant of degree 6 for `eʳ`. It is 0 below about −708, and
/// infinite above about 709.
#[inline(always)]
pub(super) fn exp<L: Lane>(lane: L, x: L::Float) -> L::Float {
    let x = L::min(lane.splat(710.0), L::max(lane.splat(-709.0), x));
    let biased = x * lane.splat(LOG2_E) + lane.splat(TO_INTEGER + BIAS);
    let k = biased - lane.splat(TO_INTEGER + BIAS);
    let r = x - k * lane.splat(LN_2_HIGH) - k * lane.splat(LN_2_LOW);
    let even = polynomial(lane, r * r, [1.0, 840.0, 75_600.0, 665_280.0]);
    let odd = r * polynomial(lane, r * r, [42.0, 10_080.0, 332_640.0]);
    (even + odd) / (even - odd) * L::from_bits(L::to_bits(biased) << FRACTION_BITS)
}

/// `k ln 2 + ln m`, with `m` from `1/√2` to `√2`, and the series of `2 artanh((m − 1)/(m + 1))` for `ln m`.
/// It is NaN unless `x` is finite and at least the least normal number.
#[inline(always)]
pub(super) fn ln<L: Lane>(lane: L, x: L::Float) -> L::Float {
    const LEAST: u64 = FRAC_1_SQRT_2.to_bits();
    let bits = L::wrapping_add(L::to_bits(x), lane.splat_word(1f64.to_bits() - LEAST));
    let biased = L::from_bits((bits >> FRACTION_BITS) | lane.splat_word(TO_INTEGER.to_bits()));
    let k = biased - lane.splat(TO_INTEGER + BIAS);
    let fraction = bits & lane.splat_word((1 << FRACTION_BITS) - 1);
    let m = L::from_bits(L::wrapping_add(fraction, lane.splat_word(LEAST)));
    let s = (m - lane.splat(1.0)) / (m + lane.splat(1.0));
    let result = k * lane.splat(LN_2) + s * polynomial(lane, s * s, ARTANH);
    let subnormal = lane.splat_word(f64::MIN_POSITIVE.to_bits() - 1);
    let unless_infinite = result + x * lane.splat(0.0);
    L::select_above(
        L::to_bits(x),
        subnormal,
        unless_infinite,
        lane.splat(f64::NAN),
    )
}

#[cfg(test)]
mod tests {
    use rand::Rng;
    use sa_core::{
        kernel::{Scalar, fearless_simd::Level},
        stream, with_simd,
    };

    fn both(x: f64) -> [f64; 2] {
        with_simd!(Level::new(), it => [super::exp(Scalar(it), x), super::ln(Scalar(it), x)])
    }

    #[test]
    fn they_are_within_the_rounding_that_a_step_is_allowed() {
        let mut rng = stream(0, 0, 0);
        let is_near = |ours: f64, true_one: f64| (ours / true_one - 1.0).abs() < 3.0 * f64::EPSILON;
        for _ in 0..100_000 {
            let x = rng.random_range(-707.0..707.0) * 0.1f64.powi(rng.random_range(0..6));
            let power = libm::exp(x);
            assert!(is_near(both(x)[0], power), "exp {x}");
            assert!(is_near(both(power)[1], libm::log(power)), "ln {power}");
        }
        assert_eq!([both(0.0)[0], both(1.0)[1]], [1.0, 0.0]);
        assert_eq!([both(-1e300)[0], both(1e300)[0]], [0.0, f64::INFINITY]);
        for x in [0.0, -1.0, f64::INFINITY, f64::NAN] {
            assert!(both(x)[1].is_nan());
        }
    }
}
