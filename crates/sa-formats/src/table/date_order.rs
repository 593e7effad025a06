//! Dates that end with the year, such as `30-05-2000` and `5/30/2000 9:15 PM`.
//!
//! One cell may not tell whether the day or the month comes first. So both readings are kept, and rows
//! are held back until some cell has only one.

use std::ops::ControlFlow;

use super::{Batch, Flow};
use crate::error::{Cause, Failure};

#[derive(Clone, Copy, PartialEq)]
enum First {
    Day,
    Month,
}

/// Passes a table's batches on, once the order of day and month in them is known.
#[derive(Default)]
pub(super) struct DateOrder {
    first: Option<First>,
    held: Vec<Batch>,
}

impl DateOrder {
    pub fn pass(&mut self, batch: &Batch, consume: &mut impl FnMut(&Batch) -> Flow) -> Flow {
        let has_dates = batch.values.iter().any(|it| !it.month_first.is_empty());
        if !has_dates && self.held.is_empty() {
            return consume(batch);
        }
        self.observe(batch)?;
        self.held.push(batch.clone());
        match self.first {
            Some(first) => self.release(first, consume),
            None => Ok(ControlFlow::Continue(())),
        }
    }

    /// Dates that have two readings to the last are taken if both put the rows in the same order.
    pub fn finish(mut self, consume: &mut impl FnMut(&Batch) -> Flow) -> Result<(), Failure> {
        let Some(top) = self.held.first() else {
            return Ok(());
        };
        for (field, selected) in top.selected.iter().enumerate() {
            let mut times = vec![];
            for values in self.held.iter().map(|batch| &batch.values[field]) {
                let both = |&(row, other): &(usize, f64)| (values.numbers[row], other);
                times.extend(values.month_first.iter().map(both));
            }
            times.sort_by(|a, b| a.0.total_cmp(&b.0));
            if !times.is_sorted_by_key(|time| time.1) {
                let column = selected.heading.clone();
                return Err(Cause::UnclearDates { column }.into());
            }
        }
        self.release(First::Day, consume).map(drop)
    }

    fn observe(&mut self, batch: &Batch) -> Result<(), Failure> {
        for (values, selected) in batch.values.iter().zip(&*batch.selected) {
            for &(row, month_first) in &values.month_first {
                let first = match (values.numbers[row].is_nan(), month_first.is_nan()) {
                    (true, _) => First::Month,
                    (_, true) => First::Day,
                    _ => continue,
                };
                if *self.first.get_or_insert(first) != first {
                    let column = selected.heading.clone();
                    return Err(batch.fail(row, Cause::MixedDates { column }));
                }
            }
        }
        Ok(())
    }

    fn release(&mut self, first: First, consume: &mut impl FnMut(&Batch) -> Flow) -> Flow {
        for mut batch in self.held.drain(..) {
            for values in batch.values.iter_mut().filter(|_| first == First::Month) {
                for &(row, seconds) in &values.month_first {
                    values.numbers[row] = seconds;
                }
            }
            if consume(&batch)?.is_break() {
                return Ok(ControlFlow::Break(()));
            }
        }
        Ok(ControlFlow::Continue(()))
    }
}
