//! Problems on square grids. Cells are numbered row by row from the top left.

use super::{fixed, names, step};
use crate::mdp::{Mdp, Transition};

/// In Gymnasium's order, which goes round the compass: neighbours are at right angles.
const MOVES: [&str; 4] = ["left", "down", "right", "up"];

pub(super) const LAKE_4X4: [&str; 4] = ["SFFF", "FHFH", "FFFH", "HFFG"];
pub(super) const LAKE_8X8: [&str; 8] = [
    "SFFFFFFF", "FFFFFFFF", "FFFHFFFF", "FFFFFHFF", "FFFHFFFF", "FHHFFFHF", "FHFFHFHF", "FFFHFFFG",
];

/// FrozenLake on the rows `SFFF`, `FHFH`, `FFFH`, `HFFG`.
///
/// A move goes ahead or to either side evenly. `H` and `G` are the end, and entering `G` pays 1.
pub fn frozen_lake() -> Mdp {
    lake(&LAKE_4X4, true)
}

/// [`frozen_lake`] on Gymnasium's 8×8 map.
pub fn frozen_lake_8x8() -> Mdp {
    lake(&LAKE_8X8, true)
}

pub(super) fn lake(map: &[&str], slippery: bool) -> Mdp {
    let cells = map.concat().into_bytes();
    let turns: &[usize] = if slippery { &[3, 0, 1] } else { &[0] };
    let mut rows = vec![];
    for cell in (0..cells.len()).filter(|&cell| !b"HG".contains(&cells[cell])) {
        for action in 0..4 {
            for turn in turns {
                let next = neighbour(map.len(), cell, (action + turn) % 4);
                let reward = f64::from(cells[next] == b'G');
                rows.push(step(cell, action, next, 1.0 / turns.len() as f64, reward));
            }
        }
    }
    with_moves(rows)
}

/// The 4×4 grid: two opposite corners are the end, and each step pays −1.
pub(super) fn corners() -> Mdp {
    let row = |cell, action| step(cell, action, neighbour(4, cell, action), 1.0, -1.0);
    with_moves((1..15).flat_map(|cell| (0..4).map(move |action| row(cell, action))))
}

/// The 5×5 grid: two cells of the top row jump down and pay, and hitting the edge pays −1.
pub(super) fn jumps() -> Mdp {
    let row = |cell, action| {
        let (next, reward) = match (cell, neighbour(5, cell, action)) {
            (1, _) => (21, 10.0),
            (3, _) => (13, 5.0),
            (_, next) if next == cell => (cell, -1.0),
            (_, next) => (next, 0.0),
        };
        step(cell, action, next, 1.0, reward)
    };
    with_moves((0..25).flat_map(|cell| (0..4).map(move |action| row(cell, action))))
}

/// Where one of the [`MOVES`] leads. A move off the edge stays put.
fn neighbour(side: usize, cell: usize, direction: usize) -> usize {
    let (row, column) = (cell / side, cell % side);
    match direction {
        0 if column > 0 => cell - 1,
        1 if row + 1 < side => cell + side,
        2 if column + 1 < side => cell + 1,
        3 if row > 0 => cell - side,
        _ => cell,
    }
}

fn with_moves(rows: impl IntoIterator<Item = Transition>) -> Mdp {
    Mdp {
        action_names: names(MOVES),
        ..fixed(rows)
    }
}
