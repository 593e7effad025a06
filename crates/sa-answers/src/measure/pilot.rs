//! Choosing a stepsize on pilot runs. No guarantee rests on anything here.

use sa_core::{Distribution, Stepsize, Summary, significant};

use super::{
    Candidates,
    work::{Draws, Simulation},
};
use crate::AnswerError;

/// The fewest and the most runs by which a stepsize is judged.
const RUNS: [u64; 2] = [16, 256];

/// The most stepsizes that a search tries at one length of run, after those that it starts from.
const MOVES: usize = 20;

/// A move must cut the error to this share, so that a search does not drift on level ground.
const WORTH_MOVING: f64 = 0.99;

/// Moves in `(ln β, ln h/β)`, each beside its opposite. For a constant rate, the second is in the start of the mean.
const DIRECTIONS: [[f64; 2]; 6] = [
    [-1.0, 0.0],
    [1.0, 0.0],
    [0.0, -2.0],
    [0.0, 2.0],
    [1.0, 2.0],
    [-1.0, -2.0],
];

/// How much a search should spend.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Care {
    /// Longer runs will follow.
    Rough,
    /// This is about the length of the plan.
    Fine,
}

/// The best stepsize so far, as pilot runs get longer.
pub(super) struct Pilot {
    pub best: Stepsize,
    /// If the start of a mean is searched too: the best, as a share of the steps.
    burn_in: Option<f64>,
    /// Its errors in the latest search.
    errors: Option<Summary>,
    /// Stepsizes that every search starts from. With none, `best` is the user's, and stays.
    rivals: Vec<Stepsize>,
    /// The share of runs that should be within the error.
    level: f64,
    /// The work that is left for pilots.
    work: f64,
}

/// One search, at one length of run.
struct Search<'a, 'b> {
    pilot: &'a mut Pilot,
    simulation: &'a mut Simulation<'b>,
    checkpoints: Vec<u64>,
    runs: u64,
    /// Each with the step after which its mean is taken.
    tried: Vec<(Stepsize, Option<u64>)>,
    most_tried: usize,
    least_score: f64,
}

impl Pilot {
    pub fn new(candidates: Candidates, delta: f64, work: f64) -> Self {
        Self {
            best: candidates.first,
            burn_in: candidates.burn_in,
            errors: None,
            rivals: candidates.rivals,
            level: 1.0 - delta / 2.0,
            work,
        }
    }

    /// Looks for the stepsize of least error after `steps`. Returns whether it could afford to. If the start of a
    /// mean is searched too, the simulation is left with the best.
    pub fn tune(
        &mut self,
        simulation: &mut Simulation,
        steps: u64,
        care: Care,
    ) -> Result<bool, AnswerError> {
        // The shares of the work left that the search aims to spend, and may spend.
        let (aim, most, stride) = match care {
            Care::Rough => (0.02, 0.4, 0.9),
            Care::Fine => (0.6, 1.0, 0.45),
        };
        let affordable = self.work / simulation.run_work(steps);
        let runs = ((aim * affordable) as u64 / MOVES as u64).clamp(RUNS[0], RUNS[1]);
        let runs = runs - runs % RUNS[0];
        let most_tried = (most * affordable / runs as f64) as usize;
        if most_tried < 2 {
            return Ok(false);
        }
        let before = simulation.spent;
        Search {
            pilot: self,
            checkpoints: simulation.latest_steps(steps, 10),
            simulation,
            runs,
            tried: Vec::new(),
            most_tried,
            least_score: f64::INFINITY,
        }
        .run(stride)?;
        self.work -= simulation.spent - before;
        start_the_mean(simulation, self.burn_in, steps);
        Ok(true)
    }

    /// About the steps that the best stepsize takes to reach `epsilon`.
    pub fn forecast(&self, epsilon: f64) -> u64 {
        let Some(summary) = &self.errors else {
            return u64::MAX;
        };
        let errors: Vec<_> = (summary.errors().iter())
            .map(|errors| errors.quantile(self.level))
            .collect();
        let steps = summary.checkpoints();
        first_to_stay_within(steps, &errors, epsilon)
            .unwrap_or_else(|| extrapolate(steps, &errors, epsilon))
    }

    /// For a constant rate whose error fell no further in the latest runs: from which step, and about the
    /// error that they reach.
    pub fn plateau(&self) -> Option<(u64, f64)> {
        let summary = self.errors.as_ref()?;
        let errors = summary.errors();
        let is_level = errors.last()?.root_mean_square() > 0.6 * errors[0].root_mean_square();
        let total: f64 = errors.iter().map(|it| it.quantile(self.level)).sum();
        (self.is_constant() && is_level)
            .then(|| (summary.checkpoints()[0], total / errors.len() as f64))
    }

    fn is_constant(&self) -> bool {
        self.best.family().is_some_and(|it| it.power == 0.0)
    }

    /// A high quantile of few runs is erratic, so the root mean square steadies it.
    fn score(&self, errors: &Distribution) -> f64 {
        errors.root_mean_square() + errors.quantile(self.level)
    }
}

