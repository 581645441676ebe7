//! Finds one sample in its file again, to show how it was unwound.

use super::input::Input;
use super::{Axis, FileKind, OpenError, sniff};
use crate::binary::FileFinder;
use crate::events::{Code, CodeId, Event, EventSink};
use crate::source::Source;
use crate::unwind::{Nowhere, TracedStep, Unwinder};

/// One step for each user frame of the sample, innermost first, as far as its own copy reaches.
/// There are none if the file holds no copy for it.
pub fn explain(
    source: &Source,
    finder: &dyn FileFinder,
    tid: u32,
    time: u64,
) -> Result<Vec<TracedStep>, OpenError> {
    let (source, kind) = sniff::unpacked(source)?;
    if kind == FileKind::Shared || kind.has_only_names() || kind.is_dump() {
        return Ok(Vec::new());
    }
    let inputs = Input::open(&source, kind, finder)?;
    let axis = Axis::of(&inputs);
    for mut input in inputs {
        let wanted = (tid, time.wrapping_add_signed(-axis.offset_of(&input)));
        let mut tracer = Tracer { unwinder: input.unwinder(finder, Nowhere), wanted, steps: Vec::new() };
        input.play(&mut tracer, &mut |_| {})?;
        if !tracer.steps.is_empty() {
            return Ok(tracer.steps);
        }
    }
    Ok(Vec::new())
}

struct Tracer<'a> {
    unwinder: Unwinder<'a, Nowhere>,
    wanted: (u32, u64),
    steps: Vec<TracedStep>,
}

impl EventSink for Tracer<'_> {
    fn intern(&mut self, codes: &[Code], ids: &mut Vec<CodeId>) {
        self.unwinder.intern(codes, ids);
    }

    fn event(&mut self, event: &Event) {
        match event {
            Event::Sample(sample) if (sample.header.tid, sample.header.time) == self.wanted => {
                self.steps = self.unwinder.trace(sample);
            }
            Event::Sample(_) => {}
            other => self.unwinder.event(other),
        }
    }
}
