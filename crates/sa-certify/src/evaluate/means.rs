//! The means that an evaluation follows: one policy's, or two policies' and their difference (claim L4).

use std::collections::HashMap;

use sa_experience::{Aim, Goal, Interval, LiveMean};
use sa_theory::FailureProbability;

use super::{EvaluateRequest, Turn};
use crate::present::Estimated;

/// In a comparison, the share of `δ` that each policy's own interval takes. The difference has the rest.
const OWN_SHARE: f64 = 0.02;

#[derive(Clone, Debug)]
pub(super) struct Means {
    returns: Interval,
    /// What the question is about: the policy's return, or the difference.
    pub main: LiveMean,
    /// In a comparison: the policy's return, and the baseline's.
    pub own: Option<[LiveMean; 2]>,
    /// By pair, until both have finished: where its two returns may lie, and whether one has.
    pairs: HashMap<u64, ([Interval; 2], bool)>,
}

impl Means {
    pub fn new(request: &EvaluateRequest, compares: bool) -> Self {
        let (returns, delta) = (request.returns, request.delta);
        let mean = |range, share: f64, aim| {
            // Only a share that underflows is refused, and then `δ` is as good as 0.
            let delta = FailureProbability::new(share * delta.get()).unwrap_or(delta);
            LiveMean::new(range, delta, aim)
        };
        let (main, own) = if compares {
            let own = mean(returns, OWN_SHARE, Aim::Any);
            let differences = Interval::around(0.0, returns.width());
            let difference = mean(differences, 1.0 - 2.0 * OWN_SHARE, Aim::Sign);
            (difference, Some([own.clone(), own]))
        } else {
            // With no `ε`, it is the cap that sets the aim.
            let aim = Aim::Error(request.epsilon.unwrap_or(Goal::Absolute(0.0)));
            (mean(returns, 1.0, aim), None)
        };
        Self {
            returns,
            main,
            own,
            pairs: HashMap::new(),
        }
    }

    /// An episode, or a pair, starts. A pair's two episodes may share their luck, so all its stakes are set now.
    pub fn start(&mut self, most: f64) -> u64 {
        for own in self.own.iter_mut().flatten() {
            own.expect_at_most(most);
            own.start();
        }
        self.main.expect_at_most(most);
        self.main.start()
    }

    /// Says where an episode's return lies. Returns whether that finishes a number of the main mean.
    pub fn tell(&mut self, turn: Turn, possible: Interval, is_finished: bool) -> bool {
        let tell = |mean: &mut LiveMean, possible, is_finished| match is_finished {
            true => mean.finish(turn.number, possible),
            false => mean.narrow(turn.number, possible),
        };
        let clip = |value| self.returns.nearest(value);
        let possible =
            Interval::point(clip(possible.low)).hull(Interval::point(clip(possible.high)));
        let Some(own) = &mut self.own else {
            tell(&mut self.main, possible, is_finished);
            return is_finished;
        };
        let side = usize::from(turn.is_baseline);
        tell(&mut own[side], possible, is_finished);
        let pair = self.pairs.remove(&turn.number);
        let (mut both, has_one_finished) = pair.unwrap_or(([self.returns; 2], false));
        both[side] = possible;
        let have_both_finished = has_one_finished && is_finished;
        tell(&mut self.main, both[0] - both[1], have_both_finished);
        if !have_both_finished {
            self.pairs
                .insert(turn.number, (both, has_one_finished || is_finished));
        }
        have_both_finished
    }

    /// What a percentage is taken of: the policy's value, or in a comparison the baseline's.
    pub fn scale(&mut self) -> &mut LiveMean {
        match &mut self.own {
            Some([_, baseline]) => baseline,
            None => &mut self.main,
        }
    }
}

/// A mean's interval as of its last look, with an estimate inside it.
pub(super) fn estimated(mean: &LiveMean) -> Estimated {
    let value = mean.interval();
    let estimate = mean.estimate().map(|it| value.nearest(it));
    Estimated { estimate, value }
}
