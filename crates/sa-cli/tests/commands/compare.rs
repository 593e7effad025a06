//! `sa compare`, and what `sa certify` makes of whole episodes. Each interval is seeded, and wrong with a probability
//! of at most 0.05.

use sa_answers::sa_core::{rand::Rng, stream};
use serde_json::Value;

use crate::common::{Desk, near};

const DECLARED: &str = "--discount 1 --reward-range 0,1 --return-range 0,3";
const SIDES: u32 = 40;

/// Episodes of three steps, whose state is the step and one of many sides. `bold` pays 1 with probability 0.7, and
/// `meek` with 0.4. The behaviour is bold with some probability, and so earns three times `0.4 + 0.3·boldness`.
fn rows(episodes: u32, boldness: f64, seed: u64) -> Vec<[String; 7]> {
    let mut generator = stream(seed, 0, 0);
    let mut rows = Vec::new();
    for episode in 0..episodes {
        let mut state = generator.random_range(0..SIDES);
        for step in 1..=3 {
            let is_bold = generator.random_bool(boldness);
            let (action, pays, propensity) = match is_bold {
                true => ("bold", 0.7, boldness),
                false => ("meek", 0.4, 1.0 - boldness),
            };
            let next = step * SIDES + generator.random_range(0..SIDES);
            let [reward, ends] = [generator.random_bool(pays), step == 3].map(u32::from);
            let [episode, from, reward, to, ends] =
                [episode, state, reward, next, ends].map(|it| it.to_string());
            rows.push([
                episode,
                from,
                action.into(),
                reward,
                to,
                ends,
                propensity.to_string(),
            ]);
            state = next;
        }
    }
    rows
}

/// The log with only some of its columns.
fn log(rows: &[[String; 7]], columns: &[usize]) -> String {
    let headings = [
        "episode",
        "state",
        "action",
        "reward",
        "next_state",
        "terminated",
        "propensity",
    ]
    .map(String::from);
    let line = |row: &[String; 7]| {
        columns
            .iter()
            .map(|&at| &*row[at])
            .collect::<Vec<_>>()
            .join(",")
            + "\n"
    };
    [&headings].into_iter().chain(rows).map(line).collect()
}

const ALL: &[usize] = &[0, 1, 2, 3, 4, 5, 6];

fn desk() -> Desk {
    let desk = Desk::new();
    desk.write("log.csv", log(&rows(2_000, 0.5, 0), ALL));
    for action in ["bold", "meek"] {
        let rows: String = (0..3 * SIDES)
            .map(|state| format!("{state},{action}\n"))
            .collect();
        desk.write(&format!("{action}.csv"), format!("state,action\n{rows}"));
    }
    desk
}

#[track_caller]
fn assert_holds(interval: &Value, truth: f64, width: f64) {
    let [low, high] = ["lower", "upper"].map(|end| interval[end].as_f64().unwrap());
    assert!(
        low <= truth && truth <= high && high - low <= width,
        "{interval} for {truth}"
    );
}

#[test]
fn a_policy_is_compared_with_another_and_with_the_behaviour() {
    let desk = desk();
    let better = desk.json(&format!(
        "compare log.csv --fixed-policy bold.csv --baseline meek.csv {DECLARED}"
    ));
    assert_eq!(better["verdict"], "better");
    assert_holds(&better["difference"], 0.9, 0.8);
    assert_holds(&better["start"], 2.1, 0.4);
    assert_holds(&better["baseline"], 1.2, 0.4);

    let words = format!("compare log.csv --fixed-policy meek.csv --baseline logged {DECLARED}");
    assert_eq!(desk.json(&words)["verdict"], "worse");
    assert_eq!(desk.json(&format!("{words} --costs"))["verdict"], "better");
    let text = desk.run(&format!("{words} --out saved")).out;
    assert!(
        text.starts_with("Is meek.csv better than the logged behaviour, judged by log.csv?\nWORSE"),
        "{text}"
    );
    assert!(desk.read("saved/report.html").contains("<svg"));
    desk.write("saved/comparison.csv", "edited")
        .refuses(&format!("{words} --out saved"), &["--force"]);

    let found = desk.json(&format!("compare log.csv --baseline meek.csv {DECLARED}"));
    assert!(
        found["verdict"] == "better" && found["policy"].as_object().unwrap().len() == 120,
        "{found}"
    );
}

