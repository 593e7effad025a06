//! Double Q-learning.

use rand::RngCore;
use sa_core::{Generator, Iterate, SamplingError, UpdateRule};

use super::{
    Exploration, Target,
    actor::{Actor, best_action},
};
use crate::{
    AsyncQLearning, Mdp, ModelDraws, OperatorError, QLearning,
    draw::{Alias, normalised},
    visits::Rates,
};

/// Double Q-learning. At each step a coin picks one of two tables, which moves towards `r + γQ'(s', a*)`, where
/// `a*` is its own best action and `Q'` is the other table.
///
/// Both tables start at the start, and converge to `Q*`. The iterate is their mean: it has the error, and
/// ε-greedy actions follow it. Visits are counted for each table apart.
#[derive(Clone, Debug)]
pub struct DoubleQLearning {
    model: ModelDraws,
    discount: f64,
    target: Target,
    pairs: Pairs,
    rates: Rates,
}

/// Which pairs a step moves.
#[derive(Clone, Debug)]
enum Pairs {
    Every,
    Drawn(Alias<usize>),
    Along(Actor),
}

/// What a run of double Q-learning keeps.
#[derive(Clone, Debug)]
pub struct Tables {
    q: [Vec<f64>; 2],
    visits: [Vec<u64>; 2],
    /// Along a trajectory: the pair that it takes next. Chosen a step early, it does not hold up that step.
    pair: usize,
    /// For every pair at once: the step's values, by state and for the end.
    values: Vec<f64>,
}

impl DoubleQLearning {
    /// Every pair at each step, all in the one table that the coin picks.
    ///
    /// # Errors
    ///
    /// As for [`QLearning::new`].
    pub fn every_pair(mdp: Mdp, discount: f64) -> Result<Self, OperatorError> {
        let plain = QLearning::new(mdp, discount)?;
        Ok(Self::new(
            plain.mdp(),
            discount,
            Target::of(&plain),
            Pairs::Every,
        ))
    }

    /// One pair at each step, drawn independently with the probabilities `sampling`. `None` is uniform.
    ///
    /// # Errors
    ///
    /// As for [`AsyncQLearning::new`].
    pub fn one_pair(
        mdp: Mdp,
        discount: f64,
        sampling: Option<&[f64]>,
    ) -> Result<Self, OperatorError> {
        let plain = AsyncQLearning::new(mdp, discount, sampling)?;
        let count = plain.mdp().pair_count();
        let shares = match sampling {
            Some(sampling) => normalised(sampling, count)?,
            None => vec![1.0 / count as f64; count],
        };
        let pairs = Pairs::Drawn(Alias::new(&shares.into_iter().zip(0..).collect::<Vec<_>>()));
        Ok(Self::new(plain.mdp(), discount, Target::of(&plain), pairs))
    }

    /// Along one trajectory, which begins again whenever it ends.
    ///
    /// # Errors
    ///
    /// As for [`QLearning::new`], and if a number is out of range or the trajectory may visit a pair only
    /// finitely often.
    pub fn along(
        mdp: Mdp,
        discount: f64,
        exploration: &Exploration,
    ) -> Result<Self, OperatorError> {
        let plain = Self::every_pair(mdp, discount)?;
        Ok(Self {
            pairs: Pairs::Along(Actor::new(plain.model.mdp(), exploration)?),
            rates: Rates::new(exploration.visit_power)?,
            ..plain
        })
    }

    fn new(mdp: &Mdp, discount: f64, target: Target, pairs: Pairs) -> Self {
        Self {
            model: ModelDraws::new(mdp.clone()),
            discount,
            target,
            pairs,
            rates: Rates::default(),
        }
    }

    /// The other table's value of the best action of its `own`. The state must have actions.
    #[inline(always)]
    fn value(&self, state: usize, [own, other]: [&[f64]; 2], rng: &mut Generator) -> f64 {
        let first_of_ties = matches!(&self.pairs, Pairs::Along(actor) if actor.first_of_ties);
        let pairs = self.model.mdp().pairs(state);
        other[pairs.start + best_action(&self.model, &own[pairs], first_of_ties, rng)]
    }

