//! A sample: who ran, what it weighs, and a stack that is either a copy or already unwound.

use super::{Word, named_enum};

#[derive(Clone, Copy, Debug)]
pub struct Sample<'a> {
    pub header: SampleHeader,
    /// Kernel addresses, innermost first.
    pub kernel: &'a [Word],
    pub user: UserStack<'a>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct SampleHeader {
    pub time: u64,
    pub pid: u32,
    pub tid: u32,
    /// An index into `Run::metrics`.
    pub metric: u16,
    /// In the metric's unit. A waiting sample weighs the time waited, from `time` on.
    pub weight: u64,
    pub state: State,
}

#[derive(Clone, Copy, Debug)]
pub enum UserStack<'a> {
    Copy {
        registers: &'a Registers,
        copy: StackCopy<'a>,
    },
    /// Innermost first. Empty for a thread with no user stack. One in 32-bit code has at most its first.
    Frames {
        frames: &'a [(Word, FoundBy)],
        end: StackEnd,
    },
}

/// Stack memory from address `start` upwards.
#[derive(Clone, Copy, Debug, Default)]
pub struct StackCopy<'a> {
    pub start: u64,
    pub bytes: &'a [u8],
}

impl StackCopy<'_> {
    #[inline]
    pub fn word(&self, address: u64) -> Option<Word> {
        let offset = usize::try_from(address.wrapping_sub(self.start)).ok()?;
        // One comparison, which lets the compiler drop the slice's own.
        if offset > self.bytes.len().checked_sub(8)? {
            return None;
        }
        Some(Word(u64::from_le_bytes(*self.bytes.get(offset..)?.first_chunk()?)))
    }

    pub fn end(&self) -> u64 {
        self.start.saturating_add(self.bytes.len() as u64)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Arch {
    #[default]
    X86_64,
    Aarch64,
}

impl Arch {
    /// The DWARF number of the stack pointer.
    pub const fn sp(self) -> usize {
        match self {
            Arch::X86_64 => 7,
            Arch::Aarch64 => 31,
        }
    }

    /// The DWARF number of the frame pointer.
    pub const fn fp(self) -> usize {
        match self {
            Arch::X86_64 => 6,
            Arch::Aarch64 => 29,
        }
    }

    /// The DWARF number of the instruction pointer, which is the last register.
    pub const fn pc(self) -> usize {
        match self {
            Arch::X86_64 => 16,
            Arch::Aarch64 => 32,
        }
    }

    /// The DWARF number of the register in which a call leaves its return address.
    pub const fn link(self) -> Option<usize> {
        match self {
            Arch::X86_64 => None,
            Arch::Aarch64 => Some(30),
        }
    }

    /// The registers that a function leaves as its caller had them.
    pub const fn callee_saved(self) -> RegisterSet {
        match self {
            // rbx, rbp, and r12 to r15.
            Arch::X86_64 => RegisterSet(1 << 3 | 1 << 6 | 0xf << 12),
            // x19 to x29.
            Arch::Aarch64 => RegisterSet(0x7ff << 19),
        }
    }

    /// Removes pointer authentication bits from a user-space return address.
    pub const fn unsigned(self, address: u64) -> u64 {
        match self {
            Arch::X86_64 => address,
            Arch::Aarch64 => address & ((1 << 48) - 1),
        }
    }

    /// The DWARF number of bit `index` in perf's `sample_regs_user`, if unwinding can need it.
    pub fn from_perf_register(self, index: u32) -> Option<usize> {
        match (self, index as usize) {
            (Arch::X86_64, index @ 0..=8) => Some([0, 3, 2, 1, 4, 5, 6, 7, 16][index]),
            (Arch::X86_64, index @ 16..=23) => Some(index - 8),
            (Arch::Aarch64, index @ 0..=32) => Some(index),
            _ => None,
        }
    }

    pub const fn name(self) -> &'static str {
        match self {
            Arch::X86_64 => "x86-64",
            Arch::Aarch64 => "aarch64",
        }
    }
}

/// A bit for each of some general registers, by DWARF number.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct RegisterSet(u64);

impl RegisterSet {
    pub const NONE: RegisterSet = RegisterSet(0);

    pub fn contains(self, number: usize) -> bool {
        self.0 >> number & 1 == 1
    }
}

impl FromIterator<usize> for RegisterSet {
    fn from_iter<I: IntoIterator<Item = usize>>(numbers: I) -> RegisterSet {
        let general = numbers.into_iter().filter(|&number| number < Registers::COUNT);
        RegisterSet(general.fold(0, |bits, number| bits | 1 << number))
    }
}

/// What unwinding a sample is known to read.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Needs {
    pub registers: RegisterSet,
    /// The addresses of stack words, in rising order, if nothing but these and those registers is read.
    pub slots: Option<Vec<u64>>,
    /// Of the address space in which that is so.
    pub version: u64,
}

/// Whether a word this far above another address counts as pointing into the same stack.
pub(crate) fn is_in_reach(distance: u64) -> bool {
    const STACK_REACH: u64 = 8 << 20;
    (distance < STACK_REACH) & distance.is_multiple_of(8)
}

/// General registers by DWARF number. Any of them may be unknown.
#[derive(Clone, Debug)]
pub struct Registers {
    values: [Word; Registers::COUNT],
    known: u64,
}

impl Default for Registers {
    fn default() -> Self {
        Registers { values: [Word(0); Self::COUNT], known: 0 }
    }
}

