//! Testing what is declared of an operator or a structure directly. A false declaration is given the point that
//! refutes it. Passing is evidence, not proof.
//!
//! # An operator
//!
//! [`audit()`] tries about 40 points: the start, points of a run, and points around `x*`.
//!
//! | Claim | Test |
//! |---|---|
//! | contraction factor | Pairs of points, along assorted directions and along those that the Jacobian stretches most. For an affine map that search is exact in `ℓ₁` and the max norms; in other `ℓₚ` it is Boyd's power method. It is left out above 4,096 dimensions. |
//! | the same, across a jump | Up to 48 segments around `x*` are cut in eight, eight times over, keeping the piece whose change is least like the median. A jump below `1e-5` of the numbers at hand is put down to rounding. |
//! | fixed point | `‖f(x*) − x*‖` is at most `1e-6 min(1, ‖x*‖)`, plus `1e-9` of the larger of `‖x*‖` and the initial error. |
//! | sure sizes, sure range | Every sample and every point |
//! | mean square, deviation | The test of a mean-square bound, on 2,000 samples at each point, and on up to 200,000 where it looks worst. It is inconclusive if that estimate is five standard errors beyond the bound. For noise with no sure size it is also inconclusive if one sample makes up over 2% of the sum of squares, as with an infinite variance. |
//! | zero mean | A self-normalised bound, on the coordinate that an earlier batch found most biased |
//! | strong monotonicity, mean square of a whole step | Where it is declared: its inequality at every point, and the test of a mean-square bound on 2,000 steps from each |
//!
//! Of an `Asynchrony`, the deviation is tested at the greatest rate, as part of the deviation above. Its rates,
//! `Turns` and an `OtherNorm` are tested only through the envelopes.
//!
//! # A structure
//!
//! [`audit_structure`] takes a `Structure` and a `Sampler`, so it needs neither `f` nor `x*`. It samples the ends
//! `x`, `y` of a line and the point `z = ⅔x + ⅓y` with the same random numbers. Below, `J` is `gap`, `φ` the
//! summary and `H` the horizon.
//!
//! | Claim | What must hold |
//! |---|---|
//! | bound on a sample, range of a sample | Every sample is within `sample_bound` of its point, and within any declared range. |
//! | contraction | `‖f(x) − f(y)‖ ≤ J(φ(x) − φ(y))` |
//! | horizon | `‖x − y‖ ≤ H(‖f(x) − x‖ + ‖f(y) − y‖)`, by the triangle inequality through `x*`, plus any `known_error` of the two |
//! | affine | `‖f(z) − ⅔f(x) − ⅓f(y)‖ ≤ J(φ(z) − ⅔φ(x) − ⅓φ(y))` |
//!
//! Short batches on about 260 lines pick one line for each claim. Up to 200,000 fresh samples then test it, with
//! Maurer and Pontil's empirical Bernstein bound on each coordinate.

mod check;
mod contraction;
mod directions;
mod fixed_point;
mod jump;
mod moments;
mod noise;
mod pull;
mod structure;
mod summary;

pub use check::{CHECK_FALSE_ALARM, Check, Evidence, RUN_FALSE_ALARM, Verdict, with_rounding};
pub use fixed_point::FixedPointTest;
pub use moments::{refutes_moment, refutes_root_mean_square, refutes_unit_mean, root_moment};
pub use structure::audit_structure;
pub use summary::{AuditSummary, audit_before_a_bound};

use sa_core::{
    Assumptions, CoreError, Generator, Iteration, Operator, Real, Stepsize,
    ndarray::{Array1, AsArray},
    stream,
};

/// What rounding may add to a sure inequality, as a share of the numbers that went into it.
const ROUNDING: f64 = 1e-11;

/// The same for a map that works in single precision.
const SINGLE_ROUNDING: f64 = 1e-6;

/// Points further out than this are not tried, as squares would overflow.
const FURTHEST: f64 = 1e100;

/// The most numbers that a long batch draws, and the least and the most samples in it.
const LONG_BATCH_NUMBERS: u64 = 10_000_000;
const LONG_BATCH: (u64, u64) = (2000, 200_000);

/// An excess of this many standard errors is not put down to chance, even where no exact test
/// refutes the claim.
const STANDARD_ERRORS: f64 = 5.0;

/// The evidence against a claim.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Refutation {
    /// The point at which it fails.
    pub point: Array1<f64>,
    /// For a claim about two points, such as the contraction factor, the second.
    pub other: Option<Array1<f64>>,
}

