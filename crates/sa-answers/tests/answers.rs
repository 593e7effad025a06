//! Requests and answers, as another front end would use them.

use std::sync::{Arc, Mutex};

use sa_answers::{
    Answer, AnswerError, BoundRequest, Column, ErrorKind, Goal, InMemory, LearnRequest,
    ModelSource, ModelSpec, OwnedInput, PlanRequest, Progress, Resolved, Settings, SolveRequest,
    Stopped, Watch,
    ndarray::array,
    respell,
    sa_core::Cancel,
    sa_mdp::{Mdp, Model, Transition},
};
use serde_json::{Value, json};

fn resolve(keys: Value) -> Result<Resolved, AnswerError> {
    Settings::from_keys(&keys)?.resolve()
}

/// One state, where action 0 pays 1 and action 1 pays 3.
fn two_actions() -> Model {
    let stay = |action, reward| Transition {
        state: 0,
        action,
        next: Some(0),
        probability: 1.0,
        reward,
    };
    Mdp::from_transitions([stay(0, 1.0), stay(1, 3.0)])
        .unwrap()
        .into()
}

#[test]
fn a_model_and_its_side_inputs_may_be_in_memory() {
    let solve = |inputs| {
        let settings = Settings::from_keys(&json!({ "discount": 0.5 }))?;
        SolveRequest::new(settings.resolve_with(inputs)?)?.answer(&Watch::default())
    };
    let best = solve(two_actions().into()).unwrap();
    assert!((best.by_state.values[0] - 6.0).abs() < 1e-9);
    assert_eq!(
        best.table().columns[2].1,
        Column::OptionalCount(vec![Some(0), Some(1)])
    );

    let linear = two_actions_with(|it| {
        it.policy = Some(vec![0.5, 0.5]);
        it.features = Some(array![[8.0]]);
    });
    assert!((solve(linear).unwrap().weights.unwrap()[0] - 0.5).abs() < 1e-9);

    let misshapen = [
        two_actions_with(|it| {
            it.policy = Some(vec![1.0]);
        }),
        two_actions_with(|it| {
            it.features = Some(array![[1.0], [1.0]]);
        }),
        two_actions_with(|it| {
            it.start_states = Some(vec![]);
        }),
        two_actions_with(|it| {
            it.policy = Some(vec![1.0, 0.0]);
            it.sampling = Some(vec![]);
        }),
    ];
    for inputs in misshapen {
        assert!(solve(inputs).is_err());
    }

    let mut model = ModelSpec::new(ModelSource::File(OwnedInput::Bytes {
        name: "typed".into(),
        bytes: Arc::new(b"state,action,next,probability,reward\na,go,a,1,2\n".into()),
    }));
    model.discount = Some(0.5);
    let typed = SolveRequest { model }.answer(&Watch::default()).unwrap();
    assert!((typed.by_state.values[0] - 4.0).abs() < 1e-9);
}

#[test]
fn the_json_that_threads_write_is_the_serialised_answer() {
    let request = SolveRequest::new(resolve(json!({ "model": "garnet:1500,2,2" })).unwrap());
    let answer = request.unwrap().answer(&Watch::default()).unwrap();
    let mut written = Vec::new();
    answer.write_json(&mut written).unwrap();
    assert_eq!(written, serde_json::to_vec(&answer).unwrap());
}

/// Cancels on hearing a status that starts with this text, or a finite radius.
struct StopAt(&'static str, Cancel, Mutex<Vec<String>>);

impl Progress for StopAt {
    fn status(&self, message: &str) {
        if message.starts_with(self.0) {
            self.1.cancel();
        }
    }

    fn proved(&self, radius: f64, _: u64) {
        if radius.is_finite() {
            self.1.cancel();
        }
    }

    fn note(&self, message: &str) {
        self.2.lock().unwrap().push(message.into());
    }
}

fn stopped_at<T>(status: &'static str, call: impl Fn(Resolved, &Watch) -> T) -> (T, Vec<String>) {
    let progress = StopAt(status, Cancel::default(), Mutex::default());
    let watch = Watch {
        progress: &progress,
        cancel: progress.1.clone(),
    };
    let outcome = call(resolve(json!({ "model": "frozen-lake" })).unwrap(), &watch);
    (outcome, progress.2.into_inner().unwrap())
}

#[test]
fn every_call_reports_progress_and_can_be_cancelled() {
    let errors = [
        stopped_at("solving: round", |it, watch| {
            SolveRequest::new(it).unwrap().answer(watch).err()
        }),
        stopped_at("working out", |it, watch| {
            BoundRequest::new(it, vec![1]).answer(watch).err()
        }),
        stopped_at("planning", |it, watch| {
            PlanRequest::new(it, Goal::Budget(9)).answer(watch).err()
        }),
    ];
    for (error, _) in errors {
        assert_eq!(error.unwrap().kind(), ErrorKind::Cancelled);
    }
    let (learnt, notes) = stopped_at("never", |it, watch| {
        LearnRequest::new(it, 1e-6).unwrap().answer(watch).unwrap()
    });
    assert!(learnt.stopped == Stopped::Interrupted && learnt.radius.0.is_finite());
    assert!(notes[0].starts_with("interrupted"));
}

#[test]
fn errors_have_a_kind_and_name_no_flag() {
    let not_found = ErrorKind::Io(std::io::ErrorKind::NotFound);
    let cases = [
        (
            json!({ "model": "coin", "lambda": 0.5 }),
            ErrorKind::Setting,
        ),
        (
            json!({ "model": "coin", "discount": 2 }),
            ErrorKind::Setting,
        ),
        (json!({ "model": "coin", "bta": 2 }), ErrorKind::Setting),
        (json!({ "model": "absent.csv" }), not_found),
        (json!({ "model": "Cargo.toml" }), ErrorKind::Data),
        (json!({ "model": "baird" }), ErrorKind::NoGuarantee),
    ];
    for (keys, kind) in cases {
        let bound =
            |it: sa_answers::Resolved| BoundRequest::new(it, vec![1]).answer(&Watch::default());
        let error = resolve(keys).and_then(bound).unwrap_err();
        assert!(
            error.kind() == kind && !error.to_string().contains("--"),
            "{error}"
        );
    }
    let error = resolve(json!({ "model": "coin", "initial-error": 1 })).unwrap_err();
    let keyword = |key: &str, _: Option<&str>| format!("{}=", key.replace('-', "_"));
    let message = respell(&error.to_string(), &error.settings(), keyword);
    assert!(message.starts_with("initial_error= has no use"));
}

fn two_actions_with(change: impl FnOnce(&mut InMemory)) -> InMemory {
    let mut inputs = two_actions().into();
    change(&mut inputs);
    inputs
}
