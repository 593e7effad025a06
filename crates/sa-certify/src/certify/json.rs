//! The answer as JSON.
//!
//! | Key | Holds |
//! |---|---|
//! | `values`, `lower`, `upper`, `policy`, `proved_optimal`, `visits` | by state; `values` are the estimates |
//! | `horizon`, `policy_by_step` | with a horizon: its steps, and the `policy` of each |
//! | `left_out` | how many steps were not counted, for a repeated seed or for being at the time limit |
//! | `key_orders` | for ids that were dicts in Python: the keys of their parts, in order |
//! | `counted_values` | by state: the counted model's values, even where they are no estimate |
//! | `unknown` | the states without a step |
//! | `q_values`, `q_lower`, `q_upper` | by state and action, for the pairs that were tried |
//! | `start` | `estimate`, `lower`, `upper` and `standard_error` |
//! | `methods`, `notes` | the method of its `lower` and its `upper` end, and why any was left out |
//! | `start_from` | its `kind` (`given`, `state`, `episodes` or `steps`), and the `state` if every episode began in one |
//! | `uncovered` | the share of the policy's visits that the log never shows |
//! | `policy_lower` (with costs, `policy_upper`), `policy_loss` | from the start; the loss is null without actions |
//! | `q_error` | `at_least`, `at_most`, the `worst` entry, `states_left_out` for having no step, and `pairs_missing` from the table |
//! | `needs` | with `--epsilon`: `reached`, `samples_for_start` and `samples_for_policy_loss`, null if more of the same would not do |
//! | `vacuous`, `return_range`, `width_from`, `advice` | how much the start's interval says, and what would narrow it |
//! | `samples`, `cut_offs`, `episodes`, `layout`, `in_time_order`, `tested`, `assumes` | what it rests on; `cut_offs` are the samples with no next state, and `layout` is the tool that wrote the log, if its headings show one |
//! | `certified` | whether the exit code is 0 |
//! | `withdrawn`, `violation` | the `state`, `action` and `message` of a failed test; every key that holds a bound or an estimate is then absent |

use sa_core::Real;
use sa_experience::{Goal, Interval, PairBounds, StateBounds};
use sa_mdp::{Criterion, Objective};
use serde::{Serialize, Serializer, ser::SerializeMap};
use serde_json::{Value, json};

use super::{CertifyAnswer, CertifyVerdict, NamedStart, NamedTableError, ProvedBounds};
use crate::{Naming, present::Object};

/// How many sources of the width are listed.
const SOURCES: usize = 20;

/// A key, and how to get its number if there is one.
type Key<T> = (&'static str, fn(&T) -> Option<f64>);

/// The key `start`.
pub(crate) fn start_json(estimate: Option<f64>, value: Interval) -> Value {
    json!({"estimate": estimate, "lower": value.low, "upper": value.high})
}

/// The key `epsilon`: a number, or a percentage as text.
pub(crate) fn goal_json(goal: Goal) -> Value {
    match goal {
        Goal::Absolute(error) => json!(error),
        Goal::Relative(_) => json!(goal.to_string()),
    }
}

/// The key of the least that a policy earns, or of the most that it pays.
pub(crate) fn policy_bound_key(objective: Objective) -> &'static str {
    match objective {
        Objective::Rewards => "policy_lower",
        Objective::Costs => "policy_upper",
    }
}

impl Serialize for CertifyAnswer {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let counts = &self.counted.counts;
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("certified", &self.shortfall().is_none())?;
        map.serialize_entry("withdrawn", &self.certificate().is_none())?;
        map.serialize_entry("subject", <&str>::from(&self.subject))?;
        map.serialize_entry("objective", &self.declared.objective)?;
        let criterion = self.declared.criterion;
        let is_average = criterion == Criterion::Average;
        map.serialize_entry("discount", &(!is_average).then_some(criterion.discount()))?;
        map.serialize_entry("average", &is_average)?;
        map.serialize_entry("horizon", &self.declared.horizon)?;
        map.serialize_entry("delta", &self.delta)?;
        map.serialize_entry("samples", &counts.steps())?;
        map.serialize_entry("cut_offs", &counts.cut_offs())?;
        map.serialize_entry("left_out", &self.counted.past.left_out)?;
        if !self.counted.past.key_orders.is_empty() {
            map.serialize_entry("key_orders", &self.counted.past.key_orders)?;
        }
        map.serialize_entry("episodes", &counts.episodes())?;
        map.serialize_entry("in_time_order", &counts.is_ordered())?;
        map.serialize_entry("layout", &self.layout)?;
        map.serialize_entry("tested", &self.is_tested)?;
        map.serialize_entry("assumes", &self.assumes)?;
        match &self.verdict {
            CertifyVerdict::Proved(certificate) => {
                self.summary(certificate, &mut map)?;
                self.by_state(certificate, &mut map)?;
            }
            CertifyVerdict::Withdrawn(withdrawal) => {
                let (names, found) = (&self.counted.names, &withdrawal.violation);
                let action = found.action.filter(|_| self.counted.has_actions);
                let violation = json!({
                    "state": names.state(found.state),
                    "action": action.map(|action| names.action(found.state, action)),
                    "message": withdrawal.message,
                });
                map.serialize_entry("violation", &violation)?;
            }
        }
        map.end()
    }
}

