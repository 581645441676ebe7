//! `recorder report`: where the time went, as text.

mod function;
mod json;
pub mod text;
mod tree;

use std::cmp::Reverse;
use std::io;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result};
use console::Style;
use rustc_hash::FxHashMap;
use unspool_core::events::Unit;
use unspool_core::profile::FileId;
use unspool_core::views::{
    self, Analysis, Column, FoundSource, FunctionInfo, FunctionRef, FunctionTable, FunctionsRequest,
    HealthRequest, Listing, Measure, Query, Row, Tally, TreeSpec,
};

use super::info::stacks;
use super::input::{Input, Shaping, no_such_function};
use crate::files;
use function::Subject;
pub use json::measure_json;
use text::Align::{Left, Right};
use text::{Cell, Text, counted, percent};

#[derive(clap::Args)]
#[group(skip)]
pub struct Args {
    /// A .spool file, a perf.data, or folded stacks
    file: PathBuf,
    /// Show a function's callers, callees and source lines
    #[arg(short, long, visible_aliases = ["callers", "callees"], value_name = "FUNCTION")]
    function: Option<String>,
    /// With --function, show the cost of each instruction too
    #[arg(long, requires = "function")]
    assembly: bool,
    /// Show the hottest source lines
    #[arg(short, long)]
    lines: bool,
    /// Turn the tree over: the hottest functions, each above its callers
    #[arg(short, long, alias = "invert")]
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
    /// Keep the template and generic arguments in long names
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
}

const ROWS: usize = 15;
const OWN_ROWS: usize = 5;
const TREE_LINES: usize = 45;
/// The functions that one `--function` shows in depth, unless `--limit` says otherwise.
const SUBJECTS: usize = 3;
const THREADS: usize = 5;

pub fn run(args: Args) -> Result<ExitCode> {
    let analysis = Analysis::new(args.input.load_for_queries(&args.file)?, None);
    let named = || args.file.display().to_string();
    let report =
        Report::new(&args, &analysis, args.shaping.query(&args.input, &analysis).with_context(named)?);
    let found = args.function.as_ref().map(|pattern| report.find(pattern)).transpose().with_context(named)?;
    if args.json {
        Text::print_json(&report.to_json(found.as_deref()))?;
    } else {
        Text::print(|text| report.print(text, found.as_deref()))?;
    }
    Ok(ExitCode::SUCCESS)
}

/// `5` or `5%`.
pub fn parse_percent(text: &str) -> Result<f64, String> {
    let number = text.trim().trim_end_matches('%').trim_end().parse::<f64>().ok();
    number
        .filter(|number| *number >= 0.0 && number.is_finite())
        .ok_or(format!("`{text}` is not a percentage"))
}

impl<'a> Report<'a> {
    fn new(args: &'a Args, analysis: &'a Analysis, query: Query) -> Self {
        Report { args, analysis, total: analysis.total(&query), query }
    }

    fn find(&self, pattern: &str) -> Result<Vec<FunctionInfo>> {
        let found = self.analysis.resolve(&self.query, &FunctionRef::pattern(pattern));
        if found.is_empty() { Err(no_such_function(self.analysis, &self.query, pattern)) } else { Ok(found) }
    }

    fn print(&self, text: &mut Text, found: Option<&[FunctionInfo]>) -> io::Result<()> {
        let (args, analysis) = (self.args, self.analysis);
        self.summary(text)?;
        if self.total.samples == 0 {
            let why = match analysis.profile().samples.len() {
                0 => {
                    "The program was idle, or ran for less than a sampling period. Run it for longer, raise -F, or record waiting time with --off-cpu."
                }
                _ => "The filters leave no samples of this measure.",
            };
            return text.paragraph(0, why);
        }
        if let Some(found) = found {
            self.subjects(found, SUBJECTS).try_for_each(|subject| self.print_subject(text, &subject))?;
            let others: Vec<_> =
                found.iter().skip(SUBJECTS).take(ROWS).map(|other| other.short.as_str()).collect();
            let others = (!others.is_empty()).then(|| {
                format!(
                    "{} match; the next are {}.",
                    counted(found.len() as u64, "function"),
                    others.join(", ")
                )
            });
            text.notes("More", &others)?;
        } else if args.lines {
            self.hottest_lines(text)?;
        } else {
            self.threads(text)?;
            self.hottest_functions(text)?;
            self.own_functions(text)?;
            self.call_tree(text, if args.inverted { "Inverted call tree" } else { "Call tree" }, TREE_LINES)?;
            if args.input.measure.is_none()
                && !self.measure().has_waits()
                && analysis.measures().iter().any(Measure::has_waits)
            {
                let waiting = Report::new(
                    args,
                    analysis,
                    Query { measure: Some(Measure::WAITING.into()), ..self.query.clone() },
                );
                waiting.call_tree(
                    text,
                    &format!("Waiting: {}", waiting.quantity(waiting.total.weight)),
                    TREE_LINES / 2,
                )?;
            }
        }
        let health = analysis.health(&HealthRequest { query: self.query.clone() });
        if found.is_none() && !args.lines {
            stacks::print(text, &health, stacks::Detail::Brief)?;
        }
        text.notes("Notes", health.advice.iter().chain(&analysis.gaps()))
    }

