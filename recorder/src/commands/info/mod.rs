//! `recorder info`: what was recorded, its modules, and how its stacks ended.

mod json;
mod strings;

use std::io;
use std::path::PathBuf;
use std::process::ExitCode;

use unspool_core::analysis::{
    self, Analysis, Measure, ModuleSummary, Overview, WarningKind, duration, grouped,
};
use unspool_core::events::{FindingKind, Run, StackMode, Unit};
use unspool_core::profile::RunInfo;

use super::input::Input;
use super::output::stacks;
use crate::terminal::phrases::{clock_time, command_line, counted, percent};
use crate::terminal::text::Align::{Left, Right};
use crate::terminal::text::{Cell, Text};

#[derive(clap::Args)]
#[group(skip)]
pub struct Args {
    /// A recording, a shared file, or another tool's profile; - is the standard input
    file: PathBuf,
    /// List every process and module, not only the busiest
    #[arg(long)]
    all: bool,
    /// List every string that the file holds instead, to check it before sending it
    #[arg(long, conflicts_with_all = ["all", "process", "thread", "run", "time", "span", "longer_than", "focus", "measure", "no_inline"])]
    strings: bool,
    /// Write JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    input: Input,
}

const PROCESSES: usize = 10;
const MODULES: usize = 25;

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    if args.strings {
        return strings::print(&args.file, args.json).map(|()| ExitCode::SUCCESS);
    }
    let analysis = Analysis::new(args.input.load_for_modules(&args.file)?, None);
    let (overview, health) = (analysis.overview(), analysis.overall_health());
    if args.json {
        Text::print_json(&json::describe(&overview, &health))?;
        return Ok(ExitCode::SUCCESS);
    }
    Text::print(|text| {
        text.title(&args.file.display().to_string())?;
        facts(text, totals(&analysis, &overview))?;
        for run in &analysis.profile().runs {
            text.heading(if run.label.is_empty() { "Run" } else { &run.label }, "")?;
            facts(text, run_facts(run))?;
        }
        processes(text, &overview, if args.all { usize::MAX } else { PROCESSES })?;
        modules(text, &overview, args.all)?;
        stacks::print(text, &health, stacks::Detail::Full)?;
        let crashes = overview.warnings.iter().filter(|warning| warning.kind == WarningKind::Crashed);
        text.notes(
            "Notes",
            crashes.map(|warning| &warning.text).chain(&health.advice).chain(&analysis.gaps()),
        )
    })?;
    Ok(ExitCode::SUCCESS)
}

fn facts(text: &mut Text, facts: Vec<(String, String)>) -> io::Result<()> {
    let known = facts.into_iter().filter(|(_, value)| !value.is_empty());
    text.table([("", Left), ("", Left)], known.map(|(name, value)| [Cell::dim(name), value.into()]))
}

fn totals(analysis: &Analysis, overview: &Overview) -> Vec<(String, String)> {
    // Imported names do not say what was lost, and nor does a part that is missing.
    let may_lack_samples =
        |info: &RunInfo| info.run.has_only_names() || info.finding(FindingKind::Incomplete).is_some();
    let lost = match overview.lost {
        0 if analysis.profile().runs.iter().any(may_lack_samples) => String::new(),
        0 => ", none lost".into(),
        lost => format!(", {} lost", grouped(lost)),
    };
    // A line of folded stacks is many samples, and their measure has the sum.
    let samples = || ("Samples".into(), grouped(overview.samples as u64) + &lost);
    let mut facts = Vec::from_iter(analysis.profile().has_times().then(samples));
    facts.extend((overview.duration > 0).then(|| ("Duration".into(), duration(overview.duration))));
    for (measure, &total) in overview.measures.iter().zip(&overview.totals) {
        let mut value = analysis::quantity(total, measure.unit);
        if let Some(used) = analysis.cpu_used().filter(|_| measure.key == Measure::CPU) {
            let runs = analysis.profile().runs.iter().filter(|info| info.is_timed());
            let unsplit = runs.filter_map(|info| info.finding(FindingKind::UnsplitTime));
            let unsplit = unsplit.map(|finding| finding.nanoseconds).fold(0, u64::saturating_add);
            let parts = [
                format!("user {}", duration(used.user_ns.saturating_sub(unsplit))),
                format!("system {}", duration(used.system_ns)),
                if unsplit > 0 { format!("{} not told apart", duration(unsplit)) } else { String::new() },
            ];
            value = format!(
                "{} sampled of {} used ({})",
                duration(overview.sampled_ns),
                duration(used.total_ns()),
                listed(parts.each_ref().map(String::as_str))
            );
        }
        facts.push((measure.label.clone(), value));
    }
    facts
}

