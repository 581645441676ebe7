//! Command lines as text. A compiler's has a hundred words, of which one tells it from the next.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::events::base_name;
use crate::profile::{Process, Profile};
use crate::table::Table;

const LABEL_LENGTH: usize = 60;

/// Quoted as a shell would need them.
pub fn quoted(words: &[String]) -> String {
    let quoted = words.iter().map(|word| {
        let is_plain =
            !word.is_empty() && word.chars().all(|c| c.is_alphanumeric() || "+-_./:=,@%".contains(c));
        if is_plain { word.clone() } else { format!("'{}'", word.replace('\'', r"'\''")) }
    });
    quoted.collect::<Vec<_>>().join(" ")
}

/// Each process's title, or else its command, or else its name.
pub struct CommandLines {
    pub distinct: Vec<String>,
    /// By `ProcessId`, an index into those.
    pub of_processes: Vec<u32>,
}

impl CommandLines {
    pub fn new(profile: &Profile) -> CommandLines {
        // Processes that forked share their command, so its address tells it apart without reading it.
        let (mut lines, mut by_address) = (Table::default(), FxHashMap::default());
        let line = |process: &Process| match &process.title {
            Some(title) => lines.id(title.clone()),
            None if process.command.is_empty() => lines.id(process.name.clone()),
            None => *by_address
                .entry(process.command.as_ptr())
                .or_insert_with(|| lines.id(quoted(&process.command))),
        };
        let of_processes = profile.processes.iter().map(line).collect();
        CommandLines { distinct: lines.into_rows(), of_processes }
    }
}

/// By `ProcessId`, the same in a few words: the program, and the arguments that its other commands have least.
pub fn command_labels(profile: &Profile) -> Vec<String> {
    let commands = profile.processes.iter().map(|process| (process.command.as_ptr(), &*process.command));
    let commands = FxHashMap::from_iter(commands.filter(|(_, command)| !command.is_empty()));
    let mut uses = FxHashMap::<(&str, &str), u32>::default();
    for command in FxHashSet::from_iter(commands.values()) {
        for argument in FxHashSet::from_iter(&command[1..]) {
            *uses.entry((&command[0], argument)).or_default() += 1;
        }
    }
    let label_of =
        |(&key, command): (_, &&[String])| (key, label(command, |word| uses[&(&*command[0], word)]));
    let labels = FxHashMap::from_iter(commands.iter().map(label_of));
    let label = |process: &Process| {
        let of_command = labels.get(&process.command.as_ptr()).filter(|_| !process.command.is_empty());
        start_of(process.title.as_ref().or(of_command).unwrap_or(&process.name), 2 * LABEL_LENGTH)
    };
    profile.processes.iter().map(label).collect()
}

fn label<'a>(command: &'a [String], uses: impl Fn(&'a str) -> u32) -> String {
    let (program, arguments) = (base_name(&command[0]), &command[1..]);
    let shown = Vec::from_iter(arguments.iter().map(|word| shortened(word)));
    let is_short = shown.iter().map(|word| word.len() + 1).sum::<usize>() + program.len() <= LABEL_LENGTH;
    let mut ranked = Vec::from_iter(0..arguments.len());
    ranked.sort_by_key(|&index| (uses(&arguments[index]), arguments[index].starts_with('-')));
    let rarest = ranked.first().map_or(0, |&index| uses(&arguments[index]));

    let (mut is_kept, mut seen, mut room) =
        (vec![is_short; arguments.len()], FxHashSet::default(), LABEL_LENGTH);
    for index in ranked.into_iter().take_while(|&index| uses(&arguments[index]) == rarest) {
        let length = shown[index].len() + " … ".len();
        if (length <= room || seen.is_empty()) && seen.insert(&arguments[index]) {
            (is_kept[index], room) = (true, room.saturating_sub(length));
        }
    }
    let mut words =
        Vec::from_iter(shown.iter().zip(is_kept).map(|(word, is_kept)| is_kept.then_some(word.as_str())));
    words.dedup_by(|a, b| a.is_none() && b.is_none());
    Vec::from_iter([program].into_iter().chain(words.into_iter().map(|word| word.unwrap_or("…")))).join(" ")
}

/// Of a path, the end tells most. Of any other word, such as a shell's script, the start does.
fn shortened(word: &str) -> String {
    match word.rsplit_once('/') {
        Some((_, name)) if word.len() > LABEL_LENGTH / 2 && !word.contains(char::is_whitespace) => {
            format!("…/{name}")
        }
        _ => start_of(word, LABEL_LENGTH),
    }
}

pub(super) fn start_of(text: &str, length: usize) -> String {
    match text.char_indices().nth(length) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.into(),
    }
}
