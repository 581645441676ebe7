//! `recorder report`: where the time went, as text.

mod function;
mod groups;
mod json;
mod lines;
mod spans;
mod summary;
mod tables;
mod tree;
mod waits;

use std::io;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, bail, ensure};
use console::Style;
use unspool_core::analysis::{
    self, Analysis, FunctionInfo, FunctionRef, HealthRequest, Measure, Query, Tally, WarningKind, flag,
};

use super::input::{Input, Shaping, SourceTexts, no_such_function, parse_percent, why_no_spans};
use super::output::stacks;
use crate::terminal::phrases::percent;
use crate::terminal::text::{Cell, Text};

#[derive(clap::Args)]
#[group(skip)]
pub struct Args {
    /// A recording, a shared file, or another tool's profile; - is the standard input
    file: PathBuf,
    /// Show a function's callers, callees and source lines
    #[arg(short, long, value_name = "FUNCTION")]
    function: Option<String>,
    /// With --function, show the cost of each instruction too
    #[arg(long, requires = "function")]
    assembly: bool,
    /// Show the hottest source lines
    #[arg(short, long, conflicts_with = "function")]
    lines: bool,
    /// List waits by the function that waited, the longest first
    #[arg(short, long, conflicts_with_all = ["function", "lines", "inverted"])]
    waits: bool,
    /// List spans with their percentiles, and say what the slow ones do that the others do not
    #[arg(long, conflicts_with_all = ["function", "lines", "inverted", "waits"])]
    spans: bool,
    /// Give the total of each
    #[arg(long, value_enum, conflicts_with_all = ["function", "lines", "inverted", "waits", "spans"])]
    by: Option<groups::By>,
    /// Turn the tree over: the hottest functions, each above its callers
    #[arg(short, long, conflicts_with_all = ["function", "lines"])]
    inverted: bool,
    /// Rank functions by their own cost, or with all that they call
    #[arg(long, value_enum, default_value = "self")]
    sort: Sort,
    /// The rows in each table [default: 15, and all in JSON]
    #[arg(short = 'n', long, value_name = "ROWS")]
    limit: Option<usize>,
    /// Show the tree's branches down to this share [default: what fits a screen]
    #[arg(long, value_name = "PERCENT", value_parser = parse_percent)]
    min_percent: Option<f64>,
    /// Show the tree down to this many calls deep
    #[arg(long, value_name = "CALLS", value_parser = clap::value_parser!(u32).range(1..))]
    depth: Option<u32>,
    /// Fold no stretch of calls in the tree
    #[arg(long)]
    all_frames: bool,
    /// Keep the template and generic arguments in long names, and all the words of commands
    #[arg(long)]
    full_names: bool,
    /// Write JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    input: Input,
    #[command(flatten)]
    shaping: Shaping,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Sort {
    #[value(name = "self")]
    Own,
    Total,
}

/// One measure of one profile.
struct Report<'a> {
    args: &'a Args,
    analysis: &'a Analysis,
    query: Query,
    total: Tally,
    sources: SourceTexts,
}

const NO_WAITS: &str = "it has no single waits; record with --off-cpu";
const ROWS: usize = 15;
const TREE_LINES: usize = 45;
/// Waiting for a CPU gets a tree of its own beyond one part in so many of the CPU time.
const NOTABLE_PREEMPTION: u64 = 10;

pub fn run(args: Args) -> Result<ExitCode> {
    let analysis = Analysis::new(args.input.load_for_queries(&args.file)?, None);
    let named = || args.file.display().to_string();
    let mut query = args.shaping.query(&args.input, &analysis).with_context(named)?;
    // The function may be one of those that are folded.
    let is_hidden = |pattern: &String| analysis.resolve(&query, &FunctionRef::pattern(pattern)).is_empty();
    query.interpreter |= args.function.as_ref().is_some_and(is_hidden);
    if args.waits {
        query = analysis.of_waits(&query).context(NO_WAITS).with_context(named)?;
    }
    let report = Report::new(&args, &analysis, query);
    if args.spans {
        ensure!(
            !analysis.profile().span_names.is_empty(),
            "{}: {}",
            named(),
            why_no_spans(analysis.profile())
        );
    } else {
        report.ensure_samples().with_context(named)?;
    }
    let found = args.function.as_ref().map(|pattern| report.find(pattern)).transpose().with_context(named)?;
    if args.json {
        Text::print_json(&report.to_json(found.as_deref()))?;
    } else {
        Text::print(|text| report.print(text, found.as_deref()))?;
    }
    Ok(ExitCode::SUCCESS)
}

impl<'a> Report<'a> {
    fn new(args: &'a Args, analysis: &'a Analysis, query: Query) -> Self {
        Report { args, analysis, total: analysis.total(&query), query, sources: SourceTexts::default() }
    }

    /// A file without any samples is no error, and its report says why. Nor is a kind of wait that never came.
    fn ensure_samples(&self) -> Result<()> {
        let unfiltered = Query { measure: self.query.measure.clone(), ..Query::default() };
        if self.total.samples > 0 || self.analysis.total(&unfiltered).samples == 0 {
            return Ok(());
        }
        let has_samples = |measure: &&Measure| {
            self.analysis.total(&Query { measure: Some(measure.key.clone()), ..self.query.clone() }).samples
                > 0
        };
        let remedy = match self.analysis.measures().iter().find(has_samples) {
            Some(other) => format!("try --measure {}", other.key),
            None => "leave one out".into(),
        };
        bail!("together, the filters and transforms leave no samples of {}; {remedy}", self.measure().noun())
    }

