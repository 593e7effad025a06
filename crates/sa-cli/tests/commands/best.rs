//! The bound that `sa bound` leads with, and plans from the model's covariance.

use sa_validate::sa_core::{rand::Rng, stream};
use serde_json::{Value, json};

use crate::common::{Desk, near};

const COIN: &str = "bound coin --discount 0.5";

fn numbers(list: &Value) -> Vec<f64> {
    let number = |it: &Value| it.as_f64().unwrap_or(f64::INFINITY);
    list.as_array().unwrap().iter().map(number).collect()
}

/// The error of `coin` at discount 0.5 under `4/(k + 8)` tends to a normal one, whose variance is
/// `β²σ²/((2βλ' − 1)k) = 4/(3k)`. This is its 95% quantile.
fn coin_quantile(step: f64) -> f64 {
    1.96 * (4.0 / (3.0 * step)).sqrt()
}

/// If 5% of runs cross, more than 150 of 2,000 do with probability below 1e-5.
#[test]
fn a_plain_loop_stays_within_the_best_bound_at_every_step() {
    let at: Vec<_> = (1..=1000).map(|step| step.to_string()).collect();
    let best = numbers(&Desk::new().json(&format!("{COIN} --at {}", at.join(",")))["best"]);
    let crossings = |share: f64| {
        let crosses = |run: &u64| {
            let (mut rng, mut q) = (stream(7, *run, 0), 0.0f64);
            (0..1000).any(|k| {
                q += 4.0 / (k as f64 + 8.0) * (f64::from(rng.random::<bool>()) + 0.5 * q - q);
                (q - 1.0).abs() > share * best[k]
            })
        };
        (0..2000).filter(crosses).count()
    };
    assert!(crossings(1.0) <= 150 && crossings(0.5) > 150);
    assert!(best[999] < 3.0 * coin_quantile(1000.0));
}

#[test]
fn the_model_envelope_takes_over_from_the_band() {
    let desk = Desk::new();
    let words = format!("{COIN} --at 1e4,1e8,1e12 --effort 0.001");
    let answer = desk.json(&words);
    let envelope = numbers(&answer["bounds"]["model-envelope"]["error"]);
    for (error, step) in envelope.into_iter().zip([1e4, 1e8, 1e12]) {
        assert!((1.0..5.0).contains(&(error / coin_quantile(step))));
    }

    let words = "bound forest --at 1e4,1e10 --effort 0.001";
    let answer = desk.json(words);
    assert_eq!(
        answer["best_from"],
        json!(["measured-band", "model-envelope"])
    );
    let text = desk.run(words).out;
    assert!(text.contains("measured on 64 runs") && text.contains("proved from the model"));
    assert_eq!(desk.json(&format!("{words} --threads 3")), answer);
    assert_ne!(desk.json(&format!("{words} --seed 1")), answer);

    let proved = desk.json("bound forest --at 1e8 --worst-case");
    assert!(proved["simulation"].is_null() && proved["best_from"][0] == "model-envelope");
    desk.refuses("bound coin --worst-case --effort 2", &["--effort"]);
    desk.refuses("bound coin --effort 0", &["effort", "positive"]);
}

#[test]
fn the_effort_that_is_named_lets_the_band_reach_far_enough() {
    let words =
        "bound forest --discount 0.5 --trajectory --behaviour epsilon-greedy:0.5 --at 1e6 --effort";
    let desk = Desk::new();
    desk.refuses(&format!("{words} 1e-9"), &["no bound"]);
    let short = desk.json(&format!("{words} 1e-3"));
    assert_ne!(short["best_from"][0], "measured-band");
    let enough = desk.json(&format!("{words} {}", short["effort_needed"]));
    assert!(enough["best_from"][0] == "measured-band" && enough["effort_needed"].is_null());
}

