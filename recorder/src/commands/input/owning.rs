//! The options that say which code is the user's.

use clap::{Arg, ArgAction, ArgMatches, Command};
use unspool_core::analysis::OwnRule;

use super::in_typed_order;

/// In the order in which they were typed, since the last that covers a function decides.
#[derive(Default)]
pub struct OwnRules(pub Vec<OwnRule>);

const FLAGS: [(&str, bool, &str); 2] = [
    ("own", true, "Count a crate, namespace, module, function or folder as your code (repeatable)"),
    ("not-own", false, "Count one as someone else's (repeatable)"),
];

impl clap::Args for OwnRules {
    fn augment_args(command: Command) -> Command {
        command.args(FLAGS.map(|(flag, _, help)| {
            let arg = Arg::new(flag).long(flag).value_name("PATTERN").action(ArgAction::Append);
            arg.help(help).help_heading("Which code is yours")
        }))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl clap::FromArgMatches for OwnRules {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let typed = in_typed_order(matches, FLAGS.map(|(flag, own, _)| (flag, own)));
        Ok(OwnRules(typed.map(|(own, name)| OwnRule { own, scope: None, name: name.clone() }).collect()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|parsed| *self = parsed)
    }
}
