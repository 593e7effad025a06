//! The passes that draw for a tile of pairs and move its Q-values, on `N` registers of replicates.

use sa_core::kernel::{Lane, prefetch};

use super::{Chunk, TILE, Tile, Words};

/// Values that do not stay in the cache are fetched this many outcomes ahead of their use.
const LOOK_AHEAD: usize = 24;

impl Tile {
    /// Takes the tile's words from the streams. It reads no memory, so `fetch(pair)` can ask for what comes next.
    #[inline(always)]
    pub fn draw<L: Lane, const N: usize>(
        &self,
        lane: L,
        streams: &mut [impl Words<L> + Clone; N],
        draws: &mut [[L::Word; N]; TILE],
        fetch: impl Fn(usize),
    ) {
        // As many streams as fit in the registers advance together.
        let together = N.min(if L::WIDTH == 8 { 4 } else { 2 });
        for first in (0..N / together).map(|turn| turn * together) {
            let mut own: [_; N] = std::array::from_fn(
                #[inline(always)]
                |j| streams[first + j % together].clone(),
            );
            let draws = &mut draws.as_chunks_mut().0[..self.words];
            for (index, [high, low]) in draws.iter_mut().enumerate() {
                if first == 0 {
                    fetch(self.pairs.start + 2 * index);
                    fetch(self.pairs.start + 2 * index + 1);
                }
                for j in 0..together {
                    [high[first + j], low[first + j]] = lane.halves(own[j].word());
                }
            }
            for (stream, own) in streams[first..first + together].iter_mut().zip(&own) {
                *stream = own.clone();
            }
        }
    }
}

impl Chunk {
    /// Moves a tile's entries of the chunk's `q` towards their draws. `values` is `γV` by state, and `fetch` says
    /// that it is too large for the cache.
    #[inline(always)]
    pub fn update<L: Lane, const N: usize>(
        &self,
        lane: L,
        (tile, draws): (&Tile, &[[L::Word; N]; TILE]),
        q: &mut [[L::Float; N]],
        stepsize: L::Float,
        values: &[[L::Float; N]],
        fetch: bool,
    ) {
        let mut ahead = tile.next + LOOK_AHEAD;
        let fetch_cells = L::WIDTH > 1 && self.has_long_tables();
        let q = &mut q[tile.pairs.clone()];
        self.for_each(
            tile,
            #[inline(always)]
            |place, row| {
                if fetch {
                    std::hint::cold_path();
                    let later = ahead..ahead + row.compared();
                    ahead = later.end;
                    for &next in self.next.get(later).unwrap_or_default() {
                        prefetch(values, next as usize);
                    }
                }
                if fetch_cells {
                    std::hint::cold_path();
                    row.fetch_following::<L, N>(&draws[(place.draw() + 1) % TILE]);
                }
                let targets = row.targets(lane, &draws[place.draw()], values);
                let x = &mut q[place.pair()];
                for j in 0..N {
                    x[j] = x[j] + stepsize * (targets[j] - x[j]);
                }
            },
        );
    }
}
