//! Finds the units that hold some addresses, without reading the others.
//!
//! `.debug_aranges` says which those are. It is often incomplete, since clang writes none, so for the
//! addresses that are left the other units are asked for their own ranges.

use std::collections::BTreeMap;

use gimli::Range;

use super::DebugInfo;
use super::calls::within;
use super::files::{Companions, DwarfFile};
use super::units::{Unit, Units};

/// Between units, what was read is dropped once it exceeds these. More stays where units refer to each
/// other, as after dwz or link-time optimization.
const MAX_RESIDENT: u64 = 2 << 20;
const MAX_RESIDENT_WITH_REFERENCES: u64 = 48 << 20;
const MAX_OPEN_UNITS: usize = 512;

/// A unit, and the unanswered addresses within its ranges.
pub struct Hit<'h, 'a> {
    pub units: &'h Units<'a>,
    pub companions: &'h Companions<'h>,
    pub unit: Unit<'a>,
    /// Ascending indexes of addresses.
    pub held: &'h [usize],
}

impl DebugInfo<'_> {
    /// Visits the units that claim the sorted `addresses`; `visit` returns the indexes that it answered.
    /// Only an address that is `worth_a_search` is a reason to look beyond `.debug_aranges`.
    pub(super) fn search(
        &mut self,
        addresses: &[u64],
        worth_a_search: &[bool],
        mut visit: impl FnMut(Hit) -> Vec<usize>,
    ) {
        let mut open = vec![true; addresses.len()];
        let mut try_unit = |units: &Units,
                            companions: &Companions,
                            offset,
                            claimed: Option<&Vec<usize>>,
                            open: &mut [bool]| {
            if claimed.is_none_or(|claimed| claimed.iter().any(|&index| open[index]))
                && let Some(unit) = units.read(offset)
            {
                let own_ranges =
                    || units.dwarf.unit_ranges(&unit).into_iter().flatten().map_while(Result::ok);
                let mut held = claimed.cloned().unwrap_or_else(|| held_in(own_ranges().collect(), addresses));
                held.retain(|&index| open[index]);
                if !held.is_empty() {
                    visit(Hit { units, companions, unit, held: &held })
                        .iter()
                        .for_each(|&index| open[index] = false);
                }
            }
        };

        let claims = self.read_aranges(addresses);
        let mut claimants = claims.iter();
        self.repeat(|units, companions| {
            claimants.next().map(|(&offset, held)| try_unit(units, companions, offset, Some(held), &mut open))
        });

        let is_sought = |index: usize| open[index] && worth_a_search[index];
        if claims.values().flatten().copied().any(is_sought) {
            // The table has misled us, so it is no reason to skip a unit.
            self.listed.clear();
        }
        if (0..addresses.len()).any(is_sought) {
            let listed = self.listed.clone();
            self.for_each_unit(|units, companions, offset| {
                if !listed.contains(&offset) {
                    try_unit(units, companions, offset, None, &mut open);
                }
            });
        }
    }

    pub(super) fn for_each_unit(&mut self, mut visit: impl FnMut(&Units, &Companions, u64)) {
        let mut offset = 0;
        self.repeat(|units, companions| {
            visit(units, companions, offset);
            units.after(offset).map(|next| offset = next)
        });
    }

    /// Runs `step` until it gives None, keeping the memory bounded in between.
    fn repeat(&mut self, mut step: impl FnMut(&Units, &Companions) -> Option<()>) {
        let mut starts = self.listed.clone();
        loop {
            let units = Units::of_files(&self.main, self.supplement.as_ref(), starts);
            let limit = || if units.open_count() == 0 { MAX_RESIDENT } else { MAX_RESIDENT_WITH_REFERENCES };
            while self.resident() < limit() && units.open_count() < MAX_OPEN_UNITS {
                if step(&units, &self.companions).is_none() {
                    return;
                }
            }
            starts = units.into_starts();
            let packages = self.companions.packages.get_mut().into_iter().flatten();
            packages.chain(&mut self.supplement).chain([&mut self.main]).for_each(DwarfFile::release);
        }
    }

    fn resident(&self) -> u64 {
        let packages = self.companions.packages.get().into_iter().flatten();
        packages.chain(&self.supplement).chain([&self.main]).map(DwarfFile::resident).sum()
    }

    /// The indexes of the addresses that each unit claims, by the unit's offset.
    fn read_aranges(&mut self, addresses: &[u64]) -> BTreeMap<u64, Vec<usize>> {
        let mut ranges: BTreeMap<u64, Vec<Range>> = BTreeMap::new();
        for header in self.main.dwarf().debug_aranges.headers().map_while(Result::ok) {
            let offset = header.debug_info_offset().0;
            for entry in header.entries().map_while(Result::ok) {
                self.listed.insert(offset);
                if !within(addresses, &entry.range()).is_empty() {
                    ranges.entry(offset).or_default().push(entry.range());
                }
            }
        }
        ranges.into_iter().map(|(offset, ranges)| (offset, held_in(ranges, addresses))).collect()
    }
}

/// The ascending indexes of the addresses in any of the ranges.
fn held_in(mut ranges: Vec<Range>, addresses: &[u64]) -> Vec<usize> {
    ranges.sort_unstable_by_key(|range| range.begin);
    let mut held: Vec<usize> = Vec::new();
    for indexes in ranges.iter().map(|range| within(addresses, range)) {
        held.extend(indexes.start.max(held.last().map_or(0, |last| last + 1))..indexes.end);
    }
    held
}
