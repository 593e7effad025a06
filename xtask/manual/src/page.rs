//! A page as it was written for GitHub, turned into what mdBook should render.

use std::{cmp::Reverse, ops::Range};

use anyhow::{Context, Result};
use math_core::MathDisplay;
use pulldown_cmark::{Event, LinkType, Options, Parser, Tag};

use crate::{
    links::{self, Target},
    maths,
};

/// A converted page.
#[derive(Debug)]
pub struct Page {
    /// Its Markdown, with MathML and local links.
    pub markdown: String,
    /// The files of the repository that it links to, other than the sources of the API.
    pub files: Vec<String>,
}

/// Converts the formulas and links of the page called `name`, and leaves all else as it is.
pub fn convert(name: &str, text: &str) -> Result<Page> {
    let mut files = Vec::new();
    let mut local = |url: &str| {
        links::resolve(url).map(|target| match target {
            Target::Api(page) => page,
            Target::File(file) => {
                files.push(file.clone());
                links::as_text(&file)
            }
        })
    };
    let place_of = |url: &str, within: &Range<usize>| {
        text[within.clone()].rfind(url).map(|i| within.start + i..within.start + i + url.len())
    };
    let formula = |latex: &str, display, start: usize| {
        let line = text[..start].matches('\n').count() + 1;
        maths::to_html(latex, display)
            .with_context(|| format!("{name}:{line}: cannot convert `{}`", latex.trim()))
    };

    let options = Options::ENABLE_MATH | Options::ENABLE_TABLES | Options::ENABLE_FOOTNOTES;
    let events = Parser::new_ext(text, options).into_offset_iter();
    let mut edits = Vec::new();
    for (_, definition) in events.reference_definitions().iter() {
        edits.extend(place_of(&definition.dest, &definition.span).zip(local(&definition.dest)));
    }
    for (event, range) in events {
        let start = range.start;
        edits.extend(match event {
            Event::InlineMath(latex) => Some((range, formula(&latex, MathDisplay::Inline, start)?)),
            Event::DisplayMath(latex) => Some((range, formula(&latex, MathDisplay::Block, start)?)),
            Event::Start(Tag::Link { link_type: LinkType::Inline, dest_url, .. }) => {
                place_of(&dest_url, &range).zip(local(&dest_url))
            }
            Event::Start(Tag::Link { link_type: LinkType::Autolink, dest_url, .. }) => {
                local(&dest_url).map(|page| (range, format!("[`{dest_url}`]({page})")))
            }
            _ => None,
        });
    }

    let mut markdown = String::from(text);
    edits.sort_by_key(|(range, _)| Reverse(range.start));
    for (range, replacement) in edits {
        markdown.replace_range(range, &replacement);
    }
    Ok(Page { markdown, files })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bad_formula_names_its_page_and_line() {
        let error = convert("docs/a.md", "# A\n\nSo $x + \\nonsense$.").unwrap_err();
        assert_eq!(error.to_string(), "docs/a.md:3: cannot convert `x + \\nonsense`");
    }

    #[test]
    fn code_is_left_alone() {
        let text = "`$x$`\n\n```sh\necho $A$B [a](../crates/sa-core/src/lib.rs)\n```\n";
        assert_eq!(convert("a", text).unwrap().markdown, text);
    }

    #[test]
    fn markdown_finds_no_markup_in_a_formula() {
        let page = convert("a", r"$\text{*a* [b](c)} + |x|$").unwrap().markdown;
        assert!(page.starts_with("<math") && !page.contains(['*', '[', '|']), "{page}");
    }

    #[test]
    fn links_are_rewritten_in_every_form() {
        let text = "[$x$](../a.sh) [b] <https://docs.rs/sa-core>\n\n[b]: https://docs.rs/sa-norms";
        let page = convert("a", text).unwrap();
        assert_eq!(page.files, ["a.sh"]);
        assert_eq!(
            page.markdown,
            "[<math><mi>x</mi></math>](files/a.sh.txt) [b] \
             [`https://docs.rs/sa-core`](api/sa_core/index.html)\n\n[b]: api/sa_norms/index.html"
        );
    }
}