    #[inline(always)]
    fn move_every_pair(
        &self,
        tables: &mut Tables,
        mean: &mut [f64],
        stepsize: f64,
        rng: &mut Generator,
    ) {
        let [first, second] = &mut tables.q;
        let (own, other) = match toss(rng) {
            0 => (&mut first[..], &second[..]),
            _ => (&mut second[..], &first[..]),
        };
        let values = &mut tables.values[..];
        for state in self.model.mdp().live_states() {
            values[state] = self.discount * self.value(state, [own, other], rng);
        }
        self.model.draw_every_pair(rng, |pair, next, reward| {
            own[pair] += stepsize * (reward + values[next] - own[pair]);
        });
        for ((mean, own), other) in mean.iter_mut().zip(own).zip(other) {
            *mean = 0.5 * (*own + other);
        }
    }

    /// Returns the next state.
    #[inline(always)]
    fn move_pair(
        &self,
        pair: usize,
        tables: &mut Tables,
        mean: &mut Iterate,
        stepsize: f64,
        rng: &mut Generator,
    ) -> usize {
        let (next, mut sample) = self.model.draw(pair, rng);
        let own = toss(rng);
        if next != self.model.mdp().end() {
            sample += self.discount * self.value(next, [&tables.q[own], &tables.q[1 - own]], rng);
        }
        let rate = self.rates.visit(&mut tables.visits[own], pair, stepsize);
        let other = tables.q[1 - own][pair];
        let entry = &mut tables.q[own][pair];
        *entry += rate * (sample - *entry);
        mean.set(pair, 0.5 * (*entry + other));
        next
    }
}

/// Which table moves.
#[inline(always)]
fn toss(rng: &mut Generator) -> usize {
    (rng.next_u64() >> 63) as usize
}

impl UpdateRule for DoubleQLearning {
    type State = Tables;

    fn name(&self) -> &str {
        "double Q-learning"
    }

    fn fixed_point(&self) -> &[f64] {
        &self.target.point
    }

    fn fixed_point_error(&self) -> f64 {
        self.target.error
    }

    fn sampling_error(&self) -> SamplingError {
        // A tie is broken within 2⁻⁶⁴ for each of its actions.
        let count = self.target.point.len();
        let ties = count as f64 * 2f64.powi(-64);
        let outcomes = |draws| self.model.sampling_error(draws).total_variation;
        match &self.pairs {
            Pairs::Every => SamplingError::within(outcomes(count) + ties),
            Pairs::Drawn(table) => SamplingError::within(table.rounding() + outcomes(1) + ties),
            Pairs::Along(actor) => actor.sampling_error(&self.model),
        }
    }

    fn samples(&self, steps: u64) -> u64 {
        match self.pairs {
            Pairs::Every => steps.saturating_mul(self.target.point.len() as u64),
            Pairs::Drawn(_) | Pairs::Along(_) => steps,
        }
    }

    fn start(&self, q: &[f64], rng: &mut Generator) -> Tables {
        let (pair, values) = match &self.pairs {
            Pairs::Every => (0, vec![0.0; self.model.mdp().end() + 1]),
            Pairs::Drawn(_) => (0, Vec::new()),
            Pairs::Along(actor) => (
                actor.choose(&self.model, actor.restart.draw(rng), q, rng),
                Vec::new(),
            ),
        };
        Tables {
            q: [q.to_vec(), q.to_vec()],
            visits: [(); 2].map(|()| self.rates.counts(q.len())),
            pair,
            values,
        }
    }

    #[inline(always)]
    fn step(
        &self,
        tables: &mut Tables,
        mean: &mut Iterate,
        _: u64,
        stepsize: f64,
        rng: &mut Generator,
    ) {
        match &self.pairs {
            Pairs::Every => self.move_every_pair(tables, mean, stepsize, rng),
            Pairs::Drawn(table) => {
                self.move_pair(*table.draw(rng.next_u64()), tables, mean, stepsize, rng);
            }
            Pairs::Along(actor) => {
                let mut next = self.move_pair(tables.pair, tables, mean, stepsize, rng);
                if next == self.model.mdp().end() {
                    next = actor.restart.draw(rng);
                }
                tables.pair = actor.choose(&self.model, next, mean, rng);
            }
        }
    }
}
