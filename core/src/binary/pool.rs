//! Files that the user hands over, in any order and under any name.

use std::sync::Arc;

use super::elf::identity;
use super::{Elf, ElfError, FileFinder, Role, Wanted};
use crate::events::{Identity, base_name};
use crate::source::Source;

#[derive(Clone, Default)]
pub struct Pool {
    entries: Vec<Entry>,
}

#[derive(Clone)]
struct Entry {
    name: String,
    size: u64,
    build_id: Option<Vec<u8>>,
    /// The role of a file that has no id to be known by.
    role: Option<Role>,
    open: Arc<dyn Fn() -> Option<Source> + Send + Sync>,
}

impl Pool {
    /// Takes a binary, a debug file, a `.dwo`, a `.dwp`, a perf map, a jitdump or `kallsyms`.
    pub fn add(&mut self, source: Source) -> Result<(), ElfError> {
        self.add_closed(source.clone(), move || Some(source.clone()))
    }

    /// Takes a file without keeping it open, since a folder may hold more than a process may open.
    pub fn add_closed(
        &mut self,
        source: Source,
        reopen: impl Fn() -> Option<Source> + Send + Sync + 'static,
    ) -> Result<(), ElfError> {
        let (name, size) = (base_name(source.name()).to_owned(), source.size());
        let elf = if lists_symbols(&name) { None } else { Some(Elf::open_whole(source)?) };
        self.entries.push(Entry {
            name,
            size,
            build_id: elf.as_ref().and_then(Elf::build_id).map(<[u8]>::to_vec),
            role: elf.as_ref().and_then(role_without_id),
            open: Arc::new(reopen),
        });
        Ok(())
    }
}

impl FileFinder for Pool {
    fn candidates<'a>(&'a self, wanted: &'a Wanted) -> Box<dyn Iterator<Item = Source> + 'a> {
        let likely = |entry: &&Entry| match (&wanted.identity, &entry.build_id) {
            _ if wanted.role == Role::KernelSymbols => entry.name == "kallsyms",
            (Identity::BuildId(id), Some(own)) => identity::same_build_id(own, id),
            (Identity::Content { size, .. }, None) => *size == entry.size,
            _ => entry.role == Some(wanted.role),
        };
        // Namesakes are offered so that a wrong build can be named as such.
        let namesake = move |entry: &&Entry| {
            !likely(entry) && wanted.paths.iter().any(|path| base_name(path) == entry.name)
        };
        let newest_first = self.entries.iter().rev();
        let entries = newest_first.clone().filter(likely).chain(newest_first.filter(namesake));
        Box::new(entries.filter_map(|entry| (entry.open)()))
    }
}

fn role_without_id(elf: &Elf) -> Option<Role> {
    let is_debug_file = elf.has_dwarf() && !elf.has_code() && elf.build_id().is_none();
    elf.section(".debug_cu_index").map(|_| Role::Package).or(is_debug_file.then_some(Role::Debug))
}

/// These files carry no identity, so their names are all there is to go by.
fn lists_symbols(name: &str) -> bool {
    let is_like = |prefix, suffix| name.starts_with(prefix) && name.ends_with(suffix);
    name == "kallsyms" || is_like("perf-", ".map") || is_like("jit-", ".dump")
}
