//! The options of every command that reads a recording.

mod amounts;
mod folders;
mod local;
mod owning;
mod shaping;
mod spans;
mod threads;
mod times;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail};
use clap::ArgMatches;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use unspool_core::analysis::{
    self, Analysis, Column, FunctionRef, FunctionsRequest, Listing, Measure, Query, ThreadKeys,
};
use unspool_core::events::{FindingKind, Run};
use unspool_core::load;
use unspool_core::profile::Profile;
use unspool_core::source::Source;

pub use amounts::{parse_percent, parse_time};
pub use local::{LocalModule, SourceTexts};
pub use shaping::Shaping;

pub use spans::why_no_spans;

use owning::OwnRules;
use spans::SpanOptions;
use times::TimeRange;

use crate::files::{self, DiskFinder};
use crate::terminal::warn;

const SAMPLED: load::Options = load::Options { debug_info: true, unsampled_files: false, axis: None };

#[derive(clap::Args, Default)]
#[group(skip)]
pub struct Input {
    /// A binary or debug file, or a folder of them, to look at first (repeatable)
    #[arg(long, value_name = "PATH", help_heading = "Finding files")]
    binaries: Vec<PathBuf>,
    /// Look for binaries and debug files nowhere else
    #[arg(long, help_heading = "Finding files")]
    no_system_binaries: bool,
    /// A folder that holds the sources, if they have moved since the build (repeatable)
    #[arg(long, value_name = "FOLDER", help_heading = "Finding files")]
    pub source_root: Vec<PathBuf>,

    /// Keep a process, by name or id (repeatable)
    #[arg(long, value_name = "NAME|PID", help_heading = "Filters")]
    process: Vec<String>,
    /// Keep a thread, by name or id (repeatable)
    #[arg(long, value_name = "NAME|TID", help_heading = "Filters")]
    thread: Vec<String>,
    /// Keep a cgroup and those below it, by its path or a part of that, such as nginx.service (repeatable)
    #[arg(long, value_name = "NAME", help_heading = "Filters")]
    cgroup: Vec<String>,
    /// Keep one machine of a folder or a merged recording, by its name with or without the domain (repeatable)
    #[arg(long, value_name = "NAME", help_heading = "Filters")]
    host: Vec<String>,
    /// Keep one run of a merged recording (repeatable)
    #[arg(long, value_name = "LABEL", help_heading = "Filters")]
    run: Vec<String>,
    /// Keep a stretch of time from the start, such as 1.5..3 or ..10s, or by the clock, such as 14:03:07.250..+50ms
    #[arg(long, value_name = "FROM..TO", value_parser = TimeRange::parse, help_heading = "Filters")]
    time: Option<TimeRange>,
    #[command(flatten)]
    spans: SpanOptions,
    /// Keep the samples that have a function, and start their stacks at it (repeatable)
    #[arg(long, value_name = "FUNCTION", help_heading = "Filters")]
    focus: Vec<String>,
    /// What to weigh by: cpu, waiting, blocked, preempted, wall, or a recorded event
    #[arg(short = 'e', long, value_name = "MEASURE", help_heading = "Filters")]
    pub measure: Option<String>,
    /// Count inlined code as part of the function that holds it
    #[arg(long, help_heading = "Filters")]
    no_inline: bool,

    #[command(flatten)]
    ownership: OwnRules,

    /// Those that a live process has led to.
    #[arg(skip)]
    pub open_binaries: Vec<Source>,
}

impl Input {
    /// Opens a file, prints what was wrong with it, and applies the filters.
    pub fn load(&self, path: &Path) -> Result<Profile> {
        self.load_shaped(path, &Shaping::none())
    }

    /// Applies the transforms too. What it gives keeps its idea of the user's code when it is shared.
    pub fn load_shaped(&self, path: &Path, shaping: &Shaping) -> Result<Profile> {
        let mut profile = self.open(path, SAMPLED)?;
        analysis::settle_ownership(&mut profile, &[]);
        shaping.apply(self, profile).with_context(|| path.display().to_string())
    }