    fn find(&self, pattern: &str) -> Result<Vec<FunctionInfo>> {
        let found = self.analysis.resolve(&self.query, &FunctionRef::pattern(pattern));
        if found.is_empty() { Err(no_such_function(self.analysis, &self.query, pattern)) } else { Ok(found) }
    }

    fn print(&self, text: &mut Text, found: Option<&[FunctionInfo]>) -> io::Result<()> {
        self.summary(text)?;
        if self.total.samples == 0 && !self.args.spans {
            return if self.analysis.profile().samples.is_empty() { self.why_empty(text) } else { Ok(()) };
        }
        let health = self.analysis.health(&HealthRequest { query: self.query.clone() });
        if let Some(found) = found {
            self.in_depth(text, found)?;
        } else if self.args.waits {
            self.list_waits(text)?;
        } else if self.args.spans {
            self.list_spans(text)?;
        } else if let Some(by) = self.args.by {
            self.list_groups(text, by)?;
        } else if self.args.lines {
            self.hottest_lines(text)?;
        } else {
            self.threads(text)?;
            self.hottest_functions(text)?;
            self.own_functions(text)?;
            let title = if self.args.inverted { "Inverted call tree" } else { "Call tree" };
            self.call_tree(text, title, TREE_LINES)?;
            self.waiting_trees(text)?;
            stacks::print(text, &health, stacks::Detail::Brief)?;
        }
        text.notes("Notes", &health.advice)?;
        // What was wrong with the file was said as it was opened.
        let warnings = self.analysis.warnings(&self.query);
        let unsaid = warnings.iter().filter(|warning| warning.kind != WarningKind::Input);
        text.notes("Warnings", unsaid.map(|warning| &warning.text))
    }

    /// Whoever recorded waits wants to see them without asking again.
    fn waiting_trees(&self, text: &mut Text) -> io::Result<()> {
        if self.args.input.measure.is_some() || self.measure().has_waits() {
            return Ok(());
        }
        let has = |key: &str| self.analysis.measures().iter().any(|measure| measure.key == key);
        // Apart, since on a busy machine the waits for a CPU would bury the program's own.
        let trees: &[(&str, &str)] = match has(Measure::PREEMPTED) {
            true => &[(Measure::BLOCKED, "Waiting, blocked"), (Measure::PREEMPTED, "Waiting for a CPU")],
            false => &[(Measure::WAITING, "Waiting")],
        };
        for &(key, title) in trees.iter().filter(|(key, _)| has(key)) {
            let query = Query { measure: Some(key.into()), ..self.query.clone() };
            let waiting = Report::new(self.args, self.analysis, query);
            if waiting.total.samples == 0 {
                continue;
            }
            let title = format!("{title}: {}", waiting.quantity(waiting.total.weight));
            if key == Measure::PREEMPTED && waiting.total.weight <= self.total.weight / NOTABLE_PREEMPTION {
                text.heading(&title, "--measure preempted shows where")?;
            } else {
                waiting.call_tree(text, &title, TREE_LINES / 2)?;
            }
        }
        Ok(())
    }

    fn measure(&self) -> &Measure {
        self.analysis.measure(&self.query)
    }

    /// What follows the name of a function that mostly waited, unless the measure says so.
    fn cause_of(&self, flags: u8) -> &'static str {
        match (flags & flag::WAITING != 0, flags & flag::PREEMPTED != 0) {
            (true, true) if self.tells_causes() => " (preempted)",
            (true, false) if self.tells_causes() => " (blocked)",
            _ => "",
        }
    }

    /// Whether the measure has both causes of waiting, and the file can tell them apart.
    fn tells_causes(&self) -> bool {
        [Measure::WAITING, Measure::WALL].contains(&&*self.measure().key)
            && self.analysis.measures().iter().any(|measure| measure.key == Measure::PREEMPTED)
            && !self.analysis.profile().has_summed_waits()
    }

    fn limit(&self) -> usize {
        self.args.limit.unwrap_or(if self.args.json { usize::MAX } else { ROWS })
    }

    fn shown_of(&self, count: usize) -> String {
        if count > self.limit() { format!("of {}", analysis::grouped(count as u64)) } else { String::new() }
    }

    fn quantity(&self, weight: u64) -> String {
        analysis::quantity(weight, self.measure().unit)
    }

    fn share(&self, weight: u64) -> String {
        percent(weight, self.total.weight)
    }

    /// A weight as two cells: its share, and its amount.
    fn weight_cells(&self, weight: u64) -> [Cell; 2] {
        [self.share(weight).into(), Cell::dim(self.quantity(weight))]
    }

    fn label<'f>(&self, function: &'f FunctionInfo) -> &'f str {
        if self.args.full_names { &function.name } else { &function.short }
    }

    fn name(&self, function: &FunctionInfo, suffix: &str) -> Cell {
        let style = if function.own { Style::new().cyan() } else { Style::new() };
        Cell::styled(format!("{}{suffix}", self.label(function)), style)
    }
}
