//! Evaluating a policy on a simulator, whose episodes run side by side in batches.

use sa_core::{Generator, stream};
use sa_experience::{Drawn, ExperienceError, Request};
use sa_theory::rand::{Rng, distr::weighted::WeightedIndex, seq::SliceRandom};

use super::{EvaluateAnswer, EvaluateRequest, Evaluation};
use crate::{AnswerError, Naming, Simulator, Watch, learn::Watched};

/// The fewest episodes in a batch, unless a cap forbids it, and the most.
const SMALLEST_BATCH: u64 = 64;
const LARGEST_BATCH: usize = 1 << 14;

/// A simulator with the policy to evaluate on it.
pub trait Player: Simulator + Naming {
    /// An action for each state, at a step counted from 0. A policy that is random draws afresh for each.
    ///
    /// # Errors
    ///
    /// Whatever stops the policy. It ends the run at once.
    fn act(&mut self, step: u64, states: &[u32]) -> Result<Vec<u32>, Self::Error>;
}

impl EvaluateRequest {
    /// Plays episodes from `starts`, which are states with their weights, until the run stops or is cancelled. Once it
    /// is cancelled, even by a callback that then fails, it gives its answer so far.
    ///
    /// # Errors
    ///
    /// If the player fails, its draws are not fresh or break a range, or the weights are no distribution.
    pub fn simulate<P: Player>(
        &self,
        player: &mut P,
        starts: &[(u32, f64)],
        seed: u64,
        watch: &Watch,
    ) -> Result<EvaluateAnswer, P::Error> {
        let weights = WeightedIndex::new(starts.iter().map(|start| start.1));
        let weights = weights.map_err(|_| AnswerError::from(ExperienceError::BadStart))?;
        let mut batch = Batch {
            evaluation: self.evaluate(LARGEST_BATCH)?,
            // A simulator may well use the seed's first stream.
            generator: stream(seed, u64::from(u32::MAX), 0),
            walkers: Vec::new(),
            step: 0,
        };
        let (mut player, mut pace) = (Watched::new(player), batch.evaluation.pace());
        while watch.flow().is_continue() {
            if batch.walkers.is_empty() {
                batch.start(|generator| starts[generator.sample(&weights)].0)?;
            }
            if batch.walkers.is_empty() || !batch.evaluation.may_step(batch.walkers.len() as u64) {
                break;
            }
            match batch.advance(&mut player) {
                Err(error) if watch.flow().is_continue() => return Err(error),
                _ => batch.evaluation.show_progress(&mut pace, watch),
            }
        }
        Ok(batch.evaluation.answer())
    }
}

/// Episodes that started together.
struct Batch {
    evaluation: Evaluation,
    generator: Generator,
    /// The state and the lane of each that still runs.
    walkers: Vec<(u32, usize)>,
    step: u64,
}

impl Batch {
    fn start(&mut self, first_state: impl Fn(&mut Generator) -> u32) -> Result<(), AnswerError> {
        self.step = 0;
        for lane in 0..LARGEST_BATCH.min(self.evaluation.batch(SMALLEST_BATCH) as usize) {
            if self.evaluation.ask(lane)?.is_some() {
                self.walkers.push((first_state(&mut self.generator), lane));
            }
        }
        Ok(())
    }

    fn advance<P: Player>(&mut self, player: &mut Watched<P>) -> Result<(), P::Error> {
        let states: Vec<_> = self.walkers.iter().map(|walker| walker.0).collect();
        let actions = player.inner().act(self.step, &states)?;
        if actions.len() != states.len() {
            return Err(
                AnswerError::inputs("the policy must give one action for each state").into(),
            );
        }
        let moves = self.walkers.drain(..).zip(actions);
        let mut moves: Vec<_> = moves
            .map(|((state, lane), action)| ((state, action), lane))
            .collect();
        moves.sort_unstable();
        let requests = moves.chunk_by(|a, b| a.0 == b.0).map(|same| Request {
            state: same[0].0.0,
            action: same[0].0.1,
            times: same.len() as u64,
        });
        let drawn = player.draw(&requests.collect::<Vec<_>>())?;
        let outcomes = self.dealt(&drawn, moves.len());
        let pairs = outcomes.iter().map(|it| (it.state, it.action));
        if !pairs.eq(moves.iter().map(|it| it.0)) {
            return Err(AnswerError::inputs(
                "the simulator's draws are not those that were asked for",
            )
            .into());
        }
        for ((_, lane), outcome) in moves.into_iter().zip(outcomes) {
            let goes_on = self
                .evaluation
                .step(lane, outcome.reward, outcome.next.is_none())?;
            let next = outcome.next.filter(|_| goes_on);
            self.walkers.extend(next.map(|state| (state, lane)));
        }
        self.step += 1;
        Ok(())
    }

    /// An entry for each draw, by pair. A simulator may group a pair's draws by their outcome, so they are shuffled:
    /// otherwise an episode's number would tell its luck.
    fn dealt(&mut self, drawn: &[Drawn], asked: usize) -> Vec<Drawn> {
        let each = drawn
            .iter()
            .flat_map(|it| std::iter::repeat_n(*it, it.times as usize));
        let mut outcomes: Vec<_> = each.take(asked + 1).collect();
        outcomes.sort_by_key(|it| (it.state, it.action));
        for same in outcomes.chunk_by_mut(|a, b| (a.state, a.action) == (b.state, b.action)) {
            same.shuffle(&mut self.generator);
        }
        outcomes
    }
}
