//! The counted model: the counts laid out by state and pair, as rewards to be maximised.

mod layout;
mod unrolled;

use std::{borrow::Cow, ops::Range};

use sa_theory::Moment;

pub(crate) use layout::without_actions;
pub(crate) use unrolled::check_horizon;

use crate::{
    Interval,
    counts::{Epoch, Sums},
};

/// One next state of one pair.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Edge {
    /// [`Counted::end`] if the episode ended, or was cut off.
    pub next: u32,
    /// Whether its steps were cut off. Every bound must then add what they may have gone on to.
    pub is_cut_off: bool,
    /// Its share of the pair's samples.
    pub share: f64,
    /// The mean and the variance of its rewards, and the range that they showed.
    pub mean: f64,
    pub variance: f64,
    pub seen: Interval,
    /// What the offsets of its [`Sums`] are measured from.
    pub base: f64,
}

/// A state and an action that was tried there.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Pair {
    pub state: u32,
    pub action: u32,
    pub samples: f64,
    /// The declared range of its rewards.
    pub rewards: Interval,
    /// The most by which rounding has moved its mean rewards.
    pub rounding: f64,
    /// The most by which clipping its rewards can have moved their true mean.
    pub bias: f64,
}

impl Pair {
    /// What every bound on its mean is widened by.
    #[inline]
    pub fn slack(&self) -> f64 {
        self.rounding + self.bias
    }
}

/// The declaration in numbers, for rewards to be maximised.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Known {
    pub discount: f64,
    /// −1 if the user's numbers are costs.
    pub sign: f64,
    pub rewards: Interval,
    pub returns: Interval,
    pub can_end: bool,
    /// The moment of the rewards, if they have no range. `rewards` is then the range of their means.
    pub moment: Option<Moment>,
    /// The range of the values of the end and of the states that were never seen, if there can be any.
    pub outside: Interval,
    /// The same without the end.
    pub unseen: Interval,
    /// Whether a step that was cut off may have ended, and whether it went on as those that were not.
    pub cut_offs_may_end: bool,
    pub independent_cutoffs: bool,
    /// The most next states that there are, the end included.
    pub possible: f64,
}

/// A vector by state has one more entry than there are states: a 0 for the end.
#[derive(Clone, Debug)]
pub(crate) struct Counted {
    pub known: Known,
    pub pairs: Vec<Pair>,
    pub edges: Vec<Edge>,
    first_pair: Vec<u32>,
    first_edge: Vec<u32>,
    /// By state: whether it was seen, and whether it has a declared action that was never tried.
    pub seen: Vec<bool>,
    pub has_untried: Vec<bool>,
    /// The ranges of rewards that were declared for pairs that were never tried, each with its state.
    pub untried_rewards: Vec<(usize, Interval)>,
    pub has_cut_offs: bool,
    /// The edge of each outcome of the counts.
    pub edge_of: Vec<u32>,
    /// What all counts are multiplied by. It is 1, but for a forecast.
    pub scale: f64,
    unrolled: Option<Box<unrolled::Unrolled>>,
}

impl Counted {
    /// The number of states, which is also the index of the end.
    #[inline]
    pub fn end(&self) -> usize {
        self.seen.len()
    }

    #[inline]
    pub fn states(&self) -> Range<usize> {
        0..self.end()
    }

    #[inline]
    pub fn pairs_of(&self, state: usize) -> Range<usize> {
        self.first_pair[state] as usize..self.first_pair[state + 1] as usize
    }

    #[inline]
    pub fn edge_range(&self, pair: usize) -> Range<usize> {
        self.first_edge[pair] as usize..self.first_edge[pair + 1] as usize
    }

    #[inline]
    pub fn edges_of(&self, pair: usize) -> &[Edge] {
        &self.edges[self.edge_range(pair)]
    }

    /// A pair's edges to states that were shown.
    pub fn onward_edges(&self, pair: usize) -> &[Edge] {
        let edges = self.edges_of(pair);
        &edges[..edges.partition_point(|edge| (edge.next as usize) < self.end())]
    }

    /// Their share of its samples.
    pub fn onward_share(&self, pair: usize) -> f64 {
        self.onward_edges(pair).iter().map(|edge| edge.share).sum()
    }

