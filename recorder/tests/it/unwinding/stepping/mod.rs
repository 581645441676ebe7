//! Runs programs one instruction at a time, keeping the true call stack from their calls and returns.
//! Every instruction becomes a sample of a default recording, which must unwind to that stack alone.

mod emulated;
mod native;

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use unspool_core::address::ProcessAddr;
use unspool_core::binary::{Elf, ModuleFiles, NoFiles};
use unspool_core::events::*;
use unspool_core::load::{self, Options};
use unspool_core::source::{InMemory, Source};
use unspool_core::spool::{Block, Embedder, Writer, file_header};
use unspool_core::unwind::Scout;
use unspool_core::unwind::cfi::RuleReads;

use crate::support::{Scratch, repository};

const PID: u32 = 1;

/// A program that is stopped before an instruction.
trait Target {
    const ARCH: Arch;
    const MOST_STEPS: usize;

    fn registers(&mut self) -> Registers;
    fn stack(&mut self, sp: u64) -> Vec<u8>;
    /// Executes one instruction or enters a signal handler; `None` once the program has ended.
    fn step(&mut self) -> Option<Stepped>;
    /// The executable mapping around an address, without its module id, and its file.
    fn mapping_at(&mut self, address: u64) -> (Mapping, Source);
}

#[derive(PartialEq)]
enum Stepped {
    Call,
    Return,
    IntoHandler,
    Other,
}

#[derive(Default)]
struct Outcome {
    instructions: usize,
    /// Stacks that end at a root and are not the true stack.
    wrong: usize,
    /// Stacks that say they are incomplete.
    cut: usize,
    /// Samples of which only the words that the rules read were kept.
    lean: usize,
    methods: BTreeSet<FoundBy>,
    examples: BTreeSet<String>,
}

fn trace<T: Target>(mut target: T) -> Outcome {
    let metrics = vec![Metric { event: "instructions".into(), unit: Unit::Count }];
    let mut writer = Writer::new(&Run { arch: T::ARCH, metrics, ..Run::default() });
    let (mut modules, mut truths) = (Vec::<(Module, Embedder)>::new(), Vec::new());
    let (mut callers, mut stepped, mut previous_pc) = (Vec::new(), Stepped::Other, 0);
    let (scout, mut rules, mut lean) = (Scout::new(T::ARCH, 64), Vec::new(), 0);
    loop {
        let registers = target.registers();
        let [pc, sp] = [T::ARCH.pc(), T::ARCH.sp()].map(|number| registers.get(number).unwrap().0);
        let bytes = target.stack(sp);
        let copy = StackCopy { start: sp, bytes: &bytes };
        let return_address = || T::ARCH.link().map_or(copy.word(sp), |link| registers.get(link)).unwrap().0;
        match stepped {
            Stepped::Call => callers.push(return_address()),
            Stepped::IntoHandler => callers.extend([previous_pc, return_address()]),
            Stepped::Return => assert_eq!(callers.pop(), Some(pc)),
            Stepped::Other => {}
        }

        let stack: Vec<u64> = std::iter::once(pc).chain(callers.iter().rev().copied()).collect();
        for &address in stack.iter().take(2) {
            if writer.spaces().process(PID).code_at(ProcessAddr(address)).is_none() {
                let (mapping, source) = target.mapping_at(address);
                let (id, elf) = (ModuleId(modules.len() as u32), Arc::new(Elf::open(source).unwrap()));
                let (path, identity, segments) = (elf.source().name().into(), elf.identity(), elf.segments());
                let module = Module { kind: ModuleKind::File, path, identity, segments };
                writer.push(&Event::Module(id, module.clone()));
                writer.push(&Event::Mapping { pid: PID, mapping: Mapping { module: id, ..mapping } });
                let files = ModuleFiles { binary: Some(elf), ..ModuleFiles::default() };
                rules.push(RuleReads::new(&files).unwrap());
                modules.push((module.clone(), Embedder::new(id, &module, files)));
            }
        }
        let codes =
            stack.iter().map(|address| writer.spaces().process(PID).code_at(ProcessAddr(*address)).unwrap());
        truths.push(
            codes.map(|code| modules[code.module.0 as usize].0.elf_address(code.offset)).collect::<Vec<_>>(),
        );
        let header = SampleHeader {
            time: truths.len() as u64,
            pid: PID,
            tid: PID,
            weight: 1,
            ..SampleHeader::default()
        };
        let needs = scout.needs(&registers, copy, writer.spaces().process(PID), |code, is_return| {
            let id = code.module.0 as usize;
            rules[id].rule(modules[id].0.elf_address(code.offset), is_return)
        });
        lean += usize::from(needs.is_some());
        let user = UserStack::Copy { registers: &registers, copy };
        writer.push_sample(&Sample { header, kernel: &[], user }, &needs.unwrap_or_default());

        assert!(truths.len() < T::MOST_STEPS, "stuck at {pc:x}");
        let Some(next) = target.step() else { break };
        (stepped, previous_pc) = (next, pc);
    }

    let batch = writer.flush();
    let embedded = (0..).zip(&mut modules).map(|(id, (_, embedder))| {
        let own = batch.new_code.iter().filter(|code| code.module == ModuleId(id));
        embedder.describe(&own.map(|code| code.offset).collect::<Vec<_>>())
    });
    let mut file = file_header();
    for block in Block::embedded(&embedded.collect::<Vec<_>>()).iter().chain(&batch.blocks) {
        file.extend(block.encode(&mut |bytes| zstd::bulk::compress(bytes, 1).unwrap()));
    }
    let profile =
        load::open(&InMemory::source("steps", file), &NoFiles, &Options::default(), &mut |_| {}).unwrap();

    assert_eq!(profile.samples.len(), truths.len());
    let mut outcome = Outcome { instructions: truths.len(), lean, ..Outcome::default() };
    for (sample, truth) in profile.samples.iter().zip(truths) {
        let locations: Vec<_> = profile.nodes(sample.stack).map(|node| &profile[node.location]).collect();
        outcome.methods.extend(profile.nodes(sample.stack).map(|node| node.found_by));
        // glibc's CFI for `_start` on aarch64 also claims the two instructions that jump to `main`.
        if T::ARCH == Arch::Aarch64 && profile.function_label(locations[0].frames[0].function) == "_start" {
            continue;
        }
        if sample.end != StackEnd::Root || !locations.iter().map(|location| &location.address).eq(&truth) {
            *if sample.end == StackEnd::Root { &mut outcome.wrong } else { &mut outcome.cut } += 1;
            let names: Vec<_> =
                locations.iter().map(|at| profile.function_label(at.frames[0].function)).collect();
            outcome.examples.insert(format!(
                "{:x} {:?} {names:?} of {}",
                truth[0].0,
                sample.end,
                truth.len()
            ));
        }
    }
    outcome
}

