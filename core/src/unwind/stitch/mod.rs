//! Completes stacks that outgrew their copy, from reads of the live stack just before and after.
//!
//! This is inference. Under recursion a read always fits, whoever the outer callers were at the time
//! of the sample, so a stack is stitched only while successive reads agree about those callers.
//!
//! C code that Go called has its callers on the goroutine's stack, which the recorder reads likewise.
//! Nothing in a sample ties it to such a read, so only the reads of its own stretch count: the samples in
//! a row that end at the same switch. The recorder ends a stretch with an empty read.

mod callers;

use std::cell::OnceCell;
use std::collections::VecDeque;
use std::ops::ControlFlow;

use rustc_hash::FxHashMap;

use callers::{Callers, REMEMBERED_STEPS, Way};

use super::Unwound;
use super::sites::{Frame, Site, SiteTable};
use super::walk::{Method, Position, Walk};
use crate::binary::machine::{FRAME_RECORD, return_address_at};
use crate::events::{FoundBy, FrameLayout, Registers, SampleHeader, StackCopy, StackEnd, State, Word};
use crate::spaces::Space;

/// How many reads on each side of a sample have a say.
const WITNESSES: usize = 6;
/// Callers that change this often among those reads also agree by chance now and then. So nothing is
/// stitched for some reads afterwards.
const RESTLESS_CHANGES: usize = 4;
const READS_TO_CALM_DOWN: usize = 4 * WITNESSES;
/// So many reads of a goroutine's stack must agree, since a short call ends before it is read.
const LEAST_READS_OF_A_CALL: usize = 3;
/// Reads further than this from a sample have none.
const MAX_DISTANCE_NS: u64 = 1_000_000_000;
/// A thread that ran this long without a read may have had any callers meanwhile. That happens when the
/// recorder is kept waiting. Large stacks are read less often, and get more time for each byte.
const LONGEST_UNREAD_NS: u64 = 100_000_000;
const UNREAD_NS_PER_BYTE: u64 = 50;
/// Between two samples that are further apart, a thread is taken to have rested.
pub const LONGEST_STEP_NS: u64 = 10_000_000;
const MAX_WAITING_PER_THREAD: usize = 4096;
/// The memory that all reads and waiting samples may take.
const MAX_BYTES: usize = 128 << 20;

#[derive(Default)]
pub(super) struct Stitcher {
    /// Only threads that have lately outgrown a copy.
    threads: FxHashMap<u32, DeepThread>,
    bytes: usize,
}

#[derive(Default)]
struct DeepThread {
    space: Space,
    reads: VecDeque<Read>,
    waiting: VecDeque<Cut>,
    last_cut: u64,
    /// About how long it has run beyond its copies.
    time_run: u64,
    /// Where the latest sample was cut, if it was.
    latest: Option<Position>,
    /// How many more reads must come before its samples are stitched again.
    reads_until_calm: usize,
    stretch: u64,
    /// Where the running samples of this stretch were cut.
    stretch_at: Option<(Site, u64)>,
    /// The outermost frame on the second stack, in the latest running sample that was on one.
    entered: Option<Site>,
    /// Of the latest walk through any of its reads.
    walked: Callers,
}

struct Read {
    time: u64,
    /// The thread's `time_run` by then.
    time_run: u64,
    stretch: u64,
    start: u64,
    bytes: Vec<u8>,
    /// Where the samples just before and just after it were cut, if they were.
    before: Option<Position>,
    after: OnceCell<Option<Position>>,
    /// The last question put to this read, since the next sample usually has the same.
    answered: Option<(Position, Option<Callers>)>,
    way: Option<Way>,
}

/// A sample whose walk ran out of stack at `position`.
struct Cut {
    header: SampleHeader,
    frames: Vec<Frame>,
    position: Position,
    rest: Rest,
    stretch: u64,
}

/// Where the callers of a cut sample are.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Rest {
    Above {
        /// The last frame's address was in a register, so no word of the stack says whose frame it is.
        is_from_register: bool,
    },
    OnAnotherStack,
}

impl Stitcher {
    /// Notes where a thread's next sample was cut, or that it was not.
    #[inline]
    pub(super) fn follow(&mut self, header: &SampleHeader, cut: Option<Position>) {
        let thread = match cut {
            Some(_) => self.threads.entry(header.tid).or_default(),
            None if let Some(thread) = self.threads.get_mut(&header.tid) => thread,
            None => return,
        };
        let at = cut.map(|cut| (cut.site, cut.sp));
        if header.state == State::Running && std::mem::replace(&mut thread.stretch_at, at) != at {
            thread.stretch += 1;
        }
        thread.latest = cut;
        if let Some(read) = thread.reads.back() {
            read.after.get_or_init(|| cut);
        }
    }

