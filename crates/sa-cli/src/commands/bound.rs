use sa_validate::{BoundResult, Settings, ValidateError, bounds_at, facts};
use serde_json::{Value, json};

use crate::{
    CliError, Status,
    arguments::Bound,
    output::{print, print_json},
    tables::{bound_table, fact_table},
};

pub fn run(arguments: &Bound, json: bool) -> Result<Status, CliError> {
    let settings = Settings::from_keys(&arguments.iteration)?;
    let (assumptions, delta) = (
        super::load(&settings)?.assumptions()?,
        settings.failure_probability()?,
    );
    let at: Vec<_> = arguments.at.iter().map(|count| count.0).collect();
    let stepsize = settings.stepsize_for(&assumptions, at.iter().copied().max().unwrap_or(1))?;
    let bounds = bounds_at(&assumptions, &stepsize, delta, arguments.restart, &at);
    let mut facts = facts(&assumptions);
    facts.extend([
        ("stepsize".into(), stepsize.to_string()),
        ("δ".into(), delta.get().to_string()),
    ]);
    if json {
        let mut object = super::plan::describe(&assumptions, &stepsize);
        (object["at"], object["bounds"], object["delta"]) =
            (json!(at), BoundResult::by_name(&bounds), json!(delta.get()));
        object["facts"] = facts.into_iter().collect::<Value>();
        print_json(&object)?;
    } else {
        print(|out| {
            fact_table(out, &facts)?;
            writeln!(out)?;
            bound_table(out, &at, &[], &bounds)
        })?;
    }
    require_a_bound(&bounds)?;
    Ok(Status::Success)
}

/// An error, with the reason of the most general bound, if none applies.
pub(super) fn require_a_bound(bounds: &[BoundResult]) -> Result<(), ValidateError> {
    let reason = bounds
        .iter()
        .find(|bound| !bound.from_paper)
        .and_then(|bound| Some(format!("{} {}", bound.name, bound.reason.as_ref()?)));
    reason
        .filter(|_| bounds.iter().all(|bound| !bound.applies))
        .map_or(Ok(()), |reason| Err(ValidateError::NoBound { reason }))
}
