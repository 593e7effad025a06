//! `sa learn` by counts and along episodes. Each run has δ = 1e-9, which is its false-alarm rate.

use serde_json::Value;

use crate::{
    common::{Desk, near},
    with_model,
};

/// In state 0, action 0 pays 1 and stays; action 1 pays 4 or 0 evenly, and moves to a state that absorbs.
/// At 0.9 the Q-values are 10 and 2.
const STAY_OR_GO: &str = "0,0,0,1,1\n0,1,1,0.5,4\n0,1,1,0.5,0\n1,0,1,1,0\n";
const LEARN: &str = "learn m.csv --discount 0.9 --delta 1e-9";

fn number(value: &Value) -> f64 {
    value.as_f64().unwrap()
}

#[test]
fn counting_is_the_default_and_its_radius_bounds_every_number() {
    let desk = with_model(STAY_OR_GO);
    for (epsilon, error) in [("0.05", 0.05), ("1%", 0.1)] {
        let learnt = desk.json(&format!("{LEARN} --epsilon {epsilon}"));
        let radius = number(&learnt["radius"]);
        assert!(
            learnt["method"] == "counts" && radius <= number(&learnt["epsilon"]) && radius <= error
        );
        assert!(near(&learnt["values"]["0"], 10.0, radius) && learnt["values"]["1"] == 0.0);
        assert!(near(&learnt["q_values"]["0"]["1"], 2.0, radius));
        assert!(learnt["policy"]["0"] == "0" && learnt["proved_optimal"]["0"] == true);
        assert!(number(&learnt["samples"]) > number(&learnt["samples_per_pair"]));
    }
    // Choosing evenly is worth V = (1 + 0.9 V)/2 + 1.
    let uniform = desk.json(&format!("{LEARN} --epsilon 0.05 --policy uniform"));
    assert!(near(&uniform["values"]["0"], 1.5 / 0.55, 0.05) && uniform["policy_loss"].is_null());
}

#[test]
fn the_residual_serves_where_counting_cannot() {
    let desk = with_model(STAY_OR_GO);
    for options in ["--residual", "--start 3", "--algorithm async-q-learning"] {
        let learnt = desk.json(&format!("{LEARN} --epsilon 1 {options}"));
        assert!(learnt["method"] == "residual" && near(&learnt["values"]["0"], 10.0, 1.0));
        // The largest value is 10.
        let learnt = desk.json(&format!("{LEARN} --epsilon 10% {options}"));
        let (radius, epsilon) = (number(&learnt["radius"]), number(&learnt["epsilon"]));
        assert!(radius <= epsilon && epsilon <= 1.0 && near(&learnt["values"]["0"], 10.0, radius));
    }
    desk.refuses(
        &format!("{LEARN} --epsilon 1% --reward-moment 2,5"),
        &["percentage"],
    );
    let offset = with_model("0,0,0,0.5,1000000\n0,0,0,0.5,1000001\n");
    let fine = offset.json(&format!("{LEARN} --epsilon 0.05"));
    assert!(near(&fine["values"]["0"], 10_000_005.0, 0.05));
    let unbounded = desk.json("learn spider-and-fly --epsilon 5 --delta 1e-9");
    assert_eq!(unbounded["method"], "residual");
    desk.refuses(
        "learn spider-and-fly --epsilon 5 --episodes",
        &["no bound on its returns"],
    );
}

#[test]
fn a_table_is_audited() {
    let desk = with_model(STAY_OR_GO);
    desk.write("q.csv", "state,action,value\n0,0,1\n0,1,2\n1,0,0\n")
        .write("odd.csv", "state,action,value\n7,0,1\n");
    let audit = desk.json(&format!("{LEARN} --epsilon 0.05 --q q.csv"));
    let error = &audit["q_error"];
    assert!((8.9..=9.0).contains(&number(&error["at_least"])));
    assert!((9.0..=9.1).contains(&number(&error["at_most"])) && error["states_left_out"] == 1);
    assert!(audit["policy"]["0"] == "1" && (8.0..8.5).contains(&number(&audit["policy_loss"])));
    desk.refuses(
        &format!("{LEARN} --epsilon 1 --q odd.csv"),
        &["odd.csv", "state `7`"],
    );
    desk.refuses(
        &format!("{LEARN} --epsilon 1 --q q.csv --out q.csv --force"),
        &["is an input"],
    );
}

#[test]
fn episodes_prove_a_policy_from_the_start() {
    // State 2 pays 5 and moves to state 0.
    let desk = with_model(&format!("{STAY_OR_GO}2,0,0,1,5\n"));
    desk.write("s.csv", "state,probability\n2,1\n");
    for (options, truth) in [("", 10.0), ("--start-states s.csv", 14.0)] {
        let learnt = desk.json(&format!("{LEARN} --episodes --epsilon 1 {options}"));
        let start = &learnt["start"];
        assert!((number(&start["lower"])..=number(&start["upper"])).contains(&truth));
        assert!(learnt["policy"]["0"] == "0" && number(&learnt["policy_loss"]) <= 1.0);
        assert!(near(
            &learnt["values"]["2"],
            14.0,
            number(&learnt["radius"])
        ));
    }
    let ran = desk.run(&format!(
        "{LEARN} --episodes --epsilon 1e-6 --max-samples 500 --json"
    ));
    let spent: Value = serde_json::from_str(&ran.out).unwrap();
    assert!(ran.code == 1 && spent["samples"] == 500 && spent["stopped"] == "budget");
}

#[test]
fn an_outlying_reward_is_named() {
    let desk = with_model("a,run,a,0.5,4\na,run,a,0.5,-6\na,jump,a,1,-1e6\n");
    desk.exits(
        0,
        &format!("{LEARN} --epsilon 1"),
        &["state `a`, action `jump`", "-1e6"],
    );
    assert!(
        !Desk::new()
            .run("learn forest --epsilon 0.01")
            .err
            .contains("outlying")
    );
}

#[cfg(unix)]
#[test]
fn a_long_exploration_forecasts_itself_and_survives_ctrl_c() {
    use std::{
        io::{BufRead, BufReader},
        process::{Command, Stdio},
    };
    let desk = Desk::new();
    let mut command = desk.command("learn tied-actions --episodes --epsilon 1e-6 --json");
    let mut child = command
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let mut notes = BufReader::new(child.stderr.take().unwrap()).lines();
    let first = notes.next().unwrap().unwrap();
    let interrupt = format!("kill -INT {}", child.id());
    Command::new("sh")
        .args(["-c", &interrupt])
        .status()
        .unwrap();
    let output = child.wait_with_output().unwrap();
    assert!(
        first.starts_with("forecast") && first.contains("steps"),
        "{first}"
    );
    let learnt: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert!(output.status.code() == Some(1) && learnt["stopped"] == "interrupted");
    assert!(number(&learnt["policy_loss"]) > 1e-6);
}
