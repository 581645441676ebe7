//! The callers that a read of a deep stack gives. There are thousands, and nearly the same for every sample, so
//! they are walked once for each read and held once for each thread.

use std::sync::Arc;

use crate::events::FoundBy;
use crate::unwind::sites::Frame;
use crate::unwind::walk::Position;

/// Samples are cut within so many frames of one another, as a rule.
pub(super) const REMEMBERED_STEPS: usize = 256;

/// The last `count` frames of a list, which ends at a root.
#[derive(Clone, Default)]
pub(super) struct Callers {
    list: Arc<[Frame]>,
    count: usize,
}

/// A walk through a read, from which one that begins further out can be told.
pub(super) struct Way {
    /// Where it began, and where each of its first steps led.
    pub(super) positions: Vec<Position>,
    pub(super) callers: Callers,
}

impl Callers {
    pub(super) fn frames(&self) -> &[Frame] {
        &self.list[self.list.len() - self.count..]
    }

    /// Becomes these frames, marked as stitched. It keeps its list if that ends in them.
    pub(super) fn set(&mut self, mut frames: Vec<Frame>) {
        frames.iter_mut().for_each(|frame| *frame = Frame::new(frame.site(), FoundBy::Stitched));
        self.count = frames.len();
        if !self.list.ends_with(&frames) {
            self.list = frames.into();
        }
    }
}

impl PartialEq for Callers {
    fn eq(&self, other: &Callers) -> bool {
        self.count == other.count && (Arc::ptr_eq(&self.list, &other.list) || self.frames() == other.frames())
    }
}

impl Way {
    pub(super) fn callers_from(&self, position: Position) -> Option<Callers> {
        let steps = self.positions.partition_point(|passed| passed.sp < position.sp);
        self.positions.get(steps).filter(|passed| passed.leads_on_like(position))?;
        Some(Callers { count: self.callers.count.checked_sub(steps)?, ..self.callers.clone() })
    }
}
