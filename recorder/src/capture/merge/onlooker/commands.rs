//! Tells the arguments with which a program started from a title that it has written over them.

use std::rc::Rc;

use unspool_core::events::{Description, StackCopy, base_name};

use super::arguments;
use crate::capture::clock;
use crate::capture::merge::stream::Stream;
use crate::capture::procfs::{self, Stat};

/// A stack that is still deeper than its copy after so many samples belongs to a process that /proc will show.
const MOST_STACKS: u8 = 8;

/// What is known of one program's.
#[derive(Default)]
pub struct Command {
    /// When the program began. Zero if that was before the recording.
    pub since: u64,
    /// There is at least one.
    words: Option<Rc<[String]>>,
    title: Option<String>,
    stacks_to_try: u8,
}

/// What /proc showed, at some time from `from` to `time`.
pub struct CommandLine {
    pub time: u64,
    pub pid: u32,
    from: u64,
    words: Vec<String>,
    process_name: String,
}

impl Command {
    pub fn of_new_program(since: u64) -> Command {
        Command { since, stacks_to_try: MOST_STACKS, ..Command::default() }
    }

    /// A reader gives a forked process its parent's command.
    pub fn inherited(&self, since: u64) -> Command {
        Command { since, words: self.words.clone(), ..Command::default() }
    }

    pub fn is_known(&self) -> bool {
        self.words.is_some() || self.title.is_some()
    }

    /// Says all that is known again, for a slice that has none of it.
    pub fn repeat(&self, pid: u32, parent: Option<u32>, stream: &mut Stream) {
        if self.is_known() || parent.is_some() {
            let (command, title) = (self.words.as_deref().map(<[String]>::to_vec), self.title.clone());
            describe(Description { pid, parent, command, title, time: 0 }, stream);
        }
    }

    pub fn look_in_stack(&mut self, pid: u32, copy: StackCopy, stream: &mut Stream) {
        if self.stacks_to_try > 0 && !self.is_known() {
            self.stacks_to_try -= 1;
            arguments::in_stack(copy).into_iter().for_each(|words| self.set(pid, words, stream));
        }
    }

    pub fn take(&mut self, line: &CommandLine, stream: &mut Stream) {
        let Some(first) = line.words.first().filter(|_| self.since < line.from) else { return };
        match &self.words {
            // A program may cut its other arguments up as it reads them.
            Some(words) if words[0] == *first => {}
            None if self.title.is_none() && !line.is_title() => {
                self.set(line.pid, line.words.clone(), stream)
            }
            _ => {
                let title = Some(line.words.join(" ").trim().to_owned());
                if title != self.title {
                    self.title.clone_from(&title);
                    describe(Description { pid: line.pid, title, ..Description::default() }, stream);
                }
            }
        }
    }

    fn set(&mut self, pid: u32, words: Vec<String>, stream: &mut Stream) {
        self.words = (!words.is_empty()).then(|| words.as_slice().into());
        describe(Description { pid, command: Some(words), ..Description::default() }, stream);
    }
}

impl CommandLine {
    pub fn read(pid: u32, stat: &Stat) -> Option<CommandLine> {
        let (from, words, process_name) = (clock::now(), procfs::arguments(pid), stat.name());
        (!words.is_empty()).then(|| CommandLine { time: clock::now(), pid, from, words, process_name })
    }

    /// A single word with spaces is either that, or the path of a program without arguments.
    fn is_title(&self) -> bool {
        let [word] = &self.words[..] else { return false };
        let is_path = word.contains('/') && base_name(word).starts_with(&self.process_name);
        word.contains(' ') && !is_path
    }
}

fn describe(description: Description, stream: &mut Stream) {
    let time = stream.elapsed(stream.now());
    stream.observations.descriptions.push(Description { time, ..description });
}
