//! Damaged and oversized files.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use unspool_core::binary::{Elf, ElfError, Pool};
use unspool_core::source::{InMemory, ReadAt, ReadError, Source};
use unspool_recorder::files;

use super::{INLINED_CALL, Subject, assert_among, built, name_of, open_elf};

fn pool_of(source: Source) -> Pool {
    let mut pool = Pool::default();
    // A file too damaged to be taken is simply absent.
    let _ = pool.add(source);
    pool
}

/// Overwrites a few bytes within `range`, as `seed` decides.
fn damaged(bytes: &[u8], range: std::ops::Range<u64>, seed: u64) -> Source {
    let (mut bytes, mut state) = (bytes.to_vec(), seed);
    for _ in 0..=seed % 8 {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        let place = range.start + (state >> 33) % (range.end - range.start);
        bytes[place as usize] = [0, 0xff, (state >> 20) as u8][seed as usize % 3];
    }
    InMemory::source("app", bytes)
}

#[test]
fn damaged_dwarf_never_costs_a_symbols_name() {
    for build in ["g++ -g -DINLINE", "clang++ -g -std=c++17 -DINLINE", "g++ -g -gz -flto"] {
        let scratch = built(&format!("{build} -O2 -o app names.cpp"));
        let (subject, bytes) = (Subject::of(&scratch, "app"), scratch.read("app"));
        let outermost = |source| {
            let resolved = subject.resolve(&pool_of(source));
            let frames = (0..subject.addresses.len()).map(|index| resolved.frames(index).last());
            frames
                .map(|f| f.map(|f| name_of(&resolved.functions[f.function as usize]).to_owned()))
                .collect::<Vec<_>>()
        };
        let intact = outermost(InMemory::source("app", bytes.clone()));
        let elf = open_elf(&scratch, "app");
        for section in elf.sections().iter().filter(|section| section.name.starts_with(".debug_")) {
            for seed in 0..25 {
                let names = outermost(damaged(&bytes, section.offset..section.offset + section.size, seed));
                let kept = intact.iter().zip(&names).all(|(intact, name)| intact.is_none() || intact == name);
                assert!(kept, "{build}: {} with seed {seed}", section.name);
            }
        }
    }
}

#[test]
fn damage_to_a_file_without_section_headers_gives_names_or_none() {
    let scratch = built("gcc -O2 -s -rdynamic -o app main.c other.c");
    let (mut subject, mut bytes) = (Subject::of(&scratch, "app"), scratch.read("app"));
    subject.addresses = subject.addresses.into_iter().step_by(16).collect();
    let dynamic = open_elf(&scratch, "app").section_header(".dynamic").unwrap().clone();
    bytes[40..48].fill(0);
    let has_names = |seed: &u64| {
        let place =
            if seed.is_multiple_of(2) { 64..2048 } else { dynamic.offset..dynamic.offset + dynamic.size };
        let resolved = subject.resolve(&pool_of(damaged(&bytes, place, *seed)));
        resolved.functions.iter().any(|function| name_of(function) == "outer")
    };
    let named = (0..2000).filter(has_names).count();
    assert!((100..2000).contains(&named), "{named}");
}

#[test]
fn damage_anywhere_gives_an_answer_for_every_address() {
    let scratch = built("gcc -O2 -g -o app main.c other.c");
    let (mut subject, bytes) = (Subject::of(&scratch, "app"), scratch.read("app"));
    subject.addresses.splice(..0, super::addresses_in(&open_elf(&scratch, "app"), ".plt"));
    let size = bytes.len() as u64;
    let mut still_inlined = 0;
    for seed in 0..3000 {
        // Headers and tables lie at both ends.
        let source = damaged(&bytes, if seed % 2 == 0 { 0..2000 } else { size - 6000..size }, seed / 2);
        let frames = subject.frames_with(&pool_of(source));
        still_inlined += usize::from(frames.iter().any(|frames| frames == INLINED_CALL));
    }
    assert!((1000..3000).contains(&still_inlined), "{still_inlined}");
}

#[test]
fn wrong_aranges_are_not_believed() {
    let scratch = built("gcc -O2 -g -o app main.c other.c");
    let mut bytes = scratch.read("app");
    let first = open_elf(&scratch, "app").section_header(".debug_aranges").unwrap().offset as usize;
    let second = first + 4 + usize::from(bytes[first]);
    // Each set now names the other's unit.
    (6..10).for_each(|byte| bytes.swap(first + byte, second + byte));
    assert_among(
        &Subject::of(&scratch, "app").frames_with(&pool_of(InMemory::source("app", bytes))),
        INLINED_CALL,
    );
}

#[test]
fn a_section_that_claims_to_be_huge_is_refused() {
    let scratch = built("gcc -O2 -g -gz -o app main.c other.c");
    let header = open_elf(&scratch, "app").section_header(".debug_info").unwrap().clone();
    for (size, error) in
        [(1u64 << 40, ElfError::TooLarge(1 << 40)), (1 << 30, ElfError::Damaged("compressed section"))]
    {
        let mut bytes = scratch.read("app");
        bytes[header.offset as usize + 8..][..8].copy_from_slice(&size.to_le_bytes());
        assert_eq!(Elf::open(InMemory::source("app", bytes)).unwrap().bytes_of(&header), Err(error));
    }
}

struct Counted(Source, AtomicU64);

impl ReadAt for Counted {
    fn name(&self) -> &str {
        self.0.name()
    }

    fn size(&self) -> u64 {
        self.0.size()
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> Result<(), ReadError> {
        self.1.fetch_add(buffer.len() as u64, Ordering::Relaxed);
        self.0.read_at(offset, buffer)
    }
}

#[test]
fn only_the_units_that_hold_the_addresses_are_read() {
    for compiler in ["gcc", "clang"] {
        // The program's own units lie between forty that hold half a megabyte each.
        let scratch = built(&format!(
            r#"seq 60000 | awk 'BEGIN {{ print "enum Big {{" }} {{ print "v" $1 "," }} END {{ print "}};" }}' > big.c
               echo '__attribute__((used)) static int f(enum Big big) {{ return big; }}' >> big.c
               {compiler} -g -c big.c; twenty=$(yes big.o | head -20)
               {compiler} -O2 -g -o app $twenty main.c other.c $twenty"#
        ));
        let mut subject = Subject::of(&scratch, "app");
        let all = subject.frames();
        subject.addresses =
            vec![subject.addresses[all.iter().position(|frames| frames == INLINED_CALL).unwrap()]];
        let counted = Arc::new(Counted(files::open(&scratch.path("app")).unwrap(), AtomicU64::new(0)));
        assert_eq!(subject.frames_with(&pool_of(counted.clone())), [INLINED_CALL]);
        let (read, size) = (counted.1.load(Ordering::Relaxed), counted.size());
        assert!(read < size / 12, "{compiler}: {read} of {size} bytes");
    }
}

#[test]
fn a_sibling_outside_its_unit_costs_no_frame() {
    let scratch = built(
        r"gcc -O2 -g -S -dA main.c other.c
          sed -i 's/0x[0-9a-f]*\(\s*\S* DW_AT_sibling\)/0x7fffffff\1/' main.s
          grep -q '0x7fffffff.*DW_AT_sibling' main.s
          gcc -o app main.s other.s",
    );
    let frames = Subject::of(&scratch, "app").frames_with(&files::DiskFinder::offline());
    assert_among(&frames, INLINED_CALL);
}
