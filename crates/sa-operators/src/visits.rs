//! Learning rates by visit count.

use sa_core::{CoreError, Requirement::UpToOne, kernel::Lane};

use crate::draw::floats_from;

/// `n^ω`, which divides the `n`-th step of a pair.
#[derive(Clone, Debug)]
pub(crate) struct Divisors {
    power: f64,
    /// From `n = 0` on. A power takes several times as long as the rest of a step.
    first: Vec<f64>,
}

impl Divisors {
    const KEPT: u32 = 1 << 16;

    pub fn new(power: f64) -> Result<Self, CoreError> {
        UpToOne.check("the power of the visit count", power)?;
        let first = (0..Self::KEPT).map(|visits| libm::pow(visits.into(), power));
        Ok(Self {
            power,
            first: first.collect(),
        })
    }

    #[inline]
    pub fn at(&self, visits: u64) -> f64 {
        match self.first.get(visits as usize) {
            Some(&divisor) => divisor,
            None if self.power == 1.0 => visits as f64,
            None => libm::pow(visits as f64, self.power),
        }
    }
}

/// The learning rate of an entry: the stepsize, over any power of the entry's visits.
#[derive(Clone, Debug, Default)]
pub(crate) struct Rates(Option<Divisors>);

impl Rates {
    pub fn new(power: Option<f64>) -> Result<Self, CoreError> {
        power.map(Divisors::new).transpose().map(Self)
    }

    /// The counts of a register of runs for so many entries, or none if they are not needed.
    pub fn counts<L: Lane>(&self, entries: usize) -> Vec<u64> {
        vec![0; self.0.as_ref().map_or(0, |_| entries * L::WIDTH)]
    }

    /// Counts a visit in each lane, and gives its rate.
    #[inline(always)]
    pub fn visit<L: Lane>(
        &self,
        lane: L,
        counts: &mut [u64],
        entries: L::Word,
        stepsize: f64,
    ) -> L::Float {
        let Some(divisors) = &self.0 else {
            return lane.splat(stepsize);
        };
        std::hint::cold_path();
        let divisors = floats_from(
            lane,
            #[inline(always)]
            |i| {
                let count = &mut counts[L::words(&entries)[i] as usize * L::WIDTH + i];
                *count += 1;
                divisors.at(*count)
            },
        );
        lane.splat(stepsize) / divisors
    }
}
