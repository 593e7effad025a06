//! Plans a run from a problem's constants: `cargo run --example plan`.

use sa_theory::{Assumptions, FailureProbability, Guarantee, Noise, Norm, Planner};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let assumptions = Assumptions {
        norm: Norm::max(64)?,
        contraction_factor: 0.9,
        initial_error: 1.0,
        fixed_point_norm: 1.0,
        noise: Noise::multiplicative(0.5),
        sure_range: None,
    };
    let planner = Planner::new(
        &assumptions,
        Guarantee::AllTime(FailureProbability::new(0.01)?),
    );

    let plan = planner.for_error(0.1)?;
    println!(
        "an error of 0.1 takes {} steps of {}",
        plan.steps, plan.stepsize
    );
    if let Some(paper) = planner.by_paper(0.1) {
        println!("{} asks for {:.1e}", paper.theorem, paper.steps);
    }
    println!(
        "a billion steps buy an error of {:.4}",
        planner.for_budget(1_000_000_000)?.error
    );
    Ok(())
}
