//! The payload of an embedded block: `Embedded` as columns, with addresses as differences.

use std::sync::Arc;

use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use super::container::Block;
use super::kind;
use super::wire::{BareCode, Call, CfiSection, Region, Wire};
use crate::address::ElfAddr;
use crate::events::{Embedded, FrameEntry, ModuleId, Symbol, UnwindFacts};

/// A block ends after this many bytes of names and CFI, well inside the limit.
const BLOCK_SIZE: usize = 2 << 20;

#[derive(Default, Serialize, Deserialize)]
pub(super) struct EmbeddedColumns {
    module: u32,
    symbol_ranges: Ranges,
    symbol_names: Vec<String>,
    cies: Vec<(CfiSection, ByteBuf)>,
    fde_ranges: Ranges,
    fde_cies: Vec<u32>,
    fdes: Vec<ByteBuf>,
    /// Each counts from the one before.
    call_addresses: Vec<i64>,
    calls: Vec<Call>,
    bare: Vec<BareCode>,
    regions: Vec<Region>,
}

#[derive(Default, Serialize, Deserialize)]
struct Ranges {
    /// Each start counts from the end before it.
    gaps: Vec<i64>,
    sizes: Vec<u64>,
    #[serde(skip)]
    last_end: u64,
}

impl Block {
    /// As few blocks as hold `instalments`.
    pub fn embedded(instalments: &[Embedded]) -> Vec<Block> {
        let mut packer = Packer::default();
        instalments.iter().filter(|embedded| !embedded.is_empty()).for_each(|embedded| packer.add(embedded));
        packer.end_block();
        packer.blocks
    }
}

#[derive(Default)]
struct Packer {
    blocks: Vec<Block>,
    parts: Vec<EmbeddedColumns>,
    size: usize,
}

impl Packer {
    fn add(&mut self, Embedded { module, symbols, unwind }: &Embedded) {
        for symbol in symbols {
            let part = self.part(*module, symbol.name.len());
            part.symbol_ranges.push(symbol.start, symbol.end);
            part.symbol_names.push(symbol.name.clone());
        }
        for entry in &unwind.entries {
            let part = self.part(*module, entry.cie.len() + entry.fde.len());
            let same = |(section, cie): &(CfiSection, ByteBuf)| {
                section.clone().unpack() == entry.section && cie[..] == *entry.cie
            };
            let index = part.cies.iter().position(same).unwrap_or_else(|| {
                part.cies.push((Wire::pack(entry.section), entry.cie.to_vec().into()));
                part.cies.len() - 1
            });
            part.fde_ranges.push(entry.start, entry.end);
            part.fde_cies.push(index as u32);
            part.fdes.push(entry.fde.clone().into());
        }
        for calls in unwind.calls.chunks(4096) {
            let part = self.part(*module, 10 * calls.len());
            let mut previous =
                part.call_addresses.iter().fold(0, |sum: u64, step| sum.wrapping_add_signed(*step));
            for &(ElfAddr(address), call) in calls {
                part.call_addresses
                    .push(address.wrapping_sub(std::mem::replace(&mut previous, address)) as i64);
                part.calls.push(Wire::pack(call));
            }
        }
        unwind.bare.iter().for_each(|bare| self.part(*module, 0).bare.push(Wire::pack(*bare)));
        unwind.regions.iter().for_each(|region| self.part(*module, 0).regions.push(Wire::pack(*region)));
    }

    fn part(&mut self, module: ModuleId, size: usize) -> &mut EmbeddedColumns {
        if self.size > BLOCK_SIZE {
            self.end_block();
        }
        self.size += 32 + size;
        if self.parts.last().is_none_or(|part| part.module != module.0) {
            self.parts.push(EmbeddedColumns { module: module.0, ..EmbeddedColumns::default() });
        }
        let last = self.parts.len() - 1;
        &mut self.parts[last]
    }

    fn end_block(&mut self) {
        if !self.parts.is_empty() {
            self.blocks.push(Block::new(kind::EMBEDDED, &std::mem::take(&mut self.parts)));
        }
        self.size = 0;
    }
}

impl EmbeddedColumns {
    pub(super) fn unpack(self) -> Embedded {
        let symbols = self.symbol_ranges.iter().zip(self.symbol_names);
        let cies: Vec<(_, Arc<[u8]>)> =
            self.cies.into_iter().map(|(kind, cie)| (kind.unpack(), cie[..].into())).collect();
        let entries = self.fde_ranges.iter().zip(self.fde_cies).zip(self.fdes);
        let entries = entries.filter_map(|(((start, end), cie), fde)| {
            let (section, cie) = cies.get(cie as usize)?.clone();
            Some(FrameEntry { start, end, section, cie, fde: fde.into_vec() })
        });
        let addresses = self.call_addresses.iter().scan(0, |address: &mut u64, step| {
            *address = address.wrapping_add_signed(*step);
            Some(ElfAddr(*address))
        });
        Embedded {
            module: ModuleId(self.module),
            symbols: symbols.map(|((start, end), name)| Symbol { start, end, name }).collect(),
            unwind: UnwindFacts {
                entries: entries.collect(),
                calls: addresses.zip(self.calls.unpack()).collect(),
                bare: self.bare.unpack(),
                regions: self.regions.unpack(),
            },
        }
    }
}

/// A module, a kind of fact about it, and the address that this concerns.
pub(super) type Key = (ModuleId, Fact, ElfAddr);

#[derive(PartialEq, Eq, Hash)]
pub(super) enum Fact {
    Symbol,
    Entry,
    Call,
    Region,
    Bare { is_return: bool },
}

/// Leaves only what has not come `before`, and notes that it now has.
pub(super) fn keep_new(Embedded { module, symbols, unwind }: &mut Embedded, before: &mut FxHashSet<Key>) {
    let mut is_new = |kind, address| before.insert((*module, kind, address));
    symbols.retain(|symbol| is_new(Fact::Symbol, symbol.start));
    unwind.entries.retain(|entry| is_new(Fact::Entry, entry.start));
    unwind.calls.retain(|&(address, _)| is_new(Fact::Call, address));
    unwind.regions.retain(|region| is_new(Fact::Region, region.start));
    unwind.bare.retain(|bare| is_new(Fact::Bare { is_return: bare.is_return }, bare.address));
}

impl Ranges {
    fn push(&mut self, start: ElfAddr, end: ElfAddr) {
        self.gaps.push(start.0.wrapping_sub(self.last_end) as i64);
        self.sizes.push(end.0.wrapping_sub(start.0));
        self.last_end = end.0;
    }

    fn iter(&self) -> impl Iterator<Item = (ElfAddr, ElfAddr)> {
        self.gaps.iter().zip(&self.sizes).scan(0, |end: &mut u64, (gap, size)| {
            let start = end.wrapping_add_signed(*gap);
            *end = start.wrapping_add(*size);
            Some((ElfAddr(start), ElfAddr(*end)))
        })
    }
}