/// The error falls as `1/√k`, so a bound that has taken over at step 1e5 is near a third of the band at 1e4.
#[test]
fn the_effort_that_is_named_lets_the_model_envelope_take_over() {
    let words = "bound forest --discount 0.95 --at 1e4,1e5 --effort";
    let desk = Desk::new();
    let short = desk.json(&format!("{words} 2e-5"));
    let enough = desk.json(&format!("{words} {}", short["effort_needed"]));
    assert_eq!(
        enough["best_from"],
        json!(["measured-band", "model-envelope"])
    );
    let [before, after] = [&short, &enough].map(|it| numbers(&it["best"]));
    let most = 5.0 * after[0] / 10f64.sqrt();
    assert!(after[1] < most && most < before[1] && enough["effort_needed"].is_null());
}

/// The walk has no sure range, and the envelope from its constants blows up.
#[test]
fn a_shortest_path_is_bounded_with_no_simulation() {
    let words = "bound grid-4x4 --policy uniform --worst-case --at 1e3,1e8";
    let answer = Desk::new().json(words);
    let [best, exact] = ["best", "exact_rms_error"].map(|key| numbers(&answer[key]));
    assert!(best[0].is_finite() && answer["vacuous_at"] == json!([1000]));
    // One normal error has its 95% quantile at 1.96 times its root mean square.
    assert!((1.0..5.0).contains(&(best[1] / (1.96 * exact[1]))));
}

/// Both actions end at once, so each Q-value is a mean of its own rewards. Those of `b` vary ten times as much.
#[test]
fn each_q_value_has_its_bound_and_the_policy_its_step() {
    let desk = Desk::new();
    let rows = "s,a,end,0.5,1\ns,a,end,0.5,1.2\ns,b,end,0.5,0\ns,b,end,0.5,2\n";
    desk.write(
        "m.csv",
        format!("state,action,next,probability,reward\n{rows}"),
    );
    for costs in ["", "--costs"] {
        let words = format!("bound m.csv --discount 0.5 --beta 1 --h 1 --worst-case {costs}");
        let answer = desk.json(&words);
        let errors = numbers(&answer["q_errors"]);
        // At the last step their deviations are 1e-4 and 1e-3.
        assert!((2e-4..1.2e-3).contains(&errors[0]) && (2e-3..1.2e-2).contains(&errors[1]));
        // The gap of 0.1 is two deviations of the difference at step 404, and twelve at step 14,544.
        let from = answer["greedy_optimal"]["start"].as_u64().unwrap();
        assert!((404..14_544).contains(&from), "{from}");
    }
}

#[test]
fn a_huge_value_elsewhere_does_not_make_a_small_gap_a_tie() {
    let desk = Desk::new();
    let rows =
        "big,stay,big,1,1e9\na,risky,z,0.5,1\na,risky,z,0.5,-1\na,safe,z,1,0.001\nz,stay,z,1,0\n";
    desk.write(
        "m.csv",
        format!("state,action,next,probability,reward\n{rows}"),
    );
    let answer = desk.json("bound m.csv --discount 0.99 --worst-case --at 1e3");
    // The mean of a million tosses has a deviation of 0.001, which is the gap.
    let from = answer["greedy_optimal"]["start"].as_u64();
    assert!(from.is_none_or(|from| from > 1_000_000), "{from:?}");
}

#[test]
fn a_plan_that_cannot_be_tested_is_proved_from_the_model() {
    let desk = Desk::new();
    let plan = desk.json("plan forest --epsilon 0.05 --delta 1e-9 --effort 0.01");
    let steps = plan["steps"].as_u64().unwrap();
    assert!(plan["from_model"] == true && plan["measured"] == false);
    assert!(10 * steps < plan["worst_case"]["steps"].as_u64().unwrap());
    // `sa bound` gives half of δ to the model envelope.
    let (beta, h) = (&plan["beta"], &plan["h"]);
    let words = format!("bound forest --beta {beta} --h {h} --delta 2e-9 --worst-case");
    let best = numbers(&desk.json(&format!("{words} --at {},{steps}", steps - 1))["best"]);
    assert!(best[0] > 0.05 && best[1] <= 0.05, "{best:?}");
}

