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
    let mark = |mathml: String, prime| {
        mathml.replace(
            &format!("<mo>{prime}"),
            &format!("<mo class=\"prime\">{prime}"),
        )
    };
    let mathml = ['′', '″', '‴'].into_iter().fold(mathml, mark);
    let mut html = String::new();
    let mut in_tag = false;
    for c in mathml.chars() {
        in_tag = c == '<' || (in_tag && c != '>');
        // Markdown still reads the text between tags, where `*` or `|` would mean something.
        if c == '\n' || (!in_tag && "\\`*_[]{}|~!$'\"-.".contains(c)) {
            html += &format!("&#{};", u32::from(c));
        } else {
            html.push(c);
        }
    }
    Ok(match display {
        MathDisplay::Inline => html,
        MathDisplay::Block => format!("<span class=\"formula\">{html}</span>"),
    })
}

/// New Computer Modern Math, which is under the GUST Font License.
pub fn font() -> Result<&'static [u8]> {
    let named = |font: &&[u8]| font.windows(FONT.len()).any(|bytes| bytes == FONT);
    typst_assets::fonts()
        .find(named)
        .context("typst-assets no longer has the maths font")
}
