//! Where a link that was written for GitHub leads in the site.

use crate::api;

/// A link's target in the site.
#[derive(Debug, PartialEq)]
pub enum Target {
    /// A page of the API reference, or of its sources.
    Api(String),
    /// Another file of the repository, by its path from the root.
    File(String),
}

/// The target of `url`, unless the link works as it is.
pub fn resolve(url: &str) -> Option<Target> {
    let (path, fragment) = url.split_at(url.find('#').unwrap_or(url.len()));
    if let Some(path) = path.strip_prefix("https://docs.rs/") {
        return item(path).map(|page| Target::Api(format!("api/{page}{fragment}")));
    }
    let path = path.strip_prefix("../")?;
    Some(match source(path) {
        // GitHub's `#L3-L7` is rustdoc's `#3-7`.
        Some(page) => Target::Api(format!("api/{page}{}", fragment.replace('L', ""))),
        None => Target::File(path.into()),
    })
}

/// Where the site keeps a file of the repository, named so that a browser shows it.
pub fn as_text(path: &str) -> String {
    format!("files/{path}.txt")
}

/// rustdoc's page for `<crate>/latest/<path>`.
fn item(path: &str) -> Option<String> {
    let mut parts = path.trim_end_matches('/').splitn(3, '/');
    let own = directory(parts.next()?)?;
    let page = parts.nth(1).unwrap_or(&own);
    Some(if page.ends_with(".html") {
        page.into()
    } else {
        format!("{page}/index.html")
    })
}

/// rustdoc's page for `crates/<crate>/src/<file>.rs`.
fn source(path: &str) -> Option<String> {
    let (name, file) = path.strip_prefix("crates/")?.split_once("/src/")?;
    file.ends_with(".rs")
        .then_some(format!("src/{}/{file}.html", directory(name)?))
}

/// The directory of a crate that the site documents.
fn directory(name: &str) -> Option<String> {
    let name = api::directory(name);
    api::CRATES
        .map(api::directory)
        .contains(&name)
        .then_some(name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn links_to_the_api_become_local() {
        for (url, local) in [
            (
                "../crates/sa-core/src/engine/mod.rs#L3-L7",
                "src/sa_core/engine/mod.rs.html#3-7",
            ),
            ("https://docs.rs/sa-core", "sa_core/index.html"),
            (
                "https://docs.rs/sa-theory/latest/sa_theory/paper/",
                "sa_theory/paper/index.html",
            ),
            (
                "https://docs.rs/sa-core/latest/sa_core/enum.L.html#L",
                "sa_core/enum.L.html#L",
            ),
        ] {
            assert_eq!(resolve(url), Some(Target::Api(format!("api/{local}"))));
        }
    }

    #[test]
    fn other_links_are_not_taken_for_the_api() {
        assert_eq!(resolve("https://docs.rs/rand/latest/rand/"), None);
        assert_eq!(resolve("tour.md#start"), None);
        let file = "crates/sa-cli/src/lib.rs";
        assert_eq!(
            resolve(&format!("../{file}#L1")),
            Some(Target::File(file.into()))
        );
    }
}
