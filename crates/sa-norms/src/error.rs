/// Why a norm could not be made.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message documents its variant and fields")]
pub enum NormError {
    #[error("a norm needs a dimension of at least 1")]
    Empty,
    #[error("an ℓp norm needs p ≥ 1, not {0}")]
    Exponent(f64),
    #[error("weight {index} is {value}, but weights must be positive and finite")]
    Weight { index: usize, value: f64 },
    #[error("{given} entries were given for dimension {dim}")]
    Length { given: usize, dim: usize },
    #[error("only a plain norm can be given weights")]
    AlreadyWeighted,
    #[error("the matrix is not symmetric at row {row}, column {column}")]
    NotSymmetric { row: usize, column: usize },
    #[error("the matrix is not positive definite: pivot {row} is {pivot}")]
    NotPositiveDefinite { row: usize, pivot: f64 },
    #[error("equivalence constants need 0 < lower ≤ upper < ∞, not {lower} and {upper}")]
    Equivalence { lower: f64, upper: f64 },
    #[error(
        "the norm is {value} at a point where its constants put it between {lower} and {upper}"
    )]
    NotEquivalent { value: f64, lower: f64, upper: f64 },
}
