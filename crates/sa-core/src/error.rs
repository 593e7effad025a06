/// Why an iteration could not be set up, or could not go on.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message documents its variant and fields")]
pub enum CoreError {
    #[error("{name} must be {needed}, not {value}")]
    Parameter {
        name: &'static str,
        value: f64,
        needed: Requirement,
    },
    #[error("{name} has {given} entries, but the dimension is {dim}")]
    Length {
        name: &'static str,
        given: usize,
        dim: usize,
    },
    #[error("the stepsize at step {step} is {value}, but it must be positive and finite")]
    Stepsize { step: u64, value: f64 },
    #[error("the noise states its {fact}, so its dependence must be {needed}")]
    WrongDependence {
        fact: &'static str,
        needed: &'static str,
    },
    #[error("the run diverged: the iterate is no longer finite at step {step}")]
    Diverged { step: u64 },
    #[error(
        "the map does not contract by {claimed}: one move of its iteration was {ratio} times the last"
    )]
    NotContracting { claimed: f64, ratio: f64 },
    #[error(
        "no fixed point was reached in {steps} steps: give it with `Contraction::with_fixed_point`"
    )]
    NoFixedPoint { steps: u64 },
    #[error("replicate {replicate} is in both summaries")]
    Overlap { replicate: u64 },
    #[error("the summaries come from runs with different checkpoints or limits")]
    Mismatch,
    #[error("the summary comes from a run with another {part}")]
    OtherRun { part: &'static str },
    #[error("the start is too far from the fixed point: {distance:e}, and the most is {most:e}")]
    StartOutOfRange { distance: f64, most: f64 },
    #[error("a range must run upwards between finite ends, not from {low} to {high}")]
    Range { low: f64, high: f64 },
    #[error("{fact} can be stated only in {needed}")]
    WrongNorm {
        fact: &'static str,
        needed: &'static str,
    },
    #[error("the iterates of {replicates} replicates in dimension {dim} do not fit in memory")]
    TooManyIterates { replicates: u64, dim: usize },
    #[error("the states, pairs and outcomes of the table do not fit together")]
    Misshapen,
    #[error(
        "an algorithm that takes its own steps has no mean map: it has no ξ or z, and cannot be told a sample"
    )]
    NoMeanMap,
    #[error("the run was cancelled")]
    Cancelled,
    #[error("could not start {threads} threads: {reason}")]
    Threads { threads: usize, reason: String },
    #[error(transparent)]
    Norm(#[from] sa_norms::NormError),
}

/// What a number must be. NaN meets none of these.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[allow(missing_docs, reason = "each message documents its variant")]
pub enum Requirement {
    #[error("finite")]
    Finite,
    #[error("positive and finite")]
    Positive,
    #[error("finite and at least 0")]
    NonNegative,
    #[error("at least 0 and below 1")]
    BelowOne,
    #[error("strictly between 0 and 1")]
    Probability,
    #[error("above 0 and at most 1")]
    UpToOne,
    #[error("from 0 to 1")]
    UnitInterval,
}

impl Requirement {
    /// Returns `value` if it meets the requirement, and otherwise an error that calls it `name`.
    ///
    /// # Errors
    ///
    /// [`CoreError::Parameter`].
    pub fn check(self, name: &'static str, value: f64) -> Result<f64, CoreError> {
        let met = match self {
            Self::Finite => true,
            Self::Positive => value > 0.0,
            Self::NonNegative => value >= 0.0,
            Self::BelowOne => (0.0..1.0).contains(&value),
            Self::Probability => value > 0.0 && value < 1.0,
            Self::UpToOne => value > 0.0 && value <= 1.0,
            Self::UnitInterval => (0.0..=1.0).contains(&value),
        };
        if met && value.is_finite() {
            Ok(value)
        } else {
            Err(CoreError::Parameter {
                name,
                value,
                needed: self,
            })
        }
    }
}

impl CoreError {
    /// The max norm, or the error for a dimension of 0.
    pub(crate) fn max_norm(dim: usize) -> Result<sa_norms::Norm, Self> {
        sa_norms::Norm::max(dim).map_err(|_| Self::Parameter {
            name: "the dimension",
            value: 0.0,
            needed: Requirement::Positive,
        })
    }

    /// Checks that `name` has `dim` entries.
    ///
    /// # Errors
    ///
    /// [`CoreError::Length`].
    pub fn check_length(name: &'static str, given: usize, dim: usize) -> Result<(), Self> {
        if given == dim {
            Ok(())
        } else {
            Err(Self::Length { name, given, dim })
        }
    }

    /// The ends of a range.
    ///
    /// # Errors
    ///
    /// If it is empty, or its width is not finite.
    pub fn check_range(range: std::ops::RangeInclusive<f64>) -> Result<(f64, f64), Self> {
        let (low, high) = range.into_inner();
        if low <= high && (high - low).is_finite() {
            Ok((low, high))
        } else {
            Err(Self::Range { low, high })
        }
    }

    /// Checks that a point has `dim` entries, all finite.
    ///
    /// # Errors
    ///
    /// If it does not.
    pub fn check_point(
        name: &'static str,
        x: ndarray::ArrayView1<f64>,
        dim: usize,
    ) -> Result<(), Self> {
        Self::check_length(name, x.len(), dim)?;
        x.iter()
            .try_for_each(|&x| Requirement::Finite.check(name, x).map(drop))
    }
}
