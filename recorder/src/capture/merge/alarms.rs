//! Notices the spans and waits that are so long that what `--keep` holds is to be written out.

use std::sync::Arc;

use unspool_core::analysis::duration;
use unspool_core::events::Span;

use crate::capture::clock::SECOND;
use crate::capture::slicing::{Keeping, Limit, Requests};
use crate::terminal::warn;

/// The kernel keeps no more of a thread's name.
const THREAD_NAME_BYTES: usize = 15;

/// A limit that has met nothing of its name by then may be mistyped.
pub const DOUBT_AFTER: u64 = 60 * SECOND;

#[derive(Default)]
pub struct Alarms {
    on_spans: Vec<Watch>,
    on_waits: Vec<Watch>,
    requests: Arc<Requests>,
    /// How many of the spans that are not yet flushed have been looked at.
    pub spans_seen: usize,
}

struct Watch {
    limit: Limit,
    is_in_doubt: bool,
}

impl Alarms {
    pub fn new(keeping: &Keeping, requests: Arc<Requests>) -> Alarms {
        let Keeping::Last { on_spans, on_waits, .. } = keeping.clone() else { return Alarms::default() };
        let watch =
            |limits: Vec<Limit>| limits.into_iter().map(|limit| Watch { limit, is_in_doubt: true }).collect();
        Alarms { on_spans: watch(on_spans), on_waits: watch(on_waits), requests, spans_seen: 0 }
    }

    pub fn look_at_spans(&mut self, unflushed: &[Span]) {
        for Span { name, start, end, .. } in
            &unflushed[std::mem::replace(&mut self.spans_seen, unflushed.len())..]
        {
            // A function may be named without its namespace, as for --trace.
            let is_named = |wanted: &str| {
                name.text.strip_suffix(wanted).is_some_and(|rest| rest.is_empty() || rest.ends_with("::"))
            };
            if exceeds(&mut self.on_spans, end - start, is_named) {
                self.requests.sound_alarm(|| format!("{} took {}", name.text, duration(end - start)));
            }
        }
    }

    pub fn look_at_wait<'a>(&mut self, length: u64, thread_name: impl Fn() -> &'a str) {
        let is_named =
            |wanted: &str| thread_name() == &wanted[..wanted.floor_char_boundary(THREAD_NAME_BYTES)];
        if exceeds(&mut self.on_waits, length, is_named) {
            self.requests.sound_alarm(|| format!("{} waited for {}", thread_name(), duration(length)));
        }
    }

    /// Says, once, which limits have had nothing to measure.
    pub fn voice_doubts(&mut self) {
        let kinds = [
            (&mut self.on_spans, "--on-span has seen no span"),
            (&mut self.on_waits, "--on-wait has seen no wait of a thread"),
        ];
        for (watches, sentence) in kinds {
            for Watch { limit, is_in_doubt } in watches {
                if std::mem::take(is_in_doubt) {
                    let named =
                        limit.name.as_ref().map(|name| format!(" named `{name}`")).unwrap_or_default();
                    warn(&format!("{sentence}{named} so far"));
                }
            }
        }
    }
}

fn exceeds(watches: &mut [Watch], length: u64, is_named: impl Fn(&str) -> bool) -> bool {
    let mut is_exceeded = false;
    for Watch { limit, is_in_doubt } in watches {
        let is_long = length > limit.nanoseconds;
        if (is_long || *is_in_doubt) && limit.name.as_deref().is_none_or(&is_named) {
            (*is_in_doubt, is_exceeded) = (false, is_exceeded || is_long);
        }
    }
    is_exceeded
}
