//! Every number is shown in the units of the algorithm that a user would run.

use sa_answers::sa_core::{rand::Rng, stream};
use serde_json::Value;

use crate::{
    common::{Desk, near},
    with_model,
};

/// A fair coin between two states, of which the first pays 2. At discount 0.9 they are worth 11 and 9.
const TWO_STATES: &str = "0,0,0,0.5,2\n0,0,1,0.5,2\n1,0,0,0.5,0\n1,0,1,0.5,0\n";

fn number(value: &Value) -> f64 {
    value.as_f64().unwrap()
}

fn with_one_feature() -> Desk {
    let desk = with_model(TWO_STATES);
    desk.write("f.csv", "state,one\n0,1\n1,1\n");
    desk
}

/// With one feature that is 1 everywhere, θ* = 1/(1 − 0.9). The false-alarm rate is δ = 1e-9.
#[test]
fn a_plain_td_loop_at_the_learning_rate_meets_the_plan() {
    let plan = with_one_feature()
        .json("plan m.csv --discount 0.9 --features f.csv --epsilon 0.5 --delta 1e-9");
    let error_at = |scale: f64| {
        let [beta, h] = [&plan["beta"], &plan["h"]].map(number);
        let mut rng = stream(0, 0, 0);
        let mut theta = 0.0;
        for k in 0..plan["steps"].as_u64().unwrap() {
            let reward = if rng.random() { 2.0 } else { 0.0 };
            theta += scale * beta / (k as f64 + h) * (reward + 0.9 * theta - theta);
        }
        (theta - 10.0f64).abs()
    };
    assert!(error_at(number(&plan["scale"])) <= number(&plan["plain_error"]));
    assert!(error_at(1.0) > 0.5, "the stepsize is not the learning rate");
}

/// One pair at a time needs no scale, but `k` counts all steps. The false-alarm rate is δ = 1e-9.
#[test]
fn a_plain_loop_over_single_pairs_meets_the_plan() {
    let desk = with_model(TWO_STATES);
    let words = "plan m.csv --discount 0.5 --algorithm async-q-learning --epsilon 0.3 --delta 1e-9";
    let plan = desk.json(words);
    let [beta, h, scale] = [&plan["beta"], &plan["h"], &plan["scale"]].map(number);
    let mut rng = stream(0, 0, 0);
    let mut q = [0.0f64; 2];
    for k in 0..plan["steps"].as_u64().unwrap() {
        let (state, next) = (rng.random_range(0..2), rng.random_range(0..2));
        q[state] += scale * beta / (k as f64 + h) * ([2.0, 0.0][state] + 0.5 * q[next] - q[state]);
    }
    assert!((q[0] - 3.0).abs().max((q[1] - 1.0).abs()) <= 0.3);
    assert!(desk.run(words).out.contains("k counts all steps"));
}

/// Here A = 1 − 0.9, so the scale that contracts best is 10.
#[test]
fn every_stepsize_of_td_says_its_learning_rate() {
    let desk = with_one_feature();
    let problem = "m.csv --discount 0.9 --features f.csv --beta 3 --h 50";
    for command in [
        "bound --at 100",
        "plan --steps 100",
        "validate --steps 100 --out d",
    ] {
        let words = format!("{command} {problem}");
        assert!(desk.run(&words).out.contains("30/(k + 50)"), "{command}");
        let json = desk.json(&words);
        assert!(near(&json["scale"], 10.0, 1e-6) && json["beta"] == 3.0 && json["h"] == 50.0);
    }
    for file in ["d/report.html", "d/results.json"] {
        assert!(desk.read(file).contains("30/(k + 50)"), "{file}");
    }
    assert!(desk.read("d/results.csv").contains(",scale,"));
    let tabular = desk.run("bound m.csv --discount 0.9 --algorithm td0 --at 100");
    assert!(tabular.out.contains("learning rate"));
}

