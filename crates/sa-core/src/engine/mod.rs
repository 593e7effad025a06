//! The replicate engine.

mod distribution;
mod fingerprint;
mod grouping;
mod instructions;
mod iterates;
pub(crate) mod plain;
mod reading;
mod schedule;
mod summary;
mod watch;

use std::ops::Range;

pub use distribution::Distribution;
use fingerprint::Fingerprint;
pub use instructions::InstructionSet;
pub use iterates::Iterates;
use ndarray::{Array1, AsArray};
use reading::ReadingBlock;
pub use reading::Score;
use sa_norms::Norm;
pub use summary::{Crossings, Divergence, Summary};
pub use watch::Limit;
use watch::Stairs;

use crate::{Cancel, CoreError, Operator, Requirement::Positive, Stepsize, kernel::BlockSpec};

/// What the engine measures at each step.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Quantity {
    /// `‖x − x*‖`.
    #[default]
    Error,
    /// `‖ξ‖`.
    AveragedNoise,
    /// `‖z − x*‖`.
    AuxiliaryError,
}

/// Hears from a run while it goes. It is called from the run's threads.
pub trait Monitor: Sync {
    /// This many more steps have been taken, counted over all replicates.
    fn advanced(&self, _steps: u64) {}

    /// More replicates have finished. `summary` holds all that have, and can be resumed from.
    fn finished(&self, _summary: &Summary) {}
}

impl Monitor for () {}

/// Many independent runs of one iteration, on vector lanes and threads.
///
/// Replicate `r` depends only on the seed and on `r`. Memory does not grow with the replicates, and
/// grows only with the logarithm of the steps.
#[derive(Clone, derive_more::Debug, derive_setters::Setters)]
#[must_use]
pub struct Replicates<'a> {
    #[setters(skip)]
    stepsize: Stepsize,
    #[setters(skip)]
    checkpoints: Vec<u64>,
    /// Runs the replicates with these numbers instead: one share of a larger run.
    #[setters(rename = "only")]
    range: Range<u64>,
    #[setters(skip)]
    start: Option<Array1<f64>>,
    /// Sets the seed.
    seed: u64,
    /// Measures `ξ` or `z` in place of the error. That needs `f` at every step, so it is slower.
    #[setters(rename = "measure")]
    quantity: Quantity,
    /// Measures the largest error of an entry, where the operator's norm is a weighted max norm.
    #[setters(bool)]
    without_weights: bool,
    /// Beyond this step, if there is one, measures the error of the Polyak–Ruppert average: the mean of
    /// the iterates since then. That reads every entry at every step, so it is slower.
    average_after: Option<u64>,
    /// At the checkpoints, records this score of the iterate or the average, in place of its error.
    #[setters(strip_option)]
    #[debug(skip)]
    score: Option<Score<'a>>,
    #[debug(skip)]
    #[setters(skip)]
    limits: Vec<&'a dyn Limit>,
    /// Uses this many threads, in place of rayon's current pool.
    #[setters(strip_option)]
    threads: Option<usize>,
    /// Uses this instruction set, in place of the best.
    instructions: InstructionSet,
    /// Stops soon after the flag is set. The summary then holds only the replicates that finished.
    #[setters(rename = "cancel_on")]
    cancel: Cancel,
    /// Reports progress.
    #[debug(skip)]
    monitor: &'a dyn Monitor,
    /// Goes on from a partial summary of this same run, skipping the replicates that it holds.
    /// [`run`](Self::run) refuses the summary of another seed, stepsize, start, quantity, operator or limit.
    ///
    /// An operator is code, so it is known by its fixed point, its constants and its first few samples. The
    /// samples are left out beyond 4,096 coordinates if the run has under 1,000 steps.
    #[setters(rename = "resume", strip_option)]
    resumed: Option<Summary>,
}

impl<'a> Replicates<'a> {
    /// `replicates` runs of `steps` steps each, from 0 and with seed 0.
    pub fn new(stepsize: Stepsize, steps: u64, replicates: u64) -> Self {
        Self {
            stepsize,
            checkpoints: Self::checkpoints_to(steps),
            range: 0..replicates,
            start: None,
            seed: 0,
            quantity: Quantity::Error,
            without_weights: false,
            average_after: None,
            score: None,
            limits: Vec::new(),
            threads: None,
            instructions: InstructionSet::default(),
            cancel: Cancel::default(),
            monitor: &(),
            resumed: None,
        }
    }

