//! The `sa` command, as a script would use it.

mod algorithms;
mod average;
mod best;
mod beyond;
mod certify;
mod certify_inputs;
#[path = "../common/mod.rs"]
mod common;
mod compare;
mod desk;
#[cfg(unix)]
mod evaluate;
mod files;
mod inputs;
mod learn;
mod manual;
mod moments;
mod plans;
mod race;
mod runs;
mod units;

use std::{fs, process::Stdio, thread::sleep, time::Duration};

use common::{Desk, near};
use serde_json::{Value, json};

fn with_model(rows: &str) -> Desk {
    let desk = Desk::new();
    desk.write(
        "m.csv",
        format!("state,action,next,probability,reward\n{rows}"),
    );
    desk
}

#[test]
fn solve_keeps_ids_names_the_end_and_spells_infinities() {
    let desk = with_model("home,bus,007,1,1\nhome,walk,lost,1,0\nlost,wander,lost,1,1\n");
    let solved = desk.json("solve m.csv --discount 1 --costs");
    assert_eq!(
        (&solved["values"], &solved["policy"]["home"]),
        (
            &json!({ "007": 0.0, "home": 1.0, "lost": "inf" }),
            &json!("bus")
        )
    );
    let notes = desk.run("solve m.csv --discount 1 --costs").err;
    assert!(
        notes.contains("no rows: state 007") && notes.contains("infinite (inf) in state lost"),
        "{notes}"
    );
    desk.refuses("bound m.csv --discount 1", &["no bound", "state lost"]);
}

#[test]
fn a_saved_solution_is_a_policy_and_replaces_no_other_file() {
    let desk = Desk::new();
    let best = desk.json("solve frozen-lake --out best.csv");
    assert!(near(
        &desk.json("solve frozen-lake --policy best.csv")["values"]["0"],
        best["values"]["0"].as_f64().unwrap(),
        1e-9
    ));
    desk.json("solve forest --out best.csv");

    let desk = with_model("=SUM(A1),go,=SUM(A1),1,1\n");
    desk.refuses(
        "solve m.csv --discount 0.5 --out m.csv",
        &["m.csv", "--force"],
    );
    desk.json("solve m.csv --discount 0.5 --out v.csv");
    assert!(
        fs::read_to_string(desk.0.path().join("v.csv"))
            .unwrap()
            .contains("\n'=SUM(A1),go,1,")
    );
}

#[test]
fn policies_features_and_sampling_reach_td() {
    let desk = with_model("1,0,2,1,0\n2,0,2,0.99,1\n2,0,3,0.01,0\n");
    desk.write("f.csv", "state,x\n1,1\n2,2\n")
        .write("even.csv", "state,probability\n1,0.5\n2,0.5\n")
        .write("first.csv", "state,probability\n1,1\n");
    desk.refuses(
        "bound m.csv --discount 0.99 --features f.csv --sampling even.csv",
        &["eigenvalue -0.4502"],
    );
    // Visits are 1 to 100, so θ = 100·2·0.99/(−0.98 + 100·2·(2 − 2·0.99²)).
    assert!(near(
        &desk.json("solve m.csv --discount 0.99 --features f.csv --start-states first.csv")["weights"]
            [0],
        198.0 / 6.98,
        1e-8
    ));
    assert_eq!(
        desk.json("validate m.csv --discount 0.5 --algorithm td0 --sampling even.csv --steps 100")
            ["passed"],
        true
    );
    assert!(near(
        &desk.json("solve grid-4x4 --policy uniform")["values"]["3"],
        -22.0,
        1e-8
    ));
    desk.refuses("validate baird", &["no contraction"]);
}

#[test]
fn constant_rewards_break_no_bound_and_no_certificate() {
    for reward in [0.0, 1.0] {
        let desk = with_model(&format!(
            "0,0,1,0.5,{reward}\n0,0,0,0.5,{reward}\n1,0,0,1,{reward}\n"
        ));
        assert_eq!(
            desk.json("validate m.csv --discount 0.9 --steps 1e5 --replicates 8")["passed"],
            true
        );
        assert!(
            desk.json("plan m.csv --discount 0.9 --epsilon 0.1")["error"]
                .as_f64()
                .unwrap()
                <= 0.1
        );
        let learnt = desk.json("learn m.csv --discount 0.9 --epsilon 0.1");
        assert!(near(
            &learnt["values"]["0"],
            10.0 * reward,
            learnt["radius"].as_f64().unwrap()
        ));
    }
}

