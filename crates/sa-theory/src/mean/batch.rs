//! The search of [`upper_mean`](super::upper_mean), for several means at once on the vector unit.
//!
//! It is Newton's method on the logarithm of the distance, as a function of that of `ν` less the largest atom.
//! Every `ν` gives a true bound, so the search can only cost width or time.

use sa_core::kernel::fearless_simd::{Level, dispatch, f64x8, mask64x8, prelude::*};

use super::{
    Atom, LONGEST_STEP, MOST_STEPS, SETTLED, UpperMean, around_zero,
    lanes::{exp_m1, larger, ln, ln_1p},
    roundings,
};

const LANES: usize = 8;

/// A step of the search is a long chain of operations that wait for each other. This many vectors take each
/// stage of it together, which keeps the processor busy.
const GROUPS: usize = 6;

/// One atom of each mean. A mean that has no more atoms has the weight 0.
#[derive(Clone, Copy, Debug, Default)]
#[repr(align(64))]
struct Row {
    values: [f64; LANES],
    weights: [f64; LANES],
}

/// The means of one vector.
#[derive(Clone, Debug, Default)]
struct Group {
    /// Those that no mean has reached are empty.
    rows: Vec<Row>,
    longest: usize,
    tops: [f64; LANES],
    distances: [f64; LANES],
    /// 0 where there is none.
    hints: [f64; LANES],
    /// How many atoms each has.
    lengths: [usize; LANES],
}

/// Bounds up to [`CAPACITY`](Self::CAPACITY) means together, several times as fast as one by one.
///
/// No bound depends on the other means, or on the instruction set.
///
/// ```
/// use sa_theory::mean::{Atom, MeanBatch};
///
/// let mut batch = MeanBatch::default();
/// for distance in [0.01, 0.001] {
///     batch.push(1.0, distance, None).push(Atom { value: 0.0, weight: 1.0 });
/// }
/// let found = batch.bound();
/// assert!(found[0].bound < 0.01 && found[1].bound < 0.001);
/// ```
#[derive(Clone, Debug)]
pub struct MeanBatch {
    level: Level,
    groups: [Group; GROUPS],
    means: usize,
    found: [UpperMean; GROUPS * LANES],
}

/// Where the atoms of one mean of a [`MeanBatch`] go.
#[derive(Debug)]
pub struct Atoms<'a> {
    rows: &'a mut Vec<Row>,
    length: &'a mut usize,
    lane: usize,
}

impl Atoms<'_> {
    /// Adds one.
    #[inline]
    pub fn push(&mut self, atom: Atom) {
        let place = *self.length;
        if place == self.rows.len() {
            self.rows.push(Row::default());
        }
        let row = &mut self.rows[place];
        row.values[self.lane] = atom.value;
        row.weights[self.lane] = atom.weight;
        *self.length = place + 1;
    }
}

impl Default for MeanBatch {
    fn default() -> Self {
        Self::on(Level::new())
    }
}

impl MeanBatch {
    /// The most means that it holds.
    pub const CAPACITY: usize = GROUPS * LANES;

    /// An empty batch that uses an instruction set.
    pub fn on(level: Level) -> Self {
        Self {
            level,
            groups: Default::default(),
            means: 0,
            found: [UpperMean::default(); Self::CAPACITY],
        }
    }

