//! Turns mapping records into modules, and finds names for the code that has no ELF file.

use rustc_hash::FxHashMap;

use super::fields::Fields;
use super::records::{Record, kind};
use crate::address::{ElfAddr, FileOffset, ProcessAddr};
use crate::binary::{FileFinder, Role, Wanted};
use crate::events::{
    Event, Identity, Mapping, Module, ModuleId, ModuleKind, Symbol, base_name, is_anonymous,
};
use crate::import::jit::JitSymbols;
use crate::source::read_range;

const MISC_DATA: u16 = 1 << 13;
const MISC_BUILD_ID: u16 = 1 << 14;
const KERNEL_PATH: &str = "[kernel.kallsyms]";
const KERNEL: ModuleId = ModuleId(0);
const KERNEL_START: u64 = 1 << 63;
const MAX_KALLSYMS: u64 = 256 << 20;

#[derive(Default)]
pub struct Modules {
    ids: FxHashMap<Module, ModuleId>,
    jit_owners: FxHashMap<ModuleId, u32>,
    jitdumps: FxHashMap<u32, String>,
    /// A kernel symbol and where it was, which tells how the kernel was placed in that boot.
    kernel_anchor: Option<(String, u64)>,
    kernel_identity: Option<Identity>,
    /// BPF programs and trampolines.
    loaded_kernel_code: Vec<Symbol>,
}

type BuildIds = FxHashMap<String, Vec<u8>>;

