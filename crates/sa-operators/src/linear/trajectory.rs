//! Linear TD(0) along one trajectory.

use ndarray::{Array1, ArrayView1, ArrayView2, ArrayViewMut1};
use sa_core::{
    Assumptions, CoreError, Dependence, Generator, Growth, Mixing, Noise, Operator, Sampler,
    SamplingError, delegate,
    kernel::{Block, BlockLayout, BlockSpec, fearless_simd::Level},
    norms::largest,
};

use super::{
    LinearTd,
    dense::{self, length, product},
};
use crate::{
    Mdp, OperatorError,
    chain::{BehaviourChain, Poisson, Stride, Walk, measured_only},
    draw::Move,
    wrap::same_mean_as,
};

/// What a problem needs whose Poisson equations would take too long.
const FEWER_FEATURES: &str = "fewer features or states: along a trajectory its constants take a solve for each pair of features";

/// TD(0) with linear features along one trajectory, which begins again whenever it ends.
///
/// Its mean map, scale and norm are those of [`LinearTd`] for the long-run shares of the states. The
/// envelopes cover it, and the paper's theorems do not.
#[derive(Clone, Debug)]
pub struct TrajectoryTd {
    independent: LinearTd,
    walk: Walk,
    noise: Noise,
}

/// Sums of squares over some entries of a step: of its part at `θ*`, or of its matrix.
#[derive(Clone)]
struct Squares {
    /// By state.
    correction: Array1<f64>,
    variance: Array1<f64>,
    size: f64,
    residual: f64,
    mean: f64,
}

impl Squares {
    fn zero(states: usize) -> Self {
        Self {
            correction: Array1::zeros(states),
            variance: Array1::zeros(states),
            size: 0.0,
            residual: 0.0,
            mean: 0.0,
        }
    }

    fn of_entry(poisson: &mut Poisson, entry: impl Fn(usize, &Stride) -> f64) -> Option<Self> {
        let split = poisson.split(entry)?;
        let values = &split.solution.values[..split.variance.len()];
        Some(Self {
            correction: values.iter().map(|x| x * x).collect(),
            variance: split.variance.into(),
            size: split.size.powi(2),
            residual: split.solution.residual.powi(2),
            mean: split.solution.mean.powi(2),
        })
    }

    fn add(&mut self, other: &Self) {
        self.correction += &other.correction;
        self.variance += &other.variance;
        self.size += other.size;
        self.residual += other.residual;
        self.mean += other.mean;
    }
}

/// In the coordinates `Wθ`, a move changes the iterate by `u(δ* + (γv' − v)ᵀe)`, where `e` is its error.
///
/// Nothing if the Poisson equations, one for each pair of features, are too much work.
fn mixing(td: &LinearTd, chain: &BehaviourChain) -> Option<Mixing> {
    let [w, inverse] = dense::coordinates(&td.norm);
    let u = product(td.features.view(), w.t()) * td.scale();
    let v = product(td.features.view(), inverse.view());
    let values = dense::times(td.features.view(), td.fixed_point());
    let at_fixed_point = |state: usize, stride: &Stride| {
        stride.outcome.reward + td.discount * values[stride.outcome.next] - values[state]
    };
    let change = |state: usize, stride: &Stride, l: usize| {
        td.discount * v[[stride.outcome.next, l]] - v[[state, l]]
    };
    let growth =
        |at_zero: f64, slope: f64| Growth::linear(at_zero + slope * td.fixed_point_error(), slope);

    let zero = Squares::zero(chain.shares.len());
    let of_coordinate = |poisson: &mut Poisson, j: usize| {
        let own = Squares::of_entry(poisson, |state, stride| {
            u[[state, j]] * at_fixed_point(state, stride)
        })?;
        let mut row = zero.clone();
        for l in 0..td.dim() {
            row.add(&Squares::of_entry(poisson, |state, stride| {
                u[[state, j]] * change(state, stride, l)
            })?);
        }
        let shape = poisson.shape(&own.variance.to_vec(), &row.variance.to_vec())?;
        Some((own, row, shape))
    };
    let equations = td.dim() * (td.dim() + 2);
    let (mut lasting, mut growing) = (zero.clone(), zero.clone());
    let (mut size, mut deviation, mut averaging_time) = ([0.0; 2], [0.0; 2], 0.0);
    for (own, row, shape) in Poisson::each(chain, td.dim(), equations, of_coordinate)? {
        size = [(0, &own), (1, &row)].map(|(i, it)| largest([size[i], it.size.sqrt()]));
        deviation = [0, 1].map(|i| largest([deviation[i], shape.factors[i]]));
        averaging_time = largest([averaging_time, shape.averaging_time]);
        lasting.add(&own);
        growing.add(&row);
    }

    let worst_root =
        |by_state: &Array1<f64>| largest(chain.visited().map(|state| by_state[state])).sqrt();
    let longest_step = |of: &dyn Fn(usize, &Stride) -> f64| {
        largest(
            chain
                .moves()
                .map(|(state, stride)| length(u.row(state)) * of(state, stride)),
        )
    };
    let change_length = |state: usize, stride: &Stride| {
        (0..td.dim())
            .map(|l| change(state, stride, l).powi(2))
            .sum::<f64>()
            .sqrt()
    };
    let correction_slope = worst_root(&growing.correction);
    Some(Mixing {
        correction: growth(worst_root(&lasting.correction), correction_slope),
        correction_slope,
        // A Frobenius norm, and what holds for any contraction.
        mean_slope: growing.mean.sqrt().min(2.0),
        step: growth(longest_step(&at_fixed_point), longest_step(&change_length)),
        leak: growth(lasting.residual.sqrt(), growing.residual.sqrt()),
        size: growth(size[0], size[1]),
        root_mean_square: growth(worst_root(&lasting.variance), worst_root(&growing.variance)),
        deviation: growth(deviation[0], deviation[1]),
        averaging_time,
        scaled_averaging_time: averaging_time,
    })
}

