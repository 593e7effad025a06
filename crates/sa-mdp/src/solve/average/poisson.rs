//! The Poisson equation `g + u = b + Pu` of one policy, for any rewards `b`.
//!
//! A chain with one class that mixes quickly needs only sweeps. Any other is stopped at one common
//! state of each class, its anchor, which leaves systems of totals that the other solvers take.

use super::{
    classes::{Classes, by_state, moves},
    times,
};
use crate::solve::{
    afterstates::Lookahead,
    blocks::{add, larger, max_norm},
    decisions::{Advantage, Decisions, NONE},
    distribution::SCOUTING_DISCOUNT,
    linear::Evaluator,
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

/// What sweeps have shown of the time to an anchor.
#[derive(Clone, Copy)]
enum SweptTime {
    Untried,
    TooSlow,
    AtMost(f64),
}

/// Up to this many states, sweeps are tried first whatever the shape of the chain.
const FEW_STATES: usize = 256;

/// Solves the equations of one policy.
pub(super) struct Poisson<'a> {
    model: &'a Decisions<'a>,
    policy: &'a [u32],
    pub classes: Classes,
    evaluator: Evaluator<'a>,
    /// Made when sweeps first prove too slow.
    anchored: Option<Anchored>,
    swept_time: SweptTime,
}

impl<'a> Poisson<'a> {
    pub fn new(model: &'a Decisions, policy: &'a [u32]) -> Self {
        let mut evaluator = Evaluator::new(model);
        // A time to one state also proves that there is one class, which spares the search for components.
        let chain = evaluator.follow(policy);
        let may_mix = chain.is_wide() || chain.states <= FEW_STATES;
        let swept = may_mix.then(|| times::by_sweeps(model, policy, &mut evaluator));
        let (classes, swept_time) = match swept {
            Some(Some((anchor, time))) => (
                Classes::around(anchor, evaluator.reached(policy, anchor)),
                SweptTime::AtMost(time),
            ),
            Some(None) => (Classes::new(model, policy), SweptTime::TooSlow),
            None => (Classes::new(model, policy), SweptTime::Untried),
        };
        Self {
            model,
            policy,
            classes,
            evaluator,
            anchored: None,
            swept_time,
        }
    }

    /// Whether sweeps have found the time to an anchor, and so are likely to solve the other equations.
    pub fn mixes_quickly(&self) -> bool {
        matches!(self.swept_time, SweptTime::AtMost(_))
    }

    /// Whether every state leads to one class, which is not the end.
    pub fn is_unichain(&self) -> bool {
        self.classes.members.len() == 1 && self.classes.of(self.model.end()).is_none()
    }

    /// Improves `u` until `b + Pu − u` is within `accuracy(u)` of the averages, or stops improving.
    /// `term(state, pair, u)` computes that sum.
    ///
    /// With the averages comes the most by which the long-run average of `u` has moved. It may be infinite.
    pub fn solve(
        &mut self,
        term: impl Fn(usize, usize, &Lookahead) -> Advantage + Sync,
        u: &mut [f64],
        accuracy: impl Fn(&[f64]) -> f64,
    ) -> (Averages, f64) {
        let mut before = f64::INFINITY;
        let mut moved = 0.0;
        loop {
            let (averages, residuals) = self.measure(&term, u);
            // The rounding of a long series alone leaves more than a quarter of the slack.
            let share = if self.mixes_quickly() { 0.5 } else { 0.25 };
            let goal = accuracy(u).max(share * averages.slack);
            let is_improving = averages.miss < before / 2.0;
            if averages.miss <= goal || !is_improving {
                return (averages, moved);
            }
            before = averages.miss;
            moved += self.correct(&residuals, u, goal / 4.0);
        }
    }

    /// The averages that the terms `b + Pu − u` prove, and by state how far each term is above them.
    pub fn measure(
        &mut self,
        term: impl Fn(usize, usize, &Lookahead) -> Advantage + Sync,
        u: &[f64],
    ) -> (Averages, Vec<f64>) {
        let terms = by_state(self.model, self.policy, u, term);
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

    /// Adds to `u` a solution of the equation whose rewards are `residuals`, and returns the most by which
    /// that moved its long-run average.
    fn correct(&mut self, residuals: &[f64], u: &mut [f64], accuracy: f64) -> f64 {
        let residual = |state: usize, _| residuals[state];
        if self.anchored.is_none()
            && self.is_unichain()
            && let Some(step) = self.evaluator.relative(self.policy, residual, accuracy)
        {
            add(u, 1.0, step.values);
            return step.off_centre + f64::EPSILON * max_norm(u);
        }
        self.correct_by_anchors(residuals, u, accuracy);
        f64::INFINITY
    }

    fn correct_by_anchors(&mut self, residuals: &[f64], u: &mut [f64], accuracy: f64) {
        let residual = |state: usize, _| residuals[state];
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
        let classes = &self.classes;
        let (Some(graph), [_, _, ..]) = (&classes.graph, by_class) else {
            let mean = |state| if is_live(state) { by_class[0] } else { 0.0 };
            return ((0..=model.end()).map(mean).collect(), 0.0);
        };
        let extreme = |sign: f64| {
            let own = |state| classes.of(state).map_or(f64::MIN, |c| sign * by_class[c]);
            let successors = |state| moves(model, policy, state);
            graph.largest_reached(successors, own)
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
            && let Some(time) = self.time_by_sweeps()
        {
            return time;
        }
        let anchored = self.take_anchored();
        let time = anchored.longest;
        self.anchored = Some(anchored);
        time
    }

    fn time_by_sweeps(&mut self) -> Option<f64> {
        match self.swept_time {
            SweptTime::AtMost(time) => Some(time),
            SweptTime::Untried if self.is_unichain() => {
                times::by_sweeps(self.model, self.policy, &mut self.evaluator).map(|(_, time)| time)
            }
            SweptTime::Untried | SweptTime::TooSlow => None,
        }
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
            longest: times::proved(self.model, self.policy, &times, |state| {
                stopped[state] == NONE
            }),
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
        let scouting = Criterion::Discounted(SCOUTING_DISCOUNT);
        // A rough answer will do, and so will one that stalled.
        let (visits, _) = Evaluator::new(self.model)
            .factoring(scouting)
            .visits(&policy, &start, 0.01);
        self.classes.heaviest(&visits)
    }
}
