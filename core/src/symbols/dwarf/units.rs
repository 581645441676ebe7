//! Opens units on demand, and follows references between their entries.

use std::cell::{OnceCell, RefCell};
use std::collections::BTreeSet;
use std::rc::Rc;

use gimli::{AttributeValue, DebugInfoOffset, DwAt, DwTag, UnitOffset};
use rustc_hash::FxHashMap;

use super::bytes::Bytes;
use super::entries::{Entries, Head};
use super::files::DwarfFile;
use super::lines;
use crate::profile::SourceFile;

pub type Dwarf<'a> = gimli::Dwarf<Bytes<'a>>;
pub type Unit<'a> = gimli::Unit<Bytes<'a>>;
pub type Value<'a> = AttributeValue<Bytes<'a>>;
/// Tells entries apart, whichever file and unit they are in.
pub type EntryKey = (usize, u64);

/// The units of one file.
pub struct Units<'a> {
    pub dwarf: Dwarf<'a>,
    supplement: Option<Box<Units<'a>>>,
    /// Offsets at which units are known to start.
    starts: RefCell<BTreeSet<u64>>,
    open: RefCell<FxHashMap<u64, Option<Rc<OpenUnit<'a>>>>>,
}

pub struct OpenUnit<'a> {
    pub unit: Unit<'a>,
    scopes: OnceCell<Vec<Scope>>,
}

/// An entry that qualifies the names of those in `start + 1..end`.
struct Scope {
    start: u64,
    end: u64,
    parent: Option<usize>,
}

impl<'a> Units<'a> {
    pub fn new(dwarf: Dwarf<'a>) -> Self {
        Units { dwarf, supplement: None, starts: Default::default(), open: Default::default() }
    }

    pub fn of_files(file: &'a DwarfFile, supplement: Option<&'a DwarfFile>, starts: BTreeSet<u64>) -> Self {
        let mut dwarf = file.dwarf();
        dwarf.sup = supplement.map(|supplement| supplement.dwarf().into());
        let supplement = supplement.map(|supplement| Box::new(Units::new(supplement.dwarf())));
        Units { dwarf, supplement, starts: starts.into(), open: Default::default() }
    }

    pub fn into_starts(self) -> BTreeSet<u64> {
        self.starts.into_inner()
    }

    /// Where the unit after the one at `offset` would start.
    pub fn after(&self, offset: u64) -> Option<u64> {
        Some(offset + self.header(offset)?.length_including_self())
    }

    pub fn open_count(&self) -> usize {
        self.open.borrow().len() + self.supplement.as_ref().map_or(0, |units| units.open_count())
    }

    pub fn read(&self, offset: u64) -> Option<Unit<'a>> {
        self.dwarf.unit(self.header(offset)?).ok()
    }

    fn header(&self, offset: u64) -> Option<gimli::UnitHeader<Bytes<'a>>> {
        self.dwarf.debug_info.header_from_offset(DebugInfoOffset(offset)).ok()
    }

    fn entry_at(&self, offset: u64) -> Option<Entry<'_, 'a>> {
        let mut starts = self.starts.borrow_mut();
        let mut start = starts.range(..=offset).next_back().copied().unwrap_or(0);
        let mut open = self.open.borrow_mut();
        loop {
            let length = match open.get(&start) {
                Some(Some(known)) => known.unit.header.length_including_self(),
                _ => self.header(start)?.length_including_self(),
            };
            if offset - start < length {
                break;
            }
            start += length;
            starts.insert(start);
        }
        let unit = open.entry(start).or_insert_with(|| self.read(start).map(OpenUnit::new)).clone()?;
        Entry::new(self, unit, offset - start)
    }
}

impl<'a> OpenUnit<'a> {
    pub fn new(unit: Unit<'a>) -> Rc<Self> {
        Rc::new(OpenUnit { unit, scopes: OnceCell::new() })
    }

    /// Entries do not point to their parents, so finding those takes a pass over the unit.
    fn read_scopes(&self, scopes: &mut Vec<Scope>) -> gimli::Result<()> {
        let mut entries = Entries::new(&self.unit)?;
        let mut open: Vec<(isize, usize)> = Vec::new();
        while let Some(Head { offset: start, depth, layout }) = entries.next_head()? {
            while let Some((_, closed)) = open.pop_if(|scope| scope.0 >= depth) {
                scopes[closed].end = start;
            }
            entries.skip(layout)?;
            let tag = layout.abbreviation.tag();
            let qualifies =
                is_class(tag) || matches!(tag, gimli::DW_TAG_namespace | gimli::DW_TAG_subprogram);
            if qualifies && layout.abbreviation.has_children() {
                scopes.push(Scope { start, end: u64::MAX, parent: open.last().map(|scope| scope.1) });
                open.push((depth, scopes.len() - 1));
            }
        }
        Ok(())
    }

