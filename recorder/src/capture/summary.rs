//! What the recorder says on the terminal: a status line while it records, and a summary at the end.

use std::io::{IsTerminal, Write, stderr};
use std::path::PathBuf;

use unspool_core::analysis::{Audience, Coverage, NamelessCode, counted, duration, ended_by, ending_signal};
use unspool_core::events::{FindingKind, Signal, Unit};
use unspool_core::profile::RunInfo;

use super::procfs::Stat;
use crate::terminal::printable;

#[derive(Clone, Copy, Default)]
pub struct Counts {
    pub elapsed: u64,
    pub samples: u64,
    pub lost: u64,
    pub spans: u64,
    /// The weight of the running samples.
    pub running: u64,
    /// The time that threads spent in these states.
    pub blocked: u64,
    pub preempted: u64,
}

impl Counts {
    pub fn since(&self, earlier: &Counts) -> Counts {
        self.combined(earlier, u64::saturating_sub)
    }

    pub fn plus(&self, more: &Counts) -> Counts {
        self.combined(more, u64::saturating_add)
    }

    fn combined(&self, other: &Counts, combine: fn(u64, u64) -> u64) -> Counts {
        Counts {
            elapsed: combine(self.elapsed, other.elapsed),
            samples: combine(self.samples, other.samples),
            lost: combine(self.lost, other.lost),
            spans: combine(self.spans, other.spans),
            running: combine(self.running, other.running),
            blocked: combine(self.blocked, other.blocked),
            preempted: combine(self.preempted, other.preempted),
        }
    }
}

/// Where the samples went.
#[derive(Default)]
pub struct Written {
    pub path: PathBuf,
    pub bytes: u64,
    /// A sentence on what was recorded and is not there.
    pub remark: Option<String>,
    pub has_crashes: bool,
    /// What was recorded while the folder could not be written to.
    pub dropped: Counts,
}

/// What signals did to the recorded processes.
pub struct Crashes {
    pub caught: Vec<Ended>,
    pub program: Option<u32>,
    /// Whether `--catch-crash` was given.
    pub was_watching: bool,
}

/// A process that was caught as a signal ended it.
pub struct Ended {
    pub pid: u32,
    pub name: String,
    pub signal: Signal,
    /// Whether the recording has its stacks.
    pub is_kept: bool,
    /// Whether the kernel refused to show its memory.
    pub is_hidden: bool,
}

const LISTED_CRASHES: usize = 3;
const UNCAUGHT: &str = " Its stacks could not be caught.";

/// Stands at the right margin and leaves the cursor where it was, since the program shares the terminal.
pub struct StatusLine {
    is_wanted: bool,
    is_shown: bool,
}

impl StatusLine {
    pub fn new(quiet: bool) -> StatusLine {
        StatusLine {
            is_wanted: !quiet
                && stderr().is_terminal()
                && std::env::var_os("TERM").is_some_and(|term| term != "dumb"),
            is_shown: false,
        }
    }

    pub fn show(&mut self, counts: &Counts, bytes: u64) {
        if self.is_wanted
            && counts.samples > 0
            && Stat::of_process(std::process::id()).is_some_and(|us| us.is_in_foreground())
        {
            let lost = if counts.lost > 0 { format!(", {} lost", counts.lost) } else { String::new() };
            let text = format!(
                "   recording: {:.0} s, {} samples{lost}, {}",
                counts.elapsed as f64 / 1e9,
                counts.samples,
                size(bytes)
            );
            let line = format!("\x1b7\x1b[999C\x1b[{}D\x1b[2m{text}\x1b8", text.len());
            self.is_shown |= stderr().write_all(line.as_bytes()).is_ok();
        }
    }
}

impl Drop for StatusLine {
    fn drop(&mut self) {
        if self.is_shown {
            let _ = stderr().write_all(b"\x1b[K");
        }
    }
}

