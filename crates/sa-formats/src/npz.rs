//! NumPy archives in the layouts of pymdptoolbox and QuantEcon.

use ndarray::{ArrayD, ArrayView2, Ix2, Ix3};

use crate::{
    Options, columns,
    error::{Cause, Failure},
    npy,
    source::Archive,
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

pub(crate) fn model(archive: Archive, options: &Options) -> Result<Model, Failure> {
    let mut npz = Npz {
        keys: npy::keys(&archive),
        archive,
    };
    let transitions_key = npz.choose("transitions", &options.transitions, TRANSITION_KEYS)?;
    let rewards_key = npz.choose("rewards", &options.rewards, REWARD_KEYS)?;
    let costs = columns::names_costs(&rewards_key);
    let objective = if costs {
        Objective::Costs
    } else {
        options.objective
    };

    let transitions = npz.probabilities(&transitions_key)?;
    let rewards = npz.values(&rewards_key)?;
    let by_pair = PAIR_KEYS
        .iter()
        .all(|key| npz.keys.iter().any(|found| found == key));
    let mdp = if let Ok(dense) = transitions.view().into_dimensionality::<Ix3>() {
        let shown = || layout(dense.dim(), &transitions_key, &rewards_key);
        let layout = options.layout.map_or_else(shown, Ok)?;
        Mdp::from_arrays(dense, rewards.view(), layout, objective)?
    } else if by_pair && let Ok(rows) = transitions.view().into_dimensionality::<Ix2>() {
        one_for_each_row(&rewards_key, &rewards, rows.nrows())?;
        npz.pairs(rows, &rewards, objective)?
    } else {
        return Err(bad_shape(&transitions_key, transitions.shape(), DENSE_SHAPES).into());
    };
    Ok(Model {
        discount: npz.discount(),
        ..mdp.into()
    })
}

/// The layout that the shape shows, or else the keys.
fn layout(shape: (usize, usize, usize), key: &str, rewards_key: &str) -> Result<Layout, Cause> {
    let (first, second, size) = shape;
    match (first == size, second == size, key, rewards_key) {
        (false, false, ..) => Err(bad_shape(key, &[first, second, size], DENSE_SHAPES)),
        (false, true, ..) | (true, true, "P", "R") => Ok(Layout::Pymdptoolbox),
        (true, false, ..) | (true, true, "Q", "R") => Ok(Layout::QuantEcon),
        _ if size <= 1 => Ok(Layout::QuantEcon),
        _ => Err(Cause::UnclearLayout {
            key: key.into(),
            size,
        }),
    }
}

fn bad_shape(key: &str, shape: &[usize], expected: &'static str) -> Cause {
    Cause::ArrayShape {
        key: key.into(),
        shape: shape.into(),
        expected,
    }
}

fn one_for_each_row(key: &str, array: &ArrayD<f64>, rows: usize) -> Result<(), Cause> {
    if array.shape() == [rows] {
        return Ok(());
    }
    Err(bad_shape(
        key,
        array.shape(),
        "one entry for each row of the transitions",
    ))
}

struct Npz {
    archive: Archive,
    keys: Vec<String>,
}

impl Npz {
    /// The key that was given, or else the only one with a usual name.
    fn choose(
        &mut self,
        what: &'static str,
        given: &Option<String>,
        usual: &[&str],
    ) -> Result<String, Cause> {
        let found = self.keys.clone();
        if let Some(key) = given.clone() {
            return if found.contains(&key) {
                Ok(key)
            } else {
                Err(Cause::MissingArray { key, found })
            };
        }
        let mut keys = self.among(usual);
        if keys.len() > 1 && what == "transitions" {
            // `Q` may well be a table of Q-values, and `T` a horizon.
            keys.retain(|key| npy::shape(&mut self.archive, key).map_or(true, |s| s.len() == 3));
        }
        <[String; 1]>::try_from(keys)
            .map(|[key]| key)
            .map_err(|_| Cause::UnclearArray { what, found })
    }

    fn among(&self, usual: &[&str]) -> Vec<String> {
        let is_usual = |key: &&String| usual.iter().any(|name| name.eq_ignore_ascii_case(key));
        self.keys.iter().filter(is_usual).cloned().collect()
    }

    fn values(&mut self, key: &str) -> Result<ArrayD<f64>, Cause> {
        Ok(npy::read(&mut self.archive, key)?.values)
    }

    fn probabilities(&mut self, key: &str) -> Result<ArrayD<f64>, Cause> {
        let npy::Array {
            mut values,
            half_precision,
        } = npy::read(&mut self.archive, key)?;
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
        rewards: &ArrayD<f64>,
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
        let mut numbers = self.among(DISCOUNT_KEYS).into_iter().filter_map(|key| {
            npy::shape(&mut self.archive, &key)
                .ok()
                .filter(|s| s.iter().all(|&size| size == 1))?;
            self.values(&key)
                .ok()?
                .first()
                .copied()
                .filter(|number| (0.0..=1.0).contains(number))
        });
        numbers
            .next()
            .filter(|&first| numbers.all(|other| other == first))
    }
}