    /// Also looks for the files of modules that have no samples.
    pub fn load_for_modules(&self, path: &Path) -> Result<Profile> {
        self.open_shaped(path, load::Options::default(), &Shaping::none())
    }

    /// For output without lines. Debug information is then read only for inlined code, and to tell which
    /// functions an option means.
    pub fn load_for_names(&self, path: &Path, shaping: &Shaping) -> Result<Profile> {
        let debug_info = !self.no_inline || shaping.own_code || shaping.names_functions(self);
        self.open_shaped(path, load::Options { debug_info, ..SAMPLED }, shaping)
    }

    /// Leaves `--span`, `--focus`, `--measure` and `--no-inline` to `Shaping::query`, so that the part can be set against the whole.
    pub fn load_for_queries(&self, path: &Path) -> Result<Profile> {
        self.open(path, SAMPLED)
    }

    pub fn load_for_stacks(&self, source: &Source) -> Result<Profile> {
        let narrowed = self.keep_threads_and_time(self.read_whole(source, SAMPLED)?);
        narrowed
            .and_then(|profile| Shaping::none().apply(self, profile))
            .with_context(|| source.name().to_owned())
    }

    /// As `load_for_queries`, but a merged run must not drop out because it failed before it started the chosen threads.
    pub fn load_for_comparing(&self, path: &Path) -> Result<Profile> {
        let whole = self.open_whole(path, SAMPLED)?;
        let runs = whole.runs.clone();
        let wanted = threads::choose_runs(self, &whole);
        let mut profile = self.keep_threads_and_time(whole).with_context(|| path.display().to_string())?;
        for run in wanted.into_iter().map(|index| &runs[index]) {
            let kept = profile.runs.iter_mut().find(|kept| kept.label == run.label);
            match (kept, analysis::failure(run)) {
                // The filters of this command apply to every run alike, so they are no flaw.
                (Some(kept), _) if run.finding(FindingKind::Part).is_none() => {
                    kept.findings.retain(|finding| finding.kind != FindingKind::Part);
                }
                (None, Some(failure)) => bail!(
                    "{}: {failure} in run {}, which lacks the chosen threads. Record it again, or choose the \
                     others with --run",
                    path.display(),
                    run.label
                ),
                _ => {}
            }
        }
        Ok(profile)
    }

    pub fn finder(&self) -> DiskFinder {
        DiskFinder::new(&self.binaries, !self.no_system_binaries).with_open(&self.open_binaries)
    }

    /// Whether any filter or rule is given.
    pub fn narrows(&self) -> bool {
        let lists = [&self.host, &self.run, &self.cgroup, &self.process, &self.thread, &self.focus];
        lists.iter().any(|list| !list.is_empty())
            || self.time.is_some()
            || self.spans.are_given()
            || self.measure.is_some()
            || self.no_inline
            || !self.ownership.0.is_empty()
    }

    fn focus(&self) -> impl Iterator<Item = FunctionRef> {
        self.focus.iter().map(|pattern| FunctionRef::pattern(pattern))
    }

    fn open_shaped(&self, path: &Path, options: load::Options, shaping: &Shaping) -> Result<Profile> {
        shaping.apply(self, self.open(path, options)?).with_context(|| path.display().to_string())
    }

    fn open(&self, path: &Path, options: load::Options) -> Result<Profile> {
        let part = if path.is_dir() && self.time.is_some() { ", in the files of that --time" } else { "" };
        self.keep_threads_and_time(self.open_whole(path, options)?)
            .with_context(|| format!("{}{part}", path.display()))
    }

    fn open_whole(&self, path: &Path, options: load::Options) -> Result<Profile> {
        if path != Path::new("-") && path.is_dir() {
            let (source, axis) = folders::open(path, self.time.as_ref())?;
            return self.read_whole(&source, load::Options { axis, ..options });
        }
        self.read_whole(&files::open_profile(path)?, options)
    }

