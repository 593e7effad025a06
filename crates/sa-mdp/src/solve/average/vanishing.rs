//! The way out when the chain of the best policy almost splits into parts.
//!
//! Two regions that tie, with an astronomical time between them, make the bias a matter of rounding,
//! and policy iteration then follows noise. Discounted values stay well conditioned. They prove the
//! gain to about `1 − γ` times their span, and prove nothing of the bias.

use super::{AverageSolution, Setting, WARM_DISCOUNT, WARM_TARGET, evaluation::Evaluation};
use crate::Criterion;
use crate::solve::{
    DEFAULT_TOLERANCE, SolveError, blocks::max_norm, decisions::NONE, iterate::PolicyIteration,
    watch::Watch,
};

const DISCOUNTS: [f64; 3] = [WARM_DISCOUNT, 1.0 - 1e-10, 1.0 - 1e-12];

/// Whether the gain is proved as closely as the solver aims for.
pub(super) fn is_close(solution: &AverageSolution) -> bool {
    solution.gain_error <= DEFAULT_TOLERANCE * max_norm(&solution.gain)
}

/// Of two solutions, the one whose gain is proved more closely.
pub(super) fn closer(old: Option<AverageSolution>, new: AverageSolution) -> AverageSolution {
    old.filter(|old| old.gain_error < new.gain_error)
        .unwrap_or(new)
}

/// The best that discounts ever nearer to 1 prove, starting from `policy`.
pub(super) fn solve(
    setting: &Setting,
    mut policy: Vec<u32>,
    watch: &mut Watch,
) -> Result<Option<AverageSolution>, SolveError> {
    let model = &setting.model;
    let mut values = vec![0.0; model.end() + 1];
    let mut gain = 0.0;
    let mut best = None;
    for discount in DISCOUNTS {
        // With the gain taken from the rewards, the values are small and keep their digits.
        let mut centred = model.with_rewards(model.reward.iter().map(|r| r - gain).collect());
        centred.criterion = Criterion::Discounted(discount);
        let mut run = PolicyIteration::from_policy(&centred, policy);
        run.values = values;
        run.run(WARM_TARGET, watch)?;
        (policy, values) = (run.policy, run.values);
        // The end is worth 0, so a model that has one cannot be shifted.
        if !setting.may_end {
            let live = || model.states().filter(|&state| policy[state] != NONE);
            let level = live().map(|state| values[state]).fold(f64::MIN, f64::max);
            gain += (1.0 - discount) * level;
            for state in live() {
                values[state] -= level;
            }
        }
        let evaluation = Evaluation::unsolved(model, &policy, values.clone());
        let mut advantages = run.advantages;
        let (choice, _) = setting.improve(&evaluation, super::CAUTION, &mut advantages);
        let found = closer(
            best,
            setting.conclude(evaluation, &choice, advantages, watch)?,
        );
        if is_close(&found) {
            return Ok(Some(found));
        }
        best = Some(found);
    }
    Ok(best)
}
