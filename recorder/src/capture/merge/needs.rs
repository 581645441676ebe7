//! Works out what of a sample a reader will need, so that the file can do without the rest.

use unspool_core::address::ProcessAddr;
use unspool_core::events::{Code, Needs, Run, StackMode, UserStack};
use unspool_core::unwind::Scout;
use unspool_core::unwind::cfi::{Rule, RuleKind};

use super::binaries::Binaries;
use super::stream::Stream;
use crate::capture::ARCH;

pub enum Sieve {
    /// Only what the rules read, where they lead to a root.
    Rules(Scout),
    /// Without embedded rules, nothing says which ones a reader will have.
    Pointers,
    /// The copy is kept whole, or not at all.
    None,
}

impl Sieve {
    pub fn new(run: &Run) -> Sieve {
        match run.stacks {
            StackMode::Pointers if run.embedded => Sieve::Rules(Scout::new(ARCH)),
            StackMode::Pointers => Sieve::Pointers,
            StackMode::Full | StackMode::Frames => Sieve::None,
        }
    }

    pub fn needs(&mut self, pid: u32, user: UserStack, binaries: &mut Binaries, stream: &Stream) -> Needs {
        let UserStack::Copy { registers, copy } = user else { return Needs::default() };
        let space = stream.space(pid);
        let rule_of = |code: Code, is_return| {
            let module = stream.module(code.module);
            let rules = binaries.rules(code.module, module);
            rules.map_or(Rule::of_kind(RuleKind::Slow), |it| {
                it.rule(module.elf_address(code.offset), is_return)
            })
        };
        let exact = match self {
            Sieve::Rules(scout) => scout.needs(registers, copy, space, rule_of),
            Sieve::Pointers => None,
            Sieve::None => return Needs::default(),
        };
        exact.unwrap_or_else(|| {
            let leaf = registers.get(ARCH.pc()).and_then(|pc| space.code_at(ProcessAddr(pc.0)));
            let read = leaf.and_then(|code| {
                let module = stream.module(code.module);
                Some(binaries.rules(code.module, module)?.registers(module.elf_address(code.offset)))
            });
            Needs { registers: read.unwrap_or_default(), ..Needs::default() }
        })
    }
}
