use sa_validate::{Real, Settings, Solved, sa_operators::solve::StateList, short_up};
use serde_json::json;

use super::answer::{Answer, check_destination};
use crate::{
    CliError, Status,
    arguments::Solve,
    output::{note, print},
};

pub fn run(arguments: &Solve, json: bool) -> Result<Status, CliError> {
    check_destination(&arguments.save)?;
    let Solved {
        mdp,
        solution,
        weights,
        evaluates_policy,
    } = super::load(&Settings::from_keys(&arguments.model)?)?.solve()?;
    for infinity in [f64::INFINITY, f64::NEG_INFINITY] {
        let states = StateList::new(
            &mdp,
            (0..mdp.state_count()).filter(|&state| solution.values[state] == infinity),
        );
        if states.count > 0 {
            note(&format!("the value is infinite ({infinity}) in {states}"));
        }
    }
    let mut summary = json!({ "error_bound": Real(solution.error_bound) });
    weights
        .iter()
        .for_each(|weights| summary["weights"] = json!(weights));
    let choices = (!evaluates_policy).then_some((&solution.q_values[..], &solution.policy[..]));
    let answer = Answer {
        mdp: &mdp,
        values: &solution.values,
        choices,
        proved_optimal: None,
        error: solution.error_bound,
        summary,
    };
    answer.save(&arguments.save)?;
    if json {
        print(|out| answer.write_json(out))?;
    } else {
        print(|out| {
            answer.write_table(out)?;
            weights.iter().try_for_each(|weights| {
                writeln!(
                    out,
                    "\nThese are the values of the TD fixed point, whose weights are {weights:.6?}."
                )
            })?;
            writeln!(
                out,
                "\nError bound, before rounding for display: {}",
                short_up(solution.error_bound)
            )
        })?;
    }
    Ok(Status::Success)
}
