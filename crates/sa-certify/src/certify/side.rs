//! From what was gathered to one question: the last side files, and the final numbering.
//!
//! States and actions are numbered as a model lists them. A state that only ever ended an episode gets
//! no number: an ending belongs to a step, so the log says nothing of what that state is worth.

use std::collections::BTreeSet;

use sa_experience::{
    ActionSets, Counts, Declaration, Episodes, QTable, Question, Step, Subject, test_assumptions,
};
use sa_formats::{
    Input,
    log::{PairValue, Vocabulary},
};

use super::{
    About, Actions, CertifyRequest, NamedCounts, Withdrawal,
    gather::{Gathered, renumbered},
    named::NO_NUMBER,
    request::name_of,
    subject::{SubjectRows, check_rows},
    words::violation_in_words,
};
use crate::{AnswerError, Naming, OptionKey, Watch};

/// All that `sa-experience` needs, in the final numbering.
pub(crate) struct Posed {
    pub counted: NamedCounts,
    pub declared: Declaration,
    pub question: Question,
    /// In a comparison, what the subject is to beat.
    pub baseline: Subject,
    /// The returns that propensities weight for the subject, and for the baseline.
    weighted: [Option<Episodes>; 2],
    pub layout: Option<&'static str>,
    /// If there are several inputs: each whose own order is known, with its name.
    pub ordered_parts: Vec<(String, Counts)>,
    /// How many states of a Q-table have no number, as they only ended episodes.
    pub ends_in_table: usize,
}

impl Posed {
    /// Reads all that a request names and, for a comparison, its `baseline`.
    pub fn new(
        request: &CertifyRequest,
        baseline: Option<About>,
        watch: &Watch,
    ) -> Result<Self, AnswerError> {
        request.check()?;
        let mut gathered = Gathered::new(request, baseline, watch)?;
        let has_actions = gathered.parts[0].has_actions;
        if !has_actions {
            refuse_named_actions(request, &gathered.parts[0].name)?;
            gathered.declared.actions = ActionSets::Each(1);
        }
        let mut table_of = |side: usize, about| {
            let table = match gathered.tables[side].take() {
                Some(table) => table,
                None => SubjectRows::read(about, request, &mut gathered.names, watch)?,
            };
            check_rows(&table.rows, about, request, &gathered, watch).map(|()| table)
        };
        let table = table_of(0, request.about)?;
        let baseline_table = table_of(1, baseline.unwrap_or_default())?;
        let start = request.start_states;
        let start = start.map(|input| start_rows(input, request, &mut gathered, watch));
        let start = start.transpose()?;

        let is_table = matches!(request.about, About::Table(_));
        let table_rows = if is_table { &table.rows[..] } else { &[] };
        let numbering = Numbering::new(&gathered, start.as_deref().unwrap_or_default());
        let explain = |error| numbering.names.explain(error);
        let numbered = |row: &PairValue| numbering.row(row);
        let subject_of = |about, table: &SubjectRows| {
            Ok(match about {
                About::Best if has_actions => Subject::Best,
                About::Best | About::Logged => Subject::Logged,
                About::Table(_) => {
                    let values = QTable::new(table.rows.iter().filter_map(numbered))?;
                    Subject::Table(values.with_ties_by(numbering.ranks(&table.rows, &gathered)))
                }
                About::Policy(_) => Subject::Policy(table.policy(numbered)?),
                About::FixedPolicy(_) => Subject::FixedPolicy(table.policy(numbered)?),
            })
        };
        let subject = subject_of(request.about, &table).map_err(explain)?;
        let baseline = baseline.map(|about| subject_of(about, &baseline_table));
        let baseline = baseline.transpose().map_err(explain)?.unwrap_or_default();
        let ends_in_table = table_rows.iter().map(|row| row.state);
        let ends_in_table = ends_in_table.filter(|&state| numbering.state(state).is_none());
        let question = Question {
            subject,
            start: start.map(|rows| numbering.weights(&rows)),
            delta: request.delta,
            states: numbering.names.states.len(),
            cancel: watch.cancel.clone(),
        };

        let mut weighted = gathered.followed.weighted;
        for episodes in weighted
            .iter_mut()
            .chain([&mut gathered.past.episodes])
            .flatten()
        {
            episodes.renumber(|state| *numbering.states.get(state as usize).unwrap_or(&NO_NUMBER));
        }
        let is_alone = gathered.parts.len() == 1;
        let mut counts = Counts::new();
        let mut ordered_parts = Vec::new();
        for part in gathered.parts {
            let own = renumbered(part.counts, &numbering.states, &numbering.actions);
            if is_alone {
                counts = own;
                break;
            }
            counts.merge(&own);
            if own.is_ordered() {
                ordered_parts.push((part.name, own));
            }
        }
        Ok(Self {
            ends_in_table: ends_in_table.collect::<BTreeSet<_>>().len(),
            counted: NamedCounts {
                counts,
                objective: gathered.declared.objective,
                has_actions,
                exact_names: gathered.exact_names,
                past: gathered.past,
                names: numbering.names.clone(),
            },
            declared: numbering.declaration(gathered.declared),
            question,
            baseline,
            weighted,
            layout: gathered.layout,
            ordered_parts,
        })
    }

