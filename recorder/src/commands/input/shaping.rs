//! The options that reshape stacks, as the page's menu does.

use anyhow::{Result, bail, ensure};
use clap::{Arg, ArgAction, ArgMatches, Command};
use unspool_core::analysis::{self, Analysis, FunctionRef, Measure, Query, Transform, TransformKind};
use unspool_core::profile::Profile;

use super::{Input, find_measure, in_typed_order, no_such_function};

#[derive(clap::Args)]
#[group(skip)]
#[command(next_help_heading = "Transforms, applied in order after the filters")]
pub struct Shaping {
    /// Fold the system's and libraries' code into the code of yours that calls it
    #[arg(long)]
    pub(super) own_code: bool,
    /// Show the Python interpreter's own C functions, which otherwise count as the Python function that they run
    #[arg(long)]
    pub interpreter_frames: bool,
    #[command(flatten)]
    transforms: Transforms,
}

/// In the order in which they were typed.
#[derive(Default)]
struct Transforms(Vec<Transform>);

const FLAGS: [(&str, TransformKind, &str, &str); 5] = [
    ("merge", TransformKind::Merge, "FUNCTION", "Merge a function into its callers"),
    ("drop", TransformKind::Drop, "FUNCTION", "Leave out the samples that have a function"),
    ("collapse", TransformKind::Collapse, "FUNCTION", "Count all that a function calls as its own"),
    ("collapse-library", TransformKind::Library, "MODULE", "Show a module as one function"),
    ("collapse-recursion", TransformKind::Recursion, "FUNCTION", "Show a recursive function as one call"),
];

impl Shaping {
    /// It leaves every stack as it is.
    pub(super) fn none() -> Shaping {
        Shaping { interpreter_frames: true, own_code: false, transforms: Transforms::default() }
    }

    /// The query for a profile that `Input::load_for_queries` read.
    pub fn query(&self, input: &Input, analysis: &Analysis) -> Result<Query> {
        let focus = input.focus().map(|function| Transform { kind: TransformKind::Focus, function });
        let transforms: Vec<Transform> = focus.chain(self.transforms.0.iter().cloned()).collect();
        if let Some(Transform { kind, function }) = transforms.iter().find(|t| !analysis.has_target(t)) {
            if *kind == TransformKind::Library {
                bail!("no module matches `{}`; `recorder info` lists them", function.name);
            }
            return Err(no_such_function(analysis, &Query::default(), &function.name));
        }
        Ok(Query { transforms, ..self.switches(input, analysis.profile())? })
    }

    /// Makes of that profile what the query shows of it.
    pub(super) fn apply(&self, input: &Input, profile: Profile) -> Result<Profile> {
        if !self.names_functions(input) {
            let query = self.switches(input, &profile)?;
            return Ok(analysis::narrow(profile, &query));
        }
        let analysis = Analysis::new(profile, None);
        let query = self.query(input, &analysis)?;
        for (index, pattern) in input.focus.iter().enumerate() {
            let up_to = |end| Query { transforms: query.transforms[..end].to_vec(), ..query.clone() };
            if !has_samples(&analysis, up_to(index + 1)) {
                return Err(no_such_function(&analysis, &up_to(index), pattern));
            }
        }
        ensure!(has_samples(&analysis, query.clone()), "the transforms leave no samples; drop less");
        Ok(analysis::narrow(analysis.into_profile(), &query))
    }

    pub(super) fn names_functions(&self, input: &Input) -> bool {
        !input.focus.is_empty() || !self.transforms.0.is_empty()
    }

    /// The part of the query that names no function.
    fn switches(&self, input: &Input, profile: &Profile) -> Result<Query> {
        let measure = input.measure.as_ref().map(|name| find_measure(name, profile, &Measure::all(profile)));
        let measure = measure.transpose()?.map(|measure| measure.key);
        let (own_code, inline, interpreter) = (self.own_code, !input.no_inline, self.interpreter_frames);
        Ok(Query {
            measure,
            spans: input.spans.filter(profile)?,
            own_code,
            inline,
            interpreter,
            ..Query::default()
        })
    }
}

/// In its measure, or without one in any.
fn has_samples(analysis: &Analysis, query: Query) -> bool {
    let keys = analysis.measures().iter().map(|measure| Some(measure.key.clone()));
    keys.filter(|key| query.measure.is_none() || *key == query.measure)
        .any(|measure| analysis.total(&Query { measure, ..query.clone() }).samples > 0)
}

impl clap::Args for Transforms {
    fn augment_args(command: Command) -> Command {
        command.args(FLAGS.map(|(flag, _, value, help)| {
            Arg::new(flag).long(flag).value_name(value).help(help).action(ArgAction::Append)
        }))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl clap::FromArgMatches for Transforms {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let typed = in_typed_order(matches, FLAGS.map(|(flag, kind, ..)| (flag, kind)));
        Ok(Transforms(
            typed.map(|(kind, text)| Transform { kind, function: FunctionRef::pattern(text) }).collect(),
        ))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|parsed| *self = parsed)
    }
}
