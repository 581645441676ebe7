//! Works out what of a sample a reader will need, so that the file can do without the rest.

use std::borrow::Cow;
use std::sync::Arc;

use unspool_core::address::ProcessAddr;
use unspool_core::events::{Code, Needs, Run, StackMode, UserStack};
use unspool_core::unwind::Scout;
use unspool_core::unwind::cfi::{Rule, RuleKind};

use super::binaries::Binaries;
use super::stream::Stream;
use crate::capture::ARCH;

/// More CPUs run more code at once.
const SITES_FOR_A_CPU: usize = 8 << 10;

pub enum Sieve {
    /// Only what the rules read, where they lead to a root.
    Rules(Arc<Scout>),
    /// Without embedded rules, nothing says which ones a reader will have.
    Pointers,
    /// The copy is kept whole, or not at all.
    None,
}

impl Sieve {
    pub fn new(run: &Run, cpus: usize) -> Sieve {
        match run.stacks {
            StackMode::Pointers if run.embedded => {
                Sieve::Rules(Scout::new(ARCH, SITES_FOR_A_CPU * cpus.clamp(16, 128)).into())
            }
            StackMode::Pointers => Sieve::Pointers,
            StackMode::Full | StackMode::Frames => Sieve::None,
        }
    }

    pub fn scout(&self) -> Option<Arc<Scout>> {
        let Sieve::Rules(scout) = self else { return None };
        Some(scout.clone())
    }

    /// For a stack of which the sampler took only the words in `taken`. If the process's code has changed since, and
    /// other words are needed, the stack loses its copy. It then ends visibly, and is not unwound wrongly.
    pub fn confirm<'a>(
        &self,
        taken: &'a Needs,
        pid: u32,
        user: &mut UserStack,
        binaries: &mut Binaries,
        stream: &Stream,
    ) -> Cow<'a, Needs> {
        let taken_slots = taken.slots.as_deref().unwrap_or_default();
        if let UserStack::Copy { copy, .. } = user
            && taken.version == stream.space(pid).version()
            && taken_slots.last().is_none_or(|&slot| copy.word(slot).is_some())
        {
            return Cow::Borrowed(taken);
        }
        let needs = self.needs(pid, *user, binaries, stream);
        let was_taken = |slot| taken_slots.binary_search(slot).is_ok();
        if let UserStack::Copy { copy, .. } = user
            && !needs.slots.as_ref().is_some_and(|slots| slots.iter().all(was_taken))
        {
            copy.bytes = &[];
        }
        Cow::Owned(needs)
    }

    pub fn needs(&self, pid: u32, user: UserStack, binaries: &mut Binaries, stream: &Stream) -> Needs {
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

#[cfg(test)]
mod tests {
    use unspool_core::events::{Registers, StackCopy};

    use super::*;

    #[test]
    fn an_excerpt_that_was_taken_for_other_code_is_not_unwound() {
        let run = Run { embedded: true, ..Run::default() };
        let (sieve, stream, registers) = (Sieve::new(&run, 1), Stream::new(&run, 0), Registers::default());
        let bytes_left = |version| {
            let taken = Needs { slots: Some(vec![1008]), version, ..Needs::default() };
            let mut user =
                UserStack::Copy { registers: &registers, copy: StackCopy { start: 1000, bytes: &[1; 32] } };
            sieve.confirm(&taken, 1, &mut user, &mut Binaries::new(), &stream);
            if let UserStack::Copy { copy, .. } = user { copy.bytes.len() } else { 0 }
        };
        let now = stream.space(1).version();
        assert_eq!([now, now + 1].map(bytes_left), [32, 0]);
    }
}
