//! Arbitrary CFI, frame layouts and stacks. Packed rules must give what the complete evaluation gives.

use arbitrary::{Result, Unstructured};
use unspool_core::address::ElfAddr;
use unspool_core::binary::NoFiles;
use unspool_core::events::*;
use unspool_core::unwind::{Frame, Method, SiteTable, Unwinder, Unwound};

use crate::codec::{CODE, STACK, mapping, module, word};

const FUNCTION_SIZE: u64 = 16;
const SAMPLES: usize = 6;

pub fn unwinder(input: &[u8]) {
    let _ = compare(&mut Unstructured::new(input));
}

fn compare(input: &mut Unstructured) -> Result<()> {
    let arch = *input.choose(&[Arch::X86_64, Arch::Aarch64])?;
    let mut facts = UnwindFacts::default();
    // The last function has no CFI.
    let bare = CODE.end - FUNCTION_SIZE;
    for start in (CODE.start..bare).step_by(FUNCTION_SIZE as usize) {
        facts.entries.push(entry(input, arch, start)?);
    }
    let shape = shape(input)?;
    for address in (CODE.start..CODE.end).map(ElfAddr) {
        facts.calls.extend(
            [None, Some(Call::ToCfi), Some(Call::Other)][address.0 as usize % 3].map(|c| (address, c)),
        );
        facts.bare.extend([false, true].map(|is_return| BareCode { address, is_return, shape }));
    }
    let mut unwinders = [Method::Fast, Method::Complete].map(|method| {
        let mut unwinder = Unwinder::new(arch, &NoFiles, Last::default());
        unwinder.method = method;
        unwinder.add_module(module(), facts.clone());
        unwinder.event(&mapping());
        unwinder
    });
    let words = (0..input.arbitrary::<u8>()? / 2).map(|_| word(input).map(u64::to_le_bytes));
    let mut words = words.collect::<Result<Vec<_>>>()?;
    // Each sample differs a little from the one before, whose outer frames it may then use again.
    for _ in 0..SAMPLES {
        let mut registers = Registers::default();
        for number in [arch.pc(), arch.fp(), 3, 30] {
            registers.set(number, Some(Word(word(input)?)));
        }
        let popped = input.int_in_range(0..=words.len())?;
        let copy = StackCopy { start: STACK + 8 * popped as u64, bytes: words[popped..].as_flattened() };
        registers.set(arch.sp(), Some(Word(copy.start)));
        let [fast, complete] = unwinders.each_mut().map(|unwinder| {
            let user = UserStack::Copy { registers: &registers, copy };
            unwinder.event(&Event::Sample(Sample { header: SampleHeader::default(), kernel: &[], user }));
            &unwinder.out
        });
        // A guess depends on the registers known, of which packed rules keep fewer.
        if !fast.guessed && !complete.guessed {
            assert_eq!(fast, complete);
        }
        let changed = input.choose_index(words.len())?;
        words[changed] = word(input)?.to_le_bytes();
    }
    Ok(())
}

/// A `.debug_frame` CIE with the usual factors and initial rules, and an FDE of arbitrary instructions.
fn entry(input: &mut Unstructured, arch: Arch, start: u64) -> Result<FrameEntry> {
    let (is_signal, length) = (input.ratio(1, 8)?, input.int_in_range(0..=40)?);
    Ok(entry_of(input.bytes(length)?, is_signal, arch, start))
}

fn entry_of(instructions: &[u8], is_signal: bool, arch: Arch, start: u64) -> FrameEntry {
    let with_length = |body: Vec<u8>| [&(body.len() as u32).to_le_bytes()[..], &body].concat();
    let augmentation: &[u8] = if is_signal { b"S\0" } else { b"\0" };
    let rules: &[u8] = match arch {
        Arch::X86_64 => &[1, 0x78, 16, 0x0c, 7, 8, 0x90, 1],
        Arch::Aarch64 => &[1, 0x78, 30, 0x0c, 31, 0],
    };
    let cie = with_length([&[0xff, 0xff, 0xff, 0xff, 1], augmentation, rules].concat());
    let fde = [&[0; 4][..], &start.to_le_bytes(), &FUNCTION_SIZE.to_le_bytes(), instructions].concat();
    let (start, end) = (ElfAddr(start), ElfAddr(start + FUNCTION_SIZE));
    FrameEntry { start, end, section: CfiSection::DebugFrame, cie: cie.into(), fde: with_length(fde) }
}

fn shape(input: &mut Unstructured) -> Result<Shape> {
    let (from_fp, cfa, return_address, saved_fp): (bool, i8, Option<i8>, Option<i8>) = input.arbitrary()?;
    let [return_address, saved_fp] = [return_address, saved_fp].map(|offset| offset.map(i32::from));
    let frame = Shape::Frame(FrameLayout { from_fp, cfa: cfa.into(), return_address, saved_fp });
    input.choose(&[Shape::Unknown, Shape::ClearsFp, Shape::Planted, Shape::SignalReturn, frame]).copied()
}

#[derive(Debug, Default, PartialEq)]
struct Last {
    frames: Vec<(Code, FoundBy)>,
    end: StackEnd,
    guessed: bool,
}

impl Unwound for Last {
    fn sample(&mut self, _: &SampleHeader, frames: &[Frame], end: StackEnd, sites: &SiteTable) {
        let frames: Vec<_> =
            frames.iter().map(|frame| (sites.code(frame.site()), frame.found_by())).collect();
        let guessed = frames
            .iter()
            .any(|(code, by)| code.offset.0 >= CODE.end - FUNCTION_SIZE || *by == FoundBy::Guess);
        *self = Last { frames, end, guessed };
    }
}

#[test]
fn a_rule_that_always_finds_the_same_caller_ends_with_the_copy() {
    let (arch, pc) = (Arch::X86_64, CODE.start + 1);
    // The return address is at a fixed address, or is itself a constant.
    let rules = [(0x10, STACK), (0x16, pc)]
        .map(|(rule, value)| [&[rule, 16, 9, 0x0e][..], &value.to_le_bytes()].concat());
    for (rule, is_signal) in rules.iter().flat_map(|rule| [(rule, false), (rule, true)]) {
        let mut unwinder = Unwinder::new(arch, &NoFiles, Last::default());
        let entries = vec![entry_of(rule, is_signal, arch, CODE.start)];
        unwinder.add_module(module(), UnwindFacts { entries, ..UnwindFacts::default() });
        unwinder.event(&mapping());
        let mut registers = Registers::default();
        registers.set(arch.pc(), Some(Word(pc)));
        registers.set(arch.sp(), Some(Word(STACK)));
        let words = [pc.to_le_bytes(); 4];
        let user = UserStack::Copy {
            registers: &registers,
            copy: StackCopy { start: STACK, bytes: words.as_flattened() },
        };
        unwinder.event(&Event::Sample(Sample { header: SampleHeader::default(), kernel: &[], user }));
        let Last { frames, end, .. } = &unwinder.out;
        assert!((5..=6).contains(&frames.len()) && *end == StackEnd::CopyExhausted, "{frames:?}, {end:?}");
    }
}
