//! One whole envelope: its walks from each start, and what they prove.

use sa_core::{CoreError, Family, Stepsize};

use super::{
    KnownModel, Restart,
    dynamics::Extent,
    family,
    mean::Mean,
    walk::{Proved, Walk, level},
};
use crate::{FailureProbability, TheoryError};

/// Beyond the last step that it must reach, a walk goes on only while it has taken less work than this.
const FURTHER_WORK: f64 = 2e8;

/// How far to go.
#[derive(Clone, Copy)]
pub(super) struct Reach {
    /// As for a [`Walk`].
    pub growth: f64,
    pub last_step: u64,
    /// The step to go on to, if that is cheap.
    pub furthest: u64,
    /// An error within which to stop at once.
    pub goal: f64,
    /// The step after which the error is that of the mean.
    pub average_after: Option<u64>,
}

/// What has been proved so far.
pub(super) struct Record<'a> {
    model: &'a KnownModel,
    stepsize: Family,
    reach: Reach,
    delta: f64,
    mean: Option<Mean<'a>>,
    /// The last step of each stretch, and the bound throughout it.
    pub stairs: Vec<(u64, f64)>,
    /// The error of each entry at the last step, once that is reached.
    pub entries: Vec<f64>,
    /// The step from which every iterate's greedy policy is optimal.
    pub optimal_from: Option<u64>,
    pub work: f64,
}

impl<'a> Record<'a> {
    pub fn new(
        model: &'a KnownModel,
        (stepsize, delta): (&Stepsize, FailureProbability),
        restarts: &[Restart],
        reach: Reach,
    ) -> Result<Self, TheoryError> {
        let (first, start) = model.beginning(stepsize)?;
        let (family, after) = (family(stepsize)?, reach.average_after);
        let initial = model.dynamics.start();
        // A level is for three events of a pair. The mean of its `z` adds two, and a `Δ` with two sides one.
        let has_two_sides = model.dynamics.table.value.is_some();
        let events = 3.0 + 2.0 * f64::from(after.is_some()) + f64::from(has_two_sides);
        let mut record = Self {
            model,
            stepsize: family,
            reach,
            delta: delta.get() * (3.0 / events),
            mean: after.map(|after| Mean::new(model, family, after, first.max(after))),
            stairs: vec![(0, model.radius(&initial))],
            entries: model.errors(&initial).collect(),
            optimal_from: None,
            work: 0.0,
        };
        record.add_the_sure_extent(first);
        let mut walk = record.walk(first, start);

        // A mean needs `z` to start afresh where it does, and never again.
        let latest = after.map_or(reach.last_step, |after| {
            first.max(after).min(reach.last_step)
        });
        let for_the_mean = after.filter(|&after| after <= latest).map(|step| Restart {
            step,
            error: f64::INFINITY,
        });
        for restart in restarts.iter().chain(&for_the_mean) {
            if !(record.step()..=latest).contains(&restart.step) {
                continue;
            }
            let known = record.follow(&mut walk, restart.step)?;
            let error = restart.error + model.dynamics.table.fixed_point_error;
            let must = walk.step < restart.step || Some(restart.step) == after;
            if must || restart.error < model.radius(&known) {
                let extent = known.within(&Extent::uniform(known.above.len(), error));
                walk = record.walk(restart.step, extent);
            }
        }
        let furthest = match after {
            Some(after) if after > latest => reach.last_step,
            _ => reach.furthest.max(reach.last_step),
        };
        record.follow(&mut walk, furthest)?;
        Ok(record)
    }

    fn walk(&self, step: u64, extent: Extent) -> Walk<'a> {
        Walk::new(
            self.model,
            (self.stepsize, self.delta, self.reach.growth),
            step,
            extent,
        )
    }

    pub fn step(&self) -> u64 {
        self.stairs.last().map_or(0, |stair| stair.0)
    }

    pub fn error(&self) -> f64 {
        self.stairs.last().map_or(f64::INFINITY, |stair| stair.1)
    }

    /// Adds the steps up to `end`, which are all before the mean begins or all after.
    fn add(&mut self, end: u64, extent: &Extent, proved: Option<&Proved>) {
        let from = self.step();
        let block = proved.map(|it| (it, level(extent.above.len(), end, self.delta)));
        let mean = self.mean.as_mut().filter(|mean| mean.after <= from);
        let of_the_mean = mean.map(|mean| mean.add([from, end], extent, block));
        let extent = of_the_mean.as_ref().unwrap_or(extent);
        if from < self.reach.last_step {
            self.entries = self.model.errors(extent).collect();
        }
        let is_optimal = proved.is_some_and(|it| self.model.is_greedy_optimal(it));
        self.optimal_from = self.optimal_from.or(Some(from)).filter(|_| is_optimal);
        self.stairs.push((end, self.model.radius(extent)));
    }

    fn sure_until(&self, step: u64) -> Extent {
        self.model.dynamics.sure_until(self.stepsize, step)
    }

    fn add_the_sure_extent(&mut self, end: u64) {
        let after = self.mean.as_ref().map(|mean| mean.after.min(end));
        for end in after.into_iter().chain([end]) {
            if self.step() < end {
                self.add(end, &self.sure_until(end), None);
            }
        }
    }

    /// Walks to `end`, unless the reach stops it, and returns where `x` is then. Where the walk fails, only
    /// the sure extent holds.
    fn follow(&mut self, walk: &mut Walk, end: u64) -> Result<Extent, CoreError> {
        let Reach {
            last_step, goal, ..
        } = self.reach;
        let wants_more = |walk: &Walk| walk.step < last_step || walk.work < FURTHER_WORK;
        while walk.step < end && wants_more(walk) && self.error() > goal {
            if self.model.cancel.is_cancelled() {
                return Err(CoreError::Cancelled);
            }
            let before = walk.work;
            let proved = walk.advance(end);
            self.work += walk.work - before;
            let Some(proved) = proved else {
                self.add_the_sure_extent(end);
                return Ok(self.sure_until(end));
            };
            self.add(walk.step, &proved.extent, Some(&proved));
        }
        Ok(walk.extent.clone())
    }
}
