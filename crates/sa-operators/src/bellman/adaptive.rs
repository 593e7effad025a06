//! Q-learning along a trajectory whose actions or stepsizes depend on the run so far.

use ndarray::{ArrayView1, ArrayViewMut1};
use sa_core::{
    Assumptions, CoreError, Generator, Operator,
    Requirement::UpToOne,
    Sampler, SamplingError, delegate,
    kernel::{Block, BlockLayout, BlockSpec, fearless_simd::Level},
};

use super::{
    TrajectoryQLearning,
    greedy::Greedy,
    one_pair::{Batch, OnePair},
    slots::LINE,
};
use crate::{
    OperatorError,
    chain::{Walkers, measured_only},
    draw::{MOST_LANES, MoveSource, Moves, Update, moves::BATCH},
    visits::Divisors,
    wrap::same_mean_as,
};

/// Q-learning with ε-greedy actions, or with stepsizes by visit count, or both.
///
/// Its error can be measured, but no bound covers it. Its stated mean map is that of the fixed behaviour.
#[derive(Clone, Debug)]
pub struct AdaptiveQLearning {
    fixed: TrajectoryQLearning,
    greedy: Option<Greedy>,
    divisors: Option<Divisors>,
}

impl AdaptiveQLearning {
    /// With `epsilon`, a step follows the fixed behaviour with that probability, and otherwise takes a
    /// greedy action, drawn evenly among ties. With `visit_power` `ω`, the `n`-th visit to a pair has the
    /// learning rate `1/n^ω` times the stepsize, so give the run a constant stepsize of 1.
    ///
    /// # Errors
    ///
    /// Unless each that is given is above 0 and at most 1.
    pub fn new(
        mut fixed: TrajectoryQLearning,
        epsilon: Option<f64>,
        visit_power: Option<f64>,
    ) -> Result<Self, OperatorError> {
        UpToOne.check("the ε of ε-greedy", epsilon.unwrap_or(1.0))?;
        let greedy =
            epsilon.map(|epsilon| Greedy::new(epsilon, &fixed.independent, &mut fixed.walk));
        Ok(Self {
            fixed,
            greedy,
            divisors: visit_power.map(Divisors::new).transpose()?,
        })
    }

    /// Makes a greedy step take the first of the best actions, as `argmax` does.
    #[must_use]
    pub fn taking_the_first_of_ties(mut self) -> Self {
        if let Some(greedy) = &mut self.greedy {
            greedy.takes_first = true;
        }
        self
    }

    fn greedy_pair(
        &self,
        greedy: &Greedy,
        state: usize,
        q: ArrayView1<f64>,
        rng: &mut Generator,
    ) -> usize {
        let independent = &self.fixed.independent;
        let pairs = independent.mdp().pairs(state);
        let best = independent
            .exact
            .sampler
            .structure
            .best(pairs.clone().map(|pair| q[pair]));
        let mut ties = pairs.clone().filter(|&pair| q[pair] == best);
        let choice = greedy.break_tie(ties.clone().count() as u32, rng);
        ties.nth(choice as usize).unwrap_or(pairs.start)
    }

    /// The pair that moves, and its sample. `state` is the trajectory's, and then any visits by pair.
    fn step(&self, state: &mut [f64], q: ArrayView1<f64>, rng: &mut Generator) -> (usize, f64) {
        let walk = &self.fixed.walk;
        let mut here = state[0] as usize;
        let step = match &self.greedy {
            Some(greedy) if !greedy.explores(rng) => {
                let pair = self.greedy_pair(greedy, here, q, rng);
                let slot = self.fixed.independent.table.by_pair[pair];
                walk.step_from(greedy.fork(slot), &mut here, rng).plain
            }
            _ => walk.step(&mut here, rng).plain,
        };
        state[0] = here as f64;
        let pair = step.from as usize;
        let target = self.fixed.independent.target(step, q);
        let Some(divisors) = &self.divisors else {
            return (pair, target);
        };
        state[1 + pair] += 1.0;
        (
            pair,
            q[pair] + (target - q[pair]) / divisors.at(state[1 + pair] as u64),
        )
    }
}

impl Sampler for AdaptiveQLearning {
    delegate! { self => self.fixed;
        fn dim() -> usize;
        fn samples(steps: u64) -> u64;
        fn start_state(state: &mut [f64], rng: &mut Generator);
        fn layout(level: Level) -> BlockLayout;
    }

