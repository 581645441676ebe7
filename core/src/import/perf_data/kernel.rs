//! The kernel and all that it loads, which are one module since one kallsyms names them all.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::fields::Fields;
use super::header::Header;
use super::simpleperf::{CarriedFile, FileKind};
use crate::address::ElfAddr;
use crate::binary::{FileFinder, Role, Wanted};
use crate::events::{Identity, Symbol};
use crate::source::read_range;

/// As perf names it.
pub const PATH: &str = "[kernel.kallsyms]";
/// Where a 32-bit kernel can lie, and a 64-bit one.
pub const PLACES: [Range<u64>; 2] = [1 << 30..1 << 32, 1 << 63..u64::MAX];
const MAX_KALLSYMS: u64 = 256 << 20;

#[derive(Default)]
pub struct Kernel {
    /// A kernel symbol and where it was, which tells how the kernel was placed in that boot.
    anchor: Option<(String, u64)>,
    build_id: Option<Vec<u8>>,
    /// BPF programs and trampolines.
    loaded_code: Vec<Symbol>,
    /// Where each loadable module starts, by its path.
    module_starts: FxHashMap<String, u64>,
}

impl Kernel {
    /// For the kernel itself, `offset` is the address of the symbol that ends its name.
    pub fn map(&mut self, name: &str, start: u64, offset: u64, build_id: Option<Vec<u8>>) {
        match name.strip_prefix(PATH) {
            Some(anchor) => {
                self.anchor = Some((anchor.to_owned(), offset));
                self.build_id = self.build_id.take().or(build_id);
            }
            None => _ = self.module_starts.insert(name.to_owned(), start),
        }
    }

    pub fn add_symbol(&mut self, mut fields: Fields<'_>) -> Option<()> {
        const UNREGISTERED: u16 = 1;
        let (start, length, _type, flags) = (fields.u64()?, fields.u32()?, fields.u16()?, fields.u16()?);
        if flags & UNREGISTERED == 0 {
            let end = ElfAddr(start.checked_add(length.into())?);
            self.loaded_code.push(Symbol { start: ElfAddr(start), end, name: fields.text() });
        }
        Some(())
    }

    pub fn names(&self, addresses: &[ElfAddr], header: &Header, finder: &dyn FileFinder) -> Vec<Symbol> {
        let mut symbols = match header.simpleperf.kallsyms.as_str() {
            "" => kallsyms(&self.find_kallsyms(header, finder), self.anchor.as_ref(), addresses),
            carried => kallsyms(carried, None, addresses),
        };
        for (path, file) in &header.simpleperf.files {
            let Some(shift) = self.shift_of(path, file) else { continue };
            symbols.extend(file.symbols.iter().map(|Symbol { start, end, name }| {
                let [start, end] = [start, end].map(|address| ElfAddr(address.0.wrapping_add(shift)));
                Symbol { start, end, name: name.clone() }
            }));
        }
        symbols.extend_from_slice(&self.loaded_code);
        symbols
    }

    /// What makes addresses in memory of a file's own, if it is a part of the kernel.
    fn shift_of(&self, path: &str, file: &CarriedFile) -> Option<u64> {
        match file.kind {
            FileKind::Kernel => Some(0),
            FileKind::KernelModule => Some(
                self.module_starts.get(path)?.wrapping_add(file.code_offset?).wrapping_sub(file.code_address),
            ),
            _ => None,
        }
    }

    fn find_kallsyms(&self, header: &Header, finder: &dyn FileFinder) -> String {
        let build_id = header.build_ids.get(PATH).or(self.build_id.as_ref()).cloned();
        let identity = build_id.map_or(Identity::Unknown, Identity::BuildId);
        let wanted =
            Wanted { role: Role::KernelSymbols, identity, paths: vec![header.kernel_release.clone()] };
        let file = finder.candidates(&wanted).next();
        let text = file.and_then(|file| read_range(&*file, 0, file.size().min(MAX_KALLSYMS)).ok());
        String::from_utf8_lossy(&text.unwrap_or_default()).into_owned()
    }
}

fn is_kernel_address(address: u64) -> bool {
    PLACES.iter().any(|place| place.contains(&address))
}

/// The functions around the sorted `addresses`. The file may be from another boot of the same kernel.
fn kallsyms(text: &str, anchor: Option<&(String, u64)>, addresses: &[ElfAddr]) -> Vec<Symbol> {
    const LONGEST_FUNCTION: u64 = 1 << 18;
    let entries = text.lines().filter_map(|line| {
        let mut words = line.split_ascii_whitespace();
        let address =
            u64::from_str_radix(words.next()?, 16).ok().filter(|&address| is_kernel_address(address))?;
        Some((address, words.next()?, words.next()?, words.next().is_some()))
    });
    let mut entries: Vec<_> = entries.collect();
    let moved = anchor.filter(|anchor| is_kernel_address(anchor.1)).and_then(|(name, then)| {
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