    fn read_whole(&self, source: &Source, options: load::Options) -> Result<Profile> {
        check_binaries(&self.binaries)?;
        if let Some(root) = self.source_root.iter().find(|root| !root.is_dir()) {
            bail!("--source-root {}: this is no folder; name the one that holds the sources", root.display());
        }
        let path = Path::new(source.name());
        let style = ProgressStyle::with_template("{msg} {percent}%")?;
        let bar = ProgressBar::new(1000).with_style(style).with_finish(ProgressFinish::AndClear);
        let profile = load::open(source, &self.finder(), &options, &mut |progress| {
            bar.set_message(progress.step);
            bar.set_position((progress.done * 1000.0) as u64);
        });
        drop(bar);
        let mut profile = profile.with_context(|| path.display().to_string())?;
        for warning in &profile.warnings {
            warn(&format!("{}: {warning}", path.display()));
        }
        if profile.is_final && !self.binaries.is_empty() {
            warn(&format!(
                "{}: a shared file is final, so --binaries adds no stacks, names or lines, only machine code",
                path.display()
            ));
        }
        if let rules @ [_, ..] = &self.ownership.0[..] {
            // One set of rules should serve every recording of a program, whatever each of them sampled.
            for rule in analysis::idle_rules(&profile, rules) {
                let (flag, name) = (if rule.own { "--own" } else { "--not-own" }, &rule.name);
                warn(&format!(
                    "{}: {flag} `{name}` matches no sampled code; `recorder info` lists the modules",
                    path.display()
                ));
            }
            analysis::settle_ownership(&mut profile, rules);
        }
        Ok(profile)
    }

    fn keep_threads_and_time(&self, profile: Profile) -> Result<Profile> {
        let chosen = threads::choose(self, &profile)?;
        let threads = chosen.as_ref().map_or(Vec::new(), |chosen| {
            let keys = ThreadKeys::new(&profile);
            chosen.iter().map(|&thread| keys.of(thread)).collect()
        });
        let profile = analysis::narrow_noting_gaps(profile, &Query { threads, ..Query::default() });
        if chosen.is_some() && profile.all_samples().next().is_none() {
            let why = Analysis::new(profile, None).gaps().join(" ");
            bail!("{}", format!("the chosen threads have no samples. {why}").trim_end());
        }
        let Some((first, last)) =
            profile.samples.first().zip(profile.samples.last()).map(|(a, b)| (a.time, b.time))
        else {
            return Ok(profile);
        };
        let Some(time) = &self.time else { return Ok(profile) };
        if let Some(info) =
            profile.runs.iter().find(|info| info.run.has_only_names() && !info.run.has_times())
        {
            bail!(
                "the samples{} have no times, so --time cannot choose among them; use it on a recording",
                info.in_label()
            );
        }
        let (time, run) = time.resolve(&profile)?;
        let threads = run.map_or(Vec::new(), |run| threads::keys_of_run(&profile, run));
        let range = Some((time.start as f64, time.end as f64));
        let profile = analysis::narrow_noting_gaps(profile, &Query { range, threads, ..Query::default() });
        if profile.samples.is_empty() && profile.spans.is_empty() {
            bail!(
                "no samples lie in that --time; they run from {} to {}",
                analysis::duration(first),
                analysis::duration(last)
            );
        }
        Ok(profile)
    }
}