    /// Takes the outermost frame on a second stack. Another function there is another call, however short.
    pub(super) fn enter(&mut self, header: &SampleHeader, site: Site, sites: &mut SiteTable) {
        let thread = self.threads.entry(header.tid).or_default();
        if header.state == State::Running
            && thread.entered.replace(site).is_some_and(|before| !sites.same_function(before, site))
        {
            thread.stretch += 1;
        }
    }

    /// Holds a sample back until the reads after it have come. Returns false if there is no room.
    pub(super) fn hold(
        &mut self,
        header: SampleHeader,
        frames: &[Frame],
        position: Position,
        rest: Rest,
        space: &Space,
    ) -> bool {
        let thread = self.threads.entry(header.tid).or_default();
        let has_room = self.bytes < MAX_BYTES && thread.waiting.len() < MAX_WAITING_PER_THREAD;
        if has_room {
            self.bytes += size_of_val(frames);
            if header.state == State::Running {
                thread.time_run += header.time.saturating_sub(thread.last_cut).min(LONGEST_STEP_NS);
            }
            thread.waiting.push_back(Cut {
                header,
                frames: frames.to_vec(),
                position,
                rest,
                stretch: thread.stretch,
            });
            (thread.space, thread.last_cut) = (space.clone(), header.time);
        }
        has_room
    }

    pub(super) fn read(
        &mut self,
        time: u64,
        tid: u32,
        copy: StackCopy,
        sites: &mut SiteTable,
        out: &mut impl Unwound,
    ) {
        let Some(thread) = self.threads.get_mut(&tid) else { return };
        if copy.bytes.is_empty() {
            thread.stretch += 1;
            return;
        }
        if self.bytes < MAX_BYTES {
            self.bytes += copy.bytes.len();
            thread.reads.push_back(Read {
                time,
                time_run: thread.time_run,
                stretch: thread.stretch,
                start: copy.start,
                bytes: copy.bytes.to_vec(),
                before: thread.latest,
                after: OnceCell::new(),
                answered: None,
                way: None,
            });
        }
        thread.reads_until_calm = thread.reads_until_calm.saturating_sub(1);
        if thread.reads.len() >= 2 * WITNESSES {
            self.bytes -= thread.release(thread.reads[WITNESSES].time, sites, out);
            self.bytes -= thread.reads.pop_front().map_or(0, |read| read.bytes.len());
        }
        if time.saturating_sub(thread.last_cut) > MAX_DISTANCE_NS {
            self.end_thread(tid, sites, out);
        }
    }

    pub(super) fn end_thread(&mut self, tid: u32, sites: &mut SiteTable, out: &mut impl Unwound) {
        if let Some(mut thread) = self.threads.remove(&tid) {
            self.bytes -= thread.release(u64::MAX, sites, out);
            self.bytes -= thread.reads.iter().map(|read| read.bytes.len()).sum::<usize>();
        }
    }

    /// Decides on every sample taken by `time`, with the reads that there are.
    pub(super) fn settle(&mut self, time: u64, sites: &mut SiteTable, out: &mut impl Unwound) {
        let mut tids: Vec<u32> = self.threads.keys().copied().collect();
        // Hash order differs between 32 and 64 bits, and the page must agree with the terminal.
        tids.sort_unstable();
        for tid in tids {
            match self.threads.get_mut(&tid) {
                Some(thread) if thread.last_cut > time => self.bytes -= thread.release(time, sites, out),
                _ => self.end_thread(tid, sites, out),
            }
        }
    }
}

impl DeepThread {
    /// Returns the bytes freed.
    fn release(&mut self, until: u64, sites: &mut SiteTable, out: &mut impl Unwound) -> usize {
        let mut freed = 0;
        while let Some(mut cut) = self.waiting.pop_front_if(|cut| cut.header.time <= until) {
            freed += size_of_val(&cut.frames[..]);
            let outer =
                self.was_read_often(cut.header.time).then(|| self.outer_frames(&cut, sites)).flatten();
            let end = match cut.rest {
                _ if outer.is_some() => StackEnd::Stitched,
                Rest::Above { .. } => StackEnd::CopyExhausted,
                Rest::OnAnotherStack => StackEnd::StackSwitch,
            };
            cut.frames.extend_from_slice(outer.as_ref().map_or(&[], Callers::frames));
            out.sample(&cut.header, &cut.frames, end, sites);
        }
        freed
    }

    /// Whether the thread ran only briefly between the reads before and after `time`.
    fn was_read_often(&self, time: u64) -> bool {
        let earlier = self.reads.iter().rfind(|read| read.time <= time);
        let later = self.reads.iter().find(|read| read.time > time);
        let unread = later
            .map_or(self.time_run, |read| read.time_run)
            .saturating_sub(earlier.map_or(0, |read| read.time_run));
        unread <= LONGEST_UNREAD_NS + UNREAD_NS_PER_BYTE * earlier.map_or(0, |read| read.bytes.len() as u64)
    }

