//! Counts, simulators and environments that the caller keeps, with no file and no model.

use sa_answers::{
    AnswerError, CertifyRequest, CertifySettings, ErrorKind, NamedCounts, Naming, Simulator,
    SimulatorRequest, Stopped, Watch,
    certify::{About, Steps},
    sa_core::Cancel,
    sa_experience::{Drawn, Environment, Moved, Origin, Request, Step},
    sa_formats::{Column, Input},
};
use serde_json::{Value, json};

/// One state. `poor` pays 1 at every fourth pull and `rich` at the other three. Either ends the episode.
#[derive(Default)]
struct Bandit {
    pulls: [u64; 2],
    /// After so many pulls it fails, having set the flag if there is one.
    fails: Option<(u64, Option<Cancel>)>,
    /// After so many pulls of `rich`, that pays nothing.
    dries_up: Option<u64>,
}

impl Bandit {
    fn pull(&mut self, action: u32) -> Result<f64, AnswerError> {
        if let Some((after, cancel)) = &self.fails
            && self.pulls.iter().sum::<u64>() >= *after
        {
            cancel.iter().for_each(Cancel::cancel);
            let message = "the caller's own".into();
            return Err(AnswerError::Inputs { message });
        }
        self.pulls[action as usize] += 1;
        let is_dry = self.dries_up.is_some_and(|after| self.pulls[1] > after);
        let pays = self.pulls[action as usize] % 4 < 1 + 2 * u64::from(action) && !is_dry;
        Ok(f64::from(u8::from(pays)))
    }
}

impl Naming for Bandit {
    fn state(&self, _: u32) -> String {
        "casino".into()
    }

    fn action(&self, _: u32, action: u32) -> String {
        ["poor", "rich"][action as usize].into()
    }
}

impl Simulator for Bandit {
    type Error = AnswerError;

    fn draw(&mut self, requests: &[Request]) -> Result<Vec<Drawn>, AnswerError> {
        let mut drawn = Vec::new();
        for &Request {
            state,
            action,
            times,
        } in requests
        {
            for _ in 0..times {
                let reward = self.pull(action)?;
                drawn.push(Drawn {
                    state,
                    action,
                    reward,
                    next: None,
                    times: 1,
                });
            }
        }
        Ok(drawn)
    }
}

impl Environment for Bandit {
    type Error = AnswerError;

    fn reset(&mut self) -> Result<u32, AnswerError> {
        Ok(0)
    }

    fn step(&mut self, action: u32) -> Result<Moved, AnswerError> {
        Ok(Moved {
            reward: self.pull(action)?,
            next: None,
            truncated: false,
        })
    }
}

fn request(epsilon: f64, highest: f64) -> SimulatorRequest {
    let keys = json!({
        "discount": 1, "reward-range": [0, highest], "return-range": [0, 1],
        "states": 1, "actions": 2, "epsilon": epsilon, "seed": 3, "max-samples": null,
    });
    SimulatorRequest::from_keys(&keys).unwrap()
}

fn as_json(answer: &impl serde::Serialize) -> Value {
    serde_json::to_value(answer).unwrap()
}

#[test]
fn a_simulator_and_an_environment_are_learnt_by_name() {
    let (request, watch) = (request(0.05, 1.0), Watch::default());
    let mut bandit = Bandit::default();
    let learnt = request.learn(&mut bandit, &watch).unwrap();
    assert!(learnt.certified && learnt.samples == bandit.pulls.iter().sum::<u64>());
    assert_eq!(Some(&learnt.samples_per_pair), bandit.pulls.iter().max());
    let poor = as_json(&learnt)["q_values"]["casino"]["poor"].as_f64();
    assert!((poor.unwrap() - 0.25).abs() <= learnt.radius.0 && learnt.radius.0 <= 0.05);

    let mut survey = request.survey().unwrap();
    let mut bandit = Bandit::default();
    while let requests @ [_, ..] = &survey.ask(7)[..] {
        survey.tell(&bandit.draw(requests).unwrap()).unwrap();
    }
    let by_hand = request.answer_of_survey(&survey, &bandit).unwrap();
    assert!(by_hand.certified && by_hand.samples == learnt.samples);

    let explored = request.explore(&mut Bandit::default(), &watch).unwrap();
    assert!(explored.certified && explored.from_start.unwrap().value.contains(0.75));
    assert_eq!(as_json(&explored)["policy"], json!({"casino": "rich"}));
}