/// The values of several flags, each with what its flag means. Derived arguments would lose their order.
fn in_typed_order<Meaning: Copy>(
    matches: &ArgMatches,
    flags: impl IntoIterator<Item = (&'static str, Meaning)>,
) -> impl Iterator<Item = (Meaning, &String)> {
    let mut typed = Vec::new();
    for (flag, meaning) in flags {
        let values = matches.get_many::<String>(flag).into_iter().flatten().map(|value| (meaning, value));
        typed.extend(matches.indices_of(flag).into_iter().flatten().zip(values));
    }
    typed.sort_by_key(|&(position, _)| position);
    typed.into_iter().map(|(_, typed)| typed)
}

/// A mistyped path would otherwise only show as missing names or lines.
pub fn check_binaries(paths: &[PathBuf]) -> Result<()> {
    let mut named_files = paths.iter().filter(|path| !path.is_dir());
    named_files
        .try_for_each(|path| files::open(path).map(drop).map_err(|error| anyhow!("--binaries {error}")))
}

fn find_measure(name: &str, profile: &Profile, measures: &[Measure]) -> Result<Measure> {
    let by_key = measures.iter().find(|measure| measure.key == name);
    let found = by_key.or_else(|| measures.iter().find(|measure| measure.events(profile) == name));
    // People know a pprof profile's waits by the name that they have there.
    let is_alias = |measure: &&Measure| name == Run::PPROF_WAITS && measure.key == Measure::WAITING;
    found.or_else(|| measures.iter().find(is_alias)).cloned().ok_or_else(|| {
        let keys = measures.iter().map(|measure| measure.key.as_str()).collect::<Vec<_>>().join(", ");
        let is_part = |kind| profile.runs.iter().any(|info| info.finding(kind).is_some());
        match name {
            _ if is_part(FindingKind::OnlyWaits) || is_part(FindingKind::OnlyOneCause) => {
                anyhow!("it was shared with only {keys}; share the recording again without --measure")
            }
            Measure::WALL if measures.iter().any(Measure::has_waits) => {
                anyhow!("it has no CPU time to add to its waits, only {keys}")
            }
            Measure::BLOCKED | Measure::PREEMPTED if measures.iter().any(Measure::has_waits) => {
                anyhow!("none of its waits is known to be for a CPU, so it has only {keys}")
            }
            Measure::WAITING | Measure::BLOCKED | Measure::PREEMPTED | Measure::WALL
                if profile.runs.iter().any(|info| info.run.off_cpu) =>
            {
                anyhow!("it has no waiting time, only {keys}; no thread was seen to wait")
            }
            Measure::WAITING | Measure::BLOCKED | Measure::PREEMPTED | Measure::WALL
                if profile.runs.iter().all(|info| info.run.sampler != Run::PPROF) =>
            {
                anyhow!("it has no waiting time, only {keys}; record with --off-cpu")
            }
            _ => anyhow!("it has no samples of `{name}`, only of {keys}"),
        }
    })
}

/// Says that a pattern matches nothing, and suggests the heaviest functions that begin as it does.
pub fn no_such_function(analysis: &Analysis, query: &Query, pattern: &str) -> anyhow::Error {
    let whole = Query { measure: query.measure.clone(), ..Query::default() };
    if !analysis.resolve(&whole, &FunctionRef::pattern(pattern)).is_empty() {
        return anyhow!("`{pattern}` was sampled, but the other filters and transforms leave none of it");
    }
    let own_name = pattern.rsplit("::").next().unwrap_or_default();
    let beginnings = own_name.char_indices().map(|(at, c)| &own_name[..at + c.len_utf8()]).skip(2).take(32);
    let mut attempts: Vec<(&str, Column)> = beginnings.map(|text| (text, Column::Total)).collect();
    attempts.insert(0, ("", Column::Own));
    let suggestion = attempts.into_iter().rev().find_map(|(text, sort)| {
        let search = analysis::Search { text: text.into(), regex: false };
        let listing = Listing { query: query.clone(), search, sort, descending: true };
        let rows = analysis.functions(&FunctionsRequest { listing, first: 0, count: 3 }).rows;
        let names = rows.into_iter().map(|row| row.function.short).collect::<Vec<_>>().join(", ");
        let kind = if text.is_empty() { "the hottest are" } else { "the closest are" };
        (!names.is_empty()).then(|| format!("; {kind} {names}"))
    });
    let is_invalid = analysis::Search { text: pattern.into(), regex: true }.is_invalid();
    let remark = if is_invalid { ", which is no valid regular expression either" } else { "" };
    anyhow!("no sampled function matches `{pattern}`{remark}{}", suggestion.unwrap_or_default())
}
