//! Headings, tables and paragraphs for the terminal.

use std::io::{self, BufWriter, StdoutLock, Write};

use anyhow::Context;
use console::{Style, Term};
use unspool_core::analysis::{printable, printable_json};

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
    is_aside: bool,
}

/// Prose is wrapped here.
const PROSE: usize = 100;
/// On a terminal, a table's widest column is cut no further than this.
const NARROWEST: usize = 30;
/// Elsewhere nothing is cut, and a longer cell sticks out rather than widen its whole column.
const PADDED: usize = 80;
const GAP: &str = "  ";

impl Cell {
    pub fn dim(text: impl AsRef<str>) -> Cell {
        Cell::styled(text, Style::new().dim())
    }

    pub fn styled(text: impl AsRef<str>, style: Style) -> Cell {
        Cell { lead: String::new(), text: printable(text.as_ref()), style, is_aside: false }
    }

    pub fn after(self, lead: String) -> Cell {
        Cell { lead, ..self }
    }

    /// For the last cell of its row: it neither widens its column nor is cut.
    pub fn aside(self) -> Cell {
        Cell { is_aside: true, ..self }
    }

    fn width(&self) -> usize {
        self.lead.chars().count() + self.text.chars().count()
    }

    fn padded(&self, width: usize, align: Align) -> String {
        let styled = |style: &Style, text: &str| {
            if text.is_empty() { String::new() } else { style.apply_to(text).to_string() }
        };
        let content = styled(&Style::new().dim(), &self.lead) + &styled(&self.style, &self.text);
        let padding = " ".repeat(width.saturating_sub(self.width()));
        match align {
            Align::Left => format!("{GAP}{content}{padding}"),
            Align::Right => format!("{GAP}{padding}{content}"),
        }
    }

    /// Cuts the front, since a function's own name and a file's come last.
    fn cut(&mut self, width: usize) {
        if self.is_aside {
            return;
        }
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
    pub fn print(write: impl FnOnce(&mut Text) -> io::Result<()>) -> anyhow::Result<()> {
        let columns = Term::stdout().size_checked().map(|(_, columns)| usize::from(columns));
        let mut text = Text { out: BufWriter::new(io::stdout().lock()), columns };
        write(&mut text).and_then(|()| text.out.flush()).context("standard output")
    }

    pub fn print_json(value: &serde_json::Value) -> anyhow::Result<()> {
        Text::print(|text| writeln!(text.out, "{}", printable_json(&format!("{value:#}"))))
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

    /// Indented, and neither wrapped nor cut.
    pub fn line(&mut self, text: &str) -> io::Result<()> {
        writeln!(self.out, "{GAP}{}", printable(text))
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
        let mut widths: [usize; N] = std::array::from_fn(|at| widths_at(&rows, at).max().unwrap_or(0));
        let widest = (0..N).max_by_key(|&at| widths[at]).unwrap_or(0);
        if let Some(columns) = self.columns {
            let others = widths.iter().sum::<usize>() - widths[widest] + GAP.len() * N;
            widths[widest] = widths[widest].min(columns.saturating_sub(others).max(NARROWEST));
            rows.iter_mut().for_each(|row| row[widest].cut(widths[widest]));
        } else {
            let padded = widths_at(&rows, widest).filter(|&width| width <= PADDED);
            widths[widest] = padded.max().unwrap_or(0);
        }
        for row in rows {
            let cells = (0..N).filter(|&at| widths[at] + row[at].width() > 0);
            let line: String = cells.map(|at| row[at].padded(widths[at], header[at].1)).collect();
            writeln!(self.out, "{}", line.trim_end())?;
        }
        Ok(())
    }
}

fn widths_at<const N: usize>(rows: &[[Cell; N]], column: usize) -> impl Iterator<Item = usize> {
    rows.iter().map(move |row| &row[column]).filter(|cell| !cell.is_aside).map(Cell::width)
}
