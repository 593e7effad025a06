//! Simulating, and counting its work. The count stands in for a clock, so that a seed gives the same
//! plan on every machine.

use sa_core::{
    Limit, Operator, Replicates, Score, Stepsize, Summary,
    ndarray::{Array1, ArrayView1},
    rand::RngCore,
    stream,
};

use crate::{AnswerError, Subject, Update, Watch};

/// The work of one step of one run. The unit is one pair's sample in synchronous Q-learning with up to
/// three outcomes a pair. The formulas follow the rates of `cargo xtask bench`.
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
            Update::Linear { .. } | Update::LinearTraces { .. } => ONE_DRAW + dim,
            Update::Traces => ONE_DRAW + dim / 2.0,
            Update::Gradient { .. } => ONE_POWER + dim,
            _ => dim * (outcomes_per_pair / 3.0).sqrt().max(1.0),
        }
}

/// An operator, its start, and the work of one step.
pub(crate) struct Runnable<'o> {
    pub operator: Box<dyn Operator + 'o>,
    pub start: Array1<f64>,
    pub step_work: f64,
}

impl Subject<'_> {
    /// There is none for constants alone.
    pub(crate) fn simulation<'a>(
        &'a self,
        seed: u64,
        average_after: Option<u64>,
        watch: &'a Watch<'a>,
    ) -> Option<Simulation<'a>> {
        let (model, assumptions) = (self.model.as_ref()?, &self.assumptions);
        // The resolution grows without limit as λ nears 1, where λ says little of a real run.
        let rounding = (assumptions.resolution()).min(1e-9 * assumptions.fixed_point_norm);
        Some(Simulation {
            operator: &*model.operator,
            start: model.start.view(),
            step_work: model.step_work,
            average_after,
            score: None,
            margin: model.operator.fixed_point_error() + rounding,
            without_weights: false,
            seed,
            watch,
            spent: 0.0,
        })
    }
}

/// Runs an operator, and adds up the work.
#[derive(Clone)]
pub(crate) struct Simulation<'a> {
    pub operator: &'a dyn Operator,
    start: ArrayView1<'a, f64>,
    step_work: f64,
    /// To be added to every measured error, for the doubt in `x*` and for a run that rounds differently.
    pub margin: f64,
    /// Whether errors leave out the weights of a max norm.
    pub without_weights: bool,
    pub average_after: Option<u64>,
    /// What is measured in place of the error, and the work that this adds to a run.
    pub score: Option<(Score<'a>, f64)>,
    pub seed: u64,
    watch: &'a Watch<'a>,
    pub spent: f64,
}

/// Which random numbers a batch of runs draws. No two of these share any, nor does `sa validate`.
#[derive(Clone, Copy)]
pub(super) enum Draws {
    /// Pilots share theirs, so that stepsizes are compared on the same luck.
    Pilot,
    Comparison,
    Test(u32),
    /// The pilots of a band.
    Shape,
    Band,
}

impl Simulation<'_> {
    /// The work of one run. Setting it up touches every coordinate a few times.
    pub fn run_work(&self, steps: u64) -> f64 {
        steps as f64 * self.work_per_step() + self.setting_up()
    }

    /// The most steps of which `runs` runs fit in `work`.
    pub fn steps_within(&self, work: f64, runs: u64) -> u64 {
        ((work / runs as f64 - self.setting_up()) / self.work_per_step()) as u64
    }

    fn work_per_step(&self) -> f64 {
        // A mean reads every entry at every step, one replicate at a time.
        let averaging = 40.0 + 4.0 * self.start.len() as f64;
        self.step_work + self.average_after.map_or(0.0, |_| averaging)
    }

    fn setting_up(&self) -> f64 {
        8.0 * self.start.len() as f64 + self.score.map_or(0.0, |(_, work)| work)
    }

    /// Steps from an eighth of `last` on, one part in `parts` apart. A score is dear, and gets far fewer.
    pub(super) fn latest_steps(&self, last: u64, parts: u64) -> Vec<u64> {
        checkpoints(last, 8, self.score.map_or(parts, |_| (parts / 10).max(2)))
    }

    /// The errors of `runs` runs at some steps, of which the last is the largest.
    pub(super) fn run(
        &mut self,
        stepsize: &Stepsize,
        checkpoints: &[u64],
        runs: u64,
        draws: Draws,
    ) -> Result<Summary, AnswerError> {
        self.run_within(stepsize, checkpoints, runs, draws, None)
    }

    /// The same, with every step compared with a limit.
    pub(super) fn run_within(
        &mut self,
        stepsize: &Stepsize,
        checkpoints: &[u64],
        runs: u64,
        draws: Draws,
        limit: Option<&dyn Limit>,
    ) -> Result<Summary, AnswerError> {
        let steps = checkpoints.last().copied().unwrap_or(1);
        let (label, purpose) = match draws {
            Draws::Pilot => (0, "trying stepsizes"),
            Draws::Comparison => (1, "comparing with the default stepsize"),
            Draws::Test(earlier) => (2 + u64::from(earlier), "testing a plan"),
            Draws::Shape => (100, "shaping the band"),
            Draws::Band => (101, "measuring the band"),
        };
        let status = format!("{purpose}: {runs} runs of {steps} steps");
        self.watch.stage(&status)?;
        self.spent += runs as f64 * self.run_work(steps);
        let mut replicates = Replicates::new(stepsize.clone(), steps, runs)
            .checkpoints(checkpoints.iter().copied())
            .start(self.start)
            .average_after(self.average_after)
            .seed(stream(self.seed, u64::MAX - label, 0).next_u64())
            .cancel_on(self.watch.cancel.clone());
        if self.without_weights {
            replicates = replicates.without_weights();
        }
        if let Some((score, _)) = self.score {
            replicates = replicates.score(score);
        }
        if let Some(limit) = limit {
            replicates = replicates.limit(limit);
        }
        let summary = replicates.run(self.operator)?;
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
