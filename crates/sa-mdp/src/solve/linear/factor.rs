//! Eliminating the states of a chain one by one, within a budget of memory.
//!
//! This is an LU factorisation without subtraction, after Grassmann, Taksar and Heyman: a pivot is
//! the sum of the probabilities of leaving, never 1 minus that of staying. It needs no pivoting and
//! keeps its digits however slowly the chain ends. Fill beyond the budget is dropped, which leaves
//! a preconditioner.

use std::{cmp::Reverse, collections::BinaryHeap, ops::Range};

use super::{Matrix, Side, matrix::leak, order::Order};

/// The factors of `I − γP`, with states named by their position in the order.
pub(super) struct Factors {
    pub order: Order,
    /// Steps to earlier components, which are never eliminated.
    outer: Triangle,
    /// How often each earlier state of the component is passed through.
    lower: Triangle,
    /// The probability of each later state of the component being the next one entered.
    upper: Triangle,
    /// One over the probability of not coming back through earlier states.
    inverse_pivot: Vec<f64>,
    /// Whether nothing was dropped.
    pub exact: bool,
}

/// Sparse rows of numbers that are not negative.
struct Triangle {
    first: Vec<usize>,
    column: Vec<u32>,
    weight: Vec<f64>,
}

impl Triangle {
    fn new(rows: usize) -> Self {
        let mut first = Vec::with_capacity(rows + 1);
        first.push(0);
        Self {
            first,
            column: Vec::with_capacity(rows),
            weight: Vec::with_capacity(rows),
        }
    }

    #[inline]
    fn push(&mut self, column: usize, weight: f64) {
        self.column.push(column as u32);
        self.weight.push(weight);
    }

    fn close_row(&mut self) {
        self.first.push(self.column.len());
    }

    #[inline]
    fn row(&self, row: usize) -> impl Iterator<Item = (usize, f64)> {
        let range = self.first[row]..self.first[row + 1];
        let columns = self.column[range.clone()]
            .iter()
            .map(|&column| column as usize);
        columns.zip(self.weight[range].iter().copied())
    }

    #[inline]
    fn gather(&self, row: usize, x: &[f64]) -> f64 {
        self.row(row)
            .map(|(column, weight)| weight * x[column])
            .sum()
    }

    #[inline]
    fn scatter(&self, row: usize, x: &mut [f64]) {
        let here = x[row];
        self.row(row)
            .for_each(|(column, weight)| x[column] += weight * here);
    }
}

/// The row being eliminated.
struct WorkingRow {
    position: usize,
    /// By position; 0 where there is no entry.
    weight: Vec<f64>,
    earlier: BinaryHeap<Reverse<u32>>,
    later: Vec<u32>,
    entries: usize,
}

impl WorkingRow {
    #[inline]
    fn lacks(&self, column: usize) -> bool {
        self.weight[column] == 0.0 && column != self.position
    }

    /// Adds to an entry. A step back to the row's own state needs none.
    #[inline]
    fn add(&mut self, column: usize, weight: f64) {
        if column == self.position || weight == 0.0 {
            return;
        }
        if self.weight[column] == 0.0 {
            self.entries += 1;
            if column < self.position {
                self.earlier.push(Reverse(column as u32));
            } else {
                self.later.push(column as u32);
            }
        }
        self.weight[column] += weight;
    }
}

impl Factors {
    /// Factors a chain. The memory allowed is proportional to `effort` and to the chain's size.
    pub fn new(chain: &Matrix, order: Order, effort: usize) -> Self {
        let states = chain.states;
        let [mut outer, mut lower, mut upper] = [(); 3].map(|()| Triangle::new(states));
        let mut inverse_pivot = Vec::with_capacity(states);
        // The probability of leaving the component, or being dropped, before any later state.
        let mut escapes: Vec<f64> = Vec::with_capacity(states);
        let mut row = WorkingRow {
            position: 0,
            weight: vec![0.0; states],
            earlier: BinaryHeap::new(),
            later: vec![],
            entries: 0,
        };
        let negligible = 0.01 / (effort * effort * effort) as f64;
        let mut allowance = 0;
        let mut exact = true;
        for component in components(&order) {
            for position in component.clone() {
                let (next, probability) = chain.row(order.states[position] as usize);
                let mut escape = leak(next, chain.criterion.discount());
                (row.position, row.entries) = (position, 0);
                for (&next, probability) in next.iter().zip(probability) {
                    let weight = chain.criterion.discount() * probability;
                    match order
                        .position
                        .get(next as usize)
                        .map(|&column| column as usize)
                    {
                        Some(column) if column >= component.start => row.add(column, weight),
                        Some(column) => {
                            outer.push(column, weight);
                            escape += weight;
                        }
                        None => escape += weight,
                    }
                }
                // A short row keeps all its fill. A longer one draws on what earlier rows saved.
                let short = row.entries + 3;
                allowance += effort * (2 * row.entries + 8);
                while let Some(Reverse(via)) = row.earlier.pop() {
                    let via = via as usize;
                    let through = std::mem::take(&mut row.weight[via]);
                    lower.push(via, through);
                    escape += through * escapes[via];
                    for (column, onward) in upper.row(via) {
                        let weight = through * onward;
                        let full = row.entries >= short
                            && (weight < negligible || row.entries >= allowance);
                        if full && row.lacks(column) {
                            escape += weight;
                            exact = false;
                        } else {
                            row.add(column, weight);
                        }
                    }
                }
                allowance = allowance.saturating_sub(row.entries);
                let onward: f64 = row.later.iter().map(|&s| row.weight[s as usize]).sum();
                let inverse = 1.0 / (escape + onward);
                for column in row.later.drain(..).map(|column| column as usize) {
                    upper.push(column, std::mem::take(&mut row.weight[column]) * inverse);
                }
                escapes.push(escape * inverse);
                inverse_pivot.push(inverse);
                [&mut outer, &mut lower, &mut upper]
                    .into_iter()
                    .for_each(Triangle::close_row);
            }
        }
        Self {
            order,
            outer,
            lower,
            upper,
            inverse_pivot,
            exact,
        }
    }

    /// Solves the factored system for `b`. `work` has an entry for each state.
    pub fn solve(&self, side: Side, b: &[f64], x: &mut [f64], work: &mut [f64]) {
        for (entry, &state) in work.iter_mut().zip(&self.order.states) {
            *entry = b[state as usize];
        }
        match side {
            Side::Values => components(&self.order).for_each(|rows| self.values(rows, work)),
            Side::Visits => components(&self.order)
                .rev()
                .for_each(|rows| self.visits(rows, work)),
        }
        for (entry, &position) in x.iter_mut().zip(&self.order.position) {
            *entry = work[position as usize];
        }
    }

    fn values(&self, component: Range<usize>, x: &mut [f64]) {
        for row in component.clone() {
            let total = x[row] + self.outer.gather(row, x) + self.lower.gather(row, x);
            x[row] = total * self.inverse_pivot[row];
        }
        for row in component.rev() {
            x[row] += self.upper.gather(row, x);
        }
    }

    fn visits(&self, component: Range<usize>, x: &mut [f64]) {
        for row in component.clone() {
            self.upper.scatter(row, x);
        }
        for row in component.rev() {
            x[row] *= self.inverse_pivot[row];
            self.lower.scatter(row, x);
            self.outer.scatter(row, x);
        }
    }
}

fn components(order: &Order) -> impl DoubleEndedIterator<Item = Range<usize>> {
    order
        .starts
        .windows(2)
        .map(|ends| ends[0] as usize..ends[1] as usize)
}
