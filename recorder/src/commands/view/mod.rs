//! `recorder view`: serves the page, and the files that it needs, to this machine's browser.

mod browser;
mod server;

use std::io::{Write, stdout};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Context;
use rustc_hash::FxHashSet;
use serde_json::{Value, json};
use unspool_core::load::{FileKind, sniff};
use unspool_core::source::{InMemory, Source};

use super::input::{Input, LocalModule};
use super::output::page::Page;
use super::output::shared::{Effort, encode};
use crate::files;
use server::Server;

#[derive(clap::Args, Default)]
#[group(skip)]
pub struct Args {
    /// A profile to show, or BEFORE and AFTER to compare. With none, the page waits for a drop
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Only print the address
    #[arg(long)]
    no_open: bool,
    /// The port to listen on, at 127.0.0.1 [default: any that is free]
    #[arg(long, value_name = "N")]
    port: Option<u16>,
    #[command(flatten)]
    input: Input,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    anyhow::ensure!(args.files.len() <= 2, "view takes two profiles at most; `recorder merge` joins more");
    let mut offer = Offer::default();
    let page = Page::find()?;
    let mut modules = Vec::new();
    for file in &args.files {
        modules.push(offer.add_profile(file, &args.input)?);
    }
    // The page shows the source of AFTER, so that is the build by which a file counts as changed.
    for local in modules.iter().rev().flatten().filter(|local| local.is_verified) {
        offer.add_files_of(local, &args.input);
    }
    let page = page.listing(&json!({ "files": offer.manifest }))?;
    let server = Server::bind(args.port.unwrap_or(0), page, offer.files)?;
    writeln!(stdout(), "{}", server.url()).context("standard output")?;
    browser::announce(&server, !args.no_open);
    server.run()
}

/// Does what `recorder view FILE` does.
#[cfg(target_os = "linux")]
pub fn show(file: PathBuf) -> anyhow::Result<ExitCode> {
    run(Args { files: vec![file], ..Args::default() })
}

/// Everything that can be fetched. Each file is open already, so no request ever names a path.
#[derive(Default)]
struct Offer {
    files: Vec<Source>,
    manifest: Vec<Value>,
    paths: FxHashSet<String>,
}

impl Offer {
    fn add_profile(&mut self, path: &Path, input: &Input) -> anyhow::Result<Vec<LocalModule>> {
        let mut file = files::open_profile(path)?;
        let profile = input.load(path)?;
        // The page could not repeat a filter, nor get what perf.data and dumps need beside verified binaries.
        let kind = sniff(&file)?;
        if input.narrows() || matches!(kind, FileKind::PerfData | FileKind::Html) || kind.is_dump() {
            let resolved = encode(&profile, Effort::Quickest).with_context(|| path.display().to_string())?;
            file = InMemory::source(file.name(), resolved);
        }
        self.add("profile", file, false);
        Ok(LocalModule::all(&profile, &input.finder()))
    }

    fn add_files_of(&mut self, local: &LocalModule, input: &Input) {
        for binary in &local.binaries {
            if self.paths.insert(binary.name().to_owned()) {
                self.add("binary", binary.clone(), false);
            }
        }
        for file in &local.source_files {
            if self.paths.insert(file.path.clone())
                && let Some((_, found)) = local.read_source(file, input)
            {
                self.add("source", InMemory::source(&file.path, found.bytes), found.changed);
            }
        }
    }

    fn add(&mut self, role: &str, file: Source, is_newer: bool) {
        let url = server::route_of(self.files.len());
        let entry =
            json!({ "role": role, "path": file.name(), "url": url, "size": file.size(), "newer": is_newer });
        self.manifest.push(entry);
        self.files.push(file);
    }
}
