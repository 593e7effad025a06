//! A bound on one coordinate of `ξ` that holds at all steps at once.

/// Half the width, in logarithms, of the band of rates that the bound averages over.
const BAND: f64 = 1.0 / 3.0;
/// With `w = BAND`, rates spread evenly in logarithm over `t·e^(±w)` have the mean `t·sinh(w)/w`.
/// Their mean square is `w·coth(w)` times the squared mean, and the top is `we^w/sinh(w)` times the
/// mean. The last two are rounded up.
const LOG_MEAN_RATE: f64 = 0.018_450_411_276_25;
const SQUARE_RATIO: f64 = 1.036_766;
const TOP_RATIO: f64 = 1.370_099;

/// The mixture of exponential martingales: rates `θe^(−u)`, where `u ≥ 0` has density `c/(u + c)²`.
#[derive(Clone, Copy)]
pub(super) struct Mixture {
    /// `ln(2d/δ) − ln(2wc)`.
    level: f64,
    log_theta: f64,
    c: f64,
    /// The level at `u = 0`, below any that a bound uses.
    least_level: f64,
}

impl Mixture {
    /// For both signs of so many coordinates. The highest rate is a few times the best one for a first
    /// term of this size.
    pub fn new(coordinates: f64, delta: f64, c: f64, first_term: f64) -> Self {
        let level = libm::log(2.0 * coordinates) - libm::log(delta) - libm::log(2.0 * BAND * c);
        let least_level = level + 2.0 * libm::log(c);
        let log_theta = libm::log(8.0 * least_level.sqrt() / first_term);
        Self {
            level,
            log_theta,
            c,
            least_level,
        }
    }

    /// A number that [`bound`](Self::bound) is not below, found without a logarithm.
    pub fn least_bound(&self, variance: f64) -> f64 {
        (2.0 * self.least_level * variance).sqrt()
    }

    /// A bound on each coordinate of `ξ`, given that its cumulant at rate `t` is at most
    /// `t²·variance/(2(1 − t·largest/3))`.
    pub fn bound(
        &self,
        variance: f64,
        largest: f64,
        (least_forgetting, most_forgetting): (f64, f64),
    ) -> f64 {
        if variance == 0.0 || variance == f64::INFINITY {
            return variance;
        }
        let level = |u: f64| self.level + 2.0 * libm::log(u + self.c);
        let spread = SQUARE_RATIO * variance / 2.0;
        let edge = TOP_RATIO * largest / 3.0;
        let mut rate = ((spread / level(most_forgetting + 1.0)).sqrt() + edge).recip();
        // The band must lie among the rates of the mixture.
        let mut u = least_forgetting + self.log_theta - libm::log(rate) + LOG_MEAN_RATE;
        if u < BAND {
            (rate, u) = (rate * libm::exp(u - BAND), BAND);
        }
        let room = 1.0 - rate * edge;
        if room > 0.0 {
            level(u + (most_forgetting - least_forgetting)) / rate + rate * spread / room
        } else {
            f64::INFINITY
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_band_constants_match_their_formulas() {
        assert!((LOG_MEAN_RATE - (BAND.sinh() / BAND).ln()).abs() < 1e-12);
        assert!((0.0..1e-6).contains(&(SQUARE_RATIO - BAND / BAND.tanh())));
        assert!((0.0..1e-6).contains(&(TOP_RATIO - BAND * BAND.exp() / BAND.sinh())));
    }

    /// The bound claims that the mixture has reached `2d/δ`. Integrate it and see.
    #[test]
    fn the_mixture_reaches_its_threshold_at_the_bound() {
        let threshold = 4000f64;
        let c = 80.0;
        let log_theta = 3.0;
        let mixture = Mixture {
            level: threshold.ln() - (2.0 * BAND * c).ln(),
            log_theta,
            c,
            least_level: 0.0,
        };
        for (variance, largest, forgetting) in [
            (1.0, 0.0, 0.0),
            (1e-4, 0.0, 0.0),
            (0.01, 0.2, 30.0),
            (1.0, 0.01, 900.0),
        ] {
            let integral = |xi: f64| -> f64 {
                let term = |u: f64| {
                    let t = (log_theta + forgetting - u).exp();
                    let cumulant = t * t * variance / (2.0 * (1.0 - t * largest / 3.0));
                    if t < 1e6 && t * largest < 3.0 {
                        (t * xi - cumulant).exp() * c / (u + c).powi(2)
                    } else {
                        0.0
                    }
                };
                (0..1_000_000)
                    .map(|i| term((f64::from(i) + 0.5) * 1e-3) * 1e-3)
                    .sum()
            };
            let b = mixture.bound(variance, largest, (forgetting, forgetting));
            assert!(
                integral(b) >= threshold && integral(0.6 * b) < threshold,
                "{variance} {largest}"
            );
        }
    }
}
