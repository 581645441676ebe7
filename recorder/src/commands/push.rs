//! `recorder push`: sends profiles to a continuous profiler.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use unspool_core::analysis::counted;
use unspool_core::load::Axis;
use unspool_core::profile::RunInfo;

use super::input::check_binaries;
use crate::files::DiskFinder;
use crate::files::folder::Folder;
use crate::push::{self, Client, Failure, Outlook, Receiver, Server};
use crate::terminal::{say, warn};

/// How long one request is tried for.
const PATIENCE: Duration = Duration::from_secs(60);

#[derive(clap::Args)]
#[group(skip)]
pub struct Args {
    /// Recordings, shared files, other tools' profiles, or folders of rotated files
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// The server's address, such as http://localhost:4040. Credentials come from UNSPOOL_PUSH_TOKEN, or
    /// UNSPOOL_PUSH_USER and UNSPOOL_PUSH_PASSWORD
    #[arg(long, value_name = "URL")]
    to: String,
    /// The kind of server
    #[arg(long, value_enum, default_value_t)]
    server: Server,
    /// A label for every profile (repeatable)
    #[arg(long, value_name = "KEY=VALUE")]
    label: Vec<String>,
    /// A binary or debug file, or a folder of them, to look at first (repeatable)
    #[arg(long, value_name = "PATH")]
    binaries: Vec<PathBuf>,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let client = Client::new(Receiver::new(&args.to, args.server, &args.label)?);
    check_binaries(&args.binaries)?;
    let mut files = Vec::new();
    for path in args.files {
        files.extend(if path.is_dir() { rotated_files(&path)? } else { vec![path] });
    }
    let (finder, mut said) = (DiskFinder::new(&args.binaries, true), BTreeSet::new());
    let (mut profiles, mut failed, mut sent) = (0, 0, Sent::default());
    for (index, path) in files.iter().enumerate() {
        let Ok(profile) = push::read(path, &finder).map_err(|error| warn(&format!("{error:#}"))) else {
            failed += 1;
            continue;
        };
        profile.warnings.iter().for_each(|warning| warn(&format!("{}: {warning}", path.display())));
        for info in &profile.runs {
            if sent.add_and_find_overlap(info) && said.insert("overlap".into()) {
                warn(&format!(
                    "{}: an earlier file of {} covers the same time. Processes that both have count twice.",
                    path.display(),
                    info.run.host
                ));
            }
        }
        let mut is_refused = false;
        for request in client.receiver.requests(&profile) {
            match send(&client, &request, &mut said) {
                Ok(()) => profiles += 1,
                Err(failure) if failure.outlook == Outlook::Unwanted => {
                    is_refused = true;
                    if said.insert(failure.kind) {
                        warn(&format!("{}: {}", path.display(), failure.message));
                    }
                }
                Err(failure) => bail!(
                    "{}: {} ({} before it went through)",
                    path.display(),
                    failure.message,
                    counted((index - failed) as u64, "file")
                ),
            }
        }
        failed += usize::from(is_refused);
    }
    if failed > 0 {
        bail!("{failed} of {} could not be sent, or not whole", counted(files.len() as u64, "file"));
    }
    say(&format!("Sent {} of {}.", counted(profiles, "profile"), counted(files.len() as u64, "file")));
    Ok(ExitCode::SUCCESS)
}

fn rotated_files(path: &Path) -> Result<Vec<PathBuf>> {
    let folder = Folder::list(path)?;
    if let Some(other) = folder.other_files().next() {
        bail!(
            "{}: files of --keep can overlap, and samples would then count twice; name those to send",
            other.display()
        );
    }
    let mut files = Vec::from_iter(folder.rotated_files().cloned());
    // Copies of one file keep its name, and are listed together.
    files.dedup_by(|one, other| one.file_name() == other.file_name());
    Ok(files)
}

/// By host and start, when each run that was sent ends, in nanoseconds since 1970.
#[derive(Default)]
struct Sent(BTreeMap<(String, u64), u64>);

impl Sent {
    fn add_and_find_overlap(&mut self, info: &RunInfo) -> bool {
        let Some(clock) = info.clock.filter(|_| !info.run.host.is_empty()) else { return false };
        let (host, start) = (&info.run.host, clock.unix_microseconds.saturating_mul(1000));
        let end = start.saturating_add(info.totals.duration_ns);
        let before = self.0.range(..(host.clone(), end.saturating_sub(Axis::TOLERANCE))).next_back();
        let overlaps = before.is_some_and(|((other, _), &other_end)| {
            other == host && other_end > start.saturating_add(Axis::TOLERANCE)
        });
        self.0.insert((host.clone(), start), end);
        overlaps
    }
}

fn send(client: &Client, request: &[u8], said: &mut BTreeSet<String>) -> Result<(), Failure> {
    let (began, mut failures) = (Instant::now(), 0);
    loop {
        let Err(failure) = client.send(request) else { return Ok(()) };
        failures += 1;
        let pause = push::pause_after(failures, &failure);
        if failure.outlook != Outlook::TryAgain || began.elapsed() + pause > PATIENCE {
            return Err(failure);
        }
        if said.insert(failure.kind) {
            warn(&format!("{}; trying again for up to {} s", failure.message, PATIENCE.as_secs()));
        }
        std::thread::sleep(pause);
    }
}
