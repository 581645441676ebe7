//! Whole profiles.

use std::io;

use super::{Error, Input};
use crate::analysis::{Query, narrow};
use crate::binary::Pool;
use crate::events::Unit;
use crate::export::{self, Format};
use crate::profile::{self, FunctionName};
use crate::{load, share};

/// A profile with every stack unwound and every address named.
///
/// ```
/// use unspool_core::{Input, Profile};
///
/// let stacks = Input::from_bytes("example", b"main;parse 3\nmain;print 1\n".to_vec());
/// let profile = Profile::open(&stacks, &[])?;
/// let heaviest = profile.samples().max_by_key(|sample| sample.weight()).unwrap();
/// let names: Vec<_> = heaviest.frames().filter_map(|frame| frame.function()).collect();
/// assert_eq!(names, ["parse", "main"]);
/// # Ok::<(), unspool_core::Error>(())
/// ```
pub struct Profile(profile::Profile);

impl Profile {
    /// Opens a recording, a shared file, a perf.data, the text of `perf script`, a pprof profile or folded
    /// stacks. Each may be compressed with gzip.
    ///
    /// `binaries` are ELF files in any order, matched by build id. They add inline frames and lines
    /// to a recording, and perf.data needs them for names and unwinding too.
    pub fn open(input: &Input, binaries: &[Input]) -> Result<Profile, Error> {
        let mut pool = Pool::default();
        for Input(binary) in binaries {
            pool.add(binary.clone()).map_err(|cause| Error(format!("{}: {cause}", binary.name())))?;
        }
        let profile = load::open(&input.0, &pool, &load::Options::default(), &mut |_| {});
        profile.map(Profile).map_err(|cause| Error(format!("{}: {cause}", input.0.name())))
    }

    /// What was wrong with the file, such as that it was cut short: a sentence each.
    pub fn warnings(&self) -> impl Iterator<Item = &str> {
        self.0.warnings.iter().map(String::as_str)
    }

    /// The samples, in time order.
    pub fn samples(&self) -> impl Iterator<Item = Sample<'_>> {
        self.0.samples.iter().map(|sample| Sample { profile: &self.0, sample })
    }

    /// Writes the profile for another tool, as `recorder export` does.
    pub fn export(&self, format: Format, mut out: impl io::Write) -> io::Result<()> {
        if format.keeps_interpreter() || !self.0.has_interpreted_frames() {
            return export::write(&self.0, format, &mut out);
        }
        let folded = narrow(self.0.clone(), &Query { interpreter: false, ..Query::default() });
        export::write(&folded, format, &mut out)
    }

    /// The bytes of a shared `.spool`, which needs no binaries and holds no stack memory.
    pub fn share(&self) -> Result<Vec<u8>, Error> {
        share::write(&self.0, &mut share::compress_fast).map_err(|cause| Error(cause.to_string()))
    }
}

/// One thread's stack at one moment.
#[derive(Clone, Copy)]
pub struct Sample<'a> {
    profile: &'a profile::Profile,
    sample: &'a profile::Sample,
}

impl<'a> Sample<'a> {
    pub fn pid(self) -> u32 {
        self.profile[self.profile[self.sample.thread].process].pid
    }

    pub fn tid(self) -> u32 {
        self.profile[self.sample.thread].tid
    }

    /// The last name that the thread had.
    pub fn thread_name(self) -> &'a str {
        &self.profile[self.sample.thread].name
    }

    /// Nanoseconds since the recording began.
    pub fn time_ns(self) -> u64 {
        self.sample.time
    }

    /// The event that was sampled, such as `cpu-clock` or `page-faults`.
    pub fn event(self) -> &'a str {
        &self.profile.metrics[usize::from(self.sample.metric)].event
    }

    /// What the sample stands for: nanoseconds if [`is_time`](Self::is_time), else a number of events.
    pub fn weight(self) -> u64 {
        self.sample.weight
    }

    /// Whether [`weight`](Self::weight) is in nanoseconds.
    pub fn is_time(self) -> bool {
        self.profile.metrics[usize::from(self.sample.metric)].unit == Unit::Nanoseconds
    }

    /// Whether the thread was off the CPU.
    pub fn is_waiting(self) -> bool {
        self.sample.state.is_waiting()
    }

    /// Why the stack has no more frames, as `export --format samples` names it; `root` if complete.
    pub fn end(self) -> &'static str {
        self.sample.end.name()
    }

    /// The frames, innermost first, inlined ones included.
    pub fn frames(self) -> impl Iterator<Item = Frame<'a>> {
        let profile = self.profile;
        profile.nodes(self.sample.stack).flat_map(move |node| {
            let location = &profile[node.location];
            (0..location.frames.len()).map(move |index| Frame { profile, location, index })
        })
    }
}

/// One call in a stack.
#[derive(Clone, Copy)]
pub struct Frame<'a> {
    profile: &'a profile::Profile,
    location: &'a profile::Location,
    index: usize,
}

impl<'a> Frame<'a> {
    /// The demangled name without its parameter list, where it is known.
    pub fn function(self) -> Option<&'a str> {
        match &self.profile[self.location.frames[self.index].function].name {
            FunctionName::Known { name, .. } => Some(name),
            FunctionName::Unknown { .. } => None,
        }
    }

    /// The path of the binary, or a name in brackets for code that has no file.
    pub fn module(self) -> &'a str {
        &self.profile[self.location.module].module.path
    }

    /// The sampled or return address, as an ELF address in the module.
    pub fn address(self) -> u64 {
        self.location.address.0
    }

    /// The source file and line, where they are known.
    pub fn source(self) -> Option<(&'a str, u32)> {
        let frame = self.location.frames[self.index];
        Some((self.profile[frame.file?].path.as_str(), frame.line)).filter(|_| frame.line != 0)
    }

    /// Whether the function was inlined into that of the next frame.
    pub fn is_inlined(self) -> bool {
        self.index + 1 < self.location.frames.len()
    }
}