    fn outer_frames(&mut self, cut: &Cut, sites: &mut SiteTable) -> Option<Callers> {
        let (mut answers, mut before) = (Vec::new(), 0);
        for read in
            self.reads.iter_mut().filter(|read| read.time.abs_diff(cut.header.time) <= MAX_DISTANCE_NS)
        {
            answers.extend(read.callers_of(cut, sites, &self.space, &mut self.walked));
            if read.time <= cut.header.time {
                before = answers.len();
            }
        }
        let changes = answers.windows(2).filter(|pair| pair[0] != pair[1]).count();
        if changes >= RESTLESS_CHANGES {
            self.reads_until_calm = READS_TO_CALM_DOWN;
        }
        let has_too_few = cut.rest == Rest::OnAnotherStack && answers.len() < LEAST_READS_OF_A_CALL;
        if self.reads_until_calm > 0 || has_too_few {
            return None;
        }
        let nearest = (before.checked_sub(1).and_then(|index| answers.get(index)), answers.get(before));
        match nearest {
            (Some(earlier), Some(later)) => (earlier == later && changes <= 1).then(|| later.clone()),
            (earlier, later) => earlier.or(later).filter(|_| changes == 0).cloned(),
        }
    }
}

impl Read {
    /// The frames beyond the cut, if this read has the same function there and leads to a root.
    fn callers_of(
        &mut self,
        cut: &Cut,
        sites: &mut SiteTable,
        space: &Space,
        walked: &mut Callers,
    ) -> Option<Callers> {
        let position = cut.position;
        if cut.rest == Rest::OnAnotherStack && cut.stretch != self.stretch {
            return None;
        }
        if let Some((_, answer)) = self.answered.as_ref().filter(|(asked, _)| *asked == position) {
            return answer.clone();
        }
        let stack = StackCopy { start: self.start, bytes: &self.bytes };
        if let Rest::Above { is_from_register } = cut.rest {
            let code = stack.word(position.slot).and_then(|word| sites.resolve(word, space));
            let fits = code.is_some_and(|code| sites.same_function(Site::new(code, true), position.site))
                || is_from_register && self.lies_between_cuts_at(position, sites);
            if !fits {
                return None;
            }
            if let Some(callers) = self.way.as_ref().and_then(|way| way.callers_from(position)) {
                return Some(callers);
            }
        }
        let mut walk = Walk { may_scan: false, ..Walk::new(sites, space, stack) };
        let mut frames = Vec::new();
        let (site, registers) = match cut.rest {
            Rest::Above { .. } => (position.site, walk.registers_at(position)),
            Rest::OnAnotherStack => {
                let (site, registers) = caller_of_switch(&mut walk)?;
                frames.push(Frame::new(site, FoundBy::Stitched));
                (site, registers)
            }
        };
        let answer = (walk.run(site, &registers, Method::Fast, &mut frames).0 == StackEnd::Root).then(|| {
            walked.set(frames);
            walked.clone()
        });
        if let (Rest::Above { .. }, Some(callers)) = (cut.rest, &answer) {
            self.way = Some(Way { positions: first_steps(&mut walk, position), callers: callers.clone() });
        }
        self.answered = Some((position, Option::clone(&answer)));
        answer
    }

    fn lies_between_cuts_at(&self, position: Position, sites: &mut SiteTable) -> bool {
        let mut is_there =
            |cut: Position| cut.sp == position.sp && sites.same_function(cut.site, position.site);
        [self.before, self.after.get().copied().flatten()]
            .into_iter()
            .all(|cut| cut.is_some_and(&mut is_there))
    }
}

fn first_steps(walk: &mut Walk, mut position: Position) -> Vec<Position> {
    let mut positions = vec![position];
    walk.steps(&mut position, |link| {
        positions.push(link.to);
        if positions.len() < REMEMBERED_STEPS { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    });
    positions
}

/// A goroutine's read starts where its stack was left: at a return address or, in later versions of Go, at
/// a frame record.
fn caller_of_switch(walk: &mut Walk) -> Option<(Site, Registers)> {
    let mut registers = Registers::default();
    registers.set(walk.sites.arch.sp(), Some(Word(walk.stack.start)));
    [return_address_at(0), FrameLayout { from_fp: false, ..FRAME_RECORD }].into_iter().find_map(|layout| {
        let (caller, Some(_)) = walk.candidate(layout, &registers).ok()? else { return None };
        Some((Site::new(walk.sites.resolve(caller.pc, walk.space)?, true), caller.registers))
    })
}
