//! Other unwinders, on the samples of one of our recordings.
//!
//! Every module gets one address for all processes, and only the walk itself is timed, on a stack
//! that is already in the cache. Both favour the peer.

use std::collections::HashMap;
use std::io::{BufWriter, Write};
use std::path::Path;
use std::process::Stdio;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use framehop::x86_64::{CacheX86_64, UnwindRegsX86_64, UnwinderX86_64};
use framehop::{ExplicitModuleSectionInfo, Unwinder};
use unspool_core::binary::Elf;
use unspool_core::events::{
    Arch, Code, CodeId, CodeTable, Event, EventSink, Module, Sample, StackCopy, UserStack, Word,
};
use unspool_core::source::Source;
use unspool_core::spool::{EventBlock, Recording};
use unspool_core::{Input, unwinding};

use crate::process::Bench;

const MODULE_SPACING: u64 = 1 << 32;

/// By thread and time.
pub type Stacks = HashMap<(u32, u64), Digest>;

/// A stack's addresses, hashed as bench/peers/libunwind_remote.c does.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Digest(u64);

impl Digest {
    pub fn with(self, address: u64) -> Digest {
        Digest(self.0.wrapping_mul(1_000_003).wrapping_add(address))
    }
}

#[derive(Default)]
pub struct Outcome {
    pub seconds: f64,
    pub stacks: Stacks,
}

pub fn address(code: Code, module: &Module) -> u64 {
    (u64::from(code.module.0) + 1) * MODULE_SPACING + module.elf_address(code.offset).0
}

pub fn framehop(source: &Source) -> Result<Outcome> {
    let mut unwinder = UnwinderX86_64::<Vec<u8>>::new();
    for (index, (module, _)) in (1..).zip(Recording::open(source)?.modules) {
        let Ok(file) = unspool_recorder::files::open(Path::new(&module.path)) else { continue };
        let elf = Elf::open(file)?;
        let range =
            |name| elf.section(name).map(|section| section.address.0..section.address.0 + section.size);
        let sections = ExplicitModuleSectionInfo {
            text_svma: range(".text"),
            got_svma: range(".got"),
            eh_frame_svma: range(".eh_frame"),
            eh_frame: elf.section_bytes(".eh_frame"),
            eh_frame_hdr_svma: range(".eh_frame_hdr"),
            eh_frame_hdr: elf.section_bytes(".eh_frame_hdr"),
            ..ExplicitModuleSectionInfo::default()
        };
        let base = index * MODULE_SPACING;
        unwinder.add_module(framehop::Module::new(module.path, base..base + MODULE_SPACING, base, sections));
    }
    let (mut cache, mut outcome) =
        (CacheX86_64::<framehop::MayAllocateDuringUnwind>::new(), Outcome::default());
    for_each_copy(source, |key, registers, copy| {
        let [pc, sp, fp] = [Arch::pc, Arch::sp, Arch::fp].map(|number| registers[number(Arch::X86_64)]);
        let mut read = |address| copy.word(address).map(|word| word.0).ok_or(());
        let (start, mut digest) = (Instant::now(), Digest::default());
        let mut frames = unwinder.iter_frames(pc, UnwindRegsX86_64::new(pc, sp, fp), &mut cache, &mut read);
        while let Ok(Some(frame)) = frames.next() {
            digest = digest.with(frame.address());
        }
        outcome.seconds += start.elapsed().as_secs_f64();
        outcome.stacks.insert(key, digest);
    })?;
    Ok(outcome)
}

/// Our public unwinder, given whole copies and raw addresses as the peers are.
pub fn public_unwinder(source: &Source) -> Result<Outcome> {
    let (mut unwinder, mut outcome) =
        (unwinding::Unwinder::new(unwinding::Architecture::X86_64), Outcome::default());
    for (index, (module, _)) in (1..).zip(Recording::open(source)?.modules) {
        let Ok(bytes) = std::fs::read(&module.path) else { continue };
        let first = Elf::open(unspool_recorder::files::open(Path::new(&module.path))?)?.first_address().0;
        unwinder.add_module(&Input::from_bytes(&module.path, bytes), index * MODULE_SPACING + first)?;
    }
    for_each_copy(source, |key, registers, copy| {
        let [pc, sp, fp] = [Arch::pc, Arch::sp, Arch::fp].map(|number| registers[number(Arch::X86_64)]);
        let start = Instant::now();
        let frames =
            unwinder.unwind(&unwinding::Registers::new(pc, sp).frame_pointer(fp), copy.bytes).frames();
        let digest = frames.iter().map(|frame| frame.address()).fold(Digest::default(), Digest::with);
        outcome.seconds += start.elapsed().as_secs_f64();
        outcome.stacks.insert(key, digest);
    })?;
    Ok(outcome)
}

