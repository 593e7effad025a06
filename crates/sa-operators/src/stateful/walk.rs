//! Runs that each take one pair at a step, and blocks of them.
//!
//! A step is a chain of look-ups, each of which waits for the one before. So a block takes it in five stages,
//! each for all its vectors, and the processor works on one while another waits.

use sa_core::kernel::{Block, BlockLayout, BlockSpec, Lane, WIDEST, Xoshiro, apart};

use super::{actor::Restart, table::origins};
use crate::{
    ModelDraws,
    draw::{Gather, MOST_LANES, Words},
};

/// A block narrows to stay within this many bytes.
const MOST_BYTES: usize = 16 << 20;

/// A state in each lane, with its first pair and the number of its actions.
#[derive(Clone, Copy)]
pub(super) struct State<L: Lane> {
    pub state: L::Word,
    pub first: L::Word,
    pub actions: L::Word,
    /// The [place](origins) of that pair.
    pub place: L::Word,
}

impl<L: Lane> State<L> {
    /// The start of an episode.
    #[inline(always)]
    pub fn draw(lane: L, model: &ModelDraws, restart: &Restart, rng: &mut impl Words<L>) -> Self {
        let origins = origins(lane, model.mdp().pair_count());
        Self::new(lane, model, origins, restart.draw(lane, rng.word()))
    }

    #[inline(always)]
    fn new(lane: L, model: &ModelDraws, origins: L::Word, state: L::Word) -> Self {
        let (first, actions) = model.pairs.gather(lane, &state);
        Self {
            state,
            first,
            actions,
            place: L::wrapping_add(origins, first),
        }
    }
}

/// A pair in each lane, and what came of it.
#[derive(Clone, Copy)]
pub(super) struct Step<L: Lane> {
    pub lane: L,
    origins: L::Word,
    pub pair: L::Word,
    /// Its [place](origins).
    pub place: L::Word,
    pub reward: L::Float,
    /// Where the episode has ended, this is the start of the next, or state 0 if there is no trajectory.
    pub next: State<L>,
    pub ended: L::Mask,
    /// The word that drew the outcome. Its last bit had next to no say in that.
    pub word: L::Word,
}

impl<L: Gather> Step<L> {
    /// It takes a word, and another for a new start.
    #[inline(always)]
    pub fn draw(
        lane: L,
        model: &ModelDraws,
        restart: Option<&Restart>,
        pair: L::Word,
        rng: &mut impl Words<L>,
    ) -> Self {
        let mut step = Self::of(lane, model, pair);
        let cells = step.find_cells(lane, model, rng);
        step.open_cells(lane, model, restart, &cells, rng);
        step
    }

    /// One whose outcome is yet to be drawn.
    #[inline(always)]
    fn of(lane: L, model: &ModelDraws, pair: L::Word) -> Self {
        let origins = origins(lane, model.mdp().pair_count());
        Self {
            lane,
            origins,
            pair,
            place: L::wrapping_add(origins, pair),
            reward: lane.splat(0.0),
            next: State::new(lane, model, origins, lane.splat_word(0)),
            ended: lane.splat_mask(false),
            word: lane.splat_word(0),
        }
    }

    #[inline(always)]
    fn find_cells(&mut self, lane: L, model: &ModelDraws, rng: &mut impl Words<L>) -> [L::Word; 2] {
        (self.word, self.place) = (rng.word(), L::wrapping_add(self.origins, self.pair));
        model.find_cells(lane, &self.pair, self.word)
    }

    #[inline(always)]
    fn open_cells(
        &mut self,
        lane: L,
        model: &ModelDraws,
        restart: Option<&Restart>,
        cells: &[L::Word; 2],
        rng: &mut impl Words<L>,
    ) {
        let (mut next, reward) = model.open_cells(lane, cells);
        let ended = L::equal_word(next, lane.splat_word(model.mdp().end() as u64));
        if L::bitmask(ended) != 0 {
            let start = match restart {
                Some(restart) => restart.draw(lane, rng.word_for(ended)),
                None => lane.splat_word(0),
            };
            next = L::select_word(ended, start, next);
        }
        (self.reward, self.next, self.ended) =
            (reward, State::new(lane, model, self.origins, next), ended);
    }

    /// The reward, and unless the episode has ended, the discounted `value` of the next state.
    #[inline(always)]
    pub fn sample(&self, discount: f64, value: L::Float) -> L::Float {
        L::select(
            self.ended,
            self.reward,
            self.reward + self.lane.splat(discount) * value,
        )
    }
}

