//! What a value is, in words.

use sa_mdp::Objective;
use sa_report::in_full;

/// Such as "the mean total reward of an episode's first 30 steps". No discount means the average reward.
pub(crate) fn measure(objective: Objective, discount: Option<f64>, horizon: Option<u64>) -> String {
    let what = objective.noun();
    let steps = horizon.map_or(String::new(), |steps| format!("'s first {steps} steps"));
    match discount {
        None => format!("the long-run average {what} of a step"),
        Some(1.0) => format!("the mean total {what} of an episode{steps}"),
        Some(discount) => {
            let discount = in_full(discount);
            format!("the mean total {what} of an episode{steps}, at discount {discount}")
        }
    }
}
