//! SARSA.

use sa_core::{Generator, Iterate, SamplingError, UpdateRule};

use super::{
    Exploration,
    on_policy::{OnPolicy, Position},
};
use crate::{Mdp, OperatorError};

/// SARSA along one trajectory: `Q(s, a)` moves towards `r + γQ(s', a')`, where `a'` is the action that is taken
/// next. That action is chosen before the update.
///
/// With a fixed `ε` it converges not to `Q*`, but to the fixed point of the ε-greedy mean: the Q-values of the
/// best ε-greedy policy. Without one it converges to the Q-values of the behaviour.
///
/// ```
/// use sa_operators::{Exploration, Sarsa, Stateful, problems, sa_core::{Replicates, Stepsize}};
///
/// let mdp = problems::by_name("garnet:5,2,3", None)?.mdp;
/// let exploration = Exploration { epsilon: Some(0.3), visit_power: Some(0.8), ..Default::default() };
/// let sarsa = Stateful(Sarsa::new(mdp, 0.5, &exploration)?);
/// let summary = Replicates::new(Stepsize::constant(1.0)?, 100_000, 4).run(&sarsa)?;
/// assert!(summary.errors().last().unwrap().largest() < 0.1);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
pub struct Sarsa(OnPolicy);

impl Sarsa {
    /// At discount 1 the pairs are those of [`Mdp::episodic`].
    ///
    /// # Errors
    ///
    /// If a number is out of range, the trajectory may visit a pair only finitely often, or at discount 1 it
    /// need not end.
    pub fn new(mdp: Mdp, discount: f64, exploration: &Exploration) -> Result<Self, OperatorError> {
        OnPolicy::new(mdp, discount, exploration).map(Self)
    }
}

impl UpdateRule for Sarsa {
    type State = Position;

    fn name(&self) -> &str {
        "SARSA"
    }

    fn fixed_point(&self) -> &[f64] {
        &self.0.target.point
    }

    fn fixed_point_error(&self) -> f64 {
        self.0.target.error
    }

    fn sampling_error(&self) -> SamplingError {
        self.0.actor.sampling_error(&self.0.model)
    }

    fn samples(&self, steps: u64) -> u64 {
        steps
    }

    fn start(&self, q: &[f64], rng: &mut Generator) -> Position {
        self.0.start(q, rng)
    }

    #[inline(always)]
    fn step(&self, at: &mut Position, q: &mut Iterate, _: u64, stepsize: f64, rng: &mut Generator) {
        let Self(run) = self;
        let (next, reward) = run.model.draw(at.pair, rng);
        if next == run.model.mdp().end() {
            run.update(at, q, stepsize, reward);
            at.pair = run.first_pair(q, rng);
        } else {
            let pair = run.actor.choose(&run.model, next, q, rng);
            let sample = reward + run.discount * q[pair];
            run.update(at, q, stepsize, sample);
            at.pair = pair;
        }
    }
}
