//! The episodes in which a live comparison tells two success rates apart.

use anyhow::{Context, Result};
use rayon::prelude::*;
use sa_core::{rand::Rng, stream};
use sa_experience::Interval;
use sa_validate::sa_answers::sa_certify::{compare::CompareAnswer, evaluate::EvaluateRequest};

/// The success rates of the baseline and of the policy.
const RATES: [(f64, f64); 3] = [(0.5, 0.8), (0.7, 0.85), (0.5, 0.6)];

const RUNS: u64 = 1000;

/// The cap on a run's episodes, of both policies together. Each is one step.
const MOST_EPISODES: u64 = 1000;

pub fn table() -> Result<String> {
    let row = |&(baseline, policy): &(f64, f64)| {
        let (mut episodes, mut wrong) = (0, 0);
        for run in 0..RUNS {
            let answer = compare(baseline, policy, run)?;
            let is_right = answer.difference.value.contains(policy - baseline)
                && answer.start.value.contains(policy)
                && answer.baseline.value.contains(baseline);
            episodes += answer.episodes;
            wrong += u32::from(!is_right);
        }
        let pairs = episodes as f64 / (2 * RUNS) as f64;
        Ok(format!(
            "\n| {baseline} | {policy} | {pairs:.0} | {wrong} |"
        ))
    };
    let rows: Result<String> = RATES.par_iter().map(row).collect();
    Ok(format!(
        "| Baseline | Policy | Pairs | Wrong |\n|--:|--:|--:|--:|{}",
        rows?
    ))
}

fn compare(baseline: f64, policy: f64, run: u64) -> Result<CompareAnswer> {
    let mut request = EvaluateRequest::new(Interval::new(0.0, 1.0));
    request.max_samples = Some(MOST_EPISODES);
    let (mut evaluation, mut generator) = (request.compare(1)?, stream(2, run, 0));
    while let Some(turn) = evaluation.ask(0)? {
        let rate = if turn.is_baseline { baseline } else { policy };
        evaluation.tell(0, generator.random_bool(rate).into(), 1)?;
    }
    evaluation.comparison().context("no comparison")
}
