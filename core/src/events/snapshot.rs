//! Every thread of a process at one moment, and the signal that ended it then, if one did.

use super::{Code, FoundBy, Signal, StackEnd};

/// Its stacks are unwound, since only the whole memory could tell them.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Snapshot {
    pub time: u64,
    pub pid: u32,
    pub crash: Option<Crash>,
    pub threads: Vec<HaltedThread>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct HaltedThread {
    pub tid: u32,
    /// Empty if unknown.
    pub name: String,
    pub has_crashed: bool,
    /// Innermost first.
    pub frames: Vec<HaltedFrame>,
    pub end: StackEnd,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct HaltedFrame {
    pub code: Code,
    pub is_return: bool,
    pub found_by: FoundBy,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Crash {
    pub signal: Signal,
    /// The `si_code`, which says why the signal came.
    pub code: Option<i32>,
    /// What the processor could not use.
    pub address: Option<u64>,
    /// The process that sent the signal.
    pub sender: Option<u32>,
    /// The one that failed, as assembly.
    pub instruction: Option<String>,
    /// Whether `address` lies in the crashed function's own frame, so that the stack had run out.
    pub is_overflow: bool,
}

/// The values of `si_code` that do not depend on the signal.
const FROM_KERNEL: i32 = 0x80;
const FROM_PROCESS: [i32; 3] = [0, -1, -6];

impl Crash {
    pub const SIGINFO_BYTES: usize = 24;

    pub fn of_signal(signal: Signal) -> Crash {
        Crash { signal, code: None, address: None, sender: None, instruction: None, is_overflow: false }
    }

    /// `address` is dropped unless the code says that there is one.
    pub fn of_fault(signal: Signal, code: i32, address: u64) -> Crash {
        let has_address = signal.is_fault() && (1..FROM_KERNEL).contains(&code);
        Crash { code: Some(code), address: has_address.then_some(address), ..Crash::of_signal(signal) }
    }

    /// From the start of a 64-bit `siginfo_t`, in which the address and the sender share a place.
    pub fn of_siginfo(bytes: &[u8; Crash::SIGINFO_BYTES]) -> Crash {
        let [signal, code, detail] = [0, 1, 2].map(|index| u64::from_le_bytes(bytes.as_chunks().0[index]));
        let sender = Some(detail as u32).filter(|&pid| pid != 0 && FROM_PROCESS.contains(&(code as i32)));
        Crash { sender, ..Crash::of_fault(Signal(signal as u8), code as i32, detail) }
    }

    /// Whether the processor refused the instruction at which the thread stands. After a trap it has gone on.
    pub fn is_at_failed_instruction(&self) -> bool {
        self.signal.is_fault() && self.code.is_some_and(|code| code > 0)
    }

    /// Linux maps nothing in the first 64 KiB.
    pub fn is_near_null(&self) -> bool {
        self.address.is_some_and(|address| address < 64 << 10)
    }

    pub fn is_from_kernel_itself(&self) -> bool {
        self.code == Some(FROM_KERNEL)
    }
}
