//! Measured plans, and what `sa bound` does about a useless stepsize.

use sa_validate::sa_core::{rand::Rng, stream};
use serde_json::Value;

use crate::common::Desk;

const COIN: &str = "plan coin --discount 0.5";

fn number(value: &Value) -> f64 {
    value.as_f64().unwrap()
}

/// The sorted last errors of a plain loop on `coin`, whose value at discount 0.5 is 1.
fn coin_errors(plan: &Value, runs: u64) -> Vec<f64> {
    let [beta, h, power] = [&plan["beta"], &plan["h"], &plan["power"]].map(number);
    let steps = plan["steps"].as_u64().unwrap();
    let averaged = steps - plan["polyak"].as_u64().unwrap_or(steps - 1);
    let run = |run| {
        let mut rng = stream(7, run, 0);
        let (mut q, mut sum) = (0.0, 0.0);
        for k in 0..steps {
            let rate = beta / (k as f64 + h).powf(power);
            q += rate * (f64::from(rng.random::<bool>()) + 0.5 * q - q);
            sum += q * f64::from(k + averaged >= steps);
        }
        (sum / averaged as f64 - 1.0).abs()
    };
    let mut errors: Vec<_> = (0..runs).map(run).collect();
    errors.sort_by(f64::total_cmp);
    errors
}

/// If 5% of runs miss, more than 600 of 10,000 do with probability below 1e-5.
#[test]
fn a_plain_loop_meets_a_measured_plan_with_little_to_spare() {
    for goal in ["--epsilon 0.2", "--steps 100", "--epsilon 0.2 --beta 4"] {
        let plan = Desk::new().json(&format!("{COIN} {goal}"));
        assert_eq!(plan["measured"], true, "{goal}");
        let (errors, error) = (coin_errors(&plan, 10_000), number(&plan["error"]));
        assert!(
            errors[9400] <= error && error <= 1.3 * errors[9500],
            "{plan}"
        );
        assert!(plan["beta"] == 4.0 || !goal.contains("beta"));
        assert!(plan["steps"] == 100 || !goal.contains("steps"));
    }
}

/// The false-alarm rate is as above, for each of four plans.
#[test]
fn a_plain_loop_meets_the_plans_at_a_constant_rate_and_with_averaging() {
    for goal in ["--epsilon 0.2", "--steps 100"] {
        let plan = Desk::new().json(&format!("{COIN} {goal}"));
        let (constant, averaged) = (&plan["constant_rate"], &plan["averaged"]);
        assert!(plan["power"] == 1.0 && constant["power"] == 0.0, "{plan}");
        assert!(constant["polyak"].is_null() && averaged["polyak"].is_u64());
        for other in [constant, averaged] {
            let (errors, error) = (coin_errors(other, 10_000), number(&other["epsilon"]));
            assert!(
                errors[9400] <= error && error <= 1.3 * errors[9500],
                "{other}"
            );
        }
    }
    let own = Desk::new().json(&format!("{COIN} --epsilon 0.2 --beta 4"));
    assert!(own["constant_rate"].is_null() && own["averaged"].is_null());
}

/// `sa bound` gives half of δ to the model envelope.
#[test]
fn a_proved_plan_has_proved_alternatives() {
    let desk = Desk::new();
    let plan = desk.json(&format!("{COIN} --epsilon 0.01 --delta 1e-9 --effort 1e-6"));
    assert!(plan["from_model"] == true && plan["band"].is_null());
    for other in [&plan["constant_rate"], &plan["averaged"]] {
        let (rate, steps) = (&other["beta"], other["steps"].as_u64().unwrap());
        let polyak = other["polyak"].as_u64();
        let polyak = polyak.map_or(String::new(), |step| format!("--polyak {step}"));
        let run = format!("coin --discount 0.5 --constant {rate} {polyak} --delta 2e-9");
        let bound = desk.json(&format!(
            "bound {run} --worst-case --at {},{steps}",
            steps - 1
        ));
        assert!(number(&bound["best"][0]) > 0.01 && number(&bound["best"][1]) <= 0.01);
    }
    // No method reaches 0.01 in fewer than (6.1σ/(λ'ε))² steps, and the mean of the iterates nears that.
    let steps = |key: &str| number(&plan[key]["steps"]);
    assert!(3.7e5 < steps("averaged") && steps("averaged") < steps("constant_rate"));
}

