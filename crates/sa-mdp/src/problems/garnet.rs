//! Seeded random MDPs.

use rand::{RngCore, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use super::{ProblemError, require, require_room, step};
use crate::mdp::{Mdp, build::TransitionColumns};

/// A random MDP. Each pair has `branching` distinct successors, chosen uniformly, with
/// probabilities uniform on the simplex, and one reward, uniform on `[0, 1)`.
///
/// A seed gives the same model on every platform: only the generator's raw output and correctly
/// rounded arithmetic are used. Time is linear in the transitions, but for sorting within a pair.
///
/// # Errors
///
/// If an argument is out of range, or the model would be past the size limit.
pub fn garnet(
    states: usize,
    actions: usize,
    branching: usize,
    seed: u64,
) -> Result<Mdp, ProblemError> {
    require("states", states, 1.., "at least 1")?;
    require("actions", actions, 1.., "at least 1")?;
    let expected = "from 1 to the number of states";
    require("branching", branching, 1..=states, expected)?;
    require_room(&[states, actions, branching])?;

    let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed);
    let mut deck: Vec<u32> = (0..states as u32).collect();
    let mut cuts = vec![0.0; branching + 1];
    cuts[branching] = 1.0;
    let mut rows = TransitionColumns::with_capacity(states * actions * branching);
    for (state, action) in ndarray::indices((states, actions)) {
        // A partial shuffle deals a uniform subset, whatever order the deck was left in.
        for dealt in 0..branching {
            deck.swap(dealt, dealt + below(&mut rng, states - dealt));
        }
        deck[..branching].sort_unstable();
        // The gaps between sorted uniform points are uniform on the simplex.
        cuts[1..branching].fill_with(|| uniform(&mut rng));
        cuts.sort_unstable_by(f64::total_cmp);
        let reward = uniform(&mut rng);
        for (&next, gap) in deck.iter().zip(cuts.windows(2)) {
            rows.push(step(state, action, next as usize, gap[1] - gap[0], reward))?;
        }
    }
    Ok(rows.build().map_err(crate::MdpError::from)?)
}

fn uniform(rng: &mut impl RngCore) -> f64 {
    (rng.next_u64() >> 11) as f64 / (1u64 << 53) as f64
}

/// Uniform on `0..bound`, to within `bound/2⁶⁴`.
fn below(rng: &mut impl RngCore, bound: usize) -> usize {
    ((u128::from(rng.next_u64()) * bound as u128) >> 64) as usize
}