/// A test leaves 0.8δ, and a band 0.6 of that.
#[test]
fn a_plan_that_starts_from_a_band_is_sharper_and_pays_for_it() {
    let desk = Desk::new();
    let words = "plan forest --discount 0.95 --steps 2e4";
    let plan = desk.json(&format!("{words} --effort 5e-4"));
    let unaided = desk.json(&format!("{words} --effort 1e-9"));
    let error = |plan: &Value| plan["error"].as_f64().unwrap();
    assert!(unaided["band"].is_null() && error(&plan) < 0.9 * error(&unaided));
    let at_the_rest = desk.json(&format!("{words} --worst-case --delta 0.024"));
    assert!(near(
        &plan["worst_case"]["error"],
        error(&at_the_rest),
        1e-6
    ));

    // At 0.8δ `sa bound` measures the same band, and gives the model envelope half as much.
    let run = format!("--beta {} --h {} --delta 0.04", plan["beta"], plan["h"]);
    let bound = desk.json(&format!(
        "bound forest --discount 0.95 {run} --at 2e4 --effort 5e-4"
    ));
    assert_eq!(plan["band"], bound["simulation"]);
    let ratio = numbers(&bound["best"])[0] / error(&plan);
    assert!((1.0..1.1).contains(&ratio), "{ratio}");
}

/// A test at this effort covers 7,000 steps, and a band 50,000. A band is about twice the 95% quantile, and the
/// rms of 64 normal errors is off by half with probability below 1e-6.
#[test]
fn a_plan_too_long_to_test_is_read_from_a_band_that_reaches() {
    let desk = Desk::new();
    let words = "plan forest --discount 0.95 --epsilon 0.9 --effort";
    let [plan, unaided] = ["0.002", "1e-9"].map(|effort| desk.json(&format!("{words} {effort}")));
    let steps = plan["steps"].as_u64().unwrap();
    assert!(plan["band"]["steps"] == steps && 3 * steps < unaided["steps"].as_u64().unwrap());
    let run = format!("--beta {} --h {} --steps {steps}", plan["beta"], plan["h"]);
    let checked = desk.json(&format!(
        "validate forest --discount 0.95 {run} --replicates 64"
    ));
    let rms = *numbers(&checked["rms_error"]).last().unwrap();
    assert!((1.96..6.0 * 1.96).contains(&(0.9 / rms)), "{rms}");
}

/// At the rate 0.05 the coin's error has the variance 0.05²·0.25/(1 − 0.975²), so 97.5% are within 0.25.
#[test]
fn a_constant_rate_that_levels_off_says_where() {
    let words = "plan coin --discount 0.5 --constant 0.05 --epsilon 0.01 --effort 0.01";
    let ran = Desk::new().run(words);
    let (_, said) = ran
        .err
        .split_once("levels off at an error of about ")
        .unwrap();
    let level: f64 = said
        .split([',', ' ', '\n'])
        .next()
        .unwrap()
        .parse()
        .unwrap();
    assert!(ran.code == 2 && (0.15..0.35).contains(&level), "{said}");
}

/// The mean of the coin's iterates tends to the deviation `σ/(λ'√k)`, which is `1/√k`, at any constant rate.
#[test]
fn the_mean_of_the_iterates_has_its_own_band_envelope_and_plan() {
    let desk = Desk::new();
    let run = "coin --discount 0.5 --constant 0.05 --polyak 200";
    let answer = desk.json(&format!("bound {run} --at 10200,1e10 --effort 0.01"));
    assert_eq!(
        answer["best_from"],
        json!(["measured-band", "model-envelope"])
    );
    for (best, count) in numbers(&answer["best"]).into_iter().zip([1e4, 1e10f64]) {
        assert!((1.0..5.0).contains(&(best * count.sqrt() / 1.96)), "{best}");
    }
    assert!(near(&answer["limiting_deviation"], 1.0, 0.01));
    assert!(answer["bounds"]["theorem-c18"]["applies"] == false && answer["run"]["polyak"] == 200);

    // The rms of 1,024 normal errors is off by over 12% with probability below 1e-6.
    let checked = desk.json(&format!("validate {run} --steps 10200 --replicates 1024"));
    assert!(near(
        checked["rms_error"].as_array().unwrap().last().unwrap(),
        0.01,
        0.0012
    ));

    // The iterates themselves level off at 0.25. The mean needs (1.96/ε)² of them.
    for (more, measured, slack) in [("--effort 0.2", true, 3.0), ("--effort 1e-6", false, 25.0)] {
        let plan = desk.json(&format!("plan {run} --epsilon 0.05 {more}"));
        let averaged = plan["steps"].as_f64().unwrap() - 200.0;
        assert!(
            plan["measured"] == measured && (0.9..slack).contains(&(averaged / 1537.0)),
            "{plan}"
        );
    }
}