impl Outcome {
    #[track_caller]
    fn assert_exact(&self, at_least: usize) {
        self.assert_never_wrong(at_least, 0);
        assert!(self.lean > self.instructions / 5, "only {} are lean", self.lean);
    }

    #[track_caller]
    fn assert_never_wrong(&self, at_least: usize, most_cut: usize) {
        let examples: Vec<_> = self.examples.iter().take(40).collect();
        println!("{} instructions, {} lean, found by {:?}", self.instructions, self.lean, self.methods);
        assert!(
            self.wrong == 0 && self.cut <= most_cut,
            "{} wrong, {} cut: {examples:#?}",
            self.wrong,
            self.cut
        );
        assert!(self.instructions >= at_least, "only {} instructions", self.instructions);
    }
}

fn build(compiler: &str, source: &str) -> Scratch {
    let scratch = Scratch::default();
    let source = repository("recorder/tests/it/unwinding/programs").join(source);
    scratch.shell(&format!("{compiler} -o app '{}'", source.display()));
    scratch
}

fn natively(compiler: &str, source: &str) -> Outcome {
    trace(native::Process::start(&build(compiler, source).path("app")))
}

fn on_aarch64(flags: &str) -> Outcome {
    let scratch = build(&format!("aarch64-linux-gnu-gcc -O2 -static -DROUNDS=1 {flags}"), "stepped.c");
    trace(emulated::Guest::start(&scratch))
}

fn open(path: &Path) -> Source {
    unspool_recorder::files::open(path).unwrap()
}

#[test]
fn c_from_the_loader_to_exit() {
    natively("gcc -O2 -fomit-frame-pointer -fstack-clash-protection", "stepped.c").assert_exact(100_000);
}

#[test]
fn cpp() {
    natively("g++ -O2 -fomit-frame-pointer -static", "stepped.cpp").assert_exact(100_000);
}

#[test]
fn rust() {
    natively("rustc -O --edition 2021 -C target-feature=+crt-static", "stepped.rs").assert_exact(100_000);
}

#[test]
fn c_without_any_cfi() {
    let outcome =
        natively("musl-gcc -O2 -static -fno-asynchronous-unwind-tables -fno-unwind-tables", "stepped.c");
    outcome.assert_never_wrong(100_000, 10);
    assert!(outcome.methods.contains(&FoundBy::Guess) && outcome.methods.contains(&FoundBy::FramePointer));
}

#[test]
fn aarch64_with_signed_return_addresses() {
    on_aarch64("-fomit-frame-pointer -mbranch-protection=standard").assert_exact(20_000);
}

#[test]
fn aarch64_without_cfi() {
    let outcome = on_aarch64("-fno-asynchronous-unwind-tables -fno-unwind-tables");
    outcome.assert_never_wrong(20_000, 10);
    assert!(outcome.methods.contains(&FoundBy::FramePointer));
}
