//! Says what a shared file tells whoever gets it.

use std::collections::BTreeSet;
use std::path::Path;

use indicatif::DecimalBytes;
use unspool_core::analysis::{CommandLines, listed};
use unspool_core::profile::{Process, Profile};

use crate::terminal::phrases::counted;

pub fn describe(profile: &Profile, path: &Path, size: usize, is_redacted: bool) -> Vec<String> {
    let runs = || profile.runs.iter().map(|info| &info.run);
    let crashes = || profile.snapshots.iter().filter_map(|snapshot| snapshot.crash.as_ref());
    let attachments = &profile.attachments;
    let modules = profile.modules.iter().map(|info| info.module.path.as_str());
    let paths = modules.chain(profile.files.iter().map(|file| file.path.as_str()));
    let mut folders: Vec<&str> = paths.filter_map(|path| Some(path.rsplit_once('/')?.0)).collect();
    // Numbers stand in for the folders that were redacted. The user's own matter most, so they go first.
    folders.retain(|folder| folder.parse::<u32>().is_err());
    let is_system = |folder: &str| ["/usr/", "/lib", "/rustc/"].iter().any(|root| folder.starts_with(root));
    folders.sort_by_key(|folder| (!folder.starts_with('/'), is_system(folder)));

    let has_more = |process: &Process| {
        process.title.is_some()
            || !process.command.is_empty() && *process.command != profile[process.run].run.command
    };
    let lines = CommandLines::new(profile);
    let commands = profile.processes.iter().zip(lines.of_processes).filter(|(process, _)| has_more(process));
    let commands = BTreeSet::from_iter(commands.map(|(_, line)| line as usize));
    let commands = commands.first().map(|&first| {
        let example = console::truncate_str(&lines.distinct[first], 100, "…");
        format!("all the arguments of {}, such as {example}", counted(commands.len() as u64, "more command"))
    });
    let names = [
        counted(profile.functions.len() as u64, "function"),
        counted(profile.threads.len() as u64, "thread"),
        counted(profile.modules.len() as u64, "binary file"),
        counted(profile.files.len() as u64, "source file"),
    ];
    let rows = [
        ("names of", names.join(", ")),
        ("command", list(runs().map(|run| run.command.join(" ")))),
        ("command lines", list(commands)),
        ("spans", list(profile.span_names.iter().map(|name| name.text.clone()))),
        ("runs", list(profile.runs.iter().map(|info| info.label.clone()))),
        ("host", list(runs().map(|run| run.host.clone()))),
        ("kernel", list(runs().map(|run| run.kernel_release.clone()))),
        ("folders", list(folders.iter().map(|&folder| folder.to_owned()))),
        ("fault address", list(crashes().filter_map(|crash| Some(format!("{:#x}", crash.address?))))),
        ("instruction", list(crashes().filter_map(|crash| crash.instruction.clone()))),
        ("whole text of", list(attachments.sources.iter().map(|source| profile[source.file].path.clone()))),
        (
            "machine code of",
            list((!attachments.code.is_empty()).then(|| counted(attachments.code.len() as u64, "function"))),
        ),
    ];

    let (samples, size) =
        (counted(profile.samples_taken().count() as u64, "sample"), DecimalBytes(size as u64));
    let mut lines = vec![format!("Wrote {} ({size}, {samples}). It reveals:", path.display())];
    lines
        .extend(rows.iter().filter(|row| !row.1.is_empty()).map(|(what, text)| format!("  {what:16}{text}")));
    lines.push(
        "It holds no stack memory and no registers. `recorder info --strings` lists all of its text.".into(),
    );
    if !is_redacted {
        lines.push("`--redact` keeps only the names of functions, programs and files.".into());
    }
    lines
}

fn list(items: impl IntoIterator<Item = String>) -> String {
    let mut seen = BTreeSet::new();
    let items: Vec<String> =
        items.into_iter().filter(|item| !item.is_empty() && seen.insert(item.clone())).collect();
    listed(&Vec::from_iter(items.iter().map(String::as_str)))
}
