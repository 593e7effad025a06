//! One case: its plots, its bounds, their coverage, and what they assume.

use maud::{Markup, html};
use sa_report::html::{command, facts};

use super::{Gallery, counted, ratio};
use crate::{BoundResult, Case, Real, report::charts, short, short_up};

/// Everything about case `number` of the section called `slug`.
pub(super) fn body(case: &Case, slug: &str, number: usize, gallery: &mut Gallery) -> Markup {
    let runs = counted(case.replicates, "run");
    let error = format!(
        "The error over {runs} of {}. Dashed lines are the paper's theorems, and solid lines with \
         hollow markers are the envelopes.",
        case.name
    );
    let slack = "The slack: how many times each bound exceeds the measured error.";
    let others = case.bounds.iter().filter(|bound| !bound.applies);
    let reasons = others.map(|it| (it.name.clone(), it.reason.clone().unwrap_or_default()));
    html! {
        @if let Some(divergence) = case.divergence {
            p.warning {
                strong { (divergence.count) " of " (runs) " diverged." }
                " The first was replicate " (divergence.replicate) ", at step " (divergence.step) "."
            }
        }
        div.plots {
            (gallery.show(&charts::error(case), slug, &format!("-{number}-error"), &error))
            @if let Some(plot) = charts::slack(case) {
                (gallery.show(&plot, slug, &format!("-{number}-slack"), slack))
            }
        }
        (bounds(case))
        (coverage(case))
        (listed("Bounds that do not apply", &reasons.collect::<Vec<_>>()))
        (listed("Assumptions and constants", &case.facts))
        (command(case.command.as_deref()))
    }
}

/// The bounds that apply, at the last checkpoint.
fn bounds(case: &Case) -> Markup {
    let last = |values: &[Real]| values.last().map_or(f64::NAN, |value| value.0);
    let applying: Vec<_> = case.bounds.iter().filter(|bound| bound.applies).collect();
    html! {
        @if let Some(step) = case.at.last() { h3 { "At step " (step) } }
        @if applying.is_empty() {
            p { "No bound applies. The rms error is " (short(last(&case.rms_error))) "." }
        } @else {
            div.scroll { table {
                thead { tr {
                    th { "Name" } th { "Holds" } th.number { "Bound" } th.number { "Measured" }
                    th { "Measured as" } th.number { "Slack" }
                } }
                @for bound in applying {
                    @let (statistic, measured) = charts::measured(case, bound);
                    tbody {
                        tr {
                            td { (bound.name) }
                            td { (guarantee(bound)) }
                            td.number { (short_up(last(&bound.error))) }
                            td.number { (short(last(measured))) }
                            td { (statistic) }
                            td.number { (ratio(last(&charts::slacks(case, bound)))) }
                        }
                        @if let Some(why) = &bound.vacuous {
                            tr { td.note colspan="6" { "Vacuous: " (why) } }
                        }
                    }
                }
            } }
        }
    }
}

fn guarantee(bound: &BoundResult) -> String {
    match bound.delta {
        Some(delta) => format!("at all steps, δ = {}", short(delta)),
        None if bound.curve().is_of_a_moment() => "in Lᵖ".into(),
        None => "in mean square".into(),
    }
}

/// The share of runs that never crossed each all-time bound.
fn coverage(case: &Case) -> Markup {
    let tested: Vec<_> = case
        .bounds
        .iter()
        .filter_map(|b| Some((&b.name, b.coverage?)))
        .collect();
    html! {
        @if !tested.is_empty() {
            h3 { "All-time coverage" }
            div.scroll { table {
                thead { tr {
                    th { "Name" } th.number { "Runs that crossed" } th.number { "Coverage" }
                    th.number { "Confidence interval" } th.number { "Promised" }
                } }
                @for (name, c) in tested {
                    tbody { tr {
                        td { (name) }
                        td.number { (c.crossed) " of " (c.runs) }
                        td.number { (ratio(1.0 - c.crossed as f64 / c.runs as f64)) }
                        td.number { (short(c.interval[0])) " to " (short(c.interval[1])) }
                        td.number { (short(c.promised)) }
                    } }
                }
            } }
        }
    }
}

fn listed(heading: &str, items: &[(String, String)]) -> Markup {
    html! { @if !items.is_empty() { h3 { (heading) } (facts(items)) } }
}
