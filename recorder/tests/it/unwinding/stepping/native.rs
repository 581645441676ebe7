//! An x86-64 program under ptrace.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::process::{Child, Command};

use nix::sys::ptrace;
use nix::sys::signal::Signal;
use nix::sys::wait::{WaitPidFlag, WaitStatus, waitpid};
use nix::unistd::Pid;
use unspool_core::address::{FileOffset, ProcessAddr};
use unspool_core::events::{Arch, Mapping, ModuleId, Registers, Word};
use unspool_core::source::{InMemory, Source};

use super::{Stepped, Target, open};

const RT_SIGRETURN: u64 = 15;

pub struct Process {
    child: Child,
    pid: Pid,
    memory: File,
    stopped_at: libc::user_regs_struct,
    pending: Option<Signal>,
}

impl Process {
    /// Stops the program before the first instruction of its loader.
    pub fn start(program: &Path) -> Process {
        let mut shell = Command::new("/bin/sh");
        let child =
            shell.args(["-c", "kill -STOP $$; exec \"$0\""]).arg(program).env_clear().spawn().unwrap();
        let pid = Pid::from_raw(child.id() as i32);
        waitpid(pid, Some(WaitPidFlag::WUNTRACED)).unwrap();
        ptrace::seize(pid, ptrace::Options::PTRACE_O_TRACEEXEC | ptrace::Options::PTRACE_O_EXITKILL).unwrap();
        while !matches!(waitpid(pid, None).unwrap(), WaitStatus::PtraceEvent(_, _, libc::PTRACE_EVENT_EXEC)) {
            ptrace::cont(pid, None).unwrap();
        }
        // The first step only leaves the system call.
        ptrace::step(pid, None).unwrap();
        waitpid(pid, None).unwrap();
        let memory = File::open(format!("/proc/{pid}/mem")).unwrap();
        Process { child, pid, memory, stopped_at: ptrace::getregs(pid).unwrap(), pending: None }
    }

    fn read(&self, address: u64, length: usize) -> Vec<u8> {
        let mut bytes = vec![0; length];
        let read = self.memory.read_at(&mut bytes, address).unwrap();
        bytes.truncate(read);
        bytes
    }

    fn next_instruction(&self) -> Stepped {
        let bytes = self.read(self.stopped_at.rip, 8);
        let prefixes =
            bytes.iter().take_while(|byte| matches!(byte, 0x40..=0x4f | 0x3e | 0x66 | 0x67 | 0xf2 | 0xf3));
        match bytes[prefixes.count()..] {
            [0xe8, ..] => Stepped::Call,
            [0xff, mode, ..] if mode >> 3 & 7 == 2 => Stepped::Call,
            [0xc3, ..] => Stepped::Return,
            [0x0f, 0x05, ..] if self.stopped_at.rax == RT_SIGRETURN => Stepped::Return,
            _ => Stepped::Other,
        }
    }
}

impl Target for Process {
    const ARCH: Arch = Arch::X86_64;
    const MOST_STEPS: usize = 2_000_000;

    fn registers(&mut self) -> Registers {
        let r = self.stopped_at;
        let values = [
            r.rax, r.rdx, r.rcx, r.rbx, r.rsi, r.rdi, r.rbp, r.rsp, r.r8, r.r9, r.r10, r.r11, r.r12, r.r13,
            r.r14, r.r15, r.rip,
        ];
        let mut registers = Registers::default();
        values.into_iter().enumerate().for_each(|(number, value)| registers.set(number, Some(Word(value))));
        registers
    }

    fn stack(&mut self, sp: u64) -> Vec<u8> {
        self.read(sp, 32 << 10)
    }

    fn step(&mut self) -> Option<Stepped> {
        let stepped = if self.pending.is_some() { Stepped::IntoHandler } else { self.next_instruction() };
        ptrace::step(self.pid, self.pending.take()).unwrap();
        match waitpid(self.pid, None).unwrap() {
            WaitStatus::Stopped(_, Signal::SIGTRAP) => self.stopped_at = ptrace::getregs(self.pid).unwrap(),
            WaitStatus::Stopped(_, signal) => {
                self.pending = Some(signal);
                return Some(Stepped::Other);
            }
            WaitStatus::Exited(_, 0) => return None,
            status => panic!("{status:?} in {}", self.child.id()),
        }
        Some(stepped)
    }

    fn mapping_at(&mut self, address: u64) -> (Mapping, Source) {
        let maps = std::fs::read_to_string(format!("/proc/{}/maps", self.pid)).unwrap();
        let found = maps.lines().find_map(|line| {
            let fields: Vec<_> = line.split_whitespace().collect();
            let (start, end) = fields[0].split_once('-').unwrap();
            let [start, end, offset] =
                [start, end, fields[2]].map(|hex| u64::from_str_radix(hex, 16).unwrap());
            (start..end).contains(&address).then(|| (start, end, offset, fields[5]))
        });
        let (start, end, offset, path) = found.unwrap();
        let source = match path {
            "[vdso]" => InMemory::source(path, self.read(start, (end - start) as usize)),
            _ => open(Path::new(path)),
        };
        (
            Mapping {
                start: ProcessAddr(start),
                end: ProcessAddr(end),
                offset: FileOffset(offset),
                module: ModuleId(0),
            },
            source,
        )
    }
}
