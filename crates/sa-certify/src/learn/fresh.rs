//! Watching a simulator for random numbers that serve more than one draw.
//!
//! One number may serve a whole batch, or a constant seed may give every batch the same numbers. Either
//! counts one draw many times, and so makes every bound too small.

use std::collections::HashMap;

use sa_experience::{Drawn, Request};
use sa_report::StableHash;

use super::source::{Randomness, Simulator};
use crate::{AnswerError, Naming};

/// Two runs of this many fresh draws are each constant, and differ, with probability at most 2⁻⁶².
const LONG: u64 = 32;
/// A probe makes at most this many calls.
const PROBE_CALLS: usize = 500;
/// Each of them has a long run of at most this many pairs.
const PROBE_PAIRS: usize = 8;
/// This many calls with noise are looked at for a constant seed.
const NOISY_CALLS: usize = 8;
/// Fresh draws that are not all equal come again with probability at most 1/2, each of this many times.
const REPEATS: usize = 60;

/// The two things that a draw gives. Either alone may reuse its random numbers.
#[derive(Clone, Copy, PartialEq, Eq, Hash, derive_more::Display)]
enum Quantity {
    #[display("next state")]
    NextState,
    #[display("reward")]
    Reward,
}

impl Quantity {
    const BOTH: [Self; 2] = [Self::NextState, Self::Reward];

    fn of(self, drawn: &Drawn) -> f64 {
        match self {
            Self::NextState => drawn.next.map_or(-1.0, f64::from),
            Self::Reward => drawn.reward,
        }
    }

    /// Tells whether two outcomes among these differ by more than rounding. A product of matrices may round an
    /// entry by its place in the batch.
    fn differ(self, drawn: &[Drawn]) -> impl Fn(f64, f64) -> bool {
        let rewards = drawn.iter().filter(|_| self == Self::Reward);
        let size = rewards.map(|it| it.reward.abs()).fold(0.0, f64::max);
        move |one, other| {
            let are_singles = [one, other].iter().all(|&x| f64::from(x as f32) == x);
            let is_single_precision = are_singles && (one.fract() != 0.0 || other.fract() != 0.0);
            (one - other).abs() > size * if is_single_precision { 4e-6 } else { 1e-13 }
        }
    }

    /// How many entries have the pair of the one before, and another outcome.
    fn changes(self, drawn: &[Drawn]) -> usize {
        let differ = self.differ(drawn);
        let is_change = |two: &&[Drawn]| {
            same_pair(&two[0], &two[1]) && differ(self.of(&two[0]), self.of(&two[1]))
        };
        drawn.windows(2).filter(is_change).count()
    }

    fn is_alike(self, one: &[Drawn], other: &[Drawn]) -> bool {
        let entry = |it: &Drawn| (it.state, it.action, it.times, self.of(it));
        one.iter().map(entry).eq(other.iter().map(entry))
    }
}

fn same_pair(one: &Drawn, other: &Drawn) -> bool {
    (one.state, one.action) == (other.state, other.action)
}

/// A simulator whose draws are refused if they are seen not to be fresh.
pub(crate) struct Watched<'a, S> {
    simulator: &'a mut S,
    /// Whether no call has yet given a pair two different outcomes, and there has been no probe.
    is_in_doubt: bool,
    noisy_calls_left: usize,
    /// The last call with noise.
    last: Vec<Drawn>,
    /// By state and action, what a long run gave throughout.
    constants: HashMap<(u32, u32, Quantity), f64>,
}

impl<S: Simulator + Naming> Simulator for Watched<'_, S> {
    type Error = S::Error;

    fn draw(&mut self, requests: &[Request]) -> Result<Vec<Drawn>, S::Error> {
        let mut drawn = self.simulator.draw(requests)?;
        drawn.retain(|it| it.times > 0);
        self.compare_long_runs(requests, &drawn)?;
        if self.noisy_calls_left > 0 {
            self.look_for_a_seed(requests, &drawn)?;
        }
        let could_show_noise = self.is_in_doubt && requests.iter().any(|it| it.times > 1);
        if could_show_noise && self.simulator.randomness_used()? == Randomness::Few {
            self.probe(requests)?;
        }
        Ok(drawn)
    }
}

impl<S: Naming> Naming for Watched<'_, S> {
    sa_core::delegate! { self => self.simulator;
        fn state(state: u32) -> String;
        fn action(state: u32, action: u32) -> String;
    }
}

