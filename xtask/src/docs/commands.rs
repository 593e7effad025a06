//! `docs/commands.md`: the commands, and then each option once, from the help.

use clap::{Arg, Command};

use super::NOTICE;

/// The section of the options to which no command gives a heading.
const OTHER: &str = "What to ask, and where to save it";

/// An option, with each meaning that some command gives it.
struct Entry {
    usage: String,
    heading: Option<String>,
    meanings: Vec<Meaning>,
}

struct Meaning {
    help: String,
    commands: Vec<String>,
}

pub fn page(mut sa: Command) -> String {
    sa.build();
    let commands: Vec<_> = (sa.get_subcommands())
        .filter(|command| command.get_name() != "help")
        .collect();
    let mut page = format!(
        "{NOTICE}\n\n# The command line\n\n`sa COMMAND --help` lists the options of one command.\n\n"
    );
    for command in &commands {
        let inputs = command.get_positionals().map(|input| format!(" {input}"));
        let about = command.get_about().map(ToString::to_string);
        page += &format!(
            "- `sa {}{}`: {}\n",
            command.get_name(),
            inputs.collect::<String>(),
            about.unwrap_or_default()
        );
    }
    if let Some(exit_codes) = sa.get_after_help() {
        page += &format!("\n{exit_codes}.\n");
    }

    let entries = entries(&commands);
    let mut headings = Vec::new();
    for entry in &entries {
        if !headings.contains(&&entry.heading) {
            headings.push(&entry.heading);
        }
    }
    for heading in headings {
        let under: Vec<_> = entries.iter().filter(|it| it.heading == *heading).collect();
        page += &section(heading.as_deref(), &under, commands.len());
    }
    page
}

/// The options of all the commands, in the order in which they first appear.
fn entries(commands: &[&Command]) -> Vec<Entry> {
    let mut entries: Vec<(&str, Entry)> = Vec::new();
    for command in commands {
        for option in command.get_arguments().filter(|it| !it.is_hide_set()) {
            let Some(long) = option.get_long().filter(|&long| long != "help") else {
                continue;
            };
            let known = entries.iter().position(|entry| entry.0 == long);
            let place = known.unwrap_or_else(|| {
                entries.push((long, Entry::new(option)));
                entries.len() - 1
            });
            entries[place].1.add(command.get_name(), option);
        }
    }
    entries.into_iter().map(|(_, entry)| entry).collect()
}

impl Entry {
    fn new(option: &Arg) -> Self {
        Self {
            usage: option.to_string(),
            heading: option.get_help_heading().map(String::from),
            meanings: Vec::new(),
        }
    }

    fn add(&mut self, command: &str, option: &Arg) {
        let mut help = help(option);
        if option.to_string() != self.usage {
            let values = option.get_value_names().unwrap_or_default();
            help = format!("`<{}>` {help}", values.join(" "));
        }
        match self.meanings.iter_mut().find(|it| it.help == help) {
            Some(meaning) => meaning.commands.push(command.into()),
            None => self.meanings.push(Meaning {
                help,
                commands: vec![command.into()],
            }),
        }
    }
}

/// What the help says of an option, as Markdown.
fn help(option: &Arg) -> String {
    let help = option.get_help().map(ToString::to_string);
    let mut text = help.unwrap_or_default();
    if option.get_action().takes_values() {
        let defaults = option.get_default_values().iter();
        text += &note("default", defaults.map(|it| it.display().to_string()));
        let values = option.get_possible_values();
        let shown = values.iter().filter(|it| !it.is_hide_set());
        if !option.is_hide_possible_values_set() {
            text += &note("values", shown.map(|it| it.get_name().into()));
        }
    }
    let aliases = option.get_visible_aliases().unwrap_or_default();
    text += &note("alias", aliases.iter().map(|it| format!("--{it}")));
    // Markdown would take these for markup, and would set two hyphens as a dash.
    let words = text.split(' ').map(|word| match word.strip_prefix("--") {
        Some(_) => {
            let option = word.trim_end_matches([',', '.', ';', ':', ')', ']']);
            format!("`{option}`{}", &word[option.len()..])
        }
        None => word.replace('*', "\\*").replace('<', "\\<"),
    });
    words.collect::<Vec<_>>().join(" ")
}

fn note(label: &str, items: impl Iterator<Item = String>) -> String {
    let items: Vec<_> = items.collect();
    if items.is_empty() {
        return String::new();
    }
    format!(" [{label}: {}]", items.join(", "))
}

/// A section says which commands take most of its options, and names the commands of any other.
fn section(heading: Option<&str>, entries: &[&Entry], all_commands: usize) -> String {
    let takers = || (entries.iter().flat_map(|it| &it.meanings)).map(|it| &it.commands);
    let usual = takers()
        .rev()
        .max_by_key(|&commands| takers().filter(|&other| other == commands).count())
        .filter(|_| heading.is_some());
    let mut text = format!("\n## {}\n\n", heading.unwrap_or(OTHER));
    match usual {
        Some(usual) if usual.len() < all_commands => {
            text += &format!("For *{}*.\n\n", usual.join(", "));
        }
        _ => {}
    }
    for entry in entries {
        let meanings = entry.meanings.iter().map(|meaning| {
            if Some(&meaning.commands) == usual {
                meaning.help.clone()
            } else {
                format!("*{}:* {}", meaning.commands.join(", "), meaning.help)
            }
        });
        let meanings = meanings.collect::<Vec<_>>().join("\\\n  ");
        text += &format!("- `{}` {meanings}\n", entry.usage);
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_option_is_printed_once_with_each_of_its_meanings() {
        let option = |name: &'static str, help: &'static str| {
            Arg::new(name).long(name).help(help).help_heading("Run")
        };
        let shared = [option("seed", "The seed"), option("delta", "Near x*")];
        let command = |name, out| Command::new(name).args(&shared).arg(option("out", out));
        let sa = Command::new("sa").subcommands([
            command("bound", "Curves, as for --at."),
            command("plan", "A table"),
            Command::new("problems"),
        ]);
        let expected = "\n## Run\n\nFor *bound, plan*.\n\n\
            - `--seed <seed>` The seed\n\
            - `--delta <delta>` Near x\\*\n\
            - `--out <out>` *bound:* Curves, as for `--at`.\\\n  *plan:* A table\n";
        let page = page(sa);
        assert!(page.ends_with(expected), "{page}");
    }

    #[test]
    fn every_option_of_the_product_has_one_entry() {
        let page = page(sa_cli::command());
        for command in sa_cli::command().get_subcommands() {
            let shown = command.get_arguments().filter(|it| !it.is_hide_set());
            for long in shown.filter_map(Arg::get_long) {
                let entries = [" ", "`"].map(|end| format!("\n- `--{long}{end}"));
                let count: usize = entries.iter().map(|it| page.matches(it).count()).sum();
                assert_eq!(count, 1, "--{long}");
            }
        }
    }
}
