//! The answer for a person to read. It comes first, and the table of states last.

use std::io::{self, Write};

use sa_experience::{Interval, Method, PairBounds, StateBounds, Subject};
use sa_mdp::Criterion;
use sa_report::{
    Answer, Axis, Table, aligned, draw_intervals, fact_table, printable, short, short_up,
};

use super::{
    CertifyAnswer, CertifyVerdict, NamedStart, NamedTableError, Needs, ProvedBounds,
    answer::{goal_in_full, is_policy, is_vacuous},
    table, words,
};
use crate::{
    Naming,
    present::{Estimated, Outward, span, write_list},
};

/// The most Q-values that a line lists.
const MOST_LISTED: usize = 6;

/// The most states that are listed, unless all are asked for.
const MOST_STATES: usize = 20;

/// How many sources of the width are named.
const SOURCES: usize = 5;

pub(super) fn write(answer: &CertifyAnswer, out: &mut dyn Write) -> io::Result<()> {
    let steps = answer.counted.counts.steps();
    let certificate = match &answer.verdict {
        CertifyVerdict::Proved(certificate) => certificate,
        CertifyVerdict::Withdrawn(withdrawal) => {
            writeln!(
                out,
                "WITHDRAWN: these {steps} steps refute an assumption, so no bound is given."
            )?;
            return writeln!(out, "\nWhat was found: {}.", printable(&withdrawal.message));
        }
    };
    let are_episodes =
        certificate.proved.states.is_empty() && steps == answer.counted.counts.episodes();
    let unit = if are_episodes { "episodes" } else { "steps" };
    writeln!(out, "{}", printable(&answer.question()))?;
    if let Some(horizon) = answer.horizon() {
        writeln!(out, "{horizon}")?;
    }
    writeln!(
        out,
        "From {steps} {unit}, except with probability {}:",
        answer.delta
    )?;
    fact_table(out, &findings(answer, certificate))?;
    writeln!(out)?;
    let (axis, rows) = picture(certificate);
    draw_intervals(out, &axis, &rows)?;
    write_list(out, "Notes:", &certificate.notes)?;
    write_list(out, "To narrow the bounds:", &certificate.advice)?;
    if certificate.rests_on_counts() {
        sources(answer, certificate, out)?;
    }
    write_list(out, "Assumed:", &answer.assumes)?;
    by_state(answer, certificate, out)
}

/// The interval from the start, beside the range of returns.
pub(super) fn picture(certificate: &ProvedBounds) -> (Axis, Vec<sa_report::Interval>) {
    let row = |label, estimate, value| Estimated { estimate, value }.row(label);
    let proved = &certificate.proved;
    let rows = vec![
        row("proved", proved.start_estimate, proved.start),
        row("possible", None, proved.returns),
    ];
    (Axis::linear("value from the start"), rows)
}

fn by_state(
    answer: &CertifyAnswer,
    certificate: &ProvedBounds,
    out: &mut dyn Write,
) -> io::Result<()> {
    let names = &answer.counted.names;
    let headings = [
        "state",
        "steps",
        "estimate",
        "value",
        "action",
        "proved optimal",
        "Q-values",
    ];
    let shown = match (answer.counted.has_actions, answer.declared.criterion) {
        (false, _) => 4,
        // Every action has the same gain.
        (true, Criterion::Average) => 5,
        (true, _) => headings.len(),
    };
    let header: Vec<String> = headings[..shown].iter().map(|&it| it.into()).collect();
    let q_value =
        |pair: &PairBounds| format!("{}: {}", names.actions.name(pair.action), span(pair.value));
    let row = |(state, bounds): (u32, &StateBounds)| {
        let mut row = vec![names.state(state), bounds.samples.to_string()];
        if bounds.samples == 0 {
            row.extend(["unknown".into(), span(bounds.value)]);
            return row;
        }
        let pairs = certificate.pairs_of(state);
        row.extend([
            estimate(bounds.estimate, bounds.value),
            span(bounds.value),
            bounds
                .action
                .map_or("(none)".into(), |it| names.action(state, it)),
            answer.optimality(certificate, state).into(),
            if pairs.len() <= MOST_LISTED {
                pairs.iter().map(q_value).collect::<Vec<_>>().join("  ")
            } else {
                "(see the JSON or the saved table)".into()
            },
        ]);
        row.truncate(shown);
        row
    };
    let most = if answer.lists_all {
        usize::MAX
    } else {
        MOST_STATES
    };
    let states = certificate.most_visited(most);
    match states.len() {
        0 => return Ok(()),
        all if all > most => writeln!(
            out,
            "\nThe {most} most visited of {all} states (the JSON has all):"
        )?,
        _ => writeln!(out)?,
    }
    aligned(
        out,
        [header]
            .into_iter()
            .chain(states.into_iter().take(most).map(row)),
    )
}

