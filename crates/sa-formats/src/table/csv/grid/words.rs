//! Numbers from eight cells at once, whose text is held in words of eight bytes, the first byte lowest.
//!
//! Whatever is not plain is left to the general readers. What is plain gets the value that they would give.

use std::ops::Range;

use fearless_simd::{f64x8, mask64x8, prelude::*, u64x8};

use crate::table::codes::MISSING;

/// How many cells a vector holds.
pub(super) const LANES: usize = 8;

/// A 1 in each byte.
const EACH: u64 = 0x0101_0101_0101_0101;

/// A double holds ten to this power exactly, and to no higher.
const MOST_DECIMALS: u64 = 22;

/// So many digits always fit in 63 bits.
const MOST_DIGITS: u64 = 18;

/// The eight bytes from `start` on, unless the text ends sooner.
#[inline(always)]
pub(super) fn word_at(text: &[u8], start: usize) -> Option<u64> {
    let bytes = text.get(start..start.wrapping_add(8))?;
    Some(u64::from_le_bytes(bytes.try_into().ok()?))
}

/// A cell of one to seven bytes, with their number in the lowest byte.
#[inline(always)]
pub(super) fn short_cell(text: &[u8], cell: &Range<usize>) -> Option<u64> {
    let length = Some(cell.len() as u64).filter(|length| (1..8).contains(length))?;
    Some(word_at(text, cell.start)? << (64 - 8 * length) | length)
}

/// The 24 bytes before `end`, unless there are fewer.
#[inline(always)]
pub(super) fn tail_at(text: &[u8], end: usize) -> Option<[u64; 3]> {
    let bytes: &[u8; 24] = text.get(..end)?.last_chunk()?;
    Some([word_at(bytes, 0)?, word_at(bytes, 8)?, word_at(bytes, 16)?])
}

/// The number that the last `count` bytes of a word spell, and whether they are all digits. A count over 8 is 8.
#[inline(always)]
fn last_digits<S: Simd>(word: u64x8<S>, count: u64x8<S>) -> (u64x8<S>, mask64x8<S>) {
    // A shift by 64 is not defined.
    let half_shift = count.min(8) << 2;
    let earlier = u64x8::splat(word.simd, u64::MAX) >> half_shift >> half_shift;
    let digits = (word ^ (u64::from(b'0') * EACH)) & !earlier;
    let past_nine = (digits | (digits + 0x76 * EACH)) & (0x80 * EACH);
    let twos = (digits * 10 + (digits >> 8)) & 0x00ff_00ff_00ff_00ff;
    let fours = (twos * 100 + (twos >> 16)) & 0x0000_ffff_0000_ffff;
    let eight = (fours * 10_000 + (fours >> 32)) & 0xffff_ffff;
    (eight, past_nine.simd_eq(0))
}

/// The same of the first `count` bytes, up to 8.
#[inline(always)]
fn first_digits<S: Simd>(word: u64x8<S>, count: u64x8<S>) -> (u64x8<S>, mask64x8<S>) {
    last_digits(word << (((!count + 1) << 3) & 63), count)
}

/// The code of a plain id of at most eight digits, or [`MISSING`]. `head` starts with its cell.
#[inline(always)]
pub(super) fn plain_ids<S: Simd>(head: u64x8<S>, length: u64x8<S>) -> u64x8<S> {
    let (id, are_digits) = first_digits(head, length);
    let is_padded = (head & 0xff).simd_eq(u64::from(b'0')) & length.simd_gt(1);
    let is_plain = are_digits & !is_padded & (length - 1).simd_lt(8);
    is_plain.select(id, u64x8::splat(head.simd, MISSING.into()))
}

/// Plain decimals such as `-12.5` or `3`, in their parts.
#[derive(Clone, Copy)]
pub(super) struct Decimals<S: Simd> {
    /// 1 or −1, or NaN if the cell is not plain.
    sign: f64x8<S>,
    /// The digits before the mark, and the others.
    whole: u64x8<S>,
    rest: u64x8<S>,
    /// How many come after the mark.
    places: u64x8<S>,
}

impl<S: Simd> Decimals<S> {
    /// The nearest doubles, or NaN.
    #[inline(always)]
    pub fn values(self) -> f64x8<S> {
        let power = power_of_ten(self.places);
        let whole = self.whole * power.simd.cvt_u64_f64x8(power.min(1e18));
        self.sign * quotient(whole + self.rest, power)
    }
}