impl CertifyAnswer {
    fn action(&self, state: u32, action: Option<u32>) -> Option<String> {
        let action = action.filter(|_| self.counted.has_actions)?;
        Some(self.counted.names.action(state, action))
    }

    fn summary<M: SerializeMap>(
        &self,
        certificate: &ProvedBounds,
        map: &mut M,
    ) -> Result<(), M::Error> {
        let (proved, names) = (&certificate.proved, &self.counted.names);
        let mut start = start_json(proved.start_estimate, proved.start);
        start["standard_error"] = json!(proved.standard_error);
        map.serialize_entry("start", &start)?;
        map.serialize_entry("start_from", &NamedStart::new(proved.start_from, names))?;
        let [lower, upper] = proved.methods();
        map.serialize_entry("methods", &json!({"lower": lower, "upper": upper}))?;
        map.serialize_entry("notes", &certificate.notes)?;
        map.serialize_entry("uncovered", &proved.uncovered)?;
        map.serialize_entry("vacuous", &certificate.is_vacuous())?;
        map.serialize_entry("return_range", &[proved.returns.low, proved.returns.high])?;
        let bound = policy_bound_key(self.declared.objective);
        map.serialize_entry(bound, &proved.policy_bound)?;
        let loss = self.counted.has_actions.then_some(proved.policy_loss);
        map.serialize_entry("policy_loss", &loss)?;
        if let Some(error) = &proved.table_error {
            map.serialize_entry("q_error", &NamedTableError::new(error, names))?;
        }
        if let Some(needs) = certificate.needs {
            let mut keys = json!({
                "epsilon": goal_json(needs.epsilon),
                "reached": needs.reached,
                "samples_for_start": needs.steps_for_start.map(f64::ceil),
            });
            if let Some(steps) = needs.steps_for_loss {
                keys["samples_for_policy_loss"] = json!(steps.map(f64::ceil));
            }
            map.serialize_entry("needs", &keys)?;
        }
        let sources = certificate.sources(SOURCES).into_iter().map(|source| {
            json!({
                "state": names.state(source.state),
                "action": self.action(source.state, source.action),
                "samples": source.samples,
                "share": source.share,
            })
        });
        map.serialize_entry("width_from", &sources.collect::<Vec<_>>())?;
        map.serialize_entry("advice", &certificate.advice)
    }

    fn by_state<M: SerializeMap>(
        &self,
        certificate: &ProvedBounds,
        map: &mut M,
    ) -> Result<(), M::Error> {
        let names = &self.counted.names;
        let states = names.states.names().iter();
        let states = states.zip((0u32..).zip(&certificate.proved.states));
        let numbers: [Key<StateBounds>; 4] = [
            ("values", |bounds| bounds.estimate),
            ("counted_values", |bounds| Some(bounds.counted)),
            ("lower", |bounds| Some(bounds.value.low)),
            ("upper", |bounds| Some(bounds.value.high)),
        ];
        for (key, number) in numbers {
            let entries = states
                .clone()
                .map(|(id, (_, it))| (id, number(it).map(Real)));
            map.serialize_entry(key, &Object(entries))?;
        }
        let policy = states.clone();
        let policy = policy.map(|(id, (state, it))| (id, self.action(state, it.action)));
        map.serialize_entry("policy", &Object(policy))?;
        let visits = states.clone().map(|(id, (_, it))| (id, it.samples));
        map.serialize_entry("visits", &Object(visits.clone()))?;
        let unknown = visits.filter(|&(_, visits)| visits == 0).map(|(id, _)| id);
        map.serialize_entry("unknown", &unknown.collect::<Vec<_>>())?;
        if !self.counted.has_actions {
            return Ok(());
        }

        if let Some(schedule) = self.schedule() {
            map.serialize_entry("policy_by_step", &schedule)?;
        }
        let proved = states.clone();
        let proved = proved.map(|(id, (state, _))| (id, certificate.is_proved_optimal(state)));
        map.serialize_entry("proved_optimal", &Object(proved))?;
        let numbers: [Key<PairBounds>; 3] = [
            ("q_values", |pair| pair.estimate),
            ("q_lower", |pair| Some(pair.value.low)),
            ("q_upper", |pair| Some(pair.value.high)),
        ];
        for (key, number) in numbers {
            let entry =
                |pair: &PairBounds| (names.actions.name(pair.action), number(pair).map(Real));
            let of_state = |state| Object(certificate.pairs_of(state).iter().map(entry));
            let entries = states.clone().map(|(id, (state, _))| (id, of_state(state)));
            map.serialize_entry(key, &Object(entries))?;
        }
        Ok(())
    }
}
