//! Counts that are kept between answers: by a monitor, or in a folder.

use sa_answers::{
    AnswerError, CertifyAnswer, CertifyRequest, CertifySettings, NamedCounts, Watch,
    certify::{About, CertifyFolder, Steps},
    sa_formats::Input,
};
use sa_mdp::{Origin, Step};
use serde_json::json;

fn settings() -> CertifySettings {
    let keys = json!({"discount": 0.5, "reward-range": "0,1", "actions": 2, "states": 1});
    CertifySettings::from_keys(&keys).unwrap()
}

fn text(content: &str) -> Input<'_> {
    Input::Bytes {
        name: "table",
        bytes: content.as_bytes(),
    }
}

/// Episodes of one step with each action in turn, which pays 1 if it is `go`.
fn live(actions: &[&str], episodes: usize, marks: &[&str]) -> NamedCounts {
    let mut live = NamedCounts::new(false);
    marks.iter().for_each(|mark| live.identify(mark));
    for action in actions.repeat(episodes) {
        let step = Step {
            state: live.names.states.intern("here"),
            action: live.names.actions.intern(action),
            reward: f64::from(u8::from(action == "go")),
            next: None,
            origin: Origin::Start,
        };
        live.counts.add(step).unwrap();
    }
    live
}

fn together(parts: &[&NamedCounts]) -> Result<CertifyAnswer, AnswerError> {
    let settings = settings();
    let mut request = CertifyRequest::new(&settings)?;
    request
        .steps
        .extend(parts.iter().map(|part| Steps::Counts(part)));
    request.answer(&Watch::default())
}

#[test]
fn runs_are_told_apart_by_their_marks_also_once_saved_and_merged() {
    let saved =
        |counts: &NamedCounts| NamedCounts::from_bytes("saved", &counts.to_bytes()).unwrap();
    let (one, other) = (
        live(&["go"], 200, &["a", "seed 1"]),
        live(&["go"], 200, &["b"]),
    );
    let both = together(&[&one, &other]).unwrap().counted;
    assert_eq!(both.counts.steps(), 400);

    let same_seed = live(&["go"], 300, &["seed 1", "c"]);
    let alone = together(&[&one]).unwrap().counted;
    for earlier in [saved(&one), saved(&alone), saved(&both), one] {
        let refusal = together(&[&earlier, &same_seed]).unwrap_err();
        assert!(refusal.to_string().contains("only once"));
    }
    let unmarked = live(&["go"], 200, &[]);
    assert!(together(&[&unmarked, &unmarked]).is_err());
}

#[test]
fn masks_lapse_once_a_masked_action_is_taken() {
    let settings = settings();
    for (taken, best) in [(&["wait"][..], 0.0), (&["wait", "go"], 1.0)] {
        let counts = live(taken, 2_000, &[]);
        let mut request = CertifyRequest::new(&settings).unwrap();
        request.steps.push(Steps::Counts(&counts));
        request.masks = Some(text("state,action\nhere,wait\n"));
        let answer = request.answer(&Watch::default()).unwrap();
        let start = answer.certificate().unwrap().proved.start;
        assert!(start.contains(best) && start.width() < 0.1);
        assert_eq!(answer.declared.masks_lapsed, best == 1.0);
    }
}

#[test]
fn the_order_of_a_table_breaks_its_ties_and_changes_no_numbering() {
    let (settings, counts) = (settings(), live(&["wait", "go"], 500, &[]));
    for [first, second] in [["go", "wait"], ["wait", "go"]] {
        let table = format!("state,action,value\nhere,{first},1\nhere,{second},1\n");
        let mut request = CertifyRequest::new(&settings).unwrap();
        request.steps.push(Steps::Counts(&counts));
        request.about = About::Table(text(&table));
        let answer = request.answer(&Watch::default()).unwrap();
        assert_eq!(answer.counted.names.actions.names(), ["wait", "go"]);
        assert_eq!(
            serde_json::to_value(answer).unwrap()["policy"]["here"],
            first
        );
    }
}

/// The log has no next states, so the row that was last and cut off comes to have one.
#[test]
fn a_log_that_has_grown_replaces_its_counts_and_another_does_not() {
    let (place, settings) = (tempfile::tempdir().unwrap(), settings());
    let save = |rows: usize, period: usize| {
        let row = |step| format!("{step},0,{},{}\n", step % 2, u8::from(step % period == 0));
        let log = "step,state,action,reward\n".to_owned() + &(0..rows).map(row).collect::<String>();
        let mut request = CertifyRequest::new(&settings)?;
        request.steps.push(Steps::Input(text(&log)));
        let folder = CertifyFolder::check(place.path(), false, &[])?;
        folder.prepare(&mut request);
        let answer = request.answer(&Watch::default())?;
        folder.save(&answer).map(|_| answer.counted.counts.steps())
    };
    assert_eq!(
        [20, 150, 150].map(|rows| save(rows, 3).unwrap()),
        [19, 149, 149]
    );
    for (rows, period) in [(140, 3), (200, 5)] {
        assert!(matches!(
            save(rows, period),
            Err(AnswerError::Save(
                sa_answers::sa_report::SaveError::Occupied { .. }
            ))
        ));
    }
}
