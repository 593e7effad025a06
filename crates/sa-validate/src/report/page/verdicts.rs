//! The top of the page: what failed, the counts, and the tables of checks.

use maud::{Markup, html};
use sa_report::html::command;

use super::{NamedSection, counted, ratio};
use crate::{Check, Verdict, report::Report, short, short_up};

/// The verdicts, worst first.
const ORDER: [Verdict; 4] = [
    Verdict::Fail,
    Verdict::Inconclusive,
    Verdict::Vacuous,
    Verdict::Pass,
];

/// A check, and the anchor of the plots behind it.
type Row<'a> = (&'a Check, String);

/// A verdict's class in the style sheet, its sign, and its meaning.
fn describe(verdict: Verdict) -> (&'static str, &'static str, &'static str) {
    match verdict {
        Verdict::Pass => ("pass", "✓", "the claim held"),
        Verdict::Fail => ("fail", "✗", "the claim is refuted"),
        Verdict::Vacuous => ("vacuous", "○", "the bound says nothing within the run"),
        Verdict::Inconclusive => ("inconclusive", "?", "there were too few samples to tell"),
    }
}

/// A verdict in a word and a sign, so that colour only repeats it.
pub(super) fn badge(verdict: Verdict) -> Markup {
    let (class, sign, _) = describe(verdict);
    html! { span.badge.(class) { (sign) " " (verdict) } }
}

/// Each verdict that occurs among the checks, worst first, and how often it does.
fn tally<'a>(checks: impl IntoIterator<Item = &'a Check>) -> Vec<(Verdict, usize)> {
    let verdicts: Vec<_> = checks.into_iter().map(|check| check.verdict).collect();
    let counts = ORDER.map(|v| (v, verdicts.iter().filter(|&&seen| seen == v).count()));
    counts.into_iter().filter(|&(_, count)| count > 0).collect()
}

/// The counts of the verdicts, in a line.
pub(super) fn counts<'a>(checks: impl IntoIterator<Item = &'a Check>) -> Markup {
    html! {
        span.counts {
            @for (verdict, count) in tally(checks) {
                " " span.badge.(describe(verdict).0) { (count) " " (verdict) }
            }
        }
    }
}

/// The outcome of the whole report, then every check that failed or is in doubt.
pub(super) fn summary(report: &Report, parts: &[NamedSection]) -> Markup {
    let total = counted(report.checks().count() as u64, "check");
    let tally = tally(report.checks());
    let (outcome, headline) = match tally[..] {
        [] => (Verdict::Vacuous, "Nothing was checked".into()),
        [(Verdict::Fail, failed), ..] => (Verdict::Fail, format!("{failed} of {total} failed")),
        [.., (Verdict::Pass, _)] => (Verdict::Pass, format!("No failure in {total}")),
        [(worst, _), ..] => (worst, format!("No failure in {total}, but no pass either")),
    };
    html! {
        div.outcome.(describe(outcome).0) {
            p.headline { (describe(outcome).1) " " (headline) }
            @if !tally.is_empty() {
                dl {
                    @for &(verdict, count) in &tally {
                        dt { (count) } dd { (badge(verdict)) " " (describe(verdict).2) }
                    }
                }
                p {
                    "If every claim is true, the chance that any check fails is at most "
                    strong { (short_up(report.false_alarm().min(1.0))) }
                    ", the sum of their false-alarm rates."
                }
            }
        }
        @for (verdict, heading) in [(Verdict::Fail, "Failures"), (Verdict::Inconclusive, "In doubt")] {
            @let rows: Vec<_> = parts.iter().flat_map(rows).filter(|r| r.0.verdict == verdict).collect();
            @if !rows.is_empty() { h2 { (heading) } (table(&rows)) }
        }
        (command(report.command.as_deref()))
        @if !tally.is_empty() { h2 { "Verdicts" } }
    }
}

/// The table of a section's checks, with any failures first.
pub(super) fn of_section(part: &NamedSection, open: bool) -> Markup {
    let mut rows = rows(part);
    rows.sort_by_key(|(check, _)| check.verdict != Verdict::Fail);
    html! {
        @if !rows.is_empty() {
            details open[open] {
                summary { span.name { (part.section.name) } (counts(part.section.all_checks())) }
                div.inside id=(table_anchor(part)) { (table(&rows)) }
            }
        }
    }
}

/// A link from a section's plots back to its checks.
pub(super) fn link_to_table(part: &NamedSection) -> Markup {
    let count = part.section.all_checks().count() as u64;
    html! {
        @if count > 0 {
            p {
                a href={ "#" (table_anchor(part)) } { (counted(count, "check")) } ":"
                (counts(part.section.all_checks()))
            }
        }
    }
}

fn table_anchor(part: &NamedSection) -> String {
    format!("checks.{}", part.slug)
}

fn rows<'a>(part: &NamedSection<'a>) -> Vec<Row<'a>> {
    let mut rows = Vec::new();
    for (index, case) in part.section.cases.iter().enumerate() {
        rows.extend(case.checks.iter().map(|it| (it, part.case_anchor(index))));
    }
    rows.extend(part.section.checks.iter().map(|it| (it, part.anchor())));
    rows
}

fn table(rows: &[Row]) -> Markup {
    html! {
        div.scroll { table.checks {
            thead { tr {
                th { "Claim" } th { "Problem" }
                th.number { "Bound" } th.number { "Measured" } th.number { "Slack" }
                th { "Verdict" }
            } }
            @for (check, anchor) in rows {
                tbody {
                    tr {
                        td { (check.claim) }
                        td { a href={ "#" (anchor) } { (check.problem) } }
                        td.number { (short_up(check.bound.0)) }
                        td.number { (short(check.measured.0)) }
                        td.number { (ratio(check.slack())) }
                        td { (badge(check.verdict)) }
                    }
                    @if !check.detail.is_empty() { tr { td.note colspan="6" { (check.detail) } } }
                }
            }
        } }
    }
}
