//! SARSA.

use sa_core::{
    Generator, Iterate, SamplingError, UpdateRule,
    kernel::{Block, BlockLayout, BlockSpec, fearless_simd::Level},
};

use super::{
    Exploration,
    actor::{Explored, Restart},
    control::{self, Blank, Control, Memory, Position},
    on_policy::{OnPolicy, Seen},
    row::Row,
    table::{Table, View},
    walk::{self, Step},
};
use crate::{
    Mdp, ModelDraws, OperatorError,
    draw::{Gather, Words},
};

/// SARSA along one trajectory: `Q(s, a)` moves towards `r + γQ(s', a')`, where `a'` is the action that is taken
/// next. That action is chosen before the update.
///
/// With a fixed `ε` it converges not to `Q*`, but to the fixed point of the ε-greedy mean: the Q-values of the
/// best ε-greedy policy. Without one it converges to the Q-values of the behaviour.
///
/// ```
/// use sa_operators::{Exploration, Sarsa, Stateful, problems, sa_core::{Replicates, Stepsize}};
///
/// let mdp = problems::by_name("garnet:5,2,3", None)?.mdp;
/// let exploration = Exploration { epsilon: Some(0.3), visit_power: Some(0.8), ..Default::default() };
/// let sarsa = Stateful(Sarsa::new(mdp, 0.5, &exploration)?);
/// let summary = Replicates::new(Stepsize::constant(1.0)?, 100_000, 4).run(&sarsa)?;
/// assert!(summary.errors().last().unwrap().largest() < 0.1);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
pub struct Sarsa(OnPolicy);

impl Sarsa {
    /// At discount 1 the pairs are those of [`Mdp::episodic`].
    ///
    /// # Errors
    ///
    /// If a number is out of range, the trajectory may visit a pair only finitely often, or at discount 1 it
    /// need not end.
    pub fn new(mdp: Mdp, discount: f64, exploration: &Exploration) -> Result<Self, OperatorError> {
        OnPolicy::new(mdp, discount, exploration).map(Self)
    }
}

impl UpdateRule for Sarsa {
    type State = Position;

    fn name(&self) -> &str {
        "SARSA"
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

/// The action that follows a step, and what it is chosen from.
pub(super) struct Choice<L: Gather> {
    values: Seen<L>,
    explored: Explored<L>,
    action: L::Word,
}

impl<L: Gather> Blank<L> for Choice<L> {
    #[inline(always)]
    fn blank(lane: L) -> Self {
        let (explores, action) = (lane.splat_mask(false), lane.splat_word(0));
        Self {
            values: Seen::blank(lane),
            explored: Explored { explores, action },
            action,
        }
    }
}

impl Control for Sarsa {
    type Seen<L: Gather> = Choice<L>;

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
        seen.values.look(q, step);
    }

    #[inline(always)]
    fn learn<L: Gather>(
        &self,
        _: &mut Memory,
        q: &mut impl Table<L>,
        step: &Step<L>,
        seen: &mut Self::Seen<L>,
        _: f64,
        rng: &mut impl Words<L>,
    ) {
        let (OnPolicy { model, actor, .. }, lane) = (&self.0, step.lane);
        seen.explored = actor.explore(lane, &step.next, rng);
        let row = Row::with_head(model, q.view(lane), step.next, seen.values.head);
        seen.action = actor.choose(lane, &row, seen.explored, !step.ended, rng);
    }

    #[inline(always)]
    fn finish<L: Gather>(
        &self,
        memory: &mut Memory,
        q: &mut impl Table<L>,
        step: &Step<L>,
        seen: &mut Self::Seen<L>,
        stepsize: f64,
        rng: &mut impl Words<L>,
    ) -> L::Word {
        let (OnPolicy { model, actor, .. }, lane) = (&self.0, step.lane);
        let mut action = seen.action;
        let value = Row::with_head(model, q.view(lane), step.next, seen.values.head).at(action);
        (self.0).update(&mut memory.visits, step, &mut seen.values, stepsize, value);
        q.set(step, seen.values.entry);
        if L::bitmask(step.ended) != 0 {
            // An episode's first action comes after the last update of the one before.
            let row = Row::new(model, q.view(lane), step.next);
            let first = actor.choose(lane, &row, seen.explored, step.ended, rng);
            action = L::select_word(step.ended, first, action);
        }
        L::wrapping_add(step.next.first, action)
    }
}
