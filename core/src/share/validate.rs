//! Checks what views and exports take for granted about a profile.

use crate::profile::{FileId, MAX_DEPTH, Profile, Span, StackId, StackNode};

/// Times and totals stay below this, so that adding two of them cannot overflow.
const MAX_AMOUNT: u64 = 1 << 62;

/// The error is the name of the first table that is wrong.
pub fn validate(profile: &Profile) -> Result<(), &'static str> {
    fn is_in<T>(table: &[T], id: u32) -> bool {
        (id as usize) < table.len()
    }
    let check = |table, is_valid: bool| is_valid.then_some(()).ok_or(table);
    let is_file = |file: Option<FileId>| file.is_none_or(|file| is_in(&profile.files, file.0));
    let Profile { runs, metrics, modules, processes, threads, functions, locations, stacks, .. } = profile;

    let durations = runs.iter().map(|info| info.totals.duration_ns);
    check("runs", !runs.is_empty() && is_modest(durations))?;
    check("events", !metrics.is_empty() && metrics.len() <= u16::MAX.into())?;
    check("processes", processes.iter().all(|process| is_in(runs, process.run.0)))?;
    check("processes", is_modest(processes.iter().filter_map(|process| process.cpu_ns)))?;
    check(
        "threads",
        threads.iter().all(|t| is_in(processes, t.process.0) && t.start.max(t.end) < MAX_AMOUNT),
    )?;
    check("functions", functions.iter().all(|it| is_in(modules, it.module.0) && is_file(it.file)))?;
    for location in locations {
        let frames_exist = location.frames.iter().all(|f| is_in(functions, f.function.0) && is_file(f.file));
        check("locations", is_in(modules, location.module.0) && !location.frames.is_empty() && frames_exist)?;
    }

    let mut depths: Vec<u32> = Vec::with_capacity(stacks.len());
    for &StackNode { parent, location, .. } in stacks {
        let frames = locations.get(location.0 as usize).ok_or("stacks")?.frames.len() as u32;
        let outer = if parent == StackId::EMPTY { Some(&0) } else { depths.get(parent.0 as usize) };
        let depth = outer.ok_or("stacks")?.saturating_add(frames);
        check("stacks", depth as usize <= MAX_DEPTH)?;
        depths.push(depth);
    }

    let Profile { samples, switches, losses, attachments, .. } = profile;
    check(
        "snapshots",
        profile.snapshots.iter().all(|it| it.samples.first().is_some_and(|first| first.time < MAX_AMOUNT)),
    )?;
    for sample in profile.all_samples() {
        let has_stack = sample.stack == StackId::EMPTY || is_in(stacks, sample.stack.0);
        check(
            "samples",
            has_stack && is_in(threads, sample.thread.0) && is_in(metrics, sample.metric.into()),
        )?;
    }
    check(
        "samples",
        is_timeline(samples.iter().map(|s| s.time)) && is_modest(samples.iter().map(|s| s.weight)),
    )?;
    let threads_exist = switches.iter().all(|switch| is_in(threads, switch.thread.0));
    check("context switches", threads_exist && is_timeline(switches.iter().map(|switch| switch.time)))?;
    check(
        "losses",
        is_timeline(losses.iter().map(|l| l.time)) && is_modest(losses.iter().map(|l| l.samples)),
    )?;
    check("losses", losses.iter().filter_map(|loss| loss.run).all(|run| is_in(runs, run.0)))?;
    let Profile { wakings, span_names, spans, counters, .. } = profile;
    let threads_exist = wakings.iter().all(|waking| is_in(threads, waking.woken.0));
    check("wakings", threads_exist && is_timeline(wakings.iter().map(|waking| waking.time)))?;
    let is_span =
        |it: &Span| is_in(threads, it.thread.0) && is_in(span_names, it.name.0) && it.end < MAX_AMOUNT;
    check("spans", spans.iter().all(is_span) && spans.is_sorted_by_key(Span::order))?;
    let processes_exist = counters.iter().all(|it| is_in(processes, it.process.0));
    check("counters", processes_exist && is_timeline(counters.iter().map(|it| it.time)))?;
    check("source texts", attachments.sources.iter().all(|source| is_file(Some(source.file))))?;
    attachments.code.iter().try_for_each(|code| {
        let fits = code.start.0.checked_add(code.bytes.len() as u64).is_some();
        let has_lines =
            code.lines.iter().all(|l| is_file(l.file)) && code.lines.is_sorted_by_key(|l| l.address);
        let has_calls = code.lines.iter().filter_map(|line| line.call).all(|call| is_in(&code.calls, call))
            && code.calls.iter().zip(0..).all(|(call, id)| is_file(call.file) && call.caller < Some(id));
        check("instructions", is_in(modules, code.module.0) && fits && has_lines && has_calls)
    })
}

fn is_modest(amounts: impl Iterator<Item = u64>) -> bool {
    amounts.fold(0, u64::saturating_add) < MAX_AMOUNT
}

fn is_timeline(times: impl Iterator<Item = u64>) -> bool {
    times.chain([MAX_AMOUNT]).is_sorted()
}
