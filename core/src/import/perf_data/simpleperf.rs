//! What Android's simpleperf adds to the format. Above all, its files carry the names of the sampled code.

use prost::Message;
use rustc_hash::FxHashMap;

use super::fields::Fields;
use super::records::{Record, kind};
use crate::address::ElfAddr;
use crate::events::{Symbol, base_name};

mod feature {
    pub const FILES: u64 = 128;
    pub const META_INFO: u64 = 129;
    pub const PROTOBUF_FILES: u64 = 132;
}

/// The sections that are read.
pub const FEATURES: [u64; 3] = [feature::FILES, feature::META_INFO, feature::PROTOBUF_FILES];

/// Android's linker has this before each of its symbols, which would keep them from being demangled.
const IN_LINKER: &[u8] = b"__dl_";
const MAX_JOINED: usize = 64 << 20;

#[derive(Default)]
pub struct Additions {
    /// Since 2017 it moves each return address back into its call.
    pub has_callers_in_calls: bool,
    /// Recorded with `--trace-offcpu`.
    pub traces_waits: bool,
    /// A line for each event: `name,type,config`.
    pub events: String,
    pub kallsyms: String,
    /// By path.
    pub files: FxHashMap<String, CarriedFile>,
    /// The path of each process's perf map among `files`.
    symbol_maps: FxHashMap<u32, String>,
    pieces: Vec<u8>,
}

pub struct CarriedFile {
    pub kind: FileKind,
    /// The address at which its code starts.
    pub code_address: u64,
    /// Where that is in the file, or in a kernel module's memory. Early versions do not say.
    pub code_offset: Option<u64>,
    /// In address order. Mostly those with samples.
    pub symbols: Vec<Symbol>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum FileKind {
    Kernel,
    KernelModule,
    Elf,
    /// Java's bytecode, whose addresses are offsets in the file.
    Dex,
    SymbolMap,
}

impl Additions {
    /// None if the section is damaged. What came before the damage stands.
    pub fn add_feature(&mut self, feature: u64, mut fields: Fields<'_>) -> Option<()> {
        self.has_callers_in_calls |= feature != feature::FILES;
        while !fields.0.is_empty() {
            if feature == feature::META_INFO {
                match (fields.ended_text()?.as_str(), fields.ended_text()?) {
                    ("trace_offcpu", value) => self.traces_waits = value == "true",
                    ("event_type_info", value) => self.events = value,
                    _ => {}
                }
            } else {
                let entry = fields.u32().and_then(|size| fields.bytes(size.into()))?;
                let is_plain = feature == feature::FILES;
                self.add_file(if is_plain {
                    Entry::parse(Fields(entry))?
                } else {
                    Entry::decode(entry).ok()?
                });
            }
        }
        Some(())
    }

    /// Takes in one of simpleperf's own records. A large one comes in pieces.
    pub fn absorb(&mut self, record: &Record) {
        match record.kind {
            kind::KALLSYMS => self.kallsyms = Fields(&record.body).counted_text().unwrap_or_default(),
            kind::PIECE if self.pieces.len() < MAX_JOINED => self.pieces.extend(&record.body),
            kind::END_OF_PIECES => {
                let whole = std::mem::take(&mut self.pieces);
                let mut fields = Fields(&whole);
                if let (Some(kind::KALLSYMS), Some(_size)) = (fields.u32(), fields.u32()) {
                    self.kallsyms = fields.counted_text().unwrap_or_default();
                }
            }
            _ => {}
        }
    }

    pub fn symbol_map(&self, pid: u32) -> Option<&CarriedFile> {
        self.files.get(self.symbol_maps.get(&pid)?)
    }

    fn add_file(&mut self, entry: Entry) {
        use FileKind::*;
        let Some(&kind) = [Kernel, KernelModule, Elf, Dex, SymbolMap].get(entry.kind as usize) else {
            return;
        };
        let owner = base_name(&entry.path).strip_prefix("perf-").and_then(|rest| rest.strip_suffix(".map"));
        if let Some(pid) = owner.and_then(|pid| pid.parse().ok()).filter(|_| kind == SymbolMap) {
            self.symbol_maps.insert(pid, entry.path.clone());
        }
        let symbols = entry.symbols.into_iter().map(|EntrySymbol { address, size, name }| Symbol {
            start: ElfAddr(address),
            end: ElfAddr(address.saturating_add(size.into())),
            name: Fields(name.strip_prefix(IN_LINKER).unwrap_or(&name)).text(),
        });
        let mut symbols: Vec<_> = symbols.filter(|it| it.start < it.end && !it.name.is_empty()).collect();
        symbols.sort_by_key(|symbol| symbol.start);
        let code_offset = entry.in_elf.or(entry.in_module).map(|it| it.offset).filter(|&it| it != u64::MAX);
        self.files
            .insert(entry.path, CarriedFile { kind, code_address: entry.address, code_offset, symbols });
    }
}

impl CarriedFile {
    pub fn symbol_at(&self, address: u64) -> Option<&Symbol> {
        self.symbol_in(address, address.saturating_add(1))
    }

    /// Those that hold the sorted `addresses`.
    pub fn symbols_at(&self, addresses: &[ElfAddr]) -> Vec<Symbol> {
        let mut found = Vec::from_iter(addresses.iter().filter_map(|address| self.symbol_at(address.0)));
        found.dedup_by_key(|symbol| symbol.start);
        found.into_iter().cloned().collect()
    }

    /// The last one that has some of `start..end`.
    pub fn symbol_in(&self, start: u64, end: u64) -> Option<&Symbol> {
        let begun = &self.symbols[..self.symbols.partition_point(|symbol| symbol.start.0 < end)];
        begun.last().filter(|symbol| start < symbol.end.0)
    }
}

/// One file, as either section has it.
#[derive(Message)]
struct Entry {
    #[prost(string, tag = "1")]
    path: String,
    #[prost(uint32, tag = "2")]
    kind: u32,
    #[prost(uint64, tag = "3")]
    address: u64,
    #[prost(message, repeated, tag = "4")]
    symbols: Vec<EntrySymbol>,
    #[prost(message, optional, tag = "6")]
    in_elf: Option<EntryOffset>,
    #[prost(message, optional, tag = "7")]
    in_module: Option<EntryOffset>,
}

#[derive(Message)]
struct EntrySymbol {
    #[prost(uint64, tag = "1")]
    address: u64,
    #[prost(uint32, tag = "2")]
    size: u32,
    /// Java's names need not be UTF-8.
    #[prost(bytes = "vec", tag = "3")]
    name: Vec<u8>,
}

#[derive(Message)]
struct EntryOffset {
    #[prost(uint64, tag = "1")]
    offset: u64,
}

impl Entry {
    fn parse(mut fields: Fields<'_>) -> Option<Entry> {
        let (path, kind, address, count) =
            (fields.ended_text()?, fields.u32()?, fields.u64()?, fields.u32()?);
        let symbol = |_| {
            Some(EntrySymbol {
                address: fields.u64()?,
                size: fields.u32()?,
                name: fields.ended_text()?.into(),
            })
        };
        let symbols = (0..count).map(symbol).collect::<Option<_>>()?;
        let has_offset = [FileKind::Elf as u32, FileKind::KernelModule as u32].contains(&kind);
        let in_elf = fields.u64().filter(|_| has_offset).map(|offset| EntryOffset { offset });
        Some(Entry { path, kind, address, symbols, in_elf, in_module: None })
    }
}
