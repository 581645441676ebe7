//! Minidumps of Linux programs, as Breakpad, Crashpad and minidump-writer write them.

use minidump::format::{MINIDUMP_MEMORY_DESCRIPTOR, MINIDUMP_STREAM_TYPE as Stream};
use minidump::system_info::{Cpu, Os};
use minidump::{
    Minidump, MinidumpContext, MinidumpException, MinidumpLinuxProcStatus, MinidumpMemoryList,
    MinidumpMiscInfo, MinidumpModuleList, MinidumpRawContext, MinidumpSystemInfo, MinidumpThreadList,
    MinidumpThreadNames,
};

use super::contents::Contents;
use super::ranges::{Stored, StoredMemory};
use super::{Dump, DumpError, DumpedThread, MOST_THREADS, minidump_modules, text_of};
use crate::binary::FileFinder;
use crate::events::{Arch, Crash, Registers, Run, Signal};
use crate::source::{Source, read_range};

/// The library reads it whole.
const LARGEST: u64 = 1 << 30;

type File<'a> = Minidump<'a, &'a [u8]>;

pub fn is_minidump(head: &[u8]) -> bool {
    head.starts_with(b"MDMP\x93\xa7")
}

pub fn read_minidump(source: &Source, finder: &dyn FileFinder) -> Result<Dump, DumpError> {
    if source.size() > LARGEST {
        return Err(DumpError::LargeMinidump);
    }
    let bytes = read_range(&**source, 0, source.size())?;
    let damaged = |part| move |_| DumpError::Damaged("minidump", part);
    let file = Minidump::read(&bytes[..]).map_err(damaged("table of contents"))?;
    let system = file.get_stream::<MinidumpSystemInfo>().map_err(damaged("kind of system"))?;
    let arch = match (system.os, system.cpu) {
        (Os::Linux | Os::Android, Cpu::X86_64) => Arch::X86_64,
        (Os::Linux | Os::Android, Cpu::Arm64) => Arch::Aarch64,
        (Os::Linux | Os::Android, cpu) => return Err(DumpError::Foreign(format!("a minidump for {cpu}"))),
        (os, _) => return Err(DumpError::Foreign(format!("a minidump from {}", os.long_name()))),
    };
    let listed = file.get_stream::<MinidumpThreadList>().map_err(damaged("list of threads"))?.threads;
    let modules = file.get_stream::<MinidumpModuleList>().map_err(damaged("list of modules"))?;
    match listed.len() {
        0 => return Err(DumpError::Damaged("minidump", "list of threads")),
        count if count > MOST_THREADS => return Err(DumpError::TooManyThreads),
        _ => {}
    }

    let exception = file.get_stream::<MinidumpException>().ok();
    let crash = exception.as_ref().and_then(crash_of);
    let names = file.get_stream::<MinidumpThreadNames>().unwrap_or_default();
    let threads = listed.iter().map(|thread| {
        let tid = thread.raw.thread_id;
        // The thread's own context is that of the handler which asked for the dump.
        let exception = exception.as_ref().filter(|exception| exception.thread_id == tid);
        let context =
            exception.and_then(|it| it.context(&system, None)).or_else(|| thread.context(&system, None));
        DumpedThread {
            tid,
            own_tid: tid,
            name: names.get_name(tid).unwrap_or_default().into_owned(),
            has_crashed: exception.is_some() && crash.is_some(),
            registers: Some(context.map(|context| registers_of(&context)).unwrap_or_default()),
        }
    });
    let threads: Vec<DumpedThread> = threads.collect();
    let pid = process_id(&file).unwrap_or(threads[0].tid);

    let maps = file.get_raw_stream(Stream::LinuxMaps as u32).unwrap_or_default();
    let code = minidump_modules::place(&modules, maps, pid, finder);
    let others = file.get_stream::<MinidumpMemoryList>().unwrap_or_default();
    let ranges = listed.iter().map(|thread| &thread.raw.stack).chain(others.iter().map(|range| &range.desc));
    let memory = StoredMemory::new(Contents::open(source), ranges.map(stored).collect());

    let arguments = file.get_raw_stream(Stream::LinuxCmdLine as u32).unwrap_or_default();
    let run = Run {
        command: arguments.split_inclusive(|&byte| byte == 0).map(text_of).collect(),
        started_unix_seconds: file.header.time_date_stamp.into(),
        ..Run::of_snapshot(Run::MINIDUMP, arch)
    };
    let warnings = Vec::from_iter(is_cut_short(&file).then(|| {
        "The minidump is cut short, so its signal, names or frames may be missing. Copy it again.".to_owned()
    }));
    Ok(Dump { run, pid, crash, threads, code, memory: Box::new(memory), warnings })
}

/// None for a dump that the program merely asked for, which has a code that is no signal's.
fn crash_of(exception: &MinidumpException) -> Option<Crash> {
    let record = &exception.raw.exception_record;
    let signal = Signal(record.exception_code.try_into().ok()?);
    signal
        .is_fatal()
        .then(|| Crash::of_fault(signal, record.exception_flags as i32, record.exception_address))
}

fn registers_of(context: &MinidumpContext) -> Registers {
    let values = match &context.raw {
        MinidumpRawContext::Amd64(r) => vec![
            r.rax, r.rdx, r.rcx, r.rbx, r.rsi, r.rdi, r.rbp, r.rsp, r.r8, r.r9, r.r10, r.r11, r.r12, r.r13,
            r.r14, r.r15, r.rip,
        ],
        MinidumpRawContext::Arm64(r) => [&r.iregs[..], &[r.sp, r.pc]].concat(),
        MinidumpRawContext::OldArm64(r) => [&r.iregs[..], &[r.sp, r.pc]].concat(),
        _ => Vec::new(),
    };
    Registers::numbered(values)
}

fn process_id(file: &File) -> Option<u32> {
    let stated = file.get_stream::<MinidumpMiscInfo>().ok().and_then(|info| info.raw.process_id().copied());
    stated.or_else(|| {
        let status = file.get_stream::<MinidumpLinuxProcStatus>().ok()?;
        status.iter().find(|(key, _)| key.as_bytes() == b"Tgid")?.1.to_str().ok()?.parse().ok()
    })
}

fn stored(range: &MINIDUMP_MEMORY_DESCRIPTOR) -> Stored {
    let (offset, size) = (u64::from(range.memory.rva), range.memory.data_size.into());
    // A range without a place in the file has no bytes.
    Stored { address: range.start_of_memory_range, offset, size: if offset == 0 { 0 } else { size } }
}

fn is_cut_short(file: &File) -> bool {
    file.all_streams().any(|stream| file.get_raw_stream(stream.stream_type).is_err())
}
