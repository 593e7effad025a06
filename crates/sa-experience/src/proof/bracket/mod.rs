//! The bracket: bounds on values from counts alone, whatever their order.

pub(crate) mod backup;
mod backward;
mod cut_offs;
mod solve;
pub(crate) mod sweep;

use sa_theory::sa_core::Cancel;

use super::{counted::Counted, levels::Levels};
use crate::{ExperienceError, Interval, policy::Shares};

/// Whose values are meant.
#[derive(Clone, Copy)]
pub(crate) enum Rule<'a> {
    Best,
    Follow(&'a Shares),
}

/// Intervals for the values and Q-values of a rule.
#[derive(Clone, Debug)]
pub(crate) struct Bracket {
    pub states: Vec<Interval>,
    pub pairs: Vec<Interval>,
    /// For any action that was never tried.
    pub untried: Interval,
}

/// The lower ends of a bracket, or the upper.
pub(crate) struct OneSide {
    pub states: Vec<f64>,
    pub pairs: Vec<f64>,
    pub untried: f64,
}

impl Bracket {
    /// Claim B7 on each side, on the event `levels`.
    pub fn new(
        model: &Counted,
        levels: &Levels,
        rule: Rule,
        guess: &[f64],
        cancel: &Cancel,
    ) -> Result<Self, ExperienceError> {
        Self::from_guesses(model, levels, rule, (guess, guess), cancel)
    }

    /// As [`new`](Self::new), with a guess for each side.
    pub fn from_guesses(
        model: &Counted,
        levels: &Levels,
        rule: Rule,
        (low, high): (&[f64], &[f64]),
        cancel: &Cancel,
    ) -> Result<Self, ExperienceError> {
        let lower = || Side::lower(model, levels, rule).solve(low, cancel);
        let upper = || Side::upper(model, levels, rule).solve(high, cancel);
        let (lower, upper) = crate::both(model.edges.len(), lower, upper);
        Ok(Self::between(lower?, upper?))
    }

    /// Claim B7. For a policy of which only the floor is wanted. It has no Q-values, and its upper ends are those of
    /// the `best` values.
    pub fn under(
        best: &Self,
        model: &Counted,
        levels: &Levels,
        policy: &Shares,
        guess: &[f64],
        cancel: &Cancel,
    ) -> Result<Self, ExperienceError> {
        let side = Side {
            gives_pairs: false,
            ..Side::lower(model, levels, Rule::Follow(policy))
        };
        let lower = side.solve(guess, cancel)?;
        let upper = OneSide {
            states: best.ends().1,
            pairs: Vec::new(),
            untried: best.untried.high,
        };
        Ok(Self::between(lower, upper))
    }

    /// Claim B7. Takes in sharper intervals for some values, and passes them on to all that lead there.
    pub fn narrow(
        &mut self,
        model: &Counted,
        levels: &Levels,
        rule: Rule,
        states: &[Interval],
        cancel: &Cancel,
    ) -> Result<(), ExperienceError> {
        intersect(&mut self.states, states);
        let below = |mut side: Side, known: Vec<f64>| {
            side.ceiling = known.iter().map(|bound| side.sign * bound).collect();
            side.solve(&known, cancel)
        };
        let (low, high) = self.ends();
        let (lower, upper) = crate::both(
            model.edges.len(),
            || below(Side::lower(model, levels, rule), low),
            || below(Side::upper(model, levels, rule), high),
        );
        self.intersect(&Self::between(lower?, upper?));
        Ok(())
    }

    /// Takes in another bracket on the same values.
    pub fn intersect(&mut self, other: &Self) {
        intersect(&mut self.states, &other.states);
        intersect(&mut self.pairs, &other.pairs);
    }

    /// Claims B7 and P16. For a policy that is also paid something from each state's interval of `bonuses`, given
    /// intervals that are `known` to hold its values. The Q-values are without that.
    pub fn of_bonuses(
        model: &Counted,
        levels: &Levels,
        policy: &Shares,
        bonuses: &[Interval],
        known: &[Interval],
        cancel: &Cancel,
    ) -> Result<Self, ExperienceError> {
        let solve = |sign: f64| {
            let most = |ranges: &[Interval]| -> Vec<_> {
                ranges.iter().map(|&it| (it * sign).high).collect()
            };
            let bonus = most(bonuses);
            let side = Side {
                bonus: Some(&bonus),
                ceiling: most(known),
                ..Side::new(model, levels, Rule::Follow(policy), sign)
            };
            side.solve(&vec![0.0; known.len()], cancel)
        };
        let (lower, upper) = crate::both(model.edges.len(), || solve(-1.0), || solve(1.0));
        Ok(Self::between(lower?, upper?))
    }

