//! An independent solver and small helpers, for the tests of models and readers.
#![allow(dead_code)]

use sa_mdp::Mdp;

/// Optimal values by plain value iteration from 0.
pub fn values(mdp: &Mdp, discount: f64) -> Vec<f64> {
    let sign = mdp.objective().sign();
    let mut v = vec![0.0; mdp.state_count() + 1];
    loop {
        let old = v.clone();
        let q = |pair| {
            mdp.outcomes(pair)
                .map(|o| o.probability * (o.reward + discount * old[o.next]))
        };
        for (state, value) in v.iter_mut().enumerate().take(mdp.state_count()) {
            let best = mdp
                .pairs(state)
                .map(|pair| sign * q(pair).sum::<f64>())
                .reduce(f64::max);
            *value = sign * best.unwrap_or(0.0);
        }
        if v.iter()
            .zip(&old)
            .all(|(new, old)| (new - old).abs() <= 1e-14 * (1.0 + new.abs()))
        {
            return v[..mdp.state_count()].to_vec();
        }
    }
}

#[track_caller]
pub fn assert_close(found: &[f64], expected: &[f64], tolerance: f64) {
    let close = found
        .iter()
        .zip(expected)
        .all(|(a, b)| (a - b).abs() <= tolerance);
    assert!(
        close && found.len() == expected.len(),
        "{found:?} is not {expected:?}"
    );
}

/// Asserts that there is an error, and that its message holds every part.
#[track_caller]
pub fn assert_refused<T, E: ToString>(result: Result<T, E>, parts: &[&str]) {
    let Err(error) = result else {
        panic!("accepted, where {parts:?} was expected")
    };
    let message = error.to_string();
    assert!(
        parts.iter().all(|part| message.contains(part)),
        "{message:?} lacks one of {parts:?}"
    );
}

pub fn state_names(mdp: &Mdp) -> Vec<String> {
    (0..mdp.state_count())
        .map(|state| mdp.state_name(state).into())
        .collect()
}

/// Calls `read` on a temporary file.
pub fn with_file<T>(
    name: &str,
    bytes: impl AsRef<[u8]>,
    read: impl FnOnce(&std::path::Path) -> T,
) -> T {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join(name);
    std::fs::write(&path, bytes).unwrap();
    read(&path)
}
