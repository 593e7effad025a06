//! A model as the solver sees it: one mean reward a pair, always maximised.

use std::{borrow::Cow, ops::Range};

use super::{
    afterstates::Afterstates,
    blocks::{Row, fold_row, larger, map_blocks, pair_blocks},
};
pub(super) use crate::graph::NONE;
use crate::{Criterion, Mdp, graph::Predecessors, memory::zeros};

/// The transitions of an [`Mdp`] or of a model derived from one, with rewards and a discount.
///
/// A vector of values has one more entry than there are states: a 0 for the end. No outcome enters
/// a state without pairs.
pub(super) struct Decisions<'a> {
    pub first_pair: Cow<'a, [u32]>,
    first_outcome: Cow<'a, [u32]>,
    next: Cow<'a, [u32]>,
    probability: Cow<'a, [f64]>,
    /// The mean reward, by pair.
    pub reward: Vec<f64>,
    /// The mean magnitude of the reward, by pair, which scales the rounding in `reward`.
    reward_size: Vec<f64>,
    /// The furthest that a computed sum of probabilities lies from 1.
    sum_defect: f64,
    pub criterion: Criterion,
    /// If they are given, passes over the model and its chains read each distinct row once.
    pub afterstates: Option<&'a Afterstates>,
}

/// The mean of `V(s') − here` over a row.
#[derive(Clone, Copy)]
pub(super) struct Rise {
    pub mean: f64,
    /// The same sum of the magnitudes of its terms.
    pub spread: f64,
    pub terms: usize,
}

/// `r + γ Σ p V(s') − V(s)` for one pair.
#[derive(Clone, Copy, Default)]
pub(super) struct Advantage {
    pub value: f64,
    /// The exact advantage is at most this far from `value`.
    pub slack: f64,
}

/// `r + γ Σ p V(s')` for one pair.
#[derive(Clone, Copy)]
pub(super) struct Backup {
    pub value: f64,
    /// The same sum of the magnitudes of its terms.
    pub size: f64,
    /// The exact sum is at most this far from `value`.
    pub slack: f64,
}

impl<'a> Decisions<'a> {
    pub fn new(mdp: &'a Mdp, criterion: Criterion) -> Self {
        let sign = mdp.objective().sign();
        let mut reward = zeros(mdp.pair_count());
        let mut reward_size = zeros(mdp.pair_count());
        let blocks = pair_blocks(&mdp.first_pair, &mut reward)
            .zip(pair_blocks(&mdp.first_pair, &mut reward_size));
        let defects = map_blocks(mdp.outcome_count(), blocks, |first, (means, sizes)| {
            let mut defect = 0.0;
            for (pair, (mean, size)) in (mdp.pairs(first).start..).zip(means.iter_mut().zip(sizes))
            {
                let (total, magnitude, sum) =
                    mdp.outcomes(pair).fold((0.0, 0.0, 0.0), |sums, o| {
                        let term = o.probability * o.reward;
                        (sums.0 + term, sums.1 + term.abs(), sums.2 + o.probability)
                    });
                (*mean, *size) = (sign * total, magnitude);
                defect = larger(defect, f64::abs(sum - 1.0));
            }
            defect
        });
        Self {
            first_pair: Cow::Borrowed(&mdp.first_pair),
            first_outcome: Cow::Borrowed(&mdp.first_outcome),
            next: Cow::Borrowed(&mdp.next),
            probability: Cow::Borrowed(&mdp.probability),
            reward,
            reward_size,
            sum_defect: defects.into_iter().fold(0.0, larger),
            criterion,
            afterstates: None,
        }
    }