/// Several lines, of which the first is to follow the recorder's name.
pub fn summary(
    info: &RunInfo,
    counts: &Counts,
    nameless: NamelessCode,
    crashes: &Crashes,
    Written { path, bytes, remark, has_crashes, dropped }: Written,
) -> String {
    let RunInfo { run, totals, .. } = info;
    let coverage = Coverage { info, sampled_ns: counts.running, lost_samples: counts.lost };
    let (metric, path) = (&run.metrics[0], printable(&path.to_string_lossy()));
    let (kept, lost) = (counts.since(&dropped), counts.lost + dropped.samples);
    let lost = if lost > 0 { lost.to_string() } else { "none".into() };
    let mut text = format!(
        "wrote {path} ({}): {} sample{} over {}, {lost} lost",
        size(bytes),
        kept.samples,
        if kept.samples == 1 { "" } else { "s" },
        duration(totals.duration_ns)
    );
    let mut line = |line: String| text.extend(["\n  ", &line]);
    remark.into_iter().for_each(&mut line);
    match (metric.unit, totals.cpu) {
        (Unit::Count, _) => line(format!("Sampled {} {}.", kept.running, metric.event)),
        (Unit::Nanoseconds, Some(cpu)) if cpu.total_ns() == 0 => {}
        (Unit::Nanoseconds, None) => line(format!("Sampled {} of CPU time.", duration(kept.running))),
        (Unit::Nanoseconds, Some(cpu)) => {
            line(format!(
                "Sampled {} of the {} of CPU time used.",
                duration(kept.running),
                duration(cpu.total_ns())
            ));
            for gap in coverage.shortfalls() {
                line(format!("Missing {}: {}.", duration(gap.nanoseconds), gap.cause));
            }
        }
    }
    if dropped.samples > 0 {
        let (samples, time) = (counted(dropped.samples, "sample"), duration(dropped.elapsed));
        line(format!("Dropped {samples}, in the {time} for which the folder could not be written to."));
    }
    if run.off_cpu {
        let (blocked, preempted) = (duration(counts.blocked), duration(counts.preempted));
        line(format!("Threads were blocked for {blocked}, and waited {preempted} for a CPU."));
    }
    if kept.spans > 0 {
        line(format!("Timed {}: recorder report --spans {}", counted(kept.spans, "span"), quoted(&path)));
    }
    nameless.warning(counts.samples, info, Some(Audience::Terminal)).into_iter().for_each(&mut line);
    coverage.notes().iter().for_each(|note| line(printable(note)));
    crashes.sentences(info).iter().for_each(|sentence| line(printable(sentence)));
    match counts.samples {
        _ if has_crashes => {
            line(format!("Next: recorder stacks {0}   (or: recorder view {0})", quoted(&path)));
        }
        0 => line(format!("There is nothing to look at. {}", coverage.why_no_samples()).trim_end().into()),
        _ => line(format!("Next: recorder view {0}   (or: recorder report {0})", quoted(&path))),
    }
    text
}

impl Ended {
    fn lack(&self) -> &'static str {
        match self {
            Ended { is_kept: true, .. } => "",
            Ended { is_hidden: true, .. } => {
                " The kernel refused to show its stacks, as for a program that is undumpable. Record it with sudo."
            }
            _ => UNCAUGHT,
        }
    }
}

impl Crashes {
    fn sentences(&self, info: &RunInfo) -> Vec<String> {
        let mut sentences = Vec::new();
        if let Some(signal) = ending_signal(info) {
            let remedy = match self.caught.iter().find(|caught| Some(caught.pid) == self.program) {
                Some(caught) => caught.lack(),
                _ if signal == Signal::KILL && self.was_watching => " That signal cannot be caught.",
                _ if !signal.dumps_core() => "",
                _ if self.was_watching && info.finding(FindingKind::Stopped).is_some() => {
                    " That was after the recording had ended, so its stacks were not caught."
                }
                _ if self.was_watching => UNCAUGHT,
                _ => " To see where, record with --catch-crash.",
            };
            sentences.push(format!("The program {}.{remedy}", ended_by(signal)));
        }
        let others = Vec::from_iter(self.caught.iter().filter(|caught| Some(caught.pid) != self.program));
        for caught @ Ended { pid, name, signal, .. } in others.iter().take(LISTED_CRASHES) {
            sentences.push(format!("{name} (process {pid}) {}.{}", ended_by(*signal), caught.lack()));
        }
        if let Some(more @ [_, ..]) = others.get(LISTED_CRASHES..) {
            let kept = more.iter().filter(|caught| caught.is_kept).count();
            sentences
                .push(format!("So did {} more, and the stacks of {kept} of those were kept.", more.len()));
        }
        sentences
    }
}

pub fn size(bytes: u64) -> String {
    match bytes {
        ..999_000 => format!("{} KB", bytes.div_ceil(1000)),
        _ => format!("{:.1} MB", bytes as f64 / 1e6),
    }
}

/// As it would be typed in a shell.
fn quoted(text: &str) -> String {
    match text.chars().all(|c| c.is_alphanumeric() || "/._-+".contains(c)) {
        true => text.into(),
        false => format!("'{}'", text.replace('\'', r"'\''")),
    }
}
