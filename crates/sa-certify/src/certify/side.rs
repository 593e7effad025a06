//! From what was gathered to one question: the last side files, and the final numbering.
//!
//! States and actions are numbered as a model lists them. A state that only ever ended an episode gets
//! no number: an ending belongs to a step, so the log says nothing of what that state is worth.

use std::collections::{BTreeMap, BTreeSet};

use sa_experience::{ActionSets, Counts, Declaration, Policy, QTable, Question, Step, Subject};
use sa_formats::{
    Input,
    log::{PairValue, Vocabulary},
};

use super::{
    About, Actions, CertifyRequest, NamedCounts,
    gather::{Gathered, renumbered},
    named::NO_NUMBER,
    request::name_of,
};
use crate::{AnswerError, Naming, Watch};

/// All that `sa-experience` needs, in the final numbering.
pub(super) struct Posed {
    pub counted: NamedCounts,
    pub declared: Declaration,
    pub question: Question,
    /// If there are several inputs: each whose own order is known, with its name.
    pub ordered_parts: Vec<(String, Counts)>,
    /// How many states of a Q-table have no number, as they only ended episodes.
    pub ends_in_table: usize,
}

impl Posed {
    pub fn new(
        request: &CertifyRequest,
        mut gathered: Gathered,
        watch: &Watch,
    ) -> Result<Self, AnswerError> {
        let has_actions = gathered.parts[0].has_actions;
        if !has_actions {
            refuse_named_actions(request, &gathered.parts[0].name)?;
            gathered.declared.actions = ActionSets::Each(1);
        }
        let (steps, rows) = subject_rows(request, &mut gathered, watch)?;
        let start = request.start_states;
        let start = start.map(|input| start_rows(input, request, &mut gathered, watch));
        let start = start.transpose()?;

        let is_table = matches!(request.about, About::Table(_));
        let table_rows = if is_table { &rows[..] } else { &[] };
        let numbering = Numbering::new(&gathered, start.as_deref().unwrap_or_default());
        let explain = |error| numbering.names.explain(error);
        let subject = match request.about {
            About::Best if has_actions => Subject::Best,
            About::Best | About::Logged => Subject::Logged,
            About::Table(_) => {
                let ranks = numbering.ranks(table_rows, &gathered);
                let kept = rows.iter().filter_map(|row| numbering.row(row));
                Subject::Table(QTable::new(kept).map_err(explain)?.with_ties_by(ranks))
            }
            About::Policy(_) => Subject::Policy(numbering.policy(&steps, &rows)?),
            About::FixedPolicy(_) => Subject::FixedPolicy(numbering.policy(&steps, &rows)?),
        };
        let ends_in_table = table_rows.iter().map(|row| row.state);
        let ends_in_table = ends_in_table.filter(|&state| numbering.state(state).is_none());
        let question = Question {
            subject,
            start: start.map(|rows| numbering.weights(&rows)),
            delta: request.delta,
            states: numbering.names.states.len(),
            cancel: watch.cancel.clone(),
        };

        let is_alone = gathered.parts.len() == 1;
        let mut counts = Counts::new();
        let mut ordered_parts = Vec::new();
        for part in gathered.parts {
            let own = renumbered(&part.counts, &numbering.states, &numbering.actions);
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
            ordered_parts,
        })
    }

    /// Whether the order of any steps is known, so that the assumptions can be tested.
    pub fn is_tested(&self) -> bool {
        self.counted.counts.is_ordered() || !self.ordered_parts.is_empty()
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
         give `fixed-policy` logged, and name no actions. If it has such a column, give `column` action=HEADING"
    )))
}

