//! Inline frames and lines from DWARF, reading only the units that hold the addresses.
//!
//! `.debug_aranges` says which those are. It is often incomplete, since clang writes none, so for the
//! addresses that are left the other units are asked for their own ranges.

mod bytes;
mod calls;
mod cpp;
mod files;
mod frames;
mod lines;
mod units;

use std::collections::{BTreeMap, BTreeSet};

use gimli::{DwarfFileType, Range};

use super::ResolvedFrame;
use super::resolved::Interner;
use crate::address::ElfAddr;
use crate::elf::{FileFinder, ModuleFiles};
use crate::events::Symbol;
use calls::within;
use files::{Companions, DwarfFile};
use units::{Unit, Units};

/// Between units, what was read is dropped once it exceeds these.
const MAX_RESIDENT: u64 = 48 << 20;
const MAX_OPEN_UNITS: usize = 512;

pub struct Query {
    pub address: ElfAddr,
    /// The function that the address's symbol names.
    pub function: Option<u32>,
    /// Whether to look beyond `.debug_aranges` for its sake.
    pub worth_a_search: bool,
    /// The answer, innermost first.
    pub frames: Option<Vec<ResolvedFrame>>,
}

type SymbolAt<'s> = &'s dyn Fn(ElfAddr) -> Option<Symbol>;

pub struct DebugInfo<'f> {
    main: DwarfFile,
    supplement: Option<DwarfFile>,
    companions: Companions<'f>,
    /// The offsets of the units that `.debug_aranges` lists.
    listed: BTreeSet<u64>,
}

impl<'f> DebugInfo<'f> {
    pub fn open(module_path: &str, files: &ModuleFiles, finder: &'f dyn FileFinder) -> Option<Self> {
        let elf = files.iter().find(|elf| elf.has_dwarf())?;
        let owners = files.iter().map(|elf| elf.source().name()).chain([module_path]);
        let companions = Companions::new(finder, owners.map(str::to_owned).collect());
        let (main, supplement) = (DwarfFile::load(elf, DwarfFileType::Main), companions.supplement(elf));
        Some(DebugInfo { main, supplement, companions, listed: BTreeSet::new() })
    }

    /// The queries are sorted by address.
    pub(super) fn answer(&mut self, queries: &mut [Query], symbol_at: SymbolAt, interner: &mut Interner) {
        let addresses: Vec<u64> = queries.iter().map(|query| query.address.0).collect();
        let mut answer = |units: &Units<'_>,
                          companions: &Companions,
                          offset,
                          held: Option<&[usize]>,
                          queries: &mut [Query]| {
            let is_open = |&index: &usize| queries[index].frames.is_none();
            if held.is_some_and(|held| !held.iter().any(is_open)) {
                return;
            }
            let Some(unit) = units.read(offset) else { return };
            let mut held = held.map_or_else(|| held_by(units, &unit, &addresses), <[usize]>::to_vec);
            held.retain(is_open);
            let mut own = pick(queries, held);
            if !own.is_empty() {
                frames::answer(units, unit, companions, &mut own, symbol_at, interner);
            }
        };

        let claims = self.read_aranges(&addresses);
        let mut claimants = claims.iter();
        self.repeat(|units, companions| {
            let (&offset, held) = claimants.next()?;
            answer(units, companions, offset, Some(held), queries);
            Some(())
        });

        let is_open = |query: &Query| query.frames.is_none() && query.worth_a_search;
        let misled = claims.values().flatten().any(|&index| is_open(&queries[index]));
        if misled {
            self.listed.clear();
        }
        if queries.iter().any(is_open) {
            let (mut offset, listed) = (0, self.listed.clone());
            self.repeat(|units, companions| {
                if !listed.contains(&offset) {
                    answer(units, companions, offset, None, queries);
                }
                offset = units.after(offset)?;
                Some(())
            });
        }
    }

    /// Runs `step` until it gives None, keeping the memory bounded in between.
    fn repeat(&mut self, mut step: impl FnMut(&Units<'_>, &Companions<'f>) -> Option<()>) {
        loop {
            let units = Units::of_files(&self.main, self.supplement.as_ref(), self.listed.clone());
            let files = || {
                [&self.main]
                    .into_iter()
                    .chain(&self.supplement)
                    .chain(self.companions.packages.get().into_iter().flatten())
            };
            while files().map(DwarfFile::resident).sum::<u64>() < MAX_RESIDENT
                && units.open_count() < MAX_OPEN_UNITS
            {
                if step(&units, &self.companions).is_none() {
                    return;
                }
            }
            drop(units);
            let packages = self.companions.packages.get_mut().into_iter().flatten();
            [&mut self.main]
                .into_iter()
                .chain(&mut self.supplement)
                .chain(packages)
                .for_each(DwarfFile::release);
        }
    }

    /// The indexes of the addresses that each unit claims, by the unit's offset.
    fn read_aranges(&mut self, addresses: &[u64]) -> BTreeMap<u64, Vec<usize>> {
        let mut claims: BTreeMap<u64, Vec<usize>> = BTreeMap::new();
        for header in self.main.dwarf().debug_aranges.headers().map_while(Result::ok) {
            let offset = header.debug_info_offset().0;
            let ranges: Vec<Range> =
                header.entries().map_while(Result::ok).map(|entry| entry.range()).collect();
            if !ranges.is_empty() {
                self.listed.insert(offset);
            }
            let held = held_in(ranges, addresses);
            if !held.is_empty() {
                claims.entry(offset).or_default().extend(held);
            }
        }
        claims
    }
}

/// The indexes of the addresses within the ranges that a unit states itself.
fn held_by<'a>(units: &Units<'a>, unit: &Unit<'a>, addresses: &[u64]) -> Vec<usize> {
    let ranges = units.dwarf.unit_ranges(unit).into_iter().flatten().map_while(Result::ok);
    held_in(ranges.collect(), addresses)
}

fn held_in(mut ranges: Vec<Range>, addresses: &[u64]) -> Vec<usize> {
    ranges.sort_unstable_by_key(|range| range.begin);
    let mut held: Vec<usize> = Vec::new();
    for indexes in ranges.iter().map(|range| within(addresses, range)) {
        held.extend(indexes.start.max(held.last().map_or(0, |last| last + 1))..indexes.end);
    }
    held
}

fn pick(queries: &mut [Query], mut indexes: Vec<usize>) -> Vec<&mut Query> {
    indexes.sort_unstable();
    indexes.dedup();
    let (mut rest, mut passed) = (queries.iter_mut(), 0);
    let next = |index: usize| rest.nth(index - std::mem::replace(&mut passed, index + 1));
    indexes.into_iter().filter_map(next).collect()
}
