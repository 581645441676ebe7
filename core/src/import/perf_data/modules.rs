//! Turns mapping records into modules, and gives the names that come from elsewhere than a binary.

use rustc_hash::FxHashMap;

use super::art::CompiledMethods;
use super::fields::Fields;
use super::header::Header;
use super::kernel::{self, Kernel};
use super::records::{Record, kind};
use super::simpleperf::{Additions, CarriedFile, FileKind};
use crate::address::{ElfAddr, FileOffset, ProcessAddr};
use crate::binary::FileFinder;
use crate::events::{
    Event, Identity, Mapping, Module, ModuleId, ModuleKind, Segment, Symbol, base_name, is_anonymous,
};
use crate::import::jit::JitSymbols;
use crate::spaces::AddressSpaces;

const MISC_DATA: u16 = 1 << 13;
const MISC_BUILD_ID: u16 = 1 << 14;
/// simpleperf's mark among a mapping's protections.
const COMPILED_JAVA: u32 = 0x4000;
const KERNEL: ModuleId = ModuleId(0);
const PAGE: u64 = 4096;
/// The outermost functions that simpleperf's unwinder reaches, in Android's C library and in glibc.
const THREAD_STARTS: [&str; 7] =
    ["__start_thread", "__bionic_clone", "__libc_init", "_start_main", "_start", "clone", "clone3"];

#[derive(Default)]
pub struct Modules {
    pub kernel: Kernel,
    pub spaces: AddressSpaces,
    ids: FxHashMap<Module, ModuleId>,
    namings: FxHashMap<ModuleId, Naming>,
    jitdumps: FxHashMap<u32, String>,
    compiled_java: CompiledMethods,
}

/// Where a module's names are, if not only in its binary.
enum Naming {
    /// In the perf map or jitdump of this process.
    Jit(u32),
    CompiledJava,
    /// In the carried file of this path. The number turns an offset into an address.
    Carried(String, u64),
}

pub struct RawMapping {
    pub tid: u32,
    pub name: String,
    pid: u32,
    start: u64,
    end: u64,
    offset: u64,
    build_id: Option<Vec<u8>>,
    protection: u32,
    is_data: bool,
}

