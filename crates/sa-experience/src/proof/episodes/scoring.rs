//! What an episode may return, given its steps so far.

use sa_mdp::{Criterion, Step};
use serde::{Deserialize, Serialize};

use crate::{Declaration, Interval};

/// How rewards add up to a return, and the sure range of that.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Scoring {
    /// The declaration, without what bears on states and actions.
    declared: Declaration,
    /// The range `[g_lo, g_hi]` of a whole episode's return.
    pub range: Interval,
}

/// An episode so far.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Progress {
    pub steps: u32,
    earned: f64,
    /// `γ^t`, or 0 once nothing more can be earned.
    pub weight: f64,
    /// Whether the last step's next state is not known, so that it may have been the end.
    pub is_cut_off: bool,
}

impl Progress {
    pub const START: Self = Self {
        steps: 0,
        earned: 0.0,
        weight: 1.0,
        is_cut_off: false,
    };
}

/// A return, or the nearest that an episode could still come to, that the declared range rules out.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct OutOfRange(pub f64);

impl Scoring {
    /// There is none for the average reward, for rewards without a range, or for a malformed declaration.
    pub fn new(declared: &Declaration) -> Option<Self> {
        if declared.criterion == Criterion::Average || declared.moment.is_some() {
            return None;
        }
        let any_step = declared.return_range().ok()?;
        let whole = |horizon| declared.returns_within(horizon);
        Some(Self {
            range: declared.horizon.map_or(any_step, whole),
            declared: Declaration {
                horizon: declared.horizon,
                returns: declared.returns,
                never_ends: declared.never_ends,
                ..Declaration::new(declared.criterion.discount(), declared.rewards).ok()?
            },
        })
    }

    /// Whether a return is a plain total, and may be all one step's, as when an episode is won or lost.
    pub fn is_win_or_lose(&self) -> bool {
        let declared = &self.declared;
        declared.criterion == Criterion::Total
            && declared.horizon.is_none()
            && declared.rewards.width() >= self.range.width()
    }

    /// Adds a step that paid `reward` and led to `next`.
    #[inline]
    pub fn advance(&self, progress: &mut Progress, reward: f64, next: Option<u32>) {
        progress.earned += progress.weight * reward;
        progress.steps = progress.steps.saturating_add(1);
        progress.is_cut_off = next == Some(Step::UNKNOWN_STATE);
        let is_over = next.is_none() || Some(progress.steps) == self.declared.horizon;
        progress.weight *= if is_over {
            0.0
        } else {
            self.declared.criterion.discount()
        };
    }

    /// Claim E3. The least and the most that it can return.
    pub fn possible(&self, progress: &Progress) -> Result<Interval, OutOfRange> {
        let to_go = |horizon: u32| {
            self.declared
                .returns_within(horizon.saturating_sub(progress.steps))
        };
        let mut rest = self.declared.horizon.map_or(self.range, to_go);
        if progress.is_cut_off && !self.declared.never_ends {
            rest = rest.hull(Interval::point(0.0));
        }
        let possible = rest * progress.weight + progress.earned;
        // The rewards may have been rounded to 32 bits.
        let slack = 4.0 * f64::from(f32::EPSILON) * self.range.magnitude();
        if possible.intersect(self.range).width() < -slack {
            return Err(OutOfRange(possible.nearest(self.range.middle())));
        }
        Ok(Interval::new(
            self.range.nearest(possible.low),
            self.range.nearest(possible.high),
        ))
    }
}

/// How far what is `possible` lies above the low end of a range, and how far below its high end.
pub(crate) fn margins(possible: Interval, range: Interval) -> [f64; 2] {
    [possible.low - range.low, range.high - possible.high]
}