/// What an audit found of one claim.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Finding {
    /// The claim, with its numbers at the point where it fared worst.
    pub check: Check,
    /// Where it is false, if it was found to be.
    pub refutation: Option<Refutation>,
}

/// Tests an operator's declared contraction factor, fixed point, noise sizes, zero mean, pull and sure
/// range, and gives the point that refutes each false claim.
///
/// It tries the fixed point, `start`, points of a run, and extreme and random points at several
/// distances, and searches segments for a jump. Passing is evidence and not proof. A true statistical
/// claim fails with probability at most [`CHECK_FALSE_ALARM`]. Noise whose mean square does not settle is
/// [inconclusive](Verdict::Inconclusive), unless it is refuted.
///
/// # Errors
///
/// If `start` has the wrong length, or the operator's assumptions are out of range.
pub fn audit<'a>(
    operator: &dyn Operator,
    start: impl AsArray<'a, f64>,
    seed: u64,
) -> Result<Vec<Finding>, CoreError> {
    let start = start.into().to_owned();
    let assumptions = operator.assumptions(start.view())?;
    let mut survey = Survey::new(operator, start, assumptions, seed)?;
    let sites = survey.sites(f64::INFINITY, |point| operator.assumptions(point.view()))?;
    survey.test_the_map(&sites);
    let fixed_point = FixedPointTest::new(operator, &survey.assumptions);
    survey.findings.keep(fixed_point.finding());
    survey.test_the_noise(&sites);
    Ok(survey.findings.0)
}

/// Where an audit looks, and what it has found so far.
struct Survey<'a> {
    operator: &'a dyn Operator,
    /// What is promised of runs from the start.
    assumptions: Assumptions,
    /// The start, and some points of a run from it.
    run: Vec<Array1<f64>>,
    directions: Vec<Array1<f64>>,
    scale: f64,
    rounding: f64,
    seed: u64,
    rng: Generator,
    findings: Findings,
}

impl<'a> Survey<'a> {
    fn new(
        operator: &'a dyn Operator,
        start: Array1<f64>,
        assumptions: Assumptions,
        seed: u64,
    ) -> Result<Self, CoreError> {
        let scale = assumptions
            .initial_error
            .max(assumptions.fixed_point_norm)
            .max(1.0);
        let mut rng = stream(seed, 1, 0);
        let directions = directions::assorted(&assumptions.norm, &mut rng);
        let image = |it: &Array1<f64>| apply(operator, &(it * scale + operator.fixed_point()));
        let is_single = (directions.iter().flat_map(image)).all(|x| f64::from(x as f32) == x);
        Ok(Self {
            operator,
            run: along_a_run(operator, start, &assumptions, seed)?,
            assumptions,
            directions,
            scale,
            rounding: if is_single { SINGLE_ROUNDING } else { ROUNDING },
            seed,
            rng,
            findings: Findings::default(),
        })
    }

    fn site(&self, point: Array1<f64>, assumptions: Assumptions) -> Site {
        Site {
            point,
            assumptions,
            rounding: self.rounding,
        }
    }

    /// What a start promises holds along its run.
    fn sites_of_the_run(&self) -> Vec<Site> {
        let site = |point: &Array1<f64>| self.site(point.clone(), self.assumptions.clone());
        self.run.iter().map(site).collect()
    }

    /// Those, and points within `reach` of the fixed point, each held to what is `promised` there.
    fn sites(
        &self,
        reach: f64,
        promised: impl Fn(&Array1<f64>) -> Result<Assumptions, CoreError>,
    ) -> Result<Vec<Site>, CoreError> {
        let centre = self.operator.fixed_point().to_owned();
        let radii = [0.01, 1.0, 100.0].map(|radius| reach.min(radius * self.scale));
        let around = (self.directions.iter())
            .flat_map(|direction| radii.map(|radius| &centre + direction * radius));
        let mut sites = self.sites_of_the_run();
        for point in around.chain([centre.clone()]) {
            let assumptions = promised(&point)?;
            sites.push(self.site(point, assumptions));
        }
        Ok(sites)
    }

    /// A true contraction may be written so that it overflows where no run goes, as a plain log-sum-exp does.
    fn overflows_at(&self, site: &Site) -> bool {
        !self.run.contains(&site.point) && !is_finite(&apply(self.operator, &site.point))
    }

