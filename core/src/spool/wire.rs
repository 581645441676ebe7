//! The model's types as files hold them. docs/format.md specifies them.
//!
//! bincode does not describe itself, so these never change. The model is free to: once it has a field or a
//! variant that is missing here, this file does not compile until it says where that is stored.

use serde::{Deserialize, Serialize};

use crate::address::{ElfAddr, FileOffset, ProcessAddr};
use crate::events::{self as model, ModuleId};

/// The stored form of a `Model`.
pub trait Wire {
    type Model;

    fn pack(model: Self::Model) -> Self;
    fn unpack(self) -> Self::Model;
}

macro_rules! stored_as_they_are {
    ($($type:ty),*) => {$(
        impl Wire for $type {
            type Model = $type;

            fn pack(model: $type) -> $type {
                model
            }

            fn unpack(self) -> $type {
                self
            }
        }
    )*};
}

stored_as_they_are!(bool, u8, u32, u64, i32, [u8; 16], String, ElfAddr, FileOffset, ProcessAddr, ModuleId);

impl<T: Wire> Wire for Vec<T> {
    type Model = Vec<T::Model>;

    fn pack(model: Self::Model) -> Self {
        model.into_iter().map(T::pack).collect()
    }

    fn unpack(self) -> Self::Model {
        self.into_iter().map(T::unpack).collect()
    }
}

impl<T: Wire> Wire for Option<T> {
    type Model = Option<T::Model>;

    fn pack(model: Self::Model) -> Self {
        model.map(T::pack)
    }

    fn unpack(self) -> Self::Model {
        self.map(T::unpack)
    }
}

/// Defines structs that are stored field by field, for the model's structs of the same names.
macro_rules! structs {
    ($($name:ident { $($field:ident: $type:ty),* $(,)? })*) => {$(
        #[derive(Clone, Debug, Serialize, Deserialize)]
        pub struct $name {
            $($field: $type),*
        }

        impl Wire for $name {
            type Model = model::$name;

            fn pack(model::$name { $($field),* }: model::$name) -> $name {
                $name { $($field: Wire::pack($field)),* }
            }

            fn unpack(self) -> model::$name {
                model::$name { $($field: self.$field.unpack()),* }
            }
        }
    )*};
}

/// The same for enums. A variant is stored as its index, so their order here is part of the format.
macro_rules! enums {
    ($($name:ident {
        $($variant:ident $(($item:ident: $item_type:ty))? $({ $($field:ident: $type:ty),* })?),* $(,)?
    })*) => {$(
        #[derive(Clone, Debug, Serialize, Deserialize)]
        pub enum $name {
            $($variant $(($item_type))? $({ $($field: $type),* })?),*
        }

        impl Wire for $name {
            type Model = model::$name;

            fn pack(model: model::$name) -> $name {
                match model {$(
                    model::$name::$variant $(($item))? $({ $($field),* })? =>
                        $name::$variant $((Wire::pack($item)))? $({ $($field: Wire::pack($field)),* })?,
                )*}
            }

            fn unpack(self) -> model::$name {
                match self {$(
                    $name::$variant $(($item))? $({ $($field),* })? =>
                        model::$name::$variant $(($item.unpack()))? $({ $($field: $field.unpack()),* })?,
                )*}
            }
        }
    )*};
}

structs! {
    Run {
        arch: Arch,
        command: Vec<String>,
        host: String,
        kernel_release: String,
        started_unix_seconds: u64,
        sampler: String,
        metrics: Vec<Metric>,
        frequency: u32,
        stacks: StackMode,
        stack_size: u32,
        embedded: bool,
        kernel_samples: bool,
        off_cpu: bool,
    }
    Clock { unix_microseconds: u64, utc_offset_seconds: i32 }
    Metric { event: String, unit: Unit }
    Totals { duration_ns: u64, cpu: Option<CpuUsage>, throttled: u64, exit_status: Option<i32> }
    CpuUsage { user_ns: u64, system_ns: u64 }
    Module { kind: ModuleKind, path: String, identity: Identity, segments: Vec<Segment> }
    Segment { offset: FileOffset, size: u64, address: ElfAddr }
    Mapping { start: ProcessAddr, end: ProcessAddr, offset: FileOffset, module: ModuleId }
    Loss { time: u64, samples: u64 }
    Symbol { start: ElfAddr, end: ElfAddr, name: String }
    Crash {
        signal: Signal,
        code: Option<i32>,
        address: Option<u64>,
        sender: Option<u32>,
        instruction: Option<String>,
        is_overflow: bool,
    }
    BareCode { address: ElfAddr, is_return: bool, shape: Shape }
    FrameLayout { from_fp: bool, cfa: i32, return_address: Option<i32>, saved_fp: Option<i32> }
    Region { start: ElfAddr, end: ElfAddr, boundary: Boundary }
}

