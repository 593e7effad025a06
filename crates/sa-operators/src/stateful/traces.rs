//! The steps of TD(λ). Every step moves every entry, so an entry is a register with a lane for each run.

use itertools::izip;
use sa_core::{
    kernel::{Block, BlockSpec, Lane, Vector, Xoshiro, level_for},
    norms::{LEAST_SUM_OF_SQUARES, euclidean_length},
    with_simd,
};

use super::{
    TdLambda,
    td_lambda::Features,
    walk::{self, Learners, State, Step},
};
use crate::draw::{Gather, Words, floats_from, set_bits};

/// Smaller traces are dropped, once in so many steps. They move nothing, and would go on to be subnormal, which
/// is slow.
const LEAST_TRACE: f64 = 1e-200;
const STEPS_BETWEEN_DROPS: u64 = 64;

/// What a register of runs keeps beside its iterates.
#[derive(Clone, Debug)]
pub(super) struct Memory<F> {
    /// They already include the state that the run is in.
    traces: Vec<F>,
    /// The features of that state, and room for those of the next.
    features: [Vec<[F; 4]>; 2],
    /// If visits are counted: how many each entry has had, and `1/n^ω`.
    visits: Vec<u64>,
    rates: Vec<F>,
    steps: u64,
}

impl TdLambda {
    /// The first pairs of a register of runs, and their memory.
    #[inline(always)]
    pub(super) fn begin<L: Gather>(
        &self,
        lane: L,
        dim: usize,
        rng: &mut impl Words<L>,
    ) -> (L::Word, Memory<L::Float>) {
        let at = State::draw(lane, &self.model, &self.restart, rng);
        let (mut traces, mut here) = (vec![lane.splat(0.0); dim], Vec::new());
        if let Some(features) = &self.features {
            here.resize(dim.div_ceil(4), [lane.splat(0.0); 4]);
            features.gather(lane, dim, &at.state, &mut here);
            traces.copy_from_slice(&here.as_flattened()[..dim]);
        } else {
            mark::<L>(&mut traces, &at.first);
        }
        let visits = self.rates.counts::<L>(dim);
        let memory = Memory {
            traces,
            features: [here.clone(), here],
            rates: vec![lane.splat(0.0); visits.len() / L::WIDTH],
            visits,
            steps: 0,
        };
        (at.first, memory)
    }

    /// Looks up the features of the next state.
    #[inline(always)]
    pub(super) fn look<L: Gather>(&self, memory: &mut Memory<L::Float>, step: &Step<L>) {
        if let Some(features) = &self.features {
            features.gather(
                step.lane,
                memory.traces.len(),
                &step.next.state,
                &mut memory.features[1],
            );
        }
    }

    /// After [`look`](Self::look): moves `x`, and gives its distance from the target.
    #[inline(always)]
    pub(super) fn learn<L: Gather>(
        &self,
        lane: L,
        memory: &mut Memory<L::Float>,
        x: &mut [L::Float],
        target: &[f64],
        step: &Step<L>,
        stepsize: f64,
    ) -> L::Float {
        memory.steps += 1;
        if memory.steps.is_multiple_of(STEPS_BETWEEN_DROPS) {
            for trace in &mut memory.traces {
                let is_small = L::less(L::abs(*trace), lane.splat(LEAST_TRACE));
                *trace = L::select(is_small, lane.splat(0.0), *trace);
            }
        }
        let kept = L::select(step.ended, lane.splat(0.0), lane.splat(self.decay));
        let mut error = lane.splat(0.0);
        let Some(features) = &self.features else {
            let sample = step.sample(self.discount, entries(lane, x, &step.next.first));
            let change = lane.splat(stepsize) * (sample - entries(lane, x, &step.pair));
            let counts_visits = !memory.rates.is_empty();
            if counts_visits {
                let rates = self.rates.visit(lane, &mut memory.visits, step.pair, 1.0);
                for (i, &pair) in L::words(&step.pair).iter().enumerate() {
                    L::floats_mut(&mut memory.rates[pair as usize])[i] = L::floats(&rates)[i];
                }
            }
            let rates = &memory.rates[..];
            for (entry, (value, trace, &exact)) in izip!(x, &mut memory.traces, target).enumerate()
            {
                let change = if counts_visits {
                    change * rates[entry]
                } else {
                    change
                };
                *value = *value + change * *trace;
                *trace = kept * *trace;
                error = L::max(error, L::abs(*value - lane.splat(exact)));
            }
            mark::<L>(&mut memory.traces, &step.next.first);
            // A maximum may pass over NaN, which an entry first becomes only when the change is not finite.
            return L::select(
                L::less(L::abs(change), lane.splat(f64::INFINITY)),
                error,
                lane.splat(f64::INFINITY),
            );
        };
        let [here, next] = &mut memory.features;
        let discount = L::select(step.ended, lane.splat(0.0), lane.splat(self.discount));
        let mut difference = step.reward;
        for (&here, &next, &weight) in izip!(here.as_flattened(), next.as_flattened(), &*x) {
            difference = difference + (discount * next - here) * weight;
        }
        let change = lane.splat(features.scale * stepsize) * difference;
        for (weight, trace, &next, &exact) in
            izip!(&mut *x, &mut memory.traces, next.as_flattened(), target)
        {
            *weight = *weight + change * *trace;
            *trace = kept * *trace + next;
            let off = *weight - lane.splat(exact);
            error = error + off * off;
        }
        std::mem::swap(here, next);
        let mut lengths = L::sqrt(error);
        for i in set_bits(L::bitmask(L::less(error, lane.splat(LEAST_SUM_OF_SQUARES)))) {
            std::hint::cold_path();
            let errors = x
                .iter()
                .zip(target)
                .map(|(x, exact)| L::floats(x)[i] - exact);
            L::floats_mut(&mut lengths)[i] = euclidean_length(errors);
        }
        lengths
    }
}

