//! Arithmetic that records itself.

use std::{
    cell::RefCell,
    iter::Sum,
    ops::{Add, Div, Mul, Neg, Sub},
};

use sa_core::{
    kernel::{Scalar, fearless_simd::Level},
    with_simd,
};

use super::formula::{Operand, Operation, Source, Step};

/// A number in the formula of a state's value. See [`QLearning::with_value`](crate::QLearning::with_value).
///
/// It has `+`, `-`, `*` and `/`, with another term or an `f64`. It cannot be compared or read, because the
/// formula is recorded once and then used for all Q-values.
#[derive(Clone, Copy, Debug)]
pub struct Term<'t> {
    /// A constant has none.
    steps: Option<&'t RefCell<Vec<Step>>>,
    operand: Operand,
}

/// The steps and the value of a formula in so many Q-values.
pub(super) fn record(
    actions: usize,
    formula: impl for<'t> FnOnce(&[Term<'t>]) -> Term<'t>,
) -> (Vec<Step>, Operand) {
    let steps = RefCell::default();
    let q = (0..actions as u32).map(|action| Term::new(&steps, Source::Action(action)));
    let value = formula(&q.collect::<Vec<_>>()).operand;
    (steps.into_inner(), value)
}

impl<'t> Term<'t> {
    fn new(steps: &'t RefCell<Vec<Step>>, source: Source) -> Self {
        Self {
            steps: Some(steps),
            operand: Operand { source, scale: 1.0 },
        }
    }

    fn constant(self) -> Option<f64> {
        self.steps.is_none().then_some(self.operand.scale)
    }

    fn times(mut self, factor: f64) -> Self {
        self.operand.scale *= factor;
        self
    }

    fn with(self, operation: Operation, other: Self) -> Self {
        let operands = [self.operand, other.operand];
        let Some(steps) = self.steps.or(other.steps) else {
            let [a, b] = operands.map(|operand| [operand.scale]);
            let [result] = with_simd!(Level::baseline(), it => operation.apply(Scalar(it), a, b));
            return result.into();
        };
        let mut list = steps.borrow_mut();
        list.push(Step {
            operation,
            operands,
        });
        Self::new(steps, Source::Result(list.len() as u32))
    }

    /// The largest of some terms, or −∞ if there are none.
    pub fn max_of(terms: &[Self]) -> Self {
        let largest = terms.iter().copied().reduce(Self::max);
        largest.unwrap_or(f64::NEG_INFINITY.into())
    }

    /// The larger of the two.
    #[must_use]
    pub fn max(self, other: impl Into<Self>) -> Self {
        self.with(Operation::Max, other.into())
    }

    /// The smaller of the two.
    #[must_use]
    pub fn min(self, other: impl Into<Self>) -> Self {
        self.with(Operation::Min, other.into())
    }

    /// `e` to this power. It overflows above 709, so take the largest of several powers out first.
    #[must_use]
    pub fn exp(self) -> Self {
        self.with(Operation::Exp, 0.0.into())
    }

    /// The natural logarithm, which is NaN unless the term is positive.
    #[must_use]
    pub fn ln(self) -> Self {
        self.with(Operation::Ln, 0.0.into())
    }
}

impl From<f64> for Term<'_> {
    fn from(constant: f64) -> Self {
        Self {
            steps: None,
            operand: Operand::constant(constant),
        }
    }
}

impl<'t> From<&Term<'t>> for Term<'t> {
    fn from(term: &Self) -> Self {
        *term
    }
}

impl Neg for Term<'_> {
    type Output = Self;

    fn neg(self) -> Self {
        self.times(-1.0)
    }
}

impl<T: Into<Self>> Sum<T> for Term<'_> {
    fn sum<I: Iterator<Item = T>>(terms: I) -> Self {
        let sum = terms.map(T::into).reduce(|sum, term| sum + term);
        sum.unwrap_or(0.0.into())
    }
}

/// Defines an operator with a term, a reference to one or an `f64` on either side.
macro_rules! operator {
    ($trait:ident, $name:ident, |$a:ident, $b:ident| $result:expr) => {
        impl<T: Into<Self>> $trait<T> for Term<'_> {
            type Output = Self;

            fn $name(self, other: T) -> Self {
                let ($a, $b): (Self, Self) = (self, other.into());
                $result
            }
        }

        impl<'t, T: Into<Term<'t>>> $trait<T> for &Term<'t> {
            type Output = Term<'t>;

            fn $name(self, other: T) -> Term<'t> {
                (*self).$name(other)
            }
        }

        impl<'t> $trait<Term<'t>> for f64 {
            type Output = Term<'t>;

            fn $name(self, other: Term<'t>) -> Term<'t> {
                Term::from(self).$name(other)
            }
        }
    };
}

operator!(Add, add, |a, b| a.with(Operation::Add, b));
operator!(Sub, sub, |a, b| a.with(Operation::Add, -b));
operator!(Mul, mul, |a, b| match (a.constant(), b.constant()) {
    (_, Some(factor)) => a.times(factor),
    (Some(factor), _) => b.times(factor),
    _ => a.with(Operation::Multiply, b),
});
operator!(Div, div, |a, b| match b.constant() {
    Some(divisor) => a.times(divisor.recip()),
    None => a.with(Operation::Divide, b),
});
