//! A histogram with exact sums, so that merging in any order gives the same bits.

use serde::{Deserialize, Serialize};

/// Mantissa bits that pick a bin: 64 bins to an octave, each at most 1.6% wide.
const BIN_BITS: u32 = 6;
const SHIFT: u32 = 52 - BIN_BITS;
const INFINITE: usize = (f64::INFINITY.to_bits() >> SHIFT) as usize;
const MANTISSA: u64 = (1 << 52) - 1;
const UNIT: f64 = (1u64 << 52) as f64;

/// The values that a non-negative quantity took over the replicates.
///
/// NaN counts as infinity, and values below `2.3e-308` as 0.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "Stored", try_from = "Stored")]
pub struct Distribution {
    zeros: u64,
    infinite: u64,
    /// The bits of the largest value.
    largest: u64,
    first: usize,
    /// From bin `first` on: the count, and the sum of squared mantissas in units of 2⁻⁵².
    bins: Vec<(u64, u128)>,
}

fn lower_edge(bin: usize) -> f64 {
    f64::from_bits((bin as u64) << SHIFT)
}

impl Distribution {
    /// Adds one value.
    #[inline]
    pub fn record(&mut self, value: f64) {
        let bits = value.abs().to_bits().min(f64::INFINITY.to_bits());
        self.largest = self.largest.max(bits);
        match (bits >> SHIFT) as usize {
            INFINITE => self.infinite += 1,
            _ if bits <= MANTISSA => self.zeros += 1,
            bin => {
                let mantissa = f64::from_bits(bits & MANTISSA | 1f64.to_bits());
                self.add(bin, 1, (mantissa * mantissa * UNIT) as i64 as u128);
            }
        }
    }

    #[inline]
    fn add(&mut self, bin: usize, count: u64, squares: u128) {
        if bin.wrapping_sub(self.first) >= self.bins.len() {
            self.reach(bin);
        }
        let slot = &mut self.bins[bin - self.first];
        *slot = (slot.0 + count, slot.1 + squares);
    }

    #[cold]
    fn reach(&mut self, bin: usize) {
        if self.bins.is_empty() {
            self.first = bin;
        }
        self.bins.splice(
            0..0,
            std::iter::repeat_n((0, 0), self.first.saturating_sub(bin)),
        );
        self.first = self.first.min(bin);
        self.bins
            .resize(self.bins.len().max(bin + 1 - self.first), (0, 0));
    }

    fn filled(&self) -> impl Iterator<Item = (usize, u64, u128)> + '_ {
        (self.first..)
            .zip(&self.bins)
            .filter(|(_, slot)| slot.0 > 0)
            .map(|(bin, slot)| (bin, slot.0, slot.1))
    }

    /// Adds the values of another.
    pub fn merge(&mut self, other: &Self) {
        self.zeros += other.zeros;
        self.infinite += other.infinite;
        self.largest = self.largest.max(other.largest);
        for (bin, count, squares) in other.filled() {
            self.add(bin, count, squares);
        }
    }

    /// How many values there are.
    pub fn count(&self) -> u64 {
        self.histogram().map(|(_, count)| count).sum()
    }

    /// The largest value, exactly.
    pub fn largest(&self) -> f64 {
        f64::from_bits(self.largest)
    }

    /// The root mean square, to rounding. NaN if there are no values.
    pub fn root_mean_square(&self) -> f64 {
        if self.infinite > 0 {
            return f64::INFINITY;
        }
        let octave = |bin: usize| lower_edge(bin >> BIN_BITS << BIN_BITS);
        let scale = octave(self.first + self.bins.len().saturating_sub(1));
        let square = |(bin, _, sum): (_, _, u128)| {
            sum as f64 / UNIT * (octave(bin) / scale) * (octave(bin) / scale)
        };
        scale * (self.filled().map(square).fold(0.0, |sum, x| sum + x) / self.count() as f64).sqrt()
    }

    /// The value that a share `level` of the values do not exceed, to within 0.8%.
    pub fn quantile(&self, level: f64) -> f64 {
        let rank = (level * self.count() as f64).ceil().max(1.0);
        let mut seen = 0;
        let found = self.histogram().find(|(_, count)| {
            seen += count;
            seen as f64 >= rank
        });
        match found {
            Some((edge, _)) if edge.is_normal() => {
                f64::from_bits((edge.to_bits() | 1 << (SHIFT - 1)).min(self.largest))
            }
            Some((edge, _)) => edge,
            None => f64::NAN,
        }
    }

    /// The lower edge and the count of each bin that holds a value, in increasing order.
    pub fn histogram(&self) -> impl Iterator<Item = (f64, u64)> + '_ {
        let finite = self.filled().map(|bin| (lower_edge(bin.0), bin.1));
        let ends = [(0.0, self.zeros), (f64::INFINITY, self.infinite)];
        itertools::chain!([ends[0]], finite, [ends[1]]).filter(|(_, count)| *count > 0)
    }
}

/// The saved form. Wide integers are text, which every JSON reader keeps whole.
#[derive(Serialize, Deserialize)]
struct Stored {
    zeros: u64,
    infinite: u64,
    largest: String,
    bins: Vec<(usize, u64, String)>,
}

impl From<Distribution> for Stored {
    fn from(d: Distribution) -> Self {
        let bins = d
            .filled()
            .map(|(bin, count, squares)| (bin, count, format!("{squares:x}")))
            .collect();
        Self {
            zeros: d.zeros,
            infinite: d.infinite,
            largest: format!("{:x}", d.largest),
            bins,
        }
    }
}

impl TryFrom<Stored> for Distribution {
    type Error = &'static str;

    fn try_from(stored: Stored) -> Result<Self, Self::Error> {
        const DAMAGED: &str = "a histogram is damaged";
        let largest = u64::from_str_radix(&stored.largest, 16).map_err(|_| DAMAGED)?;
        let mut d = Self {
            zeros: stored.zeros,
            infinite: stored.infinite,
            largest,
            ..Self::default()
        };
        for (bin, count, squares) in stored.bins {
            if bin >= INFINITE || bin < d.first + d.bins.len() {
                return Err(DAMAGED);
            }
            d.add(
                bin,
                count,
                u128::from_str_radix(&squares, 16).map_err(|_| DAMAGED)?,
            );
        }
        Ok(d)
    }
}
