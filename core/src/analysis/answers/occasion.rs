//! One wait or one span, as the page can go to it.

use serde::Serialize;

use super::analysis::Analysis;
use crate::profile::ThreadId;

#[derive(Debug, Serialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct Occasion {
    pub start: u64,
    pub length: u64,
    pub thread_key: String,
    pub tid: u32,
    pub thread_name: String,
}

impl Analysis {
    pub(super) fn occasion(&self, thread: ThreadId, start: u64, length: u64) -> Occasion {
        let (thread_key, thread) = (self.main.thread_keys.of(thread), &self.profile()[thread]);
        Occasion { start, length, thread_key, tid: thread.tid, thread_name: thread.name.clone() }
    }
}
