//! The audit that comes before a proved bound, and what an answer says of it.

use std::fmt;

use sa_core::{
    Assumptions, CoreError, Dependence, InsteadOfContraction, Operator,
    ndarray::{Array1, AsArray},
};
use serde::{Deserialize, Serialize};

use super::{Finding, FixedPointTest, SINGLE_ROUNDING, Survey, Verdict};
use crate::{TheoryError, error::short};

/// What an audit found of constants that it did not refute. The default is that of a skipped audit.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct AuditSummary {
    /// Whether the audit ran.
    pub audited: bool,
    /// The claims that held wherever they were tested.
    pub not_refuted: Vec<String>,
    /// The claims of which it could not tell.
    pub inconclusive: Vec<String>,
}

/// Audits the constants on which a bound for runs from `start` would rest: those `stated`, or else the
/// operator's own. An operator that claims none has no summary.
///
/// It is [`audit`](super::audit) with the seed 0, less what no bound relies on: the noise beyond a sure
/// range, and a fixed point whose error is declared. Noise that depends on its past is not tested. An excess
/// that single precision would explain is let through, as any part of an operator may work in it.
///
/// # Errors
///
/// [`TheoryError::Refuted`] if a claim is false, and otherwise as [`Operator::assumptions`].
pub fn audit_before_a_bound<'a>(
    operator: &dyn Operator,
    start: impl AsArray<'a, f64>,
    stated: Option<&Assumptions>,
) -> Result<Option<AuditSummary>, TheoryError> {
    let start = start.into().to_owned();
    let promised = |point: &Array1<f64>| match stated {
        Some(stated) => Ok(stated.clone()),
        None => operator.assumptions(point.view()),
    };
    let assumptions = promised(&start)?;
    assumptions.check()?;
    let (norm, noise) = (&assumptions.norm, &assumptions.noise);
    CoreError::check_point("the start", start.view(), norm.dim())?;
    if let Some(InsteadOfContraction::Nothing { .. }) = noise.refinements.instead_of_contraction {
        return Ok(None);
    }

    let mut survey = Survey::new(operator, start, assumptions.clone(), 0)?;
    survey.rounding = SINGLE_ROUNDING;
    let everywhere = survey.sites(f64::INFINITY, promised)?;
    survey.test_the_map(&everywhere);
    let fixed_point = FixedPointTest::new(operator, &assumptions);
    let finding = fixed_point.finding();
    if finding.refutation.is_none() || !fixed_point.is_accounted_for(assumptions.gap()) {
        survey.findings.keep(finding);
    }
    survey.findings.0.iter().try_for_each(refuse)?;

    if noise.dependence == Dependence::Martingale {
        let reachable = match (assumptions.sure_range, stated) {
            (None, _) => everywhere,
            (Some(range), None) => survey.sites(range, promised)?,
            // Constants that were derived for one start may hold in only a part of its range.
            (Some(_), Some(_)) => survey.sites_of_the_run(),
        };
        survey.test_the_noise(&reachable);
        survey.findings.0.iter().try_for_each(refuse)?;
    }

    let claims = |verdict| {
        let checks = survey.findings.0.iter().map(|finding| &finding.check);
        let checks = checks.filter(|check| check.verdict == verdict);
        checks.map(|check| check.claim.clone()).collect()
    };
    Ok(Some(AuditSummary {
        audited: true,
        not_refuted: claims(Verdict::Pass),
        inconclusive: claims(Verdict::Inconclusive),
    }))
}

fn refuse(Finding { check, refutation }: &Finding) -> Result<(), TheoryError> {
    if refutation.is_none() {
        return Ok(());
    }
    let reason = format!(
        "the audit of the {} measured {} where {} is allowed ({}). Correct the constants, or declare \
         none and have the error measured",
        check.claim,
        short(check.measured.0),
        short(check.bound.0),
        check.detail
    );
    Err(TheoryError::Refuted { reason })
}

impl fmt::Display for AuditSummary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.audited {
            return f.write_str("skipped: the proved bounds take the declared constants on trust");
        }
        let lists = [
            ("Not refuted", &self.not_refuted),
            ("Inconclusive", &self.inconclusive),
        ];
        for (label, claims) in lists.iter().filter(|(_, claims)| !claims.is_empty()) {
            write!(f, "{label}: {}. ", claims.join(", "))?;
        }
        f.write_str("Nothing else was tested, and an audit can refute a claim but not prove it")
    }
}
