//! The report's text, its file names and the geometry of its plots.

use sa_core::Divergence;
use sa_validate::{
    BoundResult, Case, Check, Coverage, Quantiles, Real, Verdict,
    report::{Axis, Bar, Block, Column, Figure, Interval, Page, Report, Section, Series},
};

const STEPS: [u64; 6] = [0, 1, 10, 100, 1000, 10_000];
/// The strokes of the rms error, the first envelope and the first theorem.
const RMS: &str = "#1A1A1A";
const ENVELOPE: &str = "#0067A5";
const THEOREM: &str = "#C84E00";

fn decay(at: &[u64], scale: f64) -> Vec<Real> {
    at.iter()
        .map(|&k| Real(scale / (k.max(1) as f64).sqrt()))
        .collect()
}

fn check(claim: &str, verdict: Verdict) -> Check {
    Check {
        claim: claim.into(),
        problem: "chain".into(),
        bound: Real(1.2341),
        measured: Real(0.61702),
        verdict,
        detail: "at step 10".into(),
        false_alarm: 0.001,
    }
}

/// The error is `error/√k` with a 95% quantile twice that. The envelope, which is all-time, is
/// `20/√k`, and the theorem `theorem/√k`.
fn case(at: &[u64], error: f64, theorem: f64) -> Case {
    let bound = |name: &str, scale| BoundResult {
        name: name.into(),
        from_paper: true,
        applies: true,
        error: decay(at, scale),
        reason: None,
        delta: None,
        vacuous: None,
        coverage: None,
    };
    let coverage = Coverage {
        runs: 200,
        crossed: 3,
        promised: 0.95,
        interval: [0.9125, 0.9991],
    };
    let envelope = BoundResult {
        from_paper: false,
        delta: Some(0.05),
        coverage: Some(coverage),
        ..bound("all-time-envelope", 20.0)
    };
    let reason = Some("the noise is not additive".into());
    let other = BoundResult {
        applies: false,
        error: vec![],
        reason,
        ..bound("theorem-c16", 0.0)
    };
    let [q05, q25, q50, q75, q95, max] =
        [0.4, 0.7, 0.9, 1.3, 2.0, 3.0].map(|q| decay(at, q * error));
    Case {
        name: "chain".into(),
        command: Some("sa validate chain".into()),
        facts: vec![("contraction factor".into(), "0.875".into())],
        replicates: 200,
        at: at.into(),
        rms_error: decay(at, error),
        quantiles: Quantiles {
            q05,
            q25,
            q50,
            q75,
            q95,
            max,
        },
        bounds: vec![bound("theorem-1", theorem), other, envelope],
        divergence: None,
        checks: vec![check("it holds", Verdict::Pass)],
    }
}

fn figure(name: &str, log: bool, points: &[(f64, f64)]) -> Figure {
    let axis = Axis {
        log,
        ..Axis::linear(name)
    };
    let series = |measured| Series {
        label: name.into(),
        measured,
        points: points.into(),
    };
    let series = vec![series(true), series(false)];
    Figure {
        name: name.into(),
        caption: name.into(),
        x: axis.clone(),
        y: axis,
        series,
    }
}

fn section(name: &str, cases: Vec<Case>) -> Section {
    Section {
        name: name.into(),
        cases,
        ..Section::default()
    }
}

fn files(sections: Vec<Section>) -> Vec<(String, String)> {
    Report {
        title: "Report".into(),
        command: None,
        sections,
    }
    .files()
}

/// The page, the error plot and the slack plot of one case.
fn shown(case: Case) -> [String; 3] {
    let texts = files(vec![section("s", vec![case])])
        .into_iter()
        .map(|(_, text)| text);
    texts.collect::<Vec<_>>().try_into().unwrap()
}

/// The text between the tags, with single spaces.
fn words(markup: &str) -> String {
    let texts = markup
        .split('<')
        .filter_map(|tag| Some(tag.split_once('>')?.1));
    texts
        .flat_map(str::split_whitespace)
        .collect::<Vec<_>>()
        .join(" ")
}

