//! Algorithms that move one Q-value at each step: single runs of them, and blocks.

use sa_core::{
    Generator, Iterate,
    kernel::{Block, BlockSpec, Vector, Xoshiro, level_for},
    with_simd,
};

use super::{
    actor::{Actor, Restart},
    row::Row,
    table::{Copies, Table, Tracked, View},
    walk::{self, Learners, State, Step},
};
use crate::{
    ModelDraws,
    draw::{Gather, Words},
};

/// With more, a vector's tables could pass 2³² entries.
const MOST_PAIRS: usize = 1 << 27;

pub(super) trait Control {
    /// What the stages of a step hand on to each other.
    type Seen<L: Gather>: Blank<L>;

    fn model(&self) -> &ModelDraws;

    /// How episodes begin, if the pairs are those of a trajectory.
    fn restart(&self) -> Option<&Restart>;

    fn first_pair<L: Gather>(&self, lane: L, q: View<L>, rng: &mut impl Words<L>) -> L::Word;

    /// That of runs that start at `q`.
    fn memory<L: Gather>(&self, lane: L, q: &[f64]) -> Memory;

    /// Each entry goes straight to `seen`, which leaves the registers free for the next.
    fn look<L: Gather>(
        &self,
        memory: &Memory,
        q: View<L>,
        step: &Step<L>,
        seen: &mut Self::Seen<L>,
    );

    /// This and [`finish`](Self::finish) move the step's pair and choose the next, in either order.
    fn learn<L: Gather>(
        &self,
        memory: &mut Memory,
        q: &mut impl Table<L>,
        step: &Step<L>,
        seen: &mut Self::Seen<L>,
        stepsize: f64,
        rng: &mut impl Words<L>,
    );

    /// Gives the pair to take next.
    fn finish<L: Gather>(
        &self,
        memory: &mut Memory,
        q: &mut impl Table<L>,
        step: &Step<L>,
        seen: &mut Self::Seen<L>,
        stepsize: f64,
        rng: &mut impl Words<L>,
    ) -> L::Word;
}

/// [`Default`], for what needs a lane type to be made.
pub(super) trait Blank<L> {
    fn blank(lane: L) -> Self;
}

/// What a register of runs keeps beside its iterates.
#[derive(Clone, Debug)]
pub(super) struct Memory {
    pub visits: Vec<u64>,
    pub tables: Copies,
}

impl Memory {
    pub fn of_visits(visits: Vec<u64>) -> Self {
        let tables = Copies::default();
        Self { visits, tables }
    }
}

/// The first pair of a trajectory.
#[inline(always)]
pub(super) fn begin<L: Gather>(
    model: &ModelDraws,
    actor: &Actor,
    q: View<L>,
    lane: L,
    rng: &mut impl Words<L>,
) -> L::Word {
    let at = State::draw(lane, model, &actor.restart, rng);
    actor.act(lane, &at, &Row::new(model, q, at), rng)
}

/// The pair that a single run takes next, and what else it keeps.
#[derive(Clone, Debug)]
pub struct Position {
    pair: u64,
    memory: Memory,
}

impl Position {
    pub(super) fn new(rule: &impl Control, q: &[f64], rng: &mut Generator) -> Self {
        alone!(lane => Self {
            pair: rule.first_pair(lane, View::new(lane, q), rng),
            memory: rule.memory(lane, q),
        })
    }

    #[inline(always)]
    pub(super) fn step(
        &mut self,
        rule: &impl Control,
        q: &mut Iterate,
        stepsize: f64,
        rng: &mut Generator,
    ) {
        alone!(lane => {
            let step = Step::draw(lane, rule.model(), rule.restart(), self.pair, rng);
            let mut seen = Blank::blank(lane);
            rule.look(&self.memory, q.view(lane), &step, &mut seen);
            rule.learn(&mut self.memory, q, &step, &mut seen, stepsize, rng);
            self.pair = rule.finish(&mut self.memory, q, &step, &mut seen, stepsize, rng);
        });
    }
}

struct Runs<'a, L: Gather, R: Control> {
    seen: R::Seen<L>,
    rule: &'a R,
    memory: Memory,
    q: Tracked<'a, L>,
}

impl<L: Gather, R: Control> Learners<L> for Runs<'_, L, R> {
    #[inline(always)]
    fn look(&mut self, lane: L, step: &Step<L>) {
        (self.rule).look(&self.memory, self.q.view(lane), step, &mut self.seen);
        self.q.prepare(step);
    }

    #[inline(always)]
    fn learn(&mut self, step: &Step<L>, stepsize: f64, rng: &mut Xoshiro<L::Word>) {
        let Self {
            rule,
            memory,
            q,
            seen,
        } = self;
        rule.learn(memory, q, step, seen, stepsize, rng);
    }

    #[inline(always)]
    fn finish(
        &mut self,
        step: &Step<L>,
        stepsize: f64,
        rng: &mut Xoshiro<L::Word>,
    ) -> (L::Word, L::Float) {
        let Self {
            rule,
            memory,
            q,
            seen,
        } = self;
        let pair = rule.finish(memory, q, step, seen, stepsize, rng);
        (pair, self.q.errors())
    }

    fn read(&self, lane: usize, out: &mut [f64]) {
        out.copy_from_slice(self.q.of_lane(lane));
    }
}

/// There is none for a single replicate, which is quicker alone.
pub(super) fn block<'a>(
    rule: &'a impl Control,
    spec: BlockSpec<'a>,
) -> Option<Box<dyn Block + 'a>> {
    if spec.count == 1 || spec.start.len() > MOST_PAIRS || !spec.norm.is_max() {
        return None;
    }
    Some(with_simd!(level_for(spec.level, spec.count), simd => {
        let lane = Vector(simd);
        walk::block(lane, rule.model(), rule.restart(), &spec, #[inline(always)] |rng| {
            let q = Tracked::new(lane, rule.model().mdp(), &spec);
            let memory = rule.memory(lane, spec.start);
            let pair = rule.first_pair(lane, q.view(lane), rng);
            let seen = Blank::blank(lane);
            (pair, Runs { seen, rule, memory, q })
        })
    }))
}
