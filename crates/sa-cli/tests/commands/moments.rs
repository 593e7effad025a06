//! `sa learn` with a moment of the rewards in place of their range. Each run has δ = 1e-9, which is its
//! false-alarm rate.

use crate::{common::near, with_model};

/// In state 0, action 0 pays 1 and stays; action 1 pays 3 or −1 evenly, and moves to a state that absorbs.
/// At 0.5 the Q-values are 2 and 1.
const STAY_OR_GO: &str = "0,0,0,1,1\n0,1,1,0.5,3\n0,1,1,0.5,-1\n1,0,1,1,0\n";
const LEARN: &str = "learn m.csv --discount 0.5 --delta 1e-9 --epsilon 0.4";

#[test]
fn unbounded_rewards_are_certified_from_a_moment() {
    let desk = with_model(STAY_OR_GO);
    // About the middle, 1, the second action has E|r − 1|² = 4, and noise of size 1.5 makes that 2.5².
    for (options, fact) in [
        (
            "--residual --reward-noise 1.5 --order 2",
            "E|r − 1|^2 at most 2.5",
        ),
        ("--reward-noise 0.5 --order 1.8", "E|r − 1|^1.8"),
        (
            "--reward-noise 1.5 --order 2 --reward-moment 2,3",
            "^2 at most 3^2",
        ),
        ("--residual --reward-moment 4,2,1", "E|r − 1|^4 at most 2^4"),
    ] {
        let learnt = desk.json(&format!("{LEARN} {options}"));
        let radius = learnt["radius"].as_f64().unwrap();
        assert!(learnt["method"] == "residual" && radius <= 0.4, "{learnt}");
        assert!(near(&learnt["q_values"]["0"]["0"], 2.0, radius));
        assert!(near(&learnt["q_values"]["0"]["1"], 1.0, radius));
        assert!(learnt["declared"].to_string().contains(fact), "{learnt}");
    }
}

#[test]
fn a_moment_that_the_rewards_may_not_have_is_refused() {
    let desk = with_model(STAY_OR_GO);
    for (options, words) in [
        (
            "--reward-moment 2,1.9,1",
            "--reward-moment a size of at least 2",
        ),
        (
            "--reward-moment 2,2.4,1 --reward-noise 1.5 --order 2",
            "at least 2.5",
        ),
        (
            "--reward-moment 2,99 --reward-noise 1 --order 1.5",
            "order 1.5",
        ),
        ("--reward-moment 1,3", "above 1"),
        ("--reward-noise 1", "--order"),
        (
            "--reward-moment 2,9 --algorithm async-q-learning",
            "one pair",
        ),
    ] {
        desk.refuses(&format!("{LEARN} {options}"), &[words]);
    }
}
