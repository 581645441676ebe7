//! simpleperf's `--trace-offcpu` samples a thread as it leaves its CPU. That sample weighs the time until it is back.

use rustc_hash::FxHashMap;

use crate::events::{
    Event, FoundBy, MAX_WAIT, Registers, Sample, SampleHeader, StackCopy, StackEnd, State, UserStack, Word,
};

/// By thread.
#[derive(Default)]
pub struct Waits(FxHashMap<u32, Wait>);

struct Wait {
    header: SampleHeader,
    kernel: Vec<Word>,
    user: KeptStack,
}

enum KeptStack {
    Copy { registers: Box<Registers>, start: u64, bytes: Vec<u8> },
    Frames(Vec<(Word, FoundBy)>, StackEnd),
}

impl Waits {
    pub fn begin(&mut self, Sample { header, kernel, user }: Sample<'_>) {
        let user = match user {
            UserStack::Copy { registers, copy } => KeptStack::Copy {
                registers: registers.clone().into(),
                start: copy.start,
                bytes: copy.bytes.into(),
            },
            UserStack::Frames { frames, end } => KeptStack::Frames(frames.into(), end),
        };
        let header = SampleHeader { state: State::Blocked, ..header };
        self.0.insert(header.tid, Wait { header, kernel: kernel.into(), user });
    }

    pub fn mark_preempted(&mut self, tid: u32) {
        self.0.entry(tid).and_modify(|wait| wait.header.state = State::Preempted);
    }

    pub fn end(&mut self, time: u64, tid: u32, emit: &mut dyn FnMut(Event<'_>)) {
        let Some(Wait { header, kernel, user }) = self.0.remove(&tid) else { return };
        let user = match &user {
            KeptStack::Copy { registers, start, bytes } => {
                UserStack::Copy { registers, copy: StackCopy { start: *start, bytes } }
            }
            KeptStack::Frames(frames, end) => UserStack::Frames { frames, end: *end },
        };
        let header = SampleHeader { weight: (time - header.time).clamp(1, MAX_WAIT), ..header };
        emit(Event::Sample(Sample { header, kernel: &kernel, user }));
    }

    /// A thread's last departure is no wait, and its id may pass to another.
    pub fn forget(&mut self, tid: u32) {
        self.0.remove(&tid);
    }
}
