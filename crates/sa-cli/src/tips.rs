//! Options that people try first, because other libraries have them.

use std::ffi::OsString;

use clap::error::{ContextKind, ContextValue, ErrorKind};

/// The names that are tried, our option, and how to give it.
const USUAL_NAMES: [(&[&str], &str, &str); 6] = [
    (&["--gamma"], "discount", "the discount is --discount"),
    (
        &["--confidence"],
        "delta",
        "give the probability of failure: --delta 0.05 is 95% confidence",
    ),
    (
        &["--alpha", "--lr", "--learning-rate"],
        "constant",
        "a constant learning rate is --constant, and --beta and --h give one that falls",
    ),
    (
        &["--steps"],
        "at",
        "the steps to bound the error after are --at",
    ),
    (&["--fixed-policy"], "policy", "with a model, give --policy"),
    (
        &["--reward-range"],
        "fixed-policy",
        "a model tells its rewards, and a log goes to `sa certify`",
    ),
];

/// The error of parsing `arguments`, with a tip if it is about such an option.
pub fn with_tip(mut error: clap::Error, arguments: &[OsString]) -> clap::Error {
    let (ErrorKind::UnknownArgument, Some(ContextValue::String(tried))) =
        (error.kind(), error.get(ContextKind::InvalidArg))
    else {
        return error;
    };
    let sa = crate::command();
    let command = arguments.iter().find_map(|word| sa.find_subcommand(word));
    let takes = |option| {
        command.is_some_and(|it| it.get_arguments().any(|it| it.get_long() == Some(option)))
    };
    let usual = USUAL_NAMES
        .into_iter()
        .find(|&(names, option, _)| names.contains(&tried.as_str()) && takes(option));
    if let Some((_, _, tip)) = usual {
        error.remove(ContextKind::SuggestedArg);
        error.insert(
            ContextKind::Suggested,
            ContextValue::StyledStrs(vec![tip.into()]),
        );
    }
    error
}
