//! How far a simulator's draws are from those of its model.

/// Bounds on the distance between one simulated step and one step of the model, from any iterate.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct SamplingError {
    /// The total variation.
    pub total_variation: f64,
    /// The Kullback–Leibler divergence of the simulated step from the model's. It may be infinite.
    pub divergence: f64,
}

impl SamplingError {
    /// The error of a simulator of which only the total variation is known.
    pub fn within(total_variation: f64) -> Self {
        Self {
            total_variation,
            divergence: f64::INFINITY,
        }
    }

    /// The most by which an event's probability differs between a simulated run of `steps` steps and a
    /// run of the model. Both distances add up over the steps, and Pinsker's inequality turns the
    /// divergence into a total variation.
    pub fn over(self, steps: u64) -> f64 {
        let steps = steps as f64;
        (steps * self.total_variation).min((steps * self.divergence / 2.0).sqrt())
    }

    /// About the most steps over which that is at most `distance`.
    pub fn steps_within(self, distance: f64) -> u64 {
        let by_pinsker = 2.0 * distance * distance / self.divergence;
        (distance / self.total_variation).max(by_pinsker) as u64
    }
}
