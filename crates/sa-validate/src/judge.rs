//! From claims and statistics to verdicts.

use sa_core::{Distribution, Summary};

use crate::{
    BoundResult, Case, Check, Coverage, Quantiles, Real, Verdict,
    claims::Claims,
    short,
    statistics::{proportion_interval, refutes_root_mean_square},
};

/// What a test found of a claim. The default is that the claim held.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Evidence {
    /// The whole confidence interval is beyond the bound.
    pub refuted: bool,
    /// The estimate is beyond the bound.
    pub beyond: bool,
    /// The bound says nothing.
    pub vacuous: bool,
}

impl Evidence {
    /// The verdict. A refutation outranks all else: even a vacuous bound must hold.
    pub fn verdict(self) -> Verdict {
        if self.refuted {
            Verdict::Fail
        } else if self.beyond {
            Verdict::Inconclusive
        } else if self.vacuous {
            Verdict::Vacuous
        } else {
            Verdict::Pass
        }
    }
}

impl Verdict {
    /// The verdict on a claim that either held or did not.
    pub fn of(held: bool) -> Self {
        if held { Self::Pass } else { Self::Fail }
    }
}

impl Coverage {
    /// The coverage of a bound that `crossed` of `runs` runs crossed, where a share `delta` may.
    pub fn new(crossed: u64, runs: u64, delta: f64, false_alarm: f64) -> Self {
        let [low, high] = proportion_interval(crossed, runs, false_alarm);
        Self {
            runs,
            crossed,
            promised: 1.0 - delta,
            interval: [1.0 - high, 1.0 - low],
        }
    }

    /// Whether more runs crossed than was promised.
    pub fn evidence(&self) -> Evidence {
        Evidence {
            refuted: self.interval[1] < self.promised,
            beyond: 1.0 - (self.crossed as f64 / self.runs as f64) < self.promised,
            vacuous: false,
        }
    }
}

impl Claims {
    /// `summary` must be of the run that the claims were made for. Each check gets `false_alarm`.
    pub(crate) fn judge(&self, summary: &Summary, false_alarm: f64) -> Case {
        let (mut bounds, mut crossings) = (self.bounds.clone(), summary.crossings().iter());
        let check = |bound: &mut BoundResult| {
            let (index, measured, verdict, mut detail) = match bound.delta {
                Some(delta) => {
                    let coverage = Coverage::new(
                        crossings.next()?.count,
                        summary.replicates(),
                        delta,
                        false_alarm,
                    );
                    let (last, level) = (
                        summary.errors().len().checked_sub(1)?,
                        short(100.0 * (1.0 - delta)),
                    );
                    let detail = format!(
                        "{level}% quantile at the last step; {} of {} runs ever crossed",
                        coverage.crossed, coverage.runs
                    );
                    bound.coverage = Some(coverage);
                    (
                        last,
                        summary.errors()[last].quantile(1.0 - delta),
                        Evidence {
                            vacuous: bound.vacuous.is_some(),
                            ..coverage.evidence()
                        }
                        .verdict(),
                        detail,
                    )
                }
                None => {
                    let (index, verdict) = self.judge_in_mean(bound, summary, false_alarm)?;
                    let detail = format!(
                        "root mean square at step {}",
                        summary.checkpoints().get(index)?
                    );
                    (
                        index,
                        summary.errors()[index].root_mean_square(),
                        verdict,
                        detail,
                    )
                }
            };
            bound
                .vacuous
                .iter()
                .for_each(|why| detail += &format!("; {why}"));
            let (claim, problem) = (bound.name.clone(), self.name.clone());
            Some(Check {
                claim,
                problem,
                bound: *bound.error.get(index)?,
                measured: Real(measured),
                verdict,
                detail,
                false_alarm,
            })
        };
        let checks = bounds
            .iter_mut()
            .filter(|bound| bound.applies)
            .filter_map(check)
            .collect();
        let each = |of: &dyn Fn(&Distribution) -> f64| {
            summary
                .errors()
                .iter()
                .map(|errors| Real(of(errors)))
                .collect()
        };
        let [q05, q25, q50, q75, q95] =
            [0.05, 0.25, 0.5, 0.75, 0.95].map(|level| each(&|errors| errors.quantile(level)));
        Case {
            name: self.name.clone(),
            command: self.command.clone(),
            facts: self.facts.clone(),
            replicates: summary.replicates(),
            at: summary.checkpoints().to_vec(),
            rms_error: each(&Distribution::root_mean_square),
            quantiles: Quantiles {
                q05,
                q25,
                q50,
                q75,
                q95,
                max: each(&Distribution::largest),
            },
            bounds,
            divergence: summary.divergence(),
            checks,
        }
    }

    /// The last of the checkpoints with the gravest verdict, and that verdict.
    fn judge_in_mean(
        &self,
        bound: &BoundResult,
        summary: &Summary,
        false_alarm: f64,
    ) -> Option<(usize, Verdict)> {
        let each = false_alarm / summary.errors().len() as f64;
        let findings = summary
            .errors()
            .iter()
            .zip(&bound.error)
            .zip(&self.rounding)
            .map(|((errors, bound), rounding)| {
                let allowed = with_rounding(bound.0, *rounding);
                (
                    refutes_root_mean_square(errors, allowed, each),
                    errors.root_mean_square() > allowed,
                )
            });
        let (index, (refuted, beyond)) =
            findings.enumerate().max_by_key(|&(_, finding)| finding)?;
        Some((
            index,
            Evidence {
                refuted,
                beyond,
                vacuous: bound.vacuous.is_some(),
            }
            .verdict(),
        ))
    }
}

/// The largest simulated error that is consistent with a bound for exact arithmetic.
pub(crate) fn with_rounding(bound: f64, rounding: f64) -> f64 {
    bound * (1.0 + 1e-9) + rounding
}