#[test]
fn an_undecided_comparison_exits_0_and_says_what_would_decide() {
    let desk = desk();
    desk.write("short.csv", log(&rows(300, 0.5, 1), &[0, 3, 5]));
    desk.write("other.csv", log(&rows(300, 0.8, 2), &[0, 3, 5]));
    let answer = desk.json(&format!(
        "compare other.csv --baseline-log short.csv --time-limit none {DECLARED}"
    ));
    assert_holds(&answer["difference"], 0.27, 1.0);
    assert!(
        answer["verdict"] == "undecided" && answer["needs"]["unit"] == "episodes",
        "{answer}"
    );
    let more = answer["needs"]["more"].as_f64().unwrap();
    assert!((100.0..10_000.0).contains(&more), "{more}");

    desk.write("other.csv", log(&rows(3_000, 0.8, 2), ALL));
    assert_eq!(
        desk.json(&format!(
            "compare other.csv --baseline-log log.csv {DECLARED}"
        ))["verdict"],
        "better"
    );
}

#[test]
fn a_comparison_needs_two_different_things() {
    let desk = desk();
    for (words, part) in [
        ("--fixed-policy bold.csv", "--baseline"),
        ("--fixed-policy logged --baseline logged", "both"),
        (
            "--fixed-policy bold.csv --baseline-log log.csv",
            "own behaviour",
        ),
        ("--baseline meek.csv --baseline-log log.csv", "no use"),
        ("--baseline meek.csv --epsilon 1", "no use"),
        ("--baseline missing.csv", "missing.csv"),
    ] {
        desk.refuses(&format!("compare log.csv {words} {DECLARED}"), &[part]);
    }
}

#[test]
fn the_behaviour_needs_no_states_and_no_steps() {
    let (desk, rows) = (desk(), rows(2_000, 0.5, 0));
    let whole = desk.json(&format!(
        "certify log.csv --fixed-policy logged {DECLARED} --out saved"
    ));
    assert_holds(&whole["start"], 1.65, 0.15);
    assert_eq!(whole["methods"]["lower"], "episodes");
    let saved = desk.json(&format!(
        "certify saved/counts.json --fixed-policy logged {DECLARED}"
    ));
    assert_eq!(saved["start"], whole["start"]);

    let total = |episode: &[[String; 7]]| episode.iter().filter(|row| row[3] == "1").count();
    let mut returns: Vec<_> = rows.chunks(3).map(total).collect();
    let mean = returns.iter().sum::<usize>() as f64 / 2_000.0;
    returns.sort_unstable();
    let returns: String = returns.iter().map(|total| format!("{total}\n")).collect();
    desk.write("returns.csv", format!("Return\n{returns}"));
    let numbered = (0..)
        .zip(returns.lines())
        .map(|(episode, total)| format!("{episode};{total}\n"));
    desk.write(
        "semicolons.csv",
        format!("episode;return\n{}", numbered.collect::<String>()),
    );
    desk.write("rewards.csv", log(&rows, &[0, 3, 5]));
    for words in [
        "returns.csv",
        "semicolons.csv",
        "rewards.csv --discount 1 --time-limit none --out bare",
        "bare/counts.json --discount 1",
    ] {
        let answer = desk.json(&format!(
            "certify {words} --fixed-policy logged --return-range 0,3"
        ));
        assert_holds(&answer["start"], 1.65, 0.15);
        assert!(
            near(&answer["start"]["estimate"], mean, 1e-9) && answer["episodes"] == 2_000,
            "{answer}"
        );
        assert_eq!(answer["values"].as_object().unwrap().len(), 0);
    }
    desk.refuses(
        "certify returns.csv --fixed-policy logged --return-range 0,2",
        &["return", "3"],
    );
    desk.refuses(
        "certify rewards.csv --fixed-policy logged --return-range 0,3 --time-limit none",
        &["--discount"],
    );
    desk.refuses(&format!("certify rewards.csv {DECLARED}"), &["state"]);
}

