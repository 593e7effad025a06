//! A certificate from a declared moment, in place of a range.

use std::ops::RangeInclusive;

use sa_core::{
    Norm,
    Requirement::{Finite, Positive},
    SampleLimits, Structure,
    ndarray::ArrayView1,
};

use crate::Moment;

/// The share of `ε` that the bias of clipping may take.
const BIAS_SHARE: f64 = 0.25;

/// A [`Structure`] for unbounded samples or rewards, which you pass through [`clip`](Self::clip).
///
/// The certificate is about the problem without clipping: its radius includes the bias. A sample that was
/// not clipped, and lies outside the range, withdraws it.
///
/// ```
/// use sa_theory::{Certifier, Clipped, Declared, FailureProbability, Moment, Norm, sa_core};
///
/// // x = E[cos(x)/2 + X], where X has heavy tails, mean 0 and a root mean square of 1.
/// let noise = sa_core::Pareto::new(2.0)?;
/// let moment = Moment { order: 2.0, size: 1.2, centre: 0.0 };
/// let norm = Norm::max(1)?;
/// let clipped = Clipped::new(moment, 0.2, |range| Declared::samples_within(norm.clone(), 0.5, range))?;
///
/// let mut certifier = Certifier::new(&clipped, &[0.0], 0.2, FailureProbability::new(1e-6)?)?;
/// let mut rng = sa_core::stream(0, 0, 0);
/// while !certifier.is_certified() {
///     let sample = certifier.ask()[0].cos() / 2.0 + noise.draw(&mut rng);
///     certifier.tell(&[clipped.clip(sample)])?;
/// }
/// assert!((certifier.certificate().estimate[0] - 0.450_184).abs() <= 0.2);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
pub struct Clipped<S> {
    structure: S,
    range: RangeInclusive<f64>,
    bias: f64,
}

impl<S: Structure> Clipped<S> {
    /// `moment` holds for each entry of a sample at every point, or for the reward of every pair
    /// if a reward enters its entry as it is: so in Q-learning, but not in TD(0) with features.
    /// `declare(range)` makes the structure whose samples or rewards lie in `range`. The range is wide
    /// enough for its bias to add only a quarter of `epsilon` to the radius.
    ///
    /// # Errors
    ///
    /// If the moment or `epsilon` is out of range, or `declare` fails.
    pub fn new<E: From<sa_core::CoreError>>(
        moment: Moment,
        epsilon: f64,
        declare: impl Fn(RangeInclusive<f64>) -> Result<S, E>,
    ) -> Result<Self, E> {
        Positive.check("the order of a moment, less 1,", moment.order - 1.0)?;
        Positive.check("the size of a moment", moment.size)?;
        Positive.check("the error ε", epsilon)?;
        let within = |clip: f64| moment.centre - clip..=moment.centre + clip;
        let narrow = declare(within(moment.size))?;
        let stretch = narrow.norm().coordinate_stretch();
        let cost = narrow.horizon() * narrow.norm().against_max().upper() * stretch;
        // The bias falls as the clip to the power 1 − p.
        let excess = cost * moment.clipping_bias(moment.size) / (BIAS_SHARE * epsilon);
        let clip = moment.size * libm::pow(excess, (moment.order - 1.0).recip()).max(1.0);
        Finite.check(
            "the level at which to clip, for so low an order and so small an ε,",
            clip,
        )?;
        Ok(Self {
            structure: declare(within(clip))?,
            range: within(clip),
            bias: stretch * moment.clipping_bias(clip),
        })
    }

    /// An entry of a sample, or a reward, as the certificate must be given it. NaN stays NaN.
    pub fn clip(&self, value: f64) -> f64 {
        value.clamp(*self.range.start(), *self.range.end())
    }

    /// The range that [`clip`](Self::clip) keeps to.
    pub fn range(&self) -> RangeInclusive<f64> {
        self.range.clone()
    }

    /// The structure of the clipped problem. Give a [`Certifier`](crate::Certifier) `self`, not this.
    pub fn inner(&self) -> &S {
        &self.structure
    }
}

impl<S: Structure> Structure for Clipped<S> {
    sa_core::delegate! { self => self.structure;
        fn norm() -> &Norm;
        fn horizon() -> f64;
        fn known_error(x: &[f64]) -> f64;
        fn sample_bound(x: ArrayView1<f64>) -> f64;
        fn sample_limits(x: ArrayView1<f64>) -> SampleLimits;
        fn refutation() -> Option<&str>;
        fn gap(difference: &[f64]) -> f64;
        fn is_affine_in_summary() -> bool;
        fn summarise(x: &[f64], summary: &mut Vec<f64>);
        fn move_to(x: &mut [f64], summary: &[f64]);
        fn samples_per_sweep() -> f64;
        fn relative_bias() -> f64;
    }

    fn bias(&self) -> f64 {
        self.structure.bias() + self.bias
    }
}