impl<'a, S: Simulator + Naming> Watched<'a, S> {
    pub fn new(simulator: &'a mut S) -> Self {
        Self {
            simulator,
            is_in_doubt: true,
            noisy_calls_left: NOISY_CALLS,
            last: Vec::new(),
            constants: HashMap::new(),
        }
    }

    pub fn inner(&mut self) -> &mut S {
        self.simulator
    }

    /// Refuses a pair that gives one outcome throughout a call, and another throughout a later one.
    fn compare_long_runs(
        &mut self,
        requests: &[Request],
        drawn: &[Drawn],
    ) -> Result<(), AnswerError> {
        // Where a pair's entries are apart, they may have been sorted by their outcome.
        if drawn.chunk_by(same_pair).count() > requests.len() {
            return Ok(());
        }
        let quantities = Quantity::BOTH.map(|quantity| (quantity, quantity.differ(drawn)));
        for run in drawn.chunk_by(same_pair) {
            let Drawn { state, action, .. } = run[0];
            let length = run.iter().map(|it| it.times).fold(0, u64::saturating_add);
            for &(quantity, ref differ) in &quantities {
                let value = quantity.of(&run[0]);
                if run.iter().any(|it| differ(quantity.of(it), value)) {
                    self.is_in_doubt = false;
                } else if length >= LONG {
                    let earlier = self.constants.insert((state, action, quantity), value);
                    if earlier.is_some_and(|earlier| differ(earlier, value)) {
                        return Err(AnswerError::inputs(format!(
                            "the simulator gave state {}, action {} one {quantity} throughout a call, and another throughout \
                             a later one. Each entry needs a draw of its own, such as rng.random(len(states)) for rng.random()",
                            self.state(state),
                            self.action(state, action),
                        )));
                    }
                }
            }
        }
        Ok(())
    }

    /// Noise that does not come from the run's generator, or that is as in the last call, is put to the test.
    fn look_for_a_seed(&mut self, requests: &[Request], drawn: &[Drawn]) -> Result<(), S::Error> {
        let mut suspects = Vec::from(Quantity::BOTH);
        suspects.retain(|quantity| quantity.changes(drawn) > 0);
        if suspects.is_empty() {
            return Ok(());
        }
        self.noisy_calls_left -= 1;
        if self.simulator.randomness_used()? != Randomness::None {
            suspects.retain(|&quantity| self.is_as_before(quantity, drawn));
        }
        self.last = drawn.into();
        for _ in 0..REPEATS {
            if !suspects.is_empty() {
                let mut again = self.simulator.draw_aside(requests)?;
                again.retain(|it| it.times > 0);
                suspects.retain(|quantity| quantity.is_alike(&again, drawn));
            }
        }
        let Some(repeated) = suspects.first() else {
            return Ok(());
        };
        let message = format!(
            "the simulator gives the same random {repeated}s whenever it is asked the same, as a generator with a \
             constant seed does. Take all randomness from one generator, such as the argument `rng` of a `step`"
        );
        Err(AnswerError::inputs(message).into())
    }

    /// Whether the entries that have the same pair as in the last call have its outcomes too, noise included.
    fn is_as_before(&self, quantity: Quantity, drawn: &[Drawn]) -> bool {
        let both = drawn.iter().copied().zip(self.last.iter().copied());
        let (now, before): (Vec<_>, Vec<_>) = both.filter(|(a, b)| same_pair(a, b)).unzip();
        let is_telling = now.len() as u64 >= LONG && quantity.changes(&now) as u64 >= LONG / 4;
        is_telling && quantity.is_alike(&now, &before)
    }

    /// Tells one number for a whole batch from a simulator that only seeds another generator with it. A
    /// short run has too few calls for that.
    fn probe(&mut self, requests: &[Request]) -> Result<(), S::Error> {
        let mut probed = requests.to_vec();
        // An order with no pattern, as an even stride might meet only one of the actions.
        probed.sort_by_cached_key(|it| {
            StableHash::of(&[it.state, it.action].map(u32::to_le_bytes).concat())
        });
        probed.truncate(PROBE_PAIRS);
        for request in &mut probed {
            request.times = LONG;
        }
        for _ in 0..PROBE_CALLS {
            if self.is_in_doubt {
                let drawn = self.simulator.draw_aside(&probed)?;
                self.compare_long_runs(&probed, &drawn)?;
            }
        }
        self.is_in_doubt = false;
        Ok(())
    }
}
