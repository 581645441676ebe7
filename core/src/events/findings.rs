//! What the recorder saw that limits a recording. Messages name a cause only if it is among these.

use super::named_enum;

named_enum! {
    /// docs/format.md says what each one's fields hold.
    FindingKind {
        #[default]
        SmallBuffers = "small-buffers",
        ShortCopies = "short-copies",
        BriefThreads = "brief-threads",
        StolenTime = "stolen-time",
        Unwatched = "unwatched",
        UncaughtBursts = "uncaught-bursts",
        UnsplitTime = "unsplit-time",
        LeftRunning = "left-running",
        OutlivedTarget = "outlived-target",
        NotAttached = "not-attached",
        NotPermitted = "not-permitted",
        Unreadable = "unreadable",
        KernelHiddenBySetting = "kernel-hidden-by-setting",
        KernelHiddenFromUser = "kernel-hidden-from-user",
        PythonUnknown = "python-unknown",
        PythonUnreadable = "python-unreadable",
        Stopped = "stopped",
        Incomplete = "incomplete",
        OnlyWaits = "only-waits",
        OnlyOneCause = "only-one-cause",
        WholeLives = "whole-lives",
        Part = "part",
        KeptFrom = "kept-from",
        KeptUntil = "kept-until",
        MissedInWhole = "missed-in-whole",
        JitSetUp = "jit-set-up",
        Attached = "attached",
        Signalled = "signalled",
        Wakers = "wakers",
        NoTracepoints = "no-tracepoints",
        CopiedSwitches = "copied-switches",
        Traced = "traced",
        LostProbes = "lost-probes",
        AlsoInlined = "also-inlined",
        UnreadMarkers = "unread-markers",
        OpenSpans = "open-spans",
        LoweredRate = "lowered-rate",
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Finding {
    pub kind: FindingKind,
    /// The CPU time that it concerns; zero if none, or if that is not known.
    pub nanoseconds: u64,
    /// How many processes it concerns, or other things where its kind says so, and the first few of their names.
    pub count: u64,
    pub programs: Vec<String>,
}

impl Finding {
    pub const MOST_PROGRAMS: usize = 5;

    pub fn new(kind: FindingKind) -> Finding {
        Finding { kind, ..Finding::default() }
    }

    /// Nothing, if there is no such time.
    pub fn of_time(kind: FindingKind, nanoseconds: u64) -> Option<Finding> {
        (nanoseconds > 0).then(|| Finding { nanoseconds, ..Finding::new(kind) })
    }

    /// What two stretches of time have together.
    pub fn sum(mut all: Vec<Finding>, more: &[Finding]) -> Vec<Finding> {
        let earlier = all.len();
        for finding in more {
            let Some(known) = all[..earlier].iter_mut().find(|known| known.kind == finding.kind) else {
                all.push(finding.clone());
                continue;
            };
            known.nanoseconds = known.nanoseconds.saturating_add(finding.nanoseconds);
            if finding.counts_events() {
                known.count = known.count.saturating_add(finding.count);
            } else if finding.count > known.count {
                (known.count, known.programs) = (finding.count, finding.programs.clone());
            }
        }
        all
    }

    /// What has been added to it since an `earlier` moment of the same run. None if it is an amount, and has not grown.
    pub fn since(&self, earlier: &[Finding]) -> Option<Finding> {
        let Some(before) = earlier.iter().find(|it| it.kind == self.kind) else { return Some(self.clone()) };
        let nanoseconds = self.nanoseconds.saturating_sub(before.nanoseconds);
        let count = self.count.saturating_sub(if self.counts_events() { before.count } else { 0 });
        let is_amount = self.nanoseconds > 0 || self.count > 0;
        (nanoseconds > 0 || count > 0 || !is_amount).then(|| Finding { nanoseconds, count, ..self.clone() })
    }

    /// Whether its count grows as time passes.
    fn counts_events(&self) -> bool {
        use FindingKind::*;
        matches!(self.kind, CopiedSwitches | Traced | LostProbes | UnreadMarkers | LoweredRate)
    }

    /// Takes a name for each process. Nothing, if there are none.
    pub fn of_processes(kind: FindingKind, names: impl IntoIterator<Item = String>) -> Option<Finding> {
        let mut finding = Finding::new(kind);
        for name in names {
            finding.count += 1;
            if finding.programs.len() < Self::MOST_PROGRAMS && !finding.programs.contains(&name) {
                finding.programs.push(name);
            }
        }
        (finding.count > 0).then_some(finding)
    }
}
