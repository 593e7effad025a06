//! `certify` and `learn` with the average reward, and with rewards that have only a moment.

use serde_json::Value;

use crate::common::Desk;

/// Resting at `home` pays 1 a step. Working pays nothing, and half the time leads to a step that pays 6: that
/// is 2 a step.
const MODEL: &str = "state,action,next_state,probability,reward
home,rest,home,1,1
home,work,home,0.5,0
home,work,shop,0.5,0
shop,sell,home,1,6
";

fn gain_is(answer: &Value, truth: f64, width: f64) -> bool {
    let [lower, upper] = ["lower", "upper"].map(|key| answer["start"][key].as_f64().unwrap());
    (lower..=upper).contains(&truth) && upper - lower <= width
}

#[test]
fn the_gain_is_learnt_from_a_simulator_and_along_episodes() {
    let desk = Desk::new();
    desk.write("model.csv", MODEL);
    for way in ["", "--episodes"] {
        let answer = desk.json(&format!(
            "learn model.csv --average --epsilon 5% --delta 1e-6 {way}"
        ));
        assert!(gain_is(&answer, 2.0, 0.1), "{answer}");
        assert_eq!(answer["policy"]["home"], "work");
    }
}

#[test]
fn gains_that_differ_between_states_end_the_run() {
    let desk = Desk::new();
    desk.write("model.csv", MODEL.to_owned() + "pit,stay,pit,1,0\n");
    desk.exits(
        1,
        "learn model.csv --average --epsilon 0.1",
        &["differ between states"],
    );
}

/// The outcomes come in turn, in rows that are in no time order.
#[test]
fn a_log_bounds_the_gain_with_a_range_or_a_moment() {
    let desk = Desk::new();
    let round = "shop,sell,6,home\nshop,sell,6,home\nhome,work,0,shop\nhome,rest,1,home\nhome,work,0,home\n";
    desk.write(
        "log.csv",
        "state,action,reward,next_state\n".to_owned() + &round.repeat(20_000),
    );
    for (rewards, width) in [("--reward-range 0,6", 0.2), ("--reward-moment 4,3,3", 0.5)] {
        let answer = desk.json(&format!("certify log.csv --average --states 2 {rewards}"));
        assert!(gain_is(&answer, 2.0, width), "{answer}");
    }
    let unsure = desk.json("certify log.csv --average --reward-range 0,6");
    assert_eq!(unsure["vacuous"], true);
    desk.refuses(
        "certify log.csv --average --reward-moment 1,3",
        &["--reward-moment", "above 1"],
    );
}
