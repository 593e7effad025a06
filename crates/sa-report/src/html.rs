//! The pieces that every HTML file shares.

use maud::{DOCTYPE, Markup, PreEscaped, html};

use crate::plot;

/// Even if some text escaped its quoting, the browser would run and fetch nothing.
const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'";

/// The file around a body.
pub fn whole(title: &str, body: Markup) -> String {
    html! { (DOCTYPE) html lang="en" { (head(title)) body { (body) } } }.0 + "\n"
}

/// Labels with their values.
pub fn facts(facts: &[(String, String)]) -> Markup {
    html! { dl.facts { @for (label, value) in facts { dt { (label) } dd { (value) } } } }
}

fn head(title: &str) -> Markup {
    html! {
        head {
            meta charset="utf-8";
            meta name="viewport" content="width=device-width, initial-scale=1";
            meta http-equiv="Content-Security-Policy" content=(POLICY);
            title { (title) }
            style {
                (PreEscaped(include_str!("style.css")))
                "@media screen and (prefers-color-scheme: dark){" (PreEscaped(plot::dark_rules())) "}"
            }
        }
    }
}

/// A command, which one click selects whole.
pub fn command(command: Option<&str>) -> Markup {
    html! {
        @if let Some(command) = command {
            p.command { span { "Reproduce with " } code { (command) } }
        }
    }
}
