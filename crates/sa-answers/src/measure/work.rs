//! Simulating, and counting its work. The count stands in for a clock, so that a seed gives the same
//! plan on every machine.

use sa_core::{
    Operator, Replicates, Stepsize, Summary, ndarray::ArrayView1, rand::RngCore, stream,
};

use crate::{AnswerError, Update, Watch};

/// The work of one step of one run. The unit is one pair's sample in synchronous Q-learning with up to
/// three outcomes a pair. The formulas follow the rates on the manual's page on performance.
pub(crate) fn step_work(
    update: Update,
    dim: usize,
    outcomes_per_pair: f64,
    has_reward_noise: bool,
) -> f64 {
    /// Following the error.
    const OVERHEAD: f64 = 2.0;
    /// Drawing one pair and its outcome, which vectors help little with.
    const ONE_DRAW: f64 = 8.0;
    /// A step that takes a power, and so runs for one replicate at a time.
    const ONE_POWER: f64 = 8.0 * ONE_DRAW;
    let dim = dim as f64;
    OVERHEAD
        + match update {
            Update::OneEntry => ONE_DRAW,
            Update::ByVisits { .. } => ONE_POWER,
            _ if has_reward_noise => (dim + 2.0) * ONE_POWER,
            Update::Linear { .. } => ONE_DRAW + dim,
            _ => dim * (outcomes_per_pair / 3.0).sqrt().max(1.0),
        }
}

/// Runs an operator, and adds up the work.
pub(super) struct Simulation<'a> {
    pub operator: &'a dyn Operator,
    pub start: ArrayView1<'a, f64>,
    pub step_work: f64,
    pub seed: u64,
    pub watch: &'a Watch<'a>,
    pub spent: f64,
}

/// Which random numbers a batch of runs draws. No two of these share any, nor does `sa validate`.
#[derive(Clone, Copy)]
pub(super) enum Draws {
    /// Pilots share theirs, so that stepsizes are compared on the same luck.
    Pilot,
    Comparison,
    Test(u32),
}

impl Simulation<'_> {
    /// The work of one run. Setting it up touches every coordinate a few times.
    pub fn run_work(&self, steps: u64) -> f64 {
        steps as f64 * self.step_work + self.setting_up()
    }

    /// The most steps of which `runs` runs fit in `work`.
    pub fn steps_within(&self, work: f64, runs: u64) -> u64 {
        ((work / runs as f64 - self.setting_up()) / self.step_work) as u64
    }

    fn setting_up(&self) -> f64 {
        8.0 * self.start.len() as f64
    }

    /// The errors of `runs` runs at some steps, of which the last is the largest.
    pub fn run(
        &mut self,
        stepsize: &Stepsize,
        checkpoints: &[u64],
        runs: u64,
        draws: Draws,
    ) -> Result<Summary, AnswerError> {
        let steps = checkpoints.last().copied().unwrap_or(1);
        let (label, purpose) = match draws {
            Draws::Pilot => (0, "trying stepsizes"),
            Draws::Comparison => (1, "comparing with the default stepsize"),
            Draws::Test(earlier) => (2 + u64::from(earlier), "testing a plan"),
        };
        let status = format!("{purpose}: {runs} runs of {steps} steps");
        self.watch.stage(&status)?;
        self.spent += runs as f64 * self.run_work(steps);
        let summary = Replicates::new(stepsize.clone(), steps, runs)
            .checkpoints(checkpoints.iter().copied())
            .start(self.start)
            .seed(stream(self.seed, u64::MAX - label, 0).next_u64())
            .cancel_on(self.watch.cancel.clone())
            .run(self.operator)?;
        // A cancelled batch lacks some of its runs.
        self.watch.stage(&status)?;
        Ok(summary)
    }
}

/// Steps from `last / span` to `last`, in order, about one part in `parts` apart.
pub(super) fn checkpoints(last: u64, span: u64, parts: u64) -> Vec<u64> {
    let earlier = |&step: &u64| (step > 1).then(|| step - (step / parts).max(1));
    let mut steps: Vec<_> = std::iter::successors(Some(last), earlier)
        .take_while(|&step| step >= last / span)
        .collect();
    steps.reverse();
    steps
}