fn points(element: &str) -> Option<Vec<(f64, f64)>> {
    let list = element.split_once("points=\"")?.1.split_once('"')?.0;
    let pairs = list
        .split_whitespace()
        .map(|pair| pair.split_once(',').unwrap());
    Some(
        pairs
            .map(|(x, y)| (x.parse().unwrap(), y.parse().unwrap()))
            .collect(),
    )
}

/// The first line drawn in a colour.
fn line(svg: &str, colour: &str) -> Vec<(f64, f64)> {
    svg.lines()
        .filter(|l| l.contains(&format!("stroke=\"{colour}\"")))
        .find_map(points)
        .unwrap()
}

/// The height of the vertical axis's tick at `10^power`, whose grid line is drawn just before it.
fn tick_height(svg: &str, power: &str) -> f64 {
    let label = svg.rfind(&format!(">{power}</text>")).unwrap();
    svg[..label].lines().rev().find_map(points).unwrap()[0].1
}

#[test]
fn failures_come_first_with_counts_and_the_summed_false_alarm_rate() {
    let mut last = section("last", vec![]);
    last.checks = vec![
        check("it is empty", Verdict::Vacuous),
        check("it breaks", Verdict::Fail),
    ];
    let page = words(&files(vec![section("first", vec![case(&STEPS, 1.0, 1e3)]), last])[0].1);
    assert!(page.contains("1 of 3 checks failed"));
    assert!(page.contains("at most 0.003 ,"));
    assert!(page.find("it breaks").unwrap() < page.find("it holds").unwrap());
    // The bound is rounded up, and the rest to the nearest.
    assert!(page.contains("it breaks chain 1.235 0.617 2 ✗ FAIL"));
}

#[test]
fn a_report_without_a_pass_claims_no_success() {
    let vacuous = Section {
        checks: vec![check("c", Verdict::Vacuous)],
        ..section("s", vec![])
    };
    assert!(files(vec![vacuous])[0].1.contains("but no pass either"));
    assert!(files(vec![])[0].1.contains("Nothing was checked"));
}

#[test]
fn a_single_case_shows_everything_at_once() {
    let divergence = Some(Divergence {
        step: 17,
        replicate: 5,
        count: 2,
    });
    let [page, ..] = shown(Case {
        divergence,
        ..case(&STEPS, 1.0, 1e3)
    });
    assert_eq!(
        page.matches("<details").count(),
        page.matches(" open>").count()
    );
    for expected in [
        "theorem-1 in mean square 10 0.01 rms error 1000",
        "all-time-envelope at all steps, δ = 0.05 0.2 0.02 95% quantile 10",
        "3 of 200 0.985 0.9125 to 0.9991 0.95",
        "theorem-c16 the noise is not additive",
        "2 of 200 runs diverged. The first was replicate 5, at step 17.",
        "contraction factor 0.875",
        "sa validate chain",
    ] {
        assert!(words(&page).contains(expected), "{expected}");
    }
}

#[test]
fn a_long_report_opens_only_its_first_and_its_failed_cases() {
    let mut cases = vec![case(&STEPS, 1.0, 1e3); 6];
    cases[4].checks[0].verdict = Verdict::Fail;
    let page = &files(vec![section("s", cases)])[0].1;
    let open = page
        .split("<details class=\"case\"")
        .skip(1)
        .map(|s| s.starts_with(" open"));
    assert_eq!(
        open.collect::<Vec<_>>(),
        [true, false, false, false, true, false]
    );
}

#[test]
fn curves_pass_through_the_ticks_of_their_values() {
    let [_, error, slack] = shown(case(&STEPS, 1.0, 1e3));
    // Step 0 has no place, so the points are at steps 1, 10, 100, 1000 and 10000.
    assert_eq!(line(&error, RMS)[2].1, tick_height(&error, "−1"));
    assert_eq!(line(&error, THEOREM)[0].1, tick_height(&error, "3"));
    assert!(
        line(&slack, THEOREM)
            .iter()
            .all(|p| p.1 == tick_height(&slack, "3"))
    );
    assert!(
        line(&slack, ENVELOPE)
            .iter()
            .all(|p| p.1 == tick_height(&slack, "1"))
    );
}

