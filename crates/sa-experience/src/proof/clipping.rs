//! Rewards with no bound, but with a declared moment.
//!
//! Each pair's rewards are thought of as clipped, at one of some distances that are fixed in advance. The
//! counts do not keep single rewards, so only a distance that has clipped none of them is used.

use sa_theory::Moment;

use super::counted::Counted;
use crate::Interval;

/// The distances are the moment's size times 1, 2, 4 and so on. They share each pair's part of `δ` evenly.
pub(crate) const CLIPS: i32 = 64;

/// About the level of a pair. It bears only on which distance is chosen.
const USUAL_LEVEL: f64 = 40.0;

impl Counted {
    /// Claim B12. Gives each pair the range and the bias of the distance that suits its samples. The moment is that
    /// of rewards to be maximised.
    pub fn clip(&mut self, moment: Moment) {
        for index in 0..self.pairs.len() {
            let seen = self
                .edges_of(index)
                .iter()
                .map(|edge| (edge.seen + -moment.centre).magnitude());
            let furthest = seen.fold(0.0, f64::max);
            let pair = &mut self.pairs[index];
            let cost = |clip: &f64| clip * USUAL_LEVEL / pair.samples + moment.clipping_bias(*clip);
            let clips = (0..CLIPS).map(|power| libm::ldexp(moment.size, power));
            let clip = clips
                .filter(|&clip| clip > furthest)
                .min_by(|a, b| cost(a).total_cmp(&cost(b)));
            // A reward beyond every distance was refused when it was checked.
            let clip = clip.unwrap_or(furthest);
            pair.rewards = Interval::around(moment.centre, clip);
            pair.bias = moment.clipping_bias(clip) + 64.0 * f64::EPSILON * pair.rewards.magnitude();
        }
    }
}
