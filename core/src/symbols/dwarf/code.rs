//! The line and the inlined calls of every stretch of a function's machine code.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::DebugInfo;
use super::calls::{Call, Calls};
use super::lines::{self, Place};
use super::search::Hit;
use super::units::{Dwarf, Unit};
use crate::address::ElfAddr;
use crate::profile::{CodeLine, FileId, InlinedCall, MachineCode};

/// The index of a function, an address in it, and the place that holds from there on.
type Stretch = (usize, u64, Place);

impl DebugInfo<'_> {
    /// Fills in `lines` and `calls` of the `functions`, which are in address order.
    pub fn describe(
        &mut self,
        functions: &mut [MachineCode],
        file_id: &mut dyn FnMut(&str) -> Option<FileId>,
    ) {
        let ranges: Vec<_> = functions.iter().map(|f| f.start.0..f.start.0 + f.bytes.len() as u64).collect();
        let starts: Vec<u64> = ranges.iter().map(|range| range.start).collect();
        self.search(&starts, &vec![true; starts.len()], |hit| {
            let held: Vec<u64> = hit.held.iter().map(|&index| starts[index]).collect();
            let mut edges = with_entries(&hit, |dwarf, unit| Calls::edges(dwarf, unit, &held));
            edges.sort_unstable();
            edges.dedup();
            let stretches = stretches(&hit, &ranges, &edges);
            let mut addresses: Vec<u64> = stretches.iter().map(|&(_, address, _)| address).collect();
            addresses.sort_unstable();
            let (calls, innermost) = with_entries(&hit, |dwarf, unit| {
                let found = Calls::find(dwarf, unit, &addresses);
                (found.calls, found.innermost)
            });

            let mut files = FxHashMap::default();
            let mut file = |number| {
                let look_up = || file_id(&lines::file(&hit.units.dwarf, &hit.unit, number)?.path);
                *files.entry(number).or_insert_with(look_up)
            };
            for own in stretches.chunk_by(|a, b| a.0 == b.0) {
                let (code, mut ids) = (&mut functions[own[0].0], FxHashMap::default());
                for &(_, address, (number, line)) in own {
                    let innermost = innermost[addresses.partition_point(|&other| other < address)];
                    let call =
                        inlined_calls(&calls, innermost).into_iter().rev().fold(None, |caller, index| {
                            Some(*ids.entry(index).or_insert_with(|| {
                                let (file, line) = (calls[index].file.and_then(&mut file), calls[index].line);
                                code.calls.push(InlinedCall { file, line, caller });
                                code.calls.len() as u32 - 1
                            }))
                        });
                    let file = file(number);
                    if code
                        .lines
                        .last()
                        .is_none_or(|last| (last.file, last.line, last.call) != (file, line, call))
                    {
                        code.lines.push(CodeLine { address: ElfAddr(address), file, line, call });
                    }
                }
            }
            stretches.into_iter().map(|(index, ..)| index).collect()
        });
    }
}

/// The rows of the line table that lie in the held `ranges`, by function and address. One row may span
/// several inlined calls, so they are cut at the sorted `edges` of those.
fn stretches(hit: &Hit, ranges: &[Range<u64>], edges: &[u64]) -> Vec<Stretch> {
    let mut found = Vec::new();
    for (covered, place) in lines::rows(&hit.unit) {
        let first = hit.held.partition_point(|&index| ranges[index].end <= covered.begin);
        let overlapped = hit.held[first..].iter().take_while(|&&index| ranges[index].start < covered.end);
        for &index in overlapped {
            let (begin, end) = (covered.begin.max(ranges[index].start), covered.end.min(ranges[index].end));
            let cuts =
                edges[edges.partition_point(|&edge| edge <= begin)..].iter().take_while(|&&edge| edge < end);
            found.extend([&begin].into_iter().chain(cuts).map(|&address| (index, address, place)));
        }
    }
    // As for a single address, the first row that covers it counts.
    found.sort_by_key(|&(index, address, _)| (index, address));
    found.dedup_by_key(|&mut (index, address, _)| (index, address));
    found
}

/// Reads the entries of a unit, which for a split one are in another file.
fn with_entries<T>(hit: &Hit, read: impl for<'a> Fn(&Dwarf<'a>, &Unit<'a>) -> T) -> T {
    let split =
        hit.companions.with_split_unit(&hit.units.dwarf, &hit.unit, |_, dwarf, unit| read(&dwarf, &unit));
    split.unwrap_or_else(|| read(&hit.units.dwarf, &hit.unit))
}

/// From the innermost outwards, without the function that holds them.
fn inlined_calls(calls: &[Call], innermost: Option<usize>) -> Vec<usize> {
    let chain = std::iter::successors(innermost, |&index| calls[index].caller);
    chain.filter(|&index| calls[index].caller.is_some()).collect()
}
