//! RVI and SSP Q-learning, for the average reward.

use sa_mdp::Mdp;
use sa_operators::AverageQLearning;

use super::Built;
use crate::{Algorithm, AnswerError, ModelSpec, Update, problem::Loaded};

/// The choices of SSP Q-learning. Without them the algorithm is RVI Q-learning.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Ssp {
    pub reference: usize,
    gain_ratio: Option<f64>,
}

impl Ssp {
    /// `None` for any other algorithm.
    pub fn of(spec: &ModelSpec, mdp: &Mdp) -> Result<Option<Self>, AnswerError> {
        if spec.algorithm != Some(Algorithm::SspQLearning) {
            return Ok(None);
        }
        let expected = "a state of the model that has actions";
        let reference = match &spec.reference {
            None => AverageQLearning::best_reference(mdp)?,
            Some(name) => (mdp
                .live_states()
                .find(|&state| mdp.state_name(state) == *name))
            .ok_or_else(|| AnswerError::value("reference", expected, name))?,
        };
        Ok(Some(Self {
            reference,
            gain_ratio: spec.gain_ratio,
        }))
    }
}

pub(super) fn operator(Loaded { mdp, ssp, .. }: Loaded) -> Built {
    let method = match ssp {
        None => AverageQLearning::rvi(mdp)?,
        Some(ssp) => AverageQLearning::ssp(mdp, ssp.reference, ssp.gain_ratio)?,
    };
    let update = match method.gain_ratio() {
        None => Update::Relative,
        Some(gain_ratio) => Update::TwoTimescales { gain_ratio },
    };
    Ok((Box::new(method), update))
}