fn run_facts(info: &RunInfo) -> Vec<(String, String)> {
    let RunInfo { run, totals, .. } = info;
    let signal = analysis::ending_signal(info).map_or(String::new(), |signal| format!(", ended by {signal}"));
    let second = jiff::Timestamp::from_second(run.started_unix_seconds.cast_signed()).ok();
    let second =
        second.filter(|_| run.started_unix_seconds > 0).map(|time| time.strftime("%F %T %:z").to_string());
    let kernel =
        if run.kernel_release.is_empty() { String::new() } else { format!("Linux {}", run.kernel_release) };
    let is_machine_known = !run.host.is_empty() || !kernel.is_empty() || run.is_snapshot();
    let facts = [
        ("Command", command_line(&run.command)),
        ("Exit status", totals.exit_status.map(|status| format!("{status}{signal}")).unwrap_or_default()),
        ("Started", info.clock.map(|clock| clock_time(clock, 0)).or(second).unwrap_or_default()),
        ("Machine", listed([&run.host, &kernel, if is_machine_known { run.arch.name() } else { "" }])),
        ("Sampler", sampler(run)),
        ("Stacks", if run.has_only_names() || run.is_snapshot() { String::new() } else { stack_mode(run) }),
    ];
    facts.map(|(name, value)| (name.into(), value)).into()
}

fn sampler(run: &Run) -> String {
    if run.is_snapshot() {
        return run.sampler.clone();
    }
    let events = analysis::listed(&Vec::from_iter(run.metrics.iter().map(|metric| metric.event.as_str())));
    let rate = if run.frequency > 0 { format!(" at {} Hz", run.frequency) } else { String::new() };
    let is_clock = run.metrics.iter().any(|metric| metric.unit == Unit::Nanoseconds);
    let kernel = match run.kernel_samples {
        true => "with the kernel",
        false if is_clock && run.sampler != "ptrace" && !run.has_only_names() => "user space only",
        false => "",
    };
    listed([&run.sampler, &(events + &rate), kernel, if run.off_cpu { "with waiting" } else { "" }])
}

fn stack_mode(run: &Run) -> String {
    let copies = format!("copies of up to {} bytes", grouped(run.stack_size.into()));
    let mode = match run.stacks {
        StackMode::Pointers => format!("the pointers in {copies}"),
        StackMode::Full => format!("full {copies}"),
        StackMode::Frames => "frames, already unwound".into(),
    };
    listed([&mode, if run.embedded { "with unwind information and names" } else { "" }])
}

fn listed<const N: usize>(parts: [&str; N]) -> String {
    parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(", ")
}

fn busiest_of(count: usize, shown: usize) -> String {
    if count > shown {
        format!("the busiest of {}; --all lists them", grouped(count as u64))
    } else {
        String::new()
    }
}

fn processes(text: &mut Text, overview: &Overview, limit: usize) -> io::Result<()> {
    let count = overview.processes.len();
    if count == 0 {
        return Ok(());
    }
    text.heading("Processes", &busiest_of(count, limit))?;
    let has_usage = overview.processes.iter().any(|process| process.cpu_ns.is_some());
    let rows = overview.processes.iter().take(limit).map(|process| {
        [
            grouped(process.threads.iter().map(|thread| thread.samples).sum()).into(),
            analysis::quantity(process.weight(), overview.measures[0].unit).into(),
            process.cpu_ns.map(duration).unwrap_or_default().into(),
            process.pid.to_string().into(),
            listed([&process.label, &process.run]).into(),
            Cell::dim(if process.threads.len() > 1 {
                counted(process.threads.len() as u64, "thread")
            } else {
                String::new()
            }),
        ]
    });
    let used = if has_usage { "CPU used" } else { "" };
    text.table(
        [
            ("Samples", Right),
            ("Sampled", Right),
            (used, Right),
            ("PID", Right),
            ("Command", Left),
            ("", Left),
        ],
        rows,
    )
}

fn modules(text: &mut Text, overview: &Overview, all: bool) -> io::Result<()> {
    let mut modules: Vec<&ModuleSummary> =
        overview.modules.iter().filter(|module| all || module.samples > 0).collect();
    modules.sort_by_key(|module| std::cmp::Reverse(module.samples));
    modules.truncate(if all { usize::MAX } else { MODULES });
    if modules.is_empty() {
        return Ok(());
    }
    text.heading("Modules", &busiest_of(overview.modules.len(), modules.len()))?;
    let rows = modules.iter().map(|module| {
        let known =
            [(module.has_unwind_info, "unwind"), (module.has_names, "names"), (module.has_lines, "lines")];
        let known = known.map(|(has, what)| if has { what.into() } else { " ".repeat(what.len()) }).join(" ");
        let file = match (module.binary.as_ref().or(module.debug_file.as_ref()), module.wrong_builds.first())
        {
            (None, Some(wrong)) => format!("not found; {wrong} is another build"),
            (None, None) if module.kind == "file" && module.samples > 0 => "not found".into(),
            (Some(found), _) if *found != module.path => format!("from {found}"),
            _ => String::new(),
        };
        let build_id: String = module.build_id.iter().flat_map(|id| id.chars().take(12)).collect();
        [
            percent(module.samples, overview.samples as u64).into(),
            known.into(),
            Cell::dim(build_id),
            (&module.path).into(),
            Cell::dim(file),
        ]
    });
    text.table([("Samples", Right), ("Has", Left), ("Build id", Left), ("Path", Left), ("", Left)], rows)
}
