//! The real logs in `../shared/logs`, against the figures that come with them.

#[path = "../../sa-mdp/tests/mdp_support/mod.rs"]
mod mdp_support;

use std::{collections::HashMap, convert::Infallible, io::Read, path::PathBuf};

use mdp_support::{assert_close, assert_refused, values};
use sa_formats::{
    Input, Reader,
    log::{Ends, LogError, LogOptions, LogSummary, Origin, Step, TimeLimit, Vocabulary},
};
use sa_mdp::{Mdp, Transition};

fn path(name: &str) -> PathBuf {
    [
        env!("CARGO_MANIFEST_DIR"),
        "../../../shared/logs",
        &format!("{name}.csv.gz"),
    ]
    .iter()
    .collect()
}

fn read(
    name: &str,
    time_limit: TimeLimit,
    ends: Ends,
) -> Result<(Vec<Step>, LogSummary, Vocabulary), LogError<Infallible>> {
    let mut steps = vec![];
    let mut vocabulary = Vocabulary::default();
    let options = LogOptions {
        time_limit,
        ends,
        ..LogOptions::default()
    };
    let summary = Reader::default().logs(
        &[Input::Path(&path(name))],
        &options,
        &mut vocabulary,
        &mut steps,
    )?;
    Ok((steps, summary, vocabulary))
}

/// The value of a state in the counted model, at 0.99.
fn counted_value(name: &str, time_limit: TimeLimit, state: &str) -> f64 {
    let (steps, summary, vocabulary) = read(name, time_limit, Ends::Flagged).unwrap();
    assert!(summary.in_time_order);
    let mut visits: HashMap<_, f64> = HashMap::new();
    for step in &steps {
        *visits.entry((step.state, step.action)).or_default() += 1.0;
    }
    let mdp = Mdp::from_transitions(steps.iter().map(|step| Transition {
        state: step.state as usize,
        action: step.action as usize,
        next: step.next.map(|next| next as usize),
        probability: 1.0 / visits[&(step.state, step.action)],
        reward: step.reward,
    }));
    values(&mdp.unwrap(), 0.99)[vocabulary.states.find(state).unwrap() as usize]
}

#[test]
fn hidden_time_limits() {
    for (name, limit, state, right, misread, tolerance) in [
        (
            "frozenlake8x8_random_dataset",
            100,
            "0",
            0.299687,
            0.282028,
            1e-6,
        ),
        ("taxi_q_medium_dataset", 200, "62", -100.0, -66.83, 5e-3),
    ] {
        assert_refused(
            read(name, TimeLimit::Unknown, Ends::Flagged),
            &[&format!("give `time-limit` {limit}")],
        );
        let found = [TimeLimit::Steps(limit), TimeLimit::None]
            .map(|limit| counted_value(name, limit, state));
        assert_close(&found, &[right, misread], tolerance);
    }
    assert_eq!(
        read(
            "frozenlake8x8_random_dataset",
            TimeLimit::Steps(100),
            Ends::Flagged
        )
        .unwrap()
        .1
        .steps,
        47_310
    );
}

fn unpacked(name: &str) -> String {
    let mut text = String::new();
    flate2::read::GzDecoder::new(std::fs::File::open(path(name)).unwrap())
        .read_to_string(&mut text)
        .unwrap();
    text
}

#[test]
fn both_flags_need_no_option() {
    let (steps, summary, _) =
        read("taxi_q_expert_dataset2", TimeLimit::Unknown, Ends::Flagged).unwrap();
    let text = unpacked("taxi_q_expert_dataset2");
    let terminated = text
        .lines()
        .skip(1)
        .map(|line| line.split(',').nth(4) == Some("True"));
    assert!(steps.iter().map(|step| step.next.is_none()).eq(terminated));
    assert!(summary.in_time_order && summary.notes.is_empty());
}

#[test]
fn a_game_ends_in_unseen_states_only_if_it_is_said_to() {
    let (steps, summary, _) = read("tictactoe_head", TimeLimit::Unknown, Ends::Flagged).unwrap();
    assert!(steps.len() == 69_998 && steps.iter().all(|step| step.next.is_some()));
    assert!(
        summary
            .notes
            .iter()
            .any(|note| note.contains("give `ends`"))
    );

    let (steps, summary, vocabulary) =
        read("tictactoe_head", TimeLimit::Unknown, Ends::Unseen).unwrap();
    assert!(
        steps.len() == 69_998 && summary.unseen_states.is_empty(),
        "{:?}",
        summary.notes
    );
    assert!(summary.in_time_order, "{:?}", summary.notes);
    let empty_board = vocabulary.states.find(".........");
    assert!(
        steps
            .iter()
            .all(|step| (step.origin == Origin::Start) == (Some(step.state) == empty_board))
    );
}

#[test]
fn a_bus_goes_on_to_its_own_next_row() {
    assert_refused(
        read("bus_group4", TimeLimit::Unknown, Ends::Flagged),
        &["`reward` is missing"],
    );
    let text = unpacked("bus_group4")
        .replace("\r", "")
        .replace('\n', ",1\n")
        .replacen(",1\n", ",cost\n", 1);
    let rows: Vec<Vec<_>> = text
        .lines()
        .skip(1)
        .map(|line| line.split(',').collect())
        .collect();
    let expected: Vec<_> = rows
        .windows(2)
        .filter(|two| two[0][0] == two[1][0])
        .map(|two| (two[0][2], two[1][2]))
        .collect();
    for columns in [vec![], vec!["episode=Bus_ID".parse().unwrap()]] {
        let mut steps = vec![];
        let mut names = Vocabulary::default();
        let input = Input::Bytes {
            name: "bus",
            bytes: text.as_bytes(),
        };
        let reader = Reader {
            columns,
            ..Reader::default()
        };
        let summary = reader
            .logs(&[input], &LogOptions::default(), &mut names, &mut steps)
            .unwrap();
        let found: Vec<_> = steps
            .iter()
            .map(|s| {
                (
                    names.states.name(s.state),
                    names.states.name(s.next.unwrap()),
                )
            })
            .collect();
        assert!(found == expected && summary.in_time_order);
        assert_eq!(names.actions.len(), 2);
    }
}