/// `head` starts with its cell, and `tail` ends with it.
#[inline(always)]
pub(super) fn decimals<S: Simd>(
    head: u64x8<S>,
    tail: [u64x8<S>; 3],
    length: u64x8<S>,
    mark: u8,
) -> Decimals<S> {
    let simd = head.simd;
    let zero = u64x8::splat(simd, 0);
    let is_negative = (head & 0xff).simd_eq(u64::from(b'-'));
    let head = is_negative.select(head >> 8, head);
    let length = is_negative.select(length.max(1) - 1, length);

    // The lowest bit that is set here is in the first mark.
    let others = head ^ (u64::from(mark) * EACH);
    let marks = (others - EACH) & !others & (0x80 * EACH);
    let place = ((marks - 1) & !marks).count_ones() >> 3;
    let has_mark = place.simd_lt(length.min(8));
    // Without a mark, all the digits are read from the tail.
    let before = has_mark.select(place, zero);
    let after = has_mark.select(length - place - 1, length);

    let (whole, whole_is_plain) = first_digits(head, before);
    let (high, high_is_plain) = last_digits(tail[0], after.max(16) - 16);
    let (middle, middle_is_plain) = last_digits(tail[1], after.max(8) - 8);
    let (low, low_is_plain) = last_digits(tail[2], after);
    let is_plain = whole_is_plain & high_is_plain & middle_is_plain & low_is_plain;
    let fits = (before + after).simd_le(MOST_DIGITS) | (whole.simd_eq(0) & high.simd_lt(100));

    let one = f64x8::splat(simd, 1.0);
    let is_plain = is_plain & fits & (after - 1).simd_lt(MOST_DECIMALS);
    Decimals {
        sign: is_plain.select(is_negative.select(-one, one), one * f64::NAN),
        whole,
        rest: (high * 100_000_000 + middle) * 100_000_000 + low,
        places: has_mark.select(after, zero),
    }
}

/// Exact, up to [`MOST_DECIMALS`].
#[inline(always)]
fn power_of_ten<S: Simd>(exponent: u64x8<S>) -> f64x8<S> {
    let mut power = f64x8::splat(exponent.simd, 1.0);
    for (bit, factor) in [(1, 1e1), (2, 1e2), (4, 1e4), (8, 1e8), (16, 1e16)] {
        power = (exponent & bit).simd_eq(0).select(power, power * factor);
    }
    power
}

/// The nearest double to a quotient, or NaN if it is all but half way between two. `digits` is below 2⁶³.
#[inline(always)]
fn quotient<S: Simd>(digits: u64x8<S>, power: f64x8<S>) -> f64x8<S> {
    /// Far more than the share by which the correction's two roundings can have moved it.
    const DOUBT: f64 = 1.0 / (1_u64 << 40) as f64;
    let simd = digits.simd;
    // Both parts are exact, and so is what their sum loses.
    let high = simd.cvt_f64_u64x8(digits & !0x7ff);
    let low = simd.cvt_f64_u64x8(digits & 0x7ff);
    let sum = high + low;
    let lost = low - (sum - high);
    // The remainder of a rounded quotient is a double, which a fused product finds.
    let rough = sum / power;
    let correction = ((-rough).mul_add_precise(power, sum) + lost) / power;
    // Rounding keeps order, so the true quotient rounds to something between these.
    let one = rough + correction * (1.0 - DOUBT);
    let other = rough + correction * (1.0 + DOUBT);
    one.simd_eq(other).select(one, f64x8::splat(simd, f64::NAN))
}

#[cfg(test)]
mod tests {
    use fearless_simd::{Level, dispatch};
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    /// The value of a cell that has digits and marks on both sides. It is the same on any instruction set.
    fn read(cell: &str) -> f64 {
        let text = format!("1234567.1234567.1234567,{cell},.7654321");
        let head = word_at(text.as_bytes(), 24).unwrap();
        let tail = tail_at(text.as_bytes(), 24 + cell.len()).unwrap();
        let [best, least] = [Level::new(), Level::baseline()].map(|level| {
            dispatch!(level, simd => {
                let all = |word| u64x8::splat(simd, word);
                decimals(all(head), tail.map(all), all(cell.len() as u64), b'.').values()[0]
            })
        });
        assert!(best.to_bits() == least.to_bits() || best.is_nan() && least.is_nan());
        best
    }

    #[test]
    fn a_tie_and_anything_unusual_are_left_to_the_general_reader() {
        let ties = ["9007199254740993", "18014398509481986"];
        let long = [
            "18446744073709551617",
            "9.999999999999999999",
            "0.00000000000000000000001",
        ];
        let others = [
            "", "-", ".", "5.", "--1", "1-", "1e5", "1.2.3", " 1", "nan", "1:0",
        ];
        for cell in ties.iter().chain(&long).chain(&others) {
            assert!(read(cell).is_nan(), "{cell}");
        }
        assert_eq!(read("-0.0").to_bits(), (-0.0_f64).to_bits());
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 20_000,
            rng_seed: RngSeed::Fixed(0),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn doubles_as_programs_write_them_come_back(size in 0.1..1.0, power in -4..6, sign in "-?") {
            let cell = format!("{sign}{:?}", size * 10_f64.powi(power + 1));
            prop_assert_eq!(Ok(read(&cell)), cell.parse());
        }

        #[test]
        fn any_value_is_that_of_the_standard_library(
            cell in "-?[0-9]{0,9}\\.?0{0,6}[0-9]{0,20}|[-0-9./:é]{0,12}",
        ) {
            let value = read(&cell);
            prop_assert!(value.is_nan() || cell.parse().map(f64::to_bits) == Ok(value.to_bits()));
        }

        /// Eighteen digits come within a twentieth of a double's spacing of the point half way to the next.
        #[test]
        fn a_decimal_next_to_a_tie_goes_the_right_way(steps in 0..1_u128 << 52, above in 0..2_u128) {
            let half_way = (1 << 53) + 2 * steps + 1;
            let digits = ((half_way * 10_u128.pow(17)) >> 53) + above;
            let cell = format!("1.{}", &digits.to_string()[1..]);
            let nearest = 1.0 + (steps + above) as f64 * f64::EPSILON;
            prop_assert_eq!(read(&cell), nearest);
        }
    }
}