/// The rows of the policy or the Q-table, if there is one, after their steps, if they have any.
fn subject_rows(
    request: &CertifyRequest,
    gathered: &mut Gathered,
    watch: &Watch,
) -> Result<(Vec<u32>, Vec<PairValue>), AnswerError> {
    let (reader, names) = (&request.reader, &mut gathered.names);
    let mut steps = Vec::new();
    let (input, rows) = match request.about {
        About::Best | About::Logged => return Ok(Default::default()),
        About::Table(input) => (input, watch.noted(reader.q_table(input, names)?)),
        About::Policy(input) | About::FixedPolicy(input) if request.horizon.is_some() => {
            let rows = watch.noted(reader.named_policy_by_step(input, names)?);
            steps.extend(rows.iter().filter_map(|&(step, _)| step));
            (input, rows.into_iter().map(|(_, row)| row).collect())
        }
        About::Policy(input) | About::FixedPolicy(input) => {
            (input, watch.noted(reader.named_policy(input, names)?))
        }
    };
    let file = name_of(input);
    if rows.is_empty() {
        return Err(AnswerError::inputs(format!(
            "{file} gives no state an action"
        )));
    }

    let seen = gathered
        .parts
        .iter()
        .flat_map(|part| part.counts.transitions());
    let mut pairs: BTreeSet<_> = seen.map(|seen| (seen.state, seen.action)).collect();
    if matches!(request.about, About::Table(_)) && is_transposed(&rows, &pairs, &gathered.names) {
        return Err(AnswerError::inputs(format!(
            "{file} seems to be transposed: it lacks pairs that were tried, and has them all once its \
             states and actions change places. An array needs a row for each state, and a column for each action"
        )));
    }
    if !rows
        .iter()
        .any(|row| pairs.contains(&(row.state, row.action)))
    {
        let names = &gathered.names;
        let example = pairs
            .first()
            .map(|&(state, action)| names.pair(state, action));
        let nothing_shared = format!(
            "{file} names no pair that was tried, such as {}. Are the ids spelt alike?",
            example.unwrap_or_default()
        );
        // A table's error would be over no entry at all, and so seem to be 0.
        let acted = gathered.acted_in();
        let is_table = matches!(request.about, About::Table(_));
        if is_table && !rows.iter().any(|row| acted[row.state as usize]) {
            return Err(AnswerError::inputs(nothing_shared));
        }
        watch.progress.note(&nothing_shared);
    }

    // Ids that count from 1 in the log and from 0 in the table show up as one action too many.
    if let Actions::Each(count) = request.actions {
        let tried = pairs.clone();
        pairs.extend(rows.iter().map(|row| (row.state, row.action)));
        for row in rows
            .iter()
            .filter(|row| !tried.contains(&(row.state, row.action)))
        {
            let named = pairs.range((row.state, 0)..=(row.state, u32::MAX)).count();
            if named > count as usize {
                return Err(AnswerError::inputs(format!(
                    "{file}: with {}, that state has {named} actions, but was declared to have \
                     {count}. Are the ids spelt as in the log?",
                    gathered.names.pair(row.state, row.action)
                )));
            }
        }
    }
    Ok((steps, rows))
}

/// Whether a table fits the pairs that were tried only with its states and actions exchanged.
fn is_transposed(rows: &[PairValue], tried: &BTreeSet<(u32, u32)>, names: &Vocabulary) -> bool {
    let listed: BTreeSet<_> = rows.iter().map(|row| (row.state, row.action)).collect();
    let has_mirror = |&(state, action): &(u32, u32)| {
        let as_state = names.states.find(names.actions.name(action));
        let as_action = names.actions.find(names.states.name(state));
        as_state
            .zip(as_action)
            .is_some_and(|pair| listed.contains(&pair))
    };
    !tried.is_subset(&listed) && tried.iter().all(has_mirror)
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
        for seen in gathered
            .parts
            .iter()
            .flat_map(|part| part.counts.transitions())
        {
            is_kept[seen.state as usize] = true;
            if let Some(next) = seen.next.filter(|&next| next != Step::UNKNOWN_STATE) {
                is_kept[next as usize] = true;
            }
        }
        for step in gathered.parts.iter().flat_map(|it| it.counts.held_aside()) {
            is_kept[step.state as usize] = true;
        }
        let drawn = gathered
            .parts
            .iter()
            .flat_map(|it| it.counts.first_states());
        for state in drawn.chain(start.iter().map(|it| it.0)) {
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

    /// The policy of these rows, which depends on the step if they have `steps`.
    fn policy(&self, steps: &[u32], rows: &[PairValue]) -> Result<Policy, AnswerError> {
        let policy = if steps.is_empty() {
            Policy::new(rows.iter().filter_map(|row| self.row(row)))
        } else {
            Policy::by_step(steps.iter().zip(rows).filter_map(|(&step, row)| {
                let (state, action, probability) = self.row(row)?;
                Some((step, state, action, probability))
            }))
        };
        policy.map_err(|error| self.names.explain(error))
    }

    fn weights(&self, rows: &[(u32, f64)]) -> Vec<f64> {
        let mut weights = vec![0.0; self.names.states.len()];
        for &(state, weight) in rows {
            weights[self.states[state as usize] as usize] = weight;
        }
        weights
    }

    fn declaration(&self, mut declared: Declaration) -> Declaration {
        let action = |old: u32| self.actions[old as usize];
        if let ActionSets::ByState(sets) = &mut declared.actions {
            let mut moved = vec![Vec::new(); self.names.states.len()];
            for (old, set) in (0..).zip(sets.iter()) {
                let set = set.iter().copied().map(action).collect();
                match self.state(old) {
                    Some(state) => moved[state as usize] = set,
                    // The pairs declared set each one's share of δ, which must not depend on the data.
                    None => moved.push(set),
                }
            }
            *sets = moved;
        }
        for (old, mask) in std::mem::take(&mut declared.masks) {
            let mask = mask.into_iter().map(action).collect();
            declared
                .masks
                .extend(self.state(old).map(|state| (state, mask)));
        }
        let mut ranges = BTreeMap::new();
        for (old, by_action) in std::mem::take(&mut declared.pair_rewards) {
            let by_action = by_action
                .into_iter()
                .map(|(old, range)| (action(old), range));
            ranges.extend(self.state(old).map(|state| (state, by_action.collect())));
        }
        declared.pair_rewards = ranges;
        declared
    }
}
