//! `sa certify` on the real logs in `../shared/logs`, against the figures that come with them.

#[allow(dead_code, reason = "each test binary uses a part of it")]
mod common;

use common::{Desk, near};
use serde_json::Value;

fn path(name: &str) -> String {
    let root = env!("CARGO_MANIFEST_DIR");
    format!("{root}/../../../shared/logs/{name}.csv.gz")
}

fn certify(name: &str, options: &str) -> String {
    let log = shlex::try_quote(&path(name)).unwrap().into_owned();
    format!("certify {log} {options}")
}

fn holds(answer: &Value, state: &str, truth: f64) -> bool {
    let end = |key: &str| answer[key][state].as_f64().unwrap();
    (end("lower")..=end("upper")).contains(&truth)
}

#[test]
fn frozen_lake_asks_for_its_time_limit_and_then_brackets_the_true_value() {
    let desk = Desk::new();
    let words = certify(
        "frozenlake8x8_random_dataset",
        "--discount 0.99 --reward-range 0,1 --return-range 0,1 --actions 4 --states 64",
    );
    desk.refuses(&words, &["--time-limit 100"]);
    let answer = desk.json(&format!("{words} --time-limit 100"));
    assert!(answer["samples"] == 47_310 && near(&answer["counted_values"]["0"], 0.299687, 1e-6));
    assert!(holds(&answer, "0", 0.414640) && answer["vacuous"] == false);
    let misread = desk.json(&format!("{words} --time-limit none"));
    assert!(near(&misread["counted_values"]["0"], 0.282028, 1e-6));
}

#[test]
fn a_taxi_that_is_stuck_is_worth_minus_100() {
    let desk = Desk::new();
    let words = certify(
        "taxi_q_medium_dataset",
        "--discount 0.99 --reward-range -10,20",
    );
    desk.refuses(&words, &["--time-limit 200"]);
    let answer = desk.json(&format!("{words} --time-limit 200"));
    assert!(near(&answer["values"]["62"], -100.0, 1e-6) && holds(&answer, "62", -100.0));
}

/// Taxi's moves are sure, and this driver has one action in each state, so the counted values are true.
#[test]
fn the_expert_taxi_needs_only_its_range() {
    let desk = Desk::new();
    let words = certify("taxi_q_expert_dataset2", "--discount 0.99");
    desk.refuses(&words, &["from -1 to 20", "--reward-range"]);
    let answer = desk.json(&format!(
        "{words} --reward-range -10,20 --fixed-policy logged"
    ));
    // A step before the passenger is dropped off for 20.
    assert!(
        near(&answer["values"]["499"], -1.0 + 0.99 * 20.0, 1e-9) && holds(&answer, "499", 18.8)
    );
}

#[test]
fn a_game_of_tic_tac_toe_ends_only_if_it_is_said_to() {
    let desk = Desk::new();
    let words = certify(
        "tictactoe_head",
        "--discount 1 --reward-range -1,1 --return-range -1,1 --fixed-policy logged",
    );
    desk.exits(0, &words, &["--ends unseen"]);
    assert_ne!(desk.json(&words)["unknown"], serde_json::json!([]));
    let ended = desk.json(&format!("{words} --ends unseen"));
    assert!(ended["samples"] == 69_998 && ended["vacuous"] == false);
    assert_eq!(ended["unknown"], serde_json::json!([]));
}

#[test]
fn the_buses_lack_a_reward() {
    let words = certify("bus_group4", "--discount 0.95 --reward-range 0,10");
    Desk::new().refuses(&words, &["`reward` is missing", "--column"]);
    // The replacements can serve as the costs.
    let answer = Desk::new().run(&format!(
        "{words} --column cost=decision --fixed-policy logged"
    ));
    assert!(
        answer.code == 0 && answer.out.contains("costs from 0 to 10"),
        "{}",
        answer.err
    );
}
