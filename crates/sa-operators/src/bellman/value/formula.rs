//! A state's value as a list of steps, which can be replayed and differentiated.

use sa_core::{kernel::Lane, norms::largest};

use super::elementary::{exp, ln};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Source {
    /// The Q-value of an action.
    Action(u32),
    /// The result of a step, counted from 1. Result 0 is the number 1.
    Result(u32),
}

/// A multiple of a number that is at hand.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Operand {
    pub source: Source,
    pub scale: f64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Operation {
    Add,
    Multiply,
    Divide,
    Max,
    Min,
    /// These two ignore their second operand.
    Exp,
    Ln,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Step {
    pub operation: Operation,
    pub operands: [Operand; 2],
}

#[derive(Clone, Copy)]
pub(in crate::bellman) struct Formula<'a> {
    pub(super) steps: &'a [Step],
    pub(super) value: Operand,
    /// Whether it [is a sum](is_sum).
    pub(super) is_sum: bool,
}

/// Whether each step adds an action or a constant to the result of the one before, and the value is the last.
pub(super) fn is_sum(steps: &[Step], value: Operand) -> bool {
    let result = |step: usize| Source::Result(step as u32);
    let is_given = |it: Operand| matches!(it.source, Source::Action(_) | Source::Result(0));
    let adds = |(index, step): (usize, &Step)| {
        let [sum, term] = step.operands;
        let goes_on = index == 0 || (sum.source == result(index) && sum.scale == 1.0);
        step.operation == Operation::Add && goes_on && is_given(term)
    };
    !steps.is_empty() && value.source == result(steps.len()) && steps.iter().enumerate().all(adds)
}

impl Operand {
    pub fn constant(scale: f64) -> Self {
        let source = Source::Result(0);
        Self { source, scale }
    }

    #[inline(always)]
    fn read<L: Lane, const N: usize>(
        self,
        lane: L,
        q: &[[L::Float; N]],
        results: &[[L::Float; N]],
    ) -> [L::Float; N] {
        let mut numbers = match self.source {
            Source::Action(action) => q[action as usize],
            Source::Result(step) => results[step as usize],
        };
        for number in &mut numbers {
            *number = *number * lane.splat(self.scale);
        }
        numbers
    }
}

impl Operation {
    #[inline(always)]
    pub fn apply<L: Lane, const N: usize>(
        self,
        lane: L,
        mut a: [L::Float; N],
        b: [L::Float; N],
    ) -> [L::Float; N] {
        // The choice is made once for all the registers.
        macro_rules! each {
            ($j:ident => $result:expr) => {
                for $j in 0..N {
                    a[$j] = $result;
                }
            };
        }
        match self {
            Self::Add => each!(j => a[j] + b[j]),
            Self::Multiply => each!(j => a[j] * b[j]),
            Self::Divide => each!(j => a[j] / b[j]),
            Self::Max => each!(j => L::max(a[j], b[j])),
            Self::Min => each!(j => L::min(a[j], b[j])),
            Self::Exp => each!(j => exp(lane, a[j])),
            Self::Ln => each!(j => ln(lane, a[j])),
        }
        a
    }

    /// The derivatives of the `result` by the operands.
    fn derivatives(self, [a, b]: [f64; 2], result: f64) -> [f64; 2] {
        match self {
            Self::Add => [1.0, 1.0],
            Self::Multiply => [b, a],
            Self::Divide => [b.recip(), -result / b],
            Self::Max | Self::Min if result == a => [1.0, 0.0],
            Self::Max | Self::Min => [0.0, 1.0],
            Self::Exp => [result, 0.0],
            Self::Ln => [a.recip(), 0.0],
        }
    }
}

impl Formula<'_> {
    /// What [`replay`](Self::replay) gives. A sum stays in registers, and leaves no results.
    #[inline(always)]
    pub fn value<L: Lane, const N: usize>(
        self,
        lane: L,
        q: &[[L::Float; N]],
        results: &mut [[L::Float; N]],
    ) -> [L::Float; N] {
        if !self.is_sum {
            return self.replay(lane, q, results);
        }
        let mut sum = self.steps[0].operands[0].read(lane, q, results);
        for step in self.steps {
            sum = Operation::Add.apply(lane, sum, step.operands[1].read(lane, q, results));
        }
        Operation::Multiply.apply(lane, sum, [lane.splat(self.value.scale); N])
    }

    /// The value at the Q-values `q`. `results` must start with 1, and have room for every step after that.
    #[inline(always)]
    pub fn replay<L: Lane, const N: usize>(
        self,
        lane: L,
        q: &[[L::Float; N]],
        results: &mut [[L::Float; N]],
    ) -> [L::Float; N] {
        for (index, step) in self.steps.iter().enumerate() {
            let [a, b] = step.operands;
            let (a, b) = (a.read(lane, q, results), b.read(lane, q, results));
            results[index + 1] = step.operation.apply(lane, a, b);
        }
        self.value.read(lane, q, results)
    }

    /// Writes the derivative by each Q-value, given the `results` of a replay. Returns a bound on the
    /// rounding of the value: twice the sum of each step's own, weighted by what it does to the value.
    pub(super) fn slopes(self, q: &[f64], results: &[f64], slopes: &mut [f64]) -> f64 {
        /// The most that a step's result is off, in units of `f64::EPSILON` times its size.
        const STEP_ROUNDING: f64 = 4.0;
        let place = |operand: Operand| match operand.source {
            Source::Action(action) => action as usize,
            Source::Result(step) => q.len() + step as usize,
        };
        let numbers = [q, results].concat();
        let read = |operand: Operand| operand.scale * numbers[place(operand)];
        let mut effects = vec![0.0; numbers.len()];
        effects[place(self.value)] = self.value.scale;
        // Beside a tie, the rounding of the side that a maximum leaves out counts too.
        let mut sizes = read(self.value).abs() + largest(q.iter().copied());
        for (index, step) in self.steps.iter().enumerate().rev() {
            let (effect, result) = (effects[q.len() + index + 1], results[index + 1]);
            if effect == 0.0 {
                continue;
            }
            sizes += STEP_ROUNDING * (effect * result).abs();
            let derivatives = step.operation.derivatives(step.operands.map(read), result);
            for (operand, derivative) in step.operands.into_iter().zip(derivatives) {
                effects[place(operand)] += effect * derivative * operand.scale;
                sizes += (effect * derivative * read(operand)).abs();
            }
        }
        slopes.copy_from_slice(&effects[..q.len()]);
        2.0 * f64::EPSILON * sizes
    }
}
