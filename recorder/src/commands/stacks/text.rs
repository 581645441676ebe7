//! The stacks of one moment, as text.

use std::io;

use console::Style;
use rustc_hash::FxHashMap;
use unspool_core::analysis::{
    Analysis, MissingBinary, ProcessStacks, SourceLine, StackFrame, StackRow, ThreadGroup, grouped, listed,
};

use super::Args;
use crate::commands::input::SourceTexts;
use crate::terminal::phrases::{counted, place};
use crate::terminal::text::Align::{Left, Right};
use crate::terminal::text::{Cell, Text};

const LISTED_IDS: usize = 8;
const CODE_WIDTH: usize = 110;

pub struct Listing<'a> {
    pub args: &'a Args,
    pub analysis: &'a Analysis,
    pub sources: SourceTexts,
}

impl Listing<'_> {
    pub fn print(&self, text: &mut Text, all: &[ProcessStacks]) -> io::Result<()> {
        for (index, stacks) in all.iter().enumerate() {
            if index > 0 {
                text.title("")?;
            }
            text.title(&stacks.headline)?;
            stacks.cause.iter().try_for_each(|cause| text.paragraph(0, cause))?;
            let facts = [("Address", &stacks.address), ("Instruction", &stacks.instruction)];
            let facts =
                facts.into_iter().filter_map(|(name, value)| Some([Cell::dim(name), value.as_ref()?.into()]));
            text.table([("", Left), ("", Left)], facts)?;
            stacks.groups.iter().try_for_each(|group| self.group(text, group))?;
            missing_binaries(text, stacks)?;
            text.notes("Notes", &stacks.notes)?;
        }
        Ok(())
    }

    fn group(&self, text: &mut Text, group: &ThreadGroup) -> io::Result<()> {
        let (title, note) = self.threads(group);
        text.heading(&title, &note)?;
        let rows = group.rows.iter().map(|row| match row {
            StackRow::Frame(frame) => self.frame(frame),
            StackRow::Remark { text } => {
                ["".into(), Cell::dim(format!("… {text}")).aside(), "".into(), "".into()]
            }
        });
        text.table([("", Right), ("", Left), ("", Left), ("", Left)], rows)?;
        group.cut.iter().try_for_each(|cut| text.paragraph(2, cut))?;
        match group.subject.map(|index| &group.rows[index]) {
            Some(StackRow::Frame(StackFrame { place: Some(place), function, .. })) if group.crashed => {
                self.source(text, place, function.own)
            }
            _ => Ok(()),
        }
    }

    /// A heading and its note.
    fn threads(&self, group: &ThreadGroup) -> (String, String) {
        if let [(tid, name)] = &group.threads[..] {
            let name = if name.is_empty() { String::new() } else { format!(" \"{name}\"") };
            return (format!("Thread {tid}{name}"), if group.crashed { "got the signal" } else { "" }.into());
        }
        let mut counts = FxHashMap::<&str, u64>::default();
        group
            .threads
            .iter()
            .filter(|it| !it.1.is_empty())
            .for_each(|it| *counts.entry(&it.1).or_default() += 1);
        let mut counts = Vec::from_iter(counts);
        counts.sort_by_key(|&(name, count)| (std::cmp::Reverse(count), name));
        let names = Vec::from_iter(counts.iter().map(|(name, _)| format!("\"{name}\"")));
        let title = format!(
            "{} {}",
            counted(group.threads.len() as u64, "thread"),
            listed(&Vec::from_iter(names.iter().map(String::as_str)))
        );
        let most = if self.args.all_frames { usize::MAX } else { LISTED_IDS };
        let mut ids =
            Vec::from_iter(group.threads.iter().take(most).map(|(tid, _)| tid.to_string())).join(", ");
        if group.threads.len() > most {
            ids += &format!(" and {} more", grouped((group.threads.len() - most) as u64));
        }
        (title.trim_end().into(), ids)
    }

    fn frame(&self, frame: &StackFrame) -> [Cell; 4] {
        let StackFrame { number, function, inlined, guessed, .. } = frame;
        let name = if self.args.full_names { &function.name } else { &function.short };
        let marks =
            [(inlined, " (inlined)"), (guessed, " (guessed)")].map(|(is, mark)| if *is { mark } else { "" });
        let style = if function.own { Style::new().cyan() } else { Style::new() };
        let at = frame.place.as_ref().map_or(String::new(), |SourceLine { path, line }| {
            if self.args.full_names { format!("{path}:{line}") } else { place(path, *line) }
        });
        [
            Cell::dim(format!("#{number}")),
            Cell::styled(format!("{name}{}", marks.concat()), style),
            at.into(),
            Cell::dim(&function.module),
        ]
    }

    fn source(&self, text: &mut Text, place: &SourceLine, is_own: bool) -> io::Result<()> {
        let find = |file: &_| self.sources.find(file, self.analysis.profile(), &self.args.input);
        let Some(excerpt) = self.analysis.excerpt(place, &find) else {
            let remedy = format!("To see the source of {}, name its folder with --source-root.", place.path);
            return if is_own { text.paragraph(2, &remedy) } else { Ok(()) };
        };
        let note = if excerpt.changed { "it may have changed since the build" } else { "" };
        text.heading(&format!("{}:{}", place.path, place.line), note)?;
        let rows = excerpt.lines.iter().map(|(number, code)| {
            let code = console::truncate_str(&code.replace('\t', "    "), CODE_WIDTH, "…").into_owned();
            match *number == place.line {
                true => [format!("> {number}").into(), Cell::styled(code, Style::new().bold()).aside()],
                false => [Cell::dim(number.to_string()), Cell::from(code).aside()],
            }
        });
        text.table([("", Right), ("", Left)], rows)
    }
}

fn missing_binaries(text: &mut Text, stacks: &ProcessStacks) -> io::Result<()> {
    if stacks.missing.is_empty() {
        return Ok(());
    }
    text.heading("Missing binaries", "")?;
    let rows = stacks.missing.iter().map(|MissingBinary { path, build_id, other_build }| {
        let remark = other_build.as_ref().map_or(String::new(), |other| format!("{other} is another build"));
        [path.into(), Cell::dim(build_id.as_deref().unwrap_or("no build id")), Cell::dim(remark)]
    });
    text.table([("", Left), ("", Left), ("", Left)], rows)?;
    text.paragraph(2, stacks.remedy)
}
