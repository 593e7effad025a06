use sa_validate::{
    Settings,
    sa_core::{Assumptions, Stepsize, norms::largest},
    sa_theory::{Guarantee, Planner},
    short, short_up,
};
use serde_json::{Value, json};

use crate::{
    CliError, Status,
    arguments::Plan,
    output::{print, print_json},
    tables::fact_table,
};

/// The largest weight of a weighted norm.
fn largest_weight(assumptions: &Assumptions) -> Option<f64> {
    assumptions
        .norm
        .weights()
        .map(|weights| largest(weights.iter().copied()))
}

/// The stepsize, and the norm that errors are in.
pub(super) fn describe(assumptions: &Assumptions, stepsize: &Stepsize) -> Value {
    let family = stepsize.family();
    json!({
        "beta": family.map(|family| family.beta),
        "h": family.map(|family| family.h),
        "power": family.map(|family| family.power),
        "lambda": assumptions.contraction_factor,
        "norm": assumptions.norm.to_string(),
        "largest_weight": largest_weight(assumptions),
    })
}

pub fn run(arguments: &Plan, json: bool) -> Result<Status, CliError> {
    let settings = Settings::from_keys(&arguments.iteration)?;
    let (assumptions, delta) = (
        super::load(&settings)?.assumptions()?,
        settings.failure_probability()?,
    );
    let guarantee = if arguments.mean_square {
        Guarantee::MeanSquare
    } else {
        Guarantee::AllTime(delta)
    };
    let (mut planner, budget) = (
        Planner::new(&assumptions, guarantee),
        arguments.steps.map_or(1, |count| count.0),
    );
    if settings.fixes_stepsize() {
        planner = planner.with_stepsize(settings.stepsize_for(&assumptions, budget)?);
    }
    let plan = arguments.epsilon.map_or_else(
        || planner.for_budget(budget),
        |epsilon| planner.for_error(epsilon),
    )?;
    let epsilon = arguments.epsilon.unwrap_or(plan.error);
    let paper = planner.by_paper(epsilon);

    if json {
        let whole = |steps: f64| {
            if steps < 9e18 {
                json!(steps as u64)
            } else {
                json!(steps)
            }
        };
        let mut object = describe(&assumptions, &plan.stepsize);
        (object["steps"], object["epsilon"], object["error"]) =
            (json!(plan.steps), json!(epsilon), json!(plan.error));
        object["delta"] = json!((!arguments.mean_square).then_some(delta.get()));
        object["paper_steps"] = json!(paper.as_ref().map(|paper| whole(paper.steps)));
        object["paper_theorem"] = json!(paper.map(|paper| paper.theorem.to_string()));
        print_json(&object)?;
        return Ok(Status::Success);
    }
    let sense = if arguments.mean_square {
        "in root mean square".into()
    } else {
        format!("except with probability {}", delta.get())
    };
    let mut facts = vec![
        ("steps", plan.steps.to_string()),
        ("stepsize", plan.stepsize.to_string()),
        (
            "error",
            format!(
                "at most {} in the {} norm, {sense}",
                short_up(plan.error),
                assumptions.norm
            ),
        ),
    ];
    facts.extend(largest_weight(&assumptions).map(|weight| {
        (
            "unweighted",
            format!(
                "no entry is off by more than {}",
                short_up(plan.error * weight)
            ),
        )
    }));
    let by_paper = paper.map(|paper| {
        format!(
            "{} steps of {}, by {}",
            short(paper.steps),
            paper.stepsize,
            paper.theorem
        )
    });
    facts.push((
        "the paper asks",
        by_paper.unwrap_or("nothing: none of its theorems applies".into()),
    ));
    let facts: Vec<_> = facts
        .into_iter()
        .map(|(label, value)| (label.to_owned(), value))
        .collect();
    print(|out| fact_table(out, &facts))?;
    Ok(Status::Success)
}
