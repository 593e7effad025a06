//! The moment that a residual certificate takes in place of a range of rewards.

use sa_core::{Pareto, Requirement::NonNegative, norms::largest};
use sa_mdp::Mdp;
use sa_report::in_full;
use sa_theory::Moment;

use crate::{AnswerError, OptionKey, RewardNoise, short_up};

const REWARD_MOMENT: OptionKey = OptionKey("reward-moment");

/// A declared size may fall short of the computed one by this share, which is rounding.
const ROUNDING: f64 = 1e-13;

/// A model's rewards, with any noise on them, and a moment that they surely have.
#[derive(Clone, Copy, Debug)]
pub(super) struct HeavyRewards {
    pub moment: Moment,
    /// The noise, and its size.
    pub noise: Option<(Pareto, f64)>,
}

impl HeavyRewards {
    /// A declared moment is checked against the model. Otherwise noise gets one of its own order, about the
    /// middle of the model's rewards.
    pub fn new(
        mdp: &Mdp,
        noise: Option<RewardNoise>,
        declared: Option<Moment>,
    ) -> Result<Option<Self>, AnswerError> {
        let pareto = match noise {
            Some(RewardNoise { order, size }) => Some((
                Pareto::new(order)?,
                NonNegative.check("the size of the rewards' noise", size)?,
            )),
            None => None,
        };
        let noise_size = noise.map_or(0.0, |noise| noise.size);
        let moment = match (declared, noise) {
            (None, None) => return Ok(None),
            (None, Some(RewardNoise { order, .. })) => {
                let (low, high) = sa_core::kernel::share::range(mdp.rewards());
                let centre = low.midpoint(high);
                let size = sure_size(mdp, noise_size, order, centre).max(f64::MIN_POSITIVE);
                Moment {
                    order,
                    size,
                    centre,
                }
            }
            (Some(moment), _) => check(mdp, noise, moment.checked()?)?,
        };
        Ok(Some(Self {
            moment,
            noise: pareto,
        }))
    }

    /// The moment, as a fact about `numbers`.
    pub fn in_words(&self, numbers: &str) -> String {
        let order = in_full(self.moment.order);
        let size = short_up(self.moment.size);
        let centre = in_full(self.moment.centre);
        format!(
            "{numbers} r of any size, with E|r − {centre}|^{order} at most {size}^{order} for every pair"
        )
    }
}

/// Returns the moment if the rewards surely have it.
fn check(mdp: &Mdp, noise: Option<RewardNoise>, moment: Moment) -> Result<Moment, AnswerError> {
    let refuse = |message| Err(AnswerError::Settings { message });
    if let Some(noise) = noise.filter(|noise| noise.order < moment.order) {
        return refuse(format!(
            "the noise in the rewards has a known moment only up to the order {}: give \
             {REWARD_MOMENT} no higher an order",
            in_full(noise.order)
        ));
    }
    let noise_size = noise.map_or(0.0, |noise| noise.size);
    let size = sure_size(mdp, noise_size, moment.order, moment.centre);
    if moment.size < size * (1.0 - ROUNDING) {
        return refuse(format!(
            "the model does not bear out so small a moment: at that order and centre, give \
             {REWARD_MOMENT} a size of at least {}",
            short_up(size)
        ));
    }
    Ok(Moment {
        size: moment.size.max(size),
        ..moment
    })
}

/// A `σ` with `E|r + X − centre|ᵖ ≤ σᵖ` for every pair. Without noise, or at `p = 2`, it is the least.
///
/// The noise `X` is symmetric and independent of `r`, and its own order is from `p` to 2. So
/// `E|a + X|ᵖ ≤ |a|ᵖ + E|X|ᵖ` by Clarkson's inequality, and `E|X|ᵖ ≤ noise_sizeᵖ` by Lyapunov's.
fn sure_size(mdp: &Mdp, noise_size: f64, order: f64, centre: f64) -> f64 {
    let of_pair = |pair: usize| {
        let outcomes = mdp.outcomes(pair);
        // In this unit no power overflows.
        let unit = largest(outcomes.clone().map(|o| o.reward - centre)).max(noise_size);
        if unit == 0.0 || unit == f64::INFINITY {
            return unit;
        }
        let power = |distance: f64| libm::pow(distance.abs() / unit, order);
        let own: f64 = outcomes
            .map(|o| o.probability * power(o.reward - centre))
            .sum();
        unit * libm::pow(own + power(noise_size), order.recip())
    };
    largest((0..mdp.pair_count()).map(of_pair))
}
