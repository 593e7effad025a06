//! Reading the logs and the counts, under one set of names.

use std::borrow::Cow;

use sa_experience::Seen;
use sa_experience::{ActionSets, Counts, Declaration, Episodes, ExperienceError, Interval};
use sa_formats::{
    Input,
    log::{Detail, Ends, Follow, Labels, LogError, LogOptions, LogTraits, TimeLimit, Vocabulary},
};
use sa_mdp::{Objective, Step};
use sa_report::in_full;

use super::{
    About, Actions, CertifyRequest, EndStates, NamedCounts, Steps,
    counter::Tally,
    fingerprint::{CountedLog, Fingerprinter, MANY_LOGS, SHORTEST_BEGINNING},
    follow::{Followed, Follower, follow_for},
    named::{NO_NUMBER, Past},
    overlap::Logs,
    request::name_of,
    subject::SubjectRows,
};
use crate::{AnswerError, Naming, OptionKey, Watch, explain::from_to};

pub(super) const ASSUMED_ORDER: &str = "the rows are in time order, as each next state was taken from the next \
                             row: this could not be checked";

/// The steps of one input.
pub(super) struct CountedInput {
    pub name: String,
    pub counts: Counts,
    pub objective: Objective,
    pub has_actions: bool,
    origins: Vec<CountedLog>,
    /// Some of the steps of a live run.
    excerpt: Vec<Step>,
}

/// Every step, and what is declared of them, numbered as the names were met.
pub(super) struct Gathered {
    pub parts: Vec<CountedInput>,
    pub names: Vocabulary,
    pub exact_names: bool,
    pub declared: Declaration,
    pub past: Past,
    /// The tool in whose layout every log was written, if there is one.
    pub layout: Option<&'static str>,
    /// The states that were declared to end an episode, and those that were only seen to.
    pub declared_ends: Vec<u32>,
    pub seen_ends: Vec<u32>,
    pub followed: Followed,
    /// The episodes of each of the counts, and then of the logs together, where they were followed.
    episodes: Vec<Option<Episodes>>,
    /// The tables of the policy and the baseline, if they had to be read before the logs.
    pub tables: [Option<SubjectRows>; 2],
}

/// The counts with other numbers. A previous state may have none.
pub(super) fn renumbered(counts: Counts, states: &[u32], actions: &[u32]) -> Counts {
    counts.renumbered(
        |state| states.get(state as usize).copied().unwrap_or(NO_NUMBER),
        |action| actions[action as usize],
    )
}

impl Gathered {
    pub fn new(
        request: &CertifyRequest,
        baseline: Option<About>,
        watch: &Watch,
    ) -> Result<Self, AnswerError> {
        watch.stage("reading")?;
        let files_of = |steps: &Steps| match *steps {
            Steps::Input(Input::Path(path)) if path.is_dir() => sa_formats::log_files(path),
            _ => Ok(Vec::new()),
        };
        let folders = request
            .steps
            .iter()
            .map(files_of)
            .collect::<Result<Vec<_>, _>>()?;
        let mut logs = Vec::new();
        let mut counted = Vec::new();
        for (steps, files) in request.steps.iter().zip(&folders) {
            let counted_before = counted.len();
            match *steps {
                _ if !files.is_empty() => logs.extend(files.iter().map(|file| Input::Path(file))),
                Steps::Counts(counts) => counted.push(("the counts".into(), Cow::Borrowed(counts))),
                Steps::Input(input) => match NamedCounts::open(input)? {
                    Some(counts) => counted.push((name_of(input), Cow::Owned(counts))),
                    None => logs.push(input),
                },
            }
            if request.in_order && counted.len() > counted_before && counted.len() + logs.len() > 1
            {
                return Err(AnswerError::setting(crate::keyed(
                    "with `in-order`, only the first input may be counts, as counts cannot be continued by others",
                )));
            }
        }
        let exact_names =
            request.reader.exact_names || counted.iter().any(|(_, named)| named.exact_names);
        let mut gathered = Self {
            parts: Vec::new(),
            names: Vocabulary::new(exact_names),
            exact_names,
            declared: request.declaration()?,
            past: Past::default(),
            layout: None,
            declared_ends: Vec::new(),
            seen_ends: Vec::new(),
            followed: Followed::default(),
            episodes: Vec::new(),
            tables: Default::default(),
        };
        gathered.past.left_out = request.left_out;
        gathered.past.is_fitted = !matches!(request.about, About::FixedPolicy(_) | About::Logged);
        gathered.past.adopt(&request.key_orders)?;
        let mut fitted_to = request.fitted_to.0.clone();
        let subjects = [Some(request.about), baseline];
        for about in subjects {
            if let Some(About::FixedPolicy(Input::Path(table))) = about {
                let past = Past::at(table).filter(|past| past.is_fitted);
                fitted_to.extend(past.unwrap_or_default().origins);
            }
        }
        let has_company = request.steps.len() > 1 || !fitted_to.is_empty();
        for (name, named) in counted {
            gathered.add_counts(name, &named, has_company)?;
        }
        gathered.declare_by_pair(request, watch)?;
        gathered.prepare_to_follow(request, subjects, logs.len(), watch)?;
        if !logs.is_empty() {
            gathered.add_logs(
                &logs,
                request,
                follow_for(request, subjects),
                has_company,
                watch,
            )?;
        } else if request.time_limit != TimeLimit::Unknown
            || request.autoreset.is_some()
            || !matches!(request.ends, EndStates::Flagged)
        {
            let note =
                "counts keep the time limit, ends and autoreset that their logs were read with";
            watch.progress.note(note);
        }
        if logs.is_empty() {
            request.discount()?;
        }
        gathered.check_parts(request)?;
        gathered.check_unfitted(fitted_to)?;
        gathered.join_parts();
        Ok(gathered)
    }

