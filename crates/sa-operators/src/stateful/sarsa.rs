//! SARSA and Expected SARSA, which differ in whether the next action is chosen before the update.

use sa_core::{
    Generator, Iterate,
    Requirement::UnitInterval,
    SamplingError, UpdateRule,
    kernel::{Block, BlockLayout, BlockSpec, fearless_simd::Level},
};

use super::{
    Exploration, Target,
    actor::{Actor, Explored, Restart},
    control::{self, Blank, Control, Memory, Position},
    on_policy::fixed_point,
    row::Row,
    table::{Table, View},
    walk::{self, Step},
};
use crate::{
    Mdp, ModelDraws, OperatorError,
    draw::{Gather, Words},
    visits::Rates,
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
pub type Sarsa = OnPolicy<false>;

/// Expected SARSA along one trajectory: `Q(s, a)` moves towards `r + γV(s')`, where `V` is the mean of `Q` over
/// the ε-greedy actions. The next action is chosen after the update.
///
/// It converges to the same point as [`Sarsa`]. For a fixed policy on every pair at once, which
/// the theorems cover, see [`QLearning::expected_sarsa`](crate::QLearning::expected_sarsa).
pub type ExpectedSarsa = OnPolicy<true>;

/// [`Sarsa`] or [`ExpectedSarsa`].
#[derive(Clone, Debug)]
pub struct OnPolicy<const EXPECTED: bool> {
    model: ModelDraws,
    actor: Actor,
    discount: f64,
    target: Target,
    rates: Rates,
}

impl<const EXPECTED: bool> OnPolicy<EXPECTED> {
    /// At discount 1 the pairs are those of [`Mdp::episodic`].
    ///
    /// # Errors
    ///
    /// If a number is out of range, the trajectory may visit a pair only finitely often, or at discount 1 it
    /// need not end.
    pub fn new(mdp: Mdp, discount: f64, exploration: &Exploration) -> Result<Self, OperatorError> {
        UnitInterval.check("the discount", discount)?;
        let mdp = if discount == 1.0 { mdp.episodic() } else { mdp };
        let actor = Actor::new(&mdp, exploration)?;
        Ok(Self {
            rates: Rates::new(exploration.visit_power)?,
            target: fixed_point(&mdp, discount, &actor)?,
            model: ModelDraws::new(mdp),
            actor,
            discount,
        })
    }

    /// Moves the entry that was seen towards the step's reward and the discounted `value` of what follows.
    #[inline(always)]
    fn update<L: Gather>(
        &self,
        memory: &mut Memory,
        step: &Step<L>,
        seen: &mut Seen<L>,
        stepsize: f64,
        value: L::Float,
    ) {
        let rate = (self.rates).visit(step.lane, &mut memory.visits, step.pair, stepsize);
        seen.entry = seen.entry + rate * (step.sample(self.discount, value) - seen.entry);
    }

    /// The ε-greedy mean of a state's Q-values.
    #[inline(always)]
    fn mean<L: Gather>(&self, lane: L, q: &Row<L>) -> L::Float {
        let actor = &self.actor;
        let mean = if actor.is_uniform() {
            q.mean()
        } else {
            std::hint::cold_path();
            q.weighted_by(&actor.behaviour)
        };
        lane.splat(1.0 - actor.epsilon) * q.best() + lane.splat(actor.epsilon) * mean
    }
}

impl<const EXPECTED: bool> UpdateRule for OnPolicy<EXPECTED> {
    type State = Position;

    fn name(&self) -> &str {
        if EXPECTED {
            "Expected SARSA along a trajectory"
        } else {
            "SARSA"
        }
    }

    fn fixed_point(&self) -> &[f64] {
        &self.target.point
    }

    fn fixed_point_error(&self) -> f64 {
        self.target.error
    }

    fn sampling_error(&self) -> SamplingError {
        self.actor.sampling_error(&self.model)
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
        walk::layout(self.target.point.len())
    }

    fn block<'a>(&'a self, spec: BlockSpec<'a>) -> Option<Box<dyn Block + 'a>> {
        control::block(self, spec)
    }
}

pub(super) struct Seen<L: Gather> {
    /// The first Q-values of the step's next state.
    head: [L::Float; 4],
    /// That of its pair, before the update and then after it.
    entry: L::Float,
    /// For SARSA: the action that follows the step.
    explored: Explored<L>,
    action: L::Word,
}

impl<L: Gather> Blank<L> for Seen<L> {
    #[inline(always)]
    fn blank(lane: L) -> Self {
        let (explores, action) = (lane.splat_mask(false), lane.splat_word(0));
        Self {
            head: [lane.splat(0.0); 4],
            entry: lane.splat(0.0),
            explored: Explored { explores, action },
            action,
        }
    }
}

impl<const EXPECTED: bool> Control for OnPolicy<EXPECTED> {
    type Seen<L: Gather> = Seen<L>;

    fn model(&self) -> &ModelDraws {
        &self.model
    }

    fn restart(&self) -> Option<&Restart> {
        Some(&self.actor.restart)
    }

    #[inline(always)]
    fn first_pair<L: Gather>(&self, lane: L, q: View<L>, rng: &mut impl Words<L>) -> L::Word {
        control::begin(&self.model, &self.actor, q, lane, rng)
    }

    fn memory<L: Gather>(&self, _: L, q: &[f64]) -> Memory {
        Memory::of_visits(self.rates.counts::<L>(q.len()))
    }

    #[inline(always)]
    fn look<L: Gather>(&self, _: &Memory, q: View<L>, step: &Step<L>, seen: &mut Self::Seen<L>) {
        seen.head = q.fours(&step.next.place);
        seen.entry = q.get(&step.place);
    }

    #[inline(always)]
    fn learn<L: Gather>(
        &self,
        memory: &mut Memory,
        q: &mut impl Table<L>,
        step: &Step<L>,
        seen: &mut Self::Seen<L>,
        stepsize: f64,
        rng: &mut impl Words<L>,
    ) {
        let (Self { model, actor, .. }, lane) = (self, step.lane);
        let row = Row::with_head(model, q.view(lane), step.next, seen.head);
        if EXPECTED {
            return self.update(memory, step, seen, stepsize, self.mean(lane, &row));
        }
        seen.explored = actor.explore(lane, &step.next, rng);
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
        let (Self { model, actor, .. }, lane) = (self, step.lane);
        if EXPECTED {
            q.set(step, seen.entry);
            let row = Row::after(model, q.view(lane), step, seen.head, seen.entry);
            return actor.act(lane, &step.next, &row, rng);
        }
        let mut action = seen.action;
        let value = Row::with_head(model, q.view(lane), step.next, seen.head).at(action);
        self.update(memory, step, seen, stepsize, value);
        q.set(step, seen.entry);
        if L::bitmask(step.ended) != 0 {
            // An episode's first action comes after the last update of the one before.
            let row = Row::new(model, q.view(lane), step.next);
            let first = actor.choose(lane, &row, seen.explored, step.ended, rng);
            action = L::select_word(step.ended, first, action);
        }
        L::wrapping_add(step.next.first, action)
    }
}