impl TrajectoryTd {
    /// `chain` and `features` are as for [`LinearTd::new`]. `start` gives each state its weight as the first
    /// of an episode, and `None` is uniform.
    ///
    /// The envelopes need a Poisson equation for each pair of features, so a large problem whose transitions times
    /// features squared exceed about 5·10⁷ runs without them.
    ///
    /// # Errors
    ///
    /// If the trajectory can leave a state for good, and as for [`LinearTd::new`].
    pub fn new(
        chain: &Mdp,
        discount: f64,
        features: ArrayView2<f64>,
        start: Option<&[f64]>,
    ) -> Result<Self, OperatorError> {
        let episodic = (discount == 1.0).then(|| chain.episodic());
        let mdp = episodic.as_ref().unwrap_or(chain);
        let chain = BehaviourChain::new(mdp, None, start)?;
        chain.require_recurrent(mdp)?;
        let independent = LinearTd::new(mdp, discount, features, Some(&chain.shares))?;
        let mut noise = Noise {
            dependence: Dependence::Markov,
            ..independent.noise.clone()
        };
        match mixing(&independent, &chain) {
            Some(mixing) => noise.mixing = Some(Box::new(mixing)),
            None => measured_only(&mut noise, FEWER_FEATURES),
        }
        let walk = Walk::new(&chain, |state, step| Move {
            from: state as u32,
            ..step
        });
        Ok(Self {
            independent,
            walk,
            noise,
        })
    }

    /// The algorithm that draws each state independently, with the same long-run shares.
    pub fn independent(&self) -> &LinearTd {
        &self.independent
    }
}

impl Sampler for TrajectoryTd {
    delegate! { self => self.independent;
        fn dim() -> usize;
        fn samples(steps: u64) -> u64;
        fn layout(level: Level) -> BlockLayout;
    }

    /// A step from the stationary distribution.
    fn sample(&self, theta: ArrayView1<f64>, rng: &mut Generator, out: ArrayViewMut1<f64>) {
        self.independent.sample(theta, rng, out);
    }

    fn state_len(&self) -> usize {
        1
    }

    fn start_state(&self, state: &mut [f64], rng: &mut Generator) {
        state[0] = self.walk.start(rng) as f64;
    }

    fn sample_next(
        &self,
        state: &mut [f64],
        theta: ArrayView1<f64>,
        rng: &mut Generator,
        out: ArrayViewMut1<f64>,
    ) {
        let mut here = state[0] as usize;
        self.independent
            .update(&self.walk.step(&mut here, rng).for_kernel, theta, out);
        state[0] = here as f64;
    }

    fn sampling_error(&self) -> SamplingError {
        SamplingError::within(self.walk.rounding())
    }

    fn block<'a>(&'a self, spec: BlockSpec<'a>) -> Box<dyn Block + 'a> {
        self.independent.block_from(spec, self.walk.source(&spec))
    }
}

impl Operator for TrajectoryTd {
    same_mean_as!(independent);

    fn assumptions(&self, start: ArrayView1<f64>) -> Result<Assumptions, CoreError> {
        let assumptions = Assumptions {
            noise: self.noise.clone(),
            ..self.independent.assumptions(start)?
        };
        assumptions.check().map(|()| assumptions)
    }
}