#[test]
fn a_failure_comes_through_unless_it_cancelled_the_run() {
    // While a state may never have been seen, no loss is proved to be as small as this.
    let request = request(1e-300, 1.0);
    let mut open = request.clone();
    open.declared.states = Some(2);
    let runs = [
        SimulatorRequest::learn::<Bandit>,
        SimulatorRequest::explore::<Bandit>,
    ];
    for (run, request) in runs.into_iter().zip([request, open]) {
        let watch = Watch::default();
        let failing = |cancel| Bandit {
            fails: Some((250, cancel)),
            ..Bandit::default()
        };
        let error = run(&request, &mut failing(None), &watch).unwrap_err();
        assert_eq!(error.to_string(), "the caller's own");
        let so_far = run(&request, &mut failing(Some(watch.cancel.clone())), &watch).unwrap();
        assert!(so_far.stopped == Stopped::Interrupted && so_far.radius.0 < 0.5);
        // The counted value of `rich` is given, and not the middle of its interval.
        assert!((so_far.by_state.values[0] - 0.75).abs() < 0.02);
        assert!(so_far.intervals.unwrap().0[0].1.contains(0.75));
    }
}

#[test]
fn outcomes_that_contradict_the_assumptions_prove_nothing() {
    let watch = Watch::default();
    for run in [
        SimulatorRequest::learn::<Bandit>,
        SimulatorRequest::explore::<Bandit>,
    ] {
        let error = run(&request(0.05, 0.5), &mut Bandit::default(), &watch).unwrap_err();
        assert!(error.to_string().contains("state `casino`"), "{error}");
    }
    let mut drifting = Bandit {
        dries_up: Some(2000),
        ..Bandit::default()
    };
    let error = request(0.01, 1.0).learn(&mut drifting, &watch).unwrap_err();
    assert!(error.kind() == ErrorKind::NoGuarantee && error.to_string().contains("drifts"));
}

#[test]
fn live_counts_are_certified_again_and_again_with_a_table_in_memory() {
    let keys = json!({"discount": 1, "reward-range": "0,1", "return-range": [0, 1], "actions": 2});
    let settings = CertifySettings::from_keys(&keys).unwrap();
    let states = ["casino", "casino"].map(String::from);
    let actions = ["poor", "rich"].map(String::from);
    let columns = [
        ("state".into(), Column::Text(&states)),
        ("action".into(), Column::Text(&actions)),
        ("value".into(), Column::Floats(&[0.25, 0.5])),
    ];
    let mut live = NamedCounts::new(false);
    let mut bandit = Bandit::default();
    let mut last_width = f64::INFINITY;
    for _ in 0..3 {
        for arm in [1, 0].repeat(1000) {
            let step = Step {
                state: live.names.states.intern("casino"),
                action: live.names.actions.intern(&actions[arm]),
                reward: bandit.pull(arm as u32).unwrap(),
                next: None,
                origin: Origin::Start,
            };
            live.counts.add(step).unwrap();
        }
        let mut request = CertifyRequest::new(&settings).unwrap();
        request.steps.push(Steps::Counts(&live));
        request.about = About::Table(Input::Columns {
            name: "q",
            columns: &columns,
        });
        let answer = request.answer(&Watch::default()).unwrap();
        let proved = &answer.certificate().unwrap().proved;
        let error = proved.table_error.unwrap();
        assert!(0.15 < error.at_least && error.at_least <= 0.25 && 0.25 <= error.at_most);
        assert!(proved.start.contains(0.75) && proved.start.width() < last_width);
        last_width = proved.start.width();

        let bytes = live.to_bytes();
        request.steps.push(Steps::Input(Input::Bytes {
            name: "saved",
            bytes: &bytes,
        }));
        let twice = request.answer(&Watch::default()).unwrap_err();
        assert!(twice.to_string().contains("only once"));
    }
}
