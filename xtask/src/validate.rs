//! `cargo xtask validate`.

use std::{
    path::{Path, PathBuf},
    time::Instant,
};

use anyhow::{Result, bail, ensure};
use sa_cli::{Bar, Status, check_table};
use sa_validate::{
    RUN_FALSE_ALARM, Study, StudyRun, Verdict, VerdictCounts,
    report::{Report, Section},
    sa_answers::Count,
    short,
};

use crate::suites;

macro_rules! studies {
    ($($name:literal),*) => { &[$(($name, include_str!(concat!("../suites/", $name, ".toml")))),*] };
}

const STUDIES: &[(&str, &str)] = studies![
    "theorems",
    "q-learning",
    "one-pair",
    "shortest-path",
    "td",
    "stepsizes",
    "restart",
    "coverage"
];

/// On most of their models, the paper's theorems say nothing within any run that can be simulated.
const STUDIES_OF_ENVELOPES: [&str; 4] = ["q-learning", "one-pair", "td", "coverage"];

pub fn names() -> Vec<&'static str> {
    STUDIES
        .iter()
        .map(|study| study.0)
        .chain(suites::ALL.iter().map(|suite| suite.0))
        .collect()
}

pub fn folder() -> PathBuf {
    crate::root().join("target/validation")
}

fn run_suite(name: &str, effort: u64) -> Result<Section> {
    if let Some((_, description, suite)) = suites::ALL.iter().copied().find(|suite| suite.0 == name)
    {
        return Ok(Section {
            name: name.into(),
            description: description.into(),
            ..suite(effort)?
        });
    }
    let text = STUDIES
        .iter()
        .find(|study| study.0 == name)
        .map_or("", |study| study.1);
    let mut study = Study::parse(text, Path::new(name))?;
    for case in &mut study.cases {
        let [_, replicates, _] = case.counts();
        case.replicates = Some(Count(replicates * effort));
    }
    let run = StudyRun {
        progress: &Bar::default(),
        ..StudyRun::default()
    };
    let mut section = run.run(&study)?.section();
    if STUDIES_OF_ENVELOPES.contains(&name) {
        for case in &mut section.cases {
            suites::tools::drop_vacuous(case, |claim| claim.starts_with("theorem"));
        }
    }
    Ok(section)
}

/// Runs the chosen suites, or all of them, and saves the report.
pub fn run(chosen: &[String], full: bool, out: &Path) -> Result<Report> {
    let names: Vec<_> = names()
        .into_iter()
        .filter(|name| chosen.is_empty() || chosen.iter().any(|chosen| chosen == name))
        .collect();
    let words = ["cargo xtask validate"]
        .into_iter()
        .chain(chosen.iter().map(String::as_str))
        .chain(full.then_some("--full"));
    let mut report = Report {
        title: "Validation".into(),
        command: Some(words.collect::<Vec<_>>().join(" ")),
        sections: vec![],
    };
    for (index, name) in names.iter().enumerate() {
        let begun = Instant::now();
        let section = run_suite(name, if full { 10 } else { 1 })?;
        let counts = VerdictCounts::of(section.all_checks());
        eprintln!(
            "[{}/{}] {name}, in {:.1?}: {counts}",
            index + 1,
            names.len(),
            begun.elapsed()
        );
        report.sections.push(section);
    }
    ensure!(
        report.false_alarm() <= RUN_FALSE_ALARM,
        "too many checks for a false-alarm rate of {RUN_FALSE_ALARM}"
    );
    report.save(out)?;
    if let Some(check) = report
        .checks()
        .find(|check| check.verdict == Verdict::Vacuous)
    {
        bail!(
            "{} is vacuous on {}: give it a run in which it could fail",
            check.claim,
            check.problem
        );
    }
    Ok(report)
}

/// Prints the checks of a report that was saved in `out`.
pub fn print(report: &Report, out: &Path) -> Result<Status> {
    for section in &report.sections {
        println!("\n{}", section.name);
        check_table(&mut std::io::stdout(), section.all_checks())?;
    }
    println!("\nreport: {}", out.join("report.html").display());
    println!(
        "false-alarm rate of the whole run: at most {}",
        short(report.false_alarm())
    );
    let counts = VerdictCounts::of(report.checks());
    println!(
        "{} vacuous, {} inconclusive",
        counts.vacuous, counts.inconclusive
    );
    if counts.passed + counts.failed == 0 {
        println!("nothing was shown to hold");
    }
    println!("{} passed, {} failed", counts.passed, counts.failed);
    Ok(if report.passed() {
        Status::Success
    } else {
        Status::Failed
    })
}