/// With the digits of its interval, or four significant ones where that would leave it fewer. Without one, a dash.
pub(crate) fn estimate(value: Option<f64>, interval: Interval) -> String {
    match value {
        None => "-".into(),
        Some(value) if value.abs() < interval.width() => short(value),
        Some(value) => Outward::of(interval).near(value),
    }
}

fn sources(
    answer: &CertifyAnswer,
    certificate: &ProvedBounds,
    out: &mut dyn Write,
) -> io::Result<()> {
    let sources = certificate.sources(SOURCES).into_iter().map(|source| {
        let share = 100.0 * source.share;
        format!("{share:.1}% from {}", answer.source_in_words(&source))
    });
    let heading = "The width of the start's interval comes most from:";
    write_list(out, heading, &sources.collect::<Vec<_>>())
}

impl CertifyAnswer {
    /// What was asked, with the policy and the steps by name.
    pub fn question(&self) -> String {
        let (policy, data) = (&self.policy, &self.data);
        match self.subject {
            Subject::Best => format!("What is the best policy worth, judged by {data}?"),
            Subject::Logged => format!("What is the logged behaviour worth, judged by {data}?"),
            _ => format!("What is {policy} worth, judged by {data}?"),
        }
    }

    /// Whether the policy's action in a state is proved optimal, in a word or three.
    pub fn optimality(&self, certificate: &ProvedBounds, state: u32) -> &'static str {
        let is_proved = certificate.is_proved_optimal(state);
        match (is_proved, certificate.pairs_of(state).len()) {
            (false, _) => "no",
            (true, 1) if !words::knows_actions(&self.declared) => "only one tried",
            (true, _) => "yes",
        }
    }

    fn source_in_words(&self, source: &super::WidthSource) -> String {
        let names = &self.counted.names;
        let (state, samples) = (names.state(source.state), source.samples);
        match source.action {
            None => format!("what was never tried in state `{state}`"),
            Some(_) if !self.counted.has_actions => format!("state `{state}` (steps: {samples})"),
            Some(action) => format!("{} (steps: {samples})", names.pair(source.state, action)),
        }
    }
}

