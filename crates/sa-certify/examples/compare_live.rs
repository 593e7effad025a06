//! Compares two ways to play a game of dice, by ask and tell.
//!
//! A turn rolls until the player holds, and scores the sum of its rolls, or nothing if a 1 comes up.

use sa_certify::{
    Answer, AnswerError,
    evaluate::EvaluateRequest,
    sa_experience::Interval,
    sa_theory::{rand::Rng, sa_core::stream},
};

/// The score and the rolls of a turn that holds at `enough`.
fn play(enough: u32, dice: &mut impl Rng) -> (f64, u64) {
    let (mut sum, mut rolls) = (0, 0);
    while sum < enough {
        rolls += 1;
        match dice.random_range(1..=6) {
            1 => return (0.0, rolls),
            roll => sum += roll,
        }
    }
    (sum.into(), rolls)
}

fn main() -> Result<(), AnswerError> {
    let mut request = EvaluateRequest::new(Interval::new(0.0, 25.0));
    request.names.policy = "holding at 20".into();
    request.names.baseline = "holding at 10".into();
    let mut evaluation = request.compare(1)?;
    while let Some(turn) = evaluation.ask(0)? {
        // The two episodes of a pair roll the same dice, so the luck that they share cancels.
        let mut dice = stream(0, turn.number, 0);
        let (score, rolls) = play(if turn.is_baseline { 10 } else { 20 }, &mut dice);
        evaluation.tell(0, score, rolls)?;
    }
    if let Some(answer) = evaluation.comparison() {
        print!("{}", answer.to_text());
    }
    Ok(())
}
