//! The kernel of Q-learning with one pair at each step.
//!
//! Each lane touches its own pair, so the vector unit makes the draws and scans for the largest error,
//! while the updates of the lanes are interleaved to hide one another's latency.

use sa_core::{
    kernel::{
        Block, BlockMaker, BlockSpec, Lane, Layout, Xoshiro,
        fearless_simd::{Level, Simd},
        narrowest, vector_width,
    },
    norms::largest,
};

use super::PairSampler;

pub(super) fn layout(level: Level) -> Layout {
    Layout { width: (4 * vector_width(level)).min(8), divisible: false }
}

pub(super) fn block<'a>(sampler: &'a PairSampler, spec: BlockSpec<'a>) -> Box<dyn Block + 'a> {
    narrowest(&spec, Maker { sampler, spec })
}

struct Maker<'a> {
    sampler: &'a PairSampler,
    spec: BlockSpec<'a>,
}

/// One replicate, signed so that values are maximised.
#[derive(Clone)]
struct Run {
    q: Vec<f64>,
    /// Each pair's error.
    errors: Vec<f64>,
    /// `γV` by state, with 0 for the end.
    values: Vec<f64>,
    /// The pair with the largest error, and that error. Only an update of that pair calls for a scan.
    worst: (usize, f64),
}

#[inline(always)]
fn scan(errors: &[f64]) -> (usize, f64) {
    let top = largest(errors.iter().copied());
    (errors.iter().position(|error| error.to_bits() == top.to_bits()).unwrap_or(0), top)
}

struct OnePair<'a, L: Lane, const N: usize> {
    lane: L,
    sampler: &'a PairSampler,
    /// By pair: the signed `Q*`, and `1/w`.
    exact: Vec<(f64, f64)>,
    runs: Vec<Run>,
    streams: [Xoshiro<L::Word>; N],
}

impl<'a> BlockMaker<'a> for Maker<'a> {
    fn make<L: Lane, const N: usize>(self, lane: L) -> Box<dyn Block + 'a> {
        let (Self { sampler, spec }, structure) = (&self, &self.sampler.structure);
        let scale = |pair: usize| spec.norm.weights().map_or(1.0, |weights| weights[pair].recip());
        let exact: Vec<_> = spec
            .target
            .iter()
            .enumerate()
            .map(|(pair, q)| (structure.sign * q, scale(pair)))
            .collect();
        let q: Vec<_> = spec.start.iter().map(|q| structure.sign * q).collect();
        let errors: Vec<_> =
            q.iter().zip(&exact).map(|(q, (star, scale))| (q - star).abs() * scale).collect();
        let values = structure.discounted_values(spec.start.into());
        let run = Run { q, worst: scan(&errors), errors, values };
        let streams = std::array::from_fn(|j| {
            Xoshiro::new(lane, spec.seed, spec.first_replicate + (j * L::WIDTH) as u64, 0)
        });
        Box::new(OnePair::<L, N> { lane, sampler, exact, runs: vec![run; spec.count], streams })
    }
}

impl<L: Lane, const N: usize> Block for OnePair<'_, L, N> {
    fn width(&self) -> usize {
        self.runs.len()
    }

    fn advance(&mut self, stepsizes: &[f64], errors: &mut [f64]) {
        let (structure, moves, exact) =
            (&self.sampler.structure, &self.sampler.moves, &self.exact[..]);
        let (first_pair, sign, discount) =
            (&structure.first_pair[..], structure.sign, structure.discount);
        self.lane.simd().vectorize(
            #[inline(always)]
            || {
                for (&stepsize, errors) in
                    stepsizes.iter().zip(errors.chunks_exact_mut(self.runs.len()))
                {
                    let groups = self.runs.chunks_mut(L::WIDTH).zip(errors.chunks_mut(L::WIDTH));
                    for (stream, (runs, errors)) in self.streams.iter_mut().zip(groups) {
                        let words = stream.next::<L>();
                        for ((run, error), &word) in
                            runs.iter_mut().zip(errors).zip(L::words(&words))
                        {
                            let step = moves.draw(word);
                            let (pair, state) = (step.pair as usize, step.state as usize);
                            let (old, target) =
                                (run.q[pair], sign * step.reward + run.values[step.next as usize]);
                            let new = old + stepsize * (target - old);
                            run.q[pair] = new;
                            let actions =
                                &run.q[first_pair[state] as usize..first_pair[state + 1] as usize];
                            run.values[state] = discount
                                * actions
                                    .iter()
                                    .fold(new, |best, &q| if q > best { q } else { best });
                            let distance = (new - exact[pair].0).abs() * exact[pair].1;
                            run.errors[pair] = distance;
                            if distance.to_bits() >= run.worst.1.to_bits() {
                                run.worst = (pair, distance);
                            } else if pair == run.worst.0 {
                                run.worst = scan(&run.errors);
                            }
                            *error = run.worst.1;
                        }
                    }
                }
            },
        );
    }
}
