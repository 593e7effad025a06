//! The list of built-in problems.

use super::{ProblemError, control, garnet, grids, prediction, queues, spec::Arguments, synthetic};
use crate::mdp::{Mdp, Model};

/// A built-in problem.
#[derive(Clone, Copy, Debug, serde::Serialize)]
pub struct Entry {
    /// The name that [`by_name`](super::by_name) takes.
    pub name: &'static str,
    /// The parameters in order, with their defaults, as in `states=3,fire=0.1`. It may be empty.
    pub parameters: &'static str,
    /// Its customary discount, or 0.9 if it has none.
    pub discount: f64,
    /// What it is, in one line.
    pub description: &'static str,
    #[serde(skip)]
    pub(super) build: fn(&Arguments<'_>) -> Result<Model, ProblemError>,
}

/// Every built-in problem.
pub fn catalogue() -> &'static [Entry] {
    CATALOGUE
}

fn beginning_in(state: usize, mdp: Mdp) -> Model {
    Model {
        first_state: Some(state),
        ..mdp.into()
    }
}

const CATALOGUE: &[Entry] = &[
    Entry {
        name: "frozen-lake",
        parameters: "",
        description: "Slippery 4×4 FrozenLake: reach the goal between the holes",
        discount: 0.9,
        build: |_| Ok(beginning_in(0, grids::frozen_lake())),
    },
    Entry {
        name: "frozen-lake-8x8",
        parameters: "",
        description: "Slippery 8×8 FrozenLake",
        discount: 0.9,
        build: |_| Ok(beginning_in(0, grids::frozen_lake_8x8())),
    },
    Entry {
        name: "frozen-lake-no-slip",
        parameters: "",
        description: "4×4 FrozenLake with sure moves",
        discount: 0.9,
        build: |_| Ok(beginning_in(0, grids::lake(&grids::LAKE_4X4, false))),
    },
    Entry {
        name: "frozen-lake-8x8-no-slip",
        parameters: "",
        description: "8×8 FrozenLake with sure moves",
        discount: 0.9,
        build: |_| Ok(beginning_in(0, grids::lake(&grids::LAKE_8X8, false))),
    },
    Entry {
        name: "river-swim",
        parameters: "states=6",
        description: "A small sure reward downstream, a large one against the current",
        discount: 0.9,
        build: |a| Ok(beginning_in(0, control::river_swim(a.count(0)?)?)),
    },
    Entry {
        name: "forest",
        parameters: "states=3,fire=0.1",
        description: "Let a forest grow at the risk of fire, or cut it",
        discount: 0.9,
        build: |a| Ok(beginning_in(0, control::forest(a.count(0)?, a.number(1)?)?)),
    },
    Entry {
        name: "spider-and-fly",
        parameters: "p=0.25,distance=10",
        description: "Bertsekas's pursuit: a shortest path, with costs",
        discount: 1.0,
        build: |a| {
            let (p, distance) = (a.number(0)?, a.count(1)?);
            Ok(beginning_in(
                distance,
                control::spider_and_fly(p, distance)?,
            ))
        },
    },
    Entry {
        name: "wainwright",
        parameters: "",
        description: "Wainwright's hard case for Q-learning, which changes with the discount",
        discount: 0.9,
        build: |a| Ok(beginning_in(0, control::wainwright(a.discount)?)),
    },
    Entry {
        name: "grid-4x4",
        parameters: "",
        description: "Sutton and Barto's grid with two exits, at −1 a step",
        discount: 1.0,
        build: |_| Ok(grids::corners().into()),
    },
    Entry {
        name: "grid-5x5",
        parameters: "",
        description: "Sutton and Barto's grid with two paying jumps",
        discount: 0.9,
        build: |_| Ok(grids::jumps().into()),
    },
    Entry {
        name: "access-control",
        parameters: "servers=10,freeing=0.06",
        description: "Sutton and Barto's queue: which customers to serve, for the average reward",
        discount: 0.9,
        build: |a| Ok(queues::access_control(a.count(0)?, a.number(1)?)?.into()),
    },
    Entry {
        name: "two-queues",
        parameters: "buffer=100",
        description: "Which of two queues to serve; from empty, few of the states matter",
        discount: 0.99,
        build: |a| Ok(beginning_in(0, queues::two_queues(a.count(0)?)?)),
    },
    Entry {
        name: "inventory",
        parameters: "demand=10,capacity=50,order=64,holding=1,shortage=9",
        description: "When and how much to order against Poisson demand, for the average cost",
        discount: 0.9,
        build: |a| {
            let inventory = queues::Inventory {
                demand: a.number(0)?,
                capacity: a.count(1)?,
                order: a.number(2)?,
                holding: a.number(3)?,
                shortage: a.number(4)?,
            };
            Ok(inventory.model()?.into())
        },
    },
    Entry {
        name: "random-walk-5",
        parameters: "",
        description: "A walk over 5 states that pays 1 at the right exit",
        discount: 1.0,
        build: |_| Ok(prediction::random_walk(5, 0.0)),
    },
    Entry {
        name: "random-walk-19",
        parameters: "",
        description: "A walk over 19 states whose exits pay −1 and 1",
        discount: 1.0,
        build: |_| Ok(prediction::random_walk(19, -1.0)),
    },
    Entry {
        name: "boyan",
        parameters: "",
        description: "Boyan's chain, with 4 features that fit its values exactly",
        discount: 1.0,
        build: |_| Ok(prediction::boyan()),
    },
    Entry {
        name: "baird",
        parameters: "",
        description: "Baird's counterexample: linear TD has no contraction",
        discount: 0.99,
        build: |_| Ok(prediction::baird()),
    },
    Entry {
        name: "divergent-td",
        parameters: "",
        description: "Two states and one feature, on which TD diverges",
        discount: 0.99,
        build: |_| Ok(prediction::divergent_td()),
    },
    Entry {
        name: "garnet",
        parameters: "states=50,actions=4,branching=3,seed=0",
        description: "A seeded random MDP",
        discount: 0.9,
        build: |a| Ok(garnet(a.count(0)?, a.count(1)?, a.count(2)?, a.whole(3)?)?.into()),
    },
    Entry {
        name: "witness",
        parameters: "actions=100",
        description: "One state whose actions pay ±1: the error comes near the bounds",
        discount: 0.9,
        build: |a| Ok(synthetic::witness(a.count(0)?)?.into()),
    },
    Entry {
        name: "detour",
        parameters: "",
        description: "A rare long detour, which strains the shortest-path norm",
        discount: 1.0,
        build: |_| Ok(beginning_in(0, synthetic::detour())),
    },
    Entry {
        name: "coin",
        parameters: "",
        description: "One state that pays 0 or 1 evenly",
        discount: 0.9,
        build: |_| Ok(synthetic::coin().into()),
    },
    Entry {
        name: "rare-reward",
        parameters: "probability=0.001,reward=1000",
        description: "One state that rarely pays, and then pays much",
        discount: 0.9,
        build: |a| Ok(synthetic::rare_reward(a.number(0)?, a.number(1)?)?.into()),
    },
    Entry {
        name: "rare-termination",
        parameters: "probability=0.001",
        description: "One state that pays 1 a step and rarely ends",
        discount: 0.9,
        build: |a| Ok(synthetic::rare_termination(a.number(0)?)?.into()),
    },
    Entry {
        name: "tied-actions",
        parameters: "states=5,actions=4",
        description: "A ring in which every action is optimal, with different noise",
        discount: 0.9,
        build: |a| Ok(synthetic::tied_actions(a.count(0)?, a.count(1)?)?.into()),
    },
];
