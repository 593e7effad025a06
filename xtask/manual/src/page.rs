//! A page as it was written for GitHub, turned into what mdBook should render.

use std::{cmp::Reverse, ops::Range};

use anyhow::{Context, Result, ensure};
use math_core::MathDisplay;
use pulldown_cmark::{Event, LinkType, Options, Parser, Tag, TagEnd};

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

/// Converts the formulas, options and links of the page called `name`, and leaves all else as it is.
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
        text[within.clone()]
            .rfind(url)
            .map(|i| within.start + i..within.start + i + url.len())
    };
    let line = |start: usize| text[..start].matches('\n').count() + 1;
    let formula = |latex: &str, display, start| {
        maths::to_html(latex, display)
            .with_context(|| format!("{name}:{}: cannot convert `{}`", line(start), latex.trim()))
    };

    let options = Options::ENABLE_MATH | Options::ENABLE_TABLES | Options::ENABLE_FOOTNOTES;
    let events = Parser::new_ext(text, options).into_offset_iter();
    let mut edits = Vec::new();
    for (_, definition) in events.reference_definitions().iter() {
        edits.extend(place_of(&definition.dest, &definition.span).zip(local(&definition.dest)));
    }
    let mut in_code = false;
    for (event, range) in events {
        let start = range.start;
        match event {
            Event::Start(Tag::CodeBlock(_)) => in_code = true,
            Event::End(TagEnd::CodeBlock) => in_code = false,
            Event::Text(_) if !in_code => ensure!(
                !text[range.clone()].starts_with('$') || text[..start].ends_with('\\'),
                "{name}:{}: a `$` opens no formula. Look for a space just inside it, a `|` in a \
                 table, or a line that starts like a list; write `\\$` for a dollar sign",
                line(start)
            ),
            _ => {}
        }
        edits.extend(match event {
            Event::InlineMath(latex) => {
                let html = formula(&latex, MathDisplay::Inline, start)?;
                Some(with_punctuation(html, range, text))
            }
            Event::Code(code) if code.contains("--") => Some((range, with_whole_words(&code))),
            Event::DisplayMath(latex) => Some((range, formula(&latex, MathDisplay::Block, start)?)),
            Event::Start(Tag::Link {
                link_type: LinkType::Inline,
                dest_url,
                ..
            }) => place_of(&dest_url, &range).zip(local(&dest_url)),
            Event::Start(Tag::Link {
                link_type: LinkType::Autolink,
                dest_url,
                ..
            }) => local(&dest_url).map(|page| (range, format!("[`{dest_url}`]({page})"))),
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

fn unbroken(html: &str) -> String {
    format!("<span class=\"unbroken\">{html}</span>")
}

/// Joins a formula to the punctuation after it, with which a line could otherwise begin.
fn with_punctuation(html: String, range: Range<usize>, text: &str) -> (Range<usize>, String) {
    let rest = text[range.end..].trim_start_matches(['.', ',', ';', ':', ')']);
    let end = text.len() - rest.len();
    if end == range.end {
        return (range, html);
    }
    (range.start..end, unbroken(&(html + &text[range.end..end])))
}

/// Code that breaks only at its spaces, and so not after the dashes of an option.
fn with_whole_words(code: &str) -> String {
    let code = code.replace('&', "&amp;").replace('<', "&lt;");
    let words: Vec<_> = code.split(' ').map(unbroken).collect();
    maths::inert(&format!("<code>{}</code>", words.join(" ")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bad_formula_names_its_page_and_line() {
        let error = convert("docs/a.md", "# A\n\nSo $x + \\nonsense$.").unwrap_err();
        assert_eq!(
            error.to_string(),
            "docs/a.md:3: cannot convert `x + \\nonsense`"
        );
    }

    #[test]
    fn a_formula_that_markdown_splits_is_an_error() {
        for text in ["$$\na\n+ b\n$$", "so $ x $", "| a | b |\n|-|-|\n| $|x|$ |"] {
            assert!(
                convert("a", text)
                    .unwrap_err()
                    .to_string()
                    .contains("opens no formula")
            );
        }
        assert!(convert("a", "\\$5\n\n```\n$ sa\n```").is_ok());
    }

    #[test]
    fn code_is_left_alone() {
        let text = "`$x$`\n\n```sh\necho $A$B [a](../crates/sa-core/src/lib.rs)\n```\n";
        assert_eq!(convert("a", text).unwrap().markdown, text);
    }

    #[test]
    fn markdown_finds_no_markup_in_a_formula() {
        let page = convert("a", r"$\text{*a* [b](c)} + |x|$").unwrap().markdown;
        assert!(
            page.starts_with("<math") && !page.contains(['*', '[', '|']),
            "{page}"
        );
    }

    #[test]
    fn no_line_breaks_before_a_comma_or_inside_an_option() {
        assert_eq!(
            convert("a", "$x$, `--q <FILE>`").unwrap().markdown,
            "<span class=\"unbroken\"><math><mi>x</mi></math>,</span> \
             <code><span class=\"unbroken\">&#45;&#45;q</span> \
             <span class=\"unbroken\">&lt;FILE></span></code>"
        );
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
