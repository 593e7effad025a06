//! LaTeX as MathML, and the font that shows it.

use anyhow::{Context, Result, anyhow};
use math_core::{LatexToMathML, MathDisplay};

/// The PostScript name of the maths font.
const FONT: &[u8] = b"NewCMMath-Book";

/// A formula as HTML on one line, which Markdown passes through unchanged.
pub fn to_html(latex: &str, display: MathDisplay) -> Result<String> {
    let convert = |latex: &str| LatexToMathML::default().convert_with_local_state(latex, display);
    let mut converted = convert(latex);
    if converted.is_err() && latex.contains(r"\tag") {
        // GitHub takes a tag on any displayed formula, and math-core only in an environment.
        converted = convert(&format!(r"\begin{{equation}}{latex}\end{{equation}}"));
    }
    let mathml = converted
        .map_err(|error| anyhow!(error.error_message()))?
        .mathml;
    let html = inert(&marked(mathml));
    Ok(match display {
        MathDisplay::Inline => html,
        MathDisplay::Block => format!("<span class=\"formula\">{html}</span>"),
    })
}

/// Marks what Chromium sets badly, for `manual.css` to mend.
fn marked(mut mathml: String) -> String {
    for (tag, class, symbols) in [
        ("mo", "prime", "′″‴"),
        ("mi", "leans", "FHMNPTUWfτ"),
        ("mi", "leans-far", "VY"),
    ] {
        for symbol in symbols.chars() {
            mathml = mathml.replace(
                &format!("<{tag}>{symbol}<"),
                &format!("<{tag} class=\"{class}\">{symbol}<"),
            );
        }
    }
    mathml
}

/// HTML on one line. Markdown still reads the text between tags, where `*` or `|` would mean something.
pub fn inert(html: &str) -> String {
    let mut inert = String::new();
    let mut in_tag = false;
    for c in html.chars() {
        in_tag = c == '<' || (in_tag && c != '>');
        if c == '\n' || (!in_tag && "\\`*_[]{}|~!$'\"-.".contains(c)) {
            inert += &format!("&#{};", u32::from(c));
        } else {
            inert.push(c);
        }
    }
    inert
}

/// New Computer Modern Math, which is under the GUST Font License.
pub fn font() -> Result<&'static [u8]> {
    let named = |font: &&[u8]| font.windows(FONT.len()).any(|bytes| bytes == FONT);
    typst_assets::fonts()
        .find(named)
        .context("typst-assets no longer has the maths font")
}