    /// Live counts that are alone and keep no fingerprint get none, as that would cost a pass over them at each call.
    fn add_counts(
        &mut self,
        name: String,
        named: &NamedCounts,
        has_company: bool,
    ) -> Result<(), AnswerError> {
        if !named.names_everything() {
            return Err(AnswerError::inputs(format!(
                "{name}: a state or action has no name"
            )));
        }
        let intern = |own: &Labels, all: &mut Labels| -> Vec<u32> {
            own.names().iter().map(|id| all.intern(id)).collect()
        };
        let states = intern(&named.names.states, &mut self.names.states);
        let actions = intern(&named.names.actions, &mut self.names.actions);
        self.past.readings.extend_from_slice(&named.past.readings);
        let presumed = &named.past.presumed_ends;
        self.past.presumed_ends.extend_from_slice(presumed);
        self.past.left_out += named.past.left_out;
        self.past.lacks_states |= named.past.lacks_states;
        let mut episodes = named.past.episodes.clone();
        if let Some(episodes) = &mut episodes {
            episodes.renumber(|state| *states.get(state as usize).unwrap_or(&NO_NUMBER));
        }
        self.episodes.push(episodes);
        self.past.adopt(&named.past.key_orders)?;
        let has_print = has_company || named.past.live.prints.steps() > 0;
        if !has_print {
            self.past.identity.clone_from(&named.past.identity);
        }
        let (first, last) = &named.past.live.excerpt;
        let excerpt = first.iter().chain(last).map(|step| Step {
            state: states[step.state as usize],
            action: actions[step.action as usize],
            next: (step.next).map(|next| *states.get(next as usize).unwrap_or(&next)),
            ..*step
        });
        self.parts.push(CountedInput {
            name,
            counts: renumbered(named.counts.clone(), &states, &actions),
            objective: named.objective,
            has_actions: named.has_actions,
            excerpt: excerpt.collect(),
            origins: if has_print {
                named.origins()
            } else {
                named.past.origins.clone()
            },
        });
        Ok(())
    }

