use std::{fmt, sync::Arc};

use serde::{Deserialize, Deserializer, Serialize, Serializer, de, ser};

use crate::{CoreError, Requirement::*};

/// A deterministic sequence of stepsizes `s₀, s₁, …`. It is cheap to clone.
///
/// It is serialised as its [`Family`], so a custom one cannot be.
#[derive(Clone, derive_more::Debug)]
#[debug("Stepsize({self})")]
pub struct Stepsize(Rule);

#[derive(Clone)]
enum Rule {
    BuiltIn(Family),
    Custom(Arc<dyn Fn(u64) -> f64 + Send + Sync>),
}

/// The built-in stepsizes, `β/(k + h)^power`. All are convex in `k`, and none increases.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Family {
    /// `β`.
    pub beta: f64,
    /// `h`.
    pub h: f64,
    /// 1 for the paper's stepsize, and 0 for a constant one.
    pub power: f64,
}

impl Family {
    /// The stepsize at a time that need not be whole.
    #[inline]
    pub fn at(self, time: f64) -> f64 {
        match self.power {
            1.0 => self.beta / (time + self.h),
            0.0 => self.beta,
            // The same on every platform, which `powf` is not.
            power => self.beta / libm::pow(time + self.h, power),
        }
    }

    /// A little over the sum of the stepsizes of some steps: the first one, and the rest by the midpoint rule.
    pub fn sum(self, steps: std::ops::Range<u64>) -> f64 {
        if steps.is_empty() {
            return 0.0;
        }
        let first = steps.start as f64;
        let from = first + self.h + 0.5;
        let log_ratio = libm::log1p((steps.end - steps.start - 1) as f64 / from);
        let integral = match 1.0 - self.power {
            0.0 => log_ratio,
            rise => libm::pow(from, rise) * libm::expm1(rise * log_ratio) / rise,
        };
        self.at(first) + self.beta * integral
    }
}

impl Stepsize {
    /// The paper's `β/(k + h)`.
    ///
    /// # Errors
    ///
    /// If either is not positive and finite.
    pub fn harmonic(beta: f64, h: f64) -> Result<Self, CoreError> {
        Self::polynomial(beta, h, 1.0)
    }

    /// `β/(k + h)^power`, for a power from 0 to 1.
    ///
    /// # Errors
    ///
    /// If a parameter is out of range.
    pub fn polynomial(beta: f64, h: f64, power: f64) -> Result<Self, CoreError> {
        let family = Family {
            beta: Positive.check("β", beta)?,
            h: Positive.check("h", h)?,
            power: UnitInterval.check("the stepsize's power", power)?,
        };
        Positive.check("the first stepsize", family.at(0.0))?;
        Ok(Self(Rule::BuiltIn(family)))
    }

    /// The same stepsize at every step.
    ///
    /// # Errors
    ///
    /// If it is not positive and finite.
    pub fn constant(size: f64) -> Result<Self, CoreError> {
        Self::polynomial(Positive.check("the stepsize", size)?, 1.0, 0.0)
    }

    /// Your own sequence. It must depend on the step alone.
    pub fn custom(at: impl Fn(u64) -> f64 + Send + Sync + 'static) -> Self {
        Self(Rule::Custom(Arc::new(at)))
    }

    /// The stepsize that takes `x_k` to `x_{k+1}`.
    #[inline]
    pub fn at(&self, step: u64) -> f64 {
        match &self.0 {
            Rule::BuiltIn(family) => family.at(step as f64),
            Rule::Custom(at) => at(step),
        }
    }

    /// The parameters, unless the sequence is your own.
    pub fn family(&self) -> Option<Family> {
        match self.0 {
            Rule::BuiltIn(family) => Some(family),
            Rule::Custom(_) => None,
        }
    }

    /// Writes the stepsizes from step `first` on, checking those of a custom sequence.
    #[inline(always)]
    pub(crate) fn fill(&self, first: u64, out: &mut [f64]) -> Result<(), CoreError> {
        match &self.0 {
            Rule::BuiltIn(family) => {
                let first = first as f64;
                for (out, i) in out.iter_mut().zip(0i32..) {
                    *out = family.at(first + f64::from(i));
                }
            }
            Rule::Custom(at) => {
                for (out, step) in out.iter_mut().zip(first..) {
                    *out = at(step);
                    Positive
                        .check("", *out)
                        .map_err(|_| CoreError::Stepsize { step, value: *out })?;
                }
            }
        }
        Ok(())
    }
}

impl fmt::Display for Stepsize {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // Twelve digits hide the rounding in 2/(1 − 0.9).
        let short = |x| crate::significant(x, 12);
        match self.family().map(|s| (short(s.beta), short(s.h), s.power)) {
            None => f.write_str("custom"),
            Some((beta, _, 0.0)) => write!(f, "{beta}"),
            Some((beta, h, 1.0)) => write!(f, "{beta}/(k + {h})"),
            Some((beta, h, power)) => write!(f, "{beta}/(k + {h})^{power}"),
        }
    }
}

impl Serialize for Stepsize {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.family()
            .ok_or_else(|| {
                ser::Error::custom("a custom stepsize is a closure, and cannot be saved")
            })?
            .serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Stepsize {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let Family { beta, h, power } = Family::deserialize(deserializer)?;
        Self::polynomial(beta, h, power).map_err(de::Error::custom)
    }
}
