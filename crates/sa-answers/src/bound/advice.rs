//! What to do about a stepsize whose bound says nothing.
//!
//! A bound is vacuous if it is not even 1% below the initial error or, for a run from `x*`, the sure range. The
//! all-time bounds are judged, or those in mean square if the noise is bounded only so. If they are vacuous at the
//! last step, the answer adds the envelopes at the planned stepsize. The default `β = 2/λ′` is often far too large,
//! above all for a model that ends long before the discount matters.

use std::io::{self, Write};

use sa_core::{Assumptions, Stepsize};
use sa_theory::Guarantee;
use serde::Serialize;

use super::{BoundCurve, by_name};
use crate::{
    Stall, Units,
    present::{bound_table, plain_table},
    short_up,
};

/// The envelopes at the stepsize that the planner chooses for the last step.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct PlannedBounds {
    /// That stepsize.
    #[serde(flatten)]
    pub stepsize: Stepsize,
    /// The envelopes that apply, at the answer's steps. In JSON they are keyed by name.
    #[serde(serialize_with = "by_name")]
    pub bounds: Vec<BoundCurve>,
    /// Whether these too say nothing at the last step.
    pub vacuous: bool,
    /// Whether that stepsize is too small to learn by then.
    pub stall: Option<Stall>,
}

/// What is known of the error without any bound.
pub(crate) struct Baseline {
    error: f64,
    name: &'static str,
    /// Whether bounds are judged by those that hold at all steps, rather than in mean square.
    is_all_time: bool,
}

/// Whether the start is `x*` itself, which no run can improve on.
pub(crate) fn starts_at_the_fixed_point(assumptions: &Assumptions) -> bool {
    /// As a share of `‖x*‖`.
    const NEAR: f64 = 1e-6;
    assumptions.initial_error <= NEAR * assumptions.fixed_point_norm
}

impl Baseline {
    pub fn new(assumptions: &Assumptions, guarantee: Guarantee) -> Self {
        let has_far_start = !starts_at_the_fixed_point(assumptions);
        let (error, name) = if has_far_start {
            (assumptions.initial_error, "initial error")
        } else {
            (
                assumptions.sure_range.unwrap_or(f64::INFINITY),
                "sure range",
            )
        };
        Self {
            error,
            name,
            is_all_time: matches!(guarantee, Guarantee::AllTime(_)),
        }
    }

    /// Whether a bound says more than this, by enough to matter.
    pub fn is_beaten_by(&self, bound: f64) -> bool {
        bound < 0.99 * self.error
    }

    fn judged<'a>(&self, bounds: &'a [BoundCurve]) -> impl Iterator<Item = &'a BoundCurve> {
        (bounds.iter()).filter(|bound| bound.applies && bound.delta.is_some() == self.is_all_time)
    }

    /// The steps at which no bound says more than this.
    pub fn vacuous_at(&self, at: &[u64], bounds: &[BoundCurve]) -> Vec<u64> {
        let says_more = |index: usize| {
            self.judged(bounds)
                .any(|it| self.is_beaten_by(it.error[index].0))
        };
        let vacuous = (0..at.len()).filter(|&index| !says_more(index));
        let mut steps: Vec<_> = vacuous.map(|index| at[index]).collect();
        steps.sort_unstable();
        steps
    }

    /// A sentence on the steps at which `subject`, a stepsize, says nothing.
    pub fn advice(&self, subject: &str, bounds: &[BoundCurve], vacuous: &[u64]) -> Option<String> {
        let sense = if self.is_all_time {
            "all-time"
        } else if self.judged(bounds).any(BoundCurve::is_of_a_moment) {
            "moment"
        } else {
            "mean-square"
        };
        let steps = match vacuous {
            [] => return None,
            _ if self.judged(bounds).next().is_none() => {
                return Some(format!("{subject} gives no {sense} bound."));
            }
            [step] => format!("step {step}"),
            [first, .., last] => format!("steps {first} to {last}"),
        };
        Some(format!(
            "{subject} gives a vacuous {sense} bound at {steps}: it is not even 1% below the {}, {}.",
            self.name,
            short_up(self.error)
        ))
    }
}

impl PlannedBounds {
    pub(super) fn write_text(
        &self,
        out: &mut dyn Write,
        at: &[u64],
        units: &Units,
    ) -> io::Result<()> {
        let stepsize = units.describe(&self.stepsize);
        writeln!(out, "With the planned stepsize, {stepsize}:\n")?;
        bound_table(out, at, &[], &self.bounds)?;
        plain_table(out, at, &self.bounds)?;
        if self.vacuous {
            writeln!(out, "That is vacuous too: the worst case needs more steps.")?;
        }
        if let Some(stall) = &self.stall {
            writeln!(out, "Do not run it: {stall}.")?;
        }
        writeln!(
            out,
            "That stepsize is best for the bound, and a real run may do better with another: \
             on a model, `sa plan` measures it."
        )
    }
}
