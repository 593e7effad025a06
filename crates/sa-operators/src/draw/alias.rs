//! Walker's alias method: any distribution in constant time.

/// For each of `n` equally likely cells: the share kept for its own item, and the item that takes the rest.
pub(super) fn cells(probabilities: impl ExactSizeIterator<Item = f64>) -> Vec<(f64, usize)> {
    let n = probabilities.len();
    let mut cells: Vec<_> = probabilities
        .enumerate()
        .map(|(i, p)| (p * n as f64, i))
        .collect();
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
    /// Each is the share of 2⁶⁴ that it keeps for its own item, but for the bits of `mask`, which hold the
    /// index of the other.
    cells: Vec<u64>,
    mask: u64,
    items: Vec<T>,
}

impl<T: Copy> Alias<T> {
    /// There must be at least one item, and the probabilities must sum to 1.
    pub fn new(items: &[(f64, T)]) -> Self {
        let mask = items.len().next_power_of_two() as u64 - 1;
        let pack =
            |(share, other): (f64, usize)| (share * 2f64.powi(64)) as u64 & !mask | other as u64;
        let cells = cells(items.iter().map(|item| item.0))
            .into_iter()
            .map(pack)
            .collect();
        Self {
            cells,
            mask,
            items: items.iter().map(|item| item.1).collect(),
        }
    }

    /// The same distribution over other items.
    pub fn map(self, map: impl Fn(T) -> T) -> Self {
        Self {
            items: self.items.into_iter().map(map).collect(),
            ..self
        }
    }

    /// A bound on the total variation between the draws and the probabilities given.
    ///
    /// The word's 64 bits and the mask account for under `4n/2⁶⁴` of it.
    pub fn rounding(&self) -> f64 {
        4.0 * f64::EPSILON * self.cells.len() as f64
    }

    #[inline(always)]
    pub fn draw(&self, word: u64) -> &T {
        self.drawer()(word)
    }

    /// [`draw`](Self::draw), for a loop: it keeps what it needs in registers.
    #[inline(always)]
    pub fn drawer<'a>(&'a self) -> impl Fn(u64) -> &'a T {
        let cells = &self.cells[..];
        let mask = self.mask;
        let items = &self.items[..];
        move |word| {
            let scaled = u128::from(word) * cells.len() as u128;
            let own = (scaled >> 64) as usize;
            let other = (cells[own] & mask) as usize;
            &items[std::hint::select_unpredictable((scaled as u64) < cells[own], own, other)]
        }
    }
}
