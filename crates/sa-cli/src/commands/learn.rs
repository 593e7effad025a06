use std::{
    ops::ControlFlow,
    time::{Duration, Instant},
};

use sa_validate::{Real, Settings, short_up};
use serde_json::json;

use super::answer::{Answer, check_destination};
use crate::{
    CliError, Status,
    arguments::Learn,
    output::{note, print},
    progress::interrupt,
};

pub fn run(arguments: &Learn, json: bool) -> Result<Status, CliError> {
    check_destination(&arguments.save)?;
    let settings = Settings::from_keys(arguments)?;
    if settings.fixes_stepsize() {
        note("learn chooses its own steps, so --beta and --h have no effect");
    }
    let (learner, [seed, ..], delta) = (
        super::load(&settings)?.learner()?,
        settings.counts(),
        settings.failure_probability()?.get(),
    );
    let (cancel, mut shown) = (interrupt(), (f64::INFINITY, Instant::now()));
    let learnt = learner.learn(
        arguments.epsilon,
        seed,
        arguments.max_samples.map(|count| count.0),
        |samples, radius, _| {
            if radius < shown.0 / 3.0
                || radius < shown.0 && shown.1.elapsed() > Duration::from_secs(2)
            {
                note(&format!(
                    "radius {:<10} after {samples} samples a pair",
                    short_up(radius)
                ));
                shown = (radius, Instant::now());
            }
            if cancel.is_cancelled() {
                ControlFlow::Break(())
            } else {
                ControlFlow::Continue(())
            }
        },
    )?;
    if !learnt.certified {
        let why = if cancel.is_cancelled() {
            "interrupted"
        } else {
            "the budget is spent"
        };
        note(&format!(
            "{why}: ε = {} was not reached, and this is the best certificate so far",
            arguments.epsilon
        ));
    }

    let (estimate, decision) = (learnt.estimate.to_vec(), learnt.decision.as_ref());
    let mut summary = json!({
        "certified": learnt.certified,
        "radius": Real(learnt.radius),
        "epsilon": arguments.epsilon,
        "delta": delta,
        "samples_per_pair": learnt.samples_per_pair,
        "samples": learnt.samples,
        "policy_loss": decision.map(|decision| Real(decision.policy_loss)),
    });
    if learner.is_linear() {
        summary["weights"] = json!(estimate);
    }
    let answer = Answer {
        mdp: learner.mdp(),
        values: &learnt.values,
        choices: decision.map(|decision| (&estimate[..], &decision.policy[..])),
        proved_optimal: decision.map(|decision| &decision.proved_optimal[..]),
        error: learnt.radius,
        summary,
    };
    // The result is printed first, so that a long run is not lost to a file that cannot be written.
    if json {
        print(|out| answer.write_json(out))?;
    } else {
        print(|out| {
            answer.write_table(out)?;
            let (verdict, truth) = (
                if learnt.certified {
                    "Certified"
                } else {
                    "NOT certified"
                },
                if learner.is_linear() {
                    "the TD fixed point's"
                } else {
                    "the true one"
                },
            );
            writeln!(
                out,
                "\n{verdict} to ε = {}, after {} samples a pair.",
                arguments.epsilon, learnt.samples_per_pair
            )?;
            writeln!(
                out,
                "Except with probability {delta}, every value is within {} of {truth}.",
                short_up(learnt.radius)
            )?;
            decision.iter().try_for_each(|decision| {
                writeln!(
                    out,
                    "The policy then loses at most {}.",
                    short_up(decision.policy_loss)
                )
            })
        })?;
    }
    answer.save(&arguments.save)?;
    Ok(if learnt.certified {
        Status::Success
    } else {
        Status::Failed
    })
}
