//! The greedy step: first for the gain that an action leads to, and among ties for the bias.

use super::evaluation::Evaluation;
use crate::solve::{
    afterstates::Lookahead,
    blocks::{BLOCK, fold_row, larger, map_blocks, max_norm, pair_blocks},
    decisions::{Advantage, NONE},
};

/// What a pass over every pair found.
#[derive(Clone, Copy)]
pub(super) struct Choice {
    /// The number of states that changed their pair.
    pub switches: usize,
    /// The most that a switch gained, as a multiple of what it had to.
    pub clearest: f64,
    /// No exact `r + Ph − h` is above this.
    pub above: f64,
    /// The most rounding in any of them.
    pub slack: f64,
}

impl Choice {
    const NOTHING: Self = Self {
        switches: 0,
        clearest: 0.0,
        above: f64::NEG_INFINITY,
        slack: 0.0,
    };

    fn merge(self, other: Self) -> Self {
        Self {
            switches: self.switches + other.switches,
            clearest: larger(self.clearest, other.clearest),
            above: larger(self.above, other.above),
            slack: larger(self.slack, other.slack),
        }
    }
}

struct Chooser<'a> {
    evaluation: &'a Evaluation<'a>,
    ahead: Lookahead<'a>,
    caution: f64,
    /// Gains that differ by no more than this are taken as equal. `None` if that is all of them.
    gain_noise: Option<f64>,
}

/// Moves each state to a pair that is better by `caution` times the rounding, if it has one.
///
/// Sets `advantages` to `r + Ph − h`, or to `−∞` for a pair that leads to a lower gain.
pub(super) fn improve(
    evaluation: &Evaluation,
    may_end: bool,
    caution: f64,
    policy: &mut [u32],
    advantages: &mut [f64],
) -> Choice {
    let model = evaluation.model;
    let gain = &evaluation.gain;
    let noise = caution * (gain.class_error + f64::EPSILON * max_norm(&gain.by_state));
    let entered = |&state: &usize| policy.get(state).map_or(may_end, |&pair| pair != NONE);
    let gains = (0..=model.end()).filter(entered).map(|s| gain.by_state[s]);
    let (low, high) = gains.fold((f64::INFINITY, f64::NEG_INFINITY), |(low, high), gain| {
        (low.min(gain), high.max(gain))
    });
    let chooser = Chooser {
        evaluation,
        ahead: Lookahead::new(model, &evaluation.bias),
        caution,
        gain_noise: (high - low > noise).then_some(noise),
    };
    let blocks = policy
        .chunks_mut(BLOCK)
        .zip(pair_blocks(&model.first_pair, advantages));
    let found = map_blocks(chooser.ahead.work(), blocks, |first, (policy, table)| {
        let offset = model.pairs(first).start;
        let mut found = Choice::NOTHING;
        for (state, pair) in (first..).zip(policy).filter(|(_, pair)| **pair != NONE) {
            let pairs = model.pairs(state);
            let advantages = &mut table[pairs.start - offset..pairs.end - offset];
            chooser.choose(state, pair, advantages, &mut found);
        }
        found
    });
    found.into_iter().fold(Choice::NOTHING, Choice::merge)
}

impl Chooser<'_> {
    #[inline]
    fn choose(&self, state: usize, chosen: &mut u32, advantages: &mut [f64], found: &mut Choice) {
        let Evaluation {
            model, bias, gain, ..
        } = self.evaluation;
        let current = *chosen as usize;
        let mut held = Advantage::default();
        // The rise in the gain, then the least that the advantage can be, of the best pair so far.
        let mut best = (0.0, f64::NEG_INFINITY);
        let mut best_pair = current;
        for (pair, entry) in model.pairs(state).zip(advantages) {
            let advantage = self.ahead.advantage(state, pair);
            found.above = larger(found.above, advantage.value + advantage.slack);
            found.slack = larger(found.slack, advantage.slack);
            let rise = match self.gain_noise {
                Some(noise) if pair != current => self.gain_rise(state, pair, noise),
                _ => 0.0,
            };
            *entry = if rise < 0.0 {
                f64::NEG_INFINITY
            } else {
                advantage.value
            };
            let merit = (rise, advantage.value - self.caution * advantage.slack);
            if pair == current {
                held = advantage;
            } else if merit > best {
                (best, best_pair) = (merit, pair);
            }
        }
        if best.0 <= 0.0 && best.1 <= held.value {
            return;
        }
        // The bias is stored to a rounding, which enters an advantage only through moves elsewhere.
        let moving = fold_row(model.row(best_pair), 0.0, |sum, next, probability| {
            sum + f64::from(next != state) * probability
        });
        let stored = f64::EPSILON * bias[state].abs() * moving;
        let residual = (held.value - gain.by_state[state]).abs();
        let needed = self.caution * (held.slack + residual + stored);
        let clearness = match self.gain_noise {
            Some(noise) if best.0 > 0.0 => larger(best.0 / noise, 2.0),
            _ => (best.1 - held.value) / needed,
        };
        if clearness > 1.0 {
            *chosen = best_pair as u32;
            found.switches += 1;
            found.clearest = larger(found.clearest, clearness);
        }
    }

    /// `Pg − g`, or 0 if noise could explain it. The noise counts only on moves that change the
    /// gain, so that the least chance of falling into a worse class is seen.
    fn gain_rise(&self, state: usize, pair: usize, noise: f64) -> f64 {
        let gain = &self.evaluation.gain.by_state;
        let row = self.evaluation.model.row(pair);
        let (rise, moving) = fold_row(row, (0.0, 0.0), |(rise, moving), next, probability| {
            let change = gain[next] - gain[state];
            if change.abs() > noise {
                (rise + probability * change, moving + probability)
            } else {
                (rise, moving)
            }
        });
        if rise.abs() > noise * moving {
            rise
        } else {
            0.0
        }
    }
}
