//! A model that stands in for a simulator or an environment.

use ndarray_rand::rand_distr::{Binomial, Distribution};
use sa_mdp::{Criterion, Mdp, Outcome, Transition, solve::solve};
use sa_theory::{rand::Rng, sa_core::Generator};

use super::{Drawn, Environment, Moved, Request};
use crate::{ActionSets, Declaration, ExperienceError, Interval, proof::counted::check_horizon};

/// A model, used only to draw outcomes and for the facts that a user could declare.
///
/// A state that only loops at reward 0 is the end. States keep their numbers, and an action's number is its
/// place among those of its state.
#[derive(Clone, Debug)]
pub struct StandIn {
    mdp: Mdp,
}

impl StandIn {
    /// Takes a model.
    pub fn new(mdp: &Mdp) -> Self {
        Self {
            mdp: mdp.episodic(),
        }
    }

    /// Takes a model as the average reward reads it: its end becomes a last state, which loops at reward 0.
    ///
    /// # Errors
    ///
    /// If that takes the model past the limits on its size.
    pub fn endless(mdp: &Mdp) -> Result<Self, ExperienceError> {
        let end = mdp.end();
        if !mdp.next_states().contains(&(end as u32)) {
            return Ok(Self { mdp: mdp.clone() });
        }
        let mut rows = vec![Transition::new(end, 0, end, 1.0, 0.0)];
        for state in 0..end {
            for pair in mdp.pairs(state) {
                let action = mdp.actions()[pair] as usize;
                let row = |it: Outcome| {
                    Transition::new(state, action, it.next, it.probability, it.reward)
                };
                rows.extend(mdp.outcomes(pair).map(row));
            }
        }
        let states = (0..end).map(|state| mdp.state_name(state).into_owned());
        let actions = 0..=mdp.actions().iter().copied().max().unwrap_or(0) as usize;
        let actions = actions.map(|action| mdp.action_names().get(action).into_owned());
        let endless = Mdp::from_transitions(rows)?.with_objective(mdp.objective());
        Ok(Self {
            mdp: endless.with_names(
                states.chain(["(the end)".into()]).collect(),
                actions.collect(),
            ),
        })
    }

    /// The model that is drawn from.
    pub fn mdp(&self) -> &Mdp {
        &self.mdp
    }

    /// The states and actions, one range of rewards, whether it can end, and the tightest range of returns
    /// that its paths allow.
    ///
    /// # Errors
    ///
    /// If every state is the end, or at discount 1 the paths have no bound on their returns.
    pub fn declaration(&self, criterion: Criterion) -> Result<Declaration, ExperienceError> {
        self.declaration_within(criterion, None)
    }

    /// The same, for a `horizon` if there is one.
    ///
    /// # Errors
    ///
    /// As [`declaration`](Self::declaration).
    pub fn declaration_within(
        &self,
        criterion: Criterion,
        horizon: Option<u32>,
    ) -> Result<Declaration, ExperienceError> {
        let mdp = &self.mdp;
        let rewards = mdp.rewards().iter().map(|&reward| Interval::point(reward));
        let rewards = rewards
            .reduce(Interval::hull)
            .ok_or(ExperienceError::UndeclaredPairs)?;
        let sets: Vec<Vec<u32>> = (0..mdp.state_count())
            .map(|state| (0..mdp.pairs(state).len() as u32).collect())
            .collect();
        let mut declared = Declaration::new(criterion.discount(), rewards)?;
        declared.objective = mdp.objective();
        declared.never_ends = !mdp.next_states().contains(&(mdp.end() as u32));
        declared.states = Some(sets.iter().filter(|actions| !actions.is_empty()).count());
        declared.actions = ActionSets::ByState(sets);
        (declared.criterion, declared.horizon) = (criterion, horizon);
        if criterion == Criterion::Average {
            return Ok(declared);
        }
        check_horizon(horizon.unwrap_or(0), mdp.outcome_count())?;
        let highest = |sign| match horizon {
            Some(horizon) => Ok(self.highest_within(horizon, criterion.discount(), sign)),
            None => self.highest_return(criterion, sign),
        };
        let (negated, high) = crate::both(mdp.outcome_count(), || highest(-1.0), || highest(1.0));
        let returns = Interval::new(-negated?, high?);
        declared.returns =
            Some(returns).filter(|returns| returns.magnitude() <= sa_mdp::MAX_REWARD);
        declared.returns = Some(declared.return_range()?);
        Ok(declared)
    }

    /// The best value of the model in which every outcome can be chosen, with the rewards times `sign`.
    fn highest_return(&self, criterion: Criterion, sign: f64) -> Result<f64, ExperienceError> {
        let mdp = &self.mdp;
        let choices = (0..mdp.state_count()).flat_map(|state| {
            let outcomes = mdp.outcomes_from(state);
            outcomes
                .enumerate()
                .map(move |(action, outcome)| Transition {
                    state,
                    action,
                    next: self.next(outcome).map(|next| next as usize),
                    probability: 1.0,
                    reward: sign * outcome.reward,
                })
        });
        let paths = Mdp::from_transitions(choices)?;
        let Ok(best) = solve(&paths, criterion.discount()) else {
            return Ok(f64::INFINITY);
        };
        let values = paths.live_states().map(|state| best.values[state]);
        let highest = values.fold(f64::NEG_INFINITY, f64::max);
        Ok(highest + best.error_bound + 0.0)
    }