#[test]
fn theorems_are_dashed_and_envelopes_are_not() {
    let [_, error, _] = shown(case(&STEPS, 1.0, 1e3));
    let dashed = |colour| {
        error
            .lines()
            .any(|l| l.contains("dasharray") && l.contains(colour))
    };
    assert!(dashed(THEOREM) && !dashed(ENVELOPE));
}

#[test]
fn a_huge_bound_is_named_and_does_not_flatten_the_error() {
    let [_, error, _] = shown(case(&STEPS, 1.0, 1e150));
    assert!(error.contains("theorem-1 (off the plot, ends near 1e148)"));
    let rms = line(&error, RMS);
    assert!(
        rms[4].1 - rms[0].1 > 1000.0,
        "a third of the frame's height"
    );
}

#[test]
fn a_curve_that_leaves_the_plot_is_cut_where_it_crosses_the_edge() {
    let mut case = case(&[1, 10, 100], 1.0, 1.0);
    case.bounds[0].error = [1e100, 1.0, 1.0].map(Real).into();
    let [_, error, _] = shown(case);
    let (rms, theorem) = (line(&error, RMS), line(&error, THEOREM));
    // The axis ends near 20, which the line from 1e100 to 1 meets 98.6% of the way along.
    let along = (theorem[0].0 - rms[0].0) / (rms[1].0 - rms[0].0);
    assert!((0.98..0.99).contains(&along), "{along}");
}

#[test]
fn extreme_numbers_stay_within_the_picture() {
    let extremes = [
        0.0,
        5e-324,
        -1.0,
        1.0,
        1e150,
        f64::MAX,
        f64::MIN,
        f64::INFINITY,
        f64::NAN,
    ];
    let mut all = section("s", vec![]);
    for (a, b) in extremes.into_iter().flat_map(|a| extremes.map(|b| (a, b))) {
        all.cases
            .extend([&STEPS[..], &[7], &[0], &[]].map(|at| case(at, a, b)));
        all.figures
            .extend([true, false].map(|log| figure("f", log, &[(a, b), (b, a)])));
    }
    for (path, svg) in &files(vec![all])[1..] {
        assert!(!svg.contains("NaN") && svg.len() < 40_000, "{path}");
        let inside = |(x, y)| (100.0..5600.0).contains(&x) && (100.0..5600.0).contains(&y);
        assert!(
            svg.lines().filter_map(points).flatten().all(inside),
            "{path}"
        );
    }
}

#[test]
fn a_single_checkpoint_is_drawn_as_short_strokes() {
    let [_, error, _] = shown(case(&[100], 1.0, 1e3));
    assert!(
        line(&error, THEOREM)
            .iter()
            .all(|p| p.1 == tick_height(&error, "2"))
    );
}

#[test]
fn names_stay_text() {
    let name = "../<script>\"x\"&\u{1}</svg>";
    let mut case = Case {
        name: name.into(),
        command: Some(name.into()),
        ..case(&STEPS, 1.0, 1e3)
    };
    case.facts = vec![(name.into(), name.into())];
    case.checks = vec![Check {
        problem: name.into(),
        detail: name.into(),
        ..check(name, Verdict::Fail)
    }];
    case.bounds[0].name = name.into();
    case.bounds[0].vacuous = Some(name.into());
    case.bounds[1].reason = Some(name.into());
    let figures = vec![figure(name, false, &[(1.0, 2.0)])];
    let section = Section {
        description: name.into(),
        figures,
        ..section(name, vec![case])
    };
    let report = Report {
        title: name.into(),
        command: Some(name.into()),
        sections: vec![section; 2],
    };
    for (path, text) in report.files() {
        assert!(
            text.contains("&lt;script&gt;") && !text.contains("<script"),
            "{path}"
        );
        assert!(!path.contains("..") && !path.contains('<'), "{path}");
        assert!(path == "report.html" || !text.contains('\u{1}'), "{path}");
    }
}

