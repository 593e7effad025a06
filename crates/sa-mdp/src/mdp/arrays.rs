//! Models from dense arrays, as pymdptoolbox and QuantEcon hold them.

use std::str::FromStr;

use ndarray::{ArrayView, ArrayView1, ArrayView3, ArrayViewD, Axis, Dimension, s};

use super::{
    Mdp, MdpError, Objective, Transition,
    build::{TransitionColumns, check_size},
};

/// The order of the axes in an array of transition probabilities.
#[derive(Clone, Copy, Debug, PartialEq, Eq, derive_more::Display)]
#[display(rename_all = "lowercase")]
pub enum Layout {
    /// `P[action, state, next]`.
    Pymdptoolbox,
    /// `Q[state, action, next]`.
    QuantEcon,
}

impl Layout {
    pub(super) fn axes(self) -> &'static str {
        match self {
            Self::Pymdptoolbox => "[actions, states, states]",
            Self::QuantEcon => "[states, actions, states]",
        }
    }

    /// The view as `[state, action, next]`.
    fn by_state<D: Dimension>(self, mut array: ArrayView<'_, f64, D>) -> ArrayView<'_, f64, D> {
        if self == Self::Pymdptoolbox {
            array.swap_axes(0, 1);
        }
        array
    }
}

/// A name that is not that of a [`Layout`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("there is no layout `{0}`: choose pymdptoolbox or quantecon")]
pub struct UnknownLayout(String);

impl FromStr for Layout {
    type Err = UnknownLayout;

    fn from_str(name: &str) -> Result<Self, UnknownLayout> {
        [Self::Pymdptoolbox, Self::QuantEcon]
            .into_iter()
            .find(|layout| layout.to_string().eq_ignore_ascii_case(name))
            .ok_or_else(|| UnknownLayout(name.into()))
    }
}

impl Mdp {
    /// Builds a model from dense arrays, in any memory order.
    ///
    /// `rewards` is `[state]`, `[state, action]`, or shaped as `transitions` is. Its first two axes
    /// may be the other way round if the shape shows it.
    ///
    /// An action is unavailable where its probabilities are all 0, or its reward is `−∞` (its cost
    /// `+∞`). A state whose rows are all 0 is the end; one whose rewards are all `−∞` is an error.
    ///
    /// # Errors
    /// If the shapes do not fit each other, or the numbers are not those of an MDP.
    ///
    /// # Examples
    /// ```
    /// use ndarray::array;
    /// use sa_mdp::{Layout, Mdp, Objective};
    ///
    /// let p = array![[[0.5, 0.5], [0.8, 0.2]], [[0.0, 1.0], [0.1, 0.9]]];
    /// let r = array![[5.0, 10.0], [-1.0, f64::NEG_INFINITY]];
    /// let mdp = Mdp::from_arrays(p.view(), r.view(), Layout::Pymdptoolbox, Objective::Rewards)?;
    /// assert_eq!(mdp.pair_count(), 3);
    /// # Ok::<(), sa_mdp::MdpError>(())
    /// ```
    pub fn from_arrays<D: Dimension>(
        transitions: ArrayView3<'_, f64>,
        rewards: ArrayView<'_, f64, D>,
        layout: Layout,
        objective: Objective,
    ) -> Result<Self, MdpError> {
        let probabilities = layout.by_state(transitions);
        let (states, actions, successors) = probabilities.dim();
        if states != successors {
            return Err(MdpError::TransitionShape {
                shape: transitions.shape().into(),
                layout,
            });
        }
        if probabilities.is_empty() {
            return Err(MdpError::Empty);
        }
        check_size("states", states)?;
        check_size("actions", actions)?;
        let shape = rewards.shape().to_vec();
        let rewards = by_transition(rewards.into_dyn(), layout, states, actions);
        let rewards = rewards
            .as_ref()
            .and_then(|view| view.broadcast(probabilities.dim()));
        let rewards = rewards.ok_or(MdpError::RewardShape {
            shape,
            states,
            actions,
        })?;
        let pairs = ndarray::indices((states, actions))
            .into_iter()
            .map(|(state, action)| DensePair {
                state,
                action,
                probabilities: probabilities.slice(s![state, action, ..]),
                rewards: rewards.slice(s![state, action, ..]),
            });
        from_dense_pairs(states, pairs, objective)
    }
}

/// The rewards as a view that broadcasts to `[state, action, next]`, if their shape fits.
fn by_transition(
    rewards: ArrayViewD<'_, f64>,
    layout: Layout,
    states: usize,
    actions: usize,
) -> Option<ArrayViewD<'_, f64>> {
    let mut view = match rewards.ndim() {
        1 => rewards.insert_axis(Axis(1)).insert_axis(Axis(2)),
        2 => rewards.insert_axis(Axis(2)),
        3 => layout.by_state(rewards),
        _ => return None,
    };
    let fits = |shape: &[usize]| shape[0] == states && [1, actions].contains(&shape[1]);
    if !fits(view.shape()) && view.shape()[..2] == [actions, states] {
        view.swap_axes(0, 1);
    }
    fits(view.shape()).then_some(view)
}

/// A pair's probabilities and rewards, by next state.
#[derive(Clone, Debug)]
pub struct DensePair<'a> {
    /// The state.
    pub state: usize,
    /// The action.
    pub action: usize,
    /// The probability of each next state.
    pub probabilities: ArrayView1<'a, f64>,
    /// The reward on the way to each.
    pub rewards: ArrayView1<'a, f64>,
}

impl DensePair<'_> {
    /// Whether `marker` is every reward, or one that the pair can meet.
    fn is_ruled_out(&self, marker: f64) -> bool {
        self.rewards.iter().all(|&reward| reward == marker)
            || self
                .probabilities
                .iter()
                .zip(&self.rewards)
                .any(|(&p, &r)| p > 0.0 && r == marker)
    }
}

/// Builds a model from its available pairs.
///
/// # Errors
/// As for [`Mdp::from_arrays`].
///
/// # Panics
/// If a pair's state is not below `states`.
pub fn from_dense_pairs<'a>(
    states: usize,
    pairs: impl Iterator<Item = DensePair<'a>>,
    objective: Objective,
) -> Result<Mdp, MdpError> {
    let marker = f64::NEG_INFINITY * objective.sign();
    let mut rows = TransitionColumns {
        state_count: states,
        ..TransitionColumns::default()
    };
    // By state, once it has a pair: whether all so far are ruled out.
    let mut stuck = vec![None; states];
    for pair in pairs {
        let DensePair { state, action, .. } = pair;
        let ruled_out = pair.is_ruled_out(marker);
        *stuck[state].get_or_insert(true) &= ruled_out;
        if ruled_out {
            continue;
        }
        let outcomes = pair.probabilities.iter().zip(&pair.rewards).enumerate();
        for (next, (&probability, &reward)) in outcomes {
            if reward.is_nan() {
                let (state, action) = (state.to_string(), action.to_string());
                return Err(MdpError::BadReward {
                    state,
                    action,
                    reward,
                });
            }
            if probability != 0.0 {
                rows.push(Transition::new(state, action, next, probability, reward))?;
            }
        }
    }
    if let Some(state) = stuck.iter().position(|&stuck| stuck == Some(true)) {
        return Err(MdpError::NoAction {
            state: state.to_string(),
            marker,
        });
    }
    Ok(rows.build()?.with_objective(objective))
}
