//! Finds the function around each address and the calls inlined there, in one pass over a unit.

use gimli::{AttributeSpecification, AttributeValue, DwTag, EntriesRaw, Range};

use super::bytes::Bytes;
use super::entries::{Entries, Head, offset_in_unit};
use super::units::{Dwarf, Unit, Value, is_class};

/// Calls inlined deeper than this count as part of their caller.
const MAX_INLINE_DEPTH: usize = 1024;

#[derive(Default)]
pub struct Calls<'a> {
    /// Those that hold one of the addresses.
    pub calls: Vec<Call>,
    /// For each address, an index into `calls`.
    pub innermost: Vec<Option<usize>>,
    /// The functions of this unit that have code of their own: their origin, and an address in them.
    pub instances: Vec<(Value<'a>, u64)>,
    /// Only gathered for `edges`.
    edges: Option<Vec<u64>>,
    has_leapt: bool,
}

/// A function, or a call that was inlined into `caller`.
pub struct Call {
    pub entry: u64,
    pub caller: Option<usize>,
    pub file: Option<u64>,
    pub line: u32,
}

impl<'a> Calls<'a> {
    pub fn find(dwarf: &Dwarf<'a>, unit: &Unit<'a>, addresses: &[u64]) -> Calls<'a> {
        let walked = |pace| {
            let mut calls = Calls { innermost: vec![None; addresses.len()], ..Default::default() };
            // What was found before any damage is still good.
            let _ = calls.walk(dwarf, unit, addresses, pace);
            calls
        };
        let calls = walked(Pace::Leaping);
        // A function may be described within another that holds none of the addresses, as lambdas are.
        if calls.has_leapt && calls.innermost.contains(&None) { walked(Pace::Thorough) } else { calls }
    }

    /// Every address at which an inlined call begins or ends, in the functions that hold one of `addresses`.
    pub fn edges(dwarf: &Dwarf<'a>, unit: &Unit<'a>, addresses: &[u64]) -> Vec<u64> {
        let innermost = vec![None; addresses.len()];
        let mut calls = Calls { innermost, edges: Some(Vec::new()), ..Default::default() };
        let _ = calls.walk(dwarf, unit, addresses, Pace::Thorough);
        calls.edges.unwrap_or_default()
    }

    fn walk(
        &mut self,
        dwarf: &Dwarf<'a>,
        unit: &Unit<'a>,
        addresses: &[u64],
        pace: Pace,
    ) -> gimli::Result<()> {
        let mut entries = Entries::new(unit)?;
        // The functions and calls around the next entry: their depth, and their index if they were hit.
        let mut around: Vec<(isize, Option<usize>)> = Vec::new();
        let mut ranges = Vec::new();
        while let Some(head) = entries.next_head()? {
            let Head { offset: entry, depth, layout } = head;
            let tag = layout.abbreviation.tag();
            while around.pop_if(|outer| outer.0 >= depth).is_some() {}
            let caller = around.last().and_then(|outer| outer.1).filter(|_| tag != gimli::DW_TAG_subprogram);
            let may_hit = match tag {
                gimli::DW_TAG_subprogram => layout.has_address,
                gimli::DW_TAG_inlined_subroutine => caller.is_some() && around.len() <= MAX_INLINE_DEPTH,
                _ => false,
            };
            let sibling = if may_hit {
                let attributes =
                    entries.read(|raw| Attributes::read(raw, layout.abbreviation.attributes()))?;
                ranges.clear();
                // A damaged list of ranges costs only its own entry.
                let _ = attributes.ranges(dwarf, unit, &mut ranges);
                let call = Call { entry, caller, file: attributes.call_file, line: attributes.call_line };
                let mut hit = self.add(call, &ranges, addresses);
                if let (Some(edges), Some(_)) = (&mut self.edges, caller) {
                    edges.extend(ranges.iter().flat_map(|range| [range.begin, range.end]));
                    // The calls within it count too, whether or not it holds an address.
                    hit = caller;
                }
                if let (None, Some(origin), Some(range)) = (caller, attributes.origin, ranges.first()) {
                    self.instances.push((origin, range.begin));
                }
                around.push((depth, hit));
                attributes.sibling.filter(|_| hit.is_none())
            } else if tag == gimli::DW_TAG_subprogram || is_type_with_children(tag) {
                entries.read_sibling(layout)?
            } else {
                entries.skip(layout)?;
                None
            };
            if let (Pace::Leaping, Some(sibling)) = (pace, sibling) {
                self.has_leapt |= entries.leap(head, sibling);
            }
        }
        Ok(())
    }

    /// Keeps the call, and returns its index, if it holds an address that its caller holds.
    fn add(&mut self, call: Call, ranges: &[Range], addresses: &[u64]) -> Option<usize> {
        let mut hit = None;
        for range in ranges {
            let held = &mut self.innermost[within(addresses, range)];
            for innermost in held.iter_mut().filter(|innermost| **innermost == call.caller) {
                hit = Some(self.calls.len());
                *innermost = hit;
            }
        }
        self.calls.extend(hit.map(|_| call));
        hit
    }
}