/// The iterates of one register of runs, and what else they keep.
pub(super) trait Learners<L: Lane> {
    /// Looks up what [`learn`](Self::learn) will need.
    fn look(&mut self, lane: L, step: &Step<L>);

    /// The first part of the update.
    fn learn(&mut self, step: &Step<L>, stepsize: f64, rng: &mut Xoshiro<L::Word>);

    /// The rest of it. Gives the pairs to take next, and the errors.
    fn finish(
        &mut self,
        step: &Step<L>,
        stepsize: f64,
        rng: &mut Xoshiro<L::Word>,
    ) -> (L::Word, L::Float);

    fn read(&self, lane: usize, out: &mut [f64]);
}

/// For runs that each keep so many numbers.
pub(super) fn layout(numbers: usize) -> BlockLayout {
    let fitting = MOST_BYTES / (numbers.max(1) * size_of::<f64>());
    BlockLayout::of_width((fitting / MOST_LANES * MOST_LANES).clamp(MOST_LANES, WIDEST))
}

struct Register<L: Lane, T> {
    rng: Xoshiro<L::Word>,
    cells: [L::Word; 2],
    step: Step<L>,
    learners: T,
}

struct Walkers<'a, L: Lane, T> {
    lane: L,
    model: &'a ModelDraws,
    restart: Option<&'a Restart>,
    registers: Vec<Register<L, T>>,
}

/// `begin` gives the first pairs of a register of runs, and their learners.
#[inline(always)]
pub(super) fn block<'a, L: Gather, T: Learners<L> + 'a>(
    lane: L,
    model: &'a ModelDraws,
    restart: Option<&'a Restart>,
    spec: &BlockSpec,
    begin: impl Fn(&mut Xoshiro<L::Word>) -> (L::Word, T),
) -> Box<dyn Block + 'a> {
    let mut registers = Vec::new();
    for register in 0..spec.count.div_ceil(L::WIDTH) {
        let mut rng = Xoshiro::new(lane, spec, register, 0);
        let ((pair, learners), zero) = (begin(&mut rng), lane.splat_word(0));
        let step = Step::of(lane, model, pair);
        registers.push(Register {
            rng,
            cells: [zero; 2],
            step,
            learners,
        });
    }
    Box::new(Walkers {
        lane,
        model,
        restart,
        registers,
    })
}

/// The references are arguments, so that the compiler knows that a step changes nothing of the model.
#[inline(always)]
fn take_steps<L: Gather, T: Learners<L>>(
    lane: L,
    model: &ModelDraws,
    restart: Option<&Restart>,
    registers: &mut [Register<L, T>],
    stepsizes: &[f64],
    errors: &mut [f64],
) {
    let rows = errors.chunks_exact_mut(registers.len() * L::WIDTH);
    for (&stepsize, errors) in stepsizes.iter().zip(rows) {
        for it in &mut *registers {
            it.cells = it.step.find_cells(lane, model, &mut it.rng);
        }
        for it in &mut *registers {
            (it.step).open_cells(lane, model, restart, &it.cells, &mut it.rng);
        }
        for it in &mut *registers {
            it.learners.look(lane, &it.step);
        }
        for it in &mut *registers {
            it.learners.learn(&it.step, stepsize, &mut it.rng);
        }
        for (it, errors) in registers.iter_mut().zip(errors.chunks_exact_mut(L::WIDTH)) {
            let (pair, error) = it.learners.finish(&it.step, stepsize, &mut it.rng);
            it.step.pair = pair;
            errors.copy_from_slice(L::floats(&error));
        }
    }
}

impl<L: Gather, T: Learners<L>> Block for Walkers<'_, L, T> {
    fn width(&self) -> usize {
        self.registers.len() * L::WIDTH
    }

    fn read(&self, lane: usize, out: &mut [f64]) {
        self.registers[lane / L::WIDTH]
            .learners
            .read(lane % L::WIDTH, out);
    }

    fn advance(&mut self, stepsizes: &[f64], errors: &mut [f64]) {
        apart(
            self.lane.simd(),
            #[inline(always)]
            || {
                take_steps(
                    self.lane,
                    self.model,
                    self.restart,
                    &mut self.registers,
                    stepsizes,
                    errors,
                );
            },
        );
    }
}
