//! `recorder share`: one small file that opens anywhere.

pub mod local;
pub mod output;
mod reveals;

use std::io::{Write, stderr};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Context;
use rustc_hash::FxHashMap;
use unspool_core::profile::{FileId, Profile, SourceText};
use unspool_core::share;

use super::input::Input;
use super::view::page::Page;
use crate::cli::printable;
use local::Local;
use output::Output;

#[derive(clap::Args)]
#[group(skip)]
pub struct Args {
    /// A recording, a shared file, a perf.data or folded stacks
    file: PathBuf,
    /// OUT.spool, or OUT.html for the viewer with the profile inside
    #[arg(short, long, value_name = "OUT", value_parser = shared_path)]
    output: PathBuf,
    /// Add the source files and the machine code of the sampled functions
    #[arg(long)]
    sources: bool,
    /// Remove the program's arguments, the host name, the kernel release and folder names
    #[arg(long)]
    redact: bool,
    #[command(flatten)]
    input: Input,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let destination = Destination::new(args.output, std::slice::from_ref(&args.file))?;
    let mut profile = share::compact(&args.input.load(&args.file)?);
    if args.sources {
        attach_sources(&mut profile, &args.input);
    } else {
        profile.attachments = Default::default();
    }
    if args.redact {
        share::redact(&mut profile);
    }
    destination.save(&profile)?;
    Ok(ExitCode::SUCCESS)
}

/// Where a shared file goes, on its own or inside the page.
pub struct Destination {
    output: Output,
    page: Option<Page>,
}

impl Destination {
    pub fn new(path: PathBuf, inputs: &[PathBuf]) -> anyhow::Result<Destination> {
        let page = has_extension(&path, &["html", "htm"]).then(Page::find).transpose()?;
        Ok(Destination { output: Output::new(path, inputs)?, page })
    }

    /// Writes the file, and tells the user what it reveals.
    pub fn save(&self, profile: &Profile) -> anyhow::Result<()> {
        let path = &self.output.path;
        let mut bytes = encode(profile, Effort::Smallest).with_context(|| path.display().to_string())?;
        if let Some(page) = &self.page {
            let name = path.with_extension("spool");
            bytes = page.holding(&name.file_name().unwrap_or_default().to_string_lossy(), &bytes)?.into();
        }
        self.output.write(&bytes)?;
        for line in reveals::describe(profile, path, bytes.len()) {
            let _ = writeln!(stderr(), "{}", printable(&line));
        }
        Ok(())
    }
}

#[derive(Clone, Copy)]
pub enum Effort {
    Quickest,
    Smallest,
}

#[cfg(target_os = "linux")]
pub fn encode(profile: &Profile, effort: Effort) -> Result<Vec<u8>, share::ShareError> {
    // zstd's best level manages about 2 MB a second, which is too slow for a large profile.
    let level = match effort {
        Effort::Quickest => 1,
        Effort::Smallest if profile.samples.len() + profile.stacks.len() < 300_000 => 19,
        Effort::Smallest => 9,
    };
    share::write(profile, &mut |bytes| zstd::bulk::compress(bytes, level).expect("compressing in memory"))
}

/// Other systems do without C libraries, so that they need no C compiler.
#[cfg(not(target_os = "linux"))]
pub fn encode(profile: &Profile, _: Effort) -> Result<Vec<u8>, share::ShareError> {
    share::write(profile, &mut share::compress_fast)
}

/// The extension chooses the form, so one that promises another format is a mistake.
pub fn shared_path(text: &str) -> Result<PathBuf, &'static str> {
    let path = PathBuf::from(text);
    match has_extension(&path, &["spool", "html", "htm"]) || text.starts_with("/dev/") {
        true => Ok(path),
        false => Err("end the name in .spool or .html; `recorder export` writes other formats"),
    }
}

fn has_extension(path: &std::path::Path, extensions: &[&str]) -> bool {
    path.extension().is_some_and(|own| extensions.iter().any(|extension| own.eq_ignore_ascii_case(extension)))
}

fn attach_sources(profile: &mut Profile, input: &Input) {
    let finder = input.finder();
    share::attach_code(profile, &finder);
    let mut wanted: FxHashMap<_, _> = profile.files.iter().zip((0..).map(FileId)).collect();
    for source in &profile.attachments.sources {
        wanted.remove(&profile[source.file]);
    }
    let mut sources = Vec::new();
    for local in Local::all(profile, &finder) {
        for file in &local.source_files {
            let Some((id, found)) =
                wanted.remove(file).and_then(|id| Some((id, local.read_source(file, input)?)))
            else {
                continue;
            };
            let warn =
                |what| writeln!(stderr(), "recorder: {} {what}", printable(&found.path.to_string_lossy()));
            if found.bytes.len() > share::MAX_SOURCE {
                let _ = warn("is over 15 MiB, and was left out");
                continue;
            }
            if found.changed {
                let _ = warn("changed after the build, so its lines may be off");
            }
            sources.push(SourceText { file: id, bytes: found.bytes });
        }
    }
    profile.attachments.sources.append(&mut sources);
}
