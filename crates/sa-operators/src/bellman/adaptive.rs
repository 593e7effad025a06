//! Q-learning along a trajectory whose actions or stepsizes depend on the run so far.

use ndarray::{ArrayView1, ArrayViewMut1};
use rand::{Rng, RngCore};
use sa_core::{
    Assumptions, CoreError, Generator, Operator,
    Requirement::UpToOne,
    Sampler,
    kernel::{Block, BlockSpec},
    stream,
};

use super::TrajectoryQLearning;
use crate::{
    OperatorError,
    chain::measured_only,
    draw::{Alias, Move},
    wrap::same_mean_as,
};

/// Q-learning with ε-greedy actions, or with stepsizes by visit count, or both.
///
/// Its error can be measured, but no bound covers it. Its stated mean map is that of the fixed behaviour.
#[derive(Clone, Debug)]
pub struct AdaptiveQLearning {
    fixed: TrajectoryQLearning,
    /// `ε`, and each pair's moves.
    greedy: Option<(f64, Vec<Alias<Move>>)>,
    visit_power: Option<f64>,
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
        fixed: TrajectoryQLearning,
        epsilon: Option<f64>,
        visit_power: Option<f64>,
    ) -> Result<Self, OperatorError> {
        UpToOne.check("the ε of ε-greedy", epsilon.unwrap_or(1.0))?;
        UpToOne.check("the power of the visit count", visit_power.unwrap_or(1.0))?;
        let mdp = fixed.independent.mdp();
        let table = |pair: usize| {
            let moves = mdp.outcomes(pair).map(|o| {
                (
                    o.probability,
                    Move {
                        from: pair as u32,
                        next: o.next as u32,
                        reward: o.reward,
                    },
                )
            });
            Alias::new(&moves.collect::<Vec<_>>())
        };
        let greedy = epsilon.map(|epsilon| (epsilon, (0..mdp.pair_count()).map(table).collect()));
        Ok(Self {
            fixed,
            greedy,
            visit_power,
        })
    }

    fn greedy_pair(&self, state: usize, q: ArrayView1<f64>, rng: &mut Generator) -> usize {
        let independent = &self.fixed.independent;
        let pairs = independent.mdp().pairs(state);
        let best = independent
            .exact
            .sampler
            .structure
            .best(pairs.clone().map(|pair| q[pair]));
        let mut ties = pairs.clone().filter(|&pair| q[pair] == best);
        let choice = rng.random_range(0..ties.clone().count().max(1) as u32);
        ties.nth(choice as usize).unwrap_or(pairs.start)
    }

    /// The pair that moves, and its sample. `state` is the trajectory's, and then any visits by pair.
    fn step(&self, state: &mut [f64], q: ArrayView1<f64>, rng: &mut Generator) -> (usize, f64) {
        let walk = &self.fixed.walk;
        let mut here = state[0] as usize;
        let step = match &self.greedy {
            Some((epsilon, moves)) if !rng.random_bool(*epsilon) => {
                let step = *moves[self.greedy_pair(here, q, rng)].draw(rng.next_u64());
                here = walk.after(step, rng);
                step
            }
            _ => walk.step(&mut here, rng).plain,
        };
        state[0] = here as f64;
        let pair = step.from as usize;
        let target = self.fixed.independent.target(step, q);
        let Some(power) = self.visit_power else {
            return (pair, target);
        };
        state[1 + pair] += 1.0;
        (
            pair,
            q[pair] + (target - q[pair]) / libm::pow(state[1 + pair], power),
        )
    }
}

impl Sampler for AdaptiveQLearning {
    fn dim(&self) -> usize {
        self.fixed.dim()
    }

    /// A step from the stationary distribution of the fixed behaviour.
    fn sample(&self, q: ArrayView1<f64>, rng: &mut Generator, out: ArrayViewMut1<f64>) {
        self.fixed.sample(q, rng, out);
    }

    fn state_len(&self) -> usize {
        1 + self.visit_power.map_or(0, |_| self.dim())
    }

    fn start_state(&self, state: &mut [f64], rng: &mut Generator) {
        self.fixed.start_state(state, rng);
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

    fn block<'a>(&'a self, spec: BlockSpec<'a>) -> Box<dyn Block + 'a> {
        let run = |lane: usize| {
            let mut rng = stream(spec.seed, spec.first_replicate.wrapping_add(lane as u64), 0);
            let mut state = vec![0.0; self.state_len()];
            self.start_state(&mut state, &mut rng);
            Run {
                q: spec.start.to_vec(),
                state,
                rng,
                worst: worst(&spec, spec.start),
            }
        };
        Box::new(Runs {
            operator: self,
            runs: (0..spec.count).map(run).collect(),
            spec,
        })
    }
}

impl Operator for AdaptiveQLearning {
    same_mean_as!(fixed);

    fn assumptions(&self, start: ArrayView1<f64>) -> Result<Assumptions, CoreError> {
        let mut assumptions = self.fixed.assumptions(start)?;
        let needs = match (&self.greedy, self.visit_power) {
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

struct Run {
    q: Vec<f64>,
    state: Vec<f64>,
    rng: Generator,
    /// The pair with the largest error, and that error. Only an update of that pair calls for a scan.
    worst: (usize, f64),
}

fn error_of(spec: &BlockSpec, q: &[f64], pair: usize) -> f64 {
    (q[pair] - spec.target[pair]).abs() / spec.norm.weights().map_or(1.0, |weights| weights[pair])
}

fn worst(spec: &BlockSpec, q: &[f64]) -> (usize, f64) {
    let errors = (0..q.len()).map(|pair| (pair, error_of(spec, q, pair)));
    errors
        .max_by(|a, b| a.1.total_cmp(&b.1))
        .unwrap_or_default()
}

struct Runs<'a> {
    operator: &'a AdaptiveQLearning,
    spec: BlockSpec<'a>,
    runs: Vec<Run>,
}

impl Block for Runs<'_> {
    fn width(&self) -> usize {
        self.runs.len()
    }

    fn read(&self, lane: usize, out: &mut [f64]) {
        out.copy_from_slice(&self.runs[lane].q);
    }

    fn advance(&mut self, stepsizes: &[f64], errors: &mut [f64]) {
        for (stepsize, errors) in stepsizes
            .iter()
            .zip(errors.chunks_exact_mut(self.runs.len()))
        {
            for (run, error) in self.runs.iter_mut().zip(errors) {
                let (pair, sample) =
                    self.operator
                        .step(&mut run.state, (&run.q).into(), &mut run.rng);
                run.q[pair] += stepsize * (sample - run.q[pair]);
                let moved = error_of(&self.spec, &run.q, pair);
                if moved > run.worst.1 || moved.is_nan() {
                    run.worst = (pair, moved);
                } else if pair == run.worst.0 {
                    run.worst = worst(&self.spec, &run.q);
                }
                *error = run.worst.1;
            }
        }
    }
}
