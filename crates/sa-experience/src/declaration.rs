//! What the user vouches for, as no amount of data can show it.

use std::collections::{BTreeMap, BTreeSet};

use sa_mdp::{Criterion, MAX_REWARD, Objective, Step};
use sa_theory::Moment;
use serde::{Deserialize, Serialize};

use crate::{ExperienceError, Interval, proof::clipping::CLIPS};

/// The most states that there are taken to be, unless their number is declared.
pub const DEFAULT_STATES: usize = 1_000_000;

/// The actions that each state has.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ActionSets {
    /// They are not known. "Best" then means the best of those that were tried in each state.
    #[default]
    Tried,
    /// Every state has this many.
    Each(u32),
    /// Each state has these. No action may be taken in a state that has none here.
    ByState(Vec<Vec<u32>>),
}

/// The facts on which every bound rests. They must be known beforehand, and not read off the data.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Declaration {
    /// How rewards add up.
    pub criterion: Criterion,
    /// How many rewards count, from the first, if not all. Values are then those with so many steps to go, and
    /// `returns` must hold from every state with up to so many to go.
    #[serde(default)]
    pub horizon: Option<u32>,
    /// Whether the numbers are rewards or costs. Ranges and results are in the same units.
    pub objective: Objective,
    /// The range of every reward or, with a moment, of every pair's mean reward.
    pub rewards: Interval,
    /// A moment that every pair's rewards have, if they have no range. The errors of such rewards are not
    /// pooled, and ranges by pair are not used.
    pub moment: Option<Moment>,
    /// Narrower ranges for some pairs, by state and then action.
    pub pair_rewards: BTreeMap<u32, BTreeMap<u32, Interval>>,
    /// The range of every return, from any step on and under any policy. It is needed at discount 1 without a
    /// horizon, and otherwise sharpens the bounds.
    pub returns: Option<Interval>,
    /// Whether no episode can end.
    pub never_ends: bool,
    /// The most states that there are besides the end: by default, [`DEFAULT_STATES`].
    pub states: Option<usize>,
    /// The actions of each state.
    pub actions: ActionSets,
    /// By state: which of the actions of [`ActionSets::Each`] it has, if not all. A state's mask must be a
    /// fixed fact, but may be entered once the state is met, as masks do not change any pair's share of `δ`.
    #[serde(default)]
    pub masks: BTreeMap<u32, BTreeSet<u32>>,
    /// Whether masks were given up, as a step took an action that one forbade. The best values are then others
    /// than before, and have a part of `δ` that is set aside for that.
    #[serde(default)]
    pub masks_lapsed: bool,
    /// Whether being cut off has nothing to do with a step's action, reward or next state. A step to
    /// [`Step::UNKNOWN_STATE`] then went on as the others of its pair did, and not to the worst or best state.
    #[serde(default)]
    pub independent_cutoffs: bool,
    /// Whether each step comes with the true probability of its action, so that [weighted
    /// episodes](crate::Episodes::weighted) have a share of `δ`.
    #[serde(default)]
    pub exact_propensities: bool,
}

impl Declaration {
    /// Declares a discount and a range of rewards, and no more.
    ///
    /// # Errors
    ///
    /// If the discount is outside `[0, 1]`.
    pub fn new(discount: f64, rewards: Interval) -> Result<Self, ExperienceError> {
        Ok(Self {
            criterion: Criterion::from_discount(discount)?,
            horizon: None,
            objective: Objective::Rewards,
            rewards,
            moment: None,
            pair_rewards: BTreeMap::new(),
            returns: None,
            never_ends: false,
            states: None,
            actions: ActionSets::Tried,
            masks: BTreeMap::new(),
            masks_lapsed: false,
            independent_cutoffs: false,
            exact_propensities: false,
        })
    }

    /// Declares a discount and a moment of the rewards, and no more.
    ///
    /// # Errors
    ///
    /// If the discount is outside `[0, 1]`, or the moment makes no sense.
    pub fn with_moment(discount: f64, moment: Moment) -> Result<Self, ExperienceError> {
        let means = Interval::around(moment.checked()?.centre, moment.size);
        Ok(Self {
            moment: Some(moment),
            ..Self::new(discount, means)?
        })
    }

    /// The range of returns that the bounds use: what was declared, within what the rewards allow. For the
    /// average reward, it is the range of the gain.
    ///
    /// # Errors
    ///
    /// If a range is malformed, the ranges contradict each other, or discount 1 has no range of returns.
    pub fn return_range(&self) -> Result<Interval, ExperienceError> {
        let returns = self.working_returns()?;
        Ok(if self.criterion == Criterion::Average {
            self.rewards
        } else {
            returns
        })
    }

