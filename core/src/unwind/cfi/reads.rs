//! What the rule for an instruction reads, so that a recording can leave out the rest.

use gimli::{CallFrameInstruction, CfaRule, Operation, RegisterRule};

use super::{Compiler, Evaluator, Row, Rule, RuleKind, row_at};
use crate::address::ElfAddr;
use crate::binary::cfi::parse::Parsed;
use crate::binary::{Binary, ModuleFiles};
use crate::events::{Boundary, FrameEntry, Region, RegisterSet, Shape};

pub struct RuleReads {
    binary: Binary,
    regions: Vec<Region>,
    compiler: Compiler,
    compiled: Vec<(u32, Rule)>,
    evaluator: Evaluator,
    scratch: Vec<u8>,
}

impl RuleReads {
    pub fn new(files: &ModuleFiles) -> Option<RuleReads> {
        let mut binary = Binary::new(files)?;
        let (compiler, compiled, evaluator, scratch) = Default::default();
        let regions = binary.regions();
        binary.forget_symbols();
        Some(RuleReads { regions, binary, compiler, compiled, evaluator, scratch })
    }

    /// The packed rule that a reader will have. Unlike a reader, this keeps nothing of the function.
    pub fn rule(&mut self, address: ElfAddr, is_return: bool) -> Rule {
        let (lookup, slow) = (address.for_lookup(is_return), Rule::of_kind(RuleKind::Slow));
        if let Some(boundary) = Region::boundary_at(&self.regions, lookup) {
            return if boundary == Boundary::Root { Rule::of_kind(RuleKind::Root) } else { slow };
        }
        let Some(entry) = self.binary.cfi.entry_at(lookup) else { return slow };
        if Binary::needs_shape(address, is_return, Some(entry.end))
            && self.binary.shape(address, is_return) != Shape::Unknown
        {
            return slow;
        }
        self.compiled.clear();
        self.compiler.compile(&entry, self.binary.arch, &mut self.compiled);
        self.compiled[row_at(lookup.0 - entry.start.0, &self.compiled, |row| row.0)].1
    }

    /// The registers from which the frame at `address` and its return address are computed. One that is
    /// merely the frame's base is left out: it holds a stack address, and those are always kept.
    pub fn registers(&mut self, address: ElfAddr) -> RegisterSet {
        let entry = self.binary.cfi.entry_at(address).filter(|entry| self.has_computed_rules(entry));
        let row =
            entry.and_then(|entry| self.evaluator.row(&entry, self.binary.arch, address.0 - entry.start.0));
        row.map_or(RegisterSet::NONE, |row| read_by(&row))
    }

    /// Few functions do, and looking costs far less than evaluating a row.
    fn has_computed_rules(&mut self, entry: &FrameEntry) -> bool {
        use CallFrameInstruction::{DefCfaExpression, Expression, Register, ValExpression};
        let Ok(parsed) = Parsed::new(entry, self.binary.arch, &mut self.scratch) else { return false };
        let usual_return_register = self.binary.arch.link().unwrap_or(self.binary.arch.pc());
        if usize::from(parsed.fde.cie().return_address_register().0) != usual_return_register {
            return true;
        }
        parsed.instructions().into_iter().any(|mut instructions| {
            std::iter::from_fn(|| instructions.next().ok()?).any(|instruction| {
                matches!(
                    instruction,
                    DefCfaExpression { .. } | Expression { .. } | ValExpression { .. } | Register { .. }
                )
            })
        })
    }
}

fn read_by(row: &Row) -> RegisterSet {
    let (mut registers, mut expressions) = (Vec::new(), Vec::new());
    if let CfaRule::Expression(expression) = row.cfa {
        expressions.push(expression);
    }
    match *row.rule(row.return_register.0.into()) {
        RegisterRule::SameValue => registers.push(row.return_register),
        RegisterRule::Register(register) => registers.push(register),
        RegisterRule::Expression(expression) | RegisterRule::ValExpression(expression) => {
            expressions.push(expression);
        }
        _ => {}
    }
    for mut operations in expressions.into_iter().filter_map(|expression| row.operations(expression)) {
        while let Ok(Some(operation)) = operations.next() {
            if let Operation::RegisterOffset { register, .. } = operation {
                registers.push(register);
            }
        }
    }
    registers.into_iter().map(|register| usize::from(register.0)).collect()
}
