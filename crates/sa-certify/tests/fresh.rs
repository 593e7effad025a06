//! A simulator that counts one random number many times is refused.

use sa_certify::{
    AnswerError, LearnAnswer, Naming, Simulator, SimulatorRequest, Watch,
    sa_experience::{Drawn, Request},
    sa_theory::sa_core::{Generator, rand::Rng, stream},
};

#[derive(Clone, Copy, PartialEq)]
enum Fault {
    None,
    ConstantSeed,
    OneNumberForABatch,
}

/// One state and one action, which ends the episode with a reward that is uniform on `[0, 1]`.
struct Uniform(Generator, Fault);

impl Simulator for Uniform {
    type Error = AnswerError;

    fn draw(&mut self, requests: &[Request]) -> Result<Vec<Drawn>, AnswerError> {
        let Self(generator, fault) = self;
        if *fault == Fault::ConstantSeed {
            *generator = stream(0, 0, 0);
        }
        let shared = (*fault == Fault::OneNumberForABatch).then(|| generator.random());
        let draw = |_| Drawn {
            state: 0,
            action: 0,
            reward: shared.unwrap_or_else(|| generator.random()),
            next: None,
            times: 1,
        };
        Ok((0..requests[0].times).map(draw).collect())
    }
}

impl Naming for Uniform {}

fn learn(fault: Fault) -> Result<LearnAnswer, AnswerError> {
    let keys = serde_json::json!({
        "discount": 1, "reward-range": [0, 1], "return-range": [0, 1],
        "states": 1, "actions": 1, "epsilon": 0.02, "delta": 1e-6,
    });
    let mut simulator = Uniform(stream(1, 0, 0), fault);
    SimulatorRequest::from_keys(&keys)?.learn(&mut simulator, &Watch::default())
}

/// The false-alarm rate is δ, which is 1e-6.
#[test]
fn fresh_draws_give_the_mean() {
    let answer = learn(Fault::None).unwrap();
    assert!(answer.certified && (answer.by_state.values[0] - 0.5).abs() <= 0.02);
}

#[test]
fn reused_numbers_are_refused() {
    let message = |fault| learn(fault).unwrap_err().to_string();
    assert!(message(Fault::ConstantSeed).contains("constant seed"));
    assert!(message(Fault::OneNumberForABatch).contains("one reward throughout"));
}
