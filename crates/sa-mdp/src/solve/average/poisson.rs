//! The Poisson equation `g + u = b + Pu` of one policy, for any rewards `b`.
//!
//! A chain with one class that mixes quickly needs only sweeps. Any other is stopped at one common
//! state of each class, its anchor, which leaves systems of totals that the other solvers take.

use super::classes::{Classes, moves};
use crate::solve::{
    blocks::{BLOCK, add, larger, map_blocks, max_norm},
    decisions::{Advantage, Decisions, NONE},
    distribution::SCOUTING_DISCOUNT,
    linear::{Chain, Evaluator, Side, Solver},
};
use crate::{Criterion, memory::zeros};

/// The long-run average of some rewards, from each state.
pub(super) struct Averages {
    /// The estimate, by state and for the end.
    pub by_state: Vec<f64>,
    /// The estimate of every recurrent state is within this of the truth.
    pub class_error: f64,
    /// The most that the estimates of two classes differ, if one state can reach both.
    pub spread: f64,
    /// The furthest that a computed `b + Pu − u` lies from its state's estimate.
    pub miss: f64,
    /// The most rounding in any `b + Pu − u`.
    pub slack: f64,
}

/// The chain, stopped at its anchors.
struct Anchored {
    /// By class.
    anchors: Vec<usize>,
    /// The policy, with no pair at an anchor.
    stopped: Vec<u32>,
    /// By state: about the expected time to an anchor.
    times: Vec<f64>,
    /// A proved bound on those times. It may be infinite.
    longest: f64,
}

/// Solves the equations of one policy.
pub(super) struct Poisson<'a> {
    model: &'a Decisions<'a>,
    policy: &'a [u32],
    pub classes: Classes,
    evaluator: Evaluator<'a>,
    /// Made when sweeps first prove too slow.
    anchored: Option<Anchored>,
}

impl<'a> Poisson<'a> {
    pub fn new(model: &'a Decisions, policy: &'a [u32]) -> Self {
        Self {
            model,
            policy,
            classes: Classes::new(model, policy),
            evaluator: Evaluator::new(model),
            anchored: None,
        }
    }

    /// Whether every state leads to one class, which is not the end.
    pub fn is_unichain(&self) -> bool {
        self.classes.members.len() == 1 && self.classes.of(self.model.end()).is_none()
    }

    /// Improves `u` until `b + Pu − u` is within `accuracy(u)` of the averages, or stops improving.
    /// `term(state, pair, u)` computes that sum.
    pub fn solve(
        &mut self,
        term: impl Fn(usize, usize, &[f64]) -> Advantage + Sync,
        u: &mut [f64],
        accuracy: impl Fn(&[f64]) -> f64,
    ) -> Averages {
        let mut before = f64::INFINITY;
        loop {
            let (averages, residuals) = self.measure(|state, pair| term(state, pair, u));
            let goal = accuracy(u).max(averages.slack / 4.0);
            let is_improving = averages.miss < before / 2.0;
            if averages.miss <= goal || !is_improving {
                return averages;
            }
            before = averages.miss;
            self.correct(&residuals, u, goal / 4.0);
        }
    }

    /// The averages that the terms `b + Pu − u` prove, and by state how far each term is above them.
    pub fn measure(
        &mut self,
        term: impl Fn(usize, usize) -> Advantage + Sync,
    ) -> (Averages, Vec<f64>) {
        let terms = self.by_state(term);
        let mut ranges = vec![(f64::INFINITY, f64::NEG_INFINITY); self.classes.members.len()];
        for (state, term) in terms.iter().enumerate() {
            if let Some(class) = self.classes.of(state) {
                let (low, high) = ranges[class];
                ranges[class] = (low.min(term.value), high.max(term.value));
            }
        }
        let middles: Vec<_> = ranges
            .iter()
            .map(|(low, high)| low / 2.0 + high / 2.0)
            .collect();
        let (by_state, spread) = self.mixture(&middles);
        let mut class_error = 0.0;
        let mut slack = 0.0;
        let mut residuals = Vec::with_capacity(terms.len());
        for (state, term) in terms.iter().enumerate() {
            let residual = term.value - by_state[state];
            if self.classes.of(state).is_some() {
                class_error = larger(class_error, residual.abs() + term.slack);
            }
            slack = larger(slack, term.slack);
            residuals.push(residual);
        }
        let averages = Averages {
            by_state,
            class_error,
            spread,
            miss: max_norm(&residuals),
            slack,
        };
        (averages, residuals)
    }

