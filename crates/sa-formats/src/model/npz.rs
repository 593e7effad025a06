//! NumPy archives in the layouts of pymdptoolbox and QuantEcon.

use itertools::Itertools;
use ndarray::{ArrayView2, CowArray, Ix2, Ix3, IxDyn};

use crate::{
    Options, Reader, Role,
    arrays::Arrays,
    error::{Cause, Failure, list},
    npy::Array,
    table::headings,
};
use sa_mdp::{
    Layout, MAX_SIZE, Mdp, Model, Objective,
    build::{DensePair, check_size, from_dense_pairs},
};

const TRANSITION_KEYS: &[&str] = &["P", "Q", "T", "transitions", "transition"];
const REWARD_KEYS: &[&str] = &["R", "rewards", "reward", "costs", "cost"];
const DISCOUNT_KEYS: &[&str] = &["beta", "discount", "gamma"];
/// The state and the action of each row, in QuantEcon's form with one row a pair.
const PAIR_KEYS: [&str; 2] = ["s_indices", "a_indices"];

const DENSE_SHAPES: &str = "[actions, states, states] or [states, actions, states]";

type Numbers<'a> = CowArray<'a, f64, IxDyn>;

pub(super) fn model(
    arrays: Arrays<'_>,
    options: &Options,
    reader: &Reader,
    notes: &mut Vec<String>,
) -> Result<Model, Failure> {
    let by_pair = PAIR_KEYS
        .iter()
        .all(|key| arrays.keys.iter().any(|found| found == key));
    let mut npz = Npz {
        unread: arrays.keys.clone(),
        arrays,
    };
    // `Q` may well be a table of Q-values, `T` a horizon, and `r` a rate of interest.
    let is_transitions = |axes| axes == 3 || by_pair && axes == 2;
    let transitions_key = npz.choose(
        "transitions",
        &options.transitions,
        TRANSITION_KEYS,
        is_transitions,
    )?;
    let rewards_key = npz.choose("rewards", &options.rewards, REWARD_KEYS, |axes| axes > 0)?;
    let costs = headings::names_costs(&rewards_key);
    let objective = options.objective.or_costs(costs);

    let transitions = npz.probabilities(&transitions_key)?;
    let rewards = npz.values(&rewards_key)?;
    let mdp = if let Ok(dense) = transitions.view().into_dimensionality::<Ix3>() {
        let shown = || layout(dense.dim(), &transitions_key, &rewards_key);
        let layout = options.layout.map_or_else(shown, Ok)?;
        Mdp::from_arrays(dense, rewards.view(), layout, objective)?
    } else if by_pair && let Ok(rows) = transitions.view().into_dimensionality::<Ix2>() {
        one_for_each_row(&rewards_key, &rewards, rows.nrows())?;
        npz.pairs(rows, &rewards, objective)?
    } else {
        return Err(Cause::bad_shape(&transitions_key, transitions.shape(), DENSE_SHAPES).into());
    };
    let discount = npz.discount();
    let ignored = reader
        .columns
        .iter()
        .filter(|choice| choice.role == Role::Ignore);
    for choice in ignored {
        npz.unread.retain(|key| !choice.headings.contains(key));
    }
    npz.check_endings(&mdp)?;
    if !npz.unread.is_empty() {
        notes.push(format!("arrays that are ignored: {}", list(&npz.unread)));
    }
    Ok(Model {
        discount,
        ..mdp.into()
    })
}

/// The layout that the shape shows, or else the keys.
fn layout(shape: (usize, usize, usize), key: &str, rewards_key: &str) -> Result<Layout, Cause> {
    let (first, second, size) = shape;
    match (first == size, second == size, key, rewards_key) {
        (false, false, ..) => Err(Cause::bad_shape(key, &[first, second, size], DENSE_SHAPES)),
        (false, true, ..) | (true, true, "P", "R") => Ok(Layout::Pymdptoolbox),
        (true, false, ..) | (true, true, "Q", "R") => Ok(Layout::QuantEcon),
        _ if size <= 1 => Ok(Layout::QuantEcon),
        _ => Err(Cause::UnclearLayout {
            key: key.into(),
            size,
        }),
    }
}

fn one_for_each_row(key: &str, array: &Numbers<'_>, rows: usize) -> Result<(), Cause> {
    let expected = "one entry for each row of the transitions";
    if array.shape() != [rows] {
        return Err(Cause::bad_shape(key, array.shape(), expected));
    }
    Ok(())
}

struct Npz<'a> {
    arrays: Arrays<'a>,
    unread: Vec<String>,
}

