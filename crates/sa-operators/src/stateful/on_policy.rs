//! What SARSA and Expected SARSA share: their trajectory, and the point that they converge to.

use std::collections::BTreeMap;

use sa_core::{Generator, Iterate, Requirement::UnitInterval, norms::largest};

use super::{Exploration, Target, actor::Actor};
use crate::{
    Mdp, ModelDraws, OperatorError, Transition,
    solve::{solve_to, termination_weights},
    visits::Rates,
};

#[derive(Clone, Debug)]
pub(super) struct OnPolicy {
    pub model: ModelDraws,
    pub actor: Actor,
    pub discount: f64,
    pub target: Target,
    rates: Rates,
}

/// The pair that a run takes next, and its visits by pair if they are counted.
#[derive(Clone, Debug)]
pub struct Position {
    pub(super) pair: usize,
    visits: Vec<u64>,
}

impl OnPolicy {
    pub fn new(mdp: Mdp, discount: f64, exploration: &Exploration) -> Result<Self, OperatorError> {
        UnitInterval.check("the discount", discount)?;
        let mdp = if discount == 1.0 { mdp.episodic() } else { mdp };
        let actor = Actor::new(&mdp, exploration)?;
        Ok(Self {
            rates: Rates::new(exploration.visit_power)?,
            target: fixed_point(&mdp, discount, &actor)?,
            model: ModelDraws::new(mdp),
            actor,
            discount,
        })
    }

    pub fn start(&self, q: &[f64], rng: &mut Generator) -> Position {
        Position {
            pair: self.first_pair(q, rng),
            visits: self.rates.counts(q.len()),
        }
    }

    /// The first pair of an episode.
    #[inline(always)]
    pub fn first_pair(&self, q: &[f64], rng: &mut Generator) -> usize {
        let state = self.actor.restart.draw(rng);
        self.actor.choose(&self.model, state, q, rng)
    }

    /// Moves the position's pair towards a sample.
    #[inline(always)]
    pub fn update(&self, at: &mut Position, q: &mut Iterate, stepsize: f64, sample: f64) {
        let rate = self.rates.visit(&mut at.visits, at.pair, stepsize);
        q.set(at.pair, q[at.pair] + rate * (sample - q[at.pair]));
    }
}

/// Solves `Q(s, a) = E[r + γV(s')]`, where `V(s) = (1 − ε)·best Q(s, ·) + ε·Σ b(a|s) Q(s, a)`.
///
/// That `V` is the optimal value of the model in which the behaviour `b` overrules each action with
/// probability `ε`: there, action `a` is worth `(1 − ε)Q(s, a) + ε·Σ b(a'|s) Q(s, a')`.
fn fixed_point(mdp: &Mdp, discount: f64, actor: &Actor) -> Result<Target, OperatorError> {
    let overruled = overruled(mdp, actor)?;
    let horizon = if discount == 1.0 {
        largest(termination_weights(&overruled).map_err(OperatorError::NoTermination)?)
    } else {
        (1.0 - discount).recip()
    };
    let solution = solve_to(&overruled, discount, 1e-12)?;
    let value = |state: usize| solution.values.get(state).copied().unwrap_or(0.0);
    let q_value = |pair| {
        let outcomes = mdp.outcomes(pair);
        outcomes
            .map(|o| o.probability * (o.reward + discount * value(o.next)))
            .sum()
    };
    let point: Vec<f64> = (0..mdp.pair_count()).map(q_value).collect();
    // Each number of that model is a sum over at most one state's outcomes.
    let terms = mdp
        .live_states()
        .map(|state| mdp.outcomes_from(state).count())
        .max();
    let size = largest(point.iter().copied()) + largest(mdp.rewards().iter().copied());
    let rounding = 2.0 * (terms.unwrap_or(0) + 4) as f64 * f64::EPSILON * size;
    Ok(Target {
        point,
        error: solution.error_bound + horizon * rounding,
    })
}

/// Every outcome of a pair pays that pair's mean reward, which leaves the values as they are.
fn overruled(mdp: &Mdp, actor: &Actor) -> Result<Mdp, OperatorError> {
    let add = |(shares, reward): &mut (BTreeMap<usize, f64>, f64), pair, weight: f64| {
        for outcome in mdp.outcomes(pair) {
            *shares.entry(outcome.next).or_default() += weight * outcome.probability;
            *reward += weight * outcome.probability * outcome.reward;
        }
    };
    let mut rows = Vec::new();
    for state in mdp.live_states() {
        let mut explored = (BTreeMap::new(), 0.0);
        for pair in mdp.pairs(state) {
            add(&mut explored, pair, actor.epsilon * actor.behaviour[pair]);
        }
        for (action, pair) in mdp.pairs(state).enumerate() {
            let mut mixed = explored.clone();
            add(&mut mixed, pair, 1.0 - actor.epsilon);
            rows.extend(mixed.0.into_iter().map(|(next, probability)| Transition {
                state,
                action,
                next: (next != mdp.end()).then_some(next),
                probability: probability.min(1.0),
                reward: mixed.1,
            }));
        }
    }
    let states = (0..mdp.state_count()).map(|state| mdp.state_name(state).into());
    let overruled = Mdp::from_transitions(rows)?.with_names(states.collect(), Vec::new());
    Ok(overruled.with_objective(mdp.objective()))
}