    /// The default checkpoints: 1, 2, 5, 10, 20, … and the last step.
    pub fn checkpoints_to(steps: u64) -> Vec<u64> {
        let round = (0..19).flat_map(|power| [1, 2, 5].map(|digit| digit * 10u64.pow(power)));
        round
            .take_while(|&step| step < steps)
            .chain([steps])
            .collect()
    }

    /// Records errors at these steps, and at the last, in place of the default checkpoints.
    pub fn checkpoints(mut self, steps: impl IntoIterator<Item = u64>) -> Self {
        let last = self.steps();
        self.checkpoints = steps
            .into_iter()
            .filter(|step| (1..last).contains(step))
            .chain([last])
            .collect();
        self.checkpoints.sort_unstable();
        self.checkpoints.dedup();
        self
    }

    /// Starts every replicate here.
    pub fn start<'b>(self, start: impl AsArray<'b, f64>) -> Self {
        Self {
            start: Some(start.into().to_owned()),
            ..self
        }
    }

    /// Checks every step of every replicate against one more limit.
    pub fn limit(mut self, limit: &'a dyn Limit) -> Self {
        self.limits.push(limit);
        self
    }

    fn steps(&self) -> u64 {
        self.checkpoints.last().copied().unwrap_or(0)
    }

    /// Runs the replicates, measuring errors in the operator's norm.
    ///
    /// A replicate that diverges does not end the others: see [`Summary::divergence`].
    ///
    /// # Errors
    ///
    /// If there are no steps, the start or a custom stepsize is not valid, the threads cannot be
    /// started, or the summary to resume is of another run.
    pub fn run<O: Operator + ?Sized>(&self, operator: &O) -> Result<Summary, CoreError> {
        let start = self.checked_start(operator.dim())?;
        CoreError::check_point("the fixed point", operator.fixed_point(), operator.dim())?;
        if self.quantity != Quantity::Error && operator.own_steps().is_some() {
            return Err(CoreError::NoMeanMap);
        }
        let mut assumptions = operator.assumptions((&start).into())?;
        if self.without_weights && assumptions.norm.exponent() == Some(f64::INFINITY) {
            assumptions.norm = Norm::max(start.len()).unwrap_or(assumptions.norm);
        }
        let target = operator.fixed_point().to_vec();
        let spec = self.spec(&start, &target, &assumptions.norm);
        let stairs = Stairs::new(&self.limits, &self.checkpoints);

        let mut done = Summary::empty(&self.checkpoints, self.limits.len());
        done.run = Some(Fingerprint::new(
            self,
            operator,
            &start,
            &assumptions,
            &stairs,
        ));
        if let Some(resumed) = &self.resumed {
            done.merge(resumed)?;
        }
        let make = |spec| match self.quantity {
            Quantity::Error if self.average_after.is_some() || self.score.is_some() => {
                let score = self.score.map(|score| (score, &self.checkpoints[..]));
                Box::new(ReadingBlock::new(
                    operator.block(spec),
                    spec,
                    self.average_after,
                    score,
                ))
            }
            Quantity::Error => operator.block(spec),
            quantity => Box::new(plain::SplitBlock::new(operator, spec, quantity)),
        };
        self.on_pool(|| {
            schedule::run(
                self,
                spec,
                &|level| operator.layout(level),
                &make,
                stairs,
                done,
            )
        })
    }

    fn checked_start(&self, dim: usize) -> Result<Vec<f64>, CoreError> {
        Positive.check("the number of steps", self.steps() as f64)?;
        let start = self
            .start
            .as_ref()
            .map_or_else(|| vec![0.0; dim], |start| start.to_vec());
        CoreError::check_point("the start", (&start).into(), dim)?;
        Ok(start)
    }

    /// What all the blocks have in common.
    fn spec<'b>(&self, start: &'b [f64], target: &'b [f64], norm: &'b Norm) -> BlockSpec<'b> {
        BlockSpec {
            start,
            target,
            norm,
            seed: self.seed,
            first_replicate: 0,
            count: 0,
            level: self.instructions.level(),
            share: false,
        }
    }

    fn on_pool<T: Send>(
        &self,
        work: impl FnOnce() -> Result<T, CoreError> + Send,
    ) -> Result<T, CoreError> {
        let Some(threads) = self.threads else {
            return work();
        };
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build();
        pool.map_err(|error| CoreError::Threads {
            threads,
            reason: error.to_string(),
        })?
        .install(work)
    }
}
