//! Sums of samples at one point.

use ndarray::{ArrayView1, ArrayViewMut1, AsArray};
use rayon::prelude::*;
use sa_norms::{Norm, largest};
use serde::{Deserialize, Serialize};

use crate::{
    CoreError, Sampler, Streams, any_float,
    kernel::{
        TallySection,
        share::{STRETCH, higher, lower},
    },
};

/// What a [`Tally`] holds, of `Y = sample − x`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Totals {
    /// `x`.
    pub point: Vec<f64>,
    /// How many samples there are.
    pub count: u64,
    /// The sum of `Y`.
    pub sum: Vec<f64>,
    /// The sum of the square of each coordinate of `Y`.
    pub squares: Vec<f64>,
    /// The largest coordinate of any `Y` in absolute value, or NaN if one was.
    #[serde(with = "any_float")]
    pub largest: f64,
    /// The least entry of any sample.
    #[serde(with = "any_float")]
    pub lowest_entry: f64,
    /// The greatest entry of any sample.
    #[serde(with = "any_float")]
    pub highest_entry: f64,
}

/// Adds up samples that are drawn at one point `x`.
#[derive(Clone, Debug)]
pub struct Tally {
    norm: Norm,
    scratch: Vec<f64>,
    totals: Totals,
}

impl Tally {
    /// An empty tally at `point`.
    ///
    /// # Errors
    ///
    /// If the point has the wrong length, or is not finite.
    pub fn new<'a>(norm: &Norm, point: impl AsArray<'a, f64>) -> Result<Self, CoreError> {
        let point = point.into();
        let totals = Totals {
            point: point.to_vec(),
            count: 0,
            sum: vec![0.0; point.len()],
            squares: vec![0.0; point.len()],
            largest: 0.0,
            lowest_entry: f64::INFINITY,
            highest_entry: f64::NEG_INFINITY,
        };
        Self::from_totals(norm, totals)
    }

    /// A tally that goes on from saved totals.
    ///
    /// # Errors
    ///
    /// If they have the wrong length, or the point is not finite.
    pub fn from_totals(norm: &Norm, totals: Totals) -> Result<Self, CoreError> {
        CoreError::check_point("the point", (&totals.point).into(), norm.dim())?;
        CoreError::check_length("the sum", totals.sum.len(), norm.dim())?;
        CoreError::check_length("the sum of squares", totals.squares.len(), norm.dim())?;
        Ok(Self {
            norm: norm.clone(),
            scratch: vec![0.0; norm.dim()],
            totals,
        })
    }

    /// Where the samples are drawn.
    pub fn point(&self) -> ArrayView1<'_, f64> {
        (&self.totals.point).into()
    }

    /// The sums so far.
    pub fn totals(&self) -> &Totals {
        &self.totals
    }

    /// Adds the sample that `sample(x, out)` writes.
    #[inline(always)]
    pub fn add_with(&mut self, sample: impl FnOnce(ArrayView1<f64>, ArrayViewMut1<f64>)) {
        let Self {
            norm,
            scratch,
            totals,
        } = self;
        sample((&totals.point).into(), (&mut *scratch).into());
        let (mut lowest, mut highest) = (totals.lowest_entry, totals.highest_entry);
        for ((y, x), sum) in scratch.iter_mut().zip(&totals.point).zip(&mut totals.sum) {
            (lowest, highest) = (lower(lowest, *y), higher(highest, *y));
            *y -= x;
            *sum += *y;
        }
        (totals.lowest_entry, totals.highest_entry) = (lowest, highest);
        norm.to_coordinates(scratch);
        for (squares, y) in totals.squares.iter_mut().zip(&*scratch) {
            *squares += y * y;
        }
        totals.largest = largest([totals.largest, largest(scratch.iter().copied())]);
        totals.count += 1;
    }

    /// Adds `count` samples, one at a time, from the plain generator of the streams.
    #[inline]
    pub fn add_samples_of(
        &mut self,
        sampler: &(impl Sampler + ?Sized),
        count: u64,
        streams: &mut Streams,
    ) {
        for _ in 0..count {
            self.add_with(|x, out| sampler.sample(x, streams.generator(), out));
        }
    }

    /// Adds the sample that differs from `x` in only one coordinate, where its `Y` is `offset(x)`.
    ///
    /// # Panics
    ///
    /// If there is no such coordinate.
    #[inline(always)]
    pub fn add_single(&mut self, coordinate: usize, offset: impl FnOnce(f64) -> f64) {
        let x = self.totals.point[coordinate];
        let y = offset(x);
        if !self.is_by_coordinate() {
            return self.add_with(|point, mut out| {
                out.assign(&point);
                out[coordinate] += y;
            });
        }
        let totals = &mut self.totals;
        totals.sum[coordinate] += y;
        totals.squares[coordinate] += y * y;
        totals.count += 1;
        totals.largest = largest([totals.largest, y]);
        totals.lowest_entry = lower(totals.lowest_entry, x + y);
        totals.highest_entry = higher(totals.highest_entry, x + y);
    }

    /// Whether samples can be added one coordinate at a time, which they can only in the plain max norm.
    #[inline]
    pub fn is_by_coordinate(&self) -> bool {
        self.norm.is_max()
    }

    /// Counts so many samples, whose coordinates `add` gives, on a thread for each of the sections that stop at
    /// `ends`. A coordinate that it leaves out has `Y = 0`.
    ///
    /// `vectors_before(coordinate)` is how many vectors of the streams one thread would have drawn before it
    /// came to a section that starts there. Each call of `add` gets streams that have jumped so far. So neither
    /// the totals nor the streams depend on `ends`.
    ///
    /// # Panics
    ///
    /// Unless the tally [`is_by_coordinate`](Self::is_by_coordinate), and `ends` rise to at most its dimension.
    pub fn add_by_sections(
        &mut self,
        samples: u64,
        ends: &[usize],
        streams: &mut Streams,
        vectors_before: impl Fn(usize) -> u64 + Sync,
        add: impl Fn(&mut Streams, &mut TallySection) + Sync,
    ) {
        assert!(self.is_by_coordinate(), "the norm mixes the coordinates");
        let totals = &mut self.totals;
        let mut rest = TallySection::new(&totals.point, 0, &mut totals.sum, &mut totals.squares);
        let sections: Vec<_> = ends.iter().map(|&end| rest.split_off_before(end)).collect();
        let fill = |mut section: TallySection| {
            let mut streams = streams.clone();
            streams.skip_vectors(vectors_before(section.coordinates().start));
            add(&mut streams, &mut section);
            (streams, section.extremes)
        };
        let filled: Vec<_> = match sections.len() {
            1 => sections.into_iter().map(fill).collect(),
            _ => sections.into_par_iter().map(fill).collect(),
        };
        for (left, extremes) in filled {
            *streams = left;
            extremes.add_to(&mut self.totals);
        }
        self.totals.count += samples;
    }

    /// Empties the tally, and moves it to `point`.
    ///
    /// # Errors
    ///
    /// If the point has the wrong length.
    pub fn restart_at(&mut self, point: &[f64]) -> Result<(), CoreError> {
        CoreError::check_length("the point", point.len(), self.norm.dim())?;
        let totals = &mut self.totals;
        let own = [&mut totals.point, &mut totals.sum, &mut totals.squares];
        let [own, sum, squares] = own.map(|vector| vector.par_chunks_mut(STRETCH));
        let stretches = (own, sum, squares, point.par_chunks(STRETCH)).into_par_iter();
        stretches.for_each(|(own, sum, squares, point)| {
            own.copy_from_slice(point);
            sum.fill(0.0);
            squares.fill(0.0);
        });
        totals.count = 0;
        totals.largest = 0.0;
        (totals.lowest_entry, totals.highest_entry) = (f64::INFINITY, f64::NEG_INFINITY);
        Ok(())
    }
}
