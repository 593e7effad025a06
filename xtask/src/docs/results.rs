//! `docs/results.md`: what each suite tests, and its plots. The report has the checks themselves.

use sa_validate::{
    VerdictCounts,
    report::{Report, Section},
    short_up,
};

use super::{File, NOTICE};

/// The page, and the plots that it shows.
pub fn files(report: &Report) -> Vec<File> {
    let page = page(report);
    let mut files: Vec<_> = (report.files().into_iter())
        .filter(|(name, _)| page.contains(&format!("({name})")))
        .map(|(name, text)| (format!("docs/{name}"), text))
        .collect();
    files.push(("docs/results.md".into(), page));
    files
}

fn page(report: &Report) -> String {
    let suite = |section: &Section| {
        let checks = section.all_checks().count();
        format!("- `{}` ({checks}): {}\n", section.name, section.description)
    };
    let mut page = format!(
        "{NOTICE}\n\n# Validation results\n\n\
         `cargo xtask validate` writes every check and plot to `target/validation/report.html`. \
         Its [verdicts](validation.md) are: {}. If every claim is true, the run fails with probability at most {}.\n\n\
         ## The suites, with their numbers of checks\n\n{}\n## Rates and tails\n",
        VerdictCounts::of(report.checks()),
        short_up(report.false_alarm()),
        report.sections.iter().map(suite).collect::<String>(),
    );
    for figure in report.sections.iter().flat_map(|section| &section.figures) {
        page += &format!(
            "\n![{}](plots/{}.svg)\n\n{}\n",
            figure.y.label, figure.name, figure.caption
        );
    }
    page
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::suites::tools::{bound_series, figure};

    #[test]
    fn the_page_names_each_suite_and_brings_only_the_plots_that_it_shows() {
        let series = bound_series("bound", [(1.0, 2.0), (10.0, 1.0)]);
        let section = Section {
            name: "rates".into(),
            description: "The rate.".into(),
            figures: vec![figure("fall", "It falls.", ["k", "error"], vec![series])],
            ..Section::default()
        };
        let report = Report {
            title: "Validation".into(),
            command: None,
            sections: vec![section],
        };
        let [(plot, _), (name, page)] = &files(&report)[..] else {
            panic!("there is one plot, and the page");
        };
        assert_eq!([plot, name], ["docs/plots/fall.svg", "docs/results.md"]);
        assert!(page.contains("- `rates` (0): The rate.\n"));
        assert!(page.ends_with("![error](plots/fall.svg)\n\nIt falls.\n"));
    }
}
