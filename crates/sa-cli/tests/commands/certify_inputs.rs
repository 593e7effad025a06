//! Logs and side files that `sa certify` must not take as they stand.

use std::ops::Range;

use crate::common::Desk;

const DECLARED: &str = "--discount 0.5 --reward-range 0,1";

/// Some steps of one random walk on three states, with two actions.
fn walk(steps: Range<usize>) -> String {
    let mut text = String::from("state,action,reward,next_state\n");
    let (mut seed, mut state) = (1_u64, 0);
    for step in 0..steps.end {
        seed = seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        let next = (state + (seed >> 63)) % 3;
        if step >= steps.start {
            text += &format!("{state},{},{},{next}\n", seed >> 62 & 1, seed >> 61 & 1);
        }
        state = next;
    }
    text
}

#[test]
fn logs_that_overlap_are_refused() {
    let desk = Desk::new();
    desk.write("log.csv", walk(0..2000));
    for steps in [0..120, 0..1999, 0..3000, 500..1200, 1400..3000] {
        desk.write("other.csv", walk(steps));
        for logs in ["log.csv other.csv", "other.csv log.csv"] {
            desk.refuses(&format!("certify {logs} {DECLARED}"), &["only once"]);
        }
    }
    desk.write("other.csv", walk(2000..4000));
    let answer = desk.json(&format!("certify log.csv other.csv {DECLARED}"));
    assert_eq!(answer["samples"], 4000);
}

#[test]
fn an_order_that_cannot_be_checked_is_listed_as_assumed() {
    let desk = Desk::new();
    desk.write("log.csv", walk(0..2000));
    for (option, is_assumed) in [("", false), (" --column ignore=next_state", true)] {
        let answer = desk.json(&format!("certify log.csv {DECLARED}{option}"));
        let assumes = answer["assumes"].to_string();
        assert_eq!(assumes.contains("could not be checked"), is_assumed);
    }
}

#[test]
fn side_files_that_miss_the_log_are_questioned() {
    let desk = Desk::new();
    let pairs = "0,0,1\n0,1,1\n1,0,1\n1,1,1\n2,0,1\n2,1,1\n";
    desk.write("log.csv", walk(0..500))
        .write("empty.csv", "state,action\n")
        .write("ends.csv", "state\ngoal\n")
        .write("q.csv", format!("state,action,value\n{pairs}"))
        .write("transposed.csv", format!("action,state,value\n{pairs}"));
    let with = |option| format!("certify log.csv {DECLARED} {option}");
    desk.refuses(&with("--policy empty.csv"), &["no state an action"]);
    desk.exits(0, &with("--ends ends.csv"), &["ends.csv names no state"]);
    desk.exits(0, &with("--q q.csv"), &[]);
    desk.refuses(&with("--q transposed.csv"), &["seems to be transposed"]);
}