    /// Adds a mean, as it would be given to [`upper_mean`](super::upper_mean). Its atoms are added to the result.
    ///
    /// # Panics
    ///
    /// If the batch is full.
    #[inline]
    pub fn push(&mut self, top: f64, distance: f64, hint: Option<f64>) -> Atoms<'_> {
        let (group, lane) = (&mut self.groups[self.means / LANES], self.means % LANES);
        group.tops[lane] = top;
        group.distances[lane] = distance;
        group.hints[lane] = hint.unwrap_or(0.0);
        group.lengths[lane] = 0;
        self.means += 1;
        Atoms {
            rows: &mut group.rows,
            length: &mut group.lengths[lane],
            lane,
        }
    }

    /// Adds a mean whose bound is the [`excess`](super::excess) of these numbers.
    ///
    /// # Panics
    ///
    /// If the batch is full.
    #[inline]
    pub fn push_excess(&mut self, variance: f64, above: f64, room: f64, distance: f64) {
        let (atoms, top) = around_zero(variance, above, room);
        let mut added = self.push(top, distance, None);
        for atom in atoms {
            added.push(atom);
        }
    }

    /// The bounds, in the order in which the means were added. It leaves the batch empty.
    pub fn bound(&mut self) -> &[UpperMean] {
        dispatch!(self.level, simd => self.search(simd));
        &self.found[..std::mem::take(&mut self.means)]
    }

    #[inline(always)]
    fn search<S: Simd>(&mut self, simd: S) {
        let groups = &mut self.groups[..self.means.div_ceil(LANES)];
        let mut searches = [None; GROUPS];
        for (place, group) in groups.iter_mut().enumerate() {
            let used = LANES.min(self.means - place * LANES);
            searches[place] = Some(Search::new(simd, group, used));
        }
        for _ in 0..MOST_STEPS {
            for (search, group) in searches.iter_mut().flatten().zip(&*groups) {
                if search.is_open.any_true() {
                    search.tilt =
                        Tilt::new(&group.rows[..group.longest], search.pole - search.mean);
                }
            }
            let mut is_done = true;
            for search in searches.iter_mut().flatten() {
                if search.is_open.any_true() {
                    search.judge();
                }
            }
            for search in searches.iter_mut().flatten() {
                if search.is_open.any_true() {
                    search.step();
                    is_done = false;
                }
            }
            if is_done {
                break;
            }
        }
        for (place, found) in self.found[..self.means].iter_mut().enumerate() {
            if let Some(search) = &searches[place / LANES] {
                let lane = place % LANES;
                *found = UpperMean {
                    bound: search.best_bound[lane],
                    mean: search.mean[lane],
                    hint: search.best_hint[lane],
                    pole: search.best_pole[lane],
                    scale: search.best_scale[lane],
                };
            }
        }
        for group in groups {
            group.rows[..std::mem::take(&mut group.longest)].fill(Row::default());
        }
    }
}

/// The search for the `ν` of each mean in a group.
#[derive(Clone, Copy)]
struct Search<S: Simd> {
    top: f64x8<S>,
    distance: f64x8<S>,
    mean: f64x8<S>,
    most: f64x8<S>,
    rounding: f64x8<S>,
    /// The least that `ν` may be lifted above the largest atom, and the lifts known to be too low and too high.
    least: f64x8<S>,
    below: f64x8<S>,
    above: f64x8<S>,
    /// The `ν` that is being tried.
    lift: f64x8<S>,
    pole: f64x8<S>,
    tilt: Tilt<S>,
    /// The slope of the tilt's distance in the logarithm of the lift.
    slope: f64x8<S>,
    is_too_low: mask64x8<S>,
    is_open: mask64x8<S>,
    best_bound: f64x8<S>,
    best_hint: f64x8<S>,
    best_pole: f64x8<S>,
    best_scale: f64x8<S>,
}

impl<S: Simd> Search<S> {
    /// For the first so many lanes. It centres the group's atoms.
    #[inline(always)]
    fn new(simd: S, group: &mut Group, used: usize) -> Self {
        let zero = f64x8::splat(simd, 0.0);
        let top = f64x8::load_array(simd, group.tops);
        let distance = f64x8::load_array(simd, group.distances);
        group.longest = group.lengths[..used].iter().copied().max().unwrap_or(0);
        let (mean, most, variance) = centre(simd, &mut group.rows[..group.longest]);
        let size = mean.abs() + top.abs() + variance.sqrt();
        let rounding = f64x8::load_array(simd, group.lengths.map(roundings)) * size;
        let is_used = mask64x8::from_bitmask(simd, (1 << used) - 1);

        let least = larger(rounding, top - most);
        let hint = f64x8::load_array(simd, group.hints);
        // With many samples, `ν` lies about this far above the mean.
        let usual = (variance / (distance + distance)).sqrt();
        let guess = usual * usual / (usual + (most - mean));
        let lift = larger(least, hint.simd_gt(zero).select(hint, guess));
        Self {
            top,
            distance,
            mean,
            most,
            rounding,
            least,
            below: zero,
            above: f64x8::splat(simd, f64::INFINITY),
            lift,
            pole: larger(top, most + lift),
            tilt: Tilt::new(&[], zero),
            slope: zero,
            is_too_low: is_used,
            is_open: is_used & (top - mean).simd_gt(rounding),
            best_bound: top,
            best_hint: zero,
            best_pole: top,
            best_scale: zero,
        }
    }