impl Registers {
    pub const COUNT: usize = 33;
    /// A bit of `known` that no register has.
    const PAST_PC: u64 = 1 << 63;

    /// What x86-64 has in `cs` while it runs 32-bit code.
    pub const CODE_SEGMENT_32: u64 = 0x23;

    /// From the values of all, in the order of their numbers.
    pub fn numbered(values: impl IntoIterator<Item = u64>) -> Registers {
        let mut registers = Registers::default();
        values.into_iter().enumerate().for_each(|(number, value)| registers.set(number, Some(Word(value))));
        registers
    }

    /// Says that the instruction at the pc has already run, as with the processor's precise events.
    pub fn mark_past_pc(&mut self) {
        self.known |= Self::PAST_PC;
    }

    #[inline]
    pub fn are_past_pc(&self) -> bool {
        self.known & Self::PAST_PC != 0
    }

    #[inline]
    pub fn get(&self, number: usize) -> Option<Word> {
        self.values.get(number).copied().filter(|_| self.known >> number & 1 == 1)
    }

    /// Whether the thread may be in a system call that replaces or ends its program. If a sample in the
    /// kernel then finds no stack, the registers are stale; otherwise a page is merely not resident.
    pub fn may_have_lost_memory(&self, arch: Arch) -> bool {
        const NOT_RETURNED_YET: u64 = -38_i64 as u64;
        const EXIT_GROUP_AND_EXECS: [u64; 3] = [94, 221, 281];
        match arch {
            Arch::X86_64 => self.get(0) == Some(Word(NOT_RETURNED_YET)),
            Arch::Aarch64 => self.get(8).is_some_and(|number| EXIT_GROUP_AND_EXECS.contains(&number.0)),
        }
    }

    /// Makes exactly the registers in the mask `known`, for the caller to fill in.
    #[inline]
    pub fn overwrite(&mut self, known: u64) -> &mut [Word; Registers::COUNT] {
        self.known = known;
        &mut self.values
    }

    /// Ignores numbers beyond the general registers.
    #[inline]
    pub fn set(&mut self, number: usize, value: Option<Word>) {
        if let Some(slot) = self.values.get_mut(number) {
            *slot = value.unwrap_or_default();
            self.known = self.known & !(1 << number) | u64::from(value.is_some()) << number;
        }
    }
}

/// What the thread was doing during the time that a sample stands for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum State {
    #[default]
    Running,
    /// On a CPU, as its switches show, but where no sample fell.
    Unsampled,
    Blocked,
    /// Ready to run, and waiting for a CPU.
    Preempted,
    /// Like those two, for a wait that switches show and that was not sampled by itself. Its stack is borrowed.
    InferredBlocked,
    InferredPreempted,
}

impl State {
    /// Whether a recording's sample of this weight is the stack of a thread as it woke another, and no wait.
    pub fn is_of_waker(self, weight: u64) -> bool {
        self.is_waiting() && weight == 0
    }

    /// Whether the recorder took such a sample. The others are made from switches, and count as time only.
    pub fn is_taken(self) -> bool {
        matches!(self, State::Running | State::Blocked | State::Preempted)
    }

    #[inline]
    pub fn is_preempted(self) -> bool {
        matches!(self, State::Preempted | State::InferredPreempted)
    }

    #[inline]
    pub fn is_waiting(self) -> bool {
        !matches!(self, State::Running | State::Unsampled)
    }
}

named_enum! {
    /// How a frame was found, starting from the frame that it called.
    #[non_exhaustive]
    FoundBy {
        /// It is the running code, or code that a signal interrupted.
        #[default]
        Registers = "registers",
        /// The kernel unwound its own frames.
        Kernel = "kernel",
        /// By the compiler's call frame information, which is exact.
        Cfi = "cfi",
        /// By a frame pointer, which can skip a caller.
        FramePointer = "frame-pointer",
        /// By the instructions, or by a word on the stack that follows a call.
        Guess = "guess",
        /// In a later read of a stack that was deeper than its copy.
        Stitched = "stitched",
        /// In an interpreter's own list of calls.
        Interpreter = "interpreter",
    }
}

named_enum! {
    /// Why a stack has no further frames.
    #[non_exhaustive]
    StackEnd {
        /// It reached the start of its thread, and is whole.
        #[default]
        Root = "root",
        /// It reached that start through stitched frames.
        Stitched = "stitched",
        /// The callers are on another stack.
        StackSwitch = "stack-switch",
        /// The bytes of the stack ran out.
        CopyExhausted = "copy-exhausted",
        /// The last frame's unwind information is in a file that is not at hand.
        MissingBinary = "missing-binary",
        /// Its rule needs a register that is not known.
        MissingRegister = "missing-register",
        /// It has no unwind information, and no caller could be guessed.
        NoUnwindInfo = "no-unwind-info",
        /// Its unwind information is damaged, or does not lead up the stack.
        BadUnwindInfo = "bad-unwind-info",
        /// The next address is in no known code.
        UnmappedAddress = "unmapped-address",
        /// The code is 32-bit.
        Unsupported = "unsupported",
        /// The thread was the kernel's, or between two programs.
        NoUserStack = "no-user-stack",
    }
}

impl StackEnd {
    /// Whether frames may be missing.
    #[doc(hidden)]
    pub fn is_cut(self) -> bool {
        !matches!(self, StackEnd::Root | StackEnd::Stitched | StackEnd::NoUserStack)
    }
}
