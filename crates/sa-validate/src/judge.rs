//! From claims and statistics to verdicts.

use sa_core::{Distribution, Summary};
use sa_theory::audit::{refutes_moment, refutes_root_mean_square, root_moment, with_rounding};

use crate::{
    BoundResult, Case, Check, Coverage, Evidence, Quantiles, Real, claims::Claims, short,
    statistics::proportion_interval,
};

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

    /// Whether the bound would have been refuted, had every run crossed it.
    fn could_fail(&self, false_alarm: f64) -> bool {
        Self::new(self.runs, self.runs, 1.0 - self.promised, false_alarm)
            .evidence()
            .refuted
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

/// A bound's evidence, and the checkpoint and the figure that are shown for it.
struct Tested {
    checkpoint: usize,
    measured: f64,
    evidence: Evidence,
    detail: String,
}

impl Claims {
    /// `summary` must be of the run that the claims were made for. Each check gets `false_alarm`.
    pub(crate) fn judge(&self, summary: &Summary, false_alarm: f64) -> Case {
        let mut bounds = self.bounds.clone();
        let mut crossings = summary.crossings().iter();
        let mut check = |bound: &mut BoundResult| {
            let mut tested = match bound.delta {
                Some(delta) => {
                    let coverage = Coverage::new(
                        crossings.next()?.count,
                        summary.replicates(),
                        delta,
                        false_alarm,
                    );
                    bound.coverage = Some(coverage);
                    test_all_time(coverage, delta, summary)?
                }
                None => self.test_in_mean(bound, summary, false_alarm)?,
            };
            if bound.vacuous.is_none() && self.start_says_as_much(bound, summary) {
                bound.vacuous = Some("at the end it says no more than the initial error".into());
            }
            if let Some(why) = &bound.vacuous {
                tested.evidence.vacuous = true;
                tested.detail += &format!("; {why}");
            } else if bound
                .coverage
                .is_some_and(|coverage| !coverage.could_fail(false_alarm))
            {
                tested.evidence.beyond = true;
                tested.detail += "; too few runs to refute it";
            }
            Some(Check {
                claim: bound.name.clone(),
                problem: self.name.clone(),
                bound: *bound.error.get(tested.checkpoint)?,
                measured: Real(tested.measured),
                verdict: tested.evidence.verdict(),
                detail: tested.detail,
                false_alarm,
            })
        };
        let applying = bounds.iter_mut().filter(|bound| bound.applies);
        let mut checks: Vec<_> = applying.filter_map(&mut check).collect();
        checks.extend(self.false_fixed_point.clone().map(|check| Check {
            problem: self.name.clone(),
            ..check
        }));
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

    /// Whether the run has come closer to `x*` than it began, and the bound does not say so.
    fn start_says_as_much(&self, bound: &BoundResult, summary: &Summary) -> bool {
        let last = bound.error.last().zip(summary.errors().last());
        let says_as_much = |(initial, (bound, errors)): (f64, (&Real, &Distribution))| {
            errors.root_mean_square() < initial && bound.0 >= initial
        };
        self.initial_error.zip(last).is_some_and(says_as_much)
    }

    /// Shows the last of the checkpoints with the gravest evidence.
    fn test_in_mean(
        &self,
        bound: &BoundResult,
        summary: &Summary,
        false_alarm: f64,
    ) -> Option<Tested> {
        let errors = summary.errors();
        let each = false_alarm / errors.len() as f64;
        let found = self.orders.iter().find(|(name, _)| *name == bound.name);
        let order = found.map(|found| found.1);
        let measured = |errors: &Distribution| match order {
            Some(order) => root_moment(errors, order),
            None => errors.root_mean_square(),
        };
        let evidence_at = |checkpoint: usize| {
            let allowed = with_rounding(
                bound.error.get(checkpoint)?.0,
                *self.rounding.get(checkpoint)?,
            );
            let evidence = Evidence {
                refuted: match order {
                    Some(order) => refutes_moment(&errors[checkpoint], order, allowed, each),
                    None => refutes_root_mean_square(&errors[checkpoint], allowed, each),
                },
                beyond: measured(&errors[checkpoint]) > allowed,
                vacuous: false,
            };
            Some((evidence, checkpoint))
        };
        let (evidence, checkpoint) = (0..errors.len()).filter_map(evidence_at).max()?;
        Some(Tested {
            checkpoint,
            measured: measured(&errors[checkpoint]),
            evidence,
            detail: format!(
                "{} at step {}",
                order.map_or("root mean square".into(), |order| format!(
                    "root of the moment of order {order}"
                )),
                summary.checkpoints().get(checkpoint)?
            ),
        })
    }
}

/// Shows the last checkpoint.
fn test_all_time(coverage: Coverage, delta: f64, summary: &Summary) -> Option<Tested> {
    let checkpoint = summary.errors().len().checked_sub(1)?;
    Some(Tested {
        checkpoint,
        measured: summary.errors()[checkpoint].quantile(1.0 - delta),
        evidence: coverage.evidence(),
        detail: format!(
            "{}% quantile at the last step; {} of {} runs ever crossed",
            short(100.0 * (1.0 - delta)),
            coverage.crossed,
            coverage.runs
        ),
    })
}
