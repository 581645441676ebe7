//! Opens the text of `perf script` as a profile: a line for each sample, and below it one for each frame.

mod lines;

use super::builder::{self, Builder, ImportError, KERNEL};
use super::text::{Line, each_line};
use crate::events::{Metric, Module, Run, Unit, base_name};
use crate::profile::{LocationId, MAX_DEPTH, Profile, Sample, StackId};
use crate::source::ReadAt;
use crate::symbols::printed_name;
use lines::{FrameLine, Header, source_line};

/// What perf prints in the place of the file of an inlined function.
const INLINED: &str = "inlined";
const KERNEL_START: u64 = 0xffff_0000_0000_0000;

/// Whether a file that starts with this text is the output of `perf script`.
pub fn is_perf_script(head: &str) -> bool {
    let mut lines = head.lines().filter(|line| !line.trim().is_empty() && !line.starts_with('#'));
    // What `--header` prints can fill the head.
    let Some(first) = lines.next() else { return head.starts_with("# ========") };
    let is_frame = |line| FrameLine::parse(line).is_some_and(|frame| frame.file.is_some());
    Header::parse(first).is_some_and(|header| {
        header.nanoseconds.is_some() || is_frame(header.rest) || lines.next().is_some_and(is_frame)
    })
}

pub fn read_perf_script(source: &dyn ReadAt) -> Result<Profile, ImportError> {
    let mut reader = Reader::default();
    let mut warnings = each_line(source, |line, number| reader.line(line, number))?;
    reader.end_sample()?;
    if reader.builder.samples().is_empty() {
        return Err(ImportError::NoSamples);
    }
    if !reader.has_callers {
        warnings.push("The samples have no callers; `perf record --call-graph dwarf` adds them.".into());
    }
    let sampler = if reader.has_times { Run::PERF_SCRIPT } else { Run::UNTIMED_PERF_SCRIPT };
    let run = Run { sampler: sampler.into(), kernel_samples: reader.has_kernel, ..Run::default() };
    reader.builder.finish(run, 0, warnings)
}

#[derive(Default)]
struct Reader {
    builder: Builder,
    /// The sample whose frames are being read, and the number of its line.
    open: Option<(Sample, u64)>,
    /// Innermost first.
    frames: Vec<Entry>,
    /// What its own line ends in, if that reads as a frame.
    only_frame: Option<Entry>,
    has_times: bool,
    has_callers: bool,
    has_kernel: bool,
}

struct Entry {
    address: u64,
    symbol: String,
    file: String,
    source: (String, u32),
}

impl Reader {
    fn line(&mut self, line: &str, number: u64) -> Result<Line, ImportError> {
        let header = || Header::parse(line).filter(|_| !line.starts_with('\t'));
        if line.trim().is_empty() || line.starts_with('#') {
            self.end_sample()?;
        } else if let Some(header) = header() {
            self.end_sample()?;
            // `--show-task-events` and its like print the records between the samples.
            if !header.event.unwrap_or(header.rest).starts_with("PERF_RECORD_") {
                self.begin_sample(header, number)?;
            }
        } else if let Some(frame) = FrameLine::parse(line).filter(|_| self.open.is_some()) {
            if self.frames.len() == MAX_DEPTH {
                return Err(ImportError::TooDeep(format!("the sample at line {number}")));
            }
            self.frames.push(frame.into());
        } else if let Some(entry) = self.frames.last_mut().or(self.only_frame.as_mut())
            && line.starts_with("  ")
        {
            // Where perf knows no line, it prints the address again.
            entry.source = source_line(line).map(|(file, line)| (file.into(), line)).unwrap_or_default();
        } else {
            return Ok(Line::Skipped);
        }
        Ok(Line::Understood)
    }

    fn begin_sample(&mut self, header: Header, number: u64) -> Result<(), ImportError> {
        let thread = self.builder.thread(header.pid.unwrap_or(header.tid), header.tid, header.name);
        let metric = self.builder.metric(metric(header.event, header.period.is_some()))?;
        let sample = builder::sample(thread, StackId::EMPTY, metric, header.period.unwrap_or(1));
        self.open = Some((Sample { time: header.nanoseconds.unwrap_or(0), ..sample }, number));
        // A tracepoint's fields stand there instead, and may hold anything.
        let frame = FrameLine::parse(header.rest).filter(|_| !header.event.is_some_and(is_tracepoint));
        self.only_frame = frame.filter(|frame| frame.file.is_some()).map(Entry::from);
        self.has_times |= header.nanoseconds.is_some();
        Ok(())
    }