#[test]
fn the_stepsize_cases() {
    let desk = with_model("0,0,0,1,1\n");
    assert_eq!(
        desk.json("bound m.csv --discount 0.9 --beta 20 --at 1")["bounds"]["theorem-c16"]["applies"],
        true
    );
    let slow = desk.json("validate m.csv --discount 0.9 --beta 1 --h 1 --steps 1e6 --replicates 1");
    let last = |list: &Value| list.as_array().unwrap().last().unwrap().clone();
    assert!(
        near(&last(&slow["rms_error"]), 2.3506, 1e-4)
            && near(
                &last(&slow["bounds"]["all-time-envelope"]["error"]),
                2.353,
                0.0025
            )
    );
    // 40,000 near-Gaussian errors give the deviation to 0.00125, so the false-alarm rate is below 1e-8.
    assert!(near(
        &last(
            &desk.json("validate coin --constant 0.1 --steps 2000 --replicates 4e4")["rms_error"]
        ),
        0.3544,
        0.0075
    ));
    desk.refuses("plan coin --constant 0.1 --epsilon 0.1", &["out of reach"]);
    desk.refuses(
        "validate coin --constant 100",
        &["diverged, the first at step", "no bound covers"],
    );
}

#[test]
fn bound_and_plan_agree_from_constants() {
    let (desk, constants) = (
        Desk::new(),
        "--lambda 0.9 --sigma 1 --noise additive --norm max --dim 100 --initial-error 0.5 --fixed-point-norm 0",
    );
    let plan = desk.json(&format!("plan {constants} --epsilon 0.1"));
    let bounds = &desk.json(&format!(
        "bound {constants} --beta {} --h {} --at {},1e18",
        plan["beta"], plan["h"], plan["steps"]
    ))["bounds"];
    assert_eq!(
        (
            &bounds["all-time-envelope"]["error"][0],
            &plan["paper_theorem"]
        ),
        (&plan["error"], &json!("theorem-c18"))
    );
    insta::assert_snapshot!(desk.run(&format!("bound {constants} --at 1e3,1e6")).out);
}

#[test]
fn bad_input_is_refused_with_its_cause() {
    let desk = with_model("0,0,0,1,1\n0,0,0,1,1\n");
    desk.write("ok.csv", "state,action,next,prob,reward\n0,0,0,1,1\n")
        .write("s.toml", "model = 'coin'\nstep = 5\n");
    let cases: [(&str, &[&str]); 12] = [
        ("solve m.csv --discount 0.9", &["m.csv", "line", "sum to 2"]),
        ("solve ok.csv", &["--discount"]),
        ("solve ok.csv --discount 1.5", &["discount", "1.5"]),
        ("solve ok.csv --discount nan", &["finite"]),
        ("solve absent.csv", &["absent.csv"]),
        ("solve frozen-lak", &["frozen-lake"]),
        ("bound coin --lambda 0.5", &["--lambda has no use"]),
        ("bound coin --delta 1", &["δ"]),
        ("validate coin --steps 0", &["steps"]),
        (
            "validate coin --algorithm q-learning --sampling ok.csv",
            &["async-q-learning"],
        ),
        ("validate s.toml", &["s.toml, line 2", "`steps`"]),
        ("learn coin --epsilon -1", &["ε"]),
    ];
    cases
        .iter()
        .for_each(|(words, parts)| desk.refuses(words, parts));
    assert_eq!(fs::read_dir(desk.0.path()).unwrap().count(), 3);
}

#[test]
fn an_option_under_its_usual_name_is_pointed_to_ours() {
    let desk = Desk::new();
    desk.refuses("solve forest --gamma=0.9", &["--discount"]);
    desk.refuses("bound forest --confidence 0.95", &["--delta 0.05"]);
    desk.refuses("validate forest --alpha 0.1", &["--constant"]);
    desk.refuses("bound forest --steps 10", &["are --at"]);
    desk.refuses("solve forest --fixed-policy p.csv", &["give --policy"]);
    desk.refuses("evaluate log.csv --reward-range 0,1", &["sa certify"]);
    desk.refuses(
        "solve forest --column state=a,reward=b",
        &["once for each role"],
    );
    assert!(
        !desk
            .run("solve forest --alpha 0.1")
            .err
            .contains("--constant")
    );
}

#[test]
fn a_spent_budget_exits_1_with_a_certificate() {
    let ran = Desk::new().run("learn forest --epsilon 1e-3 --max-samples 1e4 --delta 1e-9 --json");
    let learnt: Value = serde_json::from_str(&ran.out).unwrap();
    assert!(
        ran.code == 1
            && ran.err.contains("not reached")
            && learnt["certified"] == false
            && learnt["samples_per_pair"] == 10_000
    );
    assert!(near(
        &learnt["values"]["0"],
        26.244,
        learnt["radius"].as_f64().unwrap()
    ));
}

#[cfg(unix)]
#[test]
fn ctrl_c_gives_the_best_certificate_so_far() {
    use std::io::{BufRead, BufReader};
    let mut child = Desk::new()
        .command("learn forest --epsilon 1e-5 --residual --json")
        .current_dir(".")
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let mut notes = BufReader::new(child.stderr.take().unwrap()).lines();
    assert!(notes.next().unwrap().unwrap().starts_with("radius"));
    std::process::Command::new("sh")
        .args(["-c", &format!("kill -INT {}", child.id())])
        .status()
        .unwrap();
    let output = child.wait_with_output().unwrap();
    assert!(
        output.status.code() == Some(1)
            && notes.any(|line| line.unwrap().starts_with("interrupted"))
    );
    assert!(serde_json::from_slice::<Value>(&output.stdout).unwrap()["radius"].is_f64());
}