type Emit<'a> = &'a mut dyn FnMut(Event<'_>);

impl RawMapping {
    pub fn parse(record: &Record) -> Option<RawMapping> {
        let mut fields = Fields(&record.body);
        let (pid, tid) = (fields.u32()?, fields.u32()?);
        let (start, length, offset) = (fields.u64()?, fields.u64()?, fields.u64()?);
        let (mut build_id, mut protection) = (None, 0);
        if record.kind == kind::MMAP2 {
            let [size, _, _, _, id @ ..] = fields.array::<24>()?;
            let id = id.get(..size.into()).filter(|id| !id.is_empty() && record.misc & MISC_BUILD_ID != 0);
            (build_id, protection) = (id.map(<[u8]>::to_vec), fields.u64()? as u32);
        }
        let (name, end, is_data) =
            (fields.text(), start.saturating_add(length), record.misc & MISC_DATA != 0);
        Some(RawMapping { tid, name, pid, start, end, offset, build_id, protection, is_data })
    }
}

impl Modules {
    pub fn declare_kernel(&mut self, header: &Header, emit: Emit<'_>) {
        let identity =
            header.build_ids.get(kernel::PATH).cloned().map_or(Identity::Unknown, Identity::BuildId);
        let module = self.intern(Module { identity, ..bare(ModuleKind::Kernel, "[kernel]") }, None, emit);
        for place in kernel::PLACES {
            let (start, end) = (ProcessAddr(place.start), ProcessAddr(place.end));
            emit(Event::KernelMapping(Mapping { start, end, offset: FileOffset(start.0), module }));
        }
    }

    pub fn map(&mut self, raw: RawMapping, header: &Header, emit: Emit<'_>) {
        let RawMapping { pid, start, end, mut offset, name, .. } = raw;
        if pid == u32::MAX || kernel::PLACES[1].contains(&start) || name.starts_with(kernel::PATH) {
            return self.kernel.map(&name, start, offset, raw.build_id);
        }
        let path = name.strip_suffix(" (deleted)").unwrap_or(&name);
        if base_name(path).starts_with("jit-") && path.ends_with(".dump") {
            self.jitdumps.insert(pid, path.to_owned());
            return;
        }
        let carried = header.simpleperf.files.get(&name);
        let module = if raw.protection == COMPILED_JAVA {
            offset = self.compiled_java.place(start, end, &name).0;
            self.intern(bare(ModuleKind::Jit, "[jit]"), Some(Naming::CompiledJava), emit)
        } else if carried.is_some_and(|file| file.kind == FileKind::Dex) {
            self.intern(bare(ModuleKind::Symbolic, path), Some(Naming::Carried(name.clone(), 0)), emit)
        } else if raw.is_data {
            return;
        } else if is_anonymous(path.as_bytes()) {
            offset = start;
            self.jit_module(pid, emit)
        } else {
            let is_vdso = path == Module::VDSO;
            let mut module = bare(if is_vdso { ModuleKind::Vdso } else { ModuleKind::File }, path);
            let build_id = raw.build_id.or_else(|| header.build_ids.get(&name).cloned());
            module.identity = build_id.map_or(Identity::Unknown, Identity::BuildId);
            offset = if is_vdso { 0 } else { offset };
            let naming = carried.filter(|file| file.kind == FileKind::Elf).map(|file| {
                let code = code_segment(file);
                offset = if file.code_offset.is_some() { offset } else { code.offset.0 };
                module.segments.push(code);
                Naming::Carried(name.clone(), code.address.0.wrapping_sub(code.offset.0))
            });
            self.intern(module, naming, emit)
        };
        let (start, end) = (ProcessAddr(start), ProcessAddr(end));
        self.announce(pid, Mapping { start, end, offset: FileOffset(offset), module }, emit);
    }

    /// Maps the page of a frame's address where the file did not: if a carried perf map has names there, or
    /// if it `is_certain` that code ran there.
    pub fn cover(&mut self, pid: u32, address: u64, is_certain: bool, carried: &Additions, emit: Emit<'_>) {
        let space = self.spaces.process(pid);
        if space.mapping_at(ProcessAddr(address)).is_some() {
            return;
        }
        let (below, above) =
            space.mappings().split_at(space.mappings().partition_point(|it| it.end.0 <= address));
        let page = address - address % PAGE;
        let start = below.last().map_or(page, |mapping| mapping.end.0.max(page));
        let end = above.first().map_or(u64::MAX, |mapping| mapping.start.0).min(page.saturating_add(PAGE));
        let module = match carried.symbol_map(pid).and_then(|map| map.symbol_in(start, end)) {
            Some(_) => self.jit_module(pid, emit),
            None if is_certain => self.intern(bare(ModuleKind::Symbolic, Module::UNMAPPED), None, emit),
            None => return,
        };
        let (offset, start, end) = (FileOffset(start), ProcessAddr(start), ProcessAddr(end));
        self.announce(pid, Mapping { start, end, offset, module }, emit);
    }

    /// Whether the carried names say that threads start at this address.
    pub fn is_thread_start(&self, pid: u32, address: u64, carried: &Additions) -> bool {
        let symbol = self.spaces.process(pid).code_at(ProcessAddr(address)).and_then(|code| {
            let Naming::Carried(path, shift) = self.namings.get(&{ code.module })? else { return None };
            carried.files.get(path)?.symbol_at(code.offset.0.wrapping_add(*shift))
        });
        symbol.is_some_and(|symbol| THREAD_STARTS.contains(&symbol.name.as_str()))
    }

    pub fn names(
        &self,
        module: ModuleId,
        addresses: &[ElfAddr],
        header: &Header,
        finder: &dyn FileFinder,
    ) -> Vec<Symbol> {
        let carried = &header.simpleperf;
        let symbols_of = |file: &CarriedFile| file.symbols_at(addresses);
        match self.namings.get(&module) {
            None if module == KERNEL => self.kernel.names(addresses, header, finder),
            None => Vec::new(),
            Some(Naming::CompiledJava) => self.compiled_java.names(addresses, carried),
            Some(Naming::Carried(path, _)) => carried.files.get(path).map(symbols_of).unwrap_or_default(),
            Some(Naming::Jit(pid)) => carried.symbol_map(*pid).map(symbols_of).unwrap_or_else(|| {
                JitSymbols::find(
                    self.jitdumps.get(pid).cloned(),
                    format!("/tmp/perf-{pid}.map"),
                    addresses,
                    finder,
                )
            }),
        }
    }

    fn jit_module(&mut self, pid: u32, emit: Emit<'_>) -> ModuleId {
        self.intern(bare(ModuleKind::Jit, &format!("[jit {pid}]")), Some(Naming::Jit(pid)), emit)
    }

    fn announce(&mut self, pid: u32, mapping: Mapping, emit: Emit<'_>) {
        let event = Event::Mapping { pid, mapping };
        self.spaces.apply(&event);
        emit(event);
    }

    fn intern(&mut self, module: Module, naming: Option<Naming>, emit: Emit<'_>) -> ModuleId {
        let next = ModuleId(self.ids.len() as u32);
        *self.ids.entry(module).or_insert_with_key(|module| {
            emit(Event::Module(next, module.clone()));
            self.namings.extend(naming.map(|naming| (next, naming)));
            next
        })
    }
}

fn bare(kind: ModuleKind, path: &str) -> Module {
    Module { kind, path: path.to_owned(), identity: Identity::Unknown, segments: Vec::new() }
}

/// As far as its names reach. Where its offset is not stated, each mapping starts with the code's first page.
fn code_segment(file: &CarriedFile) -> Segment {
    let first_page = file.code_address - file.code_address % PAGE;
    let (offset, address) = file.code_offset.map_or((first_page, first_page), |at| (at, file.code_address));
    let size = file.symbols.last().map_or(0, |last| last.end.0.saturating_sub(address));
    Segment { offset: FileOffset(offset), size, address: ElfAddr(address) }
}
