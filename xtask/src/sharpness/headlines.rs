//! The README's headline figures, which are read from the tables of the page on sharpness.

use anyhow::{Context, Result};

/// The paragraph after this line of the README is generated.
const MARK: &str = "<!-- `cargo xtask docs` writes this list. -->\n";

const LAKE: &str = "frozen-lake-8x8";

/// The README, with the headlines that `page` bears out.
pub fn update(readme: &str, page: &str) -> Result<String> {
    let (before, rest) = readme.split_once(MARK).context("the README has no mark")?;
    let (_, after) = rest.split_once("\n\n").context("the list has no end")?;
    Ok(format!("{before}{MARK}{}\n\n{after}", headlines(page)?))
}

fn headlines(page: &str) -> Result<String> {
    let log = |problem| {
        let headings = ["Fixed", "States", "Steps", "Discount"];
        figures(page, problem, headings).map(|[ratio, states, steps, discount]| {
            format!("{ratio} times as wide on {states} states ({steps} steps, discount {discount})")
        })
    };
    let [calls, states, discount] = figures(page, LAKE, ["Simulator", "States", "Discount"])?;
    let [measured, worst, paper] = figures(page, LAKE, ["Measured", "Worst-case", "Paper"])?;
    Ok(format!(
        "- **A log.** Beside the normal approximation, which is not a guarantee, the proved interval for a fixed policy's value is\n  \
         {},\n  and {}.\n\
         - **A simulator.** On FrozenLake 8×8 ({states} states, discount {discount}), every value is proved to within 5% of the\n  \
         largest after {calls} calls.\n\
         - **A model.** There `sa plan` finds by simulation that Q-learning reaches that error in {measured} updates of the table.\n\
         - **A theorem.** To promise that error for every model with the same constants takes {worst} updates by our\n  \
         bound, and {paper} by the paper's.",
        log("garnet:20,2,5")?,
        log("garnet:360,3,9")?,
    ))
}

/// The numbers under some headings, in a problem's first row of the table that has them all.
fn figures<const N: usize>(page: &str, problem: &str, headings: [&str; N]) -> Result<[String; N]> {
    let name = format!("| `{problem}` |");
    let find = |table: &str| {
        let header = table.lines().next()?;
        let row = table.lines().find(|row| row.starts_with(&name))?;
        let figure = |heading: &&str| {
            let column = header.split('|').position(|it| it.trim() == *heading)?;
            Some(in_words(row.split('|').nth(column)?.trim().parse().ok()?))
        };
        let figures: Option<Vec<_>> = headings.iter().map(figure).collect();
        figures?.try_into().ok()
    };
    (page.split("\n\n").find_map(find))
        .with_context(|| format!("no numbers for {problem} under {headings:?}"))
}

/// A number of a few digits, as a sentence would have it.
fn in_words(number: f64) -> String {
    let names = [(1e12, "trillion"), (1e9, "billion"), (1e6, "million")];
    match names.into_iter().find(|&(size, _)| number >= size) {
        Some((size, name)) => format!("{} {name}", number / size),
        None if number >= 1e3 => format!("{},{:03}", (number / 1e3).floor(), number % 1e3),
        None => number.to_string(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const README: &str = include_str!("../../../README.md");
    const PAGE: &str = include_str!("../../../docs/sharpness.md");

    #[test]
    fn the_headlines_follow_the_tables() {
        assert_eq!(update(README, PAGE).unwrap(), README);
        let swapped = PAGE.replace("| Logged | Fixed |", "| Fixed | Logged |");
        assert_ne!(update(README, &swapped).unwrap(), README);
        assert!(update(README, &PAGE.replace(LAKE, "other")).is_err());
    }

    #[test]
    fn numbers_read_as_in_a_sentence() {
        let words = [2.1, 360.0, 9050.0, 1.3e5, 1.6e6, 8e12].map(in_words);
        let expected = "2.1; 360; 9,050; 130,000; 1.6 million; 8 trillion";
        assert_eq!(words.join("; "), expected);
    }
}
