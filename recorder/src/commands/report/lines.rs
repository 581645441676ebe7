//! The hottest source lines, and where their text comes from.

use std::io;

use rustc_hash::FxHashMap;
use unspool_core::analysis::sources::FoundSource;
use unspool_core::profile::SourceFile;

use super::Report;
use crate::terminal::phrases::place;
use crate::terminal::text::Align::{Left, Right};
use crate::terminal::text::{Cell, Text};

const CODE_WIDTH: usize = 60;

impl Report<'_> {
    pub fn hottest_lines(&self, text: &mut Text) -> io::Result<()> {
        text.heading("Hottest lines", "")?;
        let lines = self.analysis.hottest_lines(&self.query, self.limit());
        if lines.is_empty() {
            return text.paragraph(2, "No sample is in code that has line tables.");
        }
        let (mut sources, mut changed) = (FxHashMap::default(), Vec::new());
        let rows = lines.iter().map(|hot| {
            let path = &self.analysis.profile()[hot.file].path;
            let source = sources.entry(hot.file).or_insert_with(|| {
                let (source, has_changed) = self
                    .analysis
                    .source_text(&self.analysis.profile()[hot.file], &|file| self.find_source(file))?;
                changed.extend(has_changed.then(|| format!("{path} has changed since the build.")));
                (!has_changed).then_some(source)
            });
            let code = source.as_ref().and_then(|source| source.lines().nth(hot.line as usize - 1));
            let code = code.unwrap_or_default().trim().replace('\t', " ");
            let code = Cell::dim(console::truncate_str(&code, CODE_WIDTH, "…"));
            let [share, amount] = self.weight_cells(hot.own);
            [share, amount, place(path, hot.line).into(), self.name(&hot.function, ""), code]
        });
        text.table([("Self", Right), ("", Right), ("Line", Left), ("Function", Left), ("", Left)], rows)?;
        text.notes("Not shown", &changed)
    }

    pub fn find_source(&self, file: &SourceFile) -> Option<FoundSource> {
        self.sources.find(file, self.analysis.profile(), &self.args.input)
    }
}
