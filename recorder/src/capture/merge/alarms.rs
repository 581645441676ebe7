//! Notices the spans and waits that are so long that what `--keep` holds is to be written out.

use std::sync::Arc;

use unspool_core::analysis::duration;
use unspool_core::events::Span;

use crate::capture::slicing::{Keeping, Limit, Requests};

/// The kernel keeps no more of a thread's name.
const THREAD_NAME_BYTES: usize = 15;

#[derive(Default)]
pub struct Alarms {
    on_spans: Vec<Limit>,
    on_waits: Vec<Limit>,
    requests: Arc<Requests>,
    /// How many of the spans that are not yet flushed have been looked at.
    pub spans_seen: usize,
}

impl Alarms {
    pub fn new(keeping: &Keeping, requests: Arc<Requests>) -> Alarms {
        let Keeping::Last { on_spans, on_waits, .. } = keeping.clone() else { return Alarms::default() };
        Alarms { on_spans, on_waits, requests, spans_seen: 0 }
    }

    pub fn look_at_spans(&mut self, unflushed: &[Span]) {
        for Span { name, start, end, .. } in
            &unflushed[std::mem::replace(&mut self.spans_seen, unflushed.len())..]
        {
            // A function may be named without its namespace, as for --trace.
            let is_named = |wanted: &str| {
                name.text.strip_suffix(wanted).is_some_and(|rest| rest.is_empty() || rest.ends_with("::"))
            };
            if exceeds(&self.on_spans, end - start, is_named) {
                self.requests.sound_alarm(|| format!("{} took {}", name.text, duration(end - start)));
            }
        }
    }

    pub fn look_at_wait<'a>(&self, length: u64, thread_name: impl Fn() -> &'a str) {
        let is_named =
            |wanted: &str| thread_name() == &wanted[..wanted.floor_char_boundary(THREAD_NAME_BYTES)];
        if exceeds(&self.on_waits, length, is_named) {
            self.requests.sound_alarm(|| format!("{} waited for {}", thread_name(), duration(length)));
        }
    }
}

fn exceeds(limits: &[Limit], length: u64, is_named: impl Fn(&str) -> bool) -> bool {
    limits.iter().any(|limit| length > limit.nanoseconds && limit.name.as_deref().is_none_or(&is_named))
}
