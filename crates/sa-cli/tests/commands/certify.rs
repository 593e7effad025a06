//! `sa certify`. The logs take their outcomes in turn, so that the counted model is the true one.

use std::fs;

use serde_json::{Value, json};

use crate::common::{Desk, near};

const HEADER: &str = "state,action,reward,next_state,terminated\n";
const DECLARED: &str = "--discount 0.5 --reward-range -1,4";

/// At `home`, `go` leads to `shop` for nothing and `quit` ends with 0.25. At `shop`, `buy` ends with 4
/// three times in four and `leave` with −1. So V(shop) = 3, and V(home) = 1.5 at discount 0.5.
fn shop(rounds: usize) -> String {
    let visit = |action, reward| format!("home,go,0,shop,0\nshop,{action},{reward},out,1\n");
    let round = [
        ("buy", 4),
        ("buy", 0),
        ("leave", -1),
        ("buy", 4),
        ("buy", 4),
    ];
    let round = round.map(|(action, reward)| visit(action, reward)).concat();
    HEADER.to_owned() + &(round + "home,quit,0.25,out,1\n").repeat(rounds)
}

fn with_shop() -> Desk {
    let desk = Desk::new();
    desk.write("log.csv", shop(1000));
    desk
}

fn number(value: &Value) -> f64 {
    value.as_f64().unwrap()
}

/// Whether an interval holds the truth, and is no wider than `width`.
fn holds(lower: &Value, upper: &Value, truth: f64, width: f64) -> bool {
    (number(lower)..=number(upper)).contains(&truth) && number(upper) - number(lower) <= width
}

fn start_holds(answer: &Value, truth: f64, width: f64) -> bool {
    let start = &answer["start"];
    near(&start["estimate"], truth, 1e-9) && holds(&start["lower"], &start["upper"], truth, width)
}

/// Whether two answers are the same, but for rounding.
fn agree(a: &Value, b: &Value) -> bool {
    match (a, b) {
        (Value::Number(_), _) => near(b, number(a), 1e-8),
        (Value::Array(a), Value::Array(b)) => {
            a.len() == b.len() && a.iter().zip(b).all(|(a, b)| agree(a, b))
        }
        (Value::Object(a), Value::Object(b)) => {
            a.keys().eq(b.keys()) && a.iter().all(|(key, a)| agree(a, &b[key]))
        }
        _ => a == b,
    }
}

#[test]
fn the_best_values_and_policy_come_by_name() {
    let answer = with_shop().json(&format!("certify log.csv {DECLARED} --actions 2"));
    for (state, truth) in [("home", 1.5), ("shop", 3.0)] {
        assert!(near(&answer["values"][state], truth, 1e-9));
        assert!(holds(
            &answer["lower"][state],
            &answer["upper"][state],
            truth,
            0.5
        ));
    }
    assert!(start_holds(&answer, 1.5, 0.3));
    assert!((1.3..=1.5).contains(&number(&answer["policy_lower"])));
    assert!(number(&answer["policy_loss"]) < 0.1);
    // A state that only ever ended an episode has no value.
    assert_eq!(answer["policy"], json!({"home": "go", "shop": "buy"}));
    assert_eq!(
        answer["proved_optimal"],
        json!({"home": true, "shop": true})
    );
    let (lower, upper) = (&answer["q_lower"]["shop"], &answer["q_upper"]["shop"]);
    assert!(holds(&lower["leave"], &upper["leave"], -1.0, 0.5));
    assert!(answer["samples"] == 11_000 && answer["vacuous"] == false);
    assert_eq!(answer["width_from"][0]["action"], "buy");
}

#[test]
fn the_assumptions_are_said() {
    let desk = with_shop();
    let text = desk.run(&format!("certify log.csv {DECLARED}")).out;
    for part in [
        "actions tried",
        "order is known",
        "the start is state `home`",
        "from -1 to 4",
    ] {
        assert!(text.contains(part), "{part}: {text}");
    }
    let mut rows: Vec<_> = shop(1000)
        .lines()
        .skip(1)
        .map(|row| format!("{row}\n"))
        .collect();
    rows.sort();
    desk.write("sorted.csv", HEADER.to_owned() + &rows.concat());
    let sorted = desk.json(&format!("certify sorted.csv {DECLARED}"));
    assert!(sorted["tested"] == false && sorted["assumes"].to_string().contains("not tested"));
    assert!(near(&sorted["values"]["home"], 1.5, 1e-9));
}

