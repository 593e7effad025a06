//! Builds `docs/` and the API reference into `target/manual/`, a site that works offline.

mod api;
mod links;
mod maths;
mod page;

use std::{fs, path::Path};

use anyhow::{Context, Result};
use mdbook_driver::{
    MDBook,
    book::{BookItem, Chapter},
};

/// The name of the validation report, where it is made and in the site.
const REPORT: &str = "report.html";

fn main() -> Result<()> {
    let here = Path::new(env!("CARGO_MANIFEST_DIR"));
    let root = here
        .ancestors()
        .nth(2)
        .context("the builder is not inside the workspace")?;
    let site = root.join("target/manual");
    let report = root.join("target/validation").join(REPORT);

    let mut book = MDBook::load(here).context("cannot read the manual in docs/")?;
    let mut linked = Vec::new();
    convert(&mut book.book.items, &mut linked)?;
    book.book.push_item(reference(report.exists()));
    // This empties the site first.
    book.build()?;

    fs::write(site.join("math.otf"), maths::font()?)?;
    for (page, file) in linked {
        copy(&root.join(&file), &site.join(links::as_text(&file)))
            .with_context(|| format!("{page} links to ../{file}, which must be a file"))?;
    }
    if report.exists() {
        copy(&report, &site.join(REPORT))?;
        // The report links to its plots, which must not replace the manual's own.
        copy_missing(&report.with_file_name("plots"), &site.join("plots"))?;
    }
    copy_missing(&api::build(root)?, &site.join("api"))?;
    println!("{}", site.join("index.html").display());
    Ok(())
}

/// Converts every page, and lists each page's links to files that the site must carry as text.
fn convert(items: &mut [BookItem], linked: &mut Vec<(String, String)>) -> Result<()> {
    for item in items {
        let BookItem::Chapter(chapter) = item else {
            continue;
        };
        let name = format!(
            "docs/{}",
            chapter.path.clone().unwrap_or_default().display()
        );
        let page = page::convert(&name, &chapter.content)?;
        chapter.content = page.markdown;
        linked.extend(page.files.into_iter().map(|file| (name.clone(), file)));
        convert(&mut chapter.sub_items, linked)?;
    }
    Ok(())
}

/// The last page, which leads to the parts of the site that mdBook did not make.
fn reference(has_report: bool) -> Chapter {
    let mut text = String::from("# API reference\n\n");
    for name in api::CRATES {
        text += &format!("- [`{name}`](api/{}/index.html)\n", api::directory(name));
    }
    if has_report {
        text += &format!("\nThe [validation report]({REPORT}) tests the bounds of these crates.\n");
    }
    Chapter::new("API reference", text, "api-reference.md", vec![])
}

fn copy(from: &Path, to: &Path) -> Result<()> {
    to.parent().map(fs::create_dir_all).transpose()?;
    fs::copy(from, to).with_context(|| format!("cannot copy {}", from.display()))?;
    Ok(())
}

/// Copies the files under `from`, if it exists, that `to` does not have yet.
fn copy_missing(from: &Path, to: &Path) -> Result<()> {
    if from.is_dir() {
        for entry in fs::read_dir(from)? {
            let name = entry?.file_name();
            copy_missing(&from.join(&name), &to.join(&name))?;
        }
    } else if from.exists() && !to.exists() {
        copy(from, to)?;
    }
    Ok(())
}
