//! Writes a profile in the formats that other tools read.

mod firefox;
mod folded;
mod frames;
mod pprof;
mod samples;
mod scale;
mod series;
mod speedscope;
mod stacks;
mod svg;
mod tree;

use std::io::{self, BufWriter, Write};

use serde::Deserialize;

use crate::profile::{Profile, compact};
use frames::PrintableJson;
pub use frames::{NO_FRAMES, function_names};
pub use series::{Series, series};
pub use stacks::write_stacks;

/// A file format that another tool reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Format {
    /// One JSON object for each sample.
    Samples,
    /// One line for each distinct stack, as `flamegraph.pl` and inferno read them.
    Folded,
    /// An interactive flame graph.
    Svg,
    /// Gzipped `profile.proto`, for `go tool pprof`, Pyroscope and Parca.
    Pprof,
    /// Firefox Profiler's processed format.
    Firefox,
    /// speedscope's own format.
    Speedscope,
}

impl Format {
    pub const ALL: [Format; 6] =
        [Format::Samples, Format::Folded, Format::Svg, Format::Pprof, Format::Firefox, Format::Speedscope];

    /// The name that `recorder export --format` takes.
    pub const fn name(self) -> &'static str {
        match self {
            Format::Samples => "samples",
            Format::Folded => "folded",
            Format::Svg => "svg",
            Format::Pprof => "pprof",
            Format::Firefox => "firefox",
            Format::Speedscope => "speedscope",
        }
    }

    /// Whether it has an interpreter's own frames even where a view folds them.
    #[doc(hidden)]
    pub const fn keeps_interpreter(self) -> bool {
        matches!(self, Format::Samples)
    }

    /// Whether the format has only names and one number for a stack, and so holds one event only.
    pub const fn is_flame_graph(self) -> bool {
        matches!(self, Format::Folded | Format::Svg)
    }
}

pub fn write(profile: &Profile, format: Format, out: &mut dyn Write) -> io::Result<()> {
    let mut out = BufWriter::with_capacity(1 << 16, out);
    match format {
        Format::Samples => samples::write(profile, &mut out),
        Format::Folded => folded::write(profile, &mut out),
        Format::Svg => svg::write(profile, &mut out),
        // These list whole tables, which must not show what a filter left out.
        Format::Pprof => pprof::write(&compact(profile), &mut out),
        Format::Firefox => firefox::write(&compact(profile), &mut PrintableJson(&mut out)),
        Format::Speedscope => speedscope::write(&compact(profile), &mut PrintableJson(&mut out)),
    }?;
    out.flush()
}
