//! Looks up the stacks of millions of samples, in tables that are far larger than the processor's cache.

use crate::profile::{Sample, StackId};

const CHUNK: usize = 512;

/// Shows `visit` each sample, with what `find` gives for its stack. Each of the two runs in a tight loop of its
/// own, in which the processor waits for many entries at once.
pub fn with_stacks<Found>(
    samples: impl Iterator<Item = Sample>,
    find: impl Fn(StackId) -> Found,
    mut visit: impl FnMut(&Sample, Found),
) {
    let (mut chunk, mut found) = (Vec::with_capacity(CHUNK), Vec::with_capacity(CHUNK));
    let mut empty = |chunk: &mut Vec<Sample>| {
        found.extend(chunk.iter().map(|sample| find(sample.stack)));
        chunk.iter().zip(found.drain(..)).for_each(|(sample, found)| visit(sample, found));
        chunk.clear();
    };
    samples.for_each(|sample| {
        chunk.push(sample);
        if chunk.len() == CHUNK {
            empty(&mut chunk);
        }
    });
    empty(&mut chunk);
}