impl<'a> Npz<'a> {
    /// The key that was given, or else the only one with a usual name.
    fn choose(
        &mut self,
        what: &'static str,
        given: &Option<String>,
        usual: &[&str],
        has_its_axes: impl Fn(usize) -> bool,
    ) -> Result<String, Cause> {
        let found = self.arrays.keys.clone();
        if let Some(key) = given.clone() {
            return if found.contains(&key) {
                Ok(key)
            } else {
                Err(Cause::MissingArray { key, found })
            };
        }
        let mut keys = self.among(usual);
        if keys.len() > 1 {
            keys.retain(|key| {
                self.arrays
                    .shape(key)
                    .map_or(true, |shape| has_its_axes(shape.len()))
            });
        }
        let key = keys.into_iter().exactly_one();
        key.map_err(|_| Cause::UnclearArray { what, found })
    }

    fn among(&self, usual: &[&str]) -> Vec<String> {
        let is_usual = |key: &&String| usual.iter().any(|name| name.eq_ignore_ascii_case(key));
        self.arrays.keys.iter().filter(is_usual).cloned().collect()
    }

    fn values(&mut self, key: &str) -> Result<Numbers<'a>, Cause> {
        Ok(self.read(key)?.values)
    }

    fn read(&mut self, key: &str) -> Result<Array<'a>, Cause> {
        self.unread.retain(|unread| unread != key);
        self.arrays.read(key)
    }

    /// Refuses an array named as endings are, unless all the states that it marks are worth 0 anyway.
    fn check_endings(&mut self, mdp: &Mdp) -> Result<(), Cause> {
        let is_at_rest = |state: usize| {
            let mut outcomes = mdp.outcomes_from(state);
            outcomes.all(|o| o.reward == 0.0 && [state, mdp.end()].contains(&o.next))
        };
        for key in self.unread.clone() {
            let name = headings::normalise(&key);
            let is_known = [Role::Terminated, Role::Done]
                .iter()
                .any(|&role| headings::is_known_as(role, &name));
            if !is_known && !matches!(&*name, "terminalstates" | "absorbingstates") {
                continue;
            }
            let marks = self.values(&key)?;
            let is_state =
                |x: f64| x.fract() == 0.0 && (0.0..mdp.state_count() as f64).contains(&x);
            let mut entries = marks.iter().enumerate();
            let is_harmless = entries.all(|(index, &mark)| match marks.shape() {
                [length] if *length == mdp.state_count() => mark == 0.0 || is_at_rest(index),
                [] | [_] => is_state(mark) && is_at_rest(mark as usize),
                _ => mark == 0.0,
            });
            if !is_harmless {
                return Err(Cause::EndingsArray { key });
            }
        }
        Ok(())
    }

    fn probabilities(&mut self, key: &str) -> Result<Numbers<'a>, Cause> {
        let Array {
            mut values,
            half_precision,
        } = self.read(key)?;
        if half_precision && values.ndim() > 0 {
            // Rounding to 11 bits moves a sum by up to 2⁻¹¹, which is past the usual tolerance.
            for mut row in values.rows_mut() {
                let sum = row.sum();
                if (sum - 1.0).abs() < 1e-3 {
                    row /= sum;
                }
            }
        }
        Ok(values)
    }

    /// A model from QuantEcon's `Q[pair, next]` and `R[pair]`.
    fn pairs(
        &mut self,
        rows: ArrayView2<'_, f64>,
        rewards: &Numbers<'_>,
        objective: Objective,
    ) -> Result<Mdp, Cause> {
        let (pairs, states) = rows.dim();
        check_size("states", states)?;
        let state = self.indices(PAIR_KEYS[0], pairs, states)?;
        let action = self.indices(PAIR_KEYS[1], pairs, MAX_SIZE)?;
        let rewards = rewards
            .broadcast((states, pairs))
            .expect("there is a reward for each row");
        let pairs = (0..pairs).map(|pair| DensePair {
            state: state[pair],
            action: action[pair],
            probabilities: rows.row(pair),
            rewards: rewards.column(pair),
        });
        Ok(from_dense_pairs(states, pairs, objective)?)
    }

    fn indices(&mut self, key: &str, rows: usize, bound: usize) -> Result<Vec<usize>, Cause> {
        let values = self.values(key)?;
        one_for_each_row(key, &values, rows)?;
        let index = |(index, &value): (usize, &f64)| {
            let valid = value.fract() == 0.0 && (0.0..bound as f64).contains(&value);
            let bad = || Cause::BadIndex {
                key: key.into(),
                index,
                value,
                bound,
            };
            valid.then_some(value as usize).ok_or_else(bad)
        };
        values.iter().enumerate().map(index).collect()
    }

    /// The discount, if the usual keys hold exactly one number from 0 to 1 between them.
    ///
    /// Those keys have other uses too, so anything else leaves the discount for the caller to give.
    fn discount(&mut self) -> Option<f64> {
        let numbers = self.among(DISCOUNT_KEYS).into_iter().filter_map(|key| {
            let shape = self.arrays.shape(&key).ok()?;
            shape.iter().all(|&size| size == 1).then_some(())?;
            self.values(&key).ok()?.first().copied()
        });
        let mut discounts = numbers.filter(|number| (0.0..=1.0).contains(number));
        discounts.all_equal_value().ok()
    }
}