    /// A step from the stationary distribution of the fixed behaviour.
    fn sample(&self, q: ArrayView1<f64>, rng: &mut Generator, out: ArrayViewMut1<f64>) {
        self.fixed.sample(q, rng, out);
    }

    fn state_len(&self) -> usize {
        1 + self.divisors.as_ref().map_or(0, |_| self.dim())
    }

    fn sample_next(
        &self,
        state: &mut [f64],
        q: ArrayView1<f64>,
        rng: &mut Generator,
        mut out: ArrayViewMut1<f64>,
    ) {
        let (pair, sample) = self.step(state, q, rng);
        out.assign(&q);
        out[pair] = sample;
    }

    fn sampling_error(&self) -> SamplingError {
        // Whether to explore, and which of some ties to take, are each drawn with 64 bits.
        SamplingError::within(self.fixed.walk.rounding() + f64::EPSILON * self.dim() as f64)
    }

    fn block<'a>(&'a self, spec: BlockSpec<'a>) -> Box<dyn Block + 'a> {
        let slots = &self.fixed.independent.table;
        let walkers = self.fixed.walk.source(&spec);
        let copies = walkers.lanes.width.div_ceil(MOST_LANES);
        let counted = self.divisors.as_ref().map_or(0, |_| copies * slots.len());
        Box::new(Runs {
            operator: self,
            walkers,
            values: OnePair::new(slots, &spec),
            visits: vec![0; counted],
            moves: Moves::all([0, slots.end()]),
            divisors: [1.0; BATCH],
        })
    }
}

impl Operator for AdaptiveQLearning {
    same_mean_as!(fixed);

    fn assumptions(&self, start: ArrayView1<f64>) -> Result<Assumptions, CoreError> {
        let mut assumptions = self.fixed.assumptions(start)?;
        let needs = match (&self.greedy, &self.divisors) {
            (Some(_), _) => "a fixed behaviour: no envelope covers ε-greedy actions",
            (None, Some(_)) => {
                "stepsizes that are fixed beforehand: no envelope covers those by visit count"
            }
            (None, None) => return Ok(assumptions),
        };
        assumptions.noise.refinements.other_norm = None;
        measured_only(&mut assumptions.noise, needs);
        Ok(assumptions)
    }
}

struct Runs<'a> {
    operator: &'a AdaptiveQLearning,
    walkers: Walkers<'a>,
    values: OnePair<'a>,
    /// Laid out as the Q-values are, if they are counted.
    visits: Vec<u64>,
    /// For the batch in hand, as is the next. Before the first, every replicate has just ended.
    moves: Moves,
    divisors: [f64; BATCH],
}

impl Runs<'_> {
    /// Counts the visits of the batch's steps, and notes their divisors.
    fn count(&mut self, divisors: &Divisors, steps: usize) {
        let width = self.width();
        let length = self.values.slots.len();
        for lane in 0..width {
            let visits = &mut self.visits[lane / MOST_LANES * length + lane % MOST_LANES * LINE..];
            for index in (0..steps).map(|step| step * width + lane) {
                let [slot, _] = self.moves.ends[index];
                visits[slot as usize] += 1;
                self.divisors[index] = divisors.at(visits[slot as usize]);
            }
        }
    }
}

impl Block for Runs<'_> {
    fn width(&self) -> usize {
        self.walkers.lanes.width
    }

    fn read(&self, lane: usize, out: &mut [f64]) {
        self.values.read(lane, out);
    }

    fn advance(&mut self, stepsizes: &[f64], errors: &mut [f64]) {
        let AdaptiveQLearning {
            greedy, divisors, ..
        } = self.operator;
        let width = self.width();
        // A greedy move depends on the step before it, so it cannot be drawn ahead.
        let steps = if greedy.is_some() { 1 } else { BATCH / width };
        for (stepsizes, errors) in stepsizes
            .chunks(steps)
            .zip(errors.chunks_mut(steps * width))
        {
            if let Some(greedy) = greedy {
                greedy.steer(&mut self.walkers, &self.values, &mut self.moves);
            }
            self.walkers.fill(stepsizes.len(), &mut self.moves);
            if let Some(divisors) = divisors {
                self.count(divisors, stepsizes.len());
            }
            let batch = Batch {
                stepsizes,
                moves: &self.moves,
                divisors: divisors.as_ref().map(|_| &self.divisors),
            };
            self.values.take_steps(batch, errors);
        }
    }
}
