//! From a bound on each iterate to one on their mean.

use super::Envelope;

impl<G> Envelope<G> {
    /// The envelope of the Polyak–Ruppert average: beyond step `after`, if there is one, of the mean of the
    /// iterates since then. A norm is convex, so that is at most the mean of the bounds, in whichever sense they hold.
    #[must_use]
    pub fn averaged_after(self, after: Option<u64>) -> Self {
        /// A stair adds at most one part in this many to the iterates of the mean.
        const PARTS: u64 = 128;
        let Some(after) = after else {
            return self;
        };
        let (mut stairs, mut step, mut sum) = (Vec::new(), after, 0.0);
        for &(end, bound) in &self.stairs {
            if stairs.last().is_none_or(|&(last, _)| last < after) {
                stairs.push((end.min(after), bound));
            }
            while step < end {
                let before = (step - after) as f64;
                let steps = ((step - after) / PARTS).clamp(1, end - step);
                let with = |steps: f64| (sum + steps * bound) / (before + steps);
                // The mean moves one way over a stair. The factor covers the rounding of the sum.
                let most = with(1.0).max(with(steps as f64)) * (1.0 + 1e-10);
                (step, sum) = (step + steps, sum + steps as f64 * bound);
                stairs.push((step, most));
            }
        }
        Self {
            stairs,
            splits: Vec::new(),
            ..self
        }
    }

    /// The first step at which it is within `epsilon`, if it is by the last.
    pub fn first_within(&self, epsilon: f64) -> Option<u64> {
        let stair = self.stairs.iter().position(|stair| stair.1 <= epsilon)?;
        Some(
            stair
                .checked_sub(1)
                .map_or(0, |before| self.stairs[before].0 + 1),
        )
    }
}
