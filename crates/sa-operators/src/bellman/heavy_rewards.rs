//! Q-learning whose rewards have heavy tails.

use ndarray::{ArrayView1, ArrayViewMut1};
use sa_core::{
    Assumptions, CoreError, Generator, Growth, Noise, Operator, Pareto, Requirement::NonNegative,
    Sampler, SamplingError,
};

use super::QLearning;
use crate::{OperatorError, wrap::same_mean_as};

/// Synchronous Q-learning, where each reward has an independent [`Pareto`] term added.
///
/// The values are those of the model. The iterates have no sure range, and the noise only a `p`-th moment.
#[derive(Clone, Debug)]
pub struct ParetoQLearning {
    plain: QLearning,
    pareto: Pareto,
    size: f64,
}

impl ParetoQLearning {
    /// The added term `X` has `E|X|ᵖ = sizeᵖ`, for the `order` `p`.
    ///
    /// # Errors
    ///
    /// If the order is not above 1 and at most 2, or the size is negative or not finite.
    pub fn new(plain: QLearning, order: f64, size: f64) -> Result<Self, OperatorError> {
        Ok(Self {
            plain,
            pareto: Pareto::new(order)?,
            size: NonNegative.check("the size of the rewards' noise", size)?,
        })
    }
}

impl Sampler for ParetoQLearning {
    fn dim(&self) -> usize {
        self.plain.dim()
    }

    fn sampling_error(&self) -> SamplingError {
        // Each Pareto term is drawn with 53 bits, which cuts off the end of its tail.
        let tails = f64::EPSILON * self.dim() as f64;
        SamplingError::within(self.plain.sampling_error().total_variation + tails)
    }

    fn sample(&self, q: ArrayView1<f64>, rng: &mut Generator, mut out: ArrayViewMut1<f64>) {
        self.plain.sample(q, rng, out.view_mut());
        for entry in &mut out {
            *entry += self.size * self.pareto.draw(rng);
        }
    }
}

impl Operator for ParetoQLearning {
    same_mean_as!(plain);

    fn assumptions(&self, start: ArrayView1<f64>) -> Result<Assumptions, CoreError> {
        let plain = self.plain.assumptions(start)?;
        let needed = "the size of the model's own noise";
        let own = plain.noise.profile.map(|profile| profile.size);
        // Its cap came from the sure range, so only its line is kept. Weights are at least 1, and so only
        // shrink the added term.
        let size = Growth::linear(
            NonNegative.check(needed, own.map_or(f64::NAN, |own| own.at_zero))?
                + self.size * self.pareto.norm_of_vector(&plain.norm),
            own.map_or(0.0, |own| own.slope),
        );
        Ok(Assumptions {
            noise: Noise::with_tail(self.pareto.order(), size),
            sure_range: None,
            ..plain
        })
    }
}