    /// These tables are read before the logs, so that a row that contradicts them can be named.
    fn declare_by_pair(
        &mut self,
        request: &CertifyRequest,
        watch: &Watch,
    ) -> Result<(), AnswerError> {
        let reader = &request.reader;
        if let Actions::Listed(input) = request.actions {
            let pairs = watch.noted(reader.action_sets(input, &mut self.names)?);
            let mut sets = vec![Vec::new(); self.names.states.len()];
            for (state, action) in pairs {
                sets[state as usize].push(action);
            }
            self.declared.actions = ActionSets::ByState(sets);
        }
        if let (Actions::Each(_), Some(input)) = (request.actions, request.masks) {
            for (state, action) in watch.noted(reader.action_sets(input, &mut self.names)?) {
                self.declared.masks.entry(state).or_default().insert(action);
            }
            let is_allowed = |seen: Seen| self.declared.allows(seen.state, seen.action);
            if !self.transitions().all(is_allowed) {
                self.declared.masks.clear();
                self.declared.masks_lapsed = true;
            }
        }
        let Some(input) = request.pair_ranges else {
            return Ok(());
        };
        for row in watch.noted(reader.reward_ranges(input, &mut self.names)?) {
            let range = Interval::new(row.low, row.high);
            if range.intersect(self.declared.rewards).width() < 0.0 {
                return Err(AnswerError::inputs(format!(
                    "{}: the range of {}, {}, is outside that of all rewards",
                    name_of(input),
                    self.names.pair(row.state, row.action),
                    from_to(range)
                )));
            }
            let of_state = self.declared.pair_rewards.entry(row.state).or_default();
            of_state.insert(row.action, range);
        }
        Ok(())
    }