enums! {
    Arch { X86_64, Aarch64 }
    Unit { Nanoseconds, Count }
    StackMode { Pointers, Full, Frames }
    Identity { Unknown, BuildId(id: Vec<u8>), Content { size: u64, hash: [u8; 16] } }
    TaskChange {
        Start { parent_pid: u32, parent_tid: u32 },
        Exec { name: String },
        Name(name: String),
        Exit,
        Switch(to: Schedule),
        CpuTime { nanoseconds: u64 },
    }
    Schedule { Running, Preempted, Blocked }
    StackEnd {
        Root,
        Stitched,
        StackSwitch,
        CopyExhausted,
        MissingBinary,
        MissingRegister,
        NoUnwindInfo,
        BadUnwindInfo,
        UnmappedAddress,
        Unsupported,
        NoUserStack,
    }
    CfiSection { EhFrame, DebugFrame }
    Call { ToCfi, Other }
    Shape { Unknown, ClearsFp, Planted, SignalReturn, Frame(layout: FrameLayout) }
    Boundary { Root, StackSwitch }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Signal(u8);

impl Wire for Signal {
    type Model = model::Signal;

    fn pack(model: model::Signal) -> Signal {
        Signal(model.0)
    }

    fn unpack(self) -> model::Signal {
        model::Signal(self.0)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum ModuleKind {
    File,
    Vdso,
    Kernel,
    Jit,
}

impl Wire for ModuleKind {
    type Model = model::ModuleKind;

    fn pack(model: model::ModuleKind) -> ModuleKind {
        match model {
            model::ModuleKind::File => ModuleKind::File,
            model::ModuleKind::Vdso => ModuleKind::Vdso,
            model::ModuleKind::Kernel => ModuleKind::Kernel,
            // Both have names and no binary. A table of the shared file tells them apart.
            model::ModuleKind::Jit | model::ModuleKind::Symbolic => ModuleKind::Jit,
        }
    }

    fn unpack(self) -> model::ModuleKind {
        match self {
            ModuleKind::File => model::ModuleKind::File,
            ModuleKind::Vdso => model::ModuleKind::Vdso,
            ModuleKind::Kernel => model::ModuleKind::Kernel,
            ModuleKind::Jit => model::ModuleKind::Jit,
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum FoundBy {
    Registers,
    Kernel,
    Cfi,
    FramePointer,
    Guess,
    Stitched,
}

impl Wire for FoundBy {
    type Model = model::FoundBy;

    fn pack(model: model::FoundBy) -> FoundBy {
        match model {
            // A reader tells an interpreter's frames by their module.
            model::FoundBy::Registers | model::FoundBy::Interpreter => FoundBy::Registers,
            model::FoundBy::Kernel => FoundBy::Kernel,
            model::FoundBy::Cfi => FoundBy::Cfi,
            model::FoundBy::FramePointer => FoundBy::FramePointer,
            model::FoundBy::Guess => FoundBy::Guess,
            model::FoundBy::Stitched => FoundBy::Stitched,
        }
    }

    fn unpack(self) -> model::FoundBy {
        match self {
            FoundBy::Registers => model::FoundBy::Registers,
            FoundBy::Kernel => model::FoundBy::Kernel,
            FoundBy::Cfi => model::FoundBy::Cfi,
            FoundBy::FramePointer => model::FoundBy::FramePointer,
            FoundBy::Guess => model::FoundBy::Guess,
            FoundBy::Stitched => model::FoundBy::Stitched,
        }
    }
}

/// Only the two broad states. The others follow from a recording's switches, and have a table of their own in
/// a shared file.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum State {
    Running,
    Waiting,
}

impl Wire for State {
    type Model = model::State;

    fn pack(model: model::State) -> State {
        if model.is_waiting() { State::Waiting } else { State::Running }
    }

    fn unpack(self) -> model::State {
        match self {
            State::Running => model::State::Running,
            State::Waiting => model::State::Blocked,
        }
    }
}

/// Its kind is a name, so that a reader can skip one that it does not know.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Finding {
    kind: String,
    nanoseconds: u64,
    processes: u64,
    programs: Vec<String>,
}

impl Finding {
    pub fn pack(model::Finding { kind, nanoseconds, count, programs }: model::Finding) -> Finding {
        Finding { kind: kind.name().into(), nanoseconds, processes: count, programs }
    }

    pub fn unpack(self) -> Option<model::Finding> {
        let Finding { kind, nanoseconds, processes, mut programs } = self;
        let kind = *model::FindingKind::ALL.iter().find(|known| known.name() == kind)?;
        programs.truncate(model::Finding::MOST_PROGRAMS);
        programs.iter_mut().for_each(|name| name.truncate(name.floor_char_boundary(model::MAX_THREAD_NAME)));
        Some(model::Finding { kind, nanoseconds, count: processes, programs })
    }
}

/// A column in which each number is stored less the one before, modulo 2^64.
#[derive(Serialize, Deserialize)]
pub struct Deltas(Vec<i64>);

impl FromIterator<u64> for Deltas {
    fn from_iter<I: IntoIterator<Item = u64>>(values: I) -> Deltas {
        let mut previous = 0;
        let delta = |value: u64| value.wrapping_sub(std::mem::replace(&mut previous, value)).cast_signed();
        Deltas(values.into_iter().map(delta).collect())
    }
}

impl Deltas {
    pub fn values(&self) -> impl Iterator<Item = u64> {
        self.0.iter().scan(0_u64, |value, &delta| {
            *value = value.wrapping_add_signed(delta);
            Some(*value)
        })
    }
}