/// Each Q-value is a mean of its rewards. So the worse action, which loses 0.2, is greedy after `k` steps if
/// a coin has shown at least 60% heads. That has a chance of 6.2% at step 70, and under 1e-4 from step 400.
#[test]
fn a_plan_for_the_policys_loss_waits_for_the_right_action() {
    let desk = Desk::new();
    let rows = "s,a,end,1,1.199\ns,b,end,0.5,0\ns,b,end,0.5,2\n";
    desk.write(
        "m.csv",
        format!("state,action,next,probability,reward\n{rows}"),
    );
    let words = "plan m.csv --discount 0.5 --beta 1 --h 1 --loss 0.1 --effort 0.05";
    let plan = desk.json(words);
    assert!(plan["measured"] == true && plan["loss"] == 0.1 && plan["plain_error"].is_null());
    assert!(
        (60..400).contains(&plan["steps"].as_u64().unwrap()),
        "{plan}"
    );
    assert!(
        desk.run(words)
            .out
            .contains("greedy policy's is at most 0.1")
    );
    // An error of 0.1·(1 − γ)/2 ensures it.
    let proved = desk.json("plan m.csv --discount 0.5 --loss 0.1 --worst-case");
    assert!(near(&proved["epsilon"], 0.025, 1e-9));
    desk.refuses("plan forest --policy uniform --loss 1", &["--loss"]);
    desk.refuses("plan forest --loss 1 --epsilon 1", &["--loss"]);
}

/// The rms of 4,096 runs is off by over 10% with probability below 1e-6, for errors with a kurtosis under 6.
#[test]
fn the_exact_error_of_linear_td_is_what_runs_show() {
    let desk = Desk::new();
    let checked = desk.json("validate boyan --steps 2000 --replicates 4096");
    let at = checked["at"].to_string().replace(['[', ']'], "");
    let answer = desk.json(&format!("bound boyan --at {at},1e10,1e12 --worst-case"));
    let exact = numbers(&answer["exact_rms_error"]);
    for (measured, exact) in numbers(&checked["rms_error"]).iter().zip(&exact) {
        assert!((measured / exact - 1.0).abs() < 0.1, "{measured} {exact}");
    }
    // In the long run the mean square falls as 1/k.
    assert!(near(
        &json!(exact[exact.len() - 2] / exact[exact.len() - 1]),
        10.0,
        0.01
    ));
}

#[test]
fn a_huge_model_is_answered_from_its_constants_and_says_why() {
    let answer = Desk::new().json("bound garnet:62501,4,2 --discount 0.5 --at 1e12 --worst-case");
    assert_eq!(answer["best_from"], json!(["all-time-envelope"]));
    let why = answer["bounds"]["model-envelope"].to_string();
    assert!(
        why.contains("250000 entries") && why.contains("effort"),
        "{why}"
    );
}

/// The one weight starts at 0, and is at least 1e-171 from its limit. No step of 1e-9 changes that.
#[test]
fn a_band_holds_an_error_whose_square_is_too_small_for_a_double() {
    let desk = Desk::new();
    let rows = "a,x,a,0.5,1e-170\na,x,b,0.5,0\nb,x,a,0.5,0\nb,x,b,0.5,1e-170";
    desk.write(
        "m.csv",
        format!("state,action,next_state,probability,reward\n{rows}"),
    )
    .write("f.csv", "state,f\na,1\nb,2");
    let words =
        "bound m.csv --discount 0.5 --features f.csv --beta 1 --h 1e9 --at 10 --effort 0.02";
    for run in ["", " --trajectory", " --trace 0.5"] {
        let answer = desk.json(&format!("{words}{run}"));
        let band = numbers(&answer["bounds"]["measured-band"]["error"]);
        assert!(band[0] > 1e-171, "{run}: {band:?}");
    }
}
