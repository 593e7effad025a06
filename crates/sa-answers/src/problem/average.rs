//! Settling which Q-learning runs for the average reward.

use sa_core::Operator;
use sa_mdp::Mdp;
use sa_operators::AverageQLearning;

use super::ModelSpec;
use crate::{Algorithm, AnswerError, Update, settings::forbid};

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
            let given = [
                ("reference", spec.reference.is_some()),
                ("gain-ratio", spec.gain_ratio.is_some()),
            ];
            return forbid(&given, "unless the algorithm is ssp-q-learning").map(|()| None);
        }
        let reference = match &spec.reference {
            None => AverageQLearning::best_reference(mdp)?,
            Some(name) => (0..mdp.state_count())
                .find(|&state| mdp.state_name(state) == *name && !mdp.pairs(state).is_empty())
                .ok_or_else(|| AnswerError::Value {
                    key: "reference",
                    expected: "a state of the model that has actions",
                    value: name.clone(),
                })?,
        };
        Ok(Some(Self {
            reference,
            gain_ratio: spec.gain_ratio,
        }))
    }
}

pub(super) fn operator(
    mdp: Mdp,
    ssp: Option<Ssp>,
) -> Result<(Box<dyn Operator>, Update), AnswerError> {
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
