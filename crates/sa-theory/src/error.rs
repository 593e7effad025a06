use sa_core::CoreError;

/// Why there is no bound, plan or certificate.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message documents its variant and fields")]
pub enum TheoryError {
    #[error(transparent)]
    Input(#[from] CoreError),
    #[error("needs {needed}, which this noise does not promise")]
    Noise { needed: &'static str },
    #[error("needs {needs}")]
    NoContraction { needs: String },
    #[error("needs a stepsize of the form β/(k + h)")]
    NotHarmonic,
    #[error("needs {name} ≥ {formula} = {}, but {name} = {}", short(*needed), short(*given))]
    Condition {
        name: &'static str,
        formula: &'static str,
        given: f64,
        needed: f64,
    },
    #[error(
        "needs a first stepsize of at most 1 and later ones below 1, but at step {step} it is {value}"
    )]
    LargeStepsize { step: u64, value: f64 },
    #[error("overflows at step {step}: the stepsize is too large for this noise, so raise h")]
    Overflow { step: u64 },
    #[error("the bound on ξ at step {step} must be finite and at least 0, not {value}")]
    AveragedNoise { step: u64, value: f64 },
    #[error(
        "a bound on ξ of your own is followed step by step, for at most {most} steps, not {steps}"
    )]
    TooManyGivenSteps { steps: u64, most: u64 },
    #[error("its constants overflow")]
    ConstantOverflow,
    #[error("a custom stepsize is followed step by step, for at most {most} steps, not {steps}")]
    TooManySteps { steps: u64, most: u64 },
    #[error("an error of {wanted:e} is out of reach: the best that can be guaranteed is {}", short(*best))]
    OutOfReach { wanted: f64, best: f64 },
    #[error(
        "it takes {samples:e} samples to inform every coordinate once, more than the limit of {most:e}"
    )]
    SlowSweep { samples: f64, most: f64 },
    #[error("a sample lies {size} from its point, but the declared range allows {bound}")]
    SampleOutOfRange { size: f64, bound: f64 },
    #[error("a sample has the entry {entry}, outside the declared range from {low} to {high}")]
    EntryOutOfRange { entry: f64, low: f64, high: f64 },
    #[error("the declaration has been refuted: {reason}")]
    Refuted { reason: String },
    #[error("the saved run was made under another declaration, or is damaged")]
    OtherDeclaration,
    #[error(
        "needs noise with mean zero given the past, but this noise depends on a state that the run carries"
    )]
    MarkovNoise,
    #[error(
        "needs noise with mean zero given the past, but this noise is correlated with its past"
    )]
    CorrelatedNoise,
    #[error("along a trajectory, needs stepsizes that never rise, but that of step {step} does")]
    RisingStepsize { step: u64 },
    #[error("needs a stepsize of the form β/(k + h)^power")]
    CustomStepsize,
    #[error("needs a stepsize that falls to {}", short(*most))]
    NeverSmall { most: f64 },
    #[error("is about the last iterate, and not the mean")]
    NotOfTheMean,
    #[error("the model forgets its noise too slowly to be followed")]
    ForgetsTooSlowly,
}

/// Seven significant digits, with an exponent only where it helps.
pub(crate) fn short(x: f64) -> String {
    let rounded = sa_core::significant(x, 7);
    if x == 0.0 || (1e-4..1e7).contains(&x) {
        rounded.to_string()
    } else {
        format!("{rounded:e}")
    }
}