    /// The episodes that speak for the subject, on side 0, or for the baseline.
    pub fn episodes_of(&self, side: usize) -> Option<&Episodes> {
        match [&self.question.subject, &self.baseline][side] {
            Subject::Logged => self.counted.past.episodes.as_ref(),
            _ => self.weighted[side].as_ref(),
        }
    }

    /// The first violation in the steps, or in any part of them whose order is known.
    pub fn withdrawal(&self) -> Result<Option<Withdrawal>, AnswerError> {
        let NamedCounts {
            names,
            objective,
            has_actions,
            ..
        } = &self.counted;
        // The behaviour is tested too, if either side is about it.
        let is_about_behaviour = self.baseline == Subject::Logged;
        let subject = if is_about_behaviour {
            &self.baseline
        } else {
            &self.question.subject
        };
        let parts = self
            .ordered_parts
            .iter()
            .map(|(name, counts)| (Some(name), counts));
        for (input, counts) in parts.chain([(None, &self.counted.counts)]) {
            let found = test_assumptions(counts, &self.declared, subject);
            if let Some(violation) = found.map_err(|error| names.explain(error))? {
                let within = input.map(|name| format!("in {name}, ")).unwrap_or_default();
                let message =
                    within + &violation_in_words(&violation, names, *objective, *has_actions);
                return Ok(Some(Withdrawal { violation, message }));
            }
        }
        Ok(None)
    }

    /// Whether the order of any steps is known, so that the assumptions can be tested.
    pub fn is_tested(&self) -> bool {
        let has_order = self.counted.counts.is_ordered() || !self.ordered_parts.is_empty();
        has_order && !self.counted.past.lacks_states
    }
}

/// Without actions, a table's action `0` would be taken for whatever the behaviour did.
fn refuse_named_actions(request: &CertifyRequest, log: &str) -> Result<(), AnswerError> {
    if matches!(request.about, About::Best | About::Logged)
        && matches!(request.actions, Actions::Tried | Actions::Each(1))
        && request.pair_ranges.is_none()
    {
        return Ok(());
    }
    Err(AnswerError::inputs(format!(
        "{log} has no column of actions, so it shows only what its own behaviour is worth. For that, \
         give {} logged, and name no actions. If it has such a column, give {} action=HEADING",
        OptionKey("fixed-policy"),
        OptionKey("column")
    )))
}

