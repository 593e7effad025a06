use sa_theory::{Assumptions, FailureProbability, Noise, Norm};

/// The witness: 100 coordinates, discount 0.9, noise of size 1, and a start at the fixed point.
pub fn witness() -> Assumptions {
    Assumptions {
        norm: Norm::max(100).unwrap(),
        contraction_factor: 0.9,
        initial_error: 0.0,
        fixed_point_norm: 0.0,
        noise: Noise::additive(1.0),
        sure_range: None,
    }
}

pub fn delta() -> FailureProbability {
    FailureProbability::default()
}