    /// The range of returns at the discount at which the bounds are worked out.
    pub(crate) fn working_returns(&self) -> Result<Interval, ExperienceError> {
        check_range("rewards", self.rewards)?;
        if let Some(moment) = self.moment {
            moment.checked()?;
        }
        if self.criterion == Criterion::Average && self.returns.is_some() {
            return Err(ExperienceError::ReturnsOfAverage);
        }
        for &range in self.pair_rewards.values().flat_map(BTreeMap::values) {
            check_range("a pair's rewards", range)?;
        }
        if let Some(returns) = self.returns {
            check_range("returns", returns)?;
        }
        if let Some(horizon) = self.horizon {
            return self.returns_up_to(horizon);
        }
        let allowed = match Criterion::from_discount(self.working_discount())? {
            Criterion::Discounted(discount) => {
                let step = self.step_range();
                // The discount that the user wrote has been rounded, and so will the quotients be.
                let rounding = f64::EPSILON * (1.0 + 0.25 / (1.0 - discount));
                let wide = step + Interval::new(-step.low.abs(), step.high.abs()) * rounding;
                Interval::new(wide.low / (1.0 - discount), wide.high / (1.0 - discount))
            }
            _ if self.never_ends => return Err(ExperienceError::EndlessTotal),
            _ => self.returns.ok_or(ExperienceError::NoReturnRange)?,
        };
        let returns = self.returns.unwrap_or(allowed);
        let common = allowed.intersect(returns);
        if common.low > common.high {
            return Err(ExperienceError::ImpossibleReturns { returns });
        }
        Ok(common)
    }

    /// The range of what a step adds, which is 0 once the episode has ended.
    fn step_range(&self) -> Interval {
        if self.can_end() {
            self.rewards.hull(Interval::point(0.0))
        } else {
            self.rewards
        }
    }

    /// The range of the return with so many `steps` to go: what that many rewards allow, within what was declared.
    /// With none to go, it is 0.
    pub fn returns_within(&self, steps: u32) -> Interval {
        if steps == 0 {
            return Interval::point(0.0);
        }
        let (discount, steps) = (self.criterion.discount(), f64::from(steps));
        let allowed = if discount == 1.0 {
            self.step_range() * steps
        } else {
            let sum = -libm::expm1(steps * libm::log(discount)) / (1.0 - discount);
            let total = self.step_range() * sum;
            let rounding = f64::EPSILON * (4.0 + sum);
            total + Interval::new(-total.low.abs(), total.high.abs()) * rounding
        };
        allowed.intersect(self.returns.unwrap_or(Interval::ALL))
    }

    /// The range of the return with from one step to a whole `horizon` to go.
    fn returns_up_to(&self, horizon: u32) -> Result<Interval, ExperienceError> {
        if horizon == 0 || self.criterion == Criterion::Average {
            return Err(ExperienceError::BadHorizon);
        }
        let (last, first) = (self.returns_within(1), self.returns_within(horizon));
        match self.returns {
            Some(returns) if last.width() < 0.0 || first.width() < 0.0 => {
                Err(ExperienceError::ImpossibleWithinHorizon { returns })
            }
            _ => Ok(last.hull(first)),
        }
    }

    /// The range of one pair's rewards.
    #[inline]
    pub fn reward_range(&self, state: u32, action: u32) -> Interval {
        if let Some(moment) = self.moment {
            // A reward this far out has a probability below 10⁻¹⁸.
            return Interval::around(moment.centre, libm::ldexp(moment.size, CLIPS - 2));
        }
        let own = self
            .pair_rewards
            .get(&state)
            .and_then(|actions| actions.get(&action));
        own.map_or(self.rewards, |&own| own.intersect(self.rewards))
    }

    /// Checks what one step can contradict by itself, so that a caller can name its row.
    ///
    /// # Errors
    ///
    /// If its reward is out of range, its action is not declared, or it ends what never ends.
    #[inline]
    pub fn check(&self, step: &Step) -> Result<(), ExperienceError> {
        let &Step {
            state,
            action,
            reward,
            ..
        } = step;
        let range = self.reward_range(state, action);
        if !(range.contains(reward) || is_rounded_end(range, reward)) {
            return Err(ExperienceError::RewardOutOfRange {
                state,
                action,
                reward,
                range,
            });
        }
        if step.next.is_none() && !self.can_end() {
            return Err(ExperienceError::Ended { state, action });
        }
        if !self.allows(state, action) {
            return Err(ExperienceError::UndeclaredAction { state, action });
        }
        Ok(())
    }