#[test]
fn costs_turn_the_choice_and_the_key() {
    let answer = with_shop().json(&format!("certify log.csv {DECLARED} --costs"));
    assert!(start_holds(&answer, -0.5, 0.3) && answer["policy"]["shop"] == "leave");
    assert!(number(&answer["policy_upper"]) >= -0.5 && answer.get("policy_lower").is_none());
}

#[test]
fn policies_tables_and_starts_come_from_files() {
    let desk = with_shop();
    let policy = "state,action,probability\nhome,go,1\nshop,buy,0.5\nshop,leave,0.5\nmoon,go,1\n";
    desk.write("p.csv", policy)
        .write("s.csv", "state\nshop\n")
        .write("q.csv", "state,action,value\nhome,go,1.5\nhome,quit,3.25\nshop,buy,3\nshop,leave,-1\nout,go,9\nmoon,go,9\n");
    let run = |options| desk.json(&format!("certify log.csv {DECLARED} {options}"));
    for option in ["--policy p.csv", "--fixed-policy p.csv"] {
        let answer = run(option);
        assert!(start_holds(&answer, 0.5, 0.3) && number(&answer["policy_loss"]) >= 1.0);
        assert!(answer["unknown"] == json!(["moon"]) && near(&answer["upper"]["moon"], 8.0, 1e-12));
    }
    assert!(start_holds(&run("--start-states s.csv"), 3.0, 0.5));
    // Five episodes in six go on, to a mean of 11/5.
    assert!(start_holds(
        &run("--fixed-policy logged"),
        (5.5 + 0.25) / 6.0,
        0.3
    ));

    let audit = run("--q q.csv");
    let error = &audit["q_error"];
    assert!(holds(&error["at_least"], &error["at_most"], 3.0, 0.5));
    assert!(error["states_left_out"] == 2 && error["worst"]["action"] == "quit");
    assert!(start_holds(&audit, 1.5, 0.3) && audit["policy"]["home"] == "quit");
    assert!(number(&audit["policy_loss"]) >= 1.25 && number(&audit["policy_lower"]) <= 0.25);
}

#[test]
fn what_contradicts_a_declaration_is_named() {
    let desk = with_shop();
    desk.write("a.csv", "state,action\nhome,go\nhome,quit\nshop,buy\n")
        .write("r.csv", "state,action,low,high\nshop,buy,1,4\n")
        .write("p.csv", "state,action\nhome,Go\nshop,buy\n")
        .write("q.csv", "state,action,value\n0,0,1\n");
    let cases: [(&str, &[&str]); 7] = [
        ("--discount 0.5", &["from -1 to 4", "give --reward-range"]),
        ("--reward-range -1,4", &["--discount is needed"]),
        ("--discount 1 --reward-range -1,4", &["give --return-range"]),
        (
            "--discount 0.5 --reward-range 4,-1",
            &["--reward-range must be"],
        ),
        (
            "--discount 0.5 --reward-range nan,4",
            &["--reward-range must be"],
        ),
        (
            "--discount 0.5 --reward-range 0,4",
            &["log.csv, line 7", "`leave` paid -1"],
        ),
        (
            "--discount 0.5 --reward-range -1,4 --return-range -1,2",
            &["give --return-range"],
        ),
    ];
    for (options, parts) in cases {
        desk.refuses(&format!("certify log.csv {options}"), parts);
    }
    let cases: [(&str, &[&str]); 7] = [
        (
            "--never-ends",
            &["line 3", "state `shop`, action `buy` ended"],
        ),
        ("--actions a.csv", &["line 7", "`leave` is not among"]),
        ("--pair-ranges r.csv", &["line 5", "paid 0", "from 1 to 4"]),
        ("--actions 1", &["state `home` has shown 2"]),
        ("--states 1", &["give --states"]),
        ("--actions 2 --policy p.csv", &["p.csv", "`Go`"]),
        ("--q q.csv", &["q.csv names no pair"]),
    ];
    for (options, parts) in cases {
        desk.refuses(&format!("certify log.csv {DECLARED} {options}"), parts);
    }
}

#[test]
fn an_unseen_state_is_unknown_until_it_is_said_to_end() {
    let desk = Desk::new();
    desk.write(
        "log.csv",
        "s,a,r,sp\n".to_owned() + &"a,x,1,b\n".repeat(500),
    )
    .write("ends.csv", "state\nb\n")
    .write("more.csv", "s,a,r,sp\nb,x,1,a\n");
    let words = "certify log.csv --discount 0.999 --reward-range 0,1";
    let ran = desk.run(words);
    assert!(
        ran.out.contains("unknown") && ran.out.contains("VACUOUS") && ran.err.contains("--ends")
    );
    let open = desk.json(words);
    assert!(open["vacuous"] == true && open["advice"][0].as_str().unwrap().contains("never tried"));
    for ends in ["ends.csv", "unseen"] {
        let closed = desk.json(&format!("{words} --ends {ends} --out o"));
        assert!(start_holds(&closed, 1.0, 200.0) && closed["values"] == json!({"a": 1.0}));
    }
    desk.refuses(
        &format!("certify o/counts.json more.csv {DECLARED}"),
        &["`b` for an end"],
    );
}

