use unspool_core::events::{Clock, Totals};
use unspool_core::spool::SliceMark;

use super::*;
use crate::capture::batch::Cut;

impl Script {
    fn cut(&mut self, time: u64) {
        self.record(time, 0, RecordKind::Cut(Cut::default().into()));
        self.merge(time, time);
    }

    /// The file of each slice that has been cut.
    fn files(&mut self) -> Vec<Vec<u8>> {
        let mut start = 0;
        let file = |slice: Instalment| {
            let (end, clock) =
                (slice.counts.elapsed, Clock { unix_microseconds: 1 << 50, utc_offset_seconds: 0 });
            let totals = Block::totals(&Totals { duration_ns: end - start, ..Totals::default() });
            let mark = Block::slice(SliceMark { series: 1, start: std::mem::replace(&mut start, end) });
            let blocks = [mark, Block::clock(clock)].into_iter().chain(Block::embedded(&slice.names));
            let blocks = blocks.chain(slice.blocks).chain([totals]);
            file_header()
                .into_iter()
                .chain(blocks.flat_map(|block| block.encode(&mut share::compress_fast)))
                .collect()
        };
        self.merger.ends_of_slices.drain(..).map(file).collect()
    }
}

fn opened(files: &[Vec<u8>]) -> Profile {
    let file = InMemory::source("script", files.concat());
    load::open(&file, &NoFiles, &load::Options::default(), &mut |_| {}).unwrap()
}

/// The program is alive for /proc too.
fn living(functions: &[&str]) -> Script {
    let script = Script::with_program(functions);
    let thread = LiveThread { name: "app".into(), parent: 1, is_runnable: true };
    script.machine.threads.borrow_mut().insert(PID, (PID, thread));
    script
}

#[test]
fn each_slice_has_its_own_part_of_a_wait_and_of_a_preemption() {
    let mut script = living(&["read"]);
    script.task(10, PID, TaskChange::Switch(Schedule::Blocked));
    script.machine.blocked_at.replace([function(0)].into());
    script.merge(12, 13);
    script.cut(100);
    script.task(130, PID, TaskChange::Switch(Schedule::Running));
    script.task(180, PID, TaskChange::Switch(Schedule::Preempted));
    script.cut(200);
    script.task(205, PID, TaskChange::Switch(Schedule::Running));
    script.cut(300);
    let files = script.files();
    let waits = |files| stretches(&opened(files), State::is_waiting);
    assert_eq!(waits(&files[..1]), ["read 90"]);
    assert_eq!(waits(&files[1..2]), ["read 30", "[unsampled preemption] 20"]);
    assert_eq!(waits(&files[2..]), ["[unsampled preemption] 5"]);
    assert_eq!(waits(&files), ["read 90", "read 30", "[unsampled preemption] 25"]);
    let later = opened(&files[1..]);
    assert_eq!(later.samples.iter().map(|sample| sample.weight).sum::<u64>(), 200 * MILLISECOND);
    assert_eq!(
        (later.runs[0].clock.unwrap().unix_microseconds, { later.samples[0].time }),
        ((1 << 50) + 100_000, 0)
    );
}

#[test]
fn a_missing_slice_is_a_break_and_no_wait() {
    let mut script = living(&["read"]);
    script.task(10, PID, TaskChange::Switch(Schedule::Blocked));
    script.machine.blocked_at.replace([function(0)].into());
    script.merge(12, 13);
    [100, 200, 300].into_iter().for_each(|time| script.cut(time));
    let mut files = script.files();
    files.remove(1);
    let profile = opened(&files);
    assert_eq!(waiting(&profile), ["read 90", "read 100"]);
    assert_eq!((profile.runs.len(), profile.runs[0].totals.duration_ns), (1, 300 * MILLISECOND));
    assert_eq!(profile.warnings, ["The files have no record for 100 ms from 0.100 s on."]);
}

#[test]
fn nothing_stays_of_processes_that_have_ended_even_unreported() {
    let mut script = living(&["work"]);
    for child in OTHER..OTHER + 50 {
        script.fork(1, PID, child);
        script.sample(1, child, 0);
        if child % 2 == 0 {
            script.task(1, child, TaskChange::Exit);
        }
    }
    [100, 200, 300].into_iter().for_each(|time| script.cut(time));
    let modules = (0..script.merger.stream.module_count()).map(ModuleId);
    assert_eq!(modules.filter(|&id| script.merger.stream.has_module(id)).count(), 1);
    assert_eq!(script.merger.processes.pids(), [PID]);
    assert_eq!(running(&opened(&script.files())), ["app work"; 50]);
}

#[test]
fn code_that_is_compiled_again_for_ever_keeps_its_names_in_few_modules() {
    let mut script = living(&[]);
    let names = Vec::from_iter((0..200).map(|round| format!("version_{round}")));
    for (name, time) in names.iter().zip((20..).step_by(20)) {
        script.name(PID, 0, name);
        script.sample(time, PID, 0);
        script.cut(time + 1);
    }
    assert!(script.merger.processes.jits.modules().count() < 70);
    assert_eq!(
        running(&opened(&script.files())),
        Vec::from_iter(names.iter().map(|name| format!("app {name}")))
    );
}

#[test]
fn a_wait_for_a_cpu_that_comes_to_light_after_a_cut_goes_on_through_it() {
    let mut script = living(&["read"]);
    script.machine.queued.set(Some(0));
    script.task(10, PID, TaskChange::Switch(Schedule::Blocked));
    script.machine.blocked_at.replace([function(0)].into());
    script.merge(12, 13);
    script.cut(100);
    script.task(130, PID, TaskChange::Switch(Schedule::Running));
    script.machine.queued.set(Some(50 * MILLISECOND));
    script.merge(135, 140);
    script.cut(200);
    let files = script.files();
    let preempted = |files| stretches(&opened(files), State::is_preempted);
    assert_eq!(preempted(&files[..]), ["read 20", "read 30"]);
    assert_eq!(preempted(&files[1..]), ["read 30"]);
}
