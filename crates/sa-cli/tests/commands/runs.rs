//! Every answer is about the run that it names, and by default that is the run a user would make.

use serde_json::Value;

use crate::{
    common::{Desk, near},
    with_model,
};

fn number(value: &Value) -> f64 {
    value.as_f64().unwrap()
}

#[test]
fn each_command_names_its_run() {
    let desk = Desk::new();
    let cases = [
        ("forest", "independent", "every pair"),
        (
            "forest --algorithm async-q-learning",
            "independent",
            "one pair at each step, uniformly",
        ),
        (
            "boyan --stepsize planned",
            "independent",
            "not in the order of a trajectory",
        ),
        (
            "frozen-lake --trajectory",
            "trajectory",
            "own start (state 0)",
        ),
        (
            "spider-and-fly:0.25,3 --trajectory --stepsize planned",
            "trajectory",
            "own start (state 3)",
        ),
        (
            "wainwright --trajectory",
            "trajectory",
            "an end (states 4, 5)",
        ),
        (
            "forest --trajectory --start-states uniform",
            "trajectory",
            "drawn uniformly",
        ),
    ];
    for (problem, draws, said) in cases {
        for command in [
            "bound --at 50",
            "plan --steps 50 --worst-case",
            "validate --steps 50",
        ] {
            let words = format!("{command} {problem}");
            assert_eq!(desk.json(&words)["run"]["draws"], draws, "{words}");
            assert!(desk.run(&words).out.contains(said), "{words}");
        }
    }
}

#[test]
fn a_built_in_problem_restarts_as_if_its_start_were_given() {
    let desk = Desk::new();
    desk.write("s.csv", "state,probability\n0,1\n");
    let errors = |start: &str| {
        let words = format!("validate frozen-lake --trajectory --steps 500 --replicates 8 {start}");
        desk.json(&words)["rms_error"].clone()
    };
    assert_eq!(errors(""), errors("--start-states s.csv"));
    assert_ne!(errors(""), errors("--start-states uniform"));
}

/// The best way over the sure lake passes 6 of its 11 states. A start that misses a state is another matter.
#[test]
fn only_the_models_own_start_leaves_states_out() {
    let words = "bound frozen-lake-no-slip --policy optimal --trajectory --worst-case";
    let answer = Desk::new().json(words);
    assert_eq!(answer["facts"]["dimension d"], "6");
    assert!(answer["run"]["unreached"].is_string());
    let desk = with_model("a,x,b,1,1\nb,x,b,1,1\n");
    desk.write("s.csv", "state,probability\nb,1\n");
    let words = "bound m.csv --discount 0.5 --trajectory --start-states s.csv";
    desk.refuses(words, &["never takes"]);
}

/// The first action pays 0, so the two stay tied until the second is taken, which a run that never explores
/// does only by chance. Even ties fail to in 100 steps with probability 2⁻¹⁰⁰.
#[test]
fn ties_go_to_the_first_action_if_asked() {
    let desk = with_model("s,a,end,1,0\ns,b,end,1,1\n");
    let words = "validate m.csv --discount 0.5 --trajectory --behaviour epsilon-greedy:1e-12 \
                 --constant 1 --steps 100 --replicates 16";
    for (ties, rule, error) in [("", "random", 0.0), ("--ties first", "first", 1.0)] {
        let results = desk.json(&format!("{words} {ties}"));
        let last = results["rms_error"].as_array().unwrap().last().unwrap();
        assert!(near(last, error, 1e-9) && results["run"]["ties"] == rule);
    }
    assert!(desk.run(words).out.contains("unlike argmax"));
    desk.refuses(
        "bound forest --trajectory --ties first",
        &["--ties", "epsilon-greedy"],
    );
}

/// From the middle of the walk it takes 9 steps to the end, and the largest value is 5/6.
#[test]
fn epsilon_is_an_error_in_plain_values() {
    let desk = Desk::new();
    for (epsilon, plain) in [("0.1", 0.1), ("12%", 0.1)] {
        let plan = desk.json(&format!(
            "plan random-walk-5 --epsilon {epsilon} --worst-case"
        ));
        assert!(near(&plan["epsilon"], plain, 1e-9) && plan["epsilon_in"] == "plain-values");
        assert!((0.09..=plain).contains(&number(&plan["plain_error"])));
        assert!(near(
            &plan["plain_error"],
            9.0 * number(&plan["error"]),
            1e-6
        ));
    }
    let constants = "plan --lambda 0.5 --sigma 1 --noise additive --dim 2 --initial-error 1 --norm weighted-max";
    let plan = desk.json(&format!("{constants} --epsilon 0.1"));
    assert!(near(&plan["error"], 0.1, 0.01) && plan["epsilon_in"] == "norm");
    desk.refuses(&format!("{constants} --epsilon 1%"), &["percentage"]);
    desk.refuses("plan witness --epsilon 1%", &["percentage"]);
}

/// The value is 1/(1 − 0.5), whatever a bad action is worth.
#[test]
fn a_percentage_is_of_the_values_and_not_the_q_values() {
    let desk = with_model("s,a,s,1,1\ns,b,s,1,-50\n");
    let plan = desk.json("plan m.csv --discount 0.5 --epsilon 10% --worst-case");
    assert!(near(&plan["epsilon"], 0.2, 1e-9));
}