    fn summary(&self, text: &mut Text) -> io::Result<()> {
        let (analysis, measure) = (self.analysis, self.measure());
        let title = match &analysis.profile().runs[..] {
            [only] if !only.run.command.is_empty() => super::info::command_line(&only.run.command),
            [] | [_] => self.args.file.display().to_string(),
            runs => format!("{} ({})", self.args.file.display(), counted(runs.len() as u64, "run")),
        };
        text.title(&title)?;
        let amount = match measure.unit {
            Unit::Nanoseconds if self.total.weight == 0 => format!("No {}", measure.noun()),
            Unit::Nanoseconds => format!("{} of {}", self.quantity(self.total.weight), measure.noun()),
            Unit::Count => format!("{} {}", self.quantity(self.total.weight), measure.noun()),
        };
        let samples = counted(self.total.samples.into(), "sample");
        let mut parts =
            vec![if measure.key == Measure::SAMPLES { amount } else { format!("{amount} in {samples}") }];
        let unfocused =
            analysis.total(&Query { measure: self.query.measure.clone(), ..Query::default() }).weight;
        if self.total.weight != unfocused {
            parts.push(format!(
                "{} of all {}",
                percent(self.total.weight, unfocused),
                self.quantity(unfocused)
            ));
        }
        if measure.key == Measure::WALL {
            parts.push(format!("{} of it waiting", percent(self.total.waiting, self.total.weight)));
        }
        parts.extend(
            (analysis.duration() > 0)
                .then(|| format!("recorded for {}", views::duration(analysis.duration()))),
        );
        parts.extend((analysis.lost() > 0).then(|| format!("{} lost", counted(analysis.lost(), "sample"))));
        let others: Vec<_> =
            analysis.measures().iter().filter(|other| *other != measure).map(|other| &*other.key).collect();
        parts.extend((!others.is_empty()).then(|| format!("also has --measure {}", others.join(", "))));
        text.paragraph(0, &parts.join(" · "))
    }

    /// Threads with one name in programs with one name are one row, as are a pool's or a script's.
    fn threads(&self, text: &mut Text) -> io::Result<()> {
        let profile = self.analysis.profile();
        let mut groups = FxHashMap::<_, (u64, u64, u32)>::default();
        for (thread, weight) in
            profile.threads.iter().zip(self.analysis.by_thread(&self.query)).filter(|&(_, weight)| weight > 0)
        {
            let process = &profile[thread.process];
            let (sum, count, tid) =
                groups.entry((&profile[process.run].label, &process.name, &thread.name)).or_default();
            (*sum, *count, *tid) = (sum.saturating_add(weight), *count + 1, thread.tid);
        }
        let threads: u64 = groups.values().map(|&(_, count, _)| count).sum();
        if threads < 2 {
            return Ok(());
        }
        let mut groups: Vec<_> = groups.into_iter().collect();
        groups.sort_by_key(|&(names, (weight, ..))| (Reverse(weight), names));
        text.heading(
            "Threads",
            &if groups.len() > THREADS {
                format!("the busiest of {}", views::grouped(threads))
            } else {
                String::new()
            },
        )?;
        let rows = groups.into_iter().take(THREADS).map(|((run, process, thread), (weight, count, tid))| {
            let names = [run, process].into_iter().chain((thread != process).then_some(thread));
            let name = names.filter(|name| !name.is_empty()).cloned().collect::<Vec<_>>().join(" / ");
            let which = if count == 1 { format!("thread {tid}") } else { counted(count, "thread") };
            [
                percent(weight, self.total.weight).into(),
                Cell::dim(self.quantity(weight)),
                name.into(),
                Cell::dim(which),
            ]
        });
        text.table([("", Right), ("", Right), ("", Left), ("", Left)], rows)
    }

    fn hottest_functions(&self, text: &mut Text) -> io::Result<()> {
        let table = self.functions();
        text.heading("Hottest functions", &self.shown_of(table.count))?;
        let is_hot = |row: &&views::FunctionRow| {
            row.cost.own > 0 || self.args.limit.is_some() || matches!(self.args.sort, Sort::Total)
        };
        let rows = table.rows.iter().filter(is_hot).map(|views::FunctionRow { function, cost }| {
            let [own, total] =
                [cost.own, cost.total].map(|weight| Cell::from(percent(weight, self.total.weight)));
            let [own_amount, total_amount] =
                [cost.own, cost.total].map(|weight| Cell::dim(self.quantity(weight)));
            [own, own_amount, total, total_amount, self.name(function, ""), Cell::dim(&function.module)]
        });
        text.table(
            [
                ("Self", Right),
                ("", Right),
                ("Total", Right),
                ("", Right),
                ("Function", Left),
                ("Module", Left),
            ],
            rows,
        )
    }

