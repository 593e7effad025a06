/// Counts how often each pair is drawn, and caps that count.
#[derive(Clone, Debug)]
pub struct Visits {
    counts: Vec<u64>,
    most: u64,
    limit: u64,
}

impl Visits {
    /// No draws yet. Drawing stops once some pair has had `limit` of them.
    pub fn new(limit: Option<u64>) -> Self {
        Self {
            counts: Vec::new(),
            most: 0,
            limit: limit.unwrap_or(u64::MAX),
        }
    }

    /// The most draws that any pair has had.
    pub fn most(&self) -> u64 {
        self.most
    }

    /// Whether the limit has been reached.
    pub fn is_spent(&self) -> bool {
        self.most >= self.limit
    }

    /// Counts up to `count` draws of every pair, and returns how many the limit allows.
    pub fn sweeps(&mut self, count: u64) -> u64 {
        let allowed = count.min(self.limit - self.most);
        self.most += allowed;
        allowed
    }

    /// Calls `draw`, which returns one of `pairs` pairs, up to `count` times.
    #[inline]
    pub(crate) fn draw(&mut self, pairs: usize, count: u64, mut draw: impl FnMut() -> usize) {
        self.counts.resize(pairs, 0);
        for _ in 0..count {
            if self.is_spent() {
                break;
            }
            let count = &mut self.counts[draw()];
            *count += 1;
            self.most = self.most.max(*count);
        }
    }
}