    fn end_sample(&mut self) -> Result<(), ImportError> {
        let Some((sample, number)) = self.open.take() else { return Ok(()) };
        let mut entries = std::mem::take(&mut self.frames);
        entries.extend(self.only_frame.take().filter(|_| entries.is_empty()));
        self.has_callers |= entries.len() > 1;
        let places = entries.chunk_by(|inner, outer| inner.file == INLINED && inner.address == outer.address);
        let locations: Vec<_> = places.map(|entries| self.location(entries)).collect();
        let stack = self.builder.stack(locations.into_iter().rev());
        let stack = stack.ok_or_else(|| ImportError::TooDeep(format!("the sample at line {number}")))?;
        self.builder.add(Sample { stack, ..sample })
    }

    /// Takes the functions that are inlined at one address, and then the one that holds them.
    fn location(&mut self, entries: &[Entry]) -> LocationId {
        let holder = &entries[entries.len() - 1];
        let path = holder.module();
        self.has_kernel |= path == KERNEL;
        let (module, mut frames) = (self.builder.module(path), Vec::new());
        for Entry { symbol, source: (file, line), .. } in entries {
            // Java's perf-map-agent joins inlined methods with arrows, from the outermost.
            let is_java = symbol.starts_with('L') && path.ends_with(".map");
            for symbol in if is_java { symbol.rsplit("->").collect() } else { vec![&symbol[..]] } {
                let name = match symbol {
                    "" | Module::UNKNOWN if path.starts_with('[') => builder::named(path),
                    "" | Module::UNKNOWN => builder::named(format!("[{}]", base_name(path))),
                    _ if path.ends_with(".map") => builder::named(symbol),
                    _ => printed_name(without_version(symbol)),
                };
                frames.push(self.builder.frame(module, name, file, *line));
            }
        }
        self.builder.location(module, &frames)
    }
}

impl From<FrameLine<'_>> for Entry {
    fn from(FrameLine { address, symbol, file }: FrameLine) -> Entry {
        Entry {
            address,
            symbol: symbol.into(),
            file: file.unwrap_or(Module::UNKNOWN).into(),
            source: Default::default(),
        }
    }
}

impl Entry {
    fn module(&self) -> &str {
        let name = base_name(&self.file);
        let is_kernel = name.starts_with("[kernel.") || name.starts_with("vmlinux") || name.ends_with(".ko");
        match &self.file[..] {
            _ if is_kernel || self.address >= KERNEL_START => KERNEL,
            INLINED => Module::UNKNOWN,
            path => path,
        }
    }
}

/// Without periods only the samples can be counted, which for a tracepoint are its events.
fn metric(event: Option<&str>, has_period: bool) -> Metric {
    let count = |event| Metric { event, unit: Unit::Count };
    let Some(event) = event else { return count(if has_period { "events" } else { "samples" }.into()) };
    let event = without_core_kind(event);
    let name = event.split([':', '/']).next().unwrap_or(event);
    match name {
        "cpu-clock" | "task-clock" if has_period => Metric { event: name.into(), unit: Unit::Nanoseconds },
        _ if has_period || is_tracepoint(event) => count(event.into()),
        _ => count(format!("{event}-samples")),
    }
}

/// `sched:sched_switch`, as against `cycles:ppp` and `cpu/cycles:u/`.
fn is_tracepoint(event: &str) -> bool {
    let is_modifiers = |text: &str| text.chars().all(|c| "ukhIGHpPSDWeb".contains(c));
    !event.contains('/') && event.split_once(':').is_some_and(|(_, rest)| !is_modifiers(rest))
}

/// A hybrid processor has each event once for each kind of core: `cpu_core/cycles/P` and `cpu_atom/cycles/P`.
fn without_core_kind(event: &str) -> &str {
    match event.split('/').collect::<Vec<_>>()[..] {
        ["cpu_core" | "cpu_atom" | "cpu_lowpower", name, _] => name,
        _ => event,
    }
}

/// perf prints `memcpy@@GLIBC_2.14` for a function, and `memcpy@plt` for the stub that leads to it.
fn without_version(symbol: &str) -> &str {
    symbol.split_once('@').filter(|&(_, version)| version != "plt").map_or(symbol, |(name, _)| name)
}
