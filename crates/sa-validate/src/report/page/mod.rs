//! The HTML page, and the plots that it gathers on the way.

mod case;
mod verdicts;

use std::iter;

use maud::{Markup, html};
use sa_report::{html::whole, plot::Plot};

use super::{Report, Section, names::Names};
use crate::{Race, VerdictCounts};

/// A report with no more cases than this starts with nothing folded away.
const FEW_CASES: usize = 4;

/// A section, with the name that its anchors and files go by.
struct NamedSection<'a> {
    section: &'a Section,
    slug: String,
}

impl NamedSection<'_> {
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
    let parts = report.sections.iter().map(|s| NamedSection {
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

fn contents(parts: &[NamedSection]) -> Markup {
    html! {
        nav aria-label="Sections" {
            a href="#top" { strong { "Verdicts" } }
            @for part in parts {
                a href={ "#" (part.anchor()) } {
                    (part.section.name)
                    @if VerdictCounts::of(part.section.all_checks()).failed > 0 {
                        " " (verdicts::badge(crate::Verdict::Fail))
                    }
                }
            }
        }
    }
}

/// A section's figures and cases. Unless `unfold`, only the first case and the failed ones are open.
fn evidence(report: &Report, part: &NamedSection, unfold: bool, gallery: &mut Gallery) -> Markup {
    let section = part.section;
    let has_figures = section.race.is_some() || !section.figures.is_empty();
    html! {
        section id=(part.anchor()) {
            h2 { @if section.name == report.title { "Measurements" } @else { (section.name) } }
            p { (section.description) }
            @if has_figures {
                div.plots {
                    @if let Some(race) = &section.race {
                        (gallery.show(&race.plot(&section.cases), "race", "", Race::CAPTION))
                    }
                    @for figure in &section.figures {
                        (gallery.show(&figure.plot(), &figure.name, "", &figure.caption))
                    }
                }
            }
            @if report.sections.len() > 1 { (verdicts::link_to_table(part)) }
            @for (index, case) in section.cases.iter().enumerate() {
                @let first = index == 0 && !has_figures;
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