pub fn libunwind(bench: &Bench, source: &Source) -> Result<Outcome> {
    bench.output("cc -O2 -o libunwind-remote $peers/libunwind_remote.c -lunwind-x86_64")?;
    let paths = Recording::open(source)?.modules.into_iter().map(|(module, _)| module.path);
    let mut command = bench.shell("exec ./libunwind-remote \"$@\" > digests");
    let mut child = command.arg("bash").args(paths).stdin(Stdio::piped()).spawn()?;
    let mut input = BufWriter::new(child.stdin.take().context("its input")?);
    let (mut keys, mut written) = (Vec::new(), Ok(()));
    for_each_copy(source, |key, registers, copy| {
        let head = registers.into_iter().chain([copy.start, copy.bytes.len() as u64]);
        let head: Vec<u8> = head.flat_map(u64::to_le_bytes).collect();
        if let Err(error) = input.write_all(&head).and_then(|()| input.write_all(copy.bytes)) {
            written = Err(error);
        }
        keys.push(key);
    })?;
    drop(input);
    ensure!(child.wait()?.success() && written.is_ok(), "the libunwind peer failed");

    let text = std::fs::read_to_string(bench.path("digests"))?;
    let numbers = text.split_whitespace().map(str::parse).collect::<Result<Vec<u64>, _>>()?;
    let (&nanoseconds, digests) = numbers.split_last().context("its time")?;
    let stacks = keys.into_iter().zip(digests.iter().copied().map(Digest)).collect();
    Ok(Outcome { seconds: nanoseconds as f64 / 1e9, stacks })
}

/// Gives each sample's registers, by DWARF number, and its copy, with addresses in place of code ids.
fn for_each_copy(source: &Source, visit: impl FnMut((u32, u64), [u64; 17], StackCopy)) -> Result<()> {
    let mut recording = Recording::open(source)?;
    let modules = recording.modules.into_iter().map(|(module, _)| module).collect();
    let mut sink =
        Addresses { modules, codes: CodeTable::default(), by_id: Vec::new(), words: Vec::new(), visit };
    for block in recording.event_blocks {
        ensure!(
            recording.replay.apply(EventBlock::decode(&block, &**source, &recording.run)?, &mut sink),
            "the recording is damaged"
        );
    }
    Ok(())
}

struct Addresses<Visit> {
    modules: Vec<Module>,
    codes: CodeTable,
    by_id: Vec<u64>,
    words: Vec<[u8; 8]>,
    visit: Visit,
}

impl<Visit: FnMut((u32, u64), [u64; 17], StackCopy)> EventSink for Addresses<Visit> {
    fn intern(&mut self, codes: &[Code], ids: &mut Vec<CodeId>) {
        self.codes.intern_all(codes, ids);
        let new = self.codes.all()[self.by_id.len()..].iter();
        self.by_id.extend(new.map(|code| address(*code, &self.modules[code.module.0 as usize])));
    }

    fn event(&mut self, event: &Event) {
        let Event::Sample(Sample { header, user: UserStack::Copy { registers, copy }, .. }) = event else {
            return;
        };
        let plain = |word: Word| word.code().map_or(word.0, |id| self.by_id[id.0 as usize]);
        self.words.clear();
        self.words.extend(
            copy.bytes.as_chunks().0.iter().map(|word| plain(Word(u64::from_le_bytes(*word))).to_le_bytes()),
        );
        let registers = std::array::from_fn(|number| registers.get(number).map_or(0, plain));
        (self.visit)(
            (header.tid, header.time),
            registers,
            StackCopy { start: copy.start, bytes: self.words.as_flattened() },
        );
    }
}
