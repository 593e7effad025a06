//! Q-learning as a user would write it through each seam, against the built-in.

use anyhow::{Context, Result, ensure};
use sa_validate::{
    sa_core::{Generator, Iterate, Operator, Replicates, Stateful, Stepsize, UpdateRule},
    sa_operators::{Mdp, ModelDraws, QLearning, Term},
};

use crate::{
    harness::{SIZE, header, least, time},
    replicates::DISCOUNT,
};

const REPLICATES: u64 = 256;
const SAMPLES: f64 = 2e8;

/// One replicate at a time, with no vector code.
struct Scalar {
    model: ModelDraws,
    exact: Vec<f64>,
}

impl UpdateRule for Scalar {
    type State = Vec<f64>;

    fn fixed_point(&self) -> &[f64] {
        &self.exact
    }

    fn samples(&self, steps: u64) -> u64 {
        steps * self.exact.len() as u64
    }

    fn start(&self, _: &[f64], _: &mut Generator) -> Vec<f64> {
        Vec::new()
    }

    #[inline(always)]
    fn step(&self, values: &mut Vec<f64>, q: &mut Iterate, _: u64, rate: f64, rng: &mut Generator) {
        let (q, model) = (&mut q[..], &self.model);
        model.best_values(q, values);
        model.draw_every_pair(rng, |pair, next, reward| {
            q[pair] += rate * (reward + DISCOUNT * values[next] - q[pair]);
        });
    }
}

pub fn run(mdp: &Mdp) -> Result<()> {
    let built_in = QLearning::new(mdp.clone(), DISCOUNT)?;
    let by_value = QLearning::with_value(mdp.clone(), DISCOUNT, |_, q| Term::max_of(q))?;
    let by_rule = Stateful(Scalar {
        model: ModelDraws::new(mdp.clone()),
        exact: built_in.fixed_point().to_vec(),
    });
    let per_step = (mdp.pair_count() as u64 * REPLICATES) as f64;
    let steps = (SIZE * SAMPLES / per_step) as u64;
    let engine = Replicates::new(Stepsize::harmonic(20.0, 40.0)?, steps, REPLICATES);
    let timed = |operator: &dyn Operator| {
        let (seconds, summary) = time(|| engine.run(operator))?;
        let errors = summary.errors().last().context("no checkpoint")?;
        anyhow::Ok((seconds, errors.root_mean_square()))
    };
    println!("The target is to be within 4 times.\n");
    header(&[
        "A user's Q-learning",
        "Built-in, M/s",
        "The user's, M/s",
        "Times slower",
    ]);
    let rows: [(_, &dyn Operator); 2] = [
        ("as a state value", &by_value),
        ("as a scalar `UpdateRule`", &by_rule),
    ];
    for (name, operator) in rows {
        let [ours, theirs] = least(|| {
            let ((ours, expected), (theirs, error)) = (timed(&built_in)?, timed(operator)?);
            // The draws may differ, and then the errors agree only to their sampling error.
            ensure!(
                (error / expected).ln().abs() < 3.0 / (REPLICATES as f64).sqrt(),
                "{name}: the error is {error}, and the built-in's {expected}"
            );
            Ok([ours, theirs])
        })?;
        let [fast, slow] = [ours, theirs].map(|seconds| per_step * steps as f64 / seconds / 1e6);
        println!(
            "| {name} | {fast:.0} | {slow:.0} | **{:.1}** |",
            theirs / ours
        );
    }
    Ok(())
}
