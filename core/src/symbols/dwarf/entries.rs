//! Steps through a unit's entries, for a caller that reads few of them.
//!
//! Most entries describe types, and have the same size as all others of their abbreviation. That size is
//! added up once, so passing such an entry takes no look at its attributes.

use gimli::{Abbreviation, AttributeSpecification, AttributeValue, EntriesRaw, Reader, UnitOffset};

use super::bytes::Bytes;
use super::units::Unit;

/// Compilers number a unit's abbreviations from one, and need some hundreds.
const MAX_REMEMBERED_CODE: u64 = 1 << 12;

pub struct Entries<'u, 'a> {
    unit: &'u Unit<'a>,
    input: Bytes<'a>,
    /// The offset at which the unit ends.
    end: u64,
    next_depth: isize,
    /// By abbreviation code.
    layouts: Vec<Option<Layout<'u>>>,
}

/// An entry whose attributes are next in the input.
#[derive(Clone, Copy)]
pub struct Head<'u> {
    pub offset: u64,
    pub depth: isize,
    pub layout: Layout<'u>,
}

#[derive(Clone, Copy)]
pub struct Layout<'u> {
    pub abbreviation: &'u Abbreviation,
    pub has_address: bool,
    /// Whether the last attribute says where the entry's children end, as gcc writes it.
    ends_in_sibling: bool,
    /// Of all the attributes, unless that varies.
    size: Option<u32>,
}

impl<'u, 'a> Entries<'u, 'a> {
    pub fn new(unit: &'u Unit<'a>) -> gimli::Result<Self> {
        let input = unit.header.range_from(unit.header.root_offset()..)?;
        let end = unit.header.length_including_self();
        Ok(Entries { unit, input, end, next_depth: 0, layouts: Vec::new() })
    }

    /// Call one of `read`, `skip` and `read_sibling` before calling this again.
    #[inline]
    pub fn next_head(&mut self) -> gimli::Result<Option<Head<'u>>> {
        while !self.input.is_empty() {
            let (offset, depth) = (self.offset(), self.next_depth);
            let code = self.input.read_uleb128()?;
            if code == 0 {
                self.next_depth -= 1;
                continue;
            }
            let known = usize::try_from(code).ok().and_then(|code| *self.layouts.get(code)?);
            let layout = known.map_or_else(|| self.learn(code), Ok)?;
            self.next_depth += isize::from(layout.abbreviation.has_children());
            return Ok(Some(Head { offset, depth, layout }));
        }
        Ok(None)
    }

    /// Lets `read` take the attributes.
    #[inline]
    pub fn read<T>(
        &mut self,
        read: impl FnOnce(&mut EntriesRaw<'u, Bytes<'a>>) -> gimli::Result<T>,
    ) -> gimli::Result<T> {
        let (unit, start) = (self.unit, self.offset());
        let mut raw = EntriesRaw::new(self.input, unit.encoding(), &unit.abbreviations, UnitOffset(start));
        let found = read(&mut raw)?;
        self.input.skip(raw.next_offset().0 - start)?;
        Ok(found)
    }

    #[inline]
    pub fn skip(&mut self, layout: Layout) -> gimli::Result<()> {
        match layout.size {
            Some(size) => self.input.skip(size.into()),
            None => self.read(|raw| raw.skip_attributes(layout.abbreviation.attributes())),
        }
    }

    /// Skips the attributes, and gives the offset of the entry's sibling if they end in it.
    #[inline]
    pub fn read_sibling(&mut self, layout: Layout) -> gimli::Result<Option<u64>> {
        let ([others @ .., last], true) = (layout.abbreviation.attributes(), layout.ends_in_sibling) else {
            return self.skip(layout).map(|()| None);
        };
        if let (Some(size), gimli::DW_FORM_ref4) = (layout.size, last.form()) {
            self.input.skip(u64::from(size) - 4)?;
            return Ok(Some(self.input.read_u32()?.into()));
        }
        self.read(|raw| {
            raw.skip_attributes(others)?;
            Ok(offset_in_unit(raw.read_attribute(*last)?.raw_value()))
        })
    }

    /// Passes the children of `head`, unless `sibling` lies behind or outside the unit. Says whether it moved.
    #[inline]
    pub fn leap(&mut self, head: Head, sibling: u64) -> bool {
        let distance = sibling.saturating_sub(self.offset());
        let has_moved = distance > 0 && self.input.skip(distance).is_ok();
        if has_moved {
            self.next_depth = head.depth;
        }
        has_moved
    }

    #[inline]
    fn offset(&self) -> u64 {
        self.end - self.input.len()
    }

    #[cold]
    fn learn(&mut self, code: u64) -> gimli::Result<Layout<'u>> {
        let unit = self.unit;
        let abbreviation = unit.abbreviations.get(code).ok_or(gimli::Error::InvalidAbbreviationCode(code))?;
        let attributes = abbreviation.attributes();
        let add = |sum: u32, it: &AttributeSpecification| sum.checked_add(it.size(&unit.header)? as u32);
        let layout = Layout {
            abbreviation,
            has_address: attributes.iter().any(is_address),
            ends_in_sibling: attributes.last().is_some_and(|last| last.name() == gimli::DW_AT_sibling),
            size: attributes.iter().try_fold(0, add),
        };
        if code < MAX_REMEMBERED_CODE {
            self.layouts.resize(self.layouts.len().max(code as usize + 1), None);
            self.layouts[code as usize] = Some(layout);
        }
        Ok(layout)
    }
}

pub fn offset_in_unit(value: AttributeValue<Bytes>) -> Option<u64> {
    let AttributeValue::UnitRef(offset) = value else { return None };
    Some(offset.0)
}

fn is_address(specification: &AttributeSpecification) -> bool {
    matches!(specification.name(), gimli::DW_AT_low_pc | gimli::DW_AT_ranges)
}
