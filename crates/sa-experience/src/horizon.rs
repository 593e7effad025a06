//! From conclusions about every step of a horizon to those with all its steps to go.

use crate::{Conclusions, Declaration, StateBounds};

impl Conclusions {
    /// Conclusions about a model that was unrolled, as those of its first step and a policy by step.
    pub(crate) fn at_first_step(mut self, declared: &Declaration, horizon: u32) -> Self {
        let states = self.states.len() / horizon as usize;
        let pairs = self.pairs.len() / horizon as usize;
        let by_step = |action: fn(&StateBounds) -> Option<u32>| {
            let steps = self.states.chunks(states);
            steps
                .map(|step| step.iter().map(action).collect())
                .collect()
        };
        (self.schedule, self.counted_schedule) =
            (by_step(|it| it.action), by_step(|it| it.counted_action));
        for (copy, later) in self.states.split_off(states).iter().enumerate() {
            self.states[copy % states].untried_share += later.untried_share;
        }
        for (copy, later) in self.pairs.split_off(pairs).iter().enumerate() {
            self.pairs[copy % pairs].width_share += later.width_share;
        }
        self.returns = declared.returns_within(horizon);
        self.untried = self.untried.intersect(self.returns);
        self
    }
}