#[derive(Clone, Copy)]
enum Pace {
    /// Leaps over the children of entries that hold no address, where gcc says how far they go.
    Leaping,
    Thorough,
}

/// The indexes of the sorted `addresses` that lie in `range`. Linkers move what they discard to
/// address 0 or 1, where it may overlap real code, so such a range holds none.
pub fn within(addresses: &[u64], range: &Range) -> std::ops::Range<usize> {
    let start = addresses.partition_point(|&address| address < range.begin);
    let held = if is_discarded(range.begin) { &[] } else { &addresses[start..] };
    start..start + held.partition_point(|&address| address < range.end)
}

pub fn is_discarded(start: u64) -> bool {
    start <= 1
}

fn is_type_with_children(tag: DwTag) -> bool {
    is_class(tag)
        || matches!(
            tag,
            gimli::DW_TAG_enumeration_type | gimli::DW_TAG_subroutine_type | gimli::DW_TAG_array_type
        )
}

#[derive(Default)]
struct Attributes<'a> {
    low: Option<Value<'a>>,
    high: Option<Value<'a>>,
    ranges: Option<Value<'a>>,
    origin: Option<Value<'a>>,
    sibling: Option<u64>,
    call_file: Option<u64>,
    call_line: u32,
}

impl<'a> Attributes<'a> {
    fn read(
        entries: &mut EntriesRaw<Bytes<'a>>,
        specifications: &[AttributeSpecification],
    ) -> gimli::Result<Self> {
        let mut own = Attributes::default();
        for &specification in specifications {
            let attribute = entries.read_attribute(specification)?;
            match attribute.name() {
                gimli::DW_AT_low_pc => own.low = Some(attribute.value()),
                gimli::DW_AT_high_pc => own.high = Some(attribute.value()),
                gimli::DW_AT_ranges => own.ranges = Some(attribute.value()),
                gimli::DW_AT_abstract_origin => own.origin = Some(attribute.value()),
                gimli::DW_AT_sibling => own.sibling = offset_in_unit(attribute.raw_value()),
                gimli::DW_AT_call_file => own.call_file = attribute.udata_value(),
                gimli::DW_AT_call_line => own.call_line = attribute.udata_value().unwrap_or(0) as u32,
                _ => {}
            }
        }
        Ok(own)
    }

    fn ranges(&self, dwarf: &Dwarf<'a>, unit: &Unit<'a>, ranges: &mut Vec<Range>) -> Option<()> {
        if let Some(list) = self.ranges {
            ranges.extend(dwarf.attr_ranges(unit, list).ok()??.map_while(Result::ok));
        } else {
            let begin = dwarf.attr_address(unit, self.low?).ok()??;
            let end = match self.high? {
                AttributeValue::Udata(size) => begin.checked_add(size)?,
                high => dwarf.attr_address(unit, high).ok()??,
            };
            ranges.push(Range { begin, end });
        }
        Some(())
    }
}
