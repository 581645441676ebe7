//! Unwinds one sample again, saying in words what each step did.

use gimli::{AArch64, CfaRule, Register, RegisterRule, X86_64};

use super::cfi::Row;
use super::module::Plan;
use super::sites::{Frame, Site};
use super::walk::{Step, Walk};
use super::{Unwinder, Unwound, precise};
use crate::events::{Arch, FoundBy, FrameLayout, Sample, Shape, StackEnd, UserStack};

/// The step from one frame to its caller.
pub struct TracedStep {
    pub rule: String,
    /// Where the caller's address lay, in bytes above the sampled stack pointer.
    pub slot: Option<u64>,
}

impl<Out: Unwound> Unwinder<'_, Out> {
    /// One step for each user frame that the sample's own copy gives, innermost first.
    pub fn trace(&mut self, sample: &Sample) -> Vec<TracedStep> {
        let UserStack::Copy { registers, copy } = sample.user else { return Vec::new() };
        let (arch, space) = (self.sites.arch, self.spaces.process(sample.header.pid));
        let leaf = registers.get(arch.pc()).and_then(|pc| self.sites.resolve(pc, space));
        let mut frame = leaf.map(|code| Frame::new(Site::new(code, false), FoundBy::Registers));
        let (mut registers, mut steps) = (registers.clone(), Vec::new());
        if let Some(leaf) = frame.filter(|_| registers.are_past_pc()) {
            let Some((site, agreeing)) = precise::start(&mut self.sites, leaf.site(), &registers) else {
                let rule = "it had already returned when its registers were taken".into();
                return vec![TracedStep { rule, slot: None }];
            };
            (frame, registers) = (Some(Frame::new(site, FoundBy::Registers)), agreeing);
        }
        let mut walk = Walk::new(&mut self.sites, space, copy);
        while let Some(site) = frame.take().map(Frame::site) {
            let mut slot = None;
            if let Step::Next(caller, from) = walk.step(site, &mut registers, &mut []) {
                (frame, slot) = (Some(caller), from.map(|from| from.wrapping_sub(copy.start)));
            }
            let rule = describe(&walk.sites.plan(site), arch, frame.map(Frame::found_by));
            steps.push(TracedStep { rule, slot });
        }
        steps
    }
}

fn describe(plan: &Plan, arch: Arch, found_by: Option<FoundBy>) -> String {
    match (plan, found_by) {
        (Plan::Evaluate(row), _) => describe_row(row, arch),
        (Plan::Bare(Shape::SignalReturn), _) => "signal frame: the registers that the kernel saved".into(),
        (Plan::Bare(Shape::Planted), _) => "the start of a coroutine".into(),
        (Plan::Bare(Shape::Frame(layout)), _) => {
            format!("no CFI; its instructions give {}", describe_layout(layout, arch))
        }
        (Plan::Bare(_) | Plan::Jit, Some(FoundBy::FramePointer)) => {
            "no CFI; followed the frame pointer".into()
        }
        (Plan::Bare(_) | Plan::Jit, Some(_)) => "no CFI; took the nearest address that follows a call".into(),
        (Plan::Bare(_) | Plan::Jit, None) => "no CFI, and no frame pointer that leads to code".into(),
        (Plan::End(StackEnd::Root), _) => "the start of the program or of a thread".into(),
        (Plan::End(StackEnd::StackSwitch), _) => "the runtime changes stacks here".into(),
        (Plan::End(StackEnd::MissingBinary), _) => "neither the recording nor a binary has its rule".into(),
        (Plan::End(_), _) => "its unwind information cannot be used".into(),
    }
}

fn describe_row(row: &Row, arch: Arch) -> String {
    let cfa = match row.cfa {
        CfaRule::RegisterAndOffset { register, offset } => {
            format!("{}{offset:+}", name(register.0.into(), arch))
        }
        CfaRule::Expression(_) => "an expression".into(),
    };
    let place = match *row.rule(row.return_register.0.into()) {
        RegisterRule::Undefined => return "CFI marks this as the outermost frame".into(),
        RegisterRule::Offset(offset) => format!("at CFA{offset:+}"),
        RegisterRule::SameValue => format!("in {}", name(row.return_register.0.into(), arch)),
        RegisterRule::Register(register) => format!("in {}", name(register.0.into(), arch)),
        _ => "by an expression".into(),
    };
    format!("{}CFA = {cfa}, return address {place}", if row.is_signal { "signal frame: " } else { "" })
}

fn describe_layout(layout: &FrameLayout, arch: Arch) -> String {
    let base = name(if layout.from_fp { arch.fp() } else { arch.sp() }, arch);
    let place =
        layout.return_address.map_or("in the link register".into(), |offset| format!("at CFA{offset:+}"));
    format!("CFA = {base}{:+}, return address {place}", layout.cfa)
}

fn name(number: usize, arch: Arch) -> String {
    let register = Register(number as u16);
    let name = match arch {
        Arch::X86_64 => X86_64::register_name(register),
        Arch::Aarch64 => AArch64::register_name(register),
    };
    name.map_or_else(|| format!("register {number}"), str::to_lowercase)
}