    /// The highest return of any path of up to `horizon` steps, with the rewards times `sign`.
    fn highest_within(&self, horizon: u32, discount: f64, sign: f64) -> f64 {
        let mdp = &self.mdp;
        let mut later = vec![0.0; mdp.state_count()];
        let (mut highest, mut size) = (f64::NEG_INFINITY, 0.0);
        for _ in 0..horizon {
            let target = |outcome: Outcome| {
                let next = self.next(outcome).map_or(0.0, |next| later[next as usize]);
                sign * outcome.reward + discount * next
            };
            let best = |state| mdp.outcomes_from(state).map(target).reduce(f64::max);
            let values: Vec<_> = (0..mdp.state_count()).map(best).collect();
            let acting = values.iter().flatten();
            highest = acting.clone().fold(highest, |most, &it| most.max(it));
            size += acting.fold(0.0, |most: f64, it| most.max(it.abs()));
            later = values.into_iter().map(Option::unwrap_or_default).collect();
        }
        highest + 4.0 * f64::EPSILON * size
    }

    fn next(&self, outcome: Outcome) -> Option<u32> {
        (outcome.next != self.mdp.end()).then_some(outcome.next as u32)
    }

    fn pair(&self, state: u32, action: u32) -> Result<usize, ExperienceError> {
        let pairs =
            ((state as usize) < self.mdp.state_count()).then(|| self.mdp.pairs(state as usize));
        let pair = pairs.and_then(|mut pairs| pairs.nth(action as usize));
        pair.ok_or(ExperienceError::UndeclaredAction { state, action })
    }

    /// Draws how often each outcome comes up, in a time that does not grow with the draws.
    ///
    /// # Errors
    ///
    /// If the model has no such pair.
    pub fn draw(
        &self,
        requests: &[Request],
        generator: &mut Generator,
    ) -> Result<Vec<Drawn>, ExperienceError> {
        let mut drawn = Vec::new();
        let mut tails = Vec::new();
        for &Request {
            state,
            action,
            times,
        } in requests
        {
            let outcomes = self.mdp.outcomes(self.pair(state, action)?);
            // Summed from the last, the probability that is left keeps its digits.
            tails.clear();
            tails.extend(outcomes.clone().map(|outcome| outcome.probability));
            for place in (1..tails.len()).rev() {
                tails[place - 1] += tails[place];
            }
            let mut left = times;
            for (outcome, tail) in outcomes.zip(&tails) {
                let binomial = Binomial::new(left, outcome.probability / tail);
                let times = binomial.map_or(left, |binomial| binomial.sample(generator));
                if times > 0 {
                    drawn.push(Drawn {
                        state,
                        action,
                        reward: outcome.reward,
                        next: self.next(outcome),
                        times,
                    });
                }
                left -= times;
            }
        }
        Ok(drawn)
    }

    /// The model as an environment whose episodes begin by these weights on its states.
    ///
    /// # Errors
    ///
    /// Unless the weights are finite and at least 0, and some state with actions has more.
    pub fn episodes(
        &self,
        start: &[f64],
        generator: Generator,
    ) -> Result<StandInEpisodes<'_>, ExperienceError> {
        let mut starts = Vec::new();
        let mut total = 0.0;
        for (state, &weight) in start.iter().enumerate().take(self.mdp.state_count()) {
            if weight > 0.0 && !self.mdp.pairs(state).is_empty() {
                total += weight;
                starts.push((state as u32, total));
            }
        }
        if !(total.is_normal() && start.iter().all(|&weight| weight >= 0.0)) {
            return Err(ExperienceError::BadStart);
        }
        Ok(StandInEpisodes {
            model: self,
            starts,
            total,
            generator,
            state: 0,
        })
    }
}

/// A [`StandIn`] that can only be reset and stepped.
#[derive(Clone, Debug)]
pub struct StandInEpisodes<'a> {
    model: &'a StandIn,
    /// Each first state, with its cumulative weight.
    starts: Vec<(u32, f64)>,
    total: f64,
    generator: Generator,
    state: u32,
}

impl Environment for StandInEpisodes<'_> {
    type Error = ExperienceError;

    fn reset(&mut self) -> Result<u32, ExperienceError> {
        let draw = self.total * self.generator.random::<f64>();
        let place = self
            .starts
            .partition_point(|&(_, cumulative)| cumulative <= draw);
        self.state = self.starts[place.min(self.starts.len() - 1)].0;
        Ok(self.state)
    }

    fn step(&mut self, action: u32) -> Result<Moved, ExperienceError> {
        let mut draw = self.generator.random::<f64>();
        let mut moved = Moved {
            reward: 0.0,
            next: None,
            truncated: false,
        };
        for outcome in self
            .model
            .mdp
            .outcomes(self.model.pair(self.state, action)?)
        {
            (moved.reward, moved.next) = (outcome.reward, self.model.next(outcome));
            draw -= outcome.probability;
            if draw < 0.0 {
                break;
            }
        }
        self.state = moved.next.unwrap_or(self.state);
        Ok(moved)
    }
}