    /// The different transitions of each part so far.
    pub fn transitions(&self) -> impl Iterator<Item = Seen> + '_ {
        self.parts.iter().flat_map(|part| part.counts.transitions())
    }

    /// By state: whether any part so far has an action in it.
    pub fn acted_in(&self) -> Vec<bool> {
        let mut acted = vec![false; self.names.states.len()];
        for seen in self.transitions() {
            acted[seen.state as usize] = true;
        }
        acted
    }

    fn add_logs(
        &mut self,
        logs: &[Input],
        request: &CertifyRequest,
        follow: Follow,
        has_company: bool,
        watch: &Watch,
    ) -> Result<(), AnswerError> {
        let mut options = self.log_options(request, watch)?;
        (options.follow, options.reads_propensities) = (follow, request.exact_propensities);
        let earlier = self.parts.iter().flat_map(|part| &part.origins);
        let earlier = earlier.chain(&request.replaces.0);
        let prints = Fingerprinter::new(earlier.map(|origin| origin.steps));
        let needs_prints = !request.discards_counts || has_company || logs.len() > 1;
        options.samples_rows = needs_prints;
        let mut tally = Tally::new(logs.len(), needs_prints.then_some(prints));
        if self.parts.iter().any(|part| !part.excerpt.is_empty()) {
            tally.stretches.get_or_insert_default();
        }
        let read = tally.fill(&self.declared, watch, |counter| {
            let sink = &mut Follower::new(counter, &mut self.followed);
            request.reader.logs(logs, &options, &mut self.names, sink)
        });
        let mut summary = match read? {
            Ok(summary) => summary,
            Err(LogError::Read(error)) => return Err(error.into()),
            Err(LogError::Sink(refusal)) => return Err(refusal.explain(logs, &self.names)),
        };
        for note in &summary.notes {
            watch.progress.note(note);
        }

        let hides_ends = |log: &LogTraits| !log.has_flags || options.ends != Ends::Flagged;
        self.followed
            .settle(&summary.logs, summary.logs.iter().any(hides_ends));
        self.episodes.push(self.followed.own.take());
        self.past.lacks_states |= summary.logs.iter().any(|log| log.detail != Detail::States);
        let returns = summary
            .logs
            .iter()
            .filter(|log| log.detail == Detail::Returns)
            .count();
        if returns == 0 {
            request.discount()?;
        } else if returns < logs.len() {
            return Err(AnswerError::inputs(
                "some logs have a row for each episode, and others one for each step",
            ));
        }
        if returns > 0 {
            self.past.readings.push(
                "each row's return is taken as it stands, with no further discount or horizon"
                    .into(),
            );
        } else if self.past.lacks_states && request.autoreset.is_none() {
            self.past
                .readings
                .push("no row is a vector environment's reset, unless the ids show it".into());
        }
        if summary.logs.iter().any(|log| log.order_is_assumed) {
            self.past.readings.push(ASSUMED_ORDER.into());
        }
        let mut layouts = summary.logs.iter().map(|log| log.layout);
        let laid_out = |tool| format!("the log is laid out as {tool} writes it");
        self.past
            .readings
            .extend(layouts.clone().flatten().map(laid_out));
        let first = layouts.next().flatten();
        self.layout = first.filter(|_| layouts.all(|layout| layout == first));
        let is_met = |state: &u32| summary.ending_states.binary_search(state).is_ok();
        if let EndStates::Listed(input) = request.ends
            && !self.declared_ends.iter().any(is_met)
        {
            watch.progress.note(&format!(
                "{} names no state that a step leads to, so it ends no episode. Are the ids spelt as in the log?",
                name_of(input)
            ));
        }

        self.past.left_out += summary.left_out;
        if let Some(stretches) = &mut tally.stretches {
            for (part, number) in self.parts.iter().zip(logs.len()..) {
                stretches.add(number, &part.excerpt);
            }
        }
        let overlap = tally.overlap(&self.names);
        let mut parts: Vec<CountedInput> = Vec::new();
        for (index, (mut counts, prints)) in tally.by_log.into_iter().enumerate() {
            let name = name_of(logs[index]);
            for part in self
                .parts
                .iter()
                .filter(|part| part.origins.len() + logs.len() < MANY_LOGS)
            {
                let mut origins = part
                    .origins
                    .iter()
                    .filter(|it| it.steps >= SHORTEST_BEGINNING);
                if let Some(origin) = origins.find(|origin| prints.continues(origin, &self.names)) {
                    let what = format!("the {} steps of {}", origin.steps, origin.name);
                    return Err(counted_twice(&part.name, &name, &what));
                }
            }
            let replaced = request.replaces.0.iter();
            let outgrown = replaced.filter(|origin| prints.continues(origin, &self.names));
            self.past.outgrown.extend(outgrown.cloned());
            // A step that was cut off may have ended with no flag to say so, or gone to a state that is an end.
            if hides_ends(&summary.logs[index]) {
                counts.allow_unmarked_ends();
            }
            if !summary.logs[index].in_time_order {
                counts.forget_order();
            }
            let file = logs[index].name().file_name().unwrap_or_default();
            let origin = || CountedLog {
                rows: std::mem::take(&mut summary.samples[index]),
                ..prints.origin(file.to_string_lossy().into(), &counts, &self.names)
            };
            parts.push(CountedInput {
                excerpt: Vec::new(),
                origins: needs_prints.then(origin).into_iter().collect(),
                name,
                counts,
                objective: summary.objective,
                has_actions: summary.logs[index].has_actions,
            });
        }
        if let Some((one, other, what)) = overlap {
            let all: Vec<_> = parts.iter().chain(&self.parts).collect();
            return Err(counted_twice(&all[one].name, &all[other].name, &what));
        }
        self.parts.extend(parts);
        if options.ends == Ends::Unseen {
            let ends = summary.ending_states.iter();
            let ends = ends.map(|&state| self.names.state(state));
            self.past.presumed_ends.extend(ends);
        }
        self.seen_ends = summary.ending_states;
        Ok(())
    }

    /// How to read the logs. What that assumes is put on record.
    fn log_options(
        &mut self,
        request: &CertifyRequest,
        watch: &Watch,
    ) -> Result<LogOptions, AnswerError> {
        let readings = &mut self.past.readings;
        match request.time_limit {
            TimeLimit::Unknown => {}
            TimeLimit::None => readings.push("no time limit is hidden among the endings".into()),
            TimeLimit::Steps(limit) => readings.push(format!(
                "episodes were cut short at step {limit}, which is no ending"
            )),
        }
        let ends = match request.ends {
            EndStates::Flagged => Ends::Flagged,
            EndStates::Unseen => {
                readings.push("a state in which no action was seen ends the episode".into());
                Ends::Unseen
            }
            EndStates::Listed(input) => {
                readings.push("the states listed as ends do end the episode".into());
                let read = request.reader.end_states(input, &mut self.names)?;
                self.declared_ends = watch.noted(read);
                Ends::States(self.declared_ends.clone())
            }
        };
        let acted = (0..).zip(self.acted_in());
        let acted = acted.filter_map(|(state, is_acted_in)| is_acted_in.then_some(state));
        Ok(LogOptions {
            time_limit: request.time_limit,
            horizon: request.horizon.map(u64::from),
            ends,
            autoreset: request.autoreset,
            never_ends: request.never_ends,
            is_discounted: self.declared.criterion.discount() < 1.0,
            objective: Objective::Rewards.or_costs(request.costs),
            acted_in: acted.collect(),
            ..LogOptions::default()
        })
    }

    /// Refuses parts that cannot be added up, and asks for the range of rewards.
    fn check_parts(&mut self, request: &CertifyRequest) -> Result<(), AnswerError> {
        self.parts.retain(|part| !part.counts.is_empty());
        let first = self.parts.first().ok_or(ExperienceError::NoSteps)?;
        for part in &self.parts {
            let both =
                |what| AnswerError::inputs(format!("of {} and {}, {what}", first.name, part.name));
            if request.costs && part.objective == Objective::Rewards {
                let name = &part.name;
                return Err(AnswerError::inputs(format!(
                    "{name} counted rewards, not costs"
                )));
            }
            if part.objective != first.objective {
                return Err(both("one holds rewards, and the other costs"));
            }
            if part.has_actions != first.has_actions {
                return Err(both("only one has a column of actions"));
            }
            self.past.origins.extend_from_slice(&part.origins);
        }
        let logs = self.parts.iter().zip(0..);
        let logs = logs.flat_map(|(part, place)| part.origins.iter().map(move |log| (place, log)));
        if let Some((one, other, what)) = Logs(logs.collect()).overlap() {
            let (one, other) = (&self.parts[one].name, &self.parts[other].name);
            return Err(counted_twice(one, other, &what));
        }
        self.declared.objective = first.objective;
        for list in [&mut self.past.readings, &mut self.past.presumed_ends] {
            list.sort();
            list.dedup();
        }
        self.check_presumed_ends()?;

        let seen = Interval::hull_of(self.parts.iter().flat_map(|it| it.counts.rewards_seen()));
        let needs_only_returns = self.past.lacks_states && request.return_range.is_some();
        if !request.bounds_rewards() && !needs_only_returns {
            let message = format!(
                "the {}s seen run from {} to {}, but a rare one may lie far outside, and no data can \
                 rule that out: give {} LO,HI, the range of all that can occur; if they have none, give {}",
                self.declared.objective.noun(),
                in_full(seen.low),
                in_full(seen.high),
                OptionKey("reward-range"),
                OptionKey("reward-moment")
            );
            return Err(AnswerError::Settings { message });
        }
        Ok(())
    }

    /// Puts together the episodes of all the parts, if each has its own, and the parts themselves if they are in order.
    fn join_parts(&mut self) {
        let episodes = self
            .episodes
            .drain(..)
            .map(|it| it.filter(|it| it.fits(&self.declared)));
        let all: Option<Vec<_>> = episodes.collect();
        self.past.episodes = all.into_iter().flatten().reduce(|mut all, more| {
            all.merge(&more);
            all
        });
        if let Some(joined) = self.followed.joined.take() {
            self.past
                .readings
                .push("the inputs follow one another in time, as they were given".into());
            self.parts.truncate(1);
            self.parts[0].counts = joined;
        }
    }

    /// A fixed policy must have been chosen without these steps.
    fn check_unfitted(&self, mut fitted_to: Vec<CountedLog>) -> Result<(), AnswerError> {
        fitted_to.iter_mut().for_each(|log| log.is_saved = true);
        let (earlier, now) = (fitted_to.iter(), self.past.origins.iter());
        let logs = earlier.map(|log| (0, log)).chain(now.map(|log| (1, log)));
        match Logs(logs.collect()).overlap() {
            None => Ok(()),
            Some(_) => Err(AnswerError::setting(crate::keyed(
                "`fixed-policy` is a result that was learnt from some of these same steps, so their luck is in it: \
                 give it as `policy`, whose bounds allow for that, or give only other steps",
            ))),
        }
    }

    /// Other steps may show that a state without actions was no end after all.
    fn check_presumed_ends(&self) -> Result<(), AnswerError> {
        if self.parts.len() == 1 {
            return Ok(());
        }
        let acted = self.acted_in();
        for id in &self.past.presumed_ends {
            let state = self.names.states.find(id);
            if state.is_some_and(|state| acted[state as usize]) {
                return Err(AnswerError::inputs(format!(
                    "saved counts took state `{id}` for an end, as no action was seen there, but \
                     other steps act in it: certify the logs themselves together"
                )));
            }
        }
        Ok(())
    }
}

fn counted_twice(one: &str, other: &str, what: &str) -> AnswerError {
    AnswerError::inputs(format!(
        "{one} and {other} both hold {what}, but each step may count only once, and not twice: give inputs that do not overlap"
    ))
}