fn start_rows(
    input: Input<'_>,
    request: &CertifyRequest,
    gathered: &mut Gathered,
    watch: &Watch,
) -> Result<Vec<(u32, f64)>, AnswerError> {
    let read = request.reader.start_states(input, &mut gathered.names)?;
    let rows = watch.noted(read);
    let is_end = |state: &u32| gathered.declared_ends.binary_search(state).is_ok();
    match rows.iter().map(|&(state, _)| state).find(is_end) {
        Some(state) => Err(AnswerError::inputs(format!(
            "{}: no episode can start in state `{}`, which is listed as an end",
            name_of(input),
            gathered.names.state(state)
        ))),
        None => Ok(rows),
    }
}

/// The final number of each state and action, by the one that it was met under.
struct Numbering {
    states: Vec<u32>,
    actions: Vec<u32>,
    names: Vocabulary,
}

impl Numbering {
    fn new(gathered: &Gathered, start: &[(u32, f64)]) -> Self {
        let old = &gathered.names;
        let mut is_kept = vec![true; old.states.len()];
        let presumed = gathered.past.presumed_ends.iter();
        let presumed = presumed.filter_map(|id| old.states.find(id));
        let ends = gathered.declared_ends.iter().chain(&gathered.seen_ends);
        for state in ends.copied().chain(presumed) {
            is_kept[state as usize] = false;
        }
        for seen in gathered.transitions() {
            is_kept[seen.state as usize] = true;
            if let Some(next) = seen.next.filter(|&next| next != Step::UNKNOWN_STATE) {
                is_kept[next as usize] = true;
            }
        }
        let counts = gathered.parts.iter().map(|part| &part.counts);
        let held = counts.clone().flat_map(|it| Some(it.held_aside()?.state));
        let drawn = counts.flat_map(Counts::first_states);
        for state in held.chain(drawn).chain(start.iter().map(|it| it.0)) {
            is_kept[state as usize] = true;
        }
        let mut names = Vocabulary::new(gathered.exact_names);
        let mut states = vec![NO_NUMBER; old.states.len()];
        for state in old.states.in_order() {
            if is_kept[state as usize] {
                states[state as usize] = names.states.intern(old.states.name(state));
            }
        }

        // The pooled weights depend on this order, so it must not depend on a Q-table, which may change.
        for action in old.actions.in_order() {
            names.actions.intern(old.actions.name(action));
        }
        let actions = old.actions.names().iter();
        Self {
            states,
            actions: actions.map(|id| names.actions.intern(id)).collect(),
            names,
        }
    }

    /// By final number: each action's place in a Q-table's own order, by which its ties are broken.
    fn ranks(&self, table: &[PairValue], gathered: &Gathered) -> Vec<u32> {
        let mut met = Vocabulary::new(gathered.exact_names).actions;
        let mut numbers = Vec::new();
        for row in table {
            if met.intern(gathered.names.actions.name(row.action)) as usize == numbers.len() {
                numbers.push(self.actions[row.action as usize]);
            }
        }
        let mut ranks = vec![u32::MAX; self.names.actions.len()];
        for (action, rank) in met.in_order().into_iter().zip(0..) {
            ranks[numbers[action as usize] as usize] = rank;
        }
        ranks
    }

    fn state(&self, old: u32) -> Option<u32> {
        Some(self.states[old as usize]).filter(|&state| state != NO_NUMBER)
    }

    /// A row of a policy or a table, unless its state has no number.
    fn row(&self, row: &PairValue) -> Option<(u32, u32, f64)> {
        let action = self.actions[row.action as usize];
        Some((self.state(row.state)?, action, row.value))
    }

    fn weights(&self, rows: &[(u32, f64)]) -> Vec<f64> {
        let mut weights = vec![0.0; self.names.states.len()];
        for &(state, weight) in rows {
            weights[self.states[state as usize] as usize] = weight;
        }
        weights
    }

    fn declaration(&self, declared: Declaration) -> Declaration {
        let action = |old: u32| self.actions[old as usize];
        declared.renumbered(self.names.states.len(), |old| self.state(old), action)
    }
}
