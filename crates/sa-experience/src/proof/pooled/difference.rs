//! The difference of two fixed policies' values.

use crate::{
    Counts, Declaration, ExperienceError, FailureProbability, Interval, Policy, Question, Subject,
    certify,
};

/// An interval for the value of the question's fixed policy less that of a fixed `baseline`, from the start.
///
/// All its answers hold together as the counts grow, except with probability `question.delta`. It is
/// [`Interval::ALL`] for any other subject.
///
/// # Errors
///
/// As [`certify`].
pub fn pooled_difference(
    counts: &Counts,
    declared: &Declaration,
    question: &Question,
    baseline: &Policy,
) -> Result<Interval, ExperienceError> {
    if !matches!(question.subject, Subject::FixedPolicy(_)) || declared.horizon.is_some() {
        return Ok(Interval::ALL);
    }
    let mut half = question.clone();
    half.delta = FailureProbability::new(question.delta.get() / 2.0).unwrap_or(question.delta);
    let own = certify(counts, declared, &half)?.start;
    half.subject = Subject::FixedPolicy(baseline.clone());
    Ok(own - certify(counts, declared, &half)?.start)
}