#[test]
fn files_are_named_after_their_sections_and_never_collide() {
    let one = |name| section(name, vec![case(&STEPS, 1.0, 1e3)]);
    let mut unbounded = one("λ");
    unbounded.cases[0].bounds.clear();
    unbounded.figures = vec![
        figure("rate", true, &[]),
        figure("q-learning-1-error", true, &[]),
    ];
    let sections = vec![one("Q-learning"), one("q learning!"), unbounded];
    let made = files(sections.clone());
    assert_eq!(
        made.iter().map(|(path, _)| path).collect::<Vec<_>>(),
        [
            "report.html",
            "plots/q-learning-1-error.svg",
            "plots/q-learning-1-slack.svg",
            "plots/q-learning-2-1-error.svg",
            "plots/q-learning-2-1-slack.svg",
            "plots/rate.svg",
            "plots/q-learning-1-error-2.svg",
            "plots/unnamed-1-error.svg",
        ]
    );
    assert!(
        made == files(sections),
        "the same report gives the same files"
    );
    assert!(
        files(vec![one(&"long ".repeat(200))])
            .iter()
            .all(|(path, _)| path.len() < 120)
    );
}

fn interval(label: &str, low: f64, high: f64) -> Interval {
    Interval {
        label: label.into(),
        low,
        high,
        estimate: Some(low.midpoint(high)),
    }
}

/// The place of the horizontal axis's tick with this label, whose own line is drawn just before it.
fn tick_place(svg: &str, label: &str) -> f64 {
    let label = svg.find(&format!(">{label}</text>")).unwrap();
    svg[..label].lines().rev().find_map(points).unwrap()[0].0
}

#[test]
fn intervals_and_bars_end_at_the_ticks_of_their_values() {
    let caption = String::new;
    let rows = vec![interval("a", 2.0, 6.0), interval("b", 0.0, 10.0)];
    let svg = Block::Intervals {
        caption: caption(),
        axis: Axis::linear("value"),
        rows,
    }
    .svg()
    .unwrap();
    let ends: Vec<_> = line(&svg, ENVELOPE).iter().map(|point| point.0).collect();
    assert_eq!(ends, [tick_place(&svg, "2"), tick_place(&svg, "6")]);

    let rows = [("a", -4.0), ("b", 6.0)].map(|(label, value)| Bar {
        label: label.into(),
        value,
    });
    let svg = Block::Bars {
        caption: caption(),
        axis: Axis::linear("value"),
        rows: rows.into(),
    }
    .svg()
    .unwrap();
    let bar = svg
        .lines()
        .filter(|l| l.contains("polygon"))
        .find_map(points)
        .unwrap();
    assert_eq!(
        [bar[0].0, bar[1].0],
        [tick_place(&svg, "0"), tick_place(&svg, "−4")]
    );
}

#[test]
fn a_page_keeps_text_as_text_and_any_number_within_its_plots() {
    let name = || "<script>\"&".to_owned();
    let numbers = [
        0.0,
        -1.0,
        5e-324,
        f64::MAX,
        f64::INFINITY,
        f64::NEG_INFINITY,
        f64::NAN,
    ];
    let mut blocks = vec![
        Block::Text(name()),
        Block::Warning(name()),
        Block::Command(name()),
        Block::Facts(vec![(name(), name())]),
        Block::Table {
            columns: vec![Column::Number(name())],
            rows: vec![vec![name(); 2], vec![]],
        },
        Block::Lines(figure(&name(), true, &[(1.0, 2.0)])),
    ];
    for axis in [Axis::linear(name()), Axis::logarithmic(name())] {
        for count in [0, 1, 7, 1000] {
            let values = || numbers.into_iter().cycle().take(count);
            let rows = values().map(|x| interval(&name(), -x, x)).collect();
            blocks.push(Block::Intervals {
                caption: name(),
                axis: axis.clone(),
                rows,
            });
            let rows = values()
                .map(|value| Bar {
                    label: name(),
                    value,
                })
                .collect();
            blocks.push(Block::Bars {
                caption: name(),
                axis: axis.clone(),
                rows,
            });
        }
    }
    let page = Page::new(name()).section(name(), blocks).html();
    assert!(!page.contains("<script") && !page.contains("NaN"));
    assert_eq!(page.matches("The first 60 of 1000 are shown.").count(), 4);
    assert!(
        page.lines()
            .filter_map(points)
            .flatten()
            .all(|(x, y)| (100.0..5600.0).contains(&x) && y > 100.0)
    );
}
