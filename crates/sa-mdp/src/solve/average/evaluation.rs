//! The gain and the bias of one policy, with proved bounds on their errors.

use super::{
    classes::by_state,
    poisson::{Averages, Poisson},
};
use crate::memory::zeros;
use crate::solve::{
    afterstates::Lookahead,
    blocks::{add, larger, max_norm},
    bound::ROUND_UP,
    decisions::{Advantage, Decisions, NONE},
};

/// The long-run average of the bias is brought within this share of its largest entry.
const CENTRING: f64 = 1e-11;

/// Rounding that adds up over more steps than this is no longer small.
const LONGEST_TIME: f64 = 1e10;

/// A bias is worth having if its error is within this share of it.
const RESOLVED: f64 = 1e-3;

/// What is known of a policy.
pub(super) struct Evaluation<'a> {
    pub model: &'a Decisions<'a>,
    pub policy: &'a [u32],
    pub gain: Averages,
    /// By state, and 0 for the end.
    pub bias: Vec<f64>,
    /// The long-run average of `bias` is within this of 0, in every class.
    off_centre: f64,
    poisson: Poisson<'a>,
}

/// How far the estimates can be from the policy's true gain and bias, in any state.
#[derive(Clone, Copy)]
pub(super) struct Errors {
    pub gain: f64,
    pub bias: f64,
}

impl<'a> Evaluation<'a> {
    /// Evaluates `policy`, unless its bias overflows. `guess` may be near that, but for a constant.
    pub fn new(model: &'a Decisions, policy: &'a [u32], guess: Vec<f64>) -> Option<Self> {
        let mut poisson = Poisson::new(model, policy);
        let mut bias = guess;
        if poisson.mixes_quickly() {
            // Sweeps from 0 centre the bias as they go, which saves more than the guess would.
            bias.fill(0.0);
        } else if poisson.is_unichain() {
            let level = bias[poisson.classes.members[0]];
            for state in model.states().filter(|&state| policy[state] != NONE) {
                bias[state] -= level;
            }
        } else if poisson.classes.members.len() > 1 {
            // Each class would keep a level of its own, and lose digits to it.
            bias.fill(0.0);
        }
        let start = max_norm(&bias);
        let (mut gain, moved) =
            poisson.solve(advantage, &mut bias, |bias| f64::EPSILON * max_norm(bias));

        let mut off_centre = start + moved;
        let is_centred = off_centre <= CENTRING * max_norm(&bias);
        if !is_centred {
            off_centre = centre(&mut poisson, &mut bias)?;
            (gain, _) = poisson.measure(advantage, &bias);
        }
        (gain.miss + gain.slack).is_finite().then_some(Self {
            model,
            policy,
            gain,
            off_centre,
            bias,
            poisson,
        })
    }

    /// What any vector proves of the gain of `policy`, when it stands in for the bias.
    pub fn unsolved(model: &'a Decisions, policy: &'a [u32], bias: Vec<f64>) -> Self {
        let mut poisson = Poisson::new(model, policy);
        let (gain, _) = poisson.measure(advantage, &bias);
        Self {
            model,
            policy,
            gain,
            off_centre: f64::INFINITY,
            bias,
            poisson,
        }
    }

    /// Whether the chain reaches its anchors soon enough for the bias to keep some digits.
    pub fn settles_in_time(&self) -> bool {
        self.poisson.anchored_time() <= LONGEST_TIME
    }

    /// Whether the residual, summed over that time, is small beside the bias.
    pub fn is_resolved(&self) -> bool {
        let residual = self.gain.miss + self.gain.slack;
        residual * self.poisson.anchored_time() <= RESOLVED * max_norm(&self.bias)
    }

    /// Proves the bounds, which may take one more linear system.
    pub fn errors(&mut self) -> Errors {
        let needs_time = self.off_centre.is_finite() || self.gain.spread > 0.0;
        let time = if needs_time {
            self.poisson.longest_time()
        } else {
            f64::INFINITY
        };
        let gain = (self.gain.class_error + self.mixing_error(time)) * ROUND_UP;
        let residual = self.gain.miss + self.gain.slack + gain;
        Errors {
            gain,
            bias: (2.0 * residual * time + self.off_centre) * ROUND_UP,
        }
    }

    /// How far a transient state's gain can be from the right mixture of the classes' estimates.
    fn mixing_error(&self, time: f64) -> f64 {
        if self.gain.spread == 0.0 {
            return 0.0;
        }
        let gain = &self.gain.by_state;
        let drift = |state, pair, gain: &Lookahead| gain.drift(state, pair);
        let drifts = by_state(self.model, self.policy, gain, drift).into_iter();
        let largest = drifts.fold(0.0, |most, drift| {
            larger(most, drift.value.abs() + drift.slack)
        });
        self.gain.spread.min(time * largest)
    }
}

#[inline(always)]
fn advantage(state: usize, pair: usize, bias: &Lookahead) -> Advantage {
    bias.advantage(state, pair)
}

/// Takes its long-run average out of `bias`, and returns the most that can be left, unless that overflows.
fn centre(poisson: &mut Poisson, bias: &mut [f64]) -> Option<f64> {
    let size = max_norm(bias);
    let as_reward = |state: usize, pair, u: &Lookahead| {
        let drift = u.drift(state, pair);
        let value = bias[state] + drift.value;
        let slack = drift.slack + f64::EPSILON * value.abs();
        Advantage { value, slack }
    };
    let (level, _) = poisson.solve(as_reward, &mut zeros(bias.len()), |_| CENTRING * size);
    add(bias, -1.0, &level.by_state);
    let left = level.class_error + f64::EPSILON * max_norm(bias);
    level.miss.is_finite().then_some(left)
}
