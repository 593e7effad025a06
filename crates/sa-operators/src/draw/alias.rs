//! Walker's alias method: any distribution in constant time.

/// For each of `n` equally likely cells: the share kept for its own item, and the item that takes the rest.
pub(super) fn cells(probabilities: impl ExactSizeIterator<Item = f64>) -> Vec<(f64, usize)> {
    let n = probabilities.len();
    let mut cells: Vec<_> = probabilities.enumerate().map(|(i, p)| (p * n as f64, i)).collect();
    let (mut light, mut heavy): (Vec<_>, Vec<_>) = (0..n).partition(|&i| cells[i].0 < 1.0);
    while let (Some(&donor), Some(taker)) = (heavy.last(), light.pop()) {
        cells[taker].1 = donor;
        cells[donor].0 -= 1.0 - cells[taker].0;
        if cells[donor].0 < 1.0 {
            light.extend(heavy.pop());
        }
    }
    // What rounding leaves over is its own alias, so it is drawn whatever share it keeps.
    cells
}

/// A distribution over items, drawn with 64 bits.
#[derive(Clone, Debug)]
pub(crate) struct Alias<T> {
    cells: Vec<(u64, [T; 2])>,
}

impl<T: Copy> Alias<T> {
    /// There must be at least one item, and the probabilities must sum to 1.
    pub fn new(items: &[(f64, T)]) -> Self {
        let cells = cells(items.iter().map(|item| item.0)).into_iter().zip(items);
        Self {
            cells: cells
                .map(|((keep, other), own)| {
                    ((keep * 2f64.powi(64)) as u64, [own.1, items[other].1])
                })
                .collect(),
        }
    }

    /// The same distribution over other items.
    pub fn map<U>(&self, map: impl Fn(T) -> U) -> Alias<U> {
        Alias { cells: self.cells.iter().map(|(keep, items)| (*keep, items.map(&map))).collect() }
    }

    /// A bound on the total variation between the draws and the probabilities given.
    pub fn rounding(&self) -> f64 {
        4.0 * f64::EPSILON * self.cells.len() as f64
    }

    #[inline(always)]
    pub fn draw(&self, word: u64) -> &T {
        let scaled = u128::from(word) * self.cells.len() as u128;
        let (keep, items) = &self.cells[(scaled >> 64) as usize];
        std::hint::select_unpredictable((scaled as u64) < *keep, &items[0], &items[1])
    }
}
