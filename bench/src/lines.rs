//! Inline frames and lines from a large debug file, beside the addr2line crate and llvm-symbolizer.
//!
//! Each side runs as a process of its own, so that its peak memory can be read.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use gimli::{DebugInfoOffset, Dwarf, EndianSlice, LittleEndian, SectionId};
use unspool_core::address::{ElfAddr, FileOffset};
use unspool_core::binary::{Elf, ModuleFiles, NoFiles, SymbolTable};
use unspool_core::events::{
    Code, Event, FoundBy, Identity, Metric, Module, ModuleId, ModuleKind, Run, SampleHeader, Segment,
    StackEnd, State, Totals, Unit,
};
use unspool_core::share::compress_fast;
use unspool_core::source::read_range;
use unspool_core::spool::{Block, Writer, file_header};
use unspool_core::symbols::Symbolizer;

use crate::process::Bench;
use crate::table::{Table, times};

const ADDRESSES: usize = 20_000;
const ADDRESS_FILE: &str = "addresses";
/// For the page's benchmark.
const RECORDING: &str = "addresses.spool";
/// The package on which Debian's package for the kernel's debug information depends.
const KERNEL_PACKAGE: &str = "bookworm amd64 '?reverse-depends(?name(^linux-image-cloud-amd64-dbg$))'";

/// What a side found: how many frames, and the sum of their lines.
type Found = (u64, u64);

/// `DEBUG_FILE` names another file than Debian's kernel.
pub fn against_peers(bench: &Bench, table: &mut Table) -> Result<()> {
    let file = std::env::var("DEBUG_FILE").or_else(|_| {
        bench.output(&format!(
            "$unpack_debian kernel {KERNEL_PACKAGE}; echo kernel/usr/lib/debug/boot/vmlinux*"
        ))
    })?;
    let (program, file) = (std::env::current_exe()?, file.trim());
    let elf = Arc::new(Elf::open(unspool_recorder::files::open(&bench.path(file))?)?);
    let addresses = addresses_in_functions(&elf)?;
    std::fs::write(
        bench.path(ADDRESS_FILE),
        String::from_iter(addresses.iter().map(|it| format!("{it}\n"))),
    )?;
    std::fs::write(bench.path(RECORDING), recording_of(&elf, &addresses))?;
    let side = |side: &str| format!("'{}' --lines {side} '{file}'", program.display());
    let frames = |line: &str| -> Result<f64> {
        Ok(bench.output(line)?.split_whitespace().next().unwrap_or_default().parse()?)
    };
    let (ours, own_frames) = (bench.time(&side("unspool"))?, frames(&side("unspool"))?);
    let size = bench.path(file).metadata()?.len();
    let llvm = format!("llvm-symbolizer --obj '{file}' <{ADDRESS_FILE}");
    let peers = [
        ("addr2line, a unit at a time", side("by-unit"), ""),
        ("addr2line", side("whole"), ""),
        ("llvm-symbolizer", llvm, "| grep -cE ':[1-9][0-9]*:[0-9]+$'"),
    ];
    for (peer, line, count_frames) in peers {
        let their_frames = frames(&format!("{line} {count_frames}"))?;
        ensure!(
            (own_frames / their_frames - 1.0).abs() < 0.01,
            "{own_frames} frames, but {peer} has {their_frames}"
        );
        let theirs = bench.time(&line)?;
        table.row(
            &format!("Lines of {ADDRESSES} addresses in a debug file of {} MB", size / 1_000_000),
            format!("{:.2} s, {:.0} MB", ours.seconds, ours.peak_bytes / 1e6),
            format!("{peer} {:.2} s, {:.0} MB", theirs.seconds, theirs.peak_bytes / 1e6),
            format!(
                "{}; memory {}",
                times(theirs.seconds / ours.seconds),
                times(theirs.peak_bytes / ours.peak_bytes)
            ),
        );
    }
    Ok(())
}

/// Spread evenly over the bytes of functions, since no sample falls between them.
fn addresses_in_functions(elf: &Arc<Elf>) -> Result<Vec<u64>> {
    let text = elf.sections().iter().find(|section| section.name == ".text").context("no .text")?;
    let symbols = SymbolTable::new(&ModuleFiles { debug: Some(elf.clone()), ..ModuleFiles::default() });
    let candidates = (text.address.0..text.address.0 + text.size).step_by(16);
    let inside = Vec::from_iter(candidates.filter(|&address| symbols.lookup(ElfAddr(address)).is_some()));
    ensure!(inside.len() >= ADDRESSES, "{} has too little code", elf.source().name());
    Ok((0..ADDRESSES).map(|index| inside[index * inside.len() / ADDRESSES]).collect())
}

