//! The commands that the READMEs and the manual show.

use std::{fs, path::Path};

use crate::common::Desk;

const PAGES: &[&str] = &[
    "README.md",
    "crates/sa-cli/README.md",
    "docs/tour.md",
    "docs/certify.md",
    "docs/compare.md",
    "docs/evaluate.md",
    "docs/learn.md",
    "docs/horizon.md",
    "docs/validation.md",
    "docs/algorithms.md",
    "docs/idea.md",
];

/// Each `sa` command of a page, with what it is shown to print. A `sh` block shows nothing.
fn commands(page: &str) -> Vec<(&str, &str)> {
    let mut commands = Vec::new();
    for block in page.split("```").skip(1).step_by(2) {
        if let Some(shown) = block.strip_prefix("console\n$ sa ") {
            commands.extend(shown.split_once('\n'));
        } else if block.starts_with("sh") {
            let lines = block.lines().filter_map(|line| line.strip_prefix("sa "));
            commands.extend(lines.map(|words| (words, "")));
        }
    }
    commands
}

#[test]
fn each_command_works_and_prints_what_is_shown() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let desk = Desk::new();
    fs::create_dir(desk.0.path().join("examples")).unwrap();
    for example in fs::read_dir(root.join("examples")).unwrap() {
        let name = format!("examples/{}", example.unwrap().file_name().display());
        desk.write(&name, fs::read(root.join(&name)).unwrap());
    }
    for page in PAGES {
        let text = fs::read_to_string(root.join(page)).unwrap();
        let text = text.replace("\\\n", "");
        let commands = commands(&text);
        assert!(!commands.is_empty(), "{page}");
        for (words, expected) in commands {
            let ran = desk.run(words);
            assert!(
                ran.code == 0 && expected.split("…\n").all(|part| ran.out.contains(part)),
                "{page}: sa {words}\n{}{}",
                ran.out,
                ran.err
            );
        }
    }
    assert!(desk.run("completions bash").out.contains("--epsilon"));
}

#[test]
fn every_page_that_shows_an_output_is_run() {
    let docs = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../docs");
    for entry in fs::read_dir(docs).unwrap().map(Result::unwrap) {
        let name = format!("docs/{}", entry.file_name().display());
        let text = fs::read_to_string(entry.path()).unwrap_or_default();
        let is_run = PAGES.contains(&name.as_str());
        assert!(is_run || !text.contains("```console"), "{name}");
    }
}
