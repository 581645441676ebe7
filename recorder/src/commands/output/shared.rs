//! Writes a profile as a shared file, on its own or inside the page.

use std::path::{Path, PathBuf};

use anyhow::Context;
use unspool_core::profile::Profile;
use unspool_core::share;

use super::file::OutputFile;
use super::page::Page;
use super::reveals;
use crate::terminal::say;

pub struct Destination {
    output: OutputFile,
    page: Option<Page>,
    /// The view at which the page opens, as a URL fragment.
    pub state: &'static str,
}

impl Destination {
    pub fn new(path: PathBuf, inputs: &[PathBuf]) -> anyhow::Result<Destination> {
        let page = has_extension(&path, &["html", "htm"]).then(Page::find).transpose()?;
        Ok(Destination { output: OutputFile::new(path, inputs)?, page, state: "" })
    }

    /// Writes the file, and tells the user what it reveals.
    pub fn save(&self, profile: &Profile, is_redacted: bool) -> anyhow::Result<()> {
        let path = &self.output.path;
        let mut bytes = encode(profile, Effort::Smallest).with_context(|| path.display().to_string())?;
        if let Some(page) = &self.page {
            let name = path.with_extension("spool");
            bytes = page
                .holding(&name.file_name().unwrap_or_default().to_string_lossy(), &bytes, self.state)?
                .into();
        }
        self.output.write(&bytes)?;
        reveals::describe(profile, path, bytes.len(), is_redacted).iter().for_each(|line| say(line));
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

fn has_extension(path: &Path, extensions: &[&str]) -> bool {
    path.extension().is_some_and(|own| extensions.iter().any(|extension| own.eq_ignore_ascii_case(extension)))
}
