//! Headings, tables and paragraphs for the terminal. All text passes through `printable` here.

use std::io::{self, BufWriter, StdoutLock, Write};

use console::{Style, Term};

use crate::cli::printable;

pub struct Text {
    out: BufWriter<StdoutLock<'static>>,
    /// None unless writing to a terminal; only there are long cells cut.
    columns: Option<usize>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Align {
    Left,
    Right,
}

#[derive(Default)]
pub struct Cell {
    /// Tree guides, which are never cut.
    lead: String,
    text: String,
    style: Style,
}

/// Prose is wrapped here, and a table's widest column is padded no further than `PADDED`.
const PROSE: usize = 100;
const PADDED: usize = 60;

impl Cell {
    pub fn dim(text: impl AsRef<str>) -> Cell {
        Cell::styled(text, Style::new().dim())
    }

    pub fn styled(text: impl AsRef<str>, style: Style) -> Cell {
        Cell { lead: String::new(), text: printable(text.as_ref()), style }
    }

    pub fn after(self, lead: String) -> Cell {
        Cell { lead, ..self }
    }

    fn width(&self) -> usize {
        self.lead.chars().count() + self.text.chars().count()
    }

    /// Cuts the front, since a function's own name and a file's come last.
    fn cut(&mut self, width: usize) {
        let room = width.saturating_sub(self.lead.chars().count()).max(16);
        if let Some(excess @ 1..) = self.text.chars().count().checked_sub(room) {
            self.text = "…".chars().chain(self.text.chars().skip(excess + 1)).collect();
        }
    }
}

impl<T: AsRef<str>> From<T> for Cell {
    fn from(text: T) -> Cell {
        Cell::styled(text, Style::new())
    }
}

impl Text {
    /// Writes to standard output with `write`.
    pub fn print(write: impl FnOnce(&mut Text) -> io::Result<()>) -> io::Result<()> {
        let columns = Term::stdout().size_checked().map(|(_, columns)| usize::from(columns));
        let mut text = Text { out: BufWriter::new(io::stdout().lock()), columns };
        write(&mut text)?;
        text.out.flush()
    }

    pub fn print_json(value: &serde_json::Value) -> io::Result<()> {
        Text::print(|text| writeln!(text.out, "{value:#}"))
    }

    pub fn title(&mut self, title: &str) -> io::Result<()> {
        writeln!(self.out, "{}", Style::new().bold().apply_to(printable(title)))
    }

    pub fn heading(&mut self, title: &str, note: &str) -> io::Result<()> {
        let note = if note.is_empty() { String::new() } else { format!("  ({})", printable(note)) };
        writeln!(
            self.out,
            "\n{}{}",
            Style::new().bold().apply_to(printable(title)),
            Style::new().dim().apply_to(note)
        )
    }

    pub fn paragraph(&mut self, indent: usize, text: &str) -> io::Result<()> {
        let room = self.columns.unwrap_or(PROSE).min(PROSE).saturating_sub(indent);
        let mut line = String::new();
        for word in printable(text).split(' ') {
            if !line.is_empty() && line.chars().count() + word.chars().count() > room {
                writeln!(self.out, "{:indent$}{}", "", std::mem::take(&mut line).trim_end())?;
            }
            line.extend([word, " "]);
        }
        writeln!(self.out, "{:indent$}{}", "", line.trim_end())
    }

    /// Sentences under a heading, if there are any.
    pub fn notes<'a>(&mut self, title: &str, notes: impl IntoIterator<Item = &'a String>) -> io::Result<()> {
        notes.into_iter().enumerate().try_for_each(|(index, note)| {
            if index == 0 {
                self.heading(title, "")?;
            }
            self.paragraph(2, note)
        })
    }

    /// The header is left out if all of its titles are empty.
    pub fn table<const N: usize>(
        &mut self,
        header: [(&str, Align); N],
        rows: impl IntoIterator<Item = [Cell; N]>,
    ) -> io::Result<()> {
        let titles = header
            .iter()
            .any(|(title, _)| !title.is_empty())
            .then(|| header.map(|(title, _)| Cell::dim(title)));
        let mut rows: Vec<[Cell; N]> = titles.into_iter().chain(rows).collect();
        let mut widths: [usize; N] =
            std::array::from_fn(|at| rows.iter().map(|row| row[at].width()).max().unwrap_or(0));
        let widest = (0..N).max_by_key(|&at| widths[at]).unwrap_or(0);
        if let Some(columns) = self.columns {
            let others = widths.iter().sum::<usize>() - widths[widest] + 2 * N;
            widths[widest] = widths[widest].min(columns.saturating_sub(others).max(PADDED / 2));
            rows.iter_mut().for_each(|row| row[widest].cut(widths[widest]));
        } else {
            widths[widest] = rows
                .iter()
                .map(|row| row[widest].width())
                .filter(|&width| width <= PADDED + 20)
                .max()
                .unwrap_or(PADDED);
        }
        for row in rows {
            let mut line = String::new();
            for ((cell, width), (_, align)) in
                row.iter().zip(widths).zip(header).filter(|((cell, width), _)| cell.width() + width > 0)
            {
                let padding = " ".repeat(width.saturating_sub(cell.width()));
                let (before, after) = if align == Align::Right { (&*padding, "") } else { ("", &*padding) };
                let styled = |style: &Style, text: &str| {
                    if text.is_empty() { String::new() } else { style.apply_to(text).to_string() }
                };
                line.extend([
                    "  ",
                    before,
                    &styled(&Style::new().dim(), &cell.lead),
                    &styled(&cell.style, &cell.text),
                    after,
                ]);
            }
            writeln!(self.out, "{}", line.trim_end())?;
        }
        Ok(())
    }
}

/// A share that is not nothing or everything never reads as such.
pub fn percent(part: u64, whole: u64) -> String {
    match 100.0 * part as f64 / whole.max(1) as f64 {
        share if part > 0 && share < 0.05 => "<0.1%".into(),
        share if part < whole => format!("{:.1}%", share.min(99.9)),
        share => format!("{share:.1}%"),
    }
}

/// Such as "1 thread" or "1,200 samples".
pub fn counted(count: u64, noun: &str) -> String {
    let ending = match count {
        1 => "",
        _ if noun.ends_with('s') => "es",
        _ => "s",
    };
    format!("{} {noun}{ending}", unspool_core::views::grouped(count))
}