/// The first of `steps` from which every error is within `epsilon`.
pub(super) fn first_to_stay_within(steps: &[u64], errors: &[f64], epsilon: f64) -> Option<u64> {
    let within = steps.iter().zip(errors).rev();
    let within = within.take_while(|&(_, &error)| error <= epsilon);
    within.last().map(|(&step, _)| step)
}

/// The step at which the last error would reach `epsilon`, if it fell as `1/√k`.
pub(super) fn extrapolate(steps: &[u64], errors: &[f64], epsilon: f64) -> u64 {
    match (steps.last(), errors.last()) {
        (Some(&step), Some(error)) => {
            let ratio = error / epsilon;
            (step as f64 * ratio * ratio).ceil() as u64
        }
        _ => u64::MAX,
    }
}

/// `β/(k + h)` with `h = delay·β`, in three digits. No stepsize is above 1.
fn harmonic(beta: f64, delay: f64) -> Result<Stepsize, AnswerError> {
    let beta = significant(beta.clamp(0.1, 1e18), 3);
    let h = significant(beta * delay.clamp(1.0, 1e18), 3);
    Ok(Stepsize::harmonic(beta, h)?)
}

/// A constant rate of at most 1, in two digits.
pub(crate) fn constant_rate(rate: f64) -> Result<Stepsize, AnswerError> {
    Ok(Stepsize::constant(significant(rate.clamp(1e-300, 1.0), 2))?)
}

/// Takes the mean after a share of the steps, in two digits. Without a share, the simulation keeps its own.
fn start_the_mean(simulation: &mut Simulation, burn_in: Option<f64>, steps: u64) {
    if let Some(share) = burn_in {
        simulation.average_after = Some(significant(share * steps as f64, 2) as u64);
    }
}

impl Search<'_, '_> {
    fn run(&mut self, mut stride: f64) -> Result<(), AnswerError> {
        let burn_in = self.pilot.burn_in;
        self.consider(self.pilot.best.clone(), burn_in)?;
        if self.pilot.rivals.is_empty() {
            return Ok(());
        }
        for rival in self.pilot.rivals.clone() {
            self.consider(rival, burn_in)?;
        }
        // Where runs are cheap, look at every scale: the contraction factor may say little of the best.
        if self.most_tried > 4 * MOVES && !self.pilot.is_constant() {
            let steps = self.steps();
            let scales = std::iter::successors(Some(1u64), |beta| beta.checked_mul(4));
            for beta in scales.take_while(|&beta| beta <= steps) {
                self.consider(harmonic(beta as f64, 1.0)?, burn_in)?;
            }
        }
        self.most_tried = self.most_tried.min(self.tried.len() + MOVES);
        while stride > 0.1 && self.tried.len() < self.most_tried {
            let mut moved = false;
            for direction in DIRECTIONS {
                while self.step(direction.map(|x| libm::exp(stride * x)))? {
                    moved = true;
                }
            }
            if !moved {
                stride /= 2.0;
            }
        }
        Ok(())
    }

    fn steps(&self) -> u64 {
        self.checkpoints.last().copied().unwrap_or(1)
    }

    /// Tries the best so far with its size and its delay multiplied by these.
    fn step(&mut self, [size, delay]: [f64; 2]) -> Result<bool, AnswerError> {
        let Some(best) = self.pilot.best.family() else {
            return Ok(false);
        };
        let burn_in = self.pilot.burn_in;
        if self.pilot.is_constant() {
            let burn_in = burn_in.map(|share| (share * delay.sqrt()).min(0.9));
            return self.consider(constant_rate(best.beta * size)?, burn_in);
        }
        // Beyond this the stepsize is as good as constant, and a larger β is only harder to type.
        let beta = (best.beta * size).min(1000.0 * self.steps() as f64);
        self.consider(harmonic(beta, best.h / best.beta * delay)?, burn_in)
    }

    /// Runs a stepsize, and returns whether it is the new best.
    fn consider(&mut self, stepsize: Stepsize, burn_in: Option<f64>) -> Result<bool, AnswerError> {
        let steps = self.steps();
        start_the_mean(self.simulation, burn_in, steps);
        let after = self.simulation.average_after;
        let is_known =
            (self.tried.iter()).any(|it| (it.0.family(), it.1) == (stepsize.family(), after));
        if is_known || self.tried.len() >= self.most_tried {
            return Ok(false);
        }
        let summary =
            (self.simulation).run(&stepsize, &self.checkpoints, self.runs, Draws::Pilot)?;
        let last = summary.errors().last();
        let score = last.map_or(f64::INFINITY, |errors| self.pilot.score(errors));
        let is_best = self.tried.is_empty() || score < WORTH_MOVING * self.least_score;
        self.tried.push((stepsize.clone(), after));
        if is_best {
            self.least_score = score;
            (self.pilot.best, self.pilot.burn_in) = (stepsize, burn_in);
            self.pilot.errors = Some(summary);
        }
        Ok(is_best)
    }
}