pub(super) fn findings(
    answer: &CertifyAnswer,
    certificate: &ProvedBounds,
) -> Vec<(String, String)> {
    let proved = &certificate.proved;
    let label = |width: f64| {
        if is_vacuous(width, proved.returns) {
            "  VACUOUS: the range of returns says as much"
        } else {
            ""
        }
    };
    let best = if words::knows_actions(&answer.declared) {
        "best value"
    } else {
        "best value of the actions tried"
    };
    let (value, policy) = match answer.subject {
        Subject::Best => (best, "the policy shown"),
        Subject::Table(_) => (best, "the table's greedy policy"),
        Subject::Policy(_) | Subject::FixedPolicy(_) => ("the policy's value", "the policy"),
        Subject::Logged => ("the behaviour's value", "the behaviour"),
    };
    let is_average = answer.declared.criterion == Criterion::Average;
    let start = NamedStart::new(proved.start_from, &answer.counted.names).in_brief();
    let guess = match proved.start_estimate {
        Some(_) => format!(
            "estimated at {}",
            estimate(proved.start_estimate, proved.start)
        ),
        None => "with too few steps for an estimate".into(),
    };
    let mut findings = vec![(
        if is_average {
            format!("{value} for each step in the long run, from any state")
        } else {
            format!("{value}, from the start{start}")
        },
        format!(
            "{}, {guess}{}",
            span(proved.start),
            label(proved.start.width())
        ),
    )];
    if is_policy(&answer.subject) {
        let method = match proved.methods().map(Method::name) {
            [lower, upper] if lower == upper => lower.into(),
            [lower, upper] => format!("{lower} (lower end), {upper} (upper end)"),
        };
        findings.push(("method".into(), method));
        let error = proved
            .standard_error
            .map(|error| format!("{} (the usual one, and no guarantee)", short(error)));
        findings.extend(error.map(|error| ("standard error".into(), error)));
    } else {
        let bound = proved.policy_bound;
        let objective = answer.declared.objective;
        let (verb, text) = Outward::of(proved.start).guaranteed(objective, bound);
        let open = (proved.returns * objective.sign()).high - objective.sign() * bound;
        findings.push((format!("{policy} {verb}"), text + label(open)));
    }
    let (has_states, has_actions) = (!proved.states.is_empty(), answer.counted.has_actions);
    if has_states && has_actions {
        let loss = proved.policy_loss;
        findings.push((
            format!("{policy} loses at most"),
            short_up(loss) + label(loss),
        ));
    }
    if has_states {
        let share = words::uncovered_in_words(proved.uncovered);
        findings.push(("its visits that the log never shows".into(), share));
    }
    if has_states && has_actions && !is_average {
        findings.push((
            "its action is proved optimal in".into(),
            optimal(answer, certificate),
        ));
    }
    if let Some(error) = &proved.table_error {
        let text = NamedTableError::new(error, &answer.counted.names).to_string();
        findings.push(("the table's largest error".into(), text));
    }
    if let Some(needs) = &certificate.needs {
        findings.extend(forecasts(needs, answer.counted.counts.steps()));
    }
    findings
}

fn optimal(answer: &CertifyAnswer, certificate: &ProvedBounds) -> String {
    let states = 0..certificate.proved.states.len() as u32;
    let (least, which) = if words::knows_actions(&answer.declared) {
        (1, "an action was taken")
    } else {
        (2, "several actions were tried")
    };
    let states = states.filter(|&state| certificate.pairs_of(state).len() >= least);
    let proved = states
        .clone()
        .filter(|&state| certificate.is_proved_optimal(state));
    match states.count() {
        0 => "no state, as none has shown two actions".into(),
        all => format!("{} of the {all} states in which {which}", proved.count()),
    }
}

fn forecasts(needs: &Needs, steps: u64) -> Vec<(String, String)> {
    let epsilon = goal_in_full(needs.epsilon);
    if needs.reached {
        return vec![(format!("ε = {epsilon}"), "reached".into())];
    }
    let in_words = |needed: Option<f64>| match needed {
        Some(needed) if needed <= steps as f64 => "no more steps".into(),
        Some(needed) => format!(
            "about {} steps in all, {} times these (a forecast, for the same behaviour)",
            short(sa_core::significant(needed, 2)),
            short(sa_core::significant(needed / steps as f64, 2))
        ),
        None => "other steps: more of the same are not forecast to reach it".to_owned(),
    };
    let mut forecasts = vec![(
        format!("the start's value to ±{epsilon} needs"),
        in_words(needs.steps_for_start),
    )];
    if let Some(needed) = needs.steps_for_loss {
        forecasts.push((
            format!("a loss of at most {epsilon} needs"),
            in_words(needed),
        ));
    }
    forecasts
}

impl CertifyAnswer {
    /// The main findings, as labelled text. There are none if the bounds were withdrawn.
    pub fn findings(&self) -> Vec<(String, String)> {
        let findings = |certificate| findings(self, certificate);
        self.certificate().map(findings).unwrap_or_default()
    }
}

impl Answer for CertifyAnswer {
    fn write_text(&self, out: &mut dyn Write) -> io::Result<()> {
        write(self, out)
    }

    fn table(&self) -> Table {
        table::of(self)
    }
}
