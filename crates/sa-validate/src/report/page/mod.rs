//! The HTML page, and the plots that it gathers on the way.

mod case;
mod verdicts;

use std::iter;

use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::{
    Report, Section, charts,
    names::Names,
    plot::{self, Plot},
};

/// A report with no more cases than this starts with nothing folded away.
const FEW_CASES: usize = 4;
/// Even if some text escaped its quoting, the browser would run and fetch nothing.
const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'";

/// A section, with the name that its anchors and files go by.
struct Part<'a> {
    section: &'a Section,
    slug: String,
}

impl Part<'_> {
    /// The anchor of the section's plots. No slug has a dot, so no two anchors are alike.
    fn anchor(&self) -> String {
        format!("section.{}", self.slug)
    }

    /// The anchor of the case at `index`.
    fn case_anchor(&self, index: usize) -> String {
        format!("case.{}.{}", self.slug, index + 1)
    }
}

/// The plots shown so far, as files.
#[derive(Default)]
struct Gallery {
    names: Names,
    files: Vec<(String, String)>,
}

impl Gallery {
    /// Keeps the plot as a file named after `name` and `suffix`, and returns it for the page.
    fn show(&mut self, plot: &Plot, name: &str, suffix: &str, caption: &str) -> Markup {
        let path = format!("plots/{}.svg", self.names.claim(name, suffix));
        let svg = plot.svg(caption);
        let figure =
            html! { figure { (svg) figcaption { (caption) " " a href=(path) { "SVG" } } } };
        self.files.push((path, svg.0 + "\n"));
        figure
    }
}

/// `report.html`, then the plots.
pub(super) fn files(report: &Report) -> Vec<(String, String)> {
    let mut slugs = Names::default();
    let parts = report.sections.iter().map(|s| Part {
        section: s,
        slug: slugs.claim(&s.name, ""),
    });
    let parts: Vec<_> = parts.collect();
    let cases: usize = report
        .sections
        .iter()
        .map(|section| section.cases.len())
        .sum();
    let unfold = cases <= FEW_CASES;
    let mut gallery = Gallery::default();
    let body = html! {
        @if parts.len() > 1 { (contents(&parts)) }
        main {
            h1 #top { (report.title) }
            (verdicts::summary(report, &parts))
            @for part in &parts { (verdicts::of_section(part, unfold || parts.len() == 1)) }
            @for part in &parts { (evidence(report, part, unfold, &mut gallery)) }
        }
    };
    iter::once(("report.html".into(), whole(&report.title, body)))
        .chain(gallery.files)
        .collect()
}

/// The file around a body.
pub(super) fn whole(title: &str, body: Markup) -> String {
    html! { (DOCTYPE) html lang="en" { (head(title)) body { (body) } } }.0 + "\n"
}

/// Labels with their values.
pub(super) fn facts(facts: &[(String, String)]) -> Markup {
    html! { dl.facts { @for (label, value) in facts { dt { (label) } dd { (value) } } } }
}

fn head(title: &str) -> Markup {
    html! {
        head {
            meta charset="utf-8";
            meta name="viewport" content="width=device-width, initial-scale=1";
            meta http-equiv="Content-Security-Policy" content=(POLICY);
            title { (title) }
            style {
                (PreEscaped(include_str!("style.css")))
                "@media screen and (prefers-color-scheme: dark){" (PreEscaped(plot::dark_rules())) "}"
            }
        }
    }
}

fn contents(parts: &[Part]) -> Markup {
    html! {
        nav aria-label="Sections" {
            a href="#top" { strong { "Verdicts" } }
            @for part in parts {
                a href={ "#" (part.anchor()) } {
                    (part.section.name)
                    @if verdicts::any_failed(part.section.all_checks()) {
                        " " (verdicts::badge(crate::Verdict::Fail))
                    }
                }
            }
        }
    }
}

/// A section's figures and cases. Unless `unfold`, only the first case and the failed ones are open.
fn evidence(report: &Report, part: &Part, unfold: bool, gallery: &mut Gallery) -> Markup {
    let section = part.section;
    html! {
        section id=(part.anchor()) {
            h2 { @if section.name == report.title { "Measurements" } @else { (section.name) } }
            p { (section.description) }
            @if !section.figures.is_empty() {
                div.plots {
                    @for figure in &section.figures {
                        (gallery.show(&charts::figure(figure), &figure.name, "", &figure.caption))
                    }
                }
            }
            @if report.sections.len() > 1 { (verdicts::link_to_table(part)) }
            @for (index, case) in section.cases.iter().enumerate() {
                @let first = index == 0 && section.figures.is_empty();
                details.case open[unfold || first || !case.passed()] {
                    summary { span.name { (case.name) } (verdicts::counts(&case.checks)) }
                    // A link to something inside a closed `details` opens it.
                    div.inside id=(part.case_anchor(index)) {
                        (case::body(case, &part.slug, index + 1, gallery))
                    }
                }
            }
        }
    }
}

/// A command, which one click selects whole.
pub(super) fn command(command: Option<&str>) -> Markup {
    html! {
        @if let Some(command) = command {
            p.command { span { "Reproduce with " } code { (command) } }
        }
    }
}

/// A count with its noun, such as `1 run` or `2 runs`.
fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// A ratio, or a dash where it has no meaning.
fn ratio(x: f64) -> String {
    if x >= 0.0 {
        crate::short(x)
    } else {
        "–".into()
    }
}
