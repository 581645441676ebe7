//! The records that hold an interpreter's calls. Each block stands alone.

use serde::{Deserialize, Serialize};

use super::container::Block;
use super::kind;
use crate::events::{InterpretedCall, InterpretedStacks, SampleKey};

pub(super) const NAME: &str = "python-stacks";

#[derive(Default, Serialize, Deserialize)]
pub(super) struct InterpretedColumns {
    name: String,
    files: Vec<(String, Option<[u8; 16]>)>,
    functions: Vec<(String, Option<u32>)>,

    /// For every call: how many calls back its caller is, or zero if it has none.
    callers: Vec<u32>,
    called: Vec<u32>,
    lines: Vec<u32>,
    are_entries: Vec<bool>,

    /// For every sample. Each time counts from the one before.
    times: Vec<i64>,
    tids: Vec<u32>,
    are_waiting: Vec<bool>,
    innermost: Vec<u32>,
}

impl Block {
    pub fn interpreted(InterpretedStacks { files, functions, calls, samples }: InterpretedStacks) -> Block {
        let mut columns = InterpretedColumns { name: NAME.into(), files, functions, ..Default::default() };
        for (call, index) in calls.into_iter().zip(0..) {
            columns.callers.push(call.caller.map_or(0, |caller| index - caller));
            columns.called.push(call.function);
            columns.lines.push(call.line);
            columns.are_entries.push(call.is_entry);
        }
        let mut previous = 0;
        for (key, call) in samples {
            columns.times.push(key.time.wrapping_sub(std::mem::replace(&mut previous, key.time)) as i64);
            columns.tids.push(key.tid);
            columns.are_waiting.push(key.is_waiting);
            columns.innermost.push(call);
        }
        Block::new(kind::RECORDS, &columns)
    }
}

impl InterpretedColumns {
    /// None if a column is short, or an index points nowhere.
    pub(super) fn unpack(self) -> Option<InterpretedStacks> {
        let within = |index: u32, count: usize| ((index as usize) < count).then_some(index);
        for file in self.functions.iter().filter_map(|(_, file)| *file) {
            within(file, self.files.len())?;
        }
        let call = |(row, &back): (usize, &u32)| {
            Some(InterpretedCall {
                caller: if back == 0 { None } else { Some((row as u32).checked_sub(back)?) },
                function: within(*self.called.get(row)?, self.functions.len())?,
                line: *self.lines.get(row)?,
                is_entry: *self.are_entries.get(row)?,
            })
        };
        let calls: Vec<_> = self.callers.iter().enumerate().map(call).collect::<Option<_>>()?;
        let mut time = 0_u64;
        let sample = |(row, &elapsed): (usize, &i64)| {
            time = time.wrapping_add_signed(elapsed);
            let key = SampleKey { time, tid: *self.tids.get(row)?, is_waiting: *self.are_waiting.get(row)? };
            Some((key, within(*self.innermost.get(row)?, calls.len())?))
        };
        let samples = self.times.iter().enumerate().map(sample).collect::<Option<_>>()?;
        Some(InterpretedStacks { files: self.files, functions: self.functions, calls, samples })
    }
}
