//! The pooled interval for the difference of two policies' values, beside their own intervals subtracted.

use anyhow::{Context, Result};
use sa_core::stream;
use sa_experience::{Counts, Policy, Question, Subject::FixedPolicy, certify, pooled_difference};

use super::{Subject, learning::stand_in, logs::Best, rough};

const SUBJECT: Subject = Subject::new("garnet:50,4,3");
const STEPS: u64 = 1_000_000;

/// In how many states the baseline differs from the best policy.
const CHANGED: [u32; 4] = [1, 3, 10, 50];

pub fn table() -> Result<String> {
    let (model, declared) = stand_in(SUBJECT)?;
    let (mdp, best) = (model.mdp(), Best::new(model.mdp(), SUBJECT.discount)?);
    let mut environment = model.episodes(&[1.0], stream(0, 0, 0))?;
    let mut counts = Counts::new();
    counts.add_batch(&best.episode(&mut environment, STEPS, 1.0, &mut stream(0, 1, 0))?)?;
    let question = best.question();
    let own = certify(&counts, &declared, &question)?.start;

    let mut table =
        String::from("| States that differ | Estimate | Pooled | Subtracted |\n|--:|--:|--:|--:|");
    for changed in CHANGED {
        let action = |state: u32| {
            let actions = mdp.pairs(state as usize).len() as u32;
            let shift = u32::from(state < changed);
            Some((state, (best.action(state)? + shift) % actions))
        };
        let actions: Option<Vec<_>> = (0..mdp.state_count() as u32).map(action).collect();
        let baseline = Policy::deterministic(actions.context("a state has no action")?);
        let pooled = pooled_difference(&counts, &declared, &question, &baseline)?;
        let other = certify(&counts, &declared, &Question::about(FixedPolicy(baseline)))?.start;
        let middle = pooled.low.midpoint(pooled.high);
        let cells = [middle, pooled.width(), own.width() + other.width()].map(rough);
        table += &format!("\n| {changed} | {} |", cells.join(" | "));
    }
    Ok(table)
}