impl Modules {
    /// One module stands for the kernel and all that it loads, as one kallsyms names them all.
    pub fn declare_kernel(&mut self, build_ids: &BuildIds, emit: &mut dyn FnMut(Event<'_>)) {
        let identity = build_ids.get(KERNEL_PATH).cloned().map_or(Identity::Unknown, Identity::BuildId);
        self.kernel_identity = Some(identity.clone());
        let module = self.intern(ModuleKind::Kernel, "[kernel]".into(), identity, emit);
        let (start, end) = (ProcessAddr(KERNEL_START), ProcessAddr(u64::MAX));
        emit(Event::KernelMapping(Mapping { start, end, offset: FileOffset(start.0), module }));
    }

    pub fn map(
        &mut self,
        record: &Record,
        build_ids: &BuildIds,
        emit: &mut dyn FnMut(Event<'_>),
    ) -> Option<()> {
        let mut fields = Fields(&record.body);
        let (pid, _tid) = (fields.u32()?, fields.u32()?);
        let (start, length, mut offset) = (fields.u64()?, fields.u64()?, fields.u64()?);
        let mut build_id = None;
        if record.kind == kind::MMAP2 {
            let [size, _, _, _, id @ ..] = fields.array::<24>()?;
            build_id = id.get(..size.into()).filter(|_| record.misc & MISC_BUILD_ID != 0).map(<[u8]>::to_vec);
            let _protection_and_flags = fields.u64()?;
        }
        let name = fields.text();
        let path = name.strip_suffix(" (deleted)").unwrap_or(&name);
        let build_id = build_id.or_else(|| build_ids.get(&name).cloned()).filter(|id| !id.is_empty());
        let identity = build_id.map_or(Identity::Unknown, Identity::BuildId);

        if let Some(anchor) = path.strip_prefix(KERNEL_PATH) {
            self.kernel_anchor = Some((anchor.to_owned(), offset));
            self.kernel_identity = self.kernel_identity.take().filter(|known| *known != Identity::Unknown);
            self.kernel_identity.get_or_insert(identity);
            return Some(());
        }
        if base_name(path).starts_with("jit-") && path.ends_with(".dump") {
            self.jitdumps.insert(pid, path.to_owned());
            return Some(());
        }
        if pid == u32::MAX || start >= KERNEL_START || record.misc & MISC_DATA != 0 {
            return Some(());
        }
        let module = if is_anonymous(path.as_bytes()) {
            offset = start;
            let module = self.intern(ModuleKind::Jit, format!("[jit {pid}]"), Identity::Unknown, emit);
            self.jit_owners.insert(module, pid);
            module
        } else if path == "[vdso]" {
            offset = 0;
            self.intern(ModuleKind::Vdso, path.to_owned(), identity, emit)
        } else {
            self.intern(ModuleKind::File, path.to_owned(), identity, emit)
        };
        let (start, end) = (ProcessAddr(start), ProcessAddr(start.checked_add(length)?));
        emit(Event::Mapping { pid, mapping: Mapping { start, end, offset: FileOffset(offset), module } });
        Some(())
    }

    pub fn add_kernel_symbol(&mut self, mut fields: Fields<'_>) -> Option<()> {
        const UNREGISTERED: u16 = 1;
        let (start, length, _type, flags) = (fields.u64()?, fields.u32()?, fields.u16()?, fields.u16()?);
        if flags & UNREGISTERED == 0 {
            let end = ElfAddr(start.checked_add(length.into())?);
            self.loaded_kernel_code.push(Symbol { start: ElfAddr(start), end, name: fields.text() });
        }
        Some(())
    }

    pub fn names(
        &self,
        module: ModuleId,
        addresses: &[ElfAddr],
        release: &str,
        finder: &dyn FileFinder,
    ) -> Vec<Symbol> {
        let find =
            |role, identity, path| finder.candidates(&Wanted { role, identity, paths: vec![path] }).next();
        if module == KERNEL {
            let identity = self.kernel_identity.clone().unwrap_or(Identity::Unknown);
            let file = find(Role::KernelSymbols, identity, release.to_owned());
            let text = file.and_then(|file| read_range(&*file, 0, file.size().min(MAX_KALLSYMS)).ok());
            let (text, anchor) = (text.unwrap_or_default(), self.kernel_anchor.as_ref());
            let mut symbols = kallsyms(&String::from_utf8_lossy(&text), anchor, addresses);
            symbols.extend_from_slice(&self.loaded_kernel_code);
            return symbols;
        }
        let Some(pid) = self.jit_owners.get(&module) else { return Vec::new() };
        JitSymbols::find(self.jitdumps.get(pid).cloned(), format!("/tmp/perf-{pid}.map"), addresses, finder)
    }

    fn intern(
        &mut self,
        kind: ModuleKind,
        path: String,
        identity: Identity,
        emit: &mut dyn FnMut(Event<'_>),
    ) -> ModuleId {
        let next = ModuleId(self.ids.len() as u32);
        *self.ids.entry(Module { kind, path, identity, segments: Vec::new() }).or_insert_with_key(|module| {
            emit(Event::Module(next, module.clone()));
            next
        })
    }
}

/// The functions around the sorted `addresses`. The file may be from another boot of the same kernel.
fn kallsyms(text: &str, anchor: Option<&(String, u64)>, addresses: &[ElfAddr]) -> Vec<Symbol> {
    const LONGEST_FUNCTION: u64 = 1 << 18;
    let entries = text.lines().filter_map(|line| {
        let mut words = line.split_ascii_whitespace();
        let address =
            u64::from_str_radix(words.next()?, 16).ok().filter(|&address| address >= KERNEL_START)?;
        Some((address, words.next()?, words.next()?, words.next().is_some()))
    });
    let mut entries: Vec<_> = entries.collect();
    let moved = anchor.filter(|anchor| anchor.1 >= KERNEL_START).and_then(|(name, then)| {
        entries.iter().find(|entry| entry.2 == name).map(|entry| then.wrapping_sub(entry.0))
    });
    let moved = moved.unwrap_or(0);
    // Loadable modules are placed on their own, so their addresses hold for one boot only.
    entries.retain(|&(.., is_loadable)| moved == 0 || !is_loadable);
    entries.sort_by_key(|&(address, _, name, _)| (address, name.starts_with('_')));
    entries.dedup_by_key(|entry| entry.0);

    let ends = entries.iter().skip(1).map(|entry| entry.0).chain([u64::MAX]);
    let functions = entries.iter().zip(ends).filter(|(entry, _)| matches!(entry.1, "t" | "T" | "w" | "W"));
    let symbols = functions.filter_map(|(&(start, _, name, _), end)| {
        let end = ElfAddr(end.min(start.saturating_add(LONGEST_FUNCTION)).wrapping_add(moved));
        let start = ElfAddr(start.wrapping_add(moved));
        let nearest = addresses.get(addresses.partition_point(|address| *address < start))?;
        (*nearest < end).then(|| Symbol { start, end, name: name.to_owned() })
    });
    symbols.collect()
}