    fn scopes(&self) -> &[Scope] {
        self.scopes.get_or_init(|| {
            let mut scopes = Vec::new();
            // The scopes before any damage are still good.
            let _ = self.read_scopes(&mut scopes);
            scopes
        })
    }
}

/// A debugging information entry, with what it takes to follow its references.
#[derive(Clone)]
pub struct Entry<'u, 'a> {
    units: &'u Units<'a>,
    open: Rc<OpenUnit<'a>>,
    entry: gimli::DebuggingInformationEntry<Bytes<'a>>,
}

impl<'u, 'a> Entry<'u, 'a> {
    pub fn new(units: &'u Units<'a>, open: Rc<OpenUnit<'a>>, offset: u64) -> Option<Self> {
        let entry = open.unit.entry(UnitOffset(offset)).ok()?;
        Some(Entry { units, open, entry })
    }

    pub fn key(&self) -> EntryKey {
        let (file, unit) = self.unit_key();
        (file, unit + self.entry.offset().0)
    }

    pub fn unit_key(&self) -> EntryKey {
        (std::ptr::from_ref(self.units).addr(), self.open.unit.header.offset().0)
    }

    pub fn is_in(&self, units: &Units, open: &OpenUnit) -> bool {
        self.unit_key() == (std::ptr::from_ref(units).addr(), open.unit.header.offset().0)
    }

    /// The file of that number in its unit's line table.
    pub fn file(&self, number: u64) -> Option<SourceFile> {
        lines::file(&self.units.dwarf, &self.open.unit, number)
    }

    pub fn tag(&self) -> DwTag {
        self.entry.tag()
    }

    pub fn value(&self, name: DwAt) -> Option<Value<'a>> {
        self.entry.attr_value(name)
    }

    pub fn number(&self, name: DwAt) -> Option<u64> {
        self.entry.attr(name)?.udata_value()
    }

    pub fn text(&self, name: DwAt) -> Option<String> {
        self.units.dwarf.attr_string(&self.open.unit, self.value(name)?).ok()?.text()
    }

    pub fn follow(&self, name: DwAt) -> Option<Self> {
        follow(self.units, &self.open, self.value(name)?)
    }

    /// This entry, then those that it completes: its abstract instance and its declaration.
    pub fn origins(&self) -> impl Iterator<Item = Self> + use<'u, 'a> {
        const MAX_ORIGINS: usize = 8;
        let next = |entry: &Self| {
            entry.follow(gimli::DW_AT_abstract_origin).or_else(|| entry.follow(gimli::DW_AT_specification))
        };
        std::iter::successors(Some(self.clone()), next).take(MAX_ORIGINS)
    }

    /// The namespace, class or function around this entry.
    pub fn scope(&self) -> Option<Self> {
        let (scopes, offset) = (self.open.scopes(), self.entry.offset().0);
        let before = scopes.partition_point(|scope| scope.start < offset).checked_sub(1);
        let mut outward = std::iter::successors(before, |&index| scopes[index].parent);
        self.at(scopes[outward.find(|&index| offset < scopes[index].end)?].start)
    }

    /// The classes and functions whose scope is this entry, even if they are within blocks.
    pub fn inner_scopes(&self) -> impl Iterator<Item = Self> {
        let scopes = self.open.scopes();
        let own = scopes.binary_search_by_key(&self.entry.offset().0, |scope| scope.start).ok();
        let inside = own.into_iter().flat_map(move |own| {
            scopes[own + 1..].iter().take_while(move |scope| scope.start < scopes[own].end)
        });
        inside.filter(move |scope| scope.parent == own).filter_map(|scope| self.at(scope.start))
    }

    pub fn children(&self) -> Vec<Self> {
        let mut children = Vec::new();
        if let Ok(mut tree) = self.open.unit.entries_tree(Some(self.entry.offset()))
            && let Ok(root) = tree.root()
        {
            let mut nodes = root.children();
            while let Ok(Some(node)) = nodes.next() {
                children.push(Entry {
                    units: self.units,
                    open: self.open.clone(),
                    entry: node.entry().clone(),
                });
            }
        }
        children
    }

    fn at(&self, offset: u64) -> Option<Self> {
        Entry::new(self.units, self.open.clone(), offset)
    }
}

/// The entry to which an attribute in `open` refers.
pub fn follow<'u, 'a>(
    units: &'u Units<'a>,
    open: &Rc<OpenUnit<'a>>,
    value: Value<'a>,
) -> Option<Entry<'u, 'a>> {
    match value {
        AttributeValue::UnitRef(offset) => Entry::new(units, open.clone(), offset.0),
        AttributeValue::DebugInfoRef(offset) => units.entry_at(offset.0),
        AttributeValue::DebugInfoRefSup(offset) => units.supplement.as_ref()?.entry_at(offset.0),
        _ => None,
    }
}

pub fn is_class(tag: DwTag) -> bool {
    matches!(tag, gimli::DW_TAG_class_type | gimli::DW_TAG_structure_type | gimli::DW_TAG_union_type)
}