    /// Their next states, each with its share of them.
    pub fn onward(&self, pair: usize) -> impl Iterator<Item = (usize, f64)> + Clone + '_ {
        let total = self.onward_share(pair);
        let edges = self
            .onward_edges(pair)
            .iter()
            .filter(|edge| edge.share > 0.0);
        edges.map(move |edge| (edge.next as usize, edge.share / total))
    }

    /// The edge of a pair's steps that were cut off, if it has any.
    #[inline]
    pub fn cut_off_edge(&self, pair: usize) -> Option<&Edge> {
        if !self.has_cut_offs {
            return None;
        }
        // Only the end comes after it.
        let mut last = self.edges_of(pair).iter().rev().take(2);
        last.find(|edge| edge.is_cut_off)
    }

    /// The edges of all a state's pairs.
    #[inline]
    pub fn edges_from(&self, state: usize) -> &[Edge] {
        let pairs = self.pairs_of(state);
        &self.edges[self.first_edge[pairs.start] as usize..self.first_edge[pairs.end] as usize]
    }

    /// The pair of a state and an action, if it was tried.
    pub fn find(&self, state: usize, action: u32) -> Option<usize> {
        let range = self.pairs_of(state);
        let place = self.pairs[range.clone()].binary_search_by_key(&action, |pair| pair.action);
        place.ok().map(|place| range.start + place)
    }

    /// The mean of `r + γV(s')` over a pair's samples.
    #[inline]
    pub fn mean_target(&self, pair: usize, values: &[f64]) -> f64 {
        let target = |edge: &Edge| edge.mean + self.known.discount * values[edge.next as usize];
        self.edges_of(pair)
            .iter()
            .map(|edge| edge.share * target(edge))
            .sum()
    }

    /// The variance of `r + γV(s')` over a pair's samples, given their mean.
    pub fn target_variance(&self, pair: usize, values: &[f64], mean: f64) -> f64 {
        let mut variance = 0.0;
        for edge in self.edges_of(pair) {
            let offset = edge.mean + self.known.discount * values[edge.next as usize] - mean;
            variance += edge.share * (edge.variance + offset * offset);
        }
        variance
    }

    /// The range of the mean of `f(s')` over a pair's samples.
    #[inline]
    pub fn mean_next(&self, pair: usize, ranges: &[Interval]) -> Interval {
        let mut total = Interval::default();
        for edge in self.edges_of(pair) {
            total += ranges[edge.next as usize] * edge.share;
        }
        total
    }

    /// Whether as many states were seen as there can be.
    pub fn has_seen_all(&self) -> bool {
        self.known.unseen == Interval::EMPTY
    }

    /// The range of the values of all states that were seen.
    pub fn hull(&self, ranges: &[Interval]) -> Interval {
        let seen = self.states().filter(|&state| self.seen[state]);
        Interval::hull_of(seen.map(|state| ranges[state]))
    }

    /// The edge of an outcome of the counts, and its sums in this model's sign and scale.
    pub fn place(&self, outcome: u32, sums: Sums) -> (usize, Sums) {
        let signed = Sums {
            first: self.known.sign * sums.first,
            ..sums
        };
        (
            self.edge_of[outcome as usize] as usize,
            signed.times(self.scale),
        )
    }

    /// What an epoch added to each edge.
    pub fn by_edge(&self, epoch: &Epoch) -> Vec<Sums> {
        if let Some(steps) = self.horizon() {
            return self.one_step().by_edge(epoch).repeat(steps);
        }
        let mut added = vec![Sums::default(); self.edges.len()];
        for &(outcome, sums) in &epoch.outcomes {
            let (edge, sums) = self.place(outcome, sums);
            added[edge].add(sums, 1.0);
        }
        // More steps would not repeat an epoch's own luck, so a forecast spreads them as all the steps are.
        for pair in (0..self.pairs.len()).filter(|_| self.scale != 1.0) {
            let added = &mut added[self.edge_range(pair)];
            let steps: f64 = added.iter().map(|sums| sums.count).sum();
            for (sums, edge) in added.iter_mut().zip(self.edges_of(pair)) {
                *sums = Sums::of(edge.mean - edge.base, steps * edge.share);
                sums.second += sums.count * edge.variance;
            }
        }
        added
    }

    /// How many steps were taken in a state.
    pub fn visits_to(&self, state: usize) -> f64 {
        self.pairs[self.pairs_of(state)]
            .iter()
            .map(|pair| pair.samples)
            .sum()
    }

    /// The model as it would be if every count were so many times as large.
    pub fn scaled(mut self, factor: f64) -> Self {
        self.scale *= factor;
        if let Some(mut unrolled) = self.unrolled.take() {
            unrolled.one_step = unrolled.one_step.scaled(factor);
            self.unrolled = Some(unrolled);
        }
        for pair in &mut self.pairs {
            pair.samples *= factor;
        }
        if let Some(moment) = self.known.moment {
            self.clip(moment);
        }
        self
    }

    /// `P̂` of claim P13. The model in which each pair's cut-offs went where its other steps went on to. Their edge
    /// keeps its share, and leads to the end, only if no step of the pair shows that. Its variances are those of no
    /// samples.
    pub fn without_cut_offs(&self) -> Cow<'_, Self> {
        let mut model = Cow::Borrowed(self);
        if self.has_cut_offs {
            model.to_mut().spread_cut_offs();
        }
        model
    }

    /// Turns it into the model [`without_cut_offs`](Self::without_cut_offs).
    pub fn spread_cut_offs(&mut self) {
        for pair in 0..self.pairs.len() {
            let Some(&cut_off) = self.cut_off_edge(pair) else {
                continue;
            };
            let (shown, onward) = (self.onward_share(pair), self.onward_edges(pair).len());
            if shown == 0.0 {
                continue;
            }
            let range = self.edge_range(pair);
            let edges = &mut self.edges[range];
            for edge in &mut edges[..onward] {
                edge.share *= (shown + cut_off.share) / shown;
                edge.mean += cut_off.share / (shown + cut_off.share) * (cut_off.mean - edge.mean);
            }
            edges[onward].share = 0.0;
        }
    }

    /// Among how many ways of clipping its rewards each pair shares its part of `δ`.
    pub fn clips(&self) -> f64 {
        self.known
            .moment
            .map_or(1.0, |_| f64::from(super::clipping::CLIPS))
    }

    /// Takes the samples, shares and mean rewards from other sums by edge, such as those of the past.
    pub fn recount(&mut self, sums: &[Sums]) {
        for pair in 0..self.pairs.len() {
            let range = self.edge_range(pair);
            let samples: f64 = sums[range.clone()].iter().map(|sums| sums.count).sum();
            self.pairs[pair].samples = samples;
            for (edge, sums) in self.edges[range.clone()].iter_mut().zip(&sums[range]) {
                edge.share = if samples > 0.0 {
                    sums.count / samples
                } else {
                    0.0
                };
                edge.mean = edge.base + sums.mean();
                edge.variance = sums.variance();
            }
        }
    }
}