#[test]
fn a_killed_run_and_three_shards_equal_the_plain_run() {
    let (desk, study) = (
        Desk::new(),
        "validate frozen-lake --replicates 2e4 --steps 2000",
    );
    let plain = desk.json(&format!("{study} --out plain"));

    let mut child = desk
        .command(&format!("{study} --out killed --threads 1"))
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    while !desk.0.path().join("killed/shard-1-of-1.json").exists()
        && child.try_wait().unwrap().is_none()
    {
        sleep(Duration::from_millis(2));
    }
    child.kill().unwrap();
    child.wait().unwrap();
    let resumed = desk.run(&format!("{study} --out killed --json"));
    assert!(
        resumed.err.contains("resuming")
            && serde_json::from_str::<Value>(&resumed.out).unwrap() == plain
    );

    (1..=3).for_each(|index| {
        drop(desk.json(&format!(
            "{study} --shard {index}/3 --out part{index} --threads {index}"
        )))
    });
    assert_eq!(desk.json("merge part3 part1 part2"), plain);
    desk.refuses("merge part1 part3", &["missing", "2/3"]);
    desk.refuses(&format!("{study} --seed 1 --out plain"), &["--force"]);
}

#[test]
fn cancellation_in_linear_td_is_within_its_bounds() {
    let desk = with_model("0,0,0,1,1\n");
    desk.write("f.csv", "state,x\n0,0.7\n");
    for discount in [0.999, 0.999_999, 0.999_999_999_999f64] {
        let solved = desk.json(&format!(
            "solve m.csv --features f.csv --discount {discount}"
        ));
        assert!(near(
            &solved["values"]["0"],
            1.0 / (1.0 - discount),
            solved["error_bound"].as_f64().unwrap()
        ));
    }
    desk.exits(
        1,
        "learn m.csv --features f.csv --discount 0.999999999999 --epsilon 2e7",
        &["out of reach"],
    );
    desk.refuses(
        "validate m.csv --features f.csv --discount 0.5 --start 1e160",
        &["too far"],
    );
}

#[test]
fn learning_ends_from_afar_with_rare_features_and_at_extreme_scales() {
    let desk = with_model("0,0,0,0.999,1\n0,0,1,0.001,1\n1,0,0,1,1\n");
    desk.write("f.csv", "state,x,y\n0,1,0\n1,0,30\n")
        .write("s.csv", "state,probability\n0,1\n1,1e-19\n");
    for options in ["--start 1e9 --epsilon 0.01", "--features f.csv --epsilon 1"] {
        let learnt = desk.json(&format!(
            "learn m.csv --discount 0.5 --delta 1e-9 {options}"
        ));
        assert!(near(
            &learnt["values"]["1"],
            2.0,
            learnt["radius"].as_f64().unwrap()
        ));
    }
    desk.refuses(
        "learn m.csv --discount 0.5 --algorithm td0 --sampling s.csv --epsilon 1",
        &["every coordinate"],
    );
    with_model("0,0,0,1,1e-200\n").exits(
        1,
        "learn m.csv --discount 0.5 --epsilon 1e-201 --residual",
        &["out of reach"],
    );
    let tiny = desk.json("bound --lambda 1e-17 --sigma 0 --noise additive --norm max --dim 1 --initial-error 1 --beta 1 --h 1 --at 1");
    assert_eq!(tiny["bounds"]["all-time-envelope"]["error"][0], 1e-17);
}

#[test]
fn an_option_that_would_have_no_effect_is_refused() {
    let desk = Desk::new();
    let constants =
        "bound --lambda 0.5 --sigma 1 --noise additive --norm max --dim 1 --initial-error 1";
    let cases = [
        ("solve coin --force", "--force"),
        ("solve coin --reference 0", "--reference"),
        ("validate coin --shard 1/2", "--shard"),
        ("plan coin --epsilon 1 --steps 9", "--steps"),
        ("plan coin --epsilon 1 --rms --delta 0.1", "--delta"),
        ("learn coin --epsilon 1 --episodes --residual", "--residual"),
        ("bound coin --visit-power 1", "--visit-power"),
        ("bound coin --trajectory --visit-power 1 --h 2", "--h"),
        ("certify log.csv --policy a.csv --q b.csv", "--q"),
        (&format!("{constants} --exact-names"), "--exact-names"),
    ];
    for (words, option) in cases {
        desk.refuses(words, &[&format!("{option} has no use")]);
    }
    desk.refuses("learn coin --epsilon 1 --beta 2", &["--beta"]);
}