    /// The same transitions with other rewards, by pair.
    pub fn with_rewards(&self, reward: Vec<f64>) -> Decisions<'_> {
        Decisions {
            first_pair: Cow::Borrowed(&self.first_pair),
            first_outcome: Cow::Borrowed(&self.first_outcome),
            next: Cow::Borrowed(&self.next),
            probability: Cow::Borrowed(&self.probability),
            reward_size: reward.iter().map(|reward| reward.abs()).collect(),
            reward,
            ..*self
        }
    }

    /// The same model at a discount below 1.
    pub fn discounted_by(&self, discount: f64) -> Decisions<'_> {
        Decisions {
            criterion: Criterion::Discounted(discount),
            ..self.with_rewards(self.reward.clone())
        }
    }

    /// The model made of `pairs`, each given as its new state and its old index, sorted by state.
    ///
    /// An index of [`NONE`] stands for a pair that ends at once with no reward. `rename` maps old
    /// states to new ones. Entering a state that is left without pairs is the end.
    pub fn rearranged(
        &self,
        pairs: &[(u32, u32)],
        rename: impl Fn(usize) -> u32,
    ) -> Decisions<'static> {
        let end = self.end();
        let mut first_pair = vec![0; end + 1];
        for &(state, _) in pairs {
            first_pair[state as usize + 1] += 1;
        }
        let mut target: Vec<_> = self.states().map(rename).collect();
        for state in target
            .iter_mut()
            .filter(|state| first_pair[**state as usize + 1] == 0)
        {
            *state = end as u32;
        }
        target.push(end as u32);
        for state in self.states() {
            first_pair[state + 1] += first_pair[state];
        }
        let mut first_outcome = vec![0];
        let mut next = Vec::new();
        let mut probability = Vec::new();
        let stop = [end as u32];
        for &(_, pair) in pairs {
            let row = if pair == NONE {
                (&stop[..], &[1.0][..])
            } else {
                self.row(pair as usize)
            };
            next.extend(row.0.iter().map(|&state| target[state as usize]));
            probability.extend_from_slice(row.1);
            first_outcome.push(next.len() as u32);
        }
        let pick = |table: &[f64]| {
            pairs
                .iter()
                .map(|&(_, pair)| table.get(pair as usize).map_or(0.0, |&x| x))
                .collect()
        };
        Decisions {
            first_pair: first_pair.into(),
            first_outcome: first_outcome.into(),
            next: next.into(),
            probability: probability.into(),
            reward: pick(&self.reward),
            reward_size: pick(&self.reward_size),
            afterstates: None,
            ..*self
        }
    }

    /// The model with only the pairs that `keep(state, pair)` accepts, and their old indices.
    pub fn restricted(
        &self,
        keep: impl Fn(usize, usize) -> bool,
    ) -> (Decisions<'static>, Vec<u32>) {
        let kept = self.all_pairs().filter(|&(state, pair)| keep(state, pair));
        let pairs: Vec<_> = kept
            .map(|(state, pair)| (state as u32, pair as u32))
            .collect();
        let model = self.rearranged(&pairs, |state| state as u32);
        (model, pairs.into_iter().map(|(_, pair)| pair).collect())
    }

    #[inline]
    pub fn is_discounted(&self) -> bool {
        matches!(self.criterion, Criterion::Discounted(_))
    }

    /// The number of states, which is also the index of the end.
    #[inline]
    pub fn end(&self) -> usize {
        self.first_pair.len() - 1
    }

    pub fn states(&self) -> Range<usize> {
        0..self.end()
    }

    pub fn pair_count(&self) -> usize {
        self.reward.len()
    }

    pub fn outcome_count(&self) -> usize {
        self.next.len()
    }

    #[inline]
    pub fn pairs(&self, state: usize) -> Range<usize> {
        self.first_pair[state] as usize..self.first_pair[state + 1] as usize
    }

    /// Every pair, as its state and its index.
    pub fn all_pairs(&self) -> impl Iterator<Item = (usize, usize)> + Clone {
        self.states()
            .flat_map(|state| self.pairs(state).map(move |pair| (state, pair)))
    }

    /// A pair's next states and their probabilities.
    #[inline]
    pub fn row(&self, pair: usize) -> Row<'_> {
        let range = self.first_outcome[pair] as usize..self.first_outcome[pair + 1] as usize;
        (&self.next[range.clone()], &self.probability[range])
    }

    #[inline]
    pub fn successors(&self, pair: usize) -> impl Iterator<Item = usize> + Clone {
        self.row(pair).0.iter().map(|&next| next as usize)
    }

    pub fn predecessors(&self) -> Predecessors {
        let outcomes = |(state, pair)| self.successors(pair).map(move |next| (state, pair, next));
        Predecessors::new(self.end(), self.all_pairs().flat_map(outcomes))
    }

    /// The exact mean reward is at most this far from the computed one.
    pub fn reward_slack(&self, pair: usize) -> f64 {
        self.relative_slack(self.row(pair).0.len()) * self.reward_size[pair] + f64::MIN_POSITIVE
    }

    /// The advantage of a pair in a state worth `here`.
    ///
    /// It is summed from differences of values. Rounding is then relative to those differences,
    /// and probabilities that miss 1 by a rounding neither leak nor create value.
    #[inline(always)]
    pub fn advantage(&self, pair: usize, here: f64, values: &[f64]) -> Advantage {
        self.advantage_of(pair, here, self.rise(pair, here, values))
    }

    /// The same from the pair's rise.
    #[inline(always)]
    pub fn advantage_of(&self, pair: usize, here: f64, rise: Rise) -> Advantage {
        let discount = self.criterion.discount();
        let decay = (1.0 - discount) * here;
        let size = self.reward_size[pair] + rise.spread + decay.abs();
        // A discount below 1 may itself be a rounded decimal.
        let discount_slack = if self.is_discounted() {
            f64::EPSILON / 2.0
        } else {
            0.0
        };
        Advantage {
            value: self.reward[pair] + discount * rise.mean - decay,
            slack: self.relative_slack(rise.terms) * size
                + (discount_slack * here.abs() + f64::MIN_POSITIVE),
        }
    }

    /// `Σ p V(s') − here`: the advantage without the reward or the discount.
    #[inline(always)]
    pub fn drift(&self, pair: usize, here: f64, values: &[f64]) -> Advantage {
        self.drift_of(self.rise(pair, here, values))
    }

    /// The same from the pair's rise.
    #[inline(always)]
    pub fn drift_of(&self, rise: Rise) -> Advantage {
        Advantage {
            value: rise.mean,
            slack: self.relative_slack(rise.terms) * rise.spread + f64::MIN_POSITIVE,
        }
    }

    #[inline(always)]
    pub fn rise(&self, pair: usize, here: f64, values: &[f64]) -> Rise {
        let row = self.row(pair);
        let (mean, spread) = fold_row(row, (0.0, 0.0), |(mean, spread), next, probability| {
            let term = probability * (values[next] - here);
            (mean + term, spread + term.abs())
        });
        Rise {
            mean,
            spread,
            terms: row.0.len(),
        }
    }

    /// The Q-value of a pair. Its rounding does not depend on the value of the pair's own state.
    pub fn backup(&self, pair: usize, values: &[f64]) -> Backup {
        let row = self.row(pair);
        let (mean, magnitude) = fold_row(row, (0.0, 0.0), |(mean, magnitude), next, p| {
            (mean + p * values[next], magnitude + p * values[next].abs())
        });
        let discount = self.criterion.discount();
        let size = self.reward_size[pair] + discount * magnitude;
        Backup {
            value: self.reward[pair] + discount * mean,
            size,
            slack: self.relative_slack(row.0.len()) * size + f64::MIN_POSITIVE,
        }
    }

    /// At least `γ Σ p E(s')`, for errors `E` that are not negative.
    pub fn most_onward(&self, pair: usize, errors: &[f64]) -> f64 {
        let row = self.row(pair);
        let mean = fold_row(row, 0.0, |sum, next, p| sum + p * errors[next]);
        self.criterion.discount() * mean * (1.0 + self.relative_slack(row.0.len()))
    }

    /// Whether every outcome of a pair has the reward 0.
    pub fn pays_nothing(&self, pair: usize) -> bool {
        self.reward_size[pair] == 0.0
    }

    /// The least that one move can put at stake: the least mean magnitude of a pair's reward,
    /// times the least probability. Infinite if nothing is ever paid.
    pub fn least_stake(&self) -> f64 {
        let least = |numbers: &[f64]| {
            let positive = numbers.iter().copied().filter(|&number| number > 0.0);
            positive.fold(f64::INFINITY, f64::min)
        };
        least(&self.reward_size) * least(&self.probability)
    }

    /// The policy that takes the first pair of each state.
    pub fn first_pairs(&self) -> Vec<u32> {
        let first = |state| self.pairs(state).next().map_or(NONE, |pair| pair as u32);
        self.states().map(first).collect()
    }

    /// Covers the rounding in a sum over so many outcomes, and in their probabilities.
    #[inline]
    pub fn relative_slack(&self, outcomes: usize) -> f64 {
        f64::from(outcomes as u32) * f64::EPSILON + (8.0 * f64::EPSILON + 2.0 * self.sum_defect)
    }
}