    /// Whether these steps surely pass the [`check`](Self::check). It is much quicker, and says no to anything unusual.
    pub fn plainly_allows(&self, steps: &[Step]) -> bool {
        let is_by_pair = matches!(self.actions, ActionSets::ByState(_))
            || !(self.masks.is_empty() && self.pair_rewards.is_empty());
        let (range, can_end) = (self.reward_range(0, 0), self.can_end());
        let is_plain = |step: &Step| range.contains(step.reward) & (can_end | step.next.is_some());
        !is_by_pair && steps.iter().fold(true, |all, step| all & is_plain(step))
    }

    /// Whether a state may have an action.
    #[inline]
    pub fn allows(&self, state: u32, action: u32) -> bool {
        match &self.actions {
            ActionSets::Tried => true,
            ActionSets::Each(_) => self
                .masks
                .get(&state)
                .is_none_or(|mask| mask.contains(&action)),
            ActionSets::ByState(sets) => sets
                .get(state as usize)
                .is_some_and(|set| set.contains(&action)),
        }
    }

    /// The declared actions of a state, in rising order. If only their count is known, they are numbered
    /// from 0.
    pub fn actions_of(&self, state: u32) -> Vec<u32> {
        match &self.actions {
            ActionSets::Tried => Vec::new(),
            ActionSets::Each(count) => (0..*count)
                .filter(|&action| self.allows(state, action))
                .collect(),
            ActionSets::ByState(sets) => {
                let mut actions = sets.get(state as usize).cloned().unwrap_or_default();
                actions.sort_unstable();
                actions.dedup();
                actions
            }
        }
    }

    /// The same under other numbers, of which the states' are below `states`. A `state` may be left without one.
    #[must_use]
    pub fn renumbered(
        mut self,
        states: usize,
        state: impl Fn(u32) -> Option<u32>,
        action: impl Fn(u32) -> u32,
    ) -> Self {
        if let ActionSets::ByState(sets) = &mut self.actions {
            let mut moved = vec![Vec::new(); states];
            for (old, set) in (0..).zip(std::mem::take(sets)) {
                let set = set.into_iter().map(&action).collect();
                match state(old) {
                    Some(state) => moved[state as usize] = set,
                    // The pairs declared set each one's share of δ, which must not depend on the data.
                    None => moved.push(set),
                }
            }
            *sets = moved;
        }
        for (old, mask) in std::mem::take(&mut self.masks) {
            let mask = mask.into_iter().map(&action).collect();
            self.masks.extend(state(old).map(|state| (state, mask)));
        }
        for (old, ranges) in std::mem::take(&mut self.pair_rewards) {
            let ranges = ranges.into_iter().map(|(old, range)| (action(old), range));
            let entry = state(old).map(|state| (state, ranges.collect()));
            self.pair_rewards.extend(entry);
        }
        self
    }

    /// How many actions a state has, if that is declared.
    pub(crate) fn action_count(&self, state: usize) -> Option<usize> {
        match &self.actions {
            ActionSets::Tried => None,
            ActionSets::Each(count) => {
                let mask = self.masks.get(&(state as u32));
                Some(mask.map_or(*count as usize, BTreeSet::len))
            }
            ActionSets::ByState(_) => Some(self.actions_of(state as u32).len()),
        }
    }

    /// The most states in which an action can ever be taken, if that is declared.
    pub(crate) fn acting_states(&self) -> Option<usize> {
        match &self.actions {
            ActionSets::ByState(sets) => Some(sets.iter().filter(|set| !set.is_empty()).count()),
            ActionSets::Tried | ActionSets::Each(_) => self.states,
        }
    }

    /// The most pairs that can ever be tried, if that is declared.
    pub(crate) fn pair_count(&self) -> Option<usize> {
        match &self.actions {
            ActionSets::Tried => None,
            ActionSets::Each(count) => Some(self.states?.saturating_mul(*count as usize)),
            ActionSets::ByState(sets) => Some(sets.iter().map(Vec::len).sum()),
        }
    }
}

/// Whether a reward is an end of its range but for rounding to 32 bits. It then counts as that end.
#[cold]
fn is_rounded_end(range: Interval, reward: f64) -> bool {
    let end = range.nearest(reward);
    range.width() >= 0.0 && (reward - end).abs() <= f64::from(f32::EPSILON) * end.abs()
}

fn check_range(what: &'static str, range: Interval) -> Result<(), ExperienceError> {
    // The square of a narrower width would be rounded to 0.
    let is_wide_enough = range.width() == 0.0 || range.width() >= 1.0 / MAX_REWARD;
    if is_wide_enough && range.magnitude() <= MAX_REWARD {
        Ok(())
    } else {
        Err(ExperienceError::BadRange { what, range })
    }
}
