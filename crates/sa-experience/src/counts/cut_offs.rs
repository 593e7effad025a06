//! Steps that were cut off before their next state was seen.

use sa_mdp::Step;

use super::Counts;

impl Counts {
    /// How many of the counted steps went to [`Step::UNKNOWN_STATE`].
    pub fn cut_offs(&self) -> u64 {
        let outcomes = self.outcomes.iter();
        let cut_off = outcomes.filter(|outcome| outcome.next == Step::UNKNOWN_STATE);
        cut_off.map(|it| it.rewards.sums.count as u64).sum()
    }

    /// The last step, if it was cut off. It is counted once another follows it, or the order is lost.
    pub fn held_aside(&self) -> Option<Step> {
        self.held
    }

    /// Says that an episode may have ended without a mark, so that a step that was cut off may be an ending.
    /// That is also allowed for if no ending was counted. Otherwise every ending is taken to be marked.
    pub fn allow_unmarked_ends(&mut self) {
        self.has_unmarked_ends |= self.has_cut_offs();
    }

    /// Whether some step that was cut off may have ended its episode unseen.
    pub fn may_hide_ends(&self) -> bool {
        self.has_unmarked_ends || self.has_cut_offs() && !self.has_endings()
    }

    fn has_cut_offs(&self) -> bool {
        self.held.is_some() || self.cut_offs() > 0
    }

    /// Whether a step waits, if it is the last.
    #[inline]
    pub(super) fn holds_aside(&self, step: &Step) -> bool {
        step.next == Some(Step::UNKNOWN_STATE) && self.is_ordered()
    }

    #[inline]
    pub(super) fn count_held(&mut self) {
        if let Some(step) = self.held.take() {
            self.count(step, 1.0);
            self.close_epoch_if_due();
        }
    }
}