    fn test_the_map(&mut self, sites: &[Site]) {
        let refinements = &self.assumptions.noise.refinements;
        if refinements.instead_of_contraction.is_some() {
            return;
        }
        let (overflows, sites): (Vec<_>, Vec<_>) =
            sites.iter().cloned().partition(|it| self.overflows_at(it));
        let (operator, scale, findings) = (self.operator, self.scale, &mut self.findings);
        contraction::test(operator, &sites, &self.directions, scale, findings);
        let rng = stream(self.seed, 3, 0);
        jump::test(operator, &self.assumptions, scale, rng, findings);
        if let Some(site) = overflows.first() {
            findings.keep(contraction::untested(site));
        }
    }

    fn test_the_noise(&mut self, sites: &[Site]) {
        let sites: Vec<_> = (sites.iter().filter(|it| !self.overflows_at(it)).cloned()).collect();
        let (operator, findings) = (self.operator, &mut self.findings);
        noise::test(operator, &sites, self.rng.clone(), findings);
        pull::test(operator, &sites, stream(self.seed, 2, 0), findings);
    }
}

/// A point, and what the operator promises there.
#[derive(Clone)]
struct Site {
    point: Array1<f64>,
    assumptions: Assumptions,
    /// [`ROUNDING`] or [`SINGLE_ROUNDING`].
    rounding: f64,
}

/// The start, and some points of a run from it.
fn along_a_run(
    operator: &dyn Operator,
    start: Array1<f64>,
    assumptions: &Assumptions,
    seed: u64,
) -> Result<Vec<Array1<f64>>, CoreError> {
    let beta = 2.0 / assumptions.gap();
    let mut run = Iteration::new(
        operator,
        Stepsize::harmonic(beta, 2.0 * beta)?,
        &start,
        seed,
    )?;
    let mut points = vec![start];
    for steps in [1, 10, 100] {
        if run.run(steps).is_ok() && assumptions.norm.of(run.iterate()) < FURTHEST {
            points.push(run.iterate().to_owned());
        }
    }
    Ok(points)
}

fn is_finite(x: &Array1<f64>) -> bool {
    x.iter().all(|entry| entry.is_finite())
}

fn apply(operator: &dyn Operator, x: &Array1<f64>) -> Array1<f64> {
    let mut out = Array1::zeros(x.len());
    operator.apply(x.view(), out.view_mut());
    out
}

/// The samples with which a claim is tested where it looked weakest.
fn long_batch(dim: usize) -> u64 {
    (LONG_BATCH_NUMBERS / dim.max(1) as u64).clamp(LONG_BATCH.0, LONG_BATCH.1)
}

/// One claim, measured at one place.
struct Reading {
    claim: &'static str,
    bound: f64,
    measured: f64,
    evidence: Evidence,
    false_alarm: f64,
}

impl Reading {
    /// A claim that must hold without exception: `measured` is at most `allowed`, which is `bound`
    /// and its rounding.
    fn sure(claim: &'static str, bound: f64, measured: f64, allowed: f64) -> Self {
        let refuted = measured.is_nan() || measured > allowed;
        Self {
            false_alarm: 0.0,
            ..Self::tested(claim, bound, measured, refuted)
        }
    }

    /// A claim that was put to a statistical test.
    fn tested(claim: &'static str, bound: f64, measured: f64, refuted: bool) -> Self {
        Self {
            claim,
            bound,
            measured,
            evidence: Evidence {
                refuted,
                ..Evidence::default()
            },
            false_alarm: CHECK_FALSE_ALARM,
        }
    }

    fn at(self, point: &Array1<f64>, other: Option<&Array1<f64>>) -> Finding {
        Finding {
            refutation: self.evidence.refuted.then(|| Refutation {
                point: point.clone(),
                other: other.cloned(),
            }),
            check: Check {
                claim: self.claim.into(),
                problem: "audit".into(),
                bound: Real(self.bound),
                measured: Real(self.measured),
                verdict: self.evidence.verdict(),
                detail: "at the worst point tried".into(),
                false_alarm: self.false_alarm,
            },
        }
    }
}

/// For each claim, the finding with the gravest verdict, and of those the one with the least slack.
#[derive(Default)]
struct Findings(Vec<Finding>);

impl Findings {
    fn keep(&mut self, new: Finding) {
        let rank = |Finding { check, .. }: &Finding| {
            let is = |verdict| check.verdict == verdict;
            (is(Verdict::Fail), is(Verdict::Inconclusive), -check.slack())
        };
        match self
            .0
            .iter_mut()
            .find(|old| old.check.claim == new.check.claim)
        {
            Some(old) if rank(&new) > rank(old) => *old = new,
            Some(_) => {}
            None => self.0.push(new),
        }
    }
}
