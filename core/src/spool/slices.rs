//! A long run is written in slices that each stand alone. This finds them, and puts together those that follow on.

use std::cmp::Reverse;

use serde::{Deserialize, Serialize};

use super::container::{Block, Blocks, Damage, FormatError, StoredBlock};
use super::kind;
use super::wire::{self, Wire};
use crate::events::{Clock, FindingKind, MAX_TIME, Totals};
use crate::source::Source;

/// Two slices whose clocks differ by more lie on either side of a suspension, or of a clock that was set.
const LARGEST_DRIFT_MICROSECONDS: u64 = 50_000;

/// What begins a slice.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct SliceMark {
    /// The same for all slices of a run.
    pub series: u64,
    /// In nanoseconds since that run began.
    pub start: u64,
}

/// A recording that was not sliced is a single one, without a mark.
#[derive(Default)]
pub struct Slice {
    pub mark: Option<SliceMark>,
    /// As the run began.
    pub clock: Option<Clock>,
    /// Of this slice alone.
    pub totals: Option<Totals>,
    /// Where the block with those ends.
    pub totals_end: u64,
    pub(super) other_blocks: Vec<StoredBlock>,
    pub(super) damage: Vec<Damage>,
}

impl Block {
    pub fn slice(mark: SliceMark) -> Block {
        Block::new(kind::SLICE, &mark)
    }
}

impl Slice {
    /// In the order of the file.
    pub fn all(source: &Source) -> Result<Vec<Slice>, FormatError> {
        let (mut blocks, mut slices, mut slice) = (Blocks::new(source)?, Vec::new(), Slice::default());
        let mut file_start = 0;
        while let Some(block) = blocks.next() {
            let is_new_file = std::mem::replace(&mut file_start, blocks.file_start) != blocks.file_start;
            let is_marked = block.as_ref().is_ok_and(|block| block.kind == kind::SLICE);
            if (is_new_file || is_marked) && (slice.mark.is_some() || !slice.other_blocks.is_empty()) {
                slices.push(std::mem::take(&mut slice));
            }
            let added = block.and_then(|block| slice.add(block, source));
            slice.damage.extend(added.err());
        }
        slices.push(slice);
        Ok(slices)
    }

    /// Reads no more than the start of the file.
    pub fn begins(source: &Source) -> bool {
        let first = Blocks::new(source).ok().and_then(|mut blocks| blocks.next()?.ok());
        first.is_some_and(|block| block.kind == kind::SLICE)
    }

    pub fn start(&self) -> u64 {
        self.mark.map_or(0, |mark| mark.start)
    }

    pub fn length(&self) -> u64 {
        self.totals.as_ref().map_or(0, |totals| totals.duration_ns)
    }

    /// Whether later slices may have spans of its time.
    pub fn has_open_spans(&self, source: &Source) -> bool {
        let block = self.other_blocks.iter().rfind(|block| block.kind == kind::FINDINGS);
        let findings: Vec<wire::Finding> =
            block.and_then(|block| block.decode(&**source).ok()).unwrap_or_default();
        findings
            .into_iter()
            .filter_map(wire::Finding::unpack)
            .any(|finding| finding.kind == FindingKind::OpenSpans)
    }

    fn add(&mut self, block: StoredBlock, source: &Source) -> Result<(), Damage> {
        match block.kind {
            kind::SLICE => {
                let mark = Some(block.decode::<SliceMark>(&**source)?).filter(|mark| mark.start < MAX_TIME);
                self.mark = Some(mark.ok_or(Damage::Undecodable(block.offset))?);
            }
            kind::CLOCK => {
                self.clock =
                    Some(block.decode::<wire::Clock>(&**source)?.unpack()).filter(|it| it.is_plausible());
            }
            kind::TOTALS => {
                self.totals = Some(block.decode::<wire::Totals>(&**source)?.unpack());
                self.totals_end = block.end();
            }
            _ => self.other_blocks.push(block),
        }
        Ok(())
    }

    fn is_followed_by(&self, next: &Slice, first: &Slice) -> bool {
        let end = self.mark.map(|mark| SliceMark { start: mark.start.saturating_add(self.length()), ..mark });
        let drift =
            first.clock.zip(next.clock).map_or(0, |(a, b)| a.unix_microseconds.abs_diff(b.unix_microseconds));
        end.is_some() && end == next.mark && drift <= LARGEST_DRIFT_MICROSECONDS
    }
}

/// The stretches of time that were recorded without a break. Of a slice that is there twice, the longer copy counts.
pub(super) fn unbroken(mut slices: Vec<Slice>) -> Vec<Vec<Slice>> {
    slices.sort_by_key(|slice| (slice.mark, slice.mark.map(|_| Reverse(slice.length()))));
    slices.dedup_by(|later, earlier| later.mark.is_some() && later.mark == earlier.mark);
    let mut stretches = Vec::<Vec<Slice>>::new();
    for slice in slices {
        match stretches.last_mut() {
            Some(stretch) if stretch[stretch.len() - 1].is_followed_by(&slice, &stretch[0]) => {
                stretch.push(slice)
            }
            _ => stretches.push(vec![slice]),
        }
    }
    stretches
}
