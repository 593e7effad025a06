//! The best of the methods for the value from the start, under one `δ`.

use serde::{Deserialize, Serialize};

use crate::{Conclusions, Declaration, EpisodeBounds, Episodes, Interval, NotReplayed, StartFrom};

/// Where the counts' interval is in doubt beside the returns' own, it is not used unless it is this many times narrower.
const MUCH_NARROWER: f64 = 3.0;

/// What gave one end of an interval.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::IntoStaticStr)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
#[non_exhaustive]
pub enum Method {
    /// Nothing but the declared range.
    Range,
    /// The counts, pair by pair.
    Bracket,
    /// The counts, with their errors pooled.
    Pooled,
    /// The logged episodes' own returns.
    Episodes,
    /// The logged episodes' returns, weighted by propensities.
    Propensities,
    /// Episodes that were replayed from the steps.
    Replay,
}

impl Method {
    /// Its name in an answer.
    pub fn name(self) -> &'static str {
        self.into()
    }
}

/// What whole episodes added to some [`Conclusions`].
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct FromEpisodes {
    /// Each method that gave an interval for the start.
    pub intervals: Vec<(Method, EpisodeBounds)>,
    /// Whether the policy was learnt from the early steps, and has its bound from a replay of the later ones.
    pub floor_is_replayed: bool,
    /// Why there was no replay, if there could have been.
    pub not_replayed: Option<NotReplayed>,
    /// Whether the logged returns contradict the counts, so that all that rests on those is left out.
    pub contradict_counts: bool,
}

impl FromEpisodes {
    /// The interval of one method.
    pub fn of(&self, method: Method) -> Option<&EpisodeBounds> {
        let found = self.intervals.iter().find(|it| it.0 == method);
        found.map(|(_, bounds)| bounds)
    }
}

impl Conclusions {
    /// What whole episodes prove by themselves. Nothing is said of any state, or of the best policy.
    pub fn of_episodes(
        method: Method,
        bounds: EpisodeBounds,
        episodes: &Episodes,
        declared: &Declaration,
    ) -> Self {
        let (returns, sign) = (episodes.range(), declared.objective.sign());
        let mut conclusions = Self {
            states: Vec::new(),
            pairs: Vec::new(),
            untried: returns,
            start_from: episodes.start_from(),
            start_estimate: None,
            standard_error: None,
            uncovered: 0.0,
            start: returns,
            best_bound: sign * (returns * sign).high,
            policy_bound: 0.0,
            policy_loss: returns.width(),
            table_error: None,
            returns,
            pooled: false,
            from_episodes: FromEpisodes::default(),
            schedule: Vec::new(),
            counted_schedule: Vec::new(),
        };
        conclusions.take_in(method, bounds, declared);
        conclusions
    }

    /// The methods that gave the lower and the upper end of [`start`](Self::start).
    pub fn methods(&self) -> [Method; 2] {
        let ends = |interval: Interval| [interval.low, interval.high];
        [0, 1].map(|end| {
            let mut intervals = self.from_episodes.intervals.iter();
            let own = ends(self.start)[end];
            match intervals.find(|(_, bounds)| ends(bounds.value)[end] == own) {
                _ if own == ends(self.returns)[end] => Method::Range,
                Some(&(method, _)) => method,
                None if self.from_episodes.floor_is_replayed && own == self.policy_bound => {
                    Method::Replay
                }
                None if self.pooled => Method::Pooled,
                None => Method::Bracket,
            }
        })
    }

    /// The counted model's value from the start, even where it is no estimate.
    pub(crate) fn counted_start(&self) -> f64 {
        let counted: f64 = self
            .states
            .iter()
            .map(|state| state.start_share * state.counted)
            .sum();
        self.returns.nearest(self.start_estimate.unwrap_or(counted))
    }

    /// Claim E9. Takes in another interval for the policy's value from the start.
    pub(crate) fn take_in(
        &mut self,
        method: Method,
        bounds: EpisodeBounds,
        declared: &Declaration,
    ) {
        let sign = declared.objective.sign();
        let (own, other) = (self.start, bounds.value);
        // The logged returns assume the least, so they stand where the rest is in doubt.
        // Over a horizon, so is that the behaviour did not depend on the step.
        let leaves_out_mean = bounds.estimate.is_some_and(|(mean, _)| !own.contains(mean));
        let is_doubtful =
            method == Method::Episodes && (leaves_out_mean || declared.horizon.is_some());
        self.start = if is_doubtful && other.width() <= MUCH_NARROWER * own.width() {
            other
        } else {
            own.reconcile(other)
        };
        let floor = (self.start * sign).low;
        let by_values = (sign * self.best_bound - floor).max(0.0);
        let is_narrowed = self.start == own.intersect(other);
        self.policy_loss = if is_narrowed {
            self.policy_loss.min(by_values)
        } else {
            by_values
        };
        self.policy_bound = sign * floor + 0.0;
        if let StartFrom::State(state) = self.start_from
            && let Some(state) = self.states.get_mut(state as usize)
        {
            (state.value, state.policy_bound) = (self.start, self.policy_bound);
            state.counted = self.start.nearest(state.counted);
            state.estimate = state.estimate.map(|_| state.counted);
        }

        let inside = self
            .start_estimate
            .map(|estimate| self.start.nearest(estimate));
        let plain = bounds
            .estimate
            .filter(|_| inside.is_none() || other.width() <= own.width());
        self.start_estimate = plain.map(|(mean, _)| self.start.nearest(mean)).or(inside);
        self.standard_error = plain.map(|(_, error)| error).or(self.standard_error);
        self.from_episodes.intervals.push((method, bounds));
    }
}
