//! Linux's signals, which have the same numbers on x86-64 and aarch64.

use std::fmt;

const NAMES: [&str; 31] = [
    "HUP", "INT", "QUIT", "ILL", "TRAP", "ABRT", "BUS", "FPE", "KILL", "USR1", "SEGV", "USR2", "PIPE",
    "ALRM", "TERM", "STKFLT", "CHLD", "CONT", "STOP", "TSTP", "TTIN", "TTOU", "URG", "XCPU", "XFSZ",
    "VTALRM", "PROF", "WINCH", "IO", "PWR", "SYS",
];
/// Those from 32 on are the real-time ones.
const LAST: u8 = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Signal(pub u8);

impl Signal {
    pub const ILL: Signal = Signal(4);
    pub const TRAP: Signal = Signal(5);
    pub const ABRT: Signal = Signal(6);
    pub const BUS: Signal = Signal(7);
    pub const FPE: Signal = Signal(8);
    pub const KILL: Signal = Signal(9);
    pub const SEGV: Signal = Signal(11);
    pub const PIPE: Signal = Signal(13);
    pub const XFSZ: Signal = Signal(25);
    pub const SYS: Signal = Signal(31);

    /// A shell reports an end by signal as 128 plus its number.
    pub fn of_exit_status(status: i32) -> Option<Signal> {
        (1..=LAST.into()).contains(&status.wrapping_sub(128)).then(|| Signal(status as u8 - 128))
    }

    /// Whether the processor raises it for an instruction that cannot run.
    pub fn is_fault(self) -> bool {
        [Signal::ILL, Signal::BUS, Signal::FPE, Signal::SEGV].contains(&self)
    }

    /// Whether it means that the program itself went wrong.
    pub fn is_crash(self) -> bool {
        self.is_fault() || [Signal::TRAP, Signal::ABRT, Signal::SYS].contains(&self)
    }

    /// Whether it ends a process that neither handles nor ignores it with a core.
    pub fn dumps_core(self) -> bool {
        self.is_crash() || matches!(self.name(), Some("QUIT" | "XCPU" | "XFSZ"))
    }

    /// Whether it ends such a process at all.
    pub fn is_fatal(self) -> bool {
        let spares = ["CHLD", "CONT", "STOP", "TSTP", "TTIN", "TTOU", "URG", "WINCH"];
        (1..=LAST).contains(&self.0) && self.name().is_none_or(|name| !spares.contains(&name))
    }

    fn name(self) -> Option<&'static str> {
        NAMES.get(usize::from(self.0).checked_sub(1)?).copied()
    }
}

impl fmt::Display for Signal {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self.name() {
            Some(name) => write!(out, "SIG{name}"),
            None => write!(out, "signal {}", self.0),
        }
    }
}
