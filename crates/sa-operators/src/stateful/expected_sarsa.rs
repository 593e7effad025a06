//! Expected SARSA along a trajectory.

use sa_core::{
    Generator, Iterate, SamplingError, UpdateRule,
    kernel::{Block, BlockLayout, BlockSpec, fearless_simd::Level},
};

use super::{
    Exploration,
    actor::Restart,
    control::{self, Control, Memory, Position},
    on_policy::{OnPolicy, Seen},
    row::Row,
    table::{Table, View},
    walk::{self, Step},
};
use crate::{
    Mdp, ModelDraws, OperatorError,
    draw::{Gather, Words},
};

/// Expected SARSA along one trajectory: `Q(s, a)` moves towards `r + γV(s')`, where `V` is the mean of `Q` over
/// the ε-greedy actions. The next action is chosen after the update.
///
/// It converges to the same point as [`Sarsa`](crate::Sarsa). For a fixed policy on every pair at once, which
/// the theorems cover, see [`QLearning::expected_sarsa`](crate::QLearning::expected_sarsa).
#[derive(Clone, Debug)]
pub struct ExpectedSarsa(OnPolicy);

impl ExpectedSarsa {
    /// At discount 1 the pairs are those of [`Mdp::episodic`].
    ///
    /// # Errors
    ///
    /// As for [`Sarsa::new`](crate::Sarsa::new).
    pub fn new(mdp: Mdp, discount: f64, exploration: &Exploration) -> Result<Self, OperatorError> {
        OnPolicy::new(mdp, discount, exploration).map(Self)
    }

    /// The ε-greedy mean of a state's Q-values.
    #[inline(always)]
    fn value<L: Gather>(&self, lane: L, q: &Row<L>) -> L::Float {
        let actor = &self.0.actor;
        let mean = if actor.is_uniform() {
            q.mean()
        } else {
            std::hint::cold_path();
            q.weighted_by(&actor.behaviour)
        };
        lane.splat(1.0 - actor.epsilon) * q.best() + lane.splat(actor.epsilon) * mean
    }
}

impl UpdateRule for ExpectedSarsa {
    type State = Position;

    fn name(&self) -> &str {
        "Expected SARSA along a trajectory"
    }

    fn fixed_point(&self) -> &[f64] {
        &self.0.target.point
    }

    fn fixed_point_error(&self) -> f64 {
        self.0.target.error
    }

    fn sampling_error(&self) -> SamplingError {
        self.0.actor.sampling_error(&self.0.model)
    }

    fn samples(&self, steps: u64) -> u64 {
        steps
    }

    fn start(&self, q: &[f64], rng: &mut Generator) -> Position {
        Position::new(self, q, rng)
    }

    #[inline(always)]
    fn step(&self, at: &mut Position, q: &mut Iterate, _: u64, stepsize: f64, rng: &mut Generator) {
        at.step(self, q, stepsize, rng);
    }

    fn layout(&self, _: Level) -> BlockLayout {
        walk::layout(self.0.target.point.len())
    }

    fn block<'a>(&'a self, spec: BlockSpec<'a>) -> Option<Box<dyn Block + 'a>> {
        control::block(self, spec)
    }
}

impl Control for ExpectedSarsa {
    type Seen<L: Gather> = Seen<L>;

    fn model(&self) -> &ModelDraws {
        &self.0.model
    }

    fn restart(&self) -> Option<&Restart> {
        Some(&self.0.actor.restart)
    }

    #[inline(always)]
    fn first_pair<L: Gather>(&self, lane: L, q: View<L>, rng: &mut impl Words<L>) -> L::Word {
        control::begin(&self.0.model, &self.0.actor, q, lane, rng)
    }

    fn memory<L: Gather>(&self, _: L, q: &[f64]) -> Memory {
        Memory::of_visits(self.0.rates.counts::<L>(q.len()))
    }

    #[inline(always)]
    fn look<L: Gather>(&self, _: &Memory, q: View<L>, step: &Step<L>, seen: &mut Self::Seen<L>) {
        seen.look(q, step);
    }

    #[inline(always)]
    fn learn<L: Gather>(
        &self,
        memory: &mut Memory,
        q: &mut impl Table<L>,
        step: &Step<L>,
        seen: &mut Self::Seen<L>,
        stepsize: f64,
        _: &mut impl Words<L>,
    ) {
        let row = Row::with_head(&self.0.model, q.view(step.lane), step.next, seen.head);
        let value = self.value(step.lane, &row);
        (self.0).update(&mut memory.visits, step, seen, stepsize, value);
    }

    #[inline(always)]
    fn finish<L: Gather>(
        &self,
        _: &mut Memory,
        q: &mut impl Table<L>,
        step: &Step<L>,
        seen: &mut Self::Seen<L>,
        _: f64,
        rng: &mut impl Words<L>,
    ) -> L::Word {
        q.set(step, seen.entry);
        let row = Row::after(
            &self.0.model,
            q.view(step.lane),
            step,
            seen.head,
            seen.entry,
        );
        self.0.actor.act(step.lane, &step.next, &row, rng)
    }
}