    /// `term(state, pair)` for the pair of each state. It is 0 where there is none, and at the end.
    pub fn by_state(&self, term: impl Fn(usize, usize) -> Advantage + Sync) -> Vec<Advantage> {
        let model = self.model;
        let mut terms = vec![Advantage::default(); model.end() + 1];
        let work = model.outcome_count() / (model.pair_count() / model.end().max(1)).max(1);
        let blocks = terms.chunks_mut(BLOCK).zip(self.policy.chunks(BLOCK));
        map_blocks(work, blocks, |first, (terms, policy)| {
            for (state, (entry, &pair)) in (first..).zip(terms.iter_mut().zip(policy)) {
                if pair != NONE {
                    *entry = term(state, pair as usize);
                }
            }
        });
        terms
    }

    /// Adds to `u` a solution of the equation whose rewards are `residuals`.
    fn correct(&mut self, residuals: &[f64], u: &mut [f64], accuracy: f64) {
        let residual = |state: usize, _| residuals[state];
        if self.anchored.is_none()
            && self.is_unichain()
            && let Some(step) = self.evaluator.relative(self.policy, residual, accuracy)
        {
            return add(u, 1.0, step);
        }
        let anchored = self.take_anchored();
        if anchored.longest == f64::INFINITY && !self.evaluator.has_exact_factors() {
            // An iterative solver that could not find the times would stall again, slowly.
            self.anchored = Some(anchored);
            return;
        }
        let totals = self
            .evaluator
            .correction(&anchored.stopped, residual, accuracy);
        add(u, 1.0, totals);
        // What a tour from an anchor back to it earns, over its length.
        let tour = |&anchor: &usize| match self.policy.get(anchor) {
            None => 0.0,
            Some(&pair) => {
                let onward = |vector| self.model.drift(pair as usize, 0.0, vector).value;
                (residuals[anchor] + onward(totals)) / (1.0 + onward(&anchored.times))
            }
        };
        let rates: Vec<_> = anchored.anchors.iter().map(tour).collect();
        if let [rate] = rates[..] {
            add(u, -rate, &anchored.times);
            self.anchored = Some(anchored);
        } else {
            let stopped = anchored.stopped.clone();
            self.anchored = Some(anchored);
            let (rates, _) = self.mixture(&rates);
            let rate = |state: usize, _| rates[state];
            add(u, -1.0, self.evaluator.correction(&stopped, rate, accuracy));
        }
    }

    /// By state: the mean of a number for each class, weighted by the chance of ending up there.
    /// With it comes the widest range of those numbers that one state can reach.
    fn mixture(&mut self, by_class: &[f64]) -> (Vec<f64>, f64) {
        let (model, policy) = (self.model, self.policy);
        let is_live = |state: usize| policy.get(state).is_some_and(|&pair| pair != NONE);
        if let [only] = by_class[..] {
            let mean = |state| if is_live(state) { only } else { 0.0 };
            return ((0..=model.end()).map(mean).collect(), 0.0);
        }
        let classes = &self.classes;
        let extreme = |sign: f64| {
            let own = |state| classes.of(state).map_or(f64::MIN, |c| sign * by_class[c]);
            let successors = |state| moves(model, policy, state);
            classes.graph.largest_reached(successors, own)
        };
        let (depths, heights) = (extreme(-1.0), extreme(1.0));
        let mut means = zeros(model.end() + 1);
        let mut spread = 0.0;
        for state in model.states().filter(|&state| is_live(state)) {
            means[state] = heights[state];
            spread = larger(spread, heights[state] + depths[state]);
        }
        if spread > 0.0 {
            let anchored = self.take_anchored();
            let drift = |state: usize, pair| model.drift(pair, means[state], &means).value;
            let accuracy = f64::EPSILON * spread;
            let step = self
                .evaluator
                .correction(&anchored.stopped, drift, accuracy);
            for state in model.states().filter(|&state| is_live(state)) {
                means[state] = (means[state] + step[state])
                    .min(heights[state])
                    .max(-depths[state]);
            }
            self.anchored = Some(anchored);
        }
        (means, spread)
    }

