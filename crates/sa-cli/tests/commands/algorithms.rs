//! The algorithms that no theorem covers.

use crate::{common::Desk, with_model};

#[test]
fn each_error_is_from_the_algorithms_own_point() {
    // One state, whose actions pay 1 and 0. At discount 1/2, V = 2p if the first is taken with probability p, and
    // the larger Q-value is 1 + p.
    let desk = with_model("0,0,0,1,1\n0,1,0,1,0\n");
    for (options, largest) in [
        ("--algorithm sarsa", 1.95),
        ("--algorithm sarsa --behaviour epsilon-greedy:0.5", 1.75),
        ("--algorithm sarsa --behaviour uniform", 1.5),
        ("--algorithm expected-sarsa --trajectory", 1.95),
        ("--algorithm double-q-learning", 2.0),
        ("--algorithm double-q-learning --trajectory", 2.0),
        ("--trace 0.7", 1.0),
    ] {
        let words = format!("bound m.csv --discount 0.5 --at 100 {options}");
        let text = desk.run(&words).out;
        let mut lines = text.lines();
        let row = lines.find_map(|line| line.strip_prefix("initial error"));
        // From a start of 0. It is rounded up to four digits.
        let error: f64 = row.expect(options).trim().parse().unwrap();
        assert!((error - largest).abs() < 0.002, "{text}");
        assert!(
            text.contains("no theorem covers") && text.contains("errors are from"),
            "{text}"
        );
    }
}

#[test]
fn there_is_no_lambda_without_a_contraction() {
    let desk = with_model("0,0,0,1,1\n0,1,0,1,0\n");
    for (algorithm, lambda) in [("sarsa", None), ("q-learning", Some(0.5))] {
        let words = format!("bound m.csv --discount 0.5 --at 100 --algorithm {algorithm}");
        let answer = desk.json(&words);
        assert_eq!(answer.get("lambda").unwrap().as_f64(), lambda);
    }
}

#[test]
fn what_they_cannot_do_is_refused() {
    let desk = Desk::new();
    for (words, why) in [
        ("bound forest --trace 1.5", "from 0 to 1"),
        ("bound forest --trace 0.5 --algorithm sarsa", "--trace"),
        ("bound forest --trace 0.5 --behaviour uniform", "--policy"),
        ("bound forest --algorithm sarsa --average", "rvi-q-learning"),
        ("solve forest --algorithm sarsa", "simulated"),
        (
            "plan forest --algorithm sarsa --epsilon 1 --worst-case",
            "no theorem covers SARSA",
        ),
    ] {
        desk.refuses(words, &[why]);
    }
}
