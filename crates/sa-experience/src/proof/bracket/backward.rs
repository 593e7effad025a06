//! The bracket over a horizon: one pass, from the last step to the first.

use sa_theory::{mean::MeanBatch, sa_core::Cancel};

use super::{OneSide, Side, backup::Backups};
use crate::{ExperienceError, Interval};

impl Side<'_> {
    /// Claim H2. Bounds the copies of each step by those of the next, in a model that was unrolled.
    pub(super) fn pass_backward(&self, cancel: &Cancel) -> Result<OneSide, ExperienceError> {
        let model = self.model;
        let pairs_at_a_step = model.one_step().pairs.len();
        let mut values = vec![0.0; model.end() + 1];
        let mut pairs = vec![
            0.0;
            if self.gives_pairs {
                model.pairs.len()
            } else {
                0
            }
        ];
        let mut untried = f64::NEG_INFINITY;
        let mut side = self.clone();
        let mut batch = MeanBatch::default();
        for step in (0..model.copies()).rev() {
            crate::heed(cancel)?;
            side.move_to(step);
            let later = side.later_among(&values, model.states_at(step + 1));
            let own_pairs = step * pairs_at_a_step..(step + 1) * pairs_at_a_step;
            let mut bounds = Backups::new(own_pairs.clone());
            let is_wanted = |pair| side.gives_pairs || side.can_take(pair);
            side.back_up(later, is_wanted, &mut bounds, &mut batch);
            for pair in own_pairs.filter(|_| side.gives_pairs) {
                pairs[pair] = bounds.of(pair).bound.min(side.range.high);
            }
            untried = untried.max(side.untried_bound(later));
            let bound = |state: usize| {
                let known = side.ceiling[state].min(side.range.high);
                if side.is_blind(state) {
                    return known;
                }
                known.min(side.combine(state, later, &bounds, |_, _| ()).bound)
            };
            let found: Vec<_> = model.states_at(step).map(bound).collect();
            values[model.states_at(step)].copy_from_slice(&found);
        }
        let signed = |bound: f64| self.sign * bound + 0.0;
        Ok(OneSide {
            states: values.into_iter().map(signed).collect(),
            pairs: pairs.into_iter().map(signed).collect(),
            untried: signed(untried),
        })
    }

    /// Takes the ranges that hold at a step: those of its own values, and of what may follow it unseen.
    fn move_to(&mut self, step: usize) {
        let model = self.model;
        let range_at = |step: usize| {
            let returns = model.returns_from(model.states_at(step).start);
            let is_loss = self.reward_sign == 0.0;
            if is_loss {
                Interval::new(0.0, returns.width())
            } else {
                returns * self.sign
            }
        };
        let (own, following) = (range_at(step), range_at(step + 1));
        let may_end = model.one_step().known.can_end || step + 1 == model.copies();
        self.range = own;
        self.unseen = if model.has_seen_all() {
            f64::NEG_INFINITY
        } else {
            following.high
        };
        self.outside = if may_end {
            self.unseen.max(0.0)
        } else {
            self.unseen
        };
    }
}
