//! Counts from outcomes that have already been added up.

use sa_mdp::{Origin, Step};

use crate::{Counts, Drawn, ExperienceError, MOST_STEPS, counts};

impl Drawn {
    /// One of its draws.
    pub(crate) fn step(&self) -> Step {
        Step {
            state: self.state,
            action: self.action,
            reward: self.reward,
            next: self.next,
            origin: Origin::Unknown,
        }
    }
}

impl Counts {
    /// The counts of some outcomes, each with how often it came up, in no known order.
    ///
    /// # Errors
    ///
    /// As [`add`](Self::add), and if they come to more than [`MOST_STEPS`].
    pub fn from_totals(totals: &[Drawn]) -> Result<Self, ExperienceError> {
        let mut counts = Self::unordered();
        for total in totals.iter().filter(|total| total.times > 0) {
            if total.times > MOST_STEPS - counts.steps() {
                return Err(ExperienceError::TooManySteps);
            }
            counts::check(&total.step())?;
            counts.count(total.step(), total.times as f64);
        }
        Ok(counts)
    }
}
