//! `recorder diff`: what changed between two recordings or two sets of runs, and whether that may pass.

mod json;
mod text;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, bail};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use unspool_core::analysis::{
    self, Analysis, Change, Changes, ChangesRequest, Column, Comparison, DoubtKind, Gate, Measure, Threshold,
    Verdict,
};
use unspool_core::events::Unit;
use unspool_core::profile::{self, Profile};

use super::input::{Input, Shaping, parse_percent, parse_time};
use crate::terminal::text::Text;

#[derive(clap::Args)]
#[group(skip)]
#[command(override_usage = "recorder diff [OPTIONS] <BEFORE> <AFTER>
       recorder diff [OPTIONS] --before <FILE>... --after <FILE>...")]
pub struct Args {
    /// The earlier recording
    #[arg(value_name = "BEFORE", required_unless_present_any = ["before", "after"])]
    #[arg(conflicts_with_all = ["before", "after"])]
    first: Option<PathBuf>,
    /// The later recording
    #[arg(value_name = "AFTER", required_unless_present_any = ["before", "after"])]
    second: Option<PathBuf>,
    /// Repeated runs of the earlier version. Their mean is judged against the spread between runs
    #[arg(long, value_name = "FILE", num_args = 1.., requires = "after")]
    before: Vec<PathBuf>,
    /// Repeated runs of the later version
    #[arg(long, value_name = "FILE", num_args = 1.., requires = "before")]
    after: Vec<PathBuf>,
    /// Exit with status 3 if the total grew by more than this, and beyond noise: 5% or 200ms.
    /// Exit with 4 if a run cannot be trusted
    #[arg(long, value_name = "GROWTH", value_parser = parse_threshold)]
    threshold: Option<Threshold>,
    /// Only warn of this flaw in a run, and let the threshold decide (repeatable)
    #[arg(long, value_name = "FLAW", value_delimiter = ',', value_parser = doubt_kinds(), requires = "threshold")]
    allow: Vec<DoubtKind>,
    /// Compare functions by their share of the total, for runs of different lengths
    #[arg(long)]
    normalize: bool,
    /// Also list callers that inherit a change, and functions within noise
    #[arg(long)]
    all: bool,
    /// The most functions to list [default: 20, and all in JSON]
    #[arg(short = 'n', long, value_name = "ROWS")]
    limit: Option<usize>,
    /// Write JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    input: Input,
    #[command(flatten)]
    shaping: Shaping,
}

struct Diff<'a> {
    args: &'a Args,
    measure: &'a Measure,
    changes: Changes,
    gate: Option<Gate>,
}

const REGRESSION: u8 = 3;
const UNTRUSTWORTHY: u8 = 4;

pub fn run(args: Args) -> Result<ExitCode> {
    let [before, after] = args.sides();
    let baseline = load_side(&args.input, before)?;
    let analysis = Analysis::new(load_side(&args.input, after)?, Some(baseline));
    let query = args.shaping.query(&args.input, &analysis).with_context(|| name(after))?;
    let measure = analysis.measure(&query);
    let compare = if args.normalize { Comparison::Normalized } else { Comparison::Absolute };
    let changes = analysis.changes(&ChangesRequest {
        query,
        search: Default::default(),
        compare,
        sort: Column::Own,
        first: 0,
        count: usize::MAX,
    });
    if let Some(obstacle) = &changes.obstacle {
        bail!("{}: {obstacle}", args.title());
    }
    if matches!(args.threshold, Some(Threshold::Nanoseconds(_))) && measure.unit != Unit::Nanoseconds {
        bail!("{} are counted, not timed; give --threshold in percent", measure.noun());
    }
    let gate = args.threshold.map(|threshold| Gate { threshold, allowed: args.allow.clone() });
    let diff = Diff { args: &args, measure, changes, gate };
    let printed =
        if args.json { Text::print_json(&diff.to_json()) } else { Text::print(|text| diff.print(text)) };
    // The verdict stands even if the reader of the output has gone.
    match diff.verdict() {
        Some(Verdict::Regression) => Ok(ExitCode::from(REGRESSION)),
        Some(Verdict::Untrustworthy) => Ok(ExitCode::from(UNTRUSTWORTHY)),
        _ => printed.map(|()| ExitCode::SUCCESS),
    }
}

/// The runs of several files become those of one profile, each labelled with its file.
fn load_side(input: &Input, files: &[PathBuf]) -> Result<Profile> {
    if let [file] = files {
        return load(input, file);
    }
    let mut failure = Ok(());
    // One at a time, so that only the merged profile stays in memory.
    let merged = profile::merge(files.iter().map_while(|file| {
        let profile = load(input, file).map_err(|error| failure = Err(error)).ok()?;
        Some((file.display().to_string(), profile))
    }));
    failure.map(|()| merged)
}

fn load(input: &Input, file: &Path) -> Result<Profile> {
    let profile = input.load_for_comparing(file)?;
    // A gate that an empty recording passed would hide a benchmark that never ran.
    if profile.samples.is_empty() {
        let failure = profile.runs.iter().find_map(analysis::failure);
        let why = failure.map_or("; run the program for longer, or raise -F".into(), |it| format!(". {it}"));
        bail!("{}: it has no samples to compare{why}", file.display());
    }
    Ok(profile)
}

/// Of one side.
fn name(files: &[PathBuf]) -> String {
    let more = if files.len() > 1 { format!(" and {} more", files.len() - 1) } else { String::new() };
    format!("{}{more}", files[0].display())
}

fn parse_threshold(text: &str) -> Result<Threshold, String> {
    let parsed =
        parse_percent(text).map(Threshold::Percent).or_else(|_| parse_time(text).map(Threshold::Nanoseconds));
    parsed.map_err(|_| "write it in percent (5 or 5%), or as a time (200ms)".into())
}

fn doubt_kinds() -> impl TypedValueParser<Value = DoubtKind> {
    PossibleValuesParser::new(DoubtKind::ALL.map(DoubtKind::name))
        .try_map(|name| DoubtKind::ALL.into_iter().find(|kind| kind.name() == name).ok_or("no such flaw"))
}

impl Args {
    /// The files before and after. Neither list is empty.
    fn sides(&self) -> [&[PathBuf]; 2] {
        if self.first.is_some() {
            [self.first.as_slice(), self.second.as_slice()]
        } else {
            [&self.before, &self.after]
        }
    }

    fn title(&self) -> String {
        self.sides().map(name).join(" → ")
    }
}

impl Diff<'_> {
    fn verdict(&self) -> Option<Verdict> {
        self.gate.as_ref().map(|gate| self.changes.outcome.verdict(gate))
    }

    fn listed(&self) -> impl Iterator<Item = &Change> {
        self.changes.rows.iter().filter(|change| change.is_cause || self.args.all)
    }
}