impl Features {
    #[inline(always)]
    fn gather<L: Gather>(&self, lane: L, dim: usize, state: &L::Word, out: &mut [[L::Float; 4]]) {
        for (index, four) in out.iter_mut().enumerate() {
            *four = lane.fours(
                &self.rows[4 * index..],
                #[inline(always)]
                |i| L::words(state)[i] * dim as u64,
            );
        }
    }
}

/// Each lane's own entry of a table.
#[inline(always)]
fn entries<L: Lane>(lane: L, table: &[L::Float], indices: &L::Word) -> L::Float {
    floats_from(
        lane,
        #[inline(always)]
        |i| L::floats(&table[L::words(indices)[i] as usize])[i],
    )
}

/// Adds 1 to each lane's own trace.
#[inline(always)]
fn mark<L: Lane>(traces: &mut [L::Float], indices: &L::Word) {
    for (i, &index) in L::words(indices).iter().enumerate() {
        L::floats_mut(&mut traces[index as usize])[i] += 1.0;
    }
}

struct Runs<'a, L: Lane> {
    rule: &'a TdLambda,
    target: &'a [f64],
    memory: Memory<L::Float>,
    x: Vec<L::Float>,
}

impl<L: Gather> Learners<L> for Runs<'_, L> {
    #[inline(always)]
    fn look(&mut self, _: L, step: &Step<L>) {
        self.rule.look(&mut self.memory, step);
    }

    #[inline(always)]
    fn learn(&mut self, _: &Step<L>, _: f64, _: &mut Xoshiro<L::Word>) {}

    #[inline(always)]
    fn finish(
        &mut self,
        step: &Step<L>,
        stepsize: f64,
        _: &mut Xoshiro<L::Word>,
    ) -> (L::Word, L::Float) {
        let error = (self.rule).learn(
            step.lane,
            &mut self.memory,
            &mut self.x,
            self.target,
            step,
            stepsize,
        );
        (step.next.first, error)
    }

    fn read(&self, lane: usize, out: &mut [f64]) {
        for (out, x) in out.iter_mut().zip(&self.x) {
            *out = L::floats(x)[lane];
        }
    }
}

#[inline(always)]
fn block_of<'a, L: Gather>(
    lane: L,
    rule: &'a TdLambda,
    spec: BlockSpec<'a>,
) -> Box<dyn Block + 'a> {
    walk::block(
        lane,
        &rule.model,
        Some(&rule.restart),
        &spec,
        #[inline(always)]
        |rng| {
            let (pair, memory) = rule.begin(lane, spec.start.len(), rng);
            let x = spec.start.iter().map(|&x| lane.splat(x)).collect();
            (
                pair,
                Runs {
                    rule,
                    target: spec.target,
                    memory,
                    x,
                },
            )
        },
    )
}

/// A single table needs no block: it is quicker alone, and its errors have the same bits.
pub(super) fn block<'a>(rule: &'a TdLambda, spec: BlockSpec<'a>) -> Option<Box<dyn Block + 'a>> {
    match &rule.features {
        None if spec.count == 1 || !spec.norm.is_max() => None,
        Some(features) if *spec.norm != features.norm => None,
        Some(features) if spec.count == 1 || u32::try_from(features.rows.len()).is_err() => {
            Some(alone!(lane => block_of(lane, rule, spec)))
        }
        _ => Some(
            with_simd!(level_for(spec.level, spec.count), simd => block_of(Vector(simd), rule, spec)),
        ),
    }
}