    /// A bound on the expected time to an anchor, or 0 if sweeps have served so far.
    pub fn anchored_time(&self) -> f64 {
        let anchored = self.anchored.as_ref();
        anchored.map_or(0.0, |anchored| anchored.longest)
    }

    /// A proved bound on the expected time from any state to an anchor. It may be infinite.
    pub fn longest_time(&mut self) -> f64 {
        if self.anchored.is_none()
            && self.is_unichain()
            && let Some(time) = self.time_by_sweeps()
        {
            return time;
        }
        let anchored = self.take_anchored();
        let time = anchored.longest;
        self.anchored = Some(anchored);
        time
    }

    /// With a cost of 1 at the anchor, `u − Pu` is the anchor's share of the time everywhere else.
    fn time_by_sweeps(&mut self) -> Option<f64> {
        let anchor = self.likely_state();
        let cost = |state: usize, _| -f64::from(state == anchor);
        // The anchor's share is seldom below the average one.
        let accuracy = 0.1 / self.model.end() as f64;
        let u = self.evaluator.relative(self.policy, cost, accuracy)?;
        let times: Vec<_> = u.iter().map(|entry| entry - u[anchor]).collect();
        let time = self.proved_time(&times, |state| state == anchor);
        time.is_finite().then_some(time)
    }

    /// If `times` is 0 at the anchors and falls by `m > 0` a step elsewhere, `times/m` is a bound.
    fn proved_time(&self, times: &[f64], is_anchor: impl Fn(usize) -> bool) -> f64 {
        let drifts = self.by_state(|state, pair| self.model.drift(pair, times[state], times));
        let mut least_fall = f64::INFINITY;
        for state in self.model.states() {
            if self.policy[state] != NONE && !is_anchor(state) {
                least_fall = least_fall.min(-drifts[state].value - drifts[state].slack);
            }
        }
        let longest = max_norm(times);
        if least_fall > 0.0 && longest.is_finite() {
            longest / least_fall
        } else {
            f64::INFINITY
        }
    }

    /// The likeliest state of the one class, two steps after an even start in it.
    fn likely_state(&self) -> usize {
        let mut weights = self.recurrent_states();
        for _ in 0..2 {
            let mut following = zeros(weights.len());
            for (&pair, &weight) in self.policy.iter().zip(&weights) {
                if weight > 0.0 {
                    let (next, probability) = self.model.row(pair as usize);
                    for (&next, probability) in next.iter().zip(probability) {
                        following[next as usize] += weight * probability;
                    }
                }
            }
            weights = following;
        }
        self.classes.heaviest(&weights)[0]
    }

    /// 1 in each recurrent state, and 0 elsewhere and at the end.
    fn recurrent_states(&self) -> Vec<f64> {
        let is_recurrent = |state| state < self.model.end() && self.classes.of(state).is_some();
        let states = 0..=self.model.end();
        states.map(|state| f64::from(is_recurrent(state))).collect()
    }

    /// Takes the anchored chain out, making it first if need be. The caller puts it back.
    fn take_anchored(&mut self) -> Anchored {
        if let Some(anchored) = self.anchored.take() {
            return anchored;
        }
        let anchors = self.common_states();
        let mut stopped = self.policy.to_vec();
        for &anchor in anchors.iter().filter(|&&anchor| anchor < self.model.end()) {
            stopped[anchor] = NONE;
        }
        let times = self
            .evaluator
            .correction(&stopped, |_, _| 1.0, 1e-12)
            .to_vec();
        Anchored {
            longest: self.proved_time(&times, |state| stopped[state] == NONE),
            times,
            anchors,
            stopped,
        }
    }

    /// By class: the state with the most discounted visits. The time to a rare one could overflow.
    fn common_states(&self) -> Vec<usize> {
        let start = self.recurrent_states();
        let within = |(&pair, &weight): (&u32, &f64)| if weight > 0.0 { pair } else { NONE };
        let policy: Vec<_> = self.policy.iter().zip(&start).map(within).collect();
        let mut chain = Chain::new(self.model).at(Criterion::Discounted(SCOUTING_DISCOUNT));
        chain.follow(self.model, &policy);
        let mut visits = zeros(start.len());
        // A rough answer will do, and so will one that stalled.
        Solver::default().solve(&chain, Side::Visits, &start, &mut visits, 0.01);
        self.classes.heaviest(&visits)
    }
}