#[test]
fn a_log_without_actions_shows_only_its_own_behaviour() {
    let desk = with_shop();
    let log = "state,reward,next_state,terminated\n".to_owned() + &"a,1,z,1\na,0,z,1\n".repeat(500);
    desk.write("chain.csv", log)
        .write("p.csv", "state,action\na,0\n");
    let words = format!("certify chain.csv {DECLARED}");
    let answer = desk.json(&words);
    assert!(start_holds(&answer, 0.5, 0.5) && answer["policy_loss"].is_null());
    assert_eq!(answer, desk.json(&format!("{words} --fixed-policy logged")));
    desk.refuses(
        &format!("{words} --fixed-policy p.csv"),
        &["no column of actions"],
    );
    desk.refuses(
        &format!("{words} log.csv"),
        &["only one has a column of actions"],
    );
}

#[test]
fn a_drift_withdraws_every_bound() {
    let desk = with_shop();
    let stretch = |usual, rare| {
        (format!("a,x,{usual},z,1\n").repeat(9) + &format!("a,x,{rare},z,1\n")).repeat(100)
    };
    let drift = HEADER.to_owned() + &stretch(4, 0) + &stretch(0, 4);
    desk.write("drift.csv", drift);
    desk.json(&format!("certify log.csv {DECLARED} --out o"));
    for inputs in [
        "drift.csv --out o --force",
        "o/counts.json",
        "log.csv drift.csv --out m",
    ] {
        let words = format!("certify {inputs} {DECLARED}");
        desk.exits(1, &words, &["withdrawn", "state `a`, action `x`"]);
        assert!(!desk.run(&words).out.contains('['));
        let answer: Value =
            serde_json::from_str(&desk.run(&format!("{words} --json")).out).unwrap();
        assert!(answer["violation"]["state"] == "a" && answer["certified"] == false);
        for key in [
            "values",
            "lower",
            "upper",
            "start",
            "policy",
            "policy_lower",
            "policy_loss",
        ] {
            assert!(answer.get(key).is_none(), "{key}");
        }
    }
    assert_eq!(desk.read("o/certificate.csv").lines().count(), 1);
    assert!(!desk.read("o/report.html").contains("<svg"));
    // Merged, the counts would have lost the order that refutes them.
    assert!(!desk.0.path().join("m/counts.json").exists());
}

#[test]
fn an_error_to_aim_for_is_forecast() {
    let desk = with_shop();
    let words = format!("{DECLARED} --fixed-policy logged --json --epsilon");
    let ran = desk.run(&format!("certify log.csv {words} 0.02"));
    let answer: Value = serde_json::from_str(&ran.out).unwrap();
    assert!(ran.code == 1 && answer["needs"]["reached"] == false);
    let rounds = number(&answer["needs"]["samples_for_start"]) / 11.0;
    for (factor, code) in [(0.5, 1), (2.0, 0)] {
        desk.write("more.csv", shop((factor * rounds) as usize));
        desk.exits(code, &format!("certify more.csv {words} 0.02"), &[]);
    }
    desk.exits(0, &format!("certify log.csv {words} 30%"), &[]);
}