#[test]
fn bounds_in_other_norms_are_also_given_in_plain_values() {
    let desk = Desk::new();
    let constants = "--lambda 0.5 --sigma 1 --noise additive --dim 2 --initial-error 1";
    // The form [[1, ½], [½, 1]] has an inverse with 4/3 on its diagonal. The weights are 1 and 2.
    for (norm, factor) in [("quadratic", (4f64 / 3.0).sqrt()), ("weighted-max", 2.0)] {
        let plan = desk.json(&format!("plan {constants} --norm {norm} --epsilon 0.1"));
        assert!(near(
            &plan["plain_error"],
            factor * number(&plan["error"]),
            1e-9
        ));
        let words = format!("bound {constants} --norm {norm} --at 100");
        let bound = &desk.json(&words)["bounds"]["all-time-envelope"];
        assert!(near(
            &bound["plain_error"][0],
            factor * number(&bound["error"][0]),
            1e-9
        ));
        assert!(desk.run(&words).out.contains("In plain values"));
        let words = format!("validate {constants} --norm {norm} --steps 10");
        assert!(desk.run(&words).out.contains("In plain values"));
    }
    // A weight that is off by e puts the values off by 3e and 7e.
    let desk = with_model(TWO_STATES);
    desk.write("f.csv", "state,x\n0,3\n1,7\n");
    let plan = desk.json("plan m.csv --discount 0.5 --features f.csv --epsilon 0.1");
    assert!(near(
        &plan["plain_error"],
        7.0 * number(&plan["error"]),
        1e-9
    ));
}

#[test]
fn each_value_is_shown_on_its_own_scale() {
    let desk = with_model("a,stay,a,1,0.054321\na,jump,pit,1,0\npit,x,end,1,-1e12\n");
    let text = desk.run("solve m.csv --discount 0.9").out;
    let row: Vec<_> = text.lines().nth(1).unwrap().split_whitespace().collect();
    assert_eq!(row[..2], ["a", "0.5432100000"], "{text}");
    assert!(text.contains("stay: 0.5432100000") && text.contains("-1000000000000"));
    let bounds = &desk.json("solve m.csv --discount 0.9")["error_bounds"];
    assert!(number(&bounds["a"]) < 1e-9);
}

#[test]
fn an_error_that_rounding_forbids_gives_the_best_certificate() {
    let desk = with_model("0,0,1,1,1234567.891234\n");
    for epsilon in ["1e-5 --residual", "1e-9 --residual", "1e-9"] {
        let ran = desk.run(&format!(
            "learn m.csv --discount 0.9 --epsilon {epsilon} --json"
        ));
        let learnt: Value = serde_json::from_str(&ran.out).unwrap();
        let radius = number(&learnt["radius"]);
        assert!(near(&learnt["values"]["0"], 1234567.891234, radius));
        assert!(radius < 1234567.0, "it says more than the reward alone");
        assert!(ran.code == 1 && learnt["stopped"] == "rounding");
    }
}

#[test]
fn learning_says_what_it_took_from_the_model() {
    let desk = with_one_feature();
    let cases = [
        ("m.csv --discount 0.9", "rewards from 0 to 2"),
        // From the middle of five states, a fair walk takes 3·3 steps.
        ("random-walk-5 --residual", "time to the end, at most 9"),
        ("random-walk-5", "returns from 0 to 1"),
        (
            "m.csv --discount 0.9 --features f.csv",
            "the contraction factor",
        ),
    ];
    for (problem, declared) in cases {
        let words = format!("learn {problem} --epsilon 1");
        assert!(desk.run(&words).out.contains(declared), "{problem}");
        assert!(desk.json(&words)["declared"].to_string().contains(declared));
    }
}

#[test]
fn a_validation_with_only_vacuous_checks_says_so_and_passes() {
    let desk = Desk::new();
    let words = "validate boyan --steps 1000 --replicates 16";
    let results = desk.json(words);
    assert!(results["passed"] == true && results["only_vacuous"] == true);
    assert!(desk.run(words).out.contains("nothing was shown to hold"));
    let sharp = desk.json("validate witness --steps 1000 --replicates 16");
    assert_eq!(sharp["only_vacuous"], false);
}

/// The bits are those of `libm`, on every platform. The GNU C library's differ for some of these.
#[test]
fn the_default_h_has_the_same_bits_everywhere() {
    let desk = Desk::new();
    for percent in 51..80 {
        let power = f64::from(percent) / 100.0;
        let bound = desk.json(&format!("bound coin --beta 4 --power {power} --at 1"));
        assert_eq!(bound["h"], libm::pow(8.0, power.recip()), "{power}");
    }
}
