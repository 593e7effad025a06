//! The linear systems of a Markov chain, solved only as closely as is asked.
//!
//! No bound trusts these answers: each use either checks the residual, or bears only on what is tried.

mod sweeps;

use sa_mdp::solve::Chain as Resolvent;

use sweeps::{Sweeps, Unknowns};

/// A chain is solved with at most this discount, so that one that cannot end has finite answers.
/// Every use of those answers checks them against the true discount.
pub(crate) const LARGEST_DISCOUNT: f64 = 1.0 - 1e-12;

/// With fewer states, elimination is quicker than sweeps.
const FEWEST_SWEPT: usize = 128;

/// Adds a state's next states to a list, each with its probability.
type Moves<'a> = dyn Fn(usize, &mut Vec<(u32, f64)>) + Send + Sync + 'a;

/// It tries sweeps, which need little preparation, and turns to elimination for good once they are slow.
pub(crate) struct Chain<'a> {
    states: usize,
    discount: f64,
    moves: Box<Moves<'a>>,
    sweeps: Option<Sweeps>,
    resolvent: Option<Resolvent>,
}

impl<'a> Chain<'a> {
    /// A next state of `states` is the end, and so is an empty list of moves.
    pub fn new(
        states: usize,
        discount: f64,
        moves: impl Fn(usize, &mut Vec<(u32, f64)>) + Send + Sync + 'a,
    ) -> Self {
        Self {
            states,
            discount: discount.min(LARGEST_DISCOUNT),
            moves: Box::new(moves),
            sweeps: None,
            resolvent: None,
        }
    }

    /// The expected discounted total of `rewards` from each state, and then 0 for the end.
    ///
    /// It aims for a residual of `accuracy`. At 0, that is all that the arithmetic can give.
    pub fn values(&mut self, rewards: &[f64], accuracy: f64) -> Vec<f64> {
        self.by_sweeps(Unknowns::Values, rewards, accuracy)
            .unwrap_or_else(|| self.resolvent().values(rewards, accuracy))
    }

    /// The expected discounted visits to each state from the weights `start`, and then 0 for the end.
    pub fn visits(&mut self, start: &[f64], accuracy: f64) -> Vec<f64> {
        self.by_sweeps(Unknowns::Visits, start, accuracy)
            .unwrap_or_else(|| self.resolvent().visits(start, accuracy))
    }

    fn by_sweeps(&mut self, unknowns: Unknowns, given: &[f64], accuracy: f64) -> Option<Vec<f64>> {
        let given = &given[..self.states];
        if given.iter().all(|&entry| entry == 0.0) {
            return Some(vec![0.0; self.states + 1]);
        }
        if self.states < FEWEST_SWEPT || accuracy == 0.0 || self.resolvent.is_some() {
            return None;
        }
        self.sweeps
            .get_or_insert_with(|| Sweeps::new(self.states, self.discount, &self.moves))
            .solve(unknowns, given, accuracy)
    }

    fn resolvent(&mut self) -> &mut Resolvent {
        self.sweeps = None;
        self.resolvent
            .get_or_insert_with(|| Resolvent::new(self.states, self.discount, &self.moves))
    }
}

#[cfg(test)]
mod tests {
    use sa_mdp::{Mdp, problems};

    use super::*;

    /// Each state's last action, with every seventh state an end if there are `ends`.
    fn moves(mdp: &Mdp, ends: bool) -> impl Fn(usize, &mut Vec<(u32, f64)>) + Copy {
        move |state, moves| {
            let pair = mdp.pairs(state).last().filter(|_| !ends || state % 7 != 3);
            let outcomes = pair.into_iter().flat_map(|pair| mdp.outcomes(pair));
            moves.extend(outcomes.map(|it| (it.next as u32, it.probability)));
        }
    }

    #[test]
    fn sweeps_agree_with_elimination() {
        let random = problems::garnet(9_000, 1, 4, 0).unwrap();
        let river = problems::river_swim(9_000).unwrap();
        let given: Vec<_> = (0..9_000)
            .map(|state| f64::from(state % 11) - 4.0)
            .collect();
        for (mdp, discount, ends) in [
            (&random, 0.999, false),
            (&random, 1.0, true),
            (&river, 0.8, false),
        ] {
            let mut chain = Chain::new(9_000, discount, moves(mdp, ends));
            let swept = [Unknowns::Values, Unknowns::Visits]
                .map(|unknowns| chain.by_sweeps(unknowns, &given, 1e-6).unwrap());
            let exact = [chain.values(&given, 0.0), chain.visits(&given, 0.0)];
            for (swept, exact) in swept.concat().iter().zip(exact.concat()) {
                assert!((swept - exact).abs() < 1e-3, "{swept} for {exact}");
            }
        }
    }
}