#[test]
fn saved_counts_come_back_and_merge_but_never_twice() {
    let desk = with_shop();
    let run = |inputs: &str| desk.json(&format!("certify {inputs} {DECLARED}"));
    let first = run("log.csv --out a");
    assert!(agree(&first, &run("a/counts.json")));
    for file in ["log.csv", "a/counts.json"] {
        let mut piped = desk.command(&format!("certify - {DECLARED} --json"));
        let piped = piped.stdin(fs::File::open(desk.0.path().join(file)).unwrap());
        let out = piped.output().unwrap().stdout;
        assert!(agree(&first, &serde_json::from_slice(&out).unwrap()));
    }
    assert!(start_holds(
        &run("log.csv --policy a/certificate.csv"),
        1.5,
        0.4
    ));
    assert!(near(
        &run("log.csv --q a/certificate.csv")["q_error"]["at_least"],
        0.0,
        0.0
    ));

    // Other names come first here, so the two number their states differently.
    let other = HEADER.to_owned() + &"shop,buy,1,out,1\n".repeat(4000);
    desk.write("other.csv", other)
        .write("copy.csv", shop(1000).replace(',', ";"))
        .write("grown.csv", shop(1200));
    run("other.csv --out b");
    for inputs in [
        "b/counts.json a/counts.json",
        "other.csv a/counts.json --out c",
        "c/counts.json",
    ] {
        let merged = run(inputs);
        assert!(merged["samples"] == 15_000 && near(&merged["values"]["shop"], 2.0, 1e-9));
        assert_eq!(merged["in_time_order"], false);
    }
    for inputs in [
        "log.csv ./log.csv",
        "log.csv copy.csv",
        "a/counts.json a/counts.json",
        "a/counts.json log.csv",
        "a/counts.json grown.csv",
        "c/counts.json b/counts.json",
    ] {
        desk.refuses(&format!("certify {inputs} {DECLARED}"), &["only once"]);
    }
    desk.refuses(
        &format!("certify a/counts.json {DECLARED} --costs"),
        &["not costs"],
    );
}

#[test]
fn a_folder_loses_nothing() {
    let desk = with_shop();
    desk.write("other.csv", shop(10).replace("home", "<b>=home"));
    let words = |rest: &str| format!("certify {DECLARED} --out o {rest}");
    desk.json(&words("log.csv"));
    desk.json(&words("log.csv --fixed-policy logged"));
    let counts = desk.read("o/counts.json");
    desk.refuses(&words("other.csv"), &["other steps", "--force"]);
    desk.refuses(&words("o/counts.json other.csv --force"), &["is an input"]);
    let edited = desk.read("o/certificate.csv") + "my note\n";
    desk.write("o/certificate.csv", &edited);
    desk.refuses(&words("log.csv"), &["edited", "--force"]);
    assert!(desk.read("o/counts.json") == counts && desk.read("o/certificate.csv") == edited);

    desk.json(&words("other.csv --force"));
    let report = desk.read("o/report.html");
    assert!(report.matches("<svg").count() == 6 && report.contains("&lt;b&gt;=home"));
    assert!(!report.contains("<b>"));
}

/// Version 0.1 hashed a file byte by byte.
#[test]
fn a_folder_of_version_0_1_is_still_its_own() {
    let desk = Desk::new();
    let words = format!("certify log.csv {DECLARED} --out o");
    desk.write("log.csv", shop(20)).json(&words);
    for name in ["o/certificate.csv", "o/report.html"] {
        desk.write(name, "");
    }
    desk.write("o/counts.json", include_str!("../format-1/counts.json"))
        .refuses(&words, &["edited"]);
    desk.write("o/.sa-certify", "d29844d6818bb176\n")
        .json(&words);
}

#[test]
fn a_policy_that_is_silent_or_takes_an_untried_action_is_told_so() {
    let desk = with_shop();
    for (rows, advice) in [
        ("home,go", "it has none in 1 that"),
        ("home,go\nshop,haggle", "never tried"),
    ] {
        desk.write("policy.csv", format!("state,action\n{rows}\n"));
        let answer = desk.json(&format!(
            "certify log.csv {DECLARED} --fixed-policy policy.csv"
        ));
        let first = answer["advice"][0].as_str().unwrap();
        assert!(first.contains(advice), "{first}");
    }
}

/// The fixture holds the counts of `shop(20)`.
#[test]
fn counts_of_format_1_keep_opening() {
    let desk = Desk::new();
    let saved = include_str!("../format-1/counts.json");
    desk.write("counts.json", saved)
        .write("log.csv", shop(20))
        .write(
            "later.json",
            saved.replacen("\"sa_counts\":1", "\"sa_counts\":99", 1),
        )
        .write("cut.json", &saved[..saved.len() / 2])
        .write("unnamed.json", saved.replacen("\"home\",", "", 1));
    let answer = desk.json(&format!("certify counts.json {DECLARED}"));
    assert!(near(&answer["values"]["home"], 1.5, 1e-9) && answer["samples"] == 220);
    assert!(agree(
        &answer,
        &desk.json(&format!("certify log.csv {DECLARED}"))
    ));
    for (inputs, part) in [
        ("counts.json log.csv", "only once"),
        ("later.json", "format 99"),
        ("cut.json", "not readable"),
        ("unnamed.json", "a name is missing"),
    ] {
        desk.refuses(&format!("certify {inputs} {DECLARED}"), &[part]);
    }
}