#[test]
fn a_plan_depends_on_its_seed_and_not_on_the_threads() {
    let plan = |more: &str| Desk::new().json(&format!("{COIN} --steps 40 {more}"));
    let on_one = plan("--threads 1");
    assert_eq!(on_one, plan("--threads 3"));
    assert_ne!(on_one["error"], plan("--seed 1")["error"]);
}

#[test]
fn the_worst_case_plan_stands_beside_it_or_alone() {
    let plan = |more: &str| Desk::new().json(&format!("{COIN} --epsilon 0.3 {more}"));
    let (measured, worst) = (plan(""), plan("--worst-case"));
    assert!(worst["measured"] == false && worst["simulation"].is_null());
    assert_eq!(measured["worst_case"]["steps"], worst["steps"]);
    assert!(number(&measured["steps"]) < number(&worst["steps"]));
    assert_eq!(plan("--stepsize planned"), worst);
    let too_sure = plan("--delta 1e-9");
    assert!(too_sure["measured"] == false && too_sure["not_measured"].is_string());
}

/// The worst-case stepsize for so short a run hardly moves.
#[test]
fn a_better_default_is_never_passed_over_in_silence() {
    let words = "plan frozen-lake --discount 0.99 --steps 300 --delta 1e-9";
    let plan = Desk::new().json(words);
    assert!(plan["measured"] == false && plan["default"]["does_better"] == true);
    assert!(Desk::new().run(words).out.contains("(k + 400) does better"));
}

#[test]
fn an_outlying_reward_is_named_by_its_row() {
    let desk = Desk::new();
    let rows = "state,action,next,probability,reward\nup,run,up,1,4\nup,rest,up,1,1\n";
    let words = "plan m.csv --discount 0.5 --epsilon 0.1 --worst-case";
    assert_eq!(desk.write("m.csv", rows).run(words).err, "");
    desk.write("m.csv", format!("{rows}up,jump,up,1,-1e9\n"));
    desk.exits(0, words, &["outlying", "`up`", "`jump`"]);
}

#[test]
fn a_vacuous_bound_says_so_and_shows_the_planned_stepsize() {
    let desk = Desk::new();
    let words = "bound random-walk-5 --discount 0.999 --trajectory --at 1e6 --worst-case";
    let answer = desk.json(words);
    assert_eq!(answer["vacuous_at"][0], 1_000_000);
    let planned = desk.json(&format!("{words} --stepsize planned"));
    let envelope = |it: &Value| number(&it["bounds"]["all-time-envelope"]["error"][0]);
    assert_eq!(envelope(&answer["planned"]), envelope(&planned));
    assert!(planned["vacuous_at"][0].is_null() && planned["planned"].is_null());
    let text = desk.run(words).out;
    for part in ["vacuous", "planned stepsize", "every policy ends"] {
        assert!(text.contains(part), "{text}");
    }
}

#[test]
fn curves_are_saved_and_replace_only_curves() {
    let desk = Desk::new();
    for out in ["c.csv", "c.svg", "folder"] {
        desk.exits(0, &format!("bound coin --at 1234 --out {out}"), &[]);
    }
    let table = desk.read("c.csv");
    assert!(table.starts_with("step,") && table.contains("\n1234,") && table.contains("\n50,"));
    assert_eq!(desk.read("folder/bounds.csv"), table);
    assert!(desk.read("c.svg").contains("all-time-envelope"));
    desk.write("c.svg", "a drawing");
    desk.refuses("bound coin --out c.csv", &["c.svg", "--force"]);
    assert_eq!(desk.read("c.csv"), table);
    desk.write("m.csv", "state,action,next,probability,reward\n0,0,0,1,1\n");
    desk.refuses("bound m.csv --discount 0.5 --out m.svg --force", &["input"]);
}

#[test]
fn a_report_overlays_its_sweep() {
    let desk = Desk::new();
    desk.write("s.toml", "model = 'coin'\nsteps = 50\nbeta = [20, 45]\n");
    desk.exits(0, "validate s.toml --out d", &[]);
    let plot = desk.read("d/plots/sweep.svg");
    assert!(plot.contains("beta=20") && plot.contains("beta=45"));
    assert!(desk.read("d/report.html").contains("plots/sweep.svg"));
}