/// Under the uniform policy the two states are as likely, and pay 1 and 3 on average. So the bias has a span
/// of 2.
#[test]
fn rvi_evaluates_a_policy_and_claims_no_plain_error() {
    let rows = "0,a,0,0.5,0\n0,a,1,0.5,0\n0,b,0,0.5,2\n0,b,1,0.5,2\n1,a,0,0.5,3\n1,a,1,0.5,3\n";
    let words = "plan m.csv --algorithm rvi-q-learning --policy uniform --epsilon 10% --worst-case";
    let plan = with_model(rows).json(words);
    assert!(near(&plan["epsilon"], 0.1, 1e-9) && plan["epsilon_in"] == "norm");
    assert!(plan["plain_error"].is_null());
}

/// On the coin at 0.5, 1,000 steps of 1e-4 keep (1 − 0.5e-4)¹⁰⁰⁰ = 0.951 of the error.
#[test]
fn a_stepsize_that_stops_the_learning_is_named() {
    let desk = Desk::new();
    for command in [
        "bound --at 1000",
        "plan --steps 1000",
        "validate --steps 1000",
    ] {
        let words = format!("{command} coin --discount 0.5");
        assert!(desk.json(&words)["stall"].is_null(), "{command}");
        let words = format!("{words} --constant 1e-4");
        assert!(near(&desk.json(&words)["stall"]["kept"], 0.951, 1e-3));
        let ran = desk.run(&words);
        assert!(ran.out.contains("too small to learn") && ran.err.contains("too small to learn"));
    }
    // From the fixed point, the best worst case is not to move at all.
    let at_rest = desk.json("bound witness:2 --stepsize planned --at 1000");
    assert!(at_rest["stall"].is_object());
}

#[test]
fn a_plan_passes_over_a_stepsize_that_stalls() {
    let words = "plan garnet:20,3,3 --discount 0.99 --trajectory --steps 1e9 --delta 1e-9";
    let desk = Desk::new();
    assert!(desk.json(&format!("{words} --worst-case"))["stall"].is_object());
    let plan = desk.json(&format!("{words} --effort 0.05"));
    assert!(plan["stall"].is_null() && plan["passed_over"].is_object());
    assert!(plan["beta"] == plan["default"]["beta"] && plan["h"] == plan["default"]["h"]);
}

/// The 2,000 losses have the chance 1e-10, and the simulator gives each 0 or a multiple of 2⁻³². That is at least
/// 1e-7 a step in total variation, and a run may be only 0.01 from the model's.
#[test]
fn the_simulators_distance_limits_a_measured_plan() {
    let losses = (1..=2000).map(|loss| format!("0,0,0,1e-10,-{loss}\n"));
    let others = (0..2000).map(|gain| format!("0,0,0,{},{gain}e-3\n", (1.0 - 2e-7) / 2000.0));
    let desk = with_model(&losses.chain(others).collect::<String>());
    let plan = |steps| {
        desk.json(&format!(
            "plan m.csv --discount 0 --beta 1 --h 1 --steps {steps}"
        ))
    };
    let (short, long) = (plan(100), plan(200_000));
    assert!(short["measured"] == true && number(&short["simulation"]["distance"]) >= 100.0 * 1e-7);
    assert!(long["measured"] == false);
    assert!(long["not_measured"].as_str().unwrap().contains("rounds"));
}

/// All 50 entries of the noise are one N(0, 1), whose average at the stepsize ½ has the variance ⅓.
#[test]
fn correlated_entries_are_covered_in_a_quadratic_norm() {
    let form: f64 = (0..2500)
        .map(|at: i32| 0.5f64.powi((at / 50 - at % 50).abs()))
        .sum();
    let words = "bound --lambda 0 --norm quadratic --dim 50 --initial-error 0 --sigma 1 --constant 0.5 --at 200";
    for noise in ["sub-gaussian", "long-range --hurst 0.51"] {
        let bounds = &Desk::new().json(&format!("{words} --noise {noise}"))["bounds"];
        assert!(number(&bounds["mean-square-envelope"]["error"][0]) >= (form / 3.0).sqrt());
    }
}

/// Each entry of the average has the variance proxy ⅓, and the largest of d such a mean square of at most
/// 2 ln 2d + 2 times that.
#[test]
fn a_sub_gaussian_mean_square_pays_for_the_dimension_once() {
    let words = "bound --lambda 0 --norm max --dim 1000 --initial-error 0 --sigma 1 --constant 0.5 --at 200";
    let bounds = &Desk::new().json(&format!("{words} --noise sub-gaussian"))["bounds"];
    let expected = ((2.0 * 2000f64.ln() + 2.0) / 3.0).sqrt();
    assert!(near(
        &bounds["mean-square-envelope"]["error"][0],
        expected,
        1e-3
    ));
}

#[test]
fn an_envelope_that_blows_up_says_why() {
    let words = "bound --lambda 0.9 --norm 2 --dim 2 --initial-error 1 --fixed-point-norm 1 --sigma 1 \
                 --noise multiplicative-in-mean --at 500 --constant";
    let envelope = |size| {
        Desk::new().json(&format!("{words} {size}"))["bounds"]["mean-square-envelope"].clone()
    };
    assert!(envelope(0.5)["hint"].as_str().unwrap().contains("raise h"));
    assert!(envelope(0.001)["hint"].is_null());
}