    /// Keeps the bound from the tilt where it is the best so far, and closes the searches that are settled.
    #[inline(always)]
    fn judge(&mut self) {
        let Tilt {
            mean_log,
            first,
            second,
        } = self.tilt;
        let height = self.pole - self.mean;
        let shrink = exp_m1(mean_log - self.distance);
        let bound = self.mean - height * shrink + self.rounding;
        let is_least = self.lift.simd_le(self.least);
        let is_better = self.is_open & bound.simd_lt(self.best_bound);
        // A `ν` at the top is likely to stay there, wherever that moves.
        let hint = is_least.select(f64x8::splat(height.simd, f64::MIN_POSITIVE), self.lift);
        self.best_bound = is_better.select(bound, self.best_bound);
        self.best_hint = is_better.select(hint, self.best_hint);
        self.best_pole = is_better.select(self.pole, self.best_pole);
        self.best_scale = is_better.select(height * (shrink + 1.0), self.best_scale);

        // The bound's slope in `−ν`, which is about the tilt's distance less the one wanted.
        let surplus = shrink + first + shrink * first;
        self.is_too_low = surplus.simd_gt(0.0);
        self.slope = (first * first - second) * self.lift / ((first + 1.0) * height);
        let is_settled = surplus.abs().simd_lt(self.slope.abs() * SETTLED);
        self.is_open &= !is_settled & (self.is_too_low | !is_least);
    }

    /// Newton's step, or else one that halves what is left.
    #[inline(always)]
    fn step(&mut self) {
        let zero = f64x8::splat(self.lift.simd, 0.0);
        self.below = self.is_too_low.select(self.lift, self.below);
        self.above = self.is_too_low.select(self.above, self.lift);
        let reached = self.tilt.mean_log + ln_1p(self.tilt.first, (self.tilt.first + 1.0).recip());
        let step = ln(self.distance / reached) * (reached / self.slope);
        let step = larger(zero - LONGEST_STEP, -larger(zero - LONGEST_STEP, -step));
        let has_step = reached.simd_gt(zero) & self.slope.simd_lt(zero);
        let lift = self.lift + self.lift * exp_m1(step);
        let lift = larger(self.least, has_step.select(lift, zero));
        let between = (larger(self.least, self.below) * self.above).sqrt();
        let fallback = self.above.is_finite().select(between, self.below * 4.0);
        self.lift = (lift.simd_gt(self.below) & lift.simd_lt(self.above)).select(lift, fallback);
        self.pole = larger(self.top, self.most + self.lift);
    }
}

/// Takes the mean from every value, and returns it with the largest value and the variance.
#[inline(always)]
fn centre<S: Simd>(simd: S, rows: &mut [Row]) -> (f64x8<S>, f64x8<S>, f64x8<S>) {
    let zero = f64x8::splat(simd, 0.0);
    let mut mean = zero;
    let mut most = f64x8::splat(simd, f64::NEG_INFINITY);
    for row in rows.iter() {
        let value = f64x8::load_array(simd, row.values);
        let weight = f64x8::load_array(simd, row.weights);
        mean += weight * value;
        most = weight.simd_gt(zero).select(larger(most, value), most);
    }
    let mut variance = zero;
    for row in rows {
        let weight = f64x8::load_array(simd, row.weights);
        let offset = f64x8::load_array(simd, row.values) - mean;
        let offset = weight.simd_gt(zero).select(offset, zero);
        variance += weight * offset * offset;
        row.values = offset.to_array();
    }
    (mean, most, variance)
}

/// Centred atoms, reweighted by `1/(height − x)`.
#[derive(Clone, Copy)]
struct Tilt<S: Simd> {
    /// The mean of `ln(1 − x/height)`.
    mean_log: f64x8<S>,
    /// The first two moments of `x/(height − x)`.
    first: f64x8<S>,
    second: f64x8<S>,
}

impl<S: Simd> Tilt<S> {
    #[inline(always)]
    fn new(rows: &[Row], height: f64x8<S>) -> Self {
        let simd = height.simd;
        let zero = f64x8::splat(simd, 0.0);
        let mut tilt = Self {
            mean_log: zero,
            first: zero,
            second: zero,
        };
        for row in rows {
            let weight = f64x8::load_array(simd, row.weights);
            let rise = f64x8::load_array(simd, row.values) / height;
            let inverse = (-rise + 1.0).recip();
            let gain = rise * inverse;
            tilt.mean_log += weight * ln_1p(-rise, inverse);
            tilt.first += weight * gain;
            tilt.second += weight * gain * gain;
        }
        tilt
    }
}