    /// Claim B2. The same values, with the Q-values of another model's pairs in the same states.
    pub fn on_pairs_of(self, model: &Counted, levels: &Levels) -> Self {
        let (low, high) = self.ends();
        let swept = Self::between(
            Side::lower(model, levels, Rule::Best).sweep_once(&low),
            Side::upper(model, levels, Rule::Best).sweep_once(&high),
        );
        Self {
            states: self.states,
            ..swept
        }
    }

    /// The lower ends of the values, and the upper.
    pub fn ends(&self) -> (Vec<f64>, Vec<f64>) {
        self.states
            .iter()
            .map(|value| (value.low, value.high))
            .unzip()
    }

    fn between(lower: OneSide, upper: OneSide) -> Self {
        let join = |low: Vec<f64>, high: Vec<f64>| {
            low.into_iter()
                .zip(high)
                .map(|(low, high)| Interval::new(low, high))
                .collect()
        };
        Self {
            states: join(lower.states, upper.states),
            pairs: join(lower.pairs, upper.pairs),
            untried: Interval::new(lower.untried, upper.untried),
        }
    }
}

fn intersect(intervals: &mut [Interval], others: &[Interval]) {
    for (interval, &other) in intervals.iter_mut().zip(others) {
        *interval = interval.intersect(other);
    }
}

/// One side of a bracket, turned so that it is an upper bound.
#[derive(Clone)]
pub(crate) struct Side<'a> {
    pub model: &'a Counted,
    levels: &'a Levels,
    pub rule: Rule<'a>,
    /// The rule that says which states keep their ceiling. It differs only within a search.
    blind_rule: Rule<'a>,
    /// −1 for the lower side.
    pub sign: f64,
    /// What rewards are multiplied by: the sign, or 0 where only the bonus counts.
    reward_sign: f64,
    /// By state: what is paid there beside the rewards.
    bonus: Option<&'a [f64]>,
    /// Whether the Q-values are wanted. If not, the result has none.
    gives_pairs: bool,
    /// The range of every value, and the largest value of the end or of a state that was not seen.
    range: Interval,
    outside: f64,
    /// The largest value of a state that was not seen, or −∞ if all were.
    unseen: f64,
    /// By state: a bound that is already known.
    pub ceiling: Vec<f64>,
    /// The most by which rounding moves a target.
    rounding: f64,
    least_margin: f64,
}

impl<'a> Side<'a> {
    pub fn upper(model: &'a Counted, levels: &'a Levels, rule: Rule<'a>) -> Self {
        Self::new(model, levels, rule, 1.0)
    }

    pub fn lower(model: &'a Counted, levels: &'a Levels, rule: Rule<'a>) -> Self {
        Self::new(model, levels, rule, -1.0)
    }

    /// `Λ` of claim B11. For the expected discounted sum of `bonus` under a policy, given a `ceiling` on it by state.
    /// It must be at most the width of the returns everywhere.
    pub fn of_bonus(
        model: &'a Counted,
        levels: &'a Levels,
        policy: &'a Shares,
        bonus: &'a [f64],
        ceiling: Vec<f64>,
    ) -> Self {
        let width = model.known.returns.width();
        let outside = if model.has_seen_all() { 0.0 } else { width };
        Self {
            reward_sign: 0.0,
            bonus: Some(bonus),
            gives_pairs: false,
            range: Interval::new(0.0, width),
            outside,
            unseen: outside,
            ceiling,
            ..Self::upper(model, levels, Rule::Follow(policy))
        }
    }

    fn new(model: &'a Counted, levels: &'a Levels, rule: Rule<'a>, sign: f64) -> Self {
        let known = &model.known;
        let range = known.returns * sign;
        let mut ceiling = vec![range.high; model.end()];
        ceiling.push(0.0);
        let most_actions = model
            .states()
            .map(|state| model.pairs_of(state).len())
            .max();
        let terms = (8 + most_actions.unwrap_or(0)) as f64;
        let size = range.magnitude() + known.rewards.magnitude();
        let rounding = terms * f64::EPSILON * size;
        Self {
            model,
            levels,
            rule,
            blind_rule: rule,
            sign,
            reward_sign: sign,
            bonus: None,
            gives_pairs: true,
            range,
            outside: (known.outside * sign).high,
            unseen: (known.unseen * sign).high,
            ceiling,
            rounding,
            // Summed over a horizon, this is about 10⁻⁹ of the range of returns.
            least_margin: 1e-9 * range.width() * (1.0 - known.discount).max(1e-3) + 8.0 * rounding,
        }
    }

    /// The same side with the actions held still, for a search.
    pub fn following(&self, policy: &'a Shares) -> Self {
        Self {
            rule: Rule::Follow(policy),
            ..self.clone()
        }
    }

    /// Whether a state keeps its ceiling, as nothing is known of what the rule does there.
    #[inline]
    pub fn is_blind(&self, state: usize) -> bool {
        match self.blind_rule {
            Rule::Best => self.model.pairs_of(state).is_empty(),
            Rule::Follow(policy) => policy.is_blind(self.model, state),
        }
    }
}