    /// Where libraries hold most of the time, as in any Rust program, says which own code spends it there.
    fn own_functions(&self, text: &mut Text) -> io::Result<()> {
        let in_own_code = |query: &Query| {
            let listing = Listing {
                query: query.clone(),
                search: Default::default(),
                sort: Column::Own,
                descending: true,
            };
            let mut rows =
                self.analysis.functions(&FunctionsRequest { listing, first: 0, count: usize::MAX }).rows;
            rows.retain(|row| row.function.own && row.cost.own > 0);
            let weight = rows.iter().map(|row| row.cost.own).fold(0, u64::saturating_add);
            (weight > self.total.weight / 2).then_some(rows)
        };
        let folded = || in_own_code(&Query { own_code: true, ..self.query.clone() });
        let Some(rows) = in_own_code(&self.query).map_or_else(folded, |_| None) else { return Ok(()) };
        text.heading("Your functions", "with the libraries that they call, as --own-code shows them")?;
        let rows = rows.iter().take(OWN_ROWS).map(|views::FunctionRow { function, cost }| {
            let share = percent(cost.own, self.total.weight);
            [
                share.into(),
                Cell::dim(self.quantity(cost.own)),
                self.name(function, ""),
                Cell::dim(&function.module),
            ]
        });
        text.table([("", Right), ("", Right), ("", Left), ("", Left)], rows)
    }

    fn hottest_lines(&self, text: &mut Text) -> io::Result<()> {
        text.heading("Hottest lines", "")?;
        let lines = self.analysis.hottest_lines(&self.query, self.limit());
        if lines.is_empty() {
            return text.paragraph(2, "No sample is in code that has line tables.");
        }
        let (mut sources, mut changed) = (FxHashMap::default(), Vec::new());
        let rows = lines.iter().map(|hot| {
            let path = &self.analysis.profile()[hot.file].path;
            let source = sources.entry(hot.file).or_insert_with(|| {
                let (source, has_changed) =
                    self.analysis.source_text(hot.file, &|file| self.find_source(file))?;
                changed.extend(has_changed.then(|| format!("{path} has changed since the build.")));
                (!has_changed).then_some(source)
            });
            let code = source
                .as_ref()
                .and_then(|source| source.lines().nth(hot.line as usize - 1))
                .unwrap_or_default();
            let code = console::truncate_str(&code.trim().replace('\t', " "), 60, "…").into_owned();
            [
                percent(hot.own, self.total.weight).into(),
                Cell::dim(self.quantity(hot.own)),
                place(path, hot.line).into(),
                self.name(&hot.function, ""),
                Cell::dim(code),
            ]
        });
        text.table([("Self", Right), ("", Right), ("Line", Left), ("Function", Left), ("", Left)], rows)?;
        text.notes("Not shown", &changed)
    }

    fn functions(&self) -> FunctionTable {
        let sort = match self.args.sort {
            Sort::Own => Column::Own,
            Sort::Total => Column::Total,
        };
        let listing =
            Listing { query: self.query.clone(), search: Default::default(), sort, descending: true };
        self.analysis.functions(&FunctionsRequest { listing, first: 0, count: self.limit() })
    }

    fn subjects(&self, found: &[FunctionInfo], count: usize) -> impl Iterator<Item = Subject> {
        found.iter().take(count).filter_map(|function| self.subject(function))
    }

    fn outline(&self, min_percent: f64) -> Vec<Row> {
        let spec =
            TreeSpec { query: self.query.clone(), inverted: self.args.inverted, ..TreeSpec::default() };
        self.analysis.outline(&spec, min_percent / 100.0, self.args.depth.unwrap_or(u32::MAX))
    }

    fn find_source(&self, file: FileId) -> Option<FoundSource> {
        let (profile, input) = (self.analysis.profile(), &self.args.input);
        let binary = views::binary_of(profile, file).map(Path::new);
        // Only a binary on this machine may say which of its files to read.
        let system = binary.is_some() && !input.no_system_binaries;
        let found = files::sources::find(&profile[file], binary, &input.source_root, system)?;
        Some(FoundSource { bytes: found.bytes, changed: found.changed })
    }

    fn measure(&self) -> &Measure {
        self.analysis.measure(&self.query)
    }

    fn limit(&self) -> usize {
        self.args.limit.unwrap_or(if self.args.json { usize::MAX } else { ROWS })
    }

    fn shown_of(&self, count: usize) -> String {
        if count > self.limit() { format!("of {}", views::grouped(count as u64)) } else { String::new() }
    }

    fn quantity(&self, weight: u64) -> String {
        views::quantity(weight, self.measure().unit)
    }

    fn name(&self, function: &FunctionInfo, suffix: &str) -> Cell {
        let name = if self.args.full_names { &function.name } else { &function.short };
        Cell::styled(format!("{name}{suffix}"), if function.own { Style::new().cyan() } else { Style::new() })
    }
}

/// A file's base name and a line. The folder is kept where, as in `mod.rs`, the name says nothing.
fn place(path: &str, line: u32) -> String {
    let is_generic = ["/mod.rs", "/lib.rs"].iter().any(|name| path.ends_with(name));
    let start = path.rmatch_indices('/').nth(usize::from(is_generic)).map_or(0, |(at, _)| at + 1);
    format!("{}:{line}", &path[start..])
}