/// One sample at each address.
fn recording_of(elf: &Elf, addresses: &[u64]) -> Vec<u8> {
    let metrics = vec![Metric { event: "instructions".into(), unit: Unit::Count }];
    let (mut writer, id) = (Writer::new(&Run { metrics, ..Run::default() }), ModuleId(0));
    let segments =
        vec![Segment { offset: FileOffset(0), size: u32::MAX.into(), address: ElfAddr(addresses[0]) }];
    let module = Module {
        kind: ModuleKind::File,
        path: elf.source().name().into(),
        identity: elf.identity(),
        segments,
    };
    writer.push(&Event::Module(id, module));
    for (&address, time) in addresses.iter().zip(0..) {
        let header = SampleHeader { time, pid: 1, tid: 1, metric: 0, weight: 1, state: State::Running };
        let code = Code { module: id, offset: FileOffset(address - addresses[0]) };
        writer.push_unwound(&header, [(code, FoundBy::Registers)].into_iter(), StackEnd::Root);
    }
    let blocks = writer.flush().blocks.into_iter().chain([Block::totals(&Totals::default())]);
    file_header().into_iter().chain(blocks.flat_map(|block| block.encode(&mut compress_fast))).collect()
}

/// Runs one side, and prints what it found.
pub fn run_side(side: &str, file: &Path) -> Result<()> {
    let elf = Arc::new(Elf::open(unspool_recorder::files::open(file)?)?);
    let listed = std::fs::read_to_string(ADDRESS_FILE)?;
    let addresses = listed.lines().map(str::parse).collect::<Result<Vec<u64>, _>>()?;
    let (frames, lines) = match side {
        "unspool" => with_unspool(elf, &addresses),
        "by-unit" => with_addr2line(&elf, &addresses, true)?,
        "whole" => with_addr2line(&elf, &addresses, false)?,
        _ => bail!("no side is called {side}"),
    };
    println!("{frames} frames, whose lines add up to {lines}");
    Ok(())
}

fn with_unspool(elf: Arc<Elf>, addresses: &[u64]) -> Found {
    let module = Module {
        kind: ModuleKind::File,
        path: String::new(),
        identity: Identity::Unknown,
        segments: Vec::new(),
    };
    let files = ModuleFiles { debug: Some(elf), ..ModuleFiles::default() };
    let addresses = Vec::from_iter(addresses.iter().copied().map(ElfAddr));
    let resolved = Symbolizer::new(&NoFiles, true).resolve(&module, &files, &[], &addresses);
    let frames =
        (0..addresses.len()).flat_map(|index| resolved.frames(index)).filter(|frame| frame.line != 0);
    frames.fold((0, 0), |(count, sum), frame| (count + 1, sum + u64::from(frame.line)))
}

/// A unit at a time, it is shown only that unit's entries, and forgets them afterwards.
fn with_addr2line(elf: &Elf, addresses: &[u64], by_unit: bool) -> Result<Found> {
    let is_read = |id| match id {
        SectionId::DebugLoc | SectionId::DebugLocLists | SectionId::DebugMacro => false,
        SectionId::DebugInfo => !by_unit,
        _ => true,
    };
    let sections = gimli::DwarfSections::load(|id| {
        anyhow::Ok(is_read(id).then(|| elf.section_bytes(id.name())).flatten().unwrap_or_default())
    })?;
    let borrowed = || sections.borrow(|bytes| EndianSlice::new(bytes, LittleEndian));
    let mut found = (0, 0);
    if !by_unit {
        look_up(borrowed(), addresses, &mut found)?;
        return Ok(found);
    }
    let info = elf.source_of(elf.section_header(".debug_info").context("no .debug_info")?)?;
    for (DebugInfoOffset(offset), held) in units_of(&borrowed(), addresses)? {
        let length =
            read_range(&*info, offset as u64, 4)?.first_chunk().map_or(0, |it| u32::from_le_bytes(*it));
        let unit = read_range(&*info, offset as u64, 4 + u64::from(length))?;
        let [entries, nothing] = [&unit[..], &[]].map(|bytes| EndianSlice::new(bytes, LittleEndian));
        look_up(
            Dwarf { debug_info: entries.into(), debug_aranges: nothing.into(), ..borrowed() },
            &held,
            &mut found,
        )?;
    }
    Ok(found)
}

type Slice<'a> = EndianSlice<'a, LittleEndian>;

fn units_of(dwarf: &Dwarf<Slice>, addresses: &[u64]) -> Result<BTreeMap<DebugInfoOffset, Vec<u64>>> {
    let mut units = BTreeMap::<_, Vec<u64>>::new();
    for header in dwarf.debug_aranges.headers() {
        let header = header?;
        for entry in header.entries() {
            let range = entry?.range();
            let [first, end] =
                [range.begin, range.end].map(|bound| addresses.partition_point(|&it| it < bound));
            if first < end {
                units.entry(header.debug_info_offset()).or_default().extend(&addresses[first..end]);
            }
        }
    }
    Ok(units)
}

fn look_up(dwarf: Dwarf<Slice>, addresses: &[u64], (count, sum): &mut Found) -> Result<()> {
    let context = addr2line::Context::from_dwarf(dwarf)?;
    for &address in addresses {
        let mut frames = context.find_frames(address).skip_all_loads()?;
        while let Some(frame) = frames.next()? {
            if let Some(line) = frame.location.and_then(|location| location.line) {
                (*count, *sum) = (*count + 1, *sum + u64::from(line));
            }
        }
    }
    Ok(())
}