#[test]
fn propensities_are_used_only_if_declared_and_need_no_markov_state() {
    let (desk, mut rows) = (desk(), rows(2_000, 0.5, 0));
    // The state hides the step.
    for row in &mut rows {
        (row[1], row[4]) = ("here".into(), "here".into());
    }
    desk.write("hidden.csv", log(&rows, &[0, 1, 2, 3, 4, 5, 6]));
    desk.write(
        "mostly.csv",
        "state,action,probability\nhere,bold,0.6\nhere,meek,0.4\n",
    );
    let words =
        format!("certify hidden.csv --fixed-policy mostly.csv --time-limit none {DECLARED}");
    assert_eq!(desk.run(&words).code, 1);
    let answer = desk.json(&format!("{words} --propensities exact"));
    assert_holds(&answer["start"], 3.0 * 0.58, 0.35);
    assert!(
        answer["methods"]["upper"] == "propensities"
            && answer["notes"][0].as_str().unwrap().contains("withdrawn")
    );

    rows[4][6] = "0".into();
    desk.write("hidden.csv", log(&rows, ALL));
    desk.refuses(
        &format!("{words} --propensities exact"),
        &["line 6", "propensity"],
    );
    desk.refuses(&format!("{words} --propensities estimated"), &["exact"]);
    desk.refuses(
        &format!("certify log.csv {DECLARED} --propensities exact"),
        &["no use"],
    );
}

#[test]
fn logs_in_order_prove_what_one_log_does() {
    let (desk, rows) = (desk(), rows(2_000, 0.5, 0));
    desk.write("monday.csv", log(&rows[..2_400], ALL))
        .write("tuesday.csv", log(&rows[2_400..], ALL));
    for policy in ["bold.csv", "logged"] {
        let start = |logs: &str| {
            desk.json(&format!(
                "certify {logs} --fixed-policy {policy} {DECLARED}"
            ))["start"]
                .clone()
        };
        assert_eq!(start("monday.csv tuesday.csv --in-order"), start("log.csv"));
        assert_ne!(start("monday.csv tuesday.csv"), start("log.csv"));
    }
    desk.json(&format!("certify monday.csv {DECLARED} --out monday"));
    let continued = desk.json(&format!(
        "certify monday/counts.json tuesday.csv --in-order {DECLARED}"
    ));
    assert!(continued["in_time_order"] == true && continued["samples"] == 6_000);
    desk.refuses(
        &format!("certify tuesday.csv monday/counts.json --in-order {DECLARED}"),
        &["first input"],
    );
}

#[test]
fn the_answer_comes_first_and_the_table_is_cut() {
    let desk = desk();
    let words = format!("certify log.csv --fixed-policy bold.csv {DECLARED}");
    let text = desk.run(&words).out;
    assert!(
        text.starts_with("What is bold.csv worth, judged by log.csv?\n"),
        "{text}"
    );
    assert!(
        text.lines().count() < 60 && text.contains("standard error") && text.contains("├"),
        "{text}"
    );
    assert!(desk.run(&format!("{words} --all")).out.lines().count() > 120);
}

#[test]
fn a_return_gains_no_reset_and_loses_no_row() {
    let desk = Desk::new();
    let words = "certify log.csv --fixed-policy logged --reward-range 0,1";
    // Each episode earns 1 in its fifth step, and is followed by a vector environment's reset.
    desk.write(
        "log.csv",
        "reward,truncated\n".to_owned() + &"0,0\n0,0\n0,0\n0,0\n1,1\n0,0\n".repeat(200),
    );
    let within_five = format!("{words} --horizon 5 --return-range 0,1");
    desk.refuses(&within_five, &["--autoreset"]);
    assert_holds(
        &desk.json(&format!("{within_five} --autoreset next-step"))["start"],
        1.0,
        0.1,
    );

    // Each earns 1 in each of its four steps, but every tenth has lost a row.
    let row =
        |(episode, step): (u32, u32)| format!("{episode},{step},s,1,s,{}\n", u32::from(step == 3));
    let rows = (0..4_000)
        .map(|row| (row / 4, row % 4))
        .filter(|&(episode, step)| episode % 10 > 0 || step != 1);
    let rows: String = rows.map(row).collect();
    desk.write(
        "log.csv",
        format!("episode,step,state,reward,next_state,terminated\n{rows}"),
    );
    let answer = desk.json(&format!(
        "{words} --discount 1 --return-range 0,4 --time-limit none --autoreset none"
    ));
    assert_holds(&answer["start"], 4.0, 1.0);
}
